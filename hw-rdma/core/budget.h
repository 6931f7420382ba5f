/*
 * vcx: accounting of guest-controlled allocations against max-memory
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_BUDGET_H
#define VCX_CORE_BUDGET_H

#include "hw/rdma/core/function.h"

uint64_t vcx_memory_used(const VcxAdapter *adapter);
bool vcx_memory_has_room(const VcxAdapter *adapter, uint64_t bytes,
                         Error **errp);
bool vcx_memory_take(VcxAdapter *adapter, uint64_t bytes, Error **errp);
void vcx_memory_give(VcxAdapter *adapter, uint64_t bytes);

#endif
