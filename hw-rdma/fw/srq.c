/*
 * vcx: firmware commands for shared receive queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/site.h"
#include "hw/rdma/queue/srq.h"

/* A WQE has its link and at least one data segment. */
#define MIN_LOG_STRIDE  (VCX_LOG_OCTOWORD + 1)
#define MAX_LOG_STRIDE  ctz32(VCX_MAX_RECV_WQE)

static VcxSrq *srq_of(VcxCommand *cmd)
{
    return container_of(cmd->object, VcxSrq, obj);
}

static bool set_limit(VcxCommand *cmd, VcxSrq *srq, unsigned limit)
{
    if (!vcx_check_range(cmd, "lwm", limit, 0, vcx_ring_size(&srq->wq.ring))) {
        return false;
    }
    srq->limit = limit;
    return true;
}

bool vcx_cmd_create_rmp(VcxCommand *cmd)
{
    const uint8_t *rmpc = IFC_ADDR(create_rmp_in, cmd->in, ctx);
    const uint8_t *wq = IFC_ADDR(rmpc, rmpc, wq);
    VcxSrq *srq = srq_of(cmd);

    memcpy(srq->context, rmpc, IFC_SIZE(rmpc));
    srq->pd = IFC_GET(wq, wq, pd);
    srq->wq.linked = vcx_rmp_is_linked(srq);
    return VCX_CHECK_FIELD(cmd, rmpc, rmpc, state, MLX5_RMPC_STATE_RDY,
                           MLX5_RMPC_STATE_RDY) &&
           VCX_CHECK_FIELD(cmd, wq, wq, wq_type, MLX5_WQ_TYPE_LINKED_LIST,
                           MLX5_WQ_TYPE_CYCLIC) &&
           VCX_CHECK_FIELD(cmd, rmpc, rmpc, basic_cyclic_rcv_wqe, 0, 0) &&
           vcx_acquire(cmd, VCX_KIND_PD, srq->pd) &&
           vcx_make_wq(cmd, &srq->wq.ring, &srq->wq.record, wq, MIN_LOG_STRIDE,
                       MAX_LOG_STRIDE) &&
           set_limit(cmd, srq, IFC_GET(wq, wq, lwm));
}

bool vcx_cmd_modify_rmp(VcxCommand *cmd)
{
    return VCX_CHECK_FIELD(cmd, modify_rmp_in, cmd->in, ctx.state,
                           MLX5_RMPC_STATE_RDY, MLX5_RMPC_STATE_RDY) &&
           (!IFC_GET(modify_rmp_in, cmd->in, bitmask.lwm) ||
            set_limit(cmd, srq_of(cmd),
                      IFC_GET(modify_rmp_in, cmd->in, ctx.wq.lwm)));
}

bool vcx_cmd_query_rmp(VcxCommand *cmd)
{
    VcxSrq *srq = srq_of(cmd);
    uint8_t *rmpc = IFC_ADDR(query_rmp_out, cmd->out, rmp_context);

    memcpy(rmpc, srq->context, IFC_SIZE(rmpc));
    VCX_HIDE_RECORD(cmd, wq, IFC_ADDR(rmpc, rmpc, wq));
    IFC_SET(rmpc, rmpc, state, srq->failed ? MLX5_RMPC_STATE_ERR
                                           : MLX5_RMPC_STATE_RDY);
    IFC_SET(rmpc, rmpc, wq.lwm, srq->limit);
    IFC_SET(rmpc, rmpc, wq.hw_counter, srq->wq.taken);
    IFC_SET(rmpc, rmpc, wq.sw_counter, srq->wq.posted);
    return true;
}

bool vcx_cmd_create_xrc_srq(VcxCommand *cmd)
{
    const uint8_t *ctx = IFC_ADDR(create_xrc_srq_in, cmd->in,
                                  xrc_srq_context_entry);
    unsigned log_stride = IFC_GET(xrc_srqc, ctx, log_rq_stride) +
                          VCX_LOG_OCTOWORD;
    VcxSrq *srq = srq_of(cmd);
    VcxSite site = {
        .pas = IFC_ADDR(create_xrc_srq_in, cmd->in, pas),
        .log_page_size = IFC_GET(xrc_srqc, ctx, log_page_size),
        .page_offset = IFC_GET(xrc_srqc, ctx, page_offset),
    };

    memcpy(srq->context, ctx, IFC_SIZE(xrc_srqc));
    srq->pd = IFC_GET(xrc_srqc, ctx, pd);
    srq->xrcd = IFC_GET(xrc_srqc, ctx, xrcd);
    srq->user_index = IFC_GET(xrc_srqc, ctx, user_index);
    srq->wq.record = ldq_be_p(IFC_ADDR(xrc_srqc, ctx, db_record_addr_h));
    srq->cq = vcx_acquire(cmd, VCX_KIND_CQ, IFC_GET(xrc_srqc, ctx, cqn));
    if (!srq->cq || !vcx_acquire(cmd, VCX_KIND_PD, srq->pd) ||
        !vcx_acquire(cmd, VCX_KIND_XRCD, srq->xrcd) ||
        !vcx_check_range(cmd, "the log of the stride", log_stride,
                         MIN_LOG_STRIDE, MAX_LOG_STRIDE) ||
        !VCX_CHECK_FIELD(cmd, xrc_srqc, ctx, log_page_size, 0,
                         VCX_MAX_PAGE_SHIFT)) {
        return false;
    }
    return vcx_make_ring(cmd, &srq->wq.ring, &site,
                         IFC_GET(xrc_srqc, ctx, log_xrc_srq_size),
                         log_stride) &&
           set_limit(cmd, srq, IFC_GET(xrc_srqc, ctx, lwm));
}

bool vcx_cmd_arm_xrc_srq(VcxCommand *cmd)
{
    return set_limit(cmd, srq_of(cmd), IFC_GET(arm_xrc_srq_in, cmd->in, lwm));
}

bool vcx_cmd_query_xrc_srq(VcxCommand *cmd)
{
    VcxSrq *srq = srq_of(cmd);
    uint8_t *ctx = IFC_ADDR(query_xrc_srq_out, cmd->out, xrc_srq_context_entry);

    memcpy(ctx, srq->context, IFC_SIZE(xrc_srqc));
    IFC_SET(xrc_srqc, ctx, state, srq->failed ? MLX5_XRC_SRQC_STATE_ERROR
                                              : MLX5_XRC_SRQC_STATE_GOOD);
    IFC_SET(xrc_srqc, ctx, lwm, srq->limit);
    return true;
}
