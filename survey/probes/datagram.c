/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unreliable datagrams. */
#include "../pair.h"

/* A length that no other datagram here has. */
#define MARKER 40u

static void open_datagram_pair(void)
{
    requester.shape.type = responder.shape.type = IBV_QPT_UD;
    pair_open();
}

static void send_and_put_status(Request datagram)
{
    post(datagram);
    put_completion("", next_completion(&requester, patience_ms));
    put_state("state", &requester);
}

/*
 * A correct datagram follows from a new QP.  If that is what takes the
 * receive, the first was dropped, and no wait has to prove it.
 */
static void attempt_datagram(Request datagram, uint32_t room)
{
    Completion received;

    post_receive(&responder, responder.memory, GRH_SIZE + room);
    send_and_put_status(datagram);

    call(&requester, (Call) { OP_CREATE_QP, .shape = requester.shape });
    connect_side(&requester);
    post(request(IBV_WR_SEND, MARKER));
    require_success(&requester);

    received = next_completion(&responder, patience_ms);
    put_completion("recv_", received);
    put_flag("dropped", received.status == IBV_WC_SUCCESS &&
                        received.bytes == GRH_SIZE + MARKER);
    put_state("peer_state", &responder);
}

PROBE(datagram_correct)
{
    open_datagram_pair();
    attempt_datagram(request(IBV_WR_SEND, SMALL), SMALL);
}

PROBE(datagram_longer_than_receive)
{
    open_datagram_pair();
    attempt_datagram(request(IBV_WR_SEND, 2 * SMALL), SMALL);
}

PROBE(datagram_above_any_mtu)
{
    open_datagram_pair();
    attempt_datagram(request(IBV_WR_SEND, mtu_bytes(IBV_MTU_4096) + 10),
                     MEMORY / 2);
}

PROBE(datagram_above_ports_mtu)
{
    if (requester_port().active_mtu == IBV_MTU_4096) {
        skip("no MTU is above this port's");
    }
    open_datagram_pair();
    attempt_datagram(request(IBV_WR_SEND, mtu_bytes(IBV_MTU_4096)), MEMORY / 2);
}

PROBE(datagram_bad_lkey)
{
    Request datagram;

    open_datagram_pair();
    datagram = request(IBV_WR_SEND, SMALL);
    datagram.sge.lkey = NO_KEY;
    attempt_datagram(datagram, SMALL);
}

PROBE(datagram_wrong_qkey)
{
    Request datagram;
    int64_t before;

    open_datagram_pair();
    before = ask(&responder, OP_QKEY_VIOLATIONS, 0);
    datagram = request(IBV_WR_SEND, SMALL);
    datagram.wr.wr.ud.remote_qkey++;
    attempt_datagram(datagram, SMALL);
    put_number("qkey_violations",
               ask(&responder, OP_QKEY_VIOLATIONS, 0) - before);
}

PROBE(datagram_to_no_qp)
{
    Request datagram;

    open_datagram_pair();
    datagram = request(IBV_WR_SEND, SMALL);
    /* The number of a QP that was ours just now is nobody else's. */
    datagram.wr.wr.ud.remote_qpn = call(&responder, (Call) {
        OP_CREATE_QP, .shape = responder.shape
    }).address.qpn;
    ask(&responder, OP_DESTROY_QP, 0);
    attempt_datagram(datagram, SMALL);
}

PROBE(datagram_to_rc_qp)
{
    requester.shape.type = IBV_QPT_UD;
    pair_open();
    post_receive(&responder, responder.memory, GRH_SIZE + SMALL);
    send_and_put_status(request(IBV_WR_SEND, SMALL));
    put_completion("recv_", next_completion(&responder, GLANCE_MS));
    put_state("peer_state", &responder);
}

PROBE(datagram_without_receive)
{
    open_datagram_pair();
    send_and_put_status(request(IBV_WR_SEND, SMALL));
    put_completion("recv_", next_completion(&responder, GLANCE_MS));
    put_state("peer_state", &responder);
}

PROBE(write_on_ud)
{
    open_datagram_pair();
    attempt_datagram(request(IBV_WR_RDMA_WRITE, SMALL), SMALL);
}

PROBE(read_on_ud)
{
    open_datagram_pair();
    attempt_datagram(request(IBV_WR_RDMA_READ, SMALL), SMALL);
}
