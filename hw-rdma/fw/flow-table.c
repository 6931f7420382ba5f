/*
 * vcx: firmware commands for flow tables and their groups
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/fw/command.h"

#define ROOT_DISCONNECT     1
/* Such a table comes before the tables of each port's own interface. */
#define CREATE_LAG_DEMUX    1

static VcxFlowTable *table_of(VcxCommand *cmd)
{
    return container_of(cmd->object, VcxFlowTable, obj);
}

/* Returns -1 after refusing.  The commands have the type at one offset. */
static int type_of(VcxCommand *cmd)
{
    unsigned type = IFC_GET(create_flow_table_in, cmd->in, table_type);

    if (!vcx_table_traits(type)) {
        vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                   "there is no table_type %u", type);
        return -1;
    }
    return type <= VCX_TABLE_TRANSMIT || vcx_check_manager(cmd) ? type : -1;
}

static bool check_type(VcxCommand *cmd, const VcxFlowTable *table,
                       unsigned type)
{
    return table->type == type ||
           vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER, "flow table 0x%x is a %s "
                      "table, not a %s table", table->obj.number,
                      vcx_table_traits(table->type)->name,
                      vcx_table_traits(type)->name);
}

/* Frames only move to higher levels, which rules out loops. */
bool vcx_check_next_table(VcxCommand *cmd, const VcxFlowTable *table,
                          uint32_t number)
{
    const VcxFlowTable *next = vcx_lookup(cmd, VCX_KIND_FLOW_TABLE, number);

    return next && check_type(cmd, next, table->type) &&
           vcx_check_range(cmd, "the next table's level", next->level,
                           table->level + 1, VCX_MAX_FLOW_LEVEL);
}

static bool set_next(VcxCommand *cmd, VcxFlowTable *table, bool has_next,
                     uint32_t next)
{
    if (has_next && !vcx_check_next_table(cmd, table, next)) {
        return false;
    }
    table->miss_table = has_next ? next : 0;
    return true;
}

static bool set_miss(VcxCommand *cmd, VcxFlowTable *table, const uint8_t *ctx)
{
    unsigned action = IFC_GET(flow_table_context, ctx, table_miss_action);

    if (!vcx_check_range(cmd, "table_miss_action", action, 0,
                         table->type == VCX_TABLE_RDMA_RECEIVE ?
                         MLX5_FLOW_TABLE_MISS_ACTION_SWITCH_DOMAIN :
                         MLX5_FLOW_TABLE_MISS_ACTION_FWD) ||
        !set_next(cmd, table, action == MLX5_FLOW_TABLE_MISS_ACTION_FWD,
                  IFC_GET(flow_table_context, ctx, table_miss_id))) {
        return false;
    }
    table->miss_switches = action == MLX5_FLOW_TABLE_MISS_ACTION_SWITCH_DOMAIN;
    return true;
}

/* Ethernet frames stay with the port at which they arrive. */
static bool set_demux(VcxCommand *cmd, VcxFlowTable *table, const uint8_t *ctx)
{
    uint32_t next = IFC_GET(flow_table_context, ctx, lag_master_next_table_id);

    return set_next(cmd, table, next, next);
}

bool vcx_cmd_create_flow_table(VcxCommand *cmd)
{
    const uint8_t *ctx = IFC_ADDR(create_flow_table_in, cmd->in,
                                  flow_table_context);
    VcxFlowTable *table = table_of(cmd);
    int type = type_of(cmd);

    if (type < 0 ||
        !VCX_CHECK_FIELD(cmd, flow_table_context, ctx, sw_owner, 0, 0) ||
        !VCX_CHECK_FIELD(cmd, flow_table_context, ctx, log_size, 0,
                         VCX_LOG_MAX_FLOW_TABLE_SIZE)) {
        return false;
    }
    table->type = type;
    table->level = IFC_GET(flow_table_context, ctx, level);
    table->size = BIT(IFC_GET(flow_table_context, ctx, log_size));
    return cmd->op_mod == CREATE_LAG_DEMUX ? set_demux(cmd, table, ctx)
                                           : set_miss(cmd, table, ctx);
}

bool vcx_cmd_modify_flow_table(VcxCommand *cmd)
{
    uint64_t mask = IFC_GET(modify_flow_table_in, cmd->in, modify_field_select);
    const uint8_t *ctx = IFC_ADDR(modify_flow_table_in, cmd->in,
                                  flow_table_context);

    if (mask == MLX5_MODIFY_FLOW_TABLE_LAG_NEXT_TABLE_ID) {
        return set_demux(cmd, table_of(cmd), ctx);
    }
    return vcx_check_mask(cmd, mask, MLX5_MODIFY_FLOW_TABLE_MISS_TABLE_ID) &&
           (!mask || set_miss(cmd, table_of(cmd), ctx));
}

bool vcx_cmd_destroy_flow_table(VcxCommand *cmd)
{
    const VcxFlowTable *table = table_of(cmd);

    VCX_FOREACH_FUNCTION(fn, cmd->fn->adapter) {
        uint32_t *root = &fn->vport->roots[table->type];

        if (*root == table->obj.number &&
            (fn == cmd->fn || vcx_table_is_acl(table->type))) {
            *root = 0;
        }
    }
    if (cmd->fn->vport->uplink_acl == table->obj.number) {
        cmd->fn->vport->uplink_acl = 0;
    }
    return vcx_cmd_destroy(cmd);
}

/* Returns where the number of the first table goes, or NULL after refusing. */
static uint32_t *root_of(VcxCommand *cmd, VcxTableType type)
{
    VcxVport *vport;

    if (type == VCX_TABLE_INGRESS_ACL &&
        IFC_GET(set_flow_table_root_in, cmd->in, vport_number) == VCX_UPLINK) {
        return &cmd->fn->vport->uplink_acl;
    }
    vport = vcx_table_is_acl(type) ? vcx_vport_of(cmd) : cmd->fn->vport;
    return vport ? &vport->roots[type] : NULL;
}

bool vcx_cmd_set_flow_table_root(VcxCommand *cmd)
{
    uint32_t number = IFC_GET(set_flow_table_root_in, cmd->in, table_id);
    int type = type_of(cmd);
    uint32_t *root = type < 0 ? NULL : root_of(cmd, type);
    const VcxFlowTable *table;

    if (!root) {
        return false;
    }
    if (cmd->op_mod == ROOT_DISCONNECT) {
        *root = 0;
        return true;
    }
    table = vcx_lookup(cmd, VCX_KIND_FLOW_TABLE, number);
    if (!table || !check_type(cmd, table, type)) {
        return false;
    }
    *root = number;
    return true;
}

static gboolean overlaps(gpointer id, gpointer value, gpointer opaque)
{
    const VcxFlowGroup *a = value;
    const VcxFlowGroup *b = opaque;

    return a->first <= b->last && b->first <= a->last;
}

bool vcx_cmd_create_flow_group(VcxCommand *cmd)
{
    VcxFlowTable *table = table_of(cmd);
    VcxFlowGroup group = {
        .first = IFC_GET(create_flow_group_in, cmd->in, start_flow_index),
        .last = IFC_GET(create_flow_group_in, cmd->in, end_flow_index),
    };
    Error *err = NULL;
    VcxMatch mask;

    if (!vcx_check_range(cmd, "end_flow_index", group.last, group.first,
                         table->size - 1)) {
        return false;
    }
    if (!vcx_match_read_mask(&mask, IFC_ADDR(create_flow_group_in, cmd->in,
                                             match_criteria),
                             IFC_GET(create_flow_group_in, cmd->in,
                                     match_criteria_enable), &err)) {
        return vcx_refuse_with(cmd, VCX_STATUS_BAD_PARAMETER, err);
    }
    if (g_hash_table_find(table->groups, overlaps, &group)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                          "another group has some of these indexes");
    }
    IFC_SET(create_flow_group_out, cmd->out, group_id, group.first);
    return vcx_flow_group_add(table, group.first, group.last, &mask, &err) ||
           vcx_refuse_with(cmd, VCX_STATUS_NO_RESOURCES, err);
}

VcxFlowGroup *vcx_lookup_group(VcxCommand *cmd, uint32_t id)
{
    VcxFlowGroup *group = vcx_flow_group_find(table_of(cmd), id);

    if (!group) {
        vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE, "there is no flow group 0x%x",
                   id);
    }
    return group;
}

bool vcx_cmd_destroy_flow_group(VcxCommand *cmd)
{
    uint32_t id = IFC_GET(destroy_flow_group_in, cmd->in, group_id);
    VcxFlowGroup *group = vcx_lookup_group(cmd, id);

    if (!group) {
        return false;
    }
    if (group->entries) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE_STATE,
                          "flow group 0x%x has entries", id);
    }
    vcx_flow_group_remove(table_of(cmd), group);
    return true;
}
