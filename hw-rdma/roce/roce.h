/*
 * vcx: the RDMA engine's state that all QPs of a function share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_ROCE_H
#define VCX_ROCE_ROCE_H

#include "qemu/timer.h"
#include "hw/rdma/roce/congestion.h"
#include "hw/rdma/roce/timeout.h"

struct VcxRoce {
    VcxFunction *fn;
    VcxPort *port;
    VcxAckClock ack_clock;
    VcxCongestion congestion;

    /* Atomics return their result in the guest's byte order. */
    bool atomics_in_host_order;
    /* Page faults name a key and an address, and not a request. */
    bool faults_by_memory;
    VcxQp *smi;
    VcxQp *gsi;
    GTree *groups;              /* by GID; NULL if there are none */
    unsigned request_count;
    VcxTally umrs;
    uint64_t page_faults;
    /* The number of the newest connection that a DC initiator has opened. */
    uint64_t last_connection;

    /* QPs in error, whose receive queues have to be polled. */
    QLIST_HEAD(, VcxQp) failed_qps;
    QEMUTimer flush_timer;
};

static inline bool vcx_roce_is_infiniband(const VcxRoce *roce)
{
    return vcx_is_infiniband(roce->fn->settings);
}

void vcx_roce_init(VcxRoce *roce, VcxFunction *fn, VcxPort *port);

/* Call after all QPs have been destroyed. */
void vcx_roce_reset(VcxRoce *roce);

/* Flushes the QP's receive queue periodically, until the QP is reset. */
void vcx_roce_poll_failed(VcxRoce *roce, VcxQp *qp);

/* roce-state.c; these come after the QPs */

void vcx_roce_save(VcxRoce *roce, VcxStream *s);
void vcx_roce_load(VcxRoce *roce, const VcxCapacity *capacity, VcxStream *s);

#endif
