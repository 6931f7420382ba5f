/*
 * vcx: the Ethernet port, which joins the engines to a netdev
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_PORT_H
#define VCX_NET_PORT_H

#include "net/eth.h"
#include "net/net.h"
#include "qemu/timer.h"
#include "hw/rdma/core/function.h"

#define VCX_GID_SIZE 16

typedef struct VcxGid {
    bool valid;
    bool is_roce_v1;
    uint8_t address[VCX_GID_SIZE];  /* IPv4 is mapped into IPv6 */
    MACAddr mac;
    bool has_vlan;
    uint16_t vlan;
} VcxGid;

typedef enum VcxTrafficClass {
    VCX_TRAFFIC_UNICAST,
    VCX_TRAFFIC_MULTICAST,
    VCX_TRAFFIC_BROADCAST,
    VCX_TRAFFIC_ROCE_UNICAST,
    VCX_TRAFFIC_ROCE_MULTICAST,
    VCX_TRAFFIC_ERROR,
    VCX_TRAFFIC__MAX,
} VcxTrafficClass;

typedef struct VcxTraffic {
    uint64_t packets;
    uint64_t octets;
} VcxTraffic;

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

/* What the RDMA engine counts for the port as a whole. */
typedef struct VcxRoceCounters {
    uint64_t bad_icrcs;
    uint64_t bad_qkeys;
    uint64_t congestion_marks;
    /* A card treats a time-out as a notice of congestion. */
    uint64_t slowdowns;
} VcxRoceCounters;

typedef struct VcxPort VcxPort;
typedef void VcxFrameHandler(VcxPort *port, const uint8_t *frame, size_t len);

struct VcxPort {
    VcxAdapter *adapter;
    NICConf *conf;
    NICState *nic;
    VcxFrameHandler *handler;

    bool admin_up;
    bool roce_enabled;
    /* Counts the Ethernet header, one VLAN tag and the FCS. */
    uint16_t mtu;
    VcxGid gids[VCX_MAX_GIDS];
    /* No entry from this one on is valid. */
    unsigned gids_end;
    VcxTraffic received[VCX_TRAFFIC__MAX];
    VcxTraffic sent[VCX_TRAFFIC__MAX];
    VcxWireCounters wire[VCX_DIRECTION__MAX];
    VcxRoceCounters roce;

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
    /* For how much of that time we have run, and when it is a stall. */
    int64_t waited;
    int64_t stall_limit;
    QEMUTimer stall_timer;

    /* Frames that arrived while the device was busy, or paused. */
    GQueue backlog;
    size_t backlog_bytes;
    VcxWork backlog_work;
};

/* The NIC outlasts the port's other state, which a load replaces. */
void vcx_port_plug(VcxPort *port, NICConf *conf, DeviceState *dev);
void vcx_port_unplug(VcxPort *port);

void vcx_port_init(VcxPort *port, VcxAdapter *adapter,
                   VcxFrameHandler *handler);
void vcx_port_reset(VcxPort *port);
void vcx_port_destroy(VcxPort *port);

bool vcx_port_is_up(VcxPort *port);
void vcx_port_set_admin(VcxPort *port, bool up);

void vcx_port_set_gid(VcxPort *port, unsigned index, const VcxGid *gid);

/* Returns NULL if there is none at @index. */
static inline const VcxGid *vcx_port_gid(const VcxPort *port, unsigned index)
{
    return index < port->gids_end && port->gids[index].valid ?
           &port->gids[index] : NULL;
}

static inline bool vcx_port_has_room_for(const VcxPort *port, size_t len)
{
    return len + ETH_FCS_LEN <= port->mtu;
}

/* Drops a frame for which there is none, and says so among the errors. */
void vcx_port_drop_long(VcxPort *port, VcxDirection direction, size_t len);

/* The largest path MTU that drivers offer on this port. */
uint32_t vcx_port_active_mtu(const VcxPort *port);

/* Takes the link down for a fault rule, if @fate says that one has fired. */
void vcx_port_break(VcxPort *port, const VcxFate *fate);

/* Brings the link back if the rule that took it down is gone. */
void vcx_port_rules_removed(VcxPort *port);

/* If the netdev is behind, has @work run once it is not and returns false. */
bool vcx_port_may_send(VcxPort *port, VcxWork *work);

/*
 * The same for a request that can time out.  If the netdev has stalled, that
 * goes ahead and is dropped, so that the QP learns of a peer that is gone.
 */
bool vcx_port_may_send_timed(VcxPort *port, VcxWork *work);

/* Since when such requests have had to wait, or INT64_MAX if they need not. */
int64_t vcx_port_blocked_since(const VcxPort *port);

/* Counts a dropped frame, also among the errors that the guest sees. */
void vcx_port_drop(VcxPort *port, VcxDirection direction, VcxDropCause cause,
                   size_t len);

/* Puts a frame on the wire.  Ask vcx_port_may_send() first. */
void vcx_port_send(VcxPort *port, const uint8_t *frame, size_t len);

/* Whether the netdev has a filter-dump, which should see loopback too. */
bool vcx_port_is_captured(VcxPort *port);
void vcx_port_capture(VcxPort *port, const uint8_t *frame, size_t len);

static inline void vcx_traffic_add(VcxTraffic *traffic, size_t octets)
{
    traffic->packets++;
    traffic->octets += octets;
}

#endif
