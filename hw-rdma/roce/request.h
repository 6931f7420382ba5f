/*
 * vcx: requests: the decoded copies of a QP's send work queue entries
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_REQUEST_H
#define VCX_ROCE_REQUEST_H

#include "hw/rdma/mem/umr.h"
#include "hw/rdma/queue/wq.h"
#include "hw/rdma/roce/packet.h"

/* A send WQE between its fetch and its completion. */
struct VcxRequest {
    QTAILQ_ENTRY(VcxRequest) link;
    uint16_t counter;
    uint8_t opcode;
    uint8_t flags;
    /* The whole message as one packet.  A local request has no traits. */
    VcxPacket message;
    VcxPath path;
    VcxSgl sgl;
    uint64_t psn;
    uint64_t end_psn;
    /* Every packet has been sent once, or the local operation is done. */
    bool executed;
    VcxFailure failure;
    /* What it has read is in the requester's result, and not in its buffer. */
    bool has_result;
    VcxFate fate;
    void *observer_data;

    size_t memory;              /* taken for it */
    size_t size;
    const uint8_t *wqe;
    VcxSegment segments[];
};

#define VCX_REQUEST_MEMORY(wqe_size) \
    (sizeof(VcxRequest) + (wqe_size) / VCX_OCTOWORD * sizeof(VcxSegment) + \
     (wqe_size))
#define VCX_MAX_REQUEST_MEMORY \
    (VCX_REQUEST_MEMORY(VCX_MAX_SEND_WQE) + VCX_ALLOCATION_OVERHEAD)

VcxRequest *vcx_request_new(VcxQp *qp, const VcxSendWqe *wqe);
/* Changes nothing but @request, whose message may have @limit bytes. */
VcxSyndrome vcx_request_decode(VcxQp *qp, VcxRequest *request, uint64_t limit,
                               Error **errp);
/* One request is part of the QP's own size, so that a QP can always proceed. */
bool vcx_request_enlist(VcxQp *qp, VcxRequest *request, bool takes_memory,
                        Error **errp);

/* Unless the QP has no request, there must be memory for the largest. */
VcxRequest *vcx_request_fetch(VcxQp *qp);

/*
 * Decodes the next WQE of @sq, a copy of the QP's queue, with no effect on
 * the QP.  A bad one has a failure.  The caller frees it with g_free().
 */
VcxRequest *vcx_request_peek(VcxQp *qp, VcxSendQueue *sq);
const char *vcx_request_name(const VcxRequest *request);
void vcx_request_free(VcxQp *qp, VcxRequest *request);
void vcx_request_fail(VcxQp *qp, VcxRequest *request, VcxFailure failure,
                      const Error *reason);

/* Fails the request as the fault rule that matched it says. */
void vcx_request_fail_on_purpose(VcxQp *qp, VcxRequest *request);

static inline bool vcx_request_reads(const VcxRequest *request)
{
    return request->message.traits & (VCX_PKT_READ | VCX_PKT_ATOMIC);
}

static inline bool vcx_request_has_psn(const VcxRequest *request, uint64_t psn)
{
    return request->psn <= psn && psn < request->end_psn;
}

static inline unsigned vcx_request_fence(const VcxRequest *request)
{
    return FIELD_EX8(request->flags, VCX_CONTROL, FENCE);
}

static inline const VcxControlSeg *vcx_request_control(
    const VcxRequest *request)
{
    return (const VcxControlSeg *)request->wqe;
}

static inline VcxUmr vcx_request_umr(const VcxRequest *request)
{
    return (VcxUmr) { request->wqe, request->size };
}

/* Steps over a segment; one that the WQE lacks reads as zeros. */
const void *vcx_request_segment(const VcxRequest *request, size_t *at,
                                size_t size);
/* Takes the destination from the WQE, and returns its segment. */
const VcxDatagramSeg *vcx_request_address(VcxQp *qp, VcxRequest *request,
                                          size_t *at);

/* request-state.c */

void vcx_request_save(const VcxRequest *request, VcxStream *s);
/* Returns one that is on no list, or NULL. */
VcxRequest *vcx_request_load(VcxQp *qp, VcxStream *s);

#endif
