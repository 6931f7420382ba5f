/*
 * QTest testcases for vcx: the fabric's InfiniBand switch, between two adapters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/fabric.h"
#include "driver/migration.h"
#include "driver/subnet.h"

#define PROPERTIES(number) "link=ib,mac=52:54:00:00:00:0" #number
#define FAR_PORT    7
#define FAR_LID     2
#define GROUP_LID   (IB_FIRST_MULTICAST_LID + 33)

static const uint8_t group_gid[GID_SIZE] = { 0xff, 0x12, [15] = 1 };

typedef struct Host {
    Adapter a;
    Verbs v;
    Node node;
} Host;

/* The near one has port 1 and LID 1, so it gets the traps. */
typedef struct Subnet {
    Fabric fabric;
    Host hosts[2];
    Node *near;
    Node *far;
} Subnet;

typedef void SubnetTest(Subnet *s);

static Node *host_start(Host *host, char *properties, uint16_t lid)
{
    adapter_start(&host->a, properties, false);
    adapter_bring_up(&host->a);
    host->v = verbs_open(&host->a);
    host->node = node_open(&host->v);
    join_subnet(&host->node, lid);
    g_free(properties);
    return &host->node;
}

static void expect_trap(Subnet *s)
{
    VcxCqe cqe;
    IbMad trap;

    step_clock(s->near->a, LINK_TICK_NS);
    trap = mad_receive(s->near, &s->near->smi, &cqe);
    g_assert_cmpuint(be16_to_cpu(cqe.source_lid), ==, SWITCH_LID);
    g_assert_cmpuint(IFC_GET(ib_notice, trap.data, trap), ==, 128);
    g_assert_cmpuint(IFC_GET(ib_notice, trap.data, switch_lid), ==, SWITCH_LID);
}

static unsigned far_state(Subnet *s)
{
    IbMad info = ask_switch(s->near, SMP(GET, PORT_INFO, FAR_PORT));

    return IFC_GET(ib_port, info.data, state);
}

static bool has_port_changed(Subnet *s)
{
    IbMad info = ask_switch(s->near, SMP(GET, SWITCH_INFO, 0));

    return IFC_GET(ib_switch, info.data, port_changed);
}

static void expect_connection(Subnet *s)
{
    Qp near = qp_new(s->near->v, (QpOptions) { .lid = FAR_LID });
    Qp far = qp_new(s->far->v, (QpOptions) { .lid = 1 });
    Region from = region_new(s->near->a, 5000, ALL_RIGHTS);
    Region to = region_new(s->far->a, 5000, ALL_RIGHTS);

    qp_connect(&near, group_gid, far.number);
    qp_connect(&far, group_gid, near.number);
    post_rdma(&near, VCX_WQE_WRITE, &from, to.key, to.start, to.length);
    cq_expect(&near.send_cq, VCX_CQE_SENT);
    assert_same_bytes(&from, 0, &to, 0, to.length);
}

static void test_identity(Subnet *s)
{
    IbMad info = mad_exchange(s->far, SMP(GET, NODE_INFO, 0), SWITCH_LID);

    g_assert_cmpuint(IFC_GET(ib_node, info.data, type), ==, IB_NODE_SWITCH);
    g_assert_cmpuint(IFC_GET(ib_node, info.data, ports), ==, 32);
    g_assert_cmpuint(IFC_GET(ib_node, info.data, arrival_port), ==, FAR_PORT);
    info = mad_exchange(s->far, SMP(GET, PORT_INFO, 33), SWITCH_LID);
    g_assert_cmphex(mad_status(&info), ==, IB_STATUS_BAD_VALUE);
}

static void test_directed_route(Subnet *s)
{
    IbMad mad = directed(SMP(GET, NODE_INFO, 0), FAR_PORT);

    mad_send(s->near, &mad, IB_PERMISSIVE_LID);
    mad = mad_receive(s->far, &s->far->smi, NULL);
    g_assert_cmpuint(mad.hop_pointer, ==, 2);
    g_assert_cmpuint(mad.return_path[1], ==, 1);

    mad = ask_agent(s->far->a, mad);
    mad_send(s->far, &mad, IB_PERMISSIVE_LID);
    mad = mad_receive(s->near, &s->near->smi, NULL);
    g_assert_cmpuint(mad.hop_pointer, ==, 1);
    g_assert_cmphex(IFC_GET(ib_node, mad.data, guid), ==, 0x5254000300000007);
}

/* As from "smpquery --combined": by LID to the switch, and directed after. */
static void test_combined_route(Subnet *s)
{
    IbMad mad = directed(SMP(GET, NODE_INFO, 0), 0);

    mad.source_lid = cpu_to_be16(1);
    mad.hop_pointer = 0;
    mad.initial_path[1] = FAR_PORT;
    mad_send(s->near, &mad, SWITCH_LID);
    mad = ask_agent(s->far->a, mad_receive(s->far, &s->far->smi, NULL));
    mad_send(s->far, &mad, IB_PERMISSIVE_LID);
    mad = mad_receive(s->near, &s->near->smi, NULL);
    g_assert_cmpuint(mad.hop_pointer, ==, 0);
}

static uint64_t relay_errors(Subnet *s, uint8_t method)
{
    IbMad mad = mad_new(IB_CLASS_PERFORMANCE, method, IB_ATTR_COUNTERS, 0);

    IFC_SET(ib_counters, mad.data, port, 1);
    IFC_SET(ib_counters, mad.data, select, UINT16_MAX);
    mad = mad_exchange(s->far, mad, SWITCH_LID);
    g_assert_cmphex(mad_status(&mad), ==, IB_STATUS_OK);
    return IFC_GET(ib_counters, mad.data, relay_errors);
}

static void test_no_route(Subnet *s)
{
    IbMad to_empty_port = directed(SMP(GET, NODE_INFO, 0), 5);
    IbMad too_far = directed(SMP(GET, NODE_INFO, 0), FAR_PORT);
    IbMad by_lid = SMP(GET, NODE_INFO, 0);

    expect_connection(s);
    too_far.hop_count = IB_MAX_HOPS + 1;
    mad_send(s->near, &to_empty_port, IB_PERMISSIVE_LID);
    mad_send(s->near, &too_far, IB_PERMISSIVE_LID);
    switch_set_route(s->near, SWITCH_LID + 1, FAR_PORT);
    mad_send(s->near, &by_lid, SWITCH_LID + 1);
    switch_set_route(s->near, 3, NO_ROUTE);
    mad_send(s->near, &by_lid, 3);

    g_assert_cmpuint(drop_count(s->near->a, "tx", "no-route"), ==, 4);
    g_assert_cmpuint(relay_errors(s, IB_METHOD_GET), ==, 4);
    g_assert_cmpuint(relay_errors(s, IB_METHOD_SET), ==, 0);
    cq_expect_none(&s->far->smi.recv_cq);
}

static void test_smp_on_a_data_lane(Subnet *s)
{
    Qp qp = qp_new(s->near->v, (QpOptions) {
        MLX5_QPC_ST_UD, .lid = SWITCH_LID, .qkey = IB_GSI_QKEY
    });
    IbMad wipe = SMP(SET, LINEAR_TABLE, 0);

    qp_connect(&qp, group_gid, 0);
    for (uint32_t qpn = IB_SMI_QPN; qpn <= ROCE_GSI_QPN; qpn++) {
        Wqe wqe = datagram_new(&qp, group_gid, qpn, IB_GSI_QKEY);

        wqe_add_inline(&wqe, &wipe, sizeof(wipe));
        sq_post(&qp.sq, wqe);
        cq_expect(&qp.send_cq, VCX_CQE_SENT);
    }
    g_assert_cmpuint(drop_count(s->near->a, "tx", "no-route"), ==, 2);
    expect_connection(s);
}

static void test_multicast(Subnet *s)
{
    QpOptions options = { MLX5_QPC_ST_UD, .lid = GROUP_LID, .has_grh = true };
    Qp from = qp_new(s->near->v, options), to = qp_new(s->far->v, options);
    IbMad set = SMP(SET, MULTICAST_TABLE, 1);
    Wqe wqe = datagram_new(&from, group_gid, ROCE_MULTICAST_QPN, QKEY);

    qp_connect(&from, group_gid, 0);
    qp_connect(&to, group_gid, 0);
    qp_join_group(&to, group_gid);
    rq_post(&to.rq, s->far->a->dma_key, s->far->inboxes[0], ROCE_GRH_SIZE);
    sq_post(&from.sq, wqe);
    cq_expect(&from.send_cq, VCX_CQE_SENT);

    stw_be_p(set.data + sizeof(uint16_t), BIT(1) | BIT(FAR_PORT));
    ask_switch(s->near, set);
    sq_post(&from.sq, wqe);
    cq_expect(&to.recv_cq, VCX_CQE_RECEIVED);
    g_assert_cmpuint(PORT_PACKETS(s->far->a, received_ib_multicast), ==, 1);
    g_assert_cmpuint(PORT_PACKETS(s->near->a, received_ib_multicast), ==, 0);
}

static void test_link_fault(Subnet *s)
{
    g_assert_false(has_port_changed(s));
    add_fault(s->far->a->qts, "link");
    expect_port_event(s->far, VCX_PORT_EVENT_DOWN);
    expect_trap(s);
    g_assert_cmpuint(far_state(s), ==, IB_PORT_DOWN);
    g_assert_true(has_port_changed(s));

    clear_faults(s->far->a->qts);
    expect_port_event(s->far, VCX_PORT_EVENT_INIT);
    expect_trap(s);
    g_assert_cmpuint(far_state(s), ==, IB_PORT_INIT);
    join_subnet(s->far, FAR_LID);
    expect_connection(s);
}

static void set_far_physical_state(Subnet *s, unsigned state)
{
    IbMad set = port_setting(ask_switch(s->near, SMP(GET, PORT_INFO, FAR_PORT)),
                             0);

    IFC_SET(ib_port, set.data, physical_state, state);
    ask_switch(s->near, set);
}

static void test_disabled_port(Subnet *s)
{
    set_far_physical_state(s, IB_PHYSICAL_DISABLED);
    expect_trap(s);
    step_clock(s->far->a, LINK_TICK_NS);
    expect_port_event(s->far, VCX_PORT_EVENT_DOWN);
    step_clock(s->far->a, LINK_TICK_NS);
    g_assert_cmpuint(PORT_INFO(s->far->a, state), ==, IB_PORT_DOWN);

    set_far_physical_state(s, IB_PHYSICAL_POLLING);
    step_clock(s->far->a, LINK_TICK_NS);
    expect_port_event(s->far, VCX_PORT_EVENT_INIT);
}

static void test_trap_waits_for_a_route(Subnet *s)
{
    switch_set_route(s->near, 1, NO_ROUTE);
    switch_set_state(s->near, FAR_PORT, IB_PORT_DOWN);
    step_clock(s->near->a, LINK_TICK_NS);
    switch_set_route(s->near, 1, 1);
    expect_trap(s);
}

/* As after a return to a snapshot from before the manager had come. */
static void test_adapter_falls_behind(Subnet *s)
{
    add_fault(s->far->a->qts, "link");
    expect_port_event(s->far, VCX_PORT_EVENT_DOWN);
    clear_faults(s->far->a->qts);
    expect_port_event(s->far, VCX_PORT_EVENT_INIT);
    expect_trap(s);
    switch_set_state(s->near, FAR_PORT, IB_PORT_ARMED);

    g_assert_true(state_reload(s->far->a));
    step_clock(s->far->a, 1);
    expect_port_event(s->far, VCX_PORT_EVENT_DOWN);
    expect_port_event(s->far, VCX_PORT_EVENT_INIT);
    expect_trap(s);
    g_assert_cmpuint(far_state(s), ==, IB_PORT_INIT);
}

static void test_killed_node(Subnet *s)
{
    qtest_kill_qemu(s->far->a->qts);
    expect_trap(s);
    g_assert_cmpuint(far_state(s), ==, IB_PORT_DOWN);
}

static void test_migration_keeps_the_link(Subnet *s)
{
    g_autofree char *properties = fabric_properties(&s->fabric, PROPERTIES(7));
    Destination to = destination_start(properties);

    migrate_live(s->far->a, &to);
    g_assert_true(migration_succeeds(s->far->a->qts));
    g_assert_true(migration_succeeds(to.qts));
    adapter_follow(s->far->a, &to);
    step_clock(s->far->a, 1);
    expect_connection(s);
    destination_stop(&to);

    step_clock(s->near->a, LINK_TICK_NS);
    g_assert_false(has_port_changed(s));
    expect_connection(s);
    eq_expect_none(&s->far->v->events);
}

static void run_case(const void *test)
{
    Subnet s = { };

    s.near = host_start(&s.hosts[0], fabric_create(&s.fabric, PROPERTIES(1)),
                        1);
    s.far = host_start(&s.hosts[1], fabric_properties(&s.fabric, PROPERTIES(7)),
                       FAR_LID);
    expect_trap(&s);
    ((SubnetTest *)test)(&s);
    adapter_stop(s.near->a);
    adapter_stop(s.far->a);
    fabric_destroy(&s.fabric);
}

static void add(const char *name, SubnetTest *test)
{
    qtest_add_data_func(name, test, run_case);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add("subnet/identity", test_identity);
    add("subnet/directed-route", test_directed_route);
    add("subnet/combined-route", test_combined_route);
    add("subnet/no-route", test_no_route);
    add("subnet/smp-on-a-data-lane", test_smp_on_a_data_lane);
    add("subnet/multicast", test_multicast);
    add("subnet/link-fault", test_link_fault);
    add("subnet/disabled-port", test_disabled_port);
    add("subnet/late-trap", test_trap_waits_for_a_route);
    add("subnet/adapter-falls-behind", test_adapter_falls_behind);
    add("subnet/killed-node", test_killed_node);
    add("subnet/migration", test_migration_keeps_the_link);
    return g_test_run();
}
