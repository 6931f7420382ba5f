/*
 * vcx: reading, writing and mapping guest memory through a memory key
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/core/dma.h"
#include "hw/rdma/mem/translate.h"

static bool place_nothing(VcxPlacer *placer, const VcxExtent *extent,
                          const uint8_t *data, Error **errp)
{
    return true;
}

VcxPlacer vcx_no_placer = { place_nothing };

static void forget_place(VcxCursor *cursor)
{
    cursor->depth = 0;
    cursor->piece_offset = 0;
    cursor->piece.length = 0;
}

bool vcx_cursor_open(VcxCursor *cursor, VcxFunction *fn, const VcxDomain *who,
                     VcxMkeyAccess right, uint32_t key, uint64_t addr,
                     uint64_t length, Error **errp)
{
    /* Field by field, because each packet would pay for zeroing the levels. */
    cursor->fn = fn;
    cursor->who = *who;
    cursor->right = right;
    cursor->key = key;
    cursor->addr = addr;
    cursor->length = length;
    cursor->offset = 0;
    forget_place(cursor);
    return vcx_translate(cursor, errp);
}

void vcx_cursor_seek(VcxCursor *cursor, uint64_t offset)
{
    assert(offset <= cursor->length);
    /* The cached levels are valid only from their piece onwards. */
    if (offset < cursor->piece_offset) {
        forget_place(cursor);
    }
    cursor->offset = offset;
}

/* Finds where the next bytes lie, up to @len of them. */
static inline bool next_extent(VcxCursor *cursor, size_t len, VcxExtent *extent,
                               Error **errp)
{
    uint64_t skip;

    if (cursor->offset - cursor->piece_offset >= cursor->piece.length &&
        !vcx_translate(cursor, errp)) {
        return false;
    }
    skip = cursor->offset - cursor->piece_offset;
    *extent = (VcxExtent) {
        .addr = cursor->piece.addr + skip,
        .length = MIN(len, cursor->piece.length - skip),
        .relaxed = cursor->piece.relaxed,
    };
    return true;
}

static size_t advance(VcxCursor *cursor, size_t len, bool moved)
{
    if (!moved) {
        cursor->denial = VCX_DENIAL_BUS;
        return 0;
    }
    cursor->offset += len;
    return len;
}

size_t vcx_cursor_read(VcxCursor *cursor, void *data, size_t len, Error **errp)
{
    VcxExtent extent;

    if (!next_extent(cursor, len, &extent, errp)) {
        return 0;
    }
    return advance(cursor, extent.length,
                   vcx_dma_read(cursor->fn, extent.addr, data, extent.length,
                                errp));
}

size_t vcx_cursor_write(VcxCursor *cursor, const void *data, size_t len,
                        VcxPlacer *placer, Error **errp)
{
    VcxExtent extent;

    if (!next_extent(cursor, len, &extent, errp)) {
        return 0;
    }
    return advance(cursor, extent.length,
                   placer ? placer->place(placer, &extent, data, errp)
                          : vcx_dma_write(cursor->fn, extent.addr, data,
                                          extent.length, errp));
}

/* Returns the next @len bytes, in place if they are one piece; or NULL. */
static const void *gather(VcxCursor *cursor, size_t len, void *bounce)
{
    const void *bytes = NULL;
    VcxExtent extent;

    if (next_extent(cursor, len, &extent, NULL) && extent.length == len) {
        bytes = vcx_dma_peek(cursor->fn, extent.addr, len);
    }
    if (bytes) {
        cursor->offset += len;
        return bytes;
    }
    for (size_t done = 0, run; done < len; done += run) {
        run = vcx_cursor_read(cursor, bounce + done, len - done, NULL);
        if (!run) {
            return NULL;
        }
    }
    return bounce;
}

bool QEMU_FLATTEN vcx_cursor_copy(VcxCursor *to, VcxCursor *from, size_t len,
                                  void *bounce)
{
    const void *bytes = gather(from, len, bounce);
    size_t done = 0, run = bytes ? len : 0;

    while (run && done < len) {
        run = vcx_cursor_write(to, bytes + done, len - done, NULL, NULL);
        done += run;
    }
    return done == len;
}

const void *vcx_cursor_map(const VcxCursor *cursor)
{
    return vcx_cursor_is_one_piece(cursor) ?
           vcx_dma_map(cursor->fn, cursor->piece.addr, cursor->length) : NULL;
}

void vcx_cursor_unmap(void)
{
    vcx_dma_unmap();
}
