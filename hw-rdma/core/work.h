/*
 * vcx: work that proceeds in small steps
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_WORK_H
#define VCX_CORE_WORK_H

#include "qemu/queue.h"

/*
 * Lanes share the device's time equally, and within a lane work takes turns.
 * So thousands of busy QPs in one do not keep a command or an ACK waiting.
 */
typedef enum VcxLane {
    /* Commands, Ethernet, the drivers' own QPs and all else. */
    VCX_LANE_CONTROL,
    VCX_LANE_REQUESTS,
    VCX_LANE_REPLIES,
    /* The same three, closed while the netdev is behind. */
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
    /* Handles one WQE or packet.  Returns whether there may be more. */
    bool (*step)(VcxWork *work);
    /* Where it goes when it is scheduled. */
    VcxLane lane;
    VcxWorkQueue *queue;
    QTAILQ_ENTRY(VcxWork) link;
};

static inline void vcx_work_cancel(VcxWork *work)
{
    if (work->queue) {
        QTAILQ_REMOVE(work->queue, work, link);
        work->queue = NULL;
    }
}

/* Puts @work on @queue, taking it off any other. */
static inline void vcx_work_enqueue(VcxWorkQueue *queue, VcxWork *work)
{
    if (work->queue != queue) {
        vcx_work_cancel(work);
        QTAILQ_INSERT_TAIL(queue, work, link);
        work->queue = queue;
    }
}

#endif
