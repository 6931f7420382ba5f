/*
 * vcx: gather and scatter lists, and copying through them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/core/dma.h"
#include "hw/rdma/mem/sgl.h"

static bool place_nothing(VcxPlacer *placer, const VcxExtent *extent,
                          const uint8_t *data, Error **errp)
{
    return true;
}

VcxPlacer vcx_no_placer = { place_nothing };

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

static bool translate(VcxFunction *fn, VcxBuffer *buffer,
                      const VcxSegment *segment, uint64_t offset, size_t len,
                      VcxExtent *extent, Error **errp)
{
    bool found = vcx_mkey_translate(fn, buffer->who, buffer->right,
                                    segment->key, segment->addr + offset, len,
                                    extent, errp);

    /* Once the key has agreed, only the bus is left to fail. */
    buffer->denial = found ? VCX_DENIAL_BUS : extent->denial;
    return found;
}

static bool store(VcxFunction *fn, VcxPlacer *placer, const VcxExtent *extent,
                  const uint8_t *data, Error **errp)
{
    return placer ? placer->place(placer, extent, data, errp)
                  : vcx_dma_write(fn, extent->addr, data, extent->length,
                                  errp);
}

static bool copy(VcxFunction *fn, VcxBuffer *buffer, uint64_t offset,
                 uint8_t *data, size_t len, bool is_write, Error **errp)
{
    buffer->denial = VCX_DENIAL_RANGE;
    for (size_t done = 0, pieces = 0, run; done < len; done += run) {
        uint64_t at = offset + done;
        const VcxSegment *segment = seek(buffer->sgl, &at);
        VcxExtent extent;

        if (++pieces > VCX_MAX_PIECES) {
            error_setg(errp, "%zu bytes lie in more than %d pieces", len,
                       VCX_MAX_PIECES);
            return false;
        }
        run = MIN(len - done, segment->length - at);
        if (segment->data && is_write) {
            error_setg(errp, "inline data cannot be a destination");
            return false;
        }
        if (segment->data) {
            memcpy(data + done, segment->data + at, run);
            continue;
        }
        if (!translate(fn, buffer, segment, at, run, &extent, errp)) {
            return false;
        }
        run = extent.length;
        if (is_write ? !store(fn, buffer->placer, &extent, data + done, errp)
                     : !vcx_dma_read(fn, extent.addr, data + done, run,
                                     errp)) {
            return false;
        }
    }
    return true;
}

bool vcx_buffer_read(VcxFunction *fn, VcxBuffer *buffer, uint64_t offset,
                     void *data, size_t len, Error **errp)
{
    return copy(fn, buffer, offset, data, len, false, errp);
}

bool vcx_buffer_write(VcxFunction *fn, VcxBuffer *buffer, uint64_t offset,
                      const void *data, size_t len, Error **errp)
{
    return copy(fn, buffer, offset, (uint8_t *)data, len, true, errp);
}

static const void *try_map(VcxFunction *fn, VcxBuffer *buffer, uint64_t offset,
                           size_t len)
{
    const VcxSegment *segment = seek(buffer->sgl, &offset);
    VcxExtent extent;

    if (segment->data || len > segment->length - offset ||
        !translate(fn, buffer, segment, offset, len, &extent, NULL) ||
        extent.length < len) {
        return NULL;
    }
    return vcx_dma_map(fn, extent.addr, len);
}

bool vcx_buffer_view(VcxFunction *fn, VcxBuffer *buffer, uint64_t offset,
                     size_t len, void *bounce, VcxView *view, Error **errp)
{
    const void *mapping = len ? try_map(fn, buffer, offset, len) : NULL;

    *view = (VcxView) { mapping ?: bounce, mapping };
    return mapping || vcx_buffer_read(fn, buffer, offset, bounce, len, errp);
}

void vcx_view_release(VcxView *view)
{
    if (view->is_mapped) {
        vcx_dma_unmap();
    }
}
