/*
 * vcx: a QP's sending side, which the requester and the completer share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_REQUESTER_H
#define VCX_ROCE_REQUESTER_H

#include "hw/rdma/roce/paging.h"
#include "hw/rdma/roce/psn.h"
#include "hw/rdma/roce/request.h"
#include "hw/rdma/roce/timeout.h"

#define VCX_RNR_RETRY_FOREVER 7
/* The most fetched WQEs: twice the window, as UMRs and NOPs use no packets. */
#define VCX_MAX_REQUESTS 256

typedef struct VcxRequester {
    VcxWork work;
    QTAILQ_HEAD(, VcxRequest) requests;
    unsigned request_count;
    /* The request to transmit next; NULL if that has yet to be fetched. */
    VcxRequest *current;

    uint64_t unacked_psn;
    uint64_t next_psn;          /* goes back for a retransmission */
    uint64_t unsent_psn;        /* does not */
    /* We have asked for an ACK of all PSNs below this.  A retry rewinds it. */
    uint64_t asked_psn;
    /* Reads and atomics that have been sent and are not complete. */
    unsigned reads;
    /* On its way from a response to the CQE, within one step. */
    uint8_t result[VCX_CQE_ROOM_BEFORE];

    uint8_t retries;
    /* Waits that have run out in a row, and their sum. */
    uint8_t timeouts;
    int64_t silence;
    /* RNR NAKs since the peer last accepted a packet. */
    uint64_t rnr_naks;
    /* A retransmission has started, and nothing was acknowledged since. */
    bool recovering;
    /* The queue has had a completion with an error. */
    bool has_failed;
    VcxAckWait ack_wait;
    /* Nothing is sent until the timer fires, for example after an RNR NAK. */
    bool paused;
    QEMUTimer pause_timer;

    VcxPageFault page_fault;

    /* It takes memcpy requests, and has done so much of the current one. */
    bool may_copy;
    uint32_t copied;
    /* After a wrong signature it starts nothing, until software resumes it. */
    bool is_draining;

    /* For DC: the rest of its connection's address. */
    uint64_t access_key;
    uint16_t stream;
    /* The streams whose requests are flushed. */
    uint8_t failed_count;
    uint16_t failed_streams[1 << VCX_LOG_MAX_FAILED_STREAMS];
} VcxRequester;

/* requester.c */
bool vcx_requester_step(VcxWork *work);

/* local.c */

/*
 * Carries out a request that sends no packet, or its next part.  Returns
 * whether it is done and has not failed.
 */
bool vcx_local_execute(VcxQp *qp, VcxRequest *request);

/* mismatch.c; these two are for VcxDomain */

void vcx_report_to_requester(VcxFunction *fn, uint32_t qpn,
                             const VcxMismatch *mismatch);
void vcx_report_to_responder(VcxFunction *fn, uint32_t qpn,
                             const VcxMismatch *mismatch);

/* Moves a draining QP on.  Returns whether the requester has nothing to do. */
bool vcx_requester_drain(VcxQp *qp);

/* direct.c */

/*
 * Copies the next part of a WRITE to a QP of this function and marks it
 * acknowledged, without building packets.  Returns false if it cannot.
 */
bool vcx_direct_write(VcxQp *qp, const VcxRequest *request);

/*
 * If an idle QP has one new WQE, and that is a local WRITE of one packet,
 * executes and completes it at once, without a VcxRequest or the scheduler.
 */
bool vcx_direct_doorbell(VcxQp *qp);

/* completer.c */
void vcx_completer_receive(VcxQp *qp, const VcxPacket *packet);

/* Completes the oldest request if its outcome is known. */
bool vcx_completer_retire(VcxQp *qp);

/* Starts the wait for an answer, if one is owed and no wait is running. */
void vcx_completer_expect_ack(VcxQp *qp);
void vcx_completer_pause(VcxQp *qp, int64_t delay);

void vcx_completer_time_is_up(VcxQp *qp);
/* Expects no more answers to the packets that have been sent. */
void vcx_completer_write_off(VcxQp *qp);

/* Returns false if the packet @psn cannot wait for its page. */
bool vcx_completer_await_page(VcxQp *qp, const VcxRequest *request,
                              uint64_t psn, uint32_t done, const VcxHole *hole,
                              const Error *cause);
void vcx_completer_page_fault_closed(VcxPageFault *fault);

#endif
