/*
 * vcx: shared receive queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/queue/srq.h"

static void srq_finalize(VcxObject *obj)
{
    VcxSrq *srq = container_of(obj, VcxSrq, obj);

    VCX_OBSERVE(srq->fn, srq_destroying, srq);
    vcx_ring_destroy(&srq->wq.ring);
}

VcxSrq *vcx_srq_new(VcxFunction *fn)
{
    VcxSrq *srq = VCX_OBJECT_NEW(VcxSrq);

    srq->obj.finalize = srq_finalize;
    srq->fn = fn;
    srq->wq.linked = true;
    VCX_OBSERVE(fn, srq_created, srq);
    return srq;
}

static void report(VcxSrq *srq, uint8_t event)
{
    vcx_event_post_for_queue(srq->fn, event, srq->obj.number);
}

int vcx_srq_take(VcxSrq *srq, VcxRecvWqe *wqe, Error **errp)
{
    int found;

    if (srq->failed) {
        error_setg(errp, "SRQ 0x%x has failed", srq->obj.number);
        return -1;
    }
    found = vcx_rq_peek(srq->fn, &srq->wq, wqe, errp);
    if (found < 0) {
        srq->failed = true;
        report(srq, MLX5_EVENT_TYPE_CODING_LOCAL_SRQ_CATASTROPHIC_ERROR);
    }
    if (found <= 0) {
        return found;
    }

    vcx_rq_pop(&srq->wq, wqe);
    if (srq->limit && vcx_rq_refresh(srq->fn, &srq->wq, NULL) < srq->limit) {
        srq->limit = 0;
        report(srq, MLX5_EVENT_TYPE_CODING_SRQ_LIMIT);
    }
    return found;
}
