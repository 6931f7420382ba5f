/*
 * vcx: a key's translation table
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/mem/table.h"

static size_t chunk_bytes(const VcxTable *table)
{
    return MIN(table->size, VCX_TABLE_CHUNK);
}

static bool has_chunk(const VcxTable *table, size_t index)
{
    return index < table->chunk_count && table->chunks[index];
}

static bool is_blank(const VcxTable *table, const uint8_t *data, size_t len)
{
    /* Each octoword equals the one before it. */
    return !memcmp(data, table->blank, VCX_OCTOWORD) &&
           !memcmp(data, data + VCX_OCTOWORD, len - VCX_OCTOWORD);
}

static size_t run_at(uint64_t offset, size_t len)
{
    return MIN(len, VCX_TABLE_CHUNK - offset % VCX_TABLE_CHUNK);
}

/* Takes the memory for the chunks that a write will add. */
static bool reserve(VcxFunction *fn, VcxTable *table, uint64_t offset,
                    const uint8_t *data, size_t len, Error **errp)
{
    size_t count = table->chunk_count;
    uint64_t needed = 0;

    for (size_t done = 0, run; done < len; done += run) {
        size_t index = (offset + done) / VCX_TABLE_CHUNK;

        run = run_at(offset + done, len - done);
        if (!has_chunk(table, index) && !is_blank(table, data + done, run)) {
            needed += chunk_bytes(table);
            count = MAX(count, index + 1);
        }
    }
    needed += (count - table->chunk_count) * sizeof(*table->chunks);
    if (!vcx_memory_take(fn->adapter, needed, errp)) {
        return false;
    }

    if (count > table->chunk_count) {
        table->chunks = g_renew(uint8_t *, table->chunks, count);
    }
    while (table->chunk_count < count) {
        table->chunks[table->chunk_count++] = NULL;
    }
    return true;
}

static void write_run(VcxFunction *fn, VcxTable *table, uint64_t offset,
                      const uint8_t *data, size_t len)
{
    size_t index = offset / VCX_TABLE_CHUNK;
    size_t size = chunk_bytes(table);
    bool erases = is_blank(table, data, len);

    if (!has_chunk(table, index)) {
        if (erases) {
            return;
        }
        table->chunks[index] = g_malloc(size);
        for (size_t at = 0; at < size; at += VCX_OCTOWORD) {
            memcpy(table->chunks[index] + at, table->blank, VCX_OCTOWORD);
        }
    }
    memcpy(table->chunks[index] + offset % VCX_TABLE_CHUNK, data, len);
    if (erases && is_blank(table, table->chunks[index], size)) {
        g_clear_pointer(&table->chunks[index], g_free);
        vcx_memory_give(fn->adapter, size);
    }
}

bool vcx_table_write(VcxFunction *fn, VcxTable *table, uint64_t offset,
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
    if (!reserve(fn, table, offset, data, len, errp)) {
        return false;
    }
    for (size_t done = 0, run; done < len; done += run) {
        run = run_at(offset + done, len - done);
        write_run(fn, table, offset + done, data + done, run);
    }
    return true;
}

const void *vcx_table_entry(const VcxTable *table, uint64_t offset)
{
    if (offset >= table->size || !has_chunk(table, offset / VCX_TABLE_CHUNK)) {
        return table->blank;
    }
    return table->chunks[offset / VCX_TABLE_CHUNK] + offset % VCX_TABLE_CHUNK;
}

uint64_t vcx_table_extent(const VcxTable *table)
{
    return MIN(table->size, (uint64_t)table->chunk_count * VCX_TABLE_CHUNK);
}

const void *vcx_table_first(const VcxTable *table)
{
    for (size_t i = 0; i < table->chunk_count; i++) {
        const uint8_t *chunk = table->chunks[i];

        for (size_t at = 0; chunk && at < chunk_bytes(table);
             at += VCX_OCTOWORD) {
            if (!is_blank(table, chunk + at, VCX_OCTOWORD)) {
                return chunk + at;
            }
        }
    }
    return NULL;
}

uint64_t vcx_table_memory(const VcxTable *table)
{
    uint64_t bytes = table->chunk_count * sizeof(*table->chunks);

    for (size_t i = 0; i < table->chunk_count; i++) {
        bytes += table->chunks[i] ? chunk_bytes(table) : 0;
    }
    return bytes;
}

void vcx_table_destroy(VcxFunction *fn, VcxTable *table)
{
    vcx_memory_give(fn->adapter, vcx_table_memory(table));
    for (size_t i = 0; i < table->chunk_count; i++) {
        g_free(table->chunks[i]);
    }
    g_clear_pointer(&table->chunks, g_free);
    table->chunk_count = 0;
}
