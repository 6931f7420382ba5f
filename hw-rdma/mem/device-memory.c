/*
 * vcx: device memory: RAM on the adapter, which programs map from its BAR
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/range.h"
#include "hw/rdma/mem/device-memory.h"

QEMU_BUILD_BUG_ON((VCX_BAR_PAGES - VCX_UARS) * VCX_PAGE_SIZE !=
                  (1 + VCX_MEMORY_OP__MAX) * VCX_DEVICE_MEMORY);

static uint8_t *bytes_of(const VcxAllocation *allocation)
{
    return allocation->obj.fn->device_memory + allocation->offset;
}

static size_t span_of(const VcxAllocation *allocation)
{
    return ROUND_UP(allocation->length, VCX_PAGE_SIZE);
}

static bool is_free(VcxFunction *fn, uint64_t offset, uint64_t length)
{
    VCX_FOREACH_OBJECT(VcxAllocation, each, &fn->objects,
                       VCX_KIND_DEVICE_MEMORY) {
        if (ranges_overlap(each->offset, span_of(each), offset, length)) {
            return false;
        }
    }
    return true;
}

bool vcx_allocation_claim(VcxAllocation *allocation, uint64_t offset,
                          uint64_t length, Error **errp)
{
    VcxFunction *fn = allocation->obj.fn;

    if (!length || !QEMU_IS_ALIGNED(offset, VCX_PAGE_SIZE) ||
        !vcx_is_device_memory(fn, offset, length) ||
        !is_free(fn, offset, length)) {
        error_setg(errp, "the device memory has no %" PRIu64 " free bytes at "
                   "offset 0x%" PRIx64, length, offset);
        return false;
    }
    allocation->offset = offset;
    allocation->length = length;
    allocation->obj.size += span_of(allocation);
    memset(bytes_of(allocation), 0, span_of(allocation));
    return true;
}

VcxAllocation *vcx_allocation_find(VcxFunction *fn, uint64_t offset,
                                   uint64_t length)
{
    VCX_FOREACH_OBJECT(VcxAllocation, each, &fn->objects,
                       VCX_KIND_DEVICE_MEMORY) {
        uint64_t within = offset - each->offset;

        if (within < each->length && length <= each->length - within) {
            return each;
        }
    }
    return NULL;
}

static const VMStateDescription vmstate_allocation = {
    .name = "vcx/device-memory",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(offset, VcxAllocation),
        VMSTATE_UINT32(length, VcxAllocation),
        VMSTATE_UINT8(ops, VcxAllocation),
        VMSTATE_END_OF_LIST()
    },
};

static void allocation_save(VcxObject *obj, VcxStream *s)
{
    const VcxAllocation *allocation = container_of(obj, VcxAllocation, obj);

    vcx_save_bytes(s, bytes_of(allocation), span_of(allocation));
}

static void allocation_load(VcxObject *obj, VcxStream *s)
{
    VcxAllocation *allocation = container_of(obj, VcxAllocation, obj);

    if (vcx_allocation_claim(allocation, allocation->offset, allocation->length,
                             vcx_load_errp(s))) {
        vcx_load_bytes(s, bytes_of(allocation), span_of(allocation));
    }
}

const VcxObjectClass vcx_allocation_class = {
    .kind = VCX_KIND_DEVICE_MEMORY,
    .size = sizeof(VcxAllocation),
    .vmsd = &vmstate_allocation,
    .save = allocation_save,
    .load = allocation_load,
};
