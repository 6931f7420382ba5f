/*
 * vcx: a cache of where guest RAM lies in a function's address space
 *
 * A few large windows save DMA the lookup in the address space.  QEMU tells us
 * of each change to the memory map before the guest can see it.  Addresses
 * behind an IOMMU are never cached, and are looked up at each access.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_RAM_H
#define VCX_CORE_RAM_H

#include "hw/pci/pci_device.h"
#include "hw/rdma/vcx-compat.h"

#define VCX_RAM_WINDOWS 4

typedef struct VcxRamWindow {
    dma_addr_t start;
    uint64_t size;              /* 0 if the window is unused */
    MemoryRegionCache cache;
} VcxRamWindow;

typedef struct VcxRam {
    AddressSpace *as;
    MemoryListener listener;
    VcxRamWindow windows[VCX_RAM_WINDOWS];
} VcxRam;

void vcx_ram_init(VcxRam *ram, AddressSpace *as);
void vcx_ram_destroy(VcxRam *ram);

/* Returns the window that has all of a range, or NULL. */
static inline VcxRamWindow *vcx_ram_find(VcxRam *ram, dma_addr_t addr,
                                         size_t len)
{
    for (unsigned i = 0; i < VCX_RAM_WINDOWS; i++) {
        VcxRamWindow *window = &ram->windows[i];
        uint64_t offset = addr - window->start;

        if (offset < window->cache.len && len <= window->cache.len - offset) {
            return window;
        }
    }
    return NULL;
}

static inline uint8_t *vcx_ram_bytes(const VcxRamWindow *window,
                                     dma_addr_t addr)
{
    return window->cache.ptr + (addr - window->start);
}

/* Tells migration and TCG of a write. */
static inline void vcx_ram_mark(VcxRamWindow *window, dma_addr_t addr,
                                size_t len)
{
    address_space_cache_invalidate(&window->cache, addr - window->start, len);
}

#endif
