/*
 * vcx: a QP's completions: counting, fault rules and posting
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/qp.h"

static void count_error(VcxQp *qp, const VcxCompletion *completion)
{
    bool is_send = completion->opcode == VCX_CQE_SENT;

    vcx_qp_count(qp, is_send ? VCX_COUNTER(req_cqe_error)
                             : VCX_COUNTER(resp_cqe_error));
    switch (completion->failure.syndrome) {
    case VCX_SYNDROME_FLUSHED:
        if (completion->failure.vendor == VCX_VENDOR_FLUSHED) {
            vcx_qp_count(qp, is_send ? VCX_COUNTER(req_cqe_flush_error)
                                     : VCX_COUNTER(resp_cqe_flush_error));
        }
        break;
    case VCX_SYNDROME_LOCAL_ACCESS:
        if (!is_send) {
            vcx_qp_count(qp, VCX_COUNTER(resp_remote_access_errors));
        }
        break;
    case VCX_SYNDROME_LOCAL_LENGTH:
        vcx_qp_count(qp, is_send ? VCX_COUNTER(req_local_length_error)
                                 : VCX_COUNTER(resp_local_length_error));
        break;
    case VCX_SYNDROME_REMOTE_INVALID:
        vcx_qp_count(qp, VCX_COUNTER(req_remote_invalid_request));
        break;
    case VCX_SYNDROME_REMOTE_ACCESS:
        vcx_qp_count(qp, VCX_COUNTER(req_remote_access_errors));
        break;
    case VCX_SYNDROME_RETRIES:
        vcx_qp_count(qp, VCX_COUNTER(req_transport_retries_exceeded));
        break;
    case VCX_SYNDROME_RNR_RETRIES:
        vcx_qp_count(qp, VCX_COUNTER(req_rnr_retries_exceeded));
        break;
    default:
        break;
    }
}

/* Returns false if a fault rule drops the completion. */
static bool passes_fault_point(VcxQp *qp, VcxCq *cq)
{
    VcxFaultEvent event = {
        .target = VCX_FAULT_TARGET_CQ,
        .qp = qp->obj.number,
        .detail = cq->obj.number,
    };
    VcxFate fate = vcx_fault_point(qp->obj.fn, &event);

    if (fate.dropped) {
        vcx_errors_add(qp->obj.fn, fate.rule,
                       "CQ 0x%x: a completion of QP 0x%x is lost",
                       cq->obj.number, qp->obj.number);
    } else if (fate.fails) {
        vcx_cq_overrun(cq, fate.rule);
    }
    return !fate.dropped;
}

void vcx_qp_complete(VcxQp *qp, VcxCq *cq, VcxCompletion *completion,
                     const VcxCqe *details)
{
    completion->queue = qp->obj.number;
    completion->ts_format = QPC_GET(qp, ts_format);
    VCX_OBSERVE(qp->obj.fn, completing, qp, cq, completion);
    if (completion->failure.syndrome) {
        vcx_qp_record(qp, completion->failure);
        count_error(qp, completion);
    }
    if (completion->failure.syndrome == VCX_SYNDROME_FLUSHED) {
        vcx_errors_add(qp->obj.fn, 0,
                       "QP 0x%x: flushed, because the QP is in an error state",
                       qp->obj.number);
    }
    if (!qp->transport->is_housekeeping && !passes_fault_point(qp, cq)) {
        return;
    }
    if (!vcx_cq_post(cq, completion, details)) {
        if (!qp->error) {
            qp->error = g_strdup_printf("CQ 0x%x has failed", cq->obj.number);
        }
        vcx_qp_abort(qp, MLX5_EVENT_TYPE_CODING_LOCAL_WQ_CATASTROPHIC_ERROR);
    }
}
