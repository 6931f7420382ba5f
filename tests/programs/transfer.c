// SPDX-License-Identifier: GPL-2.0-or-later
/* Transfers that succeed: the right bytes arrive, and no others change. */
#include <arpa/inet.h>
#include <netinet/ip.h>

#include "rig.h"

#define IMMEDIATE 0x01020304
#define RECV_ID 77
#define GRH_SIZE 40
/* Odd offsets just short of a page's end, so that most messages cross it. */
#define SOURCE_OFFSET (PAGE - 7)
#define SINK_OFFSET (PAGE - 101)

static bool is_send(enum ibv_wr_opcode opcode)
{
    return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM;
}

static bool has_immediate(enum ibv_wr_opcode opcode)
{
    return opcode == IBV_WR_SEND_WITH_IMM ||
           opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

static void expect_receive(Link link, enum ibv_wr_opcode opcode, size_t size)
{
    struct ibv_wc wc = EXPECT(link.responder, IBV_WC_SUCCESS);

    CHECK_EQ(wc.wr_id, RECV_ID);
    CHECK_EQ(wc.byte_len, size);
    CHECK_EQ(wc.opcode,
             is_send(opcode) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM);
    CHECK_EQ(!!(wc.wc_flags & IBV_WC_WITH_IMM), has_immediate(opcode));
    if (has_immediate(opcode)) {
        CHECK_EQ(ntohl(wc.imm_data), IMMEDIATE);
    }
}

/* Makes one transfer of @size bytes, and checks its completions. */
static void perform(Link link, struct ibv_send_wr wr, struct ibv_sge *receive,
                    int receive_count, size_t size)
{
    bool consumes_receive = is_send(wr.opcode) || has_immediate(wr.opcode);
    struct ibv_wc wc;

    if (consumes_receive) {
        post_recv(link.responder, RECV_ID, receive,
                  is_send(wr.opcode) ? receive_count : 0);
    }
    wr.wr_id = size;
    wr.imm_data = htonl(IMMEDIATE);
    post_send(link.requester, wr);

    wc = EXPECT(link.requester, IBV_WC_SUCCESS);
    CHECK_EQ(wc.wr_id, size);
    if (wr.opcode == IBV_WR_RDMA_READ) {
        CHECK_EQ(wc.opcode, IBV_WC_RDMA_READ);
        CHECK_EQ(wc.byte_len, size);
    } else {
        CHECK_EQ(wc.opcode,
                 is_send(wr.opcode) ? IBV_WC_SEND : IBV_WC_RDMA_WRITE);
    }
    if (consumes_receive) {
        expect_receive(link, wr.opcode, size);
    }
}

/* A message's pieces; a list ends at the first zero. */
typedef struct Shape {
    size_t source[MAX_SGE], sink[MAX_SGE];
} Shape;

/* Lays the pieces out with gaps between them, and returns their number. */
static int scatter(struct ibv_sge *list, const struct ibv_mr *mr,
                   size_t offset, const size_t *pieces)
{
    int count;

    for (count = 0; count < MAX_SGE && pieces[count]; count++) {
        list[count] = slice(mr, offset, pieces[count]);
        offset += pieces[count] + 13;
    }
    return count;
}

static size_t total(const size_t *pieces)
{
    size_t sum = 0;

    for (int i = 0; i < MAX_SGE; i++) {
        sum += pieces[i];
    }
    return sum;
}

/* Returns what @sink must hold once @from has been copied to @to. */
static uint8_t *predict(const struct ibv_mr *sink, const struct ibv_sge *to,
                        const struct ibv_sge *from, size_t size)
{
    uint8_t *expected = snapshot(sink);
    size_t read = 0, written = 0;

    while (size--) {
        expected[to->addr - (uintptr_t)sink->addr + written++] =
            ((uint8_t *)(uintptr_t)from->addr)[read++];
        if (read == from->length) {
            from++;
            read = 0;
        }
        if (written == to->length) {
            to++;
            written = 0;
        }
    }
    return expected;
}

static void transfer(Link link, enum ibv_wr_opcode opcode, int flags,
                     Shape shape)
{
    size_t size = total(shape.source);
    struct ibv_mr *source = region_new(size + 2 * PAGE, IBV_ACCESS_REMOTE_READ);
    struct ibv_mr *sink = region_new(total(shape.sink) + 2 * PAGE, ALL_ACCESS);
    struct ibv_sge from[MAX_SGE], to[MAX_SGE];
    int from_count = scatter(from, source, SOURCE_OFFSET, shape.source);
    int to_count = scatter(to, sink, SINK_OFFSET, shape.sink);
    uint8_t *expected = predict(sink, to, from, size);
    struct ibv_send_wr wr = opcode == IBV_WR_RDMA_READ ?
                            request(opcode, to, to_count, from) :
                            request(opcode, from, from_count, to);

    /* Inline data is copied by the library, so its key must not matter. */
    for (int i = 0; flags & IBV_SEND_INLINE && i < from_count; i++) {
        from[i].lkey = 0;
    }
    wr.send_flags |= flags;
    perform(link, wr, to, to_count, size);

    CHECK(!memcmp(sink->addr, expected, sink->length));
    free(expected);
    CHECK_EQ(ibv_dereg_mr(source), 0);
    CHECK_EQ(ibv_dereg_mr(sink), 0);
}

static void around_each_mtu(enum ibv_qp_type type, enum ibv_wr_opcode opcode)
{
    for (enum ibv_mtu mtu = IBV_MTU_256; mtu <= IBV_MTU_4096; mtu++) {
        size_t bytes = 128 << mtu;
        size_t sizes[] = {
            1, bytes - 1, bytes, bytes + 1, 2 * bytes, 3 * bytes + 2,
            100 * bytes + 3,
        };
        Link link = link_open((LinkOptions) { .type = type, .mtu = mtu });

        for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
            transfer(link, opcode, 0, (Shape) { { sizes[i] }, { sizes[i] } });
        }
        link_close(link);
    }
}

CASE(send_around_mtu)
{
    around_each_mtu(IBV_QPT_RC, IBV_WR_SEND);
}

CASE(send_with_immediate_around_mtu)
{
    around_each_mtu(IBV_QPT_RC, IBV_WR_SEND_WITH_IMM);
}

CASE(write_around_mtu)
{
    around_each_mtu(IBV_QPT_RC, IBV_WR_RDMA_WRITE);
}

CASE(write_with_immediate_around_mtu)
{
    around_each_mtu(IBV_QPT_RC, IBV_WR_RDMA_WRITE_WITH_IMM);
}

CASE(read_around_mtu)
{
    around_each_mtu(IBV_QPT_RC, IBV_WR_RDMA_READ);
}

CASE(uc_send_and_write)
{
    around_each_mtu(IBV_QPT_UC, IBV_WR_SEND);
    around_each_mtu(IBV_QPT_UC, IBV_WR_RDMA_WRITE_WITH_IMM);
}

CASE(uneven_lists)
{
    Link link = link_open((LinkOptions) {});

    /* The receive is longer than the message, and its tail must stay. */
    transfer(link, IBV_WR_SEND, 0,
             (Shape) { { 1, 1500, 7, 4099 }, { 1023, 2, 9000 } });
    transfer(link, IBV_WR_SEND, 0, (Shape) { { 5000 }, { 3, 1, 1020, 3976 } });
    transfer(link, IBV_WR_RDMA_WRITE, 0,
             (Shape) { { 1025, 1, 1022, 5000 }, { 7048 } });
    transfer(link, IBV_WR_RDMA_READ, 0,
             (Shape) { { 7048 }, { 5000, 1022, 1, 1025 } });
    link_close(link);
}

/* Enough messages of enough sizes that some WQE wraps around the ring. */
CASE(inline_data)
{
    Link link = link_open((LinkOptions) { .mtu = IBV_MTU_256 });

    for (size_t last = 1; last <= MAX_INLINE - 16; last += 5) {
        Shape shape = { { 3, 13, last }, { 16 + last } };

        transfer(link, IBV_WR_SEND, IBV_SEND_INLINE, shape);
        transfer(link, IBV_WR_RDMA_WRITE, IBV_SEND_INLINE, shape);
    }
    link_close(link);
}

/* No memory is touched, so the remote key is not even looked at. */
CASE(zero_length)
{
    static const enum ibv_wr_opcode opcodes[] = {
        IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE,
        IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ,
    };
    struct ibv_sge nowhere = { .addr = 0xdead0000, .lkey = 0x7fffff55 };
    Link link = link_open((LinkOptions) {});

    for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
        perform(link, request(opcodes[i], NULL, 0, &nowhere), NULL, 0, 0);
    }
    link_close(link);
}

CASE(unsignalled_requests_give_no_completion)
{
    struct ibv_mr *mr = region_new(PAGE, ALL_ACCESS);
    Link link = link_open((LinkOptions) {});

    for (int i = 0; i < 4; i++) {
        struct ibv_sge from = slice(mr, 8 * i, 8);
        struct ibv_sge to = slice(mr, 1024 + 8 * i, 8);
        struct ibv_send_wr wr = request(IBV_WR_RDMA_WRITE, &from, 1, &to);

        wr.wr_id = i;
        wr.send_flags = i == 3 ? IBV_SEND_SIGNALED : 0;
        post_send(link.requester, wr);
    }
    CHECK_EQ(EXPECT(link.requester, IBV_WC_SUCCESS).wr_id, 3);
    CHECK(!memcmp(mr->addr, mr->addr + 1024, 32));
    link_close(link);
}

CASE(rnr_without_retries_fails)
{
    Link link = link_open((LinkOptions) { .no_rnr_retry = true });

    post_send(link.requester, request(IBV_WR_SEND, NULL, 0, NULL));
    EXPECT(link.requester, IBV_WC_RNR_RETRY_EXC_ERR);
    CHECK_EQ(qp_state(link.requester), IBV_QPS_ERR);
    CHECK_EQ(qp_state(link.responder), IBV_QPS_RTS);
    link_close(link);
}

CASE(rnr_is_retried_until_a_receive_comes)
{
    struct ibv_mr *mr = region_new(2 * PAGE, ALL_ACCESS);
    struct ibv_sge from = slice(mr, 0, PAGE), to = slice(mr, PAGE, PAGE);
    Link link = link_open((LinkOptions) {});
    struct ibv_wc wc;

    post_send(link.requester, request(IBV_WR_SEND, &from, 1, NULL));

    /* A later send has met its RNR NAK, so this one has had its turn. */
    rnr_without_retries_fails();
    CHECK_EQ(ibv_poll_cq(link.requester->send_cq, 1, &wc), 0);

    post_recv(link.responder, RECV_ID, &to, 1);
    EXPECT(link.requester, IBV_WC_SUCCESS);
    expect_receive(link, IBV_WR_SEND, PAGE);
    CHECK(!memcmp(mr->addr, mr->addr + PAGE, PAGE));
    link_close(link);
}

/* Returns the old value of the MR's first word. */
static uint64_t atomic(Link link, struct ibv_mr *mr, enum ibv_wr_opcode opcode,
                       uint64_t compare_add, uint64_t swap)
{
    struct ibv_sge result = slice(mr, 8, 8);
    struct ibv_send_wr wr = request(opcode, &result, 1, NULL);

    wr.wr.atomic.remote_addr = (uintptr_t)mr->addr;
    wr.wr.atomic.rkey = mr->rkey;
    wr.wr.atomic.compare_add = compare_add;
    wr.wr.atomic.swap = swap;
    post_send(link.requester, wr);
    EXPECT(link.requester, IBV_WC_SUCCESS);
    return ((uint64_t *)mr->addr)[1];
}

CASE(atomics)
{
    struct ibv_mr *mr = region_new(PAGE, ALL_ACCESS);
    Link link = link_open((LinkOptions) {});
    uint64_t *word = mr->addr;

    *word = 255;
    CHECK_EQ(atomic(link, mr, IBV_WR_ATOMIC_FETCH_AND_ADD, 2, 0), 255);
    CHECK_EQ(*word, 257);
    CHECK_EQ(atomic(link, mr, IBV_WR_ATOMIC_CMP_AND_SWP, 256, 9), 257);
    CHECK_EQ(*word, 257);
    CHECK_EQ(atomic(link, mr, IBV_WR_ATOMIC_CMP_AND_SWP, 257, 9), 257);
    CHECK_EQ(*word, 9);
    link_close(link);
}

CASE(ud_send)
{
    struct ibv_mr *mr = region_new(2 * PAGE, ALL_ACCESS);
    struct ibv_sge from = slice(mr, 0, 1000), to = slice(mr, PAGE, PAGE);
    struct ibv_send_wr wr = request(IBV_WR_SEND, &from, 1, NULL);
    Link link = link_open((LinkOptions) { .type = IBV_QPT_UD });
    struct iphdr *ip = mr->addr + PAGE + GRH_SIZE - sizeof(*ip);
    struct ibv_ah_attr address = own_address();
    struct ibv_wc wc;

    wr.wr.ud.ah = ibv_create_ah(pd, &address);
    CHECK(wr.wr.ud.ah);
    wr.wr.ud.remote_qpn = link.responder->qp_num;
    wr.wr.ud.remote_qkey = QKEY;
    post_recv(link.responder, RECV_ID, &to, 1);
    post_send(link.requester, wr);

    EXPECT(link.requester, IBV_WC_SUCCESS);
    wc = EXPECT(link.responder, IBV_WC_SUCCESS);
    CHECK_EQ(wc.byte_len, GRH_SIZE + from.length);
    CHECK_EQ(wc.src_qp, link.requester->qp_num);
    CHECK(wc.wc_flags & IBV_WC_GRH);
    CHECK(!memcmp(&ip->saddr, &address.grh.dgid.raw[12], sizeof(ip->saddr)));
    CHECK(!memcmp(mr->addr, mr->addr + PAGE + GRH_SIZE, from.length));
    link_close(link);
}

static struct ibv_qp *ud_qp_new(uint32_t flags)
{
    struct ibv_cq *cq = ibv_create_cq(context, 4, NULL, NULL, 0);
    struct ibv_qp_init_attr_ex attr = {
        .qp_type = IBV_QPT_UD,
        .send_cq = cq,
        .recv_cq = cq,
        .cap = { 2, 2, 1, 1, 0 },
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS,
        .pd = pd,
        .create_flags = flags,
    };
    struct ibv_qp *qp = ibv_create_qp_ex(context, &attr);

    CHECK(qp);
    return qp;
}

/* Both QPs are members.  Closing the link finds any receive too many. */
CASE(ud_multicast)
{
    const union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };
    struct ibv_mr *mr = region_new(3 * PAGE, ALL_ACCESS);
    struct ibv_sge from = slice(mr, 0, 100);
    struct ibv_send_wr wr = request(IBV_WR_SEND, &from, 1, NULL);
    Link link = link_connect(ud_qp_new(IBV_QP_CREATE_BLOCK_SELF_MCAST_LB),
                             ud_qp_new(0), (LinkOptions) {});
    struct ibv_qp *members[] = { link.requester, link.responder };
    struct ibv_ah_attr address = own_address();

    address.grh.dgid = group;
    wr.wr.ud.ah = ibv_create_ah(pd, &address);
    CHECK(wr.wr.ud.ah);
    wr.wr.ud.remote_qpn = 0xffffff;
    wr.wr.ud.remote_qkey = QKEY;
    for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
        struct ibv_sge to = slice(mr, (i + 1) * PAGE, PAGE);

        CHECK_EQ(ibv_attach_mcast(members[i], &group, 0), 0);
        post_recv(members[i], RECV_ID, &to, 1);
        post_recv(members[i], RECV_ID, &to, 1);
    }

    post_send(link.requester, wr);
    CHECK_EQ(EXPECT(link.requester, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
    CHECK_EQ(EXPECT(link.responder, IBV_WC_SUCCESS).opcode, IBV_WC_RECV);
    CHECK(!memcmp(mr->addr, mr->addr + 2 * PAGE + GRH_SIZE, from.length));

    CHECK_EQ(ibv_detach_mcast(link.responder, &group, 0), 0);
    post_send(link.responder, wr);
    CHECK_EQ(EXPECT(link.responder, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
    CHECK_EQ(EXPECT(link.requester, IBV_WC_SUCCESS).src_qp,
             link.responder->qp_num);

    CHECK_EQ(ibv_detach_mcast(link.requester, &group, 0), 0);
    link_close(link);
}
