/*
 * vcx: the hazard key-in-use
 *
 * Programs often free their keys just before they destroy their QPs, and so
 * does the kernel for a process that exits.  That is harmless.  So freeing a
 * key that an outstanding WQE uses only raises a suspicion.  It is reported
 * once the program shows that it still uses the QP, by ringing a doorbell or
 * polling a later completion.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/check/watch.h"
#include "hw/rdma/core/dma.h"

/* Polling a CQ causes no MMIO. */
#define POLL_INTERVAL_NS (10 * SCALE_MS)

#define CQ_INDEX_BITS 24

typedef struct Change {
    VcxChecker *checker;
    VcxFunction *fn;
    uint32_t key;
    uint32_t pd;
    const char *verb;
    /* The QP that posted the UMR.  Its later requests use the new key. */
    uint32_t qpn;
} Change;

static char *explain(const Change *change, const VcxPosting *posting,
                     const VcxSrq *srq)
{
    g_autofree char *what = vcx_posting_describe(posting);
    g_autofree char *where = srq ? g_strdup_printf(" of SRQ 0x%x",
                                                   srq->obj.number) : NULL;

    return g_strdup_printf("key 0x%x was %s while %s%s was outstanding; do "
                           "not deregister or change an MR until every "
                           "request that uses it has completed or been "
                           "flushed", change->key,
                           change->verb, what, where ?: "");
}

static void catch_up(VcxReceiveWatch *receives, const VcxRecvQueue *rq)
{
    VcxLedger *ledger = &receives->ledger;
    QEMU_UNINITIALIZED VcxRecvWqe wqe;

    if (QTAILQ_EMPTY(&ledger->postings)) {
        receives->ahead = *rq;
    }
    while (vcx_checker_has_time(ledger->checker) &&
           vcx_ledger_has_room(ledger) &&
           vcx_rq_peek(rq->ring.fn, &receives->ahead, &wqe, NULL) > 0) {
        VcxPosting *posting = vcx_posting_of_receive(&wqe.sgl);

        posting->ordinal = ++ledger->last_ordinal;
        vcx_ledger_add(ledger, posting);
        vcx_rq_pop(&receives->ahead, &wqe);
    }
}

static char *suspect_receives(const Change *change, VcxReceiveWatch *receives,
                              const VcxRecvQueue *rq)
{
    const VcxPosting *posting;

    catch_up(receives, rq);
    posting = vcx_ledger_find(&receives->ledger, change->key);
    return posting ? explain(change, posting, receives->srq) : NULL;
}

static char *suspect_qp(const Change *change, VcxWatch *watch)
{
    const VcxQp *qp = watch->qp;
    const VcxConnection *conn;
    const VcxPosting *posting = qp->obj.number == change->qpn ? NULL :
                                vcx_ledger_find(&watch->sends, change->key);

    if (posting) {
        return explain(change, posting, NULL);
    }
    QTAILQ_FOREACH(conn, &qp->connections, link) {
        vcx_charge(qp->obj.fn->adapter, VCX_OCTOWORD);
        if (conn->has_wqe && vcx_sgl_names(&conn->wqe.sgl, change->key)) {
            VcxPosting begun = {
                .ordinal = watch->receive_ordinal,
                .sgl = conn->wqe.sgl,
            };

            return explain(change, &begun, conn->xrc_srq ?: qp->srq);
        }
    }
    return qp->has_rq ? suspect_receives(change, &watch->receives, &qp->rq)
                      : NULL;
}

/* Returns whether there is time to look at one more queue. */
static bool charge_for_queue(VcxChecker *checker)
{
    vcx_charge(checker->adapter, VCX_LOOKUP_COST);
    return vcx_checker_has_time(checker);
}

static void suspect_qps(const Change *change)
{
    VcxWatch *watch;

    QLIST_FOREACH(watch, &change->checker->watches, link) {
        if (!charge_for_queue(change->checker)) {
            return;
        }
        /* A failed QP touches no more memory. */
        if (!watch->suspicion.text && watch->qp->obj.fn == change->fn &&
            watch->qp->domain.pd == change->pd &&
            watch->qp->state != MLX5_QPC_STATE_ERR) {
            watch->suspicion.text = suspect_qp(change, watch);
        }
    }
}

static void suspect_srqs(const Change *change)
{
    VcxReceiveWatch *receives;

    QLIST_FOREACH(receives, &change->checker->srqs, link) {
        if (!charge_for_queue(change->checker)) {
            return;
        }
        if (!receives->suspicion && receives->srq->obj.fn == change->fn &&
            receives->srq->pd == change->pd) {
            receives->suspicion = suspect_receives(change, receives,
                                                   &receives->srq->wq);
        }
    }
}

void vcx_keys_changing(const VcxMkey *mkey, const uint8_t *mkc, uint32_t qpn)
{
    Change change = {
        .checker = vcx_checker_of(mkey->obj.fn),
        .fn = mkey->obj.fn,
        .key = vcx_mkey_value(mkey),
        .pd = MKC_GET(mkey, pd),
        .verb = !mkc || IFC_GET(mkc, mkc, free) ? "freed" : "changed",
        .qpn = qpn,
    };

    /* Paging changes only the table, and is meant to do so under traffic. */
    if (MKC_GET(mkey, free) ||
        (mkc && !memcmp(mkc, mkey->context, sizeof(mkey->context)))) {
        return;
    }
    suspect_srqs(&change);
    suspect_qps(&change);
}

void vcx_keys_receive_taken(VcxWatch *watch, VcxReceiveWatch *receives)
{
    VcxLedger *ledger = &receives->ledger;
    VcxPosting *posting = QTAILQ_FIRST(&ledger->postings);

    watch->receive_ordinal = posting ? posting->ordinal
                                     : ++ledger->last_ordinal;
    if (posting) {
        vcx_ledger_remove(ledger, posting);
    }
    if (!watch->suspicion.text) {
        watch->suspicion.text = g_steal_pointer(&receives->suspicion);
    }
}

void vcx_keys_completing(VcxWatch *watch, const VcxCq *cq)
{
    VcxSuspicion *suspicion = &watch->suspicion;

    if (suspicion->text && !QLIST_IS_INSERTED(watch, suspicion.link)) {
        QLIST_INSERT_HEAD(&watch->checker->suspects, watch, suspicion.link);
        suspicion->cq = cq->obj.number;
        suspicion->cq_index = cq->producer;
        vcx_pace_wait(watch, vcx_now() + POLL_INTERVAL_NS);
    }
}

void vcx_keys_confirm(VcxWatch *watch)
{
    g_autofree char *text = g_steal_pointer(&watch->suspicion.text);

    if (text) {
        QLIST_SAFE_REMOVE(watch, suspicion.link);
        vcx_hazard_report(watch, VCX_HAZARD_ID_KEY_IN_USE, "%s", text);
    }
}

void vcx_keys_poll(VcxWatch *watch)
{
    const VcxSuspicion *suspicion = &watch->suspicion;
    VcxFunction *fn = watch->qp->obj.fn;
    const VcxCq *cq = QLIST_IS_INSERTED(watch, suspicion.link) ?
                      vcx_find(fn, VCX_KIND_CQ, suspicion->cq) : NULL;
    uint32_t consumer;

    if (!cq || !vcx_dma_read_counter(fn, cq->record, &consumer, NULL)) {
        return;
    }
    if (sextract32(consumer - suspicion->cq_index, 0, CQ_INDEX_BITS) > 0) {
        vcx_keys_confirm(watch);
    } else {
        vcx_pace_wait(watch, vcx_now() + POLL_INTERVAL_NS);
    }
}

/* CQs of different functions may have the same number. */
static bool is_polling(const VcxWatch *suspect, const VcxCq *cq)
{
    return cq && cq->obj.fn == suspect->qp->obj.fn &&
           cq->obj.number == suspect->suspicion.cq;
}

/* On reset, drivers remove the QP's CQEs, which looks like polling. */
void vcx_keys_resetting(VcxWatch *watch)
{
    const VcxQp *qp = watch->qp;
    VcxWatch *suspect, *next;

    QLIST_FOREACH_SAFE(suspect, &watch->checker->suspects, suspicion.link,
                       next) {
        if (suspect == watch || is_polling(suspect, qp->send_cq) ||
            is_polling(suspect, qp->recv_cq)) {
            vcx_keys_poll(suspect);
            QLIST_SAFE_REMOVE(suspect, suspicion.link);
        }
    }
}
