/*
 * vcx: device memory: RAM on the adapter, which programs map from its BAR
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_MEM_DEVICE_MEMORY_H
#define VCX_MEM_DEVICE_MEMORY_H

#include "hw/rdma/vcx-regs.h"
#include "hw/rdma/core/function.h"

/* Commands and keys name device memory by its offset in BAR 0. */
#define VCX_DEVICE_MEMORY_START ((uint64_t)VCX_UARS * VCX_PAGE_SIZE)
#define VCX_DEVICE_MEMORY_UNIT  64

/* An access through an alias of the memory performs one of these. */
typedef enum VcxMemoryOp {
    VCX_MEMORY_OP_INCREMENT,
    VCX_MEMORY_OP_TEST_AND_SET,
    VCX_MEMORY_OP__MAX,
} VcxMemoryOp;

/* The aliases follow the memory. */
static inline uint64_t vcx_memory_op_start(VcxMemoryOp op)
{
    return VCX_DEVICE_MEMORY_START + (op + 1) * VCX_DEVICE_MEMORY;
}

/* An allocation.  It takes whole pages, since programs map whole pages. */
typedef struct VcxAllocation {
    VcxObject obj;
    /* From the start of the memory. */
    uint32_t offset;
    uint32_t length;
    uint8_t ops;                /* a bit for each VcxMemoryOp that is mapped */
} VcxAllocation;

extern const VcxObjectClass vcx_allocation_class;

/* Gives @allocation these bytes, as zeros.  Fails if they are not free. */
bool vcx_allocation_claim(VcxAllocation *allocation, uint64_t offset,
                          uint64_t length, Error **errp);

/* Returns the allocation that has all of these bytes, or NULL. */
VcxAllocation *vcx_allocation_find(VcxFunction *fn, uint64_t offset,
                                   uint64_t length);

static inline bool vcx_is_device_memory(const VcxFunction *fn, uint64_t offset,
                                        uint64_t length)
{
    return fn->device_memory && offset <= VCX_DEVICE_MEMORY &&
           length <= VCX_DEVICE_MEMORY - offset;
}

#endif
