/*
 * vcx: completion queues (CQs): writing entries (CQEs) and raising events
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_QUEUE_CQ_H
#define VCX_QUEUE_CQ_H

#include "qemu/timer.h"
#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/core/failure.h"
#include "hw/rdma/mem/mkey.h"
#include "hw/rdma/queue/eq.h"

struct VcxCq {
    VcxObject obj;
    VcxEq *eq;
    VcxRing ring;
    /* The UMEM that the ring is on, or 0. */
    uint32_t ring_umem;
    dma_addr_t record;
    uint32_t uar;
    bool ignore_overrun;
    uint8_t context[IFC_SIZE(cqc)];

    uint8_t status;             /* MLX5_CQC_STATUS_* */
    uint8_t arm_state;          /* MLX5_CQC_ST_* */
    /* Software numbers its arm requests by how many events it has read. */
    uint8_t arm_sequence;
    uint8_t answered_sequence;
    uint32_t producer;
    uint32_t consumer;          /* as last read from the record */
    uint32_t solicited;         /* producer after the last solicited CQE */

    /* Moderation: the last event, and the next if it is being held back. */
    uint32_t producer_at_event;
    int64_t quiet_until;
    QEMUTimer event_timer;
    VcxWork event_work;
};

/* What every completion says about its WQE. */
struct VcxCompletion {
    VcxCqeOpcode opcode;
    VcxFailure failure;
    bool solicited;
    uint32_t queue;
    uint32_t user_index;
    uint32_t byte_count;
    /* Those bytes, if they are to come with the CQE. */
    const void *data;
    uint16_t wqe_counter;
    uint8_t wqe_opcode;
    uint8_t ts_format;          /* MLX5_TIMESTAMP_FORMAT_* */
};

extern const VcxObjectClass vcx_cq_class;

/* The most data that can come with a CQE. */
static inline size_t vcx_cq_room(const VcxCq *cq)
{
    return BIT(cq->ring.log_stride) > sizeof(VcxCqe) ? VCX_CQE_ROOM_BEFORE
                                                     : VCX_CQE_ROOM_WITHIN;
}

/*
 * Writes a CQE, with the fields for the kind of traffic from @details if
 * that is not NULL.  A failure turns the opcode into the matching error.
 * Fails if the CQ has overrun or its memory cannot be written.
 */
bool vcx_cq_post(VcxCq *cq, const VcxCompletion *completion,
                 const VcxCqe *details);

/* Writes a CQE that completes nothing.  The CQ fails in the same way. */
void vcx_cq_post_mismatch(VcxCq *cq, uint32_t qpn, const VcxMismatch *mismatch);

/* Makes the CQ overrun, because fault rule number @rule has fired. */
void vcx_cq_overrun(VcxCq *cq, uint32_t rule);

void vcx_cq_arm(VcxFunction *fn, uint32_t uar, uint32_t number, uint32_t value);

/* Moves the CQ to @ring, which it takes over if it succeeds. */
bool vcx_cq_resize(VcxCq *cq, VcxRing *ring, Error **errp);

#endif
