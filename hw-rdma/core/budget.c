/*
 * vcx: the account of memory whose size the guest chooses
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/core/budget.h"

uint64_t vcx_memory_used(const VcxCore *core)
{
    return core->memory + core->objects.size;
}

bool vcx_memory_has_room(const VcxCore *core, uint64_t bytes, Error **errp)
{
    uint64_t left = core->quotas.memory - vcx_memory_used(core);

    if (bytes > left) {
        error_setg(errp, "it needs %" PRIu64 " bytes of the device's memory, "
                   "and %" PRIu64 " are left", bytes, left);
        return false;
    }
    return true;
}

bool vcx_memory_take(VcxCore *core, uint64_t bytes, Error **errp)
{
    if (!vcx_memory_has_room(core, bytes, errp)) {
        return false;
    }
    core->memory += bytes;
    vcx_charge(core, bytes);
    return true;
}

void vcx_memory_give(VcxCore *core, uint64_t bytes)
{
    assert(bytes <= core->memory);
    core->memory -= bytes;
}
