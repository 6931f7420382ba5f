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

/* A queue starts this fraction of a page, times page_offset, into it. */
#define LOG_PAGE_QUANTA 6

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
    vcx_errors_add(&cmd->fn->adapter->errors, 0, "%s 0x%x is not implemented",
                   what, value);
    cmd->status = status;
    return false;
}

bool vcx_check_quota(VcxCommand *cmd, VcxKind kind, uint32_t quota,
                     VcxStatus status)
{
    return cmd->fn->objects.count[kind] < quota ||
           vcx_refuse(cmd, status, "no %s is left of the %u allowed",
                      vcx_kind_name(kind), quota);
}

bool vcx_check_memory(VcxCommand *cmd, uint64_t bytes)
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

bool vcx_check_mask(VcxCommand *cmd, uint64_t mask, uint64_t allowed)
{
    return !(mask & ~allowed) ||
           vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                      "bit %d of the mask selects a field that may not be "
                      "changed",
                      ctz64(mask & ~allowed));
}

void *vcx_lookup(VcxCommand *cmd, VcxKind kind, uint32_t number)
{
    VcxObject *obj = vcx_find(cmd->fn, kind, number);

    if (!obj) {
        vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE, "there is no %s 0x%x",
                   vcx_kind_name(kind), number);
    }
    return obj;
}

void *vcx_acquire(VcxCommand *cmd, VcxKind kind, uint32_t number)
{
    VcxObject *obj = vcx_lookup(cmd, kind, number);

    if (obj) {
        vcx_object_hold(cmd->object, obj);
    }
    return obj;
}

VcxPageList vcx_page_list(VcxCommand *cmd, const uint8_t *pas,
                          unsigned log_page_size, unsigned page_offset)
{
    unsigned page_shift = VCX_PAGE_SHIFT + log_page_size;

    return (VcxPageList) {
        .addresses = pas,
        .count = (cmd->in + cmd->in_size - pas) / sizeof(uint64_t),
        .page_shift = page_shift,
        .offset = (uint64_t)page_offset << (page_shift - LOG_PAGE_QUANTA),
    };
}

bool vcx_make_ring(VcxCommand *cmd, VcxRing *ring, const VcxPageList *list,
                   unsigned log_size, unsigned log_stride)
{
    uint64_t needed = vcx_pages_needed(list, log_size + log_stride);
    Error *err = NULL;

    if (needed > list->count) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_INPUT_LENGTH, "the queue needs %"
                          PRIu64 " pages but has %zu", needed, list->count);
    }
    return vcx_ring_init(cmd->fn, ring, list, log_size, log_stride, &err) ||
           vcx_refuse_with(cmd, VCX_STATUS_NO_RESOURCES, err);
}

bool vcx_make_wq_ring(VcxCommand *cmd, VcxRing *ring, const uint8_t *wq,
                      unsigned min_log_stride, unsigned max_log_stride)
{
    VcxPageList list = vcx_page_list(cmd, IFC_ADDR(wq, wq, pas),
                                     IFC_GET(wq, wq, log_wq_pg_sz),
                                     IFC_GET(wq, wq, page_offset));

    return VCX_CHECK_FIELD(cmd, wq, wq, log_wq_sz, 0, VCX_LOG_MAX_WQ_SIZE) &&
           VCX_CHECK_FIELD(cmd, wq, wq, log_wq_stride, min_log_stride,
                           max_log_stride) &&
           vcx_make_ring(cmd, ring, &list, IFC_GET(wq, wq, log_wq_sz),
                         IFC_GET(wq, wq, log_wq_stride));
}
