/*
 * vcx: dispatching a firmware command by its row in the table
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/core/dump.h"
#include "hw/rdma/fw/opcodes.h"
#include "hw/rdma/trace.h"

static bool check_sender(VcxCommand *cmd, const VcxOpcode *row)
{
    if (!vcx_uid_is_user(cmd->uid)) {
        return row->sender != VCX_SENDER_MANAGER || vcx_check_manager(cmd);
    }
    cmd->user = vcx_find(cmd->fn, VCX_KIND_USER, cmd->uid);
    if (!cmd->user) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                          "there is no user context 0x%x", cmd->uid);
    }
    if (row->sender <= VCX_SENDER_KERNEL) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_OPCODE,
                          "only the kernel may send this command");
    }
    return row->sender == VCX_SENDER_USER || cmd->user->may_send_frames ||
           vcx_refuse(cmd, VCX_STATUS_BAD_OPCODE, "only a process that had "
                      "CAP_NET_RAW when it opened the device may send frames");
}

/* Returns VCX_KIND__MAX for a type of general object that we lack. */
static VcxKind kind_of(VcxFunction *fn, const VcxOpcode *row, const uint8_t *in)
{
    return row->kind == VCX_KIND_BY_TYPE ?
           vcx_general_kind(fn, IFC_GET(general_in, in, obj_type)) : row->kind;
}

static bool run_on_object(VcxCommand *cmd, const VcxOpcode *row)
{
    VcxKind kind = kind_of(cmd->fn, row, cmd->in);

    if (kind == VCX_KIND__MAX) {
        return vcx_unimplemented(cmd, VCX_STATUS_BAD_PARAMETER, "object type",
                                 IFC_GET(general_in, cmd->in, obj_type));
    }
    if (row->role == VCX_ROLE_CREATES) {
        if (!vcx_create(cmd, kind, row->handler)) {
            return false;
        }
        ifc_set(cmd->out, row->number, cmd->object->number);
        return true;
    }
    cmd->object = vcx_lookup_own(cmd, kind, ifc_get(cmd->in, row->number));
    return cmd->object && (kind != VCX_KIND_QP || vcx_check_dct_or_qp(cmd)) &&
           row->handler(cmd);
}

static bool dispatch(VcxCommand *cmd, const VcxOpcode *row)
{
    if (cmd->fw->state < row->needs) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_SYSTEM_STATE, "%s must come "
                          "first", cmd->fw->state == VCX_FUNCTION_DISABLED ?
                          "ENABLE_HCA" : "INIT_HCA");
    }
    if (!vcx_check_input(cmd, row->in_size) || !check_sender(cmd, row)) {
        return false;
    }
    return row->role == VCX_ROLE_NONE ? row->handler(cmd)
                                      : run_on_object(cmd, row);
}

/*
 * Returns the object that an input names, if its sender may use that.  The
 * input need not be well-formed.
 */
static VcxObject *named_object(VcxFunction *fn, const VcxOpcode *row,
                               const uint8_t *in, size_t in_size)
{
    VcxObject *obj = NULL;

    if (row && row->role >= VCX_ROLE_USES && in_size >= row->in_size &&
        kind_of(fn, row, in) != VCX_KIND__MAX) {
        obj = vcx_find(fn, kind_of(fn, row, in), ifc_get(in, row->number));
    }
    return obj && vcx_may_change(IFC_GET(header_in, in, uid), obj) ? obj : NULL;
}

VcxFate vcx_fw_fate(VcxFirmware *fw, const uint8_t *in, size_t in_size)
{
    VcxFaultEvent event = {
        .target = VCX_FAULT_TARGET_CMD,
        .opcode = IFC_GET(header_in, in, opcode),
    };
    VcxObject *obj = named_object(fw->fn, vcx_opcode_find(event.opcode), in,
                                  in_size);

    if (obj && obj->class->kind == VCX_KIND_QP) {
        event.qp = obj->number;
    }
    if (event.opcode == MLX5_CMD_OP_CREATE_MKEY &&
        in_size >= IFC_SIZE(create_mkey_in)) {
        const uint8_t *mkc = IFC_ADDR(create_mkey_in, in,
                                      memory_key_mkey_entry);

        event.free = IFC_GET(mkc, mkc, free);
        event.mode = vcx_mkc_mode(mkc) % VCX_MKEY_MODE__MAX;
    }
    return vcx_fault_point(fw->fn, &event);
}

static void fail_on_purpose(VcxCommand *cmd, const VcxOpcode *row,
                            const VcxFate *fate)
{
    const char *name = row ? row->name : "an unknown command";

    cmd->status = fate->status ?: VCX_STATUS_NO_RESOURCES;
    cmd->syndrome = fate->syndrome;
    if (fate->dropped) {
        vcx_errors_add(cmd->fn, fate->rule,
                       "%s: dropped, and left unanswered", name);
    } else {
        vcx_errors_add(cmd->fn, fate->rule,
                       "%s: failed on purpose, with status 0x%x", name,
                       cmd->status);
    }
}

static void run(VcxCommand *cmd, const VcxOpcode *row, const VcxFate *fate)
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
static void dump_command(const VcxCommand *cmd, const VcxOpcode *row)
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
        .uid = IFC_GET(header_in, in, uid),
    };
    size_t index = vcx_opcode_index(cmd.opcode);
    const VcxOpcode *row = vcx_opcode_find(cmd.opcode);

    cmd.out_size = MAX(out_size, row ? row->out_size : IFC_SIZE(header_out));
    cmd.out = g_malloc0(cmd.out_size);
    run(&cmd, row, fate);
    vcx_fw_balance_pages(fw);
    if (row && row->role == VCX_ROLE_DESTROYS) {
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
