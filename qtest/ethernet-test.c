/*
 * vcx: Ethernet offloads and steering
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/ethernet.h"

#define TCP_FIN     0x01
#define TCP_PUSH    0x08
#define TCP_ACK     0x10
#define TCP_CWR     0x80

static Frame random_frame(const Flow *flow, size_t len)
{
    uint8_t payload[sizeof(Frame)];

    fill_random(payload, len);
    return flow_frame(flow, payload, len);
}

static void test_send_checksums(Adapter *a)
{
    Nic nic;
    EthQueue sq;

    nic = nic_open(a);
    sq = sq_new(&nic);
    /* Often enough to go round the ring. */
    for (int i = 0; i < 300; i++) {
        Flow flow = { i % GID_COUNT, true, i % 2 ? IPPROTO_TCP : IPPROTO_UDP };
        Frame right = random_frame(&flow, i);
        Frame wrong = right;
        bool offload = i % 5;

        wrong.bytes[flow_checksum_offset(&flow)] ^= 0x55;
        if (flow.gid != GID_IPV6) {
            wrong.bytes[flow_ip_offset(&flow) + 10] ^= 0x55;
        }
        sq_post(&sq.wq, frame_wqe(a, &sq, &wrong, 18, offload ?
                                  VCX_CHECKSUM_IP | VCX_CHECKSUM_L4 : 0, 0));
        cq_expect(&sq.cq, VCX_CQE_SENT);
        wire_expect(a, offload ? &right : &wrong);
    }
    g_assert_cmpuint(PORT_PACKETS(a, transmitted_eth_unicast), ==, 300);
}

static void check_segmentation(Adapter *a, EthQueue *sq, Flow flow)
{
    enum { MSS = 1001, SIZE = 4 * MSS + 7 };
    uint8_t flags = flow.tcp_flags;
    Frame whole = random_frame(&flow, SIZE);
    size_t headers = whole.size - SIZE;

    sq_post(&sq->wq, frame_wqe(a, sq, &whole, headers, 0, MSS));
    cq_expect(&sq->cq, VCX_CQE_SENT);
    for (size_t at = 0; at < SIZE; at += MSS) {
        Frame segment;

        flow.tcp_flags = flags & ~(at ? TCP_CWR : 0) &
                         ~(at + MSS < SIZE ? TCP_FIN | TCP_PUSH : 0);
        segment = flow_frame(&flow, whole.bytes + headers + at,
                             MIN(MSS, SIZE - at));
        wire_expect(a, &segment);
        flow.ip_id++;
        flow.sequence += MSS;
    }
    wire_expect_silence(a);
}

static void test_segmentation(Adapter *a)
{
    Nic nic;
    EthQueue sq;

    nic = nic_open(a);
    sq = sq_new(&nic);
    for (unsigned gid = 0; gid < GID_COUNT; gid++) {
        check_segmentation(a, &sq, (Flow) {
            gid, true, IPPROTO_TCP, 1, 2, .ip_id = 0xfffe,
            .sequence = 0xfffffc00,
            .tcp_flags = TCP_ACK | TCP_PUSH | TCP_FIN | TCP_CWR,
        });
        check_segmentation(a, &sq, (Flow) { gid, true, IPPROTO_UDP, 1, 2 });
    }
}

/* The netdev takes only so much; the rest waits, and none is lost. */
static void test_back_pressure(Adapter *a)
{
    enum { WQES = 100, SEGMENTS = 10, MSS = 1000 };
    Flow flow = { GID_IPV4, true, IPPROTO_UDP };
    Frame frame = random_frame(&flow, SEGMENTS * MSS);
    Nic nic;
    EthQueue sq;
    Wqe wqe;

    nic = nic_open(a);
    sq = sq_new(&nic);
    wqe = frame_wqe(a, &sq, &frame, 2, 0, MSS);
    for (int i = 0; i < WQES; i++) {
        sq_post(&sq.wq, wqe);
    }
    g_assert_cmpuint(PORT_PACKETS(a, transmitted_eth_unicast), <,
                     WQES * SEGMENTS);
    for (int i = 0; i < WQES * SEGMENTS; i++) {
        wire_receive(a);
    }
    for (int i = 0; i < WQES; i++) {
        cq_expect(&sq.cq, VCX_CQE_SENT);
    }
}

static void test_send_error_and_recovery(Adapter *a)
{
    Flow flow = { GID_IPV4, true, IPPROTO_UDP };
    Frame frame = random_frame(&flow, 100);
    Wqe good, bad;
    Nic nic;
    EthQueue sq;

    nic = nic_open(a);
    sq = sq_new(&nic);
    good = bad = frame_wqe(a, &sq, &frame, 18, 0, 0);
    wqe_add_data(&bad, 0xbad00, 0, 1);
    sq_write(&sq.wq, &bad);
    sq_post(&sq.wq, good);
    cq_expect_error(&sq.cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_LOCAL_PROTECTION);
    cq_expect_error(&sq.cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_FLUSHED);
    expect_log(a, "key 0xbad00 does not exist");
    wire_expect_silence(a);

    modify_sq(a, &sq, MLX5_SQC_STATE_ERR, MLX5_SQC_STATE_RDY);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE_STATE, "is in state 3");
    modify_sq(a, &sq, MLX5_SQC_STATE_ERR, MLX5_SQC_STATE_RST);
    cmd_run(a);
    modify_sq(a, &sq, MLX5_SQC_STATE_RST, MLX5_SQC_STATE_RDY);
    cmd_run(a);
    sq.wq.posted = 0;
    sq_post(&sq.wq, good);
    wire_expect(a, &frame);
}

static VcxCqe expect_frame(Adapter *a, EthQueue *rq, const Frame *frame)
{
    VcxCqe cqe = cq_expect(&rq->cq, VCX_CQE_RECEIVED);
    uint8_t received[RECEIVE_BUFFER_SIZE];

    qtest_bufread(a->qts, rq->buffer, received, frame->size);
    g_assert_cmpmem(received, be32_to_cpu(cqe.byte_count), frame->bytes,
                    frame->size);
    g_assert_cmphex(be16_to_cpu(cqe.checksum), ==,
                    ones_sum(received + ETHERNET_SIZE,
                             frame->size - ETHERNET_SIZE, 0));
    return cqe;
}

static void test_receive(Adapter *a)
{
    /* Some QEMUs pad a frame under 60 bytes on its way in. */
    const int shortest = 19;
    Nic nic;
    EthQueue rq;

    nic = nic_open(a);
    rq = rq_new(&nic);
    steer_all_to(a, direct_tir(&nic, &rq));
    for (int i = 0; i < 40; i++) {
        Flow flow = { i % GID_COUNT, false, i % 2 ? IPPROTO_TCP : IPPROTO_UDP };
        Frame frame = random_frame(&flow, 31 * i + shortest);
        bool damaged = i % 5 == 0;
        VcxCqe cqe;

        frame.bytes[frame.size - 1] ^= damaged;
        post_buffer(a, &rq, RECEIVE_BUFFER_SIZE);
        wire_send(a, &frame);
        if (flow.gid == GID_VLAN) {
            frame.size -= TAG_SIZE;
            memmove(frame.bytes + 12, frame.bytes + 12 + TAG_SIZE,
                    frame.size - 12);
        }

        cqe = expect_frame(a, &rq, &frame);
        g_assert_cmpuint(be16_to_cpu(cqe.wqe_counter), ==, i);
        g_assert_cmpuint(be16_to_cpu(cqe.vlan), ==,
                         flow.gid == GID_VLAN ? VLAN_ID : 0);
        g_assert_cmpuint(FIELD_EX8(cqe.headers, VCX_CQE_HEADERS, VLAN), ==,
                         flow.gid == GID_VLAN);
        g_assert_cmpuint(FIELD_EX8(cqe.checks, VCX_CQE_CHECKS, L4_OK), ==,
                         !damaged);
    }
}

static void test_receive_drops(Adapter *a)
{
    Flow flow = { GID_IPV4, false, IPPROTO_UDP };
    Frame small = random_frame(&flow, 30);
    Frame large = random_frame(&flow, 1000);
    Frame jumbo = random_frame(&flow, 1500);
    Nic nic;
    EthQueue rq;

    nic = nic_open(a);
    rq = rq_new(&nic);
    steer_all_to(a, direct_tir(&nic, &rq));

    /* The frame is gone for good, and does not hold up the next. */
    wire_deliver(a, &large);
    g_assert_cmpuint(COUNTER(&nic.v, out_of_buffer), ==, 1);

    post_buffer(a, &rq, 100);
    wire_deliver(a, &large);
    wire_deliver(a, &small);
    expect_frame(a, &rq, &small);

    post_buffer(a, &rq, RECEIVE_BUFFER_SIZE);
    wire_deliver(a, &jumbo);
    g_assert_cmpuint(PORT_PACKETS(a, received_errors), ==, 2);
    IFC_SET(pmtu_reg, register_begin(a, VCX_REG_PMTU, IFC_SIZE(pmtu_reg), true),
            admin_mtu, 9022);
    cmd_run(a);
    wire_deliver(a, &jumbo);
    expect_frame(a, &rq, &jumbo);
}

#define BY_SIZE(a, range) \
    WIRE_COUNTER(a, RFC_2819, 0, 2819_cntrs, ether_stats_pkts##range##octets)
#define BY_PRIORITY(a, priority, name) \
    WIRE_COUNTER(a, PRIORITY, priority, per_prio, name)
#define BY_IEEE(a, name) WIRE_COUNTER(a, IEEE_802_3, 0, 802_3_cntrs, a_##name)

static void test_wire_counters(Adapter *a)
{
    enum { FCS_SIZE = 4, PRIORITY = 5, PRIORITY_SHIFT = 5 };
    static const size_t octets[] = { 64, 65, 127, 128, 1518, 1519, 9000 };
    Frame frame = random_frame(&(Flow) { .gid = GID_VLAN }, 100);
    size_t tagged_octets = frame.size + FCS_SIZE;

    nic_open(a);
    frame.bytes[ETHERNET_SIZE] |= PRIORITY << PRIORITY_SHIFT;
    frame.bytes[0] |= 1;
    wire_deliver(a, &frame);
    memset(frame.bytes, 0xff, ETHERNET_SIZE);
    for (size_t i = 0; i < ARRAY_SIZE(octets); i++) {
        frame.size = octets[i] - FCS_SIZE;
        wire_deliver(a, &frame);
    }

    g_assert_cmpuint(BY_SIZE(a, 64), ==, 1);
    g_assert_cmpuint(BY_SIZE(a, 65to127), ==, 2);
    g_assert_cmpuint(BY_SIZE(a, 128to255), ==, 2);
    g_assert_cmpuint(BY_SIZE(a, 1024to1518), ==, 1);
    g_assert_cmpuint(BY_SIZE(a, 1519to2047), ==, 1);
    g_assert_cmpuint(BY_SIZE(a, 8192to10239), ==, 1);
    g_assert_cmpuint(BY_PRIORITY(a, 0, rx_frames), ==, ARRAY_SIZE(octets));
    g_assert_cmpuint(BY_PRIORITY(a, PRIORITY, rx_octets), ==, tagged_octets);
    g_assert_cmpuint(BY_PRIORITY(a, PRIORITY, tx_frames), ==, 0);
    g_assert_cmpuint(BY_IEEE(a, multicast_frames_received_ok), ==, 1);
    g_assert_cmpuint(BY_IEEE(a, broadcast_frames_received_ok), ==,
                     ARRAY_SIZE(octets));
    g_assert_cmpuint(BY_IEEE(a, frame_too_long_errors), ==, 1);

    IFC_SET(ppcnt_reg, CMD_ADDR(a, access_register, register_data), grp,
            VCX_PPCNT_PRIORITY);
    IFC_SET(ppcnt_reg, CMD_ADDR(a, access_register, register_data), prio_tc, 8);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "prio_tc is 8");
}

static void expect_route(Adapter *a, Flow flow, EthQueue *rqs, int index)
{
    Frame frame = random_frame(&flow, 50);

    wire_deliver(a, &frame);
    for (int i = 0; i < 2; i++) {
        if (i == index) {
            cq_expect(&rqs[i].cq, VCX_CQE_RECEIVED);
            post_buffer(a, &rqs[i], RECEIVE_BUFFER_SIZE);
        }
        cq_expect_none(&rqs[i].cq);
    }
}

static void test_steering(Adapter *a)
{
    Flow tcp = { GID_IPV4, false, IPPROTO_TCP, .port = 80 };
    Flow udp = { GID_IPV6, false, IPPROTO_UDP, .port = 53 };
    uint32_t tirs[2], root, middle, last;
    EthQueue rqs[2];
    Nic nic;

    nic = nic_open(a);
    for (int i = 0; i < 2; i++) {
        rqs[i] = rq_new(&nic);
        tirs[i] = direct_tir(&nic, &rqs[i]);
        post_buffer(a, &rqs[i], RECEIVE_BUFFER_SIZE);
    }
    last = table_new(a, 3, 0);
    middle = table_new(a, 2, last);
    root = table_new(a, 1, 0);
    add_rule(a, root, (Rule) { 9, MATCH(cvlan_tag), 0, .table = middle });
    add_rule(a, middle, (Rule) { 60000, MATCH(ethertype), 0x800, tirs[0] });
    add_rule(a, last, (Rule) { 0, MATCH(udp_dport), 53, tirs[1] });
    expect_route(a, tcp, rqs, -1);

    set_root(a, root);
    expect_route(a, tcp, rqs, 0);
    expect_route(a, udp, rqs, 1);
    expect_route(a, (Flow) { GID_VLAN, false, IPPROTO_TCP }, rqs, -1);
    udp.port++;
    expect_route(a, udp, rqs, -1);

    /* The lowest index wins. */
    add_rule(a, middle, (Rule) { 5, MATCH(tcp_dport), 80 });
    expect_route(a, tcp, rqs, -1);
    CMD_BEGIN(a, DELETE_FLOW_TABLE_ENTRY, delete_fte);
    CMD_SET(a, delete_fte, table_id, middle);
    CMD_SET(a, delete_fte, flow_index, 5);
    cmd_run(a);
    expect_route(a, tcp, rqs, 0);

    begin_rule(a, last, (Rule) { 1, .table = root });
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "the next table's level");
}

static void test_rss(Adapter *a)
{
    uint8_t *tirc = CMD_ADDR(a, create_tir, ctx);
    uint8_t *key = IFC_ADDR(tirc, tirc, rx_hash_toeplitz_key);
    EthQueue rqs[2];
    Nic nic;

    nic = nic_open(a);
    rqs[0] = rq_new(&nic);
    rqs[1] = rq_new(&nic);

    /* With only this bit in the key, the hash is the ports, mirrored. */
    begin_rss_tir(&nic, rqs, ARRAY_SIZE(rqs));
    key[11] = 1;
    steer_all_to(a, cmd_create(a));

    for (uint16_t i = 0; i < 8; i++) {
        Flow flow = { GID_IPV4, false, IPPROTO_TCP, i << 14 | i, 80 };
        Frame frame = random_frame(&flow, 10);
        uint32_t hash = revbit32(flow.source_port << 16 | flow.port);
        EthQueue *rq = &rqs[hash % 2];
        VcxCqe cqe;

        post_buffer(a, rq, RECEIVE_BUFFER_SIZE);
        wire_send(a, &frame);
        cqe = expect_frame(a, rq, &frame);
        g_assert_cmphex(be32_to_cpu(cqe.rss_hash), ==, hash);
        g_assert_cmphex(cqe.rss_type, ==, 0x44);
    }
}

static void test_link(Adapter *a)
{
    Nic nic;

    nic = nic_open(a);
    for (int up = 0; up < 2; up++) {
        qtest_qmp_assert_success(a->qts, "{ 'execute': 'set_link', "
                                 "'arguments': { 'name': 'vcx0', 'up': %i } }",
                                 up);
        expect_link(&nic.v, up);
    }
    for (int up = 0; up < 2; up++) {
        uint8_t *paos = register_begin(a, VCX_REG_PAOS, IFC_SIZE(paos_reg),
                                       true);

        IFC_SET(paos_reg, paos, ase, 1);
        IFC_SET(paos_reg, paos, admin_status, up ? VCX_PAOS_UP : VCX_PAOS_DOWN);
        cmd_run(a);
        expect_link(&nic.v, up);
    }
    register_begin(a, 0x9999, 16, false);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "register 0x9999 is not impl");
}

/* Headers that are cut short or lie about their lengths, both ways. */
static void test_mangled_frames(Adapter *a)
{
    Nic nic;
    EthQueue sq, rq;

    nic = nic_open(a);
    sq = sq_new(&nic);
    rq = rq_new(&nic);
    steer_all_to(a, direct_tir(&nic, &rq));
    for (int i = 0; i < 600; i++) {
        Flow flow = { i % GID_COUNT, false, i % 2 ? IPPROTO_TCP : IPPROTO_UDP };
        Frame frame = random_frame(&flow, 20);

        frame.bytes[g_test_rand_int_range(12, frame.size)] = g_test_rand_int();
        frame.size = g_test_rand_int_range(ETHERNET_SIZE, frame.size + 1);
        post_buffer(a, &rq, RECEIVE_BUFFER_SIZE);
        wire_send(a, &frame);
        cq_expect(&rq.cq, VCX_CQE_RECEIVED);

        sq_post(&sq.wq, frame_wqe(a, &sq, &frame, 2,
                                  VCX_CHECKSUM_IP | VCX_CHECKSUM_L4, 0));
        cq_expect(&sq.cq, VCX_CQE_SENT);
        g_assert_cmpuint(wire_receive(a).size, ==, MAX(frame.size, 60));
    }
}

static void test_unknown_mask_bits(Adapter *a)
{
    Nic nic = nic_open(a);
    EthQueue rq = rq_new(&nic);
    uint32_t tir;

    sq_new(&nic);
    begin_rss_tir(&nic, &rq, 1);
    tir = cmd_create(a);

    CMD_BEGIN_FOR(a, MODIFY_TIS, modify_tis, 1);
    CMD_SET(a, modify_tis, bitmask.prio, 1);
    cmd_run(a);
    CMD_SET(a, modify_tis, bitmask.lag_tx_port_affinity, 1);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "bit 2 of the mask");

    CMD_BEGIN_FOR(a, MODIFY_TIR, modify_tir, tir);
    CMD_SET(a, modify_tir, bitmask.self_lb_en, 1);
    cmd_run(a);
    CMD_SET(a, modify_tir, bitmask, BIT(1));
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "bit 1 of the mask");

    CMD_BEGIN_FOR(a, MODIFY_RQT, modify_rqt, 1);
    CMD_SET(a, modify_rqt, bitmask, BIT(1));
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "bit 1 of the mask");

    CMD_BEGIN(a, MODIFY_NIC_VPORT_CONTEXT, modify_nic_vport_context);
    CMD_SET(a, modify_nic_vport_context, field_select.min_inline, 1);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "bit 7 of the mask");
}

static void begin_address_list(Adapter *a, unsigned type, unsigned count)
{
    uint8_t *ctx = CMD_ADDR(a, modify_nic_vport_context, nic_vport_context);

    CMD_BEGIN(a, MODIFY_NIC_VPORT_CONTEXT, modify_nic_vport_context);
    CMD_SET(a, modify_nic_vport_context, field_select.addresses_list, 1);
    IFC_SET(nic_vport_context, ctx, allowed_list_type, type);
    IFC_SET(nic_vport_context, ctx, allowed_list_size, count);
}

static void test_address_lists(Adapter *a)
{
    enum { TYPES = 3, MOST_UNICAST = 128 };
    uint64_t lists[TYPES][MOST_UNICAST];

    fill_random(lists, sizeof(lists));
    for (unsigned type = 0; type < TYPES; type++) {
        begin_address_list(a, type, MOST_UNICAST);
        cmd_refused(a, VCX_STATUS_BAD_INPUT_LENGTH, "longer than the input");
        cmd_append(a, lists[type], sizeof(lists[type]));
        cmd_run(a);
    }
    begin_address_list(a, 0, MOST_UNICAST + 1);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "allowed_list_size is 129");
    begin_address_list(a, TYPES, 0);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "allowed_list_type is 3");

    for (unsigned type = 0; type < TYPES; type++) {
        CMD_BEGIN(a, QUERY_NIC_VPORT_CONTEXT, query_nic_vport_context);
        CMD_SET(a, query_nic_vport_context, allowed_list_type, type);
        cmd_run(a);
        g_assert_cmpuint(CMD_GET(a, query_nic_vport_context,
                                 nic_vport_context.allowed_list_size), ==,
                         MOST_UNICAST);
        g_assert_cmpmem(a->out + IFC_SIZE(query_nic_vport_context_out),
                        sizeof(lists[type]), lists[type], sizeof(lists[type]));
    }
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("ethernet/send-checksums", test_send_checksums, NULL);
    add_adapter_test("ethernet/segmentation", test_segmentation, NULL);
    add_adapter_test("ethernet/back-pressure", test_back_pressure, NULL);
    add_adapter_test("ethernet/send-error", test_send_error_and_recovery, NULL);
    add_adapter_test("ethernet/receive", test_receive, NULL);
    add_adapter_test("ethernet/receive-drops", test_receive_drops, NULL);
    add_adapter_test("ethernet/steering", test_steering, NULL);
    add_adapter_test("ethernet/rss", test_rss, NULL);
    add_adapter_test("ethernet/mask-bits", test_unknown_mask_bits, NULL);
    add_adapter_test("ethernet/address-lists", test_address_lists, NULL);
    add_adapter_test("ethernet/link", test_link, NULL);
    add_adapter_test("ethernet/mangled-frames", test_mangled_frames, NULL);
    add_adapter_test("port/wire-counters", test_wire_counters, NULL);
    return g_test_run();
}
