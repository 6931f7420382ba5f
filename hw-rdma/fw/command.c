/*
 * vcx: the state of one firmware command, and helpers for its handler
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/log.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/fw/command.h"

/* The syndromes of commands that have only one cause for a status. */
static uint32_t usual_syndrome(uint16_t opcode, VcxStatus status)
{
    static const struct {
        uint16_t opcode;
        VcxStatus status;
        uint32_t syndrome;
    } known[] = {
        { MLX5_CMD_OP_CREATE_QP, VCX_STATUS_LIMIT_EXCEEDED,
          VCX_REFUSAL_NO_QPS },
        { MLX5_CMD_OP_CREATE_MKEY, VCX_STATUS_LIMIT_EXCEEDED,
          VCX_REFUSAL_NO_KEY_INDEXES },
        { MLX5_CMD_OP_DEALLOC_PD, VCX_STATUS_BAD_RESOURCE_STATE,
          VCX_REFUSAL_PD_IN_USE },
        { MLX5_CMD_OP_DESTROY_CQ, VCX_STATUS_BAD_RESOURCE_STATE,
          VCX_REFUSAL_CQ_IN_USE },
    };

    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        if (known[i].opcode == opcode && known[i].status == status) {
            return known[i].syndrome;
        }
    }
    return 0;
}

bool vcx_refuse(VcxCommand *cmd, VcxStatus status, const char *fmt, ...)
{
    va_list args;

    assert(!cmd->reason);
    va_start(args, fmt);
    cmd->reason = g_strdup_vprintf(fmt, args);
    va_end(args);
    cmd->status = status;
    cmd->syndrome = usual_syndrome(cmd->opcode, status);
    return false;
}

bool vcx_refuse_with(VcxCommand *cmd, VcxStatus status, Error *err)
{
    vcx_refuse(cmd, status, "%s", error_get_pretty(err));
    error_free(err);
    return false;
}

bool vcx_unimplemented(VcxCommand *cmd, VcxStatus status, const char *what,
                       unsigned value)
{
    qemu_log_mask(LOG_UNIMP, "vcx: %s 0x%x is not implemented\n", what, value);
    vcx_errors_add(cmd->fn, 0, "%s 0x%x is not implemented",
                   what, value);
    cmd->status = status;
    return false;
}

bool vcx_check_input(VcxCommand *cmd, size_t size)
{
    return cmd->in_size >= size ||
           vcx_refuse(cmd, VCX_STATUS_BAD_INPUT_LENGTH, "the input has %zu of "
                      "its %zu bytes", cmd->in_size, size);
}

bool vcx_check_feature(VcxCommand *cmd, bool is_present, const char *what)
{
    return is_present || vcx_refuse(cmd, VCX_STATUS_BAD_OPCODE,
                                    "the adapter has no %s", what);
}

bool vcx_check_quota(VcxCommand *cmd, VcxKind kind, uint32_t quota,
                     VcxStatus status)
{
    return cmd->fn->objects.count[kind] < quota ||
           vcx_refuse(cmd, status, "no %s is left of the %u allowed",
                      vcx_kind_name(kind), quota);
}

static bool check_memory(VcxCommand *cmd, uint64_t bytes)
{
    Error *err = NULL;

    return vcx_memory_has_room(cmd->fn->adapter, bytes, &err) ||
           vcx_refuse_with(cmd, VCX_STATUS_NO_RESOURCES, err);
}

bool vcx_check_range(VcxCommand *cmd, const char *name, uint64_t value,
                     uint64_t min, uint64_t max)
{
    if (value >= min && value <= max) {
        return true;
    }
    if (min == max) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER, "%s is %" PRIu64
                          " but must be %" PRIu64, name, value, min);
    }
    return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER, "%s is %" PRIu64
                      ", outside %" PRIu64 "..%" PRIu64, name, value, min, max);
}

bool vcx_check_manager(VcxCommand *cmd)
{
    return (vcx_is_manager(cmd->fn) && !cmd->user) ||
           vcx_refuse(cmd, VCX_STATUS_BAD_OPCODE,
                      "only the kernel's driver of the PF may do this");
}

VcxFunction *vcx_function_of(VcxCommand *cmd, unsigned id)
{
    return vcx_check_manager(cmd) &&
           vcx_check_range(cmd, "the function's number", id, 0,
                           cmd->fn->settings->vfs) ?
           cmd->fn->adapter->functions[id] : NULL;
}

/* All commands that name a vport have its number at the same offset. */
static unsigned vport_number(VcxCommand *cmd)
{
    return IFC_GET(query_vport_state_in, cmd->in, vport_number);
}

VcxVport *vcx_vport_of(VcxCommand *cmd)
{
    VcxFunction *fn = !vport_number(cmd) ? cmd->fn :
                      vcx_function_of(cmd, vport_number(cmd));

    return fn ? fn->vport : NULL;
}

VcxVport *vcx_vf_vport_of(VcxCommand *cmd)
{
    if (!vport_number(cmd)) {
        vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER, "vport 0 is not a VF's");
        return NULL;
    }
    return vcx_vport_of(cmd);
}

bool vcx_check_mask(VcxCommand *cmd, uint64_t mask, uint64_t allowed)
{
    return !(mask & ~allowed) ||
           vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                      "bit %d of the mask selects a field that may not be "
                      "changed",
                      ctz64(mask & ~allowed));
}

static void *look_up(VcxCommand *cmd, VcxKind kind, uint32_t number,
                     bool may_be_shared)
{
    VcxObject *obj = vcx_find(cmd->fn, kind, number);

    if (!obj) {
        vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE, "there is no %s 0x%x",
                   vcx_kind_name(kind), number);
    } else if (vcx_may_change(cmd->uid, obj) ||
               (may_be_shared && obj->uid == VCX_UID_SHARED)) {
        return obj;
    } else if (vcx_uid_is_user(obj->uid)) {
        vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE, "%s 0x%x belongs to user "
                   "context 0x%x, not to 0x%x", vcx_kind_name(kind), number,
                   obj->uid, cmd->uid);
    } else {
        vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE, "%s 0x%x belongs to the "
                   "kernel, not to user context 0x%x", vcx_kind_name(kind),
                   number, cmd->uid);
    }
    return NULL;
}

void *vcx_lookup(VcxCommand *cmd, VcxKind kind, uint32_t number)
{
    return look_up(cmd, kind, number, true);
}

void *vcx_lookup_own(VcxCommand *cmd, VcxKind kind, uint32_t number)
{
    return look_up(cmd, kind, number, false);
}

void *vcx_acquire(VcxCommand *cmd, VcxKind kind, uint32_t number)
{
    VcxObject *obj = vcx_lookup(cmd, kind, number);

    if (obj) {
        vcx_object_hold(cmd->object, obj);
    }
    return obj;
}

bool vcx_claim(VcxCommand *cmd, VcxKind kind, uint32_t number)
{
    return !cmd->user || vcx_acquire(cmd, kind, number);
}

bool vcx_check_optional(VcxCommand *cmd, VcxKind kind, uint32_t number)
{
    return !cmd->user || !number || vcx_lookup(cmd, kind, number);
}

bool vcx_create(VcxCommand *cmd, VcxKind kind, VcxHandler *fill)
{
    cmd->object = vcx_object_new(vcx_class_of(kind), cmd->fn, cmd->uid);
    /* Or else the next process to get this uid would inherit the object. */
    if (cmd->user) {
        vcx_object_hold(cmd->object, &cmd->user->obj);
    }
    if (fill(cmd) && check_memory(cmd, cmd->object->size) &&
        (vcx_object_add(&cmd->fn->objects, cmd->object) ||
         vcx_refuse(cmd, VCX_STATUS_LIMIT_EXCEEDED, "no %s is left",
                    vcx_kind_name(kind)))) {
        return true;
    }
    g_clear_pointer(&cmd->object, vcx_object_free);
    return false;
}
