/*
 * QTest testcases for vcx: signature keys and interleaved keys
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/checked.h"
#include "driver/layouts.h"

#define BLOCKS          5
#define DATA_SIZE       (BLOCKS * DIF_BLOCK)
#define PROTECTED_BLOCK (DIF_BLOCK + DIF_FIELD)
#define PROTECTED_SIZE  (BLOCKS * PROTECTED_BLOCK)

typedef struct Fixture {
    Adapter *a;
    Verbs v;
    Pair pair;
    Region plain;
    Region protected;
} Fixture;

static void set_up(Fixture *f, Adapter *a, QpOptions options)
{
    f->a = a;
    f->v = verbs_open(a);
    f->pair = pair_new(&f->v, options);
    f->plain = region_new(a, DATA_SIZE, ALL_RIGHTS);
    f->protected = region_new(a, PROTECTED_SIZE, ALL_RIGHTS);
}

static void run(Fixture *f, Wqe wqe)
{
    sq_post(&f->pair.near.sq, wqe);
    cq_expect(&f->pair.near.send_cq, VCX_CQE_SENT);
}

/* Returns a signature key on @region that has @length bytes on the wire. */
static Region view(Fixture *f, const Region *region, uint32_t length,
                   VcxBsf bsf)
{
    Region signing = { .key = signature_key_new(f->a), .length = length };

    run(f, umr_signing(signing.key, region, bsf));
    return signing;
}

static void protect(Fixture *f)
{
    Region source = view(f, &f->plain, PROTECTED_SIZE, bsf_new(BARE, DIF));

    run(f, rdma_wqe(VCX_WQE_WRITE, &source, &f->protected));
}

static VcxMismatchCqe expect_mismatch(Ring *cq, const Region *key,
                                      uint16_t syndrome, unsigned block)
{
    VcxCqe entry = cq_expect(cq, VCX_CQE_MISMATCH);
    VcxMismatchCqe cqe;

    memcpy(&cqe, &entry, sizeof(cqe));
    g_assert_cmphex(be16_to_cpu(cqe.syndrome), ==, syndrome);
    g_assert_cmphex(be32_to_cpu(cqe.key), ==, key->key);
    g_assert_cmpuint(be64_to_cpu(cqe.offset), ==,
                     (block + 1) * PROTECTED_BLOCK - 1);
    return cqe;
}

/* docs/signatures.md says where the first four values come from. */
static void test_known_fields(Adapter *a)
{
    static const struct {
        Protection wire;
        uint8_t seed;
        size_t size;
        uint64_t field;
    } vectors[] = {
        { DIF, 0, 8, 0x9ec65678f0debc9a },
        { DIF, VCX_DIF_SEED_ONES, 8, 0xec7d5678f0debc9a },
        { CRC32, 0, 4, 0x699aca21 },
        { CRC32C, 0, 4, 0x4207e6b4 },
        { DIF_IP, 0, 8, 0x5a5a5678f0debc9a },
    };
    uint8_t bytes[DIF_BLOCK];
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    pages_write(&f.plain.pages, 0, memset(bytes, 0xa5, DIF_BLOCK), DIF_BLOCK);
    for (size_t i = 0; i < ARRAY_SIZE(vectors); i++) {
        VcxBsf bsf = bsf_new(BARE, vectors[i].wire);
        Region source;

        bsf.wire_dif.seed = vectors[i].seed;
        source = view(&f, &f.plain, DIF_BLOCK + vectors[i].size, bsf);
        run(&f, rdma_wqe(VCX_WQE_WRITE, &source, &f.protected));
        pages_read(&f.protected.pages, DIF_BLOCK, bytes, vectors[i].size);
        g_assert_cmphex(ldn_be_p(bytes, vectors[i].size), ==, vectors[i].field);
    }
}

/* The four ways to add or strip fields agree, wherever packets end. */
static void test_round_trip(Adapter *a)
{
    Region copy = region_new(a, PROTECTED_SIZE, ALL_RIGHTS);
    Region back = region_new(a, DATA_SIZE, ALL_RIGHTS);
    Region key;
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    protect(&f);
    expect_member(a, "mkeys", 5, "signature", "memory none, wire t10dif/512");

    key = view(&f, &back, PROTECTED_SIZE, bsf_new(BARE, DIF));
    run(&f, rdma_wqe(VCX_WQE_READ, &key, &f.protected));
    assert_same_bytes(&f.plain, 0, &back, 0, DATA_SIZE);

    key = view(&f, &copy, DATA_SIZE, bsf_new(DIF, BARE));
    run(&f, rdma_wqe(VCX_WQE_WRITE, &f.plain, &key));
    assert_same_bytes(&f.protected, 0, &copy, 0, PROTECTED_SIZE);

    back = region_new(a, DATA_SIZE, ALL_RIGHTS);
    run(&f, rdma_wqe(VCX_WQE_READ, &back, &key));
    assert_same_bytes(&f.plain, 0, &back, 0, DATA_SIZE);
    cq_expect_none(&f.pair.far.recv_cq);
}

static void test_round_trip_by_packets(Adapter *a)
{
    add_fault(a->qts, "packet=tx,duplicate,every=2");
    test_round_trip(a);
}

/* As the kernel has it: data and fields in buffers of their own. */
static void test_separate_fields(Adapter *a)
{
    Region data = region_new(a, DATA_SIZE, ALL_RIGHTS);
    Region fields = region_new(a, BLOCKS * DIF_FIELD, ALL_RIGHTS);
    Region key = { .key = signature_key_new(a), .length = PROTECTED_SIZE };
    VcxBsf bsf = bsf_new(DIF, DIF);
    uint8_t list[VCX_WQE_BLOCK];
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    protect(&f);
    bsf.form |= R_VCX_BSF_FORM_SAME_BLOCKS_MASK;
    bsf.copy_mask = UINT8_MAX;
    interleave(list, BLOCKS, &data, DIF_BLOCK, &fields, DIF_FIELD);
    run(&f, umr_laying_out(key.key, key.length, list, &bsf));
    run(&f, rdma_wqe(VCX_WQE_READ, &key, &f.protected));
    assert_same_bytes(&f.plain, 0, &data, 0, DATA_SIZE);
    for (int i = 0; i < BLOCKS; i++) {
        assert_same_bytes(&f.protected, i * PROTECTED_BLOCK + DIF_BLOCK,
                          &fields, i * DIF_FIELD, DIF_FIELD);
    }
}

static void test_interleaved(Adapter *a)
{
    enum { CYCLES = 100, FIRST = 20, SECOND = 3, CYCLE = FIRST + SECOND };
    Region second = region_new(a, CYCLES * SECOND, ALL_RIGHTS);
    Region key = { .key = signature_key_new(a), .length = CYCLES * CYCLE };
    uint8_t list[VCX_WQE_BLOCK];
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    interleave(list, CYCLES, &f.plain, FIRST, &second, SECOND);
    run(&f, umr_laying_out(key.key, key.length + 1, list, NULL));
    expect_member(a, "mkeys", 2, "interleaved", "true");
    run(&f, rdma_wqe(VCX_WQE_WRITE, &key, &f.protected));
    for (int i = 0; i < CYCLES; i++) {
        assert_same_bytes(&f.plain, i * FIRST, &f.protected, i * CYCLE, FIRST);
        assert_same_bytes(&second, i * SECOND, &f.protected, i * CYCLE + FIRST,
                          SECOND);
    }
    key.length++;
    sq_post(&f.pair.near.sq, rdma_wqe(VCX_WQE_WRITE, &key, &f.protected));
    cq_expect_error(&f.pair.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_LOCAL_PROTECTION);
    expect_log(a, "the cycles of key");
}

/* The data arrives all the same, and a key reports only its first mismatch. */
static void test_mismatches(Adapter *a)
{
    static const struct {
        size_t at;
        uint16_t syndrome;
        const char *why;
    } damages[] = {
        { 7, VCX_MISMATCH_GUARD, "block 2 * wrong guard on the wire" },
        { DIF_BLOCK + 2, VCX_MISMATCH_APP_TAG, "wrong application tag" },
        { DIF_BLOCK + 7, VCX_MISMATCH_REF_TAG, "wrong reference tag" },
    };
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    for (size_t i = 0; i < ARRAY_SIZE(damages); i++) {
        Region back = region_new(a, DATA_SIZE, ALL_RIGHTS);
        Region key = view(&f, &back, PROTECTED_SIZE, bsf_new(BARE, DIF));
        VcxMismatchCqe cqe;

        protect(&f);
        flip_byte(&f.protected, 2 * PROTECTED_BLOCK + damages[i].at);
        flip_byte(&f.protected, 3 * PROTECTED_BLOCK + damages[i].at);
        run(&f, rdma_wqe(VCX_WQE_WRITE, &f.protected, &key));
        cqe = expect_mismatch(&f.pair.far.recv_cq, &key, damages[i].syndrome,
                              2);
        g_assert_cmphex(be32_to_cpu(cqe.expected_ref_tag), ==, REF_TAG + 2);
        g_assert_false(cqe.in_memory);
        cq_expect_none(&f.pair.far.recv_cq);
        expect_log(a, damages[i].why);
        assert_same_bytes(&f.plain, 4 * DIF_BLOCK, &back, 4 * DIF_BLOCK,
                          DIF_BLOCK);
    }
}

static void test_unchecked(Adapter *a)
{
    VcxBsf masked = bsf_new(DIF, BARE), escaping = masked;
    Region key;
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    protect(&f);
    flip_byte(&f.protected, 0);
    masked.check_mask = 0x3f;
    key = view(&f, &f.protected, DATA_SIZE, masked);
    run(&f, rdma_wqe(VCX_WQE_WRITE, &key, &f.plain));

    pages_write(&f.protected.pages, DIF_BLOCK + 2, "\xff\xff", 2);
    escaping.memory_dif.options |= VCX_DIF_APP_ESCAPE;
    key = view(&f, &f.protected, DATA_SIZE, escaping);
    run(&f, rdma_wqe(VCX_WQE_WRITE, &key, &f.plain));
}

static void test_rule(Adapter *a)
{
    Region key;
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    protect(&f);
    add_fault(a->qts, "block,after=3,count=1");
    key = view(&f, &f.protected, DATA_SIZE, bsf_new(DIF, BARE));
    sq_post(&f.pair.near.sq, rdma_wqe(VCX_WQE_WRITE, &key, &f.plain));
    g_assert_true(expect_mismatch(&f.pair.near.send_cq, &key,
                                  VCX_MISMATCH_GUARD, 3).in_memory);
    cq_expect(&f.pair.near.send_cq, VCX_CQE_SENT);
    expect_member(a, "errors", 0, "reason", "*block 3 * corrupted in memory*");
}

/* Software turns the good news that it has posted into a NOP. */
static void test_pipelining(Adapter *a)
{
    Wqe news = fenced(wqe_new(VCX_WQE_SEND, 0), READ_FENCE);
    uint8_t nop = VCX_WQE_NOP;
    uint16_t counter;
    Region key;
    Fixture f;
    Wqe fetch;
    Qp *qp = &f.pair.near;

    set_up(&f, a, (QpOptions) { .drains_on_mismatch = true });
    protect(&f);
    flip_byte(&f.protected, PROTECTED_BLOCK);
    post_recv(&f.pair.far, &f.plain, 1);
    key = view(&f, &f.plain, PROTECTED_SIZE, bsf_new(BARE, DIF));
    fetch = rdma_wqe(VCX_WQE_READ, &key, &f.protected);
    sq_write(&qp->sq, &fetch);
    counter = sq_post(&qp->sq, news);
    expect_mismatch(&qp->send_cq, &key, VCX_MISMATCH_GUARD, 1);
    expect_log(a, "wrong guard");
    cq_expect(&qp->send_cq, VCX_CQE_SENT);
    eq_expect(&f.v.events, MLX5_EVENT_TYPE_CODING_SEND_QUEUE_DRAINED);
    expect_member(a, "qps", 0, "state", "sqd");

    pages_write(&qp->sq.pages, qp->sq.start + counter * VCX_WQE_BLOCK +
                offsetof(VcxControlSeg, opcode), &nop, sizeof(nop));
    CMD_BEGIN_FOR(a, SQD_RTS_QP, sqd2rts_qp, qp->number);
    cmd_run(a);
    cq_expect(&qp->send_cq, VCX_CQE_SENT);
    cq_expect_none(&f.pair.far.recv_cq);
}

static void refuse(Fixture *f, uint32_t key, VcxBsf bsf, const char *why)
{
    Qp qp = pair_new(&f->v, (QpOptions) { }).near;

    sq_post(&qp.sq, umr_signing(key, &f->plain, bsf));
    cq_expect_error(&qp.send_cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_BIND);
    expect_log(f->a, why);
}

static void test_bad_formats(Adapter *a)
{
    uint32_t key = signature_key_new(a);
    VcxBsf bsf = bsf_new(DIF, CRC32);
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    mkey_begin(a, VCX_MKEY_MODE_KLM, ALL_RIGHTS, 0, 0, 4);
    refuse(&f, mkey_finish(a), bsf, "room");
    bsf.form |= R_VCX_BSF_FORM_SAME_BLOCKS_MASK;
    refuse(&f, key, bsf, "share their blocks, but not their type");
    bsf.memory_dif.guard = 3;
    refuse(&f, key, bsf, "memory domain's signature is none of");
    bsf.memory_block = 5;
    refuse(&f, key, bsf, "memory domain's blocks are not of");
}

static void test_off(Adapter *a)
{
    uint8_t *mkc = mkey_begin(a, VCX_MKEY_MODE_KLM, ALL_RIGHTS, 0, 0, 4);

    IFC_SET(mkc, mkc, bsf_en, 1);
    IFC_SET(mkc, mkc, bsf_octword_size, 4);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "has no signature offload");
    CMD_BEGIN(a, CREATE_PSV, create_psv);
    cmd_refused(a, VCX_STATUS_BAD_OPCODE, "has no signature offload");
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("signature/known-fields", test_known_fields, NULL);
    add_adapter_test("signature/round-trip", test_round_trip, NULL);
    add_adapter_test("signature/round-trip-by-packets",
                     test_round_trip_by_packets, NULL);
    add_adapter_test("signature/separate-fields", test_separate_fields, NULL);
    add_adapter_test("signature/interleaved", test_interleaved, NULL);
    add_adapter_test("signature/mismatches", test_mismatches, NULL);
    add_adapter_test("signature/unchecked", test_unchecked, NULL);
    add_adapter_test("signature/rule", test_rule, NULL);
    add_adapter_test("signature/pipelining", test_pipelining, NULL);
    add_adapter_test("signature/bad-formats", test_bad_formats, NULL);
    add_adapter_test("signature/off", test_off, "signatures=off");
    return g_test_run();
}
