/*
 * vcx: saving and loading flow tables and flow counters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/flow/table.h"

static const VMStateDescription vmstate_flow_table = {
    .name = "vcx/flow-table",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(size, VcxFlowTable),
        VMSTATE_UINT8(level, VcxFlowTable),
        VMSTATE_UINT32(miss_table, VcxFlowTable),
        VMSTATE_END_OF_LIST()
    },
};

static bool has_counter(void *opaque)
{
    return ((VcxFlowEntry *)opaque)->counter;
}

static const VMStateDescription vmstate_entry_counter = {
    .name = "vcx/flow-entry/counter",
    .needed = has_counter,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(counter, VcxFlowEntry),
        VMSTATE_END_OF_LIST()
    },
};

/* Before version 3, the second number is the only TIR, or 0. */
static const VMStateDescription vmstate_flow_entry = {
    .name = "vcx/flow-entry",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(table, VcxFlowEntry),
        VMSTATE_UINT32(target_count, VcxFlowEntry),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription *const[]) {
        &vmstate_entry_counter, NULL
    },
};

static const VMStateDescription vmstate_flow_actions = {
    .name = "vcx/flow-actions",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(hits, VcxFlowEntry),
        VMSTATE_UINT32(actions, VcxFlowEntry),
        VMSTATE_UINT32(tag, VcxFlowEntry),
        VMSTATE_UINT32(rewrite, VcxFlowEntry),
        VMSTATE_UINT32(reformat, VcxFlowEntry),
        VMSTATE_END_OF_LIST()
    },
};

/* With its length, which grows as more headers can be matched. */
static void save_match(const VcxMatch *match, VcxStream *s)
{
    vcx_save_number(s, VCX_MATCH_SIZE);
    vcx_save_bytes(s, match, VCX_MATCH_SIZE);
}

static bool load_match(VcxMatch *match, VcxStream *s)
{
    size_t len = vcx_load_number(s, "the size of a match", 0, VCX_MATCH_SIZE);

    return vcx_load_bytes(s, match, len);
}

static gboolean save_entry(gpointer index, gpointer value, gpointer s)
{
    const VcxFlowEntry *entry = value;

    vcx_save_number(s, entry->group->first);
    vcx_save_number(s, entry->index);
    vcx_save_fields(s, &vmstate_flow_entry, entry);
    save_match(&entry->value, s);
    vcx_save_fields(s, &vmstate_flow_actions, entry);
    for (unsigned i = 0; i < entry->target_count; i++) {
        vcx_save_number(s, entry->targets[i]);
    }
    return false;
}

static gint compare_groups(gconstpointer a, gconstpointer b, gpointer opaque)
{
    return ((VcxFlowGroup *)a)->first - ((VcxFlowGroup *)b)->first;
}

static void flow_table_save(VcxObject *obj, VcxStream *s)
{
    VcxFlowTable *table = container_of(obj, VcxFlowTable, obj);
    g_autoptr(GList) groups = g_list_sort_with_data(
        g_hash_table_get_values(table->groups), compare_groups, NULL);

    vcx_save_number(s, table->type);
    vcx_save_number(s, table->miss_switches);
    vcx_save_number(s, g_hash_table_size(table->groups));
    for (GList *each = groups; each; each = each->next) {
        const VcxFlowGroup *group = each->data;

        vcx_save_number(s, group->first);
        vcx_save_number(s, group->last);
        save_match(&group->mask->bits, s);
    }
    vcx_save_number(s, g_tree_nnodes(table->entries));
    g_tree_foreach(table->entries, save_entry, s);
}

/* Groups come in order, so this one lies from index @from on. */
static uint32_t load_group(VcxFlowTable *table, uint32_t from, VcxStream *s)
{
    uint32_t first = vcx_load_number(s, "the start of a flow group", from,
                                     table->size - 1);
    uint32_t last = vcx_load_number(s, "the end of a flow group", first,
                                    table->size - 1);
    VcxMatch mask = { };

    if (load_match(&mask, s)) {
        vcx_flow_group_add(table, first, last, &mask, vcx_load_errp(s));
    }
    return last + 1;
}

static void infer_actions(VcxFlowEntry *entry)
{
    entry->targets[0] = entry->target_count;
    entry->target_count = entry->targets[0] != 0;
    entry->actions = (entry->counter ? VCX_ACTION(COUNT) : 0) |
                     (entry->table || entry->target_count ?
                      VCX_ACTION(FWD_DEST) : VCX_ACTION(DROP));
}

/*
 * Destinations are not checked.  A guest too can leave them dangling, or in a
 * loop, by destroying them, and steering copes.
 */
static void load_actions(VcxFlowEntry *entry, VcxStream *s)
{
    vcx_load_fields(s, &vmstate_flow_actions, entry);
    vcx_require_range(s, "a flow tag", entry->tag, 0, BIT(VCX_NUMBER_BITS) - 1);
    vcx_require_range(s, "the number of destinations", entry->target_count, 0,
                      VCX_MAX_DESTINATIONS);
    for (unsigned i = 0; vcx_load_ok(s) && i < entry->target_count; i++) {
        entry->targets[i] = vcx_load_number(s, "a destination", 0, UINT32_MAX);
    }
}

/* Entries come in order too. */
static uint32_t load_entry(VcxFlowTable *table, uint32_t from, VcxStream *s)
{
    uint32_t id = vcx_load_number(s, "a flow group", 0, table->size - 1);
    uint32_t targets[VCX_MAX_DESTINATIONS];
    VcxFlowEntry entry = {
        .group = vcx_flow_group_find(table, id),
        .targets = targets,
    };

    if (!vcx_require(s, entry.group, "there is no flow group 0x%x", id)) {
        return from;
    }
    entry.index = vcx_load_number(s, "the index of a flow entry",
                                  MAX(from, entry.group->first),
                                  entry.group->last);
    vcx_load_fields(s, &vmstate_flow_entry, &entry);
    load_match(&entry.value, s);
    if (s->version < 3) {
        infer_actions(&entry);
    } else {
        load_actions(&entry, s);
    }
    if (vcx_load_ok(s) &&
        vcx_flow_entry_check(table, &entry, vcx_load_errp(s))) {
        vcx_flow_entry_set(table, &entry, vcx_load_errp(s));
    }
    return entry.index + 1;
}

static void flow_table_load(VcxObject *obj, VcxStream *s)
{
    VcxFlowTable *table = container_of(obj, VcxFlowTable, obj);
    uint32_t count;

    if (s->version >= 3) {
        table->type = vcx_load_number(s, "a table's type", 0, UINT8_MAX);
        table->miss_switches = vcx_load_flag(s);
    }
    vcx_require(s, vcx_table_traits(table->type), "there is no table type %u",
                table->type);
    vcx_require_range(s, "the size of a flow table", table->size, 1,
                      BIT(VCX_LOG_MAX_FLOW_TABLE_SIZE));
    count = vcx_load_number(s, "the number of flow groups", 0, table->size);
    for (uint32_t from = 0; count && vcx_load_ok(s); count--) {
        from = load_group(table, from, s);
    }
    count = vcx_load_number(s, "the number of flow entries", 0, table->size);
    for (uint32_t from = 0; count && vcx_load_ok(s); count--) {
        from = load_entry(table, from, s);
    }
}

const VcxObjectClass vcx_flow_table_class = {
    .kind = VCX_KIND_FLOW_TABLE,
    .size = sizeof(VcxFlowTable),
    .init = vcx_flow_table_init,
    .finalize = vcx_flow_table_finalize,
    .vmsd = &vmstate_flow_table,
    .save = flow_table_save,
    .load = flow_table_load,
};

static const VMStateDescription vmstate_flow_counter = {
    .name = "vcx/flow-counter",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(traffic.packets, VcxFlowCounter),
        VMSTATE_UINT64(traffic.octets, VcxFlowCounter),
        VMSTATE_END_OF_LIST()
    },
};

const VcxObjectClass vcx_flow_counter_class = {
    .kind = VCX_KIND_FLOW_COUNTER,
    .size = sizeof(VcxFlowCounter),
    .vmsd = &vmstate_flow_counter,
};
