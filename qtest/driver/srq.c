/*
 * A libqos driver for vcx: shared receive queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "srq.h"

WorkQueue rmp_new(Adapter *a, unsigned page_shift, unsigned page_offset)
{
    WorkQueue srq;

    CMD_BEGIN(a, CREATE_RMP, create_rmp);
    CMD_SET(a, create_rmp, ctx.state, MLX5_RMPC_STATE_RDY);
    srq = wq_describe(a, CMD_ADDR(a, create_rmp, ctx.wq), LOG_SRQ_SIZE,
                      SRQ_STRIDE, page_shift, page_offset);
    srq.number = cmd_create(a);
    return srq;
}

uint32_t alloc_xrcd(Adapter *a)
{
    CMD_BEGIN(a, ALLOC_XRCD, alloc_xrcd);
    return cmd_create(a);
}

WorkQueue xrc_srq_new(Adapter *a, uint32_t xrcd, const Ring *cq)
{
    enum { LAST_OFFSET = 63 };
    uint8_t *ctx = CMD_ADDR(a, create_xrc_srq, xrc_srq_context_entry);
    WorkQueue srq = {
        .pages = pages_new(a, VCX_PAGE_SHIFT, LAST_OFFSET * VCX_WQE_BLOCK,
                           SRQ_STRIDE << LOG_SRQ_SIZE),
        .record = guest_zalloc(a, sizeof(uint32_t)),
    };

    CMD_BEGIN(a, CREATE_XRC_SRQ, create_xrc_srq);
    IFC_SET(xrc_srqc, ctx, log_xrc_srq_size, LOG_SRQ_SIZE);
    IFC_SET(xrc_srqc, ctx, log_rq_stride, ctz32(SRQ_STRIDE) - VCX_LOG_OCTOWORD);
    IFC_SET(xrc_srqc, ctx, page_offset, LAST_OFFSET);
    IFC_SET(xrc_srqc, ctx, xrcd, xrcd);
    IFC_SET(xrc_srqc, ctx, cqn, cq->number);
    IFC_SET(xrc_srqc, ctx, pd, a->pd);
    stq_be_p(IFC_ADDR(xrc_srqc, ctx, db_record_addr_h), srq.record);
    pages_append(&srq.pages);
    srq.number = cmd_create(a);
    return srq;
}

Wqe srq_wqe(unsigned next, uint32_t key, uint64_t addr, uint32_t len)
{
    VcxNextSeg link = { .next = cpu_to_be16(next) };
    Wqe wqe = { };

    wqe_add(&wqe, &link, sizeof(link));
    wqe_add_data(&wqe, key, addr, len);
    wqe_add_data(&wqe, VCX_KEY_END_OF_LIST, 0, 0);
    return wqe;
}

void srq_post(WorkQueue *srq, unsigned index, const Wqe *wqe)
{
    pages_write(&srq->pages, index * SRQ_STRIDE, wqe->bytes, SRQ_STRIDE);
    wq_set_record(srq, ++srq->posted);
}
