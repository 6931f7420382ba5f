/*
 * The netdev "fabric": how its InfiniBand switch forwards and answers packets
 *
 * Most packets go by their LID and the forwarding tables.  A subnet manager
 * must fill those first, so its packets can list the ports to take instead,
 * which is called a directed route.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fabric/subnet.h"

#define DEVICE_ID       1
#define VENDOR_ID       0x525400

static const uint8_t description[IB_SMP_DATA_SIZE] = "vcx switch";

static const IbRoute next_hop = {
    IB_PERMISSIVE_LID, IB_PERMISSIVE_LID, .is_smp = true
};

static uint32_t member_at(const FabricSubnet *subnet, unsigned port,
                          bool is_smp)
{
    return port && port <= IB_SWITCH_PORTS &&
           ib_port_sends(&subnet->shared->ports[port], is_smp) ?
           fabric_subnet_member(subnet, port) : 0;
}

uint32_t fabric_forward_by_lid(const FabricSubnet *subnet, const IbRoute *route)
{
    const IbForwarding *tables = &subnet->shared->forwarding;

    return route->target && route->target < ARRAY_SIZE(tables->linear) &&
           route->target <= qatomic_read(&tables->linear_top) ?
           member_at(subnet, qatomic_read(&tables->linear[route->target]),
                     route->is_smp) : 0;
}

static uint32_t members_of_group(const FabricSubnet *subnet, uint16_t lid)
{
    const IbForwarding *tables = &subnet->shared->forwarding;
    unsigned index = lid - IB_FIRST_MULTICAST_LID;
    uint32_t members = 0;

    if (index >= IB_MULTICAST_LIDS) {
        return 0;
    }
    for (unsigned port = 1; port <= IB_SWITCH_PORTS; port++) {
        uint16_t mask = tables->multicast[port / IB_POSITION_PORTS][index];

        if (port != subnet->port &&
            (be16_to_cpu(mask) & BIT(port % IB_POSITION_PORTS))) {
            members |= member_at(subnet, port, false);
        }
    }
    return members;
}

/* The functions below work on the copy in subnet->mad. */

static uint32_t send_by_lid(FabricSubnet *subnet, uint16_t lid,
                            const IbRoute *arrival)
{
    IbMadFrame *frame = &subnet->mad;
    IbRoute route = {
        .target = lid,
        .source = IB_PORT_GET(&subnet->shared->ports[0], lid),
        .level = arrival->level,
        .is_smp = arrival->is_smp,
    };

    ib_frame_wrap_mad(frame, &route, be32_to_cpu(frame->source_qpn),
                      be16_to_cpu(frame->bth.pkey) | IB_PKEY_FULL_MEMBER);
    return fabric_forward_by_lid(subnet, &route);
}

static uint32_t send_to_port(FabricSubnet *subnet, unsigned port)
{
    ib_frame_wrap_mad(&subnet->mad, &next_hop, IB_SMI_QPN, ROCE_DEFAULT_PKEY);
    return member_at(subnet, port, true);
}

static void answer(FabricSubnet *subnet)
{
    FabricSwitch *sw = subnet->shared;
    IbNode node = {
        .description = description,
        .system_guid = ldq_be_p(sw->ports[0].guids[0]),
        .vendor_id = VENDOR_ID,
        .device_id = DEVICE_ID,
        .ports = sw->ports,
        .counters = sw->counters,
        .forwarding = &sw->forwarding,
        .arrival_port = subnet->port,
    };

    ib_agent_answer(&node, &subnet->mad.mad);
    if (!(node.changes & IB_CHANGED_TO_DOWN)) {
        return;
    }
    if (node.changed_port) {
        fabric_subnet_take_down(subnet, node.changed_port);
    } else {
        fabric_switch_wake_agent(sw);
    }
}

/* The route may start or end with a stretch by LID, from or to the switch. */
static uint32_t go_outward(FabricSubnet *subnet, const IbRoute *route)
{
    IbMad *mad = &subnet->mad.mad;
    uint16_t onward_lid = be16_to_cpu(mad->target_lid);

    if (mad->hop_pointer) {
        mad->return_path[mad->hop_pointer] = subnet->port;
    }
    if (mad->hop_pointer < mad->hop_count) {
        return send_to_port(subnet, mad->initial_path[++mad->hop_pointer]);
    }
    if (onward_lid != IB_PERMISSIVE_LID) {
        mad->hop_pointer++;
        return send_by_lid(subnet, onward_lid, route);
    }
    if (!ib_mad_is_request(mad)) {
        return 0;
    }
    answer(subnet);
    return mad->hop_pointer ? send_to_port(subnet, subnet->port)
                            : send_by_lid(subnet, route->source, route);
}

static uint32_t go_back(FabricSubnet *subnet, const IbRoute *route)
{
    IbMad *mad = &subnet->mad.mad;

    return --mad->hop_pointer ?
           send_to_port(subnet, mad->return_path[mad->hop_pointer]) :
           send_by_lid(subnet, be16_to_cpu(mad->source_lid), route);
}

static uint32_t follow_directions(FabricSubnet *subnet, const IbRoute *route)
{
    const IbMad *mad = &subnet->mad.mad;

    if (mad->hop_count > IB_MAX_HOPS) {
        return 0;
    }
    if (be16_to_cpu(mad->status) & IB_STATUS_RETURNING) {
        return mad->hop_pointer && mad->hop_pointer <= mad->hop_count + 1 ?
               go_back(subnet, route) : 0;
    }
    return mad->hop_pointer <= mad->hop_count ? go_outward(subnet, route) : 0;
}

/* A program can reach QP 1, so an SMP counts only on its own lane. */
static bool is_acceptable(const FabricSubnet *subnet, const IbRoute *route,
                          const IbMadFrame *frame)
{
    bool is_smp = frame->mad.class == IB_CLASS_LID_ROUTED ||
                  frame->mad.class == IB_CLASS_DIRECTED;

    return is_smp == route->is_smp &&
           (is_smp || ib_port_find_pkey(&subnet->shared->ports[0],
                                        be16_to_cpu(frame->bth.pkey)));
}

static FabricDelivery manage(FabricSubnet *subnet, const IbRoute *route,
                             const IbMadFrame *frame)
{
    FabricDelivery delivery = { (uint8_t *)&subnet->mad, sizeof(subnet->mad) };

    if (!frame || !is_acceptable(subnet, route, frame)) {
        return (FabricDelivery) { .is_unroutable = true };
    }
    subnet->mad = *frame;
    if (frame->mad.class == IB_CLASS_DIRECTED) {
        delivery.members = follow_directions(subnet, route);
        delivery.is_unroutable = !delivery.members;
    } else if (ib_mad_is_request(&frame->mad)) {
        answer(subnet);
        delivery.members = send_by_lid(subnet, route->source, route);
    }
    return delivery;
}

void fabric_forward(FabricSubnet *subnet, const IbRoute *route,
                    FabricDelivery *delivery)
{
    if (route->target == IB_PERMISSIVE_LID ||
        ib_port_has_lid(&subnet->shared->ports[0], route->target)) {
        *delivery = manage(subnet, route,
                           ib_frame_as_mad(delivery->frame, delivery->len,
                                           route));
    } else if (ib_lid_is_multicast(route->target)) {
        delivery->members = members_of_group(subnet, route->target);
    } else {
        delivery->members = fabric_forward_by_lid(subnet, route);
        delivery->is_unroutable = !delivery->members;
    }
    if (delivery->is_unroutable) {
        subnet->shared->counters[subnet->port].relay_errors++;
    }
}
