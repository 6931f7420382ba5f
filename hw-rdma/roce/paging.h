/*
 * vcx: on-demand paging: reporting page faults and waiting for the driver
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_PAGING_H
#define VCX_ROCE_PAGING_H

#include "qemu/timer.h"
#include "hw/rdma/queue/srq.h"

/* The memory scheme's tokens have 48 bits, all of which must come back. */
#define VCX_MEMORY_TOKEN_HIGH 0x7663

typedef enum VcxPageFaultState {
    VCX_PAGE_FAULT_NONE,
    VCX_PAGE_FAULT_REPORTED,
    /* The driver has answered, and a fault rule holds the answer back. */
    VCX_PAGE_FAULT_DELAYED,
    /* The responder has yet to tell its peer. */
    VCX_PAGE_FAULT_FAILED,
} VcxPageFaultState;

/* A page that the requester, or the responder, waits for. */
typedef struct VcxPageFault VcxPageFault;
struct VcxPageFault {
    VcxQp *qp;
    /* Tells the requester the outcome.  A remote peer retries by itself. */
    void (*closed)(VcxPageFault *fault);
    VcxPageFaultState state;
    VcxPageFaultType type;
    uint32_t token;
    /* Of the packet that needs the page. */
    uint64_t psn;
    char *cause;
    bool unresolved;
    QEMUTimer timer;
};

typedef enum VcxPagingVerdict {
    /* The access has failed for good. */
    VCX_PAGING_REFUSED,
    VCX_PAGING_REPORTED,
    /* The driver's EQ has no room for the event. */
    VCX_PAGING_CROWDED,
} VcxPagingVerdict;

void vcx_page_fault_init(VcxPageFault *fault, VcxQp *qp,
                         void (*closed)(VcxPageFault *fault));
void vcx_page_fault_destroy(VcxPageFault *fault);
void vcx_page_fault_blame(const VcxPageFault *fault, Error **errp);

static inline bool vcx_page_fault_is_open(const VcxPageFault *fault)
{
    return fault->state == VCX_PAGE_FAULT_REPORTED ||
           fault->state == VCX_PAGE_FAULT_DELAYED;
}

/*
 * These three report @hole for the packet @psn, which has @done bytes of the
 * message before it.  The last two return whether the peer is to try again.
 */
VcxPagingVerdict vcx_paging_request(VcxQp *qp, const VcxRequest *request,
                                    uint64_t psn, uint32_t done,
                                    const VcxHole *hole, const Error *cause);
bool vcx_paging_receive(VcxConnection *conn, const VcxSrq *srq, uint32_t done,
                        uint16_t packet_length, const VcxHole *hole,
                        const Error *cause);
bool vcx_paging_remote(VcxConnection *conn, VcxPageFaultType type, uint64_t psn,
                       const VcxSegment *target, uint32_t done,
                       const VcxHole *hole, const Error *cause);

/*
 * Returns whether the responder's page fault blocks the packet @psn.  It does
 * so temporarily, or for good if @errp has been set.
 */
bool vcx_paging_holds_up(VcxConnection *conn, uint64_t psn, Error **errp);

/* Takes the driver's answer, which may come after the QP has moved on. */
void vcx_paging_resume(VcxFunction *fn, uint32_t token, bool unresolved);

void vcx_page_fault_save(const VcxPageFault *fault, VcxStream *s);
void vcx_page_fault_load(VcxPageFault *fault, VcxStream *s);

#endif
