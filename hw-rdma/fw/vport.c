/*
 * vcx: firmware commands for the virtual port (vport)
 *
 * They read and set its identity, addresses and counters.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/queue/counter.h"
#include "hw/rdma/roce/packet.h"

/* The bytes that come between the halves of a MAC address in a GUID. */
#define GUID_FILLER 0x0300

static uint64_t guid_of(const MACAddr *mac)
{
    uint8_t guid[sizeof(uint64_t)];

    memcpy(guid, mac->a, ETH_ALEN / 2);
    stw_be_p(guid + ETH_ALEN / 2, GUID_FILLER);
    memcpy(guid + sizeof(guid) - ETH_ALEN / 2, mac->a + ETH_ALEN / 2,
           ETH_ALEN / 2);
    return ldq_be_p(guid);
}

/* There is one vport.  All its commands have its number at the same offset. */
static bool check_own_vport(VcxCommand *cmd)
{
    return VCX_CHECK_FIELD(cmd, query_vport_state_in, cmd->in, vport_number, 0,
                           0);
}

bool vcx_cmd_query_vport_state(VcxCommand *cmd)
{
    IFC_SET(query_vport_state_out, cmd->out, admin_state,
            cmd->fw->port->admin_up);
    IFC_SET(query_vport_state_out, cmd->out, state,
            vcx_port_is_up(cmd->fw->port) ? MLX5_QUERY_VPORT_STATE_OUT_STATE_UP
                                    : MLX5_QUERY_VPORT_STATE_OUT_STATE_DOWN);
    return check_own_vport(cmd);
}

/* Gives as much of the list as the output has room for. */
static bool report_list(VcxCommand *cmd, uint8_t *ctx)
{
    unsigned type = IFC_GET(query_nic_vport_context_in, cmd->in,
                            allowed_list_type);
    uint8_t *entries = ctx + IFC_SIZE(nic_vport_context);
    const VcxAddressList *list;

    if (!vcx_check_range(cmd, "allowed_list_type", type, 0,
                         VCX_LIST__MAX - 1)) {
        return false;
    }
    list = &cmd->fw->vport->lists[type];
    IFC_SET(nic_vport_context, ctx, allowed_list_type, type);
    IFC_SET(nic_vport_context, ctx, allowed_list_size, list->count);
    if (list->count) {
        memcpy(entries, list->entries, MIN(list->count * VCX_LIST_ENTRY_SIZE,
                                           cmd->out + cmd->out_size - entries));
    }
    return true;
}

static bool load_list(VcxCommand *cmd, const uint8_t *ctx)
{
    unsigned type = IFC_GET(nic_vport_context, ctx, allowed_list_type);
    uint32_t count = IFC_GET(nic_vport_context, ctx, allowed_list_size);
    const uint8_t *entries = ctx + IFC_SIZE(nic_vport_context);

    if (!vcx_check_range(cmd, "allowed_list_type", type, 0,
                         VCX_LIST__MAX - 1) ||
        !vcx_check_range(cmd, "allowed_list_size", count, 0,
                         vcx_address_list_limit(type))) {
        return false;
    }
    if (count * VCX_LIST_ENTRY_SIZE > cmd->in + cmd->in_size - entries) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_INPUT_LENGTH,
                          "the list is longer than the input");
    }
    vcx_vport_set_list(cmd->fw->vport, type, entries, count);
    return true;
}

bool vcx_cmd_query_nic_vport_context(VcxCommand *cmd)
{
    VcxVport *vport = cmd->fw->vport;
    uint64_t guid = guid_of(&vport->permanent_mac);
    uint8_t *ctx = IFC_ADDR(query_nic_vport_context_out, cmd->out,
                            nic_vport_context);

    IFC_SET(nic_vport_context, ctx, roce_en, vport->roce_enabled);
    IFC_SET(nic_vport_context, ctx, mtu, vport->mtu);
    IFC_SET(nic_vport_context, ctx, system_image_guid, guid);
    IFC_SET(nic_vport_context, ctx, node_guid, guid);
    IFC_SET(nic_vport_context, ctx, port_guid, guid);
    IFC_SET(nic_vport_context, ctx, qkey_violation_counter,
            MIN(vport->roce.bad_qkeys, UINT16_MAX));
    IFC_SET(nic_vport_context, ctx, promisc_uc, vport->promiscuous_unicast);
    IFC_SET(nic_vport_context, ctx, promisc_mc, vport->promiscuous_multicast);
    IFC_SET(nic_vport_context, ctx, promisc_all, vport->promiscuous);
    if (VCX_HAS(cmd->fn, LOOPBACK_SWITCH)) {
        IFC_SET(nic_vport_context, ctx, disable_uc_local_lb,
                !vport->unicast_loopback);
        IFC_SET(nic_vport_context, ctx, disable_mc_local_lb,
                !vport->multicast_loopback);
    }
    memcpy(IFC_ADDR(nic_vport_context, ctx, permanent_address.mac_addr_47_32),
           &vport->mac, ETH_ALEN);
    return check_own_vport(cmd) && report_list(cmd, ctx);
}

#define SELECTED(cmd, field) \
    IFC_GET(modify_nic_vport_context_in, (cmd)->in, field_select.field)
#define SELECTS(field) VCX_MASK_BIT(modify_nic_vport_field_select, field)

static uint32_t selectable(const VcxFunction *fn)
{
    return SELECTS(mtu) | SELECTS(roce_en) | SELECTS(promisc) |
           SELECTS(permanent_address) | SELECTS(addresses_list) |
           (VCX_HAS(fn, LOOPBACK_SWITCH) ?
            SELECTS(disable_uc_local_lb) | SELECTS(disable_mc_local_lb) : 0);
}

static void switch_loopback(VcxCommand *cmd, const uint8_t *ctx)
{
    VcxVport *vport = cmd->fw->vport;

    if (SELECTED(cmd, disable_uc_local_lb)) {
        vport->unicast_loopback = !IFC_GET(nic_vport_context, ctx,
                                           disable_uc_local_lb);
    }
    if (SELECTED(cmd, disable_mc_local_lb)) {
        vport->multicast_loopback = !IFC_GET(nic_vport_context, ctx,
                                             disable_mc_local_lb);
    }
}

bool vcx_cmd_modify_nic_vport_context(VcxCommand *cmd)
{
    VcxVport *vport = cmd->fw->vport;
    const uint8_t *ctx = IFC_ADDR(modify_nic_vport_context_in, cmd->in,
                                  nic_vport_context);

    if (!check_own_vport(cmd) ||
        !vcx_check_mask(cmd, IFC_GET(modify_nic_vport_context_in, cmd->in,
                                     field_select), selectable(cmd->fn)) ||
        (SELECTED(cmd, mtu) &&
         !VCX_CHECK_FIELD(cmd, nic_vport_context, ctx, mtu, 0,
                          VCX_MAX_PORT_MTU))) {
        return false;
    }
    if (SELECTED(cmd, addresses_list) && !load_list(cmd, ctx)) {
        return false;
    }

    if (SELECTED(cmd, mtu)) {
        vport->mtu = IFC_GET(nic_vport_context, ctx, mtu);
    }
    if (SELECTED(cmd, roce_en)) {
        vport->roce_enabled = IFC_GET(nic_vport_context, ctx, roce_en);
    }
    if (SELECTED(cmd, permanent_address)) {
        memcpy(&vport->mac, IFC_ADDR(nic_vport_context, ctx,
                                  permanent_address.mac_addr_47_32), ETH_ALEN);
    }
    if (SELECTED(cmd, promisc)) {
        vport->promiscuous_unicast = IFC_GET(nic_vport_context, ctx,
                                             promisc_uc);
        vport->promiscuous_multicast = IFC_GET(nic_vport_context, ctx,
                                               promisc_mc);
        vport->promiscuous = IFC_GET(nic_vport_context, ctx, promisc_all);
    }
    switch_loopback(cmd, ctx);
    return true;
}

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
         !VCX_CHECK_FIELD(cmd, roce_addr_layout, layout, roce_l3_type,
                          l3_type_of(&gid), l3_type_of(&gid)))) {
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
    bool whole_table = index == UINT16_MAX;

    if (cmd->out_size < IFC_SIZE(query_hca_vport_pkey_out) + IFC_SIZE(pkey)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_OUTPUT_LENGTH,
                          "the output has no room for a P_Key");
    }
    if (index == 0 || whole_table) {
        IFC_SET(query_hca_vport_pkey_out, cmd->out, pkey[0].pkey,
                ROCE_DEFAULT_PKEY);
    }
    return check_own_vport(cmd);
}

static void put_traffic(uint8_t *out, const VcxTraffic *traffic)
{
    IFC_SET(traffic_counter, out, packets, traffic->packets);
    IFC_SET(traffic_counter, out, octets, traffic->octets);
}

#define COUNTERS(class, name) \
    { VCX_TRAFFIC_##class, \
      IFC_OFFSET(query_vport_counter_out, received_##name), \
      IFC_OFFSET(query_vport_counter_out, transmitted_##name) }

static bool check_clear(VcxCommand *cmd, bool clears)
{
    return !clears || !cmd->user ||
           vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                      "only the kernel may clear the port's counters");
}

bool vcx_cmd_query_vport_counter(VcxCommand *cmd)
{
    static const struct {
        VcxTrafficClass class;
        size_t received;
        size_t sent;
    } counters[] = {
        COUNTERS(UNICAST, eth_unicast),
        COUNTERS(MULTICAST, eth_multicast),
        COUNTERS(BROADCAST, eth_broadcast),
        COUNTERS(ROCE_UNICAST, ib_unicast),
        COUNTERS(ROCE_MULTICAST, ib_multicast),
        { VCX_TRAFFIC_ERROR,
          IFC_OFFSET(query_vport_counter_out, received_errors),
          IFC_OFFSET(query_vport_counter_out, transmit_errors) },
    };
    VcxVport *vport = cmd->fw->vport;

    if (!check_own_vport(cmd) ||
        !check_clear(cmd, IFC_GET(query_vport_counter_in, cmd->in, clear))) {
        return false;
    }
    for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
        VcxTrafficClass class = counters[i].class;

        put_traffic(cmd->out + counters[i].received, &vport->received[class]);
        put_traffic(cmd->out + counters[i].sent, &vport->sent[class]);
        if (IFC_GET(query_vport_counter_in, cmd->in, clear)) {
            vport->received[class] = vport->sent[class] = (VcxTraffic) { };
        }
    }
    return true;
}

/* We neither send nor heed congestion notices, so those stay 0. */
bool vcx_cmd_query_cong_statistics(VcxCommand *cmd)
{
    VcxRoceCounters *counters = &cmd->fw->vport->roce;

    if (!check_clear(cmd, IFC_GET(query_cong_statistics_in, cmd->in, clear))) {
        return false;
    }
    stq_be_p(IFC_ADDR(query_cong_statistics_out, cmd->out, rp_cnp_handled_high),
             counters->slowdowns);
    stq_be_p(IFC_ADDR(query_cong_statistics_out, cmd->out,
                      np_ecn_marked_roce_packets_high),
             counters->congestion_marks);
    if (IFC_GET(query_cong_statistics_in, cmd->in, clear)) {
        counters->slowdowns = counters->congestion_marks = 0;
    }
    return true;
}

bool vcx_cmd_query_q_counter(VcxCommand *cmd)
{
    VcxCounterSet *set = container_of(cmd->object, VcxCounterSet, obj);

    memcpy(cmd->out, set->values, sizeof(set->values));
    if (IFC_GET(query_q_counter_in, cmd->in, clear)) {
        memset(set->values, 0, sizeof(set->values));
    }
    return true;
}
