/*
 * InfiniBand: the subnet management agent, which answers a subnet manager
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/ib/agent.h"

/* One request.  @in is NULL for a Get. */
typedef struct Request {
    IbNode *node;
    uint32_t modifier;
    const uint8_t *in;
    uint8_t *out;
} Request;

/* Returns false if the modifier or a field is invalid. */
typedef bool Handler(Request *r);

/* An adapter ignores the port that a table's modifier names. */
static IbPort *table_owner(Request *r, unsigned number)
{
    int index = r->node->forwarding ? ib_node_port(r->node, number) : 0;

    return index < 0 ? NULL : &r->node->ports[index];
}

/* Reads or writes a part of a table, and notes @changes if that differs. */
static bool access_bytes(Request *r, void *bytes, size_t size, unsigned changes)
{
    if (r->in && memcmp(bytes, r->in, size)) {
        memcpy(bytes, r->in, size);
        r->node->changes |= changes;
    }
    memcpy(r->out, bytes, size);
    return true;
}

static bool access_block(Request *r, void *table, size_t size, uint32_t block,
                         unsigned changes)
{
    return block < size / IB_SMP_DATA_SIZE &&
           access_bytes(r, (uint8_t *)table + block * IB_SMP_DATA_SIZE,
                        IB_SMP_DATA_SIZE, changes);
}

static bool node_description(Request *r)
{
    memcpy(r->out, r->node->description, IB_SMP_DATA_SIZE);
    return true;
}

static bool node_info(Request *r)
{
    const IbNode *node = r->node;
    uint64_t guid = ldq_be_p(node->ports[0].guids[0]);

    IFC_SET(ib_node, r->out, base_version, IB_MAD_VERSION);
    IFC_SET(ib_node, r->out, class_version, IB_MAD_VERSION);
    IFC_SET(ib_node, r->out, type,
            node->forwarding ? IB_NODE_SWITCH : IB_NODE_ADAPTER);
    IFC_SET(ib_node, r->out, ports, node->forwarding ? IB_SWITCH_PORTS : 1);
    IFC_SET(ib_node, r->out, system_guid, node->system_guid);
    IFC_SET(ib_node, r->out, guid, guid);
    IFC_SET(ib_node, r->out, port_guid, guid);
    IFC_SET(ib_node, r->out, pkeys, IB_PORT_PKEYS);
    IFC_SET(ib_node, r->out, device_id, node->device_id);
    IFC_SET(ib_node, r->out, arrival_port, node->arrival_port);
    IFC_SET(ib_node, r->out, vendor_id, node->vendor_id);
    return true;
}

static bool port_info(Request *r)
{
    IbNode *node = r->node;
    int index = ib_node_port(node, FIELD_EX32(r->modifier, IB_MODIFIER, PORT));
    bool is_valid;

    if (index < 0) {
        return false;
    }
    node->changed_port = index;
    is_valid = !r->in ||
               ib_port_configure(&node->ports[index], r->in, &node->changes);
    memcpy(r->out, node->ports[index].info, IFC_SIZE(ib_port));
    IFC_SET(ib_port, r->out, arrival_port, node->arrival_port);
    return is_valid;
}

/* The first GUID is the manufacturer's. */
static bool guid_info(Request *r)
{
    IbPort *port = &r->node->ports[0];
    uint8_t guids[sizeof(port->guids)];
    Request kept = *r;

    if (r->in) {
        memcpy(guids, r->in, sizeof(guids));
        memcpy(guids, port->guids[0], sizeof(port->guids[0]));
        kept.in = guids;
    }
    return access_block(&kept, port->guids, sizeof(guids), r->modifier,
                        IB_CHANGED_GIDS);
}

static bool pkey_table(Request *r)
{
    IbPort *port = table_owner(r, FIELD_EX32(r->modifier, IB_MODIFIER,
                                             PKEY_PORT));

    return port && access_block(r, port->pkeys, sizeof(port->pkeys),
                                FIELD_EX32(r->modifier, IB_MODIFIER,
                                           PKEY_BLOCK), IB_CHANGED_PKEYS);
}

/* A switch keeps one map for each output port, whatever the input port. */
static bool lane_map(Request *r)
{
    IbPort *port = table_owner(r, FIELD_EX32(r->modifier, IB_MODIFIER, PORT));

    return port && access_bytes(r, port->lane_map, sizeof(port->lane_map), 0);
}

static bool lane_arbitration(Request *r)
{
    IbPort *port = table_owner(r, FIELD_EX32(r->modifier, IB_MODIFIER, PORT));
    unsigned block = FIELD_EX32(r->modifier, IB_MODIFIER, ARBITRATION_BLOCK);

    return port &&
           (block == IB_ARBITRATION_LOW || block == IB_ARBITRATION_HIGH) &&
           access_bytes(r, port->arbitration[block == IB_ARBITRATION_HIGH],
                        sizeof(port->arbitration[0]), 0);
}

/* It tells of FDR10, a speed of Mellanox's own, which the link lacks. */
static bool vendor_port_info(Request *r)
{
    return true;
}

static bool switch_info(Request *r)
{
    IbForwarding *tables = r->node->forwarding;
    bool is_valid = !r->in || IFC_GET(ib_switch, r->in, linear_top) <
                              ARRAY_SIZE(tables->linear);

    if (r->in && is_valid) {
        tables->linear_top = IFC_GET(ib_switch, r->in, linear_top);
        tables->life_time = IFC_GET(ib_switch, r->in, life_time);
        if (IFC_GET(ib_switch, r->in, port_changed)) {
            tables->port_changed = false;
        }
    }
    IFC_SET(ib_switch, r->out, linear_size, ARRAY_SIZE(tables->linear));
    IFC_SET(ib_switch, r->out, multicast_size, IB_MULTICAST_LIDS);
    IFC_SET(ib_switch, r->out, linear_top, tables->linear_top);
    IFC_SET(ib_switch, r->out, life_time, tables->life_time);
    IFC_SET(ib_switch, r->out, port_changed, tables->port_changed);
    return is_valid;
}

static bool linear_table(Request *r)
{
    IbForwarding *tables = r->node->forwarding;

    return access_block(r, tables->linear, sizeof(tables->linear), r->modifier,
                        0);
}

static bool multicast_table(Request *r)
{
    IbForwarding *tables = r->node->forwarding;
    unsigned position = FIELD_EX32(r->modifier, IB_MODIFIER,
                                   MULTICAST_POSITION);

    return position < IB_POSITIONS &&
           access_block(r, tables->multicast[position],
                        sizeof(tables->multicast[0]),
                        FIELD_EX32(r->modifier, IB_MODIFIER, MULTICAST_BLOCK),
                        0);
}

static const struct {
    uint16_t id;
    Handler *handler;
    bool is_read_only;
    bool needs_switch;
} attributes[] = {
    { IB_ATTR_NODE_DESCRIPTION, node_description, .is_read_only = true },
    { IB_ATTR_NODE_INFO, node_info, .is_read_only = true },
    { IB_ATTR_GUID_INFO, guid_info },
    { IB_ATTR_PORT_INFO, port_info },
    { IB_ATTR_PKEY_TABLE, pkey_table },
    { IB_ATTR_LANE_MAP, lane_map },
    { IB_ATTR_LANE_ARBITRATION, lane_arbitration },
    { IB_ATTR_VENDOR_PORT_INFO, vendor_port_info },
    { IB_ATTR_SWITCH_INFO, switch_info, .needs_switch = true },
    { IB_ATTR_LINEAR_TABLE, linear_table, .needs_switch = true },
    { IB_ATTR_MULTICAST_TABLE, multicast_table, .needs_switch = true },
};

IbStatus ib_subnet_agent(IbNode *node, const IbMad *in, uint8_t *out)
{
    Request request = {
        .node = node,
        .modifier = be32_to_cpu(in->modifier),
        .in = in->method == IB_METHOD_SET ? in->data : NULL,
        .out = out,
    };

    for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
        if (attributes[i].id == be16_to_cpu(in->attribute) &&
            !(attributes[i].is_read_only && request.in) &&
            !(attributes[i].needs_switch && !node->forwarding)) {
            return attributes[i].handler(&request) ? IB_STATUS_OK
                                                   : IB_STATUS_BAD_VALUE;
        }
    }
    return IB_STATUS_BAD_ATTRIBUTE;
}
