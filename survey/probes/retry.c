/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Peers that do not answer, and packets that come twice. */
#include "../pair.h"

#define LATE_MS 100
#define PSN_GAP 10

static void attempt_write(void)
{
    attempt(request(IBV_WR_RDMA_WRITE, SMALL));
}

static void open_to_silent_peer(unsigned timeout, unsigned retries)
{
    plan_timeout(timeout, retries);
    pair_open();
    move_to(&responder, IBV_QPS_ERR);
}

PROBE(silent_peer)
{
    open_to_silent_peer(USUAL_TIMEOUT, MOST_RETRIES);
    attempt_counted(request(IBV_WR_RDMA_WRITE, 4 * PATH_MTU));
}

PROBE(silent_peer_no_retries)
{
    open_to_silent_peer(USUAL_TIMEOUT, 0);
    attempt_write();
}

PROBE(silent_peer_timeout_8)
{
    open_to_silent_peer(8, MOST_RETRIES);
    attempt_write();
}

PROBE(silent_peer_timeout_17)
{
    open_to_silent_peer(17, MOST_RETRIES);
    attempt_write();
}

PROBE(silent_peer_timeout_20)
{
    open_to_silent_peer(20, MOST_RETRIES);
    attempt_write();
}

PROBE(peer_destroyed)
{
    plan_short_timeout();
    pair_open();
    destroy_qp(&responder);
    attempt_write();
}

PROBE(peer_in_reset)
{
    plan_short_timeout();
    pair_open();
    move_to(&responder, IBV_QPS_RESET);
    attempt_write();
}

PROBE(peer_in_init)
{
    plan_short_timeout();
    responder.connection.state = IBV_QPS_INIT;
    pair_open();
    attempt_write();
}

PROBE(peer_in_rtr)
{
    responder.connection.state = IBV_QPS_RTR;
    pair_open();
    attempt_write();
}

PROBE(peer_is_ud)
{
    plan_short_timeout();
    responder.shape.type = IBV_QPT_UD;
    pair_open();
    attempt(request(IBV_WR_SEND, SMALL));
}

PROBE(peer_ready_late)
{
    /* Long enough for a slow host to get the peer ready. */
    plan_timeout(18, MOST_RETRIES);
    responder.connection.state = IBV_QPS_INIT;
    pair_open();
    post(request(IBV_WR_RDMA_WRITE, SMALL));
    put_completion("early_", next_completion(&requester, LATE_MS));
    responder.connection.state = IBV_QPS_RTS;
    connect_side(&responder);
    put_completion("", next_completion(&requester, longest_wait_ms()));
    put_number("placed", ask(&responder, OP_CHANGED, 0));
}

PROBE(path_mtu_above_ports)
{
    if (requester_port().active_mtu == IBV_MTU_4096) {
        skip("no path MTU is above this port's");
    }
    plan_short_timeout();
    requester.connection.mtu = responder.connection.mtu = IBV_MTU_4096;
    pair_open();
    attempt(request(IBV_WR_RDMA_WRITE, mtu_bytes(IBV_MTU_4096)));
}

PROBE(psn_behind_peers)
{
    responder.connection.receive_psn += PSN_GAP;
    pair_open();
    attempt_write();
}

static uint64_t last_result(void)
{
    return *(uint64_t *)requester.end.memory;
}

/* Does @count atomics, and then the first again with its old PSN. */
static void replay_atomic(unsigned count, void (*plan_replay)(void))
{
    uint64_t first_result = 0;
    Completion done;

    pair_open();
    for (unsigned i = 0; i < count; i++) {
        post(request(IBV_WR_ATOMIC_FETCH_AND_ADD, ATOMIC_SIZE));
        require_success(&requester);
        first_result = i ? first_result : last_result();
    }
    move_to(&requester, IBV_QPS_RESET);
    if (plan_replay) {
        plan_replay();
    }
    connect_side(&requester);
    post(request(IBV_WR_ATOMIC_FETCH_AND_ADD, ATOMIC_SIZE));
    done = next_completion(&requester, longest_wait_ms());
    put_completion("", done);
    put_flag("same_result", !done.status && last_result() == first_result);
}

PROBE(atomic_replayed)
{
    replay_atomic(16, NULL);
}

PROBE(atomic_replayed_too_late)
{
    replay_atomic(64, plan_short_timeout);
}
