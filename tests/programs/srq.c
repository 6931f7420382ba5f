// SPDX-License-Identifier: GPL-2.0-or-later
/* Shared receive queues. */
#include "rig.h"

#define SLOTS 7
#define MESSAGE 100

typedef struct Pool {
    struct ibv_srq *srq;
    /* One page for each slot, whose number is its request's id. */
    struct ibv_mr *slots;
    struct ibv_mr *source;
} Pool;

/* The message lands in two pieces, the second half of the page first. */
static void post_slot(Pool pool, uint64_t slot)
{
    struct ibv_sge list[] = {
        slice(pool.slots, slot * PAGE + PAGE / 2, MESSAGE / 2),
        slice(pool.slots, slot * PAGE, MESSAGE),
    };

    post_srq_recv(pool.srq, slot, list, ARRAY_SIZE(list));
}

static Pool pool_new(void)
{
    struct ibv_srq_init_attr init = { .attr = { SLOTS, 2, 0 } };
    Pool pool = {
        ibv_create_srq(pd, &init),
        region_new(SLOTS * PAGE, IBV_ACCESS_LOCAL_WRITE),
        region_new(PAGE, 0),
    };

    CHECK(pool.srq);
    for (int slot = 0; slot < SLOTS; slot++) {
        post_slot(pool, slot);
    }
    return pool;
}

static void send_from(Pool pool, Link link, size_t offset)
{
    struct ibv_sge from = slice(pool.source, offset, MESSAGE);

    post_send(link.requester, request(IBV_WR_SEND, &from, 1, NULL));
    EXPECT(link.requester, IBV_WC_SUCCESS);
}

/* Returns the slot that the message came to. */
static uint64_t receive_from(Pool pool, Link link, size_t offset)
{
    struct ibv_wc wc = EXPECT(link.responder, IBV_WC_SUCCESS);
    uint8_t *slot = pool.slots->addr + wc.wr_id * PAGE;
    uint8_t *sent = pool.source->addr + offset;

    CHECK(wc.wr_id < SLOTS);
    CHECK_EQ(wc.byte_len, MESSAGE);
    CHECK(!memcmp(slot + PAGE / 2, sent, MESSAGE / 2));
    CHECK(!memcmp(slot, sent + MESSAGE / 2, MESSAGE / 2));
    return wc.wr_id;
}

static unsigned srq_limit(struct ibv_srq *srq)
{
    struct ibv_srq_attr attr;

    CHECK_EQ(ibv_query_srq(srq, &attr), 0);
    return attr.srq_limit;
}

/* Polling against the order of arrival shuffles the list of free WQEs. */
CASE(srq_follows_its_links)
{
    Pool pool = pool_new();
    Link links[3];

    for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
        links[i] = link_open((LinkOptions) { .srq = pool.srq });
    }
    checkpoint("three links");

    for (size_t round = 0; round < 8 * SLOTS; round++) {
        for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
            send_from(pool, links[i], round * ARRAY_SIZE(links) + i);
        }
        for (size_t i = ARRAY_SIZE(links); i--;) {
            post_slot(pool, receive_from(pool, links[i],
                                         round * ARRAY_SIZE(links) + i));
        }
    }

    CHECK_EQ(ibv_destroy_srq(pool.srq), EBUSY);
    for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
        link_close(links[i]);
    }
    CHECK_EQ(ibv_destroy_srq(pool.srq), 0);
}

CASE(srq_limit_fires_once)
{
    Pool pool = pool_new();
    Link link = link_open((LinkOptions) { .srq = pool.srq });
    struct ibv_srq_attr attr = { .srq_limit = 4 };

    CHECK_EQ(ibv_modify_srq(pool.srq, &attr, IBV_SRQ_LIMIT), 0);
    for (unsigned left = SLOTS; left--;) {
        send_from(pool, link, left);
        receive_from(pool, link, left);
        if (left == attr.srq_limit - 1) {
            expect_event(pool.srq, IBV_EVENT_SRQ_LIMIT_REACHED);
        }
        CHECK_EQ(srq_limit(pool.srq),
                 left < attr.srq_limit ? 0 : attr.srq_limit);
        CHECK(!event_is_pending(0));
    }
}

/* The QP's failure flushes none of the receives, which others may use. */
CASE(srq_last_wqe_event)
{
    Pool pool = pool_new();
    Link failing = link_open((LinkOptions) { .srq = pool.srq });
    Link other = link_open((LinkOptions) { .srq = pool.srq });
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_ERR };

    CHECK_EQ(ibv_modify_qp(failing.responder, &attr, IBV_QP_STATE), 0);
    expect_event(failing.responder, IBV_EVENT_QP_LAST_WQE_REACHED);
    link_close(failing);

    for (int slot = 0; slot < SLOTS; slot++) {
        send_from(pool, other, slot);
        CHECK_EQ(receive_from(pool, other, slot), slot);
    }
}

/* Such a QP has no ring at all. */
CASE(srq_under_a_qp_that_only_receives)
{
    Pool pool = pool_new();
    struct ibv_cq *cq = ibv_create_cq(context, SLOTS, NULL, NULL, 0);
    struct ibv_qp_init_attr init = {
        .qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq, .srq = pool.srq,
    };
    struct ibv_qp *receiver = ibv_create_qp(pd, &init), *sender;
    struct ibv_qp_attr attr;
    Link link;

    CHECK(receiver);
    init.cap = (struct ibv_qp_cap) { .max_send_wr = 1, .max_send_sge = 1 };
    init.send_cq = ibv_create_cq(context, 1, NULL, NULL, 0);
    sender = ibv_create_qp(pd, &init);
    CHECK(sender);
    link = link_connect(sender, receiver, (LinkOptions) {});

    send_from(pool, link, 0);
    receive_from(pool, link, 0);
    CHECK_EQ(ibv_query_qp(receiver, &attr, IBV_QP_CAP, &init), 0);
    CHECK_EQ(attr.cap.max_recv_wr, 0);
}

CASE(srq_sizes_are_checked)
{
    struct ibv_srq_init_attr init = { .attr = { 100, 2, 0 } };
    struct ibv_srq *srq = ibv_create_srq(pd, &init);
    struct ibv_device_attr limits;
    struct ibv_srq_attr attr;

    CHECK(srq);
    CHECK_EQ(ibv_query_srq(srq, &attr), 0);
    CHECK(attr.max_wr >= 100);
    CHECK_EQ(attr.max_sge, 3);

    attr.srq_limit = attr.max_wr + 1;
    CHECK_EQ(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT), EINVAL);
    CHECK_EQ(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR), EINVAL);

    CHECK_EQ(ibv_query_device(context, &limits), 0);
    init.attr = (struct ibv_srq_attr) { limits.max_srq_wr, 1, 0 };
    CHECK(ibv_create_srq(pd, &init));
    init.attr = (struct ibv_srq_attr) { 1, limits.max_srq_sge, 0 };
    CHECK(ibv_create_srq(pd, &init));
    init.attr = (struct ibv_srq_attr) { limits.max_srq_wr + 1, 1, 0 };
    CHECK(!ibv_create_srq(pd, &init));
    CHECK_EQ(errno, EINVAL);
}
