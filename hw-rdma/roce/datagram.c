/*
 * vcx: the transports whose QPs have no fixed peer
 *
 * They are unreliable datagram (UD), QPs 0 and 1 for management datagrams, and
 * the driver's QP for UMRs.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/roce/infiniband.h"

/* A driver sends as QP 1 from a UD QP for each P_Key. */
static uint32_t number_on_wire(const VcxQp *qp)
{
    return qp->transport->is_smi ? IB_SMI_QPN :
           qp->transport->is_gsi || QPC_GET(qp, deth_sqpn) == ROCE_GSI_QPN ?
           ROCE_GSI_QPN : qp->obj.number;
}

static void address_datagram(VcxQp *qp, VcxRequest *request, size_t *at)
{
    const VcxDatagramSeg *seg = vcx_request_address(qp, request, at);
    VcxPacket *message = &request->message;
    uint32_t qkey = be32_to_cpu(seg->qkey);

    message->qkey = qkey & ROCE_QKEY_CONTROLLED ? QPC_GET(qp, q_key) : qkey;
    message->source_qpn = number_on_wire(qp);
}

static uint64_t longest_datagram(const VcxQp *qp)
{
    return MIN(qp->mtu, vcx_vport_active_mtu(qp->obj.fn->vport));
}

static VcxConnection *admit_datagram(VcxQp *qp, const VcxPacket *packet,
                                     Error **errp)
{
    if (packet->qkey == QPC_GET(qp, q_key) || qp->transport->is_smi) {
        return &qp->connection;
    }
    qp->obj.fn->vport->roce.bad_qkeys++;
    vcx_ib_count_bad_qkey(qp->roce);
    error_setg(errp, "it has Q_Key 0x%x, but the QP expects 0x%" PRIx64,
               packet->qkey, QPC_GET(qp, q_key));
    return NULL;
}

const VcxTransport vcx_ud_transport = {
    .type = MLX5_QPC_ST_UD,
    .name = VCX_QP_SERVICE_UD,
    .service = ROCE_UD,
    .requests = VCX_PKT_SEND | VCX_PKT_IMMEDIATE,
    .survives_send_errors = true,
    .pages_requests = true,
    .joins_groups = true,
    .address = address_datagram,
    .longest_message = longest_datagram,
    .admit = admit_datagram,
    .receive = vcx_responder_receive,
    .sequence = vcx_sequence_unreliably,
};

const VcxTransport vcx_smi_transport = {
    .type = MLX5_QPC_ST_QP0,
    .name = VCX_QP_SERVICE_SMI,
    .service = ROCE_UD,
    .requests = VCX_PKT_SEND,
    .survives_send_errors = true,
    .is_housekeeping = true,
    .is_smi = true,
    .address = address_datagram,
    .longest_message = longest_datagram,
    .admit = admit_datagram,
    .receive = vcx_responder_receive,
    .sequence = vcx_sequence_unreliably,
};

const VcxTransport vcx_gsi_transport = {
    .type = MLX5_QPC_ST_QP1,
    .name = VCX_QP_SERVICE_GSI,
    .service = ROCE_UD,
    .requests = VCX_PKT_SEND | VCX_PKT_IMMEDIATE,
    .survives_send_errors = true,
    .pages_requests = true,
    .is_housekeeping = true,
    .is_gsi = true,
    .address = address_datagram,
    .longest_message = longest_datagram,
    .admit = admit_datagram,
    .receive = vcx_responder_receive,
    .sequence = vcx_sequence_unreliably,
};

const VcxTransport vcx_umr_transport = {
    .type = MLX5_QPC_ST_REG_UMR,
    .name = VCX_QP_SERVICE_UMR,
    .is_housekeeping = true,
    .is_privileged = true,
};
