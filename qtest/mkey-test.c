/*
 * vcx: memory keys and UMR
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/verbs.h"

#define SIZE 20000

#define MASK_RIGHTS \
    (VCX_UMR_MASK_LOCAL_READ | VCX_UMR_MASK_LOCAL_WRITE | \
     VCX_UMR_MASK_REMOTE_READ | VCX_UMR_MASK_REMOTE_WRITE | VCX_UMR_MASK_ATOMIC)
#define MASK_ENABLE \
    (MASK_RIGHTS | VCX_UMR_MASK_FREE | VCX_UMR_MASK_KEY | VCX_UMR_MASK_PD | \
     VCX_UMR_MASK_START | VCX_UMR_MASK_LENGTH | VCX_UMR_MASK_PAGE_SIZE)

typedef struct Fixture {
    Adapter *a;
    Verbs v;
    Qp umr;
    Region source;
} Fixture;

static void set_up(Fixture *f, Adapter *a)
{
    f->a = a;
    f->v = verbs_open(a);
    f->umr = qp_new(&f->v, (QpOptions) { MLX5_QPC_ST_REG_UMR });
    qp_connect(&f->umr, own_gids[GID_IPV4], 0);
    f->source = region_new(a, SIZE, LOCAL_READ);
}

/* Writes the source through @key; @why is the reason for a refusal. */
static void write_through(Fixture *f, uint32_t key, uint64_t addr, size_t len,
                          const char *why)
{
    Pair pair = pair_new(&f->v, (QpOptions) { });

    post_rdma(&pair.near, VCX_WQE_WRITE, &f->source, key, addr, len);
    if (why) {
        cq_expect_error(&pair.near.send_cq, VCX_CQE_SEND_ERROR,
                        VCX_SYNDROME_REMOTE_ACCESS);
        expect_log(f->a, why);
    } else {
        cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
    }
}

static void expect_writable(Fixture *f, const Region *region)
{
    write_through(f, region->key, region->start, region->length, NULL);
    assert_same_bytes(&f->source, 0, region, 0, region->length);
}

static void expect_levels(Adapter *a, uint32_t key, int hops, int table_shift,
                          int page_shift)
{
    g_autoptr(QDict) info = mkey_query(a, key);

    g_assert_cmpint(qdict_get_int(info, "pbl-hop-num"), ==, hops);
    g_assert_cmpint(qdict_get_int(info, "ba-pg-shift"), ==, table_shift);
    g_assert_cmpint(qdict_get_int(info, "buf-pg-shift"), ==, page_shift);
}

static void test_pa(Adapter *a)
{
    Region region = { pages_new(a, 16, 0, SIZE), .length = SIZE };
    Fixture f;

    set_up(&f, a);
    region.start = region.pages.addresses[0];
    mkey_begin(a, VCX_MKEY_MODE_PA, ALL_RIGHTS, region.start, SIZE, 0);
    region.key = mkey_finish(a);
    expect_writable(&f, &region);
    write_through(&f, region.key, region.start + 1, SIZE, "1 byte past it");
    expect_levels(a, region.key, 0, 0, 0);
}

static void test_mtt(Adapter *a)
{
    Fixture f;

    set_up(&f, a);
    for (unsigned shift = VCX_PAGE_SHIFT; shift <= 21; shift += 3) {
        Region region = region_alloc(a, SIZE, shift);
        uint8_t *mkc = mkey_begin(a, VCX_MKEY_MODE_MTT, ALL_RIGHTS,
                                  region.start, SIZE, 16);

        IFC_SET(mkc, mkc, log_page_size, shift);
        pages_append(&region.pages);
        region.key = mkey_finish(a);
        expect_writable(&f, &region);
        expect_levels(a, region.key, 1, 8, shift);
    }
}

static void test_page_permissions(Adapter *a)
{
    Region region = region_alloc(a, SIZE, VCX_PAGE_SHIFT);
    Pages listed = region.pages;
    Fixture f;

    set_up(&f, a);
    listed.addresses[0] |= VCX_MTT_READ | VCX_MTT_WRITE;
    listed.addresses[1] |= VCX_MTT_READ;
    mkey_begin(a, VCX_MKEY_MODE_MTT, ALL_RIGHTS, region.start, SIZE, 4);
    CMD_SET(a, create_mkey, pg_access, 1);
    pages_append(&listed);
    region.key = mkey_finish(a);
    write_through(&f, region.key, region.start, 200, NULL);
    write_through(&f, region.key, region.start, 201, "no writable page");
}

static void test_klm(Adapter *a)
{
    Region first = region_new(a, SIZE, LOCAL_WRITE);
    Region second = region_new(a, SIZE, LOCAL_WRITE);
    Region read_only = region_new(a, SIZE, LOCAL_READ);
    uint32_t key;
    Fixture f;

    set_up(&f, a);
    mkey_begin(a, VCX_MKEY_MODE_KLM, REMOTE_WRITE, 0x1000, SIZE, 8);
    append_klm(a, second.key, second.start + 7, 5001);
    append_klm(a, 0, 0, 0);
    append_klm(a, first.key, first.start, 1);
    append_klm(a, first.key, first.start + 100, 3000);
    append_klm(a, read_only.key, read_only.start, 10);
    key = mkey_finish(a);

    write_through(&f, key, 0x1000, 8002, NULL);
    assert_same_bytes(&f.source, 0, &second, 7, 5001);
    assert_same_bytes(&f.source, 5001, &first, 0, 1);
    assert_same_bytes(&f.source, 5002, &first, 100, 3000);
    write_through(&f, key, 0x1000 + 8002, 1, "does not grant local-write");
    write_through(&f, key, 0x1000 + 8012, 1, "has no piece");

    mkey_begin(a, VCX_MKEY_MODE_KLM, REMOTE_WRITE, 0, 8, 4);
    append_klm(a, a->dma_key, 0, 8);
    expect_levels(a, mkey_finish(a), 1, 6, 0);
}

static void test_ksm(Adapter *a)
{
    enum { SHIFT = 13, PIECE = 1 << SHIFT };
    Region low = region_new(a, PIECE, LOCAL_WRITE);
    Region high = region_new(a, PIECE, LOCAL_WRITE);
    uint8_t *mkc;
    uint32_t key;
    Fixture f;

    set_up(&f, a);
    mkc = mkey_begin(a, VCX_MKEY_MODE_KSM, REMOTE_WRITE, 0, 0, 1 << 26);
    IFC_SET(mkc, mkc, length64, 1);
    IFC_SET(mkc, mkc, log_page_size, SHIFT);
    append_klm(a, low.key, low.start, 0);
    append_klm(a, high.key, high.start, 0);
    key = mkey_finish(a);

    write_through(&f, key, PIECE - 100, 300, NULL);
    assert_same_bytes(&f.source, 0, &low, PIECE - 100, 100);
    assert_same_bytes(&f.source, 100, &high, 0, 200);
    write_through(&f, key, 2 * PIECE, 1, "has the null key");
    write_through(&f, key, BIT_ULL(60), 1, "does not reach");
    expect_levels(a, key, 2, 5, VCX_PAGE_SHIFT);
}

/* Makes a key that has the blocks of @inner in reverse order. */
static Region reversed(Adapter *a, const Region *inner, size_t block)
{
    Region outer = { .start = block, .length = SIZE };

    mkey_begin(a, VCX_MKEY_MODE_KLM, ALL_RIGHTS, outer.start, SIZE,
               SIZE / block);
    for (size_t end = SIZE; end; end -= block) {
        append_klm(a, inner->key, inner->start + end - block, block);
    }
    outer.key = mkey_finish(a);
    return outer;
}

/* Within one packet, pieces end at each level, and at several at once. */
static void test_nested(Adapter *a)
{
    static const size_t blocks[] = { 2500, 50, 160, 4000 };
    Region memory = region_new(a, SIZE, ALL_RIGHTS);
    Region copy = region_new(a, SIZE, ALL_RIGHTS);
    Region top = memory;
    uint8_t sent[SIZE], placed[SIZE];
    Fixture f;
    Pair pair;

    set_up(&f, a);
    for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
        top = reversed(a, &top, blocks[i]);
    }
    write_through(&f, top.key, top.start, SIZE, NULL);
    pages_read(&f.source.pages, 0, sent, SIZE);
    pages_read(&memory.pages, 0, placed, SIZE);
    for (size_t from = 0; from < SIZE; from++) {
        size_t to = from;

        for (int i = ARRAY_SIZE(blocks) - 1; i >= 0; i--) {
            to = SIZE - QEMU_ALIGN_UP(to + 1, blocks[i]) + to % blocks[i];
        }
        g_assert_cmphex(placed[to], ==, sent[from]);
    }

    pair = pair_new(&f.v, (QpOptions) { });
    post_rdma(&pair.near, VCX_WQE_WRITE, &top, copy.key, copy.start, SIZE);
    cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
    assert_same_bytes(&f.source, 0, &copy, 0, SIZE);
}

static void test_cycle(Adapter *a)
{
    uint32_t key;
    Fixture f;

    set_up(&f, a);
    /* Indexes are handed out in turn, so a key can name itself. */
    key = f.source.key + BIT(R_VCX_KEY_INDEX_SHIFT);
    mkey_begin(a, VCX_MKEY_MODE_KLM, ALL_RIGHTS, 0, 64, 4);
    append_klm(a, key, 0, 64);
    g_assert_cmphex(mkey_finish(a), ==, key);
    write_through(&f, key, 0, 8, "more than 4 indirect keys");
    expect_levels(a, key, 5, 6, 0);
}

static void test_query_and_destroy(Adapter *a)
{
    Region region = region_new(a, SIZE, LOCAL_READ | REMOTE_WRITE);
    uint32_t index = FIELD_EX32(region.key, VCX_KEY, INDEX);
    const uint8_t *mkc = IFC_ADDR(query_mkey_out, a->out,
                                  memory_key_mkey_entry);
    Fixture f;

    set_up(&f, a);
    CMD_BEGIN_FOR(a, QUERY_MKEY, query_mkey, index);
    cmd_run(a);
    g_assert_cmphex(IFC_GET(mkc, mkc, start_addr), ==, region.start);
    g_assert_cmpuint(IFC_GET(mkc, mkc, len), ==, SIZE);
    g_assert_true(IFC_GET(mkc, mkc, rw));
    g_assert_false(IFC_GET(mkc, mkc, rr));
    g_assert_cmphex(ldq_be_p(IFC_ADDR(query_mkey_out, a->out,
                                      bsf1_klm1_pas_mtt2_3)) & -VCX_PAGE_SIZE,
                    ==, region.pages.addresses[2]);

    CMD_BEGIN_FOR(a, DESTROY_MKEY, destroy_mkey, index);
    cmd_run(a);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE, "there is no key index");
    g_assert_null(mkey_query(a, region.key));
    write_through(&f, region.key, region.start, 1, "does not exist");
}

#define REFUSED_WITH(a, layout, buf, field, value, status, why) do {    \
        mkey_begin(a, VCX_MKEY_MODE_MTT, ALL_RIGHTS, 4096, 4096, 4);    \
        IFC_SET(layout, buf, field, value);                             \
        cmd_refused(a, VCX_STATUS_##status, why);                       \
    } while (0)

static void test_bad_create(Adapter *a)
{
    uint8_t *mkc = CMD_ADDR(a, create_mkey, memory_key_mkey_entry);

    REFUSED_WITH(a, mkc, mkc, pd, 99, BAD_RESOURCE, "no PD");
    REFUSED_WITH(a, mkc, mkc, access_mode_4_2, 2, BAD_PARAMETER, "mode");
    REFUSED_WITH(a, mkc, mkc, log_page_size, 11, BAD_PARAMETER, "page_size");
    REFUSED_WITH(a, mkc, mkc, log_page_size, 32, BAD_PARAMETER, "page_size");
    REFUSED_WITH(a, mkc, mkc, len, UINT64_MAX, BAD_PARAMETER, "wraps");
    REFUSED_WITH(a, mkc, mkc, ma_translation_mode, 1, BAD_PARAMETER,
                 "translation mode");
    REFUSED_WITH(a, mkc, mkc, translations_octword_size, UINT32_MAX,
                 BAD_PARAMETER, "exceed the limit");
    REFUSED_WITH(a, create_mkey_in, a->in, translations_octword_actual_size,
                 UINT32_MAX, BAD_PARAMETER, "longer than the key's capacity");
    REFUSED_WITH(a, create_mkey_in, a->in, translations_octword_actual_size, 1,
                 BAD_INPUT_LENGTH, "longer than the input");
}

typedef struct Umr {
    uint32_t key;
    uint8_t flags;
    uint64_t mask;
    uint8_t mkc[IFC_SIZE(mkc)];
    uint32_t offset;
    uint8_t list[512];
    size_t list_size;
} Umr;

static void post_umr(Qp *qp, const Umr *umr)
{
    Adapter *a = qp->verbs->adapter;
    size_t size = ROUND_UP(umr->list_size, VCX_WQE_BLOCK);
    Wqe wqe = wqe_new(VCX_WQE_UMR, umr->key);
    VcxUmrSeg seg = {
        .flags = umr->flags,
        .octowords = cpu_to_be16(size / VCX_OCTOWORD),
        .offset = cpu_to_be16(umr->offset),
        .offset_high = cpu_to_be32(umr->offset >> 16),
        .mask = cpu_to_be64(umr->mask),
    };

    wqe_add(&wqe, &seg, sizeof(seg));
    wqe_add(&wqe, umr->mkc, sizeof(umr->mkc));
    if (umr->flags & VCX_UMR_INLINE) {
        wqe_add(&wqe, umr->list, size);
    } else if (size) {
        uint64_t addr = guest_zalloc(a, size);

        qtest_memwrite(a->qts, addr, umr->list, size);
        wqe_add_data(&wqe, a->dma_key, addr, size);
    }
    sq_post(&qp->sq, wqe);
}

static void run_umr(Qp *qp, Umr umr)
{
    post_umr(qp, &umr);
    cq_expect(&qp->send_cq, VCX_CQE_SENT);
}

/* Also sees that the key is as it was, and brings the QP back. */
static void refuse_umr(Qp *qp, Umr umr, const char *why)
{
    Adapter *a = qp->verbs->adapter;
    g_autoptr(QList) before = query(a->qts, "query-vcx-mkeys");
    g_autoptr(QList) after = NULL;

    post_umr(qp, &umr);
    cq_expect_error(&qp->send_cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_BIND);
    expect_log(a, why);
    after = query(a->qts, "query-vcx-mkeys");
    g_assert_true(qobject_is_equal(QOBJECT(before), QOBJECT(after)));

    sq_post(&qp->sq, wqe_new(VCX_WQE_NOP, 0));
    cq_expect_error(&qp->send_cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_FLUSHED);
    qp_reset(qp);
    qp_connect(qp, own_gids[GID_IPV4], qp->number);
}

/* A key as a cache holds it: free, and in a PD of the kernel's. */
static uint32_t cached_key(Adapter *a, uint32_t octowords)
{
    uint32_t pd = alloc_pd(a);
    uint8_t *mkc = mkey_begin(a, VCX_MKEY_MODE_MTT, 0, 0, 0, octowords);

    IFC_SET(mkc, mkc, free, 1);
    IFC_SET(mkc, mkc, pd, pd);
    return mkey_finish(a);
}

static void list_pages(Umr *umr, const Pages *pages, unsigned first,
                       unsigned end)
{
    umr->list_size = (end - first) * sizeof(uint64_t);
    for (unsigned i = first; i < end; i++) {
        stq_be_p(umr->list + (i - first) * sizeof(uint64_t),
                 pages->addresses[i] | VCX_MTT_READ | VCX_MTT_WRITE);
    }
}

/* Describes the UMR that gives @key, with a new low byte, to @region. */
static Umr enabling(Adapter *a, uint32_t key, Region *region)
{
    Umr umr = { key, VCX_UMR_MUST_BE_FREE, MASK_ENABLE };

    region->key = key + 1;
    mkc_set_rights(umr.mkc, ALL_RIGHTS);
    IFC_SET(mkc, umr.mkc, mkey_7_0, region->key);
    IFC_SET(mkc, umr.mkc, pd, a->pd);
    IFC_SET(mkc, umr.mkc, start_addr, region->start);
    IFC_SET(mkc, umr.mkc, len, region->length);
    IFC_SET(mkc, umr.mkc, log_page_size, region->pages.shift);
    list_pages(&umr, &region->pages, 0, region->pages.count);
    return umr;
}

static Umr revoking(uint32_t key)
{
    Umr umr = { key, VCX_UMR_INLINE, VCX_UMR_MASK_FREE };

    IFC_SET(mkc, umr.mkc, free, 1);
    return umr;
}

static void test_umr_life_cycle(Adapter *a)
{
    uint32_t key;
    Fixture f;

    set_up(&f, a);
    /* Three octowords, though a list is padded to four. */
    key = cached_key(a, 3);
    write_through(&f, key, 0, 1, "is free");

    for (int round = 0; round < 2; round++) {
        Region region = region_alloc(a, SIZE, VCX_PAGE_SHIFT + 4 * round);
        Umr umr = enabling(a, key, &region);

        umr.flags |= round ? VCX_UMR_INLINE : 0;
        run_umr(&f.umr, umr);
        expect_writable(&f, &region);
        write_through(&f, key, region.start, 1, "is stale");

        key = region.key;
        run_umr(&f.umr, revoking(key));
        write_through(&f, key, region.start, 1, "is free");
    }
    g_assert_cmpuint(command_count(a->qts, "UMR", "count"), ==, 4);
}

static void test_umr_is_dumped(Adapter *a)
{
    Region region = region_alloc(a, SIZE, VCX_PAGE_SHIFT);
    g_autofree char *pattern = NULL;
    uint32_t key;
    Fixture f;

    set_up(&f, a);
    g_free(qtest_hmp(a->qts, "trace-event vcx_dump_* on"));
    key = cached_key(a, 3);
    run_umr(&f.umr, enabling(a, key, &region));
    g_free(qtest_hmp(a->qts, "trace-event vcx_dump_* off"));

    pattern = g_strdup_printf(
        "vcx_dump_command CREATE_MKEY size * in %04x* out *%06x*"
        "vcx_dump_umr QP * WQE *%06x*vcx_dump_umr_list size 64 list ",
        MLX5_CMD_OP_CREATE_MKEY, FIELD_EX32(key, VCX_KEY, INDEX),
        FIELD_EX32(key, VCX_KEY, INDEX));
    expect_trace(a, pattern);
}

static void test_umr_mask(Adapter *a)
{
    Region region = region_new(a, SIZE, ALL_RIGHTS);
    Umr umr = { region.key, VCX_UMR_MUST_BE_LIVE };
    g_autoptr(QDict) before = mkey_query(a, region.key);
    g_autoptr(QDict) after = NULL;
    Fixture f;

    set_up(&f, a);
    /* All that is outside the mask may be garbage. */
    memset(umr.mkc, 0xff, sizeof(umr.mkc));
    IFC_SET(mkc, umr.mkc, len, 100);
    IFC_SET(mkc, umr.mkc, length64, 0);
    umr.mask = VCX_UMR_MASK_LENGTH | VCX_UMR_MASK_RELAXED_READ;
    run_umr(&f.umr, umr);

    qdict_put_int(before, "length", 100);
    qdict_put_bool(before, "relaxed-read", true);
    after = mkey_query(a, region.key);
    g_assert_true(qobject_is_equal(QOBJECT(before), QOBJECT(after)));
    write_through(&f, region.key, region.start, 100, NULL);

    run_umr(&f.umr, (Umr) { region.key, 0, VCX_UMR_MASK_REMOTE_WRITE });
    write_through(&f, region.key, region.start, 1, "not grant remote-write");
}

/* Loads a list in two parts, beyond what 16 bits of offset can reach. */
static void test_umr_offsets(Adapter *a)
{
    enum { OFFSET = 0x30000, PART = 8, LENGTH = 12 * VCX_PAGE_SIZE };
    uint64_t skipped = 2ULL * OFFSET * VCX_PAGE_SIZE;
    Region region = region_alloc(a, LENGTH, VCX_PAGE_SHIFT);
    Umr first, last;
    Fixture f;

    set_up(&f, a);
    f.source = region_new(a, LENGTH, LOCAL_READ);
    last = enabling(a, cached_key(a, OFFSET + PART), &region);
    IFC_SET(mkc, last.mkc, start_addr, region.start - skipped);
    IFC_SET(mkc, last.mkc, len, skipped + LENGTH);
    last.flags |= VCX_UMR_OFFSET;

    first = (Umr) { last.key, last.flags, .offset = OFFSET };
    list_pages(&first, &region.pages, 0, PART);
    run_umr(&f.umr, first);

    list_pages(&last, &region.pages, PART, region.pages.count);
    last.offset = OFFSET + PART / 2 + 1;
    refuse_umr(&f.umr, last, "do not fit");
    last.offset--;
    run_umr(&f.umr, last);
    expect_writable(&f, &region);
    write_through(&f, region.key, region.start - skipped, 1, "no writable");
}

static void test_umr_checks(Adapter *a)
{
    Region live = region_new(a, SIZE, ALL_RIGHTS);
    Region region = region_alloc(a, SIZE, VCX_PAGE_SHIFT);
    uint32_t key = cached_key(a, 4);
    Fixture f;
    Umr umr;

    set_up(&f, a);
    refuse_umr(&f.umr, enabling(a, live.key, &region), "is not free");
    refuse_umr(&f.umr, (Umr) { key, VCX_UMR_MUST_BE_LIVE }, "is free");
    refuse_umr(&f.umr, revoking(a->dma_key), "does not allow UMR");
    refuse_umr(&f.umr, revoking(0xffff00), "does not exist");
    refuse_umr(&f.umr, (Umr) { key, 0, BIT(11) }, "bit 11 of the mask");

    umr = enabling(a, key, &region);
    IFC_SET(mkc, umr.mkc, log_page_size, 5);
    refuse_umr(&f.umr, umr, "log_page_size 5");
    g_assert_cmpuint(command_count(a->qts, "UMR", "failed"), ==, 6);

    post_send(&f.umr, &live, 1);
    cq_expect_error(&f.umr.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_LOCAL_OPERATION);
    expect_log(a, "not valid on this QP");
}

static void test_umr_locked_fields(Adapter *a)
{
    static const uint64_t locked[] = {
        VCX_UMR_MASK_ATOMIC, VCX_UMR_MASK_PAGE_SIZE, VCX_UMR_MASK_RELAXED_READ,
        VCX_UMR_MASK_RELAXED_WRITE,
    };
    uint32_t key = cached_key(a, 1 << 20);
    Umr umr = { key, VCX_UMR_OFFSET, .offset = 0x10000, .list_size = 8 };
    Fixture f;

    set_up(&f, a);
    for (size_t i = 0; i < ARRAY_SIZE(locked); i++) {
        refuse_umr(&f.umr, (Umr) { key, 0, locked[i] }, "may not be changed");
    }
    refuse_umr(&f.umr, umr, "more than 16 bits");
    umr.offset--;
    run_umr(&f.umr, umr);
}

static void test_umr_on_ordinary_qp(Adapter *a)
{
    Region region = region_new(a, SIZE, ALL_RIGHTS);
    Fixture f;
    Pair kernel, user;

    set_up(&f, a);
    kernel = pair_new(&f.v, (QpOptions) { });
    user = pair_new(&f.v, (QpOptions) { .unprivileged = true });
    refuse_umr(&kernel.near, revoking(cached_key(a, 4)), "in another PD");
    refuse_umr(&kernel.near, (Umr) { region.key, 0, VCX_UMR_MASK_PD },
               "bit 7 of the mask");
    refuse_umr(&user.near, revoking(region.key), "only the kernel's QPs");
    run_umr(&kernel.near, revoking(region.key));
}

static void test_local_invalidation(Adapter *a)
{
    Umr checked;
    uint32_t key;
    Fixture f;
    Qp qp;

    set_up(&f, a);
    qp = pair_new(&f.v, (QpOptions) { }).near;
    key = region_new(a, SIZE, ALL_RIGHTS).key;
    refuse_umr(&qp, revoking(key ^ 1), "different low byte");
    run_umr(&qp, revoking(key));
    run_umr(&qp, revoking(key));

    /* This is also how libmlx5 binds a window of type 2 to no bytes. */
    checked = revoking(key);
    checked.flags |= VCX_UMR_CHECK_QPN;
    refuse_umr(&qp, checked, "is free");
}

/* Binds a window to the far QP, whose peer then uses and invalidates it. */
static void test_window(Adapter *a)
{
    Region region = region_new(a, SIZE, LOCAL_WRITE);
    VcxKlm klm = {
        cpu_to_be32(500), cpu_to_be32(region.key), cpu_to_be64(region.start)
    };
    Umr bind = {
        .flags = VCX_UMR_INLINE | VCX_UMR_MUST_BE_FREE,
        .mask = VCX_UMR_MASK_FREE | VCX_UMR_MASK_QPN | VCX_UMR_MASK_LENGTH,
        .list_size = sizeof(klm),
    };
    uint8_t *mkc;
    Fixture f;
    Pair pair;

    set_up(&f, a);
    pair = pair_new(&f.v, (QpOptions) { .unprivileged = true });
    mkc = mkey_begin(a, VCX_MKEY_MODE_KLM, REMOTE_WRITE, 0, 0, 4);
    IFC_SET(mkc, mkc, free, 1);
    IFC_SET(mkc, mkc, en_rinval, 1);
    bind.key = mkey_finish(a);
    IFC_SET(mkc, bind.mkc, qpn, pair.far.number);
    IFC_SET(mkc, bind.mkc, len, 500);
    memcpy(bind.list, &klm, sizeof(klm));
    run_umr(&pair.far, bind);

    write_through(&f, bind.key, 0, 500, "is bound to QP");
    post_rdma(&pair.near, VCX_WQE_WRITE, &f.source, bind.key, 0, 500);
    cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
    assert_same_bytes(&f.source, 0, &region, 0, 500);

    post_recv(&pair.far, &region, 1);
    sq_post(&pair.near.sq, wqe_new(VCX_WQE_SEND_INVALIDATE, bind.key));
    g_assert_cmphex(be32_to_cpu(cq_expect(&pair.far.recv_cq,
                                VCX_CQE_RECEIVED_INVALIDATE).immediate),
                    ==, bind.key);
    write_through(&f, bind.key, 0, 1, "is free");
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("mkey/pa", test_pa, NULL);
    add_adapter_test("mkey/mtt", test_mtt, NULL);
    add_adapter_test("mkey/page-permissions", test_page_permissions, NULL);
    add_adapter_test("mkey/klm", test_klm, NULL);
    add_adapter_test("mkey/ksm", test_ksm, NULL);
    add_adapter_test("mkey/nested", test_nested, NULL);
    add_adapter_test("mkey/cycle", test_cycle, NULL);
    add_adapter_test("mkey/query-and-destroy", test_query_and_destroy, NULL);
    add_adapter_test("mkey/bad-create", test_bad_create, NULL);
    add_adapter_test("umr/life-cycle", test_umr_life_cycle, NULL);
    add_adapter_test("umr/is-dumped", test_umr_is_dumped, NULL);
    add_adapter_test("umr/mask", test_umr_mask, NULL);
    add_adapter_test("umr/offsets", test_umr_offsets, NULL);
    add_adapter_test("umr/checks", test_umr_checks, NULL);
    add_adapter_test("umr/locked-fields", test_umr_locked_fields,
                     "umr-atomic=off,umr-page-size=off,umr-relaxed-read=off,"
                     "umr-relaxed-write=off,umr-extended-offset=off");
    add_adapter_test("umr/ordinary-qp", test_umr_on_ordinary_qp, NULL);
    add_adapter_test("umr/invalidation", test_local_invalidation, NULL);
    add_adapter_test("umr/window", test_window, NULL);
    return g_test_run();
}
