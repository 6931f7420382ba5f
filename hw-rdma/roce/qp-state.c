/*
 * vcx: saving a queue pair and its sending side
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/dc.h"

static bool has_source(void *opaque)
{
    return ((VcxQp *)opaque)->source.valid;
}

static const VMStateDescription vmstate_source = {
    .name = "vcx/qp/source",
    .needed = has_source,
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(source.valid, VcxQp),
        VMSTATE_STRUCT(source, VcxQp, 0, vmstate_vcx_gid, VcxGid),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_qp = {
    .name = "vcx/qp",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(refused_peer, VcxQp),
        VMSTATE_BOOL(rq_has_failed, VcxQp),
        VMSTATE_STRUCT(first_failure, VcxQp, 0, vmstate_vcx_failure,
                       VcxFailure),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription *const[]) {
        &vmstate_source, NULL
    },
};

static bool uses_extensions(void *opaque)
{
    const VcxRequester *requester = opaque;

    return requester->may_copy || requester->is_draining ||
           requester->access_key || requester->stream ||
           requester->failed_count;
}

static const VMStateDescription vmstate_extensions = {
    .name = "vcx/requester/extensions",
    .needed = uses_extensions,
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(may_copy, VcxRequester),
        VMSTATE_UINT32(copied, VcxRequester),
        VMSTATE_BOOL(is_draining, VcxRequester),
        VMSTATE_UINT64(access_key, VcxRequester),
        VMSTATE_UINT16(stream, VcxRequester),
        VMSTATE_UINT8(failed_count, VcxRequester),
        VMSTATE_UINT16_ARRAY(failed_streams, VcxRequester,
                             1 << VCX_LOG_MAX_FAILED_STREAMS),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_requester = {
    .name = "vcx/requester",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(unacked_psn, VcxRequester),
        VMSTATE_UINT64(next_psn, VcxRequester),
        VMSTATE_UINT64(unsent_psn, VcxRequester),
        VMSTATE_UINT64(asked_psn, VcxRequester),
        VMSTATE_UINT8(retries, VcxRequester),
        VMSTATE_UINT8(timeouts, VcxRequester),
        VMSTATE_INT64(silence, VcxRequester),
        VMSTATE_UINT64(rnr_naks, VcxRequester),
        VMSTATE_BOOL(recovering, VcxRequester),
        VMSTATE_BOOL(has_failed, VcxRequester),
        VMSTATE_BOOL(ack_wait.expired, VcxRequester),
        VMSTATE_BOOL(paused, VcxRequester),
        VMSTATE_TIMER(pause_timer, VcxRequester),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription *const[]) {
        &vmstate_extensions, NULL
    },
};

static void save_requests(VcxRequester *requester, VcxStream *s)
{
    const VcxRequest *request;

    vcx_save_number(s, requester->request_count);
    QTAILQ_FOREACH(request, &requester->requests, link) {
        vcx_save_number(s, request == requester->current);
        vcx_save_number(s, request->memory != 0);
        vcx_request_save(request, s);
    }
}

static void load_requests(VcxQp *qp, VcxStream *s)
{
    VcxRequester *requester = &qp->requester;
    unsigned count = vcx_load_number(s, "the number of requests", 0,
                                     qp->has_sq ? VCX_MAX_REQUESTS : 0);

    for (unsigned i = 0; i < count; i++) {
        bool is_current = vcx_load_flag(s);
        bool takes_memory = vcx_load_flag(s) || i;
        VcxRequest *request = vcx_request_load(qp, s);

        if (!request ||
            !vcx_request_enlist(qp, request, takes_memory, vcx_load_errp(s))) {
            g_free(request);
            return;
        }
        requester->reads += request->executed && vcx_request_reads(request);
        if (is_current) {
            requester->current = request;
        }
    }
}

void vcx_qp_save(VcxObject *obj, VcxStream *s)
{
    VcxQp *qp = container_of(obj, VcxQp, obj);

    vcx_save_bytes(s, qp->context, sizeof(qp->context));
    vcx_save_number(s, qp->state);
    if (qp->has_rq) {
        vcx_rq_save(&qp->rq, s);
    }
    if (qp->has_sq) {
        vcx_sq_save(&qp->sq, s);
    }
    if (qp->state == MLX5_QPC_STATE_RST) {
        return;
    }
    vcx_save_fields(s, &vmstate_qp, qp);
    vcx_save_text(s, qp->error);
    vcx_save_fields(s, &vmstate_requester, &qp->requester);
    vcx_work_save(&qp->requester.work, s);
    vcx_page_fault_save(&qp->requester.page_fault, s);
    save_requests(&qp->requester, s);
    vcx_connection_save(&qp->connection, s);
    if (qp->transport->service == ROCE_DC) {
        vcx_save_fields(s, &vmstate_vcx_dc_peer, &qp->connection);
    }
    if (qp->target) {
        vcx_dct_save(qp, s);
    }
}

static void load_queues(VcxQp *qp, VcxStream *s)
{
    VcxObject *obj = &qp->obj;

    if (vcx_qp_receives(qp)) {
        qp->recv_cq = vcx_object_load_hold(obj, s, VCX_KIND_CQ,
                                           QPC_GET(qp, cqn_rcv));
    }
    if (vcx_qp_uses_srq(qp)) {
        qp->srq = vcx_object_load_hold(obj, s, VCX_KIND_RMP,
                                       QPC_GET(qp, srqn_rmpn_xrqn));
    }
    if (qp->has_rq) {
        vcx_rq_load(obj->fn, &qp->rq, s);
    }
    if (qp->has_sq) {
        qp->send_cq = vcx_object_load_hold(obj, s, VCX_KIND_CQ,
                                           QPC_GET(qp, cqn_snd));
        vcx_sq_load(obj->fn, &qp->sq, s);
    }
}

static bool is_possible(const VcxQp *qp)
{
    if (!qp->target) {
        return qp->state <= MLX5_QPC_STATE_ERR;
    }
    return !qp->has_sq && vcx_qp_uses_srq(qp) &&
           (qp->state == MLX5_QPC_STATE_RTR || qp->state == MLX5_QPC_STATE_ERR);
}

static bool load_context(VcxQp *qp, VcxStream *s)
{
    uint8_t qpc[IFC_SIZE(qpc)];

    if (!vcx_load_bytes(s, qpc, sizeof(qpc)) ||
        !vcx_require(s, vcx_qp_set_up(qp, qpc), "its service is unknown")) {
        return false;
    }
    qp->state = vcx_load_number(s, "its state", 0, UINT8_MAX);
    vcx_qp_decode_context(qp);
    return vcx_require(s, is_possible(qp), "its state is unknown");
}

void vcx_qp_load(VcxObject *obj, VcxStream *s)
{
    VcxQp *qp = container_of(obj, VcxQp, obj);

    if (!load_context(qp, s)) {
        return;
    }
    load_queues(qp, s);
    if (qp->state == MLX5_QPC_STATE_RST) {
        vcx_sq_reset(&qp->sq);
        vcx_rq_reset(&qp->rq);
        return;
    }
    vcx_load_fields(s, &vmstate_qp, qp);
    qp->error = vcx_load_text(s);
    vcx_require(s, qp->error || !qp->refused_peer,
                "it has refused its peer, but has no reason recorded");
    vcx_load_fields(s, &vmstate_requester, &qp->requester);
    if (!vcx_require_range(s, "the number of failed streams",
                           qp->requester.failed_count, 0,
                           ARRAY_SIZE(qp->requester.failed_streams) - 1)) {
        return;
    }
    vcx_work_load(&qp->requester.work, s);
    vcx_page_fault_load(&qp->requester.page_fault, s);
    load_requests(qp, s);
    vcx_connection_load(&qp->connection, s);
    if (qp->transport->service == ROCE_DC) {
        vcx_load_fields(s, &vmstate_vcx_dc_peer, &qp->connection);
    }
    if (qp->target) {
        vcx_dct_load(qp, s);
    }
    if (qp->state == MLX5_QPC_STATE_ERR && qp->has_rq) {
        vcx_roce_poll_failed(qp->roce, qp);
    }
}
