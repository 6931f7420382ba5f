/*
 * vcx: how long the checker delays work
 *
 * A bug shows only if the guest acts while its request is delayed, and a slow
 * guest may need milliseconds for the next line of its program.  A delay that
 * long for every request would make real programs too slow.  So each PD, which
 * roughly means each process, has a budget for long delays, called its
 * patience.  The budget starts full, since most code runs for the first time
 * at the start, and refills at a fraction of the elapsed time.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/xxhash.h"
#include "hw/rdma/check/watch.h"

#define MIN_SHORT_NS    (100 * SCALE_US)
#define MAX_SHORT_NS    (400 * SCALE_US)
/* A delayed reply must reach the peer before the peer retransmits. */
#define MIN_LONG_NS     (25 * SCALE_MS)
#define MAX_LONG_NS     (50 * SCALE_MS)

#define FULL_PATIENCE_NS (400 * SCALE_MS)
/* The budget regains 1 ns for every so many that pass. */
#define PATIENCE_PRICE  10
/* With the budget used up, only one costly check in this many is done. */
#define TROUBLE_ODDS    16

/* One QP's choices do not depend on when the others make theirs. */
static int64_t choose(VcxWatch *watch, int64_t min, int64_t max)
{
    uint32_t hash = qemu_xxhash5(watch->choices++, watch->qp->obj.number,
                                 watch->qp->obj.fn->settings->check_seed);

    return min + hash % (max - min);
}

static VcxPatience *patience_of(VcxWatch *watch)
{
    uint32_t pd = watch->qp->domain.pd;
    VcxPatience *patience =
        &watch->checker->pace.patience[pd % VCX_PATIENT_PDS];
    int64_t now = vcx_now();

    /* Higher numbers are newer.  An older PD shares what is left. */
    if (!patience->in_use || pd > patience->pd) {
        *patience = (VcxPatience) { true, pd, FULL_PATIENCE_NS, now };
    }
    patience->left = MIN(patience->left +
                         (now - patience->updated) / PATIENCE_PRICE,
                         FULL_PATIENCE_NS);
    patience->updated = now;
    return patience;
}

static bool is_patient(VcxWatch *watch)
{
    return !watch->qp->transport->is_housekeeping &&
           patience_of(watch)->left >= MAX_LONG_NS;
}

bool vcx_pace_takes_trouble(VcxWatch *watch)
{
    return is_patient(watch) || !choose(watch, 0, TROUBLE_ODDS);
}

int64_t vcx_pace_soon(VcxWatch *watch)
{
    return vcx_now() + choose(watch, MIN_SHORT_NS, MAX_SHORT_NS);
}

int64_t vcx_pace_later(VcxWatch *watch)
{
    int64_t time;

    if (!is_patient(watch)) {
        return vcx_pace_soon(watch);
    }
    time = choose(watch, MIN_LONG_NS, MAX_LONG_NS);
    patience_of(watch)->left -= time;
    return vcx_now() + time;
}

static gint compare_wake_times(gconstpointer a, gconstpointer b,
                               gpointer opaque)
{
    const VcxWatch *first = a, *second = b;

    return (first->wake_time > second->wake_time) -
           (first->wake_time < second->wake_time);
}

void vcx_pace_forget(VcxWatch *watch)
{
    g_clear_pointer(&watch->sleep, g_sequence_remove);
}

void vcx_pace_sleep(VcxWatch *watch, int64_t time)
{
    VcxPace *pace = &watch->checker->pace;

    vcx_pace_forget(watch);
    watch->wake_time = time;
    watch->sleep = g_sequence_insert_sorted(pace->sleepers, watch,
                                            compare_wake_times, NULL);
    timer_mod_anticipate(&pace->timer, time);
}

bool vcx_pace_wait(VcxWatch *watch, int64_t time)
{
    if (!time || time <= vcx_now()) {
        return false;
    }
    /* Work that is woken too early asks again. */
    if (!watch->sleep || time < watch->wake_time) {
        vcx_pace_sleep(watch, time);
    }
    return true;
}

static void wake(VcxWatch *watch)
{
    VcxQp *qp = watch->qp;
    VcxConnection *conn;

    vcx_pace_forget(watch);
    vcx_schedule(&watch->work);
    /* Queued work is left alone, as it may hold a place in a wire lane. */
    if (!qp->requester.work.queue) {
        vcx_schedule(&qp->requester.work);
    }
    QTAILQ_FOREACH(conn, &qp->connections, link) {
        if (!conn->work.queue &&
            (conn == &qp->connection || conn->ack_due || conn->may_owe_reply)) {
            vcx_schedule(&conn->work);
        }
    }
}

static void wake_sleepers(void *opaque)
{
    VcxPace *pace = opaque;
    int64_t now = vcx_now();

    while (!g_sequence_is_empty(pace->sleepers)) {
        VcxWatch *watch =
            g_sequence_get(g_sequence_get_begin_iter(pace->sleepers));

        if (watch->wake_time > now) {
            timer_mod(&pace->timer, watch->wake_time);
            return;
        }
        wake(watch);
    }
}

void vcx_pace_init(VcxPace *pace)
{
    pace->sleepers = g_sequence_new(NULL);
    timer_init_ns(&pace->timer, QEMU_CLOCK_VIRTUAL, wake_sleepers, pace);
}

void vcx_pace_destroy(VcxPace *pace)
{
    timer_del(&pace->timer);
    g_sequence_free(pace->sleepers);
}
