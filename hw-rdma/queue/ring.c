/*
 * vcx: a ring of entries on scattered guest pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/vcx-regs.h"
#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/core/dma.h"
#include "hw/rdma/queue/ring.h"

uint64_t vcx_pages_needed(const VcxPageList *list, unsigned log_bytes)
{
    return DIV_ROUND_UP(list->offset + BIT_ULL(log_bytes),
                        BIT_ULL(list->page_shift));
}

bool vcx_ring_init(VcxFunction *fn, VcxRing *ring, const VcxPageList *list,
                   unsigned log_size, unsigned log_stride, Error **errp)
{
    uint64_t first = list->offset >> list->page_shift;
    uint64_t count = vcx_pages_needed(list, log_size + log_stride) - first;

    assert(first + count <= list->count);
    if (!vcx_memory_take(fn->adapter, count * sizeof(*ring->pages), errp)) {
        return false;
    }
    *ring = (VcxRing) {
        .fn = fn,
        .pages = g_new(uint64_t, count),
        .page_count = count,
        .offset = list->offset - (first << list->page_shift),
        .page_shift = list->page_shift,
        .log_size = log_size,
        .log_stride = log_stride,
    };
    for (uint64_t i = 0; i < count; i++) {
        ring->pages[i] = QEMU_ALIGN_DOWN(
            ldq_be_p(list->addresses + (first + i) * sizeof(uint64_t)),
            VCX_PAGE_SIZE);
    }
    return true;
}

void vcx_ring_destroy(VcxRing *ring)
{
    if (ring->pages) {
        vcx_memory_give(ring->fn->adapter,
                        ring->page_count * sizeof(*ring->pages));
        g_clear_pointer(&ring->pages, g_free);
    }
}

/* Returns the bus address of a byte, and how many contiguous bytes follow. */
static dma_addr_t locate(const VcxRing *ring, uint64_t position, size_t *run)
{
    uint64_t page_size = BIT_ULL(ring->page_shift);
    uint64_t in_ring = position & (vcx_ring_bytes(ring) - 1);
    uint64_t in_pages = ring->offset + in_ring;
    uint64_t in_page = in_pages & (page_size - 1);

    *run = MIN(page_size - in_page, vcx_ring_bytes(ring) - in_ring);
    return ring->pages[in_pages >> ring->page_shift] + in_page;
}

bool vcx_ring_read(const VcxRing *ring, uint32_t index,
                   void *buf, size_t len, Error **errp)
{
    uint64_t position = (uint64_t)index << ring->log_stride;

    for (size_t done = 0, run; done < len; done += run) {
        dma_addr_t addr = locate(ring, position + done, &run);

        run = MIN(run, len - done);
        if (!vcx_dma_read(ring->fn, addr, buf + done, run, errp)) {
            return false;
        }
    }
    return true;
}

bool vcx_ring_write(const VcxRing *ring, uint32_t index,
                    const void *buf, size_t len, Error **errp)
{
    size_t run;
    dma_addr_t addr = locate(ring, (uint64_t)index << ring->log_stride, &run);

    assert(run >= len);
    return vcx_dma_write(ring->fn, addr, buf, len, errp);
}

bool vcx_ring_produce(const VcxRing *ring, uint32_t index,
                      void *entry, size_t len, Error **errp)
{
    uint64_t end = ((uint64_t)index + 1) << ring->log_stride;
    uint8_t *owner = entry + len - 1;
    size_t run;
    dma_addr_t addr = locate(ring, end - len, &run);

    /* Offsets are multiples of 64 bytes, so no entry straddles a page. */
    assert(run >= len);
    *owner = deposit32(*owner, 0, 1, index >> ring->log_size);
    return vcx_dma_publish(ring->fn, addr, entry, len, errp);
}

static const VMStateDescription vmstate_ring = {
    .name = "vcx/ring",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(offset, VcxRing),
        VMSTATE_UINT8(page_shift, VcxRing),
        VMSTATE_UINT8(log_size, VcxRing),
        VMSTATE_UINT8(log_stride, VcxRing),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_ring_save(const VcxRing *ring, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_ring, ring);
    vcx_save_u64s(s, ring->pages, ring->page_count);
}

bool vcx_ring_load(VcxFunction *fn, VcxRing *ring, VcxStream *s,
                   unsigned max_log_size, unsigned min_log_stride,
                   unsigned max_log_stride)
{
    g_autofree uint8_t *addresses = NULL;
    VcxRing shape = { };
    VcxPageList list;

    vcx_load_fields(s, &vmstate_ring, &shape);
    vcx_require_range(s, "the log of a ring's size", shape.log_size, 0,
                      max_log_size);
    vcx_require_range(s, "the log of a ring's stride", shape.log_stride,
                      min_log_stride, max_log_stride);
    if (!vcx_require_range(s, "a ring's page shift", shape.page_shift,
                           VCX_PAGE_SHIFT,
                           VCX_PAGE_SHIFT + VCX_MAX_PAGE_SHIFT) ||
        !vcx_require(s, shape.offset < BIT_ULL(shape.page_shift) &&
                     QEMU_IS_ALIGNED(shape.offset, VCX_WQE_BLOCK),
                     "a ring cannot start at offset %" PRIu64, shape.offset)) {
        return false;
    }

    list = (VcxPageList) {
        .page_shift = shape.page_shift,
        .offset = shape.offset,
    };
    list.count = vcx_pages_needed(&list, shape.log_size + shape.log_stride);
    list.addresses = addresses = g_malloc_n(list.count, sizeof(uint64_t));
    return vcx_load_bytes(s, addresses, list.count * sizeof(uint64_t)) &&
           vcx_ring_init(fn, ring, &list, shape.log_size, shape.log_stride,
                         vcx_load_errp(s));
}

void vcx_record_save(dma_addr_t record, VcxStream *s)
{
    vcx_save_u64s(s, &record, 1);
}

void vcx_record_load(dma_addr_t *record, VcxStream *s)
{
    if (s->version >= 2) {
        vcx_load_u64s(s, record, 1);
    }
}
