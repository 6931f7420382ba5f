/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What becomes of the other requests when a QP fails. */
#include "../pair.h"

#define BURST 8
#define CULPRIT 3
#define FEW 3
#define ROUNDS 10

static void post_writes(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        post(request(IBV_WR_RDMA_WRITE, SMALL));
    }
}

static void post_receives(Side *side, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        post_receive(side, side->memory, SMALL);
    }
}

PROBE(flush_after_error)
{
    Request writes[BURST];

    pair_open();
    for (unsigned i = 0; i < BURST; i++) {
        writes[i] = request(IBV_WR_RDMA_WRITE, SMALL);
        if (i > CULPRIT && i % 2) {
            writes[i].wr.send_flags &= ~IBV_SEND_SIGNALED;
        }
    }
    writes[CULPRIT].wr.wr.rdma.rkey = NO_KEY;
    mark_counters();
    post_list(writes, BURST);
    put_completions("completions", &requester, BURST);
    put_counters();

    post_writes(1);
    put_completions("later_completions", &requester, 1);
}

PROBE(post_after_move_to_err)
{
    pair_open();
    move_to(&requester, IBV_QPS_ERR);
    attempt_counted(request(IBV_WR_RDMA_WRITE, SMALL));
}

PROBE(flush_sends_by_move)
{
    responder.connection.state = IBV_QPS_INIT;
    pair_open();
    post_writes(FEW);
    move_to(&requester, IBV_QPS_ERR);
    put_completions("completions", &requester, FEW);
}

PROBE(flush_receives_by_move)
{
    pair_open();
    post_receives(&responder, FEW);
    move_to(&responder, IBV_QPS_ERR);
    put_completions("completions", &responder, FEW);
}

PROBE(flush_nothing)
{
    pair_open();
    move_to(&requester, IBV_QPS_ERR);
    put_completions("completions", &requester, 0);
}

PROBE(flush_receives_after_time_out)
{
    plan_short_timeout();
    responder.connection.state = IBV_QPS_INIT;
    pair_open();
    post_receives(&requester, FEW);
    post_writes(1);
    put_completions("completions", &requester, 1 + FEW);
}

/* Counts the rounds in which the first poll after the post finds something. */
static void put_completions_at_once(void)
{
    unsigned count = 0;

    for (unsigned i = 0; i < ROUNDS; i++) {
        post_writes(1);
        if (next_completion(&requester, 0).status != NOTHING) {
            count++;
        } else if (next_completion(&requester, patience_ms).status == NOTHING) {
            skip("a request did not complete");
        }
    }
    put_number("percent_at_once", 100 * count / ROUNDS);
}

PROBE(time_of_execution)
{
    pair_open();
    put_completions_at_once();
}

PROBE(time_of_flush)
{
    pair_open();
    move_to(&requester, IBV_QPS_ERR);
    put_completions_at_once();
}

PROBE(move_to_err_during_write)
{
    double deadline;
    int64_t sent, placed;

    requester.size = responder.size = MOST_MEMORY;
    pair_open();
    post(request(IBV_WR_RDMA_WRITE, MOST_MEMORY));
    move_to(&requester, IBV_QPS_ERR);
    put_completion("", next_completion(&requester, patience_ms));

    /* Packets may still be on their way. */
    sent = psn_advance() * PATH_MTU;
    deadline = now_ms() + patience_ms;
    do {
        placed = ask(&responder, OP_CHANGED, 0);
    } while (placed < sent && nap_before(deadline));
    put_number("placed", placed);
    put_number("placed_beyond_psn", placed - sent);
}
