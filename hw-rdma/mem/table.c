/*
 * vcx: the sparse storage of a memory key's translation table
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

/* Makes the index reach @count chunks, and takes @extra bytes besides. */
static bool grow(VcxFunction *fn, VcxTable *table, size_t count, uint64_t extra,
                 Error **errp)
{
    uint64_t added = (count - table->chunk_count) * sizeof(*table->chunks);

    if (!vcx_memory_take(fn->adapter, added + extra, errp)) {
        return false;
    }
    if (added) {
        table->chunks = g_renew(uint8_t *, table->chunks, count);
    }
    while (table->chunk_count < count) {
        table->chunks[table->chunk_count++] = NULL;
    }
    return true;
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
    return grow(fn, table, count, needed, errp);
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
    table->recent_end = 0;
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
    table->chunk_count = table->recent_end = 0;
}

/*
 * A saved table is the length of its index, which erasing does not shorten,
 * and the number of chunks that hold something.  Each of those follows in
 * rising order: its place in the index, and its bytes up to the table's end.
 */
static size_t saved_bytes(const VcxTable *table, uint64_t index)
{
    return MIN(VCX_TABLE_CHUNK, table->size - index * VCX_TABLE_CHUNK);
}

void vcx_table_save(const VcxTable *table, VcxStream *s)
{
    size_t filled = 0;

    for (size_t i = 0; i < table->chunk_count; i++) {
        filled += has_chunk(table, i);
    }
    vcx_save_number(s, table->chunk_count);
    vcx_save_number(s, filled);
    for (size_t i = 0; i < table->chunk_count; i++) {
        if (has_chunk(table, i)) {
            vcx_save_number(s, i);
            vcx_save_bytes(s, table->chunks[i], saved_bytes(table, i));
        }
    }
}

static bool load_chunk(VcxFunction *fn, VcxTable *table, uint64_t index,
                       VcxStream *s)
{
    uint8_t data[VCX_TABLE_CHUNK];
    size_t len = saved_bytes(table, index);

    return vcx_load_bytes(s, data, len) &&
           vcx_require(s, !is_blank(table, data, len),
                       "a chunk of a key's table holds nothing") &&
           vcx_table_write(fn, table, index * VCX_TABLE_CHUNK, data, len,
                           vcx_load_errp(s));
}

bool vcx_table_load(VcxFunction *fn, VcxTable *table, VcxStream *s)
{
    uint32_t count = vcx_load_number(s, "the length of a key's table", 0,
                                     DIV_ROUND_UP(table->size,
                                                  VCX_TABLE_CHUNK));
    uint32_t left = vcx_load_number(s, "the number of a key's chunks", 0,
                                    count);

    if (!vcx_load_ok(s) || !grow(fn, table, count, 0, vcx_load_errp(s))) {
        return false;
    }
    for (uint32_t index = 0; left; left--, index++) {
        index = vcx_load_number(s, "the place of a key's chunk", index,
                                count - left);
        if (!load_chunk(fn, table, index, s)) {
            return false;
        }
    }
    return true;
}
