/*
 * vcx: firmware commands for queue pairs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/roce/qp.h"

#define QPC(field) IFC_FIELD(qpc, field)
#define PATH(field) IFC_FIELD(qpc, primary_address_path.field)

/* A transition takes some fields always, and others only on request. */
typedef struct Transition {
    uint16_t opcode;
    uint8_t from;
    uint8_t to;
    const IfcField *fields;
    uint32_t options;
} Transition;

static const IfcField init_fields[] = {
    QPC(pd), QPC(q_key), QPC(counter_set_id), QPC(rre), QPC(rwe), QPC(rae),
    QPC(atomic_mode), PATH(pkey_index), PATH(vhca_port_num), { },
};

static const IfcField receive_fields[] = {
    QPC(mtu), QPC(log_msg_max), QPC(remote_qpn), QPC(next_rcv_psn),
    QPC(min_rnr_nak), QPC(log_rra_max), PATH(src_addr_index), PATH(stat_rate),
    PATH(hop_limit), PATH(tclass), PATH(flow_label), PATH(dscp),
    PATH(udp_sport), PATH(eth_prio), PATH(rmac_47_32), PATH(rmac_31_0), { },
};

static const IfcField send_fields[] = {
    QPC(next_send_psn), QPC(retry_count), QPC(rnr_retry), QPC(log_sra_max),
    QPC(log_ack_req_freq), PATH(ack_timeout), { },
};

static const struct {
    uint32_t bit;
    IfcField field;
} optional_fields[] = {
    { VCX_QP_OPT_RRE, QPC(rre) },
    { VCX_QP_OPT_RAE, QPC(rae) },
    { VCX_QP_OPT_RAE, QPC(atomic_mode) },
    { VCX_QP_OPT_RWE, QPC(rwe) },
    { VCX_QP_OPT_PKEY_INDEX, PATH(pkey_index) },
    { VCX_QP_OPT_Q_KEY, QPC(q_key) },
    { VCX_QP_OPT_RNR_TIMEOUT, QPC(min_rnr_nak) },
    { VCX_QP_OPT_PM_STATE, QPC(pm_state) },
    { VCX_QP_OPT_PORT, PATH(vhca_port_num) },
    { VCX_QP_OPT_COUNTER_SET, QPC(counter_set_id) },
};

#define OPT_ALWAYS \
    (VCX_QP_OPT_RRE | VCX_QP_OPT_RAE | VCX_QP_OPT_RWE | VCX_QP_OPT_Q_KEY)
#define OPT_SENDING (OPT_ALWAYS | VCX_QP_OPT_RNR_TIMEOUT | VCX_QP_OPT_PM_STATE)

#define TRANSITION(op, from, to, fields, options) \
    { MLX5_CMD_OP_##op##_QP, MLX5_QPC_STATE_##from, MLX5_QPC_STATE_##to, \
      fields, options }

static const Transition transitions[] = {
    TRANSITION(RST2INIT, RST, INIT, init_fields, 0),
    TRANSITION(INIT2INIT, INIT, INIT, NULL,
               OPT_ALWAYS | VCX_QP_OPT_PKEY_INDEX | VCX_QP_OPT_PORT),
    TRANSITION(INIT2RTR, INIT, RTR, receive_fields,
               OPT_ALWAYS | VCX_QP_OPT_PKEY_INDEX),
    TRANSITION(RTR2RTS, RTR, RTS, send_fields, OPT_SENDING),
    TRANSITION(RTS2RTS, RTS, RTS, NULL, OPT_SENDING | VCX_QP_OPT_COUNTER_SET),
    TRANSITION(SQERR2RTS, SQER, RTS, NULL, OPT_SENDING),
};

static VcxQp *qp_of(VcxCommand *cmd)
{
    return container_of(cmd->object, VcxQp, obj);
}

static bool make_receive_side(VcxCommand *cmd, VcxQp *qp, VcxPageList *list)
{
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

    if (!VCX_CHECK_FIELD(cmd, qpc, qp->context, log_rq_stride, 0,
                         ctz32(VCX_MAX_RECV_WQE) - VCX_LOG_OCTOWORD) ||
        !vcx_make_ring(cmd, &qp->rq.ring, list, QPC_GET(qp, log_rq_size),
                       QPC_GET(qp, log_rq_stride) + VCX_LOG_OCTOWORD)) {
        return false;
    }
    /* The send queue follows in the same buffer. */
    list->offset += ROUND_UP(vcx_ring_bytes(&qp->rq.ring), VCX_WQE_BLOCK);
    return true;
}

static bool make_send_side(VcxCommand *cmd, VcxQp *qp, const VcxPageList *list)
{
    if (!qp->has_sq) {
        return true;
    }
    qp->send_cq = vcx_acquire(cmd, VCX_KIND_CQ, QPC_GET(qp, cqn_snd));
    return qp->send_cq && vcx_lookup(cmd, VCX_KIND_UAR, qp->sq.uar) &&
           vcx_make_ring(cmd, &qp->sq.ring, list, QPC_GET(qp, log_sq_size),
                         VCX_LOG_WQE_BLOCK);
}

bool vcx_cmd_create_qp(VcxCommand *cmd)
{
    const uint8_t *qpc = IFC_ADDR(create_qp_in, cmd->in, qpc);
    VcxPageList list = vcx_page_list(cmd, IFC_ADDR(create_qp_in, cmd->in, pas),
                                     IFC_GET(qpc, qpc, log_page_size),
                                     IFC_GET(qpc, qpc, page_offset));
    VcxQp *qp = qp_of(cmd);

    QEMU_BUILD_BUG_ON(BIT(IFC_BIT_WIDTH(qpc, log_sq_size)) - 1 >
                      VCX_LOG_MAX_WQ_SIZE);
    if (!vcx_qp_set_up(qp, qpc)) {
        vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER, "service type 0x%" PRIx64
                   " is not supported", QPC_GET(qp, st));
        cmd->syndrome = VCX_REFUSAL_QP_SERVICE;
        return false;
    }
    if (!vcx_check_quota(cmd, VCX_KIND_QP, cmd->fn->settings->quotas.qps,
                         VCX_STATUS_LIMIT_EXCEEDED)) {
        return false;
    }
    return make_receive_side(cmd, qp, &list) && make_send_side(cmd, qp, &list);
}

static bool check_init(VcxCommand *cmd, const uint8_t *qpc)
{
    if (!VCX_CHECK_FIELD(cmd, qpc, qpc, primary_address_path.vhca_port_num, 1,
                         1)) {
        cmd->syndrome = VCX_REFUSAL_QP_PORT;
        return false;
    }
    return vcx_lookup(cmd, VCX_KIND_PD, IFC_GET(qpc, qpc, pd));
}

static bool check_receive(VcxCommand *cmd, VcxQp *qp, const uint8_t *qpc)
{
    unsigned gid = IFC_GET(qpc, qpc, primary_address_path.src_addr_index);

    if (!qp->transport->admit) {
        return true;
    }
    if (qp->transport->is_connected && !vcx_vport_gid(cmd->fw->vport, gid)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                          "there is no GID at index %u", gid);
    }
    return VCX_CHECK_FIELD(cmd, qpc, qpc, mtu, MLX5_QPC_MTU_256_BYTES,
                           MLX5_QPC_MTU_4K_BYTES) &&
           VCX_CHECK_FIELD(cmd, qpc, qpc, log_rra_max, 0, VCX_LOG_MAX_READS);
}

static bool check_context(VcxCommand *cmd, VcxQp *qp, const uint8_t *qpc,
                          uint8_t state)
{
    switch (state) {
    case MLX5_QPC_STATE_INIT:
        return check_init(cmd, qpc);
    case MLX5_QPC_STATE_RTR:
        return check_receive(cmd, qp, qpc);
    default:
        return VCX_CHECK_FIELD(cmd, qpc, qpc, log_sra_max, 0,
                               VCX_LOG_MAX_READS);
    }
}

static void merge_context(uint8_t *qpc, const uint8_t *from,
                          const Transition *transition, uint32_t options)
{
    for (const IfcField *f = transition->fields; f && f->width; f++) {
        ifc_set(qpc, *f, ifc_get(from, *f));
    }
    for (size_t i = 0; i < ARRAY_SIZE(optional_fields); i++) {
        IfcField field = optional_fields[i].field;

        if (options & optional_fields[i].bit) {
            ifc_set(qpc, field, ifc_get(from, field));
        }
    }
    if (transition->to == MLX5_QPC_STATE_RTR) {
        memcpy(IFC_ADDR(qpc, qpc, primary_address_path.rgid_rip),
               IFC_ADDR(qpc, from, primary_address_path.rgid_rip),
               VCX_GID_SIZE);
    }
}

/* All transitions that carry a context have the layout of RST2INIT. */
bool vcx_cmd_modify_qp(VcxCommand *cmd)
{
    uint32_t options = IFC_GET(rst2init_qp_in, cmd->in, opt_param_mask);
    const Transition *transition = transitions;
    VcxQp *qp = qp_of(cmd);
    uint8_t qpc[IFC_SIZE(qpc)];

    while (transition->opcode != cmd->opcode) {
        transition++;
        assert(transition < transitions + ARRAY_SIZE(transitions));
    }
    if (qp->state != transition->from) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_QP_STATE,
                          "QP 0x%x is in state %u", qp->obj.number, qp->state);
    }

    memcpy(qpc, qp->context, sizeof(qpc));
    merge_context(qpc, IFC_ADDR(rst2init_qp_in, cmd->in, qpc), transition,
                  options);
    if (!vcx_check_mask(cmd, options, transition->options) ||
        !check_context(cmd, qp, qpc, transition->to)) {
        return false;
    }
    memcpy(qp->context, qpc, sizeof(qpc));
    vcx_qp_set_state(qp, transition->to);
    return true;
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

    vcx_qp_query(qp, IFC_ADDR(query_qp_out, cmd->out, qpc));
    if (IFC_GET(query_qp_in, cmd->in, qpc_ext)) {
        put_extension(IFC_ADDR(query_qp_out, cmd->out,
                               qp_pas_or_qpc_ext_and_pas), qp->first_failure);
    }
    return true;
}
