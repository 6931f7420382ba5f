/*
 * vcx: saving and loading the checker's state for each queue
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/check/watch.h"

/* A request's checksums may take the checker beyond its limit, but not far. */
#define MOST_POSTING_MEMORY (2 * VCX_MAX_POSTING_MEMORY)

static const VMStateDescription vmstate_patience = {
    .name = "vcx/patience",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(in_use, VcxPatience),
        VMSTATE_UINT32(pd, VcxPatience),
        VMSTATE_INT64(left, VcxPatience),
        VMSTATE_INT64(updated, VcxPatience),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_pace = {
    .name = "vcx/pace",
    .fields = (const VMStateField[]) {
        VMSTATE_STRUCT_ARRAY(patience, VcxPace, VCX_PATIENT_PDS, 0,
                             vmstate_patience, VcxPatience),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_posting = {
    .name = "vcx/posting",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(ordinal, VcxPosting),
        VMSTATE_INT64(due, VcxPosting),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_receives = {
    .name = "vcx/receive-watch",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(ledger.last_ordinal, VcxReceiveWatch),
        VMSTATE_STRUCT(ahead, VcxReceiveWatch, 0, vmstate_vcx_rq, VcxRecvQueue),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_watch = {
    .name = "vcx/watch",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(choices, VcxWatch),
        VMSTATE_INT64(wake_time, VcxWatch),
        VMSTATE_INT64(start_due, VcxWatch),
        VMSTATE_INT64(reply_due, VcxWatch),
        VMSTATE_INT64(flush_due, VcxWatch),
        VMSTATE_UINT64(sends.last_ordinal, VcxWatch),
        VMSTATE_STRUCT(ahead, VcxWatch, 0, vmstate_vcx_sq, VcxSendQueue),
        VMSTATE_UINT64(read_fence, VcxWatch),
        VMSTATE_UINT64(umr_fence, VcxWatch),
        VMSTATE_UINT64(receive_ordinal, VcxWatch),
        VMSTATE_UINT32(suspicion.cq, VcxWatch),
        VMSTATE_UINT32(suspicion.cq_index, VcxWatch),
        VMSTATE_BOOL(mtu_reported, VcxWatch),
        VMSTATE_END_OF_LIST()
    },
};

static bool has_another_posting(const VcxLedger *ledger, VcxStream *s)
{
    return vcx_load_flag(s) &&
           vcx_require(s, ledger->checker->posting_memory < MOST_POSTING_MEMORY,
                       "the checker watches too many WQEs");
}

static void save_receives(const VcxReceiveWatch *receives, VcxStream *s)
{
    const VcxPosting *posting;

    vcx_save_fields(s, &vmstate_receives, receives);
    vcx_save_text(s, receives->suspicion);
    QTAILQ_FOREACH(posting, &receives->ledger.postings, link) {
        vcx_save_number(s, true);
        vcx_scatter_list_save(&posting->sgl, s);
        vcx_save_fields(s, &vmstate_posting, posting);
    }
    vcx_save_number(s, false);
}

static void load_receives(VcxReceiveWatch *receives, const VcxRecvQueue *rq,
                          VcxStream *s)
{
    receives->ahead = *rq;
    vcx_load_fields(s, &vmstate_receives, receives);
    receives->suspicion = vcx_load_text(s);
    while (has_another_posting(&receives->ledger, s)) {
        VcxPosting *posting;
        VcxRecvWqe wqe;

        vcx_scatter_list_load(&wqe, s);
        posting = vcx_posting_of_receive(&wqe.sgl);
        vcx_load_fields(s, &vmstate_posting, posting);
        vcx_ledger_add(&receives->ledger, posting);
    }
}

static void save_send(const VcxPosting *posting, VcxStream *s)
{
    vcx_request_save(posting->request, s);
    vcx_save_fields(s, &vmstate_posting, posting);
    vcx_save_number(s, QTAILQ_IN_USE(posting, kind_link));
    vcx_save_number(s, posting->sums != NULL);
    if (posting->sums) {
        vcx_save_number(s, posting->summed);
        for (uint64_t i = 0; i < posting->summed; i++) {
            vcx_save_number(s, posting->sums[i]);
        }
    }
}

static void load_sums(VcxWatch *watch, VcxPosting *posting, VcxStream *s)
{
    if (!posting->request->failure.syndrome) {
        vcx_source_watch(watch, posting);
    }
    vcx_require(s, posting->sums, "a request has checksums and no data");
    posting->summed = vcx_load_number(s, "the number of checksums", 0,
                                      posting->sum_count);
    for (uint64_t i = 0; i < posting->summed && vcx_load_ok(s); i++) {
        posting->sums[i] = vcx_load_number(s, "a checksum", 0, UINT32_MAX);
    }
}

static void load_send(VcxWatch *watch, VcxStream *s)
{
    VcxRequest *request = vcx_request_load(watch->qp, s);
    VcxPosting *posting;

    if (!request) {
        return;
    }
    posting = vcx_posting_of_send(request);
    vcx_load_fields(s, &vmstate_posting, posting);
    if (vcx_load_flag(s)) {
        vcx_fences_remember(watch, posting);
    }
    if (vcx_load_flag(s)) {
        load_sums(watch, posting, s);
    }
    vcx_ledger_add(&watch->sends, posting);
}

/* The first postings belong to the QP's requests, of which some lack one. */
static void save_sends(const VcxWatch *watch, VcxStream *s)
{
    const VcxPosting *posting;
    const VcxRequest *request;

    QTAILQ_FOREACH(posting, &watch->sends.postings, link) {
        vcx_save_number(s, true);
        save_send(posting, s);
    }
    vcx_save_number(s, false);
    QTAILQ_FOREACH(request, &watch->qp->requester.requests, link) {
        vcx_save_number(s, request->observer_data != NULL);
    }
}

static void load_sends(VcxWatch *watch, VcxStream *s)
{
    VcxRequest *request;

    while (has_another_posting(&watch->sends, s)) {
        load_send(watch, s);
    }
    watch->unfetched = QTAILQ_FIRST(&watch->sends.postings);
    QTAILQ_FOREACH(request, &watch->qp->requester.requests, link) {
        if (vcx_load_flag(s) &&
            vcx_require(s, watch->unfetched, "a request's copy is missing")) {
            request->observer_data = watch->unfetched;
            watch->unfetched = QTAILQ_NEXT(watch->unfetched, link);
        }
    }
}

static void save_watch(VcxWatch *watch, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_watch, watch);
    vcx_work_save(&watch->work, s);
    vcx_save_number(s, watch->sleep != NULL);
    vcx_save_text(s, watch->suspicion.text);
    vcx_save_number(s, QLIST_IS_INSERTED(watch, suspicion.link));
    save_sends(watch, s);
    save_receives(&watch->receives, s);
    for (VcxArrivalKind kind = 0; kind < VCX_ARRIVAL__MAX; kind++) {
        vcx_stage_save(&watch->stages[kind], s);
    }
}

static void load_watch(VcxWatch *watch, VcxStream *s)
{
    vcx_load_fields(s, &vmstate_watch, watch);
    vcx_work_load(&watch->work, s);
    if (vcx_load_flag(s)) {
        vcx_pace_sleep(watch, watch->wake_time);
    }
    watch->suspicion.text = vcx_load_text(s);
    if (vcx_load_flag(s)) {
        QLIST_INSERT_HEAD(&watch->checker->suspects, watch, suspicion.link);
    }
    load_sends(watch, s);
    load_receives(&watch->receives, &watch->qp->rq, s);
    for (VcxArrivalKind kind = 0; kind < VCX_ARRIVAL__MAX; kind++) {
        vcx_stage_load(&watch->stages[kind], s);
    }
}

static const VcxKind srq_kinds[] = { VCX_KIND_RMP, VCX_KIND_XRC_SRQ };

static void save_function(VcxFunction *fn, VcxStream *s)
{
    for (size_t i = 0; i < ARRAY_SIZE(srq_kinds); i++) {
        VCX_FOREACH_OBJECT(VcxSrq, srq, &fn->objects, srq_kinds[i]) {
            save_receives(srq->observer_data, s);
        }
    }
    VCX_FOREACH_OBJECT(VcxQp, qp, &fn->objects, VCX_KIND_QP) {
        if (qp->state != MLX5_QPC_STATE_RST) {
            save_watch(qp->observer_data, s);
        }
    }
}

static void load_function(VcxFunction *fn, VcxStream *s)
{
    for (size_t i = 0; i < ARRAY_SIZE(srq_kinds); i++) {
        VCX_FOREACH_OBJECT(VcxSrq, srq, &fn->objects, srq_kinds[i]) {
            load_receives(srq->observer_data, &srq->wq, s);
        }
    }
    VCX_FOREACH_OBJECT(VcxQp, qp, &fn->objects, VCX_KIND_QP) {
        if (qp->state != MLX5_QPC_STATE_RST && vcx_load_ok(s)) {
            load_watch(vcx_watch_new(qp), s);
        }
    }
}

void vcx_checker_save(VcxChecker *checker, VcxStream *s)
{
    vcx_hazards_save(&checker->hazards, s);
    vcx_save_fields(s, &vmstate_pace, &checker->pace);
    VCX_FOREACH_FUNCTION(fn, checker->adapter) {
        save_function(fn, s);
    }
}

void vcx_checker_load(VcxChecker *checker, VcxStream *s)
{
    vcx_hazards_load(&checker->hazards, s);
    vcx_load_fields(s, &vmstate_pace, &checker->pace);
    VCX_FOREACH_FUNCTION(fn, checker->adapter) {
        load_function(fn, s);
    }
}

void vcx_checker_discard_stages(VcxChecker *checker)
{
    for (VcxArrivalKind kind = 0; kind < VCX_ARRIVAL__MAX; kind++) {
        while (!QLIST_EMPTY(&checker->stages[kind])) {
            vcx_stage_discard(QLIST_FIRST(&checker->stages[kind]));
        }
    }
}
