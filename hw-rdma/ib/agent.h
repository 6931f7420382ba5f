/*
 * InfiniBand: the management agents of an adapter or a switch
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_IB_AGENT_H
#define VCX_IB_AGENT_H

#include "hw/rdma/ib/port.h"

/* A switch also has a port 0, which is its agent's. */
#define IB_SWITCH_PORTS         32
#define IB_MULTICAST_LIDS       4096
/* A multicast entry has a bit for each port, in words of this many. */
#define IB_POSITION_PORTS       16
#define IB_POSITIONS            (IB_SWITCH_PORTS / IB_POSITION_PORTS + 1)

/* What a switch has besides its ports.  As for those, any bytes are safe. */
typedef struct IbForwarding {
    uint16_t linear_top;
    uint8_t life_time;
    /* A link has come up or gone down since the manager last cleared this. */
    uint8_t port_changed;
    uint8_t linear[IB_FIRST_MULTICAST_LID];
    /* Big-endian. */
    uint16_t multicast[IB_POSITIONS][IB_MULTICAST_LIDS];
} IbForwarding;

typedef struct IbTraffic {
    uint64_t octets;
    uint64_t unicast;
    uint64_t multicast;
} IbTraffic;

typedef struct IbCounters {
    IbTraffic sent;
    IbTraffic received;
    uint64_t link_downs;
    uint64_t receive_errors;
    uint64_t relay_errors;
    uint64_t discards;
} IbCounters;

/* A node as its agents see it while they answer one MAD. */
typedef struct IbNode {
    const uint8_t *description;     /* IB_SMP_DATA_SIZE bytes */
    uint64_t system_guid;
    uint32_t vendor_id;
    uint16_t device_id;
    /* An adapter has one of each, and a switch one for each port from 0. */
    IbPort *ports;
    IbCounters *counters;
    /* NULL for an adapter. */
    IbForwarding *forwarding;
    unsigned arrival_port;

    /* The results: IB_CHANGED_*, and the index of the port that they are of. */
    unsigned changes;
    unsigned changed_port;
} IbNode;

/* Returns the index of port @number in the node's arrays, or -1. */
static inline int ib_node_port(const IbNode *node, unsigned number)
{
    return node->forwarding ? (number <= IB_SWITCH_PORTS ? number : -1)
                            : (number <= 1 ? 0 : -1);
}

static inline bool ib_mad_is_request(const IbMad *mad)
{
    return mad->method == IB_METHOD_GET || mad->method == IB_METHOD_SET;
}

/* Carries out a request of any class, and turns it into its response. */
void ib_agent_answer(IbNode *node, IbMad *mad);

/*
 * Makes a trap from @port to its subnet manager, with the notice begun in
 * @notice.  Returns the route, whose target is 0 if there is no manager.
 */
IbRoute ib_agent_trap(const IbPort *port, const uint8_t *notice,
                      IbMadFrame *frame);

/* Each agent fills @out, which is zeroed, with what it has after a Set. */

/* subnet-agent.c */
IbStatus ib_subnet_agent(IbNode *node, const IbMad *in, uint8_t *out);

/* performance-agent.c */
IbStatus ib_performance_agent(IbNode *node, const IbMad *in, uint8_t *out);

#endif
