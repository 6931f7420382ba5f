/*
 * vcx: user memory (UMEM): pages that the kernel has pinned for a process
 *
 * A process cannot be trusted with bus addresses.  So it places its queues and
 * keys by naming one of its UMEMs and an offset.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_MEM_UMEM_H
#define VCX_MEM_UMEM_H

#include "hw/rdma/core/function.h"

typedef struct VcxUmem {
    VcxObject obj;
    uint8_t page_shift;
    /* Of its first byte, within the first page. */
    uint32_t offset;
    uint32_t page_count;
    /* MTT entries, big-endian. */
    uint8_t *entries;
    bool is_writable;
} VcxUmem;

extern const VcxObjectClass vcx_umem_class;

/* Checks the first three fields, which the caller has set. */
bool vcx_umem_check_shape(const VcxUmem *umem, Error **errp);
/* Copies the entries.  Fails if the device is out of memory. */
bool vcx_umem_fill(VcxUmem *umem, const uint8_t *entries, Error **errp);

/* Checks that the UMEM has all @len bytes from its byte @start on. */
bool vcx_umem_check_range(const VcxUmem *umem, uint64_t start, uint64_t len,
                          bool is_written, Error **errp);
/* Returns the bus address of a byte that it has. */
dma_addr_t vcx_umem_address(const VcxUmem *umem, uint64_t byte);

#endif
