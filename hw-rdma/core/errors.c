/*
 * vcx: the list of reasons for recent failures (query-vcx-errors)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/core/function.h"
#include "hw/rdma/trace.h"

void vcx_errors_add(VcxFunction *fn, uint32_t rule, const char *fmt, ...)
{
    VcxErrors *errors = &fn->adapter->errors;
    VcxErrorInfo *info = g_queue_peek_tail(&errors->recent);
    g_autofree char *text = NULL;
    g_autofree char *reason = NULL;
    va_list args;

    va_start(args, fmt);
    text = g_strdup_vprintf(fmt, args);
    va_end(args);
    reason = vcx_function_label(fn, text);
    trace_vcx_error(reason);

    /* A queue's worth of flushes must not push out their cause. */
    if (!info || info->rule != rule || strcmp(info->reason, reason)) {
        info = g_new(VcxErrorInfo, 1);
        *info = (VcxErrorInfo) {
            .number = ++errors->last_number,
            .reason = g_steal_pointer(&reason),
            .has_rule = rule,
            .rule = rule,
            .has_vf = vcx_is_vf(fn),
            .vf = fn->id - 1,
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

static const VMStateDescription vmstate_errors = {
    .name = "vcx/errors",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(last_number, VcxErrors),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_error = {
    .name = "vcx/error",
    .fields = (const VMStateField[]) {
        VMSTATE_INT64(time, VcxErrorInfo),
        VMSTATE_UINT64(count, VcxErrorInfo),
        VMSTATE_UINT32(rule, VcxErrorInfo),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_errors_save(VcxErrors *errors, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_errors, errors);
    vcx_save_number(s, errors->recent.length);
    for (GList *link = errors->recent.head; link; link = link->next) {
        const VcxErrorInfo *info = link->data;

        vcx_save_fields(s, &vmstate_error, info);
        vcx_save_text(s, info->reason);
        vcx_save_vf(s, info->has_vf, info->vf);
    }
}

void vcx_errors_load(VcxErrors *errors, VcxStream *s)
{
    unsigned left;

    vcx_load_fields(s, &vmstate_errors, errors);
    vcx_require_range(s, "the last error's number", errors->last_number, 0,
                      INT64_MAX);
    left = vcx_load_number(s, "the number of errors", 0,
                           MIN(errors->last_number, VCX_MAX_ERRORS));
    while (left-- && vcx_load_ok(s)) {
        VcxErrorInfo *info = g_new0(VcxErrorInfo, 1);

        vcx_load_fields(s, &vmstate_error, info);
        info->number = errors->last_number - left;
        info->has_rule = info->rule;
        info->reason = vcx_load_text(s);
        info->has_vf = vcx_load_vf(s, &info->vf);
        vcx_require(s, info->reason, "an error has no reason");
        g_queue_push_tail(&errors->recent, info);
    }
}
