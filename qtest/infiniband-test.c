/*
 * QTest testcases for vcx: an InfiniBand port on a cable, and its agents
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/dc.h"
#include "driver/srq.h"
#include "driver/subnet.h"

#define OWN_LID     8
#define PEER_LID    1
#define PEER_QPN    0x77
#define PEER_EPOCH  0x1234
#define OWN_GUID    0x5254000300123456
#define BTH_OFFSET  (ETHERNET_SIZE + IPV6_SIZE)
#define MAD_OFFSET  (BTH_OFFSET + sizeof(RoceBth) + 2 * sizeof(uint32_t))

static const uint8_t port_gid[GID_SIZE] = {
    0xfe, 0x80, [8] = 0x52, 0x54, 0x00, 0x03, 0x00, 0x12, 0x34, 0x56
};
static const uint8_t group_gid[GID_SIZE] = { 0xff, 0x12, [15] = 1 };

typedef void NodeTest(Node *n);

static bool is_greeting(const Frame *frame)
{
    return !memcmp(frame->bytes, IB_GREETING_TARGET, 6);
}

/* A reload has the port greet again, so tests must not count greetings. */
static IbGreeting await_greeting(Adapter *a, bool is_farewell)
{
    for (;;) {
        Frame frame = wire_receive(a);
        IbGreeting greeting = *(IbGreeting *)frame.bytes;

        g_assert_true(is_greeting(&frame));
        if (!greeting.epoch == is_farewell) {
            return greeting;
        }
    }
}

static Frame await_packet(Adapter *a)
{
    Frame frame;

    do {
        frame = wire_receive(a);
    } while (is_greeting(&frame));
    return frame;
}

static void greet(Node *n, uint32_t epoch, uint32_t echo)
{
    Frame frame = greeting_frame(epoch, echo);

    wire_send(n->a, &frame);
}

static uint32_t train(Node *n)
{
    uint32_t epoch = be32_to_cpu(await_greeting(n->a, false).epoch);

    greet(n, PEER_EPOCH, epoch);
    expect_port_event(n, VCX_PORT_EVENT_INIT);
    return epoch;
}

static void bring_up(Node *n, unsigned lmc)
{
    train(n);
    activate(n->a, OWN_LID, lmc);
    expect_port_event(n, VCX_PORT_EVENT_LID);
    expect_port_event(n, VCX_PORT_EVENT_ACTIVE);
}

static IbMad own_setting(Node *n, IbPortState state)
{
    return port_setting(ask_agent(n->a, SMP(GET, PORT_INFO, 1)), state);
}

#define expect_status(n, mad, status) do {              \
        IbMad answer_ = ask_agent((n)->a, mad);         \
        g_assert_cmphex(mad_status(&answer_), ==, status); \
    } while (0)

static void deliver(Node *n, Packet packet, Route route)
{
    Frame frame = routed_frame(packet, route);

    wire_deliver(n->a, &frame);
}

static Packet datagram_to(uint32_t qpn)
{
    Packet packet = {
        .service = ROCE_UD, .operation = ROCE_SEND_ONLY, .qpn = qpn
    };

    frame_put_number(&packet.rest, QKEY, 4);
    frame_put_number(&packet.rest, PEER_QPN, 4);
    return packet;
}

static Qp ready_qp(Node *n, QpOptions options)
{
    Qp qp = qp_new(n->v, options);

    qp_connect(&qp, peer_gids[GID_V1], PEER_QPN);
    for (int i = 0; i < 4; i++) {
        rq_post(&qp.rq, n->a->dma_key, n->inboxes[0], ROCE_GRH_SIZE);
    }
    return qp;
}

static void expect_dropped(Qp *qp, const char *why)
{
    g_autoptr(QList) errors = query(qp->verbs->adapter->qts,
                                    "query-vcx-errors");

    cq_expect_none(&qp->recv_cq);
    expect_in_rows(errors, qlist_size(errors) - 1, "reason", why);
}

static void test_identity(Node *n)
{
    IbMad info = ask_agent(n->a, SMP(GET, NODE_INFO, 0));
    const uint8_t *page = IFC_ADDR(query_hca_cap_out, n->a->out, capability);

    g_assert_cmphex(qpci_config_readw(n->a->pci, 0x0a), ==, 0x0207);
    g_assert_cmpuint(IFC_GET(ib_node, info.data, type), ==, IB_NODE_ADAPTER);
    g_assert_cmphex(IFC_GET(ib_node, info.data, port_guid), ==, OWN_GUID);
    g_assert_cmpuint(IFC_GET(ib_node, info.data, pkeys), ==, 128);

    CMD_BEGIN(n->a, QUERY_HCA_CAP, query_hca_cap);
    cmd_run(n->a);
    g_assert_cmpuint(IFC_GET(cmd_hca_cap, page, port_type), ==,
                     MLX5_CAP_PORT_TYPE_IB);
    g_assert_false(IFC_GET(cmd_hca_cap, page, roce));
    g_assert_false(IFC_GET(cmd_hca_cap, page, eswitch_manager));
}

static void test_ethernet_has_no_agent(Adapter *a)
{
    IbMad mad = SMP(GET, NODE_INFO, 0);

    begin_mad_ifc(a, &mad);
    cmd_refused(a, VCX_STATUS_BAD_OPCODE, "*has no InfiniBand port*");
}

static void test_link_follows_the_peer(Node *n)
{
    uint32_t epoch;

    g_assert_cmpuint(PORT_INFO(n->a, physical_state), ==, IB_PHYSICAL_POLLING);
    epoch = train(n);
    activate(n->a, OWN_LID, 0);
    ignore_events(n);

    greet(n, PEER_EPOCH, epoch);
    greet(n, PEER_EPOCH + 1, 0);
    expect_port_event(n, VCX_PORT_EVENT_DOWN);
    expect_port_event(n, VCX_PORT_EVENT_INIT);
    g_assert_cmpuint(PORT_INFO(n->a, state), ==, IB_PORT_INIT);
    g_assert_cmpuint(PORT_INFO(n->a, lid), ==, OWN_LID);
    step_clock(n->a, LINK_TICK_NS);
    while (be32_to_cpu(await_greeting(n->a, false).echo) != PEER_EPOCH + 1) {
        /* It answers the new peer. */
    }

    greet(n, 0, 0);
    expect_port_event(n, VCX_PORT_EVENT_DOWN);
    g_assert_cmpuint(PORT_INFO(n->a, state), ==, IB_PORT_DOWN);
    eq_expect_none(&n->v->events);
}

static void test_link_fault(Node *n)
{
    uint32_t epoch = train(n);

    add_fault(n->a->qts, "link");
    expect_port_event(n, VCX_PORT_EVENT_DOWN);
    await_greeting(n->a, true);
    clear_faults(n->a->qts);
    g_assert_cmphex(train(n), !=, epoch);
}

static void test_link_needs_qp0(Node *n)
{
    train(n);
    qp_reset(&n->smi);
    expect_port_event(n, VCX_PORT_EVENT_DOWN);
    await_greeting(n->a, true);
}

static void test_link_waits_for_the_probe(Adapter *a)
{
    Verbs v = verbs_open(a);
    Node n;

    /* A load ends the wait, so that a saved guest starts at once. */
    a->reloads = false;
    n = node_probe(&v);
    step_clock(a, SETTLING_NS - 1);
    ready_qp(&n, (QpOptions) { MLX5_QPC_ST_UD, .uses_reserved_key = true });
    step_clock(a, SETTLING_NS - 1);
    ready_qp(&n, (QpOptions) { MLX5_QPC_ST_UD });
    wire_expect_silence(a);
    step_clock(a, 1);
    train(&n);
}

static void test_disabled_port(Node *n)
{
    IbMad set;

    train(n);
    set = own_setting(n, 0);
    IFC_SET(ib_port, set.data, physical_state, IB_PHYSICAL_DISABLED);
    expect_status(n, set, IB_STATUS_OK);
    step_clock(n->a, LINK_TICK_NS);
    expect_port_event(n, VCX_PORT_EVENT_DOWN);
    await_greeting(n->a, true);
    g_assert_cmpuint(PORT_INFO(n->a, physical_state), ==, IB_PHYSICAL_DISABLED);

    IFC_SET(ib_port, set.data, physical_state, IB_PHYSICAL_POLLING);
    expect_status(n, set, IB_STATUS_OK);
    step_clock(n->a, LINK_TICK_NS);
    train(n);
}

static void test_events(Node *n)
{
    IbMad set;

    bring_up(n, 0);
    expect_status(n, own_setting(n, IB_PORT_ACTIVE), IB_STATUS_OK);
    set_pkey(n->a, 0, ROCE_DEFAULT_PKEY);
    eq_expect_none(&n->v->events);

    set_pkey(n->a, 127, 0x8001);
    expect_port_event(n, VCX_PORT_EVENT_PKEY);
    set = own_setting(n, 0);
    IFC_SET(ib_port, set.data, prefix, 1);
    IFC_SET(ib_port, set.data, lid, OWN_LID + 1);
    IFC_SET(ib_port, set.data, reregister, true);
    expect_status(n, set, IB_STATUS_OK);
    expect_port_event(n, VCX_PORT_EVENT_GUID);
    expect_port_event(n, VCX_PORT_EVENT_LID);
    expect_port_event(n, VCX_PORT_EVENT_REREGISTER);
    g_assert_false(PORT_INFO(n->a, reregister));
}

static void test_bad_requests_change_nothing(Node *n)
{
    IbMad mad = SMP(GET, NODE_INFO, 0);

    expect_status(n, own_setting(n, IB_PORT_ARMED), IB_STATUS_BAD_VALUE);
    train(n);
    expect_status(n, own_setting(n, IB_PORT_ACTIVE), IB_STATUS_BAD_VALUE);
    expect_status(n, SMP(SET, NODE_INFO, 0), IB_STATUS_BAD_ATTRIBUTE);
    expect_status(n, SMP(GET, LINEAR_TABLE, 0), IB_STATUS_BAD_ATTRIBUTE);
    expect_status(n, SMP(TRAP, NODE_INFO, 0), IB_STATUS_BAD_METHOD);
    expect_status(n, SMP(GET, PORT_INFO, 2), IB_STATUS_BAD_VALUE);
    expect_status(n, SMP(SET, PKEY_TABLE, 4), IB_STATUS_BAD_VALUE);
    expect_status(n, SMP(SET, GUID_INFO, 1), IB_STATUS_BAD_VALUE);
    expect_status(n, SMP(SET, LANE_ARBITRATION, 0), IB_STATUS_BAD_VALUE);
    mad.class_version++;
    expect_status(n, mad, IB_STATUS_BAD_VERSION);

    mad = own_setting(n, IB_PORT_ARMED);
    IFC_SET(ib_port, mad.data, sm_lid, 1);
    IFC_SET(ib_port, mad.data, lid, IB_FIRST_MULTICAST_LID);
    expect_status(n, mad, IB_STATUS_BAD_VALUE);
    g_assert_cmpuint(PORT_INFO(n->a, sm_lid), ==, 0);
    g_assert_cmpuint(PORT_INFO(n->a, state), ==, IB_PORT_INIT);
    eq_expect_none(&n->v->events);
}

static void test_alias_guid(Node *n)
{
    Qp qp = ready_qp(n, (QpOptions) { MLX5_QPC_ST_UD });
    uint8_t alias[GID_SIZE] = { 0xfe, 0x80, [15] = 9 };
    Route route = { OWN_LID, PEER_LID, .gid = alias };
    IbMad mad = SMP(SET, GUID_INFO, 0);

    bring_up(n, 0);
    deliver(n, datagram_to(qp.number), route);
    expect_dropped(&qp, "*no such QP at LID 8 and GID fe80::9");
    stq_be_p(mad.data + sizeof(uint64_t), 9);
    mad = ask_agent(n->a, mad);
    g_assert_cmphex(ldq_be_p(mad.data), ==, OWN_GUID);
    expect_port_event(n, VCX_PORT_EVENT_GUID);
    deliver(n, datagram_to(qp.number), route);
    cq_expect(&qp.recv_cq, VCX_CQE_RECEIVED);
}

static void test_only_smps_pass_in_init(Node *n)
{
    Qp qp = ready_qp(n, (QpOptions) { MLX5_QPC_ST_UD, .lid = PEER_LID });
    IbMad smp = directed(SMP(GET, NODE_INFO, 0), 0);
    Frame frame = mad_frame(&smp, (Route) { IB_PERMISSIVE_LID,
                                            IB_PERMISSIVE_LID });
    const IbFrameHeader *header = (IbFrameHeader *)frame.bytes;
    VcxCqe cqe;

    train(n);
    deliver(n, datagram_to(qp.number), (Route) { OWN_LID, PEER_LID });
    sq_post(&qp.sq, datagram_new(&qp, port_gid, PEER_QPN, QKEY));
    cq_expect(&qp.send_cq, VCX_CQE_SENT);
    g_assert_cmpuint(drop_count(n->a, "rx", "not-active"), ==, 1);
    g_assert_cmpuint(drop_count(n->a, "tx", "not-active"), ==, 1);

    wire_deliver(n->a, &frame);
    mad_receive(n, &n->smi, &cqe);
    g_assert_cmphex(be16_to_cpu(cqe.source_lid), ==, IB_PERMISSIVE_LID);
    mad_send(n, &smp, IB_PERMISSIVE_LID);
    frame = await_packet(n->a);
    g_assert_cmphex(header->lane_level, ==, 0xf0);
    g_assert_cmphex(be16_to_cpu(header->source_lid), ==, IB_PERMISSIVE_LID);
    g_assert_cmpmem(frame.bytes + MAD_OFFSET, sizeof(smp), &smp, sizeof(smp));
}

/* Otherwise any program could manage the subnet. */
static void test_qp0_takes_only_smps(Node *n)
{
    Qp qp = ready_qp(n, (QpOptions) { MLX5_QPC_ST_UD, .lid = OWN_LID });
    Route on_smp_lane = { OWN_LID, PEER_LID, IB_MANAGEMENT_LANE };

    bring_up(n, 0);
    sq_post(&qp.sq, datagram_new(&qp, port_gid, IB_SMI_QPN, QKEY));
    sq_post(&qp.sq, datagram_new(&qp, port_gid, n->smi.number, QKEY));
    deliver(n, datagram_to(IB_SMI_QPN), (Route) { OWN_LID, PEER_LID });
    deliver(n, datagram_to(qp.number), on_smp_lane);
    cq_expect_none(&n->smi.recv_cq);
    cq_expect_none(&qp.recv_cq);
    g_assert_cmpuint(PORT_PACKETS(n->a, received_errors), ==, 4);
}

/* Its frames could pose as any packet. */
static void test_no_ethernet_queue(Node *n)
{
    CMD_BEGIN(n->a, CREATE_SQ, create_sq);
    cmd_refused(n->a, VCX_STATUS_BAD_OPCODE, "*has no Ethernet port*");
}

static void test_datagram_addresses(Node *n)
{
    Qp qp = ready_qp(n, (QpOptions) {
        MLX5_QPC_ST_UD, .lid = PEER_LID, .path_bits = 7, .level = 9
    });
    Frame frame;
    VcxCqe cqe;

    bring_up(n, 2);
    sq_post(&qp.sq, datagram_new(&qp, port_gid, PEER_QPN, QKEY));
    frame = await_packet(n->a);
    g_assert_cmpmem(frame.bytes, ETHERNET_SIZE,
                    "\x02I\x09\x02\x00\x01\x02I\0\0\x00\x0b\x89\x15", 14);

    deliver(n, datagram_to(qp.number), (Route) { OWN_LID + 2, 5, .level = 11 });
    cqe = cq_expect(&qp.recv_cq, VCX_CQE_RECEIVED);
    g_assert_cmpuint(be16_to_cpu(cqe.source_lid), ==, 5);
    g_assert_cmpuint(cqe.path_bits, ==, 2);
    g_assert_cmphex(be32_to_cpu(cqe.source), ==, 11 << 24 | PEER_QPN);

    deliver(n, datagram_to(qp.number), (Route) { OWN_LID, 5, .gid = port_gid });
    cqe = cq_expect(&qp.recv_cq, VCX_CQE_RECEIVED);
    g_assert_true(FIELD_EX32(be32_to_cpu(cqe.source), VCX_CQE_SOURCE, GRH));
    deliver(n, datagram_to(qp.number), (Route) { OWN_LID + 4, 5 });
    expect_dropped(&qp, "*no such QP at LID 12*");
}

static void test_multicast(Node *n)
{
    Qp qp = ready_qp(n, (QpOptions) {
        MLX5_QPC_ST_UD, .lid = IB_FIRST_MULTICAST_LID, .has_grh = true
    });
    Route route = { IB_FIRST_MULTICAST_LID, PEER_LID, .gid = group_gid };

    bring_up(n, 0);
    qp_join_group(&qp, group_gid);
    deliver(n, datagram_to(ROCE_MULTICAST_QPN), route);
    cq_expect(&qp.recv_cq, VCX_CQE_RECEIVED);

    sq_post(&qp.sq, datagram_new(&qp, group_gid, ROCE_MULTICAST_QPN, QKEY));
    g_assert_cmphex(await_packet(n->a).bytes[0], ==, 0x03);
    cq_expect(&qp.recv_cq, VCX_CQE_RECEIVED);
}

static void test_partitions(Node *n)
{
    Qp qp = ready_qp(n, (QpOptions) {
        MLX5_QPC_ST_UD, .lid = PEER_LID, .pkey_index = 40
    });
    Route route = { OWN_LID, PEER_LID };
    Frame frame;

    bring_up(n, 0);
    set_pkey(n->a, 40, 0x0005);
    deliver(n, datagram_to(qp.number), route);
    expect_dropped(&qp, "*P_Key 0xffff does not match the QP's 0x0005");
    route.pkey = 0x0005;
    deliver(n, datagram_to(qp.number), route);
    expect_dropped(&qp, "*P_Key 0x0005 does not match*");
    g_assert_cmpuint(PORT_INFO(n->a, bad_pkeys), ==, 2);
    route.pkey = 0x8005;
    deliver(n, datagram_to(qp.number), route);
    cq_expect(&qp.recv_cq, VCX_CQE_RECEIVED);

    sq_post(&qp.sq, datagram_new(&qp, port_gid, PEER_QPN, QKEY));
    frame = await_packet(n->a);
    g_assert_cmphex(be16_to_cpu(((RoceBth *)&frame.bytes[BTH_OFFSET])->pkey),
                    ==, 0x0005);
}

static void test_qp1_is_in_every_partition(Node *n)
{
    Qp sender = ready_qp(n, (QpOptions) {
        MLX5_QPC_ST_UD, .lid = OWN_LID, .pkey_index = 3, .poses_as_gsi = true,
        .qkey = IB_GSI_QKEY,
    });
    IbMad mad = mad_new(0x07, IB_METHOD_GET, 0, 0);
    Frame frame = mad_frame(&mad, (Route) { OWN_LID, 1, .pkey = 0x8006 });
    Wqe wqe = datagram_new(&sender, port_gid, ROCE_GSI_QPN, IB_GSI_QKEY);
    VcxCqe cqe;

    bring_up(n, 0);
    set_pkey(n->a, 3, 0x8005);
    wire_deliver(n->a, &frame);
    expect_dropped(&n->gsi, "*P_Key 0x8006 matches none of the port's");
    wqe_add_inline(&wqe, &mad, sizeof(mad));
    sq_post(&sender.sq, wqe);
    mad_receive(n, &n->gsi, &cqe);
    g_assert_cmphex(be32_to_cpu(cqe.immediate), ==, 0x8005);
    g_assert_cmphex(be32_to_cpu(cqe.source), ==, ROCE_GSI_QPN);
}

static void test_connection_checks_its_peer(Node *n)
{
    Qp qp = ready_qp(n, (QpOptions) { MLX5_QPC_ST_RC, .lid = PEER_LID });
    Packet send = {
        .operation = ROCE_SEND_ONLY, .qpn = qp.number, .psn = FIRST_PSN
    };

    bring_up(n, 1);
    deliver(n, send, (Route) { OWN_LID, PEER_LID + 1 });
    expect_dropped(&qp, "*came from LID 2, but the QP is connected to LID 1");
    deliver(n, send, (Route) { OWN_LID + 1, PEER_LID });
    expect_dropped(&qp, "*went to LID 9, but the QP's path bits make LID 8");
    deliver(n, send, (Route) { OWN_LID, PEER_LID, .gid = port_gid });
    expect_dropped(&qp, "*only one end of the connection uses a GRH");
    deliver(n, send, (Route) { OWN_LID, PEER_LID });
    cq_expect(&qp.recv_cq, VCX_CQE_RECEIVED);
}

static void test_filter_by_lid(Node *n)
{
    g_autoptr(QDict) page = NULL;

    ready_qp(n, (QpOptions) { MLX5_QPC_ST_RC, .lid = OWN_LID });
    ready_qp(n, (QpOptions) { MLX5_QPC_ST_RC, .lid = PEER_LID });
    page = qtest_qmp_assert_success_ref(n->a->qts,
        "{ 'execute': 'query-vcx-page', 'arguments': { 'id': 'vcx0', "
        "'topic': 'qps', 'filter': %s } }", "peer.lid=" stringify(PEER_LID));
    g_assert_cmpuint(qlist_size(qdict_get_qlist(page, "rows")), ==, 1);
}

static bool write_succeeds(Node *n, QpOptions near, QpOptions far)
{
    Pair pair = { qp_new(n->v, near), qp_new(n->v, far) };
    Region from = region_new(n->a, 3000, ALL_RIGHTS);
    Region to = region_new(n->a, 3000, ALL_RIGHTS);
    VcxCqe cqe;

    qp_connect(&pair.near, port_gid, pair.far.number);
    qp_connect(&pair.far, port_gid, pair.near.number);
    post_rdma(&pair.near, VCX_WQE_WRITE, &from, to.key, to.start, to.length);
    wire_discard(n->a);
    if (!cq_poll(&pair.near.send_cq, &cqe)) {
        return false;
    }
    assert_same_bytes(&from, 0, &to, 0, to.length);
    return true;
}

/* WRITEs by loopback have a path of their own, which must be as strict. */
static void test_loopback(Node *n)
{
    QpOptions plain = { .lid = OWN_LID };
    QpOptions global = { .lid = OWN_LID, .has_grh = true };

    train(n);
    g_assert_false(write_succeeds(n, plain, plain));
    activate(n->a, OWN_LID, 1);
    set_pkey(n->a, 1, 0x8001);
    g_assert_true(write_succeeds(n, plain, plain));
    g_assert_true(write_succeeds(n, global, global));
    g_assert_true(write_succeeds(n, (QpOptions) { .lid = OWN_LID + 1 },
                                 (QpOptions) { .lid = OWN_LID,
                                               .path_bits = 1 }));
    g_assert_false(write_succeeds(n, plain, global));
    g_assert_false(write_succeeds(n, plain, (QpOptions) { .lid = PEER_LID }));
    g_assert_false(write_succeeds(n, plain, (QpOptions) { .lid = OWN_LID,
                                                          .pkey_index = 1 }));
}

/* Two initiators with one QP number differ only in their LIDs. */
static void test_dc_peers(Node *n)
{
    WorkQueue srq = rmp_new(n->a, VCX_PAGE_SHIFT, 0);
    Qp dct = dct_new(n->v, (QpOptions) { .srq = srq.number });

    bring_up(n, 0);
    for (uint16_t lid = 1; lid <= 2; lid++) {
        Packet packet = dc_request(ROCE_SEND_ONLY, dct.number, PEER_QPN, 1, 0);
        Frame ack;

        rq_post(&srq, n->a->dma_key, n->inboxes[0], 8);
        packet.ack_request = true;
        deliver(n, packet, (Route) { OWN_LID, lid });
        cq_expect(&dct.recv_cq, VCX_CQE_RECEIVED);
        ack = await_packet(n->a);
        g_assert_cmpuint(be16_to_cpu(((IbFrameHeader *)ack.bytes)->target_lid),
                         ==, lid);
    }
}

static uint64_t packets_received(Node *n, uint8_t method)
{
    IbMad mad = mad_new(IB_CLASS_PERFORMANCE, method, IB_ATTR_WIDE_COUNTERS, 0);
    Frame frame;

    IFC_SET(ib_wide_counters, mad.data, select, UINT8_MAX);
    frame = mad_frame(&mad, (Route) { OWN_LID, PEER_LID });
    wire_deliver(n->a, &frame);
    frame = await_packet(n->a);
    memcpy(&mad, frame.bytes + MAD_OFFSET, sizeof(mad));
    g_assert_cmphex(mad_status(&mad), ==, IB_STATUS_OK);
    return IFC_GET(ib_wide_counters, mad.data, received_packets);
}

static void test_counters(Node *n)
{
    Qp qp = ready_qp(n, (QpOptions) { MLX5_QPC_ST_UD });
    uint8_t *ppcnt;

    bring_up(n, 0);
    deliver(n, datagram_to(qp.number), (Route) { OWN_LID, PEER_LID });
    g_assert_cmpuint(packets_received(n, IB_METHOD_GET), ==, 1);
    g_assert_cmpuint(packets_received(n, IB_METHOD_SET), ==, 0);
    g_assert_cmpuint(PORT_PACKETS(n->a, received_ib_unicast), ==, 0);
    cq_expect_none(&n->gsi.recv_cq);

    greet(n, 0, 0);
    expect_port_event(n, VCX_PORT_EVENT_DOWN);
    ppcnt = register_begin(n->a, VCX_REG_PPCNT, IFC_SIZE(ppcnt_reg), false);
    IFC_SET(ppcnt_reg, ppcnt, grp, VCX_PPCNT_INFINIBAND);
    cmd_run(n->a);
    ppcnt = IFC_ADDR(access_register_out, n->a->out, register_data);
    g_assert_cmpuint(IFC_GET(ib_port_cntrs_grp_data_layout,
                             IFC_ADDR(ppcnt_reg, ppcnt, counter_set),
                             link_downed_counter), ==, 1);
}

static void expect_capability_trap(Node *n, uint32_t capabilities)
{
    Frame frame = await_packet(n->a);
    const IbMad *trap = (IbMad *)(frame.bytes + MAD_OFFSET);

    g_assert_cmphex(PORT_INFO(n->a, capabilities), ==, capabilities);
    g_assert_cmphex(trap->method, ==, IB_METHOD_TRAP);
    g_assert_cmpuint(IFC_GET(ib_notice, trap->data, trap), ==, 144);
    g_assert_cmpuint(IFC_GET(ib_notice, trap->data, port_lid), ==, OWN_LID);
    g_assert_cmphex(IFC_GET(ib_notice, trap->data, capabilities), ==,
                    capabilities);
}

static void test_capabilities(Node *n)
{
    uint32_t own = PORT_INFO(n->a, capabilities);
    uint8_t *pcap;

    bring_up(n, 0);
    pcap = register_begin(n->a, VCX_REG_PCAP, IFC_SIZE(pcap_reg), true);
    IFC_SET(pcap_reg, pcap, port_capability_mask[0], IB_CAN_MANAGE_SUBNET);
    cmd_run(n->a);
    expect_capability_trap(n, own | IB_CAN_MANAGE_SUBNET);
    CMD_BEGIN(n->a, QUERY_HCA_VPORT_GID, query_hca_vport_gid);
    cmd_refused(n->a, VCX_STATUS_BAD_OPCODE, "*no virtual InfiniBand ports*");
}

static void begin_capability_change(Adapter *a, uint32_t mask)
{
    CMD_BEGIN(a, MODIFY_HCA_VPORT_CONTEXT, modify_hca_vport_context);
    CMD_SET(a, modify_hca_vport_context, hca_vport_context.cap_mask1, ~0u);
    CMD_SET(a, modify_hca_vport_context,
            hca_vport_context.cap_mask1_field_select, mask);
}

static void test_vport_commands(Adapter *a)
{
    Verbs v = verbs_open(a);
    Node n = node_open(&v);
    uint32_t own = PORT_INFO(a, capabilities);

    bring_up(&n, 0);
    CMD_BEGIN(a, QUERY_HCA_VPORT_CONTEXT, query_hca_vport_context);
    cmd_run(a);
    g_assert_cmpuint(CMD_GET(a, query_hca_vport_context, hca_vport_context.lid),
                     ==, OWN_LID);
    CMD_BEGIN(a, QUERY_HCA_VPORT_GID, query_hca_vport_gid);
    cmd_run(a);
    g_assert_cmpmem(IFC_ADDR(query_hca_vport_gid_out, a->out, gid), GID_SIZE,
                    port_gid, GID_SIZE);
    CMD_SET(a, query_hca_vport_gid, gid_index, 8);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "*gid_index*");

    begin_capability_change(a, IB_CAN_TRAP);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "*MODIFY_HCA_VPORT_CONTEXT*");
    begin_capability_change(a, IB_CAN_MANAGE_SUBNET);
    cmd_run(a);
    expect_capability_trap(&n, own | IB_CAN_MANAGE_SUBNET);
}

static void test_link_layer_is_fixed(Adapter *a)
{
    expect_error(qtest_qmp_assert_failure_ref(
        a->qts, "{ 'execute': 'qom-set', 'arguments': { 'path': 'vcx0', "
        "'property': 'link', 'value': 'ib' } }"), "*after it was realized*");
}

static void run_case(const void *test)
{
    Adapter a;
    Verbs v;
    Node node;

    adapter_start(&a, "link=ib", true);
    adapter_bring_up(&a);
    v = verbs_open(&a);
    node = node_open(&v);
    ((NodeTest *)test)(&node);
    adapter_stop(&a);
}

static void add(const char *name, NodeTest *test)
{
    qtest_add_data_func(name, test, run_case);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add("infiniband/identity", test_identity);
    add_adapter_test("infiniband/ethernet", test_ethernet_has_no_agent, NULL);
    add_adapter_test("infiniband/fixed-link-layer", test_link_layer_is_fixed,
                     NULL);
    add("infiniband/link/peer", test_link_follows_the_peer);
    add("infiniband/link/fault", test_link_fault);
    add("infiniband/link/qp0", test_link_needs_qp0);
    add_adapter_test("infiniband/link/probe", test_link_waits_for_the_probe,
                     "link=ib");
    add("infiniband/link/disabled", test_disabled_port);
    add("infiniband/agent/events", test_events);
    add("infiniband/agent/bad-requests", test_bad_requests_change_nothing);
    add("infiniband/agent/alias-guid", test_alias_guid);
    add("infiniband/agent/counters", test_counters);
    add("infiniband/agent/capabilities", test_capabilities);
    add_adapter_test("infiniband/agent/vport", test_vport_commands,
                     "link=ib,ib-virt=on");
    add("infiniband/init", test_only_smps_pass_in_init);
    add("infiniband/qp0", test_qp0_takes_only_smps);
    add("infiniband/no-ethernet-queue", test_no_ethernet_queue);
    add("infiniband/datagrams", test_datagram_addresses);
    add("infiniband/multicast", test_multicast);
    add("infiniband/partitions", test_partitions);
    add("infiniband/qp1", test_qp1_is_in_every_partition);
    add("infiniband/connection", test_connection_checks_its_peer);
    add("infiniband/filter", test_filter_by_lid);
    add("infiniband/loopback", test_loopback);
    add("infiniband/dc", test_dc_peers);
    return g_test_run();
}
