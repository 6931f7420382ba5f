/*
 * vcx: the state that all engines share, and their scheduler
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/log.h"
#include "qemu/main-loop.h"
#include "qemu/timer.h"
#include "hw/pci/msix.h"
#include "system/runstate.h"
#include "hw/rdma/core/core.h"
#include "hw/rdma/trace.h"

#define SLICE_STEPS     2048
/* A turn keeps one queue from starving the others. */
#define TURN_STEPS      16

QEMU_BUILD_BUG_ON(VCX_VECTORS > sizeof_field(VcxCore, pending_vectors) * 8);

bool vcx_slice_is_below(const VcxCore *core, uint64_t bytes)
{
    return core->slice_bytes < bytes && runstate_is_running();
}

/* Returns the steps that it took. */
static unsigned run_turn(VcxCore *core, VcxWork *work)
{
    unsigned steps = 0;

    vcx_work_cancel(work);
    while (steps < TURN_STEPS && vcx_slice_has_room(core)) {
        steps++;
        if (!work->step(work)) {
            return steps;
        }
    }
    vcx_schedule(core, work);
    return steps;
}

static VcxLaneState *next_lane(VcxCore *core)
{
    VcxLaneState *next = NULL;

    for (VcxLane i = 0; i < VCX_LANE__MAX; i++) {
        VcxLaneState *lane = &core->lanes[i];

        if (!QTAILQ_EMPTY(&lane->queue) && !lane->closed &&
            (!next || lane->steps < next->steps)) {
            next = lane;
        }
    }
    return next;
}

static void run_slice(VcxCore *core)
{
    unsigned total = 0;
    VcxLaneState *lane;

    while ((lane = next_lane(core))) {
        unsigned steps;

        if (total >= SLICE_STEPS || !vcx_slice_has_room(core)) {
            qemu_bh_schedule(core->bh);
            return;
        }
        steps = run_turn(core, QTAILQ_FIRST(&lane->queue));
        core->fewest_steps = MAX(core->fewest_steps, lane->steps);
        lane->steps = core->fewest_steps + steps;
        total += steps;
    }
}

void vcx_core_enter(VcxCore *core)
{
    assert(!core->busy);
    core->busy = true;
}

void vcx_core_leave(VcxCore *core)
{
    if (runstate_is_running()) {
        run_slice(core);
    }
    trace_vcx_slice(core->slice_bytes);
    core->slice_bytes = 0;
    core->busy = false;

    /*
     * The guest chooses where a message goes, so sending one can even
     * reset this device.  By now nothing points at an object.
     */
    while (core->pending_vectors) {
        unsigned vector = ctz64(core->pending_vectors);

        core->pending_vectors &= ~BIT_ULL(vector);
        if (msix_enabled(core->pci)) {
            msix_notify(core->pci, vector);
        }
    }
}

void vcx_core_leave_lazily(VcxCore *core)
{
    core->busy = false;
    qemu_bh_schedule(core->bh);
}

static void run_bh(void *opaque)
{
    VcxCore *core = opaque;

    core->slice_bytes = 0;
    vcx_core_enter(core);
    vcx_core_leave(core);
}

static void vm_state_changed(void *opaque, bool running, RunState state)
{
    VcxCore *core = opaque;

    if (running) {
        qemu_bh_schedule(core->bh);
    }
}

static void wake_lane(VcxCore *core, const VcxLaneState *lane)
{
    if (!core->busy && !lane->closed && !QTAILQ_EMPTY(&lane->queue)) {
        qemu_bh_schedule(core->bh);
    }
}

void vcx_schedule_in(VcxCore *core, VcxWork *work, VcxLane lane)
{
    vcx_work_enqueue(&core->lanes[lane].queue, work);
    wake_lane(core, &core->lanes[lane]);
}

void vcx_schedule(VcxCore *core, VcxWork *work)
{
    vcx_schedule_in(core, work, work->lane);
}

void vcx_lane_set_closed(VcxCore *core, VcxLane lane, bool closed)
{
    core->lanes[lane].closed = closed;
    wake_lane(core, &core->lanes[lane]);
}

void vcx_raise_interrupt(VcxCore *core, unsigned vector)
{
    assert(core->busy && vector < VCX_VECTORS);
    core->pending_vectors |= BIT_ULL(vector);
}

int64_t vcx_now(void)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

uint64_t vcx_ticks(const VcxCore *core)
{
    return muldiv64(vcx_now(), core->profile->clock_khz, SCALE_MS);
}

void vcx_guest_error(VcxCore *core, const char *fmt, ...)
{
    g_autofree char *text = NULL;
    va_list args;

    va_start(args, fmt);
    text = g_strdup_vprintf(fmt, args);
    va_end(args);
    vcx_errors_add(&core->errors, 0, "%s", text);
    qemu_log_mask(LOG_GUEST_ERROR, "vcx: %s\n", text);
}

void vcx_core_init(VcxCore *core, PCIDevice *pci)
{
    core->pci = pci;
    vcx_objects_init(&core->objects);
    for (VcxLane lane = 0; lane < VCX_LANE__MAX; lane++) {
        QTAILQ_INIT(&core->lanes[lane].queue);
    }
    core->bh = qemu_bh_new_guarded(run_bh, core,
                                   &DEVICE(pci)->mem_reentrancy_guard);
    core->vm_state = qemu_add_vm_change_state_handler(vm_state_changed, core);
}

void vcx_core_destroy(VcxCore *core)
{
    core->pending_vectors = 0;
    vcx_objects_destroy(&core->objects);
    vcx_errors_clear(&core->errors);
    qemu_del_vm_change_state_handler(core->vm_state);
    qemu_bh_delete(core->bh);
}
