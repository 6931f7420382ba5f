/*
 * vcx: firmware commands for flow entries, and the objects they name
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/fw/command.h"

#define LIST_ITEM_SIZE IFC_SIZE(dest_format_struct)

static bool add_table(VcxCommand *cmd, const VcxFlowTable *table,
                      VcxFlowEntry *entry, uint32_t number)
{
    if (entry->table) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                          "only one destination can be a table");
    }
    entry->table = number;
    return vcx_check_next_table(cmd, table, number);
}

static bool add_destination(VcxCommand *cmd, const VcxFlowTable *table,
                            VcxFlowEntry *entry, const uint8_t *item)
{
    unsigned type = IFC_GET(dest_format_struct, item, destination_type);
    uint32_t number = IFC_GET(dest_format_struct, item, destination_id);

    if (type == MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_TABLE) {
        return add_table(cmd, table, entry, number);
    }
    entry->targets[entry->target_count++] = number;
    if (type == MLX5_IFC_FLOW_DESTINATION_TYPE_TIR &&
        table->type == VCX_TABLE_RECEIVE) {
        return vcx_lookup(cmd, VCX_KIND_TIR, number);
    }
    if (type == MLX5_IFC_FLOW_DESTINATION_TYPE_VPORT &&
        table->type == VCX_TABLE_FDB) {
        return number == VCX_UPLINK ||
               vcx_check_range(cmd, "the vport", number, 0,
                               cmd->fn->settings->vfs);
    }
    return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER, "a %s table has no "
                      "destinations of type %u",
                      vcx_table_traits(table->type)->name, type);
}

/* The list of counters follows that of the destinations. */
static bool read_lists(VcxCommand *cmd, const VcxFlowTable *table,
                       VcxFlowEntry *entry, const uint8_t *ctx)
{
    const uint8_t *list = IFC_ADDR(flow_context, ctx, destination);
    bool forwards = entry->actions & VCX_ACTION(FWD_DEST);
    bool counts = entry->actions & VCX_ACTION(COUNT);
    unsigned count = forwards ?
                     IFC_GET(flow_context, ctx, destination_list_size) : 0;

    if (!vcx_check_range(cmd, "destination_list_size", count, forwards,
                         VCX_MAX_DESTINATIONS) ||
        (counts && !VCX_CHECK_FIELD(cmd, flow_context, ctx,
                                    flow_counter_list_size, 1, 1)) ||
        !vcx_check_input(cmd, IFC_SIZE(set_fte_in) +
                              (count + counts) * LIST_ITEM_SIZE)) {
        return false;
    }
    for (; count; count--, list += LIST_ITEM_SIZE) {
        if (!add_destination(cmd, table, entry, list)) {
            return false;
        }
    }
    if (counts) {
        entry->counter = IFC_GET(flow_counter_list, list, flow_counter_id);
    }
    return !counts || vcx_lookup(cmd, VCX_KIND_FLOW_COUNTER, entry->counter);
}

static bool read_edits(VcxCommand *cmd, VcxFlowEntry *entry, const uint8_t *ctx)
{
    if (entry->actions & VCX_ACTION(MOD_HDR)) {
        entry->rewrite = IFC_GET(flow_context, ctx, modify_header_id);
        if (!vcx_lookup(cmd, VCX_KIND_REWRITE, entry->rewrite)) {
            return false;
        }
    }
    if (entry->actions & VCX_ACTION(PACKET_REFORMAT)) {
        entry->reformat = IFC_GET(flow_context, ctx, packet_reformat_id);
        return vcx_lookup(cmd, VCX_KIND_REFORMAT, entry->reformat);
    }
    return true;
}

/* A change comes with the whole entry again. */
bool vcx_cmd_set_flow_entry(VcxCommand *cmd)
{
    const uint8_t *ctx = IFC_ADDR(set_fte_in, cmd->in, flow_context);
    VcxFlowTable *table = container_of(cmd->object, VcxFlowTable, obj);
    uint32_t targets[VCX_MAX_DESTINATIONS];
    VcxFlowEntry entry = {
        .group = vcx_lookup_group(cmd, IFC_GET(flow_context, ctx, group_id)),
        .index = IFC_GET(set_fte_in, cmd->in, flow_index),
        .actions = IFC_GET(flow_context, ctx, action),
        .tag = IFC_GET(flow_context, ctx, flow_tag),
        .targets = targets,
    };
    Error *err = NULL;

    if (!entry.group ||
        !vcx_check_range(cmd, "flow_index", entry.index, entry.group->first,
                         entry.group->last) ||
        !VCX_CHECK_FIELD(cmd, flow_context, ctx, extended_destination, 0, 0)) {
        return false;
    }
    if (!vcx_flow_entry_check(table, &entry, &err)) {
        return vcx_refuse_with(cmd, VCX_STATUS_BAD_PARAMETER, err);
    }
    memcpy(&entry.value, IFC_ADDR(flow_context, ctx, match_value),
           sizeof(entry.value));
    return read_lists(cmd, table, &entry, ctx) &&
           read_edits(cmd, &entry, ctx) &&
           (vcx_flow_entry_set(table, &entry, &err) ||
            vcx_refuse_with(cmd, VCX_STATUS_NO_RESOURCES, err));
}

bool vcx_cmd_delete_flow_entry(VcxCommand *cmd)
{
    uint32_t index = IFC_GET(delete_fte_in, cmd->in, flow_index);

    return vcx_flow_entry_remove(container_of(cmd->object, VcxFlowTable, obj),
                                 index) ||
           vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE,
                      "there is no flow entry 0x%x", index);
}

bool vcx_cmd_alloc_rewrite(VcxCommand *cmd)
{
    VcxRewrite *rewrite = container_of(cmd->object, VcxRewrite, obj);
    const uint8_t *steps = IFC_ADDR(alloc_modify_header_context_in, cmd->in,
                                    actions);
    unsigned count = IFC_GET(alloc_modify_header_context_in, cmd->in,
                             num_of_actions);
    Error *err = NULL;

    if (!vcx_check_range(cmd, "num_of_actions", count, 1,
                         VCX_MAX_REWRITE_STEPS) ||
        !vcx_check_input(cmd,
                         steps - cmd->in + count * VCX_REWRITE_STEP_SIZE)) {
        return false;
    }
    rewrite->count = count;
    memcpy(rewrite->steps, steps, count * VCX_REWRITE_STEP_SIZE);
    return vcx_rewrite_check(rewrite, &err) ||
           vcx_refuse_with(cmd, VCX_STATUS_BAD_PARAMETER, err);
}

bool vcx_cmd_alloc_reformat(VcxCommand *cmd)
{
    VcxReformat *reformat = container_of(cmd->object, VcxReformat, obj);
    const uint8_t *ctx = IFC_ADDR(alloc_packet_reformat_context_in, cmd->in,
                                  packet_reformat_context);
    const uint8_t *data = IFC_ADDR(packet_reformat_context_in, ctx,
                                   reformat_data);
    Error *err = NULL;

    reformat->type = IFC_GET(packet_reformat_context_in, ctx, reformat_type);
    reformat->size = IFC_GET(packet_reformat_context_in, ctx,
                             reformat_data_size);
    if (!vcx_reformat_check(reformat, &err)) {
        return vcx_refuse_with(cmd, VCX_STATUS_BAD_PARAMETER, err);
    }
    if (!vcx_check_input(cmd, data - cmd->in + reformat->size)) {
        return false;
    }
    memcpy(reformat->headers, data, reformat->size);
    return true;
}

bool vcx_cmd_alloc_flow_counter(VcxCommand *cmd)
{
    return VCX_CHECK_FIELD(cmd, alloc_flow_counter_in, cmd->in,
                           flow_counter_bulk, 0, 0) &&
           VCX_CHECK_FIELD(cmd, alloc_flow_counter_in, cmd->in,
                           flow_counter_bulk_log_size, 0, 0);
}

static void report_counter(VcxCommand *cmd, VcxFlowCounter *counter,
                           uint8_t *out)
{
    IFC_SET(traffic_counter, out, packets, counter->traffic.packets);
    IFC_SET(traffic_counter, out, octets, counter->traffic.octets);
    if (IFC_GET(query_flow_counter_in, cmd->in, clear)) {
        counter->traffic = (VcxTraffic) { };
    }
}

/* The kernel polls whole ranges, in which some numbers are not in use. */
bool vcx_cmd_query_flow_counter(VcxCommand *cmd)
{
    uint32_t first = IFC_GET(query_flow_counter_in, cmd->in, flow_counter_id);
    unsigned count = IFC_GET(query_flow_counter_in, cmd->in, num_of_counters);
    uint8_t *out = IFC_ADDR(query_flow_counter_out, cmd->out, flow_statistics);

    if ((cmd->user && !vcx_check_range(cmd, "num_of_counters", count, 0, 1)) ||
        ((cmd->user || !count) &&
         !vcx_lookup_own(cmd, VCX_KIND_FLOW_COUNTER, first))) {
        return false;
    }
    count = MAX(count, 1);
    if (count * IFC_SIZE(traffic_counter) > cmd->out + cmd->out_size - out) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_OUTPUT_LENGTH,
                          "the output has no room for a counter");
    }
    for (unsigned i = 0; i < count; i++, out += IFC_SIZE(traffic_counter)) {
        VcxFlowCounter *counter = vcx_find(cmd->fn, VCX_KIND_FLOW_COUNTER,
                                           first + i);

        if (counter) {
            report_counter(cmd, counter, out);
        }
    }
    return true;
}
