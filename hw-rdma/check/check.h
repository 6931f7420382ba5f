/*
 * vcx: the checker, which provokes and reports mistakes that cards let slip
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CHECK_CHECK_H
#define VCX_CHECK_CHECK_H

#include "hw/rdma/roce/qp.h"

#define VCX_MAX_QPS_PER_HAZARD  128
#define VCX_PATIENT_PDS         64

typedef struct VcxHazards {
    unsigned count;
    VcxHazardInfo *found[VCX_HAZARD_ID__MAX * VCX_MAX_QPS_PER_HAZARD];
} VcxHazards;

/* How long one PD's work may still be kept waiting at length. */
typedef struct VcxPatience {
    bool in_use;
    uint32_t pd;
    int64_t left;
    int64_t updated;
} VcxPatience;

typedef struct VcxPace {
    VcxPatience patience[VCX_PATIENT_PDS];
    /* Of VcxWatch, soonest first.  QEMU's timers do not scale to one each. */
    GSequence *sleepers;
    QEMUTimer timer;
} VcxPace;

typedef struct VcxChecker {
    VcxObserver observer;
    VcxAdapter *adapter;
    VcxHazards hazards;
    VcxPace pace;

    QLIST_HEAD(, VcxWatch) watches;
    QLIST_HEAD(, VcxReceiveWatch) srqs;
    /* Those whose suspicion stands or falls with a CQ's consumer index. */
    QLIST_HEAD(, VcxWatch) suspects;
    /* Those that hold data, by what it is for. */
    QLIST_HEAD(, VcxStage) stages[VCX_ARRIVAL__MAX];
    /* Bytes, which are not taken from what the guest may use. */
    uint64_t posting_memory;
    uint64_t stage_memory;
} VcxChecker;

void vcx_checker_init(VcxChecker *checker, VcxAdapter *adapter);

/* For when all QPs and SRQs are gone. */
void vcx_checker_destroy(VcxChecker *checker);

/* state.c; these come after the objects of all functions */

void vcx_checker_save(VcxChecker *checker, VcxStream *s);
void vcx_checker_load(VcxChecker *checker, VcxStream *s);
/* Forgets the data that it keeps back, which a reset would write out. */
void vcx_checker_discard_stages(VcxChecker *checker);

#endif
