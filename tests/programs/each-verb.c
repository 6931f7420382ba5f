// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Calls the verbs one at a time, with a checkpoint after each, so that what
 * two drivers send for them can be compared.  No page size is left to chance:
 * a ring fits in a page, and a region repeats one page.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rig.h"

#define IOVA 0x7000000000
#define MULTICAST_LID 0xc001

static struct ibv_cq *send_cq, *recv_cq;

static void done(const char *object, const char *action)
{
    char label[80];

    snprintf(label, sizeof(label), "%s: %s", object, action);
    checkpoint(label);
}

static uint8_t *scattered(size_t pages)
{
    int fd = memfd_create("page", 0);
    uint8_t *bytes;

    CHECK(fd >= 0 && !ftruncate(fd, PAGE));
    bytes = map_repeatedly(fd, PAGE, pages * PAGE);
    close(fd);
    return bytes;
}

static struct ibv_qp *create_qp(const char *name, enum ibv_qp_type type,
                                struct ibv_srq *srq)
{
    struct ibv_qp_init_attr attr = {
        .qp_type = type,
        .send_cq = send_cq,
        .recv_cq = recv_cq,
        .srq = srq,
        .cap = { 4, 8, 1, 2, 0 },
    };
    struct ibv_qp *qp = ibv_create_qp(pd, &attr);

    CHECK(qp);
    done(name, "create");
    return qp;
}

/* With a flow label, the UDP source port does not depend on QP numbers. */
static void connect_to_itself(const char *name, struct ibv_qp *qp)
{
    struct ibv_ah_attr address = own_address();

    address.sl = 3;
    address.grh.traffic_class = 0x68;
    address.grh.flow_label = 0x12345;
    /* Only InfiniBand has LIDs and rates, and can do without a GRH. */
    if (address.dlid) {
        address.is_global = qp->qp_type != IBV_QPT_RC;
        address.static_rate = IBV_RATE_10_GBPS;
    }
    CHECK_EQ(qp_try_connect(qp, qp, address, (LinkOptions) {}), 0);
    done(name, "connect");
}

static void move_to(struct ibv_qp *qp, enum ibv_qp_state state, int mask)
{
    struct ibv_qp_attr attr = {
        .qp_state = state,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
        .qkey = QKEY + 1,
        .port_num = PORT,
    };

    CHECK_EQ(ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask), 0);
}

static void multicast(const char *name, struct ibv_qp *qp)
{
    union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 7 } };

    CHECK_EQ(ibv_attach_mcast(qp, &group, MULTICAST_LID), 0);
    CHECK_EQ(ibv_detach_mcast(qp, &group, MULTICAST_LID), 0);
    done(name, "join and leave");
}

static void life_of_qp(const char *name, enum ibv_qp_type type,
                       struct ibv_srq *srq)
{
    int changeable = type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
    struct ibv_qp *qp = create_qp(name, type, srq);

    connect_to_itself(name, qp);
    if (type == IBV_QPT_UD) {
        multicast(name, qp);
    }
    move_to(qp, IBV_QPS_RTS, changeable);
    CHECK_EQ(qp_state(qp), IBV_QPS_RTS);
    done(name, "change");

    move_to(qp, IBV_QPS_ERR, 0);
    move_to(qp, IBV_QPS_RESET, 0);
    done(name, "stop");

    for (int twice = 0; twice < 2; twice++) {
        move_to(qp, IBV_QPS_INIT, changeable | IBV_QP_PKEY_INDEX | IBV_QP_PORT);
    }
    done(name, "start again");

    CHECK_EQ(ibv_destroy_qp(qp), 0);
    done(name, "destroy");
}

static void open_cqs(void)
{
    send_cq = ibv_create_cq(context, 7, NULL, NULL, 0);
    recv_cq = ibv_create_cq(context, 15, NULL, NULL, 1);
    CHECK(send_cq && recv_cq);
    done("CQ", "create");
}

static void close_cqs(void)
{
    CHECK(!ibv_destroy_cq(send_cq) && !ibv_destroy_cq(recv_cq));
    done("CQ", "destroy");
}

static void queues(void)
{
    struct ibv_srq_init_attr init = { .attr = { 15, 3, 0 } };
    struct ibv_srq_attr limit = { .srq_limit = 5 };
    struct ibv_srq *srq;

    CHECK_EQ(ibv_resize_cq(recv_cq, 31), 0);
    done("CQ", "resize");
    CHECK_EQ(ibv_modify_cq(recv_cq, &(struct ibv_modify_cq_attr) {
        IBV_CQ_ATTR_MODERATE, { 3, 20 }
    }), 0);
    done("CQ", "moderate");

    life_of_qp("RC", IBV_QPT_RC, NULL);
    life_of_qp("UC", IBV_QPT_UC, NULL);
    life_of_qp("UD", IBV_QPT_UD, NULL);

    srq = ibv_create_srq(pd, &init);
    CHECK(srq);
    done("SRQ", "create");
    life_of_qp("RC on SRQ", IBV_QPT_RC, srq);
    for (int i = 0; i < 8; i++) {
        post_srq_recv(srq, i, NULL, 0);
    }
    CHECK_EQ(ibv_modify_srq(srq, &limit, IBV_SRQ_LIMIT), 0);
    CHECK_EQ(ibv_query_srq(srq, &limit), 0);
    done("SRQ", "arm");
    CHECK_EQ(ibv_destroy_srq(srq), 0);
    done("SRQ", "destroy");
}

static void xrc_queues(void)
{
    struct ibv_srq_attr limit = { .srq_limit = 1 };
    Xrc xrc = xrc_open();

    done("XRC", "create");
    connect_to_itself("XRC initiator", xrc.initiator);
    connect_to_itself("XRC target", xrc.target);
    post_srq_recv(xrc.srq, 0, NULL, 0);
    CHECK_EQ(ibv_modify_srq(xrc.srq, &limit, IBV_SRQ_LIMIT), 0);
    CHECK_EQ(ibv_query_srq(xrc.srq, &limit), 0);
    done("XRC", "arm");
    xrc_close(xrc);
    done("XRC", "destroy");
}

static struct ibv_mr *create_region(const char *name, void *bytes, size_t size,
                                    int access)
{
    struct ibv_mr *mr = ibv_reg_mr_iova2(
        pd, bytes, size, IOVA + (uintptr_t)bytes % PAGE, access);

    CHECK(mr);
    done(name, "register");
    return mr;
}

static void destroy_region(const char *name, struct ibv_mr *mr)
{
    CHECK_EQ(ibv_dereg_mr(mr), 0);
    done(name, "deregister");
}

static void life_of_region(const char *name, void *bytes, size_t size,
                           int access)
{
    destroy_region(name, create_region(name, bytes, size, access));
}

static void reregistration(void)
{
    struct ibv_mr *mr = create_region("changing MR", scattered(4), 4 * PAGE,
                                      ALL_ACCESS);
    struct ibv_pd *other = ibv_alloc_pd(context);
    void *fixed = (void *)IOVA;

    CHECK(other);
    CHECK_EQ(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS |
                          IBV_REREG_MR_CHANGE_PD, other, NULL, 0,
                          ALL_ACCESS & ~IBV_ACCESS_REMOTE_WRITE), 0);
    done("changing MR", "new rights");

    /* This verb takes no address but the process's own. */
    CHECK(mmap(fixed, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE |
               MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == fixed);
    CHECK_EQ(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, fixed,
                          PAGE, 0), 0);
    done("changing MR", "new pages");

    destroy_region("changing MR", mr);
    CHECK(!ibv_dealloc_pd(other) && !munmap(fixed, PAGE));
    done("changing MR", "free its PD");
}

static void regions(void)
{
    life_of_region("small MR", scattered(3) + 100, 2 * PAGE, ALL_ACCESS);
    life_of_region("read-only MR", scattered(1), PAGE, IBV_ACCESS_REMOTE_READ);
    life_of_region("long MR", scattered(100), 100 * PAGE, ALL_ACCESS);
    life_of_region("huge MR", huge_buffer_new(HUGE_PAGE, 2 * HUGE_PAGE),
                   2 * HUGE_PAGE, ALL_ACCESS);
    life_of_region("relaxed MR", scattered(1), PAGE,
                   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING);
    reregistration();
}

static void windows(void)
{
    for (int type = IBV_MW_TYPE_1; type <= IBV_MW_TYPE_2; type++) {
        struct ibv_mw *mw = ibv_alloc_mw(pd, type);

        CHECK(mw && !ibv_dealloc_mw(mw));
        done("window", type == IBV_MW_TYPE_1 ? "type 1" : "type 2");
    }
}

/* The QP writes to itself, and so makes the adapter ask for a page. */
static void touch(const char *name, struct ibv_qp *qp, struct ibv_sge target)
{
    static const uint64_t data = 1;
    struct ibv_sge from = { (uintptr_t)&data, sizeof(data), 0 };
    struct ibv_send_wr wr = request(IBV_WR_RDMA_WRITE, &from, 1, &target);

    wr.send_flags |= IBV_SEND_INLINE;
    post_send(qp, wr);
    EXPECT(qp, IBV_WC_SUCCESS);
    done(name, "fault");
}

static void paging(void)
{
    enum { SIZE = 16 * PAGE };
    uint8_t *bytes = mmap((void *)IOVA, SIZE, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
                          -1, 0);
    struct ibv_qp *qp = create_qp("RC for paging", IBV_QPT_RC, NULL);
    struct ibv_sge part;
    struct ibv_mr *mr;

    CHECK(bytes != MAP_FAILED);
    connect_to_itself("RC for paging", qp);
    mr = create_region("paged MR", bytes, SIZE,
                       ALL_ACCESS | IBV_ACCESS_ON_DEMAND);
    touch("paged MR", qp, slice(mr, 0, 8));

    part = slice(mr, SIZE / 2, SIZE / 2);
    CHECK_EQ(ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
                           IBV_ADVISE_MR_FLAG_FLUSH, &part, 1), 0);
    done("paged MR", "prefetch");
    CHECK(!madvise(bytes + SIZE / 2, SIZE / 2, MADV_DONTNEED));
    done("paged MR", "invalidate");
    destroy_region("paged MR", mr);

    mr = paged_region_new(NULL, 0, ALL_ACCESS, true);
    done("implicit MR", "register");
    touch("implicit MR", qp, (struct ibv_sge) { IOVA, 8, mr->rkey });
    destroy_region("implicit MR", mr);

    CHECK_EQ(ibv_destroy_qp(qp), 0);
    done("RC for paging", "destroy");
}

/* mlx5_ib makes some of its own objects only when they are first needed. */
static void finish_loading(bool with_paging)
{
    enum { SIZE = 16 * PAGE };
    struct ibv_context *first = open_device();
    struct ibv_pd *domain = ibv_alloc_pd(first);
    struct ibv_cq *cq = ibv_create_cq(first, 1, NULL, NULL, 0);
    struct ibv_qp_init_attr attr = {
        .qp_type = IBV_QPT_UD, .send_cq = cq, .recv_cq = cq, .cap = { 1 },
    };
    struct ibv_qp *qp;
    struct ibv_mr *mr;

    CHECK(domain && cq);
    qp = ibv_create_qp(domain, &attr);
    mr = ibv_reg_mr_iova2(domain, scattered(SIZE / PAGE), SIZE, IOVA,
                          with_paging ? IBV_ACCESS_ON_DEMAND : 0);
    CHECK(qp && mr);
    CHECK(!ibv_dereg_mr(mr) && !ibv_destroy_qp(qp) && !ibv_destroy_cq(cq) &&
          !ibv_dealloc_pd(domain) && !ibv_close_device(first));
    checkpoint("load");
}

/* With --pinned, it leaves out all but pinned regions. */
int main(int argc, char **argv)
{
    bool all = argc == 1;

    CHECK(all || (argc == 2 && !strcmp(argv[1], "--pinned")));
    finish_loading(all);

    context = open_device();
    pd = ibv_alloc_pd(context);
    CHECK(pd);
    done("context", "open");

    regions();
    if (all) {
        open_cqs();
        CHECK(!ibv_close_device(open_device()));
        done("second context", "come and go");
        queues();
        xrc_queues();
        windows();
        paging();
        close_cqs();
    }

    CHECK(!ibv_dealloc_pd(pd) && !ibv_close_device(context));
    done("context", "close");
    return 0;
}
