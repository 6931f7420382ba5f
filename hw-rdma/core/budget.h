/*
 * vcx: the account of memory whose size the guest chooses
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_BUDGET_H
#define VCX_CORE_BUDGET_H

#include "hw/rdma/core/core.h"

uint64_t vcx_memory_used(const VcxCore *core);
bool vcx_memory_has_room(const VcxCore *core, uint64_t bytes, Error **errp);
bool vcx_memory_take(VcxCore *core, uint64_t bytes, Error **errp);
void vcx_memory_give(VcxCore *core, uint64_t bytes);

#endif
