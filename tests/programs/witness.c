// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Prints what a program sees of a fault.
 *
 *   witness send|write|read|atomic   posts one such request over loopback
 *   witness flood                    writes until a write fails
 *   witness qps|cqs|mrs              creates them until that fails, twice
 *
 * The first two kinds print each completion and asynchronous event until
 * standard input ends.  Then they move the QP to the error state.
 */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "rig.h"

#define MOST_OBJECTS 20000

static bool is(const char *word, const char *expected)
{
    return !strcmp(word, expected);
}

static void *create(const char *kind, struct ibv_cq *cq)
{
    static char page[PAGE] __attribute__((aligned(PAGE)));
    struct ibv_qp_init_attr attr = {
        .qp_type = IBV_QPT_RC,
        .send_cq = cq,
        .recv_cq = cq,
        .cap.max_send_wr = 1,
    };

    if (is(kind, "qps")) {
        return ibv_create_qp(pd, &attr);
    }
    if (is(kind, "cqs")) {
        return ibv_create_cq(context, 1, NULL, NULL, 0);
    }
    return ibv_reg_mr(pd, page, sizeof(page), 0);
}

static void exhaust(const char *kind)
{
    struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
    void *object, *last = NULL;
    int count = 0;

    CHECK(cq);
    while ((object = create(kind, cq))) {
        last = object;
        CHECK(++count < MOST_OBJECTS);
    }
    printf("%d, then %s\n", count, strerrorname_np(errno));

    CHECK(last);
    CHECK_EQ(is(kind, "qps") ? ibv_destroy_qp(last) :
             is(kind, "cqs") ? ibv_destroy_cq(last) : ibv_dereg_mr(last), 0);
    CHECK(create(kind, cq));
}

static void post(Link link, const char *kind, struct ibv_mr *mr)
{
    struct ibv_sge local = slice(mr, 0, sizeof(uint64_t));
    struct ibv_sge remote = slice(mr, PAGE, sizeof(uint64_t));
    struct ibv_send_wr wr = request(IBV_WR_RDMA_WRITE, &local, 1, &remote);

    if (is(kind, "send")) {
        wr.opcode = IBV_WR_SEND;
        post_recv(link.responder, 0, &remote, 1);
    } else if (is(kind, "read")) {
        wr.opcode = IBV_WR_RDMA_READ;
    } else if (is(kind, "atomic")) {
        wr.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD;
        wr.wr.atomic.remote_addr = remote.addr;
        wr.wr.atomic.rkey = remote.lkey;
    }
    post_send(link.requester, wr);
}

/* Returns whether there was a successful one, which it prints if asked to. */
static bool report_completion(struct ibv_qp *qp, bool even_success)
{
    struct ibv_wc wc;

    if (ibv_poll_cq(qp->send_cq, 1, &wc) != 1) {
        return false;
    }
    if (wc.status) {
        printf("completion: %s, vendor error %#x\n",
               ibv_wc_status_str(wc.status), wc.vendor_err);
    } else if (even_success) {
        puts("completion: success");
    }
    return !wc.status;
}

static void watch(const char *kind)
{
    struct ibv_mr *mr = region_new(2 * PAGE, ALL_ACCESS);
    Link link = link_open((LinkOptions) {});
    struct ibv_qp_attr broken = { .qp_state = IBV_QPS_ERR };
    struct pollfd files[] = {
        { .fd = STDIN_FILENO, .events = POLLIN },
        { .fd = context->async_fd, .events = POLLIN },
    };
    struct ibv_async_event event;
    bool flowing = false;

    post(link, kind, mr);
    printf("posted on QP %#x\n", link.requester->qp_num);
    while (poll(files, ARRAY_SIZE(files), flowing ? 0 : 10) >= 0 &&
           !files[0].revents) {
        flowing = report_completion(link.requester, !is(kind, "flood")) &&
                  is(kind, "flood");
        if (flowing) {
            post(link, kind, mr);
        }
        if (!files[1].revents) {
            continue;
        }
        if (ibv_get_async_event(context, &event)) {
            files[1].fd = -1;
        } else {
            printf("event: %s\n", ibv_event_type_str(event.event_type));
            ibv_ack_async_event(&event);
        }
    }
    if (!ibv_modify_qp(link.requester, &broken, IBV_QP_STATE)) {
        report_completion(link.requester, false);
    }
}

int main(int argc, char **argv)
{
    CHECK_EQ(argc, 2);
    setvbuf(stdout, NULL, _IOLBF, 0);
    context = open_device();
    pd = ibv_alloc_pd(context);
    CHECK(pd);

    if (is(argv[1], "qps") || is(argv[1], "cqs") || is(argv[1], "mrs")) {
        exhaust(argv[1]);
    } else {
        watch(argv[1]);
    }
    return 0;
}
