/*
 * The netdev "fabric": its InfiniBand switch
 *
 * No process runs this switch either.  Its ports and tables are in the shared
 * memory, and each member plays the switch for the frames of its own NIC.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FABRIC_SUBNET_H
#define VCX_FABRIC_SUBNET_H

#include "qemu/timer.h"
#include "hw/rdma/fabric/member.h"

/* What is to become of a frame. */
typedef struct FabricDelivery {
    const uint8_t *frame;
    size_t len;
    /* A bit for each member that gets it, which may be the sender. */
    uint32_t members;
    bool is_unroutable;
} FabricDelivery;

typedef struct FabricSubnet FabricSubnet;

struct FabricSubnet {
    FabricMember *member;
    FabricSwitch *shared;
    /* Sends a frame of the switch's own.  Returns whether it has gone. */
    bool (*send)(FabricSubnet *subnet, const FabricDelivery *delivery);

    /* Our NIC has greeted the switch, so it is an InfiniBand adapter. */
    bool is_used;
    /* The port of the switch that it is plugged into, or 0. */
    unsigned port;
    /* As far as the NIC knows. */
    bool link_is_up;
    QEMUTimer timer;
    /* A delivery may point at these, until the next one is made. */
    IbGreeting greeting;
    IbMadFrame mad;
};

/* Port 0 has no link, and is always active. */
static inline void fabric_switch_wake_agent(FabricSwitch *sw)
{
    IB_PORT_SET(&sw->ports[0], state, IB_PORT_ACTIVE);
    IB_PORT_SET(&sw->ports[0], physical_state, IB_PHYSICAL_UP);
}

/* subnet.c: the links */

void fabric_subnet_init(FabricSubnet *subnet, FabricMember *member,
                        bool (*send)(FabricSubnet *, const FabricDelivery *));
void fabric_subnet_destroy(FabricSubnet *subnet);

/*
 * Decides about a frame from our NIC, and may replace it with an answer.  It is
 * safe to ask again about the same frame.  Returns false for Ethernet.
 */
bool fabric_subnet_route(FabricSubnet *subnet, FabricDelivery *delivery);

/* Counts a frame that our NIC has sent, or been given. */
void fabric_subnet_count(FabricSubnet *subnet, const uint8_t *frame, size_t len,
                         bool from_nic);

/* Returns the bit of the member at @port of the switch, or 0. */
uint32_t fabric_subnet_member(const FabricSubnet *subnet, unsigned port);

void fabric_subnet_take_down(FabricSubnet *subnet, unsigned port);

/* forward.c: the packets */

void fabric_forward(FabricSubnet *subnet, const IbRoute *route,
                    FabricDelivery *delivery);

/* Returns the bit of the member to which the linear table leads, or 0. */
uint32_t fabric_forward_by_lid(const FabricSubnet *subnet,
                               const IbRoute *route);

#endif
