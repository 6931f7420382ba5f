/*
 * vcx: what the responder sends back, in PSN order
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/roce/qp.h"

#define MAX_REPLIES (1u << VCX_LOG_MAX_READS)

static void schedule(VcxQp *qp)
{
    vcx_schedule(&qp->responder.work);
}

/* Counts from the oldest that is kept.  One never used is not pending. */
static VcxReply *reply_at(VcxQp *qp, unsigned age)
{
    VcxResponder *responder = &qp->responder;

    return &responder->replies[(responder->reply_count + age) % MAX_REPLIES];
}

static bool is_pending(const VcxReply *reply)
{
    return reply->next_psn != reply->end_psn;
}

static VcxReply *oldest_pending(VcxQp *qp)
{
    for (unsigned i = 0; qp->responder.may_owe_reply && i < MAX_REPLIES; i++) {
        if (is_pending(reply_at(qp, i))) {
            return reply_at(qp, i);
        }
    }
    qp->responder.may_owe_reply = false;
    return NULL;
}

bool vcx_reply_has_room(VcxQp *qp)
{
    unsigned outstanding = 0;

    /* The peer may well have had the first answer to a repeated request. */
    for (unsigned i = 0; i < MAX_REPLIES; i++) {
        const VcxReply *reply = reply_at(qp, i);

        outstanding += is_pending(reply) && !reply->repeated;
    }
    return outstanding < BIT(QPC_GET(qp, log_rra_max));
}

void vcx_reply_ack(VcxQp *qp, uint8_t syndrome, uint64_t psn)
{
    VcxResponder *responder = &qp->responder;

    if (vcx_qp_is_reliable(qp)) {
        responder->ack_due = true;
        responder->ack_syndrome = syndrome;
        responder->ack_psn = psn;
        schedule(qp);
    }
}

void vcx_reply_add(VcxQp *qp, VcxReply reply)
{
    VcxResponder *responder = &qp->responder;

    reply.first_psn = reply.next_psn = responder->expected_psn;
    reply.end_psn = reply.first_psn + vcx_qp_packets(qp, reply.source.length);
    reply.msn = responder->msn + 1;
    reply.starting = true;
    *reply_at(qp, 0) = reply;
    responder->reply_count++;
    responder->may_owe_reply = true;

    /* The answer acknowledges everything before it. */
    responder->ack_due = false;
    schedule(qp);
}

void vcx_reply_repeat(VcxQp *qp, const VcxPacket *request, uint64_t psn)
{
    bool is_atomic = request->traits & VCX_PKT_ATOMIC;
    uint64_t end_psn = psn + vcx_qp_packets(qp, request->total_length);

    /* A read is done again, from where the peer now says; an atomic is not. */
    for (unsigned i = 0; i < MAX_REPLIES; i++) {
        VcxReply *reply = reply_at(qp, i);

        if (reply->is_atomic == is_atomic && psn >= reply->first_psn &&
            end_psn == reply->end_psn) {
            reply->source = (VcxSegment) {
                request->total_length, request->key, request->address
            };
            reply->next_psn = psn;
            reply->starting = reply->repeated = true;
            qp->responder.may_owe_reply = true;
            schedule(qp);
            return;
        }
    }
}

static VcxPacket response(VcxQp *qp, unsigned traits, uint64_t psn)
{
    return (VcxPacket) {
        .path = &qp->path,
        .traits = traits,
        .qpn = QPC_GET(qp, remote_qpn),
        .psn = vcx_psn_on_wire(psn),
        .syndrome = ROCE_AETH_ACK,
        .msn = qp->responder.msn,
    };
}

static void send_ack(VcxQp *qp)
{
    VcxResponder *responder = &qp->responder;
    VcxPacket packet = response(qp, VCX_PKT_ACK | VCX_PKT_ONLY,
                                responder->ack_psn);

    packet.syndrome = responder->ack_syndrome;
    responder->ack_due = false;
    vcx_roce_send(qp, &packet);
}

static void cancel_replies(VcxQp *qp)
{
    memset(qp->responder.replies, 0, sizeof(qp->responder.replies));
}

static void send_atomic_ack(VcxQp *qp, VcxReply *reply)
{
    VcxPacket packet = response(qp, VCX_PKT_ATOMIC_ACK | VCX_PKT_ONLY,
                                reply->next_psn++);

    packet.msn = reply->msn;
    packet.original = reply->original;
    vcx_roce_send(qp, &packet);
}

/* The peer will ask again for this read's rest, and for all behind it. */
static void put_off_replies(VcxQp *qp, uint64_t psn)
{
    VcxPacket packet = response(qp, VCX_PKT_ACK | VCX_PKT_ONLY, psn);

    for (unsigned i = 0; i < MAX_REPLIES; i++) {
        reply_at(qp, i)->next_psn = reply_at(qp, i)->end_psn;
    }
    packet.syndrome = ROCE_AETH_RNR | QPC_GET(qp, min_rnr_nak);
    vcx_roce_send(qp, &packet);
}

/* Without an error, the page has been asked for already. */
static void break_off_read(VcxQp *qp, VcxReply *reply, VcxDenial denial,
                           const Error *err)
{
    bool absent = denial == VCX_DENIAL_ABSENT;
    uint64_t psn = reply->next_psn;

    if (reply->repeated && (denial == VCX_DENIAL_DEAD_KEY ||
                            denial == VCX_DENIAL_UNKNOWN_KEY)) {
        /* The peer has probably had the first answer, and said so. */
        vcx_errors_add(&qp->obj.fn->adapter->errors, 0,
                       "QP 0x%x: a repeated READ is left unanswered: %s",
                       qp->obj.number, error_get_pretty(err));
        reply->next_psn = reply->end_psn;
    } else if ((absent || !err) && qp->state == MLX5_QPC_STATE_ERR) {
        /* A later request has failed the QP, and keeps the blame. */
        vcx_reply_ack(qp, ROCE_AETH_NAK_OPERATION, psn);
        cancel_replies(qp);
    } else if (!err ||
               (absent && vcx_paging_remote(qp, VCX_PAGE_FAULT_REMOTE_READ, psn,
                                            &reply->source, 0, err))) {
        put_off_replies(qp, psn);
    } else {
        vcx_responder_refuse(qp, "incoming READ", ROCE_AETH_NAK_ACCESS, psn,
                             vcx_access_failure(VCX_MKEY_ACCESS_REMOTE_READ,
                                                denial ?: VCX_DENIAL_ABSENT),
                             err);
        cancel_replies(qp);
    }
}

static void send_read_response(VcxQp *qp, VcxReply *reply)
{
    VcxDomain domain = { reply->pd, qp->domain.qpn };
    VcxSgl sgl = vcx_sgl_of(&reply->source);
    VcxBuffer buffer = { &sgl, &domain, VCX_MKEY_ACCESS_REMOTE_READ };
    VcxPacket packet = response(qp, VCX_PKT_READ_RESPONSE, reply->next_psn);
    QEMU_UNINITIALIZED uint8_t bounce[ROCE_MAX_PAYLOAD];
    Error *err = NULL;
    VcxView view;

    packet.length = MIN(sgl.length, qp->mtu);
    if (vcx_paging_holds_up(qp, reply->next_psn, &err) ||
        !vcx_buffer_view(qp->obj.fn, &buffer, 0, packet.length, bounce, &view,
                         &err)) {
        break_off_read(qp, reply, buffer.denial, err);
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

static bool owes_nak(VcxQp *qp)
{
    return qp->responder.ack_due &&
           qp->responder.ack_syndrome > ROCE_AETH_NAK_SEQUENCE;
}

/* Without a @reply, it is an ACK that is to go. */
static bool may_send(VcxQp *qp, const VcxReply *reply)
{
    VcxPacket like = response(qp, reply ? VCX_PKT_READ_RESPONSE : VCX_PKT_ACK,
                              0);

    return !VCX_ASK(qp->obj.fn, holds, qp, VCX_HOLD_REPLY) &&
           vcx_roce_may_send(qp, &like, &qp->responder.work);
}

bool vcx_reply_step(VcxWork *work)
{
    VcxQp *qp = container_of(work, VcxQp, responder.work);
    bool failed = qp->state == MLX5_QPC_STATE_ERR;
    VcxReply *reply;

    /* A failed QP reads on only so that its NAK can come in its turn. */
    if (failed && !owes_nak(qp)) {
        cancel_replies(qp);
    }

    reply = oldest_pending(qp);
    if ((!reply && !qp->responder.ack_due) || !may_send(qp, reply)) {
        return failed && !VCX_ASK(qp->obj.fn, holds, qp, VCX_HOLD_FLUSH) &&
               vcx_responder_flush(qp);
    }
    if (!reply) {
        send_ack(qp);
    } else if (reply->is_atomic) {
        send_atomic_ack(qp, reply);
    } else {
        send_read_response(qp, reply);
    }
    return true;
}

void vcx_reply_finish(VcxQp *qp)
{
    if (qp->responder.ack_due && !oldest_pending(qp)) {
        send_ack(qp);
    }
}
