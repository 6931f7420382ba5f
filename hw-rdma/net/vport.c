/*
 * vcx: a virtual port (vport): one function's port on the internal switch
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/net/vport.h"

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

void vcx_vport_drop(VcxVport *vport, VcxDirection direction, VcxDropCause cause,
                    size_t len)
{
    VcxTraffic *counters = direction == VCX_DIRECTION_TX ? vport->sent
                                                         : vport->received;

    vcx_traffic_add(&counters[VCX_TRAFFIC_ERROR], len);
    vcx_drop(vport->fn->adapter, direction, cause);
}

/* Transmit flow tables would go here, and must disable the short cut below. */
void vcx_vport_transmit(const VcxFrame *frame, VcxTrafficClass class,
                        uint32_t qpn)
{
    VcxVport *vport = frame->from;

    vcx_traffic_add(&vport->sent[class], frame->len);
    vcx_switch_send(&vport->port->sw, frame, qpn);
}

bool vcx_vport_skip_frame(VcxVport *vport, VcxTrafficClass class, size_t len)
{
    if (vcx_switch_needs_frame(&vport->port->sw, len)) {
        return false;
    }
    vcx_traffic_add(&vport->sent[class], len);
    return true;
}

void vcx_vport_receive(const VcxFrame *frame)
{
    VcxVport *vport = frame->to;
    /* What the adapter sends to itself is RoCE, however late it comes. */
    bool may_be_roce = vport->roce_enabled || frame->from;

    if (!may_be_roce || !vport->roce_ops->claim(frame)) {
        vport->receive_ethernet(frame);
    }
}

void vcx_vport_init(VcxVport *vport, VcxFunction *fn, VcxPort *port,
                    const MACAddr *mac)
{
    *vport = (VcxVport) { .fn = fn, .port = port, .permanent_mac = *mac };
    fn->vport = vport;
    vcx_switch_attach(&port->sw, vport);
}

void vcx_vport_reset(VcxVport *vport)
{
    for (VcxListType type = 0; type < VCX_LIST__MAX; type++) {
        g_free(vport->lists[type].entries);
    }
    *vport = (VcxVport) {
        .fn = vport->fn,
        .port = vport->port,
        .permanent_mac = vport->permanent_mac,
        .roce_ops = vport->roce_ops,
        .receive_ethernet = vport->receive_ethernet,
        .mac = vport->permanent_mac,
        .mtu = vport->port->mtu,
    };
}

void vcx_vport_destroy(VcxVport *vport)
{
    vcx_vport_reset(vport);
    vcx_switch_detach(&vport->port->sw, vport);
}
