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
#include "hw/rdma/roce/infiniband.h"

/*
 * When a bond fails over, Linux deletes its GIDs, and adds those that QPs use
 * again at other indexes.  So a connection follows its address.
 */
const VcxGid *vcx_qp_source(const VcxQp *qp, const VcxPath *path)
{
    const VcxVport *vport = qp->obj.fn->vport;
    const VcxGid *gid = vcx_vport_gid(vport, path->gid_index);

    if (vcx_roce_is_infiniband(qp->roce)) {
        return vcx_ib_source(qp->roce, path);
    }
    if (!qp->source.valid || (gid && !memcmp(gid, &qp->source, sizeof(*gid)))) {
        return gid;
    }
    return vcx_vport_find_gid(vport, qp->source.address, &qp->source);
}

bool vcx_qp_is_addressed(const VcxQp *qp, const VcxPacket *packet, Error **errp)
{
    unsigned index = qp->connection.path.gid_index;
    const VcxGid *own = vcx_qp_source(qp, &qp->connection.path);
    char *to;

    if (vcx_roce_is_infiniband(qp->roce)) {
        return vcx_ib_is_addressed(qp, packet, errp);
    }
    if (own && own->is_roce_v1 == packet->source->is_roce_v1 &&
        vcx_gid_equal(own->address, packet->path->gid)) {
        return true;
    }
    to = vcx_gid_text(packet->path->gid);
    error_setg(errp, "it went to %s by RoCE v%d, which is not the QP's GID at "
               "index %u", to, packet->source->is_roce_v1 ? 1 : 2, index);
    g_free(to);
    return false;
}

static VcxConnection *find_connection(VcxQp *qp, const VcxPacket *packet,
                                      Error **errp)
{
    if (!qp) {
        error_setg(errp, "the QP does not exist");
    } else if (!qp->transport->admit ||
               qp->transport->service != packet->service) {
        error_setg(errp, "the QP has a different transport type");
    } else if (qp->state == MLX5_QPC_STATE_ERR) {
        error_setg(errp, "the QP is %s", qp->transport->is_target ?
                   "a DCT that has been drained" : "in the error state");
    } else if (qp->state < MLX5_QPC_STATE_RTR) {
        error_setg(errp, "the QP is not ready to receive");
    } else if (!vcx_roce_is_infiniband(qp->roce) ||
               vcx_ib_check_pkey(qp, packet, errp)) {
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
        vcx_errors_add(roce->fn, 0,
                       "a packet for QP 0x%x was dropped: %s",
                       qp ? qp->obj.number : packet->qpn,
                       error_get_pretty(err));
        error_free(err);
    }
    return conn;
}
