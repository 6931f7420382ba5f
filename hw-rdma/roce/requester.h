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
/* Fetched WQEs: twice the window, of which local ones take up none. */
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
    /* The peer owes us an answer for all before it.  It goes back too. */
    uint64_t asked_psn;
    /* Reads and atomics that have been sent and are not complete. */
    unsigned reads;
    /* On its way from a response to the CQE, within one step. */
    uint8_t result[VCX_CQE_ROOM_BEFORE];

    uint8_t retries;
    /* Waits that have run out in a row, and their sum. */
    uint8_t timeouts;
    int64_t silence;
    /* Since the last packet that the peer accepted. */
    uint64_t rnr_naks;
    /* Nothing has been acknowledged since we last went back. */
    bool recovering;
    /* The queue has had a completion with an error. */
    bool has_failed;
    VcxAckWait ack_wait;
    /* Nothing is sent until the timer ends, after an RNR NAK for one. */
    bool paused;
    QEMUTimer pause_timer;

    VcxPageFault page_fault;
} VcxRequester;

/* requester.c */
bool vcx_requester_step(VcxWork *work);

/* direct.c */

/*
 * Places the next packets of a WRITE to a QP of this function, and has them
 * acknowledged, without making them.  Returns false if it cannot.
 */
bool vcx_direct_write(VcxQp *qp, const VcxRequest *request);

/*
 * Carries out and completes the one WQE that an idle QP has been given, if it
 * is such a WRITE of one packet.  That takes neither a request nor a turn.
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

/* Returns false if the packet @psn cannot wait for its page. */
bool vcx_completer_await_page(VcxQp *qp, const VcxRequest *request,
                              uint64_t psn, uint32_t done, const VcxHole *hole,
                              const Error *cause);
void vcx_completer_page_fault_closed(VcxPageFault *fault);

#endif
