/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion events, and data that travels in a CQE. */
#include "../pair.h"

/* As much as a CQE of 64 bytes can carry. */
#define CQE_ROOM 32
/* A second event would be raised before its completion could be polled. */
#define SECOND_EVENT_MS 100

static void arm(Side *side, bool solicited_only)
{
    ask(side, OP_ARM, solicited_only);
}

static void put_notifications(Side *side)
{
    int64_t count = ask(side, OP_NOTIFICATION, patience_ms);

    put_number("notifications",
               count + ask(side, OP_NOTIFICATION, SECOND_EVENT_MS));
}

PROBE(arm_again_before_reading_event)
{
    pair_open();
    for (int round = 0; round < 2; round++) {
        arm(&requester, false);
        post(request(IBV_WR_RDMA_WRITE, SMALL));
        require_success(&requester);
    }
    put_notifications(&requester);
}

PROBE(arm_for_any_then_for_solicited)
{
    pair_open();
    arm(&responder, false);
    arm(&responder, true);
    post_receive(&responder, responder.memory, SMALL);
    post(request(IBV_WR_SEND, SMALL));
    require_success(&responder);
    put_notifications(&responder);
}

/* The event shows that the CQE is there, without a poll. */
static void watch_delivery(Side *side, Request request)
{
    arm(side, false);
    post(request);
    if (!ask(side, OP_NOTIFICATION, patience_ms)) {
        skip("the %s got no completion event", side->name);
    }
    put_number("bytes_before_poll", ask(side, OP_CHANGED, 0));
    require_success(side);
    put_number("bytes_after_poll", ask(side, OP_CHANGED, 0));
}

static void watch_receive(uint32_t length)
{
    pair_open();
    post_receive(&responder, responder.memory, SMALL);
    watch_delivery(&responder, request(IBV_WR_SEND, length));
}

static void watch_result(enum ibv_wr_opcode opcode, uint32_t length)
{
    requester.shape.signal_all = true;
    pair_open();
    watch_delivery(&requester, request(opcode, length));
}

PROBE(receive_that_fits_cqe)
{
    watch_receive(CQE_ROOM);
}

PROBE(receive_that_exceeds_cqe)
{
    watch_receive(CQE_ROOM + 1);
}

PROBE(read_that_fits_cqe)
{
    watch_result(IBV_WR_RDMA_READ, CQE_ROOM);
}

PROBE(atomic_result_in_cqe)
{
    watch_result(IBV_WR_ATOMIC_FETCH_AND_ADD, ATOMIC_SIZE);
}
