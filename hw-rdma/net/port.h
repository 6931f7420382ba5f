/*
 * vcx: the adapter's physical port, between its switch and the link
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_PORT_H
#define VCX_NET_PORT_H

#include "net/eth.h"
#include "qemu/timer.h"
#include "hw/rdma/vcx-regs.h"
#include "hw/rdma/core/function.h"
#include "hw/rdma/net/backlog.h"
#include "hw/rdma/net/infiniband.h"
#include "hw/rdma/net/lag.h"
#include "hw/rdma/net/link.h"
#include "hw/rdma/net/port-settings.h"
#include "hw/rdma/net/switch.h"
#include "hw/rdma/net/wire.h"

#define VCX_MIN_PORT_MTU    ETH_ZLEN
#define VCX_FRAME_OVERHEAD  \
    (ETH_HLEN + sizeof(struct vlan_header) + ETH_FCS_LEN)
#define VCX_DEFAULT_PORT_MTU (ETH_MTU + VCX_FRAME_OVERHEAD)

struct VcxPort {
    VcxAdapter *adapter;
    VcxLink link;
    /* The other port of the card, if it has one, and which of them this is. */
    VcxPort *sibling;
    bool is_second;
    VcxSwitch sw;
    /* Only the first port's can be active. */
    VcxLag lag;
    VcxPortSettings settings;
    /* On Ethernet it stays as it is reset, and only its P_Keys are read. */
    VcxInfiniband ib;

    bool admin_up;
    /* Counts the Ethernet header, one VLAN tag and the FCS. */
    uint16_t mtu;
    VcxWireCounters wire[VCX_DIRECTION__MAX];

    /* The fault rule that holds the link down, or 0. */
    uint32_t broken_by;
    QEMUTimer repair_timer;
    /* The state that the driver was last told of. */
    bool reported_up;
    VcxWork report_work;

    /* Frames that the netdev has yet to take, and since when it took none. */
    unsigned unsent;
    size_t unsent_bytes;
    int64_t blocked_since;
    /* How much of that time QEMU has run, and how much counts as a stall. */
    int64_t waited;
    int64_t stall_limit;
    QEMUTimer stall_timer;

    VcxBacklog backlog;
};

/* The link and the sibling outlast the other state, which a load replaces. */
void vcx_port_plug(VcxPort *port, NICConf *conf, DeviceState *dev);
void vcx_port_unplug(VcxPort *port);
void vcx_port_pair(VcxPort *first, VcxPort *second);
void vcx_port_part(VcxPort *port);

void vcx_port_init(VcxPort *port, VcxAdapter *adapter);
void vcx_port_reset(VcxPort *port);
/* Call after resetting it. */
void vcx_port_destroy(VcxPort *port);

/* Returns the second port, if @port is the first of a LAG. */
static inline VcxPort *vcx_port_bonded(const VcxPort *port)
{
    return port->lag.is_active ? port->sibling : NULL;
}

void vcx_port_set_lag(VcxPort *port, VcxLag lag);

/* Returns the second port, if @port is the first of a LAG that sends on it. */
static inline VcxPort *vcx_port_helper(const VcxPort *port)
{
    return port->lag.is_active && (port->lag.ports[0] > 1 ||
                                   port->lag.ports[1] > 1) ?
           port->sibling : NULL;
}

/* Whether frames wait for a netdev.  A LAG waits if either port does. */
static inline bool vcx_port_is_backed_up(const VcxPort *port)
{
    return port->unsent || (vcx_port_helper(port) && port->sibling->unsent);
}

bool vcx_port_is_up(VcxPort *port);
void vcx_port_set_admin(VcxPort *port, bool up);

/* Tells a function's driver that its port has changed. */
void vcx_port_report(VcxFunction *fn, VcxPortEvent event);

/* Takes the link down for a fault rule, if @fate says that one has fired. */
void vcx_port_break(VcxPort *port, const VcxFate *fate);

/*
 * Brings the link back if the rule that took it down is gone, and wakes the
 * QPs that waited for room among the delayed frames.
 */
void vcx_port_rules_removed(VcxPort *port);

/* If the netdev is backed up, schedules @work for later and returns false. */
bool vcx_port_may_send(VcxPort *port, VcxWork *work);

/*
 * The same for a request that can time out.  If the netdev has stalled, that
 * goes ahead and is dropped, so that the QP learns of a peer that is gone.
 */
bool vcx_port_may_send_timed(VcxPort *port, VcxWork *work);

/*
 * Returns since when such requests have been blocked, by the netdev or by a
 * peer that is not running, or INT64_MAX if they are not.
 */
int64_t vcx_port_blocked_since(const VcxPort *port);

/* After how many nanoseconds a netdev that takes nothing has stalled. */
void vcx_port_set_stall_limit(VcxPort *port, int64_t limit);

/* Counts a dropped frame, also among the physical function's errors. */
void vcx_port_drop(VcxPort *port, VcxDirection direction, VcxDropCause cause,
                   size_t len);

/* Puts a frame on the wire.  Ask vcx_port_may_send() first. */
void vcx_port_send(VcxPort *port, const uint8_t *frame, size_t len);

/* These include the link and the switch.  Make the vports first. */
void vcx_port_save(VcxPort *port, VcxStream *s);
void vcx_port_load(VcxPort *port, VcxStream *s);

#endif
