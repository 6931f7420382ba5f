// SPDX-License-Identifier: GPL-2.0-or-later
/* What is pinned counts against RLIMIT_MEMLOCK, for as long as it is. */
#include <sys/resource.h>

#include "raw.h"

#define LIMIT 64

#define CHECK_OVER_LIMIT(made)          \
    do {                                \
        long pinned = pinned_pages();   \
                                        \
        CHECK(!(made));                 \
        CHECK_EQ(errno, ENOMEM);        \
        CHECK_EQ(pinned_pages(), pinned); \
    } while (0)

static void allow_pages(long pages)
{
    struct rlimit limit = { pages * PAGE, RLIM_INFINITY };

    CHECK(!setrlimit(RLIMIT_MEMLOCK, &limit));
}

CASE(limit_on_regions)
{
    uint8_t *memory = buffer_new(2 * LIMIT * PAGE);
    struct ibv_mr *mr, *paged;

    allow_pages(LIMIT);
    CHECK_OVER_LIMIT(ibv_reg_mr(pd, memory, LIMIT * PAGE + 1, 0));
    CHECK_OVER_LIMIT(ibv_reg_mr(pd, memory + 1, LIMIT * PAGE, 0));
    mr = ibv_reg_mr(pd, memory, LIMIT * PAGE, 0);
    CHECK(mr);
    CHECK_EQ(pinned_pages(), LIMIT);
    CHECK_OVER_LIMIT(ibv_reg_mr(pd, memory, 1, 0));
    CHECK_OVER_LIMIT(ibv_reg_mr(ibv_alloc_pd(open_device()), memory, 1, 0));

    paged = paged_region_new(memory, 2 * LIMIT * PAGE, 0, false);
    CHECK_EQ(ibv_dereg_mr(mr), 0);
    CHECK_EQ(pinned_pages(), 0);
    CHECK_EQ(ibv_dereg_mr(paged), 0);

    allow_pages(0);
    CHECK(!ibv_reg_mr(pd, memory, 1, 0) && errno == EPERM);
}

static bool moves(struct ibv_mr *mr, size_t pages)
{
    return !ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL,
                         buffer_new(pages * PAGE), pages * PAGE, 0);
}

static bool gets_access(struct ibv_mr *mr, int access)
{
    return !ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, access);
}

/* The new pages are pinned before the old ones go, so both must fit. */
CASE(limit_on_reregistration)
{
    struct ibv_mr *mr = region_new(PAGE, 0);

    allow_pages(LIMIT);
    CHECK_OVER_LIMIT(moves(mr, LIMIT));
    CHECK(moves(mr, LIMIT - 1));
    CHECK_EQ(pinned_pages(), LIMIT - 1);
    CHECK_OVER_LIMIT(gets_access(mr, IBV_ACCESS_LOCAL_WRITE));

    CHECK(gets_access(mr, IBV_ACCESS_ON_DEMAND));
    CHECK_EQ(pinned_pages(), 0);
    CHECK(moves(mr, LIMIT + 1));
    CHECK_OVER_LIMIT(gets_access(mr, 0));

    CHECK(moves(mr, LIMIT / 2) && gets_access(mr, 0));
    CHECK(gets_access(mr, IBV_ACCESS_LOCAL_WRITE));
    CHECK_EQ(pinned_pages(), LIMIT / 2);
    CHECK_EQ(ibv_dereg_mr(mr), 0);
    CHECK_EQ(pinned_pages(), 0);
}

static struct ibv_qp *qp_of_depth(struct ibv_cq *cq, uint32_t depth)
{
    struct ibv_qp_init_attr attr = {
        .qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq,
        .cap = { depth, 1, 1, 1, 0 },
    };

    return ibv_create_qp(pd, &attr);
}

static struct ibv_srq *srq_of_depth(uint32_t depth)
{
    struct ibv_srq_init_attr init = { .attr = { depth, 3, 0 } };

    return ibv_create_srq(pd, &init);
}

CASE(limit_on_queues)
{
    /* No entry of these rings has fewer than 64 bytes. */
    const int too_deep = LIMIT * PAGE / 64 + 1;
    struct ibv_srq *srq;
    struct ibv_cq *cq;
    struct ibv_qp *qp;

    allow_pages(LIMIT);
    cq = ibv_create_cq(context, 1, NULL, NULL, 0);
    CHECK(cq);
    CHECK_OVER_LIMIT(ibv_create_cq(context, too_deep, NULL, NULL, 0));
    CHECK_OVER_LIMIT(!ibv_resize_cq(cq, too_deep));
    CHECK_OVER_LIMIT(qp_of_depth(cq, too_deep));
    CHECK_OVER_LIMIT(srq_of_depth(too_deep));

    qp = qp_of_depth(cq, 1);
    srq = srq_of_depth(1);
    CHECK(qp && srq && !ibv_resize_cq(cq, too_deep / 4));
    CHECK(pinned_pages() > LIMIT / 4);
    CHECK(!ibv_destroy_qp(qp) && !ibv_destroy_srq(srq) && !ibv_destroy_cq(cq));
    CHECK_EQ(pinned_pages(), 0);
}

/* The page of the records counts once, however many queues share it. */
CASE(limit_on_doorbell_records)
{
    struct ibv_context *other = open_device();
    CqRequest cq = cq_request(uar_new(other));

    for (long pages = 1; pages <= 3; pages++) {
        allow_pages(pages);
        CHECK_EQ(raw_command(other->cmd_fd, IB_USER_VERBS_CMD_CREATE_CQ, &cq,
                             sizeof(cq)), pages == 1 ? ENOMEM : 0);
        CHECK_EQ(pinned_pages(), pages == 1 ? 0 : pages);
    }
    CHECK_EQ(ibv_close_device(other), 0);
    CHECK_EQ(pinned_pages(), 0);
}

/* For this case and the next, the test makes the adapter refuse commands. */
CASE(refused_destruction_unpins)
{
    const union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
    struct ibv_srq *srq = srq_of_depth(1);
    Link link = link_open((LinkOptions) { .type = IBV_QPT_UD, .srq = srq });

    CHECK_EQ(ibv_attach_mcast(link.responder, &group, 0), 0);
    CHECK_EQ(ibv_detach_mcast(link.responder, &group, 0), 0);
    link_close(link);
    CHECK_EQ(ibv_destroy_srq(srq), 0);
    CHECK_EQ(pinned_pages(), 0);
}

CASE(running_qp_keeps_its_queues_pinned)
{
    struct ibv_srq *srq = srq_of_depth(1);
    Link link = link_open((LinkOptions) { .srq = srq });
    long pinned = pinned_pages();

    link_close(link);
    CHECK_EQ(ibv_destroy_srq(srq), 0);
    CHECK_EQ(pinned_pages(), pinned);
}
