// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What `vcx bench` measures and perftest does not.  Each prints one line of
 * numbers.
 *
 *   verbs-bench pairs THREADS COUNT   register and free 4 KiB: pairs a second
 *   verbs-bench mixed THREADS COUNT   the same for 4 KiB to 4 MiB
 *   verbs-bench burst ROUNDS COUNT    hold COUNT MRs and free them: seconds in
 *                                     all, and microseconds for a registration
 *                                     at the 99th percentile
 *   verbs-bench mrs|qps 1 COUNT       microseconds for each of COUNT objects,
 *                                     and for each of the first tenth; then it
 *                                     holds them until its input ends
 */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

#include "rig.h"

#define LARGEST (4 * MIB)
#define MOST_THREADS 64

typedef struct Worker {
    pthread_t thread;
    uint8_t *buffer;
    size_t *sizes;
} Worker;

static int count;

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static struct ibv_mr *hold(void *buffer, size_t size)
{
    struct ibv_mr *mr = ibv_reg_mr(pd, buffer, size, IBV_ACCESS_LOCAL_WRITE |
                                                     IBV_ACCESS_REMOTE_WRITE);

    CHECK(mr);
    return mr;
}

static void *cycle(void *opaque)
{
    Worker *worker = opaque;

    for (int i = 0; i < count; i++) {
        CHECK(!ibv_dereg_mr(hold(worker->buffer, worker->sizes[i])));
    }
    return NULL;
}

static void pairs(int threads, bool mixed)
{
    Worker workers[MOST_THREADS];
    double start;

    CHECK(threads <= MOST_THREADS);
    srand48(1);
    for (int i = 0; i < threads; i++) {
        workers[i].buffer = buffer_new(LARGEST);
        workers[i].sizes = calloc(count, sizeof(size_t));
        CHECK(workers[i].sizes);
        for (int j = 0; j < count; j++) {
            workers[i].sizes[j] = PAGE * pow(LARGEST / PAGE, mixed * drand48());
        }
    }

    start = now();
    for (int i = 0; i < threads; i++) {
        CHECK(!pthread_create(&workers[i].thread, NULL, cycle, &workers[i]));
    }
    for (int i = 0; i < threads; i++) {
        CHECK(!pthread_join(workers[i].thread, NULL));
    }
    printf("%f\n", threads * count / (now() - start));
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) -
           (*(const double *)a < *(const double *)b);
}

static void burst(int rounds)
{
    size_t total = (size_t)rounds * count;
    struct ibv_mr **mrs = calloc(count, sizeof(*mrs));
    double *times = calloc(total, sizeof(*times));
    uint8_t *buffer = buffer_new(PAGE);
    double start = now(), seconds;

    CHECK(mrs && times);
    for (double *time = times; time < times + total;) {
        for (int i = 0; i < count; i++) {
            double before = now();

            mrs[i] = hold(buffer, PAGE);
            *time++ = now() - before;
        }
        for (int i = 0; i < count; i++) {
            CHECK(!ibv_dereg_mr(mrs[i]));
        }
    }
    seconds = now() - start;
    qsort(times, total, sizeof(*times), compare);
    printf("%f %f\n", seconds, times[total * 99 / 100] * 1e6);
}

static struct ibv_qp *small_qp_new(struct ibv_cq *cq)
{
    struct ibv_qp_init_attr attr = {
        .qp_type = IBV_QPT_RC,
        .send_cq = cq,
        .recv_cq = cq,
        .cap = { 1, 1, 1, 1 },
    };
    struct ibv_qp *qp = ibv_create_qp(pd, &attr);

    CHECK(qp);
    return qp;
}

/* A pair of QPs is created, connected and used for one write. */
static void add_two(bool qps, struct ibv_cq *cq, struct ibv_mr *mr)
{
    struct ibv_sge sge = slice(mr, 0, 1);
    Link link;

    if (!qps) {
        hold(mr->addr, PAGE);
        hold(mr->addr, PAGE);
        return;
    }
    link = link_connect(small_qp_new(cq), small_qp_new(cq), (LinkOptions) {});
    post_send(link.requester, request(IBV_WR_RDMA_WRITE, &sge, 1, &sge));
    EXPECT(link.requester, IBV_WC_SUCCESS);
}

static void accumulate(bool qps)
{
    struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
    struct ibv_mr *mr = hold(buffer_new(PAGE), PAGE);
    double start = now(), early = 0;

    CHECK(cq);
    for (int made = 2; made <= count; made += 2) {
        add_two(qps, cq, mr);
        if (!early && made >= count / 10) {
            early = (now() - start) / made;
        }
    }
    printf("%f %f\n", (now() - start) / count * 1e6, early * 1e6);
    fflush(stdout);
    while (getchar() != EOF) {
    }
}

int main(int argc, char **argv)
{
    int times;

    CHECK_EQ(argc, 4);
    times = atoi(argv[2]);
    count = atoi(argv[3]);
    CHECK(times > 0 && count > 0);
    context = open_device();
    pd = ibv_alloc_pd(context);
    CHECK(pd);

    if (!strcmp(argv[1], "burst")) {
        burst(times);
    } else if (!strcmp(argv[1], "mrs") || !strcmp(argv[1], "qps")) {
        accumulate(!strcmp(argv[1], "qps"));
    } else {
        pairs(times, !strcmp(argv[1], "mixed"));
    }
    return 0;
}
