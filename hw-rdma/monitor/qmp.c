/*
 * vcx: the QMP commands that find adapters and change fault rules
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/clone-visitor.h"
#include "qapi/error.h"
#include "qapi/qapi-commands-rdma.h"
#include "qapi/qapi-visit-rdma.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/monitor/monitor.h"
#include "hw/rdma/roce/network.h"
#include "hw/rdma/rules/rule.h"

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

VcxState *vcx_find_adapter(const char *id, Error **errp)
{
    g_autoptr(GPtrArray) adapters = all_adapters();
    g_autoptr(GString) choices = g_string_new(NULL);

    for (unsigned i = 0; i < adapters->len; i++) {
        VcxState *s = g_ptr_array_index(adapters, i);

        if (!strcmp(id, vcx_name(s)) ||
            !strcmp(id, DEVICE(s)->canonical_path)) {
            return s;
        }
        g_string_append_printf(choices, "%s%s", i ? ", " : "", vcx_name(s));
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

        info->id = g_strdup(vcx_name(s));
        info->mac = qemu_mac_strdup_printf(s->conf.macaddr.a);
        info->memory = vcx_memory_used(&s->adapter);
        info->check = s->check;
        info->vfs = s->settings.vfs;
        QAPI_LIST_APPEND(tail, info);
    }
    return list;
}

static VcxFunctionStatus status_of(const VcxFirmware *fw)
{
    return !fw->is_permitted ? VCX_FUNCTION_STATUS_OFF :
           fw->halted ? VCX_FUNCTION_STATUS_HALTED :
           fw->state == VCX_FUNCTION_RUNNING ? VCX_FUNCTION_STATUS_RUNNING :
           VCX_FUNCTION_STATUS_IDLE;
}

VcxFunctionInfo *vcx_function_describe(VcxFunction *fn)
{
    VcxFunctionInfo *info = g_new(VcxFunctionInfo, 1);
    VcxVport *vport = fn->vport;
    const VcxAddressList *list = &vport->lists[VCX_LIST_UNICAST];

    *info = (VcxFunctionInfo) {
        .has_vf = vcx_is_vf(fn),
        .vf = fn->id - 1,
        .address = g_strdup_printf("%02x:%02x.%x", pci_dev_bus_num(fn->pci),
                                   PCI_SLOT(fn->pci->devfn),
                                   PCI_FUNC(fn->pci->devfn)),
        .state = status_of(fn->fw),
        .link = vcx_vport_is_up(vport),
        .mac = qemu_mac_strdup_printf(!list->count ? vport->mac.a :
                                      IFC_ADDR(mac_address_layout,
                                               list->entries, mac_addr_47_32)),
        .has_vlan = vport->policy.inserts_vlan,
        .vlan = FIELD_EX16(vport->policy.tci, TCI, VLAN),
        .mtu = vcx_vport_mtu(vport) - MIN(vcx_vport_mtu(vport),
                                          VCX_FRAME_OVERHEAD),
        .qps = fn->objects.count[VCX_KIND_QP],
    };
    return info;
}

VcxFaultInfo *vcx_fault_describe(const VcxFault *fault)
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
    VcxState *s = vcx_find_adapter(id, errp);
    g_autoptr(VcxFaultRule) rule = s ? rule_of(spec, errp) : NULL;
    VcxFault *fault = rule ? vcx_faults_add(&s->adapter.faults, rule, errp) :
                             NULL;

    if (!fault) {
        return NULL;
    }
    vcx_announce_fault(s, fault);
    return vcx_fault_describe(fault);
}

void qmp_vcx_fault_clear(const char *id, bool has_number, uint32_t number,
                         Error **errp)
{
    VcxState *s = vcx_find_adapter(id, errp);

    if (!s) {
        return;
    }
    if (has_number) {
        vcx_faults_remove(&s->adapter.faults, number, errp);
    } else {
        vcx_faults_clear(&s->adapter.faults);
    }
    VCX_FOREACH_FUNCTION(fn, &s->adapter) {
        vcx_fw_rules_removed(fn->fw);
    }
    vcx_port_rules_removed(&s->port);
}

void qmp_vcx_error_add(const char *id, const char *reason, Error **errp)
{
    VcxState *s = vcx_find_adapter(id, errp);
    size_t len = 0;

    if (!s) {
        return;
    }
    while (g_ascii_isprint(reason[len])) {
        len++;
    }
    if (reason[len] || !len || len > VCX_MAX_SAVED_TEXT) {
        error_setg(errp,
                   "a reason must have from 1 to %d printable ASCII "
                   "characters",
                   VCX_MAX_SAVED_TEXT);
        return;
    }
    vcx_errors_add(&s->pf.fn, 0, "%s", reason);
}

VcxReloadResult *qmp_x_vcx_reload(const char *id, Error **errp)
{
    VcxState *s = vcx_find_adapter(id, errp);
    VcxReloadResult result = { s && !vcx_port_is_backed_up(&s->port) };

    if (!s || (result.reloaded && !vcx_reload(s, errp))) {
        return NULL;
    }
    return g_memdup2(&result, sizeof(result));
}
