/*
 * vcx: the end of BAR 0: device memory, and its aliases for operations
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mem/device-memory.h"
#include "hw/rdma/pci/vcx.h"

/* Returns the byte that an access of the aliases means, or NULL. */
static uint8_t *find_byte(VcxDevice *s, hwaddr addr, unsigned size,
                          VcxMemoryOp op)
{
    hwaddr offset = addr - op * VCX_DEVICE_MEMORY;
    const VcxAllocation *allocation;

    if (!vcx_device_is_live(s)) {
        return NULL;
    }
    allocation = vcx_allocation_find(&s->fn, offset, size);
    if (!allocation || !(allocation->ops & BIT(op)) || size != 1) {
        vcx_guest_error(&s->fn, "device memory: no operation takes a %s of %u "
                        "bytes at 0x%" HWADDR_PRIx "; increment takes writes "
                        "and test-and-set reads, each of 1 byte",
                        op == VCX_MEMORY_OP_INCREMENT ? "write" : "read", size,
                        vcx_memory_op_start(0) + addr);
        return NULL;
    }
    return s->fn.device_memory + offset;
}

/* Both are atomic, as another CPU can write the memory without our lock. */
static uint64_t test_and_set(void *opaque, hwaddr addr, unsigned size)
{
    uint8_t *byte = find_byte(opaque, addr, size, VCX_MEMORY_OP_TEST_AND_SET);

    return byte ? qatomic_xchg(byte, 1) : 0;
}

static void increment(void *opaque, hwaddr addr, uint64_t value, unsigned size)
{
    uint8_t *byte = find_byte(opaque, addr, size, VCX_MEMORY_OP_INCREMENT);

    if (byte) {
        qatomic_add(byte, value);
    }
}

static const MemoryRegionOps alias_ops = {
    .read = test_and_set,
    .write = increment,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = { .min_access_size = 1, .max_access_size = 8 },
    .impl = { .min_access_size = 1, .max_access_size = 8 },
};

static bool has_window(const VcxDevice *s)
{
    return s->settings->features & BIT(VCX_FEATURE_DEVICE_MEMORY);
}

/* The allocations save their bytes, so QEMU need not migrate the region. */
bool vcx_window_init(VcxDevice *s, Error **errp)
{
    if (!has_window(s)) {
        return true;
    }
    memory_region_init_io(&s->memory_aliases, OBJECT(s), &alias_ops, s,
                          "vcx-memory-aliases",
                          VCX_MEMORY_OP__MAX * VCX_DEVICE_MEMORY);
    return memory_region_init_ram_flags_nomigrate(&s->device_memory, OBJECT(s),
                                                  "vcx-device-memory",
                                                  VCX_DEVICE_MEMORY, 0, errp);
}

void vcx_window_map(VcxDevice *s)
{
    if (has_window(s)) {
        memory_region_add_subregion(&s->bar, VCX_DEVICE_MEMORY_START,
                                    &s->device_memory);
        memory_region_add_subregion(&s->bar, vcx_memory_op_start(0),
                                    &s->memory_aliases);
    }
}

/* A mapped subregion holds a reference to the device. */
void vcx_window_unmap(VcxDevice *s)
{
    if (has_window(s)) {
        memory_region_del_subregion(&s->bar, &s->device_memory);
        memory_region_del_subregion(&s->bar, &s->memory_aliases);
    }
}
