// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Keeps many QPs busy at once, with the time-out that most programs ask for.
 *
 *   crowd QPS BYTES [PEERS [MTU]]
 *
 * It prints a line about itself for each peer, and reads one from each in the
 * same order.  It has QPS to each.  Then each line of input is an order, which
 * it answers with "done" and the number of orders so far:
 *
 *   write|read|send   moves BYTES on every QP
 *   stream N          writes BYTES on every QP, N times over
 *   check             expects each peer's data, and makes ready for more
 */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "rig.h"

#define USUAL_TIMEOUT 14
/* The buffers of a peer's QPs overlap, but each begins at its own place. */
#define STRIDE 64

typedef struct Peer {
    struct ibv_mr *sink;
    struct ibv_sge their_source, their_sink;
} Peer;

typedef struct Lane {
    struct ibv_qp *qp;
    Peer *peer;
    size_t offset;
    int left;
} Lane;

static Peer *peers;
static Lane *lanes;
static struct ibv_cq *send_cq, *recv_cq;
static struct ibv_mr *source;
static int peer_count, lanes_each, lane_count, size;
static enum ibv_mtu mtu;

static void open_lanes(void)
{
    struct ibv_qp_init_attr attr = {
        .qp_type = IBV_QPT_RC,
        .send_cq = ibv_create_cq(context, lane_count, NULL, NULL, 0),
        .recv_cq = ibv_create_cq(context, lane_count, NULL, NULL, 0),
        .cap = { 1, 1, 1, 1 },
    };

    send_cq = attr.send_cq;
    recv_cq = attr.recv_cq;
    peers = calloc(peer_count, sizeof(*peers));
    lanes = calloc(lane_count, sizeof(*lanes));
    CHECK(peers && lanes && send_cq && recv_cq);
    for (int i = 0; i < lane_count; i++) {
        lanes[i] = (Lane) {
            .qp = ibv_create_qp(pd, &attr),
            .peer = &peers[i / lanes_each],
            .offset = i % lanes_each * STRIDE,
        };
        CHECK(lanes[i].qp);
    }
}

static void introduce(Peer *peer, const Lane *own)
{
    union ibv_gid gid = own_address().grh.dgid;

    peer->sink = region_new(source->length, ALL_ACCESS);
    printf("%llx %llx %p %x %p %x", gid.global.subnet_prefix,
           gid.global.interface_id, source->addr, source->rkey,
           peer->sink->addr, peer->sink->rkey);
    for (int i = 0; i < lanes_each; i++) {
        printf(" %x", own[i].qp->qp_num);
    }
    printf("\n");
}

static void post_receive(const Lane *lane)
{
    struct ibv_sge sge = slice(lane->peer->sink, lane->offset, size);

    post_recv(lane->qp, lane - lanes, &sge, 1);
}

static void connect_to(Peer *peer, const Lane *own)
{
    LinkOptions options = { .timeout = USUAL_TIMEOUT, .mtu = mtu };
    struct ibv_ah_attr address = own_address();
    struct ibv_qp theirs;

    CHECK_EQ(scanf("%llx %llx %" SCNx64 " %x %" SCNx64 " %x",
                   &address.grh.dgid.global.subnet_prefix,
                   &address.grh.dgid.global.interface_id,
                   &peer->their_source.addr, &peer->their_source.lkey,
                   &peer->their_sink.addr, &peer->their_sink.lkey), 6);
    for (int i = 0; i < lanes_each; i++) {
        CHECK_EQ(scanf("%x", &theirs.qp_num), 1);
        CHECK_EQ(qp_try_connect(own[i].qp, &theirs, address, options), 0);
        post_receive(&own[i]);
    }
}

static void post(const Lane *lane, enum ibv_wr_opcode opcode)
{
    bool reads = opcode == IBV_WR_RDMA_READ;
    const Peer *peer = lane->peer;
    struct ibv_sge local = slice(reads ? peer->sink : source, lane->offset,
                                 size);
    struct ibv_sge remote = reads ? peer->their_source : peer->their_sink;
    struct ibv_send_wr wr;

    remote.addr += lane->offset;
    wr = request(opcode, &local, 1, &remote);
    wr.wr_id = lane - lanes;
    post_send(lane->qp, wr);
}

static void move(enum ibv_wr_opcode opcode, int times)
{
    struct ibv_wc wc;

    for (int i = 0; i < lane_count; i++) {
        lanes[i].left = times;
        post(&lanes[i], opcode);
    }
    for (int done = 0; done < lane_count;) {
        if (ibv_poll_cq(send_cq, 1, &wc) <= 0) {
            /* The adapter needs the host's time more than we do. */
            usleep(10000);
            continue;
        }
        CHECK_EQ(wc.status, IBV_WC_SUCCESS);
        if (--lanes[wc.wr_id].left) {
            post(&lanes[wc.wr_id], opcode);
        } else {
            done++;
        }
    }
}

/* All have the same source, as it is the first buffer of each. */
static void check(void)
{
    struct ibv_wc wc;

    for (int i = 0; i < peer_count; i++) {
        CHECK(!memcmp(peers[i].sink->addr, source->addr, source->length));
        memset(peers[i].sink->addr, 0, source->length);
    }
    while (ibv_poll_cq(recv_cq, 1, &wc) > 0) {
        CHECK_EQ(wc.status, IBV_WC_SUCCESS);
        CHECK_EQ(wc.byte_len, size);
        post_receive(&lanes[wc.wr_id]);
    }
}

static void obey(const char *order)
{
    int times;

    if (!strcmp(order, "check")) {
        check();
    } else if (!strcmp(order, "send")) {
        move(IBV_WR_SEND, 1);
    } else if (!strcmp(order, "read")) {
        move(IBV_WR_RDMA_READ, 1);
    } else if (!strcmp(order, "write")) {
        move(IBV_WR_RDMA_WRITE, 1);
    } else {
        CHECK(!strcmp(order, "stream") && scanf("%d", &times) == 1);
        move(IBV_WR_RDMA_WRITE, times);
    }
}

static void read_arguments(int argc, char **argv)
{
    CHECK(argc >= 3 && argc <= 5);
    lanes_each = atoi(argv[1]);
    size = atoi(argv[2]);
    peer_count = argc > 3 ? atoi(argv[3]) : 1;
    mtu = argc > 4 ? IBV_MTU_256 + __builtin_ctz(atoi(argv[4]) / 256) : 0;
    lane_count = peer_count * lanes_each;
    CHECK(lanes_each > 0 && peer_count > 0 && size >= STRIDE);
}

int main(int argc, char **argv)
{
    char order[16];
    int orders = 0;

    read_arguments(argc, argv);
    setlinebuf(stdout);
    context = open_device();
    pd = ibv_alloc_pd(context);
    CHECK(pd);
    source = region_new((lanes_each - 1) * STRIDE + size, ALL_ACCESS);

    open_lanes();
    for (int i = 0; i < peer_count; i++) {
        introduce(&peers[i], &lanes[i * lanes_each]);
    }
    for (int i = 0; i < peer_count; i++) {
        connect_to(&peers[i], &lanes[i * lanes_each]);
    }
    printf("done 0\n");
    while (scanf("%15s", order) == 1) {
        obey(order);
        printf("done %d\n", ++orders);
    }
    return 0;
}
