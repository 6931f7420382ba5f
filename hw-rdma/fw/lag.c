/*
 * vcx: firmware commands for link aggregation (LAG)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/command.h"

#define MODIFY_PORTS BIT(0)

static bool check_active(VcxCommand *cmd)
{
    return cmd->fw->port->lag.is_active ||
           vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE_STATE, "there is no LAG");
}

static bool set_ports(VcxCommand *cmd, const uint8_t *ctx)
{
    if (!VCX_CHECK_FIELD(cmd, lagc, ctx, port_select_mode, 0, 0) ||
        !VCX_CHECK_FIELD(cmd, lagc, ctx, tx_remap_affinity_1, 1,
                         VCX_MAX_PORTS) ||
        !VCX_CHECK_FIELD(cmd, lagc, ctx, tx_remap_affinity_2, 1,
                         VCX_MAX_PORTS)) {
        return false;
    }
    vcx_port_set_lag(cmd->fw->port, (VcxLag) {
        .is_active = true,
        .joins_vport = cmd->fw->port->lag.joins_vport,
        .ports = {
            IFC_GET(lagc, ctx, tx_remap_affinity_1),
            IFC_GET(lagc, ctx, tx_remap_affinity_2),
        },
    });
    return true;
}

static bool has_fdb(const VcxPort *port)
{
    return vcx_switch_manager(&port->sw)->roots[VCX_TABLE_FDB];
}

bool vcx_cmd_create_lag(VcxCommand *cmd)
{
    const VcxPort *port = cmd->fw->port;

    if (!vcx_check_feature(cmd, port->sibling && !port->is_second,
                           "second port to bond")) {
        return false;
    }
    if (port->lag.is_active || has_fdb(port) || has_fdb(port->sibling)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE_STATE,
                          port->lag.is_active ? "there is a LAG already" :
                          "ports whose e-switch is in use cannot form a LAG");
    }
    return set_ports(cmd, IFC_ADDR(create_lag_in, cmd->in, ctx));
}

bool vcx_cmd_modify_lag(VcxCommand *cmd)
{
    uint32_t mask = IFC_GET(modify_lag_in, cmd->in, field_select);

    return check_active(cmd) && vcx_check_mask(cmd, mask, MODIFY_PORTS) &&
           (!mask || set_ports(cmd, IFC_ADDR(modify_lag_in, cmd->in, ctx)));
}

bool vcx_cmd_query_lag(VcxCommand *cmd)
{
    const VcxLag *lag = &cmd->fw->port->lag;

    IFC_SET(query_lag_out, cmd->out, ctx.lag_state, lag->is_active);
    IFC_SET(query_lag_out, cmd->out, ctx.tx_remap_affinity_1, lag->ports[0]);
    IFC_SET(query_lag_out, cmd->out, ctx.tx_remap_affinity_2, lag->ports[1]);
    return true;
}

bool vcx_cmd_destroy_lag(VcxCommand *cmd)
{
    if (!check_active(cmd)) {
        return false;
    }
    vcx_port_set_lag(cmd->fw->port, (VcxLag) { });
    return true;
}

bool vcx_cmd_bond_vport(VcxCommand *cmd)
{
    if (!check_active(cmd)) {
        return false;
    }
    cmd->fw->port->lag.joins_vport = true;
    return true;
}

bool vcx_cmd_part_vport(VcxCommand *cmd)
{
    cmd->fw->port->lag.joins_vport = false;
    return true;
}
