/*
 * vcx: the counter sets that queues report to
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/queue/counter.h"

const VcxObjectClass vcx_counter_set_class = {
    .kind = VCX_KIND_Q_COUNTER,
    .size = sizeof(VcxCounterSet),
};
