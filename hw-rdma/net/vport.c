/*
 * vcx: a virtual port (vport): one function's port on the internal switch
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/flow/walk.h"
#include "hw/rdma/net/vport.h"

/* The longest headers of a RoCE packet, as Linux reckons them. */
#define ROCE_OVERHEAD 96
/* The bytes that come between the halves of a MAC address in a GUID. */
#define GUID_FILLER 0x0300

void vcx_vport_set_gid(VcxVport *vport, unsigned index, const VcxGid *gid)
{
    vport->gids[index] = gid->valid ? *gid : (VcxGid) { };
    vport->gids_end = MAX(vport->gids_end, index + 1);
    while (vport->gids_end && !vport->gids[vport->gids_end - 1].valid) {
        vport->gids_end--;
    }
}

static bool same_network(const VcxGid *a, const VcxGid *b)
{
    return a->is_roce_v1 == b->is_roce_v1 && a->has_vlan == b->has_vlan &&
           (!a->has_vlan || a->vlan == b->vlan);
}

const VcxGid *vcx_vport_find_gid(const VcxVport *vport, const uint8_t *address,
                                 const VcxGid *neighbour)
{
    for (unsigned i = 0; i < vport->gids_end; i++) {
        const VcxGid *gid = &vport->gids[i];

        if (gid->valid && vcx_gid_equal(gid->address, address) &&
            (!neighbour || same_network(gid, neighbour))) {
            return gid;
        }
    }
    return NULL;
}

uint32_t vcx_address_list_limit(VcxListType type)
{
    static const uint32_t limits[VCX_LIST__MAX] = {
        [VCX_LIST_UNICAST] = BIT(VCX_LOG_MAX_UNICAST_LIST),
        [VCX_LIST_MULTICAST] = BIT(VCX_LOG_MAX_MULTICAST_LIST),
        [VCX_LIST_VLAN] = BIT(VCX_LOG_MAX_VLAN_LIST),
    };

    return limits[type];
}

void vcx_vport_set_list(VcxVport *vport, VcxListType type,
                        const uint8_t *entries, uint32_t count)
{
    g_free(vport->lists[type].entries);
    vport->lists[type] = (VcxAddressList) {
        .count = count,
        .entries = g_memdup2(entries, count * VCX_LIST_ENTRY_SIZE),
    };
}

void vcx_vport_changed(VcxVport *vport, unsigned changes)
{
    vport->policy.changes |= changes;
    if (vport->policy.changes & vport->policy.armed) {
        vcx_schedule(&vport->port->sw.report_work);
    }
}

bool vcx_vport_is_up(VcxVport *vport)
{
    if (vcx_is_infiniband(vport->fn->settings)) {
        return ib_port_sends(&vport->port->ib.port, false);
    }
    return vport->policy.link_mode == VCX_LINK_MODE_AS_PORT ?
           vcx_port_is_up(vport->port) :
           vport->policy.link_mode == VCX_LINK_MODE_UP;
}

/* The function's ID goes into the filler, so that each VF has its own. */
uint64_t vcx_vport_guid(const VcxVport *vport)
{
    const uint8_t *mac = vport->permanent_mac.a;
    uint8_t guid[sizeof(uint64_t)];

    memcpy(guid, mac, ETH_ALEN / 2);
    stw_be_p(guid + ETH_ALEN / 2, GUID_FILLER | vport->fn->id);
    memcpy(guid + sizeof(guid) - ETH_ALEN / 2, mac + ETH_ALEN / 2,
           ETH_ALEN / 2);
    return ldq_be_p(guid);
}

uint32_t vcx_vport_active_mtu(const VcxVport *vport)
{
    uint32_t mtu = ROCE_MAX_PAYLOAD;

    if (vcx_is_infiniband(vport->fn->settings)) {
        return MIN(vcx_mtu_bytes(IB_PORT_GET(&vport->port->ib.port, mtu)), mtu);
    }
    while (mtu > ROCE_MIN_MTU &&
           mtu + ROCE_OVERHEAD + VCX_FRAME_OVERHEAD > vcx_vport_mtu(vport)) {
        mtu /= 2;
    }
    return mtu;
}

bool vcx_vport_hears_itself(const VcxVport *vport, const uint8_t *mac)
{
    const VcxAddressList *list = &vport->lists[VCX_LIST_UNICAST];
    bool is_multicast = is_multicast_ether_addr(mac);

    if (VCX_HAS(vport->fn, LOOPBACK_SWITCH) &&
        !(is_multicast ? vport->multicast_loopback : vport->unicast_loopback)) {
        return false;
    }
    if (is_multicast) {
        return true;
    }
    for (unsigned i = 0; i < list->count; i++) {
        if (!memcmp(IFC_ADDR(mac_address_layout, list->entries +
                             i * VCX_LIST_ENTRY_SIZE, mac_addr_47_32),
                    mac, ETH_ALEN)) {
            return true;
        }
    }
    return false;
}

void vcx_vport_drop(VcxVport *vport, VcxDirection direction, VcxDropCause cause,
                    size_t len)
{
    VcxTraffic *counters = direction == VCX_DIRECTION_TX ? vport->sent
                                                         : vport->received;

    vcx_traffic_add(&counters[VCX_TRAFFIC_ERROR], len);
    vcx_drop(vport->fn, direction, cause);
}

void vcx_vport_drop_long(VcxVport *vport, VcxDirection direction, size_t len)
{
    vcx_vport_drop(vport, direction, VCX_DROP_CAUSE_BAD_LENGTH, len);
    vcx_errors_add(vport->fn, 0, "a %s frame of %zu bytes was dropped: the "
                   "port's MTU allows %u, headers included",
                   direction == VCX_DIRECTION_TX ? "sent" : "received",
                   len + ETH_FCS_LEN, vcx_vport_mtu(vport));
}

void vcx_vport_transmit(const VcxFrame *frame, VcxTrafficClass class,
                        uint32_t qpn)
{
    VcxVport *vport = frame->from;

    vcx_traffic_add(&vport->sent[class], frame->len);
    vcx_switch_send(&vport->port->sw, frame, qpn);
}

bool vcx_vport_needs_frame(const VcxVport *vport, size_t len)
{
    return !vcx_vport_has_room_for(vport, len) ||
           vcx_switch_has_packet_rules(&vport->port->sw) ||
           vcx_link_is_captured(&vport->port->link) ||
           vport->roots[VCX_TABLE_RDMA_RECEIVE];
}

bool vcx_vport_skip_frame(VcxVport *vport, VcxTrafficClass class, size_t len)
{
    if (vcx_vport_needs_frame(vport, len)) {
        return false;
    }
    vcx_traffic_add(&vport->sent[class], len);
    return true;
}

static VcxFlowEnd G_GNUC_NO_INLINE walk_rdma_tables(const VcxFrame *arrival)
{
    QEMU_UNINITIALIZED VcxFlowFrame frame;

    vcx_frame_enter_tables(arrival, &frame);
    return !vcx_frame_is_roce(frame.bytes, &frame.headers) ? VCX_FLOW_SWITCHED :
           vcx_flow_walk(arrival->to->fn,
                         arrival->to->roots[VCX_TABLE_RDMA_RECEIVE], &frame,
                         NULL, NULL);
}

void vcx_vport_receive(const VcxFrame *frame)
{
    VcxVport *vport = frame->to;
    /* What a QP sends to its own function is RoCE, however late it comes. */
    bool may_be_roce = vcx_vport_carries_rdma(vport) ||
                       (frame->from == vport && !frame->sqn);
    VcxFlowEnd end = !may_be_roce ? VCX_FLOW_SWITCHED :
                     vport->roots[VCX_TABLE_RDMA_RECEIVE] ?
                     walk_rdma_tables(frame) : VCX_FLOW_PASSED;

    if (end >= VCX_FLOW_DROPPED) {
        vcx_drop(vport->fn, VCX_DIRECTION_RX,
                 vcx_flow_drop_cause(end, VCX_DROP_CAUSE_FLOW_RULE));
    } else if (end != VCX_FLOW_PASSED || !vport->roce_ops->claim(frame)) {
        vport->receive_ethernet(frame);
    }
}

void vcx_vport_init(VcxVport *vport, VcxFunction *fn, VcxPort *port,
                    const MACAddr *mac)
{
    *vport = (VcxVport) { .fn = fn, .port = port, .permanent_mac = *mac };
    fn->vport = vport;
    vcx_vport_reset_policy(vport);
}

void vcx_vport_reset_policy(VcxVport *vport)
{
    vport->policy = (VcxVportPolicy) {
        .mac = vcx_is_vf(vport->fn) ? (MACAddr) { } : vport->permanent_mac,
        .link_mode = VCX_LINK_MODE_AS_PORT,
    };
    vport->mac = vport->policy.mac;
    vport->roots[VCX_TABLE_INGRESS_ACL] = 0;
    vport->roots[VCX_TABLE_EGRESS_ACL] = 0;
}

void vcx_vport_reset(VcxVport *vport)
{
    vcx_vport_destroy(vport);
    *vport = (VcxVport) {
        .fn = vport->fn,
        .port = vport->port,
        .permanent_mac = vport->permanent_mac,
        .policy = vport->policy,
        .roce_ops = vport->roce_ops,
        .receive_ethernet = vport->receive_ethernet,
        .roots[VCX_TABLE_INGRESS_ACL] = vport->roots[VCX_TABLE_INGRESS_ACL],
        .roots[VCX_TABLE_EGRESS_ACL] = vport->roots[VCX_TABLE_EGRESS_ACL],
        .mac = vport->policy.mac,
        .mtu = VCX_DEFAULT_PORT_MTU,
    };
    vcx_vport_changed(vport, VCX_CHANGE_UNICAST | VCX_CHANGE_MULTICAST |
                             VCX_CHANGE_PROMISCUITY);
}

void vcx_vport_destroy(VcxVport *vport)
{
    for (VcxListType type = 0; type < VCX_LIST__MAX; type++) {
        g_clear_pointer(&vport->lists[type].entries, g_free);
    }
}
