/*
 * vcx: firmware commands for flow tables and receive-side scaling (RSS)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/cutils.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/eth/steering.h"
#include "hw/rdma/fw/command.h"

#define TABLE_TYPE_NIC_RECEIVE  0
#define MISS_GOES_TO_TABLE      1
#define ROOT_DISCONNECT         1

static bool load_rqt(VcxCommand *cmd, VcxRqt *rqt, const uint8_t *rqtc)
{
    const uint8_t *list = rqtc + IFC_SIZE(rqtc);
    unsigned size = IFC_GET(rqtc, rqtc, rqt_actual_size);
    g_autofree uint32_t *rqs = g_new(uint32_t, rqt->max_size);

    if (!vcx_check_range(cmd, "rqt_actual_size", size, 1, rqt->max_size)) {
        return false;
    }
    if (size * IFC_SIZE(rq_num) > cmd->in + cmd->in_size - list) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_INPUT_LENGTH,
                          "the list is longer than the input");
    }
    for (unsigned i = 0; i < size; i++) {
        rqs[i] = IFC_GET(rq_num, list + i * IFC_SIZE(rq_num), rq_num);
        if (!vcx_lookup(cmd, VCX_KIND_RQ, rqs[i])) {
            return false;
        }
    }
    memcpy(rqt->rqs, rqs, size * sizeof(*rqs));
    rqt->size = size;
    return true;
}

bool vcx_cmd_create_rqt(VcxCommand *cmd)
{
    const uint8_t *rqtc = IFC_ADDR(create_rqt_in, cmd->in, rqt_context);
    unsigned max_size = IFC_GET(rqtc, rqtc, rqt_max_size);
    VcxRqt *rqt = container_of(cmd->object, VcxRqt, obj);

    if (!vcx_check_range(cmd, "rqt_max_size", max_size, 1,
                         BIT(cmd->fw->capacity.log_rqt_size))) {
        return false;
    }
    vcx_rqt_set_up(rqt, max_size);
    return load_rqt(cmd, rqt, rqtc);
}

bool vcx_cmd_modify_rqt(VcxCommand *cmd)
{
    uint64_t mask = IFC_GET(modify_rqt_in, cmd->in, bitmask);

    if (!vcx_check_mask(cmd, mask, VCX_MASK_BIT(rqt_bitmask, rqn_list))) {
        return false;
    }
    return !mask || load_rqt(cmd, container_of(cmd->object, VcxRqt, obj),
                             IFC_ADDR(modify_rqt_in, cmd->in, ctx));
}

static bool check_tir(VcxCommand *cmd, const uint8_t *tirc)
{
    return VCX_CHECK_FIELD(cmd, tirc, tirc, packet_merge_mask, 0, 0) &&
           VCX_CHECK_FIELD(cmd, tirc, tirc, rx_hash_fn, 0,
                           MLX5_RX_HASH_FN_TOEPLITZ);
}

bool vcx_cmd_create_tir(VcxCommand *cmd)
{
    const uint8_t *tirc = IFC_ADDR(create_tir_in, cmd->in, ctx);
    VcxTir *tir = container_of(cmd->object, VcxTir, obj);
    /* DEVX programs leave it out. */
    uint32_t domain = IFC_GET(tirc, tirc, transport_domain);

    memcpy(tir->context, tirc, sizeof(tir->context));
    if (!check_tir(cmd, tirc) ||
        !VCX_CHECK_FIELD(cmd, tirc, tirc, disp_type, 0,
                         MLX5_TIRC_DISP_TYPE_INDIRECT) ||
        (domain && !vcx_acquire(cmd, VCX_KIND_TRANSPORT_DOMAIN, domain))) {
        return false;
    }
    if (IFC_GET(tirc, tirc, disp_type) == MLX5_TIRC_DISP_TYPE_DIRECT) {
        return vcx_lookup(cmd, VCX_KIND_RQ, IFC_GET(tirc, tirc, inline_rqn));
    }
    tir->rqt = vcx_acquire(cmd, VCX_KIND_RQT,
                           IFC_GET(tirc, tirc, indirect_table));
    return tir->rqt;
}

bool vcx_cmd_modify_tir(VcxCommand *cmd)
{
    VcxTir *tir = container_of(cmd->object, VcxTir, obj);
    const uint8_t *tirc = IFC_ADDR(modify_tir_in, cmd->in, ctx);

    /* The mask may select packet merging, but check_tir() needs it off. */
    if (!vcx_check_mask(cmd, IFC_GET(modify_tir_in, cmd->in, bitmask),
                        VCX_MASK_BIT(modify_tir_bitmask, self_lb_en) |
                        VCX_MASK_BIT(modify_tir_bitmask, hash) |
                        VCX_MASK_BIT(modify_tir_bitmask, packet_merge)) ||
        !check_tir(cmd, tirc)) {
        return false;
    }
    if (IFC_GET(modify_tir_in, cmd->in, bitmask.self_lb_en)) {
        IFC_COPY(tirc, tir->context, tirc, self_lb_block);
    }
    if (IFC_GET(modify_tir_in, cmd->in, bitmask.hash)) {
        IFC_COPY(tirc, tir->context, tirc, rx_hash_fn);
        IFC_COPY(tirc, tir->context, tirc, rx_hash_symmetric);
        IFC_COPY(tirc, tir->context, tirc, rx_hash_field_selector_outer);
        memcpy(IFC_ADDR(tirc, tir->context, rx_hash_toeplitz_key),
               IFC_ADDR(tirc, tirc, rx_hash_toeplitz_key),
               IFC_FIELD_SIZE(tirc, rx_hash_toeplitz_key));
    }
    return true;
}

static VcxFlowTable *table_of(VcxCommand *cmd)
{
    return container_of(cmd->object, VcxFlowTable, obj);
}

static bool check_table_type(VcxCommand *cmd)
{
    return VCX_CHECK_FIELD(cmd, create_flow_table_in, cmd->in, table_type,
                           TABLE_TYPE_NIC_RECEIVE, TABLE_TYPE_NIC_RECEIVE);
}

/* Frames only move to higher levels, which rules out loops. */
static bool check_next_table(VcxCommand *cmd, const VcxFlowTable *table,
                             uint32_t number)
{
    const VcxFlowTable *next = vcx_lookup(cmd, VCX_KIND_FLOW_TABLE, number);

    return next && vcx_check_range(cmd, "the next table's level", next->level,
                                   table->level + 1, VCX_MAX_FLOW_LEVEL);
}

static bool set_miss(VcxCommand *cmd, VcxFlowTable *table, const uint8_t *ctx)
{
    bool chained = IFC_GET(flow_table_context, ctx, table_miss_action);
    uint32_t next = IFC_GET(flow_table_context, ctx, table_miss_id);

    if (!VCX_CHECK_FIELD(cmd, flow_table_context, ctx, table_miss_action, 0,
                         MISS_GOES_TO_TABLE) ||
        (chained && !check_next_table(cmd, table, next))) {
        return false;
    }
    table->miss_table = chained ? next : 0;
    return true;
}

bool vcx_cmd_create_flow_table(VcxCommand *cmd)
{
    const uint8_t *ctx = IFC_ADDR(create_flow_table_in, cmd->in,
                                  flow_table_context);
    VcxFlowTable *table = table_of(cmd);

    if (!check_table_type(cmd) ||
        !VCX_CHECK_FIELD(cmd, flow_table_context, ctx, level, 0,
                         VCX_MAX_FLOW_LEVEL) ||
        !VCX_CHECK_FIELD(cmd, flow_table_context, ctx, log_size, 0,
                         VCX_LOG_MAX_FLOW_TABLE_SIZE)) {
        return false;
    }
    table->level = IFC_GET(flow_table_context, ctx, level);
    table->size = BIT(IFC_GET(flow_table_context, ctx, log_size));
    return set_miss(cmd, table, ctx);
}

bool vcx_cmd_modify_flow_table(VcxCommand *cmd)
{
    uint64_t mask = IFC_GET(modify_flow_table_in, cmd->in, modify_field_select);

    return vcx_check_mask(cmd, mask, MLX5_MODIFY_FLOW_TABLE_MISS_TABLE_ID) &&
           (!mask || set_miss(cmd, table_of(cmd),
                              IFC_ADDR(modify_flow_table_in, cmd->in,
                                       flow_table_context)));
}

bool vcx_cmd_destroy_flow_table(VcxCommand *cmd)
{
    VcxVport *vport = cmd->fw->vport;

    if (vport->root_table == cmd->object->number) {
        vport->root_table = 0;
    }
    return vcx_cmd_destroy(cmd);
}

bool vcx_cmd_set_flow_table_root(VcxCommand *cmd)
{
    uint32_t number = IFC_GET(set_flow_table_root_in, cmd->in, table_id);
    bool disconnect = cmd->op_mod == ROOT_DISCONNECT;

    if (!check_table_type(cmd) ||
        (!disconnect && !vcx_lookup(cmd, VCX_KIND_FLOW_TABLE, number))) {
        return false;
    }
    cmd->fw->vport->root_table = disconnect ? 0 : number;
    return true;
}

static bool check_room(VcxCommand *cmd, unsigned used)
{
    if (used >= VCX_MAX_FLOW_RULES) {
        return vcx_refuse(cmd, VCX_STATUS_LIMIT_EXCEEDED, "the table is full");
    }
    return vcx_check_memory(cmd, VCX_FLOW_RULE_MEMORY);
}

static gboolean overlaps(gpointer id, gpointer value, gpointer opaque)
{
    const VcxFlowGroup *a = value;
    const VcxFlowGroup *b = opaque;

    return a->first <= b->last && b->first <= a->last;
}

bool vcx_cmd_create_flow_group(VcxCommand *cmd)
{
    const uint8_t *mask = IFC_ADDR(create_flow_group_in, cmd->in,
                                   match_criteria);
    VcxFlowTable *table = table_of(cmd);
    VcxFlowGroup group = {
        .first = IFC_GET(create_flow_group_in, cmd->in, start_flow_index),
        .last = IFC_GET(create_flow_group_in, cmd->in, end_flow_index),
    };

    if (!vcx_check_range(cmd, "end_flow_index", group.last, group.first,
                         table->size - 1) ||
        !check_room(cmd, g_hash_table_size(table->groups))) {
        return false;
    }
    if (!buffer_is_zero(mask + VCX_MATCH_SIZE,
                        IFC_SIZE(fte_match_param) - VCX_MATCH_SIZE)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                          "only the outer headers can be matched");
    }
    if (g_hash_table_find(table->groups, overlaps, &group)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                          "another group has some of these indexes");
    }

    memcpy(group.mask, mask, sizeof(group.mask));
    vcx_flow_group_add(table, &group, &error_abort);
    IFC_SET(create_flow_group_out, cmd->out, group_id, group.first);
    return true;
}

static VcxFlowGroup *lookup_group(VcxCommand *cmd, uint32_t id)
{
    VcxFlowGroup *group = g_hash_table_lookup(table_of(cmd)->groups,
                                              GUINT_TO_POINTER(id));

    if (!group) {
        vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE, "there is no flow group 0x%x",
                   id);
    }
    return group;
}

bool vcx_cmd_destroy_flow_group(VcxCommand *cmd)
{
    uint32_t id = IFC_GET(destroy_flow_group_in, cmd->in, group_id);
    VcxFlowGroup *group = lookup_group(cmd, id);

    if (!group) {
        return false;
    }
    if (group->entries) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE_STATE,
                          "flow group 0x%x has entries", id);
    }
    g_hash_table_remove(table_of(cmd)->groups, GUINT_TO_POINTER(id));
    vcx_memory_give(cmd->fn->adapter, VCX_FLOW_RULE_MEMORY);
    return true;
}

static bool set_destination(VcxCommand *cmd, const uint8_t *ctx,
                            VcxFlowEntry *entry)
{
    const uint8_t *destination = IFC_ADDR(flow_context, ctx, destination);
    uint32_t number;

    if (!VCX_CHECK_FIELD(cmd, flow_context, ctx, destination_list_size, 1, 1)) {
        return false;
    }
    if (cmd->in_size < IFC_SIZE(set_fte_in) + IFC_SIZE(dest_format_struct)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_INPUT_LENGTH,
                          "the input lacks the destination");
    }

    number = IFC_GET(dest_format_struct, destination, destination_id);
    switch (IFC_GET(dest_format_struct, destination, destination_type)) {
    case MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_TABLE:
        entry->table = number;
        return check_next_table(cmd, table_of(cmd), number);
    case MLX5_IFC_FLOW_DESTINATION_TYPE_TIR:
        entry->tir = number;
        return vcx_lookup(cmd, VCX_KIND_TIR, number);
    }
    return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                      "the destination is neither a table nor a TIR");
}

/* The list of counters follows that of the destinations. */
static bool set_counter(VcxCommand *cmd, const uint8_t *ctx,
                        VcxFlowEntry *entry)
{
    size_t skip = IFC_SIZE(dest_format_struct) * (entry->table || entry->tir);

    if (!VCX_CHECK_FIELD(cmd, flow_context, ctx, flow_counter_list_size, 1,
                         1) ||
        !vcx_check_input(cmd, IFC_SIZE(set_fte_in) + skip +
                              IFC_SIZE(flow_counter_list))) {
        return false;
    }
    entry->counter = IFC_GET(flow_counter_list,
                             IFC_ADDR(flow_context, ctx, destination) + skip,
                             flow_counter_id);
    return vcx_lookup(cmd, VCX_KIND_FLOW_COUNTER, entry->counter);
}

static bool remove_entry(VcxFlowTable *table, uint32_t index)
{
    VcxFlowEntry *entry = g_tree_lookup(table->entries,
                                        GUINT_TO_POINTER(index));

    if (entry) {
        entry->group->entries--;
        vcx_memory_give(table->obj.fn->adapter, VCX_FLOW_RULE_MEMORY);
    }
    return g_tree_remove(table->entries, GUINT_TO_POINTER(index));
}

bool vcx_cmd_set_flow_entry(VcxCommand *cmd)
{
    const uint8_t *ctx = IFC_ADDR(set_fte_in, cmd->in, flow_context);
    uint32_t index = IFC_GET(set_fte_in, cmd->in, flow_index);
    unsigned actions = IFC_GET(flow_context, ctx, action);
    unsigned action = actions & ~MLX5_FLOW_CONTEXT_ACTION_COUNT;
    VcxFlowTable *table = table_of(cmd);
    VcxFlowEntry entry = {
        .group = lookup_group(cmd, IFC_GET(flow_context, ctx, group_id)),
    };

    if (!entry.group ||
        !vcx_check_range(cmd, "flow_index", index, entry.group->first,
                         entry.group->last) ||
        !VCX_CHECK_FIELD(cmd, flow_context, ctx, flow_tag, 0, 0) ||
        !(g_tree_lookup(table->entries, GUINT_TO_POINTER(index)) ||
          check_room(cmd, g_tree_nnodes(table->entries)))) {
        return false;
    }
    if (action != MLX5_FLOW_CONTEXT_ACTION_DROP &&
        action != MLX5_FLOW_CONTEXT_ACTION_FWD_DEST) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                          "action 0x%x is neither drop nor forward", action);
    }
    if ((action == MLX5_FLOW_CONTEXT_ACTION_FWD_DEST &&
         !set_destination(cmd, ctx, &entry)) ||
        (action != actions && !set_counter(cmd, ctx, &entry))) {
        return false;
    }

    memcpy(entry.value, IFC_ADDR(flow_context, ctx, match_value),
           sizeof(entry.value));
    remove_entry(table, index);
    vcx_flow_entry_add(table, index, &entry, &error_abort);
    return true;
}

bool vcx_cmd_delete_flow_entry(VcxCommand *cmd)
{
    uint32_t index = IFC_GET(delete_fte_in, cmd->in, flow_index);

    return (index < table_of(cmd)->size &&
            remove_entry(table_of(cmd), index)) ||
           vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE,
                      "there is no flow entry 0x%x", index);
}

bool vcx_cmd_alloc_flow_counter(VcxCommand *cmd)
{
    return VCX_CHECK_FIELD(cmd, alloc_flow_counter_in, cmd->in,
                           flow_counter_bulk, 0, 0) &&
           VCX_CHECK_FIELD(cmd, alloc_flow_counter_in, cmd->in,
                           flow_counter_bulk_log_size, 0, 0);
}

bool vcx_cmd_query_flow_counter(VcxCommand *cmd)
{
    VcxFlowCounter *counter = container_of(cmd->object, VcxFlowCounter, obj);
    uint8_t *out = IFC_ADDR(query_flow_counter_out, cmd->out, flow_statistics);

    if (!VCX_CHECK_FIELD(cmd, query_flow_counter_in, cmd->in, num_of_counters,
                         0, 1)) {
        return false;
    }
    if (out + IFC_SIZE(traffic_counter) > cmd->out + cmd->out_size) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_OUTPUT_LENGTH,
                          "the output has no room for a counter");
    }
    IFC_SET(traffic_counter, out, packets, counter->traffic.packets);
    IFC_SET(traffic_counter, out, octets, counter->traffic.octets);
    if (IFC_GET(query_flow_counter_in, cmd->in, clear)) {
        counter->traffic = (VcxTraffic) { };
    }
    return true;
}
