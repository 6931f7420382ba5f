/*
 * vcx: reading, writing and mapping guest memory through a memory key
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/core/dma.h"
#include "hw/rdma/mem/translate.h"

static bool place_nothing(VcxPlacer *placer, const VcxExtent *extent,
                          const uint8_t *data, Error **errp)
{
    return true;
}

static bool write_nothing(VcxPlacer *placer)
{
    return false;
}

VcxPlacer vcx_no_placer = { place_nothing, write_nothing };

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
    cursor->is_beneath = false;
    cursor->pieces_beneath = 0;
    forget_place(cursor);
    return vcx_translate(cursor, errp);
}

bool vcx_cursor_open_beneath(VcxCursor *cursor, const VcxCursor *outer,
                             bool is_write, uint64_t position, uint64_t length,
                             Error **errp)
{
    VcxMkey *mkey = vcx_cursor_last_key(outer);
    uint64_t size = MKC_GET(mkey, len);

    *cursor = (VcxCursor) {
        .denial = VCX_DENIAL_RANGE,
        .fn = outer->fn,
        .who = outer->who,
        .right = is_write ? VCX_MKEY_ACCESS_LOCAL_WRITE
                          : VCX_MKEY_ACCESS_LOCAL_READ,
        .key = vcx_mkey_value(mkey),
        .addr = mkey->terms.start + position,
        .length = length,
        .depth = 1,
        .levels[0] = { mkey, mkey->terms.start + position, length },
        .is_beneath = true,
    };
    if (position > size || length > size - position) {
        error_setg(errp, "key 0x%x ends before the protection field of its "
                   "last block", cursor->key);
        return false;
    }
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

/* Out of line, to keep it from the flattened code for ordinary memory. */
static size_t G_GNUC_NO_INLINE move_off_bus(VcxCursor *cursor,
                                            const VcxExtent *extent,
                                            uint8_t *data, bool is_write,
                                            Error **errp)
{
    size_t len = extent->length;

    vcx_charge(cursor->fn->adapter, len);
    if (cursor->space == VCX_SPACE_DEVICE_MEMORY) {
        uint8_t *bytes = cursor->fn->device_memory + extent->addr;

        memmove(is_write ? bytes : data, is_write ? data : bytes, len);
    } else if (cursor->space == VCX_SPACE_BLOCKS) {
        if (!vcx_blocks_move(cursor, extent->addr, data, len, is_write, errp)) {
            return 0;
        }
    } else if (!is_write) {
        memset(data, 0, len);
    }
    return advance(cursor, len, true);
}

size_t vcx_cursor_read(VcxCursor *cursor, void *data, size_t len, Error **errp)
{
    VcxExtent extent;

    if (!next_extent(cursor, len, &extent, errp)) {
        return 0;
    }
    if (unlikely(cursor->space != VCX_SPACE_BUS)) {
        return move_off_bus(cursor, &extent, data, false, errp);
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
    if (unlikely(cursor->space != VCX_SPACE_BUS)) {
        return placer && !placer->make_way(placer) ?
               advance(cursor, extent.length, true) :
               move_off_bus(cursor, &extent, (uint8_t *)data, true, errp);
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

    if (next_extent(cursor, len, &extent, NULL) && extent.length == len &&
        cursor->space == VCX_SPACE_BUS) {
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
    return vcx_cursor_is_one_piece(cursor) && cursor->space == VCX_SPACE_BUS ?
           vcx_dma_map(cursor->fn, cursor->piece.addr, cursor->length) : NULL;
}

void vcx_cursor_unmap(void)
{
    vcx_dma_unmap();
}
