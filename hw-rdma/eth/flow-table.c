/*
 * vcx: storing and saving flow tables, with their groups and entries
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/eth/steering.h"

bool vcx_flow_group_add(VcxFlowTable *table, const VcxFlowGroup *group,
                        Error **errp)
{
    if (!vcx_memory_take(table->obj.fn->adapter, VCX_FLOW_RULE_MEMORY, errp)) {
        return false;
    }
    /* Groups do not overlap, so the first index will do as an ID. */
    g_hash_table_insert(table->groups, GUINT_TO_POINTER(group->first),
                        g_memdup2(group, sizeof(*group)));
    return true;
}

bool vcx_flow_entry_add(VcxFlowTable *table, uint32_t index,
                        const VcxFlowEntry *entry, Error **errp)
{
    if (!vcx_memory_take(table->obj.fn->adapter, VCX_FLOW_RULE_MEMORY, errp)) {
        return false;
    }
    entry->group->entries++;
    g_tree_insert(table->entries, GUINT_TO_POINTER(index),
                  g_memdup2(entry, sizeof(*entry)));
    return true;
}

static void flow_table_finalize(VcxObject *obj)
{
    VcxFlowTable *table = container_of(obj, VcxFlowTable, obj);

    vcx_memory_give(table->obj.fn->adapter, VCX_FLOW_RULE_MEMORY *
                    (g_tree_nnodes(table->entries) +
                     g_hash_table_size(table->groups)));
    g_tree_destroy(table->entries);
    g_hash_table_destroy(table->groups);
}

static gint compare_indexes(gconstpointer a, gconstpointer b, gpointer unused)
{
    return GPOINTER_TO_INT(a) - GPOINTER_TO_INT(b);
}

static void flow_table_init(VcxObject *obj)
{
    VcxFlowTable *table = container_of(obj, VcxFlowTable, obj);

    table->groups = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    table->entries = g_tree_new_full(compare_indexes, NULL, NULL, g_free);
}

/*
 * Destinations are not checked.  A guest too can leave them dangling, or in a
 * loop, by destroying them, and steering copes.
 */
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

static const VMStateDescription vmstate_flow_entry = {
    .name = "vcx/flow-entry",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(table, VcxFlowEntry),
        VMSTATE_UINT32(tir, VcxFlowEntry),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription *const[]) {
        &vmstate_entry_counter, NULL
    },
};

/* With its length, which grows as more headers can be matched. */
static void save_match(const uint8_t *match, VcxStream *s)
{
    vcx_save_number(s, VCX_MATCH_SIZE);
    vcx_save_bytes(s, match, VCX_MATCH_SIZE);
}

static bool load_match(uint8_t *match, VcxStream *s)
{
    size_t len = vcx_load_number(s, "the size of a match", 0, VCX_MATCH_SIZE);

    return vcx_load_bytes(s, match, len);
}

static gboolean save_entry(gpointer index, gpointer value, gpointer s)
{
    const VcxFlowEntry *entry = value;

    vcx_save_number(s, entry->group->first);
    vcx_save_number(s, GPOINTER_TO_UINT(index));
    vcx_save_fields(s, &vmstate_flow_entry, entry);
    save_match(entry->value, s);
    return false;
}

static void flow_table_save(VcxObject *obj, VcxStream *s)
{
    VcxFlowTable *table = container_of(obj, VcxFlowTable, obj);
    g_autoptr(GList) ids = g_list_sort_with_data(
        g_hash_table_get_keys(table->groups), compare_indexes, NULL);

    vcx_save_number(s, g_hash_table_size(table->groups));
    for (GList *id = ids; id; id = id->next) {
        const VcxFlowGroup *group = g_hash_table_lookup(table->groups,
                                                        id->data);

        vcx_save_number(s, group->first);
        vcx_save_number(s, group->last);
        save_match(group->mask, s);
    }
    vcx_save_number(s, g_tree_nnodes(table->entries));
    g_tree_foreach(table->entries, save_entry, s);
}

/* Groups come in order, so this one lies from index @from on. */
static uint32_t load_group(VcxFlowTable *table, uint32_t from, VcxStream *s)
{
    VcxFlowGroup group = { };

    group.first = vcx_load_number(s, "the start of a flow group", from,
                                  table->size - 1);
    group.last = vcx_load_number(s, "the end of a flow group", group.first,
                                 table->size - 1);
    if (load_match(group.mask, s)) {
        vcx_flow_group_add(table, &group, vcx_load_errp(s));
    }
    return group.last + 1;
}

static void load_entry(VcxFlowTable *table, VcxStream *s)
{
    uint32_t id = vcx_load_number(s, "a flow group", 0, table->size - 1);
    VcxFlowEntry entry = {
        .group = g_hash_table_lookup(table->groups, GUINT_TO_POINTER(id)),
    };
    uint32_t index;

    if (!vcx_require(s, entry.group, "there is no flow group 0x%x", id)) {
        return;
    }
    index = vcx_load_number(s, "the index of a flow entry", entry.group->first,
                            entry.group->last);
    vcx_require(s, !g_tree_lookup(table->entries, GUINT_TO_POINTER(index)),
                "there are two flow entries 0x%x", index);
    vcx_load_fields(s, &vmstate_flow_entry, &entry);
    if (load_match(entry.value, s)) {
        vcx_flow_entry_add(table, index, &entry, vcx_load_errp(s));
    }
}

static void flow_table_load(VcxObject *obj, VcxStream *s)
{
    VcxFlowTable *table = container_of(obj, VcxFlowTable, obj);
    uint32_t count;

    vcx_require_range(s, "the size of a flow table", table->size, 1,
                      BIT(VCX_LOG_MAX_FLOW_TABLE_SIZE));
    vcx_require_range(s, "the level of a flow table", table->level, 0,
                      VCX_MAX_FLOW_LEVEL);
    count = vcx_load_number(s, "the number of flow groups", 0,
                            VCX_MAX_FLOW_RULES);
    for (uint32_t from = 0; count && vcx_load_ok(s); count--) {
        from = load_group(table, from, s);
    }
    count = vcx_load_number(s, "the number of flow entries", 0,
                            VCX_MAX_FLOW_RULES);
    while (count-- && vcx_load_ok(s)) {
        load_entry(table, s);
    }
}

const VcxObjectClass vcx_flow_table_class = {
    .kind = VCX_KIND_FLOW_TABLE,
    .size = sizeof(VcxFlowTable),
    .init = flow_table_init,
    .finalize = flow_table_finalize,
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
