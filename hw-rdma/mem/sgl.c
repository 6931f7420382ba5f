/*
 * vcx: scatter/gather lists (SGLs) of work requests, and copying by them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/mem/sgl.h"

VcxSgl vcx_sgl_of(VcxSegment *segment)
{
    return (VcxSgl) { segment, 1, segment->length };
}

static void append(VcxSgl *sgl, VcxSegment segment)
{
    sgl->segments[sgl->count++] = segment;
    sgl->length += segment.length;
}

static VcxSegment decode(const VcxDataSeg *seg)
{
    uint32_t length = be32_to_cpu(seg->byte_count) & ~VCX_DATA_INLINE;

    return (VcxSegment) {
        /* The 31-bit count has no other way to say 2 GiB. */
        .length = length ?: 2 * GiB,
        .key = be32_to_cpu(seg->key),
        .addr = be64_to_cpu(seg->address),
    };
}

bool vcx_sgl_parse_gather(VcxSgl *sgl, VcxSegment *segments,
                          const uint8_t *wqe, size_t size, Error **errp)
{
    *sgl = (VcxSgl) { segments };

    for (size_t at = 0; at < size;) {
        const VcxDataSeg *seg = (const VcxDataSeg *)(wqe + at);
        uint32_t count = be32_to_cpu(seg->byte_count);

        if (!(count & VCX_DATA_INLINE)) {
            append(sgl, decode(seg));
            at += sizeof(*seg);
            continue;
        }

        count &= ~VCX_DATA_INLINE;
        at += sizeof(seg->byte_count);
        if (count > size - at) {
            error_setg(errp, "%u inline bytes run past the WQE", count);
            return false;
        }
        append(sgl, (VcxSegment) { .length = count, .data = wqe + at });
        at = ROUND_UP(at + count, VCX_OCTOWORD);
    }
    return true;
}

void vcx_sgl_parse_scatter(VcxSgl *sgl, VcxSegment *segments,
                           const uint8_t *wqe, size_t size)
{
    *sgl = (VcxSgl) { segments };

    for (size_t at = 0; at < size; at += sizeof(VcxDataSeg)) {
        VcxSegment segment = decode((const VcxDataSeg *)(wqe + at));

        if (segment.key == VCX_KEY_END_OF_LIST) {
            break;
        }
        append(sgl, segment);
    }
}

/* Returns the segment with byte *@offset, and makes *@offset relative. */
static const VcxSegment *seek(const VcxSgl *sgl, uint64_t *offset)
{
    const VcxSegment *segment = sgl->segments;

    assert(*offset < sgl->length);
    while (*offset >= segment->length) {
        *offset -= segment->length;
        segment++;
    }
    return segment;
}

/* One read or write of a buffer. */
typedef struct Copy {
    VcxFunction *fn;
    VcxBuffer *buffer;
    bool is_write;
    uint8_t *data;
    size_t len;
    size_t done;
    unsigned pieces;
} Copy;

static bool count_piece(Copy *copy, Error **errp)
{
    if (++copy->pieces > VCX_MAX_PIECES) {
        error_setg(errp, "%zu bytes lie in more than %d pieces", copy->len,
                   VCX_MAX_PIECES);
        return false;
    }
    return true;
}

/* The cursor is within @segment. */
static bool take_denial(VcxBuffer *buffer, const VcxSegment *segment,
                        const VcxCursor *cursor)
{
    buffer->denial = cursor->denial;
    if (vcx_buffer_lacks_page(buffer)) {
        buffer->hole = cursor->hole;
        buffer->hole.ahead = segment->addr + segment->length -
                             (cursor->addr + cursor->offset);
    }
    return false;
}

static inline bool open_segment(VcxCursor *cursor, VcxFunction *fn,
                                VcxBuffer *buffer, const VcxSegment *segment,
                                uint64_t offset, size_t len, Error **errp)
{
    bool opened = vcx_cursor_open(cursor, fn, buffer->who, buffer->right,
                                  segment->key, segment->addr + offset, len,
                                  errp);

    /*
     * Once the key has allowed the access, any failure counts as a bus error.
     */
    buffer->denial = VCX_DENIAL_BUS;
    return opened || take_denial(buffer, segment, cursor);
}

/* Moves all of the cursor's bytes.  Their first piece is counted already. */
static bool copy_keyed(Copy *copy, const VcxSegment *segment, VcxCursor *cursor,
                       Error **errp)
{
    do {
        uint8_t *data = copy->data + copy->done;
        size_t left = vcx_cursor_left(cursor);
        size_t run = copy->is_write ?
            vcx_cursor_write(cursor, data, left, copy->buffer->placer, errp) :
            vcx_cursor_read(cursor, data, left, errp);

        if (!run) {
            return take_denial(copy->buffer, segment, cursor);
        }
        copy->done += run;
    } while (vcx_cursor_left(cursor) && count_piece(copy, errp));
    return !vcx_cursor_left(cursor);
}

static bool copy_segment(Copy *copy, const VcxSegment *segment, uint64_t offset,
                         Error **errp)
{
    size_t len = MIN(copy->len - copy->done, segment->length - offset);
    QEMU_UNINITIALIZED VcxCursor cursor;

    if (!segment->data) {
        return open_segment(&cursor, copy->fn, copy->buffer, segment, offset,
                            len, errp) &&
               copy_keyed(copy, segment, &cursor, errp);
    }
    if (copy->is_write) {
        error_setg(errp, "inline data cannot be a destination");
        return false;
    }
    memcpy(copy->data + copy->done, segment->data + offset, len);
    copy->done += len;
    return true;
}

static bool copy_list(Copy *copy, uint64_t offset, Error **errp)
{
    copy->buffer->denial = VCX_DENIAL_RANGE;
    while (copy->done < copy->len) {
        uint64_t at = offset + copy->done;
        const VcxSegment *segment = seek(copy->buffer->sgl, &at);

        if (!count_piece(copy, errp) ||
            !copy_segment(copy, segment, at, errp)) {
            return false;
        }
    }
    return true;
}

bool vcx_buffer_read(VcxFunction *fn, VcxBuffer *buffer, uint64_t offset,
                     void *data, size_t len, Error **errp)
{
    Copy copy = { fn, buffer, false, data, len };

    return copy_list(&copy, offset, errp);
}

/* Flattened, because each packet that arrives comes this way. */
bool QEMU_FLATTEN vcx_buffer_write(VcxFunction *fn, VcxBuffer *buffer,
                                   uint64_t offset, const void *data,
                                   size_t len, Error **errp)
{
    Copy copy = { fn, buffer, true, (uint8_t *)data, len };

    return copy_list(&copy, offset, errp);
}

bool vcx_buffer_view(VcxFunction *fn, VcxBuffer *buffer, uint64_t offset,
                     size_t len, void *bounce, VcxView *view, Error **errp)
{
    uint64_t at = offset;
    const VcxSegment *segment = len ? seek(buffer->sgl, &at) : NULL;
    QEMU_UNINITIALIZED VcxCursor cursor;
    const void *mapping;

    *view = (VcxView) { bounce };
    if (!segment || segment->data || len > segment->length - at) {
        return vcx_buffer_read(fn, buffer, offset, bounce, len, errp);
    }
    if (!open_segment(&cursor, fn, buffer, segment, at, len, errp)) {
        return false;
    }
    mapping = vcx_cursor_map(&cursor);
    if (!mapping) {
        Copy copy = { fn, buffer, false, bounce, len, .pieces = 1 };

        return copy_keyed(&copy, segment, &cursor, errp);
    }
    *view = (VcxView) { mapping, true };
    return true;
}

void vcx_view_release(VcxView *view)
{
    if (view->is_mapped) {
        vcx_cursor_unmap();
    }
}
