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
    VcxDirection direction;
    uint32_t qp;
    bool free;
    VcxMkeyMode mode;
} VcxFaultEvent;

/* What becomes of an event.  All zeros if no rule fires. */
typedef struct VcxFate {
    int64_t delay;
    bool dropped;
    bool duplicated;
    bool reordered;
    bool corrupted;
    bool fails;
    uint8_t status;             /* 0 for the natural one */
    uint32_t syndrome;
} VcxFate;

/* Arms a copy of @rule, which must be valid. */
VcxFault *vcx_faults_add(VcxFaults *faults, const VcxFaultRule *rule,
                         Error **errp);
bool vcx_faults_remove(VcxFaults *faults, uint32_t number, Error **errp);
void vcx_faults_clear(VcxFaults *faults);

bool vcx_faults_target(const VcxFaults *faults, VcxFaultTarget target);

/* Counts a match for @fault alone, and says whether it fires. */
bool vcx_fault_fires(VcxFault *fault);

/*
 * Counts @event for each rule that it matches.  The oldest of them that is
 * due to fire decides its fate.
 */
VcxFate vcx_fault_point(VcxFaults *faults, const VcxFaultEvent *event);

#endif
