/*
 * vcx: taking and completing the receive WQE that a connection fills
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/qp.h"
#include "hw/rdma/trace.h"

void vcx_receive_complete(VcxConnection *conn, VcxCompletion completion,
                          const VcxCqe *details)
{
    VcxQp *qp = conn->qp;
    VcxSrq *xrc_srq = g_steal_pointer(&conn->xrc_srq);
    VcxSrq *srq = xrc_srq ?: qp->srq;

    conn->has_wqe = false;
    completion.wqe_counter = conn->wqe.counter;
    completion.user_index = xrc_srq ? xrc_srq->user_index
                                    : QPC_GET(qp, user_index);
    if (completion.user_index == VCX_NO_USER_INDEX) {
        completion.user_index = srq ? srq->obj.number : 0;
    }
    if (xrc_srq) {
        xrc_srq->obj.users--;
    }
    vcx_qp_complete(qp, xrc_srq ? xrc_srq->cq : qp->recv_cq, &completion,
                    details);
}

void vcx_receive_fail(VcxConnection *conn, VcxFailure failure)
{
    conn->qp->rq_has_failed = true;
    vcx_receive_complete(conn, (VcxCompletion) {
        .opcode = VCX_CQE_RECEIVED,
        .failure = failure,
    }, NULL);
}

int vcx_receive_take(VcxConnection *conn, VcxSrq *srq, Error **errp)
{
    VcxQp *qp = conn->qp;
    int found = 0;

    /* An unreliable message that was cut short leaves its WQE to the next. */
    if (conn->has_wqe) {
        return 1;
    }
    if (srq) {
        found = vcx_srq_take(srq, &conn->wqe, errp);
    } else if (qp->has_rq) {
        found = vcx_rq_peek(qp->obj.fn, &qp->rq, &conn->wqe, errp);
        if (found > 0) {
            vcx_rq_pop(&qp->rq, &conn->wqe);
        }
    }
    conn->has_wqe = found > 0;
    if (conn->has_wqe) {
        trace_vcx_recv_wqe(qp->obj.number, conn->wqe.counter,
                           conn->wqe.sgl.length);
        VCX_OBSERVE(qp->obj.fn, receive_taken, qp, srq);
    }
    if (conn->has_wqe && qp->transport->choose_srq) {
        conn->xrc_srq = srq;
        srq->obj.users++;
    }
    return found;
}

bool vcx_receive_flush(VcxConnection *conn)
{
    VcxQp *qp = conn->qp;

    if (vcx_receive_take(conn, NULL, NULL) <= 0) {
        return false;
    }
    vcx_receive_fail(conn, vcx_qp_flush_failure(qp, qp->rq_has_failed));
    return qp->has_rq && !qp->recv_cq->status;
}

void vcx_receive_abandon(VcxConnection *conn)
{
    if (conn->has_wqe) {
        vcx_errors_add(conn->qp->obj.fn, 0, "QP 0x%x: a "
                       "receive is given back, because the rest of the message "
                       "from QP 0x%x will not come", conn->qp->obj.number,
                       conn->remote_qpn);
        conn->receiving = 0;
        vcx_receive_fail(conn, (VcxFailure) {
            VCX_SYNDROME_REMOTE_ABORTED, VCX_VENDOR_ABANDONED
        });
    }
}
