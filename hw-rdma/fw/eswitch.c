/*
 * vcx: firmware commands by which the PF sets the link and VLAN of a VF
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/command.h"

#define INSERT_IF_UNTAGGED 1

#define SELECTS(field) VCX_MASK_BIT(esw_vport_context_fields_select, field)
#define SELECTS_VLAN (SELECTS(vport_cvlan_strip) | SELECTS(vport_cvlan_insert))

bool vcx_cmd_modify_vport_state(VcxCommand *cmd)
{
    VcxVport *vport = vcx_vf_vport_of(cmd);
    bool was_up;

    if (!vport ||
        !vcx_check_range(cmd, "op_mod", cmd->op_mod,
                         MLX5_VPORT_STATE_OP_MOD_ESW_VPORT,
                         MLX5_VPORT_STATE_OP_MOD_ESW_VPORT) ||
        !VCX_CHECK_FIELD(cmd, modify_vport_state_in, cmd->in, admin_state, 0,
                         VCX_LINK_MODE_AS_PORT)) {
        return false;
    }
    was_up = vcx_vport_is_up(vport);
    vport->policy.link_mode = IFC_GET(modify_vport_state_in, cmd->in,
                                      admin_state);
    if (vcx_vport_is_up(vport) != was_up) {
        vcx_port_report(vport->fn, was_up ? VCX_PORT_EVENT_DOWN
                                          : VCX_PORT_EVENT_ACTIVE);
    }
    return true;
}

bool vcx_cmd_modify_esw_vport_context(VcxCommand *cmd)
{
    const uint8_t *ctx = IFC_ADDR(modify_esw_vport_context_in, cmd->in,
                                  esw_vport_context);
    uint32_t mask = IFC_GET(modify_esw_vport_context_in, cmd->in, field_select);
    VcxVport *vport = vcx_check_manager(cmd) ? vcx_vport_of(cmd) : NULL;

    if (!vport ||
        !vcx_check_mask(cmd, mask, vcx_is_vf(vport->fn) ? SELECTS_VLAN :
                                   SELECTS(fdb_to_vport_reg_c_id)) ||
        !VCX_CHECK_FIELD(cmd, esw_vport_context, ctx, fdb_to_vport_reg_c_id, 0,
                         MLX5_FDB_TO_VPORT_REG_C_0) ||
        !VCX_CHECK_FIELD(cmd, esw_vport_context, ctx, vport_cvlan_insert, 0,
                         INSERT_IF_UNTAGGED)) {
        return false;
    }
    if (mask & SELECTS(fdb_to_vport_reg_c_id)) {
        vport->policy.gets_metadata = IFC_GET(esw_vport_context, ctx,
                                              fdb_to_vport_reg_c_id);
    }
    if (mask & SELECTS(vport_cvlan_strip)) {
        vport->policy.strips_vlan = IFC_GET(esw_vport_context, ctx,
                                            vport_cvlan_strip);
    }
    if (mask & SELECTS(vport_cvlan_insert)) {
        uint16_t vlan = IFC_GET(esw_vport_context, ctx, cvlan_id);

        vport->policy.inserts_vlan = IFC_GET(esw_vport_context, ctx,
                                             vport_cvlan_insert);
        vport->policy.tci = FIELD_DP16(vlan, TCI, PRIORITY,
                                       IFC_GET(esw_vport_context, ctx,
                                               cvlan_pcp));
    }
    return true;
}

bool vcx_cmd_query_esw_vport_context(VcxCommand *cmd)
{
    uint8_t *ctx = IFC_ADDR(query_esw_vport_context_out, cmd->out,
                            esw_vport_context);
    const VcxVport *vport = vcx_vport_of(cmd);

    if (vport) {
        const VcxVportPolicy *policy = &vport->policy;

        IFC_SET(esw_vport_context, ctx, fdb_to_vport_reg_c_id,
                policy->gets_metadata);
        IFC_SET(esw_vport_context, ctx, vport_cvlan_strip, policy->strips_vlan);
        IFC_SET(esw_vport_context, ctx, vport_cvlan_insert,
                policy->inserts_vlan);
        IFC_SET(esw_vport_context, ctx, cvlan_id,
                FIELD_EX16(policy->tci, TCI, VLAN));
        IFC_SET(esw_vport_context, ctx, cvlan_pcp,
                FIELD_EX16(policy->tci, TCI, PRIORITY));
    }
    return vport;
}

/* DPDK asks, to learn whether it runs on the processor of a SmartNIC. */
bool vcx_cmd_query_esw_functions(VcxCommand *cmd)
{
    uint8_t *ctx = IFC_ADDR(query_esw_functions_out, cmd->out,
                            host_params_context);
    unsigned enabled = 0;

    if (!vcx_check_feature(cmd, vcx_is_manager(cmd->fn), "e-switch")) {
        return false;
    }
    VCX_FOREACH_FUNCTION(fn, cmd->fn->adapter) {
        enabled += vcx_is_vf(fn) && fn->fw->is_permitted;
    }
    IFC_SET(host_params_context, ctx, host_num_of_vfs, enabled);
    IFC_SET(host_params_context, ctx, host_total_vfs, cmd->fn->settings->vfs);
    return true;
}
