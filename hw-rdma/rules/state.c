/*
 * vcx: saving and loading fault rules, with their counters
 *
 * A rule is saved as QMP gives it, a form that every release accepts.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/qapi-visit-rdma.h"
#include "qapi/qobject-input-visitor.h"
#include "qapi/qobject-output-visitor.h"
#include "qobject/qjson.h"
#include "qobject/qobject.h"
#include "hw/rdma/core/limits.h"
#include "hw/rdma/rules/rule.h"

static const VMStateDescription vmstate_event = {
    .name = "vcx/fault-event",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT16(opcode, VcxFaultEvent),
        VMSTATE_UINT32(wqe, VcxFaultEvent),
        VMSTATE_UINT32(direction, VcxFaultEvent),
        VMSTATE_UINT32(qp, VcxFaultEvent),
        VMSTATE_BOOL(free, VcxFaultEvent),
        VMSTATE_UINT32(mode, VcxFaultEvent),
        VMSTATE_UINT32(detail, VcxFaultEvent),
        VMSTATE_UINT32(occasion, VcxFaultEvent),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_fault = {
    .name = "vcx/fault",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(draws, VcxFault),
        VMSTATE_UINT64(matched, VcxFault),
        VMSTATE_UINT64(fired, VcxFault),
        VMSTATE_BOOL(run_is_open, VcxFault),
        VMSTATE_STRUCT(last_hit, VcxFault, 0, vmstate_event, VcxFaultEvent),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_run = {
    .name = "vcx/fault-run",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(has_opcode, VcxFaultRun),
        VMSTATE_UINT16(opcode, VcxFaultRun),
        VMSTATE_UINT64(count, VcxFaultRun),
        VMSTATE_END_OF_LIST()
    },
};

static void save_rule(VcxFaultRule *rule, VcxStream *s)
{
    QObject *object = NULL;
    Visitor *v = qobject_output_visitor_new(&object);
    g_autoptr(GString) json = NULL;

    visit_type_VcxFaultRule(v, NULL, &rule, &error_abort);
    visit_complete(v, &object);
    visit_free(v);
    json = qobject_to_json(object);
    qobject_unref(object);
    vcx_save_text(s, json->str);
}

static VcxFaultRule *load_rule(VcxStream *s)
{
    g_autofree char *json = vcx_load_text(s);
    QObject *object = qobject_from_json(json ?: "", vcx_load_errp(s));
    VcxFaultRule *rule = NULL;

    if (vcx_require(s, object, "a fault rule is empty")) {
        Visitor *v = qobject_input_visitor_new(object);

        visit_type_VcxFaultRule(v, NULL, &rule, vcx_load_errp(s));
        visit_free(v);
    }
    qobject_unref(object);
    return rule;
}

void vcx_faults_save(VcxFaults *faults, VcxStream *s)
{
    vcx_save_number(s, faults->last_number);
    vcx_save_number(s, g_slist_length(faults->armed));
    for (GSList *link = faults->armed; link; link = link->next) {
        VcxFault *fault = link->data;

        vcx_save_number(s, fault->number);
        save_rule(fault->rule, s);
        vcx_save_fields(s, &vmstate_fault, fault);
        vcx_save_number(s, fault->last_hit.function);
        vcx_save_number(s, fault->runs->len);
        for (unsigned i = 0; i < fault->runs->len; i++) {
            vcx_save_fields(s, &vmstate_run,
                            &g_array_index(fault->runs, VcxFaultRun, i));
        }
    }
}

static void load_counts(VcxFault *fault, VcxStream *s)
{
    VcxFaultEvent *hit = &fault->last_hit;
    unsigned runs;

    vcx_load_fields(s, &vmstate_fault, fault);
    if (s->version >= 3) {
        hit->function = vcx_load_number(s, "a function", 0, VCX_MAX_VFS);
    }
    hit->target = fault->rule->target;
    if (vcx_require(s, hit->wqe < VCX_WQE_KIND__MAX &&
                    hit->direction < VCX_DIRECTION__MAX &&
                    hit->mode < VCX_MKEY_MODE__MAX &&
                    hit->occasion < VCX_OCCASION__MAX,
                    "fault rule %u has hit something unknown", fault->number)) {
        vcx_fault_wind_on(fault, fault->draws);
    }
    runs = vcx_load_number(s, "the number of a rule's matches",
                           fault->run_is_open, VCX_MAX_FAULT_RUNS);
    while (runs-- && vcx_load_ok(s)) {
        VcxFaultRun run = { };

        vcx_load_fields(s, &vmstate_run, &run);
        g_array_append_val(fault->runs, run);
    }
}

void vcx_faults_load(VcxFaults *faults, VcxStream *s)
{
    uint32_t last = vcx_load_number(s, "a rule's number", 0, UINT32_MAX);
    unsigned left = vcx_load_number(s, "the number of rules", 0,
                                    VCX_MAX_FAULTS);

    while (left--) {
        uint32_t number = vcx_load_number(s, "a rule's number", 1, last);
        g_autoptr(VcxFaultRule) rule = load_rule(s);
        VcxFault *fault;

        if (!vcx_require(s, number > faults->last_number,
                         "the fault rules are out of order") ||
            !vcx_rule_check(rule, vcx_load_errp(s))) {
            return;
        }
        faults->last_number = number - 1;
        fault = vcx_faults_add(faults, rule, vcx_load_errp(s));
        if (!fault) {
            return;
        }
        load_counts(fault, s);
    }
    faults->last_number = last;
}
