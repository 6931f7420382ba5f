/*
 * vcx: accounting of guest-controlled allocations against max-memory
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/core/budget.h"

uint64_t vcx_memory_used(const VcxAdapter *adapter)
{
    uint64_t used = adapter->memory;

    VCX_FOREACH_FUNCTION(each, adapter) {
        used += each->objects.size;
    }
    return used;
}

bool vcx_memory_has_room(const VcxAdapter *adapter, uint64_t bytes,
                         Error **errp)
{
    uint64_t left = adapter->settings->quotas.memory - vcx_memory_used(adapter);

    if (bytes > left) {
        error_setg(errp, "it needs %" PRIu64 " bytes of the device's memory, "
                   "and %" PRIu64 " are left", bytes, left);
        return false;
    }
    return true;
}

bool vcx_memory_take(VcxAdapter *adapter, uint64_t bytes, Error **errp)
{
    if (!vcx_memory_has_room(adapter, bytes, errp)) {
        return false;
    }
    adapter->memory += bytes;
    vcx_charge(adapter, bytes);
    return true;
}

void vcx_memory_give(VcxAdapter *adapter, uint64_t bytes)
{
    assert(bytes <= adapter->memory);
    adapter->memory -= bytes;
}
