/*
 * A libqos driver for vcx: an InfiniBand port, and enough of a subnet manager
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "subnet.h"

#define INBOX_SIZE      (ROCE_GRH_SIZE + IB_MAD_SIZE)
#define GRH_TARGET      (ETHERNET_SIZE + IPV6_SIZE - GID_SIZE)

/* The fabric works in the main loop, which the fuzzer has to run itself. */
static void let_fabric_work(Adapter *a)
{
    if (a->in_process) {
        a->in_process->run_main_loop(a->qts);
    }
}

static void post_inbox(Node *node, Qp *qp)
{
    rq_post(&qp->rq, node->a->dma_key, node->inboxes[qp == &node->gsi],
            INBOX_SIZE);
}

static void open_special(Node *node, Qp *qp, uint8_t service)
{
    *qp = qp_new(node->v, (QpOptions) { service, .qkey = IB_GSI_QKEY });
    node->inboxes[qp == &node->gsi] = guest_zalloc(node->a, INBOX_SIZE);
    qp_connect(qp, own_gids[GID_V1], 0);
    post_inbox(node, qp);
}

Node node_probe(Verbs *v)
{
    Node node = { v->adapter, v };

    open_special(&node, &node.gsi, MLX5_QPC_ST_QP1);
    open_special(&node, &node.smi, MLX5_QPC_ST_QP0);
    return node;
}

Node node_open(Verbs *v)
{
    Node node = node_probe(v);

    step_clock(node.a, SETTLING_NS);
    let_fabric_work(node.a);
    return node;
}

IbMad mad_new(uint8_t class, uint8_t method, uint16_t attribute,
              uint32_t modifier)
{
    return (IbMad) {
        .base_version = IB_MAD_VERSION,
        .class = class,
        .class_version = IB_MAD_VERSION,
        .method = method,
        .transaction = cpu_to_be64(0x1122334455667788),
        .attribute = cpu_to_be16(attribute),
        .modifier = cpu_to_be32(modifier),
    };
}

/* The kernel has taken the first step by the time that it posts an SMP. */
IbMad directed(IbMad mad, unsigned port)
{
    mad.class = IB_CLASS_DIRECTED;
    mad.source_lid = mad.target_lid = cpu_to_be16(IB_PERMISSIVE_LID);
    mad.hop_pointer = 1;
    mad.hop_count = port ? 2 : 1;
    mad.initial_path[1] = 1;
    mad.initial_path[2] = port;
    return mad;
}

IbStatus mad_status(const IbMad *mad)
{
    g_assert_cmphex(mad->method, ==, IB_METHOD_GET_RESPONSE);
    return be16_to_cpu(mad->status) & ~IB_STATUS_RETURNING;
}

void begin_mad_ifc(Adapter *a, const IbMad *mad)
{
    CMD_BEGIN(a, MAD_IFC, mad_ifc);
    CMD_SET(a, mad_ifc, port, 1);
    memcpy(CMD_ADDR(a, mad_ifc, mad), mad, sizeof(*mad));
}

IbMad ask_agent(Adapter *a, IbMad mad)
{
    size_t usual = a->answer_size;

    begin_mad_ifc(a, &mad);
    a->answer_size = IFC_SIZE(mad_ifc_out);
    cmd_run(a);
    a->answer_size = usual;
    memcpy(&mad, IFC_ADDR(mad_ifc_out, a->out, response_mad_packet),
           sizeof(mad));
    return mad;
}

uint64_t port_info(Adapter *a, IfcField field)
{
    IbMad answer = ask_agent(a, SMP(GET, PORT_INFO, 1));

    return ifc_get(answer.data, field);
}

IbMad port_setting(IbMad answer, IbPortState state)
{
    IbMad set = SMP(SET, PORT_INFO, be32_to_cpu(answer.modifier));

    memcpy(set.data, answer.data, sizeof(set.data));
    IFC_SET(ib_port, set.data, state, state);
    IFC_SET(ib_port, set.data, physical_state, 0);
    return set;
}

static void expect_success(IbMad answer)
{
    g_assert_cmphex(mad_status(&answer), ==, IB_STATUS_OK);
}

void activate(Adapter *a, uint16_t lid, unsigned lmc)
{
    IbMad set = port_setting(ask_agent(a, SMP(GET, PORT_INFO, 1)),
                             IB_PORT_ARMED);

    IFC_SET(ib_port, set.data, lid, lid);
    IFC_SET(ib_port, set.data, lmc, lmc);
    IFC_SET(ib_port, set.data, sm_lid, 1);
    expect_success(ask_agent(a, set));
    expect_success(ask_agent(a, port_setting(set, IB_PORT_ACTIVE)));
}

void set_pkey(Adapter *a, unsigned index, uint16_t pkey)
{
    unsigned per_block = IB_SMP_DATA_SIZE / sizeof(pkey);
    IbMad mad = ask_agent(a, SMP(GET, PKEY_TABLE, index / per_block));

    mad.method = IB_METHOD_SET;
    stw_be_p(mad.data + index % per_block * sizeof(pkey), pkey);
    expect_success(ask_agent(a, mad));
}

void expect_port_event(Node *node, VcxPortEvent event)
{
    VcxEqe eqe = eq_expect(&node->v->events,
                           MLX5_EVENT_TYPE_CODING_PORT_STATE_CHANGE);

    g_assert_cmpuint(eqe.subtype, ==, event);
}

void ignore_events(Node *node)
{
    VcxEqe eqe;

    while (eq_poll(&node->v->events, &eqe)) {
        eq_update(&node->v->events, false);
    }
}

static bool is_smp(const IbMad *mad)
{
    return mad->class == IB_CLASS_LID_ROUTED || mad->class == IB_CLASS_DIRECTED;
}

void mad_send(Node *node, const IbMad *mad, uint16_t lid)
{
    Qp *qp = is_smp(mad) ? &node->smi : &node->gsi;
    Wqe wqe;

    qp->options.lid = lid;
    wqe = datagram_new(qp, own_gids[GID_V1], !is_smp(mad), IB_GSI_QKEY);
    wqe_add_inline(&wqe, mad, sizeof(*mad));
    sq_post(&qp->sq, wqe);
    let_fabric_work(node->a);
    cq_expect(&qp->send_cq, VCX_CQE_SENT);
}

IbMad mad_receive(Node *node, Qp *qp, VcxCqe *cqe)
{
    VcxCqe received = cq_expect(&qp->recv_cq, VCX_CQE_RECEIVED);
    IbMad mad;

    g_assert_cmpuint(be32_to_cpu(received.byte_count), ==, INBOX_SIZE);
    qtest_memread(node->a->qts, node->inboxes[qp == &node->gsi] + ROCE_GRH_SIZE,
                  &mad, sizeof(mad));
    post_inbox(node, qp);
    if (cqe) {
        *cqe = received;
    }
    return mad;
}

IbMad mad_exchange(Node *node, IbMad mad, uint16_t lid)
{
    mad_send(node, &mad, lid);
    return mad_receive(node, is_smp(&mad) ? &node->smi : &node->gsi, NULL);
}

IbMad ask_switch(Node *node, IbMad mad)
{
    mad = mad_exchange(node, directed(mad, 0), IB_PERMISSIVE_LID);
    expect_success(mad);
    return mad;
}

/* Returns a Set that would change nothing. */
static IbMad read_for_update(Node *node, uint16_t attribute, uint32_t modifier)
{
    IbMad set = mad_new(IB_CLASS_DIRECTED, IB_METHOD_SET, attribute, modifier);
    IbMad get = mad_new(IB_CLASS_DIRECTED, IB_METHOD_GET, attribute, modifier);

    get = ask_switch(node, get);
    memcpy(set.data, get.data, sizeof(set.data));
    return set;
}

void switch_set_state(Node *node, unsigned port, IbPortState state)
{
    ask_switch(node, port_setting(read_for_update(node, IB_ATTR_PORT_INFO,
                                                  port), state));
}

void switch_set_route(Node *node, uint16_t lid, uint8_t port)
{
    IbMad set = read_for_update(node, IB_ATTR_LINEAR_TABLE,
                                lid / IB_SMP_DATA_SIZE);

    set.data[lid % IB_SMP_DATA_SIZE] = port;
    ask_switch(node, set);
}

void join_subnet(Node *node, uint16_t lid)
{
    IbMad set;
    unsigned port;

    WAIT_UNTIL(PORT_INFO(node->a, state) == IB_PORT_INIT);
    set = port_setting(read_for_update(node, IB_ATTR_PORT_INFO, 0), 0);
    port = IFC_GET(ib_port, set.data, arrival_port);
    IFC_SET(ib_port, set.data, lid, SWITCH_LID);
    IFC_SET(ib_port, set.data, sm_lid, 1);
    ask_switch(node, set);

    set = SMP(SET, SWITCH_INFO, 0);
    IFC_SET(ib_switch, set.data, linear_top, SWITCH_LID);
    IFC_SET(ib_switch, set.data, port_changed, true);
    ask_switch(node, set);
    switch_set_route(node, lid, port);
    activate(node->a, lid, 0);
    switch_set_state(node, port, IB_PORT_ARMED);
    switch_set_state(node, port, IB_PORT_ACTIVE);
    ignore_events(node);
}

Frame greeting_frame(uint32_t epoch, uint32_t echo)
{
    IbGreeting greeting = {
        IB_GREETING_TARGET, PEER_MAC, cpu_to_be16(IB_GREETING_ETHERTYPE),
        cpu_to_be32(epoch), cpu_to_be32(echo),
    };
    Frame frame = { };

    frame_put(&frame, &greeting, sizeof(greeting));
    return frame;
}

Frame routed_frame(Packet packet, Route route)
{
    bool is_multicast = route.target >= IB_FIRST_MULTICAST_LID &&
                        route.target != IB_PERMISSIVE_LID;
    IbFrameHeader header = {
        cpu_to_be16(is_multicast ? IB_FRAME_MULTICAST_TAG : IB_FRAME_TAG),
        route.lane << 4 | route.level, route.gid ? IB_NEXT_GRH : IB_NEXT_BTH,
        cpu_to_be16(route.target), cpu_to_be16(IB_FRAME_TAG), 0,
        cpu_to_be16(route.source), cpu_to_be16(ROCE_V1_ETHERTYPE),
    };
    Frame frame;

    packet.gid = GID_V1;
    frame = packet_frame(&packet);
    memcpy(frame.bytes, &header, sizeof(header));
    if (route.gid) {
        memcpy(frame.bytes + GRH_TARGET, route.gid, GID_SIZE);
    }
    stw_be_p(frame.bytes + ETHERNET_SIZE + IPV6_SIZE + offsetof(RoceBth, pkey),
             route.pkey ?: ROCE_DEFAULT_PKEY);
    frame_seal(&frame, GID_V1);
    return frame;
}

Frame mad_frame(const IbMad *mad, Route route)
{
    Packet packet = {
        .service = ROCE_UD, .operation = ROCE_SEND_ONLY, .qpn = !is_smp(mad),
    };

    route.lane = is_smp(mad) ? IB_MANAGEMENT_LANE : 0;
    frame_put_number(&packet.rest, IB_GSI_QKEY, 4);
    frame_put_number(&packet.rest, packet.qpn, 4);
    frame_put(&packet.rest, mad, sizeof(*mad));
    return routed_frame(packet, route);
}
