/*
 * vcx: matching events against fault rules
 *
 * The device calls vcx_fault_point() wherever a rule can make something fail.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_FAULT_H
#define VCX_CORE_FAULT_H

#include "qapi/qapi-types-rdma.h"
#include "hw/rdma/core/stream.h"

#define VCX_MAX_FAULTS 256
#define VCX_MAX_FAULT_RUNS 65536

/* The kind of event that a function, link, page or block rule has matched. */
typedef enum VcxOccasion {
    VCX_OCCASION_NONE,
    VCX_OCCASION_BEING_ADDED,
    VCX_OCCASION_FRAME,
    VCX_OCCASION_COMMAND_DOORBELL,
    VCX_OCCASION_QP_DOORBELL,
    VCX_OCCASION_PAGE_FAULT,
    VCX_OCCASION_BLOCK,
    VCX_OCCASION__MAX,
} VcxOccasion;

/* An event that is about to happen, with the fields that rules filter by. */
typedef struct VcxFaultEvent {
    VcxFaultTarget target;
    uint32_t function;          /* its ID */
    uint16_t opcode;
    VcxWqeKind wqe;
    VcxDirection direction;
    uint32_t qp;                /* 0 if none is concerned */
    bool free;
    VcxMkeyMode mode;
    /* The WQE's counter, the CQ's number or the packet's length. */
    uint32_t detail;
    VcxOccasion occasion;
} VcxFaultEvent;

typedef struct VcxFault {
    uint32_t number;
    VcxFaultRule *rule;
    GRand *rand;
    uint64_t draws;
    uint64_t matched;
    uint64_t fired;
    VcxFaultEvent last_hit;
    /* The matches in order, as VcxFaultRun. */
    GArray *runs;
    bool run_is_open;
} VcxFault;

typedef struct VcxFaults {
    GSList *armed;
    uint32_t last_number;
    uint32_t node;
    uint32_t vfs;
} VcxFaults;

/* What the rules do to an event.  All zeros if no rule fires. */
typedef struct VcxFate {
    uint32_t rule;
    int64_t delay;
    bool dropped;
    bool duplicated;
    bool reordered;
    bool corrupted;
    bool marked;
    bool fails;
    uint8_t status;             /* 0 for the natural one */
    bool has_syndrome;
    uint32_t syndrome;
} VcxFate;

extern const VMStateDescription vmstate_vcx_fate;

/* Arms a copy of @rule, which must be valid. */
VcxFault *vcx_faults_add(VcxFaults *faults, const VcxFaultRule *rule,
                         Error **errp);
VcxFault *vcx_faults_find(VcxFaults *faults, uint32_t number, Error **errp);
bool vcx_faults_remove(VcxFaults *faults, uint32_t number, Error **errp);
void vcx_faults_clear(VcxFaults *faults);

bool vcx_faults_target(const VcxFaults *faults, VcxFaultTarget target);

/* Whether a rule can still delay or reorder such packets. */
bool vcx_faults_may_hold(const VcxFaults *faults, const VcxFaultEvent *event);

/* Advances a new rule's random generator by @draws values. */
void vcx_fault_wind_on(VcxFault *fault, uint64_t draws);

/* Like vcx_fault_point(), for @fault alone. */
VcxFate vcx_fault_offer(VcxFaults *faults, VcxFault *fault,
                        const VcxFaultEvent *event);

VcxFate vcx_faults_offer(VcxFaults *faults, const VcxFaultEvent *event);

#endif
