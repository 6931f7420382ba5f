/*
 * vcx: the completer, which handles responses and completes send requests
 *
 * It also decides when to retransmit.  See docs/transport.md.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/roce/backoff.h"
#include "hw/rdma/roce/dc.h"
#include "hw/rdma/roce/network.h"

#define RNR_UNIT_NS (10 * SCALE_US)
/* How long a requester waits for room in the driver's EQ. */
#define CROWDED_NS SCALE_MS

static void schedule(VcxQp *qp)
{
    vcx_schedule(&qp->requester.work);
}

static bool is_unfinished(const VcxQp *qp, const VcxRequest *request)
{
    return !request->failure.syndrome &&
           (!request->executed || request->end_psn > qp->requester.unacked_psn);
}

bool vcx_completer_retire(VcxQp *qp)
{
    VcxRequester *requester = &qp->requester;
    VcxRequest *request = QTAILQ_FIRST(&requester->requests);
    VcxCompletion completion;
    bool signaled, is_cause, fails_qp;

    if (!request ||
        (qp->state == MLX5_QPC_STATE_RTS && is_unfinished(qp, request)) ||
        (qp->state == MLX5_QPC_STATE_ERR &&
         VCX_ASK(qp->obj.fn, holds, qp, VCX_HOLD_FLUSH))) {
        return false;
    }
    completion = (VcxCompletion) {
        .opcode = VCX_CQE_SENT,
        .failure = request->failure,
        .user_index = QPC_GET(qp, user_index),
        .byte_count = request->sgl.length,
        .data = request->has_result ? requester->result : NULL,
        .wqe_counter = request->counter,
        .wqe_opcode = request->opcode,
    };
    if (is_unfinished(qp, request)) {
        completion.failure.syndrome = VCX_SYNDROME_FLUSHED;
    }
    /* A flush is the cause of a failure only if a fault rule injected it. */
    is_cause = request->failure.syndrome &&
               (request->failure.syndrome != VCX_SYNDROME_FLUSHED ||
                request->fate.status == VCX_SYNDROME_FLUSHED);
    if (completion.failure.syndrome && !is_cause) {
        completion.failure = vcx_qp_flush_failure(qp, requester->has_failed);
    }
    requester->has_failed |= completion.failure.syndrome;

    if (requester->current == request) {
        requester->current = QTAILQ_NEXT(request, link);
    }
    if (request->executed && vcx_request_reads(request)) {
        requester->reads--;
    }
    signaled = FIELD_EX8(request->flags, VCX_CONTROL, SIGNALED);
    fails_qp = is_cause && qp->state == MLX5_QPC_STATE_RTS &&
               !vcx_dci_fail_stream(qp, request);
    VCX_OBSERVE(qp->obj.fn, retiring, qp, request);
    vcx_request_free(qp, request);

    if (signaled || completion.failure.syndrome) {
        vcx_qp_complete(qp, qp->send_cq, &completion, NULL);
    }
    if (fails_qp && qp->state == MLX5_QPC_STATE_RTS) {
        vcx_qp_set_state(qp, qp->transport->survives_send_errors ?
                             MLX5_QPC_STATE_SQER : MLX5_QPC_STATE_ERR);
    }
    return true;
}

static void retire_all_due(VcxQp *qp)
{
    while (vcx_completer_retire(qp)) {
        /* There are at most as many as the requester has fetched. */
    }
}

/* Fails the oldest request, and the QP with it. */
static void give_up(VcxQp *qp, VcxFailure failure, Error *reason)
{
    VcxRequest *request = QTAILQ_FIRST(&qp->requester.requests);

    if (request) {
        vcx_request_fail(qp, request, failure, reason);
        vcx_completer_retire(qp);
    }
    error_free(reason);
}

static void give_up_because(VcxQp *qp, VcxSyndrome syndrome, const char *why)
{
    Error *reason = NULL;

    error_setg(&reason, "%s", why);
    give_up(qp, vcx_failure(syndrome), reason);
}

static VcxRetryPolicy policy_of(VcxQp *qp)
{
    return (VcxRetryPolicy) {
        .timeout = QPC_GET(qp, primary_address_path.ack_timeout),
        .retry_count = QPC_GET(qp, retry_count),
        .min_timeout_ms = qp->obj.fn->settings->min_ack_timeout_ms,
    };
}

static int64_t ack_timeout(VcxQp *qp)
{
    VcxRetryPolicy policy = policy_of(qp);

    return policy.timeout ?
           vcx_backoff(&policy, qp->requester.timeouts).nanoseconds :
           VCX_NEVER;
}

void vcx_completer_expect_ack(VcxQp *qp)
{
    if (qp->requester.asked_psn > qp->requester.unacked_psn) {
        vcx_ack_wait_begin(&qp->roce->ack_clock, &qp->requester.ack_wait,
                           ack_timeout(qp));
    }
}

static void end_wait(VcxQp *qp)
{
    vcx_ack_wait_end(&qp->roce->ack_clock, &qp->requester.ack_wait);
}

void vcx_completer_pause(VcxQp *qp, int64_t delay)
{
    qp->requester.paused = true;
    timer_mod(&qp->requester.pause_timer, vcx_now() + delay);
}

static void go_back(VcxQp *qp)
{
    VcxRequester *requester = &qp->requester;

    requester->next_psn = requester->asked_psn = requester->unacked_psn;
    requester->current = QTAILQ_FIRST(&requester->requests);
    end_wait(qp);
    schedule(qp);
}

/* Sends all that is not acknowledged again, at no cost in retries. */
static void start_over(VcxQp *qp)
{
    /* Responses that are still on their way must not look like a loss. */
    qp->requester.recovering = qp->requester.unacked_psn <
                               qp->requester.unsent_psn;
    qp->requester.paused = false;
    go_back(qp);
}

bool vcx_completer_await_page(VcxQp *qp, const VcxRequest *request,
                              uint64_t psn, uint32_t done, const VcxHole *hole,
                              const Error *cause)
{
    VcxPagingVerdict verdict = vcx_paging_request(qp, request, psn, done, hole,
                                                  cause);

    if (verdict == VCX_PAGING_CROWDED) {
        if (vcx_request_reads(request)) {
            start_over(qp);
        }
        vcx_completer_pause(qp, CROWDED_NS);
    }
    return verdict != VCX_PAGING_REFUSED;
}

static void fail_for_page(VcxQp *qp, const VcxPageFault *fault)
{
    Error *err = NULL;
    VcxRequest *request;

    vcx_page_fault_blame(fault, &err);
    QTAILQ_FOREACH(request, &qp->requester.requests, link) {
        if (vcx_request_has_psn(request, fault->psn)) {
            VcxMkeyAccess right = vcx_request_reads(request) ?
                                  VCX_MKEY_ACCESS_LOCAL_WRITE :
                                  VCX_MKEY_ACCESS_LOCAL_READ;

            vcx_request_fail(qp, request,
                             vcx_access_failure(right, VCX_DENIAL_ABSENT), err);
            break;
        }
    }
    error_free(err);
}

void vcx_completer_page_fault_closed(VcxPageFault *fault)
{
    VcxQp *qp = fault->qp;

    if (qp->state != MLX5_QPC_STATE_RTS) {
        return;
    }
    if (fault->unresolved) {
        fail_for_page(qp, fault);
    }
    if (qp->transport->is_reliable) {
        start_over(qp);
    }
    schedule(qp);
}

static void retry(VcxQp *qp, bool at_a_cost)
{
    qp->requester.retries += at_a_cost;
    qp->requester.recovering = true;
    go_back(qp);
}

/* The peer has answered. */
static void forget_retries(VcxRequester *requester)
{
    requester->retries = requester->timeouts = 0;
    requester->silence = 0;
    requester->recovering = false;
}

void vcx_completer_write_off(VcxQp *qp)
{
    VcxRequester *requester = &qp->requester;
    VcxRequest *request;

    /* A refusal has taken unsent_psn back, so none is sure to be last. */
    QTAILQ_FOREACH(request, &requester->requests, link) {
        requester->unsent_psn = MAX(requester->unsent_psn, request->psn);
    }
    requester->unacked_psn = requester->next_psn = requester->unsent_psn;
    requester->asked_psn = requester->unsent_psn;
    requester->rnr_naks = 0;
    requester->paused = false;
    forget_retries(requester);
    end_wait(qp);
}

/* One loss shows in many responses, and one retry answers them all. */
static void retry_after_loss(VcxQp *qp, IfcField counter)
{
    if (qp->requester.recovering || qp->requester.paused ||
        vcx_page_fault_is_open(&qp->requester.page_fault)) {
        return;
    }
    vcx_qp_count(qp, counter);
    if (qp->requester.retries < QPC_GET(qp, retry_count)) {
        retry(qp, true);
    } else {
        give_up_because(qp, VCX_SYNDROME_RETRIES, "the peer did not "
                        "acknowledge a lost packet, and retries ran out");
    }
}

static void give_up_on_silence(VcxQp *qp)
{
    Error *reason = NULL;

    error_setg(&reason, "the peer did not acknowledge within %" PRId64 " ms, "
               "and retries ran out; if it is only slow or paused, give the "
               "adapter's property min-ack-timeout-ms a high value",
               DIV_ROUND_UP(qp->requester.silence, SCALE_MS));
    give_up(qp, vcx_failure(VCX_SYNDROME_RETRIES), reason);
}

static void time_out(VcxQp *qp)
{
    VcxRequester *requester = &qp->requester;
    VcxRetryPolicy policy = policy_of(qp);
    VcxBackoff wait = vcx_backoff(&policy, requester->timeouts++);

    requester->silence += wait.nanoseconds;
    vcx_qp_count(qp, wait.is_quick ? VCX_COUNTER(roce_adp_retrans)
                                   : VCX_COUNTER(local_ack_timeout_err));
    if (wait.costs_retry &&
        requester->retries >= vcx_backoff_retries(&policy)) {
        give_up_on_silence(qp);
        return;
    }
    vcx_qp_count(qp, VCX_COUNTER(roce_slow_restart_cnps));
    qp->obj.fn->vport->roce.slowdowns++;
    retry(qp, wait.costs_retry);
}

void vcx_completer_time_is_up(VcxQp *qp)
{
    end_wait(qp);
    if (qp->state == MLX5_QPC_STATE_RTS &&
        !vcx_page_fault_is_open(&qp->requester.page_fault)) {
        time_out(qp);
    }
}

/* The standard's table: 1, 2, 3, 4, 6, 8, 12, ... units, and 0 comes last. */
static int64_t rnr_delay(unsigned code)
{
    code = code ?: 32;
    if (code == 1) {
        return RNR_UNIT_NS;
    }
    return (int64_t)RNR_UNIT_NS * ((2 + code % 2) << (code / 2 - 1));
}

static void wait_for_receiver(VcxQp *qp, unsigned timer_code)
{
    VcxRequester *requester = &qp->requester;
    unsigned limit = QPC_GET(qp, rnr_retry);

    if (requester->paused) {
        return;
    }
    vcx_qp_count(qp, VCX_COUNTER(rnr_nak_retry_err));
    if (requester->rnr_naks++ == limit && limit != VCX_RNR_RETRY_FOREVER) {
        give_up_because(qp, VCX_SYNDROME_RNR_RETRIES,
                        "the peer has no receive posted, or waits for a page, "
                        "and retries ran out");
        return;
    }
    go_back(qp);
    forget_retries(requester);
    vcx_completer_pause(qp, rnr_delay(timer_code));
}

static void make_progress(VcxQp *qp, uint64_t unacked_psn)
{
    VcxRequester *requester = &qp->requester;

    requester->unacked_psn = unacked_psn;
    requester->next_psn = MAX(requester->next_psn, unacked_psn);
    forget_retries(requester);
    requester->rnr_naks = 0;
    requester->paused = false;
    end_wait(qp);

    retire_all_due(qp);
    vcx_completer_expect_ack(qp);
    schedule(qp);
}

/*
 * Any response acknowledges the packets before it, except for reads and
 * atomics, which need their own.  Returns whether all before @psn are done.
 */
static bool acknowledge_before(VcxQp *qp, uint64_t psn)
{
    VcxRequester *requester = &qp->requester;
    uint64_t reached = psn;
    VcxRequest *request;

    QTAILQ_FOREACH(request, &requester->requests, link) {
        if (request->psn >= psn) {
            break;
        }
        if (vcx_request_reads(request)) {
            reached = MIN(psn, MAX(request->psn, requester->unacked_psn));
            break;
        }
    }
    if (reached > requester->unacked_psn) {
        make_progress(qp, reached);
    }
    /* A request that had failed already may have ended the connection. */
    if (qp->state != MLX5_QPC_STATE_RTS || requester->unacked_psn > psn) {
        return false;
    }
    if (reached < psn) {
        retry_after_loss(qp, VCX_COUNTER(implied_nak_seq_err));
    }
    return reached == psn;
}

/* A NAK says little, but a peer on this adapter can be asked for more. */
static void take_refusal(VcxQp *qp, VcxSyndrome syndrome, const char *why)
{
    const VcxQp *peer = vcx_roce_local_peer(qp);

    /* A query of the QP then tells how much of the message was placed. */
    qp->requester.unsent_psn = qp->requester.unacked_psn;
    give_up_because(qp, syndrome,
                    peer && peer->refused_peer ? peer->error : why);
}

static void receive_nak(VcxQp *qp, uint8_t syndrome)
{
    if (FIELD_EX8(syndrome, ROCE_AETH, KIND) == ROCE_AETH_KIND_RNR) {
        wait_for_receiver(qp, FIELD_EX8(syndrome, ROCE_AETH, VALUE));
        return;
    }
    switch (syndrome) {
    case ROCE_AETH_NAK_SEQUENCE:
        retry_after_loss(qp, VCX_COUNTER(packet_seq_err));
        break;
    case ROCE_AETH_NAK_INVALID:
        take_refusal(qp, VCX_SYNDROME_REMOTE_INVALID,
                     "the peer found the request invalid");
        break;
    case ROCE_AETH_NAK_ACCESS:
        take_refusal(qp, VCX_SYNDROME_REMOTE_ACCESS,
                     "the peer denied the access");
        break;
    case ROCE_AETH_NAK_OPERATION:
        take_refusal(qp, VCX_SYNDROME_REMOTE_OPERATION,
                     "the peer could not carry it out");
        break;
    default:
        give_up_because(qp, VCX_SYNDROME_BAD_RESPONSE,
                        "the peer sent an unknown NAK");
        break;
    }
}

/* A short result can go in the CQE; libmlx5 copies it when it polls. */
static bool goes_to_cqe(VcxQp *qp, const VcxRequest *request)
{
    unsigned asked = QPC_GET(qp, cs_req);

    return FIELD_EX8(request->flags, VCX_CONTROL, SIGNALED) &&
           vcx_fits_in_cqe(qp->send_cq, request->sgl.length, asked,
                           asked == MLX5_QPC_CS_REQ_UP_TO_64B);
}

/* Stores the @len bytes at @psn of what @request has asked for. */
static void store_data(VcxQp *qp, VcxRequest *request, const VcxPacket *packet,
                       uint64_t psn, const void *data, size_t len)
{
    bool to_cqe = goes_to_cqe(qp, request);
    VcxBuffer buffer = {
        &request->sgl, &qp->domain, VCX_MKEY_ACCESS_LOCAL_WRITE,
        .placer = to_cqe ? &vcx_no_placer :
                  VCX_ASK(qp->obj.fn, placer, qp, VCX_ARRIVAL_RESPONSE, packet),
    };
    uint64_t offset = (psn - request->psn) * qp->mtu;
    Error *err = NULL;

    if (vcx_buffer_write(qp->obj.fn, &buffer, offset, data, len, &err)) {
        if (to_cqe) {
            memcpy(qp->requester.result, data, len);
            request->has_result = true;
        }
        make_progress(qp, psn + 1);
    } else if (vcx_buffer_lacks_page(&buffer) &&
               vcx_completer_await_page(qp, request, psn, offset, &buffer.hole,
                                        err)) {
        vcx_qp_drop(qp, VCX_DROP_CAUSE_NOT_READY);
        error_free(err);
    } else {
        give_up(qp, vcx_buffer_failure(&buffer), err);
    }
}

/* A result of 4 bytes is big-endian whatever the driver has chosen. */
static uint64_t encode_result(const VcxQp *qp, uint64_t original, size_t size)
{
    return size == sizeof(uint32_t) ? cpu_to_be64(original << 32) :
           qp->roce->atomics_in_host_order ? cpu_to_le64(original) :
           cpu_to_be64(original);
}

/* Takes the answer to the oldest request. */
static void receive_data(VcxQp *qp, const VcxPacket *packet, uint64_t psn)
{
    VcxRequest *request = QTAILQ_FIRST(&qp->requester.requests);
    bool is_atomic = packet->traits & VCX_PKT_ATOMIC_ACK;
    unsigned answers = is_atomic ? VCX_PKT_ATOMIC : VCX_PKT_READ;
    uint64_t result;
    size_t expected;

    if (!request || !request->executed || !vcx_request_has_psn(request, psn) ||
        !(request->message.traits & answers)) {
        give_up_because(qp, VCX_SYNDROME_BAD_RESPONSE,
                        "the response does not fit the request");
        return;
    }
    expected = MIN(request->sgl.length - (psn - request->psn) * qp->mtu,
                   qp->mtu);
    result = encode_result(qp, packet->original, expected);
    if (packet->length != (is_atomic ? 0 : expected)) {
        give_up_because(qp, VCX_SYNDROME_LOCAL_LENGTH, "the response has the "
                        "wrong length; do both QPs have the same path MTU?");
    } else {
        store_data(qp, request, packet, psn,
                   is_atomic ? (void *)&result : packet->payload, expected);
    }
}

void vcx_completer_receive(VcxQp *qp, const VcxPacket *packet)
{
    VcxRequester *requester = &qp->requester;
    uint64_t psn = vcx_psn_extend(packet->psn, requester->unacked_psn);
    bool has_data = !(packet->traits & VCX_PKT_ACK);

    vcx_ack_wait_served(&qp->roce->ack_clock, &requester->ack_wait);

    /* From here on the oldest request is the one with the unacked PSN. */
    retire_all_due(qp);
    if (qp->state != MLX5_QPC_STATE_RTS || psn < requester->unacked_psn ||
        psn >= requester->unsent_psn) {
        vcx_qp_drop(qp, VCX_DROP_CAUSE_DUPLICATE);
        schedule(qp);
        return;
    }

    if (!has_data &&
        FIELD_EX8(packet->syndrome, ROCE_AETH, KIND) == ROCE_AETH_KIND_ACK) {
        acknowledge_before(qp, psn + 1);
    } else if (!acknowledge_before(qp, psn)) {
        vcx_qp_drop(qp, VCX_DROP_CAUSE_OUT_OF_SEQUENCE);
    } else if (has_data) {
        receive_data(qp, packet, psn);
    } else {
        receive_nak(qp, packet->syndrome);
    }
}
