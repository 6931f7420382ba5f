/*
 * vcx: saving and loading the scheduler's queues of work
 *
 * The order within a lane is kept, since a peer's time-outs rely on it.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "hw/rdma/core/adapter.h"

typedef struct Place {
    /* Numbers the work items of all lanes, starting at 1. */
    uint32_t rank;
    VcxLane lane;
    VcxWork *work;
} Place;

static const VMStateDescription vmstate_lane = {
    .name = "vcx/lane",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(steps, VcxLaneState),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_scheduler = {
    .name = "vcx/scheduler",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(fewest_steps, VcxScheduler),
        /* Only a netdev closes the other lanes, and it is not migrated. */
        VMSTATE_BOOL(lanes[VCX_LANE_DELAYED].closed, VcxScheduler),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_scheduler_save(VcxScheduler *scheduler, VcxStream *s)
{
    uint32_t rank = 0;
    VcxWork *work;

    s->saved_places = g_hash_table_new(NULL, NULL);
    vcx_save_fields(s, &vmstate_scheduler, scheduler);
    vcx_save_number(s, VCX_LANE__MAX);
    for (VcxLane i = 0; i < VCX_LANE__MAX; i++) {
        vcx_save_fields(s, &vmstate_lane, &scheduler->lanes[i]);
        QTAILQ_FOREACH(work, &scheduler->lanes[i].queue, link) {
            g_hash_table_insert(s->saved_places, work,
                                GUINT_TO_POINTER(++rank));
        }
    }
}

void vcx_scheduler_load(VcxScheduler *scheduler, VcxStream *s)
{
    unsigned lanes;

    s->loaded_places = g_array_new(false, false, sizeof(Place));
    vcx_load_fields(s, &vmstate_scheduler, scheduler);
    lanes = vcx_load_number(s, "the number of lanes", 0, VCX_LANE__MAX);
    for (VcxLane i = 0; i < lanes; i++) {
        vcx_load_fields(s, &vmstate_lane, &scheduler->lanes[i]);
    }
}

void vcx_work_save(VcxWork *work, VcxStream *s)
{
    gpointer rank = g_hash_table_lookup(s->saved_places, work);

    vcx_save_number(s, work->lane);
    vcx_save_number(s, GPOINTER_TO_UINT(rank));
    if (rank) {
        vcx_save_number(s, container_of(work->queue, VcxLaneState, queue) -
                           work->adapter->scheduler.lanes);
    }
}

void vcx_work_load(VcxWork *work, VcxStream *s)
{
    Place place = { .work = work };

    work->lane = vcx_load_number(s, "a lane", 0, VCX_LANE__MAX - 1);
    place.rank = vcx_load_number(s, "a place in a lane", 0, UINT32_MAX);
    if (place.rank) {
        place.lane = vcx_load_number(s, "a lane", 0, VCX_LANE__MAX - 1);
        g_array_append_val(s->loaded_places, place);
    }
}

static gint compare_ranks(gconstpointer a, gconstpointer b)
{
    const Place *first = a, *second = b;

    return (first->rank > second->rank) - (first->rank < second->rank);
}

void vcx_scheduler_resume(VcxScheduler *scheduler, VcxStream *s)
{
    g_array_sort(s->loaded_places, compare_ranks);
    for (unsigned i = 0; i < s->loaded_places->len; i++) {
        const Place *place = &g_array_index(s->loaded_places, Place, i);

        vcx_schedule_in(place->work, place->lane);
    }
    scheduler->slice_bytes = 0;
    /* There may be interrupts to send. */
    qemu_bh_schedule(scheduler->bh);
}
