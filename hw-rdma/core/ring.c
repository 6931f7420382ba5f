/*
 * vcx: a ring of entries on scattered guest pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/vcx-regs.h"
#include "hw/rdma/core/dma.h"
#include "hw/rdma/core/ring.h"

bool vcx_ring_init(VcxRing *ring, const VcxPageList *list, unsigned log_size,
                   unsigned log_stride, Error **errp)
{
    uint64_t page_size = BIT_ULL(list->page_shift);
    uint64_t first = list->offset / page_size;
    uint64_t end;

    *ring = (VcxRing) {
        .offset = list->offset % page_size,
        .page_shift = list->page_shift,
        .log_size = log_size,
        .log_stride = log_stride,
    };
    end = DIV_ROUND_UP(list->offset + vcx_ring_bytes(ring), page_size);
    if (end > list->count) {
        error_setg(errp, "the queue needs %" PRIu64 " pages but has %zu",
                   end, list->count);
        return false;
    }

    ring->pages = g_new(uint64_t, end - first);
    for (uint64_t i = first; i < end; i++) {
        uint64_t address = ldq_be_p(list->addresses + i * sizeof(uint64_t));

        ring->pages[i - first] = QEMU_ALIGN_DOWN(address, VCX_PAGE_SIZE);
    }
    return true;
}

void vcx_ring_destroy(VcxRing *ring)
{
    g_clear_pointer(&ring->pages, g_free);
}

/* Returns the bus address of a byte, and how many follow it in one piece. */
static dma_addr_t locate(const VcxRing *ring, uint64_t position, size_t *run)
{
    uint64_t page_size = BIT_ULL(ring->page_shift);
    uint64_t in_ring = position & (vcx_ring_bytes(ring) - 1);
    uint64_t in_pages = ring->offset + in_ring;
    uint64_t in_page = in_pages & (page_size - 1);

    *run = MIN(page_size - in_page, vcx_ring_bytes(ring) - in_ring);
    return ring->pages[in_pages >> ring->page_shift] + in_page;
}

bool vcx_ring_read(VcxCore *core, const VcxRing *ring, uint32_t index,
                   void *buf, size_t len, Error **errp)
{
    uint64_t position = (uint64_t)index << ring->log_stride;

    for (size_t done = 0, run; done < len; done += run) {
        dma_addr_t addr = locate(ring, position + done, &run);

        run = MIN(run, len - done);
        if (!vcx_dma_read(core, addr, buf + done, run, errp)) {
            return false;
        }
    }
    return true;
}

bool vcx_ring_produce(VcxCore *core, const VcxRing *ring, uint32_t index,
                      void *entry, size_t len, Error **errp)
{
    uint64_t end = ((uint64_t)index + 1) << ring->log_stride;
    uint8_t *owner = entry + len - 1;
    size_t run;
    dma_addr_t addr = locate(ring, end - len, &run);

    /* Offsets are multiples of 64 bytes, so no entry straddles a page. */
    assert(run >= len);
    *owner = deposit32(*owner, 0, 1, index >> ring->log_size);
    return vcx_dma_publish(core, addr, entry, len, errp);
}
