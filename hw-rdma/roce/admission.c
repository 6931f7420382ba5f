/*
 * vcx: deciding whether a QP accepts a packet
 *
 * A card drops an unacceptable packet silently, and the sender only times out.
 * We drop it too, but record the reason.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/roce/qp.h"

static VcxConnection *find_connection(VcxQp *qp, const VcxPacket *packet,
                                      Error **errp)
{
    if (!qp) {
        error_setg(errp, "the QP does not exist");
    } else if (!qp->transport->admit ||
               qp->transport->service != packet->service) {
        error_setg(errp, "the QP has a different transport type");
    } else if (qp->state == MLX5_QPC_STATE_ERR) {
        error_setg(errp, "the QP is in the error state");
    } else if (qp->state < MLX5_QPC_STATE_RTR) {
        error_setg(errp, "the QP is not ready to receive");
    } else {
        return qp->transport->admit(qp, packet, errp);
    }
    return NULL;
}

/* Reporting packets in flight when a QP failed would bury the real cause. */
static bool is_aftermath(const VcxQp *qp, const VcxPacket *packet)
{
    return qp && qp->state == MLX5_QPC_STATE_ERR &&
           (qp->refused_peer || (packet->traits & VCX_PKT_RESPONSE));
}

VcxConnection *vcx_qp_admit(VcxRoce *roce, VcxQp *qp, const VcxPacket *packet)
{
    Error *err = NULL;
    VcxConnection *conn = is_aftermath(qp, packet) ?
                          NULL : find_connection(qp, packet, &err);

    if (err) {
        vcx_errors_add(&roce->fn->adapter->errors, 0,
                       "a packet for QP 0x%x was dropped: %s",
                       qp ? qp->obj.number : packet->qpn,
                       error_get_pretty(err));
        error_free(err);
    }
    return conn;
}
