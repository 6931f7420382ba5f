/*
 * vcx: queue pairs (QPs)
 *
 * A QP has three roles.  The requester turns send WQEs into packets, the
 * completer retires them as responses come in, and the responder serves a
 * peer's requests.  No packet is sent while one is being received, so
 * loopback does not recurse.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_QP_H
#define VCX_ROCE_QP_H

#include "hw/rdma/queue/counter.h"
#include "hw/rdma/roce/connection.h"
#include "hw/rdma/roce/requester.h"
#include "hw/rdma/roce/roce.h"
#include "hw/rdma/roce/transport.h"

typedef struct VcxDcTarget VcxDcTarget;

struct VcxQp {
    VcxObject obj;
    VcxRoce *roce;
    uint8_t context[IFC_SIZE(qpc)];

    /* Decoded from the context. */
    const VcxTransport *transport;
    VcxDomain domain;
    uint32_t mtu;

    uint8_t state;              /* MLX5_QPC_STATE_* */
    VcxCq *send_cq;
    VcxCq *recv_cq;
    VcxSrq *srq;
    bool has_sq;
    bool has_rq;
    VcxSendQueue sq;
    VcxRecvQueue rq;

    VcxRequester requester;
    VcxConnection connection;
    /* What its GID index stood for when it was connected, if it was. */
    VcxGid source;
    /* That one, and then those of a DC target. */
    QTAILQ_HEAD(, VcxConnection) connections;
    VcxDcTarget *target;
    /* The latest of any of them, or NULL. */
    VcxPageFault *responder_fault;
    /* The receive queue has had a completion with an error. */
    bool rq_has_failed;
    QLIST_ENTRY(VcxQp) failed_link;
    /* The reason for its last error, and whether a peer's request caused it. */
    char *error;
    bool refused_peer;
    VcxFailure first_failure;
    void *observer_data;
};

#define QPC_GET(qp, field) IFC_GET(qpc, (qp)->context, field)

/* A DC initiator names a dummy SRQ.  So does an XRC QP, whose peer chooses. */
static inline bool vcx_qp_receives(const VcxQp *qp)
{
    return QPC_GET(qp, rq_type) != VCX_RQ_TYPE_NONE &&
           !qp->transport->choose_srq && !qp->transport->only_sends;
}

static inline bool vcx_qp_uses_srq(const VcxQp *qp)
{
    return vcx_qp_receives(qp) && QPC_GET(qp, rq_type) == VCX_RQ_TYPE_SRQ;
}

/* Whether @len bytes go in the CQE instead of their buffer, if @asked. */
static inline bool vcx_fits_in_cqe(const VcxCq *cq, uint64_t len, bool asked,
                                   bool asked_for_more)
{
    return asked && len &&
           len <= (asked_for_more ? vcx_cq_room(cq) : VCX_CQE_ROOM_WITHIN);
}

/* For QPs with a path MTU only. */
static inline uint64_t vcx_qp_longest_message(const VcxQp *qp)
{
    return MIN(BIT_ULL(QPC_GET(qp, log_msg_max)),
               qp->obj.fn->settings->quotas.message);
}

static inline uint64_t vcx_qp_packets(const VcxQp *qp, uint64_t length)
{
    return length <= qp->mtu ? 1 : DIV_ROUND_UP(length, qp->mtu);
}

/* The syndrome of an RNR NAK, which says how long the peer is to wait. */
static inline uint8_t vcx_qp_rnr_syndrome(const VcxQp *qp)
{
    return ROCE_AETH_RNR | QPC_GET(qp, min_rnr_nak);
}

static inline void vcx_qp_count(VcxQp *qp, IfcField counter)
{
    vcx_count(qp->obj.fn, QPC_GET(qp, counter_set_id), counter);
}

static inline void vcx_qp_drop(VcxQp *qp, VcxDropCause cause)
{
    vcx_drop(qp->obj.fn, VCX_DIRECTION_RX, cause);
}

static inline bool vcx_responder_is_paging(const VcxQp *qp)
{
    return qp->responder_fault && vcx_page_fault_is_open(qp->responder_fault);
}

/* Who accesses memory for a peer, with a key of @pd. */
static inline VcxDomain vcx_responder_domain(const VcxQp *qp, uint32_t pd)
{
    return (VcxDomain) { pd, qp->obj.number, vcx_report_to_responder };
}

/* qp.c */
extern const VcxObjectClass vcx_qp_class;
/* Fails if @qpc names a transport that we lack. */
bool vcx_qp_set_up(VcxQp *qp, const uint8_t *qpc);

void vcx_qp_decode_context(VcxQp *qp);
/* Applies a changed context, and moves the QP to @state. */
void vcx_qp_set_state(VcxQp *qp, uint8_t state);
/* Fills in a context as QUERY_QP gives it. */
void vcx_qp_query(const VcxQp *qp, uint8_t *qpc);
void vcx_qp_doorbell(VcxQp *qp);
/* For a QP without a doorbell record, to which @posted blocks are posted. */
void vcx_qp_doorbell_at(VcxQp *qp, uint16_t posted);

/* Moves the QP to the error state or to RESET, as software has asked. */
void vcx_qp_shut_down(VcxQp *qp, uint8_t state);

/* Moves the QP to the error state and tells the driver by @event. */
void vcx_qp_abort(VcxQp *qp, uint8_t event);
void vcx_qp_log(VcxQp *qp, const char *role, const Error *reason);

/* Keeps @failure for QUERY_QP, unless an earlier one is kept. */
void vcx_qp_record(VcxQp *qp, VcxFailure failure);

/* Describes the next flush of one of the QP's queues. */
VcxFailure vcx_qp_flush_failure(const VcxQp *qp, bool queue_has_failed);

/* completion.c */

/* Posts a CQE; the QP fails if the CQ has. */
void vcx_qp_complete(VcxQp *qp, VcxCq *cq, VcxCompletion *completion,
                     const VcxCqe *details);

/* admission.c */

/* The GID from which @qp sends along @path, or NULL if the port has lost it. */
const VcxGid *vcx_qp_source(const VcxQp *qp, const VcxPath *path);

/* Checks that the packet went to the GID which the QP's context names. */
bool vcx_qp_is_addressed(const VcxQp *qp, const VcxPacket *packet,
                         Error **errp);

/* Returns NULL, having said why, if @qp is NULL or does not take the packet. */
VcxConnection *vcx_qp_admit(VcxRoce *roce, VcxQp *qp, const VcxPacket *packet);

/* qp-state.c */

void vcx_qp_save(VcxObject *obj, VcxStream *s);
void vcx_qp_load(VcxObject *obj, VcxStream *s);

/* describe.c */
void *vcx_qp_describe(const VcxObject *obj);

/* wait.c */
/* Returns NULL if the QP waits for nothing. */
VcxQpWait *vcx_qp_describe_wait(const VcxQp *qp, bool has_receives);

#endif
