/*
 * vcx: counter sets (Q counters), in which QPs count their events
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/queue/counter.h"

static const VMStateDescription vmstate_counter_set = {
    .name = "vcx/counter-set",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(values, VcxCounterSet),
        VMSTATE_END_OF_LIST()
    },
};

const VcxObjectClass vcx_counter_set_class = {
    .kind = VCX_KIND_Q_COUNTER,
    .size = sizeof(VcxCounterSet),
    .vmsd = &vmstate_counter_set,
};
