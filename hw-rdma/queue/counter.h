/*
 * vcx: counter sets (Q counters), in which QPs count their events
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_QUEUE_COUNTER_H
#define VCX_QUEUE_COUNTER_H

#include "hw/rdma/vcx-ifc.h"
#include "hw/rdma/core/function.h"

typedef struct VcxCounterSet {
    VcxObject obj;
    uint8_t values[IFC_SIZE(query_q_counter_out)];
} VcxCounterSet;

extern const VcxObjectClass vcx_counter_set_class;

#define VCX_COUNTER(name) ((IfcField)IFC_FIELD(query_q_counter_out, name))

static inline void vcx_count(VcxFunction *fn, uint32_t set, IfcField counter)
{
    VcxCounterSet *counters = vcx_find(fn, VCX_KIND_Q_COUNTER, set);

    if (counters) {
        ifc_set(counters->values, counter,
                ifc_get(counters->values, counter) + 1);
    }
}

#endif
