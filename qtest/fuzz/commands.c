/*
 * vcx fuzzing: moves on the command queue and the registers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "stage.h"

/* Beyond this an input has only lists and reserved fields. */
#define DAMAGED_PART 1024

#define OP(name, layout) { MLX5_CMD_OP_##name, IFC_SIZE(layout##_in) }

/* Those that do not occur in setting the stage. */
static const struct {
    uint16_t opcode;
    size_t size;
} other_commands[] = {
    OP(NOP, nop), OP(DISABLE_HCA, disable_hca), OP(TEARDOWN_HCA, teardown_hca),
    OP(QUERY_ISSI, query_issi), OP(MANAGE_PAGES, manage_pages),
    OP(QUERY_HCA_CAP, query_hca_cap), OP(SET_HCA_CAP, set_hca_cap),
    OP(QUERY_ADAPTER, query_adapter),
    OP(DEALLOC_PD, dealloc_pd), OP(DEALLOC_UAR, dealloc_uar),
    OP(DEALLOC_XRCD, dealloc_xrcd),
    OP(DEALLOC_TRANSPORT_DOMAIN, dealloc_transport_domain),
    OP(QUERY_MKEY, query_mkey), OP(DESTROY_MKEY, destroy_mkey),
    OP(QUERY_SPECIAL_CONTEXTS, query_special_contexts),
    OP(PAGE_FAULT_RESUME, page_fault_resume),
    OP(QUERY_EQ, query_eq), OP(DESTROY_EQ, destroy_eq),
    OP(QUERY_CQ, query_cq), OP(MODIFY_CQ, modify_cq),
    OP(DESTROY_CQ, destroy_cq),
    OP(INIT2INIT_QP, init2init_qp), OP(RTS2RTS_QP, rts2rts_qp),
    OP(SQERR2RTS_QP, sqerr2rts_qp), OP(2ERR_QP, qp_2err), OP(2RST_QP, qp_2rst),
    OP(QUERY_QP, query_qp), OP(DESTROY_QP, destroy_qp),
    OP(ATTACH_TO_MCG, attach_to_mcg), OP(DETACH_FROM_MCG, detach_from_mcg),
    OP(MODIFY_RMP, modify_rmp), OP(QUERY_RMP, query_rmp),
    OP(DESTROY_RMP, destroy_rmp), OP(ARM_XRC_SRQ, arm_xrc_srq),
    OP(QUERY_XRC_SRQ, query_xrc_srq), OP(DESTROY_XRC_SRQ, destroy_xrc_srq),
    OP(QUERY_VPORT_STATE, query_vport_state),
    OP(QUERY_NIC_VPORT_CONTEXT, query_nic_vport_context),
    OP(QUERY_ROCE_ADDRESS, query_roce_address),
    OP(QUERY_HCA_VPORT_PKEY, query_hca_vport_pkey),
    OP(QUERY_VPORT_COUNTER, query_vport_counter),
    OP(QUERY_Q_COUNTER, query_q_counter),
    OP(DEALLOC_Q_COUNTER, dealloc_q_counter),
    OP(MODIFY_TIS, modify_tis), OP(QUERY_TIS, query_tis),
    OP(DESTROY_TIS, destroy_tis),
    OP(MODIFY_SQ, modify_sq), OP(QUERY_SQ, query_sq),
    OP(DESTROY_SQ, destroy_sq),
    OP(MODIFY_RQ, modify_rq), OP(QUERY_RQ, query_rq),
    OP(DESTROY_RQ, destroy_rq),
    OP(MODIFY_RQT, modify_rqt), OP(DESTROY_RQT, destroy_rqt),
    OP(MODIFY_TIR, modify_tir), OP(DESTROY_TIR, destroy_tir),
    OP(MODIFY_FLOW_TABLE, modify_flow_table),
    OP(DESTROY_FLOW_TABLE, destroy_flow_table),
    OP(DESTROY_FLOW_GROUP, destroy_flow_group),
    OP(DELETE_FLOW_TABLE_ENTRY, delete_fte),
    OP(DEALLOC_MODIFY_HEADER_CONTEXT, dealloc_modify_header_context),
    OP(DEALLOC_PACKET_REFORMAT_CONTEXT, dealloc_packet_reformat_context),
    OP(QUERY_FLOW_COUNTER, query_flow_counter),
    OP(MODIFY_VPORT_STATE, modify_vport_state),
    OP(QUERY_ESW_VPORT_CONTEXT, query_esw_vport_context),
    OP(QUERY_CONG_PARAMS, query_cong_params),
    OP(MODIFY_CONG_PARAMS, modify_cong_params),
    OP(QUERY_CONG_STATISTICS, query_cong_statistics),
    OP(CREATE_LAG, create_lag), OP(MODIFY_LAG, modify_lag),
    OP(QUERY_LAG, query_lag), OP(CREATE_VPORT_LAG, create_vport_lag),
};

static const uint16_t extension_commands[] = {
    MLX5_CMD_OP_DESTROY_UMEM, MLX5_CMD_OP_DESTROY_UCTX, MLX5_CMD_OP_DESTROY_PSV,
    MLX5_CMD_OP_DESTROY_GENERAL_OBJECT, MLX5_CMD_OP_QUERY_DCT,
    MLX5_CMD_OP_DRAIN_DCT, MLX5_CMD_OP_DESTROY_DCT, MLX5_CMD_OP_SQD_RTS_QP,
    MLX5_CMD_OP_MODIFY_MEMIC, MLX5_CMD_OP_DEALLOC_MEMIC,
    MLX5_CMD_OP_QUERY_FLOW_COUNTER, MLX5_CMD_OP_DEALLOC_FLOW_COUNTER,
};

static size_t take_output_size(Script *script)
{
    static const size_t sizes[] = {
        VCX_CMD_INLINE_SIZE, VCX_CMD_HEADER_SIZE, 300, 1000,
        IFC_SIZE(query_hca_cap_out),
    };

    return TAKE_ONE_OF(script, sizes);
}

static void damage_and_submit(Stage *stage)
{
    static const int changes[] = { 0, 0, 0, 8, 64, 512, -1, -8 };
    Adapter *a = stage->a;
    Script *script = &stage->script;

    a->in_size += TAKE_ONE_OF(script, changes);
    /* Most fields that matter are near the start. */
    if (!take_flag(script)) {
        take_damage(script, a->in,
                    MIN(a->in_size, take_flag(script) ? DAMAGED_PART : 128));
    }
    submit_command(stage, take_output_size(script));
}

static void recall_command(Stage *stage)
{
    Adapter *a = stage->a;
    GBytes *old = a->history->pdata[take_choice(&stage->script,
                                                a->history->len)];

    cmd_begin(a, 0, 0);
    cmd_append(a, g_bytes_get_data(old, NULL), g_bytes_get_size(old));
}

void repeat_command(Stage *stage)
{
    recall_command(stage);
    damage_and_submit(stage);
}

/* Returns the first object of the kind that a command is about. */
static uint32_t first_object(Stage *stage, uint16_t opcode)
{
    switch (opcode) {
    case MLX5_CMD_OP_CREATE_MKEY ... MLX5_CMD_OP_DESTROY_MKEY:
        return stage->a->dma_key >> R_VCX_KEY_INDEX_SHIFT;
    case MLX5_CMD_OP_CREATE_QP ... MLX5_CMD_OP_INIT2INIT_QP:
    case MLX5_CMD_OP_CREATE_DCT ... MLX5_CMD_OP_QUERY_DCT:
    case MLX5_CMD_OP_ATTACH_TO_MCG ... MLX5_CMD_OP_DETACH_FROM_MCG:
        return stage->qps[0].number;
    case MLX5_CMD_OP_CREATE_XRC_SRQ ... MLX5_CMD_OP_ARM_XRC_SRQ:
        return stage->xrc_srq.number;
    case MLX5_CMD_OP_CREATE_SQ ... MLX5_CMD_OP_QUERY_SQ:
        return stage->eth_sq.wq.number;
    case MLX5_CMD_OP_CREATE_RQ ... MLX5_CMD_OP_QUERY_RQ:
        return stage->eth_rq.wq.number;
    case MLX5_CMD_OP_DEALLOC_UAR:
        return stage->a->uar;
    case MLX5_CMD_OP_QUERY_VPORT_STATE ... MLX5_CMD_OP_QUERY_VPORT_COUNTER:
        return 0;
    }
    return 1;
}

void new_command(Stage *stage)
{
    static const uint8_t steps[] = { 0, 0, 0, 1, 1, 2, 3, 6 };
    Adapter *a = stage->a;
    Script *script = &stage->script;
    unsigned which = take_choice(script, ARRAY_SIZE(other_commands));
    uint16_t opcode = other_commands[which].opcode;
    uint32_t number = first_object(stage, opcode) + TAKE_ONE_OF(script, steps);

    cmd_begin_for(a, opcode, other_commands[which].size, number);
    switch (opcode) {
    case MLX5_CMD_OP_ATTACH_TO_MCG:
    case MLX5_CMD_OP_DETACH_FROM_MCG:
        memcpy(CMD_ADDR(a, attach_to_mcg, multicast_gid), group_gid, GID_SIZE);
        break;
    case MLX5_CMD_OP_MANAGE_PAGES:
        cmd_begin(a, opcode, other_commands[which].size);
        CMD_SET(a, manage_pages, op_mod, take_choice(script, 3));
        CMD_SET(a, manage_pages, input_num_entries, number);
        break;
    case MLX5_CMD_OP_MODIFY_FLOW_TABLE:
    case MLX5_CMD_OP_DESTROY_FLOW_TABLE:
    case MLX5_CMD_OP_DESTROY_FLOW_GROUP:
    case MLX5_CMD_OP_DELETE_FLOW_TABLE_ENTRY:
        cmd_begin(a, opcode, other_commands[which].size);
        CMD_SET(a, delete_fte, table_id, number);
        break;
    }
    damage_and_submit(stage);
}

/* The kernel writes the uid, and passes on whatever else a process says. */
void intrude(Stage *stage)
{
    Adapter *a = stage->a;
    Script *script = &stage->script;
    uint16_t opcode;

    if (take_flag(script)) {
        opcode = take_flag(script) ? TAKE_ONE_OF(script, extension_commands)
                                   : TAKE_ONE_OF(script, other_commands).opcode;
        cmd_begin_for(a, opcode, VCX_EXTENDED_QP_IN_SIZE,
                      first_object(stage, opcode) + take_choice(script, 16));
    } else {
        recall_command(stage);
    }
    take_damage(script, a->in, MIN(a->in_size, DAMAGED_PART));
    CMD_SET(a, header, uid, stage->intruder.uid);
    submit_command(stage, take_output_size(script));
}

uint16_t take_register(Script *script)
{
    static const uint16_t registers[] = {
        VCX_REG_PMTU, VCX_REG_PTYS, VCX_REG_PAOS, VCX_REG_PFCC, VCX_REG_PPCNT,
        VCX_REG_PDDR, VCX_REG_NODE_DESC, VCX_REG_HOST_ENDIANNESS, VCX_REG_DTOR,
        VCX_REG_QPTS, VCX_REG_QETCR, VCX_REG_QTCT, VCX_REG_QPDPM, VCX_REG_QCAM,
        VCX_REG_PMLP, VCX_REG_PPLM, VCX_REG_PCAM, VCX_REG_MTCAP, VCX_REG_MTMP,
        VCX_REG_MCIA, VCX_REG_MGIR, VCX_REG_MNVDA, VCX_REG_MNVQC, VCX_REG_MNVIA,
        VCX_REG_MNVGC, VCX_REG_MCQS, VCX_REG_MCQI, VCX_REG_MQIS, VCX_REG_MCAM,
    };

    return TAKE_ONE_OF(script, registers);
}

void access_register(Stage *stage)
{
    enum { ROOM = 512, SETTINGS = 16 };
    Script *script = &stage->script;
    uint16_t id = take_register(script);

    take_damage(script, register_begin(stage->a, id, ROOM, take_flag(script)),
                SETTINGS);
    submit_command(stage, stage->a->in_size);
}

void resize_cq(Stage *stage)
{
    Adapter *a = stage->a;
    CqOptions options = { .log_size = take_choice(&stage->script, 8) };

    options.wide = take_flag(&stage->script);
    CMD_BEGIN_FOR(a, MODIFY_CQ, modify_cq, stage->cq.number);
    CMD_SET(a, modify_cq, op_mod, MLX5_MODIFY_CQ_IN_OP_MOD_RESIZE_CQ);
    cq_describe(a, CMD_ADDR(a, modify_cq, cq_context), options);
    damage_and_submit(stage);
}

void damage_delivery(Stage *stage)
{
    Adapter *a = stage->a;
    Script *script = &stage->script;
    VcxCmdDescriptor descriptor;
    VcxMailbox mailbox;
    uint64_t addr;

    recall_command(stage);
    descriptor = cmd_prepare(a, take_output_size(script));
    take_damage(script, &descriptor, sizeof(descriptor));

    addr = cmd_mailbox(a, take_flag(script), 0);
    qtest_bufread(a->qts, addr, &mailbox, sizeof(mailbox));
    take_damage(script, (uint8_t *)&mailbox + sizeof(mailbox.data),
                sizeof(mailbox) - sizeof(mailbox.data));
    qtest_bufwrite(a->qts, addr, &mailbox, sizeof(mailbox));
    cmd_submit(a, take_choice(script, VCX_CMD_SLOTS), &descriptor);
}

void write_register(Stage *stage)
{
    static const uint32_t offsets[] = {
        A_VCX_CMD_DOORBELL, A_VCX_CMDQ_HIGH, A_VCX_CMDQ_LOW, A_VCX_UAR_CQ_ARM,
        A_VCX_UAR_CQ_NUMBER, A_VCX_UAR_EQ_ARM, A_VCX_UAR_EQ_UPDATE,
        A_VCX_UAR_SEND,
    };
    Adapter *a = stage->a;
    Script *script = &stage->script;
    uint32_t pages[] = { a->uar, 0, 1, a->uar + 1 };
    uint32_t page = TAKE_ONE_OF(script, pages);
    size_t size = BIT(take_choice(script, 4));
    uint8_t data[sizeof(uint64_t)] = { };
    uint32_t offset = take_flag(script) ? take_choice(script, VCX_PAGE_SIZE)
                                        : TAKE_ONE_OF(script, offsets);

    take_damage(script, data, size);
    uar_write(a, page, offset, data, size);
    qpci_memread(a->pci, a->bar, page * VCX_PAGE_SIZE + offset, data, size);
}
