/*
 * vcx: firmware commands for the tables of GIDs and P_Keys
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/fw/command.h"

static VcxGid *gid_of(VcxCommand *cmd)
{
    if (!VCX_CHECK_FIELD(cmd, set_roce_address_in, cmd->in, roce_address_index,
                         0, cmd->fw->capacity.gids - 1)) {
        return NULL;
    }
    return &cmd->fw->vport->gids[IFC_GET(set_roce_address_in, cmd->in,
                                        roce_address_index)];
}

static unsigned l3_type_of(const VcxGid *gid)
{
    return vcx_gid_is_ipv4(gid->address) ? VCX_ROCE_L3_IPV4 : VCX_ROCE_L3_IPV6;
}

/* In switchdev mode, Linux leaves the type out of a GID that has no MAC. */
static bool check_l3_type(VcxCommand *cmd, const VcxGid *gid,
                          const uint8_t *layout)
{
    return buffer_is_zero(&gid->mac, ETH_ALEN) ||
           VCX_CHECK_FIELD(cmd, roce_addr_layout, layout, roce_l3_type,
                           l3_type_of(gid), l3_type_of(gid));
}

bool vcx_cmd_set_roce_address(VcxCommand *cmd)
{
    const uint8_t *layout = IFC_ADDR(set_roce_address_in, cmd->in,
                                     roce_address);
    VcxGid *entry = gid_of(cmd);
    VcxGid gid = {
        .is_roce_v1 = VCX_HAS(cmd->fn, ROCE_V1) &&
                      IFC_GET(roce_addr_layout, layout, roce_version) ==
                      VCX_ROCE_VERSION_1,
        .has_vlan = IFC_GET(roce_addr_layout, layout, vlan_valid),
        .vlan = IFC_GET(roce_addr_layout, layout, vlan_id),
    };

    if (!entry) {
        return false;
    }
    memcpy(gid.address, IFC_ADDR(roce_addr_layout, layout, source_l3_address),
           VCX_GID_SIZE);
    memcpy(&gid.mac, IFC_ADDR(roce_addr_layout, layout, source_mac_47_32),
           ETH_ALEN);
    gid.valid = !buffer_is_zero(gid.address, VCX_GID_SIZE);
    if (gid.valid && !gid.is_roce_v1 &&
        (!VCX_CHECK_FIELD(cmd, roce_addr_layout, layout, roce_version,
                          VCX_ROCE_VERSION_2, VCX_ROCE_VERSION_2) ||
         !check_l3_type(cmd, &gid, layout))) {
        return false;
    }
    vcx_vport_set_gid(cmd->fw->vport, entry - cmd->fw->vport->gids, &gid);
    return true;
}

bool vcx_cmd_query_roce_address(VcxCommand *cmd)
{
    uint8_t *layout = IFC_ADDR(query_roce_address_out, cmd->out, roce_address);
    const VcxGid *gid = gid_of(cmd);

    if (gid && gid->valid) {
        memcpy(IFC_ADDR(roce_addr_layout, layout, source_l3_address),
               gid->address, VCX_GID_SIZE);
        memcpy(IFC_ADDR(roce_addr_layout, layout, source_mac_47_32), &gid->mac,
               ETH_ALEN);
        IFC_SET(roce_addr_layout, layout, vlan_valid, gid->has_vlan);
        IFC_SET(roce_addr_layout, layout, vlan_id, gid->vlan);
        IFC_SET(roce_addr_layout, layout, roce_version,
                gid->is_roce_v1 ? VCX_ROCE_VERSION_1 : VCX_ROCE_VERSION_2);
        IFC_SET(roce_addr_layout, layout, roce_l3_type, l3_type_of(gid));
    }
    return gid;
}

bool vcx_cmd_query_pkey(VcxCommand *cmd)
{
    unsigned index = IFC_GET(query_hca_vport_pkey_in, cmd->in, pkey_index);
    uint8_t *entries = IFC_ADDR(query_hca_vport_pkey_out, cmd->out, pkey);
    size_t room = (cmd->out + cmd->out_size - entries) / IFC_SIZE(pkey);
    bool whole_table = index == VCX_WHOLE_TABLE;
    unsigned count = whole_table ? MIN(room, IB_PORT_PKEYS) : 1;

    if (!room) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_OUTPUT_LENGTH,
                          "the output has no room for a P_Key");
    }
    for (unsigned i = 0; i < count; i++) {
        IFC_SET(pkey, entries + i * IFC_SIZE(pkey), pkey,
                ib_port_pkey(&cmd->fw->port->ib.port, whole_table ? i : index));
    }
    return vcx_vport_of(cmd);
}
