/*
 * A libqos driver for vcx: rings, EQs, CQs and work queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "queues.h"

#define ENTRY_SIZE      64
#define PAGE_QUANTA     64

/* An entry that is invalid, and the device's on its first lap. */
#define FRESH_ENTRY     0xf1

Pages pages_new(Adapter *a, unsigned shift, size_t offset, size_t size)
{
    size_t page_size = BIT(shift);
    Pages pages = {
        .adapter = a,
        .count = DIV_ROUND_UP(offset + size, page_size),
        .shift = shift,
        .offset = offset,
    };
    uint64_t base = ROUND_UP(guest_zalloc(a, (2 * pages.count + 1) * page_size),
                             page_size);

    g_assert_cmpuint(pages.count, <=, MAX_PAGES);
    for (unsigned i = 0; i < pages.count; i++) {
        pages.addresses[i] = base + 2 * (pages.count - 1 - i) * page_size;
    }
    return pages;
}

static void pages_copy(const Pages *pages, size_t at, void *data, size_t len,
                       bool write)
{
    size_t page_size = BIT(pages->shift);

    for (size_t done = 0, run; done < len; done += run) {
        size_t position = pages->offset + at + done;
        uint64_t addr = pages->addresses[position / page_size] +
                        position % page_size;

        g_assert_cmpuint(position / page_size, <, pages->count);
        run = MIN(len - done, page_size - position % page_size);
        if (write) {
            qtest_bufwrite(pages->adapter->qts, addr, data + done, run);
        } else {
            qtest_bufread(pages->adapter->qts, addr, data + done, run);
        }
    }
}

void pages_read(const Pages *pages, size_t at, void *data, size_t len)
{
    pages_copy(pages, at, data, len, false);
}

void pages_write(const Pages *pages, size_t at, const void *data, size_t len)
{
    pages_copy(pages, at, (void *)data, len, true);
}

void pages_append(const Pages *pages)
{
    for (unsigned i = 0; i < pages->count; i++) {
        uint64_t address = cpu_to_be64(pages->addresses[i]);

        cmd_append(pages->adapter, &address, sizeof(address));
    }
}

static Ring ring_new(Adapter *a, unsigned log_size, size_t stride,
                     unsigned page_shift, unsigned page_offset)
{
    size_t size = stride << log_size;
    g_autofree uint8_t *fresh = memset(g_malloc(size), FRESH_ENTRY, size);
    Ring ring = {
        .adapter = a,
        .pages = pages_new(a, page_shift,
                           page_offset * BIT(page_shift) / PAGE_QUANTA, size),
        .log_size = log_size,
        .stride = stride,
    };

    pages_write(&ring.pages, 0, fresh, size);
    pages_append(&ring.pages);
    return ring;
}

static bool ring_take(Ring *ring, void *entry)
{
    size_t end = (ring->consumer % BIT(ring->log_size) + 1) * ring->stride;
    uint8_t last;

    pages_read(&ring->pages, end - ENTRY_SIZE, entry, ENTRY_SIZE);
    last = ((uint8_t *)entry)[ENTRY_SIZE - 1];
    if (last == FRESH_ENTRY ||
        (last & 1) != ((ring->consumer >> ring->log_size) & 1)) {
        return false;
    }
    ring->consumer++;
    return true;
}

Ring eq_new(Adapter *a, unsigned log_size, unsigned vector, uint64_t events)
{
    Ring eq;

    CMD_BEGIN(a, CREATE_EQ, create_eq);
    CMD_SET(a, create_eq, eq_context_entry.log_eq_size, log_size);
    CMD_SET(a, create_eq, eq_context_entry.uar_page, a->uar);
    CMD_SET(a, create_eq, eq_context_entry.intr, vector);
    CMD_SET(a, create_eq, event_bitmask[0], events);
    eq = ring_new(a, log_size, ENTRY_SIZE, VCX_PAGE_SHIFT, 0);
    eq.number = cmd_create(a);
    return eq;
}

bool eq_poll(Ring *eq, VcxEqe *eqe)
{
    return ring_take(eq, eqe);
}

void eq_update(Ring *eq, bool arm)
{
    uint32_t value = cpu_to_be32(FIELD_DP32(eq->consumer, VCX_UAR_EQ, EQN,
                                            eq->number));

    uar_write(eq->adapter, eq->adapter->uar,
              arm ? A_VCX_UAR_EQ_ARM : A_VCX_UAR_EQ_UPDATE, &value,
              sizeof(value));
}

VcxEqe eq_expect(Ring *eq, uint8_t type)
{
    VcxEqe eqe;

    WAIT_UNTIL(eq_poll(eq, &eqe));
    g_assert_cmphex(eqe.type, ==, type);
    eq_update(eq, false);
    return eqe;
}

void eq_expect_none(Ring *eq)
{
    VcxEqe eqe;

    g_assert_false(eq_poll(eq, &eqe));
}

Ring cq_describe(Adapter *a, uint8_t *cqc, CqOptions options)
{
    unsigned page_shift = options.page_shift ?: VCX_PAGE_SHIFT;

    IFC_SET(cqc, cqc, log_cq_size, options.log_size);
    IFC_SET(cqc, cqc, cqe_sz, options.wide);
    IFC_SET(cqc, cqc, log_page_size, page_shift - VCX_PAGE_SHIFT);
    IFC_SET(cqc, cqc, page_offset, options.page_offset);
    return ring_new(a, options.log_size, ENTRY_SIZE << options.wide, page_shift,
                    options.page_offset);
}

Ring cq_new(Ring *eq, CqOptions options)
{
    Adapter *a = eq->adapter;
    uint8_t *cqc = CMD_ADDR(a, create_cq, cq_context);
    Ring cq;

    CMD_BEGIN(a, CREATE_CQ, create_cq);
    cq = cq_describe(a, cqc, options);
    cq.record = guest_zalloc(a, sizeof(uint64_t));
    IFC_SET(cqc, cqc, dbr_addr, cq.record);
    IFC_SET(cqc, cqc, uar_page, a->uar);
    IFC_SET(cqc, cqc, c_eqn_or_apu_element, eq->number);
    IFC_SET(cqc, cqc, oi, options.ignore_overrun);
    cq.number = cmd_create(a);
    return cq;
}

bool cq_poll(Ring *cq, VcxCqe *cqe)
{
    if (!ring_take(cq, cqe)) {
        return false;
    }
    qtest_writel(cq->adapter->qts, cq->record, bswap32(cq->consumer));
    return true;
}

void cq_arm(Ring *cq, bool solicited_only)
{
    uint32_t sequence = cq->events % BIT(R_VCX_UAR_CQ_ARM_SEQUENCE_LENGTH);
    uint32_t request = FIELD_DP32(cq->consumer, VCX_UAR_CQ_ARM, SEQUENCE,
                                  sequence);
    uint32_t words[] = {
        cpu_to_be32(FIELD_DP32(request, VCX_UAR_CQ_ARM, SOLICITED,
                               solicited_only)),
        cpu_to_be32(cq->number),
    };

    uar_write(cq->adapter, cq->adapter->uar, A_VCX_UAR_CQ_ARM, words,
              sizeof(words));
}

VcxCqe cq_expect(Ring *cq, VcxCqeOpcode opcode)
{
    VcxCqe cqe;

    WAIT_UNTIL(cq_poll(cq, &cqe));
    if (FIELD_EX8(cqe.op_own, VCX_CQE_OP_OWN, OPCODE) != opcode) {
        g_error("expected CQE opcode %u, got op_own 0x%x with syndrome 0x%x",
                opcode, cqe.op_own, cqe.error.syndrome);
    }
    return cqe;
}

VcxCqe cq_expect_error(Ring *cq, VcxCqeOpcode opcode, VcxSyndrome syndrome)
{
    VcxCqe cqe = cq_expect(cq, opcode);

    g_assert_cmphex(cqe.error.syndrome, ==, syndrome);
    return cqe;
}

void cq_expect_none(Ring *cq)
{
    VcxCqe cqe;

    g_assert_false(cq_poll(cq, &cqe));
}

Wqe wqe_new(uint8_t opcode, uint32_t immediate)
{
    return (Wqe) {
        .size = sizeof(VcxControlSeg),
        .control.opcode = opcode,
        .control.flags = R_VCX_CONTROL_SIGNALED_MASK,
        .control.immediate = cpu_to_be32(immediate),
    };
}

void wqe_add(Wqe *wqe, const void *segment, size_t len)
{
    g_assert_cmpuint(wqe->size + len, <=, sizeof(wqe->bytes));
    memcpy(wqe->bytes + wqe->size, segment, len);
    wqe->size += len;
}

void wqe_add_data(Wqe *wqe, uint32_t key, uint64_t addr, uint32_t len)
{
    VcxDataSeg seg = { cpu_to_be32(len), cpu_to_be32(key), cpu_to_be64(addr) };

    wqe->size = ROUND_UP(wqe->size, VCX_OCTOWORD);
    wqe_add(wqe, &seg, sizeof(seg));
}

void wqe_add_inline(Wqe *wqe, const void *data, uint32_t len)
{
    uint32_t count = cpu_to_be32(len | VCX_DATA_INLINE);

    wqe_add(wqe, &count, sizeof(count));
    wqe_add(wqe, data, len);
}

void wqe_add_remote(Wqe *wqe, uint32_t key, uint64_t addr)
{
    VcxRemoteSeg seg = { cpu_to_be64(addr), cpu_to_be32(key) };

    wqe_add(wqe, &seg, sizeof(seg));
}

WorkQueue wq_describe(Adapter *a, uint8_t *wq, unsigned log_size, size_t stride,
                      unsigned page_shift, unsigned page_offset)
{
    WorkQueue queue = {
        .pages = pages_new(a, page_shift,
                           page_offset * BIT(page_shift) / PAGE_QUANTA,
                           stride << log_size),
        .log_size = log_size,
        .stride = stride,
        .record = guest_zalloc(a, sizeof(VcxDoorbellRecord)),
    };

    IFC_SET(wq, wq, pd, a->pd);
    IFC_SET(wq, wq, uar_page, a->uar);
    IFC_SET(wq, wq, dbr_addr, queue.record);
    IFC_SET(wq, wq, log_wq_sz, log_size);
    IFC_SET(wq, wq, log_wq_stride, ctz32(stride));
    IFC_SET(wq, wq, log_wq_pg_sz, page_shift - VCX_PAGE_SHIFT);
    IFC_SET(wq, wq, page_offset, page_offset);
    pages_append(&queue.pages);
    return queue;
}

void wq_set_record(WorkQueue *wq, uint32_t value)
{
    qtest_writel(wq->pages.adapter->qts, wq->record, bswap32(value));
}

static void wq_append(WorkQueue *wq, const Wqe *wqe)
{
    for (size_t at = 0; at < wqe->size; at += wq->stride) {
        size_t slot = wq->posted++ % BIT(wq->log_size);

        pages_write(&wq->pages, wq->start + slot * wq->stride, wqe->bytes + at,
                    wq->stride);
    }
    wq_set_record(wq, wq->posted);
}

uint16_t sq_write(WorkQueue *sq, Wqe *wqe)
{
    uint16_t counter = sq->posted;

    wqe->control.counter = cpu_to_be16(counter);
    if (!wqe->control.qpn_size) {
        wqe->control.qpn_size = cpu_to_be32(
            FIELD_DP32(DIV_ROUND_UP(wqe->size, VCX_OCTOWORD), VCX_QPN_SIZE, QPN,
                       sq->number));
    }
    wq_append(sq, wqe);
    return counter;
}

void sq_ring(WorkQueue *sq, uint32_t uar)
{
    uint32_t words[] = {
        0, cpu_to_be32(sq->number << R_VCX_QPN_SIZE_QPN_SHIFT)
    };

    uar_write(sq->pages.adapter, uar, A_VCX_UAR_SEND, words, sizeof(words));
}

uint16_t sq_post(WorkQueue *sq, Wqe wqe)
{
    uint16_t counter = sq_write(sq, &wqe);

    sq_ring(sq, sq->pages.adapter->uar);
    return counter;
}

void rq_post_list(WorkQueue *rq, Wqe wqe)
{
    if (wqe.size < rq->stride) {
        wqe_add_data(&wqe, VCX_KEY_END_OF_LIST, 0, 0);
    }
    wq_append(rq, &wqe);
}

void rq_post(WorkQueue *rq, uint32_t key, uint64_t addr, uint32_t len)
{
    Wqe wqe = { };

    wqe_add_data(&wqe, key, addr, len);
    rq_post_list(rq, wqe);
}
