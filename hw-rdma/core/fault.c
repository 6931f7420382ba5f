/*
 * vcx: matching events against fault rules
 *
 * The device calls vcx_fault_point() wherever a rule can make something fail.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/clone-visitor.h"
#include "qapi/error.h"
#include "qapi/qapi-visit-rdma.h"
#include "qemu/bitops.h"
#include "hw/rdma/core/fault.h"
#include "hw/rdma/trace.h"

/* A GRand cannot be saved, so loading repeats its draws since it was seeded. */
#define DRAWS_PER_SEED BIT(18)

VcxFault *vcx_faults_add(VcxFaults *faults, const VcxFaultRule *rule,
                         Error **errp)
{
    VcxFault *fault;

    if (g_slist_length(faults->armed) == VCX_MAX_FAULTS) {
        error_setg(errp, "at most %d fault rules can be armed", VCX_MAX_FAULTS);
        return NULL;
    }
    if (rule->has_vf && rule->vf >= faults->vfs) {
        error_setg(errp, "there is no VF %u; the adapter has vfs=%u", rule->vf,
                   faults->vfs);
        return NULL;
    }
    fault = g_new0(VcxFault, 1);
    fault->number = ++faults->last_number;
    fault->rule = QAPI_CLONE(VcxFaultRule, rule);
    fault->rand = g_rand_new_with_seed(rule->seed);
    fault->runs = g_array_new(false, false, sizeof(VcxFaultRun));
    faults->armed = g_slist_append(faults->armed, fault);
    return fault;
}

static void fault_free(gpointer opaque)
{
    VcxFault *fault = opaque;

    qapi_free_VcxFaultRule(fault->rule);
    g_rand_free(fault->rand);
    g_array_unref(fault->runs);
    g_free(fault);
}

VcxFault *vcx_faults_find(VcxFaults *faults, uint32_t number, Error **errp)
{
    for (GSList *link = faults->armed; link; link = link->next) {
        VcxFault *fault = link->data;

        if (fault->number == number) {
            return fault;
        }
    }
    error_setg(errp, "there is no fault rule number %u", number);
    return NULL;
}

bool vcx_faults_remove(VcxFaults *faults, uint32_t number, Error **errp)
{
    VcxFault *fault = vcx_faults_find(faults, number, errp);

    if (!fault) {
        return false;
    }
    faults->armed = g_slist_remove(faults->armed, fault);
    fault_free(fault);
    return true;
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

static bool passes_filters(const VcxFaultRule *rule, const VcxFaultEvent *event)
{
    return (!rule->has_opcode || rule->opcode == event->opcode) &&
           (!rule->has_wqe || rule->wqe == event->wqe) &&
           (!rule->has_direction || rule->direction == event->direction) &&
           (!rule->has_vf || rule->vf + 1 == event->function) &&
           (!rule->pf || !event->function) &&
           (!rule->has_qp || rule->qp == event->qp) &&
           (!rule->has_free || rule->free == event->free) &&
           (!rule->has_mode || rule->mode == event->mode);
}

static bool is_meant_for(const VcxFaults *faults, const VcxFaultRule *rule,
                         const VcxFaultEvent *event)
{
    return rule->target == event->target &&
           (!rule->has_node || rule->node == faults->node);
}

static bool is_spent(const VcxFault *fault)
{
    return fault->rule->has_count && fault->fired >= fault->rule->count;
}

bool vcx_faults_may_hold(const VcxFaults *faults, const VcxFaultEvent *event)
{
    for (GSList *link = faults->armed; link; link = link->next) {
        const VcxFault *fault = link->data;
        const VcxFaultRule *rule = fault->rule;

        if ((rule->has_delay || rule->reorder) && !is_spent(fault) &&
            is_meant_for(faults, rule, event) && passes_filters(rule, event)) {
            return true;
        }
    }
    return false;
}

static void extend_runs(VcxFault *fault, const VcxFaultEvent *event)
{
    GArray *runs = fault->runs;
    VcxFaultRun *last = fault->run_is_open ?
                        &g_array_index(runs, VcxFaultRun, runs->len - 1) : NULL;
    VcxFaultRun next = {
        .has_opcode = event->target == VCX_FAULT_TARGET_CMD,
        .opcode = event->opcode,
        .count = 1,
    };

    if (last && last->opcode == event->opcode) {
        last->count++;
        return;
    }
    fault->run_is_open = runs->len < VCX_MAX_FAULT_RUNS;
    if (fault->run_is_open) {
        g_array_append_val(runs, next);
    }
}

/* Counts @event if it matches, and says whether it does. */
static bool count_match(VcxFaults *faults, VcxFault *fault,
                        const VcxFaultEvent *event)
{
    const VcxFaultRule *rule = fault->rule;

    if (!is_meant_for(faults, rule, event)) {
        return false;
    }
    if (!passes_filters(rule, event)) {
        fault->run_is_open = false;
        return false;
    }
    fault->matched++;
    extend_runs(fault, event);
    return true;
}

static double draw(VcxFault *fault)
{
    if (fault->draws && fault->draws % DRAWS_PER_SEED == 0) {
        guint32 seed[] = { fault->rule->seed, fault->draws / DRAWS_PER_SEED };

        g_rand_set_seed_array(fault->rand, seed, ARRAY_SIZE(seed));
    }
    fault->draws++;
    return g_rand_double(fault->rand);
}

void vcx_fault_wind_on(VcxFault *fault, uint64_t draws)
{
    fault->draws = QEMU_ALIGN_DOWN(draws, DRAWS_PER_SEED);
    while (fault->draws < draws) {
        draw(fault);
    }
}

static bool is_due(VcxFault *fault)
{
    const VcxFaultRule *rule = fault->rule;

    return fault->matched > rule->after && !is_spent(fault) &&
           (!rule->has_every ||
            (fault->matched - rule->after) % rule->every == 0) &&
           (!rule->has_probability ||
            draw(fault) < rule->probability);
}

static VcxFate fire(VcxFault *fault, const VcxFaultEvent *event)
{
    const VcxFaultRule *rule = fault->rule;
    bool goes_ahead = rule->has_delay || rule->duplicate || rule->reorder ||
                      rule->corrupt || rule->mark;

    trace_vcx_fault_fired(fault->number, fault->matched);
    fault->fired++;
    fault->last_hit = *event;
    return (VcxFate) {
        .rule = fault->number,
        .delay = rule->delay,
        .dropped = rule->drop,
        .duplicated = rule->duplicate,
        .reordered = rule->reorder,
        .corrupted = rule->corrupt,
        .marked = rule->mark,
        .fails = !goes_ahead || rule->has_status || rule->has_syndrome,
        .status = rule->status,
        .has_syndrome = rule->has_syndrome,
        .syndrome = rule->syndrome,
    };
}

VcxFate vcx_fault_offer(VcxFaults *faults, VcxFault *fault,
                        const VcxFaultEvent *event)
{
    return count_match(faults, fault, event) && is_due(fault) ?
           fire(fault, event) : (VcxFate) { };
}

VcxFate vcx_faults_offer(VcxFaults *faults, const VcxFaultEvent *event)
{
    VcxFate fate = { };

    for (GSList *link = faults->armed; link; link = link->next) {
        if (fate.rule) {
            count_match(faults, link->data, event);
        } else {
            fate = vcx_fault_offer(faults, link->data, event);
        }
    }
    return fate;
}

/*
 * Saves what commands and WQEs need.  The other fields are for frames, to
 * which a rule is applied at once.
 */
const VMStateDescription vmstate_vcx_fate = {
    .name = "vcx/fate",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(rule, VcxFate),
        VMSTATE_INT64(delay, VcxFate),
        VMSTATE_BOOL(dropped, VcxFate),
        VMSTATE_BOOL(fails, VcxFate),
        VMSTATE_UINT8(status, VcxFate),
        VMSTATE_BOOL(has_syndrome, VcxFate),
        VMSTATE_UINT32(syndrome, VcxFate),
        VMSTATE_END_OF_LIST()
    },
};
