/*
 * vcx: firmware commands for Ethernet send and receive queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/site.h"

#define MODIFY_SQ_RATE BIT(0)

bool vcx_cmd_create_tis(VcxCommand *cmd)
{
    VcxTis *tis = container_of(cmd->object, VcxTis, obj);

    memcpy(tis->context, IFC_ADDR(create_tis_in, cmd->in, ctx),
           sizeof(tis->context));
    return vcx_acquire(cmd, VCX_KIND_TRANSPORT_DOMAIN,
                       IFC_GET(tisc, tis->context, transport_domain));
}

bool vcx_cmd_modify_tis(VcxCommand *cmd)
{
    VcxTis *tis = container_of(cmd->object, VcxTis, obj);
    const uint8_t *tisc = IFC_ADDR(modify_tis_in, cmd->in, ctx);

    if (!vcx_check_mask(cmd, IFC_GET(modify_tis_in, cmd->in, bitmask),
                        VCX_MASK_BIT(modify_tis_bitmask, prio) |
                        (cmd->fn->settings->ports == 1 ? 0 :
                         VCX_MASK_BIT(modify_tis_bitmask,
                                      lag_tx_port_affinity)))) {
        return false;
    }
    if (IFC_GET(modify_tis_in, cmd->in, bitmask.prio)) {
        IFC_COPY(tisc, tis->context, tisc, prio);
    }
    if (IFC_GET(modify_tis_in, cmd->in, bitmask.lag_tx_port_affinity)) {
        IFC_COPY(tisc, tis->context, tisc, lag_tx_port_affinity);
    }
    return true;
}

bool vcx_cmd_query_tis(VcxCommand *cmd)
{
    VcxTis *tis = container_of(cmd->object, VcxTis, obj);

    memcpy(IFC_ADDR(query_tis_out, cmd->out, tis_context), tis->context,
           sizeof(tis->context));
    return true;
}

/* The kernel's queue for dropping frames has no PD. */
static bool init_queue(VcxCommand *cmd, VcxEthQueue *queue, const uint8_t *wq,
                       uint32_t cqn, unsigned state)
{
    queue->cq = vcx_acquire(cmd, VCX_KIND_CQ, cqn);
    return queue->cq && vcx_claim(cmd, VCX_KIND_PD, queue->domain.pd) &&
           vcx_check_range(cmd, "state", state, VCX_ETH_RESET, VCX_ETH_RESET) &&
           VCX_CHECK_FIELD(cmd, wq, wq, wq_type, MLX5_WQ_TYPE_CYCLIC,
                           MLX5_WQ_TYPE_CYCLIC);
}

/* The driver may not know yet that a ready queue has failed. */
static bool check_transition(VcxCommand *cmd, const VcxEthQueue *queue,
                             unsigned from, unsigned to)
{
    bool failed_since = from == VCX_ETH_READY && queue->state == VCX_ETH_ERROR;

    if (!vcx_eth_state_exists(to)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                          "there is no state %u", to);
    }
    if ((from != queue->state && !failed_since) ||
        (queue->state == VCX_ETH_ERROR && to == VCX_ETH_READY)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE_STATE,
                          "queue 0x%x is in state %u", queue->obj.number,
                          queue->state);
    }
    return true;
}

static bool check_rate(VcxCommand *cmd, const uint8_t *sqc)
{
    uint32_t rate = IFC_GET(sqc, sqc, packet_pacing_rate_limit_index);

    return !rate || vcx_lookup(cmd, VCX_KIND_RATE, rate);
}

static bool check_counter_set(VcxCommand *cmd, const uint8_t *rqc)
{
    return vcx_check_optional(cmd, VCX_KIND_Q_COUNTER,
                              IFC_GET(rqc, rqc, counter_set_id));
}

bool vcx_cmd_create_sq(VcxCommand *cmd)
{
    const uint8_t *sqc = IFC_ADDR(create_sq_in, cmd->in, ctx);
    const uint8_t *wq = IFC_ADDR(sqc, sqc, wq);
    VcxEthSq *sq = container_of(cmd->object, VcxEthSq, queue.obj);

    memcpy(sq->context, sqc, sizeof(sq->context));
    vcx_eth_sq_decode(sq);
    /* On InfiniBand, its frames could pose as any packet. */
    return vcx_check_feature(cmd, !vcx_is_infiniband(cmd->fn->settings),
                             "Ethernet port") &&
           init_queue(cmd, &sq->queue, wq, IFC_GET(sqc, sqc, cqn),
                      IFC_GET(sqc, sqc, state)) &&
           VCX_CHECK_FIELD(cmd, sqc, sqc, tis_lst_sz, 0, 1) &&
           (!sq->has_tis ||
            vcx_acquire(cmd, VCX_KIND_TIS, IFC_GET(sqc, sqc, tis_num_0))) &&
           vcx_lookup(cmd, VCX_KIND_UAR, sq->wq.uar) &&
           check_rate(cmd, sqc) &&
           vcx_make_wq(cmd, &sq->wq.ring, &sq->wq.record, wq, VCX_LOG_WQE_BLOCK,
                       VCX_LOG_WQE_BLOCK);
}

bool vcx_cmd_modify_sq(VcxCommand *cmd)
{
    VcxEthSq *sq = container_of(cmd->object, VcxEthSq, queue.obj);
    const uint8_t *sqc = IFC_ADDR(modify_sq_in, cmd->in, ctx);
    uint64_t mask = IFC_GET(modify_sq_in, cmd->in, modify_bitmask);
    unsigned state = IFC_GET(sqc, sqc, state);

    if (!vcx_check_mask(cmd, mask, MODIFY_SQ_RATE) ||
        (mask && !check_rate(cmd, sqc)) ||
        !check_transition(cmd, &sq->queue,
                          IFC_GET(modify_sq_in, cmd->in, sq_state), state)) {
        return false;
    }
    if (mask) {
        IFC_COPY(sqc, sq->context, sqc, packet_pacing_rate_limit_index);
    }
    vcx_eth_sq_set_state(sq, state);
    return true;
}

bool vcx_cmd_query_sq(VcxCommand *cmd)
{
    VcxEthSq *sq = container_of(cmd->object, VcxEthSq, queue.obj);
    uint8_t *sqc = IFC_ADDR(query_sq_out, cmd->out, sq_context);

    memcpy(sqc, sq->context, sizeof(sq->context));
    VCX_HIDE_RECORD(cmd, wq, IFC_ADDR(sqc, sqc, wq));
    IFC_SET(sqc, sqc, state, sq->queue.state);
    IFC_SET(sqc, sqc, wq.hw_counter, sq->wq.fetched);
    IFC_SET(sqc, sqc, wq.sw_counter, sq->wq.posted);
    return true;
}

bool vcx_cmd_create_rq(VcxCommand *cmd)
{
    const uint8_t *rqc = IFC_ADDR(create_rq_in, cmd->in, ctx);
    const uint8_t *wq = IFC_ADDR(rqc, rqc, wq);
    VcxEthRq *rq = container_of(cmd->object, VcxEthRq, queue.obj);

    memcpy(rq->context, rqc, sizeof(rq->context));
    vcx_eth_rq_decode(rq);
    return init_queue(cmd, &rq->queue, wq, IFC_GET(rqc, rqc, cqn),
                      IFC_GET(rqc, rqc, state)) &&
           VCX_CHECK_FIELD(cmd, rqc, rqc, mem_rq_type, 0,
                           MLX5_RQC_MEM_RQ_TYPE_MEMORY_RQ_INLINE) &&
           VCX_CHECK_FIELD(cmd, rqc, rqc, scatter_fcs, 0, 0) &&
           check_counter_set(cmd, rqc) &&
           vcx_make_wq(cmd, &rq->wq.ring, &rq->wq.record, wq, VCX_LOG_OCTOWORD,
                       ctz32(VCX_MAX_RECV_WQE));
}

bool vcx_cmd_modify_rq(VcxCommand *cmd)
{
    VcxEthRq *rq = container_of(cmd->object, VcxEthRq, queue.obj);
    const uint8_t *rqc = IFC_ADDR(modify_rq_in, cmd->in, ctx);
    uint64_t mask = IFC_GET(modify_rq_in, cmd->in, modify_bitmask);
    unsigned state = IFC_GET(rqc, rqc, state);

    if (!vcx_check_mask(cmd, mask, MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD |
                        MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID) ||
        !check_counter_set(cmd, rqc) ||
        !check_transition(cmd, &rq->queue,
                          IFC_GET(modify_rq_in, cmd->in, rq_state), state)) {
        return false;
    }
    if (mask & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD) {
        IFC_COPY(rqc, rq->context, rqc, vsd);
    }
    if (mask & MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID) {
        IFC_COPY(rqc, rq->context, rqc, counter_set_id);
    }
    vcx_eth_rq_set_state(rq, state);
    return true;
}

bool vcx_cmd_query_rq(VcxCommand *cmd)
{
    VcxEthRq *rq = container_of(cmd->object, VcxEthRq, queue.obj);
    uint8_t *rqc = IFC_ADDR(query_rq_out, cmd->out, rq_context);

    memcpy(rqc, rq->context, sizeof(rq->context));
    VCX_HIDE_RECORD(cmd, wq, IFC_ADDR(rqc, rqc, wq));
    IFC_SET(rqc, rqc, state, rq->queue.state);
    IFC_SET(rqc, rqc, wq.hw_counter, rq->wq.taken);
    IFC_SET(rqc, rqc, wq.sw_counter, rq->wq.posted);
    return true;
}

static bool fill_rate(VcxCommand *cmd)
{
    VcxRate *rate = container_of(cmd->object, VcxRate, obj);

    rate->obj.number = IFC_GET(set_pp_rate_limit_in, cmd->in, rate_limit_index);
    rate->kbits_per_second = IFC_GET(set_pp_rate_limit_in, cmd->in,
                                     ctx.rate_limit);
    return true;
}

/* The driver chooses the entry's number, and frees it with a rate of 0. */
bool vcx_cmd_set_rate(VcxCommand *cmd)
{
    uint32_t number = IFC_GET(set_pp_rate_limit_in, cmd->in, rate_limit_index);
    uint32_t rate = IFC_GET(set_pp_rate_limit_in, cmd->in, ctx.rate_limit);

    if (!vcx_check_feature(cmd, VCX_HAS(cmd->fn, PACING), "packet pacing") ||
        !vcx_check_range(cmd, "rate_limit_index", number, 1, VCX_RATES - 1) ||
        !vcx_check_range(cmd, "rate_limit", rate, 0, VCX_MAX_RATE)) {
        return false;
    }
    if (rate && !vcx_find(cmd->fn, VCX_KIND_RATE, number)) {
        return vcx_create(cmd, VCX_KIND_RATE, fill_rate);
    }
    cmd->object = vcx_lookup_own(cmd, VCX_KIND_RATE, number);
    return cmd->object && (rate ? fill_rate(cmd) : vcx_cmd_destroy(cmd));
}
