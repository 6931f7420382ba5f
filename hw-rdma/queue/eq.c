/*
 * vcx: event queues (EQs), through which the adapter interrupts the driver
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/queue/eq.h"
#include "hw/rdma/trace.h"

static void eq_finalize(VcxObject *obj)
{
    VcxEq *eq = container_of(obj, VcxEq, obj);

    eq->obj.fn->async_eqs = g_slist_remove(eq->obj.fn->async_eqs, eq);
    vcx_ring_destroy(&eq->ring);
}

void vcx_eq_subscribe(VcxEq *eq, uint64_t events)
{
    VcxFunction *fn = eq->obj.fn;

    eq->events = events;
    if (events) {
        fn->async_eqs = g_slist_append(fn->async_eqs, eq);
    }
}

static uint32_t backlog(const VcxEq *eq)
{
    return (eq->producer - eq->consumer) & VCX_MASK_24;
}

static void fire_if_armed(VcxEq *eq)
{
    if (eq->armed) {
        eq->armed = false;
        vcx_raise_interrupt(eq->obj.fn, eq->vector);
    }
}

void vcx_eq_post(VcxEq *eq, VcxEqe eqe)
{
    bool full = !eq->ignore_overrun && backlog(eq) >= vcx_ring_size(&eq->ring);
    Error *err = NULL;

    if (eq->state != VCX_RING_STATE_OK) {
        return;
    }
    if (full) {
        error_setg(&err, "overrun");
    } else if (vcx_ring_produce(&eq->ring, eq->producer, &eqe,
                                sizeof(eqe), &err)) {
        trace_vcx_eqe(eq->obj.number, eq->producer, eqe.type);
        eq->producer++;
        fire_if_armed(eq);
        return;
    }
    vcx_guest_error(eq->obj.fn, "EQ 0x%x: %s", eq->obj.number,
                    error_get_pretty(err));
    error_free(err);
    eq->state = full ? VCX_RING_STATE_OVERRUN : VCX_RING_STATE_UNWRITABLE;
}

void vcx_eq_doorbell(VcxFunction *fn, uint32_t uar, uint32_t value, bool arm)
{
    uint32_t number = FIELD_EX32(value, VCX_UAR_EQ, EQN);
    VcxEq *eq = vcx_find(fn, VCX_KIND_EQ, number);

    if (!eq || eq->uar != uar) {
        vcx_guest_error(fn, "doorbell: UAR 0x%x has no EQ 0x%x", uar, number);
        return;
    }
    eq->consumer = FIELD_EX32(value, VCX_UAR_EQ, CONSUMER);
    eq->armed |= arm;
    if (backlog(eq)) {
        fire_if_armed(eq);
    }
}

static void *eq_describe(const VcxObject *obj)
{
    const VcxEq *eq = container_of(obj, VcxEq, obj);
    VcxEqInfo *info = g_new(VcxEqInfo, 1);

    *info = (VcxEqInfo) {
        .number = eq->obj.number,
        .state = eq->state,
        .size = vcx_ring_size(&eq->ring),
        .vector = eq->vector,
        .events = eq->events,
        .armed = eq->armed,
        .produced = eq->producer,
        .unread = backlog(eq),
    };
    return info;
}

static bool eq_wants(const VcxEq *eq, uint8_t type)
{
    return eq->events & BIT_ULL(type);
}

bool vcx_event_is_wanted(VcxFunction *fn, uint8_t type)
{
    for (GSList *link = fn->async_eqs; link; link = link->next) {
        if (eq_wants(link->data, type)) {
            return true;
        }
    }
    return false;
}

bool vcx_event_has_room(VcxFunction *fn, uint8_t type)
{
    for (GSList *link = fn->async_eqs; link; link = link->next) {
        const VcxEq *eq = link->data;

        if (eq_wants(eq, type) && backlog(eq) >= vcx_ring_size(&eq->ring)) {
            return false;
        }
    }
    return true;
}

void vcx_event_post(VcxFunction *fn, VcxEqe eqe)
{
    for (GSList *link = fn->async_eqs; link; link = link->next) {
        if (eq_wants(link->data, eqe.type)) {
            vcx_eq_post(link->data, eqe);
        }
    }
}

void vcx_event_post_for_queue(const VcxObject *queue, uint8_t type)
{
    vcx_event_post(queue->fn, (VcxEqe) {
        .type = type,
        .queue.type = queue->class->kind == VCX_KIND_RMP ?
                      VCX_EVENT_QUEUE_RECEIVE : VCX_EVENT_QUEUE_QP,
        .queue.number = cpu_to_be32(queue->number),
    });
}

static const VMStateDescription vmstate_eq = {
    .name = "vcx/eq",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(uar, VcxEq),
        VMSTATE_UINT32(vector, VcxEq),
        VMSTATE_UINT64(events, VcxEq),
        VMSTATE_BOOL(ignore_overrun, VcxEq),
        VMSTATE_UINT32(producer, VcxEq),
        VMSTATE_UINT32(consumer, VcxEq),
        VMSTATE_BOOL(armed, VcxEq),
        VMSTATE_UINT32(state, VcxEq),
        VMSTATE_END_OF_LIST()
    },
};

static void eq_save(VcxObject *obj, VcxStream *s)
{
    vcx_ring_save(&container_of(obj, VcxEq, obj)->ring, s);
}

static void eq_load(VcxObject *obj, VcxStream *s)
{
    VcxEq *eq = container_of(obj, VcxEq, obj);

    vcx_require_range(s, "the vector", eq->vector, 0, VCX_VECTORS - 1);
    vcx_require_range(s, "the state", eq->state, 0, VCX_RING_STATE__MAX - 1);
    vcx_ring_load(obj->fn, &eq->ring, s, VCX_LOG_MAX_EQ_SIZE,
                  ctz32(sizeof(VcxEqe)), ctz32(sizeof(VcxEqe)));
    vcx_eq_subscribe(eq, eq->events);
}

const VcxObjectClass vcx_eq_class = {
    .kind = VCX_KIND_EQ,
    .size = sizeof(VcxEq),
    .finalize = eq_finalize,
    .describe = eq_describe,
    .vmsd = &vmstate_eq,
    .save = eq_save,
    .load = eq_load,
};
