/*
 * vcx: the management agents of an InfiniBand port
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/net/vport.h"

static IbTraffic sum_up(const VcxTraffic *classes)
{
    const VcxTraffic *unicast = &classes[VCX_TRAFFIC_ROCE_UNICAST];
    const VcxTraffic *multicast = &classes[VCX_TRAFFIC_ROCE_MULTICAST];

    return (IbTraffic) {
        unicast->octets + multicast->octets, unicast->packets,
        multicast->packets,
    };
}

/* Drivers read the vport's counters directly, so the agent has no others. */
IbCounters vcx_ib_counters(const VcxPort *port)
{
    const VcxVport *vport = vcx_switch_manager(&port->sw);

    return (IbCounters) {
        .sent = sum_up(vport->sent),
        .received = sum_up(vport->received),
        .link_downs = port->ib.link_downs,
        .receive_errors = vport->roce.bad_icrcs,
        .discards = vport->sent[VCX_TRAFFIC_ERROR].packets,
    };
}

static void clear_traffic(VcxTraffic *classes, const IbTraffic *left)
{
    classes[VCX_TRAFFIC_ROCE_UNICAST].packets = left->unicast;
    classes[VCX_TRAFFIC_ROCE_MULTICAST].packets = left->multicast;
    if (!left->octets) {
        classes[VCX_TRAFFIC_ROCE_UNICAST].octets = 0;
        classes[VCX_TRAFFIC_ROCE_MULTICAST].octets = 0;
    }
}

static void clear_counters(VcxPort *port, const IbCounters *left)
{
    VcxVport *vport = vcx_switch_manager(&port->sw);

    clear_traffic(vport->sent, &left->sent);
    clear_traffic(vport->received, &left->received);
    port->ib.link_downs = left->link_downs;
    vport->roce.bad_icrcs = left->receive_errors;
    vport->sent[VCX_TRAFFIC_ERROR].packets = left->discards;
}

void vcx_ib_answer(VcxPort *port, IbNode node, IbMad *mad)
{
    IbCounters counters = vcx_ib_counters(port);

    node.ports = &port->ib.port;
    node.counters = &counters;
    node.arrival_port = 1;
    ib_agent_answer(&node, mad);
    clear_counters(port, &counters);
    vcx_ib_changed(port, node.changes);
}

static void send_mad(VcxPort *port, const IbRoute *route,
                     const IbMadFrame *frame)
{
    if (ib_port_has_lid(&port->ib.port, route->target)) {
        vcx_backlog_add(&port->backlog, (const uint8_t *)frame, sizeof(*frame));
    } else {
        vcx_port_send(port, (const uint8_t *)frame, sizeof(*frame));
    }
}

void vcx_ib_serve_counters(VcxPort *port, const IbMad *request,
                           const IbRoute *back, uint32_t qpn, uint16_t pkey)
{
    IbMadFrame frame = { .mad = *request };

    assert(request->class == IB_CLASS_PERFORMANCE);
    vcx_ib_answer(port, (IbNode) { }, &frame.mad);
    ib_frame_wrap_mad(&frame, back, qpn, pkey);
    send_mad(port, back, &frame);
}

void vcx_ib_send_trap(VcxPort *port, bool new_description)
{
    const IbPort *own = &port->ib.port;
    uint8_t notice[IFC_SIZE(ib_notice)] = { };
    IbMadFrame frame;
    IbRoute route;

    if (!IB_PORT_GET(own, sm_lid) || !ib_port_sends(own, true)) {
        return;
    }
    IFC_SET(ib_notice, notice, severity, IB_SEVERITY_INFORMATIONAL);
    IFC_SET(ib_notice, notice, node_type, IB_NODE_ADAPTER);
    IFC_SET(ib_notice, notice, trap, IB_TRAP_PORT_CHANGED);
    IFC_SET(ib_notice, notice, port_lid, IB_PORT_GET(own, lid));
    IFC_SET(ib_notice, notice, capabilities, IB_PORT_GET(own, capabilities));
    IFC_SET(ib_notice, notice, has_other_changes, new_description);
    IFC_SET(ib_notice, notice, new_description, new_description);
    route = ib_agent_trap(own, notice, &frame);
    send_mad(port, &route, &frame);
}
