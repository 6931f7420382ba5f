// SPDX-License-Identifier: GPL-2.0-or-later
/* Memory windows open part of a region that is otherwise closed to peers. */
#include "rig.h"

#define START (PAGE + 100)
#define LENGTH 200

typedef struct Window {
    struct ibv_mr *mr;
    struct ibv_mw *mw;
    struct ibv_mw_bind_info bind;
    /* The responder binds. */
    Link link;
} Window;

static Window window_new(enum ibv_mw_type type)
{
    struct ibv_mr *mr = region_new(3 * PAGE, IBV_ACCESS_LOCAL_WRITE |
                                             IBV_ACCESS_MW_BIND);
    Window window = {
        mr,
        ibv_alloc_mw(pd, type),
        { mr, (uintptr_t)mr->addr + START, LENGTH, IBV_ACCESS_REMOTE_WRITE },
        link_open((LinkOptions) {}),
    };

    CHECK(window.mw);
    return window;
}

/* Writes from a QP other than the one that bound the window. */
static enum ibv_wc_status write_at(Window window, size_t offset, uint32_t key)
{
    struct ibv_sge to = slice(window.mr, offset, LENGTH);

    to.lkey = key;
    return try_write(to, window.mr->addr + offset);
}

static uint32_t bind_type_1(Window window)
{
    struct ibv_mw_bind bind = {
        .send_flags = IBV_SEND_SIGNALED, .bind_info = window.bind,
    };

    CHECK_EQ(ibv_bind_mw(window.link.responder, window.mw, &bind), 0);
    CHECK_EQ(EXPECT(window.link.responder, IBV_WC_SUCCESS).opcode,
             IBV_WC_BIND_MW);
    return window.mw->rkey;
}

CASE(window_of_type_1)
{
    Window window = window_new(IBV_MW_TYPE_1);
    uint32_t first, second;

    CHECK_EQ(write_at(window, START, window.mw->rkey), IBV_WC_REM_ACCESS_ERR);
    first = bind_type_1(window);
    CHECK_EQ(write_at(window, START, first), IBV_WC_SUCCESS);
    CHECK_EQ(write_at(window, START + 1, first), IBV_WC_REM_ACCESS_ERR);

    second = bind_type_1(window);
    CHECK_EQ(write_at(window, START, first), IBV_WC_REM_ACCESS_ERR);
    CHECK_EQ(write_at(window, START, second), IBV_WC_SUCCESS);

    CHECK_EQ(ibv_dealloc_mw(window.mw), 0);
    CHECK_EQ(write_at(window, START, second), IBV_WC_REM_ACCESS_ERR);
}

static uint32_t bind_type_2(Window window, uint32_t previous)
{
    struct ibv_send_wr wr = request(IBV_WR_BIND_MW, NULL, 0, NULL);

    wr.bind_mw.mw = window.mw;
    wr.bind_mw.rkey = ibv_inc_rkey(previous);
    wr.bind_mw.bind_info = window.bind;
    post_send(window.link.responder, wr);
    EXPECT(window.link.responder, IBV_WC_SUCCESS);
    return wr.bind_mw.rkey;
}

static void write_over_link(Window window, uint32_t key,
                            enum ibv_wc_status status)
{
    struct ibv_mr *source = region_new(LENGTH, 0);
    struct ibv_sge from = slice(source, 0, LENGTH);
    struct ibv_sge to = { window.bind.addr, LENGTH, key };

    post_send(window.link.requester, request(IBV_WR_RDMA_WRITE, &from, 1, &to));
    EXPECT(window.link.requester, status);
    CHECK(!memcmp(window.mr->addr + START, source->addr, LENGTH) == !status);
}

/* Binding needs a free window, so each bind shows that an invalidation worked. */
CASE(window_of_type_2)
{
    Window window = window_new(IBV_MW_TYPE_2);
    struct ibv_send_wr wr = request(IBV_WR_LOCAL_INV, NULL, 0, NULL);
    uint32_t key = bind_type_2(window, window.mw->rkey);

    write_over_link(window, key, IBV_WC_SUCCESS);
    CHECK_EQ(write_at(window, START, key), IBV_WC_REM_ACCESS_ERR);

    wr.invalidate_rkey = key;
    post_send(window.link.responder, wr);
    EXPECT(window.link.responder, IBV_WC_SUCCESS);
    key = bind_type_2(window, key);
    write_over_link(window, key, IBV_WC_SUCCESS);

    wr.opcode = IBV_WR_SEND_WITH_INV;
    wr.invalidate_rkey = key;
    post_recv(window.link.responder, 0, NULL, 0);
    post_send(window.link.requester, wr);
    EXPECT(window.link.requester, IBV_WC_SUCCESS);
    CHECK_EQ(EXPECT(window.link.responder, IBV_WC_SUCCESS).invalidated_rkey,
             key);
    write_over_link(window, key, IBV_WC_REM_ACCESS_ERR);
}
