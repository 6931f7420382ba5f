/*
 * vcx: address translation through nested memory keys, private to mem/
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_MEM_TRANSLATE_H
#define VCX_MEM_TRANSLATE_H

#include "hw/rdma/mem/cursor.h"

/*
 * Finds the piece that starts at the cursor's offset, going down from the
 * last of its levels that reaches so far.
 */
bool vcx_translate(VcxCursor *cursor, Error **errp);

/* The key that the cursor's present piece is in. */
static inline VcxMkey *vcx_cursor_last_key(const VcxCursor *cursor)
{
    return cursor->levels[cursor->depth - 1].mkey;
}

/*
 * Opens the memory domain of the signature key that @outer has reached, from
 * its byte @position on.  The cursor cannot seek.
 */
bool vcx_cursor_open_beneath(VcxCursor *cursor, const VcxCursor *outer,
                             bool is_write, uint64_t position, uint64_t length,
                             Error **errp);

/* blocks.c; moves bytes at @position in that key's wire domain */
bool vcx_blocks_move(VcxCursor *cursor, uint64_t position, uint8_t *data,
                     size_t len, bool is_write, Error **errp);

#endif
