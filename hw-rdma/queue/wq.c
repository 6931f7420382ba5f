/*
 * vcx: fetching work queue entries (WQEs) from send and receive queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/core/dma.h"
#include "hw/rdma/queue/wq.h"
#include "hw/rdma/trace.h"

/* A posted counter may be at most one ring ahead of @used. */
static bool set_posted(const VcxRing *ring, uint16_t value, uint16_t used,
                       uint16_t *posted, Error **errp)
{
    uint16_t unused = value - used;

    if (unused > vcx_ring_size(ring)) {
        error_setg(errp, "%u entries are posted to a ring of %u", unused,
                   vcx_ring_size(ring));
        return false;
    }
    *posted = value;
    return true;
}

static bool read_posted(VcxFunction *fn, const VcxRing *ring, dma_addr_t addr,
                        uint16_t used, uint16_t *posted, Error **errp)
{
    uint32_t value;

    return vcx_dma_read_counter(fn, addr, &value, errp) &&
           set_posted(ring, value, used, posted, errp);
}

bool vcx_sq_refresh(VcxFunction *fn, VcxSendQueue *sq, Error **errp)
{
    return sq->ignores_record ||
           read_posted(fn, &sq->ring,
                       sq->record + offsetof(VcxDoorbellRecord, send),
                       sq->fetched, &sq->posted, errp);
}

bool vcx_sq_advance(VcxSendQueue *sq, uint16_t posted, Error **errp)
{
    return (uint16_t)(sq->posted - posted) < vcx_ring_size(&sq->ring) ||
           set_posted(&sq->ring, posted, sq->fetched, &sq->posted, errp);
}

bool vcx_sq_read(VcxSendQueue *sq, uint32_t number, VcxSendWqe *wqe,
                 Error **errp)
{
    uint16_t available = sq->posted - sq->fetched;
    uint32_t qpn_size;
    unsigned blocks;

    assert(available);
    wqe->counter = sq->fetched++;
    wqe->size = sizeof(wqe->control);
    if (!vcx_ring_read(&sq->ring, wqe->counter, wqe->bytes,
                       VCX_WQE_BLOCK, errp)) {
        wqe->control = (VcxControlSeg) { };
        return false;
    }

    qpn_size = be32_to_cpu(wqe->control.qpn_size);
    wqe->size = FIELD_EX32(qpn_size, VCX_QPN_SIZE, OCTOWORDS) * VCX_OCTOWORD;
    blocks = DIV_ROUND_UP(wqe->size, VCX_WQE_BLOCK);
    if (!blocks || blocks > available || wqe->size > sizeof(wqe->bytes)) {
        error_setg(errp, "the WQE has %u blocks, with %u posted", blocks,
                   available);
        wqe->size = sizeof(wqe->control);
        return false;
    }
    sq->fetched = wqe->counter + blocks;

    if (blocks > 1 &&
        !vcx_ring_read(&sq->ring, wqe->counter + 1,
                       wqe->bytes + VCX_WQE_BLOCK,
                       (blocks - 1) * VCX_WQE_BLOCK, errp)) {
        wqe->size = sizeof(wqe->control);
        return false;
    }
    if (FIELD_EX32(qpn_size, VCX_QPN_SIZE, QPN) != number ||
        be16_to_cpu(wqe->control.counter) != wqe->counter) {
        error_setg(errp,
                   "WQE 0x%x has the wrong index or queue number: 0x%x of "
                   "queue 0x%x",
                   wqe->counter, be16_to_cpu(wqe->control.counter),
                   FIELD_EX32(qpn_size, VCX_QPN_SIZE, QPN));
        return false;
    }
    return true;
}

bool QEMU_FLATTEN vcx_sq_fetch(VcxSendQueue *sq, uint32_t number,
                               VcxSendWqe *wqe, Error **errp)
{
    bool is_whole = vcx_sq_read(sq, number, wqe, errp);

    trace_vcx_send_wqe(number, wqe->counter, wqe->control.opcode, wqe->size);
    return is_whole;
}

void vcx_sq_reset(VcxSendQueue *sq)
{
    sq->posted = sq->fetched = 0;
}

int vcx_rq_refresh(VcxFunction *fn, VcxRecvQueue *rq, Error **errp)
{
    if (!read_posted(fn, &rq->ring,
                     rq->record + offsetof(VcxDoorbellRecord, receive),
                     rq->taken, &rq->posted, errp)) {
        return -1;
    }
    return (uint16_t)(rq->posted - rq->taken);
}

int vcx_rq_peek(VcxFunction *fn, VcxRecvQueue *rq, VcxRecvWqe *wqe,
                Error **errp)
{
    uint8_t bytes[VCX_MAX_RECV_WQE];
    size_t stride = BIT(rq->ring.log_stride);
    size_t header = rq->has_header ? sizeof(VcxNextSeg) : 0;

    if (rq->posted == rq->taken) {
        int unused = vcx_rq_refresh(fn, rq, errp);

        if (unused <= 0) {
            return unused;
        }
    }

    assert(stride <= sizeof(bytes));
    if (!vcx_ring_read(&rq->ring, rq->head, bytes, stride, errp)) {
        return -1;
    }
    wqe->counter = rq->head;
    wqe->next = rq->head + 1;
    if (rq->linked) {
        wqe->next = be16_to_cpu(((VcxNextSeg *)bytes)->next) &
                    (vcx_ring_size(&rq->ring) - 1);
    }
    vcx_sgl_parse_scatter(&wqe->sgl, wqe->segments, bytes + header,
                          stride - header);
    return 1;
}

void vcx_rq_pop(VcxRecvQueue *rq, const VcxRecvWqe *wqe)
{
    rq->head = wqe->next;
    rq->taken++;
}

void vcx_rq_reset(VcxRecvQueue *rq)
{
    rq->posted = rq->taken = rq->head = 0;
}

const VMStateDescription vmstate_vcx_sq = {
    .name = "vcx/send-queue",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT16(posted, VcxSendQueue),
        VMSTATE_UINT16(fetched, VcxSendQueue),
        VMSTATE_END_OF_LIST()
    },
};

const VMStateDescription vmstate_vcx_rq = {
    .name = "vcx/receive-queue",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT16(posted, VcxRecvQueue),
        VMSTATE_UINT16(taken, VcxRecvQueue),
        VMSTATE_UINT16(head, VcxRecvQueue),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_sq_save(const VcxSendQueue *sq, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_vcx_sq, sq);
    vcx_ring_save(&sq->ring, s);
    vcx_record_save(sq->record, s);
}

void vcx_sq_load(VcxFunction *fn, VcxSendQueue *sq, VcxStream *s)
{
    vcx_load_fields(s, &vmstate_vcx_sq, sq);
    vcx_ring_load(fn, &sq->ring, s, VCX_LOG_MAX_WQ_SIZE, VCX_LOG_WQE_BLOCK,
                  VCX_LOG_WQE_BLOCK);
    vcx_record_load(&sq->record, s);
}

void vcx_rq_save(const VcxRecvQueue *rq, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_vcx_rq, rq);
    vcx_ring_save(&rq->ring, s);
    vcx_record_save(rq->record, s);
}

void vcx_rq_load(VcxFunction *fn, VcxRecvQueue *rq, VcxStream *s)
{
    vcx_load_fields(s, &vmstate_vcx_rq, rq);
    vcx_ring_load(fn, &rq->ring, s, VCX_LOG_MAX_WQ_SIZE, VCX_LOG_OCTOWORD,
                  ctz32(VCX_MAX_RECV_WQE));
    vcx_record_load(&rq->record, s);
}

const VMStateDescription vmstate_vcx_segment = {
    .name = "vcx/segment",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(length, VcxSegment),
        VMSTATE_UINT32(key, VcxSegment),
        VMSTATE_UINT64(addr, VcxSegment),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_scatter_list_save(const VcxSgl *sgl, VcxStream *s)
{
    vcx_save_number(s, sgl->count);
    for (unsigned i = 0; i < sgl->count; i++) {
        vcx_save_fields(s, &vmstate_vcx_segment, &sgl->segments[i]);
    }
}

void vcx_scatter_list_load(VcxRecvWqe *wqe, VcxStream *s)
{
    wqe->sgl = (VcxSgl) {
        .segments = wqe->segments,
        .count = vcx_load_number(s, "the number of a receive's segments", 0,
                                 ARRAY_SIZE(wqe->segments)),
    };
    for (unsigned i = 0; i < wqe->sgl.count; i++) {
        wqe->segments[i] = (VcxSegment) { };
        vcx_load_fields(s, &vmstate_vcx_segment, &wqe->segments[i]);
        wqe->sgl.length += wqe->segments[i].length;
    }
}
