/*
 * vcx fuzzing: InfiniBand's management datagrams, at a port and at a switch
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "stage.h"

#define STRANGER_LID (STAGE_LID + 1)
/* Of a command; the rest is reserved. */
#define DAMAGED_PART 128

/* QEMU opens it before any script, and keeps it. */
static Fabric fabric;

char *target_properties(const Target *target)
{
    if (!target->has_subnet) {
        return g_strdup(target->properties);
    }
    if (fabric.shared) {
        fabric_destroy(&fabric);
    }
    return fabric_create(&fabric, target->properties);
}

/* A script must not depend on what earlier ones left in the switch. */
static Node open_on_new_switch(Verbs *v)
{
    Node node;

    memset(&fabric.shared->infiniband, 0, sizeof(fabric.shared->infiniband));
    node = node_open(v);
    join_subnet(&node, STAGE_LID);
    return node;
}

/* The stranger's netdev would do this to the switch when its NIC greets. */
static void plug_in_stranger(Stage *stage)
{
    FabricSwitch *sw = &fabric.shared->infiniband;

    stage->stranger = member_join(&fabric, 1);
    sw->cables[1].seat = fabric.shared->tenancies[1] * FABRIC_PORTS + 1;
    IB_PORT_SET(&sw->ports[1], state, IB_PORT_ACTIVE);
    sw->forwarding.linear[STRANGER_LID] = 1;
}

void stage_add_subnet(Stage *stage)
{
    stage->node = open_on_new_switch(&stage->nic.v);
    plug_in_stranger(stage);
}

void expect_subnet_working(Adapter *a)
{
    Verbs v = verbs_open(a);

    open_on_new_switch(&v);
    expect_pair_working(&v, (QpOptions) { .lid = STAGE_LID });
}

static uint16_t take_lid(Script *script)
{
    static const uint16_t lids[] = {
        IB_PERMISSIVE_LID, SWITCH_LID, STAGE_LID, STRANGER_LID,
        IB_FIRST_MULTICAST_LID, IB_PERMISSIVE_LID - 1, SWITCH_LID + 1, 0,
    };

    return TAKE_ONE_OF(script, lids);
}

static void take_directions(Script *script, IbMad *mad)
{
    static const uint8_t hops[] = { 1, 2, 0, 3, IB_MAX_HOPS, IB_MAX_HOPS + 1 };

    *mad = directed(*mad, take_choice(script, IB_SWITCH_PORTS + 2));
    mad->hop_count = TAKE_ONE_OF(script, hops);
    mad->hop_pointer = TAKE_ONE_OF(script, hops);
    mad->status = cpu_to_be16(take_flag(script) ? IB_STATUS_RETURNING : 0);
    mad->source_lid = cpu_to_be16(take_lid(script));
    mad->target_lid = cpu_to_be16(take_lid(script));
}

static IbMad take_mad(Script *script)
{
    static const uint8_t classes[] = {
        IB_CLASS_DIRECTED, IB_CLASS_LID_ROUTED, IB_CLASS_PERFORMANCE,
    };
    static const uint16_t attributes[] = {
        IB_ATTR_PORT_INFO, IB_ATTR_NODE_DESCRIPTION, IB_ATTR_NODE_INFO,
        IB_ATTR_SWITCH_INFO, IB_ATTR_GUID_INFO, IB_ATTR_PKEY_TABLE,
        IB_ATTR_LANE_MAP, IB_ATTR_LANE_ARBITRATION, IB_ATTR_LINEAR_TABLE,
        IB_ATTR_MULTICAST_TABLE, IB_ATTR_VENDOR_PORT_INFO, IB_ATTR_CLASS_INFO,
        IB_ATTR_WIDE_COUNTERS,
    };
    IbMad mad = SMP(GET, PORT_INFO, take_choice(script, IB_SWITCH_PORTS + 2));

    mad.class = TAKE_ONE_OF(script, classes);
    mad.method += take_flag(script);
    mad.attribute = cpu_to_be16(TAKE_ONE_OF(script, attributes));
    if (mad.class == IB_CLASS_DIRECTED) {
        take_directions(script, &mad);
    }
    take_damage(script, mad.data, sizeof(mad.data));
    take_damage(script, &mad, sizeof(mad));
    return mad;
}

void ask_own_agent(Stage *stage)
{
    IbMad mad = take_mad(&stage->script);

    begin_mad_ifc(stage->a, &mad);
    submit_command(stage, IFC_SIZE(mad_ifc_out));
}

void access_port(Stage *stage)
{
    static const uint16_t opcodes[] = {
        MLX5_CMD_OP_QUERY_HCA_VPORT_CONTEXT, MLX5_CMD_OP_QUERY_HCA_VPORT_GID,
        MLX5_CMD_OP_QUERY_HCA_VPORT_PKEY, MLX5_CMD_OP_MODIFY_HCA_VPORT_CONTEXT,
    };
    static const uint16_t registers[] = { VCX_REG_PCAP, VCX_REG_PVLC };
    const size_t size = IFC_SIZE(modify_hca_vport_context_in);
    Script *script = &stage->script;

    if (take_flag(script)) {
        uint16_t id = TAKE_ONE_OF(script, registers);

        register_begin(stage->a, id, IFC_SIZE(pcap_reg), take_flag(script));
    } else {
        cmd_begin(stage->a, TAKE_ONE_OF(script, opcodes), size);
    }
    take_damage(script, stage->a->in, MIN(stage->a->in_size, DAMAGED_PART));
    submit_command(stage, size - take_choice(script, size / 2) * 2);
}

void send_mad(Stage *stage)
{
    Script *script = &stage->script;
    IbMad mad = take_mad(script);
    bool by_gsi = (mad.class == IB_CLASS_PERFORMANCE) != take_flag(script);
    Qp *qp = by_gsi ? &stage->node.gsi : &stage->node.smi;
    Wqe wqe;

    qp->options.lid = take_lid(script);
    qp->options.has_grh = take_flag(script);
    wqe = datagram_new(qp, group_gid, by_gsi, IB_GSI_QKEY);
    wqe_add_inline(&wqe, &mad, sizeof(mad) - take_flag(script));
    sq_post(&qp->sq, wqe);
}

static void receive_from_stranger(Stage *stage, const Frame *frame)
{
    FabricRing *ring = stage->stranger.from_adapter;

    qatomic_set(&ring->tail, qatomic_read(&ring->head));
    if (member_put(&stage->stranger, frame)) {
        member_notify(&stage->stranger);
    }
}

void receive_mad(Stage *stage)
{
    Script *script = &stage->script;
    IbMad mad = take_mad(script);
    Route route = { .source = take_lid(script) };
    Frame frame;

    route.target = take_flag(script) ? take_lid(script) : STAGE_LID;
    frame = mad_frame(&mad, route);
    take_damage(script, frame.bytes, frame.size - sizeof(mad));
    frame_seal(&frame, GID_V1);
    receive_from_stranger(stage, &frame);
}

void receive_greeting(Stage *stage)
{
    Frame frame = greeting_frame(take_choice(&stage->script, 3), 0);

    take_damage(&stage->script, frame.bytes, frame.size);
    receive_from_stranger(stage, &frame);
}

/* Any member of the fabric can. */
void damage_switch(Stage *stage)
{
    take_damage(&stage->script, &fabric.shared->infiniband,
                offsetof(FabricSwitch, forwarding.linear[SWITCH_LID]));
}
