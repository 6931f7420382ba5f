/*
 * vcx: Ethernet offloads and steering
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/wire.h"

#define BUFFER_SIZE 2048
#define TCP_FIN     0x01
#define TCP_PUSH    0x08
#define TCP_ACK     0x10
#define TCP_CWR     0x80

typedef struct Queue {
    WorkQueue wq;
    Ring cq;
    uint64_t buffer;
} Queue;

typedef struct Fixture {
    Adapter *a;
    Verbs v;
    uint32_t domain;
} Fixture;

static void set_up(Fixture *f, Adapter *a)
{
    f->a = a;
    f->v = verbs_open(a);
    CMD_BEGIN(a, ALLOC_TRANSPORT_DOMAIN, alloc_transport_domain);
    f->domain = cmd_create(a);
}

static void modify_sq(Adapter *a, Queue *sq, unsigned from, unsigned to)
{
    CMD_BEGIN_FOR(a, MODIFY_SQ, modify_sq, sq->wq.number);
    CMD_SET(a, modify_sq, sq_state, from);
    CMD_SET(a, modify_sq, ctx.state, to);
}

static Queue sq_new(Fixture *f)
{
    Adapter *a = f->a;
    Queue sq = { .cq = cq_new(&f->v.completions, (CqOptions) { 8 }) };
    uint32_t tis;

    CMD_BEGIN(a, CREATE_TIS, create_tis);
    CMD_SET(a, create_tis, ctx.transport_domain, f->domain);
    tis = cmd_create(a);

    CMD_BEGIN(a, CREATE_SQ, create_sq);
    CMD_SET(a, create_sq, ctx.cqn, sq.cq.number);
    CMD_SET(a, create_sq, ctx.tis_lst_sz, 1);
    CMD_SET(a, create_sq, ctx.tis_num_0, tis);
    CMD_SET(a, create_sq, ctx.wq.wq_type, MLX5_WQ_TYPE_CYCLIC);
    sq.wq = wq_describe(a, CMD_ADDR(a, create_sq, ctx.wq), 7, VCX_WQE_BLOCK,
                        VCX_PAGE_SHIFT, 0);
    sq.wq.number = cmd_create(a);
    sq.wq.record += offsetof(VcxDoorbellRecord, send);
    sq.buffer = guest_zalloc(a, sizeof(Frame));
    modify_sq(a, &sq, MLX5_SQC_STATE_RST, MLX5_SQC_STATE_RDY);
    cmd_run(a);
    return sq;
}

/* Puts @inlined bytes of the frame in the WQE, and the rest in two pieces. */
static Wqe frame_wqe(Adapter *a, Queue *sq, const Frame *frame, size_t inlined,
                     uint8_t checksums, uint16_t mss)
{
    Wqe wqe = wqe_new(mss ? VCX_WQE_LSO : VCX_WQE_SEND, 0);
    VcxEthernetSeg seg = {
        .checksums = checksums,
        .mss = cpu_to_be16(mss),
        .inline_length = cpu_to_be16(inlined),
    };

    qtest_bufwrite(a->qts, sq->buffer, frame->bytes, frame->size);
    wqe_add(&wqe, &seg, offsetof(VcxEthernetSeg, inline_start));
    wqe_add(&wqe, frame->bytes, inlined);
    wqe_add_data(&wqe, a->dma_key, sq->buffer + inlined, 1);
    wqe_add_data(&wqe, a->dma_key, sq->buffer + inlined + 1,
                 frame->size - inlined - 1);
    return wqe;
}

static Frame random_frame(const Flow *flow, size_t len)
{
    uint8_t payload[sizeof(Frame)];

    fill_random(payload, len);
    return flow_frame(flow, payload, len);
}

static void test_send_checksums(Adapter *a)
{
    Fixture f;
    Queue sq;

    set_up(&f, a);
    sq = sq_new(&f);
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

static void check_segmentation(Adapter *a, Queue *sq, Flow flow)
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
    Fixture f;
    Queue sq;

    set_up(&f, a);
    sq = sq_new(&f);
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
    Fixture f;
    Queue sq;
    Wqe wqe;

    set_up(&f, a);
    sq = sq_new(&f);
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
    Fixture f;
    Queue sq;

    set_up(&f, a);
    sq = sq_new(&f);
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

static Queue rq_new(Fixture *f)
{
    Adapter *a = f->a;
    Queue rq = { .cq = cq_new(&f->v.completions, (CqOptions) { 8 }) };

    CMD_BEGIN(a, CREATE_RQ, create_rq);
    CMD_SET(a, create_rq, ctx.cqn, rq.cq.number);
    CMD_SET(a, create_rq, ctx.counter_set_id, f->v.counters);
    CMD_SET(a, create_rq, ctx.wq.wq_type, MLX5_WQ_TYPE_CYCLIC);
    rq.wq = wq_describe(a, CMD_ADDR(a, create_rq, ctx.wq), 3, 32,
                        VCX_PAGE_SHIFT, 0);
    rq.wq.number = cmd_create(a);
    rq.buffer = guest_zalloc(a, BUFFER_SIZE);

    CMD_BEGIN_FOR(a, MODIFY_RQ, modify_rq, rq.wq.number);
    CMD_SET(a, modify_rq, ctx.state, MLX5_RQC_STATE_RDY);
    cmd_run(a);
    return rq;
}

/* Linux sets the top bit of the count, as a hint. */
static void post_buffer(Adapter *a, Queue *rq, uint32_t size)
{
    rq_post(&rq->wq, a->dma_key, rq->buffer, size | VCX_DATA_INLINE);
}

static uint32_t direct_tir(Fixture *f, Queue *rq)
{
    CMD_BEGIN(f->a, CREATE_TIR, create_tir);
    CMD_SET(f->a, create_tir, ctx.transport_domain, f->domain);
    CMD_SET(f->a, create_tir, ctx.inline_rqn, rq->wq.number);
    return cmd_create(f->a);
}

static uint32_t table_new(Adapter *a, unsigned level, uint32_t on_miss)
{
    uint8_t *ctx = CMD_ADDR(a, create_flow_table, flow_table_context);

    CMD_BEGIN(a, CREATE_FLOW_TABLE, create_flow_table);
    IFC_SET(flow_table_context, ctx, level, level);
    IFC_SET(flow_table_context, ctx, log_size, 16);
    IFC_SET(flow_table_context, ctx, table_miss_action, !!on_miss);
    IFC_SET(flow_table_context, ctx, table_miss_id, on_miss);
    return cmd_create(a);
}

static void set_root(Adapter *a, uint32_t table)
{
    CMD_BEGIN(a, SET_FLOW_TABLE_ROOT, set_flow_table_root);
    CMD_SET(a, set_flow_table_root, table_id, table);
    cmd_run(a);
}

/* Matches one field, or everything; drops unless it has a destination. */
typedef struct Rule {
    uint32_t index;
    IfcField field;
    uint32_t value;
    uint32_t tir;
    uint32_t table;
} Rule;

#define MATCH(name) IFC_FIELD(fte_match_set_lyr_2_4, name)

static void begin_rule(Adapter *a, uint32_t table, Rule rule)
{
    uint8_t *ctx = CMD_ADDR(a, set_fte, flow_context);
    uint8_t to[IFC_SIZE(dest_format_struct)] = { };
    uint32_t group;

    CMD_BEGIN(a, CREATE_FLOW_GROUP, create_flow_group);
    CMD_SET(a, create_flow_group, table_id, table);
    CMD_SET(a, create_flow_group, start_flow_index, rule.index);
    CMD_SET(a, create_flow_group, end_flow_index, rule.index);
    if (rule.field.width) {
        ifc_set(CMD_ADDR(a, create_flow_group, match_criteria), rule.field, -1);
    }
    group = cmd_create(a);

    CMD_BEGIN(a, SET_FLOW_TABLE_ENTRY, set_fte);
    CMD_SET(a, set_fte, table_id, table);
    CMD_SET(a, set_fte, flow_index, rule.index);
    IFC_SET(flow_context, ctx, group_id, group);
    if (rule.field.width) {
        ifc_set(IFC_ADDR(flow_context, ctx, match_value), rule.field,
                rule.value);
    }
    IFC_SET(flow_context, ctx, action, rule.tir || rule.table ?
            MLX5_FLOW_CONTEXT_ACTION_FWD_DEST : MLX5_FLOW_CONTEXT_ACTION_DROP);
    IFC_SET(flow_context, ctx, destination_list_size, 1);
    IFC_SET(dest_format_struct, to, destination_type,
            rule.tir ? MLX5_IFC_FLOW_DESTINATION_TYPE_TIR
                     : MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_TABLE);
    IFC_SET(dest_format_struct, to, destination_id, rule.tir ?: rule.table);
    cmd_append(a, to, sizeof(to));
}

static void add_rule(Adapter *a, uint32_t table, Rule rule)
{
    begin_rule(a, table, rule);
    cmd_run(a);
}

static void steer_all_to(Adapter *a, uint32_t tir)
{
    uint32_t table = table_new(a, 0, 0);

    add_rule(a, table, (Rule) { .tir = tir });
    set_root(a, table);
}

static VcxCqe expect_frame(Adapter *a, Queue *rq, const Frame *frame)
{
    VcxCqe cqe = cq_expect(&rq->cq, VCX_CQE_RECEIVED);
    uint8_t received[BUFFER_SIZE];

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
    Fixture f;
    Queue rq;

    set_up(&f, a);
    rq = rq_new(&f);
    steer_all_to(a, direct_tir(&f, &rq));
    for (int i = 0; i < 40; i++) {
        Flow flow = { i % GID_COUNT, false, i % 2 ? IPPROTO_TCP : IPPROTO_UDP };
        Frame frame = random_frame(&flow, 31 * i + 1);
        bool damaged = i % 5 == 0;
        VcxCqe cqe;

        frame.bytes[frame.size - 1] ^= damaged;
        post_buffer(a, &rq, BUFFER_SIZE);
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
    Fixture f;
    Queue rq;

    set_up(&f, a);
    rq = rq_new(&f);
    steer_all_to(a, direct_tir(&f, &rq));

    /* The frame is gone for good, and does not hold up the next. */
    wire_deliver(a, &large);
    g_assert_cmpuint(COUNTER(&f.v, out_of_buffer), ==, 1);

    post_buffer(a, &rq, 100);
    wire_deliver(a, &large);
    wire_deliver(a, &small);
    expect_frame(a, &rq, &small);

    post_buffer(a, &rq, BUFFER_SIZE);
    wire_deliver(a, &jumbo);
    g_assert_cmpuint(PORT_PACKETS(a, received_errors), ==, 2);
    IFC_SET(pmtu_reg, register_begin(a, VCX_REG_PMTU, IFC_SIZE(pmtu_reg), true),
            admin_mtu, 9022);
    cmd_run(a);
    wire_deliver(a, &jumbo);
    expect_frame(a, &rq, &jumbo);
}

static void expect_route(Adapter *a, Flow flow, Queue *rqs, int index)
{
    Frame frame = random_frame(&flow, 50);

    wire_deliver(a, &frame);
    for (int i = 0; i < 2; i++) {
        if (i == index) {
            cq_expect(&rqs[i].cq, VCX_CQE_RECEIVED);
            post_buffer(a, &rqs[i], BUFFER_SIZE);
        }
        cq_expect_none(&rqs[i].cq);
    }
}

static void test_steering(Adapter *a)
{
    Flow tcp = { GID_IPV4, false, IPPROTO_TCP, .port = 80 };
    Flow udp = { GID_IPV6, false, IPPROTO_UDP, .port = 53 };
    uint32_t tirs[2], root, middle, last;
    Queue rqs[2];
    Fixture f;

    set_up(&f, a);
    for (int i = 0; i < 2; i++) {
        rqs[i] = rq_new(&f);
        tirs[i] = direct_tir(&f, &rqs[i]);
        post_buffer(a, &rqs[i], BUFFER_SIZE);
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
    Queue rqs[2];
    uint32_t rqt;
    Fixture f;

    set_up(&f, a);
    rqs[0] = rq_new(&f);
    rqs[1] = rq_new(&f);
    CMD_BEGIN(a, CREATE_RQT, create_rqt);
    CMD_SET(a, create_rqt, rqt_context.rqt_max_size, 2);
    CMD_SET(a, create_rqt, rqt_context.rqt_actual_size, 2);
    for (int i = 0; i < 2; i++) {
        uint32_t number = cpu_to_be32(rqs[i].wq.number);

        cmd_append(a, &number, sizeof(number));
    }
    rqt = cmd_create(a);

    /* With only this bit in the key, the hash is the ports, mirrored. */
    CMD_BEGIN(a, CREATE_TIR, create_tir);
    key[11] = 1;
    IFC_SET(tirc, tirc, transport_domain, f.domain);
    IFC_SET(tirc, tirc, disp_type, MLX5_TIRC_DISP_TYPE_INDIRECT);
    IFC_SET(tirc, tirc, indirect_table, rqt);
    IFC_SET(tirc, tirc, rx_hash_fn, MLX5_RX_HASH_FN_TOEPLITZ);
    IFC_SET(tirc, tirc, rx_hash_field_selector_outer.selected_fields, 0xf);
    steer_all_to(a, cmd_create(a));

    for (uint16_t i = 0; i < 8; i++) {
        Flow flow = { GID_IPV4, false, IPPROTO_TCP, i << 14 | i, 80 };
        Frame frame = random_frame(&flow, 10);
        uint32_t hash = revbit32(flow.source_port << 16 | flow.port);
        Queue *rq = &rqs[hash % 2];
        VcxCqe cqe;

        post_buffer(a, rq, BUFFER_SIZE);
        wire_send(a, &frame);
        cqe = expect_frame(a, rq, &frame);
        g_assert_cmphex(be32_to_cpu(cqe.rss_hash), ==, hash);
        g_assert_cmphex(cqe.rss_type, ==, 0x44);
    }
}

static void expect_link(Fixture *f, bool up)
{
    VcxEqe eqe = eq_expect(&f->v.events,
                           MLX5_EVENT_TYPE_CODING_PORT_STATE_CHANGE);

    g_assert_cmpuint(eqe.subtype, ==,
                     up ? VCX_PORT_EVENT_ACTIVE : VCX_PORT_EVENT_DOWN);
    g_assert_cmphex(eqe.port.number, ==, 0x10);
    CMD_BEGIN(f->a, QUERY_VPORT_STATE, query_vport_state);
    cmd_run(f->a);
    g_assert_cmpuint(CMD_GET(f->a, query_vport_state, state), ==, up);
}

static void test_link(Adapter *a)
{
    Fixture f;

    set_up(&f, a);
    for (int up = 0; up < 2; up++) {
        qtest_qmp_assert_success(a->qts, "{ 'execute': 'set_link', "
                                 "'arguments': { 'name': 'vcx0', 'up': %i } }",
                                 up);
        expect_link(&f, up);
    }
    for (int up = 0; up < 2; up++) {
        uint8_t *paos = register_begin(a, VCX_REG_PAOS, IFC_SIZE(paos_reg),
                                       true);

        IFC_SET(paos_reg, paos, ase, 1);
        IFC_SET(paos_reg, paos, admin_status, up ? VCX_PAOS_UP : VCX_PAOS_DOWN);
        cmd_run(a);
        expect_link(&f, up);
    }
    register_begin(a, 0x9999, 16, false);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "register 0x9999 is not impl");
}

/* Headers that are cut short or lie about their lengths, both ways. */
static void test_mangled_frames(Adapter *a)
{
    Fixture f;
    Queue sq, rq;

    set_up(&f, a);
    sq = sq_new(&f);
    rq = rq_new(&f);
    steer_all_to(a, direct_tir(&f, &rq));
    for (int i = 0; i < 600; i++) {
        Flow flow = { i % GID_COUNT, false, i % 2 ? IPPROTO_TCP : IPPROTO_UDP };
        Frame frame = random_frame(&flow, 20);

        frame.bytes[g_test_rand_int_range(12, frame.size)] = g_test_rand_int();
        frame.size = g_test_rand_int_range(ETHERNET_SIZE, frame.size + 1);
        post_buffer(a, &rq, BUFFER_SIZE);
        wire_send(a, &frame);
        cq_expect(&rq.cq, VCX_CQE_RECEIVED);

        sq_post(&sq.wq, frame_wqe(a, &sq, &frame, 2,
                                  VCX_CHECKSUM_IP | VCX_CHECKSUM_L4, 0));
        cq_expect(&sq.cq, VCX_CQE_SENT);
        g_assert_cmpuint(wire_receive(a).size, ==, MAX(frame.size, 60));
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
    add_adapter_test("ethernet/link", test_link, NULL);
    add_adapter_test("ethernet/mangled-frames", test_mangled_frames, NULL);
    return g_test_run();
}
