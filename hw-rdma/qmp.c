/*
 * vcx: QMP commands
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/clone-visitor.h"
#include "qapi/error.h"
#include "qapi/qapi-commands-rdma.h"
#include "qapi/qapi-visit-rdma.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/rules/rule.h"
#include "hw/rdma/vcx.h"

static int collect_adapter(Object *obj, void *adapters)
{
    if (object_dynamic_cast(obj, TYPE_VCX) && DEVICE(obj)->realized) {
        g_ptr_array_add(adapters, obj);
    }
    return 0;
}

static GPtrArray *all_adapters(void)
{
    GPtrArray *adapters = g_ptr_array_new();

    object_child_foreach_recursive(object_get_root(), collect_adapter,
                                   adapters);
    return adapters;
}

static const char *name_of(DeviceState *dev)
{
    return dev->id ?: dev->canonical_path;
}

static VcxState *find_adapter(const char *id, Error **errp)
{
    g_autoptr(GPtrArray) adapters = all_adapters();
    g_autoptr(GString) choices = g_string_new(NULL);

    for (unsigned i = 0; i < adapters->len; i++) {
        DeviceState *dev = g_ptr_array_index(adapters, i);

        if (!strcmp(id, name_of(dev)) || !strcmp(id, dev->canonical_path)) {
            return VCX(dev);
        }
        g_string_append_printf(choices, "%s%s", i ? ", " : "", name_of(dev));
    }
    error_set(errp, ERROR_CLASS_DEVICE_NOT_FOUND,
              "'%s' is not a vcx adapter; %s%s", id,
              choices->len ? "the choices are " : "this machine has none",
              choices->str);
    return NULL;
}

VcxInfoList *qmp_query_vcx(Error **errp)
{
    g_autoptr(GPtrArray) adapters = all_adapters();
    VcxInfoList *list = NULL, **tail = &list;

    for (unsigned i = 0; i < adapters->len; i++) {
        VcxState *s = g_ptr_array_index(adapters, i);
        VcxInfo *info = g_new0(VcxInfo, 1);

        info->id = g_strdup(name_of(DEVICE(s)));
        info->mac = qemu_mac_strdup_printf(s->port.conf.macaddr.a);
        info->memory = vcx_memory_used(&s->core);
        QAPI_LIST_APPEND(tail, info);
    }
    return list;
}

/* The list is empty after an error. */
static GPtrArray *list_objects(const char *id, VcxKind kind, Error **errp)
{
    VcxState *s = find_adapter(id, errp);

    return s ? vcx_objects_list(&s->core.objects, kind) : g_ptr_array_new();
}

VcxMkeyInfoList *qmp_query_vcx_mkeys(const char *id, Error **errp)
{
    g_autoptr(GPtrArray) all = list_objects(id, VCX_KIND_MKEY, errp);
    VcxMkeyInfoList *list = NULL, **tail = &list;

    for (unsigned i = 0; i < all->len; i++) {
        QAPI_LIST_APPEND(tail, vcx_mkey_describe(g_ptr_array_index(all, i)));
    }
    return list;
}

VcxQpInfoList *qmp_query_vcx_qps(const char *id, Error **errp)
{
    g_autoptr(GPtrArray) all = list_objects(id, VCX_KIND_QP, errp);
    VcxQpInfoList *list = NULL, **tail = &list;

    for (unsigned i = 0; i < all->len; i++) {
        QAPI_LIST_APPEND(tail, vcx_qp_describe(g_ptr_array_index(all, i)));
    }
    return list;
}

VcxCqInfoList *qmp_query_vcx_cqs(const char *id, Error **errp)
{
    g_autoptr(GPtrArray) all = list_objects(id, VCX_KIND_CQ, errp);
    VcxCqInfoList *list = NULL, **tail = &list;

    for (unsigned i = 0; i < all->len; i++) {
        QAPI_LIST_APPEND(tail, vcx_cq_describe(g_ptr_array_index(all, i)));
    }
    return list;
}

VcxEqInfoList *qmp_query_vcx_eqs(const char *id, Error **errp)
{
    g_autoptr(GPtrArray) all = list_objects(id, VCX_KIND_EQ, errp);
    VcxEqInfoList *list = NULL, **tail = &list;

    for (unsigned i = 0; i < all->len; i++) {
        QAPI_LIST_APPEND(tail, vcx_eq_describe(g_ptr_array_index(all, i)));
    }
    return list;
}

static VcxObjectCount *count_objects(VcxObjects *objects, VcxKind kind)
{
    g_autoptr(GPtrArray) list = vcx_objects_list(objects, kind);
    VcxObjectCount *count = g_new0(VcxObjectCount, 1);

    count->kind = g_strdup(vcx_kind_name(kind));
    count->count = list->len;
    for (unsigned i = 0; i < list->len; i++) {
        const VcxObject *obj = g_ptr_array_index(list, i);

        count->undestroyed += obj->destroy_failed;
    }
    return count;
}

VcxObjectCountList *qmp_query_vcx_objects(const char *id, Error **errp)
{
    VcxState *s = find_adapter(id, errp);
    VcxObjectCountList *list = NULL, **tail = &list;

    for (VcxKind kind = 0; s && kind < VCX_KIND__MAX; kind++) {
        QAPI_LIST_APPEND(tail, count_objects(&s->core.objects, kind));
    }
    return list;
}

VcxErrorInfoList *qmp_query_vcx_errors(const char *id, Error **errp)
{
    VcxState *s = find_adapter(id, errp);
    VcxErrorInfoList *list = NULL, **tail = &list;

    for (GList *link = s ? s->core.errors.recent.head : NULL; link;
         link = link->next) {
        QAPI_LIST_APPEND(tail, QAPI_CLONE(VcxErrorInfo, link->data));
    }
    return list;
}

static VcxCommandCount *describe_tally(const char *name, const VcxTally *tally)
{
    VcxCommandCount *count = g_new0(VcxCommandCount, 1);

    count->name = g_strdup(name);
    count->count = tally->count;
    count->failed = tally->failed;
    count->time = tally->nanoseconds;
    return count;
}

VcxCommandCountList *qmp_query_vcx_commands(const char *id, Error **errp)
{
    VcxState *s = find_adapter(id, errp);
    VcxCommandCountList *list = NULL, **tail = &list;
    size_t known = vcx_opcode_count();

    if (!s) {
        return NULL;
    }
    for (size_t i = 0; i < known; i++) {
        uint16_t opcode = vcx_opcode_at(i);
        VcxCommandCount *count = describe_tally(vcx_opcode_name(opcode),
                                                &s->fw.tallies[i]);

        count->has_opcode = true;
        count->opcode = opcode;
        QAPI_LIST_APPEND(tail, count);
    }
    QAPI_LIST_APPEND(tail, describe_tally("UNKNOWN", &s->fw.tallies[known]));
    QAPI_LIST_APPEND(tail, describe_tally("UMR", &s->roce.umrs));
    return list;
}

static VcxFaultInfo *describe_fault(const VcxFault *fault)
{
    VcxFaultInfo *info = g_new0(VcxFaultInfo, 1);

    info->number = fault->number;
    info->text = vcx_rule_format(fault->rule);
    info->rule = QAPI_CLONE(VcxFaultRule, fault->rule);
    info->matched = fault->matched;
    info->fired = fault->fired;
    info->last_hit = fault->fired ? vcx_event_format(&fault->last_hit) : NULL;
    return info;
}

VcxFaultRule *qmp_vcx_fault_parse(const char *text, Error **errp)
{
    return vcx_rule_parse(text, errp);
}

static VcxFaultRule *rule_of(VcxFaultSpec *spec, Error **errp)
{
    if (spec->type == QTYPE_QSTRING) {
        return vcx_rule_parse(spec->u.text, errp);
    }
    return vcx_rule_check(&spec->u.typed, errp) ?
           QAPI_CLONE(VcxFaultRule, &spec->u.typed) : NULL;
}

VcxFaultInfo *qmp_vcx_fault_add(const char *id, VcxFaultSpec *spec,
                                Error **errp)
{
    VcxState *s = find_adapter(id, errp);
    g_autoptr(VcxFaultRule) rule = s ? rule_of(spec, errp) : NULL;
    VcxFault *fault = rule ? vcx_faults_add(&s->core.faults, rule, errp) : NULL;

    if (!fault) {
        return NULL;
    }
    vcx_announce_fault(s, fault);
    return describe_fault(fault);
}

void qmp_vcx_fault_clear(const char *id, bool has_number, uint32_t number,
                         Error **errp)
{
    VcxState *s = find_adapter(id, errp);

    if (!s) {
        return;
    }
    if (has_number) {
        vcx_faults_remove(&s->core.faults, number, errp);
    } else {
        vcx_faults_clear(&s->core.faults);
    }
    vcx_fw_rules_removed(&s->fw);
    vcx_port_rules_removed(&s->port);
}

VcxFaultInfoList *qmp_query_vcx_faults(const char *id, Error **errp)
{
    VcxState *s = find_adapter(id, errp);
    VcxFaultInfoList *list = NULL, **tail = &list;

    for (GSList *link = s ? s->core.faults.armed : NULL; link;
         link = link->next) {
        QAPI_LIST_APPEND(tail, describe_fault(link->data));
    }
    return list;
}

VcxFaultRunList *qmp_query_vcx_fault_matches(const char *id, uint32_t number,
                                             Error **errp)
{
    VcxState *s = find_adapter(id, errp);
    VcxFault *fault = s ? vcx_faults_find(&s->core.faults, number, errp) : NULL;
    VcxFaultRunList *list = NULL, **tail = &list;

    for (unsigned i = 0; fault && i < fault->runs->len; i++) {
        VcxFaultRun *run = &g_array_index(fault->runs, VcxFaultRun, i);

        QAPI_LIST_APPEND(tail, QAPI_CLONE(VcxFaultRun, run));
    }
    return list;
}
