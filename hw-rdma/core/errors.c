/*
 * vcx: why recent operations failed
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/core/adapter.h"
#include "hw/rdma/trace.h"

void vcx_errors_add(VcxErrors *errors, uint32_t rule, const char *fmt, ...)
{
    VcxErrorInfo *info = g_queue_peek_tail(&errors->recent);
    g_autofree char *reason = NULL;
    va_list args;

    va_start(args, fmt);
    reason = g_strdup_vprintf(fmt, args);
    va_end(args);
    trace_vcx_error(reason);

    /* A queue's worth of flushes must not push out their cause. */
    if (!info || info->rule != rule || strcmp(info->reason, reason)) {
        info = g_new(VcxErrorInfo, 1);
        *info = (VcxErrorInfo) {
            .number = ++errors->last_number,
            .reason = g_steal_pointer(&reason),
            .has_rule = rule,
            .rule = rule,
        };
        g_queue_push_tail(&errors->recent, info);
    }
    info->count++;
    info->time = vcx_now();
    if (errors->recent.length > VCX_MAX_ERRORS) {
        qapi_free_VcxErrorInfo(g_queue_pop_head(&errors->recent));
    }
}

VcxErrorInfo *vcx_errors_find_next(VcxErrors *errors, uint64_t number)
{
    uint64_t oldest = errors->last_number + 1 - errors->recent.length;

    return number > errors->last_number ? NULL :
           g_queue_peek_nth(&errors->recent, MAX(number, oldest) - oldest);
}

void vcx_errors_clear(VcxErrors *errors)
{
    g_queue_clear_full(&errors->recent, (GDestroyNotify)qapi_free_VcxErrorInfo);
}
