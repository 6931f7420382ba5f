/*
 * vcx: shared receive queues (SRQs)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_QUEUE_SRQ_H
#define VCX_QUEUE_SRQ_H

#include "hw/rdma/queue/cq.h"
#include "hw/rdma/queue/wq.h"

/*
 * A receive memory pool (RMP), which is the firmware's name for a plain SRQ,
 * or an XRC SRQ, which has a CQ and a domain of its own.
 */
struct VcxSrq {
    VcxObject obj;
    VcxRecvQueue wq;
    uint32_t pd;
    /* An event is due when fewer WQEs than this are left. */
    uint16_t limit;
    bool failed;

    VcxCq *cq;
    uint32_t xrcd;
    uint32_t user_index;

    uint8_t context[MAX_CONST(IFC_SIZE(rmpc), IFC_SIZE(xrc_srqc))];
    void *observer_data;
};

extern const VcxObjectClass vcx_rmp_class, vcx_xrc_srq_class;

static inline bool vcx_rmp_is_linked(const VcxSrq *srq)
{
    return IFC_GET(rmpc, srq->context, wq.wq_type) == MLX5_WQ_TYPE_LINKED_LIST;
}

/* Takes the next WQE.  Returns 1, 0 if there is none, or -1. */
int vcx_srq_take(VcxSrq *srq, VcxRecvWqe *wqe, Error **errp);

#endif
