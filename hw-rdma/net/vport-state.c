/*
 * vcx: the saved state of a vport
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/net/vport.h"

static const VMStateDescription vmstate_vport = {
    .name = "vcx/vport",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(roce_enabled, VcxVport),
        VMSTATE_UINT32(roots[VCX_TABLE_RECEIVE], VcxVport),
        VMSTATE_BUFFER(mac.a, VcxVport),
        VMSTATE_UINT16(mtu, VcxVport),
        VMSTATE_BOOL(promiscuous_unicast, VcxVport),
        VMSTATE_BOOL(promiscuous_multicast, VcxVport),
        VMSTATE_BOOL(promiscuous, VcxVport),
        VMSTATE_UINT64(roce.bad_icrcs, VcxVport),
        VMSTATE_UINT64(roce.bad_qkeys, VcxVport),
        VMSTATE_UINT64(roce.congestion_marks, VcxVport),
        VMSTATE_UINT64(roce.slowdowns, VcxVport),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_policy = {
    .name = "vcx/vport-policy",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(policy.mac.a, VcxVport),
        VMSTATE_UINT64(policy.node_guid, VcxVport),
        VMSTATE_UINT8(policy.link_mode, VcxVport),
        VMSTATE_BOOL(policy.strips_vlan, VcxVport),
        VMSTATE_BOOL(policy.inserts_vlan, VcxVport),
        VMSTATE_UINT16(policy.tci, VcxVport),
        VMSTATE_BOOL(policy.gets_metadata, VcxVport),
        VMSTATE_UINT8(policy.armed, VcxVport),
        VMSTATE_UINT8(policy.changes, VcxVport),
        VMSTATE_UINT32(roots[VCX_TABLE_TRANSMIT], VcxVport),
        VMSTATE_UINT32(roots[VCX_TABLE_EGRESS_ACL], VcxVport),
        VMSTATE_UINT32(roots[VCX_TABLE_INGRESS_ACL], VcxVport),
        VMSTATE_UINT32(roots[VCX_TABLE_FDB], VcxVport),
        VMSTATE_UINT32(roots[VCX_TABLE_RDMA_RECEIVE], VcxVport),
        VMSTATE_UINT32(uplink_acl, VcxVport),
        VMSTATE_END_OF_LIST()
    },
};

static void save_gids(const VcxVport *vport, VcxStream *s)
{
    vcx_save_number(s, vport->gids_end);
    for (unsigned i = 0; i < vport->gids_end; i++) {
        vcx_save_fields(s, &vmstate_vcx_gid, &vport->gids[i]);
    }
}

static void load_gids(VcxVport *vport, VcxStream *s)
{
    const VcxProfile *profile = vport->fn->settings->profile;
    unsigned count = vcx_load_number(s, "the number of GIDs", 0,
                                     profile->capacity.gids);

    for (unsigned i = 0; i < count; i++) {
        VcxGid gid = { };

        vcx_load_fields(s, &vmstate_vcx_gid, &gid);
        vcx_require_range(s, "a GID's VLAN", gid.vlan, 0, VLAN_VID_MASK);
        vcx_require(s, !gid.is_roce_v1 || VCX_HAS(vport->fn, ROCE_V1),
                    "a GID is for RoCE v1, which this adapter lacks");
        gid.valid = !buffer_is_zero(gid.address, VCX_GID_SIZE);
        vcx_vport_set_gid(vport, i, &gid);
    }
}

static void save_lists(const VcxVport *vport, VcxStream *s)
{
    vcx_save_number(s, VCX_LIST__MAX);
    for (VcxListType type = 0; type < VCX_LIST__MAX; type++) {
        const VcxAddressList *list = &vport->lists[type];

        vcx_save_number(s, list->count);
        vcx_save_bytes(s, list->entries, list->count * VCX_LIST_ENTRY_SIZE);
    }
}

static void load_lists(VcxVport *vport, VcxStream *s)
{
    unsigned types = vcx_load_number(s, "the number of address lists", 0,
                                     VCX_LIST__MAX);

    for (VcxListType type = 0; type < types; type++) {
        uint32_t count = vcx_load_number(s, "the length of an address list", 0,
                                         vcx_address_list_limit(type));
        g_autofree uint8_t *entries = g_malloc_n(count, VCX_LIST_ENTRY_SIZE);

        if (vcx_load_bytes(s, entries, count * VCX_LIST_ENTRY_SIZE)) {
            vcx_vport_set_list(vport, type, entries, count);
        }
    }
}

void vcx_vport_save(VcxVport *vport, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_vport, vport);
    save_gids(vport, s);
    save_lists(vport, s);
    vcx_traffic_save(vport->sent, VCX_TRAFFIC__MAX, s);
    vcx_traffic_save(vport->received, VCX_TRAFFIC__MAX, s);
    if (VCX_HAS(vport->fn, LOOPBACK_SWITCH)) {
        vcx_save_number(s, vport->unicast_loopback);
        vcx_save_number(s, vport->multicast_loopback);
    }
    vcx_save_fields(s, &vmstate_policy, vport);
}

static void check_root(VcxVport *vport, VcxTableType type, uint32_t number,
                       VcxStream *s)
{
    VcxFunction *owner = vcx_table_is_acl(type) ?
                         vcx_switch_manager(&vport->port->sw)->fn : vport->fn;
    const VcxFlowTable *table = vcx_find(owner, VCX_KIND_FLOW_TABLE, number);

    vcx_require(s, !number || (table && table->type == type),
                "there is no root table 0x%x", number);
}

void vcx_vport_load(VcxVport *vport, VcxStream *s)
{
    vcx_load_fields(s, &vmstate_vport, vport);
    vcx_require_range(s, "the vport's MTU", vport->mtu, 0, VCX_MAX_PORT_MTU);
    load_gids(vport, s);
    load_lists(vport, s);
    vcx_traffic_load(vport->sent, VCX_TRAFFIC__MAX, s);
    vcx_traffic_load(vport->received, VCX_TRAFFIC__MAX, s);
    if (VCX_HAS(vport->fn, LOOPBACK_SWITCH)) {
        vport->unicast_loopback = vcx_load_flag(s);
        vport->multicast_loopback = vcx_load_flag(s);
    }
    if (s->version >= 3) {
        vcx_load_fields(s, &vmstate_policy, vport);
    }
    vcx_require_range(s, "the vport's link", vport->policy.link_mode, 0,
                      VCX_LINK_MODE_AS_PORT);
    for (VcxTableType type = 0; type < VCX_TABLE__MAX; type++) {
        check_root(vport, type, vport->roots[type], s);
    }
    check_root(vport, VCX_TABLE_INGRESS_ACL, vport->uplink_acl, s);
}
