/*
 * vcx: the table of firmware commands
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/opcodes.h"

#define ROW(who, op, layout, fn, ...) {                         \
    MLX5_CMD_OP_##op, #op, vcx_cmd_##fn, IFC_SIZE(layout##_in), \
    IFC_SIZE(layout##_out), VCX_SENDER_##who, __VA_ARGS__       \
}

#define EARLY(who, op, layout, fn, state) \
    ROW(who, op, layout, fn, VCX_FUNCTION_##state)
#define PLAIN(who, op, layout, fn) \
    ROW(who, op, layout, fn, VCX_FUNCTION_RUNNING)
#define CREATES(who, op, layout, fn, kind, field)                    \
    ROW(who, op, layout, fn, VCX_FUNCTION_RUNNING, VCX_ROLE_CREATES, \
        VCX_KIND_##kind, IFC_FIELD(layout##_out, field))
#define USES(who, op, layout, fn, kind, field)                    \
    ROW(who, op, layout, fn, VCX_FUNCTION_RUNNING, VCX_ROLE_USES, \
        VCX_KIND_##kind, IFC_FIELD(layout##_in, field))
#define DESTROYS(who, op, layout, fn, kind, field)                    \
    ROW(who, op, layout, fn, VCX_FUNCTION_RUNNING, VCX_ROLE_DESTROYS, \
        VCX_KIND_##kind, IFC_FIELD(layout##_in, field))

/*
 * The kernel passes a process's commands on almost unread.  Before a row says
 * USER, its handler must take no bus address from the input, and must look up
 * every object that the input names.  There are two exceptions, for commands
 * that the kernel writes itself: CREATE_UMEM, and a queue with no UMEM bit.
 */
static const VcxOpcode opcodes[] = {
    EARLY(KERNEL, ENABLE_HCA, enable_hca, enable_hca, DISABLED),
    EARLY(KERNEL, DISABLE_HCA, disable_hca, disable_hca, ENABLED),
    EARLY(KERNEL, INIT_HCA, init_hca, init_hca, ENABLED),
    PLAIN(KERNEL, TEARDOWN_HCA, teardown_hca, teardown_hca),
    EARLY(USER, QUERY_ISSI, query_issi, query_issi, ENABLED),
    EARLY(KERNEL, SET_ISSI, set_issi, set_issi, ENABLED),
    EARLY(KERNEL, QUERY_PAGES, query_pages, query_pages, ENABLED),
    EARLY(KERNEL, MANAGE_PAGES, manage_pages, manage_pages, ENABLED),
    EARLY(USER, QUERY_HCA_CAP, query_hca_cap, query_hca_cap, ENABLED),
    EARLY(KERNEL, SET_HCA_CAP, set_hca_cap, set_hca_cap, ENABLED),
    EARLY(USER, QUERY_ADAPTER, query_adapter, query_adapter, ENABLED),
    EARLY(KERNEL, ACCESS_REG, access_register, access_reg, ENABLED),
    EARLY(USER, NOP, nop, nop, DISABLED),

    PLAIN(MANAGER, CREATE_LAG, create_lag, create_lag),
    PLAIN(MANAGER, MODIFY_LAG, modify_lag, modify_lag),
    PLAIN(USER, QUERY_LAG, query_lag, query_lag),
    PLAIN(MANAGER, DESTROY_LAG, destroy_lag, destroy_lag),
    PLAIN(MANAGER, CREATE_VPORT_LAG, create_vport_lag, bond_vport),
    PLAIN(MANAGER, DESTROY_VPORT_LAG, destroy_vport_lag, part_vport),

    CREATES(KERNEL, CREATE_UCTX, create_uctx, create_user, USER, uid),
    DESTROYS(KERNEL, DESTROY_UCTX, destroy_uctx, destroy, USER, uid),
    CREATES(USER, CREATE_UMEM, create_umem, create_umem, UMEM, umem_id),
    DESTROYS(USER, DESTROY_UMEM, destroy_umem, destroy, UMEM, umem_id),
    CREATES(USER, CREATE_GENERAL_OBJECT, general, create_general, BY_TYPE,
            obj_id),
    DESTROYS(USER, DESTROY_GENERAL_OBJECT, general, destroy, BY_TYPE, obj_id),

    CREATES(USER, ALLOC_PD, alloc_pd, nop, PD, pd),
    DESTROYS(USER, DEALLOC_PD, dealloc_pd, destroy, PD, pd),
    CREATES(USER, ALLOC_UAR, alloc_uar, nop, UAR, uar),
    DESTROYS(USER, DEALLOC_UAR, dealloc_uar, destroy, UAR, uar),
    CREATES(USER, ALLOC_XRCD, alloc_xrcd, nop, XRCD, xrcd),
    DESTROYS(USER, DEALLOC_XRCD, dealloc_xrcd, destroy, XRCD, xrcd),
    CREATES(USER, ALLOC_TRANSPORT_DOMAIN, alloc_transport_domain, nop,
            TRANSPORT_DOMAIN, transport_domain),
    DESTROYS(USER, DEALLOC_TRANSPORT_DOMAIN, dealloc_transport_domain, destroy,
             TRANSPORT_DOMAIN, transport_domain),

    CREATES(USER, CREATE_MKEY, create_mkey, create_mkey, MKEY, mkey_index),
    USES(USER, QUERY_MKEY, query_mkey, query_mkey, MKEY, mkey_index),
    DESTROYS(USER, DESTROY_MKEY, destroy_mkey, destroy, MKEY, mkey_index),
    PLAIN(KERNEL, QUERY_SPECIAL_CONTEXTS, query_special_contexts,
          query_special_keys),
    PLAIN(KERNEL, PAGE_FAULT_RESUME, page_fault_resume, page_fault_resume),
    PLAIN(USER, CREATE_PSV, create_psv, create_psv),
    DESTROYS(USER, DESTROY_PSV, destroy_psv, destroy, PSV, psvn),
    PLAIN(KERNEL, ALLOC_MEMIC, alloc_memic, alloc_memic),
    PLAIN(KERNEL, MODIFY_MEMIC, modify_memic, modify_memic),
    PLAIN(KERNEL, DEALLOC_MEMIC, dealloc_memic, dealloc_memic),

    CREATES(KERNEL, CREATE_EQ, create_eq, create_eq, EQ, eq_number),
    USES(KERNEL, QUERY_EQ, query_eq, query_eq, EQ, eq_number),
    DESTROYS(KERNEL, DESTROY_EQ, destroy_eq, destroy, EQ, eq_number),
    CREATES(USER, CREATE_CQ, create_cq, create_cq, CQ, cqn),
    USES(USER, QUERY_CQ, query_cq, query_cq, CQ, cqn),
    USES(USER, MODIFY_CQ, modify_cq, modify_cq, CQ, cqn),
    DESTROYS(USER, DESTROY_CQ, destroy_cq, destroy, CQ, cqn),

    CREATES(USER, CREATE_QP, create_qp, create_qp, QP, qpn),
    USES(USER, RST2INIT_QP, rst2init_qp, modify_qp, QP, qpn),
    USES(USER, INIT2INIT_QP, init2init_qp, modify_qp, QP, qpn),
    USES(USER, INIT2RTR_QP, init2rtr_qp, modify_qp, QP, qpn),
    USES(USER, RTR2RTS_QP, rtr2rts_qp, modify_qp, QP, qpn),
    USES(USER, RTS2RTS_QP, rts2rts_qp, modify_qp, QP, qpn),
    USES(USER, SQERR2RTS_QP, sqerr2rts_qp, modify_qp, QP, qpn),
    USES(USER, SQD_RTS_QP, sqd2rts_qp, modify_qp, QP, qpn),
    USES(USER, 2ERR_QP, qp_2err, qp_to_error, QP, qpn),
    USES(USER, 2RST_QP, qp_2rst, qp_to_reset, QP, qpn),
    USES(USER, QUERY_QP, query_qp, query_qp, QP, qpn),
    DESTROYS(USER, DESTROY_QP, destroy_qp, destroy_qp, QP, qpn),
    USES(USER, ATTACH_TO_MCG, attach_to_mcg, attach_to_mcg, QP, qpn),
    USES(USER, DETACH_FROM_MCG, detach_from_mcg, detach_from_mcg, QP, qpn),

    PLAIN(USER, CREATE_DCT, create_dct, create_dct),
    USES(USER, QUERY_DCT, query_dct, query_dct, QP, dctn),
    USES(USER, DRAIN_DCT, drain_dct, drain_dct, QP, dctn),
    DESTROYS(USER, DESTROY_DCT, destroy_dct, destroy_dct, QP, dctn),

    CREATES(USER, CREATE_RMP, create_rmp, create_rmp, RMP, rmpn),
    USES(USER, MODIFY_RMP, modify_rmp, modify_rmp, RMP, rmpn),
    USES(USER, QUERY_RMP, query_rmp, query_rmp, RMP, rmpn),
    DESTROYS(USER, DESTROY_RMP, destroy_rmp, destroy, RMP, rmpn),
    CREATES(KERNEL, CREATE_XRC_SRQ, create_xrc_srq, create_xrc_srq, XRC_SRQ,
            xrc_srqn),
    USES(KERNEL, ARM_XRC_SRQ, arm_xrc_srq, arm_xrc_srq, XRC_SRQ, xrc_srqn),
    USES(KERNEL, QUERY_XRC_SRQ, query_xrc_srq, query_xrc_srq, XRC_SRQ,
         xrc_srqn),
    DESTROYS(KERNEL, DESTROY_XRC_SRQ, destroy_xrc_srq, destroy, XRC_SRQ,
             xrc_srqn),

    PLAIN(USER, QUERY_VPORT_STATE, query_vport_state, query_vport_state),
    PLAIN(USER, QUERY_NIC_VPORT_CONTEXT, query_nic_vport_context,
          query_nic_vport_context),
    PLAIN(KERNEL, MODIFY_NIC_VPORT_CONTEXT, modify_nic_vport_context,
          modify_nic_vport_context),
    PLAIN(KERNEL, SET_ROCE_ADDRESS, set_roce_address, set_roce_address),
    PLAIN(USER, QUERY_ROCE_ADDRESS, query_roce_address, query_roce_address),
    PLAIN(KERNEL, MAD_IFC, mad_ifc, mad_ifc),
    PLAIN(USER, QUERY_HCA_VPORT_CONTEXT, query_hca_vport_context,
          query_hca_vport_context),
    PLAIN(KERNEL, MODIFY_HCA_VPORT_CONTEXT, modify_hca_vport_context,
          modify_hca_vport_context),
    PLAIN(USER, QUERY_HCA_VPORT_GID, query_hca_vport_gid, query_hca_vport_gid),
    PLAIN(KERNEL, QUERY_HCA_VPORT_PKEY, query_hca_vport_pkey, query_pkey),
    PLAIN(USER, QUERY_VPORT_COUNTER, query_vport_counter, query_vport_counter),
    PLAIN(USER, QUERY_CONG_STATISTICS, query_cong_statistics,
          query_cong_statistics),
    PLAIN(USER, QUERY_CONG_PARAMS, query_cong_params, query_cong_params),
    PLAIN(MANAGER, MODIFY_CONG_PARAMS, modify_cong_params, modify_cong_params),
    CREATES(USER, ALLOC_Q_COUNTER, alloc_q_counter, nop, Q_COUNTER,
            counter_set_id),
    USES(USER, QUERY_Q_COUNTER, query_q_counter, query_q_counter, Q_COUNTER,
         counter_set_id),
    DESTROYS(USER, DEALLOC_Q_COUNTER, dealloc_q_counter, destroy, Q_COUNTER,
             counter_set_id),

    PLAIN(MANAGER, MODIFY_VPORT_STATE, modify_vport_state, modify_vport_state),
    PLAIN(USER, QUERY_ESW_FUNCTIONS, query_esw_functions, query_esw_functions),
    PLAIN(MANAGER, QUERY_ESW_VPORT_CONTEXT, query_esw_vport_context,
          query_esw_vport_context),
    PLAIN(MANAGER, MODIFY_ESW_VPORT_CONTEXT, modify_esw_vport_context,
          modify_esw_vport_context),
    PLAIN(MANAGER, SET_L2_TABLE_ENTRY, set_l2_table_entry, nop),
    PLAIN(MANAGER, DELETE_L2_TABLE_ENTRY, delete_l2_table_entry, nop),

    CREATES(USER, CREATE_TIS, create_tis, create_tis, TIS, tisn),
    USES(USER, MODIFY_TIS, modify_tis, modify_tis, TIS, tisn),
    USES(USER, QUERY_TIS, query_tis, query_tis, TIS, tisn),
    DESTROYS(USER, DESTROY_TIS, destroy_tis, destroy, TIS, tisn),
    CREATES(RAW, CREATE_SQ, create_sq, create_sq, SQ, sqn),
    USES(USER, MODIFY_SQ, modify_sq, modify_sq, SQ, sqn),
    USES(USER, QUERY_SQ, query_sq, query_sq, SQ, sqn),
    DESTROYS(USER, DESTROY_SQ, destroy_sq, destroy, SQ, sqn),
    CREATES(USER, CREATE_RQ, create_rq, create_rq, RQ, rqn),
    USES(USER, MODIFY_RQ, modify_rq, modify_rq, RQ, rqn),
    USES(USER, QUERY_RQ, query_rq, query_rq, RQ, rqn),
    DESTROYS(USER, DESTROY_RQ, destroy_rq, destroy, RQ, rqn),
    PLAIN(USER, SET_PP_RATE_LIMIT, set_pp_rate_limit, set_rate),

    CREATES(USER, CREATE_RQT, create_rqt, create_rqt, RQT, rqtn),
    USES(USER, MODIFY_RQT, modify_rqt, modify_rqt, RQT, rqtn),
    DESTROYS(USER, DESTROY_RQT, destroy_rqt, destroy, RQT, rqtn),
    CREATES(USER, CREATE_TIR, create_tir, create_tir, TIR, tirn),
    USES(USER, MODIFY_TIR, modify_tir, modify_tir, TIR, tirn),
    DESTROYS(USER, DESTROY_TIR, destroy_tir, destroy, TIR, tirn),

    PLAIN(KERNEL, SET_FLOW_TABLE_ROOT, set_flow_table_root,
          set_flow_table_root),
    CREATES(USER, CREATE_FLOW_TABLE, create_flow_table, create_flow_table,
            FLOW_TABLE, table_id),
    USES(USER, MODIFY_FLOW_TABLE, modify_flow_table, modify_flow_table,
         FLOW_TABLE, table_id),
    DESTROYS(USER, DESTROY_FLOW_TABLE, destroy_flow_table, destroy_flow_table,
             FLOW_TABLE, table_id),
    USES(USER, CREATE_FLOW_GROUP, create_flow_group, create_flow_group,
         FLOW_TABLE, table_id),
    USES(USER, DESTROY_FLOW_GROUP, destroy_flow_group, destroy_flow_group,
         FLOW_TABLE, table_id),
    USES(USER, SET_FLOW_TABLE_ENTRY, set_fte, set_flow_entry, FLOW_TABLE,
         table_id),
    USES(USER, DELETE_FLOW_TABLE_ENTRY, delete_fte, delete_flow_entry,
         FLOW_TABLE, table_id),
    CREATES(USER, ALLOC_FLOW_COUNTER, alloc_flow_counter, alloc_flow_counter,
            FLOW_COUNTER, flow_counter_id),
    PLAIN(USER, QUERY_FLOW_COUNTER, query_flow_counter, query_flow_counter),
    DESTROYS(USER, DEALLOC_FLOW_COUNTER, dealloc_flow_counter, destroy,
             FLOW_COUNTER, flow_counter_id),
    CREATES(USER, ALLOC_MODIFY_HEADER_CONTEXT, alloc_modify_header_context,
            alloc_rewrite, REWRITE, modify_header_id),
    DESTROYS(USER, DEALLOC_MODIFY_HEADER_CONTEXT, dealloc_modify_header_context,
             destroy, REWRITE, modify_header_id),
    CREATES(USER, ALLOC_PACKET_REFORMAT_CONTEXT, alloc_packet_reformat_context,
            alloc_reformat, REFORMAT, packet_reformat_id),
    DESTROYS(USER, DEALLOC_PACKET_REFORMAT_CONTEXT,
             dealloc_packet_reformat_context, destroy, REFORMAT,
             packet_reformat_id),
};

size_t vcx_opcode_count(void)
{
    return ARRAY_SIZE(opcodes);
}

uint16_t vcx_opcode_at(size_t index)
{
    return opcodes[index].value;
}

size_t vcx_opcode_index(uint16_t opcode)
{
    size_t index = 0;

    while (index < ARRAY_SIZE(opcodes) && opcodes[index].value != opcode) {
        index++;
    }
    return index;
}

const VcxOpcode *vcx_opcode_find(uint16_t opcode)
{
    size_t index = vcx_opcode_index(opcode);

    return index < ARRAY_SIZE(opcodes) ? &opcodes[index] : NULL;
}

const char *vcx_opcode_name(uint16_t opcode)
{
    const VcxOpcode *row = vcx_opcode_find(opcode);

    return row ? row->name : NULL;
}

bool vcx_opcode_names_qp(uint16_t opcode)
{
    const VcxOpcode *row = vcx_opcode_find(opcode);

    return row && row->role >= VCX_ROLE_USES && row->kind == VCX_KIND_QP;
}
