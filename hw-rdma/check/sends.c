/*
 * vcx: reading send WQEs ahead of the RDMA engine
 *
 * The checker copies each WQE at its doorbell, while the engine is delayed.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/check/watch.h"

static bool is_being_summed(const VcxPosting *posting)
{
    return posting && posting->sums && posting->summed < posting->sum_count;
}

/* The guest can withdraw WQEs, so follow the engine's view of the queue. */
static bool may_read_ahead(const VcxWatch *watch)
{
    const VcxSendQueue *sq = &watch->qp->sq;

    return (uint16_t)(watch->ahead.fetched - sq->fetched) <
           (uint16_t)(sq->posted - sq->fetched) &&
           vcx_ledger_has_room(&watch->sends);
}

static void read_ahead(VcxWatch *watch)
{
    VcxRequest *request;
    VcxPosting *posting;

    watch->ahead.posted = watch->qp->sq.posted;
    request = vcx_request_peek(watch->qp, &watch->ahead);
    posting = vcx_posting_of_send(request);
    posting->ordinal = ++watch->sends.last_ordinal;
    posting->due = watch->start_due;
    if (!request->failure.syndrome && !vcx_fences_check(watch, posting)) {
        vcx_source_watch(watch, posting);
    }
    vcx_ledger_add(&watch->sends, posting);
    watch->unfetched = watch->unfetched ?: posting;
}

static bool look_further(VcxWatch *watch)
{
    VcxPosting *last = QTAILQ_LAST(&watch->sends.postings);

    if (watch->qp->state != MLX5_QPC_STATE_RTS) {
        return false;
    }
    if (is_being_summed(last)) {
        vcx_source_sum(watch, last);
    } else if (may_read_ahead(watch)) {
        read_ahead(watch);
    } else {
        return false;
    }
    return true;
}

bool vcx_sends_step(VcxWatch *watch)
{
    VcxQp *qp = watch->qp;
    bool has_looked = look_further(watch);

    /* The requester may have been held back for this step. */
    if (!qp->requester.work.queue && !vcx_sq_is_empty(&qp->sq)) {
        vcx_schedule(&qp->requester.work);
    }
    return has_looked;
}

void vcx_sends_posted(VcxWatch *watch)
{
    /* What is posted while others wait starts with them, or soon after. */
    watch->start_due = watch->start_due > vcx_now() ?
                       MAX(watch->start_due, vcx_pace_soon(watch)) :
                       vcx_pace_later(watch);

    while (vcx_checker_has_time(watch->checker)) {
        if (!look_further(watch)) {
            return;
        }
    }
    vcx_schedule(&watch->work);
}

bool vcx_sends_hold_fetch(VcxWatch *watch)
{
    const VcxPosting *next = watch->unfetched;

    if (watch->qp->state != MLX5_QPC_STATE_RTS || watch->is_hurried) {
        return false;
    }
    if (next ? is_being_summed(next) : may_read_ahead(watch)) {
        vcx_schedule(&watch->work);
        return true;
    }
    return vcx_pace_wait(watch, next ? next->due : watch->start_due);
}

void vcx_sends_remove(VcxWatch *watch, VcxPosting *posting)
{
    if (watch->unfetched == posting) {
        watch->unfetched = QTAILQ_NEXT(posting, link);
    }
    vcx_fences_forget(watch, posting);
    vcx_ledger_remove(&watch->sends, posting);
}

void vcx_sends_fetched(VcxWatch *watch, VcxRequest *request)
{
    VcxPosting *next = watch->unfetched;

    if (next && next->request->counter == request->counter) {
        request->observer_data = next;
        watch->unfetched = QTAILQ_NEXT(next, link);
        return;
    }

    /* We had no room for it, or the guest has rewritten its queue. */
    while (watch->unfetched) {
        vcx_sends_remove(watch, watch->unfetched);
    }
    watch->sends.last_ordinal++;
    watch->ahead = watch->qp->sq;
}
