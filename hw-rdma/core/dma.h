/*
 * vcx: DMA: access to guest RAM by bus address
 *
 * Anything but RAM is refused, so that DMA cannot re-enter a device.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_DMA_H
#define VCX_CORE_DMA_H

#include "hw/rdma/core/function.h"

bool vcx_dma_read(VcxFunction *fn, dma_addr_t addr, void *buf, size_t len,
                  Error **errp);
bool vcx_dma_write(VcxFunction *fn, dma_addr_t addr, const void *buf,
                   size_t len, Error **errp);

/* Writes an entry whose last byte hands it over to the guest. */
bool vcx_dma_publish(VcxFunction *fn, dma_addr_t addr, const void *buf,
                     size_t len, Error **errp);

/* Reads a big-endian counter, ordered before reads of the entries. */
bool vcx_dma_read_counter(VcxFunction *fn, dma_addr_t addr, uint32_t *value,
                          Error **errp);

/*
 * Maps all of a range for reading, or returns NULL.  The mapping must not
 * outlast the current step of work.
 */
const void *vcx_dma_map(VcxFunction *fn, dma_addr_t addr, size_t len);
void vcx_dma_unmap(void);

/*
 * Like vcx_dma_map(), but only for RAM in a cached window.  The caller charges
 * the copy as a write.  There is nothing to unmap.
 */
const void *vcx_dma_peek(VcxFunction *fn, dma_addr_t addr, size_t len);

#endif
