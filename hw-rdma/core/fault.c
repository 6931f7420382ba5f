/*
 * vcx: fault rules and the points at which they act
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/clone-visitor.h"
#include "qapi/error.h"
#include "qapi/qapi-visit-rdma.h"
#include "hw/rdma/core/fault.h"
#include "hw/rdma/trace.h"

VcxFault *vcx_faults_add(VcxFaults *faults, const VcxFaultRule *rule,
                         Error **errp)
{
    VcxFault *fault;

    if (g_slist_length(faults->armed) == VCX_MAX_FAULTS) {
        error_setg(errp, "at most %d fault rules can be armed", VCX_MAX_FAULTS);
        return NULL;
    }
    fault = g_new0(VcxFault, 1);
    fault->number = ++faults->last_number;
    fault->rule = QAPI_CLONE(VcxFaultRule, rule);
    fault->rand = g_rand_new_with_seed(rule->seed);
    faults->armed = g_slist_append(faults->armed, fault);
    return fault;
}

static void fault_free(gpointer opaque)
{
    VcxFault *fault = opaque;

    qapi_free_VcxFaultRule(fault->rule);
    g_rand_free(fault->rand);
    g_free(fault);
}

bool vcx_faults_remove(VcxFaults *faults, uint32_t number, Error **errp)
{
    for (GSList *link = faults->armed; link; link = link->next) {
        VcxFault *fault = link->data;

        if (fault->number == number) {
            faults->armed = g_slist_delete_link(faults->armed, link);
            fault_free(fault);
            return true;
        }
    }
    error_setg(errp, "there is no fault rule number %u", number);
    return false;
}

void vcx_faults_clear(VcxFaults *faults)
{
    g_slist_free_full(g_steal_pointer(&faults->armed), fault_free);
}

bool vcx_faults_target(const VcxFaults *faults, VcxFaultTarget target)
{
    for (GSList *link = faults->armed; link; link = link->next) {
        const VcxFault *fault = link->data;

        if (fault->rule->target == target) {
            return true;
        }
    }
    return false;
}

static bool matches(const VcxFaultRule *rule, const VcxFaultEvent *event)
{
    return rule->target == event->target &&
           (!rule->has_opcode || rule->opcode == event->opcode) &&
           (!rule->has_direction || rule->direction == event->direction) &&
           (!rule->has_qp || rule->qp == event->qp) &&
           (!rule->has_free || rule->free == event->free) &&
           (!rule->has_mode || rule->mode == event->mode);
}

static bool is_due(VcxFault *fault)
{
    const VcxFaultRule *rule = fault->rule;

    return fault->matched > rule->after &&
           (!rule->has_count || fault->fired < rule->count) &&
           (!rule->has_every ||
            (fault->matched - rule->after) % rule->every == 0) &&
           (!rule->has_probability ||
            g_rand_double(fault->rand) < rule->probability);
}

bool vcx_fault_fires(VcxFault *fault)
{
    fault->matched++;
    if (!is_due(fault)) {
        return false;
    }
    trace_vcx_fault_fired(fault->number, fault->matched);
    fault->fired++;
    return true;
}

static VcxFate fate_of(const VcxFaultRule *rule)
{
    bool goes_ahead = rule->has_delay || rule->duplicate || rule->reorder ||
                      rule->corrupt;

    return (VcxFate) {
        .delay = rule->delay,
        .dropped = rule->drop,
        .duplicated = rule->duplicate,
        .reordered = rule->reorder,
        .corrupted = rule->corrupt,
        .fails = !goes_ahead || rule->has_status || rule->has_syndrome,
        .status = rule->status,
        .syndrome = rule->syndrome,
    };
}

VcxFate vcx_fault_point(VcxFaults *faults, const VcxFaultEvent *event)
{
    const VcxFaultRule *firing = NULL;

    for (GSList *link = faults->armed; link; link = link->next) {
        VcxFault *fault = link->data;

        if (!matches(fault->rule, event)) {
            continue;
        }
        if (firing) {
            fault->matched++;
        } else if (vcx_fault_fires(fault)) {
            firing = fault->rule;
        }
    }
    return firing ? fate_of(firing) : (VcxFate) { };
}
