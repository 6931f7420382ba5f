/*
 * vcx: describing what a QP is waiting for, for query-vcx-qps
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/qp.h"

static VcxQpWait *G_GNUC_PRINTF(2, 3) wait_new(VcxWaitCause cause,
                                               const char *fmt, ...)
{
    VcxQpWait *wait = g_new(VcxQpWait, 1);
    va_list args;

    va_start(args, fmt);
    *wait = (VcxQpWait) { cause, g_strdup_vprintf(fmt, args) };
    va_end(args);
    return wait;
}

static VcxQpWait *page_wait(const VcxPageFault *fault)
{
    if (!fault || !vcx_page_fault_is_open(fault)) {
        return NULL;
    }
    return wait_new(VCX_WAIT_CAUSE_PAGE, "waits for a page: %s, and %s",
                    fault->cause, fault->state == VCX_PAGE_FAULT_DELAYED ?
                    "a fault rule holds back the driver's answer" :
                    "the driver has yet to resolve the page fault");
}

static VcxQpWait *receiver_wait(const VcxQp *qp, const VcxRequest *request)
{
    return wait_new(VCX_WAIT_CAUSE_RECEIVE,
                    "its %s waits for the peer's QP 0x%x"
                    " to post a receive or fetch a page; it has been "
                    "turned away %" PRIu64 " times%s",
                    vcx_request_name(request), qp->connection.remote_qpn,
                    qp->requester.rnr_naks,
                    QPC_GET(qp, rnr_retry) == VCX_RNR_RETRY_FOREVER ?
                    ", and with rnr_retry 7 it tries for ever" : "");
}

static VcxQpWait *peer_wait(const VcxQp *qp, const VcxRequest *request)
{
    return wait_new(VCX_WAIT_CAUSE_PEER, "its %s waits for an answer from the "
                    "peer's QP 0x%x%s", vcx_request_name(request),
                    qp->connection.remote_qpn,
                    QPC_GET(qp, primary_address_path.ack_timeout) ? "" :
                    "; with timeout 0 it never sends again or gives up");
}

static VcxQpWait *request_wait(const VcxQp *qp)
{
    const VcxRequester *requester = &qp->requester;
    const VcxRequest *request = QTAILQ_FIRST(&requester->requests);

    if (!request) {
        return vcx_sq_is_empty(&qp->sq) || !qp->obj.fn->adapter->observer ?
               NULL : wait_new(VCX_WAIT_CAUSE_CHECK, "its next request starts "
                               "late, because checking is on");
    }
    if (request->fate.dropped ||
        (request->fate.rule && requester->paused && !request->executed)) {
        return wait_new(VCX_WAIT_CAUSE_FAULT_RULE, "fault rule %u holds back "
                        "its %s", request->fate.rule,
                        vcx_request_name(request));
    }
    if (requester->rnr_naks) {
        return receiver_wait(qp, request);
    }
    return request->psn < requester->unsent_psn ? peer_wait(qp, request) : NULL;
}

static bool lacks_receive(const VcxQp *qp)
{
    const VcxConnection *conn;

    QTAILQ_FOREACH(conn, &qp->connections, link) {
        if (conn->lacks_receive) {
            return true;
        }
    }
    return false;
}

VcxQpWait *vcx_qp_describe_wait(const VcxQp *qp, bool has_receives)
{
    VcxQpWait *wait;

    if (qp->state == VCX_QPC_STATE_DRAINED) {
        return wait_new(VCX_WAIT_CAUSE_RESUME, "has stopped sending after a "
                        "wrong signature, until its program moves it to RTS");
    }
    if (qp->state != MLX5_QPC_STATE_RTR && qp->state != MLX5_QPC_STATE_RTS) {
        return NULL;
    }
    wait = page_wait(&qp->requester.page_fault) ?:
           page_wait(qp->responder_fault) ?: request_wait(qp);
    if (!wait && !has_receives && lacks_receive(qp)) {
        return wait_new(VCX_WAIT_CAUSE_OWN_RECEIVE, "has turned the peer's "
                        "message away, and still has no receive posted");
    }
    return wait;
}
