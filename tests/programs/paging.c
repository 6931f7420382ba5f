// SPDX-License-Identifier: GPL-2.0-or-later
/* On-demand paging.  Most cases try an explicit MR and then an implicit one. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "rig.h"

#define SIZE (40 * PAGE)
#define GIB ((uintptr_t)1 << 30)
#define TIB ((uintptr_t)1 << 40)

#define FOR_BOTH_KINDS(implicit) \
    for (int implicit = 0; implicit < 2; implicit++)

typedef struct Paged {
    uint8_t *bytes;
    struct ibv_mr *mr;
} Paged;

static Paged paged_new(int access, bool implicit)
{
    uint8_t *bytes = buffer_new(SIZE);

    return (Paged) { bytes, paged_region_new(bytes, SIZE, access, implicit) };
}

static struct ibv_sge part(Paged paged, size_t offset, size_t length)
{
    return (struct ibv_sge) {
        (uintptr_t)paged.bytes + offset, length, paged.mr->lkey
    };
}

static void *bytes_of(struct ibv_sge sge)
{
    return (void *)(uintptr_t)sge.addr;
}

/* Puts other pages, with other bytes, at the same address. */
static void move_pages(Paged paged)
{
    uint8_t *fresh = buffer_new(SIZE);

    CHECK(mremap(fresh, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED,
                 paged.bytes) == paged.bytes);
}

static enum ibv_wc_status attempt(enum ibv_wr_opcode opcode,
                                  struct ibv_sge local, struct ibv_sge remote,
                                  struct ibv_srq *srq)
{
    Link link = link_open((LinkOptions) { .srq = srq });
    enum ibv_wc_status status;

    if (srq) {
        post_srq_recv(srq, 0, &remote, 1);
    } else if (opcode == IBV_WR_SEND) {
        post_recv(link.responder, 0, &remote, 1);
    }
    post_send(link.requester, request(opcode, &local, 1, &remote));
    status = next_status(link.requester);
    if (opcode == IBV_WR_SEND && status != IBV_WC_LOC_PROT_ERR) {
        EXPECT(link.responder, status ? IBV_WC_LOC_PROT_ERR : IBV_WC_SUCCESS);
    }
    CHECK(status || !memcmp(bytes_of(local), bytes_of(remote), local.length));
    link_close(link);
    return status;
}

CASE(paged_on_both_sides)
{
    struct ibv_srq_init_attr init = { .attr = { 1, 1, 0 } };
    struct ibv_srq *srq = ibv_create_srq(pd, &init);

    CHECK(srq);
    FOR_BOTH_KINDS(implicit) {
        Paged near = paged_new(ALL_ACCESS, implicit);
        Paged far = paged_new(ALL_ACCESS, implicit);
        struct ibv_sge local = part(near, 7, SIZE - PAGE);
        struct ibv_sge remote = part(far, PAGE - 1, SIZE - PAGE);

        for (int round = 0; round < 4; round++) {
            CHECK_EQ(attempt(round == 0 ? IBV_WR_RDMA_WRITE :
                             round == 1 ? IBV_WR_RDMA_READ : IBV_WR_SEND,
                             local, remote, round == 3 ? srq : NULL),
                     IBV_WC_SUCCESS);
            move_pages(near);
            move_pages(far);
        }
        CHECK(!ibv_dereg_mr(near.mr) && !ibv_dereg_mr(far.mr));
    }
}

/* The answer is asked for again, and the sum must not be. */
CASE(paged_atomic_happens_once)
{
    Paged near = paged_new(ALL_ACCESS, false);
    Paged far = paged_new(ALL_ACCESS, false);
    struct ibv_sge local = part(near, 0, sizeof(uint64_t));
    struct ibv_send_wr wr = request(IBV_WR_ATOMIC_FETCH_AND_ADD, &local, 1,
                                    NULL);
    Link link = link_open((LinkOptions) {});

    CHECK(!madvise(near.bytes, SIZE, MADV_DONTNEED));
    CHECK(!madvise(far.bytes, SIZE, MADV_DONTNEED));
    wr.wr.atomic.remote_addr = (uintptr_t)far.bytes;
    wr.wr.atomic.rkey = far.mr->rkey;
    wr.wr.atomic.compare_add = 5;
    for (int i = 0; i < 2; i++) {
        post_send(link.requester, wr);
        EXPECT(link.requester, IBV_WC_SUCCESS);
    }
    CHECK_EQ(*(uint64_t *)near.bytes, 5);
    CHECK_EQ(*(uint64_t *)far.bytes, 10);
}

CASE(paged_address_that_is_not_mapped)
{
    struct ibv_sge pinned = slice(region_new(SIZE, ALL_ACCESS), 0, SIZE);

    FOR_BOTH_KINDS(implicit) {
        Paged paged = paged_new(ALL_ACCESS, implicit);
        struct ibv_sge holed = part(paged, 0, SIZE);

        CHECK_EQ(attempt(IBV_WR_RDMA_READ, holed, pinned, NULL), 0);
        CHECK(!munmap(paged.bytes + 9 * PAGE, PAGE));
        CHECK_EQ(attempt(IBV_WR_RDMA_WRITE, holed, pinned, NULL),
                 IBV_WC_LOC_PROT_ERR);
        CHECK_EQ(attempt(IBV_WR_RDMA_READ, holed, pinned, NULL),
                 IBV_WC_LOC_PROT_ERR);
        CHECK_EQ(attempt(IBV_WR_RDMA_WRITE, pinned, holed, NULL),
                 IBV_WC_REM_ACCESS_ERR);
        CHECK_EQ(attempt(IBV_WR_RDMA_READ, pinned, holed, NULL),
                 IBV_WC_REM_ACCESS_ERR);
        CHECK_EQ(attempt(IBV_WR_SEND, pinned, holed, NULL), IBV_WC_REM_OP_ERR);

        /* The kernel's half of the address space. */
        holed.addr = -TIB;
        CHECK_EQ(attempt(IBV_WR_RDMA_READ, pinned, holed, NULL),
                 IBV_WC_REM_ACCESS_ERR);
    }
}

/* mlx5_ib asks for writable pages whenever the MR is. */
CASE(vcx_paged_source_may_be_read_only)
{
    struct ibv_sge pinned = slice(region_new(SIZE, ALL_ACCESS), 0, SIZE);
    Paged paged = paged_new(ALL_ACCESS, true);

    CHECK(!mprotect(paged.bytes, SIZE, PROT_READ));
    CHECK_EQ(attempt(IBV_WR_RDMA_WRITE, part(paged, 0, SIZE), pinned, NULL), 0);
    CHECK_EQ(attempt(IBV_WR_RDMA_WRITE, pinned, part(paged, 0, SIZE), NULL),
             IBV_WC_REM_ACCESS_ERR);
}

CASE(paged_behind_a_window)
{
    Paged paged = paged_new(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND, false);
    struct ibv_sge to = part(paged, 3 * PAGE + 5, 2 * PAGE);
    struct ibv_mw *mw = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
    Link link = link_open((LinkOptions) {});
    struct ibv_mw_bind bind = {
        .send_flags = IBV_SEND_SIGNALED,
        .bind_info = { paged.mr, to.addr, to.length, IBV_ACCESS_REMOTE_WRITE },
    };

    CHECK(mw && !ibv_bind_mw(link.responder, mw, &bind));
    EXPECT(link.responder, IBV_WC_SUCCESS);
    to.lkey = mw->rkey;
    CHECK_EQ(try_write(to, bytes_of(to)), IBV_WC_SUCCESS);
}

static int advise(enum ibv_advise_mr_advice advice, struct ibv_sge sge)
{
    return ibv_advise_mr(pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1);
}

CASE(paged_on_advice)
{
    Paged paged = paged_new(ALL_ACCESS, false);
    struct ibv_sge first = part(paged, 0, 16 * PAGE);
    struct ibv_sge rest = part(paged, 16 * PAGE, SIZE - 16 * PAGE);

    CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, first), 0);
    CHECK_EQ(try_write(first, bytes_of(first)), IBV_WC_SUCCESS);
    CHECK_EQ(try_write(rest, bytes_of(rest)), IBV_WC_SUCCESS);
    CHECK(!madvise(paged.bytes, 8 * PAGE, MADV_DONTNEED));
    checkpoint("counted");

    CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH, part(paged, 1, SIZE)),
             EFAULT);
    CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH,
                    slice(region_new(PAGE, 0), 0, PAGE)), ENOENT);
    CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
                    part(paged_new(0, false), 0, PAGE)), EPERM);
}

/* The card has pages 0, 3 and 4 already, and the process lacks page 7. */
CASE(vcx_paged_advice_fills_gaps)
{
    Paged paged = paged_new(ALL_ACCESS, false);
    struct ibv_sge tail = part(paged, 8 * PAGE, SIZE - 8 * PAGE);

    CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, part(paged, 0, 1)), 0);
    CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
                    part(paged, 3 * PAGE, 2 * PAGE)), 0);
    CHECK(!madvise(paged.bytes + 7 * PAGE, PAGE, MADV_DONTNEED));
    CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT,
                    part(paged, 1, SIZE - 2)), 0);
    CHECK_EQ(try_write(part(paged, 0, 7 * PAGE), paged.bytes), IBV_WC_SUCCESS);
    CHECK_EQ(try_write(tail, bytes_of(tail)), IBV_WC_SUCCESS);
    CHECK(!madvise(paged.bytes, SIZE, MADV_DONTNEED));
    checkpoint("counted");
}

static atomic_bool advising, unmapped;

static void *keep_advising(void *sge)
{
    while (!unmapped) {
        CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT,
                        *(struct ibv_sge *)sge), 0);
        advising = true;
    }
    return NULL;
}

/*
 * munmap() lets others see the hole before it tells the MRs, which it does in
 * the order of their addresses.  The last waits for all the others' UMRs.
 */
CASE(vcx_paged_advice_meets_munmap)
{
    for (int round = 0; round < 4; round++) {
        uint8_t *bytes = buffer_new(SIZE);
        struct ibv_sge last;
        pthread_t adviser;

        for (size_t offset = 0; offset < SIZE; offset += PAGE) {
            last = slice(paged_region_new(bytes + offset, PAGE, ALL_ACCESS,
                                          false), 0, PAGE);
            CHECK_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, last), 0);
        }
        advising = unmapped = false;
        CHECK_EQ(pthread_create(&adviser, NULL, keep_advising, &last), 0);
        while (!advising) {
            sched_yield();
        }
        CHECK(!munmap(bytes, SIZE));
        unmapped = true;
        CHECK_EQ(pthread_join(adviser, NULL), 0);
    }
}

static void touch_at(Paged *paged, uintptr_t address)
{
    paged->bytes = mmap((void *)address, SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    CHECK(paged->bytes != MAP_FAILED);
    CHECK_EQ(try_write(part(*paged, 0, SIZE), paged->bytes), IBV_WC_SUCCESS);
}

/* The second buffer lies across the border between two children. */
CASE(paged_far_apart)
{
    Paged paged = paged_new(ALL_ACCESS, true);

    touch_at(&paged, TIB);
    touch_at(&paged, 65 * TIB - SIZE / 2);
    checkpoint("touched");
    CHECK_EQ(ibv_dereg_mr(paged.mr), 0);
}

CASE(vcx_paged_child_comes_and_goes)
{
    Paged paged = paged_new(ALL_ACCESS | IBV_ACCESS_RELAXED_ORDERING, true);

    for (int round = 0; round < 2; round++) {
        touch_at(&paged, TIB);
        checkpoint("touched");
        CHECK(!madvise(paged.bytes, SIZE, MADV_DONTNEED));
        CHECK(!munmap(paged.bytes, SIZE));
        checkpoint("emptied");
    }
    touch_at(&paged, TIB + GIB);
    CHECK(!munmap(paged.bytes, SIZE));
    CHECK_EQ(ibv_dereg_mr(paged.mr), 0);
}

/* What the flags do not select is nonsense. */
static void change(Paged paged, int flags, struct ibv_pd *to, int access)
{
    CHECK_EQ(ibv_rereg_mr(paged.mr, flags, to, (void *)1, 3, access), 0);
}

CASE(vcx_paged_partial_reregistration)
{
    struct ibv_pd *other = ibv_alloc_pd(context);

    FOR_BOTH_KINDS(implicit) {
        Paged paged = paged_new(ALL_ACCESS, implicit);
        struct ibv_sge first = part(paged, 0, PAGE);
        struct ibv_sge last = part(paged, SIZE - PAGE, PAGE);

        CHECK_EQ(try_write(first, paged.bytes), IBV_WC_SUCCESS);
        change(paged, IBV_REREG_MR_CHANGE_PD, other, 0);
        CHECK_EQ(try_write(first, paged.bytes), IBV_WC_REM_ACCESS_ERR);
        change(paged, IBV_REREG_MR_CHANGE_PD, pd, 0);
        change(paged, IBV_REREG_MR_CHANGE_ACCESS, other, IBV_ACCESS_ON_DEMAND);
        CHECK_EQ(try_write(first, paged.bytes), IBV_WC_REM_ACCESS_ERR);
        change(paged, IBV_REREG_MR_CHANGE_ACCESS, other,
               IBV_ACCESS_ON_DEMAND | ALL_ACCESS);
        CHECK_EQ(paged.mr->lkey, first.lkey);
        CHECK_EQ(try_write(first, paged.bytes), IBV_WC_SUCCESS);
        CHECK_EQ(try_write(last, bytes_of(last)), IBV_WC_SUCCESS);
    }
}

CASE(vcx_paged_and_pinned_in_turn)
{
    Paged paged = paged_new(0, false);

    change(paged, IBV_REREG_MR_CHANGE_ACCESS, NULL, ALL_ACCESS);
    CHECK_EQ(try_write(part(paged, 0, SIZE), paged.bytes), IBV_WC_SUCCESS);
    change(paged, IBV_REREG_MR_CHANGE_ACCESS, NULL,
           ALL_ACCESS | IBV_ACCESS_ON_DEMAND);
    move_pages(paged);
    CHECK_EQ(try_write(part(paged, 0, SIZE), paged.bytes), IBV_WC_SUCCESS);
}

/* The test makes the UMRs fail that would take the pages from the card. */
static void lose_pages(bool implicit)
{
    Paged paged = paged_new(ALL_ACCESS, implicit);
    Paged neighbour = { buffer_new(SIZE), paged.mr };
    struct ibv_sge all = part(paged, 0, MAX_INLINE);

    CHECK_EQ(try_write(all, paged.bytes), IBV_WC_SUCCESS);
    CHECK(!implicit || !try_write(part(neighbour, 0, PAGE), neighbour.bytes));
    checkpoint("mapped");
    move_pages(paged);
    checkpoint("moved");
    /* It either lands on the new page, or is refused. */
    checkpoint(try_write(all, paged.bytes) ? "refused" : "written");
    CHECK_EQ(ibv_dereg_mr(paged.mr), 0);
}

CASE(vcx_paged_explicit_loses_pages)
{
    lose_pages(false);
}

CASE(vcx_paged_implicit_loses_pages)
{
    lose_pages(true);
}

/* The test holds up the child's key, and so the fault, until the QP is gone. */
CASE(vcx_paged_fault_outlives_its_qp)
{
    struct ibv_sge pinned = slice(region_new(PAGE, ALL_ACCESS), 0, PAGE);
    Paged paged = paged_new(ALL_ACCESS, true);
    struct ibv_sge source = part(paged, 0, PAGE);
    Link link = link_open((LinkOptions) {});

    checkpoint("ready");
    post_send(link.requester, request(IBV_WR_RDMA_WRITE, &source, 1, &pinned));
    checkpoint("posted");
    CHECK_EQ(ibv_destroy_qp(link.requester), 0);
    checkpoint("destroyed");
    CHECK_EQ(ibv_dereg_mr(paged.mr), 0);
}
