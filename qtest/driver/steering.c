/*
 * A libqos driver for vcx: flow tables
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "steering.h"

#define ACTION(name, applies) ((applies) ? MLX5_FLOW_CONTEXT_ACTION_##name : 0)
#define PART_BITS (IFC_SIZE(fte_match_set_lyr_2_4) * BITS_PER_BYTE)

static void begin_table(Adapter *a, unsigned level, uint32_t on_miss)
{
    uint8_t *ctx = CMD_ADDR(a, create_flow_table, flow_table_context);

    CMD_BEGIN(a, CREATE_FLOW_TABLE, create_flow_table);
    IFC_SET(flow_table_context, ctx, level, level);
    IFC_SET(flow_table_context, ctx, log_size, 16);
    IFC_SET(flow_table_context, ctx, table_miss_action, !!on_miss);
    IFC_SET(flow_table_context, ctx, table_miss_id, on_miss);
}

uint32_t table_new(Adapter *a, unsigned level, uint32_t on_miss)
{
    begin_table(a, level, on_miss);
    return cmd_create(a);
}

static void set_any_root(Adapter *a, unsigned type, uint16_t vport,
                         uint32_t table)
{
    CMD_BEGIN(a, SET_FLOW_TABLE_ROOT, set_flow_table_root);
    CMD_SET(a, set_flow_table_root, table_type, type);
    CMD_SET(a, set_flow_table_root, other_vport, !!vport);
    CMD_SET(a, set_flow_table_root, vport_number, vport);
    CMD_SET(a, set_flow_table_root, table_id, table);
    cmd_run(a);
}

void set_root(Adapter *a, uint32_t table)
{
    set_any_root(a, TABLE_RECEIVE, 0, table);
}

uint32_t root_new(Adapter *a, unsigned type, uint16_t vport)
{
    uint32_t table;

    begin_table(a, 0, 0);
    CMD_SET(a, create_flow_table, table_type, type);
    table = cmd_create(a);
    set_any_root(a, type, vport, table);
    return table;
}

static uint32_t group_new(Adapter *a, uint32_t table, const Rule *rule)
{
    CMD_BEGIN(a, CREATE_FLOW_GROUP, create_flow_group);
    CMD_SET(a, create_flow_group, table_id, table);
    CMD_SET(a, create_flow_group, start_flow_index, rule->index);
    CMD_SET(a, create_flow_group, end_flow_index, rule->index);
    if (rule->field.width) {
        CMD_SET(a, create_flow_group, match_criteria_enable,
                BIT(rule->field.offset / PART_BITS));
        ifc_set(CMD_ADDR(a, create_flow_group, match_criteria), rule->field,
                -1);
    }
    return cmd_create(a);
}

static void append_item(Adapter *a, unsigned type, uint32_t number)
{
    uint8_t item[IFC_SIZE(dest_format_struct)] = { };

    IFC_SET(dest_format_struct, item, destination_type, type);
    IFC_SET(dest_format_struct, item, destination_id, number);
    cmd_append(a, item, sizeof(item));
}

static unsigned append_destinations(Adapter *a, const Rule *rule)
{
    size_t start = a->in_size;

    if (rule->tir) {
        append_item(a, MLX5_IFC_FLOW_DESTINATION_TYPE_TIR, rule->tir);
    }
    if (rule->second_tir) {
        append_item(a, MLX5_IFC_FLOW_DESTINATION_TYPE_TIR, rule->second_tir);
    }
    if (rule->table) {
        append_item(a, MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_TABLE, rule->table);
    }
    for (unsigned i = 0; i < rule->vport_count; i++) {
        append_item(a, MLX5_IFC_FLOW_DESTINATION_TYPE_VPORT, rule->vports[i]);
    }
    return (a->in_size - start) / IFC_SIZE(dest_format_struct);
}

void begin_rule(Adapter *a, uint32_t table, Rule rule)
{
    uint8_t *ctx = CMD_ADDR(a, set_fte, flow_context);
    uint32_t group = group_new(a, table, &rule);
    unsigned count;

    CMD_BEGIN(a, SET_FLOW_TABLE_ENTRY, set_fte);
    CMD_SET(a, set_fte, table_id, table);
    CMD_SET(a, set_fte, flow_index, rule.index);
    IFC_SET(flow_context, ctx, group_id, group);
    if (rule.field.width) {
        ifc_set(IFC_ADDR(flow_context, ctx, match_value), rule.field,
                rule.value);
    }
    count = append_destinations(a, &rule);
    if (rule.counter) {
        append_item(a, 0, rule.counter);
    }
    IFC_SET(flow_context, ctx, action,
            ACTION(FWD_DEST, count) | ACTION(ALLOW, rule.allows) |
            ACTION(DROP, !count && !rule.allows) | ACTION(COUNT, rule.counter) |
            ACTION(MOD_HDR, rule.rewrite) | ACTION(DECAP, rule.unwraps) |
            ACTION(PACKET_REFORMAT, rule.reformat));
    IFC_SET(flow_context, ctx, destination_list_size, count);
    IFC_SET(flow_context, ctx, flow_counter_list_size, !!rule.counter);
    IFC_SET(flow_context, ctx, flow_tag, rule.tag);
    IFC_SET(flow_context, ctx, modify_header_id, rule.rewrite);
    IFC_SET(flow_context, ctx, packet_reformat_id, rule.reformat);
}

void add_rule(Adapter *a, uint32_t table, Rule rule)
{
    begin_rule(a, table, rule);
    cmd_run(a);
}

void steer_all_to(Adapter *a, uint32_t tir)
{
    add_rule(a, root_new(a, TABLE_RECEIVE, 0), (Rule) { .tir = tir });
}

uint32_t flow_counter_new(Adapter *a)
{
    CMD_BEGIN(a, ALLOC_FLOW_COUNTER, alloc_flow_counter);
    return cmd_create(a);
}

uint64_t flow_counter_packets(Adapter *a, uint32_t counter)
{
    CMD_BEGIN(a, QUERY_FLOW_COUNTER, query_flow_counter);
    CMD_SET(a, query_flow_counter, flow_counter_id, counter);
    cmd_run(a);
    return IFC_GET(traffic_counter, a->out + IFC_SIZE(query_flow_counter_out),
                   packets);
}

void begin_rewrite(Adapter *a, const RewriteStep *steps)
{
    unsigned count = 0;

    cmd_begin(a, MLX5_CMD_OP_ALLOC_MODIFY_HEADER_CONTEXT,
              IFC_OFFSET(alloc_modify_header_context_in, actions));
    for (; steps->field; steps++, count++) {
        uint8_t step[IFC_SIZE(set_action_in)] = { };

        IFC_SET(set_action_in, step, action_type,
                steps->adds ? MLX5_ACTION_TYPE_ADD : MLX5_ACTION_TYPE_SET);
        IFC_SET(set_action_in, step, field, steps->field);
        IFC_SET(set_action_in, step, length, steps->bits);
        IFC_SET(set_action_in, step, data, steps->data);
        cmd_append(a, step, sizeof(step));
    }
    CMD_SET(a, alloc_modify_header_context, num_of_actions, count);
}

void begin_reformat(Adapter *a, unsigned type, const void *headers, size_t len)
{
    uint8_t *ctx = CMD_ADDR(a, alloc_packet_reformat_context,
                            packet_reformat_context);

    cmd_begin(a, MLX5_CMD_OP_ALLOC_PACKET_REFORMAT_CONTEXT,
              IFC_ADDR(packet_reformat_context_in, ctx, reformat_data) - a->in);
    IFC_SET(packet_reformat_context_in, ctx, reformat_type, type);
    IFC_SET(packet_reformat_context_in, ctx, reformat_data_size, len);
    cmd_append(a, headers, len);
}
