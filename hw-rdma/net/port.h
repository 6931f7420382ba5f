/*
 * vcx: the adapter's physical port, between its switch and the link
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_PORT_H
#define VCX_NET_PORT_H

#include "net/eth.h"
#include "qemu/timer.h"
#include "hw/rdma/core/function.h"
#include "hw/rdma/net/link.h"
#include "hw/rdma/net/switch.h"
#include "hw/rdma/net/traffic.h"

#define VCX_MIN_PORT_MTU    ETH_ZLEN
#define VCX_PRIORITIES      8
/* RFC 2819's ranges of lengths, and four more for jumbo frames. */
#define VCX_SIZE_RANGES     10

/* Everything that crossed the wire one way, whatever became of it. */
typedef struct VcxWireCounters {
    VcxTraffic all;
    VcxTraffic by_priority[VCX_PRIORITIES];
    uint64_t by_size[VCX_SIZE_RANGES];
    uint64_t multicast;
    uint64_t broadcast;
    uint64_t too_long;
} VcxWireCounters;

struct VcxPort {
    VcxAdapter *adapter;
    VcxLink link;
    VcxSwitch sw;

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

    /* Frames that arrived while the device was busy, or paused. */
    GQueue backlog;
    size_t backlog_bytes;
    VcxWork backlog_work;
};

/* The link outlasts the port's other state, which a load replaces. */
void vcx_port_plug(VcxPort *port, NICConf *conf, DeviceState *dev);
void vcx_port_unplug(VcxPort *port);

void vcx_port_init(VcxPort *port, VcxAdapter *adapter);
void vcx_port_reset(VcxPort *port);
/* Call after resetting it and destroying its vports. */
void vcx_port_destroy(VcxPort *port);

bool vcx_port_is_up(VcxPort *port);
void vcx_port_set_admin(VcxPort *port, bool up);

static inline bool vcx_port_has_room_for(const VcxPort *port, size_t len)
{
    return len + ETH_FCS_LEN <= port->mtu;
}

/* Drops a frame that exceeds the MTU, and adds that to the error list. */
void vcx_port_drop_long(VcxPort *port, VcxDirection direction, size_t len);

/* The largest path MTU that drivers offer on this port. */
uint32_t vcx_port_active_mtu(const VcxPort *port);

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

/* Puts a frame in the backlog, if there is room.  Schedules nothing. */
bool vcx_port_queue_arrival(VcxPort *port, const uint8_t *frame, size_t len);

/* These include the link and the switch.  Attach the vports first. */
void vcx_port_save(VcxPort *port, VcxStream *s);
void vcx_port_load(VcxPort *port, VcxStream *s);

#endif
