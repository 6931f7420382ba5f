/*
 * vcx: the scheduler, which runs the device's work in short slices
 *
 * docs/device-internals.md explains steps, turns, lanes and slices.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/defer-call.h"
#include "qemu/main-loop.h"
#include "system/runstate.h"
#include "hw/rdma/core/function.h"
#include "hw/rdma/trace.h"

#define SLICE_STEPS     2048
/* A turn keeps one queue from starving the others. */
#define TURN_STEPS      16

bool vcx_slice_is_below(const VcxAdapter *adapter, uint64_t bytes)
{
    return adapter->scheduler.slice_bytes < bytes && runstate_is_running();
}

/* Scheduling it again could cost a system call for each frame received. */
static void schedule_bh(VcxScheduler *scheduler)
{
    if (!scheduler->bh_is_due) {
        scheduler->bh_is_due = true;
        qemu_bh_schedule(scheduler->bh);
    }
}

/* Nothing can pause the VM within a slice. */
static bool has_room(const VcxAdapter *adapter)
{
    return adapter->scheduler.slice_bytes < VCX_SLICE_BYTES;
}

/* Returns the steps that it took. */
static unsigned run_turn(VcxAdapter *adapter, VcxWork *work)
{
    unsigned steps = 0;

    vcx_work_cancel(work);
    while (steps < TURN_STEPS && has_room(adapter)) {
        steps++;
        if (!work->step(work)) {
            return steps;
        }
    }
    vcx_schedule(work);
    return steps;
}

static VcxLaneState *next_lane(VcxScheduler *scheduler)
{
    VcxLaneState *next = NULL;

    for (unsigned left = scheduler->used_lanes; left; left &= left - 1) {
        VcxLane i = ctz32(left);
        VcxLaneState *lane = &scheduler->lanes[i];

        if (QTAILQ_EMPTY(&lane->queue)) {
            scheduler->used_lanes &= ~BIT(i);
        } else if (!lane->closed && (!next || lane->steps < next->steps)) {
            next = lane;
        }
    }
    return next;
}

static void run_slice(VcxAdapter *adapter)
{
    VcxScheduler *scheduler = &adapter->scheduler;
    unsigned total = 0;
    VcxLaneState *lane;

    while ((lane = next_lane(scheduler))) {
        unsigned steps;

        if (total >= SLICE_STEPS || !has_room(adapter)) {
            schedule_bh(scheduler);
            return;
        }
        steps = run_turn(adapter, QTAILQ_FIRST(&lane->queue));
        scheduler->fewest_steps = MAX(scheduler->fewest_steps, lane->steps);
        lane->steps = scheduler->fewest_steps + steps;
        total += steps;
    }
}

void vcx_enter(VcxAdapter *adapter)
{
    assert(!adapter->scheduler.busy);
    adapter->scheduler.busy = true;
}

void vcx_leave(VcxAdapter *adapter)
{
    VcxScheduler *scheduler = &adapter->scheduler;

    if (scheduler->used_lanes && runstate_is_running()) {
        /* So that a netdev can wake its peer once for all the frames. */
        defer_call_begin();
        run_slice(adapter);
        defer_call_end();
    }
    trace_vcx_slice(scheduler->slice_bytes);
    scheduler->slice_bytes = 0;
    scheduler->busy = false;

    /*
     * The guest chooses the address of an MSI-X message, so sending one can
     * even reset this device.  That is safe here: no object is in use.
     */
    VCX_FOREACH_FUNCTION(fn, adapter) {
        if (fn->pending_vectors) {
            vcx_send_interrupts(fn);
        }
    }
}

void vcx_leave_lazily(VcxAdapter *adapter)
{
    adapter->scheduler.busy = false;
    schedule_bh(&adapter->scheduler);
}

static void run_bh(void *opaque)
{
    VcxAdapter *adapter = opaque;

    adapter->scheduler.bh_is_due = false;
    adapter->scheduler.slice_bytes = 0;
    vcx_enter(adapter);
    vcx_leave(adapter);
}

static void vm_state_changed(void *opaque, bool running, RunState state)
{
    VcxScheduler *scheduler = opaque;

    if (running) {
        schedule_bh(scheduler);
    }
}

static void wake_lane(VcxScheduler *scheduler, const VcxLaneState *lane)
{
    if (!scheduler->busy && !lane->closed && !QTAILQ_EMPTY(&lane->queue)) {
        schedule_bh(scheduler);
    }
}

void vcx_schedule_in(VcxWork *work, VcxLane lane)
{
    VcxScheduler *scheduler = &work->adapter->scheduler;
    VcxWorkQueue *queue = &scheduler->lanes[lane].queue;

    if (work->queue != queue) {
        vcx_work_cancel(work);
        QTAILQ_INSERT_TAIL(queue, work, link);
        work->queue = queue;
        scheduler->used_lanes |= BIT(lane);
    }
    wake_lane(scheduler, &scheduler->lanes[lane]);
}

void vcx_schedule(VcxWork *work)
{
    vcx_schedule_in(work, work->lane);
}

void vcx_lane_set_closed(VcxAdapter *adapter, VcxLane lane, bool closed)
{
    VcxScheduler *scheduler = &adapter->scheduler;

    scheduler->lanes[lane].closed = closed;
    wake_lane(scheduler, &scheduler->lanes[lane]);
}

void vcx_scheduler_init(VcxAdapter *adapter)
{
    VcxScheduler *scheduler = &adapter->scheduler;

    for (VcxLane lane = 0; lane < VCX_LANE__MAX; lane++) {
        QTAILQ_INIT(&scheduler->lanes[lane].queue);
    }
    scheduler->bh = qemu_bh_new_guarded(run_bh, adapter,
                                        &adapter->dev->mem_reentrancy_guard);
    scheduler->vm_state = qemu_add_vm_change_state_handler(vm_state_changed,
                                                           scheduler);
}

void vcx_scheduler_destroy(VcxAdapter *adapter)
{
    qemu_del_vm_change_state_handler(adapter->scheduler.vm_state);
    qemu_bh_delete(adapter->scheduler.bh);
}
