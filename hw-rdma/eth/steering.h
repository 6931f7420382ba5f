/*
 * vcx: flow tables and receive-side scaling (RSS)
 *
 * Together they choose the receive queue for an Ethernet frame.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ETH_STEERING_H
#define VCX_ETH_STEERING_H

#include "hw/rdma/vcx-ifc.h"
#include "hw/rdma/eth/frame.h"
#include "hw/rdma/net/traffic.h"

/* Only a frame's outer headers can be matched. */
#define VCX_MATCH_SIZE IFC_SIZE(fte_match_set_lyr_2_4)

typedef struct VcxFlowGroup {
    uint32_t first;
    uint32_t last;
    uint32_t entries;
    uint8_t mask[VCX_MATCH_SIZE];
} VcxFlowGroup;

/* Destinations go by number, so a frame for one that is gone is dropped. */
typedef struct VcxFlowEntry {
    VcxFlowGroup *group;
    uint8_t value[VCX_MATCH_SIZE];
    uint32_t table;
    uint32_t tir;
    uint32_t counter;
} VcxFlowEntry;

/* Counts the frames that match the entries which name it. */
typedef struct VcxFlowCounter {
    VcxObject obj;
    VcxTraffic traffic;
} VcxFlowCounter;

typedef struct VcxFlowTable {
    VcxObject obj;
    uint32_t size;
    uint8_t level;
    uint32_t miss_table;
    GHashTable *groups;         /* by ID */
    GTree *entries;             /* by index */
} VcxFlowTable;

typedef struct VcxRqt {
    VcxObject obj;
    uint16_t max_size;
    uint16_t size;
    uint32_t *rqs;
} VcxRqt;

typedef struct VcxTir {
    VcxObject obj;
    VcxRqt *rqt;                /* NULL if the context names one RQ */
    uint8_t context[IFC_SIZE(tirc)];
} VcxTir;

typedef struct VcxVerdict {
    uint32_t rq;
    uint32_t hash;
    uint8_t hash_type;          /* as in a CQE */
} VcxVerdict;

/* The device's memory that a group or an entry takes. */
#define VCX_FLOW_RULE_MEMORY (sizeof(VcxFlowEntry) + VCX_ALLOCATION_OVERHEAD)

extern const VcxObjectClass vcx_flow_table_class, vcx_flow_counter_class,
    vcx_rqt_class, vcx_tir_class;

/* These two keep a copy, and fail if the device is out of memory. */
bool vcx_flow_group_add(VcxFlowTable *table, const VcxFlowGroup *group,
                        Error **errp);
/* @index must be free. */
bool vcx_flow_entry_add(VcxFlowTable *table, uint32_t index,
                        const VcxFlowEntry *entry, Error **errp);

void vcx_rqt_set_up(VcxRqt *rqt, unsigned max_size);

/* Returns false if the tables, starting at @root, drop the frame. */
bool vcx_steer(VcxFunction *fn, uint32_t root, const uint8_t *frame, size_t len,
               const VcxHeaders *headers, VcxVerdict *verdict);

#endif
