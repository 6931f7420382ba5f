// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps many QPs busy at once, with the time-out that most programs ask for.
 *
 *   crowd QPS BYTES
 *
 * It prints a line about itself and reads its peer's.  Then each line of input
 * is an order, which it answers with "done" and the number of orders so far:
 *
 *   write|read|send   moves BYTES on every QP
 *   check             expects the peer's data, and makes ready for more
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "rig.h"

#define USUAL_TIMEOUT 14
/* The QPs' buffers overlap, but each begins at a place of its own. */
#define STRIDE 64

static struct ibv_qp **qps;
static struct ibv_cq *cq;
static struct ibv_mr *source, *sink;
static struct ibv_sge peer_source, peer_sink;
static int count, size;

static void open_qps(void)
{
    struct ibv_qp_init_attr attr = {
        .qp_type = IBV_QPT_RC,
        .send_cq = cq,
        .recv_cq = ibv_create_cq(context, count, NULL, NULL, 0),
        .cap = { 1, 1, 1, 1 },
    };

    qps = calloc(count, sizeof(*qps));
    CHECK(qps && cq && attr.recv_cq);
    for (int i = 0; i < count; i++) {
        qps[i] = ibv_create_qp(pd, &attr);
        CHECK(qps[i]);
    }
}

static void introduce(void)
{
    union ibv_gid gid = own_address().grh.dgid;

    printf("%llx %llx %p %x %p %x", gid.global.subnet_prefix,
           gid.global.interface_id, source->addr, source->rkey, sink->addr,
           sink->rkey);
    for (int i = 0; i < count; i++) {
        printf(" %x", qps[i]->qp_num);
    }
    printf("\n");
}

static void post_receive(int i)
{
    struct ibv_sge sge = slice(sink, i * STRIDE, size);

    post_recv(qps[i], i, &sge, 1);
}

static void connect_to_peer(void)
{
    struct ibv_ah_attr address = own_address();
    struct ibv_qp peer;

    CHECK_EQ(scanf("%llx %llx %" SCNx64 " %x %" SCNx64 " %x",
                   &address.grh.dgid.global.subnet_prefix,
                   &address.grh.dgid.global.interface_id, &peer_source.addr,
                   &peer_source.lkey, &peer_sink.addr, &peer_sink.lkey), 6);
    for (int i = 0; i < count; i++) {
        CHECK_EQ(scanf("%x", &peer.qp_num), 1);
        CHECK_EQ(qp_try_connect(qps[i], &peer, address,
                                (LinkOptions) { .timeout = USUAL_TIMEOUT }), 0);
        post_receive(i);
    }
}

static void move(enum ibv_wr_opcode opcode)
{
    bool reads = opcode == IBV_WR_RDMA_READ;
    struct ibv_wc wc;

    for (int i = 0; i < count; i++) {
        struct ibv_sge local = slice(reads ? sink : source, i * STRIDE, size);
        struct ibv_sge remote = reads ? peer_source : peer_sink;

        remote.addr += i * STRIDE;
        post_send(qps[i], request(opcode, &local, 1, &remote));
    }
    for (int done = 0; done < count;) {
        if (ibv_poll_cq(cq, 1, &wc) > 0) {
            CHECK_EQ(wc.status, IBV_WC_SUCCESS);
            done++;
        } else {
            /* The adapter needs the host's time more than we do. */
            usleep(10000);
        }
    }
}

/* Both ends have the same source, as it is the first buffer of each. */
static void check(void)
{
    struct ibv_wc wc;

    CHECK(!memcmp(sink->addr, source->addr, sink->length));
    memset(sink->addr, 0, sink->length);
    while (ibv_poll_cq(qps[0]->recv_cq, 1, &wc) > 0) {
        CHECK_EQ(wc.status, IBV_WC_SUCCESS);
        CHECK_EQ(wc.byte_len, size);
        post_receive(wc.wr_id);
    }
}

static void obey(const char *order)
{
    if (!strcmp(order, "check")) {
        check();
    } else if (!strcmp(order, "send")) {
        move(IBV_WR_SEND);
    } else if (!strcmp(order, "read")) {
        move(IBV_WR_RDMA_READ);
    } else {
        CHECK(!strcmp(order, "write"));
        move(IBV_WR_RDMA_WRITE);
    }
}

int main(int argc, char **argv)
{
    char order[16];
    int orders = 0;

    CHECK_EQ(argc, 3);
    count = atoi(argv[1]);
    size = atoi(argv[2]);
    CHECK(count > 0 && size >= STRIDE);
    setlinebuf(stdout);
    context = open_device();
    pd = ibv_alloc_pd(context);
    CHECK(pd);
    source = region_new((count - 1) * STRIDE + size, ALL_ACCESS);
    sink = region_new(source->length, ALL_ACCESS);
    cq = ibv_create_cq(context, count, NULL, NULL, 0);

    open_qps();
    introduce();
    connect_to_peer();
    printf("done 0\n");
    while (scanf("%15s", order) == 1) {
        obey(order);
        printf("done %d\n", ++orders);
    }
    return 0;
}
