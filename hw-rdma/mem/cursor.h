/*
 * vcx: cursors, through which every access by memory key goes
 *
 * A cursor remembers the keys that have allowed its access, and so checks each
 * only once.  It points at them, and must not be used after the step of work
 * that opened it, or after a key has changed.  The next access opens a new
 * cursor, so a change to a key takes effect at once.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_MEM_CURSOR_H
#define VCX_MEM_CURSOR_H

#include "hw/rdma/mem/mkey.h"

/* Bytes that are contiguous on the bus. */
typedef struct VcxExtent {
    dma_addr_t addr;
    uint64_t length;
    /* The key lets writes to them pass earlier ones. */
    bool relaxed;
} VcxExtent;

/* A hook that performs the engine's writes to memory, possibly later. */
struct VcxPlacer {
    bool (*place)(VcxPlacer *placer, const VcxExtent *extent,
                  const uint8_t *data, Error **errp);
    /*
     * Comes in place of that for bytes which are not simply on the bus, and so
     * cannot wait.  Returns whether the engine is to write them.
     */
    bool (*make_way)(VcxPlacer *placer);
};

/* Writes nothing, for an access that is only to be checked. */
extern VcxPlacer vcx_no_placer;

/* A key that has allowed the cursor's access, up to offset @end. */
typedef struct VcxLevel {
    VcxMkey *mkey;
    uint64_t base;              /* plus an offset gives an address in it */
    uint64_t end;
} VcxLevel;

/* A missing page, as an address within the key that lacks it. */
typedef struct VcxHole {
    uint32_t key;
    uint64_t addr;
    /*
     * Bytes that the access needs from there on, and that its message may
     * need.
     */
    uint32_t length;
    uint32_t ahead;
} VcxHole;

/* Callers change no field.  Offsets are from the first byte. */
typedef struct VcxCursor {
    VcxDenial denial;           /* after a failure */
    VcxHole hole;               /* after VCX_DENIAL_ABSENT */

    VcxFunction *fn;
    VcxDomain who;
    VcxMkeyAccess right;
    uint32_t key;
    uint64_t addr;
    uint64_t length;
    uint64_t offset;

    /* The piece that was found last, and the keys that led to it. */
    VcxExtent piece;
    uint64_t piece_offset;
    VcxSpace space;
    unsigned depth;
    VcxLevel levels[VCX_MAX_INDIRECTION + 1];

    /* Its first level is a signature key, which it does not apply. */
    bool is_beneath;
    /* The pieces that such cursors have moved on behalf of this one. */
    unsigned pieces_beneath;
} VcxCursor;

/*
 * Checks that @key gives @who the @right to all @length bytes at @addr, and
 * finds the first of them.  A later page, or a key behind a later entry, can
 * still refuse when the cursor gets there.  @length is not 0.  There is
 * nothing to close.
 */
bool vcx_cursor_open(VcxCursor *cursor, VcxFunction *fn, const VcxDomain *who,
                     VcxMkeyAccess right, uint32_t key, uint64_t addr,
                     uint64_t length, Error **errp);

void vcx_cursor_seek(VcxCursor *cursor, uint64_t offset);

static inline uint64_t vcx_cursor_left(const VcxCursor *cursor)
{
    return cursor->length - cursor->offset;
}

static inline bool vcx_cursor_is_one_piece(const VcxCursor *cursor)
{
    return cursor->piece.length == cursor->length;
}

/*
 * These move up to @len bytes, but stop where a piece ends, so that callers
 * can bound their work.  They return how far the cursor has advanced, which
 * is 0 on failure.  Without a @placer, data is written at once.
 */
size_t vcx_cursor_read(VcxCursor *cursor, void *data, size_t len, Error **errp);
size_t vcx_cursor_write(VcxCursor *cursor, const void *data, size_t len,
                        VcxPlacer *placer, Error **errp);

/*
 * Moves all @len bytes from one key to another, or fails without a reason.
 * Nothing is written unless all can be read.  @bounce has room for them.
 */
bool vcx_cursor_copy(VcxCursor *to, VcxCursor *from, size_t len, void *bounce);

/*
 * Maps all the bytes for reading, or returns NULL if they have to be copied.
 * Unmap them within the step.
 */
const void *vcx_cursor_map(const VcxCursor *cursor);
void vcx_cursor_unmap(void);

/* For a newly opened cursor; shows whether two keys map the same memory. */
static inline dma_addr_t vcx_cursor_bus_address(const VcxCursor *cursor)
{
    return cursor->piece.addr;
}

#endif
