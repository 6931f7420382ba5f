/*
 * vcx: what a QP does about a block with a wrong signature
 *
 * It writes a CQE, and the transfer goes on.  A QP that pipelines signatures
 * also finishes what it has started and then stops, so that software can cancel
 * the good news that it has already posted.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/qp.h"

static void explain(VcxQp *qp, const VcxMismatch *mismatch)
{
    const char *domain = mismatch->in_memory ? "in memory" : "on the wire";

    if (mismatch->rule) {
        vcx_errors_add(qp->obj.fn, mismatch->rule,
                       "QP 0x%x: block %" PRIu64 " of key 0x%x is reported as "
                       "corrupted %s", qp->obj.number, mismatch->block,
                       mismatch->key, domain);
        return;
    }
    vcx_guest_error(qp->obj.fn, "QP 0x%x: block %" PRIu64 " of key 0x%x has a "
                    "wrong %s %s: its field is %016" PRIx64 ", and should be "
                    "%016" PRIx64, qp->obj.number, mismatch->block,
                    mismatch->key,
                    mismatch->syndrome == VCX_MISMATCH_GUARD ? "guard" :
                    mismatch->syndrome == VCX_MISMATCH_APP_TAG ?
                    "application tag" : "reference tag", domain,
                    mismatch->actual, mismatch->expected);
}

/* If the CQ overruns, the QP fails at its next completion. */
static void report(VcxQp *qp, VcxCq *cq, const VcxMismatch *mismatch)
{
    explain(qp, mismatch);
    if (cq) {
        vcx_cq_post_mismatch(cq, qp->obj.number, mismatch);
    }
}

void vcx_report_to_requester(VcxFunction *fn, uint32_t qpn,
                             const VcxMismatch *mismatch)
{
    VcxQp *qp = vcx_find(fn, VCX_KIND_QP, qpn);

    report(qp, qp->send_cq, mismatch);
    if (QPC_GET(qp, drain_sigerr)) {
        qp->requester.is_draining = true;
        vcx_schedule(&qp->requester.work);
    }
}

void vcx_report_to_responder(VcxFunction *fn, uint32_t qpn,
                             const VcxMismatch *mismatch)
{
    VcxQp *qp = vcx_find(fn, VCX_KIND_QP, qpn);

    report(qp, qp->recv_cq ?: qp->send_cq, mismatch);
}

/* Software may rewrite any WQE that has not started, so we drop our copy. */
static void put_back_unstarted(VcxQp *qp)
{
    VcxRequester *requester = &qp->requester;
    VcxRequest *last = QTAILQ_LAST(&requester->requests);

    if (!last || last->executed || last->failure.syndrome ||
        last->psn < requester->unsent_psn || requester->copied) {
        return;
    }
    if (requester->current == last) {
        requester->current = NULL;
    }
    qp->sq.fetched = last->counter;
    VCX_OBSERVE(qp->obj.fn, retiring, qp, last);
    vcx_request_free(qp, last);
}

bool vcx_requester_drain(VcxQp *qp)
{
    if (qp->state != MLX5_QPC_STATE_RTS) {
        return qp->state == VCX_QPC_STATE_DRAINED;
    }
    put_back_unstarted(qp);
    if (!qp->requester.request_count) {
        vcx_qp_set_state(qp, VCX_QPC_STATE_DRAINED);
        vcx_event_post_for_queue(&qp->obj,
                                 MLX5_EVENT_TYPE_CODING_SEND_QUEUE_DRAINED);
    }
    return !qp->requester.current;
}
