/*
 * vcx: virtual functions and the e-switch
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/card.h"
#include "driver/ethernet.h"

#define VFS 2
#define VLAN_TAG "\x81\x00\x00\x05"

/* A function that receives every Ethernet frame that comes its way. */
typedef struct Station {
    Adapter *a;
    Nic nic;
    EthQueue sq;
    EthQueue rq;
} Station;

/* Stations have the numbers of their vports. */
typedef struct Card {
    Adapter *pf;
    Adapter vfs[VFS];
    Station stations[1 + VFS];
    uint32_t fdb;
} Card;

static void station_open(Station *station, Adapter *a)
{
    *station = (Station) { a, nic_open(a) };
    station->sq = sq_new(&station->nic);
    station->rq = rq_new(&station->nic);
    post_buffer(a, &station->rq, RECEIVE_BUFFER_SIZE);
    steer_all_to(a, direct_tir(&station->nic, &station->rq));
}

/* The FDB takes a UDP port for the number of a vport, and floods the rest. */
static Card *card_new(Adapter *pf)
{
    Card *card = g_new0(Card, 1);

    card->pf = pf;
    set_vf_count(pf, VFS);
    station_open(&card->stations[0], pf);
    for (unsigned i = 0; i < VFS; i++) {
        permit_vf(pf, i, true);
        vf_attach(&card->vfs[i], pf, i);
        adapter_bring_up(&card->vfs[i]);
        station_open(&card->stations[1 + i], &card->vfs[i]);
    }
    card->fdb = root_new(pf, TABLE_FDB, 0);
    for (unsigned i = 0; i <= VFS; i++) {
        add_rule(pf, card->fdb,
                 (Rule) { 10 + i, MATCH(udp_dport), i, TO_VPORTS(i) });
    }
    add_rule(pf, card->fdb, (Rule) { 20, TO_VPORTS(0, 1, 2, UPLINK) });
    return card;
}

static void card_free(Card *card)
{
    for (unsigned i = 0; i < VFS; i++) {
        function_detach(&card->vfs[i]);
    }
    g_free(card);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Card, card_free)

static Frame frame_for(uint16_t vport)
{
    static const char text[] = "enough to need no padding";

    return flow_frame(&(Flow) { .protocol = IPPROTO_UDP, .port = vport }, text,
                      sizeof(text));
}

static void send_from(Card *card, unsigned vport, const Frame *frame)
{
    sq_send(card->stations[vport].a, &card->stations[vport].sq, frame);
}

/* @receivers has a bit for each vport. */
static void expect_at(Card *card, unsigned receivers, const Frame *frame)
{
    for (unsigned i = 0; i <= VFS; i++) {
        Station *station = &card->stations[i];

        if (receivers & BIT(i)) {
            rq_expect(station->a, &station->rq, frame);
        }
        cq_expect_none(&station->rq.cq);
    }
}

static void expect_vf_member(Adapter *pf, const char *topic, int vf,
                             const char *name, const char *pattern)
{
    g_autoptr(QList) rows = query_page(pf->qts, topic, vf);

    expect_in_rows(rows, 0, name, pattern);
}

static void test_forwarding(Adapter *pf)
{
    g_autoptr(Card) card = card_new(pf);
    Frame flood = frame_for(99);

    for (unsigned to = 0; to <= VFS; to++) {
        Frame frame = frame_for(to);

        send_from(card, (to + 1) % (1 + VFS), &frame);
        expect_at(card, BIT(to), &frame);
        wire_deliver(pf, &frame);
        expect_at(card, BIT(to), &frame);
    }
    wire_expect_silence(pf);
    send_from(card, 1, &flood);
    expect_at(card, BIT(0) | BIT(2), &flood);
    wire_expect(pf, &flood);
}

static void test_acls(Adapter *pf)
{
    g_autoptr(Card) card = card_new(pf);
    Frame to_first = frame_for(1), to_second = frame_for(2);

    add_rule(pf, root_new(pf, TABLE_INGRESS_ACL, 1),
             (Rule) { 0, MATCH(udp_dport), 2 });
    add_rule(pf, root_new(pf, TABLE_EGRESS_ACL, 2), (Rule) { });
    send_from(card, 1, &to_second);
    send_from(card, 0, &to_second);
    send_from(card, 2, &to_first);
    expect_at(card, BIT(1), &to_first);
    expect_vf_member(pf, "drops", 0, "direction", "tx");
    expect_vf_member(pf, "drops", 0, "cause", "acl");
    expect_vf_member(pf, "drops", 1, "direction", "rx");
    expect_vf_member(pf, "drops", 1, "cause", "acl");
}

/* Padding makes this frame too long for the VF, but not for the port. */
static void test_tiny_mtu(Adapter *pf)
{
    g_autoptr(Card) card = card_new(pf);
    Adapter *vf = &card->vfs[0];
    Frame frame = flow_frame(&(Flow) { .protocol = IPPROTO_UDP }, "", 0);

    add_rule(pf, root_new(pf, TABLE_INGRESS_ACL, 1), (Rule) { });
    CMD_BEGIN(vf, MODIFY_NIC_VPORT_CONTEXT, modify_nic_vport_context);
    CMD_SET(vf, modify_nic_vport_context, field_select.mtu, 1);
    CMD_SET(vf, modify_nic_vport_context, nic_vport_context.mtu, 63);
    cmd_run(vf);
    send_from(card, 1, &frame);
    wire_expect_silence(pf);
    expect_vf_member(pf, "drops", 0, "cause", "acl");
}

static void test_vlan(Adapter *pf)
{
    g_autoptr(Card) card = card_new(pf);
    Frame plain = frame_for(99), tagged = { };

    frame_put(&tagged, plain.bytes, 12);
    frame_put(&tagged, VLAN_TAG, TAG_SIZE);
    frame_put(&tagged, plain.bytes + 12, plain.size - 12);
    set_vf_vlan(pf, 1, 5);
    send_from(card, 1, &plain);
    wire_expect(pf, &tagged);
    wire_deliver(pf, &tagged);
    g_assert_false(rq_expect(card->stations[1].a, &card->stations[1].rq,
                             &plain).headers & R_VCX_CQE_HEADERS_VLAN_MASK);
    expect_vf_member(pf, "functions", 0, "vlan", "5");
}

/* Switchdev mode tells by this label where a frame came from. */
static void test_metadata(Adapter *pf)
{
    g_autoptr(Card) card = card_new(pf);
    const uint16_t sources[] = { 1, UPLINK };
    Station *own = &card->stations[0];
    uint32_t table = root_new(pf, TABLE_RECEIVE, 0);
    Frame frame = frame_for(0);

    for (unsigned i = 0; i < ARRAY_SIZE(sources); i++) {
        uint32_t label = REWRITE_NEW(pf,
                                     { REWRITTEN(METADATA_REG_C_0), 7 + i });

        add_rule(pf, root_new(pf, TABLE_INGRESS_ACL, sources[i]),
                 (Rule) { .allows = true, .rewrite = label });
        add_rule(pf, table, (Rule) {
            i, MATCH_ANY(misc_parameters_2.metadata_reg_c_0), 7 + i,
            direct_tir(&own->nic, &own->rq)
        });
    }
    send_from(card, 1, &frame);
    expect_at(card, 0, NULL);

    CMD_BEGIN(pf, MODIFY_ESW_VPORT_CONTEXT, modify_esw_vport_context);
    CMD_SET(pf, modify_esw_vport_context, field_select.fdb_to_vport_reg_c_id,
            1);
    CMD_SET(pf, modify_esw_vport_context,
            esw_vport_context.fdb_to_vport_reg_c_id, 1);
    cmd_run(pf);
    send_from(card, 2, &frame);
    send_from(card, 1, &frame);
    expect_at(card, BIT(0), &frame);
    wire_deliver(pf, &frame);
    expect_at(card, BIT(0), &frame);
}

static void test_link_state(Adapter *pf)
{
    g_autoptr(Card) card = card_new(pf);
    Frame frame = frame_for(1);
    VcxEqe event;

    CMD_BEGIN_FOR_VPORT(pf, MODIFY_VPORT_STATE, modify_vport_state, 1);
    CMD_SET(pf, modify_vport_state, op_mod, MLX5_VPORT_STATE_OP_MOD_ESW_VPORT);
    cmd_run(pf);
    event = eq_expect(&card->stations[1].nic.v.events,
                      MLX5_EVENT_TYPE_CODING_PORT_STATE_CHANGE);
    g_assert_cmpuint(event.subtype, ==, VCX_PORT_EVENT_DOWN);
    eq_expect_none(&card->stations[2].nic.v.events);
    send_from(card, 2, &frame);
    expect_at(card, 0, NULL);
    expect_vf_member(pf, "drops", 0, "cause", "link-down");
}

static void test_change_event(Adapter *pf)
{
    g_autoptr(Card) card = card_new(pf);
    Ring *events = &card->stations[0].nic.v.events;
    uint8_t *ctx = CMD_ADDR(pf, modify_nic_vport_context, nic_vport_context);
    Adapter *vf = &card->vfs[1];

    /* The first tells of the VF's reset. */
    for (int i = 0; i < 2; i++) {
        CMD_BEGIN_FOR_VPORT(pf, MODIFY_NIC_VPORT_CONTEXT,
                            modify_nic_vport_context, 2);
        CMD_SET(pf, modify_nic_vport_context, field_select.change_event, 1);
        IFC_SET(nic_vport_context, ctx, arm_change_event, 1);
        IFC_SET(nic_vport_context, ctx, event_on_promisc_change, 1);
        cmd_run(pf);
        if (i) {
            eq_expect_none(events);
            CMD_BEGIN(vf, MODIFY_NIC_VPORT_CONTEXT, modify_nic_vport_context);
            CMD_SET(vf, modify_nic_vport_context, field_select.promisc, 1);
            cmd_run(vf);
        }
        g_assert_cmpuint(be16_to_cpu(eq_expect(events, VCX_EVENT_VPORT_CHANGE)
                                     .vport.number), ==, 2);
    }
}

static void test_a_vf_has_no_say_over_others(Adapter *pf)
{
    static const uint16_t opcodes[] = {
        MLX5_CMD_OP_QUERY_VPORT_STATE, MLX5_CMD_OP_MODIFY_VPORT_STATE,
        MLX5_CMD_OP_QUERY_NIC_VPORT_CONTEXT, MLX5_CMD_OP_QUERY_VPORT_COUNTER,
        MLX5_CMD_OP_MODIFY_NIC_VPORT_CONTEXT, MLX5_CMD_OP_DISABLE_HCA,
        MLX5_CMD_OP_MODIFY_ESW_VPORT_CONTEXT, MLX5_CMD_OP_ENABLE_HCA,
        MLX5_CMD_OP_QUERY_HCA_CAP, MLX5_CMD_OP_MODIFY_CONG_PARAMS,
    };
    g_autoptr(Card) card = card_new(pf);
    Adapter *vf = &card->vfs[0];
    uint32_t pd = alloc_pd(&card->vfs[1]);

    for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
        cmd_begin(vf, opcodes[i], IFC_SIZE(modify_nic_vport_context_in));
        CMD_SET(vf, query_vport_state, other_vport, 1);
        CMD_SET(vf, query_vport_state, vport_number, 2);
        cmd_refused(vf, VCX_STATUS_BAD_OPCODE, "VF 0: *only the kernel's");
    }
    for (unsigned type = TABLE_EGRESS_ACL; type <= TABLE_FDB; type++) {
        CMD_BEGIN(vf, CREATE_FLOW_TABLE, create_flow_table);
        CMD_SET(vf, create_flow_table, table_type, type);
        cmd_refused(vf, VCX_STATUS_BAD_OPCODE, "only the kernel's");
    }
    CMD_BEGIN_FOR(vf, DEALLOC_PD, dealloc_pd, pd);
    cmd_refused(vf, VCX_STATUS_BAD_RESOURCE, "there is no PD");

    IFC_SET(paos_reg, register_begin(vf, VCX_REG_PAOS, IFC_SIZE(paos_reg),
                                     true), admin_status, 2);
    cmd_try(vf);
    ignore_log(pf);
    expect_vf_member(pf, "functions", 1, "link", "true");
}

/* Both have a key of that number, and each gets its own. */
static void test_roce_between_vfs(Adapter *pf)
{
    g_autoptr(Card) card = card_new(pf);
    Region regions[VFS];
    Qp qps[VFS];

    add_rule(pf, card->fdb, (Rule) {
        0, MATCH(udp_dport), ROCE_UDP_PORT, TO_VPORTS(1, 2)
    });
    begin_gid(&card->vfs[1], GID_IPV4);
    memcpy(CMD_ADDR(&card->vfs[1], set_roce_address, roce_address),
           peer_gids[GID_IPV4], GID_SIZE);
    memcpy(CMD_ADDR(&card->vfs[1], set_roce_address,
                    roce_address.source_mac_47_32), PEER_MAC, 6);
    cmd_run(&card->vfs[1]);
    for (int i = 0; i < VFS; i++) {
        regions[i] = region_new(&card->vfs[i], 3 * QP_MTU, ALL_RIGHTS);
        qps[i] = qp_new(&card->stations[1 + i].nic.v,
                        (QpOptions) { MLX5_QPC_ST_UC });
    }
    qp_connect(&qps[0], peer_gids[GID_IPV4], qps[1].number);
    qp_connect(&qps[1], own_gids[GID_IPV4], qps[0].number);
    g_assert_cmphex(regions[0].key >> R_VCX_KEY_INDEX_SHIFT, ==,
                    regions[1].key >> R_VCX_KEY_INDEX_SHIFT);
    post_rdma(&qps[0], VCX_WQE_WRITE, &regions[0], regions[1].key,
              regions[1].start, regions[1].length);
    cq_expect(&qps[0].send_cq, VCX_CQE_SENT);
    assert_same_bytes(&regions[0], 0, &regions[1], 0, regions[0].length);
    wire_expect_silence(pf);
}

static void test_reset(Adapter *pf)
{
    g_autoptr(Card) card = card_new(pf);
    Frame frame = frame_for(2);

    set_vf_vlan(pf, 1, 5);
    function_level_reset(&card->vfs[0]);
    expect_vf_member(pf, "functions", 0, "state", "halted");
    expect_vf_member(pf, "functions", 0, "vlan", "5");
    send_from(card, 0, &frame);
    rq_expect(&card->vfs[1], &card->stations[2].rq, &frame);
    adapter_bring_up(&card->vfs[0]);
    expect_working(&card->vfs[0]);

    permit_vf(pf, 0, false);
    adapter_set_queue(&card->vfs[0]);
    CMD_BEGIN(&card->vfs[0], ENABLE_HCA, enable_hca);
    cmd_refused(&card->vfs[0], VCX_STATUS_BAD_SYSTEM_STATE, "has not enabled");

    function_level_reset(pf);
    g_assert_cmpuint(memory_used(pf), ==, 0);
}

static void test_rules(Adapter *pf)
{
    g_autoptr(Card) card = card_new(pf);

    add_fault(pf->qts, "cmd=NOP,vf=1");
    add_fault(pf->qts, "cmd=NOP,pf,status=3");
    for (unsigned i = 0; i <= VFS; i++) {
        const VcxStatus expected[] = { 3, 0, VCX_STATUS_NO_RESOURCES };

        CMD_BEGIN(card->stations[i].a, NOP, nop);
        g_assert_cmphex(cmd_try(card->stations[i].a), ==, expected[i]);
    }
    expect_vf_member(pf, "errors", 1, "reason", "VF 1: NOP: failed*");
    expect_error(qtest_qmp_assert_failure_ref(pf->qts,
        "{ 'execute': 'vcx-fault-add', 'arguments': "
        "{ 'id': 'vcx0', 'rule': 'umr,vf=2' } }"), "*there is no VF 2*");
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("sriov/forwarding", test_forwarding, "vfs=2");
    add_adapter_test("sriov/acls", test_acls, "vfs=2");
    add_adapter_test("sriov/tiny-mtu", test_tiny_mtu, "vfs=2");
    add_adapter_test("sriov/vlan", test_vlan, "vfs=2");
    add_adapter_test("sriov/metadata", test_metadata, "vfs=2");
    add_adapter_test("sriov/link-state", test_link_state, "vfs=2");
    add_adapter_test("sriov/change-event", test_change_event, "vfs=2");
    add_adapter_test("sriov/isolation", test_a_vf_has_no_say_over_others,
                     "vfs=2");
    add_adapter_test("sriov/roce", test_roce_between_vfs, "vfs=2");
    add_adapter_test("sriov/reset", test_reset, "vfs=2");
    add_adapter_test("sriov/rules", test_rules, "vfs=2");
    return g_test_run();
}
