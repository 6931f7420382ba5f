/*
 * vcx: the table of firmware commands, and dispatching a command by it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/core/dump.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/trace.h"

typedef enum Role {
    ROLE_NONE,
    /* The handler fills cmd->object in, and it is numbered if that succeeds. */
    ROLE_CREATES,
    /* The input names an object, which the handler finds in cmd->object. */
    ROLE_USES,
    /* The same, and the object is gone if the handler succeeds. */
    ROLE_DESTROYS,
} Role;

typedef struct Opcode {
    uint16_t value;
    const char *name;
    VcxHandler *handler;
    size_t in_size;
    size_t out_size;
    VcxFunctionState needs;
    Role role;
    VcxKind kind;
    IfcField number;
} Opcode;

#define ROW(op, layout, fn, ...) {                              \
    MLX5_CMD_OP_##op, #op, vcx_cmd_##fn, IFC_SIZE(layout##_in), \
    IFC_SIZE(layout##_out), __VA_ARGS__                         \
}

#define EARLY(op, layout, fn, state) ROW(op, layout, fn, VCX_FUNCTION_##state)
#define PLAIN(op, layout, fn) ROW(op, layout, fn, VCX_FUNCTION_RUNNING)
#define CREATES(op, layout, fn, kind, field) \
    ROW(op, layout, fn, VCX_FUNCTION_RUNNING, ROLE_CREATES, VCX_KIND_##kind, \
        IFC_FIELD(layout##_out, field))
#define USES(op, layout, fn, kind, field) \
    ROW(op, layout, fn, VCX_FUNCTION_RUNNING, ROLE_USES, VCX_KIND_##kind, \
        IFC_FIELD(layout##_in, field))
#define DESTROYS(op, layout, fn, kind, field) \
    ROW(op, layout, fn, VCX_FUNCTION_RUNNING, ROLE_DESTROYS, VCX_KIND_##kind, \
        IFC_FIELD(layout##_in, field))

static const Opcode opcodes[] = {
    EARLY(ENABLE_HCA, enable_hca, enable_hca, DISABLED),
    EARLY(DISABLE_HCA, disable_hca, disable_hca, ENABLED),
    EARLY(INIT_HCA, init_hca, init_hca, ENABLED),
    PLAIN(TEARDOWN_HCA, teardown_hca, teardown_hca),
    EARLY(QUERY_ISSI, query_issi, query_issi, ENABLED),
    EARLY(SET_ISSI, set_issi, set_issi, ENABLED),
    EARLY(QUERY_PAGES, query_pages, query_pages, ENABLED),
    EARLY(MANAGE_PAGES, manage_pages, manage_pages, ENABLED),
    EARLY(QUERY_HCA_CAP, query_hca_cap, query_hca_cap, ENABLED),
    EARLY(SET_HCA_CAP, set_hca_cap, set_hca_cap, ENABLED),
    EARLY(QUERY_ADAPTER, query_adapter, query_adapter, ENABLED),
    EARLY(ACCESS_REG, access_register, access_reg, ENABLED),
    EARLY(NOP, nop, nop, DISABLED),

    CREATES(ALLOC_PD, alloc_pd, nop, PD, pd),
    DESTROYS(DEALLOC_PD, dealloc_pd, destroy, PD, pd),
    CREATES(ALLOC_UAR, alloc_uar, nop, UAR, uar),
    DESTROYS(DEALLOC_UAR, dealloc_uar, destroy, UAR, uar),
    CREATES(ALLOC_XRCD, alloc_xrcd, nop, XRCD, xrcd),
    DESTROYS(DEALLOC_XRCD, dealloc_xrcd, destroy, XRCD, xrcd),
    CREATES(ALLOC_TRANSPORT_DOMAIN, alloc_transport_domain, nop,
            TRANSPORT_DOMAIN, transport_domain),
    DESTROYS(DEALLOC_TRANSPORT_DOMAIN, dealloc_transport_domain, destroy,
             TRANSPORT_DOMAIN, transport_domain),

    CREATES(CREATE_MKEY, create_mkey, create_mkey, MKEY, mkey_index),
    USES(QUERY_MKEY, query_mkey, query_mkey, MKEY, mkey_index),
    DESTROYS(DESTROY_MKEY, destroy_mkey, destroy, MKEY, mkey_index),
    PLAIN(QUERY_SPECIAL_CONTEXTS, query_special_contexts, query_special_keys),
    PLAIN(PAGE_FAULT_RESUME, page_fault_resume, page_fault_resume),

    CREATES(CREATE_EQ, create_eq, create_eq, EQ, eq_number),
    USES(QUERY_EQ, query_eq, query_eq, EQ, eq_number),
    DESTROYS(DESTROY_EQ, destroy_eq, destroy, EQ, eq_number),
    CREATES(CREATE_CQ, create_cq, create_cq, CQ, cqn),
    USES(QUERY_CQ, query_cq, query_cq, CQ, cqn),
    USES(MODIFY_CQ, modify_cq, modify_cq, CQ, cqn),
    DESTROYS(DESTROY_CQ, destroy_cq, destroy, CQ, cqn),

    CREATES(CREATE_QP, create_qp, create_qp, QP, qpn),
    USES(RST2INIT_QP, rst2init_qp, modify_qp, QP, qpn),
    USES(INIT2INIT_QP, init2init_qp, modify_qp, QP, qpn),
    USES(INIT2RTR_QP, init2rtr_qp, modify_qp, QP, qpn),
    USES(RTR2RTS_QP, rtr2rts_qp, modify_qp, QP, qpn),
    USES(RTS2RTS_QP, rts2rts_qp, modify_qp, QP, qpn),
    USES(SQERR2RTS_QP, sqerr2rts_qp, modify_qp, QP, qpn),
    USES(2ERR_QP, qp_2err, qp_to_error, QP, qpn),
    USES(2RST_QP, qp_2rst, qp_to_reset, QP, qpn),
    USES(QUERY_QP, query_qp, query_qp, QP, qpn),
    DESTROYS(DESTROY_QP, destroy_qp, destroy_qp, QP, qpn),
    USES(ATTACH_TO_MCG, attach_to_mcg, attach_to_mcg, QP, qpn),
    USES(DETACH_FROM_MCG, detach_from_mcg, detach_from_mcg, QP, qpn),

    CREATES(CREATE_RMP, create_rmp, create_rmp, RMP, rmpn),
    USES(MODIFY_RMP, modify_rmp, modify_rmp, RMP, rmpn),
    USES(QUERY_RMP, query_rmp, query_rmp, RMP, rmpn),
    DESTROYS(DESTROY_RMP, destroy_rmp, destroy, RMP, rmpn),
    CREATES(CREATE_XRC_SRQ, create_xrc_srq, create_xrc_srq, XRC_SRQ, xrc_srqn),
    USES(ARM_XRC_SRQ, arm_xrc_srq, arm_xrc_srq, XRC_SRQ, xrc_srqn),
    USES(QUERY_XRC_SRQ, query_xrc_srq, query_xrc_srq, XRC_SRQ, xrc_srqn),
    DESTROYS(DESTROY_XRC_SRQ, destroy_xrc_srq, destroy, XRC_SRQ, xrc_srqn),

    PLAIN(QUERY_VPORT_STATE, query_vport_state, query_vport_state),
    PLAIN(QUERY_NIC_VPORT_CONTEXT, query_nic_vport_context,
          query_nic_vport_context),
    PLAIN(MODIFY_NIC_VPORT_CONTEXT, modify_nic_vport_context,
          modify_nic_vport_context),
    PLAIN(SET_ROCE_ADDRESS, set_roce_address, set_roce_address),
    PLAIN(QUERY_ROCE_ADDRESS, query_roce_address, query_roce_address),
    PLAIN(QUERY_HCA_VPORT_PKEY, query_hca_vport_pkey, query_pkey),
    PLAIN(QUERY_VPORT_COUNTER, query_vport_counter, query_vport_counter),
    PLAIN(QUERY_CONG_STATISTICS, query_cong_statistics, query_cong_statistics),
    CREATES(ALLOC_Q_COUNTER, alloc_q_counter, nop, Q_COUNTER,
            counter_set_id),
    USES(QUERY_Q_COUNTER, query_q_counter, query_q_counter, Q_COUNTER,
         counter_set_id),
    DESTROYS(DEALLOC_Q_COUNTER, dealloc_q_counter, destroy, Q_COUNTER,
             counter_set_id),

    CREATES(CREATE_TIS, create_tis, create_tis, TIS, tisn),
    USES(MODIFY_TIS, modify_tis, modify_tis, TIS, tisn),
    USES(QUERY_TIS, query_tis, query_tis, TIS, tisn),
    DESTROYS(DESTROY_TIS, destroy_tis, destroy, TIS, tisn),
    CREATES(CREATE_SQ, create_sq, create_sq, SQ, sqn),
    USES(MODIFY_SQ, modify_sq, modify_sq, SQ, sqn),
    USES(QUERY_SQ, query_sq, query_sq, SQ, sqn),
    DESTROYS(DESTROY_SQ, destroy_sq, destroy, SQ, sqn),
    CREATES(CREATE_RQ, create_rq, create_rq, RQ, rqn),
    USES(MODIFY_RQ, modify_rq, modify_rq, RQ, rqn),
    USES(QUERY_RQ, query_rq, query_rq, RQ, rqn),
    DESTROYS(DESTROY_RQ, destroy_rq, destroy, RQ, rqn),

    CREATES(CREATE_RQT, create_rqt, create_rqt, RQT, rqtn),
    USES(MODIFY_RQT, modify_rqt, modify_rqt, RQT, rqtn),
    DESTROYS(DESTROY_RQT, destroy_rqt, destroy, RQT, rqtn),
    CREATES(CREATE_TIR, create_tir, create_tir, TIR, tirn),
    USES(MODIFY_TIR, modify_tir, modify_tir, TIR, tirn),
    DESTROYS(DESTROY_TIR, destroy_tir, destroy, TIR, tirn),

    PLAIN(SET_FLOW_TABLE_ROOT, set_flow_table_root, set_flow_table_root),
    CREATES(CREATE_FLOW_TABLE, create_flow_table, create_flow_table,
            FLOW_TABLE, table_id),
    USES(MODIFY_FLOW_TABLE, modify_flow_table, modify_flow_table, FLOW_TABLE,
         table_id),
    DESTROYS(DESTROY_FLOW_TABLE, destroy_flow_table, destroy_flow_table,
             FLOW_TABLE, table_id),
    USES(CREATE_FLOW_GROUP, create_flow_group, create_flow_group, FLOW_TABLE,
         table_id),
    USES(DESTROY_FLOW_GROUP, destroy_flow_group, destroy_flow_group,
         FLOW_TABLE, table_id),
    USES(SET_FLOW_TABLE_ENTRY, set_fte, set_flow_entry, FLOW_TABLE, table_id),
    USES(DELETE_FLOW_TABLE_ENTRY, delete_fte, delete_flow_entry, FLOW_TABLE,
         table_id),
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

static const Opcode *row_of(uint16_t opcode)
{
    size_t index = vcx_opcode_index(opcode);

    return index < ARRAY_SIZE(opcodes) ? &opcodes[index] : NULL;
}

const char *vcx_opcode_name(uint16_t opcode)
{
    const Opcode *row = row_of(opcode);

    return row ? row->name : NULL;
}

bool vcx_opcode_names_qp(uint16_t opcode)
{
    const Opcode *row = row_of(opcode);

    return row && row->role >= ROLE_USES && row->kind == VCX_KIND_QP;
}

static bool create(VcxCommand *cmd, const Opcode *row)
{
    cmd->object = vcx_object_new(vcx_class_of(row->kind), cmd->fn,
                                 IFC_GET(header_in, cmd->in, uid));
    if (row->handler(cmd) && vcx_check_memory(cmd, cmd->object->size) &&
        (vcx_object_add(&cmd->fn->objects, cmd->object) ||
         vcx_refuse(cmd, VCX_STATUS_LIMIT_EXCEEDED, "no %s is left",
                    vcx_kind_name(row->kind)))) {
        ifc_set(cmd->out, row->number, cmd->object->number);
        return true;
    }
    g_clear_pointer(&cmd->object, vcx_object_free);
    return false;
}

/*
 * Without DEVX there are no user contexts.  Even so, mlx5_ib asks that a
 * counter set for chosen QPs be one that all of them share.
 */
static bool check_owner(VcxCommand *cmd)
{
    return (cmd->opcode == MLX5_CMD_OP_ALLOC_Q_COUNTER &&
            IFC_GET(header_in, cmd->in, uid) == MLX5_SHARED_RESOURCE_UID) ||
           VCX_CHECK_FIELD(cmd, header_in, cmd->in, uid, 0, 0);
}

static bool dispatch(VcxCommand *cmd, const Opcode *row)
{
    if (cmd->fw->state < row->needs) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_SYSTEM_STATE, "%s must come "
                          "first", cmd->fw->state == VCX_FUNCTION_DISABLED ?
                          "ENABLE_HCA" : "INIT_HCA");
    }
    if (cmd->in_size < row->in_size) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_INPUT_LENGTH, "the input has %zu "
                          "of its %zu bytes", cmd->in_size, row->in_size);
    }
    if (!check_owner(cmd)) {
        return false;
    }

    if (row->role == ROLE_CREATES) {
        return create(cmd, row);
    }
    if (row->role != ROLE_NONE) {
        cmd->object = vcx_lookup(cmd, row->kind, ifc_get(cmd->in, row->number));
        if (!cmd->object) {
            return false;
        }
    }
    return row->handler(cmd);
}

/* Returns the object that an input names, which need not be well-formed. */
static VcxObject *named_object(VcxFunction *fn, const Opcode *row,
                               const uint8_t *in, size_t in_size)
{
    if (!row || row->role < ROLE_USES || in_size < row->in_size) {
        return NULL;
    }
    return vcx_find(fn, row->kind, ifc_get(in, row->number));
}

VcxFate vcx_fw_fate(VcxFirmware *fw, const uint8_t *in, size_t in_size)
{
    VcxFaultEvent event = {
        VCX_FAULT_TARGET_CMD, IFC_GET(header_in, in, opcode)
    };
    VcxObject *obj = named_object(fw->fn, row_of(event.opcode), in, in_size);

    if (obj && obj->class->kind == VCX_KIND_QP) {
        event.qp = obj->number;
    }
    if (event.opcode == MLX5_CMD_OP_CREATE_MKEY &&
        in_size >= IFC_SIZE(create_mkey_in)) {
        const uint8_t *mkc = IFC_ADDR(create_mkey_in, in,
                                      memory_key_mkey_entry);

        event.free = IFC_GET(mkc, mkc, free);
        event.mode = IFC_GET(mkc, mkc, access_mode_1_0);
    }
    return vcx_fault_point(&fw->fn->adapter->faults, &event);
}

static void fail_on_purpose(VcxCommand *cmd, const Opcode *row,
                            const VcxFate *fate)
{
    const char *name = row ? row->name : "an unknown command";

    cmd->status = fate->status ?: VCX_STATUS_NO_RESOURCES;
    cmd->syndrome = fate->syndrome;
    if (fate->dropped) {
        vcx_errors_add(&cmd->fn->adapter->errors, fate->rule,
                       "%s: dropped, and left unanswered", name);
    } else {
        vcx_errors_add(&cmd->fn->adapter->errors, fate->rule,
                       "%s: failed on purpose, with status 0x%x", name,
                       cmd->status);
    }
}

static void run(VcxCommand *cmd, const Opcode *row, const VcxFate *fate)
{
    if (fate->fails) {
        fail_on_purpose(cmd, row, fate);
    } else if (!row) {
        vcx_unimplemented(cmd, VCX_STATUS_BAD_OPCODE, "command", cmd->opcode);
    } else if (!dispatch(cmd, row)) {
        /* An unimplemented feature has no reason, and is logged already. */
        if (cmd->reason) {
            vcx_guest_error(cmd->fn, "%s: %s", row->name, cmd->reason);
        }
        memset(cmd->out, 0, cmd->out_size);
    }
}

/* The output's header has the number of whatever the command made. */
static void dump_command(const VcxCommand *cmd, const Opcode *row)
{
    if (trace_event_get_state_backends(TRACE_VCX_DUMP_COMMAND)) {
        g_autofree char *in = vcx_dump(cmd->in, cmd->in_size);
        g_autofree char *out = vcx_dump(cmd->out, IFC_SIZE(header_out));

        trace_vcx_dump_command(row ? row->name : "unknown", cmd->in_size, in,
                               out);
    }
}

uint8_t *vcx_fw_execute(VcxFirmware *fw, const uint8_t *in, size_t in_size,
                        size_t out_size, const VcxFate *fate)
{
    VcxCommand cmd = {
        .fw = fw,
        .fn = fw->fn,
        .in = in,
        .in_size = in_size,
        .opcode = IFC_GET(header_in, in, opcode),
        .op_mod = IFC_GET(header_in, in, op_mod),
    };
    size_t index = vcx_opcode_index(cmd.opcode);
    const Opcode *row = row_of(cmd.opcode);

    cmd.out_size = MAX(out_size, row ? row->out_size : IFC_SIZE(header_out));
    cmd.out = g_malloc0(cmd.out_size);
    run(&cmd, row, fate);
    vcx_fw_balance_pages(fw);
    if (row && row->role == ROLE_DESTROYS) {
        VcxObject *survivor = named_object(fw->fn, row, in, in_size);

        if (survivor) {
            vcx_object_mark_undestroyed(&fw->fn->objects, survivor);
        }
    }

    trace_vcx_command(row ? row->name : "unknown", cmd.opcode, cmd.op_mod,
                      cmd.status);
    fw->tallies[index].count++;
    fw->tallies[index].failed += cmd.status != VCX_STATUS_OK;
    IFC_SET(header_out, cmd.out, status, cmd.status);
    IFC_SET(header_out, cmd.out, syndrome, cmd.syndrome);
    dump_command(&cmd, row);
    g_free(cmd.reason);
    return cmd.out;
}
