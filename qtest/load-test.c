/*
 * vcx: heavy load slows the adapter, but causes no loss and no error
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "driver/wire.h"

#define STALL_NS    (2 * NANOSECONDS_PER_SECOND)
#define WINDOW      128
#define BTH_OFFSET  (ETHERNET_SIZE + IPV4_SIZE + UDP_SIZE)
#define ACK_REQUEST BIT(31)
/* What the device counts for looking up a key, in bytes of work. */
#define LOOKUP_COST 256

/* Its peer has the same number, so that a frame says whose it is. */
static Qp wired_qp(Verbs *v, QpOptions options)
{
    Qp qp = qp_new(v, options);

    qp_connect(&qp, peer_gids[GID_IPV4], qp.number);
    return qp;
}

/* Makes a key of @mebibytes, which all lie in the same memory. */
static Region vast_region(Adapter *a, unsigned mebibytes)
{
    uint64_t memory = guest_zalloc(a, MiB);

    mkey_begin(a, VCX_MKEY_MODE_KLM, ALL_RIGHTS, 0, mebibytes * MiB, mebibytes);
    for (unsigned i = 0; i < mebibytes; i++) {
        append_klm(a, a->dma_key, memory, MiB);
    }
    return (Region) { .key = mkey_finish(a), .length = mebibytes * MiB };
}

/* Here, PSNs count from the first. */
typedef struct Sent {
    uint32_t qpn;
    uint32_t psn;
    bool asks;
} Sent;

static Sent take_packet(Adapter *a)
{
    Frame frame = wire_receive(a);
    const RoceBth *bth = (void *)frame.bytes + BTH_OFFSET;

    return (Sent) {
        .qpn = be32_to_cpu(bth->qpn) & VCX_MASK_24,
        .psn = (be32_to_cpu(bth->psn) - FIRST_PSN) & VCX_MASK_24,
        .asks = be32_to_cpu(bth->psn) & ACK_REQUEST,
    };
}

static Frame ack_frame(uint32_t qpn, uint32_t psn)
{
    Packet ack = {
        .operation = ROCE_ACKNOWLEDGE, .qpn = qpn, .psn = FIRST_PSN + psn,
    };

    frame_put_number(&ack.rest, ROCE_AETH_ACK, 1);
    frame_put_number(&ack.rest, 0, 3);
    return packet_frame(&ack);
}

static void acknowledge(Qp *qp, uint32_t psn)
{
    Frame frame = ack_frame(qp->number, psn);

    wire_deliver(qp->verbs->adapter, &frame);
    cq_expect(&qp->send_cq, VCX_CQE_SENT);
}

static void send_one(Qp *qp)
{
    post_send(qp, NULL, 0);
    g_assert_cmphex(take_packet(qp->verbs->adapter).qpn, ==, qp->number);
}

static void expect_no_drops(Adapter *a)
{
    g_autoptr(QList) drops = query(a->qts, "query-vcx-drops");

    g_assert_true(qlist_empty(drops));
}

static uint64_t sent_so_far(Adapter *a)
{
    return PORT_PACKETS(a, transmitted_ib_unicast);
}

/* Commands take turns with the QPs, so a QP that could send would have. */
static uint64_t sent_until_standstill(Adapter *a)
{
    uint64_t sent = 0, before;

    WAIT_UNTIL((before = sent, sent = sent_so_far(a), sent == before));
    return sent;
}

/* The socket takes a small part of this, and the peer reads nothing yet. */
static void test_waiting_for_the_wire(Adapter *a)
{
    enum { QPS = 32 };
    Verbs v = verbs_open(a);
    Region region = vast_region(a, 1);
    uint32_t expected[QPS] = { };
    Qp qps[QPS];

    for (int i = 0; i < QPS; i++) {
        qps[i] = wired_qp(&v, (QpOptions) { });
        post_send(&qps[i], &region, WINDOW * QP_MTU);
    }
    step_clock(a, STALL_NS - 1);

    for (int i = 0; i < QPS * WINDOW; i++) {
        Sent sent = take_packet(a);

        g_assert_cmpuint(sent.psn, ==, expected[sent.qpn - qps[0].number]++);
    }
    for (int i = 0; i < QPS; i++) {
        acknowledge(&qps[i], WINDOW - 1);
    }
    wire_expect_silence(a);
    g_assert_cmpuint(COUNTER(&v, local_ack_timeout_err), ==, 0);
    expect_no_drops(a);
}

/* Only a QP that can time out stops waiting; the others lose nothing. */
static void test_wire_that_takes_nothing(Adapter *a)
{
    Verbs v = verbs_open(a);
    Region region = vast_region(a, 4);
    Qp hog = wired_qp(&v, (QpOptions) { MLX5_QPC_ST_UC });
    Qp patient = wired_qp(&v, (QpOptions) { .no_timeout = true });
    Qp qp = wired_qp(&v, (QpOptions) { });
    uint32_t hog_psn = 0;
    VcxCqe cqe;

    post_send(&hog, &region, region.length);
    sent_until_standstill(a);
    post_send(&patient, NULL, 0);
    post_send(&qp, NULL, 0);
    WAIT_UNTIL(cq_poll(&qp.send_cq, &cqe) || !step_clock(a, QP_TIMEOUT_NS));
    g_assert_cmphex(cqe.error.syndrome, ==, VCX_SYNDROME_RETRIES);
    expect_log(a, "within 1000 ms*min-ack-timeout-ms");
    expect_member(a, "errors", 0, "reason", "*dropped: the netdev had taken*");
    g_assert_cmpuint(drop_count(a, "tx", "netdev-stalled"), ==, 1 + QP_RETRIES);
    g_assert_cmpuint(PORT_PACKETS(a, transmit_errors), ==, 1 + QP_RETRIES);

    for (int i = 0; i <= region.length / QP_MTU; i++) {
        Sent sent = take_packet(a);

        g_assert_cmpuint(sent.psn, ==, sent.qpn == hog.number ? hog_psn++ : 0);
    }
    cq_expect(&hog.send_cq, VCX_CQE_SENT);
    acknowledge(&patient, 0);
    qp = wired_qp(&v, (QpOptions) { });
    send_one(&qp);
}

/* The last waits for several time-outs, but the line keeps moving. */
static void test_answers_in_turn(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp qps[5];

    for (size_t i = 0; i < ARRAY_SIZE(qps); i++) {
        qps[i] = wired_qp(&v, (QpOptions) { });
        send_one(&qps[i]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(qps); i++) {
        step_clock(a, QP_TIMEOUT_NS - 1);
        wire_expect_silence(a);
        acknowledge(&qps[i], 0);
    }
}

static void test_loss_beside_a_busy_qp(Adapter *a)
{
    enum { ROUNDS = 5 };
    Verbs v = verbs_open(a);
    Qp busy = wired_qp(&v, (QpOptions) { });
    Qp unlucky = wired_qp(&v, (QpOptions) { });

    send_one(&busy);
    send_one(&unlucky);
    for (int i = 0; i < ROUNDS; i++) {
        acknowledge(&busy, i);
        send_one(&busy);
        step_clock(a, QP_TIMEOUT_NS / ROUNDS);
    }
    g_assert_cmphex(take_packet(a).qpn, ==, unlucky.number);
    wire_expect_silence(a);
}

static Frame empty_write(const Qp *qp, uint32_t psn)
{
    Packet packet = {
        .service = qp->options.service == MLX5_QPC_ST_UC ? ROCE_UC : ROCE_RC,
        .operation = ROCE_WRITE_ONLY,
        .qpn = qp->number,
        .psn = FIRST_PSN + psn,
        .ack_request = true,
    };

    frame_put_number(&packet.rest, 0, sizeof(uint64_t));
    frame_put_number(&packet.rest, 0, sizeof(uint64_t));
    return packet_frame(&packet);
}

static void test_acks_wait_for_the_wire(Adapter *a)
{
    enum { WRITES = 1500 };
    Verbs v = verbs_open(a);
    Region region = vast_region(a, 16);
    Qp hog = wired_qp(&v, (QpOptions) { MLX5_QPC_ST_UC });
    Qp qp = wired_qp(&v, (QpOptions) { });
    Sent sent;

    post_send(&hog, &region, region.length);
    for (int i = 0; i < WRITES; i++) {
        Frame frame = empty_write(&qp, i);

        wire_deliver(a, &frame);
    }
    do {
        sent = take_packet(a);
    } while (sent.qpn != qp.number || sent.psn != WRITES - 1);
    cq_expect_none(&hog.send_cq);
    expect_no_drops(a);
}

static void test_ack_interval(Adapter *a)
{
    Verbs v = verbs_open(a);
    Region region = vast_region(a, 1);

    for (unsigned log = 1; log <= QP_LOG_ACK_INTERVAL; log++) {
        Qp qp = wired_qp(&v, (QpOptions) { .log_ack_interval = log });
        unsigned requests = 0;

        post_send(&qp, &region, region.length);
        for (int i = 0; i < WINDOW; i++) {
            requests += take_packet(a).asks;
        }
        g_assert_cmpuint(requests, ==, MAX(WINDOW >> log, 4));
    }
}

/* UC has no window, and would not make up for a loss. */
static void expect_back_pressure(Adapter *a, const char *direction)
{
    Verbs v = verbs_open(a);
    Region region = vast_region(a, 150);
    Pair pair = pair_new(&v, (QpOptions) { MLX5_QPC_ST_UC });
    g_autofree char *rule = g_strdup_printf(
        "packet=%s,delay=20ms,qp=%u", direction,
        strcmp(direction, "tx") ? pair.far.number : pair.near.number);
    VcxCqe cqe;

    add_fault(a->qts, rule);
    post_recv(&pair.far, &region, region.length);
    post_send(&pair.near, &region, region.length);
    g_assert_cmpuint(sent_until_standstill(a), <=, 64 * MiB / QP_MTU);
    /* The rule is for one QP, and holds up no other. */
    expect_working(a);

    WAIT_UNTIL(cq_poll(&pair.far.recv_cq, &cqe) ||
               !step_clock(a, 20 * SCALE_MS));
    g_assert_cmpuint(be32_to_cpu(cqe.byte_count), ==, region.length);
    expect_no_drops(a);
}

static void test_delay_on_sending(Adapter *a)
{
    expect_back_pressure(a, "tx");
}

static void test_delay_on_receiving(Adapter *a)
{
    expect_back_pressure(a, "rx");
}

static void test_delay_is_cleared(Adapter *a)
{
    Verbs v = verbs_open(a);
    Region region = vast_region(a, 80);
    Pair pair = pair_new(&v, (QpOptions) { MLX5_QPC_ST_UC });

    add_fault(a->qts, "packet=tx,delay=1h");
    post_send(&pair.near, &region, region.length);
    sent_until_standstill(a);
    cq_expect_none(&pair.near.send_cq);
    clear_faults(a->qts);
    cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
}

/* All fall due at once, and are far more than the socket takes. */
static void test_delay_before_a_slow_wire(Adapter *a)
{
    Verbs v = verbs_open(a);
    Region region = vast_region(a, 24);
    Qp qp = wired_qp(&v, (QpOptions) { MLX5_QPC_ST_UC });

    add_fault(a->qts, "packet=tx,delay=20ms");
    post_send(&qp, &region, region.length);
    cq_expect(&qp.send_cq, VCX_CQE_SENT);
    wire_expect_silence(a);
    step_clock(a, 20 * SCALE_MS);
    sent_until_standstill(a);
    for (uint32_t psn = 0; psn < region.length / QP_MTU; psn++) {
        g_assert_cmpuint(take_packet(a).psn, ==, psn);
    }
    expect_no_drops(a);
}

/* A sender across the wire cannot be made to wait. */
static void test_delay_overflows(Adapter *a)
{
    static const uint8_t payload[4 * KiB];
    enum { FRAMES = 256 * MiB / sizeof(payload) };
    Packet packet = { .operation = ROCE_SEND_MIDDLE, .qpn = 1000 };
    uint64_t dropped;
    Frame frame;

    verbs_open(a);
    IFC_SET(pmtu_reg, register_begin(a, VCX_REG_PMTU, IFC_SIZE(pmtu_reg), true),
            admin_mtu, 2 * sizeof(payload));
    cmd_run(a);
    frame_put(&packet.rest, payload, sizeof(payload));
    frame = packet_frame(&packet);
    add_fault(a->qts, "packet=rx,delay=1s");
    for (int i = 0; i < FRAMES; i++) {
        wire_send(a, &frame);
    }
    WAIT_UNTIL(drop_count(a, "rx", "delay-full"));
    expect_member(a, "errors", 0, "reason", "*dropped: fault rules already*");

    step_clock(a, NANOSECONDS_PER_SECOND);
    WAIT_UNTIL(step_clock(a, NANOSECONDS_PER_SECOND) &&
               PORT_PACKETS(a, received_errors) == FRAMES);
    dropped = drop_count(a, "rx", "delay-full");
    g_assert_cmpuint(dropped, <, FRAMES / 10);
    g_assert_cmpuint(drop_count(a, "rx", "no-qp"), ==, FRAMES - dropped);
}

static void expect_drop(Adapter *a, Frame frame, const char *cause)
{
    uint64_t before = drop_count(a, "rx", cause);

    wire_send(a, &frame);
    WAIT_UNTIL(drop_count(a, "rx", cause) == before + 1);
}

static void test_drops_have_causes(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp qp = wired_qp(&v, (QpOptions) { });
    Qp unreliable = wired_qp(&v, (QpOptions) { MLX5_QPC_ST_UC });
    Packet send = { .operation = ROCE_SEND_ONLY, .psn = FIRST_PSN };
    Frame frame = empty_write(&qp, 0);

    expect_drop(a, empty_write(&qp, 1), "out-of-sequence");
    expect_drop(a, empty_write(&qp, -1), "duplicate");
    expect_drop(a, ack_frame(qp.number, 0), "duplicate");
    expect_drop(a, ack_frame(1000, 0), "no-qp");
    expect_drop(a, flow_frame(&(Flow) { .protocol = IPPROTO_UDP }, "", 0),
                "no-queue");
    send.qpn = qp.number;
    expect_drop(a, packet_frame(&send), "not-ready");
    send.qpn = unreliable.number;
    send.service = ROCE_UC;
    expect_drop(a, packet_frame(&send), "not-ready");
    send.operation = ROCE_SEND_FIRST;
    expect_drop(a, packet_frame(&send), "refused");
    expect_log(a, "is invalid for opcode");
    send.outgoing = true;
    expect_drop(a, packet_frame(&send), "other-address");
    frame.bytes[frame.size - 1] ^= 1;
    expect_drop(a, frame, "malformed");
    frame.size = 2 * KiB;
    expect_drop(a, frame, "bad-length");

    add_fault(a->qts, "packet=rx");
    expect_drop(a, empty_write(&qp, 0), "fault-rule");
    add_fault(a->qts, "link");
    expect_drop(a, empty_write(&qp, 0), "link-down");
    post_send(&unreliable, NULL, 0);
    g_assert_cmpuint(drop_count(a, "tx", "link-down"), ==, 1);

    add_fault(a->qts, "packet=tx,delay=1s");
    post_send(&unreliable, NULL, 0);
    qtest_system_reset(a->qts);
    g_assert_cmpuint(drop_count(a, "tx", "reset"), ==, 1);
}

/* Returns the trace of a write of all of @region to itself. */
static char *trace_write(Qp *qp, const Region *region)
{
    Adapter *a = qp->verbs->adapter;

    set_tracing(a, "vcx_*", true);
    post_rdma(qp, VCX_WQE_WRITE, region, region->key, region->start,
              region->length);
    set_tracing(a, "vcx_*", false);
    cq_expect(&qp->send_cq, VCX_CQE_SENT);
    return take_log(a);
}

static uint64_t work_in(const char *log)
{
    uint64_t work = 0;

    for (const char *at = log; (at = strstr(at, "work worth ")); at++) {
        work += g_ascii_strtoull(at + strlen("work worth "), NULL, 10);
    }
    return work;
}

/*
 * Guards speed without timing it.  A short write is done within its
 * doorbell, with two lookups of a key and none in the address space.
 */
static void expect_cost_of_a_message(Adapter *a, unsigned packets)
{
    enum { LENGTH = 8, MOST_WORK = 3 * LOOKUP_COST - 1 };
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    Region region = region_new(a, LENGTH, ALL_RIGHTS);
    g_autofree char *log = trace_write(&pair.near, &region);

    g_assert_cmpuint(work_in(log), >, 0);
    g_assert_cmpuint(work_in(log), <=, MOST_WORK);
    g_assert_cmpuint(count_in(log, "vcx_packet_send"), ==, packets);
    g_assert_cmpuint(count_in(log, "vcx_dma_lookup"), ==, 0);
    g_assert_cmpuint(count_in(strstr(log, "vcx_cqe"), "vcx_slice"), ==,
                     count_in(strstr(log, "vcx_send_wqe"), "vcx_slice"));
}

static void test_cost_of_a_message(Adapter *a)
{
    expect_cost_of_a_message(a, 0);
}

static void test_cost_of_its_packets(Adapter *a)
{
    add_fault(a->qts, IDLE_PACKET_RULE);
    expect_cost_of_a_message(a, 2);
}

/* Counts the lookups that each side of a write makes. */
static uint64_t lookups_for(Qp *qp, const Region *region)
{
    g_autofree char *log = trace_write(qp, region);

    return (work_in(log) - 2 * region->length) / LOOKUP_COST / 2;
}

/*
 * A packet's second page costs no lookup.  A piece of a list costs one to
 * find it and one for its key, on however many pages it lies.
 */
static void test_cost_of_pieces(Adapter *a)
{
    enum { PIECES = 4, PIECE = QP_MTU / PIECES };
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    Region two_pages = region_new(a, QP_MTU, ALL_RIGHTS);
    Region list = { .length = QP_MTU };

    add_fault(a->qts, IDLE_PACKET_RULE);
    g_assert_cmpuint(two_pages.pages.count, ==, 2);
    g_assert_cmpuint(lookups_for(&pair.near, &two_pages), ==, 1);

    mkey_begin(a, VCX_MKEY_MODE_KLM, ALL_RIGHTS, 0, QP_MTU, PIECES);
    for (int i = 0; i < PIECES; i++) {
        append_klm(a, two_pages.key, two_pages.start + i * PIECE, PIECE);
    }
    list.key = mkey_finish(a);
    /* The first use also adds up the list. */
    lookups_for(&pair.near, &list);
    g_assert_cmpuint(lookups_for(&pair.near, &list), ==, 2 * PIECES);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("load/waiting-for-the-wire", test_waiting_for_the_wire,
                     NULL);
    add_adapter_test("load/wire-takes-nothing", test_wire_that_takes_nothing,
                     "min-ack-timeout-ms=250");
    add_adapter_test("load/answers-in-turn", test_answers_in_turn, NULL);
    add_adapter_test("load/loss-beside-a-busy-qp", test_loss_beside_a_busy_qp,
                     NULL);
    add_adapter_test("load/acks-wait", test_acks_wait_for_the_wire, NULL);
    add_adapter_test("load/ack-interval", test_ack_interval, NULL);
    add_adapter_test("load/delay-tx", test_delay_on_sending, NULL);
    add_adapter_test("load/delay-rx", test_delay_on_receiving, NULL);
    add_adapter_test("load/delay-cleared", test_delay_is_cleared, NULL);
    add_adapter_test("load/delay-and-slow-wire", test_delay_before_a_slow_wire,
                     NULL);
    add_adapter_test("load/delay-overflows", test_delay_overflows, NULL);
    add_adapter_test("load/drop-causes", test_drops_have_causes, NULL);
    add_adapter_test("load/cost-of-a-message", test_cost_of_a_message, NULL);
    add_adapter_test("load/cost-of-its-packets", test_cost_of_its_packets,
                     NULL);
    add_adapter_test("load/cost-of-pieces", test_cost_of_pieces, NULL);
    return g_test_run();
}
