// SPDX-License-Identifier: GPL-2.0-or-later
/* The rings of queues: where they lie, their CQEs, and resizing. */
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

#include <infiniband/mlx5dv.h>
#include <rdma/mlx5-abi.h>

#include "rig.h"

#define RING (64 * KIB)
#define MESSAGE 100
/* Enough to go round every ring of that size. */
#define MESSAGES 1100

static struct ibv_cq *cq_new(struct ibv_pd *domain, int entries, int cqe_size)
{
    struct ibv_cq_init_attr_ex attr = {
        .cqe = entries,
        .comp_mask = domain ? IBV_CQ_INIT_ATTR_MASK_PD : 0,
        .parent_domain = domain,
    };
    struct mlx5dv_cq_init_attr own = {
        .comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE, .cqe_size = cqe_size,
    };
    struct ibv_cq_ex *cq = mlx5dv_create_cq(context, &attr, &own);

    CHECK(cq);
    return ibv_cq_ex_to_cq(cq);
}

static struct ibv_qp *qp_on(struct ibv_pd *domain, struct ibv_cq *cq,
                            struct ibv_srq *srq, struct ibv_qp_cap cap)
{
    struct ibv_qp_init_attr attr = {
        .qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq, .srq = srq,
        .cap = cap,
    };
    struct ibv_qp *qp = ibv_create_qp(domain, &attr);

    CHECK(qp);
    return qp;
}

/* Message number N is the bytes from offset N, and lands in slot N. */
typedef struct Stream {
    struct ibv_qp *from, *to;
    struct ibv_mr *source, *slots;
    size_t sent, received;
} Stream;

static Stream stream_new(struct ibv_qp *from, struct ibv_qp *to)
{
    return (Stream) {
        .from = from,
        .to = to,
        .source = region_new(MESSAGES + MESSAGE, 0),
        .slots = region_new(MESSAGES * MESSAGE, IBV_ACCESS_LOCAL_WRITE),
    };
}

/* Leaves the completions of the receives in their CQ. */
static void stream_send(Stream *stream, size_t count)
{
    for (; count--; stream->sent++) {
        struct ibv_sge from = slice(stream->source, stream->sent, MESSAGE);
        struct ibv_sge to = slice(stream->slots, stream->sent * MESSAGE,
                                  MESSAGE);

        if (stream->to->srq) {
            post_srq_recv(stream->to->srq, stream->sent, &to, 1);
        } else {
            post_recv(stream->to, stream->sent, &to, 1);
        }
        post_send(stream->from, request(IBV_WR_SEND, &from, 1, NULL));
        EXPECT(stream->from, IBV_WC_SUCCESS);
    }
}

static void stream_receive(Stream *stream, size_t count)
{
    for (; count--; stream->received++) {
        struct ibv_wc wc = EXPECT(stream->to, IBV_WC_SUCCESS);

        CHECK_EQ(wc.wr_id, stream->received);
        CHECK_EQ(wc.byte_len, MESSAGE);
        CHECK(!memcmp(stream->slots->addr + wc.wr_id * MESSAGE,
                      stream->source->addr + wc.wr_id, MESSAGE));
    }
}

static void stream_run(struct ibv_qp *from, struct ibv_qp *to)
{
    Stream stream = stream_new(from, to);

    while (stream.sent < MESSAGES) {
        stream_send(&stream, 10);
        stream_receive(&stream, 10);
    }
}

/* Each ring gets one huge page, mapped twice: it is never contiguous beyond. */
static void *place_ring(struct ibv_pd *domain, void *offset, size_t size,
                        size_t alignment, uint64_t type)
{
    (void)domain, (void)alignment;
    if (type == MLX5DV_RES_TYPE_DBR) {
        return IBV_ALLOCATOR_USE_DEFAULT;
    }
    CHECK_EQ(size, RING);
    return huge_buffer_new(HUGE_PAGE, 2 * HUGE_PAGE) + *(size_t *)offset;
}

static void keep_ring(struct ibv_pd *domain, void *offset, void *ring,
                      uint64_t type)
{
    (void)domain, (void)offset, (void)ring, (void)type;
}

static void run_rings_at(size_t offset)
{
    struct ibv_parent_domain_init_attr attr = {
        .pd = pd,
        .comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
                     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
        .alloc = place_ring,
        .free = keep_ring,
        .pd_context = &offset,
    };
    struct ibv_pd *domain = ibv_alloc_parent_domain(context, &attr);
    struct ibv_srq_init_attr srq_attr = { .attr = { 511, 3, 0 } };
    struct ibv_srq *srq;
    char label[32];
    Link link;

    CHECK(domain);
    srq = ibv_create_srq(domain, &srq_attr);
    CHECK(srq);
    link = link_connect(qp_on(domain, cq_new(domain, 1023, 64), NULL,
                              (struct ibv_qp_cap) { 128, 512, 1, 4, 0 }),
                        qp_on(domain, cq_new(domain, 511, 128), srq,
                              (struct ibv_qp_cap) { 256, 0, 1, 0, 0 }),
                        (LinkOptions) {});
    stream_run(link.requester, link.responder);
    stream_run(link.responder, link.requester);

    snprintf(label, sizeof(label), "%zu KiB", offset / KIB);
    checkpoint(label);
    link_close(link);
    CHECK_EQ(ibv_destroy_srq(srq), 0);
    CHECK_EQ(ibv_dealloc_pd(domain), 0);
}

/* test_queues.py says what is special about each offset. */
CASE(rings_in_huge_pages)
{
    static const size_t offsets[] = { 992, 1008, 1024, 1504, 2016 };

    for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
        run_rings_at(offsets[i] * KIB);
    }
}

static Stream stream_into_cq(int entries, int cqe_size)
{
    struct ibv_qp_cap cap = { 1, 256, 1, 1, 0 };
    Link link = link_connect(
        qp_on(pd, cq_new(NULL, 1, cqe_size), NULL, cap),
        qp_on(pd, cq_new(NULL, entries, cqe_size), NULL, cap),
        (LinkOptions) {});

    return stream_new(link.requester, link.responder);
}

static void resize_with_completions_pending(int cqe_size)
{
    Stream stream = stream_into_cq(15, cqe_size);
    struct ibv_cq *cq = stream.to->recv_cq;

    /* The pending ones lie across the end of the ring. */
    stream_send(&stream, 12);
    stream_receive(&stream, 12);
    stream_send(&stream, 10);
    CHECK_EQ(ibv_resize_cq(cq, 200), 0);
    CHECK_EQ(cq->cqe, 255);
    checkpoint("grown");

    stream_send(&stream, 200);
    stream_receive(&stream, 205);
    CHECK_EQ(ibv_resize_cq(cq, 15), 0);
    CHECK_EQ(cq->cqe, 15);

    for (int lap = 0; lap < 8; lap++) {
        stream_send(&stream, 5);
        stream_receive(&stream, 5);
    }
    stream_receive(&stream, 5);
    link_close((Link) { stream.from, stream.to });
}

CASE(cq_of_64_byte_entries_is_resized)
{
    resize_with_completions_pending(64);
}

CASE(cq_of_128_byte_entries_is_resized)
{
    resize_with_completions_pending(128);
}

CASE(cq_does_not_shrink_below_its_contents)
{
    Stream stream = stream_into_cq(63, 64);
    struct ibv_cq *cq = stream.to->recv_cq;

    stream_send(&stream, 40);
    CHECK_EQ(ibv_resize_cq(cq, 15), EINVAL);
    CHECK_EQ(cq->cqe, 63);

    stream_send(&stream, 20);
    stream_receive(&stream, 60);
    link_close((Link) { stream.from, stream.to });
}

static uint64_t read_clock(void)
{
    struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

    CHECK_EQ(ibv_query_rt_values_ex(context, &values), 0);
    return values.raw_clock.tv_nsec;
}

CASE(completions_have_timestamps)
{
    struct ibv_cq_ex *cq = ibv_create_cq_ex(context,
        &(struct ibv_cq_init_attr_ex) {
            .cqe = 1,
            .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
                        IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
        });
    struct ibv_qp_cap cap = { 1, 1, 1, 1, 0 };
    struct ibv_device_attr_ex device;
    uint64_t before, after;
    Stream stream;
    Link link;

    CHECK(cq);
    CHECK_EQ(ibv_query_device_ex(context, NULL, &device), 0);
    CHECK(device.hca_core_clock && device.completion_timestamp_mask);
    link = link_connect(qp_on(pd, cq_new(NULL, 1, 64), NULL, cap),
                        qp_on(pd, ibv_cq_ex_to_cq(cq), NULL, cap),
                        (LinkOptions) {});
    stream = stream_new(link.requester, link.responder);

    before = read_clock();
    stream_send(&stream, 1);
    after = read_clock();

    CHECK_EQ(ibv_start_poll(cq, &(struct ibv_poll_cq_attr) {}), 0);
    CHECK(before < ibv_wc_read_completion_ts(cq));
    CHECK(after > ibv_wc_read_completion_ts(cq));
    CHECK(llabs((time_t)(ibv_wc_read_completion_wallclock_ns(cq) / 1000000000) -
                time(NULL)) < DEADLINE_SECONDS);
    ibv_end_poll(cq);
}

CASE(clock_pages_are_read_only)
{
    off_t commands[] = { MLX5_IB_MMAP_CORE_CLOCK, MLX5_IB_MMAP_CLOCK_INFO };

    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        off_t offset = (commands[i] << 8) * PAGE;
        void *page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, context->cmd_fd,
                          offset);

        CHECK(page != MAP_FAILED);
        CHECK(mprotect(page, PAGE, PROT_WRITE));
        CHECK(mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, context->cmd_fd,
                   offset) == MAP_FAILED);
    }
}
