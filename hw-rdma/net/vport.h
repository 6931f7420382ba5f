/*
 * vcx: a virtual port (vport): one function's port on the internal switch
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_VPORT_H
#define VCX_NET_VPORT_H

#include "hw/rdma/vcx-ifc.h"
#include "hw/rdma/net/port.h"

#define VCX_GID_SIZE 16

typedef struct VcxGid {
    bool valid;
    bool is_roce_v1;
    uint8_t address[VCX_GID_SIZE];  /* IPv4 is mapped into IPv6 */
    MACAddr mac;
    bool has_vlan;
    uint16_t vlan;
} VcxGid;

/* What the RDMA engine counts for the function as a whole. */
typedef struct VcxRoceCounters {
    uint64_t bad_icrcs;
    uint64_t bad_qkeys;
    uint64_t congestion_marks;
    /* A card treats a time-out as a notice of congestion. */
    uint64_t slowdowns;
} VcxRoceCounters;

/*
 * The addresses or VLANs that the driver has declared.  Commands and saved
 * states have these numbers.
 */
typedef enum VcxListType {
    VCX_LIST_UNICAST,
    VCX_LIST_MULTICAST,
    VCX_LIST_VLAN,
    VCX_LIST__MAX,
} VcxListType;

#define VCX_LIST_ENTRY_SIZE IFC_SIZE(mac_address_layout)

typedef struct VcxAddressList {
    uint32_t count;
    uint8_t *entries;
} VcxAddressList;

/* How the receive side reaches the RDMA engine. */
typedef struct VcxRoceOps {
    /* Returns false if the frame is not RoCE. */
    bool (*claim)(const VcxFrame *frame);
    /* Gets a claimed frame back from the packet rules. */
    void (*accept)(const VcxFrame *frame);
    bool (*has_groups)(const VcxVport *vport);
} VcxRoceOps;

struct VcxVport {
    VcxFunction *fn;
    VcxPort *port;
    MACAddr permanent_mac;
    /* Each engine sets its own. */
    const VcxRoceOps *roce_ops;
    void (*receive_ethernet)(const VcxFrame *frame);

    bool roce_enabled;
    VcxGid gids[VCX_MAX_GIDS];
    /* No entry from this one on is valid. */
    unsigned gids_end;
    /* The flow table at which other frames than RoCE start, or 0. */
    uint32_t root_table;

    /* Only a switch between several functions would go by these. */
    MACAddr mac;
    uint16_t mtu;
    VcxAddressList lists[VCX_LIST__MAX];
    bool promiscuous_unicast;
    bool promiscuous_multicast;
    bool promiscuous;
    /* Whether Ethernet frames may come back to their sender.  Ours never do. */
    bool unicast_loopback;
    bool multicast_loopback;

    VcxTraffic received[VCX_TRAFFIC__MAX];
    VcxTraffic sent[VCX_TRAFFIC__MAX];
    VcxRoceCounters roce;
};

void vcx_vport_init(VcxVport *vport, VcxFunction *fn, VcxPort *port,
                    const MACAddr *mac);
void vcx_vport_reset(VcxVport *vport);
/* The port must have been reset, so that it holds no frame of the vport. */
void vcx_vport_destroy(VcxVport *vport);

static inline bool vcx_gid_equal(const uint8_t *a, const uint8_t *b)
{
    return !memcmp(a, b, VCX_GID_SIZE);
}

void vcx_vport_set_gid(VcxVport *vport, unsigned index, const VcxGid *gid);

/* Returns NULL if there is none at @index. */
static inline const VcxGid *vcx_vport_gid(const VcxVport *vport, unsigned index)
{
    return index < vport->gids_end && vport->gids[index].valid ?
           &vport->gids[index] : NULL;
}

/*
 * Finds the GID @address.  With @neighbour, its VLAN and RoCE version must
 * match.
 */
const VcxGid *vcx_vport_find_gid(const VcxVport *vport, const uint8_t *address,
                                 const VcxGid *neighbour);

uint32_t vcx_address_list_limit(VcxListType type);
void vcx_vport_set_list(VcxVport *vport, VcxListType type,
                        const uint8_t *entries, uint32_t count);

/* Counts a dropped frame, also among the errors that the guest sees. */
void vcx_vport_drop(VcxVport *vport, VcxDirection direction, VcxDropCause cause,
                    size_t len);

/*
 * The transmit side of the frame's sender.  @qpn is the QP that sends it, or 0
 * if it is not RoCE.  For the wire, ask vcx_port_may_send() first.
 */
void vcx_vport_transmit(const VcxFrame *frame, VcxTrafficClass class,
                        uint32_t qpn);

/*
 * Loopback's short cut.  If nothing would look at a local packet's frame of
 * @len bytes, counts it as sent and returns true.  The engine then hands the
 * packet over as it is.
 */
bool vcx_vport_skip_frame(VcxVport *vport, VcxTrafficClass class, size_t len);

/* Counts RoCE frames from @vport to itself that the engine has never made. */
static inline void vcx_vport_count_skipped(VcxVport *vport, VcxTraffic traffic)
{
    vcx_traffic_merge(&vport->sent[VCX_TRAFFIC_ROCE_UNICAST], traffic);
    vcx_traffic_merge(&vport->received[VCX_TRAFFIC_ROCE_UNICAST], traffic);
}

/* The receive side of the frame's addressee. */
void vcx_vport_receive(const VcxFrame *frame);

void vcx_vport_save(VcxVport *vport, VcxStream *s);
void vcx_vport_load(VcxVport *vport, VcxStream *s);

#endif
