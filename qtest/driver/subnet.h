/*
 * A libqos driver for vcx: an InfiniBand port, and enough of a subnet manager
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_SUBNET_H
#define VCX_DRIVER_SUBNET_H

#include "hw/rdma/vcx-ib.h"
#include "wire.h"

#define SWITCH_LID      100
#define NO_ROUTE        0xff
/* For how long ports and switches leave a link alone. */
#define LINK_TICK_NS    (100 * 1000 * 1000)
#define SETTLING_NS     (20LL * LINK_TICK_NS)

/* An adapter with its two special QPs. */
typedef struct Node {
    Adapter *a;
    Verbs *v;
    Qp smi;
    Qp gsi;
    /* Where each of those receives. */
    uint64_t inboxes[2];
} Node;

/* Makes the QPs.  The second also waits until the port begins to train. */
Node node_probe(Verbs *v);
Node node_open(Verbs *v);

IbMad mad_new(uint8_t class, uint8_t method, uint16_t attribute,
              uint32_t modifier);
#define SMP(method, attribute, modifier)                                    \
    mad_new(IB_CLASS_LID_ROUTED, IB_METHOD_##method, IB_ATTR_##attribute, \
            modifier)
/* Gives an SMP a directed route out of the adapter, and on to @port if any. */
IbMad directed(IbMad mad, unsigned port);
IbStatus mad_status(const IbMad *mad);

/* Starts the MAD_IFC that asks the adapter's own agents, or runs it. */
void begin_mad_ifc(Adapter *a, const IbMad *mad);
IbMad ask_agent(Adapter *a, IbMad mad);

#define PORT_INFO(a, field) port_info(a, (IfcField)IFC_FIELD(ib_port, field))
uint64_t port_info(Adapter *a, IfcField field);

/* Turns the answer about a port into a Set that changes nothing but @state. */
IbMad port_setting(IbMad answer, IbPortState state);
/* Takes the adapter's own port from Init to Active.  The manager has LID 1. */
void activate(Adapter *a, uint16_t lid, unsigned lmc);
void set_pkey(Adapter *a, unsigned index, uint16_t pkey);
void expect_port_event(Node *node, VcxPortEvent event);
void ignore_events(Node *node);

/* These use QP 0 or QP 1, as the class requires. */
void mad_send(Node *node, const IbMad *mad, uint16_t lid);
IbMad mad_receive(Node *node, Qp *qp, VcxCqe *cqe);
IbMad mad_exchange(Node *node, IbMad mad, uint16_t lid);

/* These go by a directed route, and must succeed. */
IbMad ask_switch(Node *node, IbMad mad);
void switch_set_state(Node *node, unsigned port, IbPortState state);
void switch_set_route(Node *node, uint16_t lid, uint8_t port);

/* Gives the switch its LID, and activates the link of @node with @lid. */
void join_subnet(Node *node, uint16_t lid);

Frame greeting_frame(uint32_t epoch, uint32_t echo);

/* How a frame from the wire is addressed.  Without a @gid it has no GRH. */
typedef struct Route {
    uint16_t target;
    uint16_t source;
    uint8_t lane;
    uint8_t level;
    uint16_t pkey;              /* if not the default */
    const uint8_t *gid;
} Route;

Frame routed_frame(Packet packet, Route route);
Frame mad_frame(const IbMad *mad, Route route);

#endif
