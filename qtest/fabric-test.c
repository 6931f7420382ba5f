/*
 * vcx: the netdev "fabric", with the adapter on one of its ports
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <glib/gstdio.h>
#include "qemu/timer.h"
#include "driver/fabric.h"

#define PATIENCE_NS (1500LL * SCALE_MS)
#define TICK_NS     (10LL * SCALE_MS)
#define BTH_OFFSET  (ETHERNET_SIZE + IPV4_SIZE + UDP_SIZE)
#define MAC_SIZE    6
/* Several times what a ring holds. */
#define FLOOD_BYTES (2 * MiB)

#define NETDEV_ADD "{ 'execute': 'netdev_add', 'arguments': " \
                   "{ 'type': 'fabric', 'id': %s, 'path': %s } }"

/* All QPs of the adapter send to PEER_MAC, which the peer has. */
typedef struct Segment {
    Fabric fabric;
    Adapter *a;
    Verbs v;
    Member peer;
    Member bystander;
} Segment;

typedef void SegmentTest(Segment *s);

static Frame greeting(void)
{
    return flow_frame(&(Flow) { .protocol = IPPROTO_UDP, .port = 9 }, "", 0);
}

static void greet_from(Member *m)
{
    Frame frame = greeting();

    member_deliver(m, &frame);
}

static Qp peer_qp(Segment *s, uint8_t service)
{
    Qp qp = qp_new(&s->v, (QpOptions) { service });

    qp_connect(&qp, peer_gids[GID_IPV4], qp.number);
    return qp;
}

static Qp start_flood(Segment *s)
{
    Qp qp = peer_qp(s, MLX5_QPC_ST_UC);
    Region region = {
        .key = s->a->dma_key, .start = guest_zalloc(s->a, FLOOD_BYTES),
    };

    post_send(&qp, &region, FLOOD_BYTES);
    return qp;
}

static void await_full_ring(Member *m)
{
    WAIT_UNTIL(qatomic_read(&m->from_adapter->wants_room));
}

static uint32_t take_psn(Member *m)
{
    Frame frame = member_receive(m);
    const RoceBth *bth = (void *)frame.bytes + BTH_OFFSET;

    return (be32_to_cpu(bth->psn) - FIRST_PSN) & VCX_MASK_24;
}

static void expect_whole_flood(Segment *s, Qp *qp)
{
    for (uint32_t psn = 0; psn < FLOOD_BYTES / QP_MTU; psn++) {
        g_assert_cmpuint(take_psn(&s->peer), ==, psn);
    }
    cq_expect(&qp->send_cq, VCX_CQE_SENT);
    g_assert_cmpuint(PORT_PACKETS(s->a, transmit_errors), ==, 0);
}

static void expect_route(Qp *qp, Member *first, Member *second, bool to_second)
{
    post_send(qp, NULL, 0);
    cq_expect(&qp->send_cq, VCX_CQE_SENT);
    member_receive(first);
    g_assert_cmpint(member_has_frame(second), ==, to_second);
    if (to_second) {
        member_receive(second);
    }
}

/* The address moves as that of a guest which migrates. */
static void test_frames_follow_the_address(Segment *s)
{
    Qp qp = peer_qp(s, MLX5_QPC_ST_UC);

    expect_route(&qp, &s->peer, &s->bystander, true);
    greet_from(&s->peer);
    expect_route(&qp, &s->peer, &s->bystander, false);
    greet_from(&s->bystander);
    expect_route(&qp, &s->bystander, &s->peer, false);

    member_vanish(&s->bystander);
    s->bystander = member_join(&s->fabric, s->bystander.port);
    expect_route(&qp, &s->peer, &s->bystander, true);
}

static void test_too_many_addresses(Segment *s)
{
    Qp qp = peer_qp(s, MLX5_QPC_ST_UC);
    Frame frame = greeting();

    greet_from(&s->peer);
    for (uint32_t i = 0; i < 4096; i++) {
        stl_be_p(frame.bytes + MAC_SIZE + 1, i + 1);
        g_assert_true(member_put(&s->bystander, &frame));
    }
    member_deliver(&s->bystander, &frame);
    expect_route(&qp, &s->peer, &s->bystander, true);
}

static void test_full_ring_loses_nothing(Segment *s)
{
    Qp qp;

    greet_from(&s->peer);
    qp = start_flood(s);
    await_full_ring(&s->peer);
    /* It reads nothing, but its QEMU runs. */
    for (int i = 0; i < 3; i++) {
        step_clock(s->a, PATIENCE_NS / 3);
        member_look(&s->peer);
    }
    expect_whole_flood(s, &qp);
    g_assert_false(member_has_frame(&s->bystander));
}

static void test_stalled_member_is_given_up(Segment *s)
{
    Qp qp;

    greet_from(&s->peer);
    qp = start_flood(s);
    await_full_ring(&s->peer);
    step_clock(s->a, PATIENCE_NS - 1);
    cq_expect_none(&qp.send_cq);
    step_clock(s->a, QP_TIMEOUT_NS);
    cq_expect(&qp.send_cq, VCX_CQE_SENT);
    g_assert_cmpuint(drop_count(s->a, "tx", "netdev-stalled"), >, 0);

    while (member_has_frame(&s->peer)) {
        member_receive(&s->peer);
    }
    member_look(&s->peer);
    expect_route(&qp, &s->peer, &s->bystander, false);
}

static void test_only_peer_is_waited_for(Segment *s)
{
    Qp qp = start_flood(s);

    await_full_ring(&s->peer);
    member_vanish(&s->bystander);
    step_clock(s->a, 4 * PATIENCE_NS);
    expect_whole_flood(s, &qp);
}

/* Time-outs wait for a peer that is held up, but not for ever. */
static void test_time_out_waits_for_a_peer(Segment *s)
{
    Qp qp = peer_qp(s, MLX5_QPC_ST_RC);

    greet_from(&s->peer);
    post_send(&qp, NULL, 0);
    member_receive(&s->peer);
    step_clock(s->a, PATIENCE_NS);
    g_assert_cmpuint(COUNTER(&s->v, roce_adp_retrans), ==, 0);
    step_clock(s->a, 2 * QP_TIMEOUT_NS);
    g_assert_cmpuint(take_psn(&s->peer), ==, 0);
}

static void test_time_out_of_a_peer_that_runs(Segment *s)
{
    Qp qp = peer_qp(s, MLX5_QPC_ST_RC);

    greet_from(&s->peer);
    post_send(&qp, NULL, 0);
    member_receive(&s->peer);
    member_look(&s->peer);
    step_clock(s->a, QP_TIMEOUT_NS);
    g_assert_cmpuint(take_psn(&s->peer), ==, 0);
}

static void step_clock_while_peer_runs(Segment *s, int64_t time)
{
    for (; time > 0; time -= TICK_NS) {
        member_look(&s->peer);
        step_clock(s->a, TICK_NS);
    }
}

static void test_time_out_waits_for_a_queued_request(Segment *s)
{
    Qp qp = peer_qp(s, MLX5_QPC_ST_RC);

    greet_from(&s->peer);
    post_send(&qp, NULL, 0);
    step_clock_while_peer_runs(s, PATIENCE_NS / 2);
    g_assert_cmpuint(COUNTER(&s->v, roce_adp_retrans), ==, 0);
    member_receive(&s->peer);
    step_clock_while_peer_runs(s, QP_TIMEOUT_NS + TICK_NS);
    g_assert_cmpuint(take_psn(&s->peer), ==, 0);
}

/* The adapter hears nothing of this frame, so it stays in the ring. */
static void test_time_out_waits_for_a_queued_answer(Segment *s)
{
    Qp qp = peer_qp(s, MLX5_QPC_ST_RC);
    Frame frame = greeting();

    greet_from(&s->peer);
    g_assert_true(member_put(&s->bystander, &frame));
    post_send(&qp, NULL, 0);
    member_receive(&s->peer);
    step_clock_while_peer_runs(s, PATIENCE_NS);
    g_assert_cmpuint(COUNTER(&s->v, roce_adp_retrans), ==, 0);
    step_clock_while_peer_runs(s, 2 * QP_TIMEOUT_NS);
    g_assert_cmpuint(take_psn(&s->peer), ==, 0);
}

/* Each tick finds a frame in the ring, but never the same one. */
static void test_time_out_beside_steady_traffic(Segment *s)
{
    Qp qp = peer_qp(s, MLX5_QPC_ST_RC);
    Qp neighbour = peer_qp(s, MLX5_QPC_ST_UC);

    greet_from(&s->peer);
    post_send(&qp, NULL, 0);
    for (int64_t time = 0; time < QP_TIMEOUT_NS; time += TICK_NS) {
        post_send(&neighbour, NULL, 0);
        cq_expect(&neighbour.send_cq, VCX_CQE_SENT);
        member_receive(&s->peer);
        step_clock_while_peer_runs(s, TICK_NS);
    }
    WAIT_UNTIL(COUNTER(&s->v, roce_adp_retrans) == 1);
}

/* The member that cleared its flag was killed before it rang. */
static void test_bell_that_was_not_rung(Segment *s)
{
    g_autofree char *path = fabric_path(&s->fabric);
    FabricPort *sleeper = &s->fabric.shared->ports[s->bystander.port + 1];
    Qp qp = peer_qp(s, MLX5_QPC_ST_UC);
    uint32_t passes;

    qtest_qmp_assert_success(s->a->qts, NETDEV_ADD, "sleeper", path);
    WAIT_UNTIL(qatomic_xchg(&sleeper->is_asleep, false));
    passes = qatomic_read(&sleeper->passes);
    expect_route(&qp, &s->peer, &s->bystander, true);
    g_assert_cmpuint(qatomic_read(&sleeper->passes), ==, passes);
    step_clock(s->a, QP_TIMEOUT_NS);
    WAIT_UNTIL(qatomic_read(&sleeper->passes) > passes);
}

static uint64_t frames_received(Adapter *a)
{
    return WIRE_COUNTER(a, IEEE_802_3, 0, 802_3_cntrs, a_frames_received_ok);
}

static void test_paused_adapter_loses_nothing(Segment *s)
{
    Frame frame = greeting();
    uint64_t sent = 0;

    qtest_qmp_assert_success(s->a->qts, "{ 'execute': 'stop' }");
    while (member_put(&s->peer, &frame) && member_put(&s->bystander, &frame)) {
        sent += 2;
    }
    member_notify(&s->peer);
    member_notify(&s->bystander);
    qtest_qmp_assert_success(s->a->qts, "{ 'execute': 'cont' }");
    WAIT_UNTIL(frames_received(s->a) == sent);
    g_assert_cmpuint(drop_count(s->a, "rx", "queue-full"), ==, 0);
}

static void test_one_bell_for_a_burst(Segment *s)
{
    enum { PACKETS = 64 };
    Qp qp = peer_qp(s, MLX5_QPC_ST_UC);
    Region region = region_new(s->a, PACKETS * QP_MTU, ALL_RIGHTS);

    greet_from(&s->peer);
    set_tracing(s->a, "fabric_notify", true);
    for (int round = 0; round < 2; round++) {
        g_autofree char *log = NULL;

        post_send(&qp, &region, region.length);
        cq_expect(&qp.send_cq, VCX_CQE_SENT);
        log = take_log(s->a);
        /* The peer is still awake the second time. */
        g_assert_cmpstr(log, ==, round ? "fabric_notify port 1 bell 0\n"
                                       : "fabric_notify port 1 bell 1\n");
    }
}

static void scribble(Member *m)
{
    FabricRing *ring = m->to_adapter;
    uint32_t *length = (void *)ring->bytes + ring->head % FABRIC_RING_BYTES;
    static const uint32_t lengths[] = {
        0, 1, 13, 60, 69632, 69633, FABRIC_RING_BYTES, INT32_MAX, UINT32_MAX,
    };

    *length = lengths[g_test_rand_int_range(0, ARRAY_SIZE(lengths))];
    qatomic_set_mb(&ring->head, ring->head + FABRIC_CACHE_LINE *
                   (g_test_rand_bit() ? g_test_rand_int()
                                      : g_test_rand_int_range(1, 2000)));
    qatomic_set(&m->from_adapter->tail, g_test_rand_int());
    qatomic_set(&m->from_adapter->head, g_test_rand_int());
    member_notify(m);
    WAIT_UNTIL(qatomic_read(&ring->tail) == ring->head);
}

static void test_hostile_member(Segment *s)
{
    Qp qp = peer_qp(s, MLX5_QPC_ST_UC);

    fill_random(s->bystander.to_adapter->bytes, FABRIC_RING_BYTES);
    for (int i = 0; i < 500; i++) {
        scribble(&s->bystander);
    }
    qatomic_set(&s->fabric.shared->ports[0].news, UINT32_MAX);
    g_assert_cmpint(ftruncate(s->fabric.file, 0), ==, -1);

    greet_from(&s->peer);
    post_send(&qp, NULL, 0);
    g_assert_cmpuint(take_psn(&s->peer), ==, 0);
}

static void test_ports_run_out(Segment *s)
{
    g_autofree char *path = fabric_path(&s->fabric);

    for (int port = s->bystander.port + 1; port < FABRIC_PORTS; port++) {
        g_autofree char *id = g_strdup_printf("net%d", port);

        qtest_qmp_assert_success(s->a->qts, NETDEV_ADD, id, path);
    }
    expect_error(qtest_qmp_assert_failure_ref(s->a->qts, NETDEV_ADD, "x", path),
                 "all 32 ports of the fabric * are taken");
    qtest_qmp_assert_success(s->a->qts, "{ 'execute': 'netdev_del', "
                             "'arguments': { 'id': 'net5' } }");
    g_assert_cmpuint(s->fabric.shared->tenancies[5] % 2, ==, 0);
    qtest_qmp_assert_success(s->a->qts, NETDEV_ADD, "x", path);
}

static void test_other_files_are_left_alone(Segment *s)
{
    g_autofree char *own = fabric_path(&s->fabric);
    g_autofree char *path = NULL;
    g_autofree char *text = NULL;
    QTestState *qts = s->a->qts;

    close(g_file_open_tmp("vcx-XXXXXX", &path, NULL));
    g_assert_true(g_file_set_contents(path, "precious", -1, NULL));
    expect_error(qtest_qmp_assert_failure_ref(qts, NETDEV_ADD, "x", path),
                 "* is neither empty nor a fabric");
    g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
    g_assert_cmpstr(text, ==, "precious");
    g_unlink(path);

    expect_error(qtest_qmp_assert_failure_ref(qts, NETDEV_ADD, "x", "/"),
                 "*Is a directory");
    s->fabric.shared->magic++;
    expect_error(qtest_qmp_assert_failure_ref(qts, NETDEV_ADD, "x", own),
                 "* is not a fabric of this version");
}

static void run_case(const void *test)
{
    Segment s = { .a = &s.fabric.adapter };

    fabric_start(&s.fabric);
    s.v = verbs_open(s.a);
    s.peer = member_join(&s.fabric, 1);
    s.bystander = member_join(&s.fabric, 2);
    ((SegmentTest *)test)(&s);
    fabric_stop(&s.fabric);
}

static void add(const char *name, SegmentTest *test)
{
    qtest_add_data_func(name, test, run_case);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add("fabric/follows-address", test_frames_follow_the_address);
    add("fabric/too-many-addresses", test_too_many_addresses);
    add("fabric/full-ring", test_full_ring_loses_nothing);
    add("fabric/stalled-member", test_stalled_member_is_given_up);
    add("fabric/only-peer", test_only_peer_is_waited_for);
    add("fabric/time-out/held-up", test_time_out_waits_for_a_peer);
    add("fabric/time-out/running", test_time_out_of_a_peer_that_runs);
    add("fabric/time-out/request", test_time_out_waits_for_a_queued_request);
    add("fabric/time-out/answer", test_time_out_waits_for_a_queued_answer);
    add("fabric/time-out/steady", test_time_out_beside_steady_traffic);
    add("fabric/bell-not-rung", test_bell_that_was_not_rung);
    add("fabric/paused", test_paused_adapter_loses_nothing);
    add("fabric/one-bell", test_one_bell_for_a_burst);
    add("fabric/hostile-member", test_hostile_member);
    add("fabric/ports-run-out", test_ports_run_out);
    add("fabric/other-files", test_other_files_are_left_alone);
    return g_test_run();
}
