/*
 * vcx: the requester, which executes a QP's send requests in order
 *
 * See docs/transport.md.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/roce/network.h"

/*
 * The most unacknowledged packets.  We ask for at least four ACKs per window.
 */
#define WINDOW                  128
#define LOG_MAX_ACK_INTERVAL    5

static bool is_oldest(VcxQp *qp, const VcxRequest *request)
{
    return request == QTAILQ_FIRST(&qp->requester.requests);
}

/* Whether a request that has yet to start must wait for earlier ones. */
static bool is_held_back(VcxQp *qp, const VcxRequest *request)
{
    unsigned reads = qp->requester.reads;

    if (request->fate.dropped) {
        return true;
    }
    if (request->executed || is_oldest(qp, request)) {
        return false;
    }
    if (request->fate.delay || (request->opcode == VCX_WQE_UMR &&
                                vcx_umr_may_revoke(vcx_request_umr(request)))) {
        return true;
    }
    if (vcx_request_fence(request) >= VCX_FENCE_READS) {
        return reads;
    }
    return vcx_request_reads(request) &&
           reads >= BIT(QPC_GET(qp, log_sra_max));
}

static void advance(VcxQp *qp, VcxRequest *request)
{
    if (!request->executed && vcx_request_reads(request)) {
        qp->requester.reads++;
    }
    request->executed = true;
    qp->requester.current = QTAILQ_NEXT(request, link);
}

static void execute_locally(VcxQp *qp, VcxRequest *request)
{
    if (request->executed || vcx_local_execute(qp, request)) {
        advance(qp, request);
    }
}

/* Accounts for a packet first, since loopback answers can fail the QP. */
static void send_packet(VcxQp *qp, VcxRequest *request, VcxPacket *packet,
                        uint64_t next_psn)
{
    VcxRequester *requester = &qp->requester;

    VCX_OBSERVE(qp->obj.fn, sending, qp, request,
                requester->next_psn - request->psn, packet);
    packet->psn = vcx_psn_on_wire(requester->next_psn);
    packet->connection = qp->connection.number;
    requester->next_psn = next_psn;
    requester->unsent_psn = MAX(requester->unsent_psn, next_psn);
    if (!qp->transport->is_reliable) {
        requester->unacked_psn = next_psn;
    }
    if (packet->ack_request) {
        requester->asked_psn = next_psn;
        vcx_completer_expect_ack(qp);
    }
    if (next_psn == request->end_psn) {
        advance(qp, request);
    }
    vcx_roce_send(qp, packet);
}

static uint64_t next_offset(VcxQp *qp, const VcxRequest *request)
{
    return (qp->requester.next_psn - request->psn) * qp->mtu;
}

/* Asks for all that has not arrived yet; the responses use up the PSNs. */
static void send_read(VcxQp *qp, VcxRequest *request)
{
    VcxPacket packet = request->message;

    packet.traits |= VCX_PKT_ONLY;
    packet.address += next_offset(qp, request);
    packet.total_length -= next_offset(qp, request);
    packet.ack_request = true;
    send_packet(qp, request, &packet, request->end_psn);
}

static unsigned ack_interval(VcxQp *qp)
{
    return BIT(MIN(QPC_GET(qp, log_ack_req_freq), LOG_MAX_ACK_INTERVAL));
}

static void G_GNUC_NO_INLINE send_data(VcxQp *qp, VcxRequest *request)
{
    VcxBuffer buffer = {
        &request->sgl, &qp->domain, VCX_MKEY_ACCESS_LOCAL_READ
    };
    VcxPacket packet = request->message;
    uint64_t offset = next_offset(qp, request);
    uint64_t next_psn = qp->requester.next_psn + 1;
    bool last = next_psn == request->end_psn;
    QEMU_UNINITIALIZED uint8_t bounce[ROCE_MAX_PAYLOAD];
    Error *err = NULL;
    VcxView view;

    packet.length = MIN(request->sgl.length - offset, qp->mtu);
    if (!vcx_buffer_view(qp->obj.fn, &buffer, offset, packet.length, bounce,
                         &view, &err)) {
        if (!vcx_buffer_lacks_page(&buffer) ||
            !vcx_completer_await_page(qp, request, qp->requester.next_psn,
                                      offset, &buffer.hole, err)) {
            vcx_request_fail(qp, request, vcx_buffer_failure(&buffer), err);
        }
        error_free(err);
        return;
    }
    packet.payload = view.data;

    packet.traits |= (offset ? 0 : VCX_PKT_FIRST) | (last ? VCX_PKT_LAST : 0);
    if (!last) {
        packet.traits &= ~(VCX_PKT_IMMEDIATE | VCX_PKT_INVALIDATE);
    }
    packet.solicited = last &&
                       (packet.traits & (VCX_PKT_SEND | VCX_PKT_IMMEDIATE)) &&
                       FIELD_EX8(request->flags, VCX_CONTROL, SOLICITED);
    packet.ack_request = qp->transport->is_reliable &&
                         (last || next_psn % ack_interval(qp) == 0);
    send_packet(qp, request, &packet, next_psn);
    vcx_view_release(&view);
}

static unsigned window_for(VcxQp *qp, const VcxRequest *request)
{
    const VcxObserver *observer = qp->obj.fn->adapter->observer;

    return observer && vcx_request_reads(request) ? observer->read_window
                                                  : WINDOW;
}

/* Only a saved state that was tampered with can lead here. */
static void fail_astray(VcxQp *qp, VcxRequest *request)
{
    Error *err = NULL;

    error_setg(&err, "its PSNs do not follow on from the QP's");
    vcx_request_fail(qp, request, vcx_failure(VCX_SYNDROME_LOCAL_OPERATION),
                     err);
    error_free(err);
}

static bool transmit(VcxQp *qp, VcxRequest *request)
{
    VcxRequester *requester = &qp->requester;

    if (qp->transport->connect && !qp->transport->connect(qp, request)) {
        return false;
    }
    if (!vcx_request_has_psn(request, requester->next_psn)) {
        fail_astray(qp, request);
        return true;
    }
    if (requester->next_psn - requester->unacked_psn >=
        window_for(qp, request) ||
        !vcx_roce_may_send(qp, &request->message, &requester->work)) {
        return false;
    }
    if (vcx_request_reads(request)) {
        send_read(qp, request);
    } else if (!vcx_direct_write(qp, request)) {
        send_data(qp, request);
    } else if (requester->next_psn == request->end_psn) {
        advance(qp, request);
    }
    return true;
}

/* A QP that has to wait is woken when its own requests complete. */
static bool has_room_to_fetch(VcxQp *qp)
{
    unsigned own = qp->requester.request_count;

    return !own || (own < VCX_MAX_REQUESTS &&
                    qp->roce->request_count < VCX_MAX_FETCHED_WQES &&
                    vcx_memory_has_room(qp->obj.fn->adapter,
                                        VCX_MAX_REQUEST_MEMORY, NULL));
}

static bool may_fetch(VcxQp *qp)
{
    return !vcx_sq_is_empty(&qp->sq) && has_room_to_fetch(qp) &&
           !VCX_ASK(qp->obj.fn, holds, qp, VCX_HOLD_FETCH);
}

static bool must_wait(VcxQp *qp, const VcxRequest *request)
{
    return qp->state != MLX5_QPC_STATE_RTS || qp->requester.paused ||
           vcx_page_fault_is_open(&qp->requester.page_fault) ||
           request->failure.syndrome || is_held_back(qp, request);
}

static bool is_overtaken(VcxQp *qp, const VcxRequest *request)
{
    return request->opcode == VCX_WQE_UMR && !request->executed &&
           !QTAILQ_NEXT(request, link) && !qp->requester.is_draining &&
           VCX_ASK(qp->obj.fn, overtakes_umr, qp) && may_fetch(qp);
}

/* Lets the next request send its first packet before @umr takes effect. */
static void overtake(VcxQp *qp, VcxRequest *umr)
{
    VcxRequest *next = vcx_request_fetch(qp);

    qp->requester.current = next;
    if (next->message.traits && !next->fate.rule && !must_wait(qp, next)) {
        transmit(qp, next);
    }
    /* If that has failed the QP, @umr may be gone. */
    if (qp->state == MLX5_QPC_STATE_RTS) {
        umr->executed = vcx_local_execute(qp, umr);
    }
}

/* Flattened, since the calls would cost a short message more than the work. */
bool QEMU_FLATTEN vcx_requester_step(VcxWork *work)
{
    VcxQp *qp = container_of(work, VcxQp, requester.work);
    VcxRequester *requester = &qp->requester;
    VcxRequest *request;

    /* In this order, since a time-out can fail the QP. */
    if (requester->ack_wait.expired) {
        vcx_completer_time_is_up(qp);
    }
    if (requester->request_count && vcx_completer_retire(qp)) {
        return true;
    }
    if (unlikely(requester->is_draining) && vcx_requester_drain(qp)) {
        return false;
    }

    request = requester->current;
    if (!request) {
        if (!may_fetch(qp)) {
            return false;
        }
        requester->current = vcx_request_fetch(qp);
        return true;
    }

    if (must_wait(qp, request)) {
        return false;
    }
    if (request->fate.delay) {
        vcx_completer_pause(qp, request->fate.delay);
        request->fate.delay = 0;
        return false;
    }
    if (request->fate.fails) {
        vcx_request_fail_on_purpose(qp, request);
        qp->roce->umrs.failed += request->opcode == VCX_WQE_UMR;
    } else if (request->message.traits) {
        return transmit(qp, request);
    } else if (is_overtaken(qp, request)) {
        overtake(qp, request);
    } else {
        execute_locally(qp, request);
    }
    return true;
}
