/*
 * vcx: which packets a QP takes, and why it did not take one
 *
 * A card drops them without a word, and the sender only times out.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/qp.h"

static bool is_receiving(const VcxQp *qp)
{
    return qp->state >= MLX5_QPC_STATE_RTR && qp->state != MLX5_QPC_STATE_ERR;
}

static bool has_service(const VcxQp *qp, const VcxPacket *packet)
{
    return qp->service == packet->service &&
           QPC_GET(qp, st) != MLX5_QPC_ST_REG_UMR;
}

static bool is_for_own_gid(const VcxQp *qp, const VcxPacket *packet)
{
    const VcxGid *own = vcx_port_gid(qp->roce->port, qp->path.gid_index);

    return own && own->is_roce_v1 == packet->source->is_roce_v1 &&
           vcx_gid_equal(own->address, packet->path->gid);
}

bool vcx_qp_admits(const VcxQp *qp, const VcxPacket *packet)
{
    if (!has_service(qp, packet) || !is_receiving(qp)) {
        return false;
    }
    if (qp->service == ROCE_UD) {
        return packet->qkey == QPC_GET(qp, q_key);
    }
    return is_for_own_gid(qp, packet) &&
           vcx_gid_equal(qp->path.gid, packet->source->address);
}

static char *wrong_address(const VcxQp *qp, const VcxPacket *packet)
{
    g_autofree char *to = vcx_gid_text(packet->path->gid);
    g_autofree char *from = vcx_gid_text(packet->source->address);
    g_autofree char *peer = vcx_gid_text(qp->path.gid);

    if (!is_for_own_gid(qp, packet)) {
        return g_strdup_printf("it went to %s by RoCE v%d, which is not the "
                               "QP's GID at index %u", to,
                               packet->source->is_roce_v1 ? 1 : 2,
                               qp->path.gid_index);
    }
    return g_strdup_printf("it came from %s, but the QP is connected to %s",
                           from, peer);
}

static char *reason_for(const VcxQp *qp, const VcxPacket *packet)
{
    if (!qp) {
        return g_strdup("the QP does not exist");
    }
    if (!has_service(qp, packet)) {
        return g_strdup("the QP is of another service");
    }
    if (!is_receiving(qp)) {
        return g_strdup(qp->state == MLX5_QPC_STATE_ERR ?
                        "the QP is in the error state" :
                        "the QP is not ready to receive");
    }
    if (qp->service != ROCE_UD) {
        return wrong_address(qp, packet);
    }
    qp->roce->port->roce.bad_qkeys++;
    return g_strdup_printf("it has Q_Key 0x%x, and the QP 0x%" PRIx64,
                           packet->qkey, QPC_GET(qp, q_key));
}

/* What was on its way when a QP failed would only bury the cause. */
static bool is_aftermath(const VcxQp *qp, const VcxPacket *packet)
{
    return qp && qp->state == MLX5_QPC_STATE_ERR &&
           (qp->refused_peer || (packet->traits & VCX_PKT_RESPONSE));
}

void vcx_roce_note_unadmitted(VcxRoce *roce, const VcxQp *qp,
                              const VcxPacket *packet)
{
    if (!is_aftermath(qp, packet)) {
        g_autofree char *reason = reason_for(qp, packet);

        vcx_errors_add(&roce->fn->adapter->errors, 0,
                       "a packet for QP 0x%x was dropped: %s",
                       qp ? qp->obj.number : packet->qpn, reason);
    }
}
