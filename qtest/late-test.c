/*
 * vcx: how check=on delays work and the placement of data
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/checked.h"
#include "driver/wire.h"

#define TAIL sizeof(uint64_t)

/* Returns how long the next completion takes, to within the shortest wait. */
static int64_t time_completion(Checked *c, Ring *cq)
{
    int64_t time = 0;
    VcxCqe cqe;

    for (; !cq_poll(cq, &cqe); time += SHORTEST_WAIT_NS) {
        g_assert_cmpint(time, <=, LONGEST_WAIT_NS);
        step_clock(c->a, SHORTEST_WAIT_NS);
    }
    return time;
}

static int64_t time_write(Checked *c)
{
    post_write(c);
    return time_completion(c, &c->near.send_cq);
}

static void test_start(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    post_write(&c);
    step_clock(a, LONG_WAIT_NS / 2);
    post_write(&c);
    expect_member(a, "qps", 0, "wait", "*\"check\"*");
    g_assert_cmpint(time_completion(&c, &c.near.send_cq), >=, LONG_WAIT_NS / 2);
    /* The second has started with the first. */
    cq_expect(&c.near.send_cq, VCX_CQE_SENT);
}

static void test_patience(Adapter *a)
{
    unsigned long_waits = 0;
    int64_t time;
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    while ((time = time_write(&c)) >= LONG_WAIT_NS) {
        g_assert_cmpuint(++long_waits, <, 20);
    }
    g_assert_cmpuint(long_waits, >=, 8);
    g_assert_cmpint(time, >=, SHORTEST_WAIT_NS);
    g_assert_cmpint(time, <, SCALE_MS);

    step_clock(a, 10 * LONGEST_WAIT_NS);
    g_assert_cmpint(time_write(&c), >=, LONG_WAIT_NS);

    /* Another program's budget for delays is not affected. */
    a->pd = alloc_pd(a);
    checked_renew(&c, (QpOptions) { });
    for (int i = 0; i < 3; i++) {
        g_assert_cmpint(time_write(&c), >=, LONG_WAIT_NS);
    }
}

/* PDs whose numbers are 64 apart share their patience. */
static void test_patience_of_many(Adapter *a)
{
    unsigned long_waits = 0;
    Checked c[2];

    checked_set_up(&c[0], a, (QpOptions) { });
    c[1] = c[0];
    for (int i = 0; i < 64; i++) {
        a->pd = alloc_pd(a);
    }
    checked_renew(&c[1], (QpOptions) { });
    while (time_write(&c[long_waits % 2]) >= LONG_WAIT_NS) {
        g_assert_cmpuint(++long_waits, <, 20);
    }
}

static int64_t first_wait(const char *properties)
{
    g_autofree Adapter *a = g_new0(Adapter, 1);
    int64_t time;
    Checked c;

    adapter_start(a, properties, false);
    adapter_bring_up(a);
    checked_set_up(&c, a, (QpOptions) { });
    time = time_write(&c);
    adapter_stop(a);
    return time;
}

static void test_seed(void)
{
    int64_t time = first_wait("check=on,check-seed=5");

    g_assert_cmpint(first_wait("check=on,check-seed=5"), ==, time);
    g_assert_cmpint(first_wait("check=on,check-seed=6"), !=, time);
    g_assert_cmpint(first_wait("check-seed=5"), ==, 0);
}

static void test_flush(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    post_recv(&c.near, &c.local, 8);
    post_write(&c);
    qp_to_error(&c.near);
    cq_expect_none(&c.near.recv_cq);
    g_assert_cmpint(time_completion(&c, &c.near.send_cq), >=, LONG_WAIT_NS);
    cq_expect_error(&c.near.recv_cq, VCX_CQE_RECEIVE_ERROR,
                    VCX_SYNDROME_FLUSHED);

    post_write(&c);
    g_assert_cmpint(time_completion(&c, &c.near.send_cq), >, 0);
}

static void test_leaving(Adapter *a)
{
    VcxAtomicSeg operands = { .swap_add = cpu_to_be64(1) };
    Wqe wqe = wqe_new(VCX_WQE_FETCH_ADD, 0);
    uint8_t before;
    Checked c;

    /* A sender need not wait for its last message. */
    checked_set_up(&c, a, (QpOptions) { });
    post_recv(&c.far, &c.remote, CHECKED_SIZE);
    post_send(&c.near, &c.local, CHECKED_SIZE);
    qp_reset(&c.near);
    cq_expect(&c.far.recv_cq, VCX_CQE_RECEIVED);

    /* Nor need a responder, once it has seen an atomic act. */
    checked_renew(&c, (QpOptions) { });
    wqe_add_remote(&wqe, c.remote.key, c.remote.start);
    wqe_add(&wqe, &operands, sizeof(operands));
    wqe_add_data(&wqe, c.local.key, c.local.start, sizeof(uint64_t));
    before = region_byte(&c.remote, 0);
    sq_post(&c.near.sq, wqe);
    step_clock(a, LONGEST_WAIT_NS);
    g_assert_cmphex(region_byte(&c.remote, 0), !=, before);
    cq_expect_none(&c.near.send_cq);
    qp_to_error(&c.far);
    cq_expect(&c.near.send_cq, VCX_CQE_SENT);
}

static void give(Checked *c, RoceOperation operation, int psn, uint8_t fill)
{
    Packet packet = {
        .service = ROCE_RC,
        .operation = operation,
        .qpn = c->near.number,
        .psn = FIRST_PSN + psn,
        .source_port = ROCE_MIN_SOURCE_PORT,
    };
    Frame frame;

    if (operation == ROCE_WRITE_FIRST) {
        frame_put_number(&packet.rest, c->remote.start, sizeof(uint64_t));
        frame_put_number(&packet.rest, c->remote.key, sizeof(uint32_t));
        frame_put_number(&packet.rest, CHECKED_SIZE, sizeof(uint32_t));
    } else if (operation >= ROCE_READ_RESPONSE_FIRST) {
        frame_put_number(&packet.rest, ROCE_AETH_ACK, 1);
        frame_put_number(&packet.rest, 0, 3);
    }
    memset(packet.rest.bytes + packet.rest.size, fill, QP_MTU);
    packet.rest.size += QP_MTU;
    frame = packet_frame(&packet);
    wire_deliver(c->a, &frame);
}

static void arrive_in_two(Checked *c, RoceOperation first, RoceOperation last)
{
    uint8_t before = region_byte(&c->local, 0);

    give(c, first, 0, ~before);
    g_assert_cmphex(region_byte(&c->local, 0), ==, before);
    give(c, last, 1, before);
    g_assert_cmphex(region_byte(&c->local, 0), !=, before);
    g_assert_cmphex(region_byte(&c->local, 2 * QP_MTU - 1), ==, before);
}

static void test_data(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    c.near = qp_new(&c.v, (QpOptions) { .no_timeout = true });
    qp_connect(&c.near, peer_gids[GID_IPV4], CHECKED_PEER_QPN);
    c.local.length = 2 * QP_MTU;

    post_recv(&c.near, &c.local, c.local.length);
    arrive_in_two(&c, ROCE_SEND_FIRST, ROCE_SEND_LAST);
    cq_expect(&c.near.recv_cq, VCX_CQE_RECEIVED);

    sq_post(&c.near.sq, rdma_wqe(VCX_WQE_READ, &c.local, &c.remote));
    settle(&c);
    arrive_in_two(&c, ROCE_READ_RESPONSE_FIRST, ROCE_READ_RESPONSE_LAST);
    cq_expect(&c.near.send_cq, VCX_CQE_SENT);
}

/* More than is ever kept back. */
static void test_long_read(Adapter *a)
{
    enum { LENGTH = 10 * MiB };
    g_autofree uint8_t *data = g_malloc(LENGTH), *copy = g_malloc(LENGTH);
    Region to = { .start = guest_zalloc(a, LENGTH), LENGTH, a->dma_key };
    Region from = { .start = guest_zalloc(a, LENGTH) };
    Checked c;

    checked_set_up(&c, a, (QpOptions) { .no_timeout = true, .log_reads = 4 });
    fill_random(data, LENGTH);
    qtest_bufwrite(a->qts, from.start, data, LENGTH);
    mkey_begin(a, VCX_MKEY_MODE_PA, ALL_RIGHTS, from.start, LENGTH, 0);
    from.key = mkey_finish(a);
    sq_post(&c.near.sq, rdma_wqe(VCX_WQE_READ, &to, &from));
    expect_sent(&c, 1);
    qtest_bufread(a->qts, to.start, copy, LENGTH);
    g_assert_true(!memcmp(data, copy, LENGTH));
}

static bool has_arrived(Checked *c, size_t at)
{
    return region_byte(&c->remote, at) == region_byte(&c->local, at);
}

static void relax(Adapter *a, Region *region)
{
    uint8_t *mkc = mkey_begin(a, VCX_MKEY_MODE_MTT, ALL_RIGHTS, region->start,
                              region->length, 2);

    IFC_SET(mkc, mkc, relaxed_ordering_write, 1);
    pages_append(&region->pages);
    region->key = mkey_finish(a);
}

/* Posts a WRITE whose first and last bytes will be seen to arrive. */
static void begin_relaxed_write(Checked *c, size_t length)
{
    /* With patience of its own. */
    c->a->pd = alloc_pd(c->a);
    checked_renew(c, (QpOptions) { .no_timeout = true, .log_reads = 4 });
    c->local.length = length;
    relax(c->a, &c->remote);
    for (size_t at = 0; at < length; at += length - 1) {
        uint8_t other = ~region_byte(&c->local, at);

        pages_write(&c->remote.pages, at, &other, 1);
    }
    post_write(c);
}

static void run_to_tail(Checked *c)
{
    for (int64_t time = 0; !has_arrived(c, c->local.length - 1);
         time += SCALE_MS) {
        g_assert_cmpint(time, <=, LONGEST_WAIT_NS);
        step_clock(c->a, SCALE_MS);
    }
}

static void test_relaxed(Adapter *a)
{
    static const size_t lengths[] = { 64, 200 + TAIL / 2, CHECKED_SIZE };
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        size_t last = lengths[i] - 1;

        begin_relaxed_write(&c, lengths[i]);
        run_to_tail(&c);
        assert_same_bytes(&c.local, lengths[i] - TAIL, &c.remote,
                          lengths[i] - TAIL, TAIL);
        g_assert_false(has_arrived(&c, 0));
        cq_expect_none(&c.near.send_cq);

        /* A program may clear the flag that it has seen. */
        flip_byte(&c.remote, last);
        expect_sent(&c, 1);
        assert_same_bytes(&c.local, 0, &c.remote, 0, last);
        g_assert_false(has_arrived(&c, last));
    }
}

/* Each of these comes behind a relaxed WRITE, and must find it in place. */
static void test_relaxed_is_passed_by_none(Adapter *a)
{
    static const uint8_t opcodes[] = {
        VCX_WQE_SEND, VCX_WQE_WRITE, VCX_WQE_READ
    };
    Region strict;
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
        begin_relaxed_write(&c, CHECKED_SIZE);
        strict = region_new(a, 64, ALL_RIGHTS);
        if (opcodes[i] == VCX_WQE_SEND) {
            post_recv(&c.far, &strict, strict.length);
            post_send(&c.near, &strict, strict.length);
        } else {
            sq_post(&c.near.sq, rdma_wqe(opcodes[i], &strict, &strict));
        }
        run_to_tail(&c);
        step_clock(a, SCALE_MS);
        assert_same_bytes(&c.local, 0, &c.remote, 0, CHECKED_SIZE);
    }
}

static void test_relaxed_to_one_address(Adapter *a)
{
    Region shorter;
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    begin_relaxed_write(&c, CHECKED_SIZE);
    shorter = region_new(a, 100, ALL_RIGHTS);
    sq_post(&c.near.sq, rdma_wqe(VCX_WQE_WRITE, &shorter, &c.remote));
    expect_sent(&c, 2);
    assert_same_bytes(&shorter, 0, &c.remote, 0, shorter.length);
}

/* What has come of it must not land long after the program has moved on. */
static void test_relaxed_cut_short(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    relax(a, &c.remote);
    for (int fails = 0; fails < 2; fails++) {
        uint8_t before = region_byte(&c.remote, 0);

        c.near = qp_new(&c.v, (QpOptions) { });
        qp_connect(&c.near, peer_gids[GID_IPV4], CHECKED_PEER_QPN);
        give(&c, ROCE_WRITE_FIRST, 0, ~before);
        g_assert_cmphex(region_byte(&c.remote, 0), ==, before);
        if (fails) {
            qp_to_error(&c.near);
        } else {
            settle(&c);
        }
        g_assert_cmphex(region_byte(&c.remote, 0), !=, before);
    }
}

/* The checker's copy of a WQE may differ from the engine's in every way. */
static void test_rewritten_queue(Adapter *a)
{
    Wqe wqe = wqe_new(VCX_WQE_WRITE, 0);
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    for (int i = 0; i < 3; i++) {
        sq_post(&c.near.sq, wqe_new(VCX_WQE_NOP, 0));
    }
    /* One WQE of two blocks takes the place of the first two. */
    c.near.sq.posted = 0;
    wqe_add_remote(&wqe, c.remote.key, c.remote.start);
    for (size_t at = 0; at < CHECKED_SIZE; at += QP_MTU) {
        wqe_add_data(&wqe, c.local.key, c.local.start + at, QP_MTU);
    }
    sq_write(&c.near.sq, &wqe);
    sq_post(&c.near.sq, wqe_new(VCX_WQE_NOP, 0));
    expect_sent(&c, 2);
    assert_same_bytes(&c.local, 0, &c.remote, 0, CHECKED_SIZE);

    post_write(&c);
    flip_byte(&c.local, 0);
    expect_sent(&c, 1);
    expect_log(a, "hazard source-changed");
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("late/start", test_start, "check=on");
    add_adapter_test("late/patience", test_patience, "check=on");
    add_adapter_test("late/patience-of-many", test_patience_of_many,
                     "check=on");
    qtest_add_func("late/seed", test_seed);
    add_adapter_test("late/flush", test_flush, "check=on");
    add_adapter_test("late/leaving", test_leaving, "check=on");
    add_adapter_test("late/data", test_data, "check=on");
    add_adapter_test("late/long-read", test_long_read, "check=on");
    add_adapter_test("late/relaxed/tail-first", test_relaxed, "check=on");
    add_adapter_test("late/relaxed/passed-by-none",
                     test_relaxed_is_passed_by_none, "check=on");
    add_adapter_test("late/relaxed/one-address", test_relaxed_to_one_address,
                     "check=on");
    add_adapter_test("late/relaxed/cut-short", test_relaxed_cut_short,
                     "check=on");
    add_adapter_test("late/rewritten-queue", test_rewritten_queue, "check=on");
    return g_test_run();
}
