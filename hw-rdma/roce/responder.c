/*
 * vcx: the responder, which checks and executes a peer's requests
 *
 * See docs/transport.md.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/roce/atomic.h"
#include "hw/rdma/roce/infiniband.h"
#include "hw/rdma/trace.h"

/* The outcome of a request, as the syndrome of its ACK or NAK. */
typedef uint8_t Outcome;

#define ACCEPTED    ROCE_AETH_ACK
/* It has failed, and the peer is not to be told. */
#define UNANSWERED  UINT8_MAX

/* One packet on its way through the responder. */
typedef struct Incoming {
    VcxQp *qp;
    VcxConnection *conn;
    const VcxPacket *packet;
    /* The source of receive WQEs, if that is not the QP's own queue. */
    VcxSrq *srq;
    /* For remote keys. */
    VcxDomain domain;
    VcxFailure failure;
    /* The failure is reported on the receive WQE, and not by an event. */
    bool fails_receive;
    Error *err;
} Incoming;

static bool has(const Incoming *in, unsigned traits)
{
    return in->packet->traits & traits;
}

static Outcome G_GNUC_PRINTF(2, 3) invalid(Incoming *in, const char *fmt, ...)
{
    g_autofree char *text = NULL;
    va_list args;

    va_start(args, fmt);
    text = g_strdup_vprintf(fmt, args);
    va_end(args);
    error_setg(&in->err, "%s", text);
    return ROCE_AETH_NAK_INVALID;
}

static Outcome deny(Incoming *in, VcxMkeyAccess right, VcxDenial denial)
{
    in->failure = vcx_access_failure(right, denial);
    return ROCE_AETH_NAK_ACCESS;
}

static Outcome fail_receive(Incoming *in, VcxFailure failure, Outcome outcome)
{
    in->failure = failure;
    in->fails_receive = true;
    return outcome;
}

/* Has the peer try again while the driver fetches a page. */
static Outcome await_page(Incoming *in)
{
    error_free(g_steal_pointer(&in->err));
    return vcx_qp_rnr_syndrome(in->qp);
}

static Outcome give_up_on_page(Incoming *in)
{
    if (!has(in, VCX_PKT_SEND) || !in->conn->has_wqe) {
        return deny(in, has(in, VCX_PKT_READ) ? VCX_MKEY_ACCESS_REMOTE_READ
                                              : VCX_MKEY_ACCESS_REMOTE_WRITE,
                    VCX_DENIAL_ABSENT);
    }
    return fail_receive(in, vcx_access_failure(VCX_MKEY_ACCESS_LOCAL_WRITE,
                                               VCX_DENIAL_ABSENT),
                        ROCE_AETH_NAK_OPERATION);
}

static Outcome need_wqe(Incoming *in)
{
    VcxQp *qp = in->qp;
    int found = vcx_receive_take(in->conn, in->srq, &in->err);

    in->conn->lacks_receive = !found && qp->transport->is_reliable;
    if (!found) {
        vcx_qp_count(qp, VCX_COUNTER(out_of_buffer));
        return vcx_qp_rnr_syndrome(qp);
    }
    return found < 0 ? ROCE_AETH_NAK_OPERATION : ACCEPTED;
}

static uint32_t describe_route(const Incoming *in, VcxCqe *cqe)
{
    const VcxPacket *packet = in->packet;
    VcxRoce *roce = in->qp->roce;

    if (vcx_roce_is_infiniband(roce)) {
        cqe->source_lid = cpu_to_be16(packet->source_lid);
        cqe->path_bits = ib_port_path_bits(vcx_ib_port(roce),
                                           packet->path->lid);
        return FIELD_DP32(0, VCX_CQE_SOURCE, LEVEL, packet->path->priority);
    }
    if (packet->source->has_vlan) {
        cqe->headers = R_VCX_CQE_HEADERS_VLAN_MASK;
        cqe->vlan = cpu_to_be16(vcx_packet_tci(packet));
    }
    return FIELD_DP32(0, VCX_CQE_SOURCE, L3,
        packet->source->is_roce_v1 ? VCX_CQE_L3_GRH :
        vcx_gid_is_ipv4(packet->path->gid) ? VCX_CQE_L3_IPV4 : VCX_CQE_L3_IPV6);
}

static VcxCqe describe_source(const Incoming *in)
{
    const VcxPacket *packet = in->packet;
    VcxCqe cqe = { .immediate = cpu_to_be32(packet->immediate) };
    uint32_t source = describe_route(in, &cqe);

    if (packet->service == ROCE_UD) {
        source = FIELD_DP32(source, VCX_CQE_SOURCE, GRH,
                            !packet->path->lacks_grh);
        source |= packet->source_qpn;
    } else {
        source |= in->conn->remote_qpn;
    }
    cqe.source = cpu_to_be32(source);
    if (in->qp->transport->is_gsi) {
        cqe.immediate = cpu_to_be32(packet->pkey);
    }
    return cqe;
}

/* A short message can go in the CQE; libmlx5 copies it when it polls. */
static bool goes_to_cqe(const Incoming *in)
{
    unsigned asked = QPC_GET(in->qp, cs_res);

    return has(in, VCX_PKT_SEND) && has(in, VCX_PKT_FIRST) &&
           in->qp->transport->scatters_to_cqe &&
           vcx_fits_in_cqe(in->qp->recv_cq, in->packet->length, asked,
                           asked == MLX5_QPC_CS_RES_UP_TO_64B);
}

static void complete_message(const Incoming *in)
{
    VcxCqe details = describe_source(in);

    vcx_receive_complete(in->conn, (VcxCompletion) {
        .opcode = has(in, VCX_PKT_WRITE) ? VCX_CQE_WRITE_IMMEDIATE :
                  has(in, VCX_PKT_IMMEDIATE) ? VCX_CQE_RECEIVED_IMMEDIATE :
                  has(in, VCX_PKT_INVALIDATE) ? VCX_CQE_RECEIVED_INVALIDATE :
                  VCX_CQE_RECEIVED,
        .solicited = in->packet->solicited,
        .byte_count = in->conn->received,
        .data = goes_to_cqe(in) ? in->packet->payload : NULL,
    }, &details);
}

/* Anyone can send a datagram, so one that is too long harms nothing. */
static Outcome check_room(Incoming *in)
{
    static const VcxFailure too_short = {
        VCX_SYNDROME_LOCAL_LENGTH, VCX_VENDOR_SHORT_RECEIVE
    };
    const VcxConnection *conn = in->conn;
    bool is_datagram = in->packet->service == ROCE_UD;
    uint64_t room = conn->wqe.sgl.length;
    Outcome outcome;

    if (in->packet->length + (is_datagram ? ROCE_GRH_SIZE : 0) <=
        room - conn->received) {
        return ACCEPTED;
    }
    outcome = invalid(in, "the message%s is longer than the %" PRIu64 " bytes "
                      "of its receive buffer",
                      is_datagram ? ", with 40 bytes of GRH," : "", room);
    return is_datagram ? outcome : fail_receive(in, too_short, outcome);
}

/* Appends to the receive WQE's buffer. */
static Outcome scatter(Incoming *in, const void *data, size_t len)
{
    VcxQp *qp = in->qp;
    VcxConnection *conn = in->conn;
    VcxDomain domain = vcx_responder_domain(qp, in->srq ? in->srq->pd
                                                        : qp->domain.pd);
    VcxBuffer buffer = {
        &conn->wqe.sgl, &domain, VCX_MKEY_ACCESS_LOCAL_WRITE,
        .placer = goes_to_cqe(in) ? &vcx_no_placer :
                  VCX_ASK(qp->obj.fn, placer, qp, VCX_ARRIVAL_SEND, in->packet),
    };

    if (!vcx_buffer_write(qp->obj.fn, &buffer, conn->received, data, len,
                          &in->err)) {
        if (vcx_buffer_lacks_page(&buffer) &&
            vcx_paging_receive(in->conn, in->srq, conn->received, len,
                               &buffer.hole, in->err)) {
            return await_page(in);
        }
        return fail_receive(in, vcx_buffer_failure(&buffer),
                            ROCE_AETH_NAK_OPERATION);
    }
    conn->received += len;
    return ACCEPTED;
}

/* A datagram that is dropped must leave the receive to the SRQ's other QPs. */
static Outcome check_shared_room(Incoming *in)
{
    VcxQp *qp = in->qp;

    return in->srq && in->packet->service == ROCE_UD && !in->conn->has_wqe &&
           vcx_rq_peek(qp->obj.fn, &in->srq->wq, &in->conn->wqe, NULL) > 0 ?
           check_room(in) : ACCEPTED;
}

static Outcome serve_send(Incoming *in)
{
    const VcxPacket *packet = in->packet;
    Outcome outcome = check_shared_room(in);

    if (outcome == ACCEPTED) {
        outcome = need_wqe(in);
    }
    if (outcome == ACCEPTED) {
        outcome = check_room(in);
    }
    if (outcome == ACCEPTED && packet->service == ROCE_UD) {
        uint8_t grh[ROCE_GRH_SIZE];

        vcx_packet_write_grh(packet, grh);
        outcome = scatter(in, grh, sizeof(grh));
    }
    if (outcome == ACCEPTED) {
        outcome = scatter(in, packet->payload, packet->length);
    }
    if (outcome != ACCEPTED) {
        return outcome;
    }

    if (has(in, VCX_PKT_INVALIDATE) &&
        !vcx_mkey_invalidate(in->qp->obj.fn, &in->domain, packet->immediate,
                             &in->err)) {
        return fail_receive(in, vcx_failure(VCX_SYNDROME_BIND), UNANSWERED);
    }
    if (has(in, VCX_PKT_LAST)) {
        complete_message(in);
    }
    return ACCEPTED;
}

static Outcome check_allowed(Incoming *in, bool enabled, VcxMkeyAccess right)
{
    uint32_t length = in->packet->total_length;

    if (!enabled) {
        return invalid(in, "the QP does not allow %s",
                       VcxMkeyAccess_str(right));
    }
    if (length > in->qp->obj.fn->settings->quotas.message) {
        return invalid(in, "%u bytes are too many for a message", length);
    }
    return ACCEPTED;
}

/*
 * Checks a whole read or atomic.  A page that is absent is left for the
 * access itself to find.
 */
static Outcome check_access(Incoming *in, bool enabled, VcxMkeyAccess right,
                            uint32_t length, VcxCursor *cursor)
{
    const VcxPacket *packet = in->packet;
    Outcome outcome = check_allowed(in, enabled, right);

    /* The key of an empty access is not looked at. */
    if (outcome == ACCEPTED && length &&
        !vcx_cursor_open(cursor, in->qp->obj.fn, &in->domain, right,
                         packet->key, packet->address, length, &in->err)) {
        if (cursor->denial != VCX_DENIAL_ABSENT) {
            return deny(in, right, cursor->denial);
        }
        error_free(g_steal_pointer(&in->err));
    }
    return outcome;
}

static Outcome refuse_write(Incoming *in, VcxDenial denial, const VcxHole *hole,
                            const VcxSegment *target, uint32_t done)
{
    VcxQp *qp = in->qp;

    if (denial == VCX_DENIAL_ABSENT &&
        vcx_paging_remote(in->conn, VCX_PAGE_FAULT_REMOTE_WRITE,
                          in->conn->expected_psn, target, done, hole,
                          in->err)) {
        return await_page(in);
    }
    if (has(in, VCX_PKT_IMMEDIATE) && qp->transport->is_reliable) {
        return fail_receive(in, vcx_failure(VCX_SYNDROME_LOCAL_ACCESS),
                            ROCE_AETH_NAK_ACCESS);
    }
    return deny(in, VCX_MKEY_ACCESS_REMOTE_WRITE, denial);
}

static VcxSegment remote_segment(const VcxPacket *packet)
{
    return (VcxSegment) { packet->total_length, packet->key, packet->address };
}

/* Each packet is checked by itself, so a bad write can be placed in part. */
static Outcome serve_write(Incoming *in)
{
    const VcxPacket *packet = in->packet;
    VcxQp *qp = in->qp;
    VcxConnection *conn = in->conn;
    Outcome outcome = ACCEPTED;
    VcxSgl sgl;
    VcxBuffer buffer = {
        &sgl, &in->domain, VCX_MKEY_ACCESS_REMOTE_WRITE,
        .placer = VCX_ASK(qp->obj.fn, placer, qp, VCX_ARRIVAL_WRITE, packet),
    };
    uint64_t end = conn->received + packet->length;

    if (has(in, VCX_PKT_FIRST)) {
        conn->target = remote_segment(packet);
        outcome = check_allowed(in, QPC_GET(qp, rwe), buffer.right);
    }
    sgl = vcx_sgl_of(&conn->target);
    if (outcome == ACCEPTED &&
        (has(in, VCX_PKT_LAST) ? end != sgl.length : end >= sgl.length)) {
        outcome = invalid(in, "the packets do not add up to the %" PRIu64
                          " bytes of the write", sgl.length);
    }
    if (outcome == ACCEPTED && has(in, VCX_PKT_IMMEDIATE)) {
        outcome = need_wqe(in);
    }
    if (outcome != ACCEPTED) {
        return outcome;
    }

    if (!vcx_buffer_write(qp->obj.fn, &buffer, conn->received,
                          packet->payload, packet->length, &in->err)) {
        return refuse_write(in, buffer.denial, &buffer.hole, &conn->target,
                            conn->received);
    }
    conn->received = end;
    if (has(in, VCX_PKT_IMMEDIATE)) {
        complete_message(in);
    }
    return ACCEPTED;
}

static Outcome serve_read(Incoming *in)
{
    VcxQp *qp = in->qp;
    VcxCursor cursor;
    Outcome outcome = check_access(in, QPC_GET(qp, rre),
                                   VCX_MKEY_ACCESS_REMOTE_READ,
                                   in->packet->total_length, &cursor);

    if (outcome == ACCEPTED) {
        vcx_reply_add(in->conn, (VcxReply) {
            .pd = in->domain.pd,
            .source = remote_segment(in->packet),
        });
    }
    return outcome;
}

static Outcome check_operand(Incoming *in, size_t size, VcxCursor *cursor)
{
    const VcxPacket *packet = in->packet;
    VcxQp *qp = in->qp;
    Outcome outcome;

    if (has(in, VCX_PKT_MASKED) &&
        (!VCX_HAS(qp->obj.fn, MASKED_ATOMICS) ||
         (size != sizeof(uint32_t) && size != sizeof(uint64_t)))) {
        return invalid(in, "the adapter has no masked atomics of %zu bytes",
                       size);
    }
    if (!QEMU_IS_ALIGNED(packet->address, size)) {
        in->failure = (VcxFailure) {
            VCX_SYNDROME_UNLISTED, VCX_VENDOR_MISALIGNED_ATOMIC
        };
        return invalid(in, "the atomic's address is not aligned");
    }
    outcome = check_access(in, QPC_GET(qp, rae), VCX_MKEY_ACCESS_ATOMIC, size,
                           cursor);
    if (outcome != ACCEPTED) {
        return outcome;
    }
    if (cursor->denial) {
        VcxSegment operand = { size, packet->key, packet->address };

        error_setg(&in->err, "rkey 0x%x has no writable page at 0x%" PRIx64,
                   packet->key, packet->address);
        return VCX_HAS(qp->obj.fn, PAGING_ATOMICS) ?
               refuse_write(in, cursor->denial, &cursor->hole, &operand, 0) :
               deny(in, VCX_MKEY_ACCESS_ATOMIC, cursor->denial);
    }
    return vcx_cursor_is_one_piece(cursor) ? ACCEPTED :
           invalid(in, "the atomic's operand is not in one piece");
}

/* Atomic with respect to this device, which is all that verbs promise. */
static Outcome serve_atomic(Incoming *in)
{
    size_t size = vcx_atomic_size(in->packet);
    uint8_t bytes[sizeof(uint64_t)];
    uint64_t original, value;
    VcxCursor cursor;
    Outcome outcome = check_operand(in, size, &cursor);

    if (outcome != ACCEPTED) {
        return outcome;
    }
    if (!vcx_cursor_read(&cursor, bytes, size, &in->err)) {
        return deny(in, VCX_MKEY_ACCESS_ATOMIC, cursor.denial);
    }
    original = ldn_le_p(bytes, size);
    value = vcx_atomic_apply(in->packet, original);
    stn_le_p(bytes, size, value);
    vcx_cursor_seek(&cursor, 0);
    if (value != original &&
        !vcx_cursor_write(&cursor, bytes, size, NULL, &in->err)) {
        return deny(in, VCX_MKEY_ACCESS_ATOMIC, cursor.denial);
    }
    vcx_reply_add(in->conn,
                  (VcxReply) { .is_atomic = true, .original = original });
    return ACCEPTED;
}

static Outcome check_packet(Incoming *in)
{
    VcxQp *qp = in->qp;
    uint32_t length = in->packet->length;
    bool has_payload = has(in, VCX_PKT_SEND | VCX_PKT_WRITE);
    uint32_t max_length = has_payload ? qp->mtu : 0;
    uint32_t min_length = !has(in, VCX_PKT_LAST) ? qp->mtu :
                          !has(in, VCX_PKT_FIRST);

    if (has(in, VCX_PKT_UNKNOWN)) {
        return invalid(in, "the opcode is unknown");
    }
    if (has(in, VCX_PKT_FIRST) ? in->conn->receiving
                               : !has(in, in->conn->receiving)) {
        return invalid(in, "opcode 0x%x is out of sequence",
                       vcx_packet_opcode(in->packet));
    }
    if (length < min_length || length > max_length) {
        return invalid(in,
                       "a payload of %u bytes is invalid for opcode 0x%x at "
                       "an MTU of %u",
                       length, vcx_packet_opcode(in->packet), qp->mtu);
    }
    if (!has_payload && !vcx_reply_has_room(in->conn)) {
        VCX_OBSERVE(qp->obj.fn, reads_exceeded, in->conn, in->packet);
        return invalid(in, "too many reads and atomics are outstanding");
    }
    return ACCEPTED;
}

static Outcome choose_srq(Incoming *in)
{
    in->srq = in->qp->transport->choose_srq(in->conn, in->packet, &in->err);
    if (!in->srq) {
        return ROCE_AETH_NAK_INVALID;
    }
    in->domain.pd = in->srq->pd;
    return ACCEPTED;
}

/* Count a request at its last packet, or when its key is refused. */
static Outcome counted(Incoming *in, IfcField counter, Outcome outcome)
{
    if (outcome == ACCEPTED ? has(in, VCX_PKT_LAST)
                            : outcome == ROCE_AETH_NAK_ACCESS) {
        vcx_qp_count(in->qp, counter);
    }
    return outcome;
}

static Outcome serve(Incoming *in)
{
    Outcome outcome = check_packet(in);

    if (outcome == ACCEPTED && in->qp->transport->choose_srq) {
        outcome = choose_srq(in);
    }
    if (outcome != ACCEPTED) {
        return outcome;
    }
    if (vcx_paging_holds_up(in->conn, in->conn->expected_psn, &in->err)) {
        return in->err ? give_up_on_page(in) : await_page(in);
    }
    if (has(in, VCX_PKT_FIRST)) {
        in->conn->received = 0;
    }
    return has(in, VCX_PKT_SEND) ? serve_send(in) :
           has(in, VCX_PKT_WRITE) ?
           counted(in, VCX_COUNTER(rx_write_requests), serve_write(in)) :
           has(in, VCX_PKT_READ) ?
           counted(in, VCX_COUNTER(rx_read_requests), serve_read(in)) :
           counted(in, VCX_COUNTER(rx_atomic_requests), serve_atomic(in));
}

/* A DC target goes on serving its other initiators, and this one's next try. */
static void end_connection(VcxConnection *conn, uint8_t nak)
{
    conn->refusal = nak;
    conn->awaiting_resend = true;
    conn->receiving = 0;
}

void vcx_responder_refuse(VcxConnection *conn, const char *role, uint8_t nak,
                          uint64_t psn, VcxFailure failure, const Error *reason)
{
    VcxQp *qp = conn->qp;
    uint8_t event = MLX5_EVENT_TYPE_CODING_LOCAL_WQ_CATASTROPHIC_ERROR;

    if (failure.syndrome) {
        vcx_qp_record(qp, failure);
        event = MLX5_EVENT_TYPE_CODING_LOCAL_ACCESS_VIOLATION_WQ_ERROR;
    } else if (nak == ROCE_AETH_NAK_INVALID) {
        event = MLX5_EVENT_TYPE_CODING_INVALID_REQUEST_LOCAL_WQ_ERROR;
    }
    vcx_qp_log(qp, role, reason);
    qp->refused_peer = true;
    vcx_reply_ack(conn, nak, psn);
    if (qp->transport->is_target) {
        /* A READ can fail after it was accepted.  Its retry needs the NAK. */
        conn->expected_psn = psn;
        end_connection(conn, nak);
    } else {
        vcx_qp_abort(qp, event);
    }
}

static void reject(Incoming *in, Outcome outcome)
{
    VcxQp *qp = in->qp;
    VcxConnection *conn = in->conn;
    const char *role = has(in, VCX_PKT_SEND) ? "incoming SEND" :
                       has(in, VCX_PKT_WRITE) ? "incoming WRITE" :
                       has(in, VCX_PKT_READ) ? "incoming READ" :
                       has(in, VCX_PKT_ATOMIC) ? "incoming atomic" :
                       "incoming request";

    if (in->fails_receive) {
        vcx_qp_log(qp, role, in->err);
        qp->refused_peer = true;
        if (outcome != UNANSWERED) {
            vcx_reply_ack(in->conn, outcome, conn->expected_psn);
        }
        vcx_receive_fail(in->conn, in->failure);
        if (qp->transport->is_target) {
            end_connection(conn, outcome == UNANSWERED ? ROCE_AETH_NAK_OPERATION
                                                       : outcome);
        } else {
            vcx_qp_set_state(qp, MLX5_QPC_STATE_ERR);
        }
    } else if (!qp->transport->is_reliable &&
               outcome != ROCE_AETH_NAK_OPERATION) {
        /* There is nobody to tell, so the rest of the message is lost. */
        if (in->err) {
            vcx_qp_log(qp, role, in->err);
        }
        vcx_qp_drop(qp, in->err ? VCX_DROP_CAUSE_REFUSED
                                : VCX_DROP_CAUSE_NOT_READY);
        conn->receiving = 0;
    } else if (FIELD_EX8(outcome, ROCE_AETH, KIND) == ROCE_AETH_KIND_RNR) {
        vcx_qp_drop(qp, VCX_DROP_CAUSE_NOT_READY);
        conn->awaiting_resend = true;
        vcx_reply_ack(in->conn, outcome, conn->expected_psn);
    } else {
        vcx_responder_refuse(in->conn, role, outcome, conn->expected_psn,
                             in->failure, in->err);
    }
}

static void accept_packet(const Incoming *in)
{
    const VcxPacket *packet = in->packet;
    VcxQp *qp = in->qp;
    VcxConnection *conn = in->conn;
    unsigned kind = packet->traits & (VCX_PKT_SEND | VCX_PKT_WRITE);

    conn->receiving = has(in, VCX_PKT_LAST) ? 0 : kind;
    conn->msn += has(in, VCX_PKT_LAST);
    if (kind && packet->ack_request) {
        vcx_reply_ack(in->conn, ROCE_AETH_ACK, conn->expected_psn);
    }
    conn->expected_psn += has(in, VCX_PKT_READ) ?
                          vcx_qp_packets(qp, packet->total_length) : 1;
}

void vcx_responder_receive(VcxConnection *conn, const VcxPacket *packet)
{
    VcxQp *qp = conn->qp;
    Incoming in = {
        .qp = qp,
        .conn = conn,
        .packet = packet,
        .srq = qp->srq,
        .domain = vcx_responder_domain(qp, qp->domain.pd),
    };
    Outcome outcome;

    if (!qp->transport->sequence(conn, packet)) {
        return;
    }
    if (unlikely(conn->refusal)) {
        /* The NAK may have been lost. */
        vcx_reply_ack(conn, conn->refusal, conn->expected_psn);
        end_connection(conn, conn->refusal);
        return;
    }
    VCX_OBSERVE(qp->obj.fn, serving, conn, packet);
    outcome = serve(&in);
    if (outcome == ACCEPTED) {
        accept_packet(&in);
    } else {
        reject(&in, outcome);
    }
    error_free(in.err);
}
