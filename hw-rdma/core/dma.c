/*
 * vcx: DMA: access to guest RAM by bus address
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/rcu.h"
#include "hw/rdma/core/dma.h"
#include "hw/rdma/trace.h"

static const MemTxAttrs ram_only = { .memory = true };

static bool look_up(VcxFunction *fn, dma_addr_t addr, void *buf, size_t len,
                    bool is_write, Error **errp)
{
    if (!len) {
        return true;
    }
    trace_vcx_dma_lookup(addr, len);
    if (addr + (len - 1) < addr ||
        address_space_rw(pci_get_address_space(fn->pci), addr, ram_only,
                         buf, len, is_write) != MEMTX_OK) {
        error_setg(errp, "cannot %s %zu bytes at bus address 0x%" PRIx64,
                   is_write ? "write" : "read", len, addr);
        return false;
    }
    return true;
}

bool vcx_dma_read(VcxFunction *fn, dma_addr_t addr, void *buf, size_t len,
                  Error **errp)
{
    VcxRamWindow *window = vcx_ram_find(&fn->ram, addr, len);

    vcx_charge(fn->adapter, len);
    if (!window || !len) {
        return look_up(fn, addr, buf, len, false, errp);
    }
    memcpy(buf, vcx_ram_bytes(window, addr), len);
    return true;
}

bool vcx_dma_write(VcxFunction *fn, dma_addr_t addr, const void *buf,
                   size_t len, Error **errp)
{
    VcxRamWindow *window = vcx_ram_find(&fn->ram, addr, len);

    vcx_charge(fn->adapter, len);
    if (!window || !len) {
        return look_up(fn, addr, (void *)buf, len, true, errp);
    }
    /* @buf may be a mapping of the same memory. */
    memmove(vcx_ram_bytes(window, addr), buf, len);
    vcx_ram_mark(window, addr, len);
    return true;
}

bool vcx_dma_publish(VcxFunction *fn, dma_addr_t addr, const void *buf,
                     size_t len, Error **errp)
{
    size_t last = len - 1;

    if (!vcx_dma_write(fn, addr, buf, last, errp)) {
        return false;
    }
    /* The guest must not see the entry as its own before it is whole. */
    smp_wmb();
    return vcx_dma_write(fn, addr + last, buf + last, 1, errp);
}

/* Flattened, so that the compiler turns the copy into one load. */
bool QEMU_FLATTEN vcx_dma_read_counter(VcxFunction *fn, dma_addr_t addr,
                                       uint32_t *value, Error **errp)
{
    if (!vcx_dma_read(fn, addr, value, sizeof(*value), errp)) {
        return false;
    }
    /* Pairs with the guest's barrier between an entry and the counter. */
    smp_rmb();
    be32_to_cpus(value);
    return true;
}

/*
 * address_space_map() would take a reference to the region and look it up
 * again to unmap it, which costs more than to copy a packet.
 */
static const void *look_up_mapping(VcxFunction *fn, dma_addr_t addr, size_t len)
{
    hwaddr offset, mapped = len;
    MemoryRegion *mr = address_space_translate(pci_get_address_space(fn->pci),
                                               addr, &offset, &mapped, false,
                                               ram_only);

    trace_vcx_dma_lookup(addr, len);
    return mapped >= len && memory_access_is_direct(mr, false, ram_only) ?
           memory_region_get_ram_ptr(mr) + offset : NULL;
}

const void *vcx_dma_map(VcxFunction *fn, dma_addr_t addr, size_t len)
{
    VcxRamWindow *window = vcx_ram_find(&fn->ram, addr, len);
    const void *bytes;

    rcu_read_lock();
    bytes = window ? vcx_ram_bytes(window, addr)
                   : look_up_mapping(fn, addr, len);
    if (!bytes) {
        rcu_read_unlock();
        return NULL;
    }
    vcx_charge(fn->adapter, len);
    return bytes;
}

void vcx_dma_unmap(void)
{
    rcu_read_unlock();
}

const void *vcx_dma_peek(VcxFunction *fn, dma_addr_t addr, size_t len)
{
    VcxRamWindow *window = vcx_ram_find(&fn->ram, addr, len);

    return window ? vcx_ram_bytes(window, addr) : NULL;
}
