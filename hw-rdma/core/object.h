/*
 * vcx: the numbered objects (QPs, CQs, keys, ...) that commands create
 *
 * docs/device-internals.md describes their lifetimes.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_OBJECT_H
#define VCX_CORE_OBJECT_H

#include "hw/rdma/core/stream.h"
#include "hw/rdma/core/typedefs.h"

/* Saved states have these numbers, so new kinds go at the end. */
typedef enum VcxKind {
    VCX_KIND_PD,
    VCX_KIND_UAR,
    VCX_KIND_TRANSPORT_DOMAIN,
    VCX_KIND_XRCD,
    VCX_KIND_Q_COUNTER,
    VCX_KIND_MKEY,
    VCX_KIND_EQ,
    VCX_KIND_CQ,
    VCX_KIND_QP,
    VCX_KIND_SQ,
    VCX_KIND_RQ,
    VCX_KIND_RMP,
    VCX_KIND_XRC_SRQ,
    VCX_KIND_TIS,
    VCX_KIND_TIR,
    VCX_KIND_RQT,
    VCX_KIND_FLOW_TABLE,
    VCX_KIND_USER,
    VCX_KIND_UMEM,
    VCX_KIND_PSV,
    VCX_KIND_DEVICE_MEMORY,
    VCX_KIND_RATE,
    VCX_KIND_RESERVED_QPN,
    VCX_KIND_AH_MAPPING,
    VCX_KIND_FLOW_COUNTER,
    VCX_KIND_REWRITE,
    VCX_KIND_REFORMAT,
    VCX_KIND__MAX,
} VcxKind;

typedef struct VcxObject VcxObject;

/* What objects of one kind have in common.  The functions may be NULL. */
typedef struct VcxObjectClass {
    VcxKind kind;
    size_t size;
    /* Leaves an object that can be finalized. */
    void (*init)(VcxObject *obj);
    /* Frees what the object owns.  Objects that it holds may be gone. */
    void (*finalize)(VcxObject *obj);
    /* Returns the QAPI struct that lists it. */
    void *(*describe)(const VcxObject *obj);

    /*
     * vmsd has the plain fields. save and load handle the rest, and load
     * validates all fields.
     */
    const VMStateDescription *vmsd;
    void (*save)(VcxObject *obj, VcxStream *s);
    void (*load)(VcxObject *obj, VcxStream *s);
} VcxObjectClass;

/* The first member of every object. */
struct VcxObject {
    const VcxObjectClass *class;
    /* Its owner: a function, and a user context or one of the two below. */
    VcxFunction *fn;
    uint16_t uid;

    /* The guest tried and failed to destroy it, so it is no driver leak. */
    bool destroy_failed;
    uint32_t number;
    /* Bytes that it counts against max-memory, without its lists. */
    uint32_t size;
    /* Objects that point at this one, which keep it from being destroyed. */
    uint32_t users;
    GSList *held;
};

#define VCX_UID_KERNEL 0
/* The kernel has made the object for all user contexts to refer to. */
#define VCX_UID_SHARED 0xffff

static inline bool vcx_uid_is_user(uint16_t uid)
{
    return uid != VCX_UID_KERNEL && uid != VCX_UID_SHARED;
}

#define VCX_RECENT_OBJECTS 16

typedef struct VcxObjects {
    GHashTable *table[VCX_KIND__MAX];
    /* A lookup cache: each packet needs the same few objects repeatedly. */
    VcxObject *recent[VCX_KIND__MAX][VCX_RECENT_OBJECTS];
    /* A bit for each number, so that a nearly full table is quick to search. */
    unsigned long *taken[VCX_KIND__MAX];
    /* How many bits that has.  It grows with use, so that VFs are cheap. */
    uint32_t covered[VCX_KIND__MAX];
    uint32_t next[VCX_KIND__MAX];
    /* The end of the range of numbers.  vcx_objects_clear() keeps it. */
    uint32_t end[VCX_KIND__MAX];
    uint32_t count[VCX_KIND__MAX];
    uint32_t undestroyed[VCX_KIND__MAX];
    uint64_t size;              /* of all together */
} VcxObjects;

const char *vcx_kind_name(VcxKind kind);

void *vcx_object_new(const VcxObjectClass *class, VcxFunction *fn,
                     uint16_t uid);

void vcx_objects_init(VcxObjects *objects);
void vcx_objects_clear(VcxObjects *objects);
void vcx_objects_destroy(VcxObjects *objects);

/* Allows 2^@log_max objects plus spares.  None of @kind may exist yet. */
void vcx_objects_set_limit(VcxObjects *objects, VcxKind kind, unsigned log_max);

/*
 * Takes ownership of @obj, and gives it a number unless it has chosen one.
 * Fails if no number is free, or not that one.
 */
bool vcx_object_add(VcxObjects *objects, VcxObject *obj);
void vcx_object_remove(VcxObjects *objects, VcxObject *obj);

static inline VcxObject **vcx_recent_slot(VcxObjects *objects, VcxKind kind,
                                          uint32_t number)
{
    return &objects->recent[kind][number % VCX_RECENT_OBJECTS];
}

/* For an object that is not among the recent ones. */
void *vcx_object_look_up(VcxObjects *objects, VcxKind kind, uint32_t number);

static inline void *vcx_object_find(VcxObjects *objects, VcxKind kind,
                                    uint32_t number)
{
    VcxObject *obj = *vcx_recent_slot(objects, kind, number);

    return obj && obj->number == number ?
           obj : vcx_object_look_up(objects, kind, number);
}

/* Returns the object with the lowest number from @number on, or NULL. */
void *vcx_object_find_next(VcxObjects *objects, VcxKind kind, uint64_t number);

/* @Type begins with its VcxObject. */
#define VCX_FOREACH_OBJECT(Type, each, objects, kind)                   \
    for (Type *each = vcx_object_find_next(objects, kind, 0); each;     \
         each = vcx_object_find_next(objects, kind,                     \
                                     ((VcxObject *)each)->number + 1))

/* Notes that the guest has tried and failed to destroy @obj. */
void vcx_object_mark_undestroyed(VcxObjects *objects, VcxObject *obj);

/* Keeps @target alive for as long as @obj lives. */
void vcx_object_hold(VcxObject *obj, VcxObject *target);
/* Ends one such hold early, if @obj has it. */
void vcx_object_release(VcxObject *obj, VcxKind kind, uint32_t number);

/*
 * Like vcx_object_hold(), while loading.  If there is no such object, fails
 * the load and returns NULL.
 */
void *vcx_object_load_hold(VcxObject *obj, VcxStream *s, VcxKind kind,
                           uint32_t number);

/* Reads a number.  Returns NULL, failing the load, if it names nothing. */
void *vcx_object_load_reference(VcxFunction *fn, VcxStream *s, VcxKind kind);

/* Frees an object that was never added. */
void vcx_object_free(VcxObject *obj);

/* These handle all objects of one kind.  Load the kinds they hold first. */
void vcx_objects_save(VcxFunction *fn, VcxKind kind, VcxStream *s);
void vcx_objects_load(VcxFunction *fn, const VcxObjectClass *class,
                      VcxStream *s);

#endif
