/*
 * vcx: RoCEv2 on the wire, with the test as the peer
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "driver/checked.h"
#include "driver/wire.h"

#define PEER_QPN    0x777
#define SIZE        (3 * QP_MTU + 5)
#define PEER_KEY    0xabcd01
#define PEER_ADDR   0x1122334455660000

typedef struct Fixture {
    Adapter *a;
    Verbs v;
    Qp qp;
    Region region;
    uint8_t data[SIZE];         /* what the region holds at first */
} Fixture;

static void reconnect(Fixture *f, QpOptions options)
{
    f->qp = qp_new(&f->v, options);
    qp_connect(&f->qp, peer_gids[options.gid], PEER_QPN);
    f->region = region_new(f->a, SIZE, ALL_RIGHTS);
    pages_read(&f->region.pages, 0, f->data, SIZE);
}

static void set_up(Fixture *f, Adapter *a, QpOptions options)
{
    f->a = a;
    f->v = verbs_open(a);
    reconnect(f, options);
}

/* Here and below, PSNs count from the first. */
static Packet from_peer(Fixture *f, RoceOperation operation, int psn)
{
    return (Packet) {
        .gid = f->qp.options.gid,
        .service = f->qp.options.service == MLX5_QPC_ST_UC ? ROCE_UC : ROCE_RC,
        .operation = operation,
        .qpn = f->qp.number,
        .psn = FIRST_PSN + psn,
        .source_port = 0xdead,
    };
}

static Packet to_peer(Fixture *f, RoceOperation operation, int psn)
{
    Packet packet = from_peer(f, operation, psn);

    packet.outgoing = true;
    packet.qpn = PEER_QPN;
    packet.source_port = ROCE_MIN_SOURCE_PORT + 1;
    return packet;
}

static Packet with_reth(Packet packet, uint64_t addr, uint32_t key, size_t len)
{
    frame_put_number(&packet.rest, addr, 8);
    frame_put_number(&packet.rest, key, 4);
    frame_put_number(&packet.rest, len, 4);
    return packet;
}

static Packet with_aeth(Packet packet, uint8_t syndrome, uint32_t msn)
{
    frame_put_number(&packet.rest, syndrome, 1);
    frame_put_number(&packet.rest, msn, 3);
    return packet;
}

/* Adds what packet @index of a message of SIZE bytes carries. */
static Packet with_data(Packet packet, const uint8_t *data, int index)
{
    frame_put(&packet.rest, data + index * QP_MTU,
              MIN(QP_MTU, SIZE - index * QP_MTU));
    return packet;
}

static Packet asking(Packet packet)
{
    packet.ack_request = true;
    return packet;
}

static void give(Fixture *f, Packet packet)
{
    Frame frame = packet_frame(&packet);

    wire_deliver(f->a, &frame);
}

static void take(Fixture *f, Packet packet)
{
    Frame frame = packet_frame(&packet);

    wire_expect(f->a, &frame);
}

static void give_ack(Fixture *f, int psn, uint8_t syndrome)
{
    give(f, with_aeth(from_peer(f, ROCE_ACKNOWLEDGE, psn), syndrome, 0));
}

static void take_ack(Fixture *f, int psn, uint8_t syndrome, uint32_t msn)
{
    take(f, with_aeth(to_peer(f, ROCE_ACKNOWLEDGE, psn), syndrome, msn));
}

/* Expects the packets of a write from number @first on. */
static void take_write(Fixture *f, int first)
{
    for (int i = first; i < 4; i++) {
        Packet packet = i == 0 ? with_reth(to_peer(f, ROCE_WRITE_FIRST, i),
                                           PEER_ADDR, PEER_KEY, SIZE) :
                        to_peer(f, i < 3 ? ROCE_WRITE_MIDDLE : ROCE_WRITE_LAST,
                                i);

        /* The second has the last PSN before the wrap, a multiple of 32. */
        packet.ack_request = i == 1 || i == 3;
        take(f, with_data(packet, f->data, i));
    }
    wire_expect_silence(f->a);
}

static void post_to_peer(Fixture *f, uint8_t opcode)
{
    post_rdma(&f->qp, opcode, &f->region, PEER_KEY, PEER_ADDR, SIZE);
}

static void test_formats(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    for (unsigned gid = 0; gid < GID_COUNT; gid++) {
        reconnect(&f, (QpOptions) { .gid = gid });
        post_to_peer(&f, VCX_WQE_WRITE);
        take_write(&f, 0);
        give_ack(&f, 2, ROCE_AETH_ACK);
        cq_expect_none(&f.qp.send_cq);
        give_ack(&f, 3, ROCE_AETH_ACK);
        cq_expect(&f.qp.send_cq, VCX_CQE_SENT);
    }
}

static void test_retransmission(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    post_to_peer(&f, VCX_WQE_WRITE);
    take_write(&f, 0);

    /* Acknowledgements of what was never sent, or long ago, mean nothing. */
    give_ack(&f, 4, ROCE_AETH_ACK);
    give_ack(&f, -5, ROCE_AETH_NAK_ACCESS);
    cq_expect_none(&f.qp.send_cq);

    give_ack(&f, 1, ROCE_AETH_NAK_SEQUENCE);
    take_write(&f, 1);
    give_ack(&f, 1, ROCE_AETH_NAK_SEQUENCE);
    wire_expect_silence(a);

    give_ack(&f, 1, ROCE_AETH_ACK);
    step_clock(a, QP_TIMEOUT_NS);
    take_write(&f, 2);
    give_ack(&f, 3, ROCE_AETH_ACK);
    cq_expect(&f.qp.send_cq, VCX_CQE_SENT);
    step_clock(a, 10 * QP_TIMEOUT_NS);
    wire_expect_silence(a);
}

static void test_window(Adapter *a)
{
    enum { WINDOW = 128 };
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    f.region = region_new(a, 200 * QP_MTU, ALL_RIGHTS);
    post_send(&f.qp, &f.region, f.region.length);
    for (int i = 0; i < WINDOW; i++) {
        wire_receive(a);
    }
    wire_expect_silence(a);
    give_ack(&f, 0, ROCE_AETH_ACK);
    wire_receive(a);
    wire_expect_silence(a);
}

static void take_read_request(Fixture *f, int psn)
{
    take(f, asking(with_reth(to_peer(f, ROCE_READ_REQUEST, psn),
                             PEER_ADDR + psn * QP_MTU, PEER_KEY,
                             SIZE - psn * QP_MTU)));
    wire_expect_silence(f->a);
}

/* What waited behind the read must not go out once the QP has failed. */
static void test_nothing_follows_a_time_out(Adapter *a)
{
    Wqe fenced = wqe_new(VCX_WQE_SEND, 0);
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    fenced.control.flags |= VCX_FENCE_READS << R_VCX_CONTROL_FENCE_SHIFT;
    post_to_peer(&f, VCX_WQE_READ);
    sq_post(&f.qp.sq, fenced);
    for (int i = 0; i <= QP_RETRIES; i++) {
        take_read_request(&f, 0);
        step_clock(a, QP_TIMEOUT_NS);
    }
    cq_expect_error(&f.qp.send_cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_RETRIES);
    cq_expect_error(&f.qp.send_cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_FLUSHED);
    expect_log(a, "did not acknowledge");
    wire_expect_silence(a);
}

static Packet read_response(Packet packet, const uint8_t *data, int index)
{
    if (packet.operation != ROCE_READ_RESPONSE_MIDDLE) {
        packet = with_aeth(packet, ROCE_AETH_ACK, 1);
    }
    return with_data(packet, data, index);
}

static void give_response(Fixture *f, RoceOperation operation,
                          const uint8_t *data, int psn)
{
    give(f, read_response(from_peer(f, operation, psn), data, psn));
}

static void test_lost_read_responses(Adapter *a)
{
    uint8_t data[SIZE];
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    fill_random(data, SIZE);
    post_to_peer(&f, VCX_WQE_READ);
    take_read_request(&f, 0);

    give_response(&f, ROCE_READ_RESPONSE_FIRST, data, 0);
    give_response(&f, ROCE_READ_RESPONSE_MIDDLE, data, 2);
    give_response(&f, ROCE_READ_RESPONSE_LAST, data, 3);
    take_read_request(&f, 1);

    /* An ACK does not stand in for the data. */
    give_response(&f, ROCE_READ_RESPONSE_FIRST, data, 1);
    give_ack(&f, 3, ROCE_AETH_ACK);
    cq_expect_none(&f.qp.send_cq);
    take_read_request(&f, 2);

    give_response(&f, ROCE_READ_RESPONSE_FIRST, data, 2);
    give_response(&f, ROCE_READ_RESPONSE_LAST, data, 3);
    cq_expect(&f.qp.send_cq, VCX_CQE_SENT);
    pages_read(&f.region.pages, 0, f.data, SIZE);
    g_assert_cmpmem(f.data, SIZE, data, SIZE);
}

static void test_bad_responses(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    post_to_peer(&f, VCX_WQE_WRITE);
    take_write(&f, 0);
    give_response(&f, ROCE_READ_RESPONSE_FIRST, f.data, 0);
    cq_expect_error(&f.qp.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_BAD_RESPONSE);
    expect_log(a, "does not fit the request");

    reconnect(&f, (QpOptions) { });
    post_to_peer(&f, VCX_WQE_READ);
    take_read_request(&f, 0);
    give(&f, read_response(from_peer(&f, ROCE_READ_RESPONSE_ONLY, 0), f.data,
                           3));
    cq_expect_error(&f.qp.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_LOCAL_LENGTH);
    expect_log(a, "wrong length");
}

static Packet short_send(Fixture *f, int psn)
{
    return asking(with_data(from_peer(f, ROCE_SEND_ONLY, psn), f->data, 3));
}

static void test_request_sequence(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    give(&f, short_send(&f, 0));
    take_ack(&f, 0, ROCE_AETH_RNR | QP_RNR_TIMER, 0);
    give(&f, short_send(&f, 1));
    wire_expect_silence(a);

    for (int i = 0; i < 3; i++) {
        post_recv(&f.qp, &f.region, SIZE);
    }
    give(&f, short_send(&f, 0));
    take_ack(&f, 0, ROCE_AETH_ACK, 1);
    cq_expect(&f.qp.recv_cq, VCX_CQE_RECEIVED);

    /* A gap gets one NAK; a duplicate is acknowledged but not received. */
    give(&f, short_send(&f, 2));
    give(&f, short_send(&f, 3));
    take_ack(&f, 1, ROCE_AETH_NAK_SEQUENCE, 1);
    give(&f, short_send(&f, 0));
    take_ack(&f, 0, ROCE_AETH_ACK, 1);
    cq_expect_none(&f.qp.recv_cq);

    give(&f, short_send(&f, 1));
    take_ack(&f, 1, ROCE_AETH_ACK, 2);
    g_assert_cmpuint(COUNTER(&f.v, out_of_sequence), ==, 1);
    g_assert_cmpuint(COUNTER(&f.v, duplicate_request), ==, 1);
}

static void read_from(Fixture *f, int first)
{
    give(f, with_reth(from_peer(f, ROCE_READ_REQUEST, first),
                      f->region.start + first * QP_MTU, f->region.key,
                      SIZE - first * QP_MTU));
    for (int i = first; i < 4; i++) {
        RoceOperation operation =
            i == first ? (i == 3 ? ROCE_READ_RESPONSE_ONLY
                                 : ROCE_READ_RESPONSE_FIRST)
                       : (i == 3 ? ROCE_READ_RESPONSE_LAST
                                 : ROCE_READ_RESPONSE_MIDDLE);

        take(f, read_response(to_peer(f, operation, i), f->data, i));
    }
    wire_expect_silence(f->a);
}

static void test_duplicate_reads_and_atomics(Adapter *a)
{
    Packet add, answer;
    uint64_t value;
    Fixture f;

    set_up(&f, a, (QpOptions) { .log_reads = 1 });
    read_from(&f, 0);

    /* A read is done again, and so sees what has changed. */
    fill_random(f.data, SIZE);
    pages_write(&f.region.pages, 0, f.data, SIZE);
    read_from(&f, 1);
    read_from(&f, 3);

    /* An atomic is not, and gets its first answer. */
    add = from_peer(&f, ROCE_FETCH_ADD, 4);
    frame_put_number(&add.rest, f.region.start, 8);
    frame_put_number(&add.rest, f.region.key, 4);
    frame_put_number(&add.rest, 5, 8);
    frame_put_number(&add.rest, 0, 8);
    answer = with_aeth(to_peer(&f, ROCE_ATOMIC_ACKNOWLEDGE, 4), ROCE_AETH_ACK,
                       2);
    frame_put_number(&answer.rest, ldq_le_p(f.data), 8);
    for (int i = 0; i < 2; i++) {
        give(&f, add);
        take(&f, answer);
    }
    pages_read(&f.region.pages, 0, &value, sizeof(value));
    g_assert_cmphex(le64_to_cpu(value), ==, ldq_le_p(f.data) + 5);

    /* The peer had its answer, and the key was freed, before this came. */
    destroy_key(a, f.region.key);
    give(&f, with_reth(from_peer(&f, ROCE_READ_REQUEST, 0), f.region.start,
                       f.region.key, SIZE));
    wire_expect_silence(a);
    g_assert_cmpuint(qp_state(&f.qp), ==, MLX5_QPC_STATE_RTS);
}

static void expect_invalid(Fixture *f, Packet packet, const char *why)
{
    give(f, packet);
    take_ack(f, 0, ROCE_AETH_NAK_INVALID, 0);
    expect_log(f->a, why);
    g_assert_cmpuint(qp_state(&f->qp), ==, MLX5_QPC_STATE_ERR);
    reconnect(f, (QpOptions) { });
}

static Packet write_of(Fixture *f, RoceOperation operation, size_t len)
{
    return with_reth(from_peer(f, operation, 0), f->region.start, f->region.key,
                     len);
}

static void test_invalid_requests(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    expect_invalid(&f, with_data(from_peer(&f, ROCE_WRITE_MIDDLE, 0), f.data,
                                 0), "out of sequence");
    expect_invalid(&f, with_data(write_of(&f, ROCE_WRITE_FIRST, SIZE), f.data,
                                 3), "5 bytes is invalid");
    expect_invalid(&f, with_data(write_of(&f, ROCE_WRITE_ONLY, 4), f.data, 3),
                   "do not add up");
    expect_invalid(&f, with_data(write_of(&f, ROCE_READ_REQUEST, 5), f.data, 3),
                   "is invalid for opcode");
    expect_invalid(&f, write_of(&f, ROCE_READ_REQUEST, GiB + 1), "too many");
    expect_invalid(&f, from_peer(&f, 0x1f, 0), "opcode is unknown");
}

static void expect_dropped(Fixture *f, Frame frame)
{
    uint64_t before = PORT_PACKETS(f->a, received_errors);

    wire_deliver(f->a, &frame);
    g_assert_cmpuint(PORT_PACKETS(f->a, received_errors), ==, before + 1);
}

static void test_foreign_and_damaged(Adapter *a)
{
    Packet good, packet;
    Frame frame;
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    post_recv(&f.qp, &f.region, SIZE);
    good = short_send(&f, 0);

    packet = good;
    packet.qpn++;
    expect_dropped(&f, packet_frame(&packet));
    packet = good;
    packet.gid = GID_IPV6;
    expect_dropped(&f, packet_frame(&packet));
    packet = good;
    packet.service = ROCE_UC;
    expect_dropped(&f, packet_frame(&packet));
    packet = good;
    packet.operation = ROCE_COMPARE_SWAP;
    expect_dropped(&f, packet_frame(&packet));
    frame = packet_frame(&good);
    frame.bytes[5]++;
    expect_dropped(&f, frame);

    /* The ICRC covers all from the BTH on but the congestion marks. */
    for (size_t at = ETHERNET_SIZE + IPV4_SIZE + UDP_SIZE;
         at < packet_frame(&good).size; at++) {
        frame = packet_frame(&good);
        frame.bytes[at] ^= 0x40;
        if (at != ETHERNET_SIZE + IPV4_SIZE + UDP_SIZE + 4) {
            expect_dropped(&f, frame);
        }
        frame.size = at;
        expect_dropped(&f, frame);
    }
    wire_expect_silence(a);
    cq_expect_none(&f.qp.recv_cq);

    give(&f, good);
    cq_expect(&f.qp.recv_cq, VCX_CQE_RECEIVED);
}

static void test_port_counts_mishaps(Adapter *a)
{
    enum { TOS = ETHERNET_SIZE + 1, DESTINATION = ETHERNET_SIZE + 19, CE = 3 };
    Packet packet;
    Frame frame;
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    packet = write_of(&f, ROCE_WRITE_ONLY, 0);
    frame = packet_frame(&packet);
    wire_deliver(a, &frame);
    frame.bytes[TOS] |= CE;
    frame_seal(&frame, packet.gid);
    wire_deliver(a, &frame);
    frame.bytes[frame.size - 1]++;
    wire_deliver(a, &frame);

    g_assert_cmpuint(WIRE_COUNTER(a, EXTENDED, 0, extended_cntrs,
                                  rx_icrc_encapsulated), ==, 1);
    CMD_BEGIN(a, QUERY_CONG_STATISTICS, query_cong_statistics);
    cmd_run(a);
    g_assert_cmpuint(CMD_GET(a, query_cong_statistics,
                             np_ecn_marked_roce_packets_low), ==, 1);

    frame.bytes[DESTINATION] ^= 0x80;
    frame_seal(&frame, packet.gid);
    wire_deliver(a, &frame);
    expect_member(a, "errors", 0, "reason", "*the port has no GID*");
}

static void test_refusal_sets_the_psn_back(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    post_to_peer(&f, VCX_WQE_WRITE);
    take_write(&f, 0);
    give_ack(&f, 1, ROCE_AETH_NAK_ACCESS);
    expect_log(a, "denied the access");
    g_assert_cmpuint(qp_state(&f.qp), ==, MLX5_QPC_STATE_ERR);
    g_assert_cmphex(CMD_GET(a, query_qp, qpc.next_send_psn), ==, FIRST_PSN + 1);
}

static void test_unreliable_loss(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { MLX5_QPC_ST_UC });
    post_recv(&f.qp, &f.region, SIZE);
    give(&f, with_data(from_peer(&f, ROCE_SEND_FIRST, 0), f.data, 0));
    give(&f, with_data(from_peer(&f, ROCE_SEND_LAST, 2), f.data, 3));
    cq_expect_none(&f.qp.recv_cq);

    /* The next message gets the buffer, from its start. */
    give(&f, short_send(&f, 9));
    g_assert_cmpuint(
        be32_to_cpu(cq_expect(&f.qp.recv_cq, VCX_CQE_RECEIVED).byte_count), ==,
        5);
    wire_expect_silence(a);
}

static void test_multicast(Adapter *a)
{
    static const uint8_t group[GID_SIZE] = { [10] = 0xff, 0xff, 239, 1, 2, 3 };
    Pair members;
    Frame frame;
    Fixture f;
    Wqe wqe;

    set_up(&f, a, (QpOptions) { MLX5_QPC_ST_UD });
    members = pair_new(&f.v, f.qp.options);
    for (Qp *qp = &members.near; qp <= &members.far; qp++) {
        CMD_BEGIN_FOR(a, ATTACH_TO_MCG, attach_to_mcg, qp->number);
        cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "a multicast GID");
        memcpy(CMD_ADDR(a, attach_to_mcg, multicast_gid), group, GID_SIZE);
        cmd_run(a);
        post_recv(qp, &f.region, SIZE);
        post_recv(qp, &f.region, SIZE);
    }

    wqe = datagram_new(&f.qp, group, ROCE_MULTICAST_QPN, QKEY);
    wqe.bytes[sizeof(VcxControlSeg) + offsetof(VcxDatagramSeg, mac)] = 1;
    sq_post(&f.qp.sq, wqe);
    frame = wire_receive(a);
    cq_expect(&members.near.recv_cq, VCX_CQE_RECEIVED);
    cq_expect(&members.far.recv_cq, VCX_CQE_RECEIVED);

    CMD_BEGIN_FOR(a, DESTROY_QP, destroy_qp, members.far.number);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE_STATE, "in use");
    CMD_BEGIN_FOR(a, DETACH_FROM_MCG, detach_from_mcg, members.near.number);
    memcpy(CMD_ADDR(a, detach_from_mcg, multicast_gid), group, GID_SIZE);
    cmd_run(a);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE, "not in the group");

    wire_deliver(a, &frame);
    cq_expect(&members.far.recv_cq, VCX_CQE_RECEIVED);
    cq_expect_none(&members.near.recv_cq);
}

/* Returns the PSNs that four datagrams put on the wire; '!' if damaged. */
static char *sent_under(Fixture *f, const char *rule, int frames)
{
    GString *psns = g_string_new(NULL);

    reconnect(f, f->qp.options);
    clear_faults(f->a->qts);
    add_fault(f->a->qts, rule);
    for (int i = 0; i < 4; i++) {
        sq_post(&f->qp.sq, datagram_new(&f->qp, peer_gids[GID_IPV4], PEER_QPN,
                                        QKEY));
    }
    step_clock(f->a, SCALE_MS);
    for (int i = 0; i < frames; i++) {
        Frame frame = wire_receive(f->a);
        const RoceBth *bth = (void *)frame.bytes + ETHERNET_SIZE + IPV4_SIZE +
                             UDP_SIZE;
        uint32_t source = ldl_be_p(frame.bytes + frame.size - 8);

        g_string_append_printf(psns, "%u%s",
                               (be32_to_cpu(bth->psn) - FIRST_PSN) % 16,
                               source == f->qp.number ? "" : "!");
    }
    wire_expect_silence(f->a);
    return g_string_free(psns, false);
}

static void test_packet_rules(Adapter *a)
{
    static const struct {
        const char *rule;
        int frames;
        const char *psns;
    } cases[] = {
        { "packet=tx,every=2", 2, "02" },
        { "packet=rx", 4, "0123" },
        { "packet=tx,qp=1", 4, "0123" },
        { "packet=tx,duplicate,after=1,count=1", 5, "01123" },
        { "packet=tx,reorder,every=2", 4, "0213" },
        { "packet=tx,corrupt,count=1", 4, "0!123" },
        { "packet=tx,delay=1ms,count=2", 4, "2301" },
    };
    Fixture f;

    set_up(&f, a, (QpOptions) { MLX5_QPC_ST_UD });
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        g_autofree char *psns = sent_under(&f, cases[i].rule, cases[i].frames);

        g_assert_cmpstr(psns, ==, cases[i].psns);
    }
}

static void finish_with_time_passing(Adapter *a, Ring *cq)
{
    VcxCqe cqe;

    WAIT_UNTIL(cq_poll(cq, &cqe) || !step_clock(a, 50 * SCALE_MS));
    g_assert_cmphex(FIELD_EX8(cqe.op_own, VCX_CQE_OP_OWN, OPCODE), ==,
                    VCX_CQE_SENT);
}

static void test_bad_network(Adapter *a)
{
    static const uint8_t opcodes[] = { VCX_WQE_WRITE, VCX_WQE_READ };
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });

    add_fault(a->qts, "packet=tx,probability=0.03,seed=1");
    add_fault(a->qts, "packet=rx,corrupt,probability=0.02,seed=2");
    add_fault(a->qts, "packet=tx,duplicate,probability=0.05,seed=3");
    add_fault(a->qts, "packet=rx,reorder,probability=0.05,seed=4");
    for (int i = 0; i < 10; i++) {
        Region local = region_new(a, 240 * KiB, ALL_RIGHTS);
        Region remote = region_new(a, local.length, ALL_RIGHTS);

        post_rdma(&pair.near, opcodes[i % 2], &local, remote.key, remote.start,
                  local.length);
        finish_with_time_passing(a, &pair.near.send_cq);
        assert_same_bytes(&local, 0, &remote, 0, local.length);
    }
    g_assert_cmpuint(COUNTER(&v, packet_seq_err), >, 0);
    g_assert_cmpuint(COUNTER(&v, implied_nak_seq_err), >, 0);
    g_assert_cmpuint(COUNTER(&v, duplicate_request), >, 0);
    g_assert_cmpuint(PORT_PACKETS(a, received_errors), >, 0);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("wire/formats", test_formats, NULL);
    add_adapter_test("wire/retransmission", test_retransmission, NULL);
    add_adapter_test("wire/time-out", test_nothing_follows_a_time_out,
                     "min-ack-timeout-ms=70");
    add_adapter_test("wire/window", test_window, NULL);
    add_adapter_test("wire/lost-responses", test_lost_read_responses, NULL);
    add_adapter_test("wire/bad-responses", test_bad_responses, NULL);
    add_adapter_test("wire/request-sequence", test_request_sequence, NULL);
    add_adapter_test("wire/duplicates", test_duplicate_reads_and_atomics, NULL);
    add_adapter_test("wire/invalid-requests", test_invalid_requests, NULL);
    add_adapter_test("wire/foreign-and-damaged", test_foreign_and_damaged,
                     NULL);
    add_adapter_test("wire/mishaps", test_port_counts_mishaps, NULL);
    add_adapter_test("wire/refusal", test_refusal_sets_the_psn_back, NULL);
    add_adapter_test("wire/unreliable-loss", test_unreliable_loss, NULL);
    add_adapter_test("wire/multicast", test_multicast, NULL);
    add_adapter_test("wire/packet-rules", test_packet_rules, NULL);
    add_adapter_test("wire/bad-network", test_bad_network, NULL);
    return g_test_run();
}
