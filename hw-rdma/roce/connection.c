/*
 * vcx: a connection: a peer's address and the responder's state for it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/network.h"

void vcx_connection_init(VcxConnection *conn, VcxQp *qp)
{
    *conn = (VcxConnection) { .qp = qp };
    vcx_work_init(&conn->work, qp->obj.fn->adapter, vcx_reply_step);
    vcx_page_fault_init(&conn->page_fault, qp, NULL);
    QTAILQ_INSERT_TAIL(&qp->connections, conn, link);
}

void vcx_connection_destroy(VcxConnection *conn)
{
    VcxQp *qp = conn->qp;

    if (qp->responder_fault == &conn->page_fault) {
        qp->responder_fault = NULL;
    }
    vcx_page_fault_destroy(&conn->page_fault);
    vcx_work_cancel(&conn->work);
    QTAILQ_REMOVE(&qp->connections, conn, link);
}

/*
 * Replies for the wire stay in one lane, so that they go out in the order
 * that the peer's time-outs count on.  A flush needs no wire.
 */
void vcx_connection_choose_lane(VcxConnection *conn)
{
    bool replies_by_wire = conn->qp->state != MLX5_QPC_STATE_ERR &&
                           !vcx_path_is_loopback(conn->qp->roce, &conn->path);

    conn->work.lane = replies_by_wire ? VCX_LANE_WIRE_REPLIES
                                      : VCX_LANE_REPLIES;
}
