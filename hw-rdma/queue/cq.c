/*
 * vcx: completion queues (CQs): writing entries (CQEs) and raising events
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "system/runstate.h"
#include "hw/rdma/core/dma.h"
#include "hw/rdma/queue/cq.h"
#include "hw/rdma/trace.h"

/* No request has this number. */
#define NONE_ANSWERED UINT8_MAX

static void cancel_held_event(VcxCq *cq)
{
    timer_del(&cq->event_timer);
    vcx_work_cancel(&cq->event_work);
}

static void cq_finalize(VcxObject *obj)
{
    VcxCq *cq = container_of(obj, VcxCq, obj);

    cancel_held_event(cq);
    vcx_ring_destroy(&cq->ring);
}

static void post_event(VcxCq *cq)
{
    int64_t period = IFC_GET(cqc, cq->context, cq_period) * SCALE_US;

    if (cq->quiet_until) {
        cancel_held_event(cq);
    }
    cq->quiet_until = period ? vcx_now() + period : 0;
    cq->producer_at_event = cq->producer;
    cq->arm_state = MLX5_CQC_ST_FIRED;
    cq->answered_sequence = cq->arm_sequence;
    vcx_eq_post(cq->eq, (VcxEqe) {
        .type = MLX5_EVENT_TYPE_CODING_COMPLETION_EVENTS,
        .queue.number = cpu_to_be32(cq->obj.number),
    });
}

static bool event_step(VcxWork *work)
{
    post_event(container_of(work, VcxCq, event_work));
    return false;
}

static void period_passed(void *opaque)
{
    VcxCq *cq = opaque;

    vcx_schedule(&cq->event_work);
}

static void cq_init(VcxObject *obj)
{
    VcxCq *cq = container_of(obj, VcxCq, obj);

    cq->arm_state = MLX5_CQC_ST_FIRED;
    cq->answered_sequence = NONE_ANSWERED;
    vcx_work_init(&cq->event_work, obj->fn->adapter, event_step);
    timer_init_ns(&cq->event_timer, QEMU_CLOCK_VIRTUAL, period_passed, cq);
}

/* Returns how many CQEs have been written from @index on. */
static uint32_t written_since(const VcxCq *cq, uint32_t index)
{
    return (cq->producer - index) & VCX_MASK_24;
}

/* An event waits for the period since the last, or for enough CQEs. */
static void fire(VcxCq *cq)
{
    if (!cq->quiet_until || vcx_now() >= cq->quiet_until ||
        written_since(cq, cq->producer_at_event) >=
        IFC_GET(cqc, cq->context, cq_max_count)) {
        post_event(cq);
    } else if (!timer_pending(&cq->event_timer)) {
        timer_mod(&cq->event_timer, cq->quiet_until);
    }
}

static void enter_error(VcxCq *cq, uint8_t status)
{
    cq->status = status;
    vcx_event_post(cq->obj.fn, (VcxEqe) {
        .type = MLX5_EVENT_TYPE_CODING_CQ_ERROR,
        .cq_error.cqn = cpu_to_be32(cq->obj.number),
        .cq_error.syndrome = status == MLX5_CQC_STATUS_CQ_OVERFLOW ?
                             VCX_CQ_ERROR_OVERRUN : VCX_CQ_ERROR_ACCESS,
    });
}

static bool cq_fail(VcxCq *cq, uint8_t status, const char *reason)
{
    vcx_guest_error(cq->obj.fn, "CQ 0x%x: %s", cq->obj.number, reason);
    enter_error(cq, status);
    return false;
}

void vcx_cq_overrun(VcxCq *cq, uint32_t rule)
{
    if (cq->status == MLX5_CQC_STATUS_OK) {
        vcx_errors_add(cq->obj.fn, rule, "CQ 0x%x: overrun",
                       cq->obj.number);
        enter_error(cq, MLX5_CQC_STATUS_CQ_OVERFLOW);
    }
}

static bool looks_full(const VcxCq *cq)
{
    return !cq->ignore_overrun &&
           written_since(cq, cq->consumer) >= vcx_ring_size(&cq->ring);
}

/* Frees @err. */
static bool fail_on_dma(VcxCq *cq, Error *err)
{
    cq_fail(cq, MLX5_CQC_STATUS_CQ_WRITE_FAIL, error_get_pretty(err));
    error_free(err);
    return false;
}

/* The @len bytes of @before, if any, go in front of the CQE. */
static bool produce(VcxCq *cq, void *cqe, const void *before, size_t len)
{
    Error *err = NULL;

    if (cq->status != MLX5_CQC_STATUS_OK) {
        return false;
    }
    if (looks_full(cq) &&
        !vcx_dma_read_counter(cq->obj.fn, cq->record, &cq->consumer, &err)) {
        return fail_on_dma(cq, err);
    }
    if (looks_full(cq)) {
        return cq_fail(cq, MLX5_CQC_STATUS_CQ_OVERFLOW, "overrun");
    }
    if ((before &&
         !vcx_ring_write(&cq->ring, cq->producer, before, len, &err)) ||
        !vcx_ring_produce(&cq->ring, cq->producer, cqe, sizeof(VcxCqe), &err)) {
        return fail_on_dma(cq, err);
    }
    cq->producer++;
    return true;
}

static bool produce_with_data(VcxCq *cq, VcxCqe *cqe, const void *data,
                              size_t len)
{
    bool fits_within = len <= VCX_CQE_ROOM_WITHIN;

    assert(len <= vcx_cq_room(cq));
    cqe->op_own = FIELD_DP8(cqe->op_own, VCX_CQE_OP_OWN, FORMAT,
                            (fits_within ? VCX_CQE_FORMAT_DATA_WITHIN
                                         : VCX_CQE_FORMAT_DATA_BEFORE));
    if (fits_within) {
        memset(cqe, 0, VCX_CQE_ROOM_WITHIN);
        memcpy(cqe, data, len);
    }
    return produce(cq, cqe, fits_within ? NULL : data, len);
}

/* Raises an event for the newest CQE, if one is wanted. */
static void announce(VcxCq *cq, bool solicited)
{
    if (solicited) {
        cq->solicited = cq->producer;
    }
    if (cq->arm_state == MLX5_CQC_ST_NOTIFICATION_REQUEST_ARMED ||
        (solicited && cq->arm_state != MLX5_CQC_ST_FIRED) ||
        timer_pending(&cq->event_timer)) {
        fire(cq);
    }
}

bool vcx_cq_post(VcxCq *cq, const VcxCompletion *completion,
                 const VcxCqe *details)
{
    VcxCqe cqe = details ? *details : (VcxCqe) { };
    VcxCqeOpcode opcode = completion->opcode;
    VcxFailure failure = completion->failure;
    bool solicited = completion->solicited || failure.syndrome;

    if (failure.syndrome) {
        opcode = opcode == VCX_CQE_SENT ? VCX_CQE_SEND_ERROR
                                        : VCX_CQE_RECEIVE_ERROR;
        cqe.error.syndrome = failure.syndrome;
        cqe.error.vendor_syndrome = failure.vendor;
        cqe.error.hardware_syndrome = failure.hardware;
    } else {
        cqe.byte_count = cpu_to_be32(completion->byte_count);
        cqe.timestamp = cpu_to_be64(vcx_timestamp(cq->obj.fn->adapter,
                                                  completion->ts_format));
    }
    cqe.user_index = cpu_to_be32(completion->user_index);
    cqe.opcode_qpn = cpu_to_be32(FIELD_DP32(completion->queue,
                                            VCX_CQE_OPCODE_QPN, OPCODE,
                                            completion->wqe_opcode));
    cqe.wqe_counter = cpu_to_be16(completion->wqe_counter);
    cqe.op_own = FIELD_DP8(0, VCX_CQE_OP_OWN, OPCODE, opcode);
    cqe.op_own = FIELD_DP8(cqe.op_own, VCX_CQE_OP_OWN, SOLICITED,
                           completion->solicited);

    trace_vcx_cqe(cq->obj.number, cq->producer, opcode, completion->queue,
                  completion->wqe_counter, failure.syndrome);
    if (completion->data ? !produce_with_data(cq, &cqe, completion->data,
                                              completion->byte_count)
                         : !produce(cq, &cqe, NULL, 0)) {
        return false;
    }
    announce(cq, solicited);
    return true;
}

void vcx_cq_post_mismatch(VcxCq *cq, uint32_t qpn, const VcxMismatch *mismatch)
{
    VcxMismatchCqe cqe = {
        .expected_guard_app = cpu_to_be32(mismatch->expected >> 32),
        .actual_guard_app = cpu_to_be32(mismatch->actual >> 32),
        .expected_ref_tag = cpu_to_be32(mismatch->expected),
        .actual_ref_tag = cpu_to_be32(mismatch->actual),
        .syndrome = cpu_to_be16(mismatch->syndrome),
        .in_memory = mismatch->in_memory,
        .key = cpu_to_be32(mismatch->key),
        .offset = cpu_to_be64(mismatch->offset),
        .qpn = cpu_to_be32(qpn),
        .op_own = FIELD_DP8(0, VCX_CQE_OP_OWN, OPCODE, VCX_CQE_MISMATCH),
    };

    trace_vcx_cqe(cq->obj.number, cq->producer, VCX_CQE_MISMATCH, qpn, 0,
                  mismatch->syndrome);
    if (produce(cq, &cqe, NULL, 0)) {
        announce(cq, true);
    }
}

void vcx_cq_arm(VcxFunction *fn, uint32_t uar, uint32_t number, uint32_t value)
{
    VcxCq *cq = vcx_find(fn, VCX_KIND_CQ, number);
    uint8_t sequence = FIELD_EX32(value, VCX_UAR_CQ_ARM, SEQUENCE);
    uint32_t unread;

    if (!cq || cq->uar != uar) {
        vcx_guest_error(fn, "doorbell: UAR 0x%x has no CQ 0x%x", uar, number);
        return;
    }

    /* The event that software has yet to read answers this request too. */
    if (sequence == cq->answered_sequence) {
        return;
    }
    cq->arm_sequence = sequence;

    /* A CQE that came just before the request must not be missed. */
    unread = written_since(cq, FIELD_EX32(value, VCX_UAR_CQ_ARM, CONSUMER));
    if (!FIELD_EX32(value, VCX_UAR_CQ_ARM, SOLICITED)) {
        cq->arm_state = MLX5_CQC_ST_NOTIFICATION_REQUEST_ARMED;
        if (unread) {
            fire(cq);
        }
    } else if (cq->producer - cq->solicited < unread) {
        fire(cq);
    } else if (cq->arm_state == MLX5_CQC_ST_FIRED) {
        cq->arm_state = MLX5_CQC_ST_SOLICITED_NOTIFICATION_REQUEST_ARMED;
    }
}

bool vcx_cq_resize(VcxCq *cq, VcxRing *ring, Error **errp)
{
    VcxCqe marker = {
        .op_own = FIELD_DP8(0, VCX_CQE_OP_OWN, OPCODE, VCX_CQE_RESIZE),
    };
    uint32_t unread;

    if (!vcx_dma_read_counter(cq->obj.fn, cq->record, &cq->consumer, errp)) {
        return false;
    }

    /*
     * The marker ends the old ring.  Software then copies what it has not
     * read to the new one, a place further on.
     */
    unread = written_since(cq, cq->consumer);
    if (unread >= MIN(vcx_ring_size(ring), vcx_ring_size(&cq->ring))) {
        error_setg(errp,
                   "the ring is too small for %u unread completions and the "
                   "resize marker", unread);
        return false;
    }
    if (!produce(cq, &marker, NULL, 0)) {
        error_setg(errp, "the CQ has failed");
        return false;
    }
    vcx_ring_destroy(&cq->ring);
    cq->ring = *ring;
    return true;
}

static void *cq_describe(const VcxObject *obj)
{
    const VcxCq *cq = container_of(obj, VcxCq, obj);
    VcxCqInfo *info = g_new(VcxCqInfo, 1);
    uint32_t consumer;

    *info = (VcxCqInfo) {
        .number = cq->obj.number,
        .state = cq->status == MLX5_CQC_STATUS_OK ? VCX_RING_STATE_OK :
                 cq->status == MLX5_CQC_STATUS_CQ_OVERFLOW ?
                 VCX_RING_STATE_OVERRUN : VCX_RING_STATE_UNWRITABLE,
        .size = vcx_ring_size(&cq->ring),
        .entry_size = BIT(cq->ring.log_stride),
        .eq = cq->eq->obj.number,
        .armed = cq->arm_state != MLX5_CQC_ST_FIRED,
        .produced = cq->producer,
        .has_user = vcx_uid_is_user(obj->uid),
        .user = obj->uid,
    };
    if (runstate_is_running() &&
        vcx_dma_read_counter(cq->obj.fn, cq->record, &consumer, NULL)) {
        info->has_unread = true;
        info->unread = written_since(cq, consumer);
    }
    return info;
}

static const VMStateDescription vmstate_cq = {
    .name = "vcx/cq",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, VcxCq),
        VMSTATE_BOOL(ignore_overrun, VcxCq),
        VMSTATE_UINT8(status, VcxCq),
        VMSTATE_UINT8(arm_state, VcxCq),
        VMSTATE_UINT8(arm_sequence, VcxCq),
        VMSTATE_UINT8(answered_sequence, VcxCq),
        VMSTATE_UINT32(producer, VcxCq),
        VMSTATE_UINT32(consumer, VcxCq),
        VMSTATE_UINT32(solicited, VcxCq),
        VMSTATE_UINT32(producer_at_event, VcxCq),
        VMSTATE_INT64(quiet_until, VcxCq),
        VMSTATE_TIMER(event_timer, VcxCq),
        VMSTATE_END_OF_LIST()
    },
};

static void cq_save(VcxObject *obj, VcxStream *s)
{
    VcxCq *cq = container_of(obj, VcxCq, obj);

    vcx_ring_save(&cq->ring, s);
    vcx_work_save(&cq->event_work, s);
    vcx_record_save(cq->record, s);
    vcx_save_number(s, cq->ring_umem);
}

static void cq_load(VcxObject *obj, VcxStream *s)
{
    VcxCq *cq = container_of(obj, VcxCq, obj);
    uint32_t eq = IFC_GET(cqc, cq->context, c_eqn_or_apu_element);

    cq->record = IFC_GET(cqc, cq->context, dbr_addr);
    cq->uar = IFC_GET(cqc, cq->context, uar_page);
    cq->eq = vcx_object_load_hold(obj, s, VCX_KIND_EQ, eq);
    vcx_ring_load(obj->fn, &cq->ring, s, VCX_LOG_MAX_CQ_SIZE,
                  ctz32(sizeof(VcxCqe)), ctz32(2 * sizeof(VcxCqe)));
    vcx_work_load(&cq->event_work, s);
    vcx_record_load(&cq->record, s);
    if (s->version >= 2) {
        cq->ring_umem = vcx_load_number(s, "a UMEM's number", 0, UINT32_MAX);
    }
}

const VcxObjectClass vcx_cq_class = {
    .kind = VCX_KIND_CQ,
    .size = sizeof(VcxCq),
    .init = cq_init,
    .finalize = cq_finalize,
    .describe = cq_describe,
    .vmsd = &vmstate_cq,
    .save = cq_save,
    .load = cq_load,
};
