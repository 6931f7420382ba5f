/*
 * vcx: the firmware commands and registers of an InfiniBand port
 *
 * The host receives each SMP, hands it to MAD_IFC, and sends the response.
 * Drivers also read the port with SMPs, or with ib-virt=on through the vport.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/registers.h"

/* The capabilities that stand for the host's software: IsSM and the like. */
#define HOST_CAPABILITIES (IB_CAN_MANAGE_SUBNET | IB_CAN_REFUSE_MANAGER | \
                           IB_CAN_SERVE_CLASSES)

#define PROTOCOL_INFINIBAND BIT(0)
#define PROTOCOL_EDR        BIT(5)
#define WIDTH_4X            BIT(2)
#define DATA_LANES          8

QEMU_BUILD_BUG_ON(VCX_NODE_DESC_SIZE != IB_SMP_DATA_SIZE);

static bool check_port(VcxCommand *cmd, unsigned number)
{
    return vcx_check_feature(cmd, vcx_is_infiniband(cmd->fn->settings),
                             "InfiniBand port") &&
           vcx_check_range(cmd, "port", number, 0, 1);
}

/* All the commands for the vport start alike. */
static bool check_vport(VcxCommand *cmd, bool needs_virt)
{
    return check_port(cmd, IFC_GET(query_hca_vport_context_in, cmd->in,
                                   port_num)) &&
           vcx_check_feature(cmd, !needs_virt || VCX_HAS(cmd->fn, IB_VIRT),
                             "virtual InfiniBand ports") &&
           vcx_vport_of(cmd);
}

static void set_capabilities(VcxPort *port, uint32_t value, uint32_t mask)
{
    uint32_t old = IB_PORT_GET(&port->ib.port, capabilities);

    if ((old ^ value) & mask) {
        IB_PORT_SET(&port->ib.port, capabilities,
                    (old & ~mask) | (value & mask));
        vcx_ib_send_trap(port, false);
    }
}

bool vcx_cmd_mad_ifc(VcxCommand *cmd)
{
    uint8_t *mad = IFC_ADDR(mad_ifc_out, cmd->out, response_mad_packet);
    IbNode node = {
        .description = cmd->fw->node_description,
        .system_guid = vcx_card_guid(cmd->fw),
        .vendor_id = VCX_VENDOR_OUI,
        .device_id = cmd->fn->settings->profile->device_id,
    };

    if (!check_port(cmd, IFC_GET(mad_ifc_in, cmd->in, port))) {
        return false;
    }
    memcpy(mad, IFC_ADDR(mad_ifc_in, cmd->in, mad), IB_MAD_SIZE);
    vcx_ib_answer(cmd->fw->port, node, (IbMad *)mad);
    return true;
}

#define FROM_INFO(field, in_info) \
    { IFC_FIELD(hca_vport_context, field), IFC_FIELD(ib_port, in_info) }

bool vcx_cmd_query_hca_vport_context(VcxCommand *cmd)
{
    static const struct {
        IfcField field;
        IfcField in_info;
    } fields[] = {
        FROM_INFO(port_physical_state, physical_state),
        FROM_INFO(port_state, state), FROM_INFO(vport_state, state),
        FROM_INFO(cap_mask1, capabilities), FROM_INFO(lid, lid),
        FROM_INFO(init_type_reply, init_type_reply), FROM_INFO(lmc, lmc),
        FROM_INFO(subnet_timeout, subnet_timeout), FROM_INFO(sm_lid, sm_lid),
        FROM_INFO(sm_sl, sm_level),
        FROM_INFO(qkey_violation_counter, bad_qkeys),
        FROM_INFO(pkey_violation_counter, bad_pkeys),
    };
    uint8_t *ctx = IFC_ADDR(query_hca_vport_context_out, cmd->out,
                            hca_vport_context);
    VcxFirmware *fw = cmd->fw;

    if (!check_vport(cmd, false)) {
        return false;
    }
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        ifc_set(ctx, fields[i].field,
                ifc_get(fw->port->ib.port.info, fields[i].in_info));
    }
    IFC_SET(hca_vport_context, ctx, has_smi, true);
    IFC_SET(hca_vport_context, ctx, cap_mask1_field_select, HOST_CAPABILITIES);
    IFC_SET(hca_vport_context, ctx, system_image_guid, vcx_card_guid(fw));
    IFC_SET(hca_vport_context, ctx, node_guid, vcx_vport_guid(fw->vport));
    IFC_SET(hca_vport_context, ctx, port_guid, vcx_vport_guid(fw->vport));
    return true;
}

bool vcx_cmd_modify_hca_vport_context(VcxCommand *cmd)
{
    const uint8_t *ctx = IFC_ADDR(modify_hca_vport_context_in, cmd->in,
                                  hca_vport_context);
    uint32_t mask = IFC_GET(hca_vport_context, ctx, cap_mask1_field_select);

    if (!check_vport(cmd, true) ||
        !VCX_CHECK_FIELD(cmd, hca_vport_context, ctx, field_select, 0, 0) ||
        !vcx_check_mask(cmd, mask, HOST_CAPABILITIES)) {
        return false;
    }
    set_capabilities(cmd->fw->port, IFC_GET(hca_vport_context, ctx, cap_mask1),
                     mask);
    return true;
}

bool vcx_cmd_query_hca_vport_gid(VcxCommand *cmd)
{
    unsigned index = IFC_GET(query_hca_vport_gid_in, cmd->in, gid_index);
    uint8_t *entries = IFC_ADDR(query_hca_vport_gid_out, cmd->out, gid);
    size_t room = (cmd->out + cmd->out_size - entries) / VCX_GID_SIZE;
    unsigned first = index == VCX_WHOLE_TABLE ? 0 : index;
    unsigned count = MIN(room, index == VCX_WHOLE_TABLE ? IB_PORT_GUIDS : 1);

    if (!check_vport(cmd, true) ||
        !vcx_check_range(cmd, "gid_index", first, 0, IB_PORT_GUIDS - 1)) {
        return false;
    }
    for (unsigned i = 0; i < count; i++) {
        memcpy(entries + i * VCX_GID_SIZE,
               cmd->fw->port->ib.gids[first + i].address, VCX_GID_SIZE);
    }
    IFC_SET(query_hca_vport_gid_out, cmd->out, gids_num, count);
    return true;
}

bool vcx_reg_port_capabilities(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    VcxPort *port = cmd->fw->port;

    if (vcx_is_write(cmd)) {
        set_capabilities(port, IFC_GET(pcap_reg, in, port_capability_mask[0]),
                         HOST_CAPABILITIES);
    }
    IFC_SET(pcap_reg, out, port_capability_mask[0],
            IB_PORT_GET(&port->ib.port, capabilities));
    return true;
}

bool vcx_reg_ib_mtu(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    IFC_SET(pmtu_reg, out, max_mtu, ROCE_MAX_PAYLOAD);
    IFC_SET(pmtu_reg, out, admin_mtu, ROCE_MAX_PAYLOAD);
    IFC_SET(pmtu_reg, out, oper_mtu, vcx_vport_active_mtu(cmd->fw->vport));
    return true;
}

bool vcx_reg_ib_speed(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    IFC_SET(ptys_reg, out, proto_mask, PROTOCOL_INFINIBAND);
    IFC_SET(ptys_reg, out, ib_proto_capability, PROTOCOL_EDR);
    IFC_SET(ptys_reg, out, ib_proto_admin, PROTOCOL_EDR);
    IFC_SET(ptys_reg, out, ib_proto_oper, PROTOCOL_EDR);
    IFC_SET(ptys_reg, out, ib_link_width_capability, WIDTH_4X);
    IFC_SET(ptys_reg, out, ib_link_width_admin, WIDTH_4X);
    IFC_SET(ptys_reg, out, ib_link_width_oper, WIDTH_4X);
    return true;
}

/* PortInfo has the logarithm, plus one. */
bool vcx_reg_ib_lanes(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    IFC_SET(pvlc_reg, out, vl_hw_cap, DATA_LANES);
    IFC_SET(pvlc_reg, out, vl_admin, DATA_LANES);
    IFC_SET(pvlc_reg, out, vl_operational,
            BIT(IB_PORT_GET(&cmd->fw->port->ib.port, lanes)) / 2);
    return true;
}

#define PUT_COUNTER(set, field, value)                                      \
    IFC_SET(ib_port_cntrs_grp_data_layout, set, field,                      \
            MIN(value, BIT(IFC_BIT_WIDTH(ib_port_cntrs_grp_data_layout,     \
                                         field)) - 1))

void vcx_put_infiniband_counters(const VcxFirmware *fw, uint8_t *set)
{
    IbCounters counters = vcx_ib_counters(fw->port);

    PUT_COUNTER(set, link_downed_counter, counters.link_downs);
    PUT_COUNTER(set, port_rcv_errors, counters.receive_errors);
    PUT_COUNTER(set, port_xmit_discards, counters.discards);
}
