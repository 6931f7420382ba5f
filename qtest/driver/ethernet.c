/*
 * A libqos driver for vcx: Ethernet queues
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

void sq_send(Adapter *a, EthQueue *sq, const Frame *frame)
{
    sq_post(&sq->wq, frame_wqe(a, sq, frame, ETHERNET_SIZE + TAG_SIZE, 0, 0));
    cq_expect(&sq->cq, VCX_CQE_SENT);
}

VcxCqe rq_expect(Adapter *a, EthQueue *rq, const Frame *frame)
{
    VcxCqe cqe = cq_expect(&rq->cq, VCX_CQE_RECEIVED);
    uint8_t bytes[RECEIVE_BUFFER_SIZE];

    qtest_bufread(a->qts, rq->buffer, bytes, sizeof(bytes));
    g_assert_cmpmem(bytes, be32_to_cpu(cqe.byte_count), frame->bytes,
                    frame->size);
    post_buffer(a, rq, RECEIVE_BUFFER_SIZE);
    return cqe;
}

uint32_t direct_tir(Nic *nic, EthQueue *rq)
{
    CMD_BEGIN(nic->a, CREATE_TIR, create_tir);
    CMD_SET(nic->a, create_tir, ctx.transport_domain, nic->domain);
    CMD_SET(nic->a, create_tir, ctx.inline_rqn, rq->wq.number);
    return cmd_create(nic->a);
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
