/*
 * vcx: a ring of entries on scattered guest pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_QUEUE_RING_H
#define VCX_QUEUE_RING_H

#include "hw/rdma/core/function.h"

/* A buffer as a command describes it. */
typedef struct VcxPageList {
    const uint8_t *addresses;   /* big-endian, 8 bytes each */
    size_t count;
    unsigned page_shift;
    uint64_t offset;            /* from the first page to the first entry */
} VcxPageList;

typedef struct VcxRing {
    VcxFunction *fn;
    uint64_t *pages;
    size_t page_count;
    uint64_t offset;
    uint8_t page_shift;
    uint8_t log_size;
    uint8_t log_stride;
} VcxRing;

uint64_t vcx_pages_needed(const VcxPageList *list, unsigned log_bytes);

/* @list must be long enough.  Fails if the device is out of memory. */
bool vcx_ring_init(VcxFunction *fn, VcxRing *ring, const VcxPageList *list,
                   unsigned log_size, unsigned log_stride, Error **errp);
void vcx_ring_destroy(VcxRing *ring);

static inline uint32_t vcx_ring_size(const VcxRing *ring)
{
    return 1u << ring->log_size;
}

static inline uint64_t vcx_ring_bytes(const VcxRing *ring)
{
    return BIT_ULL(ring->log_size + ring->log_stride);
}

/* Reads from entry @index on, across pages and round the end. */
bool vcx_ring_read(const VcxRing *ring, uint32_t index,
                   void *buf, size_t len, Error **errp);

/* Writes at most 64 bytes to the start of entry @index. */
bool vcx_ring_write(const VcxRing *ring, uint32_t index,
                    const void *buf, size_t len, Error **errp);

/*
 * Writes an EQE or CQE to the end of entry @index, with the owner bit of
 * that lap in its last byte.
 */
bool vcx_ring_produce(const VcxRing *ring, uint32_t index,
                      void *entry, size_t len, Error **errp);

void vcx_ring_save(const VcxRing *ring, VcxStream *s);
bool vcx_ring_load(VcxFunction *fn, VcxRing *ring, VcxStream *s,
                   unsigned max_log_size, unsigned min_log_stride,
                   unsigned max_log_stride);

/*
 * For the address of a ring's doorbell record.  The context of a queue on a
 * UMEM has only an offset.  Loading version 1 leaves *@record alone.
 */
void vcx_record_save(dma_addr_t record, VcxStream *s);
void vcx_record_load(dma_addr_t *record, VcxStream *s);

#endif
