/*
 * vcx fuzzing: moves on work queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "../driver/layouts.h"
#include "stage.h"

static const uint8_t filler[256];

static void add_buffer(Stage *stage, Wqe *wqe)
{
    uint64_t addr;
    uint32_t key = take_key(stage, &addr);

    wqe_add_data(wqe, key, addr, take_length(stage));
}

static void add_payload(Stage *stage, Wqe *wqe)
{
    Script *script = &stage->script;

    if (take_flag(script)) {
        wqe_add_inline(wqe, filler, take_choice(script, sizeof(filler)));
        return;
    }
    for (unsigned count = (take_choice(script, 4) + 1) % 4; count--;) {
        add_buffer(stage, wqe);
    }
}

/* Some WQEs come by BlueFlame, and some wait for a later one's doorbell. */
static void damage_and_post(Stage *stage, WorkQueue *sq, Wqe *wqe)
{
    wqe->control.flags ^= take_byte(&stage->script);
    take_damage(&stage->script, wqe->bytes, wqe->size);
    sq_write(sq, wqe);
    switch (take_choice(&stage->script, 3)) {
    case 0:
        sq_ring(sq, stage->a->uar);
        break;
    case 1:
        wqe->control.flags ^= take_byte(&stage->script);
        uar_write(stage->a, stage->a->uar, A_VCX_UAR_SEND, wqe->bytes,
                  VCX_WQE_BLOCK);
        break;
    }
}

static Wqe take_datagram(Stage *stage, Qp *qp)
{
    const uint8_t *gids[] = {
        own_gids[qp->options.gid], peer_gids[qp->options.gid], group_gid,
    };
    const uint8_t *gid = TAKE_ONE_OF(&stage->script, gids);
    uint32_t qpn = gid == group_gid ? ROCE_MULTICAST_QPN
                                    : wire_number(take_qp(stage));

    return datagram_new(qp, gid, qpn, QKEY);
}

static void post_request_on(Stage *stage, Qp *qp)
{
    static const uint8_t opcodes[] = {
        VCX_WQE_SEND, VCX_WQE_SEND_IMMEDIATE, VCX_WQE_SEND_INVALIDATE,
        VCX_WQE_NOP, VCX_WQE_WRITE, VCX_WQE_WRITE_IMMEDIATE, VCX_WQE_READ,
        VCX_WQE_COMPARE_SWAP, VCX_WQE_FETCH_ADD,
    };
    enum { FIRST_REMOTE = 4, FIRST_ATOMIC = 7 };
    unsigned which = take_choice(&stage->script, ARRAY_SIZE(opcodes));
    VcxXrcSeg xrc = { cpu_to_be32(stage->xrc_srq.number) };
    uint64_t addr;
    uint32_t key = take_key(stage, &addr);
    Wqe wqe = wqe_new(opcodes[which], key);

    if (qp == &stage->dci) {
        wqe.control.stream = cpu_to_be16(take_choice(&stage->script, 5));
        wqe_add_address(&wqe, qp, take_flag(&stage->script) ? peer_gids[0]
                                                            : own_gids[0],
                        stage->dct.number, DC_KEY);
    } else if (service_of(qp) == ROCE_UD) {
        wqe = take_datagram(stage, qp);
        wqe.control.opcode = opcodes[which];
    } else if (service_of(qp) == ROCE_XRC) {
        wqe_add(&wqe, &xrc, sizeof(xrc));
    }
    if (which >= FIRST_REMOTE) {
        wqe_add_remote(&wqe, key, addr);
    }
    if (which >= FIRST_ATOMIC) {
        wqe_add(&wqe, filler, sizeof(VcxAtomicSeg));
    }
    add_payload(stage, &wqe);
    damage_and_post(stage, &qp->sq, &wqe);
}

void post_request(Stage *stage)
{
    post_request_on(stage, take_qp(stage));
}

void post_dc_request(Stage *stage)
{
    post_request_on(stage, &stage->dci);
}

static Wqe take_masked_atomic(Stage *stage)
{
    Script *script = &stage->script;
    bool swaps = take_flag(script), is_wide = take_flag(script);
    Wqe wqe = wqe_new(swaps ? VCX_WQE_MASKED_COMPARE_SWAP
                            : VCX_WQE_MASKED_FETCH_ADD, 0);
    uint64_t addr;
    uint32_t key = take_key(stage, &addr);

    wqe.control.op_mod = VCX_OP_MOD_MASKED_4_BYTES + is_wide;
    wqe_add_remote(&wqe, key, addr);
    wqe_add(&wqe, filler, VCX_OCTOWORD << (swaps && is_wide));
    wqe_add_data(&wqe, key, addr, sizeof(uint32_t) << is_wide);
    return wqe;
}

void post_extended_request(Stage *stage)
{
    Script *script = &stage->script;
    VcxPsvSeg psv = { cpu_to_be32(stage->psv) };
    const Region *target = &TAKE_ONE_OF(script, stage->keys);
    const Region *source = &TAKE_ONE_OF(script, stage->keys);
    Wqe wqe = wqe_new(VCX_WQE_SET_PSV, 0);

    switch (take_choice(script, 4)) {
    case 0:
        post_request_on(stage, &stage->copiers.near);
        return;
    case 1:
        wqe = memcpy_wqe(target, source, take_length(stage));
        break;
    case 2:
        wqe = take_masked_atomic(stage);
        break;
    default:
        wqe_add(&wqe, &psv, sizeof(psv));
        break;
    }
    damage_and_post(stage, &stage->copiers.near.sq, &wqe);
}

/* Gives the signature key another format and list. */
void post_layout(Stage *stage)
{
    Script *script = &stage->script;
    Protection memory = take_choice(script, CRC32C + 1);
    VcxBsf bsf = bsf_new(memory, take_choice(script, CRC32C + 1));
    const Region *data = &TAKE_ONE_OF(script, stage->keys);
    const Region *fields = &TAKE_ONE_OF(script, stage->keys);
    uint32_t key = stage->keys[KEY_SPARSE].key;
    Wqe wqe = umr_signing(key, data, bsf);
    uint8_t list[VCX_WQE_BLOCK];

    if (take_flag(script)) {
        interleave(list, take_byte(script), data, DIF_BLOCK, fields, DIF_FIELD);
        wqe = umr_laying_out(key, data->length, list,
                             take_flag(script) ? NULL : &bsf);
    }
    damage_and_post(stage, &stage->copiers.far.sq, &wqe);
}

/* Fills @list with pages, or with pieces of keys. */
static void take_list(Stage *stage, uint8_t *list)
{
    const Pages *pages = &stage->keys[KEY_PINNED].pages;
    bool indirect = take_flag(&stage->script);

    for (size_t i = 0; i < pages->count; i++) {
        VcxKlm *klm = (VcxKlm *)list + i;
        uint64_t addr;

        if (indirect) {
            klm->key = cpu_to_be32(take_key(stage, &addr));
            klm->address = cpu_to_be64(addr);
            klm->byte_count = cpu_to_be32(take_length(stage));
        } else {
            stq_be_p(list + i * sizeof(addr),
                     pages->addresses[i] | VCX_MTT_READ | VCX_MTT_WRITE);
        }
    }
}

void post_umr(Stage *stage)
{
    static const uint32_t offsets[] = { 0, 1, 255, 65532, 1 << 19 };
    Script *script = &stage->script;
    Qp *qp = take_qp(stage);
    const Region *region = &TAKE_ONE_OF(script, stage->keys);
    uint8_t list[VCX_WQE_BLOCK] = { };
    VcxUmrSeg *seg;
    uint8_t *mkc;
    Wqe wqe;

    take_list(stage, list);
    wqe = umr_loading(region->key, TAKE_ONE_OF(script, offsets), list);
    seg = (VcxUmrSeg *)(wqe.bytes + sizeof(wqe.control));
    mkc = (uint8_t *)(seg + 1);
    seg->flags ^= take_byte(script);
    for (unsigned bits = take_choice(script, 4); bits--;) {
        seg->mask |= cpu_to_be64(BIT_ULL(take_choice(script, 32)));
    }
    IFC_SET(mkc, mkc, start_addr, region->start);
    IFC_SET(mkc, mkc, len, region->length);
    IFC_SET(mkc, mkc, log_page_size, VCX_PAGE_SHIFT);
    IFC_SET(mkc, mkc, qpn, qp->number);
    if (!(seg->flags & VCX_UMR_INLINE)) {
        pages_write(&region->pages, 0, list, sizeof(list));
        wqe.size -= sizeof(list);
        add_buffer(stage, &wqe);
    }
    damage_and_post(stage, &qp->sq, &wqe);
}

void post_frame(Stage *stage)
{
    static const uint16_t segment_sizes[] = { 0, 1000, 100, 1 };
    Script *script = &stage->script;
    Frame frame = take_frame(stage, true);
    size_t inlined = take_choice(script, MIN(frame.size - 1, sizeof(filler)));
    uint8_t checksums = take_byte(script);
    Wqe wqe = frame_wqe(stage->a, &stage->eth_sq, &frame, inlined, checksums,
                        TAKE_ONE_OF(script, segment_sizes));

    damage_and_post(stage, &stage->eth_sq.wq, &wqe);
}

static WorkQueue *take_receive_queue(Stage *stage)
{
    WorkQueue *queues[] = {
        &stage->qps[0].rq, &stage->qps[1].rq, &stage->qps[2].rq,
        &stage->qps[3].rq, &stage->srq, &stage->xrc_srq, &stage->eth_rq.wq,
    };

    return TAKE_ONE_OF(&stage->script, queues);
}

void post_receive(Stage *stage)
{
    WorkQueue *rq = take_receive_queue(stage);
    bool linked = rq == &stage->srq || rq == &stage->xrc_srq;
    uint64_t addr;
    uint32_t key = take_key(stage, &addr);
    Wqe wqe = { };

    if (linked) {
        wqe = srq_wqe(rq->posted + 1, key, addr, take_length(stage));
    } else {
        wqe_add_data(&wqe, key, addr, take_length(stage));
    }
    if (take_flag(&stage->script)) {
        add_buffer(stage, &wqe);
    }
    take_damage(&stage->script, wqe.bytes, wqe.size);
    if (linked) {
        srq_post(rq, rq->posted % BIT(LOG_SRQ_SIZE), &wqe);
    } else {
        rq_post_list(rq, wqe);
    }
}

/* Announces WQEs that were never written, or takes some back. */
void write_record(Stage *stage)
{
    Script *script = &stage->script;
    WorkQueue *senders[] = { &take_qp(stage)->sq, &stage->eth_sq.wq };
    bool sends = take_flag(script);
    WorkQueue *wq = sends ? TAKE_ONE_OF(script, senders)
                          : take_receive_queue(stage);

    wq_set_record(wq, wq->posted + (int8_t)take_byte(script));
    if (sends) {
        sq_ring(wq, stage->a->uar);
    }
}

void arm_cq(Stage *stage)
{
    VcxCqe cqe;

    for (unsigned count = take_choice(&stage->script, 4); count--;) {
        cq_poll(&stage->cq, &cqe);
    }
    stage->cq.events++;
    cq_arm(&stage->cq, take_flag(&stage->script));
    eq_update(&stage->nic.v.completions, take_flag(&stage->script));
}

void answer_page_fault(Stage *stage)
{
    VcxEqe eqe;

    if (eq_poll(&stage->faults, &eqe)) {
        eq_update(&stage->faults, false);
        begin_resume(stage->a, be32_to_cpu(eqe.subtype == VCX_PAGE_FAULT_WQE ?
                                           eqe.wqe_fault.token :
                                           eqe.rdma_fault.type_token),
                     take_flag(&stage->script));
        submit_command(stage, VCX_CMD_INLINE_SIZE);
    }
}
