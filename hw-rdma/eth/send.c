/*
 * vcx: Ethernet send queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/eth/eth.h"
#include "hw/rdma/eth/segment.h"
#include "hw/rdma/flow/walk.h"

static void G_GNUC_NO_INLINE transmit_by_tables(VcxFrame frame)
{
    VcxVport *vport = frame.from;
    QEMU_UNINITIALIZED VcxFlowFrame steered;
    VcxFlowEnd end;

    vcx_frame_enter_tables(&frame, &steered);
    end = vcx_flow_walk(vport->fn, vport->roots[VCX_TABLE_TRANSMIT], &steered,
                        NULL, NULL);
    if (end != VCX_FLOW_PASSED) {
        vcx_drop(vport->fn, VCX_DIRECTION_TX,
                 vcx_flow_drop_cause(end, VCX_DROP_CAUSE_FLOW_RULE));
        return;
    }
    frame.bytes = steered.bytes;
    frame.len = steered.len;
    vcx_vport_transmit(&frame, vcx_frame_class(frame.bytes), 0);
}

static void transmit(VcxEthSq *sq, const uint8_t *bytes, size_t len)
{
    VcxFunction *fn = sq->queue.obj.fn;
    const VcxTis *tis = vcx_find(fn, VCX_KIND_TIS,
                                 IFC_GET(sqc, sq->context, tis_num_0));
    VcxFrame frame = {
        .bytes = bytes,
        .len = len,
        .from = fn->vport,
        .affinity = MIN(IFC_GET(tisc, tis->context, lag_tx_port_affinity),
                        VCX_MAX_PORTS),
        .sqn = sq->queue.obj.number,
        .domain = IFC_GET(tisc, tis->context, transport_domain),
    };

    if (fn->vport->roots[VCX_TABLE_TRANSMIT] && len <= VCX_MAX_FRAME) {
        transmit_by_tables(frame);
    } else {
        vcx_vport_transmit(&frame, vcx_frame_class(bytes), 0);
    }
}

static bool transmit_segments(VcxEthSq *sq, const uint8_t *frame, size_t len,
                              const VcxHeaders *headers, size_t mss,
                              Error **errp)
{
    uint8_t segment[VCX_MAX_PORT_MTU];
    unsigned count;

    if (!vcx_frame_has_ports(headers)) {
        error_setg(errp, "only TCP and UDP can be segmented");
        return false;
    }
    if (headers->payload_start > VCX_MAX_LSO_HEADERS) {
        error_setg(errp, "cannot repeat %zu bytes of headers",
                   headers->payload_start);
        return false;
    }
    if (!mss || headers->payload_start + mss > sizeof(segment) ||
        len - headers->payload_start > mss * VCX_MAX_SEGMENTS) {
        error_setg(errp, "cannot cut %zu bytes into segments of %zu", len, mss);
        return false;
    }
    count = MAX(DIV_ROUND_UP(len - headers->payload_start, mss), 1);
    for (unsigned i = 0; i < count; i++) {
        transmit(sq, segment,
                 vcx_frame_segment(frame, len, headers, mss, i, segment));
    }
    return true;
}

/* Joins the WQE's inline headers and its data in the engine's buffer. */
static VcxSyndrome gather(VcxEthSq *sq, const VcxSendWqe *wqe,
                          const VcxEthernetSeg *seg, size_t *len, Error **errp)
{
    VcxEth *eth = sq->queue.eth;
    size_t inline_len = be16_to_cpu(seg->inline_length);
    size_t data_start = ROUND_UP(seg->inline_start - wqe->bytes + inline_len,
                                 VCX_OCTOWORD);
    VcxSegment segments[VCX_MAX_SEND_WQE / VCX_OCTOWORD];
    VcxSgl sgl;
    VcxBuffer buffer = { &sgl, &sq->queue.domain, VCX_MKEY_ACCESS_LOCAL_READ };

    if (data_start > wqe->size) {
        error_setg(errp, "the Ethernet segment runs past the WQE");
        return VCX_SYNDROME_LOCAL_OPERATION;
    }
    if (!vcx_sgl_parse_gather(&sgl, segments, wqe->bytes + data_start,
                              wqe->size - data_start, errp)) {
        return VCX_SYNDROME_LOCAL_OPERATION;
    }
    if (inline_len + sgl.length < ETH_HLEN ||
        inline_len + sgl.length > VCX_MAX_LSO_FRAME) {
        error_setg(errp, "a frame cannot have %" PRIu64 " bytes",
                   inline_len + sgl.length);
        return VCX_SYNDROME_LOCAL_LENGTH;
    }

    *len = inline_len + sgl.length;
    memcpy(eth->gathered, wqe->bytes + (seg->inline_start - wqe->bytes),
           inline_len);
    if (!vcx_buffer_read(eth->fn, &buffer, 0, eth->gathered + inline_len,
                         sgl.length, errp)) {
        return VCX_SYNDROME_LOCAL_PROTECTION;
    }
    return VCX_SYNDROME_NONE;
}

static VcxSyndrome execute(VcxEthSq *sq, const VcxSendWqe *wqe, Error **errp)
{
    const VcxEthernetSeg *seg = (void *)(wqe->bytes + sizeof(VcxControlSeg));
    VcxEth *eth = sq->queue.eth;
    uint8_t opcode = wqe->control.opcode;
    VcxSyndrome syndrome;
    VcxHeaders headers;
    size_t len;

    if (opcode == VCX_WQE_NOP) {
        return VCX_SYNDROME_NONE;
    }
    if (!sq->has_tis || (opcode != VCX_WQE_SEND && opcode != VCX_WQE_LSO)) {
        error_setg(errp, "opcode 0x%x is not valid on this queue", opcode);
        return VCX_SYNDROME_LOCAL_OPERATION;
    }
    syndrome = gather(sq, wqe, seg, &len, errp);
    if (syndrome) {
        return syndrome;
    }

    vcx_pacer_charge(&sq->pacer, eth->fn,
                     IFC_GET(sqc, sq->context, packet_pacing_rate_limit_index),
                     len);
    vcx_frame_parse(eth->gathered, len, &headers);
    if (opcode == VCX_WQE_SEND) {
        vcx_frame_set_checksums(eth->gathered, &headers, seg->checksums);
        transmit(sq, eth->gathered, len);
    } else if (!transmit_segments(sq, eth->gathered, len, &headers,
                                  be16_to_cpu(seg->mss), errp)) {
        return VCX_SYNDROME_LOCAL_OPERATION;
    }
    return VCX_SYNDROME_NONE;
}

static void sq_fail(VcxEthSq *sq, const Error *err)
{
    vcx_guest_error(sq->queue.eth->fn, "SQ 0x%x: %s", sq->queue.obj.number,
                    error_get_pretty(err));
    sq->queue.state = VCX_ETH_ERROR;
}

static void complete_last(VcxEthSq *sq, VcxSyndrome syndrome)
{
    vcx_cq_post(sq->queue.cq, &(VcxCompletion) {
        .opcode = VCX_CQE_SENT,
        .failure = vcx_failure(syndrome),
        .queue = sq->queue.obj.number,
        .user_index = sq->queue.user_index,
        .wqe_counter = sq->last_counter,
        .wqe_opcode = sq->last_opcode,
        .ts_format = IFC_GET(sqc, sq->context, ts_format),
    }, NULL);
}

static bool sq_step(VcxWork *work)
{
    VcxEthSq *sq = container_of(work, VcxEthSq, queue.work);
    VcxEthQueue *queue = &sq->queue;
    bool flushing = queue->state == VCX_ETH_ERROR;
    Error *err = NULL;
    VcxSyndrome syndrome;
    VcxSendWqe wqe;
    bool fetched;

    if (vcx_sq_is_empty(&sq->wq) ||
        (!flushing && sq->has_tis &&
         !(vcx_pacer_may_send(&sq->pacer) &&
           vcx_port_may_send(queue->obj.fn->vport->port, work)))) {
        return false;
    }

    fetched = vcx_sq_fetch(&sq->wq, queue->obj.number, &wqe, &err);
    if (flushing) {
        syndrome = VCX_SYNDROME_FLUSHED;
    } else {
        syndrome = fetched ? execute(sq, &wqe, &err)
                           : VCX_SYNDROME_LOCAL_OPERATION;
        if (syndrome) {
            sq_fail(sq, err);
        }
    }
    error_free(err);

    sq->last_counter = wqe.counter;
    sq->last_opcode = wqe.control.opcode;
    sq->last_is_unsignaled =
        !syndrome && !FIELD_EX8(wqe.control.flags, VCX_CONTROL, SIGNALED);
    if (!sq->last_is_unsignaled) {
        complete_last(sq, syndrome);
    }
    return true;
}

void vcx_eth_sq_signal_last(VcxEthSq *sq)
{
    if (sq->last_is_unsignaled && vcx_sq_is_empty(&sq->wq) &&
        vcx_slice_has_room(sq->queue.eth->fn->adapter)) {
        sq->last_is_unsignaled = false;
        complete_last(sq, VCX_SYNDROME_NONE);
    }
}

void vcx_eth_sq_doorbell(VcxEthSq *sq)
{
    VcxFunction *fn = sq->queue.eth->fn;
    Error *err = NULL;

    if (sq->queue.state == VCX_ETH_RESET) {
        return;
    }
    if (!vcx_sq_refresh(fn, &sq->wq, &err)) {
        sq_fail(sq, err);
        error_free(err);
    }
    vcx_schedule(&sq->queue.work);
}

void vcx_eth_sq_set_state(VcxEthSq *sq, VcxEthState state)
{
    sq->queue.state = state;
    sq->last_is_unsignaled = false;
    /* The rate may have changed too. */
    vcx_pacer_reset(&sq->pacer);
    if (state == VCX_ETH_RESET) {
        vcx_sq_reset(&sq->wq);
    } else if (state == VCX_ETH_ERROR) {
        vcx_eth_sq_doorbell(sq);
    } else if (!vcx_sq_is_empty(&sq->wq)) {
        vcx_schedule(&sq->queue.work);
    }
}

static void sq_finalize(VcxObject *obj)
{
    VcxEthSq *sq = container_of(obj, VcxEthSq, queue.obj);

    vcx_pacer_reset(&sq->pacer);
    vcx_work_cancel(&sq->queue.work);
    vcx_ring_destroy(&sq->wq.ring);
}

static void sq_init(VcxObject *obj)
{
    VcxEthSq *sq = container_of(obj, VcxEthSq, queue.obj);

    sq->queue.eth = obj->fn->eth;
    vcx_work_init(&sq->queue.work, obj->fn->adapter, sq_step);
    vcx_pacer_init(&sq->pacer, &sq->queue.work);
}

void vcx_eth_sq_decode(VcxEthSq *sq)
{
    const uint8_t *wq = IFC_ADDR(sqc, sq->context, wq);

    vcx_eth_queue_decode(&sq->queue, wq, IFC_GET(sqc, sq->context, user_index));
    sq->has_tis = IFC_GET(sqc, sq->context, tis_lst_sz);
    sq->wq.record = IFC_GET(wq, wq, dbr_addr);
    sq->wq.uar = IFC_GET(wq, wq, uar_page);
}

static const VMStateDescription vmstate_sq = {
    .name = "vcx/ethernet-sq",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, VcxEthSq),
        VMSTATE_UINT16(last_counter, VcxEthSq),
        VMSTATE_UINT8(last_opcode, VcxEthSq),
        VMSTATE_BOOL(last_is_unsignaled, VcxEthSq),
        VMSTATE_END_OF_LIST()
    },
};

static void sq_save(VcxObject *obj, VcxStream *s)
{
    VcxEthSq *sq = container_of(obj, VcxEthSq, queue.obj);

    vcx_eth_queue_save(&sq->queue, s);
    vcx_sq_save(&sq->wq, s);
    vcx_save_fields(s, &vmstate_vcx_pacer, &sq->pacer);
}

static void sq_load(VcxObject *obj, VcxStream *s)
{
    VcxEthSq *sq = container_of(obj, VcxEthSq, queue.obj);

    vcx_eth_sq_decode(sq);
    vcx_eth_queue_load(&sq->queue, IFC_GET(sqc, sq->context, cqn), s);
    vcx_sq_load(obj->fn, &sq->wq, s);
    if (s->version >= 2) {
        vcx_load_fields(s, &vmstate_vcx_pacer, &sq->pacer);
    }
    vcx_eth_require_posted(s, &sq->wq.ring, sq->wq.posted, sq->wq.fetched);
    if (sq->has_tis) {
        vcx_object_load_hold(obj, s, VCX_KIND_TIS,
                             IFC_GET(sqc, sq->context, tis_num_0));
    }
}

const VcxObjectClass vcx_eth_sq_class = {
    .kind = VCX_KIND_SQ,
    .size = sizeof(VcxEthSq),
    .init = sq_init,
    .finalize = sq_finalize,
    .vmsd = &vmstate_sq,
    .save = sq_save,
    .load = sq_load,
};
