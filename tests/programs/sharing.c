// SPDX-License-Identifier: GPL-2.0-or-later
/* What processes share: XRC domains, and whole contexts. */
#include <sys/wait.h>
#include <unistd.h>

#include "rig.h"

#define SIZE (5 * PAGE)

static Xrc xrc_connected(void)
{
    Xrc xrc = xrc_open();

    link_connect(xrc.initiator, xrc.target, (LinkOptions) {});
    return xrc;
}

static enum ibv_wc_status attempt(Xrc xrc, enum ibv_wr_opcode opcode,
                                  uint32_t srq, struct ibv_sge local,
                                  struct ibv_sge remote)
{
    struct ibv_send_wr wr = request(opcode, &local, 1, &remote);

    wr.qp_type.xrc.remote_srqn = srq;
    post_send(xrc.initiator, wr);
    return next_status(xrc.initiator);
}

static void transfer_by_xrc(struct ibv_mr *near, struct ibv_mr *far)
{
    struct ibv_sge local = slice(near, 0, SIZE), remote = slice(far, 0, SIZE);
    Xrc xrc = xrc_connected();
    struct ibv_wc wc;

    post_srq_recv(xrc.srq, 7, &remote, 1);
    CHECK_EQ(attempt(xrc, IBV_WR_SEND, xrc.srq_number, local, remote), 0);
    CHECK_EQ(ibv_poll_cq(xrc.recv_cq, 1, &wc), 1);
    CHECK(!wc.status && wc.wr_id == 7 && wc.byte_len == SIZE);
    CHECK(!memcmp(near->addr, far->addr, SIZE));

    for (int reads = 0; reads < 2; reads++) {
        memcpy(near->addr, buffer_new(SIZE), SIZE);
        CHECK_EQ(attempt(xrc, reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
                         xrc.srq_number, local, remote), 0);
        CHECK(!memcmp(near->addr, far->addr, SIZE));
    }
    CHECK_EQ(qp_state(xrc.target), IBV_QPS_RTS);
    xrc_close(xrc);
}

CASE(xrc_carries_each_operation)
{
    transfer_by_xrc(region_new(SIZE, ALL_ACCESS), region_new(SIZE, ALL_ACCESS));
}

CASE(paged_through_xrc)
{
    transfer_by_xrc(paged_region_new(buffer_new(SIZE), SIZE, ALL_ACCESS, false),
                    paged_region_new(buffer_new(SIZE), SIZE, ALL_ACCESS, false));
}

CASE(xrc_srq_of_another_domain)
{
    struct ibv_sge any = slice(region_new(PAGE, ALL_ACCESS), 0, PAGE);
    Xrc xrc = xrc_connected(), other = xrc_open();

    CHECK(attempt(xrc, IBV_WR_RDMA_WRITE, other.srq_number, any, any));
    xrc_close(xrc);
    xrc_close(other);
}

CASE(xrc_srq_has_a_limit)
{
    struct ibv_sge any = slice(region_new(PAGE, ALL_ACCESS), 0, PAGE);
    struct ibv_srq_attr attr = { .srq_limit = 2 };
    Xrc xrc = xrc_connected();

    post_srq_recv(xrc.srq, 0, &any, 1);
    post_srq_recv(xrc.srq, 1, &any, 1);
    CHECK_EQ(ibv_modify_srq(xrc.srq, &attr, IBV_SRQ_LIMIT), 0);
    attr.srq_limit = 0;
    CHECK(!ibv_query_srq(xrc.srq, &attr) && attr.srq_limit == 2);
    CHECK_EQ(attempt(xrc, IBV_WR_SEND, xrc.srq_number, any, any), 0);
    expect_event(xrc.srq, IBV_EVENT_SRQ_LIMIT_REACHED);
    xrc_close(xrc);
}

/* The child's own QPs write through its parent's PD and MR. */
CASE(context_is_imported)
{
    struct ibv_mr *mr = region_new(PAGE, ALL_ACCESS);
    uint8_t *before = snapshot(mr);
    pid_t child = fork();
    int status;

    CHECK(child >= 0);
    if (!child) {
        struct ibv_sge from, to = slice(mr, 0, PAGE);
        struct ibv_mr *imported;
        Link link;

        context = ibv_import_device(dup(context->cmd_fd));
        CHECK(context);
        pd = ibv_import_pd(context, pd->handle);
        CHECK(pd);
        imported = ibv_import_mr(pd, mr->handle);
        CHECK(imported && imported->rkey == mr->rkey);

        from = slice(region_new(PAGE, 0), 0, PAGE);
        link = link_open((LinkOptions) {});
        post_send(link.requester, request(IBV_WR_RDMA_WRITE, &from, 1, &to));
        EXPECT(link.requester, IBV_WC_SUCCESS);
        link_close(link);
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && !status);
    CHECK(memcmp(mr->addr, before, PAGE));
}
