/*
 * vcx: the numbered objects (QPs, CQs, keys, ...) that commands create
 *
 * docs/device-internals.md describes their lifetimes.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/bitmap.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/trace.h"

/* A user context, a PD, an XRC domain, and UMEMs for two rings and a record. */
#define MAX_ISOLATION_HOLDS 6

typedef struct KindInfo {
    const char *name;
    /* Kinds that doorbells or events cannot tell apart share numbers. */
    VcxKind numbering;
    uint32_t first;
    uint32_t end;
} KindInfo;

#define OWN(kind, name, first, end) \
    [VCX_KIND_##kind] = { name, VCX_KIND_##kind, first, end }
#define SHARED(kind, name, with) \
    [VCX_KIND_##kind] = { name, VCX_KIND_##with }
#define WITH_SPARES(log_max) ((1 << (log_max)) + VCX_SPARE_NUMBERS)

/*
 * No number is 0, which drivers use for "none".  The first UARs would
 * overlap the initialization segment, the first keys have special meanings, and
 * QPs 0 and 1 are special on the wire.
 */
static const KindInfo kinds[VCX_KIND__MAX] = {
    OWN(PD, "PD", 1, WITH_SPARES(VCX_LOG_MAX_PD)),
    OWN(UAR, "UAR", 16, VCX_UARS),
    OWN(TRANSPORT_DOMAIN, "transport domain", 1, 1 << VCX_LOG_MAX_DOMAIN),
    OWN(XRCD, "XRC domain", 1, 1 << VCX_LOG_MAX_DOMAIN),
    OWN(Q_COUNTER, "counter set", 1, VCX_Q_COUNTERS),
    OWN(MKEY, "key index", 16, WITH_SPARES(VCX_LOG_MAX_MKEY)),
    OWN(EQ, "EQ", 1, 1 << VCX_LOG_MAX_EQ),
    OWN(CQ, "CQ", 1, WITH_SPARES(VCX_LOG_MAX_CQ)),
    OWN(QP, "QP", 64, WITH_SPARES(VCX_LOG_MAX_QP)),
    SHARED(SQ, "SQ", QP),
    SHARED(RQ, "RQ", QP),
    OWN(RMP, "SRQ", 1, WITH_SPARES(VCX_LOG_MAX_SRQ)),
    SHARED(XRC_SRQ, "XRC SRQ", RMP),
    OWN(TIS, "TIS", 1, 1 << VCX_LOG_MAX_ETH_OBJECT),
    OWN(TIR, "TIR", 1, 1 << VCX_LOG_MAX_ETH_OBJECT),
    OWN(RQT, "RQT", 1, WITH_SPARES(VCX_LOG_MAX_ETH_OBJECT)),
    OWN(FLOW_TABLE, "flow table", 1, 1 << VCX_LOG_MAX_FLOW_TABLE),
    OWN(USER, "user context", 1, WITH_SPARES(VCX_LOG_MAX_USER)),
    OWN(UMEM, "UMEM", 1, WITH_SPARES(VCX_LOG_MAX_UMEM)),
    OWN(PSV, "PSV", 1, 1 << VCX_LOG_MAX_PSV),
    OWN(DEVICE_MEMORY, "device memory", 1, VCX_BAR_PAGES - VCX_UARS),
    OWN(RATE, "rate limit", 1, VCX_RATES),
    SHARED(RESERVED_QPN, "reserved QP number", QP),
    OWN(AH_MAPPING, "AH mapping", 1, 1 << VCX_LOG_MAX_AH_MAPPING),
    OWN(FLOW_COUNTER, "flow counter", 1, 1 << VCX_LOG_MAX_FLOW_ACTION),
    OWN(REWRITE, "header rewrite", 1, 1 << VCX_LOG_MAX_FLOW_ACTION),
    OWN(REFORMAT, "packet reformat", 1, 1 << VCX_LOG_MAX_FLOW_ACTION),
};

QEMU_BUILD_BUG_ON(WITH_SPARES(VCX_LOG_MAX_USER) > VCX_UID_SHARED);

const char *vcx_kind_name(VcxKind kind)
{
    return kinds[kind].name;
}

void *vcx_object_new(const VcxObjectClass *class, VcxFunction *fn, uint16_t uid)
{
    VcxObject *obj = g_malloc0(class->size);

    obj->class = class;
    obj->fn = fn;
    obj->uid = uid;
    obj->size = class->size + VCX_ALLOCATION_OVERHEAD;
    if (class->init) {
        class->init(obj);
    }
    return obj;
}

static GHashTable *table_of(VcxObjects *objects, VcxKind kind)
{
    return objects->table[kinds[kind].numbering];
}

static void discard(gpointer opaque)
{
    VcxObject *obj = opaque;

    if (obj->class->finalize) {
        obj->class->finalize(obj);
    }
    g_slist_free(obj->held);
    g_free(obj);
}

void vcx_object_free(VcxObject *obj)
{
    for (GSList *link = obj->held; link; link = link->next) {
        VcxObject *target = link->data;

        target->users--;
    }
    discard(obj);
}

void vcx_objects_init(VcxObjects *objects)
{
    for (VcxKind kind = 0; kind < VCX_KIND__MAX; kind++) {
        objects->table[kind] = g_hash_table_new_full(NULL, NULL, NULL, discard);
        objects->end[kind] = objects->end[kind] ?: kinds[kind].end;
        objects->covered[kind] = 0;
        objects->next[kind] = kinds[kind].first;
        objects->count[kind] = objects->undestroyed[kind] = 0;
    }
    objects->size = 0;
}

void vcx_objects_destroy(VcxObjects *objects)
{
    memset(objects->recent, 0, sizeof(objects->recent));
    for (VcxKind kind = 0; kind < VCX_KIND__MAX; kind++) {
        g_clear_pointer(&objects->table[kind], g_hash_table_destroy);
        g_clear_pointer(&objects->taken[kind], g_free);
    }
}

void vcx_objects_clear(VcxObjects *objects)
{
    vcx_objects_destroy(objects);
    vcx_objects_init(objects);
}

void vcx_objects_set_limit(VcxObjects *objects, VcxKind kind, unsigned log_max)
{
    assert(kinds[kind].numbering == kind && !objects->count[kind]);
    objects->end[kind] = MIN(WITH_SPARES(log_max), BIT(VCX_NUMBER_BITS));
}

static void take_number(VcxObjects *objects, VcxKind numbering, uint32_t number)
{
    uint32_t covered = objects->covered[numbering];

    if (number >= covered) {
        objects->covered[numbering] = pow2ceil(number + 1);
        objects->taken[numbering] = bitmap_zero_extend(
            objects->taken[numbering], covered, objects->covered[numbering]);
    }
    set_bit(number, objects->taken[numbering]);
}

/* The result may lie beyond the end of the range. */
static uint32_t first_free(VcxObjects *objects, VcxKind numbering,
                           uint32_t from)
{
    uint32_t covered = objects->covered[numbering];

    return from < covered ?
           find_next_zero_bit(objects->taken[numbering], covered, from) : from;
}

static void insert(VcxObjects *objects, VcxObject *obj)
{
    VcxKind kind = obj->class->kind;

    take_number(objects, kinds[kind].numbering, obj->number);
    objects->count[kind]++;
    objects->undestroyed[kind] += obj->destroy_failed;
    objects->size += obj->size;
    g_hash_table_insert(table_of(objects, kind), GUINT_TO_POINTER(obj->number),
                        obj);
}

static bool number_is_free(VcxObjects *objects, VcxKind kind, uint32_t number)
{
    VcxKind numbering = kinds[kind].numbering;

    return number >= kinds[numbering].first &&
           number < objects->end[numbering] &&
           first_free(objects, numbering, number) == number;
}

/* Allocates round-robin, so that a stale number seldom names a new object. */
static uint32_t take_next_number(VcxObjects *objects, VcxKind numbering)
{
    uint32_t number = first_free(objects, numbering, objects->next[numbering]);

    if (number >= objects->end[numbering]) {
        number = first_free(objects, numbering, kinds[numbering].first);
    }
    objects->next[numbering] = number + 1;
    return number;
}

bool vcx_object_add(VcxObjects *objects, VcxObject *obj)
{
    VcxKind kind = obj->class->kind;
    VcxKind numbering = kinds[kind].numbering;

    if (obj->number ? !number_is_free(objects, kind, obj->number) :
        g_hash_table_size(objects->table[numbering]) ==
        objects->end[numbering] - kinds[numbering].first) {
        return false;
    }
    obj->number = obj->number ?: take_next_number(objects, numbering);
    insert(objects, obj);
    trace_vcx_object_add(kinds[kind].name, obj->number);
    return true;
}

void vcx_object_remove(VcxObjects *objects, VcxObject *obj)
{
    assert(!obj->users);
    trace_vcx_object_remove(kinds[obj->class->kind].name, obj->number);
    objects->count[obj->class->kind]--;
    objects->undestroyed[obj->class->kind] -= obj->destroy_failed;
    objects->size -= obj->size;
    *vcx_recent_slot(objects, obj->class->kind, obj->number) = NULL;
    clear_bit(obj->number, objects->taken[kinds[obj->class->kind].numbering]);
    g_hash_table_steal(table_of(objects, obj->class->kind),
                       GUINT_TO_POINTER(obj->number));
    vcx_object_free(obj);
}

void *vcx_object_look_up(VcxObjects *objects, VcxKind kind, uint32_t number)
{
    VcxObject *obj = g_hash_table_lookup(table_of(objects, kind),
                                         GUINT_TO_POINTER(number));

    if (!obj || obj->class->kind != kind) {
        return NULL;
    }
    *vcx_recent_slot(objects, kind, number) = obj;
    return obj;
}

void *vcx_object_find_next(VcxObjects *objects, VcxKind kind, uint64_t number)
{
    VcxKind numbering = kinds[kind].numbering;
    uint32_t end = objects->covered[numbering];

    for (number = MIN(number, end);
         (number = find_next_bit(objects->taken[numbering], end, number)) < end;
         number++) {
        VcxObject *obj = vcx_object_find(objects, kind, number);

        if (obj) {
            return obj;
        }
    }
    return NULL;
}

void vcx_object_mark_undestroyed(VcxObjects *objects, VcxObject *obj)
{
    objects->undestroyed[obj->class->kind] += !obj->destroy_failed;
    obj->destroy_failed = true;
}

void vcx_object_hold(VcxObject *obj, VcxObject *target)
{
    target->users++;
    obj->held = g_slist_prepend(obj->held, target);
}

void vcx_object_release(VcxObject *obj, VcxKind kind, uint32_t number)
{
    VcxObject *target = vcx_find(obj->fn, kind, number);
    GSList *link = g_slist_find(obj->held, target);

    if (link) {
        target->users--;
        obj->held = g_slist_delete_link(obj->held, link);
    }
}

static VcxObject *require_object(VcxFunction *fn, VcxStream *s, VcxKind kind,
                                 uint32_t number)
{
    VcxObject *obj = vcx_find(fn, kind, number);

    return vcx_require(s, obj, "there is no %s 0x%x", kinds[kind].name,
                       number) ? obj : NULL;
}

void *vcx_object_load_hold(VcxObject *obj, VcxStream *s, VcxKind kind,
                           uint32_t number)
{
    VcxObject *target = require_object(obj->fn, s, kind, number);

    if (target) {
        vcx_object_hold(obj, target);
    }
    return target;
}

void *vcx_object_load_reference(VcxFunction *fn, VcxStream *s, VcxKind kind)
{
    return require_object(fn, s, kind,
                          vcx_load_number(s, "a number", 0, UINT32_MAX));
}

static const VMStateDescription vmstate_object = {
    .name = "vcx/object",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(number, VcxObject),
        VMSTATE_UINT16(uid, VcxObject),
        VMSTATE_BOOL(destroy_failed, VcxObject),
        VMSTATE_END_OF_LIST()
    },
};

/* A class takes its other holds again by itself, from the context. */
static bool is_for_isolation(const VcxObject *obj, const VcxObject *target)
{
    VcxKind kind = target->class->kind;

    return kind == VCX_KIND_USER || kind == VCX_KIND_UMEM ||
           (vcx_uid_is_user(obj->uid) && obj->class->kind != VCX_KIND_RMP &&
            (kind == VCX_KIND_PD || kind == VCX_KIND_XRCD));
}

/* Oldest first, so that loading restores their order. */
static void save_holds(const VcxObject *obj, const GSList *link, VcxStream *s)
{
    const VcxObject *target = link ? link->data : NULL;

    if (link) {
        save_holds(obj, link->next, s);
    }
    if (link && is_for_isolation(obj, target)) {
        vcx_save_number(s, true);
        vcx_save_number(s, target->class->kind);
        vcx_save_number(s, target->number);
    }
}

static void load_holds(VcxObject *obj, VcxStream *s)
{
    for (unsigned count = 0; vcx_load_flag(s); count++) {
        VcxKind kind = vcx_load_number(s, "a kind of object", 0,
                                       VCX_KIND__MAX - 1);
        VcxObject *target = vcx_object_load_reference(obj->fn, s, kind);

        if (vcx_require(s, count < MAX_ISOLATION_HOLDS && target &&
                        is_for_isolation(obj, target),
                        "it holds an object that it cannot")) {
            vcx_object_hold(obj, target);
        }
    }
}

void vcx_objects_save(VcxFunction *fn, VcxKind kind, VcxStream *s)
{
    VcxObjects *objects = &fn->objects;

    vcx_save_number(s, objects->next[kinds[kind].numbering]);
    vcx_save_number(s, objects->count[kind]);
    VCX_FOREACH_OBJECT(VcxObject, obj, objects, kind) {
        vcx_save_fields(s, &vmstate_object, obj);
        save_holds(obj, obj->held, s);
        vcx_save_number(s, false);
        if (obj->class->vmsd) {
            vcx_save_fields(s, obj->class->vmsd, obj);
        }
        if (obj->class->save) {
            obj->class->save(obj, s);
        }
    }
}

static void load_object(VcxFunction *fn, const VcxObjectClass *class,
                        VcxStream *s)
{
    VcxObject *obj = vcx_object_new(class, fn, 0);

    vcx_load_fields(s, &vmstate_object, obj);
    vcx_require(s, number_is_free(&fn->objects, class->kind, obj->number),
                "the number is taken or out of range");
    if (s->version >= 2) {
        load_holds(obj, s);
    }
    if (class->vmsd) {
        vcx_load_fields(s, class->vmsd, obj);
    }
    if (class->load && vcx_load_ok(s)) {
        class->load(obj, s);
    }
    if (vcx_load_ok(s) &&
        vcx_memory_has_room(fn->adapter, obj->size, vcx_load_errp(s))) {
        insert(&fn->objects, obj);
    } else {
        error_prepend(&s->err, "%s 0x%x: ", kinds[class->kind].name,
                      obj->number);
        vcx_object_free(obj);
    }
}

void vcx_objects_load(VcxFunction *fn, const VcxObjectClass *class,
                      VcxStream *s)
{
    VcxKind numbering = kinds[class->kind].numbering;
    uint32_t end = fn->objects.end[numbering];
    uint32_t left;

    fn->objects.next[numbering] = vcx_load_number(s, "the next free number",
                                                  kinds[numbering].first, end);
    left = vcx_load_number(s, "the number of objects", 0, end);
    while (left-- && vcx_load_ok(s)) {
        load_object(fn, class, s);
    }
}
