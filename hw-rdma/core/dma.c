/*
 * vcx: access to guest RAM by bus address
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/rcu.h"
#include "hw/rdma/core/dma.h"

static const MemTxAttrs ram_only = { .memory = true };

static bool transfer(VcxFunction *fn, dma_addr_t addr, void *buf, size_t len,
                     bool is_write, Error **errp)
{
    if (!len) {
        return true;
    }
    vcx_charge(fn->adapter, len);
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
    return transfer(fn, addr, buf, len, false, errp);
}

bool vcx_dma_write(VcxFunction *fn, dma_addr_t addr, const void *buf,
                   size_t len, Error **errp)
{
    return transfer(fn, addr, (void *)buf, len, true, errp);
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

bool vcx_dma_read_counter(VcxFunction *fn, dma_addr_t addr, uint32_t *value,
                          Error **errp)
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
const void *vcx_dma_map(VcxFunction *fn, dma_addr_t addr, size_t len)
{
    hwaddr offset, mapped = len;
    MemoryRegion *mr;

    rcu_read_lock();
    mr = address_space_translate(pci_get_address_space(fn->pci), addr,
                                 &offset, &mapped, false, ram_only);
    if (mapped < len || !memory_access_is_direct(mr, false, ram_only)) {
        rcu_read_unlock();
        return NULL;
    }
    vcx_charge(fn->adapter, len);
    return memory_region_get_ram_ptr(mr) + offset;
}

void vcx_dma_unmap(void)
{
    rcu_read_unlock();
}
