/*
 * vcx: firmware commands for DC targets (DCTs)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/roce/dc.h"

#define SAME(field) { IFC_FIELD(dctc, field), IFC_FIELD(qpc, field) }
#define AS(field, in_qpc) { IFC_FIELD(dctc, field), IFC_FIELD(qpc, in_qpc) }
#define IN_PATH(field, in_ads) AS(field, primary_address_path.in_ads)

/* The engine knows a DCT by a QP's context. */
static const struct {
    IfcField in_dctc;
    IfcField in_qpc;
} fields[] = {
    SAME(user_index), SAME(counter_set_id), SAME(atomic_mode), SAME(rre),
    SAME(rwe), SAME(rae), SAME(cs_res), SAME(min_rnr_nak), SAME(pd),
    SAME(dc_access_key), SAME(mtu), AS(cqn, cqn_rcv),
    AS(srqn_xrqn, srqn_rmpn_xrqn), IN_PATH(tclass, tclass),
    IN_PATH(flow_label, flow_label), IN_PATH(port, vhca_port_num),
    IN_PATH(pkey_index, pkey_index), IN_PATH(my_addr_index, src_addr_index),
    IN_PATH(hop_limit, hop_limit), IN_PATH(eth_prio, eth_prio),
    IN_PATH(dscp, dscp),
};

static VcxQp *dct_of(VcxCommand *cmd)
{
    return container_of(cmd->object, VcxQp, obj);
}

bool vcx_check_dct_or_qp(VcxCommand *cmd)
{
    bool is_dct = dct_of(cmd)->transport->is_target;
    bool needs_dct = cmd->opcode == MLX5_CMD_OP_QUERY_DCT ||
                     cmd->opcode == MLX5_CMD_OP_DRAIN_DCT ||
                     cmd->opcode == MLX5_CMD_OP_DESTROY_DCT;

    return is_dct == needs_dct ||
           vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE, "QP 0x%x is %s DCT",
                      cmd->object->number, is_dct ? "a" : "no");
}

static void convert_context(const uint8_t *dctc, uint8_t *qpc)
{
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        ifc_set(qpc, fields[i].in_qpc, ifc_get(dctc, fields[i].in_dctc));
    }
    IFC_SET(qpc, qpc, st, VCX_QPC_ST_DCT);
    IFC_SET(qpc, qpc, no_sq, 1);
    IFC_SET(qpc, qpc, rq_type, VCX_RQ_TYPE_SRQ);
    IFC_SET(qpc, qpc, log_rra_max, VCX_LOG_MAX_READS);
}

static bool fill_dct(VcxCommand *cmd)
{
    const uint8_t *dctc = IFC_ADDR(create_dct_in, cmd->in, dct_context_entry);
    uint8_t qpc[IFC_SIZE(qpc)] = { };
    VcxQp *dct = dct_of(cmd);

    convert_context(dctc, qpc);
    return vcx_check_feature(cmd, vcx_qp_set_up(dct, qpc), "DC transport") &&
           VCX_CHECK_FIELD(cmd, dctc, dctc, rlky, 0, 0) &&
           vcx_lookup(cmd, VCX_KIND_PD, QPC_GET(dct, pd)) &&
           vcx_check_qp_context(cmd, dct, qpc, MLX5_QPC_STATE_RTR) &&
           vcx_equip_qp(cmd, dct);
}

/* It has no transitions, but needs its number before it can start. */
bool vcx_cmd_create_dct(VcxCommand *cmd)
{
    if (!vcx_create(cmd, VCX_KIND_QP, fill_dct)) {
        return false;
    }
    vcx_qp_set_state(dct_of(cmd), MLX5_QPC_STATE_RTR);
    IFC_SET(create_dct_out, cmd->out, dctn, cmd->object->number);
    return true;
}

bool vcx_cmd_query_dct(VcxCommand *cmd)
{
    uint8_t *dctc = IFC_ADDR(query_dct_out, cmd->out, dct_context_entry);
    VcxQp *dct = dct_of(cmd);

    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        ifc_set(dctc, fields[i].in_dctc,
                ifc_get(dct->context, fields[i].in_qpc));
    }
    IFC_SET(dctc, dctc, state, dct->state == MLX5_QPC_STATE_ERR ?
            MLX5_DCTC_STATE_DRAINED : MLX5_DCTC_STATE_ACTIVE);
    IFC_SET(dctc, dctc, dc_access_key_violation_count, dct->target->bad_keys);
    return true;
}

/* The driver waits for the event without a time limit. */
bool vcx_cmd_drain_dct(VcxCommand *cmd)
{
    vcx_qp_shut_down(dct_of(cmd), MLX5_QPC_STATE_ERR);
    vcx_event_post_for_queue(cmd->object,
                             MLX5_EVENT_TYPE_CODING_DCT_ALL_CONNECTIONS_CLOSED);
    return true;
}

bool vcx_cmd_destroy_dct(VcxCommand *cmd)
{
    if (dct_of(cmd)->state != MLX5_QPC_STATE_ERR) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE_STATE,
                          "DCT 0x%x has not been drained", cmd->object->number);
    }
    return vcx_cmd_destroy_qp(cmd);
}
