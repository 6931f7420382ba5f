/*
 * vcx: firmware commands for queue pairs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/site.h"
#include "hw/rdma/roce/qp.h"

static VcxQp *qp_of(VcxCommand *cmd)
{
    return container_of(cmd->object, VcxQp, obj);
}

static bool check_service(VcxCommand *cmd, VcxQp *qp, const uint8_t *qpc)
{
    if (vcx_qp_set_up(qp, qpc) && !qp->transport->is_target) {
        return true;
    }
    vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER, "service type 0x%" PRIx64
               " is not supported", QPC_GET(qp, st));
    cmd->syndrome = VCX_REFUSAL_QP_SERVICE;
    return false;
}

/* With these, a process could reach any memory, or pose as another QP. */
static bool check_privileges(VcxCommand *cmd, VcxQp *qp)
{
    const char *privilege =
        qp->transport->is_housekeeping ? "be QP 0, QP 1 or a QP for UMRs" :
        QPC_GET(qp, fre) ? "register memory (fre)" :
        QPC_GET(qp, rlky) ? "use the reserved lkey (rlky)" :
        QPC_GET(qp, deth_sqpn) ? "choose its source QP (deth_sqpn)" : NULL;

    return !cmd->user || !privilege ||
           vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                      "only a QP of the kernel may %s", privilege);
}

static bool check_options(VcxCommand *cmd, VcxQp *qp)
{
    bool streams = qp->transport->has_streams && VCX_HAS(cmd->fn, DC_STREAMS);

    return VCX_CHECK_FIELD(cmd, qpc, qp->context, log_num_dci_stream_channels,
                           0, streams ? VCX_LOG_MAX_STREAMS : 0) &&
           VCX_CHECK_FIELD(cmd, qpc, qp->context, log_num_dci_errored_streams,
                           0, streams ? VCX_LOG_MAX_FAILED_STREAMS : 0) &&
           vcx_check_range(cmd, "send_dbr_mode",
                           ifc_get(qp->context, QPC_SEND_RECORD_MODE), 0,
                           VCX_HAS(cmd->fn, NO_SEND_RECORD) ?
                           VCX_SEND_RECORD_UNUSED : VCX_SEND_RECORD_USED);
}

bool vcx_equip_qp(VcxCommand *cmd, VcxQp *qp)
{
    if (!vcx_check_quota(cmd, VCX_KIND_QP, cmd->fn->settings->quotas.qps,
                         VCX_STATUS_LIMIT_EXCEEDED) ||
        !vcx_claim(cmd, VCX_KIND_PD, QPC_GET(qp, pd)) ||
        (qp->transport->choose_srq &&
         !vcx_claim(cmd, VCX_KIND_XRCD, QPC_GET(qp, xrcd)))) {
        return false;
    }
    if (!vcx_qp_receives(qp)) {
        return true;
    }
    qp->recv_cq = vcx_acquire(cmd, VCX_KIND_CQ, QPC_GET(qp, cqn_rcv));
    if (!qp->recv_cq ||
        !VCX_CHECK_FIELD(cmd, qpc, qp->context, rq_type, 0, VCX_RQ_TYPE_SRQ)) {
        return false;
    }
    if (vcx_qp_uses_srq(qp)) {
        qp->srq = vcx_acquire(cmd, VCX_KIND_RMP, QPC_GET(qp, srqn_rmpn_xrqn));
        return qp->srq;
    }
    return true;
}

static bool make_receive_queue(VcxCommand *cmd, VcxQp *qp, VcxSite *site)
{
    if (!VCX_CHECK_FIELD(cmd, qpc, qp->context, log_rq_stride, 0,
                         ctz32(VCX_MAX_RECV_WQE) - VCX_LOG_OCTOWORD) ||
        !vcx_make_ring(cmd, &qp->rq.ring, site, QPC_GET(qp, log_rq_size),
                       QPC_GET(qp, log_rq_stride) + VCX_LOG_OCTOWORD)) {
        return false;
    }
    /* The send queue follows in the same buffer. */
    site->skip = ROUND_UP(vcx_ring_bytes(&qp->rq.ring), VCX_WQE_BLOCK);
    return true;
}

static bool make_send_queue(VcxCommand *cmd, VcxQp *qp, const VcxSite *site)
{
    QEMU_BUILD_BUG_ON(BIT(IFC_BIT_WIDTH(qpc, log_sq_size)) - 1 >
                      VCX_LOG_MAX_WQ_SIZE);
    qp->send_cq = vcx_acquire(cmd, VCX_KIND_CQ, QPC_GET(qp, cqn_snd));
    return qp->send_cq && vcx_lookup(cmd, VCX_KIND_UAR, qp->sq.uar) &&
           vcx_make_ring(cmd, &qp->sq.ring, site, QPC_GET(qp, log_sq_size),
                         VCX_LOG_WQE_BLOCK);
}

static bool make_queues(VcxCommand *cmd, VcxQp *qp)
{
    VcxSite site = {
        .pas = IFC_ADDR(create_qp_in, cmd->in, pas),
        .log_page_size = QPC_GET(qp, log_page_size),
        .page_offset = QPC_GET(qp, page_offset),
        .is_on_umem = IFC_GET(create_qp_in, cmd->in, wq_umem_valid),
        .umem = IFC_GET(create_qp_in, cmd->in, wq_umem_id),
        .umem_offset = IFC_GET(create_qp_in, cmd->in, wq_umem_offset),
    };
    bool needs_record = qp->has_rq || (qp->has_sq && !qp->sq.ignores_record);

    if ((qp->has_rq && !make_receive_queue(cmd, qp, &site)) ||
        (qp->has_sq && !make_send_queue(cmd, qp, &site)) ||
        (needs_record &&
         !vcx_place_record(cmd, &qp->sq.record, QPC_GET(qp, dbr_umem_valid),
                           ifc_get(qp->context, QPC_RECORD_UMEM)))) {
        return false;
    }
    qp->rq.record = qp->sq.record;
    return true;
}

bool vcx_cmd_create_qp(VcxCommand *cmd)
{
    VcxQp *qp = qp_of(cmd);

    return check_service(cmd, qp, IFC_ADDR(create_qp_in, cmd->in, qpc)) &&
           check_privileges(cmd, qp) && check_options(cmd, qp) &&
           vcx_check_optional(cmd, VCX_KIND_Q_COUNTER,
                              QPC_GET(qp, counter_set_id)) &&
           vcx_equip_qp(cmd, qp) && make_queues(cmd, qp);
}

bool vcx_cmd_qp_to_error(VcxCommand *cmd)
{
    vcx_qp_shut_down(qp_of(cmd), MLX5_QPC_STATE_ERR);
    return true;
}

bool vcx_cmd_qp_to_reset(VcxCommand *cmd)
{
    vcx_qp_shut_down(qp_of(cmd), MLX5_QPC_STATE_RST);
    return true;
}

bool vcx_cmd_destroy_qp(VcxCommand *cmd)
{
    if (!cmd->object->users) {
        vcx_qp_shut_down(qp_of(cmd), MLX5_QPC_STATE_RST);
    }
    return vcx_cmd_destroy(cmd);
}

static void put_extension(uint8_t *extension, VcxFailure failure)
{
    uint8_t *record = IFC_ADDR(qp_context_extension, extension, error_syndrome);

    IFC_SET(cqe_error_syndrome, record, syndrome, failure.syndrome);
    IFC_SET(cqe_error_syndrome, record, vendor_error_syndrome, failure.vendor);
    IFC_SET(cqe_error_syndrome, record, hw_error_syndrome, failure.hardware);
}

bool vcx_cmd_query_qp(VcxCommand *cmd)
{
    VcxQp *qp = qp_of(cmd);
    uint8_t *qpc = IFC_ADDR(query_qp_out, cmd->out, qpc);

    vcx_qp_query(qp, qpc);
    VCX_HIDE_RECORD(cmd, qpc, qpc);
    if (IFC_GET(query_qp_in, cmd->in, qpc_ext)) {
        put_extension(IFC_ADDR(query_qp_out, cmd->out,
                               qp_pas_or_qpc_ext_and_pas), qp->first_failure);
    }
    return true;
}
