/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The checks of memory keys. */
#include <sys/mman.h>

#include "selftest.h"

/* The verdict on the cache counts on this many, each with two MRs. */
#define ROUNDS 4
#define PIECE (4 * MIB)
#define PAGED_OPERATIONS (IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_WRITE)

static void release(struct ibv_mr *mr)
{
    Buffer buffer = buffer_of(mr);

    check("ibv_dereg_mr", ibv_dereg_mr(mr));
    check("munmap", munmap(buffer.words, buffer.size));
}

void check_writes(size_t size)
{
    Adapter adapter = set_up(open_device());
    struct ibv_qp *qp = connected_pair(adapter);

    for (unsigned i = 0; i < ROUNDS; i++) {
        struct ibv_mr *source = new_mr(adapter.pd, size, ALL_ACCESS);
        struct ibv_mr *sink = new_mr(adapter.pd, size, ALL_ACCESS);

        write_and_verify(qp, buffer_of(source), buffer_of(sink));
        release(source);
        release(sink);
    }
    printf("%d writes arrived intact\n", ROUNDS);
}

/* A driver gives the adapter so long a list of pages in several parts. */
void check_large_mr(size_t size)
{
    Adapter adapter = set_up(open_device());
    struct ibv_qp *qp = connected_pair(adapter);
    struct ibv_mr *large = new_mr(adapter.pd, size, ALL_ACCESS);
    Buffer source = buffer_of(new_mr(adapter.pd, PIECE, ALL_ACCESS));
    Buffer sink = buffer_of(large);

    sink.size = PIECE;
    for (size_t i = 0; i < size / PIECE; i++) {
        write_and_verify(qp, source, sink);
        sink.words += PIECE / sizeof(*sink.words);
    }
    release(large);
    puts("every page was written");
}

static void reregister(struct ibv_mr *mr, int changes, struct ibv_pd *pd,
                       size_t size, int access)
{
    if (ibv_rereg_mr(mr, changes, pd, size ? allocate(size) : NULL, size,
                     access)) {
        fail("ibv_rereg_mr with flags %#x: %m", changes);
    }
}

static void write_to(struct ibv_qp *qp, struct ibv_mr *sink)
{
    struct ibv_mr *source = new_mr(qp->pd, sink->length, ALL_ACCESS);

    write_and_verify(qp, buffer_of(source), buffer_of(sink));
    release(source);
}

/* Each write succeeds only if the change before it has taken effect. */
void check_reregistration(size_t size)
{
    Adapter adapter = set_up(open_device()), other = set_up(adapter.context);
    struct ibv_qp *qp = connected_pair(adapter);
    struct ibv_mr *mr = new_mr(adapter.pd, size, IBV_ACCESS_LOCAL_WRITE);

    reregister(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, 0, ALL_ACCESS);
    write_to(qp, mr);
    /* The first list of pages fits in the key, and the second does not. */
    reregister(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, size / 2, 0);
    write_to(qp, mr);
    reregister(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, size * 4, 0);
    write_to(qp, mr);
    reregister(mr, IBV_REREG_MR_CHANGE_PD, other.pd, 0, 0);
    write_to(connected_pair(other), mr);
    release(mr);
    puts("an MR took new rights, fewer pages, more pages and another PD");
}

static Adapter set_up_paging(uint64_t capability)
{
    struct ibv_context *context = open_device();
    struct ibv_device_attr_ex attr = {};

    check("ibv_query_device_ex", ibv_query_device_ex(context, NULL, &attr));
    if (!(attr.odp_caps.general_caps & capability) ||
        PAGED_OPERATIONS & ~attr.odp_caps.per_transport_caps.rc_odp_caps) {
        skip("the device does not offer it");
    }
    return set_up(context);
}

static void write_paged(Adapter adapter, Buffer source, Buffer sink)
{
    struct ibv_qp *qp = connected_pair(adapter);

    write_and_verify(qp, source, sink);
    check("madvise", madvise(source.words, source.size, MADV_DONTNEED));
    check("madvise", madvise(sink.words, sink.size, MADV_DONTNEED));
    write_and_verify(qp, source, sink);
    puts("writes arrived before and after the pages were taken away");
}

void check_paging(size_t size)
{
    Adapter adapter = set_up_paging(IBV_ODP_SUPPORT);
    int access = ALL_ACCESS | IBV_ACCESS_ON_DEMAND;
    struct ibv_mr *source = new_mr(adapter.pd, size, access);
    struct ibv_mr *sink = new_mr(adapter.pd, size, access);

    write_paged(adapter, buffer_of(source), buffer_of(sink));
    release(source);
    release(sink);
}

void check_implicit_paging(size_t size)
{
    Adapter adapter = set_up_paging(IBV_ODP_SUPPORT_IMPLICIT);
    struct ibv_mr *all = need("ibv_reg_mr",
                              ibv_reg_mr(adapter.pd, NULL, SIZE_MAX,
                                         ALL_ACCESS | IBV_ACCESS_ON_DEMAND));

    write_paged(adapter,
                (Buffer) { allocate(size), size, all->lkey, all->rkey },
                (Buffer) { allocate(size), size, all->lkey, all->rkey });
    check("ibv_dereg_mr", ibv_dereg_mr(all));
}
