/*
 * vcx: the checker's observer, which hands each event to the checks
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/check/watch.h"

/* Large enough for 16 long READs, and far below half the PSN space. */
#define READ_WINDOW (1 << 20)

bool vcx_checker_has_time(const VcxChecker *checker)
{
    return vcx_slice_is_below(checker->adapter, VCX_CHECK_BURST_BYTES);
}

static bool watch_step(VcxWork *work)
{
    VcxWatch *watch = container_of(work, VcxWatch, work);

    vcx_stage_holds_writes(watch);
    vcx_keys_poll(watch);
    return vcx_sends_step(watch);
}

VcxWatch *vcx_watch_new(VcxQp *qp)
{
    VcxChecker *checker = vcx_checker_of(qp->obj.fn);
    VcxWatch *watch = g_new(VcxWatch, 1);

    *watch = (VcxWatch) {
        .checker = checker,
        .qp = qp,
        .ahead = qp->sq,
    };
    vcx_work_init(&watch->work, checker->adapter, watch_step);
    watch->work.lane = qp->requester.work.lane;
    vcx_ledger_init(&watch->sends, checker);
    vcx_ledger_init(&watch->receives.ledger, checker);
    QTAILQ_INIT(&watch->reads);
    QTAILQ_INIT(&watch->umrs);
    for (VcxArrivalKind kind = 0; kind < VCX_ARRIVAL__MAX; kind++) {
        vcx_stage_init(&watch->stages[kind], watch, kind);
    }
    QLIST_INSERT_HEAD(&checker->watches, watch, link);
    qp->observer_data = watch;
    return watch;
}

static void on_stopping(VcxQp *qp)
{
    g_autofree VcxWatch *watch = g_steal_pointer(&qp->observer_data);

    if (!watch) {
        return;
    }
    for (VcxArrivalKind kind = 0; kind < VCX_ARRIVAL__MAX; kind++) {
        vcx_stage_discard(&watch->stages[kind]);
    }
    vcx_ledger_destroy(&watch->sends);
    vcx_ledger_destroy(&watch->receives.ledger);
    vcx_pace_forget(watch);
    vcx_work_cancel(&watch->work);
    g_free(watch->suspicion.text);
    g_free(watch->receives.suspicion);
    QLIST_SAFE_REMOVE(watch, suspicion.link);
    QLIST_REMOVE(watch, link);
}

static void commit_stages(VcxWatch *watch)
{
    for (VcxArrivalKind kind = 0; kind < VCX_ARRIVAL__MAX; kind++) {
        vcx_stage_commit(&watch->stages[kind]);
    }
}

static void on_state_changed(VcxQp *qp)
{
    VcxWatch *watch = qp->observer_data ?: vcx_watch_new(qp);

    switch (qp->state) {
    case MLX5_QPC_STATE_RTR:
        vcx_peers_check_port(watch);
        break;
    case MLX5_QPC_STATE_ERR:
        commit_stages(watch);
        watch->flush_due = vcx_pace_later(watch);
        break;
    case MLX5_QPC_STATE_RST:
        vcx_keys_resetting(watch);
        break;
    }
}

static void on_srq_created(VcxSrq *srq)
{
    VcxChecker *checker = vcx_checker_of(srq->obj.fn);
    VcxReceiveWatch *receives = g_new0(VcxReceiveWatch, 1);

    receives->srq = srq;
    vcx_ledger_init(&receives->ledger, checker);
    QLIST_INSERT_HEAD(&checker->srqs, receives, link);
    srq->observer_data = receives;
}

static void on_srq_destroying(VcxSrq *srq)
{
    g_autofree VcxReceiveWatch *receives = srq->observer_data;

    vcx_ledger_destroy(&receives->ledger);
    g_free(receives->suspicion);
    QLIST_REMOVE(receives, link);
}

static void on_key_changing(const VcxMkey *mkey, const uint8_t *mkc,
                            uint32_t qpn)
{
    /* Staged data has bus addresses, which a change to a key may invalidate. */
    for (VcxArrivalKind kind = 0; kind < VCX_ARRIVAL__MAX; kind++) {
        vcx_stages_commit(vcx_checker_of(mkey->obj.fn), kind);
    }
    vcx_keys_changing(mkey, mkc, qpn);
}

static void on_doorbell(VcxQp *qp)
{
    VcxWatch *watch = qp->observer_data;

    if (qp->state == MLX5_QPC_STATE_RTS || qp->state == VCX_QPC_STATE_DRAINED) {
        vcx_keys_confirm(watch);
        vcx_sends_posted(watch);
    } else if (watch->flush_due <= vcx_now()) {
        watch->flush_due = vcx_pace_soon(watch);
    }
}

static void on_fetched(VcxQp *qp, VcxRequest *request)
{
    vcx_sends_fetched(qp->observer_data, request);
}

static void on_sending(VcxQp *qp, const VcxRequest *request, uint64_t index,
                       VcxPacket *packet)
{
    if (qp->transport->has_path_mtu) {
        packet->mtu_note = QPC_GET(qp, mtu);
    }
    if (request->observer_data) {
        vcx_source_compare(qp->observer_data, request->observer_data, index,
                           packet);
    }
}

static void on_retiring(VcxQp *qp, const VcxRequest *request)
{
    VcxWatch *watch = qp->observer_data;

    if (vcx_request_reads(request)) {
        vcx_stage_commit(&watch->stages[VCX_ARRIVAL_RESPONSE]);
    }
    if (request->observer_data) {
        vcx_sends_remove(watch, request->observer_data);
    }
}

/* On the bus, only a relaxed write passes earlier writes; a read never does. */
static void on_serving(const VcxConnection *conn, const VcxPacket *packet)
{
    VcxWatch *watch = conn->qp->observer_data;

    if (packet->traits & (VCX_PKT_READ | VCX_PKT_ATOMIC)) {
        vcx_stages_commit(watch->checker, VCX_ARRIVAL_WRITE);
    }
    vcx_peers_serving(watch, conn, packet);
}

static void on_receive_taken(VcxQp *qp, VcxSrq *srq)
{
    VcxWatch *watch = qp->observer_data;

    vcx_keys_receive_taken(watch, srq ? srq->observer_data : &watch->receives);
}

static void on_completing(VcxQp *qp, const VcxCq *cq,
                          const VcxCompletion *completion)
{
    VcxWatch *watch = qp->observer_data;

    if (completion->opcode != VCX_CQE_SENT) {
        vcx_stage_commit(&watch->stages[VCX_ARRIVAL_WRITE]);
        vcx_stage_commit(&watch->stages[VCX_ARRIVAL_SEND]);
    }
    if (completion->failure.syndrome != VCX_SYNDROME_FLUSHED) {
        vcx_keys_completing(watch, cq);
    }
}

static bool holds(VcxQp *qp, VcxHold what)
{
    VcxWatch *watch = qp->observer_data;

    switch (what) {
    case VCX_HOLD_FETCH:
        return vcx_sends_hold_fetch(watch);
    case VCX_HOLD_REPLY:
        /* A peer that has its completion may count on the data. */
        return vcx_stage_holds_writes(watch) ||
               vcx_pace_wait(watch, watch->reply_due);
    case VCX_HOLD_FLUSH:
        return vcx_pace_wait(watch, watch->flush_due);
    }
    g_assert_not_reached();
}

static bool releases(VcxQp *qp, VcxHold what)
{
    VcxWatch *watch = qp->observer_data;

    if (qp->state != MLX5_QPC_STATE_RTR && qp->state != MLX5_QPC_STATE_RTS) {
        return false;
    }
    if (what == VCX_HOLD_FETCH) {
        /* If a key has been freed, the requests would only fail. */
        watch->is_hurried = !watch->suspicion.text;
        return watch->is_hurried;
    }
    vcx_stage_commit(&watch->stages[VCX_ARRIVAL_WRITE]);
    watch->reply_due = 0;
    return true;
}

static bool overtakes_umr(VcxQp *qp)
{
    const VcxWatch *watch = qp->observer_data;
    const VcxPosting *next = watch->unfetched;

    return next && next->request->message.traits &&
           !vcx_request_fence(next->request);
}

static const VcxObserver checking = {
    .state_changed = on_state_changed,
    .stopping = on_stopping,
    .srq_created = on_srq_created,
    .srq_destroying = on_srq_destroying,
    .key_changing = on_key_changing,
    .doorbell = on_doorbell,
    .fetched = on_fetched,
    .sending = on_sending,
    .retiring = on_retiring,
    .serving = on_serving,
    .reads_exceeded = vcx_peers_reads_exceeded,
    .receive_taken = on_receive_taken,
    .completing = on_completing,
    .holds = holds,
    .releases = releases,
    .overtakes_umr = overtakes_umr,
    .placer = vcx_stage_open,
    .read_window = READ_WINDOW,
};

void vcx_checker_init(VcxChecker *checker, VcxAdapter *adapter)
{
    *checker = (VcxChecker) { .observer = checking, .adapter = adapter };
    vcx_pace_init(&checker->pace);
    adapter->observer = &checker->observer;
}

void vcx_checker_destroy(VcxChecker *checker)
{
    assert(!checker->posting_memory && !checker->stage_memory);
    checker->adapter->observer = NULL;
    vcx_pace_destroy(&checker->pace);
    vcx_hazards_clear(&checker->hazards);
}
