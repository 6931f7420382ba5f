/*
 * vcx: a key's translation table
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/core/table.h"

#define CHUNK_SIZE 4096

static size_t chunk_bytes(const VcxTable *table)
{
    return MIN(table->size, CHUNK_SIZE);
}

static bool has_chunk(const VcxTable *table, size_t index)
{
    return index < table->chunk_count && table->chunks[index];
}

static bool allocate(VcxCore *core, VcxTable *table, size_t first, size_t end,
                     Error **errp)
{
    size_t growth = end > table->chunk_count ? end - table->chunk_count : 0;
    uint64_t needed = growth * sizeof(*table->chunks);

    for (size_t i = first; i < end; i++) {
        needed += has_chunk(table, i) ? 0 : chunk_bytes(table);
    }
    if (!vcx_memory_take(core, needed, errp)) {
        return false;
    }

    if (growth) {
        table->chunks = g_renew(uint8_t *, table->chunks, end);
        memset(table->chunks + table->chunk_count, 0,
               growth * sizeof(*table->chunks));
        table->chunk_count = end;
    }
    for (size_t i = first; i < end; i++) {
        if (!table->chunks[i]) {
            table->chunks[i] = g_malloc0(chunk_bytes(table));
        }
    }
    return true;
}

bool vcx_table_write(VcxCore *core, VcxTable *table, uint64_t offset,
                     const void *data, size_t len, Error **errp)
{
    if (!len) {
        return true;
    }
    if (offset > table->size || len > table->size - offset) {
        error_setg(errp, "%zu bytes at offset %" PRIu64 " do not fit a "
                   "translation table of %" PRIu64, len, offset, table->size);
        return false;
    }
    if (!allocate(core, table, offset / CHUNK_SIZE,
                  DIV_ROUND_UP(offset + len, CHUNK_SIZE), errp)) {
        return false;
    }

    for (size_t done = 0, run; done < len; done += run) {
        uint64_t at = offset + done;

        run = MIN(len - done, CHUNK_SIZE - at % CHUNK_SIZE);
        memcpy(table->chunks[at / CHUNK_SIZE] + at % CHUNK_SIZE, data + done,
               run);
    }
    return true;
}

const void *vcx_table_entry(const VcxTable *table, uint64_t offset)
{
    static const uint8_t empty[VCX_OCTOWORD];

    if (offset >= table->size || !has_chunk(table, offset / CHUNK_SIZE)) {
        return empty;
    }
    return table->chunks[offset / CHUNK_SIZE] + offset % CHUNK_SIZE;
}

uint64_t vcx_table_extent(const VcxTable *table)
{
    return MIN(table->size, (uint64_t)table->chunk_count * CHUNK_SIZE);
}

void vcx_table_destroy(VcxCore *core, VcxTable *table)
{
    for (size_t i = 0; i < table->chunk_count; i++) {
        vcx_memory_give(core, table->chunks[i] ? chunk_bytes(table) : 0);
        g_free(table->chunks[i]);
    }
    vcx_memory_give(core, table->chunk_count * sizeof(*table->chunks));
    g_clear_pointer(&table->chunks, g_free);
    table->chunk_count = 0;
}
