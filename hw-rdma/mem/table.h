/*
 * vcx: the sparse storage of a memory key's translation table
 *
 * Drivers create thousands of keys with large tables and fill few of them,
 * so a chunk has memory only while it holds more than blank entries.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_MEM_TABLE_H
#define VCX_MEM_TABLE_H

#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/core/function.h"

/* Saved states have chunks of this many bytes. */
#define VCX_TABLE_CHUNK 4096

typedef struct VcxTable {
    uint64_t size;              /* in bytes */
    /* The value of each 16 bytes (octoword) that were never written. */
    uint8_t blank[VCX_OCTOWORD];
    uint8_t **chunks;
    size_t chunk_count;
    /* The word that was read last, and where it ends; or else 0. */
    uint64_t recent;
    uint64_t recent_end;
} VcxTable;

/*
 * Writes whole octowords.  Fails, changing no entry, beyond the table or the
 * device's memory.
 */
bool vcx_table_write(VcxFunction *fn, VcxTable *table, uint64_t offset,
                     const void *data, size_t len, Error **errp);

/* Returns the entry at @offset, which is blank beyond the table's end. */
static inline const void *vcx_table_entry(const VcxTable *table,
                                          uint64_t offset)
{
    size_t index = offset / VCX_TABLE_CHUNK;

    return offset < table->size && index < table->chunk_count &&
           table->chunks[index] ?
           table->chunks[index] + offset % VCX_TABLE_CHUNK : table->blank;
}

/* The same for 64 bits.  Short messages tend to want the same page again. */
static inline uint64_t vcx_table_word(VcxTable *table, uint64_t offset)
{
    if (table->recent_end != offset + sizeof(uint64_t)) {
        table->recent = ldq_be_p(vcx_table_entry(table, offset));
        table->recent_end = offset + sizeof(uint64_t);
    }
    return table->recent;
}

/* Returns the offset from which on nothing was ever written. */
uint64_t vcx_table_extent(const VcxTable *table);

/* Returns the first octoword that is not blank, or NULL. */
const void *vcx_table_first(const VcxTable *table);

/* Returns the bytes of the device's memory that the table takes. */
uint64_t vcx_table_memory(const VcxTable *table);

void vcx_table_destroy(VcxFunction *fn, VcxTable *table);

void vcx_table_save(const VcxTable *table, VcxStream *s);
/* Fills a table that has its size and its blank, and was never written. */
bool vcx_table_load(VcxFunction *fn, VcxTable *table, VcxStream *s);

#endif
