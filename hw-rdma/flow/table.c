/*
 * vcx: flow tables, with their groups and entries
 *
 * A search costs one look into a hash table for each different mask, however
 * many entries there are.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/flow/table.h"

/* Each entry has exactly one of these. */
#define ENDINGS (VCX_ACTION(ALLOW) | VCX_ACTION(DROP) | VCX_ACTION(FWD_DEST))
#define BASIC   (ENDINGS | VCX_ACTION(COUNT))
#define EDITS   (VCX_ACTION(MOD_HDR) | VCX_ACTION(PACKET_REFORMAT))

#define GROUP_MEMORY \
    (sizeof(VcxFlowGroup) + sizeof(VcxFlowMask) + 3 * VCX_ALLOCATION_OVERHEAD)

/* 2^64 divided by the golden ratio, which spreads bits well. */
#define HASH_FACTOR 0x9e3779b97f4a7c15

const VcxTableTraits *vcx_table_traits(unsigned type)
{
    static const VcxTableTraits traits[VCX_TABLE__MAX] = {
        [VCX_TABLE_RECEIVE] = {
            "receive", BASIC | EDITS | VCX_ACTION(DECAP), "tir"
        },
        [VCX_TABLE_TRANSMIT] = { "transmit", BASIC | EDITS },
        [VCX_TABLE_EGRESS_ACL] = { "egress-acl", BASIC },
        [VCX_TABLE_INGRESS_ACL] = {
            "ingress-acl", BASIC | VCX_ACTION(MOD_HDR)
        },
        [VCX_TABLE_FDB] = { "fdb", BASIC, "vport" },
        [VCX_TABLE_RDMA_RECEIVE] = { "rdma-receive", BASIC },
    };

    return type < VCX_TABLE__MAX && traits[type].name ? &traits[type] : NULL;
}

static guint hash_match(gconstpointer key)
{
    const VcxMatch *match = key;
    uint64_t hash = 0;

    for (size_t i = 0; i < ARRAY_SIZE(match->words); i++) {
        if (match->words[i]) {
            hash = ror64((hash ^ match->words[i]) * HASH_FACTOR, 32);
        }
    }
    return hash * HASH_FACTOR >> 32;
}

static gboolean equal_matches(gconstpointer a, gconstpointer b)
{
    return !memcmp(a, b, sizeof(VcxMatch));
}

static void free_mask(gpointer opaque)
{
    VcxFlowMask *mask = opaque;

    g_hash_table_destroy(mask->entries);
    g_free(mask);
}

static VcxFlowMask *find_mask(const VcxFlowTable *table, const VcxMatch *bits)
{
    guint index;

    return g_ptr_array_find_with_equal_func(table->masks, bits, equal_matches,
                                            &index) ?
           g_ptr_array_index(table->masks, index) : NULL;
}

static bool has_room(unsigned count, const char *things, Error **errp)
{
    if (count >= BIT(VCX_LOG_MAX_FLOW_ENTRIES)) {
        error_setg(errp, "a table can have %u %s at most", count, things);
        return false;
    }
    return true;
}

bool vcx_flow_group_add(VcxFlowTable *table, uint32_t first, uint32_t last,
                        const VcxMatch *mask, Error **errp)
{
    VcxFlowGroup group = { first, last, .mask = find_mask(table, mask) };

    if (!has_room(g_hash_table_size(table->groups), "groups", errp)) {
        return false;
    }
    if (!group.mask && table->masks->len == VCX_MAX_FLOW_MASKS) {
        error_setg(errp, "a table can have %d different masks at most",
                   VCX_MAX_FLOW_MASKS);
        return false;
    }
    if (!vcx_memory_take(table->obj.fn->adapter, GROUP_MEMORY, errp)) {
        return false;
    }
    if (!group.mask) {
        group.mask = g_new0(VcxFlowMask, 1);
        group.mask->bits = *mask;
        group.mask->entries = g_hash_table_new(hash_match, equal_matches);
        g_ptr_array_add(table->masks, group.mask);
    }
    group.mask->groups++;
    g_hash_table_insert(table->groups, GUINT_TO_POINTER(first),
                        g_memdup2(&group, sizeof(group)));
    return true;
}

void vcx_flow_group_remove(VcxFlowTable *table, VcxFlowGroup *group)
{
    assert(!group->entries);
    if (!--group->mask->groups) {
        g_ptr_array_remove(table->masks, group->mask);
    }
    g_hash_table_remove(table->groups, GUINT_TO_POINTER(group->first));
    vcx_memory_give(table->obj.fn->adapter, GROUP_MEMORY);
}

bool vcx_flow_entry_check(const VcxFlowTable *table, const VcxFlowEntry *entry,
                          Error **errp)
{
    const VcxTableTraits *traits = vcx_table_traits(table->type);
    unsigned foreign = entry->actions & ~traits->actions;

    if (foreign) {
        error_setg(errp, "a %s table has no action 0x%x", traits->name,
                   foreign);
    } else if (ctpop32(entry->actions & ENDINGS) != 1) {
        error_setg(errp, "action 0x%x must either allow, drop or forward",
                   entry->actions);
    } else if (entry->tag && table->type != VCX_TABLE_RECEIVE) {
        error_setg(errp, "a %s table has no flow tags", traits->name);
    } else if (entry->target_count && !traits->target) {
        error_setg(errp, "a %s table forwards only to tables", traits->name);
    } else {
        return true;
    }
    return false;
}

static size_t memory_of(const VcxFlowEntry *entry)
{
    return sizeof(*entry) + entry->target_count * sizeof(*entry->targets) +
           2 * VCX_ALLOCATION_OVERHEAD;
}

static void free_entry(gpointer opaque)
{
    VcxFlowEntry *entry = opaque;

    g_free(entry->targets);
    g_free(entry);
}

/* Links @entry among its twins, or unlinks it if it is there. */
static void toggle_link(VcxFlowEntry *entry)
{
    GHashTable *entries = entry->group->mask->entries;
    VcxFlowEntry *first = g_hash_table_lookup(entries, entry);
    VcxFlowEntry *last = first ? first->last_twin : NULL;
    /* Loading adds them in order, and must not take quadratic time. */
    VcxFlowEntry *before = last && last->index < entry->index ? last : NULL;
    VcxFlowEntry **link = before ? &before->twin : &first;

    while (*link && (*link)->index < entry->index) {
        before = *link;
        link = &before->twin;
    }
    if (*link == entry) {
        *link = entry->twin;
    } else {
        entry->twin = *link;
        *link = entry;
    }
    if (first) {
        first->last_twin = entry->twin ? last : *link ?: before;
        g_hash_table_add(entries, first);
    } else {
        g_hash_table_remove(entries, entry);
    }
}

bool vcx_flow_entry_remove(VcxFlowTable *table, uint32_t index)
{
    VcxFlowEntry *entry = g_tree_lookup(table->entries,
                                        GUINT_TO_POINTER(index));

    if (entry) {
        toggle_link(entry);
        entry->group->entries--;
        vcx_memory_give(table->obj.fn->adapter, memory_of(entry));
    }
    return g_tree_remove(table->entries, GUINT_TO_POINTER(index));
}

bool vcx_flow_entry_set(VcxFlowTable *table, const VcxFlowEntry *entry,
                        Error **errp)
{
    bool replaces = g_tree_lookup(table->entries,
                                  GUINT_TO_POINTER(entry->index));
    VcxFlowEntry *copy;

    if (!has_room(g_tree_nnodes(table->entries) - replaces, "entries", errp) ||
        !vcx_memory_take(table->obj.fn->adapter, memory_of(entry), errp)) {
        return false;
    }
    vcx_flow_entry_remove(table, entry->index);

    copy = g_memdup2(entry, sizeof(*entry));
    copy->targets = g_memdup2(entry->targets,
                              entry->target_count * sizeof(*entry->targets));
    vcx_match_and(&copy->value, &entry->value, &entry->group->mask->bits);
    copy->group->entries++;
    toggle_link(copy);
    g_tree_insert(table->entries, GUINT_TO_POINTER(copy->index), copy);
    return true;
}

typedef struct Bound {
    uint32_t least;
    uint32_t found;
} Bound;

static gint approach(gconstpointer key, gconstpointer opaque)
{
    Bound *bound = (Bound *)opaque;

    if (GPOINTER_TO_UINT(key) < bound->least) {
        return 1;
    }
    bound->found = GPOINTER_TO_UINT(key);
    return -1;
}

VcxFlowEntry *vcx_flow_entry_next(const VcxFlowTable *table, uint32_t index)
{
    Bound bound = { index, index };

    g_tree_search(table->entries, approach, &bound);
    return g_tree_lookup(table->entries, GUINT_TO_POINTER(bound.found));
}

VcxFlowEntry *vcx_flow_table_search(const VcxFlowTable *table,
                                    const VcxMatch *key)
{
    VcxFlowEntry *best = NULL;

    vcx_charge(table->obj.fn->adapter,
               (1 + table->masks->len) * VCX_LOOKUP_COST);
    for (unsigned i = 0; i < table->masks->len; i++) {
        const VcxFlowMask *mask = g_ptr_array_index(table->masks, i);
        QEMU_UNINITIALIZED VcxMatch value;
        VcxFlowEntry *entry;

        vcx_match_and(&value, key, &mask->bits);
        entry = g_hash_table_lookup(mask->entries, &value);
        if (entry && (!best || entry->index < best->index)) {
            best = entry;
        }
    }
    return best;
}

static gint compare_indexes(gconstpointer a, gconstpointer b, gpointer unused)
{
    return (a > b) - (a < b);
}

void vcx_flow_table_init(VcxObject *obj)
{
    VcxFlowTable *table = container_of(obj, VcxFlowTable, obj);

    table->masks = g_ptr_array_new_with_free_func(free_mask);
    table->groups = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    table->entries = g_tree_new_full(compare_indexes, NULL, NULL, free_entry);
}

static gboolean give_memory(gpointer index, gpointer entry, gpointer adapter)
{
    vcx_memory_give(adapter, memory_of(entry));
    return false;
}

void vcx_flow_table_finalize(VcxObject *obj)
{
    VcxFlowTable *table = container_of(obj, VcxFlowTable, obj);

    g_tree_foreach(table->entries, give_memory, obj->fn->adapter);
    vcx_memory_give(obj->fn->adapter,
                    GROUP_MEMORY * g_hash_table_size(table->groups));
    g_ptr_array_unref(table->masks);
    g_tree_destroy(table->entries);
    g_hash_table_destroy(table->groups);
}
