/*
 * vcx: firmware commands for device memory (MEMIC)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/mem/device-memory.h"

/* The driver offers a range of free pages, and we take its start. */
static bool allocate(VcxCommand *cmd)
{
    VcxAllocation *allocation = container_of(cmd->object, VcxAllocation, obj);
    uint64_t start = IFC_GET(alloc_memic_in, cmd->in, range_start_addr);
    uint64_t length = IFC_GET(alloc_memic_in, cmd->in, memic_size);
    Error *err = NULL;

    if (!VCX_CHECK_FIELD(cmd, alloc_memic_in, cmd->in, memic_size, 1,
                         IFC_GET(alloc_memic_in, cmd->in, range_size)) ||
        !VCX_CHECK_FIELD(cmd, alloc_memic_in, cmd->in, log_memic_addr_alignment,
                         0, ctz32(VCX_PAGE_SIZE / VCX_DEVICE_MEMORY_UNIT))) {
        return false;
    }
    IFC_SET(alloc_memic_out, cmd->out, memic_start_addr, start);
    return vcx_allocation_claim(allocation, start - VCX_DEVICE_MEMORY_START,
                                length, &err) ||
           vcx_refuse_with(cmd, VCX_STATUS_NO_RESOURCES, err);
}

bool vcx_cmd_alloc_memic(VcxCommand *cmd)
{
    return vcx_check_feature(cmd, cmd->fn->device_memory, "device memory") &&
           vcx_create(cmd, VCX_KIND_DEVICE_MEMORY, allocate);
}

static VcxAllocation *find_allocation(VcxCommand *cmd, uint64_t start)
{
    uint64_t offset = start - VCX_DEVICE_MEMORY_START;
    VcxAllocation *allocation = vcx_allocation_find(cmd->fn, offset, 1);

    if (!allocation || allocation->offset != offset) {
        vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE, "no allocation of device "
                   "memory starts at 0x%" PRIx64, start);
        return NULL;
    }
    return allocation;
}

bool vcx_cmd_modify_memic(VcxCommand *cmd)
{
    VcxMemoryOp op = IFC_GET(modify_memic_in, cmd->in, memic_operation_type);
    VcxAllocation *allocation;

    if (!vcx_check_feature(cmd, VCX_HAS(cmd->fn, DEVICE_MEMORY_OPS),
                           "operations on device memory") ||
        !vcx_check_range(cmd, "op_mod", cmd->op_mod, 0,
                         MLX5_MODIFY_MEMIC_OP_MOD_DEALLOC) ||
        !vcx_check_range(cmd, "the operation", op, 0, VCX_MEMORY_OP__MAX - 1)) {
        return false;
    }
    allocation = find_allocation(cmd, IFC_GET(modify_memic_in, cmd->in,
                                              memic_start_addr));
    if (!allocation) {
        return false;
    }
    allocation->ops = deposit32(allocation->ops, op, 1,
                                cmd->op_mod == MLX5_MODIFY_MEMIC_OP_MOD_ALLOC);
    IFC_SET(modify_memic_out, cmd->out, memic_operation_addr,
            vcx_memory_op_start(op) + allocation->offset);
    return true;
}

bool vcx_cmd_dealloc_memic(VcxCommand *cmd)
{
    VcxAllocation *allocation =
        find_allocation(cmd, IFC_GET(dealloc_memic_in, cmd->in,
                                     memic_start_addr));

    if (!allocation ||
        !VCX_CHECK_FIELD(cmd, dealloc_memic_in, cmd->in, memic_size,
                         allocation->length, allocation->length)) {
        return false;
    }
    cmd->object = &allocation->obj;
    return vcx_cmd_destroy(cmd);
}
