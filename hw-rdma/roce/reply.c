/*
 * vcx: the responder's ACKs, NAKs and READ and atomic responses
 *
 * They are queued here, and sent in order of their packet sequence numbers.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/roce/network.h"

#define MAX_REPLIES (1u << VCX_LOG_MAX_READS)

static void schedule(VcxConnection *conn)
{
    vcx_schedule(&conn->work);
}

/* Counts from the oldest that is kept.  One never used is not pending. */
static VcxReply *reply_at(VcxConnection *conn, unsigned age)
{
    return &conn->replies[(conn->reply_count + age) % MAX_REPLIES];
}

static bool is_pending(const VcxReply *reply)
{
    return reply->next_psn != reply->end_psn;
}

static VcxReply *oldest_pending(VcxConnection *conn)
{
    for (unsigned i = 0; conn->may_owe_reply && i < MAX_REPLIES; i++) {
        if (is_pending(reply_at(conn, i))) {
            return reply_at(conn, i);
        }
    }
    conn->may_owe_reply = false;
    return NULL;
}

bool vcx_reply_has_room(VcxConnection *conn)
{
    unsigned outstanding = 0;

    /* The peer may well have had the first answer to a repeated request. */
    for (unsigned i = 0; i < MAX_REPLIES; i++) {
        const VcxReply *reply = reply_at(conn, i);

        outstanding += is_pending(reply) && !reply->repeated;
    }
    return outstanding < BIT(QPC_GET(conn->qp, log_rra_max));
}

void vcx_reply_ack(VcxConnection *conn, uint8_t syndrome, uint64_t psn)
{
    if (conn->qp->transport->is_reliable) {
        conn->ack_due = true;
        conn->ack_syndrome = syndrome;
        conn->ack_psn = psn;
        schedule(conn);
    }
}

void vcx_reply_add(VcxConnection *conn, VcxReply reply)
{
    reply.first_psn = reply.next_psn = conn->expected_psn;
    reply.end_psn = reply.first_psn +
                    vcx_qp_packets(conn->qp, reply.source.length);
    reply.msn = conn->msn + 1;
    reply.starting = true;
    *reply_at(conn, 0) = reply;
    conn->reply_count++;
    conn->may_owe_reply = true;

    /* The answer acknowledges everything before it. */
    conn->ack_due = false;
    schedule(conn);
}

void vcx_reply_repeat(VcxConnection *conn, const VcxPacket *request,
                      uint64_t psn)
{
    bool is_atomic = request->traits & VCX_PKT_ATOMIC;
    uint64_t end_psn = psn + vcx_qp_packets(conn->qp, request->total_length);

    /* A read is done again, from where the peer now says; an atomic is not. */
    for (unsigned i = 0; i < MAX_REPLIES; i++) {
        VcxReply *reply = reply_at(conn, i);

        if (reply->is_atomic == is_atomic && psn >= reply->first_psn &&
            end_psn == reply->end_psn) {
            reply->source = (VcxSegment) {
                request->total_length, request->key, request->address
            };
            reply->next_psn = psn;
            reply->starting = reply->repeated = true;
            conn->may_owe_reply = true;
            schedule(conn);
            return;
        }
    }
}

static VcxPacket response(VcxConnection *conn, unsigned traits, uint64_t psn)
{
    return (VcxPacket) {
        .path = &conn->path,
        .traits = traits,
        .qpn = conn->remote_qpn,
        .psn = vcx_psn_on_wire(psn),
        .syndrome = ROCE_AETH_ACK,
        .msn = conn->msn,
        .source_qpn = conn->qp->obj.number,
        .connection = conn->number,
    };
}

static void send_ack(VcxConnection *conn)
{
    VcxPacket packet = response(conn, VCX_PKT_ACK | VCX_PKT_ONLY,
                                conn->ack_psn);

    packet.syndrome = conn->ack_syndrome;
    conn->ack_due = false;
    vcx_roce_send(conn->qp, &packet);
}

static void cancel_replies(VcxConnection *conn)
{
    memset(conn->replies, 0, sizeof(conn->replies));
}

static void send_atomic_ack(VcxConnection *conn, VcxReply *reply)
{
    VcxPacket packet = response(conn, VCX_PKT_ATOMIC_ACK | VCX_PKT_ONLY,
                                reply->next_psn++);

    packet.msn = reply->msn;
    packet.original = reply->original;
    vcx_roce_send(conn->qp, &packet);
}

/* The peer will ask again for this read's rest, and for all behind it. */
static void put_off_replies(VcxConnection *conn, uint64_t psn)
{
    VcxPacket packet = response(conn, VCX_PKT_ACK | VCX_PKT_ONLY, psn);

    for (unsigned i = 0; i < MAX_REPLIES; i++) {
        reply_at(conn, i)->next_psn = reply_at(conn, i)->end_psn;
    }
    packet.syndrome = vcx_qp_rnr_syndrome(conn->qp);
    vcx_roce_send(conn->qp, &packet);
}

/* Without an error, the page has been asked for already. */
static void break_off_read(VcxConnection *conn, VcxReply *reply,
                           const VcxBuffer *buffer, const Error *err)
{
    VcxQp *qp = conn->qp;
    VcxDenial denial = buffer->denial;
    bool absent = denial == VCX_DENIAL_ABSENT;
    uint64_t psn = reply->next_psn;

    if (reply->repeated && (denial == VCX_DENIAL_DEAD_KEY ||
                            denial == VCX_DENIAL_UNKNOWN_KEY)) {
        /* The peer has probably had the first answer, and said so. */
        vcx_errors_add(qp->obj.fn, 0,
                       "QP 0x%x: a repeated READ is left unanswered: %s",
                       qp->obj.number, error_get_pretty(err));
        reply->next_psn = reply->end_psn;
    } else if ((absent || !err) && qp->state == MLX5_QPC_STATE_ERR) {
        /* A later request has failed the QP, and stays the recorded cause. */
        vcx_reply_ack(conn, ROCE_AETH_NAK_OPERATION, psn);
        cancel_replies(conn);
    } else if (!err ||
               (absent && vcx_paging_remote(conn, VCX_PAGE_FAULT_REMOTE_READ,
                                            psn, &reply->source, 0,
                                            &buffer->hole, err))) {
        put_off_replies(conn, psn);
    } else {
        vcx_responder_refuse(conn, "incoming READ", ROCE_AETH_NAK_ACCESS, psn,
                             vcx_access_failure(VCX_MKEY_ACCESS_REMOTE_READ,
                                                denial ?: VCX_DENIAL_ABSENT),
                             err);
        cancel_replies(conn);
    }
}

static void send_read_response(VcxConnection *conn, VcxReply *reply)
{
    VcxQp *qp = conn->qp;
    VcxDomain domain = vcx_responder_domain(qp, reply->pd);
    VcxSgl sgl = vcx_sgl_of(&reply->source);
    VcxBuffer buffer = { &sgl, &domain, VCX_MKEY_ACCESS_REMOTE_READ };
    VcxPacket packet = response(conn, VCX_PKT_READ_RESPONSE, reply->next_psn);
    QEMU_UNINITIALIZED uint8_t bounce[ROCE_MAX_PAYLOAD];
    Error *err = NULL;
    VcxView view;

    packet.length = MIN(sgl.length, qp->mtu);
    if (vcx_paging_holds_up(conn, reply->next_psn, &err) ||
        !vcx_buffer_view(qp->obj.fn, &buffer, 0, packet.length, bounce, &view,
                         &err)) {
        break_off_read(conn, reply, &buffer, err);
        error_free(err);
        return;
    }

    reply->source.addr += packet.length;
    reply->source.length -= packet.length;
    reply->next_psn++;
    packet.traits |= (reply->starting ? VCX_PKT_FIRST : 0) |
                     (is_pending(reply) ? 0 : VCX_PKT_LAST);
    reply->starting = false;
    packet.msn = reply->msn;
    packet.payload = view.data;
    vcx_roce_send(qp, &packet);
    vcx_view_release(&view);
}

static bool owes_nak(VcxConnection *conn)
{
    return conn->ack_due &&
           conn->ack_syndrome > ROCE_AETH_NAK_SEQUENCE;
}

/* Without a @reply, it is an ACK that is to go. */
static bool may_send(VcxConnection *conn, const VcxReply *reply)
{
    VcxQp *qp = conn->qp;
    VcxPacket like = response(conn, reply ? VCX_PKT_READ_RESPONSE : VCX_PKT_ACK,
                              0);

    return !VCX_ASK(qp->obj.fn, holds, qp, VCX_HOLD_REPLY) &&
           vcx_roce_may_send(qp, &like, &conn->work);
}

bool vcx_reply_step(VcxWork *work)
{
    VcxConnection *conn = container_of(work, VcxConnection, work);
    VcxQp *qp = conn->qp;
    bool failed = qp->state == MLX5_QPC_STATE_ERR;
    VcxReply *reply;

    if (conn->refusal) {
        vcx_receive_abandon(conn);
    }
    /* A failed QP finishes earlier responses only if a NAK must follow them. */
    if (failed && !owes_nak(conn)) {
        cancel_replies(conn);
    }

    reply = oldest_pending(conn);
    if ((!reply && !conn->ack_due) || !may_send(conn, reply)) {
        return failed && !VCX_ASK(qp->obj.fn, holds, qp, VCX_HOLD_FLUSH) &&
               vcx_receive_flush(conn);
    }
    if (!reply) {
        send_ack(conn);
    } else if (reply->is_atomic) {
        send_atomic_ack(conn, reply);
    } else {
        send_read_response(conn, reply);
    }
    return true;
}

void vcx_reply_finish(VcxConnection *conn)
{
    if (conn->ack_due && !oldest_pending(conn)) {
        send_ack(conn);
    }
}
