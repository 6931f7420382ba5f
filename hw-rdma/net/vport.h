/*
 * vcx: a virtual port (vport): one function's port on the internal switch
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_VPORT_H
#define VCX_NET_VPORT_H

#include "hw/rdma/vcx-ifc.h"
#include "hw/rdma/vcx-roce.h"
#include "hw/rdma/flow/table.h"
#include "hw/rdma/net/port.h"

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

/* The values of admin_state in MODIFY_VPORT_STATE. */
typedef enum VcxLinkMode {
    VCX_LINK_MODE_DOWN,
    VCX_LINK_MODE_UP,
    VCX_LINK_MODE_AS_PORT,
} VcxLinkMode;

/* The changes of which the PF can ask to be told.  Saved states have them. */
enum {
    VCX_CHANGE_UNICAST = 1 << VCX_LIST_UNICAST,
    VCX_CHANGE_MULTICAST = 1 << VCX_LIST_MULTICAST,
    VCX_CHANGE_VLAN = 1 << VCX_LIST_VLAN,
    VCX_CHANGE_PROMISCUITY = 1 << VCX_LIST__MAX,
};

/* What the PF has set for a vport.  That outlasts a reset of a VF. */
typedef struct VcxVportPolicy {
    MACAddr mac;
    uint64_t node_guid;         /* 0 to derive it */
    uint8_t link_mode;
    bool strips_vlan;
    bool inserts_vlan;
    uint16_t tci;
    /* Whether the function's own tables see the e-switch's label. */
    bool gets_metadata;
    /* VCX_CHANGE_*: what the PF waits for, and what it has not heard of. */
    uint8_t armed;
    uint8_t changes;
} VcxVportPolicy;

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
    /* The PF's address, from which all GUIDs derive. */
    MACAddr permanent_mac;
    VcxVportPolicy policy;
    /* Each engine sets its own. */
    const VcxRoceOps *roce_ops;
    void (*receive_ethernet)(const VcxFrame *frame);

    bool roce_enabled;
    VcxGid gids[VCX_MAX_GIDS];
    /* No entry from this one on is valid. */
    unsigned gids_end;
    /* The first flow table of each type, or 0.  ACLs are tables of the PF. */
    uint32_t roots[VCX_TABLE__MAX];
    /* The PF also keeps the ingress ACL of the wire. */
    uint32_t uplink_acl;

    MACAddr mac;
    uint16_t mtu;
    /* The PF's driver fills the FDB from these. */
    VcxAddressList lists[VCX_LIST__MAX];
    bool promiscuous_unicast;
    bool promiscuous_multicast;
    bool promiscuous;
    /* Whether Ethernet frames may come back, if the driver can choose. */
    bool unicast_loopback;
    bool multicast_loopback;

    VcxTraffic received[VCX_TRAFFIC__MAX];
    VcxTraffic sent[VCX_TRAFFIC__MAX];
    VcxRoceCounters roce;
};

void vcx_vport_init(VcxVport *vport, VcxFunction *fn, VcxPort *port,
                    const MACAddr *mac);
/* Forgets what the function's own driver has set. */
void vcx_vport_reset(VcxVport *vport);
/* Forgets what the PF has set. */
void vcx_vport_reset_policy(VcxVport *vport);
/* The port must have been reset, so that it holds no frame of the vport. */
void vcx_vport_destroy(VcxVport *vport);

/* Notes @changes, and tells the PF if it waits for one of those so far. */
void vcx_vport_changed(VcxVport *vport, unsigned changes);

bool vcx_vport_is_up(VcxVport *vport);
uint64_t vcx_vport_guid(const VcxVport *vport);

static inline bool vcx_vport_carries_rdma(const VcxVport *vport)
{
    return vport->roce_enabled || vcx_is_infiniband(vport->fn->settings);
}

/* Counts as the port's does.  A PF goes by that of the port. */
static inline unsigned vcx_vport_mtu(const VcxVport *vport)
{
    return vcx_is_vf(vport->fn) ? vport->mtu : vport->port->mtu;
}

static inline bool vcx_vport_has_room_for(const VcxVport *vport, size_t len)
{
    return len + ETH_FCS_LEN <= vcx_vport_mtu(vport);
}

/* @code is one of MLX5_QPC_MTU_*. */
static inline uint32_t vcx_mtu_bytes(unsigned code)
{
    return ROCE_MIN_MTU << code >> MLX5_QPC_MTU_256_BYTES;
}

/* The largest path MTU that drivers offer on this vport. */
uint32_t vcx_vport_active_mtu(const VcxVport *vport);

/* Drops a frame that exceeds the MTU, and adds that to the error list. */
void vcx_vport_drop_long(VcxVport *vport, VcxDirection direction, size_t len);

/* Whether an Ethernet frame for the address @mac comes back to its sender. */
bool vcx_vport_hears_itself(const VcxVport *vport, const uint8_t *mac);

/* Whether a rule, a capture or the MTU concerns a local frame of @len bytes. */
bool vcx_vport_needs_frame(const VcxVport *vport, size_t len);

static inline void vcx_frame_enter_tables(const VcxFrame *frame,
                                          VcxFlowFrame *flow)
{
    /* A VF is not told who else is on the adapter. */
    bool is_hidden = frame->to && vcx_is_vf(frame->to->fn);

    vcx_flow_frame_init(flow, frame->bytes, frame->len, (VcxFlowSource) {
        .vport = is_hidden ? 0 : frame->from ? frame->from->fn->id : VCX_UPLINK,
        .sqn = is_hidden ? 0 : frame->sqn,
        .metadata = frame->metadata,
    });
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
