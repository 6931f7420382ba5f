/*
 * vcx: a flow entry, as QMP lists it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/flow/table.h"

static char *describe_actions(const VcxFlowTable *table,
                              const VcxFlowEntry *entry)
{
    const struct {
        const char *name;
        bool applies;
        uint32_t number;
    } actions[] = {
        { "counter", entry->actions & VCX_ACTION(COUNT), entry->counter },
        { "tag", entry->tag, entry->tag },
        { "decap", entry->actions & VCX_ACTION(DECAP) },
        { "rewrite", entry->actions & VCX_ACTION(MOD_HDR), entry->rewrite },
        { "reformat", entry->actions & VCX_ACTION(PACKET_REFORMAT),
          entry->reformat },
        { "allow", entry->actions & VCX_ACTION(ALLOW) },
        { "drop", entry->actions & VCX_ACTION(DROP) },
        { "table", entry->table, entry->table },
    };
    g_autoptr(GString) text = g_string_new(NULL);

    for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
        if (actions[i].applies) {
            g_string_append_printf(text, ",%s", actions[i].name);
        }
        if (actions[i].applies && actions[i].number) {
            g_string_append_printf(text, "=0x%x", actions[i].number);
        }
    }
    for (unsigned i = 0; i < entry->target_count; i++) {
        g_string_append_printf(text, ",%s=0x%x",
                               vcx_table_traits(table->type)->target,
                               entry->targets[i]);
    }
    return g_strdup(text->len ? text->str + 1 : "");
}

VcxFlowInfo *vcx_flow_describe(const VcxFlowTable *table,
                               const VcxFlowEntry *entry)
{
    VcxFlowInfo *info = g_new(VcxFlowInfo, 1);

    *info = (VcxFlowInfo) {
        .table = table->obj.number,
        .type = g_strdup(vcx_table_traits(table->type)->name),
        .level = table->level,
        .index = entry->index,
        .hits = entry->hits,
        .match = vcx_match_describe(&entry->value, &entry->group->mask->bits),
        .actions = describe_actions(table, entry),
    };
    return info;
}
