/*
 * vcx: firmware commands for the virtual port (vport)
 *
 * They read and set its identity, addresses and counters.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/queue/counter.h"

uint64_t vcx_card_guid(VcxFirmware *fw)
{
    return vcx_vport_guid(vcx_fw_of_card(fw)->vport);
}

bool vcx_cmd_query_vport_state(VcxCommand *cmd)
{
    VcxVport *vport = vcx_vport_of(cmd);

    if (vport) {
        IFC_SET(query_vport_state_out, cmd->out, admin_state,
                vcx_is_vf(vport->fn) ? vport->policy.link_mode
                                     : vport->port->admin_up);
        IFC_SET(query_vport_state_out, cmd->out, state,
                vcx_vport_is_up(vport) ? MLX5_QUERY_VPORT_STATE_OUT_STATE_UP :
                MLX5_QUERY_VPORT_STATE_OUT_STATE_DOWN);
    }
    return vport;
}

/* Gives as much of the list as the output has room for. */
static bool report_list(VcxCommand *cmd, const VcxVport *vport, uint8_t *ctx)
{
    unsigned type = IFC_GET(query_nic_vport_context_in, cmd->in,
                            allowed_list_type);
    uint8_t *entries = ctx + IFC_SIZE(nic_vport_context);
    const VcxAddressList *list;

    if (!vcx_check_range(cmd, "allowed_list_type", type, 0,
                         VCX_LIST__MAX - 1)) {
        return false;
    }
    list = &vport->lists[type];
    IFC_SET(nic_vport_context, ctx, allowed_list_type, type);
    IFC_SET(nic_vport_context, ctx, allowed_list_size, list->count);
    if (list->count) {
        memcpy(entries, list->entries, MIN(list->count * VCX_LIST_ENTRY_SIZE,
                                           cmd->out + cmd->out_size - entries));
    }
    return true;
}

static bool load_list(VcxCommand *cmd, VcxVport *vport, const uint8_t *ctx)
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
    vcx_vport_set_list(vport, type, entries, count);
    vcx_vport_changed(vport, BIT(type));
    return true;
}

bool vcx_cmd_query_nic_vport_context(VcxCommand *cmd)
{
    const VcxVport *vport = vcx_vport_of(cmd);
    uint8_t *ctx = IFC_ADDR(query_nic_vport_context_out, cmd->out,
                            nic_vport_context);

    if (!vport) {
        return false;
    }
    IFC_SET(nic_vport_context, ctx, roce_en, vport->roce_enabled);
    IFC_SET(nic_vport_context, ctx, mtu, vport->mtu);
    IFC_SET(nic_vport_context, ctx, system_image_guid, vcx_card_guid(cmd->fw));
    IFC_SET(nic_vport_context, ctx, node_guid,
            vport->policy.node_guid ?: vcx_vport_guid(vport));
    IFC_SET(nic_vport_context, ctx, port_guid, vcx_vport_guid(vport));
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
    return report_list(cmd, vport, ctx);
}

#define SELECTED(cmd, field) \
    IFC_GET(modify_nic_vport_context_in, (cmd)->in, field_select.field)
#define SELECTS(field) VCX_MASK_BIT(modify_nic_vport_field_select, field)

static uint32_t selectable(VcxCommand *cmd, const VcxVport *vport)
{
    uint32_t own = SELECTS(mtu) | SELECTS(roce_en) | SELECTS(promisc) |
                   SELECTS(addresses_list);

    if (VCX_HAS(cmd->fn, LOOPBACK_SWITCH)) {
        own |= SELECTS(disable_uc_local_lb) | SELECTS(disable_mc_local_lb);
    }
    return SELECTS(permanent_address) |
           (vport == cmd->fw->vport ? own : SELECTS(node_guid)) |
           (vcx_is_manager(cmd->fn) ? SELECTS(change_event) : 0);
}

static void set_own_fields(VcxCommand *cmd, VcxVport *vport, const uint8_t *ctx)
{
    if (SELECTED(cmd, mtu)) {
        vport->mtu = IFC_GET(nic_vport_context, ctx, mtu);
    }
    if (SELECTED(cmd, roce_en)) {
        vport->roce_enabled = IFC_GET(nic_vport_context, ctx, roce_en);
    }
    if (SELECTED(cmd, promisc)) {
        vport->promiscuous_unicast = IFC_GET(nic_vport_context, ctx,
                                             promisc_uc);
        vport->promiscuous_multicast = IFC_GET(nic_vport_context, ctx,
                                               promisc_mc);
        vport->promiscuous = IFC_GET(nic_vport_context, ctx, promisc_all);
        vcx_vport_changed(vport, VCX_CHANGE_PROMISCUITY);
    }
    if (SELECTED(cmd, disable_uc_local_lb)) {
        vport->unicast_loopback = !IFC_GET(nic_vport_context, ctx,
                                           disable_uc_local_lb);
    }
    if (SELECTED(cmd, disable_mc_local_lb)) {
        vport->multicast_loopback = !IFC_GET(nic_vport_context, ctx,
                                             disable_mc_local_lb);
    }
}

#define EVENT(ctx, name, change) \
    (IFC_GET(nic_vport_context, ctx, event_on_##name##_change) ? change : 0)

/* A change that came while the PF was reading the vport fires at once. */
static void arm_event(VcxVport *vport, const uint8_t *ctx)
{
    vport->policy.armed = !IFC_GET(nic_vport_context, ctx, arm_change_event) ?
                          0 : EVENT(ctx, uc_address, VCX_CHANGE_UNICAST) |
                              EVENT(ctx, mc_address, VCX_CHANGE_MULTICAST) |
                              EVENT(ctx, vlan, VCX_CHANGE_VLAN) |
                              EVENT(ctx, promisc, VCX_CHANGE_PROMISCUITY);
    vcx_vport_changed(vport, 0);
}

static void set_identity(VcxCommand *cmd, VcxVport *vport, const uint8_t *ctx)
{
    if (SELECTED(cmd, permanent_address)) {
        memcpy(&vport->mac, IFC_ADDR(nic_vport_context, ctx,
                                     permanent_address.mac_addr_47_32),
               ETH_ALEN);
        if (vport != cmd->fw->vport) {
            vport->policy.mac = vport->mac;
        }
    }
    if (SELECTED(cmd, node_guid)) {
        vport->policy.node_guid = IFC_GET(nic_vport_context, ctx, node_guid);
    }
}

bool vcx_cmd_modify_nic_vport_context(VcxCommand *cmd)
{
    VcxVport *vport = vcx_vport_of(cmd);
    const uint8_t *ctx = IFC_ADDR(modify_nic_vport_context_in, cmd->in,
                                  nic_vport_context);

    if (!vport ||
        !vcx_check_mask(cmd, IFC_GET(modify_nic_vport_context_in, cmd->in,
                                     field_select), selectable(cmd, vport)) ||
        (SELECTED(cmd, mtu) &&
         !VCX_CHECK_FIELD(cmd, nic_vport_context, ctx, mtu, 0,
                          VCX_MAX_PORT_MTU)) ||
        (SELECTED(cmd, addresses_list) && !load_list(cmd, vport, ctx))) {
        return false;
    }
    set_own_fields(cmd, vport, ctx);
    set_identity(cmd, vport, ctx);
    if (SELECTED(cmd, change_event)) {
        arm_event(vport, ctx);
    }
    return true;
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

bool vcx_check_clear(VcxCommand *cmd, bool clears)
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
    bool clears = IFC_GET(query_vport_counter_in, cmd->in, clear);
    VcxVport *vport = vcx_vport_of(cmd);

    if (!vport || !vcx_check_clear(cmd, clears)) {
        return false;
    }
    for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
        VcxTrafficClass class = counters[i].class;

        put_traffic(cmd->out + counters[i].received, &vport->received[class]);
        put_traffic(cmd->out + counters[i].sent, &vport->sent[class]);
        if (clears) {
            vport->received[class] = vport->sent[class] = (VcxTraffic) { };
        }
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
