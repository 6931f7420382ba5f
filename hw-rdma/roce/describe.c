/*
 * vcx: a queue pair as QMP shows it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "system/runstate.h"
#include "hw/rdma/roce/dc.h"

static const VcxQpState states[] = {
    [MLX5_QPC_STATE_RST] = VCX_QP_STATE_RESET,
    [MLX5_QPC_STATE_INIT] = VCX_QP_STATE_INIT,
    [MLX5_QPC_STATE_RTR] = VCX_QP_STATE_RTR,
    [MLX5_QPC_STATE_RTS] = VCX_QP_STATE_RTS,
    [MLX5_QPC_STATE_SQER] = VCX_QP_STATE_SQE,
    [VCX_QPC_STATE_DRAINED] = VCX_QP_STATE_SQD,
    [MLX5_QPC_STATE_ERR] = VCX_QP_STATE_ERROR,
};

static VcxQpPeer *describe_peer(const VcxQp *qp)
{
    VcxQpPeer *peer = g_new(VcxQpPeer, 1);

    *peer = (VcxQpPeer) {
        .address = vcx_gid_text(qp->connection.path.gid),
        .has_lid = vcx_roce_is_infiniband(qp->roce),
        .lid = qp->connection.path.lid,
        .qp = qp->connection.remote_qpn,
        .mtu = qp->mtu,
        .send_psn = vcx_psn_on_wire(qp->requester.unsent_psn),
        .receive_psn = vcx_psn_on_wire(qp->connection.expected_psn),
    };
    return peer;
}

/* Works on a copy, so that looking changes nothing. */
static int receives_posted(const VcxQp *qp)
{
    VcxRecvQueue rq = qp->srq ? qp->srq->wq : qp->rq;

    return (qp->srq || qp->has_rq) && runstate_is_running() ?
           vcx_rq_refresh(qp->obj.fn, &rq, NULL) : -1;
}

void *vcx_qp_describe(const VcxObject *obj)
{
    const VcxQp *qp = container_of(obj, VcxQp, obj);
    VcxQpInfo *info = g_new(VcxQpInfo, 1);
    int receives = receives_posted(qp);

    *info = (VcxQpInfo) {
        .number = qp->obj.number,
        .service = qp->transport->name,
        .state = states[qp->state],
        .pd = QPC_GET(qp, pd),
        .has_send_cq = qp->send_cq,
        .send_cq = qp->send_cq ? qp->send_cq->obj.number : 0,
        .has_receive_cq = qp->recv_cq,
        .receive_cq = qp->recv_cq ? qp->recv_cq->obj.number : 0,
        .has_srq = qp->srq,
        .srq = qp->srq ? qp->srq->obj.number : 0,
        .sends = qp->requester.request_count,
        .has_receives = receives >= 0,
        .receives = receives,
        .paging = vcx_page_fault_is_open(&qp->requester.page_fault) ||
                  vcx_responder_is_paging(qp),
        .wait = vcx_qp_describe_wait(qp, receives > 0),
        .error = g_strdup(qp->error),
        .has_user = vcx_uid_is_user(obj->uid),
        .user = obj->uid,
        .has_connections = qp->target,
        .connections = qp->target ? g_tree_nnodes(qp->target->peers) : 0,
        .has_failed_streams = qp->requester.failed_count,
    };
    if (qp->transport->is_connected ? qp->connection.expected_psn :
        qp->transport->connect && qp->connection.number) {
        info->peer = describe_peer(qp);
    }
    for (unsigned i = qp->requester.failed_count; i--;) {
        QAPI_LIST_PREPEND(info->failed_streams,
                          qp->requester.failed_streams[i]);
    }
    return info;
}
