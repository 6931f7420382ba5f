/*
 * vcx: flow tables, with their groups and entries
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FLOW_TABLE_H
#define VCX_FLOW_TABLE_H

#include "hw/rdma/core/traffic.h"
#include "hw/rdma/flow/action.h"

/* Commands and saved states have these numbers. */
typedef enum VcxTableType {
    VCX_TABLE_RECEIVE = 0,
    VCX_TABLE_TRANSMIT = 1,
    /* The access control lists (ACLs) for frames to a vport, and from it. */
    VCX_TABLE_EGRESS_ACL = 2,
    VCX_TABLE_INGRESS_ACL = 3,
    /* The e-switch's forwarding database. */
    VCX_TABLE_FDB = 4,
    VCX_TABLE_RDMA_RECEIVE = 7,
    VCX_TABLE__MAX,
} VcxTableType;

static inline bool vcx_table_is_acl(unsigned type)
{
    return type == VCX_TABLE_EGRESS_ACL || type == VCX_TABLE_INGRESS_ACL;
}

#define VCX_ACTION(name) MLX5_FLOW_CONTEXT_ACTION_##name
#define VCX_MAX_DESTINATIONS (1 << VCX_LOG_MAX_DESTINATIONS)

typedef struct VcxTableTraits {
    const char *name;
    unsigned actions;
    /* What its entries' targets are called, or NULL if they have none. */
    const char *target;
} VcxTableTraits;

/* Returns NULL if there is no such type. */
const VcxTableTraits *vcx_table_traits(unsigned type);

/* All entries of a table whose groups have the same mask. */
typedef struct VcxFlowMask {
    VcxMatch bits;
    unsigned groups;
    /* For each value, the entry with the lowest index. */
    GHashTable *entries;
} VcxFlowMask;

typedef struct VcxFlowGroup {
    uint32_t first;
    uint32_t last;
    uint32_t entries;
    VcxFlowMask *mask;
} VcxFlowGroup;

/* It names objects by number, so a frame for one that is gone is dropped. */
typedef struct VcxFlowEntry {
    VcxMatch value;             /* comes first, as the key of the hash table */
    VcxFlowGroup *group;
    uint32_t index;
    /* The next entry with the same mask and value.  The first has the last. */
    struct VcxFlowEntry *twin;
    struct VcxFlowEntry *last_twin;
    uint64_t hits;

    uint32_t actions;
    uint32_t tag;
    uint32_t counter;
    uint32_t rewrite;
    uint32_t reformat;
    /* The frame goes on to this table, after each target has got a copy. */
    uint32_t table;
    uint32_t target_count;
    uint32_t *targets;          /* TIRs or vports */
} VcxFlowEntry;

/* Counts the frames that match the entries which name it. */
typedef struct VcxFlowCounter {
    VcxObject obj;
    VcxTraffic traffic;
} VcxFlowCounter;

typedef struct VcxFlowTable {
    VcxObject obj;
    uint8_t type;
    uint8_t level;
    uint32_t size;
    uint32_t miss_table;
    /* In an RDMA table, a miss hands the frame to the Ethernet tables. */
    bool miss_switches;
    GPtrArray *masks;
    GHashTable *groups;         /* by their first index, which is their ID */
    GTree *entries;             /* by index */
} VcxFlowTable;

/* table.c */

void vcx_flow_table_init(VcxObject *obj);
void vcx_flow_table_finalize(VcxObject *obj);

static inline VcxFlowGroup *vcx_flow_group_find(const VcxFlowTable *table,
                                                uint32_t id)
{
    return g_hash_table_lookup(table->groups, GUINT_TO_POINTER(id));
}

/* Fails if the table is full, or the device is out of memory. */
bool vcx_flow_group_add(VcxFlowTable *table, uint32_t first, uint32_t last,
                        const VcxMatch *mask, Error **errp);
/* It must have no entries. */
void vcx_flow_group_remove(VcxFlowTable *table, VcxFlowGroup *group);

/* Checks that the table's type has the entry's actions. */
bool vcx_flow_entry_check(const VcxFlowTable *table, const VcxFlowEntry *entry,
                          Error **errp);
/*
 * Keeps a copy, in place of any entry at the same index.  Fails for the same
 * reasons as a group.
 */
bool vcx_flow_entry_set(VcxFlowTable *table, const VcxFlowEntry *entry,
                        Error **errp);
bool vcx_flow_entry_remove(VcxFlowTable *table, uint32_t index);

/* Returns the entry with the lowest index from @index on, or NULL. */
VcxFlowEntry *vcx_flow_entry_next(const VcxFlowTable *table, uint32_t index);

/* Returns the entry with the lowest index that matches, or NULL. */
VcxFlowEntry *vcx_flow_table_search(const VcxFlowTable *table,
                                    const VcxMatch *key);

/* table-state.c */

extern const VcxObjectClass vcx_flow_table_class, vcx_flow_counter_class;

/* describe.c */

VcxFlowInfo *vcx_flow_describe(const VcxFlowTable *table,
                               const VcxFlowEntry *entry);

#endif
