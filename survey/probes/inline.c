/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The largest work requests. */
#include "../pair.h"

/* A power of two, and more than any mlx5 WQE can hold. */
#define TOO_MUCH_INLINE 2048

/* A QP for SENDs alone keeps no room for the headers of other requests. */
static bool allows_inline(struct ibv_cq *cq, enum ibv_qp_type type,
                          uint32_t bytes)
{
    struct ibv_qp_init_attr_ex attr = {
        .qp_type = type,
        .send_cq = cq,
        .recv_cq = cq,
        .cap = { .max_send_wr = 1, .max_inline_data = bytes },
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = requester.end.pd,
        .send_ops_flags = IBV_QP_EX_WITH_SEND,
    };
    struct ibv_qp *qp = ibv_create_qp_ex(requester.end.context, &attr);

    return qp && !ibv_destroy_qp(qp);
}

static uint32_t put_inline_limit(enum ibv_qp_type type)
{
    struct ibv_cq *cq = ibv_create_cq(requester.end.context, 1, NULL, NULL, 0);
    uint32_t limit = 0;

    if (!cq) {
        skip("the requester cannot create a CQ");
    }
    for (uint32_t step = TOO_MUCH_INLINE / 2; step; step /= 2) {
        limit += allows_inline(cq, type, limit + step) ? step : 0;
    }
    ibv_destroy_cq(cq);
    put_number("max_inline_data", limit);
    return limit;
}

PROBE(inline_limit)
{
    put_inline_limit(IBV_QPT_RC);
}

PROBE(datagram_longest_inline)
{
    uint32_t length = put_inline_limit(IBV_QPT_UD);
    Completion sent, received;
    Request datagram;

    requester.shape.inline_bytes = length;
    requester.shape.type = responder.shape.type = IBV_QPT_UD;
    pair_open();
    post_receive(&responder, responder.memory, MEMORY);
    datagram = request(IBV_WR_SEND, length);
    datagram.wr.send_flags |= IBV_SEND_INLINE;
    post(datagram);
    sent = next_completion(&requester, patience_ms);
    received = next_completion(&responder, sent.status ? 0 : patience_ms);
    put_completion("", sent);
    put_flag("whole", received.status == IBV_WC_SUCCESS &&
                      received.bytes == GRH_SIZE + length);
}
