/*
 * vcx: fault rules and the points at which they act
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_FAULT_H
#define VCX_CORE_FAULT_H

#include "qapi/qapi-types-rdma.h"

#define VCX_MAX_FAULTS 256

typedef struct VcxFault {
    uint32_t number;
    VcxFaultRule *rule;
    GRand *rand;
    uint64_t matched;
    uint64_t fired;
} VcxFault;

typedef struct VcxFaults {
    GSList *armed;
    uint32_t last_number;
} VcxFaults;

/* Something that is about to happen, as filters see it. */
typedef struct VcxFaultEvent {
    VcxFaultTarget target;
    uint16_t opcode;
    bool free;
    VcxMkeyMode mode;
} VcxFaultEvent;

/* Arms a copy of @rule, which must be valid. */
VcxFault *vcx_faults_add(VcxFaults *faults, const VcxFaultRule *rule,
                         Error **errp);
bool vcx_faults_remove(VcxFaults *faults, uint32_t number, Error **errp);
void vcx_faults_clear(VcxFaults *faults);

/*
 * Counts @event for each rule that it matches, and returns the oldest of
 * them that is due to fire, if any.
 */
const VcxFaultRule *vcx_fault_point(VcxFaults *faults,
                                    const VcxFaultEvent *event);

#endif
