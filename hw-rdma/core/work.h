/*
 * vcx: work that proceeds in small steps
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_WORK_H
#define VCX_CORE_WORK_H

#include "qemu/queue.h"

typedef struct VcxWork VcxWork;
typedef QTAILQ_HEAD(VcxWorkQueue, VcxWork) VcxWorkQueue;

struct VcxWork {
    /* Handles one WQE or packet.  Returns whether there may be more. */
    bool (*step)(VcxWork *work);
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
