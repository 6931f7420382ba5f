/*
 * vcx: access to guest RAM by bus address
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/core/dma.h"

static const MemTxAttrs ram_only = { .memory = true };

static bool transfer(VcxCore *core, dma_addr_t addr, void *buf, size_t len,
                     bool is_write, Error **errp)
{
    if (!len) {
        return true;
    }
    core->slice_bytes += len;
    if (addr + (len - 1) < addr ||
        address_space_rw(pci_get_address_space(core->pci), addr, ram_only,
                         buf, len, is_write) != MEMTX_OK) {
        error_setg(errp, "cannot %s %zu bytes at bus address 0x%" PRIx64,
                   is_write ? "write" : "read", len, addr);
        return false;
    }
    return true;
}

bool vcx_dma_read(VcxCore *core, dma_addr_t addr, void *buf, size_t len,
                  Error **errp)
{
    return transfer(core, addr, buf, len, false, errp);
}

bool vcx_dma_write(VcxCore *core, dma_addr_t addr, const void *buf, size_t len,
                   Error **errp)
{
    return transfer(core, addr, (void *)buf, len, true, errp);
}

bool vcx_dma_publish(VcxCore *core, dma_addr_t addr, const void *buf,
                     size_t len, Error **errp)
{
    size_t last = len - 1;

    if (!vcx_dma_write(core, addr, buf, last, errp)) {
        return false;
    }
    /* The guest must not see the entry as its own before it is whole. */
    smp_wmb();
    return vcx_dma_write(core, addr + last, buf + last, 1, errp);
}

bool vcx_dma_read_counter(VcxCore *core, dma_addr_t addr, uint32_t *value,
                          Error **errp)
{
    if (!vcx_dma_read(core, addr, value, sizeof(*value), errp)) {
        return false;
    }
    /* Pairs with the guest's barrier between an entry and the counter. */
    smp_rmb();
    be32_to_cpus(value);
    return true;
}

void *vcx_dma_map(VcxCore *core, dma_addr_t addr, size_t len)
{
    hwaddr mapped = len;
    ram_addr_t offset;
    void *host = address_space_map(pci_get_address_space(core->pci), addr,
                                   &mapped, false, ram_only);

    /* A bounce buffer would hide that there is no RAM at the address. */
    if (host && (mapped < len || !memory_region_from_host(host, &offset))) {
        vcx_dma_unmap(core, host, mapped);
        return NULL;
    }
    core->slice_bytes += mapped;
    return host;
}

void vcx_dma_unmap(VcxCore *core, void *host, size_t len)
{
    address_space_unmap(pci_get_address_space(core->pci), host, len, false, 0);
}
