/*
 * vcx: the checker, which implements the property check=on
 *
 * A hazard is a program bug that a real card usually tolerates.  The checker
 * reports hazards, and provokes them by delaying work and data.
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

/* One PD's budget for long delays; see pace.c. */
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
    /* QPs whose suspected hazard counts once a CQE has been polled. */
    QLIST_HEAD(, VcxWatch) suspects;
    /* Stages that hold data, by the kind of arrival. */
    QLIST_HEAD(, VcxStage) stages[VCX_ARRIVAL__MAX];
    /* In bytes.  These do not count against max-memory. */
    uint64_t posting_memory;
    uint64_t stage_memory;
} VcxChecker;

void vcx_checker_init(VcxChecker *checker, VcxAdapter *adapter);

/* For when all QPs and SRQs are gone. */
void vcx_checker_destroy(VcxChecker *checker);

/* state.c; these come after the objects of all functions */

void vcx_checker_save(VcxChecker *checker, VcxStream *s);
void vcx_checker_load(VcxChecker *checker, VcxStream *s);
/* Drops the staged data, which a reset would write to guest memory. */
void vcx_checker_discard_stages(VcxChecker *checker);

#endif
