/*
 * vcx: page faults, with the test in the driver's place
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "driver/verbs.h"

#define SIZE (3 * VCX_PAGE_SIZE)
#define LIST_SIZE 8

typedef struct Fixture {
    Verbs v;
    Ring faults;
    Qp umr;
    Pair pair;
    Region pinned;
    /* Only its first page is there at the start. */
    Region paged;
    /* Of a message, the bytes in the packets that fit on that page. */
    uint32_t present;
    /* Under the memory scheme, the rest of the last token. */
    uint16_t token_high;
} Fixture;

static void load(Fixture *f, uint32_t key, uint32_t octoword, const void *list)
{
    sq_post(&f->umr.sq, umr_loading(key, octoword, list));
    cq_expect(&f->umr.send_cq, VCX_CQE_SENT);
}

static void map_pages(Fixture *f, unsigned count)
{
    sq_post(&f->umr.sq, umr_mapping(&f->paged, count));
    cq_expect(&f->umr.send_cq, VCX_CQE_SENT);
}

static void renew(Fixture *f)
{
    f->pair = pair_new(&f->v, (QpOptions) { .rnr_retry = RETRY_FOREVER });
    f->pinned = region_new(f->v.adapter, SIZE, ALL_RIGHTS);
    f->paged = region_new(f->v.adapter, SIZE, ALL_RIGHTS);
    f->present = QEMU_ALIGN_DOWN(-f->paged.start % VCX_PAGE_SIZE, QP_MTU);
    map_pages(f, 1);
}

static void set_up(Fixture *f, Adapter *a, unsigned log_eq_size)
{
    f->v = verbs_open(a);
    f->faults = eq_new(a, log_eq_size, 2, BIT_ULL(VCX_EVENT_PAGE_FAULT));
    f->umr = qp_new(&f->v, (QpOptions) { MLX5_QPC_ST_REG_UMR });
    qp_connect(&f->umr, own_gids[GID_IPV4], 0);
    renew(f);
}

static uint32_t expect_memory_fault(Fixture *f, VcxEqe eqe)
{
    uint64_t second_page = QEMU_ALIGN_UP(f->paged.start, VCX_PAGE_SIZE);

    g_assert_cmpuint(eqe.subtype, ==, VCX_PAGE_FAULT_MEMORY);
    g_assert_cmphex(eqe.memory_fault.flags, ==, VCX_MEMORY_FAULT_LAST);
    g_assert_cmphex(be32_to_cpu(eqe.memory_fault.key), ==, f->paged.key);
    g_assert_cmphex(be64_to_cpu(eqe.memory_fault.address), ==, second_page);
    g_assert_cmpuint(be32_to_cpu(eqe.memory_fault.length), ==, VCX_PAGE_SIZE);
    g_assert_cmpuint(be16_to_cpu(eqe.memory_fault.pages_after), ==,
                     f->paged.pages.count - 2);
    f->token_high = be16_to_cpu(eqe.memory_fault.token_high);
    return be32_to_cpu(eqe.memory_fault.token);
}

/* Returns the token. */
static uint32_t expect_fault(Fixture *f, VcxPageFaultType type, const Qp *qp)
{
    VcxEqe eqe = eq_expect(&f->faults, VCX_EVENT_PAGE_FAULT);
    uint32_t word = be32_to_cpu(eqe.wqe_fault.type_queue);
    uint32_t done = be32_to_cpu(eqe.wqe_fault.bytes_committed);

    if (f->v.adapter->pages_by_memory) {
        return expect_memory_fault(f, eqe);
    }
    g_assert_cmpuint(FIELD_EX32(word, VCX_PAGE_FAULT, TYPE), ==, type);
    if (type >= VCX_PAGE_FAULT_REMOTE_READ) {
        g_assert_cmpuint(eqe.subtype, ==, VCX_PAGE_FAULT_RDMA);
        g_assert_cmphex(be32_to_cpu(eqe.rdma_fault.key), ==, f->paged.key);
        g_assert_cmphex(be64_to_cpu(eqe.rdma_fault.address) + done, ==,
                        f->paged.start + f->present);
        g_assert_cmpuint(be32_to_cpu(eqe.rdma_fault.length) - done, ==,
                         SIZE - f->present);
        return word & VCX_MASK_24;
    }
    g_assert_cmpuint(eqe.subtype, ==, VCX_PAGE_FAULT_WQE);
    g_assert_cmphex(word & VCX_MASK_24, ==, qp->number);
    g_assert_cmpuint(done, ==, f->present);
    return be32_to_cpu(eqe.wqe_fault.token);
}

static void resume(Fixture *f, uint32_t token, bool error)
{
    Adapter *a = f->v.adapter;

    begin_resume(a, token, error);
    if (a->pages_by_memory) {
        CMD_SET(a, page_fault_resume,
                page_fault_info.mem_page_fault_info.fault_token_47_32,
                f->token_high);
    }
    cmd_run(a);
    step_clock(a, QP_RNR_NS);
}

/* Starts a transfer that needs the paged region in the way that @type says. */
static uint32_t provoke(Fixture *f, VcxPageFaultType type)
{
    bool is_local = type == VCX_PAGE_FAULT_GATHER ||
                    type == VCX_PAGE_FAULT_RESPONSE;
    bool reads = type == VCX_PAGE_FAULT_RESPONSE ||
                 type == VCX_PAGE_FAULT_REMOTE_READ;
    const Region *remote = is_local ? &f->pinned : &f->paged;

    if (type == VCX_PAGE_FAULT_RECEIVE) {
        post_recv(&f->pair.far, &f->paged, SIZE);
        post_send(&f->pair.near, &f->pinned, SIZE);
    } else {
        post_rdma(&f->pair.near, reads ? VCX_WQE_READ : VCX_WQE_WRITE,
                  is_local ? &f->paged : &f->pinned, remote->key, remote->start,
                  SIZE);
    }
    return expect_fault(f, type, is_local ? &f->pair.near : &f->pair.far);
}

static void expect_done(Fixture *f)
{
    cq_expect(&f->pair.near.send_cq, VCX_CQE_SENT);
    assert_same_bytes(&f->pinned, 0, &f->paged, 0, SIZE);
}

static const struct {
    VcxPageFaultType type;
    VcxSyndrome syndrome;
} kinds[] = {
    { VCX_PAGE_FAULT_GATHER, VCX_SYNDROME_LOCAL_PROTECTION },
    { VCX_PAGE_FAULT_RESPONSE, VCX_SYNDROME_LOCAL_PROTECTION },
    { VCX_PAGE_FAULT_RECEIVE, VCX_SYNDROME_REMOTE_OPERATION },
    { VCX_PAGE_FAULT_REMOTE_READ, VCX_SYNDROME_REMOTE_ACCESS },
    { VCX_PAGE_FAULT_REMOTE_WRITE, VCX_SYNDROME_REMOTE_ACCESS },
};

static void test_resolved(Adapter *a)
{
    Fixture f;
    Pair other;

    set_up(&f, a, 4);
    other = pair_new(&f.v, (QpOptions) { });
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        uint32_t token = provoke(&f, kinds[i].type);

        /* No time-out ends the wait, it is reported once, and others go on. */
        for (int lap = 0; lap < 2 * QP_RETRIES; lap++) {
            step_clock(a, 300 * SCALE_MS);
        }
        cq_expect_none(&f.pair.near.send_cq);
        eq_expect_none(&f.faults);
        post_rdma(&other.near, VCX_WQE_WRITE, &f.pinned, f.pinned.key,
                  f.pinned.start, 1);
        cq_expect(&other.near.send_cq, VCX_CQE_SENT);

        /* The page may still be absent after the driver's answer. */
        resume(&f, token, false);
        token = expect_fault(&f, kinds[i].type,
                             kinds[i].type == VCX_PAGE_FAULT_RECEIVE ?
                             &f.pair.far : &f.pair.near);
        map_pages(&f, LIST_SIZE);
        resume(&f, token, false);
        expect_done(&f);
        renew(&f);
    }
}

static void test_unresolved(Adapter *a)
{
    Fixture f;

    set_up(&f, a, 4);
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        uint32_t token = provoke(&f, kinds[i].type);

        /* The answer counts, whatever has become of the page. */
        map_pages(&f, LIST_SIZE);
        step_clock(a, QP_RNR_NS);
        cq_expect_none(&f.pair.near.send_cq);
        resume(&f, token, true);
        cq_expect_error(&f.pair.near.send_cq, VCX_CQE_SEND_ERROR,
                        kinds[i].syndrome);
        expect_log(a, "page at 0x*, and the page fault was not resolved");
        renew(&f);
    }
}

static void test_late_answer(Adapter *a)
{
    uint32_t stale, token;
    Fixture f;

    set_up(&f, a, 4);
    stale = provoke(&f, VCX_PAGE_FAULT_GATHER);
    resume(&f, stale, false);
    token = expect_fault(&f, VCX_PAGE_FAULT_GATHER, &f.pair.near);
    resume(&f, stale, true);
    cq_expect_none(&f.pair.near.send_cq);

    CMD_BEGIN_FOR(a, DESTROY_QP, destroy_qp, f.pair.near.number);
    cmd_run(a);
    resume(&f, token, false);
}

/* The EQ has room for one event. */
static void test_crowded(Adapter *a)
{
    Fixture f;
    Pair second;
    VcxEqe eqe;

    set_up(&f, a, 0);
    second = pair_new(&f.v, (QpOptions) { });
    post_send(&f.pair.near, &f.paged, SIZE);
    post_recv(&f.pair.far, &f.pinned, SIZE);
    post_rdma(&second.near, VCX_WQE_READ, &f.paged, f.pinned.key,
              f.pinned.start, SIZE);
    step_clock(a, 10 * SCALE_MS);

    g_assert_true(eq_poll(&f.faults, &eqe));
    eq_update(&f.faults, false);
    step_clock(a, SCALE_MS);
    expect_fault(&f, VCX_PAGE_FAULT_RESPONSE, &second.near);
}

static void test_rules(Adapter *a)
{
    uint32_t token;
    Fixture f;

    set_up(&f, a, 4);
    add_fault(a->qts, "page,delay=1s,count=1");
    add_fault(a->qts, "page");
    token = provoke(&f, VCX_PAGE_FAULT_GATHER);
    map_pages(&f, LIST_SIZE);
    resume(&f, token, false);
    cq_expect_none(&f.pair.near.send_cq);
    expect_member(a, "qps", 1, "paging", "true");
    step_clock(a, NANOSECONDS_PER_SECOND);
    expect_done(&f);

    /* Taking the pages away works at once. */
    map_pages(&f, 1);
    token = provoke(&f, VCX_PAGE_FAULT_GATHER);
    map_pages(&f, LIST_SIZE);
    resume(&f, token, false);
    cq_expect_error(&f.pair.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_LOCAL_PROTECTION);
    expect_log(a, "was not resolved");
}

static int64_t table_memory(Adapter *a, uint32_t key)
{
    g_autoptr(QDict) mkey = mkey_query(a, key);

    return qdict_get_int(mkey, "memory");
}

static void test_sparse_root(Adapter *a)
{
    enum { SHIFT = 30, FAR = 1 << 16 };
    VcxKlm slots[VCX_WQE_BLOCK / sizeof(VcxKlm)];
    uint32_t root, token;
    uint8_t *mkc;
    Fixture f;

    set_up(&f, a, 4);
    CMD_BEGIN(a, QUERY_SPECIAL_CONTEXTS, query_special_contexts);
    cmd_run(a);
    for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
        slots[i] = (VcxKlm) {
            cpu_to_be32(GiB),
            cpu_to_be32(CMD_GET(a, query_special_contexts, null_mkey)),
        };
    }
    mkc = mkey_begin(a, VCX_MKEY_MODE_KSM, ALL_RIGHTS, 0, 0, 2 * FAR);
    IFC_SET(mkc, mkc, length64, 1);
    IFC_SET(mkc, mkc, log_page_size, SHIFT);
    root = mkey_finish(a);
    load(&f, root, FAR, slots);
    g_assert_cmpint(table_memory(a, root), ==, 0);

    post_rdma(&f.pair.near, VCX_WQE_WRITE, &f.pinned, root,
              (uint64_t)FAR << SHIFT, SIZE);
    token = be32_to_cpu(eq_expect(&f.faults, VCX_EVENT_PAGE_FAULT)
                        .rdma_fault.type_token) & VCX_MASK_24;
    slots[0].key = cpu_to_be32(f.paged.key);
    slots[0].address = cpu_to_be64(f.paged.start);
    load(&f, root, FAR, slots);
    map_pages(&f, LIST_SIZE);
    resume(&f, token, false);
    expect_done(&f);
    g_assert_cmpint(table_memory(a, root), <, 8 * KiB);

    slots[0] = slots[1];
    load(&f, root, FAR, slots);
    g_assert_cmpint(table_memory(a, root), <, 4 * KiB);
}

static void test_atomic_that_is_not_offered(Adapter *a)
{
    VcxAtomicSeg seg = { };
    Wqe wqe = wqe_new(VCX_WQE_FETCH_ADD, 0);
    Fixture f;

    set_up(&f, a, 4);
    wqe_add_remote(&wqe, f.paged.key, f.paged.start + VCX_PAGE_SIZE);
    wqe_add(&wqe, &seg, sizeof(seg));
    wqe_add_data(&wqe, f.pinned.key, f.pinned.start, sizeof(uint64_t));
    sq_post(&f.pair.near.sq, wqe);
    cq_expect_error(&f.pair.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_REMOTE_ACCESS);
    expect_log(a, "has no writable page");
    eq_expect_none(&f.faults);
}

static void test_short_token(Adapter *a)
{
    Fixture f;

    set_up(&f, a, 4);
    begin_resume(a, provoke(&f, VCX_PAGE_FAULT_GATHER), false);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "fault_token_47_32");
}

/* An event would name the null key, and the driver could not tell whose. */
static void test_null_key_does_not_fault(Adapter *a)
{
    uint32_t root;
    Fixture f;

    set_up(&f, a, 4);
    IFC_SET(mkc, mkey_begin(a, VCX_MKEY_MODE_KSM, ALL_RIGHTS, 0, GiB, 4),
            log_page_size, 30);
    root = mkey_finish(a);
    post_rdma(&f.pair.near, VCX_WQE_WRITE, &f.pinned, root, 0, 1);
    cq_expect_error(&f.pair.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_REMOTE_ACCESS);
    expect_log(a, "has the null key");
    eq_expect_none(&f.faults);
}

static void by_memory(const void *test)
{
    Adapter a;

    adapter_start(&a, "profile=cx7", false);
    a.pages_by_memory = true;
    adapter_bring_up(&a);
    ((AdapterTest *)test)(&a);
    adapter_stop(&a);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("paging/resolved", test_resolved, NULL);
    add_adapter_test("paging/unresolved", test_unresolved, NULL);
    add_adapter_test("paging/late-answer", test_late_answer, NULL);
    add_adapter_test("paging/crowded", test_crowded, NULL);
    add_adapter_test("paging/rules", test_rules, NULL);
    add_adapter_test("paging/sparse-root", test_sparse_root, NULL);
    add_adapter_test("paging/no-atomics", test_atomic_that_is_not_offered,
                     "odp-atomics=off");
    /* Until the driver chooses the other, a newer card has the old scheme. */
    add_adapter_test("paging/memory/not-chosen", test_resolved, "profile=cx7");
    qtest_add_data_func("paging/memory/resolved", test_resolved, by_memory);
    qtest_add_data_func("paging/memory/unresolved", test_unresolved, by_memory);
    qtest_add_data_func("paging/memory/late", test_late_answer, by_memory);
    qtest_add_data_func("paging/memory/token", test_short_token, by_memory);
    qtest_add_data_func("paging/memory/null-key", test_null_key_does_not_fault,
                        by_memory);
    return g_test_run();
}
