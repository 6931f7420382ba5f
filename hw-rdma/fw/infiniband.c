/*
 * vcx: the firmware commands and registers of an InfiniBand port
 *
 * The host receives each SMP, hands it to MAD_IFC, and sends the response.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/registers.h"

#define MELLANOX_OUI 0x0002c9

/* The capabilities that stand for the host's software: IsSM and the like. */
#define HOST_CAPABILITIES (IB_CAN_MANAGE_SUBNET | IB_CAN_REFUSE_MANAGER | \
                           IB_CAN_SERVE_CLASSES)

QEMU_BUILD_BUG_ON(VCX_NODE_DESC_SIZE != IB_SMP_DATA_SIZE);

static bool check_port(VcxCommand *cmd, unsigned number)
{
    return vcx_check_feature(cmd, vcx_is_infiniband(cmd->fn->settings),
                             "InfiniBand port") &&
           vcx_check_range(cmd, "port", number, 0, 1);
}

bool vcx_cmd_mad_ifc(VcxCommand *cmd)
{
    uint8_t *mad = IFC_ADDR(mad_ifc_out, cmd->out, response_mad_packet);
    IbNode node = {
        .description = cmd->fw->node_description,
        .system_guid = vcx_card_guid(cmd->fw),
        .vendor_id = MELLANOX_OUI,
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

    if (!check_port(cmd, IFC_GET(query_hca_vport_context_in, cmd->in,
                                 port_num)) || !vcx_vport_of(cmd)) {
        return false;
    }
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        ifc_set(ctx, fields[i].field,
                ifc_get(fw->port->ib.port.info, fields[i].in_info));
    }
    IFC_SET(hca_vport_context, ctx, has_smi, true);
    IFC_SET(hca_vport_context, ctx, system_image_guid, vcx_card_guid(fw));
    IFC_SET(hca_vport_context, ctx, node_guid, vcx_vport_guid(fw->vport));
    IFC_SET(hca_vport_context, ctx, port_guid, vcx_vport_guid(fw->vport));
    return true;
}

bool vcx_reg_port_capabilities(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    IbPort *port = &cmd->fw->port->ib.port;
    uint32_t old = IB_PORT_GET(port, capabilities);
    uint32_t changes = (old ^ IFC_GET(pcap_reg, in, port_capability_mask[0])) &
                       HOST_CAPABILITIES;

    if (!check_port(cmd, IFC_GET(pcap_reg, in, local_port))) {
        return false;
    }
    if (vcx_is_write(cmd) && changes) {
        IB_PORT_SET(port, capabilities, old ^ changes);
        vcx_ib_send_trap(cmd->fw->port, false);
    }
    IFC_SET(pcap_reg, out, port_capability_mask[0],
            IB_PORT_GET(port, capabilities));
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
