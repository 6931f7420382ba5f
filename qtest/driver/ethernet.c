/*
 * A libqos driver for vcx: Ethernet queues and steering
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "ethernet.h"

Nic nic_open(Adapter *a)
{
    Nic nic = { a, verbs_open(a) };

    CMD_BEGIN(a, ALLOC_TRANSPORT_DOMAIN, alloc_transport_domain);
    nic.domain = cmd_create(a);
    return nic;
}

void modify_sq(Adapter *a, EthQueue *sq, unsigned from, unsigned to)
{
    CMD_BEGIN_FOR(a, MODIFY_SQ, modify_sq, sq->wq.number);
    CMD_SET(a, modify_sq, sq_state, from);
    CMD_SET(a, modify_sq, ctx.state, to);
}

EthQueue sq_new(Nic *nic)
{
    Adapter *a = nic->a;
    EthQueue sq = { .cq = cq_new(&nic->v.completions, (CqOptions) { 8 }) };
    uint32_t tis;

    CMD_BEGIN(a, CREATE_TIS, create_tis);
    CMD_SET(a, create_tis, ctx.transport_domain, nic->domain);
    tis = cmd_create(a);

    CMD_BEGIN(a, CREATE_SQ, create_sq);
    CMD_SET(a, create_sq, ctx.cqn, sq.cq.number);
    CMD_SET(a, create_sq, ctx.tis_lst_sz, 1);
    CMD_SET(a, create_sq, ctx.tis_num_0, tis);
    CMD_SET(a, create_sq, ctx.wq.wq_type, MLX5_WQ_TYPE_CYCLIC);
    sq.wq = wq_describe(a, CMD_ADDR(a, create_sq, ctx.wq), 7, VCX_WQE_BLOCK,
                        VCX_PAGE_SHIFT, 0);
    sq.wq.number = cmd_create(a);
    sq.wq.record += offsetof(VcxDoorbellRecord, send);
    sq.buffer = guest_zalloc(a, sizeof(Frame));
    modify_sq(a, &sq, MLX5_SQC_STATE_RST, MLX5_SQC_STATE_RDY);
    cmd_run(a);
    return sq;
}

Wqe frame_wqe(Adapter *a, EthQueue *sq, const Frame *frame, size_t inlined,
              uint8_t checksums, uint16_t mss)
{
    Wqe wqe = wqe_new(mss ? VCX_WQE_LSO : VCX_WQE_SEND, 0);
    VcxEthernetSeg seg = {
        .checksums = checksums,
        .mss = cpu_to_be16(mss),
        .inline_length = cpu_to_be16(inlined),
    };

    qtest_bufwrite(a->qts, sq->buffer, frame->bytes, frame->size);
    wqe_add(&wqe, &seg, offsetof(VcxEthernetSeg, inline_start));
    wqe_add(&wqe, frame->bytes, inlined);
    wqe_add_data(&wqe, a->dma_key, sq->buffer + inlined, 1);
    wqe_add_data(&wqe, a->dma_key, sq->buffer + inlined + 1,
                 frame->size - inlined - 1);
    return wqe;
}

EthQueue rq_new(Nic *nic)
{
    Adapter *a = nic->a;
    EthQueue rq = { .cq = cq_new(&nic->v.completions, (CqOptions) { 8 }) };

    CMD_BEGIN(a, CREATE_RQ, create_rq);
    CMD_SET(a, create_rq, ctx.cqn, rq.cq.number);
    CMD_SET(a, create_rq, ctx.counter_set_id, nic->v.counters);
    CMD_SET(a, create_rq, ctx.wq.wq_type, MLX5_WQ_TYPE_CYCLIC);
    rq.wq = wq_describe(a, CMD_ADDR(a, create_rq, ctx.wq), 3, 32,
                        VCX_PAGE_SHIFT, 0);
    rq.wq.number = cmd_create(a);
    rq.buffer = guest_zalloc(a, RECEIVE_BUFFER_SIZE);

    CMD_BEGIN_FOR(a, MODIFY_RQ, modify_rq, rq.wq.number);
    CMD_SET(a, modify_rq, ctx.state, MLX5_RQC_STATE_RDY);
    cmd_run(a);
    return rq;
}

/* Linux sets the top bit of the count, as a hint. */
void post_buffer(Adapter *a, EthQueue *rq, uint32_t size)
{
    rq_post(&rq->wq, a->dma_key, rq->buffer, size | VCX_DATA_INLINE);
}

uint32_t direct_tir(Nic *nic, EthQueue *rq)
{
    CMD_BEGIN(nic->a, CREATE_TIR, create_tir);
    CMD_SET(nic->a, create_tir, ctx.transport_domain, nic->domain);
    CMD_SET(nic->a, create_tir, ctx.inline_rqn, rq->wq.number);
    return cmd_create(nic->a);
}

uint32_t table_new(Adapter *a, unsigned level, uint32_t on_miss)
{
    uint8_t *ctx = CMD_ADDR(a, create_flow_table, flow_table_context);

    CMD_BEGIN(a, CREATE_FLOW_TABLE, create_flow_table);
    IFC_SET(flow_table_context, ctx, level, level);
    IFC_SET(flow_table_context, ctx, log_size, 16);
    IFC_SET(flow_table_context, ctx, table_miss_action, !!on_miss);
    IFC_SET(flow_table_context, ctx, table_miss_id, on_miss);
    return cmd_create(a);
}

void set_root(Adapter *a, uint32_t table)
{
    CMD_BEGIN(a, SET_FLOW_TABLE_ROOT, set_flow_table_root);
    CMD_SET(a, set_flow_table_root, table_id, table);
    cmd_run(a);
}

void begin_rule(Adapter *a, uint32_t table, Rule rule)
{
    uint8_t *ctx = CMD_ADDR(a, set_fte, flow_context);
    uint8_t to[IFC_SIZE(dest_format_struct)] = { };
    uint32_t group;

    CMD_BEGIN(a, CREATE_FLOW_GROUP, create_flow_group);
    CMD_SET(a, create_flow_group, table_id, table);
    CMD_SET(a, create_flow_group, start_flow_index, rule.index);
    CMD_SET(a, create_flow_group, end_flow_index, rule.index);
    if (rule.field.width) {
        ifc_set(CMD_ADDR(a, create_flow_group, match_criteria), rule.field, -1);
    }
    group = cmd_create(a);

    CMD_BEGIN(a, SET_FLOW_TABLE_ENTRY, set_fte);
    CMD_SET(a, set_fte, table_id, table);
    CMD_SET(a, set_fte, flow_index, rule.index);
    IFC_SET(flow_context, ctx, group_id, group);
    if (rule.field.width) {
        ifc_set(IFC_ADDR(flow_context, ctx, match_value), rule.field,
                rule.value);
    }
    IFC_SET(flow_context, ctx, action, rule.tir || rule.table ?
            MLX5_FLOW_CONTEXT_ACTION_FWD_DEST : MLX5_FLOW_CONTEXT_ACTION_DROP);
    IFC_SET(flow_context, ctx, destination_list_size, 1);
    IFC_SET(dest_format_struct, to, destination_type,
            rule.tir ? MLX5_IFC_FLOW_DESTINATION_TYPE_TIR
                     : MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_TABLE);
    IFC_SET(dest_format_struct, to, destination_id, rule.tir ?: rule.table);
    cmd_append(a, to, sizeof(to));
}

void add_rule(Adapter *a, uint32_t table, Rule rule)
{
    begin_rule(a, table, rule);
    cmd_run(a);
}

void steer_all_to(Adapter *a, uint32_t tir)
{
    uint32_t table = table_new(a, 0, 0);

    add_rule(a, table, (Rule) { .tir = tir });
    set_root(a, table);
}

void begin_rss_tir(Nic *nic, const EthQueue *rqs, unsigned count)
{
    Adapter *a = nic->a;
    uint8_t *tirc = CMD_ADDR(a, create_tir, ctx);
    uint32_t rqt;

    CMD_BEGIN(a, CREATE_RQT, create_rqt);
    CMD_SET(a, create_rqt, rqt_context.rqt_max_size, count);
    CMD_SET(a, create_rqt, rqt_context.rqt_actual_size, count);
    for (unsigned i = 0; i < count; i++) {
        uint32_t number = cpu_to_be32(rqs[i].wq.number);

        cmd_append(a, &number, sizeof(number));
    }
    rqt = cmd_create(a);

    CMD_BEGIN(a, CREATE_TIR, create_tir);
    IFC_SET(tirc, tirc, transport_domain, nic->domain);
    IFC_SET(tirc, tirc, disp_type, MLX5_TIRC_DISP_TYPE_INDIRECT);
    IFC_SET(tirc, tirc, indirect_table, rqt);
    IFC_SET(tirc, tirc, rx_hash_fn, MLX5_RX_HASH_FN_TOEPLITZ);
    IFC_SET(tirc, tirc, rx_hash_field_selector_outer.selected_fields, 0xf);
}
