/*
 * vcx fuzzing: a VF, the e-switch, flow actions and the gateway for tools
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "../driver/card.h"
#include "stage.h"

#define VF_VPORT    1
#define VXLAN_PORT  4789
#define GENEVE_PORT 6081
#define TUNNEL_SIZE 8

/* Whatever a VF's guest can do. */
static Move *const guest_moves[] = {
    post_frame, post_request, post_receive, repeat_command, new_command,
    access_register, write_register,
};

static Frame tunnel_headers(uint16_t port)
{
    static const uint8_t header[TUNNEL_SIZE];

    return flow_frame(&(Flow) { .protocol = IPPROTO_UDP, .port = port }, header,
                      sizeof(header));
}

static void make_actions(Stage *stage)
{
    Adapter *a = stage->a;
    Frame outer = tunnel_headers(VXLAN_PORT);
    uint32_t tir = direct_tir(&stage->nic, &stage->eth_rq);
    uint32_t table = root_new(a, TABLE_RECEIVE, 0);
    Rule edits = { 0, MATCH(udp_dport), 80, .counter = flow_counter_new(a) };

    edits.rewrite = REWRITE_NEW(a, { REWRITTEN(OUT_DIPV4), 1 },
                                { REWRITTEN(OUT_TCP_SEQ_NUM), 1, 0, true },
                                { REWRITTEN(OUT_FIRST_VID), 3, 12 });
    add_rule(a, table, (Rule) {
        0, MATCH_ANY(inner_headers.ip_version), 4, tir, .unwraps = true
    });
    add_rule(a, table, (Rule) {
        1, .tir = tir, .second_tir = tir, .tag = 1, .rewrite = edits.rewrite
    });
    begin_reformat(a, take_choice(&stage->script, 3), outer.bytes, outer.size);
    edits.reformat = cmd_create(a);
    edits.allows = true;
    add_rule(a, root_new(a, TABLE_TRANSMIT, 0), edits);
}

static void make_eswitch(Stage *stage)
{
    Adapter *a = stage->a;
    Rule label = {
        .allows = true,
        .rewrite = REWRITE_NEW(a, { REWRITTEN(METADATA_REG_C_0), 1 }),
    };

    add_rule(a, root_new(a, TABLE_FDB, 0),
             (Rule) { TO_VPORTS(0, VF_VPORT, UPLINK) });
    add_rule(a, root_new(a, TABLE_INGRESS_ACL, VF_VPORT), label);
    add_rule(a, root_new(a, TABLE_INGRESS_ACL, UPLINK), label);
    add_rule(a, root_new(a, TABLE_EGRESS_ACL, VF_VPORT),
             (Rule) { 0, MATCH(svlan_tag), 1 });
    add_rule(a, root_new(a, TABLE_RDMA_RECEIVE, 0),
             (Rule) { 0, MATCH(ip_ecn), 1 });
    set_vf_vlan(a, VF_VPORT, take_flag(&stage->script) ? VLAN_ID : 0);
}

void stage_add_guest(Stage *stage)
{
    Stage *guest = stage->guest = g_new0(Stage, 1);

    make_actions(stage);
    make_eswitch(stage);
    set_vf_count(stage->a, 1);
    permit_vf(stage->a, 0, true);
    guest->a = g_new(Adapter, 1);
    vf_attach(guest->a, stage->a, 0);
    guest->a->history = history_new();
    guest->script = stage->script;
    stage_set(guest);
    stage->script = guest->script;
}

void stage_free_guest(Stage *stage)
{
    g_autofree Stage *guest = stage->guest;
    g_autofree Adapter *vf = guest->a;

    g_ptr_array_unref(vf->history);
    function_detach(vf);
}

void move_as_guest(Stage *stage)
{
    Move *move = TAKE_ONE_OF(&stage->script, guest_moves);

    stage->guest->script = stage->script;
    move(stage->guest);
    stage->script = stage->guest->script;
}

void disturb_guest(Stage *stage)
{
    Adapter *vf = stage->guest->a;

    if (take_flag(&stage->script)) {
        set_vf_count(stage->a, take_flag(&stage->script));
    } else if (qpci_config_readw(vf->pci, PCI_CLASS_DEVICE) != UINT16_MAX) {
        /* A VF that is disabled has no capability to ask. */
        function_level_reset(vf);
    }
}

void receive_tunnel(Stage *stage)
{
    Script *script = &stage->script;
    Frame inner = take_frame(stage, false), payload = { TUNNEL_SIZE }, frame;
    Flow flow = { take_choice(script, GID_COUNT), .protocol = IPPROTO_UDP };

    flow.port = take_flag(script) ? GENEVE_PORT : VXLAN_PORT;
    frame_put(&payload, inner.bytes, MIN(inner.size, QP_MTU));
    frame = flow_frame(&flow, payload.bytes, payload.size);
    take_damage(script, frame.bytes, flow_l4_offset(&flow) + 2 * TUNNEL_SIZE);
    wire_deliver(stage->a, &frame);
}

void run_tool(Stage *stage)
{
    Script *script = &stage->script;
    uint8_t data[MGIR_SIZE] = { };
    uint16_t id = take_register(script);
    size_t words = take_choice(script, sizeof(data) / sizeof(uint32_t) + 1);
    unsigned space = take_choice(script, VCX_SPACE_SEMAPHORES + 1);
    uint32_t addr = take_number(script, 3);

    take_damage(script, data, 32);
    gateway_access(stage->a, id, take_flag(script), data,
                   words * sizeof(uint32_t));
    gateway_write(stage->a, space, addr, take_number(script, 4));
}
