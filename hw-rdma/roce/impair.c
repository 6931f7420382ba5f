/*
 * vcx: what fault rules do to the frames that go one way
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/impair.h"

/* More are lost, as they would be in a switch. */
#define MAX_HELD 4096

/* How long a reordered frame waits for another to overtake it. */
#define REORDER_NS SCALE_MS

typedef struct Held {
    int64_t due;
    bool reordered;
    bool is_local;
    size_t len;
    uint8_t frame[];
} Held;

static gint compare_due(gconstpointer a, gconstpointer b, gpointer unused)
{
    return ((const Held *)a)->due <= ((const Held *)b)->due ? -1 : 1;
}

static void hold(VcxImpairment *impairment, const VcxFate *fate,
                 const uint8_t *frame, size_t len, bool is_local)
{
    Held *held;

    if (impairment->held.length == MAX_HELD) {
        return;
    }
    held = g_malloc(sizeof(*held) + len);
    *held = (Held) {
        .due = vcx_now() + (fate->reordered ? REORDER_NS : fate->delay),
        .reordered = fate->reordered,
        .is_local = is_local,
        .len = len,
    };
    memcpy(held->frame, frame, len);
    g_queue_insert_sorted(&impairment->held, held, compare_due, NULL);
    timer_mod_anticipate(&impairment->timer, held->due);
}

static void release_oldest(VcxImpairment *impairment)
{
    g_autofree Held *held = g_queue_pop_head(&impairment->held);

    impairment->sink(impairment, held->frame, held->len, held->is_local);
}

static bool release_step(VcxWork *work)
{
    VcxImpairment *impairment = container_of(work, VcxImpairment, work);
    const Held *held = g_queue_peek_head(&impairment->held);

    if (!held) {
        return false;
    }
    if (held->due > vcx_now()) {
        timer_mod(&impairment->timer, held->due);
        return false;
    }
    release_oldest(impairment);
    return true;
}

static void frame_due(void *opaque)
{
    VcxImpairment *impairment = opaque;

    vcx_schedule(impairment->core, &impairment->work);
}

void vcx_impairment_pass(VcxImpairment *impairment, uint32_t qpn,
                         const uint8_t *frame, size_t len, bool is_local)
{
    VcxFate fate = vcx_fault_point(&impairment->core->faults, &(VcxFaultEvent) {
        .target = VCX_FAULT_TARGET_PACKET,
        .direction = impairment->direction,
        .qp = qpn,
        .detail = len,
    });
    g_autofree uint8_t *damaged = NULL;
    const Held *held;

    if (fate.fails) {
        return;
    }
    if (fate.delay || fate.reordered) {
        hold(impairment, &fate, frame, len, is_local);
        return;
    }
    if (fate.corrupted) {
        /* The last byte before the ICRC is always covered by it. */
        frame = damaged = g_memdup2(frame, len);
        damaged[len - sizeof(uint32_t) - 1] ^= 1;
    }
    for (int i = 0; i <= fate.duplicated; i++) {
        impairment->sink(impairment, frame, len, is_local);
    }
    while ((held = g_queue_peek_head(&impairment->held)) && held->reordered) {
        release_oldest(impairment);
    }
}

void vcx_impairment_init(VcxImpairment *impairment, VcxCore *core,
                         VcxDirection direction, VcxFrameSink *sink)
{
    *impairment = (VcxImpairment) {
        core, direction, sink, .work.step = release_step,
    };
    timer_init_ns(&impairment->timer, QEMU_CLOCK_VIRTUAL, frame_due,
                  impairment);
}

void vcx_impairment_reset(VcxImpairment *impairment)
{
    timer_del(&impairment->timer);
    vcx_work_cancel(&impairment->work);
    g_queue_clear_full(&impairment->held, g_free);
}
