/*
 * vcx: the connected transports, whose QPs have one peer
 *
 * They are reliable connection (RC), unreliable connection (UC) and extended
 * reliable connection (XRC).
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/roce/qp.h"

static void address_peer(VcxQp *qp, VcxRequest *request, size_t *at)
{
    request->message.path = &qp->connection.path;
    request->message.qpn = qp->connection.remote_qpn;
}

static void address_srq(VcxQp *qp, VcxRequest *request, size_t *at)
{
    const VcxXrcSeg *seg = vcx_request_segment(request, at, sizeof(*seg));

    address_peer(qp, request, at);
    request->message.xrc_srq = be32_to_cpu(seg->srqn) & VCX_MASK_24;
}

static bool check_source(const VcxQp *qp, const VcxPacket *packet, Error **errp)
{
    char *from, *peer;

    if (vcx_gid_equal(qp->connection.path.gid, packet->source->address)) {
        return true;
    }
    from = vcx_gid_text(packet->source->address);
    peer = vcx_gid_text(qp->connection.path.gid);
    error_setg(errp, "it came from %s, but the QP is connected to %s", from,
               peer);
    g_free(from);
    g_free(peer);
    return false;
}

static VcxConnection *admit_peer(VcxQp *qp, const VcxPacket *packet,
                                 Error **errp)
{
    return vcx_qp_is_addressed(qp, packet, errp) &&
           check_source(qp, packet, errp) ? &qp->connection : NULL;
}

static void receive_from_peer(VcxConnection *conn, const VcxPacket *packet)
{
    VcxQp *qp = conn->qp;

    if (packet->traits & VCX_PKT_RESPONSE) {
        vcx_completer_receive(qp, packet);
        return;
    }
    if (qp->state == MLX5_QPC_STATE_RTR && !conn->established) {
        conn->established = true;
        vcx_event_post_for_queue(
            &qp->obj, MLX5_EVENT_TYPE_CODING_COMMUNICATION_ESTABLISHED);
    }
    vcx_responder_receive(conn, packet);
}

static VcxSrq *choose_xrc_srq(VcxConnection *conn, const VcxPacket *packet,
                              Error **errp)
{
    VcxQp *qp = conn->qp;
    VcxSrq *srq = vcx_find(qp->obj.fn, VCX_KIND_XRC_SRQ, packet->xrc_srq);

    if (!srq || srq->xrcd != QPC_GET(qp, xrcd) ||
        (conn->xrc_srq && conn->xrc_srq != srq)) {
        error_setg(errp, "SRQ 0x%x is not one that this message may use",
                   packet->xrc_srq);
        return NULL;
    }
    return srq;
}

const VcxTransport vcx_rc_transport = {
    .type = MLX5_QPC_ST_RC,
    .name = VCX_QP_SERVICE_RC,
    .service = ROCE_RC,
    .requests = VCX_RELIABLE_REQUESTS,
    .is_connected = true,
    .has_path_mtu = true,
    .is_reliable = true,
    .pages_requests = true,
    .scatters_to_cqe = true,
    .address = address_peer,
    .longest_message = vcx_qp_longest_message,
    .admit = admit_peer,
    .receive = receive_from_peer,
    .sequence = vcx_sequence_reliably,
};

const VcxTransport vcx_uc_transport = {
    .type = MLX5_QPC_ST_UC,
    .name = VCX_QP_SERVICE_UC,
    .service = ROCE_UC,
    .requests = VCX_UNRELIABLE_REQUESTS,
    .is_connected = true,
    .has_path_mtu = true,
    .survives_send_errors = true,
    .scatters_to_cqe = true,
    .address = address_peer,
    .longest_message = vcx_qp_longest_message,
    .admit = admit_peer,
    .receive = receive_from_peer,
    .sequence = vcx_sequence_unreliably,
};

const VcxTransport vcx_xrc_transport = {
    .type = MLX5_QPC_ST_XRC,
    .name = VCX_QP_SERVICE_XRC,
    .service = ROCE_XRC,
    .requests = VCX_RELIABLE_REQUESTS,
    .is_connected = true,
    .has_path_mtu = true,
    .is_reliable = true,
    .pages_requests = true,
    .address = address_srq,
    .longest_message = vcx_qp_longest_message,
    .admit = admit_peer,
    .receive = receive_from_peer,
    .sequence = vcx_sequence_reliably,
    .choose_srq = choose_xrc_srq,
};
