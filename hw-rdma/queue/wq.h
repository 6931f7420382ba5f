/*
 * vcx: fetching work queue entries (WQEs) from send and receive queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_QUEUE_WQ_H
#define VCX_QUEUE_WQ_H

#include "hw/rdma/mem/sgl.h"
#include "hw/rdma/queue/ring.h"

typedef struct VcxSendQueue {
    VcxRing ring;
    dma_addr_t record;
    uint32_t uar;
    /* Each doorbell says how much is posted, and the record is not read. */
    bool ignores_record;
    /* Both count blocks. */
    uint16_t posted;
    uint16_t fetched;
} VcxSendQueue;

/* Our copy of a send WQE. */
typedef struct VcxSendWqe {
    uint16_t counter;
    size_t size;
    union {
        VcxControlSeg control;
        uint8_t bytes[VCX_MAX_SEND_WQE];
    };
} VcxSendWqe;

typedef struct VcxRecvQueue {
    VcxRing ring;
    dma_addr_t record;
    /* Most SRQs' WQEs name their successors; others follow in turn. */
    bool linked;
    /* An octoword, with that link or a signature, precedes the list. */
    bool has_header;
    uint16_t posted;
    uint16_t taken;
    uint16_t head;
} VcxRecvQueue;

typedef struct VcxRecvWqe {
    uint16_t counter;
    uint16_t next;
    VcxSgl sgl;
    VcxSegment segments[VCX_MAX_RECV_WQE / sizeof(VcxDataSeg)];
} VcxRecvWqe;

/* Learns from the doorbell record how much has been posted. */
bool vcx_sq_refresh(VcxFunction *fn, VcxSendQueue *sq, Error **errp);

/* The same from a doorbell.  One that a later one has overtaken is ignored. */
bool vcx_sq_advance(VcxSendQueue *sq, uint16_t posted, Error **errp);

static inline bool vcx_sq_is_empty(const VcxSendQueue *sq)
{
    return sq->posted == sq->fetched;
}

/*
 * Takes the next WQE of queue @number, which must not be empty.  If that
 * WQE is malformed, the queue still moves on and @wqe has its counter and
 * control segment, so that it can be completed with an error.
 */
bool vcx_sq_fetch(VcxSendQueue *sq, uint32_t number, VcxSendWqe *wqe,
                  Error **errp);

/* The same without a trace event, to look ahead.  Only sq->fetched moves. */
bool vcx_sq_read(VcxSendQueue *sq, uint32_t number, VcxSendWqe *wqe,
                 Error **errp);
void vcx_sq_reset(VcxSendQueue *sq);

/*
 * Reads the doorbell record and returns the number of unused WQEs, or -1.
 * Posting a receive causes no MMIO, so there is no other way to know.
 */
int vcx_rq_refresh(VcxFunction *fn, VcxRecvQueue *rq, Error **errp);

/* Copies the next WQE.  Returns 1, 0 if there is none, or -1. */
int vcx_rq_peek(VcxFunction *fn, VcxRecvQueue *rq, VcxRecvWqe *wqe,
                Error **errp);
void vcx_rq_pop(VcxRecvQueue *rq, const VcxRecvWqe *wqe);
void vcx_rq_reset(VcxRecvQueue *rq);

/* These hold only the driver's and the device's positions in the queue. */
extern const VMStateDescription vmstate_vcx_sq, vmstate_vcx_rq;

/* The caller restores whatever comes from the queue's context. */
void vcx_sq_save(const VcxSendQueue *sq, VcxStream *s);
void vcx_sq_load(VcxFunction *fn, VcxSendQueue *sq, VcxStream *s);
void vcx_rq_save(const VcxRecvQueue *rq, VcxStream *s);
void vcx_rq_load(VcxFunction *fn, VcxRecvQueue *rq, VcxStream *s);

extern const VMStateDescription vmstate_vcx_segment;

/* These are for a receive's list, which has no inline data. */
void vcx_scatter_list_save(const VcxSgl *sgl, VcxStream *s);
void vcx_scatter_list_load(VcxRecvWqe *wqe, VcxStream *s);

#endif
