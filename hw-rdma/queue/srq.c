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

    VCX_OBSERVE(srq->obj.fn, srq_destroying, srq);
    vcx_ring_destroy(&srq->wq.ring);
}

static void srq_init(VcxObject *obj)
{
    VcxSrq *srq = container_of(obj, VcxSrq, obj);

    srq->wq.linked = true;
    VCX_OBSERVE(obj->fn, srq_created, srq);
}

static void report(VcxSrq *srq, uint8_t event)
{
    vcx_event_post_for_queue(srq->obj.fn, event, srq->obj.number);
}

int vcx_srq_take(VcxSrq *srq, VcxRecvWqe *wqe, Error **errp)
{
    int found;

    if (srq->failed) {
        error_setg(errp, "SRQ 0x%x has failed", srq->obj.number);
        return -1;
    }
    found = vcx_rq_peek(srq->obj.fn, &srq->wq, wqe, errp);
    if (found < 0) {
        srq->failed = true;
        report(srq, MLX5_EVENT_TYPE_CODING_LOCAL_SRQ_CATASTROPHIC_ERROR);
    }
    if (found <= 0) {
        return found;
    }

    vcx_rq_pop(&srq->wq, wqe);
    if (srq->limit &&
        vcx_rq_refresh(srq->obj.fn, &srq->wq, NULL) < srq->limit) {
        srq->limit = 0;
        report(srq, MLX5_EVENT_TYPE_CODING_SRQ_LIMIT);
    }
    return found;
}

const VcxObjectClass vcx_rmp_class = {
    .kind = VCX_KIND_RMP,
    .size = sizeof(VcxSrq),
    .init = srq_init,
    .finalize = srq_finalize,
};

const VcxObjectClass vcx_xrc_srq_class = {
    .kind = VCX_KIND_XRC_SRQ,
    .size = sizeof(VcxSrq),
    .init = srq_init,
    .finalize = srq_finalize,
};
