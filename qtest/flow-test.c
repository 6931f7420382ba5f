/*
 * vcx: flow tables and their actions
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/ethernet.h"

#define VXLAN_PORT  4789
#define VXLAN_SIZE  8
#define VNI         0x123456
#define OUTER_SIZE  (ETHERNET_SIZE + IPV4_SIZE + UDP_SIZE + VXLAN_SIZE)
#define IPV4_TTL    8
#define IPV4_SUM    10

typedef struct Bench {
    Nic nic;
    EthQueue sq;
    EthQueue rqs[2];
    uint32_t tirs[2];
    uint32_t root;
} Bench;

static Bench bench_new(Adapter *a)
{
    Bench b = { nic_open(a) };

    b.sq = sq_new(&b.nic);
    for (int i = 0; i < 2; i++) {
        b.rqs[i] = rq_new(&b.nic);
        b.tirs[i] = direct_tir(&b.nic, &b.rqs[i]);
        post_buffer(a, &b.rqs[i], RECEIVE_BUFFER_SIZE);
    }
    b.root = root_new(a, TABLE_RECEIVE, 0);
    return b;
}

static Frame datagram(unsigned gid, uint16_t port)
{
    static const char text[] = "enough to need no padding";

    return flow_frame(&(Flow) { gid, .protocol = IPPROTO_UDP, .port = port },
                      text, sizeof(text));
}

static Frame in_vxlan(const Frame *inner)
{
    Flow flow = { .protocol = IPPROTO_UDP, .port = VXLAN_PORT };
    Frame payload = { }, frame;

    frame_put_number(&payload, 0x08000000, 4);
    frame_put_number(&payload, VNI << 8, 4);
    frame_put(&payload, inner->bytes, inner->size);
    frame = flow_frame(&flow, payload.bytes, payload.size);
    stw_be_p(frame.bytes + flow_checksum_offset(&flow), 0);
    return frame;
}

static uint32_t tag_of(VcxCqe cqe)
{
    return be32_to_cpu(cqe.opcode_qpn) & VCX_MASK_24;
}

static void test_copies_tags_and_counters(Adapter *a)
{
    Frame wanted = datagram(GID_IPV4, 53), other = datagram(GID_IPV4, 54);
    uint32_t hits = flow_counter_new(a), misses = flow_counter_new(a);
    Bench b = bench_new(a);
    g_autoptr(QList) rows = NULL;

    add_rule(a, b.root, (Rule) {
        0, MATCH(udp_dport), 53, b.tirs[0], .second_tir = b.tirs[1], .tag = 7,
        .counter = hits
    });
    add_rule(a, b.root, (Rule) { 1, .counter = misses });
    wire_deliver(a, &other);
    for (int round = 0; round < 2; round++) {
        wire_deliver(a, &wanted);
        for (int i = 0; i < 2; i++) {
            g_assert_cmpuint(tag_of(rq_expect(a, &b.rqs[i], &wanted)), ==, 7);
        }
    }
    g_assert_cmpuint(flow_counter_packets(a, hits), ==, 2);
    g_assert_cmpuint(flow_counter_packets(a, misses), ==, 1);

    rows = query_page(a->qts, "flows", -1);
    expect_in_rows(rows, 0, "match", "udp_dport=0x35");
    expect_in_rows(rows, 0, "actions", "counter=*,tag=0x7,tir=*,tir=*");
    expect_in_rows(rows, 0, "hits", "2");
    expect_in_rows(rows, 1, "actions", "*,drop");
}

/* Of equal rules the lowest wins, in whatever order they come and go. */
static void test_equal_rules(Adapter *a)
{
    enum { RULES = 5 };
    Frame frame = datagram(GID_IPV4, 53);
    Bench b = bench_new(a);
    unsigned present = 0;

    for (int round = 0; round < 100; round++) {
        unsigned index = g_test_rand_int_range(0, RULES);

        if (present & BIT(index)) {
            CMD_BEGIN(a, DELETE_FLOW_TABLE_ENTRY, delete_fte);
            CMD_SET(a, delete_fte, table_id, b.root);
            CMD_SET(a, delete_fte, flow_index, index);
            cmd_run(a);
            CMD_BEGIN(a, DESTROY_FLOW_GROUP, destroy_flow_group);
            CMD_SET(a, destroy_flow_group, table_id, b.root);
            CMD_SET(a, destroy_flow_group, group_id, index);
            cmd_run(a);
        } else {
            add_rule(a, b.root,
                     (Rule) { index, .tir = b.tirs[0], .tag = 1 + index });
        }
        present ^= BIT(index);
        if (present) {
            wire_deliver(a, &frame);
            g_assert_cmpuint(tag_of(rq_expect(a, &b.rqs[0], &frame)), ==,
                             1 + ctz32(present));
        }
    }
}

static void test_transmit_table(Adapter *a)
{
    Frame barred = datagram(GID_IPV4, 53), other = datagram(GID_IPV4, 54);
    Bench b = bench_new(a);

    add_rule(a, root_new(a, TABLE_TRANSMIT, 0),
             (Rule) { 0, MATCH(udp_dport), 53 });
    sq_send(a, &b.sq, &barred);
    sq_send(a, &b.sq, &other);
    wire_expect(a, &other);
    g_assert_cmpuint(drop_count(a, "tx", "flow-rule"), ==, 1);
}

/* A TIR gets no frames from its own transport domain, unless it asks. */
static void test_loopback(Adapter *a)
{
    Frame frame = datagram(GID_IPV4, 53);
    Bench b = bench_new(a);
    Nic other = nic_open(a);
    EthQueue sq = sq_new(&other);

    frame.bytes[0] = 1;
    add_rule(a, b.root, (Rule) { .tir = b.tirs[0] });
    sq_send(a, &b.sq, &frame);
    wire_expect(a, &frame);
    cq_expect_none(&b.rqs[0].cq);
    sq_send(a, &sq, &frame);
    wire_expect(a, &frame);
    rq_expect(a, &b.rqs[0], &frame);
}

static void test_rewrite(Adapter *a)
{
    Bench b = bench_new(a);
    uint32_t rewrite = REWRITE_NEW(a, { REWRITTEN(OUT_UDP_DPORT), 99, 16 },
                                   { REWRITTEN(OUT_IP_TTL), 0xff, 0, true });

    add_rule(a, b.root, (Rule) { .tir = b.tirs[0], .rewrite = rewrite });
    for (unsigned gid = 0; gid < 2; gid++) {
        Frame frame = datagram(gid, 53), expected = datagram(gid, 99);
        uint8_t *ip = expected.bytes + ETHERNET_SIZE;

        if (gid == GID_IPV4) {
            ip[IPV4_TTL]--;
            stw_be_p(ip + IPV4_SUM, 0);
            stw_be_p(ip + IPV4_SUM, ~ones_sum(ip, IPV4_SIZE, 0));
        }
        wire_deliver(a, &frame);
        rq_expect(a, &b.rqs[0], &expected);
    }
}

static void test_tunnel(Adapter *a)
{
    Frame inner = datagram(GID_IPV6, 53), other = datagram(GID_IPV6, 54);
    Frame outer = in_vxlan(&inner), empty = in_vxlan(&(Frame) { });
    Bench b = bench_new(a);
    uint32_t wrap;

    begin_reformat(a, MLX5_REFORMAT_TYPE_L2_TO_L2_TUNNEL, empty.bytes,
                   OUTER_SIZE);
    wrap = cmd_create(a);
    add_rule(a, root_new(a, TABLE_TRANSMIT, 0),
             (Rule) { .allows = true, .reformat = wrap });
    sq_send(a, &b.sq, &inner);
    wire_expect(a, &outer);

    add_rule(a, b.root, (Rule) {
        0, MATCH_ANY(inner_headers.udp_dport), 53, b.tirs[0], .unwraps = true
    });
    add_rule(a, b.root, (Rule) {
        1, MATCH_ANY(misc_parameters.vxlan_vni), VNI, b.tirs[1]
    });
    add_rule(a, b.root, (Rule) { 2, .tir = b.tirs[0], .unwraps = true });
    wire_deliver(a, &outer);
    rq_expect(a, &b.rqs[0], &inner);
    outer = in_vxlan(&other);
    wire_deliver(a, &outer);
    rq_expect(a, &b.rqs[1], &outer);
    wire_deliver(a, &inner);
    g_assert_cmpuint(drop_count(a, "rx", "bad-reformat"), ==, 1);
}

static char *cost_of_a_frame(Adapter *a, Bench *b)
{
    Frame frame = datagram(GID_IPV4, 1);
    g_autofree char *log = NULL;
    const char *work;

    set_tracing(a, "vcx_slice*", true);
    wire_send(a, &frame);
    WAIT_UNTIL(cq_poll(&b->rqs[0].cq, &(VcxCqe) { }));
    set_tracing(a, "vcx_slice*", false);
    log = take_log(a);
    post_buffer(a, &b->rqs[0], RECEIVE_BUFFER_SIZE);
    work = strstr(log, "work worth");
    return g_strndup(work, strcspn(work, "\n"));
}

static void test_cost_of_many_rules(Adapter *a)
{
    enum { RULES = 2000 };
    Bench b = bench_new(a);
    g_autofree char *with_one = NULL;
    g_autofree char *with_many = NULL;

    add_rule(a, b.root, (Rule) { RULES, MATCH(udp_dport), 1, b.tirs[0] });
    with_one = cost_of_a_frame(a, &b);
    for (unsigned i = 0; i < RULES; i++) {
        add_rule(a, b.root, (Rule) { i, MATCH(udp_dport), 2 + i, b.tirs[1] });
    }
    with_many = cost_of_a_frame(a, &b);
    g_assert_cmpstr(with_many, ==, with_one);
}

static void test_refusals(Adapter *a)
{
    Bench b = bench_new(a);
    uint32_t transmit = root_new(a, TABLE_TRANSMIT, 0);

    begin_rule(a, transmit, (Rule) { .tir = b.tirs[0] });
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "transmit table has no dest");
    begin_rule(a, transmit, (Rule) { 1, .allows = true, .unwraps = true });
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "transmit table has no action");
    begin_rule(a, b.root, (Rule) { .tir = b.tirs[0], .allows = true });
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "either allow, drop or forward");
    begin_rule(a, b.root, (Rule) { 1, .rewrite = 9 });
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE, "there is no * 0x9");
    begin_rewrite(a, (RewriteStep[]) { { REWRITTEN(OUT_IP_TTL), 0, 9 }, { } });
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "has only 8 bits");
    begin_reformat(a, MLX5_REFORMAT_TYPE_L2_TO_L2_TUNNEL, &(Frame) { }, 129);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "outside 14..128");

    CMD_BEGIN(a, CREATE_FLOW_GROUP, create_flow_group);
    CMD_SET(a, create_flow_group, table_id, b.root);
    CMD_SET(a, create_flow_group, match_criteria_enable, 0xff);
    CMD_SET(a, create_flow_group, match_criteria.misc_parameters_3.icmp_type,
            1);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "cannot be matched");
}

static void test_too_many_masks(Adapter *a)
{
    enum { MOST = 256 };
    uint32_t table = table_new(a, 0, 0);

    for (unsigned i = 0; i <= MOST; i++) {
        CMD_BEGIN(a, CREATE_FLOW_GROUP, create_flow_group);
        CMD_SET(a, create_flow_group, table_id, table);
        CMD_SET(a, create_flow_group, start_flow_index, i);
        CMD_SET(a, create_flow_group, end_flow_index, i);
        CMD_SET(a, create_flow_group, match_criteria_enable, 1);
        CMD_SET(a, create_flow_group, match_criteria.outer_headers.udp_dport,
                i);
        g_assert_cmphex(cmd_try(a), ==, i < MOST ? 0 : VCX_STATUS_NO_RESOURCES);
    }
    expect_log(a, "256 different masks at most");
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("flow/copies-tags-and-counters",
                     test_copies_tags_and_counters, "");
    add_adapter_test("flow/equal-rules", test_equal_rules, "");
    add_adapter_test("flow/transmit-table", test_transmit_table, "");
    add_adapter_test("flow/loopback", test_loopback, "");
    add_adapter_test("flow/rewrite", test_rewrite, "");
    add_adapter_test("flow/tunnel", test_tunnel, "");
    add_adapter_test("flow/cost-of-many-rules", test_cost_of_many_rules, "");
    add_adapter_test("flow/refusals", test_refusals, "");
    add_adapter_test("flow/too-many-masks", test_too_many_masks, "");
    return g_test_run();
}
