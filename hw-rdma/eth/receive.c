/*
 * vcx: Ethernet receive queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "net/checksum.h"
#include "hw/rdma/eth/eth.h"
#include "hw/rdma/eth/rss.h"
#include "hw/rdma/flow/walk.h"
#include "hw/rdma/queue/counter.h"

static void complete(VcxEthRq *rq, const VcxRecvWqe *wqe, VcxFailure failure,
                     size_t len, uint32_t tag, const VcxCqe *details)
{
    vcx_rq_pop(&rq->wq, wqe);
    vcx_cq_post(rq->queue.cq, &(VcxCompletion) {
        .opcode = VCX_CQE_RECEIVED,
        .failure = failure,
        .queue = failure.syndrome ? rq->queue.obj.number : tag,
        .user_index = rq->queue.user_index,
        .byte_count = len,
        .wqe_counter = wqe->counter,
        .ts_format = IFC_GET(rqc, rq->context, ts_format),
    }, details);
}

static bool flush_step(VcxWork *work)
{
    VcxEthRq *rq = container_of(work, VcxEthRq, queue.work);
    VcxRecvWqe wqe;

    if (rq->queue.state != VCX_ETH_ERROR || rq->queue.cq->status ||
        vcx_rq_peek(rq->queue.eth->fn, &rq->wq, &wqe, NULL) <= 0) {
        return false;
    }
    complete(rq, &wqe, vcx_failure(VCX_SYNDROME_FLUSHED), 0, 0, NULL);
    return true;
}

void vcx_eth_rq_set_state(VcxEthRq *rq, VcxEthState state)
{
    rq->queue.state = state;
    if (state == VCX_ETH_RESET) {
        vcx_rq_reset(&rq->wq);
    } else if (state == VCX_ETH_ERROR) {
        vcx_schedule(&rq->queue.work);
    }
}

static void rq_fail(VcxEthRq *rq, const Error *err)
{
    vcx_guest_error(rq->queue.eth->fn, "RQ 0x%x: %s", rq->queue.obj.number,
                    error_get_pretty(err));
    vcx_eth_rq_set_state(rq, VCX_ETH_ERROR);
}

static void describe_headers(VcxCqe *cqe, const uint8_t *frame,
                             const VcxHeaders *headers)
{
    uint8_t good = vcx_frame_verify_checksums(frame, headers);

    cqe->checks = R_VCX_CQE_CHECKS_L2_OK_MASK |
                  (good & VCX_CHECKSUM_IP ? R_VCX_CQE_CHECKS_L3_OK_MASK : 0) |
                  (good & VCX_CHECKSUM_L4 ? R_VCX_CQE_CHECKS_L4_OK_MASK : 0);
    if (headers->ip_version) {
        cqe->headers = FIELD_DP8(cqe->headers, VCX_CQE_HEADERS, L3,
            headers->ip_version == IP_HEADER_VERSION_4 ? VCX_CQE_L3_IPV4
                                                       : VCX_CQE_L3_IPV6);
    }
    if (vcx_frame_has_ports(headers)) {
        cqe->headers = FIELD_DP8(cqe->headers, VCX_CQE_HEADERS, L4,
            headers->l4 == ETH_L4_HDR_PROTO_TCP ? VCX_CQE_L4_TCP
                                                : VCX_CQE_L4_UDP);
    }
}

/* Copies a frame as the guest is to see it, and returns its length. */
static size_t prepare(VcxEthRq *rq, const uint8_t *frame, size_t len,
                      const VcxHeaders *headers, uint8_t *copy, VcxCqe *cqe)
{
    if (headers->outer_type == ETH_P_VLAN && !IFC_GET(rqc, rq->context, vsd)) {
        len = vcx_frame_untag(copy, frame, len);
        cqe->headers |= R_VCX_CQE_HEADERS_VLAN_MASK;
        cqe->vlan = cpu_to_be16(headers->tci);
    } else {
        memcpy(copy, frame, len);
    }
    cqe->checksum = cpu_to_be16(~net_raw_checksum(copy + ETH_HLEN,
                                                  len - ETH_HLEN));
    return len;
}

static void deliver(VcxEthRq *rq, const uint8_t *frame, size_t len,
                    uint32_t tag, const VcxCqe *cqe)
{
    VcxEth *eth = rq->queue.eth;
    Error *err = NULL;
    VcxRecvWqe wqe;
    VcxBuffer buffer = {
        &wqe.sgl, &rq->queue.domain, VCX_MKEY_ACCESS_LOCAL_WRITE
    };
    int found = vcx_rq_peek(eth->fn, &rq->wq, &wqe, &err);

    if (found < 0) {
        rq_fail(rq, err);
    } else if (!found) {
        vcx_count(eth->fn, IFC_GET(rqc, rq->context, counter_set_id),
                  VCX_COUNTER(out_of_buffer));
        vcx_drop(eth->fn, VCX_DIRECTION_RX, VCX_DROP_CAUSE_NOT_READY);
    } else if (len > wqe.sgl.length) {
        /* The sender is at fault, so the queue stays usable. */
        vcx_vport_drop(eth->fn->vport, VCX_DIRECTION_RX,
                       VCX_DROP_CAUSE_SHORT_BUFFER, len);
    } else if (vcx_buffer_write(eth->fn, &buffer, 0, frame, len, &err)) {
        complete(rq, &wqe, (VcxFailure) { }, len, tag, cqe);
    } else {
        complete(rq, &wqe, vcx_buffer_failure(&buffer), 0, 0, NULL);
        rq_fail(rq, err);
    }
    error_free(err);
}

typedef struct Reception {
    const VcxFrame *arrival;
    bool found_queue;
} Reception;

/* Whatever their name says, the bits of self_lb_block allow. */
static bool is_unwanted_echo(const VcxTir *tir, const VcxFrame *arrival)
{
    unsigned bit = is_multicast_ether_addr(arrival->bytes) ?
                   MLX5_TIRC_SELF_LB_BLOCK_BLOCK_MULTICAST :
                   MLX5_TIRC_SELF_LB_BLOCK_BLOCK_UNICAST;

    return arrival->from == arrival->to &&
           arrival->domain == IFC_GET(tirc, tir->context, transport_domain) &&
           !(IFC_GET(tirc, tir->context, self_lb_block) & bit);
}

static void go_to_tir(void *opaque, VcxFlowFrame *frame, uint32_t number)
{
    Reception *reception = opaque;
    VcxFunction *fn = reception->arrival->to->fn;
    VcxTir *tir = vcx_find(fn, VCX_KIND_TIR, number);
    QEMU_UNINITIALIZED uint8_t copy[VCX_MAX_FRAME];
    VcxVerdict verdict;
    VcxEthRq *rq;
    VcxCqe cqe;

    if (!tir || is_unwanted_echo(tir, reception->arrival)) {
        return;
    }
    verdict = vcx_tir_choose(tir, frame->bytes, &frame->headers);
    rq = vcx_find(fn, VCX_KIND_RQ, verdict.rq);
    if (!rq || rq->queue.state != VCX_ETH_READY) {
        return;
    }
    reception->found_queue = true;
    cqe = (VcxCqe) {
        .rss_hash = cpu_to_be32(verdict.hash),
        .rss_type = verdict.hash_type,
    };
    describe_headers(&cqe, frame->bytes, &frame->headers);
    deliver(rq, copy,
            prepare(rq, frame->bytes, frame->len, &frame->headers, copy, &cqe),
            frame->tag, &cqe);
}

void vcx_eth_receive(const VcxFrame *arrival)
{
    VcxVport *vport = arrival->to;
    Reception reception = { arrival };
    QEMU_UNINITIALIZED VcxFlowFrame frame;
    VcxFlowEnd end;

    vcx_frame_enter_tables(arrival, &frame);
    end = vcx_flow_walk(vport->fn, vport->roots[VCX_TABLE_RECEIVE], &frame,
                        go_to_tir, &reception);
    /* Every multicast frame comes back, and that nobody wants it is no loss. */
    if (!reception.found_queue && arrival->from == vport &&
        is_multicast_ether_addr(arrival->bytes)) {
        return;
    }
    vcx_traffic_add(&vport->received[vcx_frame_class(arrival->bytes)],
                    arrival->len);
    if (!reception.found_queue) {
        vcx_drop(vport->fn, VCX_DIRECTION_RX,
                 vcx_flow_drop_cause(end, VCX_DROP_CAUSE_NO_QUEUE));
    }
}

static void rq_finalize(VcxObject *obj)
{
    VcxEthRq *rq = container_of(obj, VcxEthRq, queue.obj);

    vcx_work_cancel(&rq->queue.work);
    vcx_ring_destroy(&rq->wq.ring);
}

static void rq_init(VcxObject *obj)
{
    VcxEthQueue *queue = container_of(obj, VcxEthQueue, obj);

    queue->eth = obj->fn->eth;
    vcx_work_init(&queue->work, obj->fn->adapter, flush_step);
}

void vcx_eth_rq_decode(VcxEthRq *rq)
{
    const uint8_t *wq = IFC_ADDR(rqc, rq->context, wq);

    vcx_eth_queue_decode(&rq->queue, wq, IFC_GET(rqc, rq->context, user_index));
    rq->wq.record = IFC_GET(wq, wq, dbr_addr);
    rq->wq.has_header = IFC_GET(wq, wq, wq_signature);
}

static const VMStateDescription vmstate_rq = {
    .name = "vcx/ethernet-rq",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, VcxEthRq),
        VMSTATE_END_OF_LIST()
    },
};

static void rq_save(VcxObject *obj, VcxStream *s)
{
    VcxEthRq *rq = container_of(obj, VcxEthRq, queue.obj);

    vcx_eth_queue_save(&rq->queue, s);
    vcx_rq_save(&rq->wq, s);
}

static void rq_load(VcxObject *obj, VcxStream *s)
{
    VcxEthRq *rq = container_of(obj, VcxEthRq, queue.obj);

    vcx_eth_rq_decode(rq);
    vcx_eth_queue_load(&rq->queue, IFC_GET(rqc, rq->context, cqn), s);
    vcx_rq_load(obj->fn, &rq->wq, s);
    vcx_eth_require_posted(s, &rq->wq.ring, rq->wq.posted, rq->wq.taken);
}

const VcxObjectClass vcx_eth_rq_class = {
    .kind = VCX_KIND_RQ,
    .size = sizeof(VcxEthRq),
    .init = rq_init,
    .finalize = rq_finalize,
    .vmsd = &vmstate_rq,
    .save = rq_save,
    .load = rq_load,
};
