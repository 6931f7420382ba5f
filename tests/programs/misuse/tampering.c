// SPDX-License-Identifier: GPL-2.0-or-later
/* A process changes what it shares with the driver: WQEs, keys and groups. */
#include <endian.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

#include <infiniband/mlx5dv.h>

#include "../rig.h"

#define LENGTH 64
#define KEY_INDEX(key) ((key) >> 8)

/* A paged MR of two pages, neither of which is there yet. */
static struct ibv_mr *absent_region(struct ibv_pd *domain)
{
    uint8_t *memory = buffer_new(2 * PAGE);
    struct ibv_mr *mr = ibv_reg_mr(domain, memory, 2 * PAGE,
                                   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND |
                                   IBV_ACCESS_ON_DEMAND);

    CHECK(mr && !madvise(memory, 2 * PAGE, MADV_DONTNEED));
    return mr;
}

static bool is_present(void *page)
{
    unsigned char state;

    CHECK(!mincore(page, PAGE, &state));
    return state & 1;
}

static void await_presence(void *page)
{
    time_t deadline = time(NULL) + DEADLINE_SECONDS;

    while (!is_present(page)) {
        CHECK(time(NULL) < deadline);
        sched_yield();
    }
}

static unsigned long sends_without_receive(void)
{
    unsigned long count;
    char path[PATH_MAX];
    FILE *file;

    snprintf(path, sizeof(path), "%s/ports/1/hw_counters/out_of_buffer",
             pd->context->device->ibdev_path);
    file = fopen(path, "r");
    CHECK(file && fscanf(file, "%lu", &count) == 1);
    fclose(file);
    return count;
}

/* Two steps, since the first reading may come from the kernel's cache. */
static void await_repeated_send(void)
{
    time_t deadline = time(NULL) + DEADLINE_SECONDS;

    for (int step = 0; step < 2; step++) {
        unsigned long before = sends_without_receive();

        while (sends_without_receive() == before) {
            CHECK(time(NULL) < deadline);
            sched_yield();
        }
    }
}

typedef struct SendWqe {
    struct mlx5_wqe_ctrl_seg control;
    struct mlx5_wqe_data_seg data;
} SendWqe;

/* A send that the card has read, and repeats for want of a receive. */
typedef struct Stalled {
    Link link;
    struct ibv_mr *source;
    SendWqe *wqe;
    size_t ring_size;
} Stalled;

static Stalled stalled_send(void)
{
    Stalled send = { .link = link_open((LinkOptions) {}),
                     .source = absent_region(pd) };
    struct ibv_sge from = slice(send.source, 0, LENGTH);
    struct mlx5dv_qp rings = {};
    struct mlx5dv_obj query = { .qp = { send.link.requester, &rings } };

    CHECK_EQ(mlx5dv_init_obj(&query, MLX5DV_OBJ_QP), 0);
    send.wqe = rings.sq.buf;
    send.ring_size = rings.sq.wqe_cnt * rings.sq.stride;
    post_send(send.link.requester, request(IBV_WR_SEND, &from, 1, NULL));
    /* A page that is merely present would be faulted in again if dropped. */
    await_repeated_send();
    return send;
}

/* The next attempt faults, and the driver reads the WQE as it is now. */
static void fault_again(Stalled send)
{
    CHECK(!madvise(send.source->addr, PAGE, MADV_DONTNEED));
}

static void set_segments(SendWqe *wqe, uint8_t count)
{
    wqe->control.qpn_ds = htobe32((be32toh(wqe->control.qpn_ds) & ~UINT8_MAX) |
                                  count);
}

#define FAILS_AFTER(...)                                    \
    do {                                                    \
        Stalled send = stalled_send();                      \
        SendWqe *wqe = send.wqe;                            \
                                                            \
        __VA_ARGS__;                                        \
        fault_again(send);                                  \
        EXPECT(send.link.requester, IBV_WC_LOC_PROT_ERR);   \
        link_close(send.link);                              \
    } while (0)

CASE(faulting_wqe_becomes_nonsense)
{
    struct ibv_mr *foreign = absent_region(ibv_alloc_pd(open_device()));

    FAILS_AFTER(set_segments(wqe, 0));
    FAILS_AFTER(set_segments(wqe, 1));
    FAILS_AFTER(memset(wqe, 0xff, send.ring_size));
    FAILS_AFTER(memset(wqe, 0x7f, send.ring_size));
    FAILS_AFTER(wqe->data.byte_count = 0);
    FAILS_AFTER(wqe->data.addr = htobe64(UINT64_MAX));
    FAILS_AFTER(mlx5dv_set_data_seg(&wqe->data, LENGTH, foreign->lkey,
                                    (uintptr_t)foreign->addr));
    CHECK(!is_present(foreign->addr));
}

/* The driver maps the wrong page each time, so the card keeps asking. */
static Stalled endless_fault(void)
{
    Stalled send = stalled_send();
    void *decoy = send.source->addr + PAGE;

    send.wqe->data.addr = htobe64((uintptr_t)decoy);
    fault_again(send);
    for (int i = 0; i < 3; i++) {
        CHECK(!madvise(decoy, PAGE, MADV_DONTNEED));
        await_presence(decoy);
    }
    return send;
}

CASE(faulting_wqe_misleads_for_ever)
{
    Stalled mended = endless_fault(), destroyed = endless_fault();
    uint8_t *memory = buffer_new(PAGE);
    struct ibv_mr *mr = paged_region_new(memory, PAGE, ALL_ACCESS, false);
    struct ibv_sge to = slice(mr, 0, LENGTH);

    CHECK_EQ(try_write(to, memory), IBV_WC_SUCCESS);

    link_close(destroyed.link);
    CHECK_EQ(ibv_dereg_mr(destroyed.source), 0);

    mended.wqe->data.addr = htobe64((uintptr_t)mended.source->addr);
    post_recv(mended.link.responder, 0, &to, 1);
    EXPECT(mended.link.requester, IBV_WC_SUCCESS);

    /* This one is for the process's exit to end. */
    endless_fault();
}

static void bind_window(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mr mr)
{
    struct ibv_send_wr wr = request(IBV_WR_BIND_MW, NULL, 0, NULL);

    wr.bind_mw.mw = mw;
    wr.bind_mw.rkey = mw->rkey;
    wr.bind_mw.bind_info = (struct ibv_mw_bind_info) {
        &mr, (uintptr_t)mr.addr, PAGE, IBV_ACCESS_REMOTE_WRITE,
    };
    post_send(qp, wr);
    EXPECT(qp, IBV_WC_SUCCESS);
}

static void invalidate(struct ibv_qp *qp, uint32_t key)
{
    struct ibv_send_wr wr = request(IBV_WR_LOCAL_INV, NULL, 0, NULL);

    wr.invalidate_rkey = key;
    post_send(qp, wr);
    EXPECT(qp, IBV_WC_SUCCESS);
}

/* The test holds back the driver's look at the window until it is rebound. */
CASE(faulting_window_is_rebound)
{
    struct ibv_mr *own = absent_region(pd), *foreign;
    struct ibv_mw *mw = ibv_alloc_mw(pd, IBV_MW_TYPE_1);
    struct ibv_sge from = slice(region_new(PAGE, 0), 0, LENGTH), to;
    Link link = link_open((LinkOptions) {});
    struct ibv_mw_bind bind = {
        .send_flags = IBV_SEND_SIGNALED,
        .bind_info = { own, (uintptr_t)own->addr, PAGE,
                       IBV_ACCESS_REMOTE_WRITE },
    };
    struct ibv_mr forged = *own;

    /* The window keeps its address, so the other MR must have that too. */
    foreign = ibv_reg_mr(ibv_alloc_pd(open_device()), own->addr, PAGE,
                         IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND);
    CHECK(foreign);
    forged.lkey = foreign->lkey;

    CHECK(mw && !ibv_bind_mw(link.responder, mw, &bind));
    EXPECT(link.responder, IBV_WC_SUCCESS);
    to = (struct ibv_sge) { (uintptr_t)own->addr, LENGTH, mw->rkey };
    post_send(link.requester, request(IBV_WR_RDMA_WRITE, &from, 1, &to));
    checkpoint("posted");

    bind.bind_info.mr = &forged;
    CHECK(!ibv_bind_mw(link.responder, mw, &bind));
    EXPECT(link.responder, IBV_WC_SUCCESS);

    EXPECT(link.requester, IBV_WC_REM_ACCESS_ERR);
    CHECK(!is_present(own->addr));
}

/* The key of an implicit MR is indirect, so the card treats it as a window. */
CASE(implicit_key_is_used_as_a_window)
{
    struct ibv_mr *mr = paged_region_new(NULL, 0, ALL_ACCESS, true);
    struct ibv_mw window = { .pd = pd, .rkey = mr->rkey,
                             .type = IBV_MW_TYPE_2 };
    Link link = link_open((LinkOptions) {});
    uint8_t *memory = buffer_new(PAGE);
    struct ibv_sge sge = slice(mr, (uintptr_t)memory, LENGTH);

    /* Both of these make the driver send a UMR to the key. */
    invalidate(link.requester, mr->rkey);
    CHECK_EQ(ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH,
                           IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1), 0);
    CHECK_EQ(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
                          IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND), 0);

    bind_window(link.requester, &window, *absent_region(pd));
    CHECK_EQ(ibv_dereg_mr(mr), 0);

    /* Its next owner must not find it tied to that QP. */
    mr = paged_region_new(NULL, 0, ALL_ACCESS, true);
    CHECK_EQ(KEY_INDEX(mr->rkey), KEY_INDEX(window.rkey));
    sge.lkey = mr->rkey;
    CHECK_EQ(try_write(sge, memory), IBV_WC_SUCCESS);
}

/* The second QP is left for the process's exit to detach. */
CASE(group_is_joined_under_two_lids)
{
    const union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
    Link link = link_open((LinkOptions) { .type = IBV_QPT_UD });

    for (int lid = 0; lid < 2; lid++) {
        CHECK_EQ(ibv_attach_mcast(link.requester, &group, lid), 0);
        CHECK_EQ(ibv_attach_mcast(link.responder, &group, lid), 0);
    }
    for (int lid = 0; lid < 2; lid++) {
        CHECK_EQ(ibv_detach_mcast(link.requester, &group, lid), 0);
    }
    CHECK_EQ(ibv_destroy_qp(link.requester), 0);
}
