/*
 * vcx: a key's translation table
 *
 * Drivers create thousands of keys with large tables and fill few of them,
 * so memory is allocated on the first write, a chunk at a time.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_TABLE_H
#define VCX_CORE_TABLE_H

#include "hw/rdma/core/core.h"

typedef struct VcxTable {
    uint64_t size;              /* in bytes */
    uint8_t **chunks;
    size_t chunk_count;
} VcxTable;

/* Fails, changing no entry, beyond the table or the device's memory. */
bool vcx_table_write(VcxCore *core, VcxTable *table, uint64_t offset,
                     const void *data, size_t len, Error **errp);

/* Returns the octoword-aligned entry at @offset; zeros if never written. */
const void *vcx_table_entry(const VcxTable *table, uint64_t offset);

/* Returns the offset from which on nothing was ever written. */
uint64_t vcx_table_extent(const VcxTable *table);

void vcx_table_destroy(VcxCore *core, VcxTable *table);

#endif
