/*
 * vcx: writing incoming data to memory as late as the verbs rules allow
 *
 * The data of a READ or a receive is staged here until its completion.  For a
 * WRITE under relaxed ordering, the last bytes are written first and the rest
 * later.  No byte is written twice, since the guest may have changed it
 * meanwhile.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/range.h"
#include "hw/rdma/check/watch.h"
#include "hw/rdma/core/dma.h"

/* The flag at a message's end that programs poll; it is written whole. */
#define TAIL_BYTES sizeof(uint64_t)

#define MAX_PIECES 4096

/* The rest of a WRITE may never come, and its buffer may be reused. */
#define UNFINISHED_WRITE_NS (50 * SCALE_MS)

struct VcxPiece {
    QSIMPLEQ_ENTRY(VcxPiece) link;
    dma_addr_t addr;
    size_t length;
    uint8_t data[];
};

static size_t memory_of(const VcxPiece *piece)
{
    return sizeof(*piece) + piece->length + VCX_ALLOCATION_OVERHEAD;
}

void vcx_stage_discard(VcxStage *stage)
{
    VcxPiece *piece;

    while ((piece = QSIMPLEQ_FIRST(&stage->pieces))) {
        QSIMPLEQ_REMOVE_HEAD(&stage->pieces, link);
        stage->watch->checker->stage_memory -= memory_of(piece);
        g_free(piece);
    }
    QLIST_SAFE_REMOVE(stage, link);
    stage->count = 0;
    stage->due = 0;
    stage->has_ended = false;
}

void vcx_stage_commit(VcxStage *stage)
{
    VcxQp *qp = stage->watch->qp;
    const VcxPiece *piece;
    Error *err = NULL;

    QSIMPLEQ_FOREACH(piece, &stage->pieces, link) {
        if (!vcx_dma_write(qp->obj.fn, piece->addr, piece->data, piece->length,
                           &err)) {
            vcx_guest_error(qp->obj.fn, "QP 0x%x: memory went away before its "
                            "data was placed: %s", qp->obj.number,
                            error_get_pretty(err));
            error_free(err);
            break;
        }
    }
    vcx_stage_discard(stage);
}

void vcx_stages_commit(VcxChecker *checker, VcxArrivalKind kind)
{
    while (!QLIST_EMPTY(&checker->stages[kind])) {
        vcx_stage_commit(QLIST_FIRST(&checker->stages[kind]));
    }
}

static bool may_keep(VcxStage *stage, dma_addr_t addr, size_t len)
{
    VcxChecker *checker = stage->watch->checker;

    /* An address that is not RAM is to fail now, with its packet. */
    if (stage->count == MAX_PIECES ||
        checker->stage_memory >= VCX_MAX_STAGE_MEMORY ||
        !vcx_dma_map(stage->watch->qp->obj.fn, addr, len)) {
        return false;
    }
    vcx_dma_unmap();
    return true;
}

static bool place_in_order(VcxStage *stage, dma_addr_t addr,
                           const uint8_t *data, size_t len, Error **errp)
{
    vcx_stage_commit(stage);
    return vcx_dma_write(stage->watch->qp->obj.fn, addr, data, len, errp);
}

static void add_piece(VcxStage *stage, dma_addr_t addr, const uint8_t *data,
                      size_t len)
{
    VcxChecker *checker = stage->watch->checker;
    VcxPiece *piece = g_malloc(sizeof(*piece) + len);

    *piece = (VcxPiece) { .addr = addr, .length = len };
    memcpy(piece->data, data, len);
    QSIMPLEQ_INSERT_TAIL(&stage->pieces, piece, link);
    checker->stage_memory += memory_of(piece);
    if (!stage->count++) {
        QLIST_INSERT_HEAD(&checker->stages[stage->kind], stage, link);
    }
}

static bool keep(VcxStage *stage, dma_addr_t addr, const uint8_t *data,
                 size_t len, Error **errp)
{
    if (!may_keep(stage, addr, len)) {
        return place_in_order(stage, addr, data, len, errp);
    }
    add_piece(stage, addr, data, len);
    return true;
}

static bool place_at_completion(VcxPlacer *placer, const VcxExtent *extent,
                                const uint8_t *data, Error **errp)
{
    return keep(container_of(placer, VcxStage, placer), extent->addr, data,
                extent->length, errp);
}

static bool overlaps_piece(const VcxStage *stage, dma_addr_t addr, size_t len)
{
    const VcxPiece *piece;

    vcx_charge(stage->watch->qp->obj.fn->adapter,
               stage->count * sizeof(*piece));
    QSIMPLEQ_FOREACH(piece, &stage->pieces, link) {
        if (ranges_overlap(piece->addr, piece->length, addr, len)) {
            return true;
        }
    }
    return false;
}

static void set_due(VcxStage *stage, int64_t time)
{
    stage->due = time;
    vcx_schedule(&stage->watch->work);
}

static bool place_tail(VcxStage *stage, dma_addr_t addr, const uint8_t *data,
                       size_t len, Error **errp)
{
    VcxWatch *watch = stage->watch;

    /* Even relaxed writes to one address keep their order. */
    if (!stage->count || overlaps_piece(stage, addr, len)) {
        return place_in_order(stage, addr, data, len, errp);
    }
    if (!stage->has_ended) {
        stage->has_ended = true;
        set_due(stage, vcx_pace_later(watch));
    }
    return vcx_dma_write(watch->qp->obj.fn, addr, data, len, errp);
}

static bool place_write(VcxPlacer *placer, const VcxExtent *extent,
                        const uint8_t *data, Error **errp)
{
    VcxStage *stage = container_of(placer, VcxStage, placer);
    size_t head = MIN(extent->length, stage->before_tail);

    stage->before_tail -= head;
    if (!extent->relaxed || stage->keeps_order) {
        return place_in_order(stage, extent->addr, data, extent->length, errp);
    }
    if (head && !keep(stage, extent->addr, data, head, errp)) {
        return false;
    }
    if (stage->count && !stage->due) {
        set_due(stage, vcx_now() + UNFINISHED_WRITE_NS);
    }
    return head == extent->length ||
           place_tail(stage, extent->addr + head, data + head,
                      extent->length - head, errp);
}

bool vcx_stage_holds_writes(VcxWatch *watch)
{
    VcxStage *stage = &watch->stages[VCX_ARRIVAL_WRITE];

    if (vcx_pace_wait(watch, stage->due)) {
        return stage->has_ended;
    }
    if (stage->due) {
        vcx_stage_commit(stage);
    }
    return false;
}

VcxPlacer *vcx_stage_open(VcxQp *qp, VcxArrivalKind kind,
                          const VcxPacket *packet)
{
    VcxWatch *watch = qp->observer_data;
    VcxStage *stage = &watch->stages[kind];

    if (kind == VCX_ARRIVAL_WRITE && (packet->traits & VCX_PKT_FIRST)) {
        /* A short WRITE behind one that waits may well be its flag. */
        bool may_be_flag = stage->has_ended && (packet->traits & VCX_PKT_LAST);

        stage->keeps_order = !may_be_flag && !vcx_pace_takes_trouble(watch);
    }
    stage->before_tail = packet->length;
    if (packet->traits & VCX_PKT_LAST) {
        stage->before_tail -= MIN(packet->length, TAIL_BYTES);
    }
    return &stage->placer;
}

static bool make_way(VcxPlacer *placer)
{
    vcx_stage_commit(container_of(placer, VcxStage, placer));
    return true;
}

void vcx_stage_init(VcxStage *stage, VcxWatch *watch, VcxArrivalKind kind)
{
    *stage = (VcxStage) {
        .placer.place = kind == VCX_ARRIVAL_WRITE ? place_write
                                                  : place_at_completion,
        .placer.make_way = make_way,
        .watch = watch,
        .kind = kind,
    };
    QSIMPLEQ_INIT(&stage->pieces);
}

static const VMStateDescription vmstate_stage = {
    .name = "vcx/stage",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(keeps_order, VcxStage),
        VMSTATE_INT64(due, VcxStage),
        VMSTATE_BOOL(has_ended, VcxStage),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_piece = {
    .name = "vcx/piece",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(addr, VcxPiece),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_stage_save(const VcxStage *stage, VcxStream *s)
{
    const VcxPiece *piece;

    vcx_save_fields(s, &vmstate_stage, stage);
    vcx_save_number(s, stage->count);
    QSIMPLEQ_FOREACH(piece, &stage->pieces, link) {
        vcx_save_fields(s, &vmstate_piece, piece);
        vcx_save_number(s, piece->length);
        vcx_save_bytes(s, piece->data, piece->length);
    }
}

static void load_piece(VcxStage *stage, VcxStream *s)
{
    QEMU_UNINITIALIZED uint8_t data[ROCE_MAX_PAYLOAD];
    VcxPiece piece = { };

    vcx_load_fields(s, &vmstate_piece, &piece);
    piece.length = vcx_load_number(s, "the length of data kept back", 1,
                                   sizeof(data));
    /* The last piece may go beyond the limit. */
    if (vcx_load_bytes(s, data, piece.length) &&
        vcx_require(s, stage->watch->checker->stage_memory <
                    VCX_MAX_STAGE_MEMORY + 2 * sizeof(data),
                    "the checker keeps back too much data")) {
        add_piece(stage, piece.addr, data, piece.length);
    }
}

void vcx_stage_load(VcxStage *stage, VcxStream *s)
{
    unsigned left;

    vcx_load_fields(s, &vmstate_stage, stage);
    left = vcx_load_number(s, "the number of pieces kept back", 0, MAX_PIECES);
    while (left-- && vcx_load_ok(s)) {
        load_piece(stage, s);
    }
}
