/*
 * vcx: packet fault rules: dropping, delaying and damaging frames
 *
 * Each direction has its own VcxImpairment.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/flow/action.h"
#include "hw/rdma/net/impair.h"
#include "hw/rdma/net/vport.h"

/* How long a reordered frame waits for another to overtake it. */
#define REORDER_NS      SCALE_MS
#define MAX_OVERTAKEN   64

typedef struct Held {
    int64_t due;
    uint64_t serial;
    bool reordered;
    VcxFrame frame;
    uint8_t bytes[];
} Held;

/* Adds an estimate for the Held and its node in the sequence. */
#define HELD_BYTES(len) ((len) + 128)

static gint compare_due(gconstpointer a, gconstpointer b, gpointer unused)
{
    const Held *left = a, *right = b;

    if (left->due != right->due) {
        return left->due < right->due ? -1 : 1;
    }
    return left->serial < right->serial ? -1 : left->serial > right->serial;
}

/* The function whose QP sends the frame, or is to receive it. */
static VcxFunction *function_of(const VcxImpairment *impairment,
                                const VcxFrame *frame)
{
    return impairment->direction == VCX_DIRECTION_TX ? frame->from->fn
                                                     : frame->to->fn;
}

static Held *first_held(VcxImpairment *impairment)
{
    return impairment->held_bytes ?
           g_sequence_get(g_sequence_get_begin_iter(impairment->held)) : NULL;
}

static bool is_full(const VcxImpairment *impairment)
{
    return impairment->held_bytes >= VCX_DELAYED_BYTES;
}

static Held *take(VcxImpairment *impairment, GSequenceIter *place)
{
    Held *held = g_sequence_get(place);

    g_sequence_remove(place);
    impairment->held_bytes -= HELD_BYTES(held->frame.len);
    if (!is_full(impairment)) {
        vcx_lane_set_closed(impairment->port->adapter, VCX_LANE_DELAYED, false);
    }
    return held;
}

static void release_first(VcxImpairment *impairment)
{
    g_autofree Held *held = take(impairment,
                                 g_sequence_get_begin_iter(impairment->held));

    vcx_charge(impairment->port->adapter, held->frame.len);
    impairment->sink(impairment, &held->frame);
}

static bool release_step(VcxWork *work)
{
    VcxImpairment *impairment = container_of(work, VcxImpairment, work);
    const Held *held = first_held(impairment);

    if (!held) {
        return false;
    }
    if (held->due > vcx_now()) {
        timer_mod_anticipate(&impairment->timer, held->due);
        return false;
    }
    if (impairment->direction == VCX_DIRECTION_TX && !held->frame.to &&
        !vcx_port_may_send(impairment->port, work)) {
        return false;
    }
    release_first(impairment);
    return true;
}

static void frame_due(void *opaque)
{
    VcxImpairment *impairment = opaque;

    vcx_schedule(&impairment->work);
}

static void insert(VcxImpairment *impairment, const VcxFrame *frame,
                   int64_t due, bool reordered)
{
    Held *held = g_malloc(sizeof(*held) + frame->len);

    *held = (Held) {
        .due = due,
        .serial = impairment->serial++,
        .reordered = reordered,
        .frame = *frame,
    };
    held->frame.bytes = memcpy(held->bytes, frame->bytes, frame->len);
    g_sequence_insert_sorted(impairment->held, held, compare_due, NULL);
    impairment->held_bytes += HELD_BYTES(frame->len);
}

static void hold(VcxImpairment *impairment, const VcxFate *fate,
                 const VcxFrame *frame)
{
    int64_t due = vcx_now() + (fate->reordered ? REORDER_NS : fate->delay);

    if (impairment->held_bytes >= VCX_MAX_DELAYED_BYTES) {
        vcx_vport_drop(function_of(impairment, frame)->vport,
                       impairment->direction, VCX_DROP_CAUSE_DELAY_FULL,
                       frame->len);
        return;
    }
    insert(impairment, frame, due, fate->reordered);
    vcx_charge(impairment->port->adapter, frame->len);
    timer_mod_anticipate(&impairment->timer, due);

    /*
     * Release two frames for each new one, or a flood would add ever more
     * delay.
     */
    if (release_step(&impairment->work)) {
        release_step(&impairment->work);
    }
}

bool vcx_impairment_admits(VcxImpairment *impairment, VcxFunction *fn,
                           uint32_t qpn, VcxWork *work)
{
    VcxAdapter *adapter = impairment->port->adapter;
    VcxFaultEvent event = {
        .target = VCX_FAULT_TARGET_PACKET,
        .function = fn->id,
        .direction = impairment->direction,
        .qp = qpn,
    };

    if (!is_full(impairment) ||
        !vcx_faults_may_hold(&adapter->faults, &event)) {
        return true;
    }
    vcx_lane_set_closed(adapter, VCX_LANE_DELAYED, true);
    vcx_schedule_in(work, VCX_LANE_DELAYED);
    return false;
}

/* The ICRC does not cover the mark. */
static void G_GNUC_NO_INLINE pass_marked(VcxImpairment *impairment,
                                         VcxFrame frame)
{
    QEMU_UNINITIALIZED VcxFlowFrame marked;

    vcx_frame_enter_tables(&frame, &marked);
    vcx_rewrite_mark_congested(&marked);
    frame.bytes = marked.bytes;
    impairment->sink(impairment, &frame);
}

void vcx_impairment_pass(VcxImpairment *impairment, const VcxFrame *frame,
                         uint32_t qpn)
{
    VcxFunction *fn = function_of(impairment, frame);
    VcxFate fate = vcx_fault_point(fn, &(VcxFaultEvent) {
        .target = VCX_FAULT_TARGET_PACKET,
        .direction = impairment->direction,
        .qp = qpn,
        .detail = frame->len,
    });
    g_autofree uint8_t *damaged = NULL;
    VcxFrame passed = *frame;

    if (fate.fails) {
        vcx_drop(fn, impairment->direction, VCX_DROP_CAUSE_FAULT_RULE);
        return;
    }
    if (fate.delay || fate.reordered) {
        hold(impairment, &fate, frame);
        return;
    }
    if (fate.corrupted) {
        /* The last byte before the ICRC is always covered by it. */
        passed.bytes = damaged = g_memdup2(frame->bytes, frame->len);
        damaged[frame->len - sizeof(uint32_t) - 1] ^= 1;
    }
    for (int i = 0; i <= fate.duplicated; i++) {
        if (fate.marked) {
            pass_marked(impairment, passed);
        } else {
            impairment->sink(impairment, &passed);
        }
    }
    for (int i = 0; i < MAX_OVERTAKEN && first_held(impairment) &&
                    first_held(impairment)->reordered; i++) {
        release_first(impairment);
    }
}

void vcx_impairment_init(VcxImpairment *impairment, VcxPort *port,
                         VcxDirection direction, VcxFrameSink *sink)
{
    *impairment = (VcxImpairment) {
        .port = port,
        .direction = direction,
        .sink = sink,
        .held = g_sequence_new(NULL),
    };
    vcx_work_init(&impairment->work, port->adapter, release_step);
    timer_init_ns(&impairment->timer, QEMU_CLOCK_VIRTUAL, frame_due,
                  impairment);
}

/* NULL stands for all vports. */
void vcx_impairment_forget(VcxImpairment *impairment, const VcxVport *vport)
{
    GSequenceIter *next = g_sequence_get_begin_iter(impairment->held);

    while (!g_sequence_iter_is_end(next)) {
        GSequenceIter *place = next;
        const Held *held = g_sequence_get(place);
        VcxFunction *fn = function_of(impairment, &held->frame);

        next = g_sequence_iter_next(place);
        if (!vport || fn->vport == vport) {
            g_free(take(impairment, place));
            vcx_drop(fn, impairment->direction, VCX_DROP_CAUSE_RESET);
        }
    }
}

void vcx_impairment_reset(VcxImpairment *impairment)
{
    timer_del(&impairment->timer);
    vcx_work_cancel(&impairment->work);
    vcx_impairment_forget(impairment, NULL);
}

void vcx_impairment_destroy(VcxImpairment *impairment)
{
    vcx_impairment_reset(impairment);
    g_sequence_free(impairment->held);
}

static const VMStateDescription vmstate_impairment = {
    .name = "vcx/impairment",
    .fields = (const VMStateField[]) {
        VMSTATE_TIMER(timer, VcxImpairment),
        VMSTATE_END_OF_LIST()
    },
};

/* The order in the stream stands for the serial numbers. */
static const VMStateDescription vmstate_held = {
    .name = "vcx/held-frame",
    .fields = (const VMStateField[]) {
        VMSTATE_INT64(due, Held),
        VMSTATE_BOOL(reordered, Held),
        VMSTATE_END_OF_LIST()
    },
};

/* Vports count from 1, and the wire is 0. */
static void save_end(const VcxVport *vport, VcxStream *s)
{
    vcx_save_number(s, vport ? vport->fn->id + 1 : 0);
}

static VcxVport *load_end(VcxAdapter *adapter, bool may_be_wire, VcxStream *s)
{
    unsigned number = vcx_load_number(s, "the vport of a frame", !may_be_wire,
                                      adapter->function_count);

    return number ? adapter->functions[number - 1]->vport : NULL;
}

void vcx_impairment_save(VcxImpairment *impairment, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_impairment, impairment);
    vcx_work_save(&impairment->work, s);
    vcx_save_number(s, g_sequence_get_length(impairment->held));
    for (GSequenceIter *each = g_sequence_get_begin_iter(impairment->held);
         !g_sequence_iter_is_end(each); each = g_sequence_iter_next(each)) {
        const Held *held = g_sequence_get(each);

        vcx_save_fields(s, &vmstate_held, held);
        save_end(held->frame.from, s);
        save_end(held->frame.to, s);
        vcx_save_number(s, held->frame.affinity);
        vcx_frame_save(held->bytes, held->frame.len, s);
    }
}

static void load_held(VcxImpairment *impairment, VcxStream *s)
{
    QEMU_UNINITIALIZED uint8_t bytes[VCX_MAX_PORT_MTU];
    bool is_outgoing = impairment->direction == VCX_DIRECTION_TX;
    Held held = { .frame.bytes = bytes };

    vcx_load_fields(s, &vmstate_held, &held);
    held.frame.from = load_end(impairment->port->adapter, !is_outgoing, s);
    held.frame.to = load_end(impairment->port->adapter, is_outgoing, s);
    if (s->version >= 3) {
        held.frame.affinity = vcx_load_number(s, "a port", 0, VCX_MAX_PORTS);
    }
    held.frame.len = vcx_frame_load(bytes, s);
    if (vcx_require(s, impairment->held_bytes < VCX_MAX_DELAYED_BYTES,
                    "rules hold back too many frames")) {
        insert(impairment, &held.frame, held.due, held.reordered);
    }
}

void vcx_impairment_load(VcxImpairment *impairment, VcxStream *s)
{
    uint32_t count;

    vcx_load_fields(s, &vmstate_impairment, impairment);
    vcx_work_load(&impairment->work, s);
    count = vcx_load_number(s, "the number of held frames", 0, UINT32_MAX);
    while (count-- && vcx_load_ok(s)) {
        load_held(impairment, s);
    }
}
