/*
 * vcx: a connection: a peer's address and the responder's state for it
 *
 * Each QP has one connection.  That of a datagram QP has no fixed peer, and
 * serves any sender.  A DC target has a further one for each initiator.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_CONNECTION_H
#define VCX_ROCE_CONNECTION_H

#include "hw/rdma/roce/packet.h"
#include "hw/rdma/roce/paging.h"

/* A read or atomic, kept so that a duplicate can be answered too. */
typedef struct VcxReply {
    bool is_atomic;
    uint64_t original;
    uint32_t pd;
    VcxSegment source;          /* what is left to send */
    uint32_t msn;

    uint64_t first_psn;
    uint64_t next_psn;          /* end_psn once it is answered */
    uint64_t end_psn;
    bool starting;
    bool repeated;
} VcxReply;

struct VcxConnection {
    VcxQp *qp;
    QTAILQ_ENTRY(VcxConnection) link;
    VcxPath path;
    uint32_t remote_qpn;

    /* For DC: which of the initiator's connections this is. */
    uint64_t number;
    /* At a target: when the initiator last sent, and the NAK that ended it. */
    int64_t last_heard;
    uint8_t refusal;

    /* Sends the replies, and flushes the receive queue. */
    VcxWork work;
    uint64_t expected_psn;
    uint32_t msn;
    bool established;

    /* The message in progress: VCX_PKT_SEND, VCX_PKT_WRITE or 0. */
    unsigned receiving;
    uint64_t received;
    VcxSegment target;

    bool has_wqe;
    /* The peer got an RNR NAK because no receive was posted. */
    bool lacks_receive;
    VcxRecvWqe wqe;
    /* Where an XRC message's WQE came from; held meanwhile. */
    VcxSrq *xrc_srq;

    VcxReply replies[1 << VCX_LOG_MAX_READS];
    unsigned reply_count;       /* ever made; indexes a ring */
    bool may_owe_reply;         /* or else the ring need not be searched */

    bool ack_due;
    uint8_t ack_syndrome;
    uint64_t ack_psn;
    /* A NAK was sent; later packets are dropped until the peer resends. */
    bool awaiting_resend;

    VcxPageFault page_fault;
};

/* connection.c */

/* Makes it the last of @qp's connections. */
void vcx_connection_init(VcxConnection *conn, VcxQp *qp);
/* Takes it from its QP.  A receive that it has taken is not completed. */
void vcx_connection_destroy(VcxConnection *conn);
void vcx_connection_choose_lane(VcxConnection *conn);

/* receive.c */

/* Returns 1, 0 if there is no WQE, or -1. */
int vcx_receive_take(VcxConnection *conn, VcxSrq *srq, Error **errp);
void vcx_receive_complete(VcxConnection *conn, VcxCompletion completion,
                          const VcxCqe *details);
void vcx_receive_fail(VcxConnection *conn, VcxFailure failure);
/* Completes one receive WQE as flushed, if there is any. */
bool vcx_receive_flush(VcxConnection *conn);
/* Gives back the receive WQE, if any, of a message whose rest will not come. */
void vcx_receive_abandon(VcxConnection *conn);

/* responder.c */

void vcx_responder_receive(VcxConnection *conn, const VcxPacket *packet);

/*
 * Ends the current message with an error that concerns no receive WQE.  It is
 * an access violation if there is a @failure to record.
 */
void vcx_responder_refuse(VcxConnection *conn, const char *role, uint8_t nak,
                          uint64_t psn, VcxFailure failure,
                          const Error *reason);

/* sequence.c; both return whether the packet is the one to carry out next */

bool vcx_sequence_reliably(VcxConnection *conn, const VcxPacket *packet);
bool vcx_sequence_unreliably(VcxConnection *conn, const VcxPacket *packet);

/* reply.c */

bool vcx_reply_step(VcxWork *work);
void vcx_reply_ack(VcxConnection *conn, uint8_t syndrome, uint64_t psn);
bool vcx_reply_has_room(VcxConnection *conn);
/* Queues the answer to the read or atomic at the expected PSN. */
void vcx_reply_add(VcxConnection *conn, VcxReply reply);
void vcx_reply_repeat(VcxConnection *conn, const VcxPacket *request,
                      uint64_t psn);
/* Sends an acknowledgement that is due now, before the QP goes away. */
void vcx_reply_finish(VcxConnection *conn);

/* connection-state.c */

void vcx_connection_save(VcxConnection *conn, VcxStream *s);
void vcx_connection_load(VcxConnection *conn, VcxStream *s);
/* For DC, where the peer is no part of the QP's context. */
extern const VMStateDescription vmstate_vcx_dc_peer;

#endif
