/*
 * vcx: firmware commands that move a queue pair from state to state
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/roce/dc.h"
#include "hw/rdma/roce/infiniband.h"

#define QPC(field) IFC_FIELD(qpc, field)
#define PATH(field) IFC_FIELD(qpc, primary_address_path.field)

/* A transition takes some fields always, and others only on request. */
typedef struct Transition {
    uint16_t opcode;
    uint8_t from;
    uint8_t to;
    const IfcField *fields;
    uint32_t options;
    uint32_t second_options;
} Transition;

static const IfcField init_fields[] = {
    QPC(q_key), QPC(counter_set_id), QPC(rre), QPC(rwe), QPC(rae),
    QPC(atomic_mode), QPC(lag_tx_port_affinity), PATH(pkey_index),
    PATH(vhca_port_num), { },
};

static const IfcField receive_fields[] = {
    QPC(mtu), QPC(log_msg_max), QPC(remote_qpn), QPC(next_rcv_psn),
    QPC(min_rnr_nak), QPC(log_rra_max), PATH(src_addr_index), PATH(stat_rate),
    PATH(hop_limit), PATH(tclass), PATH(flow_label), PATH(dscp),
    PATH(udp_sport), PATH(eth_prio), PATH(rmac_47_32), PATH(rmac_31_0),
    PATH(rlid), PATH(mlid), PATH(sl), PATH(grh), { },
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
    { VCX_QP_OPT_DRAIN_ON_MISMATCH, QPC(drain_sigerr) },
    { VCX_QP_OPT_AFFINITY, QPC(lag_tx_port_affinity) },
    { VCX_QP_OPT_PORT, PATH(vhca_port_num) },
    { VCX_QP_OPT_COUNTER_SET, QPC(counter_set_id) },
};

#define OPT_ALWAYS \
    (VCX_QP_OPT_RRE | VCX_QP_OPT_RAE | VCX_QP_OPT_RWE | VCX_QP_OPT_Q_KEY)
#define OPT_SENDING (OPT_ALWAYS | VCX_QP_OPT_RNR_TIMEOUT | VCX_QP_OPT_PM_STATE)

#define TRANSITION(op, from, to, ...) \
    { MLX5_CMD_OP_##op##_QP, MLX5_QPC_STATE_##from, MLX5_QPC_STATE_##to, \
      __VA_ARGS__ }

static const Transition transitions[] = {
    TRANSITION(RST2INIT, RST, INIT, init_fields, 0),
    TRANSITION(INIT2INIT, INIT, INIT, NULL,
               OPT_ALWAYS | VCX_QP_OPT_PKEY_INDEX | VCX_QP_OPT_PORT |
               VCX_QP_OPT_DRAIN_ON_MISMATCH, VCX_QP_OPT_2_MEMCPY),
    TRANSITION(INIT2RTR, INIT, RTR, receive_fields,
               OPT_ALWAYS | VCX_QP_OPT_PKEY_INDEX),
    TRANSITION(RTR2RTS, RTR, RTS, send_fields, OPT_SENDING),
    TRANSITION(RTS2RTS, RTS, RTS, NULL,
               OPT_SENDING | VCX_QP_OPT_COUNTER_SET | VCX_QP_OPT_AFFINITY,
               VCX_QP_OPT_2_RESET_STREAM | VCX_QP_OPT_2_UDP_PORT),
    TRANSITION(SQERR2RTS, SQER, RTS, NULL, OPT_SENDING),
    { MLX5_CMD_OP_SQD_RTS_QP, VCX_QPC_STATE_DRAINED, MLX5_QPC_STATE_RTS, NULL,
      OPT_SENDING },
};

static bool check_init(VcxCommand *cmd, const uint8_t *qpc)
{
    if (!VCX_CHECK_FIELD(cmd, qpc, qpc, primary_address_path.vhca_port_num, 1,
                         1)) {
        cmd->syndrome = VCX_REFUSAL_QP_PORT;
        return false;
    }
    return vcx_lookup(cmd, VCX_KIND_PD, IFC_GET(qpc, qpc, pd));
}

static bool has_source(VcxCommand *cmd, const uint8_t *qpc)
{
    VcxPath path = {
        .gid_index = IFC_GET(qpc, qpc, primary_address_path.src_addr_index),
        .lacks_grh = !IFC_GET(qpc, qpc, primary_address_path.grh),
    };

    return (vcx_is_infiniband(cmd->fn->settings) ?
            vcx_ib_source(cmd->fw->roce, &path) :
            vcx_vport_gid(cmd->fw->vport, path.gid_index)) ||
           vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                      "there is no GID at index %u", path.gid_index);
}

static bool check_receive(VcxCommand *cmd, VcxQp *qp, const uint8_t *qpc)
{
    if (!qp->transport->admit) {
        return true;
    }
    if ((qp->transport->is_connected || qp->transport->is_target) &&
        !has_source(cmd, qpc)) {
        return false;
    }
    return VCX_CHECK_FIELD(cmd, qpc, qpc, mtu, MLX5_QPC_MTU_256_BYTES,
                           MLX5_QPC_MTU_4K_BYTES) &&
           VCX_CHECK_FIELD(cmd, qpc, qpc, log_rra_max, 0, VCX_LOG_MAX_READS);
}

/* With one, a process could pose as the kernel's connection manager. */
static bool check_qkey(VcxCommand *cmd, const uint8_t *qpc)
{
    return !(IFC_GET(qpc, qpc, q_key) & ROCE_QKEY_CONTROLLED) || !cmd->user ||
           cmd->user->may_send_frames ||
           vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER, "only a process with "
                      "CAP_NET_RAW may use a controlled Q_Key");
}

bool vcx_check_qp_context(VcxCommand *cmd, VcxQp *qp, const uint8_t *qpc,
                          uint8_t state)
{
    uint32_t counters = IFC_GET(qpc, qpc, counter_set_id);

    /* The kernel may since have freed a set that it gave the QP. */
    if ((qp->state == MLX5_QPC_STATE_RST ||
         counters != QPC_GET(qp, counter_set_id)) &&
        !vcx_check_optional(cmd, VCX_KIND_Q_COUNTER, counters)) {
        return false;
    }
    if (vcx_is_infiniband(cmd->fn->settings) &&
        !VCX_CHECK_FIELD(cmd, qpc, qpc, primary_address_path.pkey_index, 0,
                         IB_PORT_PKEYS - 1)) {
        return false;
    }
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

static bool reset_stream(VcxCommand *cmd, VcxQp *qp)
{
    uint16_t stream = ifc_get(cmd->in, QP_IN_STREAM);

    return vcx_dci_reset_stream(qp, stream) ||
           vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER, "stream %u of QP 0x%x has "
                      "not failed", stream, qp->obj.number);
}

/* Comes after all other checks, because it changes the QP. */
static bool apply_extension(VcxCommand *cmd, VcxQp *qp, uint64_t options)
{
    if (!(options & (VCX_QP_OPT_2_RESET_STREAM | VCX_QP_OPT_2_MEMCPY))) {
        return true;
    }
    if (!vcx_check_range(cmd, "qpc_ext", ifc_get(cmd->in, QP_IN_HAS_EXTENSION),
                         1, 1) ||
        !vcx_check_input(cmd, VCX_EXTENDED_QP_IN_SIZE)) {
        return false;
    }
    if (options & VCX_QP_OPT_2_RESET_STREAM) {
        return reset_stream(cmd, qp);
    }
    qp->requester.may_copy = ifc_get(cmd->in, QP_IN_MEMCPY);
    return true;
}

static bool check_options(VcxCommand *cmd, const Transition *transition,
                          uint32_t options, uint64_t second_options)
{
    uint32_t absent =
        (VCX_HAS(cmd->fn, SIGNATURES) ? 0 : VCX_QP_OPT_DRAIN_ON_MISMATCH) |
        (cmd->fn->settings->ports > 1 ? 0 : VCX_QP_OPT_AFFINITY);
    uint32_t second_absent = VCX_HAS(cmd->fn, MEMCPY) ? 0 : VCX_QP_OPT_2_MEMCPY;

    return vcx_check_mask(cmd, options, transition->options & ~absent) &&
           vcx_check_mask(cmd, second_options,
                          transition->second_options & ~second_absent);
}

static const Transition *find_transition(uint16_t opcode)
{
    for (size_t i = 0; i < ARRAY_SIZE(transitions); i++) {
        if (transitions[i].opcode == opcode) {
            return &transitions[i];
        }
    }
    g_assert_not_reached();
}

/* All transitions that carry a context have the layout of RST2INIT. */
bool vcx_cmd_modify_qp(VcxCommand *cmd)
{
    const uint8_t *from = IFC_ADDR(rst2init_qp_in, cmd->in, qpc);
    uint32_t options = IFC_GET(rst2init_qp_in, cmd->in, opt_param_mask);
    uint64_t second_options = ifc_get(cmd->in, QP_IN_SECOND_MASK);
    const Transition *transition = find_transition(cmd->opcode);
    VcxQp *qp = container_of(cmd->object, VcxQp, obj);
    uint8_t qpc[IFC_SIZE(qpc)];

    if (qp->state != transition->from) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_QP_STATE,
                          "QP 0x%x is in state %u", qp->obj.number, qp->state);
    }

    memcpy(qpc, qp->context, sizeof(qpc));
    merge_context(qpc, from, transition, options);
    /* A process's QP keeps the PD that it was created with, and holds. */
    if (qp->state == MLX5_QPC_STATE_RST && !vcx_uid_is_user(qp->obj.uid)) {
        IFC_COPY(qpc, qpc, from, pd);
    }
    if (second_options & VCX_QP_OPT_2_UDP_PORT) {
        IFC_COPY(qpc, qpc, from, primary_address_path.udp_sport);
    }
    if (!check_options(cmd, transition, options, second_options) ||
        !check_qkey(cmd, qpc) ||
        !vcx_check_qp_context(cmd, qp, qpc, transition->to) ||
        !apply_extension(cmd, qp, second_options)) {
        return false;
    }
    memcpy(qp->context, qpc, sizeof(qpc));
    vcx_qp_set_state(qp, transition->to);
    return true;
}
