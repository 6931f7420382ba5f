/*
 * vcx: the scheduler, which runs the device's work in short slices
 *
 * docs/device-internals.md explains steps, turns, lanes and slices.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_SCHEDULER_H
#define VCX_CORE_SCHEDULER_H

#include "qemu/queue.h"
#include "qemu/units.h"
#include "hw/rdma/core/stream.h"
#include "hw/rdma/core/typedefs.h"

/*
 * How much work the device does before it returns to the main loop.  Work is
 * measured in bytes copied, and other costs are converted to bytes.
 */
#define VCX_SLICE_BYTES     (2 * MiB)
#define VCX_LOOKUP_COST     256
#define VCX_COMMAND_COST    (VCX_SLICE_BYTES / 4)

/*
 * Lanes share the device's time equally, and within a lane work takes turns.
 * So thousands of busy QPs in one do not keep a command or an ACK waiting.
 * Saved states have these numbers, so new lanes go at the end.
 */
typedef enum VcxLane {
    /* Commands, Ethernet, the drivers' own QPs and all else. */
    VCX_LANE_CONTROL,
    VCX_LANE_REQUESTS,
    VCX_LANE_REPLIES,
    /* The same three for the wire, closed while the netdev is backed up. */
    VCX_LANE_WIRE_CONTROL,
    VCX_LANE_WIRE_REQUESTS,
    VCX_LANE_WIRE_REPLIES,
    /* Requests that can time out.  They wait only until the netdev stalls. */
    VCX_LANE_WIRE_TIMED,
    /* Closed while fault rules hold back too many frames. */
    VCX_LANE_DELAYED,
    VCX_LANE__MAX,
} VcxLane;

typedef struct VcxWork VcxWork;
typedef QTAILQ_HEAD(VcxWorkQueue, VcxWork) VcxWorkQueue;

struct VcxWork {
    VcxAdapter *adapter;
    /* Handles one WQE or packet.  Returns whether there may be more. */
    bool (*step)(VcxWork *work);
    /* Where it goes when it is scheduled. */
    VcxLane lane;
    VcxWorkQueue *queue;
    QTAILQ_ENTRY(VcxWork) link;
};

typedef struct VcxLaneState {
    VcxWorkQueue queue;
    bool closed;
    /* Steps run so far.  The open lane with the fewest goes next. */
    uint64_t steps;
} VcxLaneState;

typedef struct VcxScheduler {
    VcxLaneState lanes[VCX_LANE__MAX];
    /* A bit for each lane that may have work. */
    unsigned used_lanes;
    /* A floor for the lanes' counts, so that an idle lane earns no credit. */
    uint64_t fewest_steps;
    QEMUBH *bh;
    bool bh_is_due;
    VMChangeStateEntry *vm_state;
    bool busy;
    uint64_t slice_bytes;
} VcxScheduler;

void vcx_scheduler_init(VcxAdapter *adapter);
void vcx_scheduler_destroy(VcxAdapter *adapter);

/*
 * Whatever calls into the device from outside does so between these two.
 * Leaving runs one slice of the scheduled work, hands the rest to a bottom
 * half, and sends the interrupts that were raised meanwhile.
 */
void vcx_enter(VcxAdapter *adapter);
void vcx_leave(VcxAdapter *adapter);

/*
 * Leaves all of that to the bottom half.  For callers that must not be
 * re-entered, as a netdev would be if we transmitted.  Until then, all such
 * calls share one slice.
 */
void vcx_leave_lazily(VcxAdapter *adapter);

/* False too while the VM is paused. */
bool vcx_slice_is_below(const VcxAdapter *adapter, uint64_t bytes);

/* If this is false, callers must schedule their work, not do it. */
static inline bool vcx_slice_has_room(const VcxAdapter *adapter)
{
    return vcx_slice_is_below(adapter, VCX_SLICE_BYTES);
}

static inline void vcx_work_init(VcxWork *work, VcxAdapter *adapter,
                                 bool (*step)(VcxWork *work))
{
    *work = (VcxWork) { .adapter = adapter, .step = step };
}

/* Schedules @work to run soon, but never from within this call. */
void vcx_schedule(VcxWork *work);
/* The same, but in @lane instead of its own lane, for one turn. */
void vcx_schedule_in(VcxWork *work, VcxLane lane);

static inline void vcx_work_cancel(VcxWork *work)
{
    if (work->queue) {
        QTAILQ_REMOVE(work->queue, work, link);
        work->queue = NULL;
    }
}

/* Work in a closed lane keeps its place until the lane is opened. */
void vcx_lane_set_closed(VcxAdapter *adapter, VcxLane lane, bool closed);

/*
 * The owner of a work item saves it, after the scheduler has been saved.  Once
 * all is loaded, vcx_scheduler_resume() requeues the items in their order.
 */
void vcx_scheduler_save(VcxScheduler *scheduler, VcxStream *s);
void vcx_scheduler_load(VcxScheduler *scheduler, VcxStream *s);
void vcx_work_save(VcxWork *work, VcxStream *s);
void vcx_work_load(VcxWork *work, VcxStream *s);
void vcx_scheduler_resume(VcxScheduler *scheduler, VcxStream *s);

#endif
