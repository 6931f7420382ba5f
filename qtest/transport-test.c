/*
 * vcx: queue pairs that talk by loopback
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "driver/checked.h"
#include "driver/wire.h"

#define SIZE (5 * QP_MTU)

typedef Loop Fixture;

static void set_up(Fixture *f, Adapter *a, QpOptions options)
{
    loop_set_up(f, a, SIZE, options);
}

static uint32_t length_of(VcxCqe cqe)
{
    return be32_to_cpu(cqe.byte_count);
}

static void transfer(Fixture *f, uint8_t opcode, size_t len)
{
    Adapter *a = f->v.adapter;
    Region local = region_new(a, len + 1, ALL_RIGHTS);
    Region remote = region_new(a, len + 1, ALL_RIGHTS);
    const Region *target = opcode == VCX_WQE_READ ? &local : &remote;
    uint8_t beyond = region_byte(target, len);
    VcxCqe cqe;

    if (opcode == VCX_WQE_SEND) {
        post_recv(&f->far, &remote, len + 1);
        post_send(&f->near, &local, len);
        cqe = cq_expect(&f->far.recv_cq, VCX_CQE_RECEIVED);
        g_assert_cmpuint(length_of(cqe), ==, len);
    } else {
        post_rdma(&f->near, opcode, &local, remote.key, remote.start, len);
    }
    cqe = cq_expect(&f->near.send_cq, VCX_CQE_SENT);
    g_assert_cmpuint(length_of(cqe), ==, len);
    g_assert_cmphex(be32_to_cpu(cqe.opcode_qpn), ==,
                    opcode << 24 | f->near.number);
    cq_expect_none(&f->far.recv_cq);
    assert_same_bytes(&local, 0, &remote, 0, len);
    g_assert_cmphex(region_byte(target, len), ==, beyond);
}

static void test_sizes(Adapter *a)
{
    /* The last is more than the window of unacknowledged packets. */
    static const size_t sizes[] = {
        0, 1, QP_MTU - 1, QP_MTU, QP_MTU + 1, 3 * QP_MTU, 200 * KiB + 3,
    };
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        transfer(&f, VCX_WQE_SEND, sizes[i]);
        transfer(&f, VCX_WQE_WRITE, sizes[i]);
        transfer(&f, VCX_WQE_READ, sizes[i]);
    }
    g_assert_cmpuint(COUNTER(&f.v, rx_write_requests), ==, ARRAY_SIZE(sizes));
    g_assert_cmpuint(COUNTER(&f.v, rx_read_requests), ==, ARRAY_SIZE(sizes));
    g_assert_cmpuint(COUNTER(&f.v, duplicate_request), ==, 0);
    wire_expect_silence(a);
}

/* Far more than one doorbell may do, so a bottom half has to go on. */
static void test_long_message(Adapter *a)
{
    enum { LENGTH = 48 * MiB };
    uint64_t from = guest_zalloc(a, LENGTH);
    uint64_t to = guest_zalloc(a, LENGTH);
    Region local = { .key = a->dma_key, .start = from };
    uint32_t key;
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    mkey_begin(a, VCX_MKEY_MODE_PA, ALL_RIGHTS, to, LENGTH, 0);
    key = mkey_finish(a);
    qtest_writel(a->qts, from, 0x600dcafe);
    qtest_writel(a->qts, from + LENGTH - 4, 0x600dcafe);

    /* A paused machine does no DMA. */
    qtest_qmp_assert_success(a->qts, "{ 'execute': 'stop' }");
    post_rdma(&f.near, VCX_WQE_WRITE, &local, key, to, LENGTH);
    g_assert_cmphex(qtest_readl(a->qts, to), ==, 0);
    qtest_qmp_assert_success(a->qts, "{ 'execute': 'cont' }");
    cq_expect(&f.near.send_cq, VCX_CQE_SENT);
    g_assert_cmphex(qtest_readl(a->qts, to + LENGTH - 4), ==, 0x600dcafe);
}

static void test_immediates(Adapter *a)
{
    Wqe send = wqe_new(VCX_WQE_SEND_IMMEDIATE, 0x11111111);
    Wqe write = wqe_new(VCX_WQE_WRITE_IMMEDIATE, 0x22222222);
    VcxCqe cqe;
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    post_recv(&f.far, &f.remote, SIZE);
    rq_post_list(&f.far.rq, (Wqe) { });
    wqe_add_data(&send, f.local.key, f.local.start, QP_MTU + 1);
    wqe_add_remote(&write, f.remote.key, f.remote.start);
    wqe_add_data(&write, f.local.key, f.local.start, SIZE);
    sq_post(&f.near.sq, send);
    sq_post(&f.near.sq, write);

    cqe = cq_expect(&f.far.recv_cq, VCX_CQE_RECEIVED_IMMEDIATE);
    g_assert_cmphex(cqe.immediate, ==, 0x11111111);
    cqe = cq_expect(&f.far.recv_cq, VCX_CQE_WRITE_IMMEDIATE);
    g_assert_cmphex(cqe.immediate, ==, 0x22222222);
    g_assert_cmpuint(length_of(cqe), ==, SIZE);
    g_assert_cmpuint(be16_to_cpu(cqe.wqe_counter), ==, 1);
    assert_same_bytes(&f.local, 0, &f.remote, 0, SIZE);
}

/* WQEs of several blocks go round the ring and across its pages. */
static void test_lists_and_wrapping(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    for (int i = 0; i < 150; i++) {
        Wqe send = wqe_new(VCX_WQE_SEND, 0);
        Wqe receive = { };
        uint8_t sent[123], received[sizeof(sent)];
        uint16_t counter;

        fill_random(sent, sizeof(sent));
        wqe_add_inline(&send, sent, sizeof(sent));
        wqe_add_data(&send, f.local.key, f.local.start + i, 1500);
        wqe_add_data(&receive, f.remote.key, f.remote.start, 3);
        wqe_add_data(&receive, f.remote.key, f.remote.start + 3, 1000);
        wqe_add_data(&receive, f.remote.key, f.remote.start + 2000, 2000);
        rq_post_list(&f.far.rq, receive);
        counter = sq_post(&f.near.sq, send);

        g_assert_cmpuint(
            be16_to_cpu(cq_expect(&f.near.send_cq, VCX_CQE_SENT).wqe_counter),
            ==, counter);
        g_assert_cmpuint(length_of(cq_expect(&f.far.recv_cq, VCX_CQE_RECEIVED)),
                         ==, 1623);
        pages_read(&f.remote.pages, 0, received, sizeof(received));
        g_assert_cmpmem(sent, sizeof(sent), received, sizeof(received));
        assert_same_bytes(&f.local, i, &f.remote, 123, 880);
        assert_same_bytes(&f.local, i + 880, &f.remote, 2000, 620);
    }
}

/* A fenced write must forward what the unsignaled reads before it fetch. */
static void test_unsignaled_and_fence(Adapter *a)
{
    /* The second is more than may be outstanding. */
    static const unsigned read_counts[] = { 1, 9 };
    Region copy = region_new(a, SIZE, ALL_RIGHTS);
    Fixture f;

    set_up(&f, a, (QpOptions) { .log_reads = 2 });
    for (size_t i = 0; i < ARRAY_SIZE(read_counts); i++) {
        Region source = region_new(a, SIZE, ALL_RIGHTS);
        Wqe read = wqe_new(VCX_WQE_READ, 0);
        Wqe write = wqe_new(VCX_WQE_WRITE, 0);
        uint16_t counter;

        read.control.flags = 0;
        wqe_add_remote(&read, source.key, source.start);
        wqe_add_data(&read, f.local.key, f.local.start, SIZE);
        write.control.flags |= VCX_FENCE_READS << R_VCX_CONTROL_FENCE_SHIFT;
        wqe_add_remote(&write, copy.key, copy.start);
        wqe_add_data(&write, f.local.key, f.local.start, SIZE);

        for (unsigned n = 0; n < read_counts[i]; n++) {
            sq_write(&f.near.sq, &read);
        }
        counter = sq_post(&f.near.sq, write);
        g_assert_cmpuint(
            be16_to_cpu(cq_expect(&f.near.send_cq, VCX_CQE_SENT).wqe_counter),
            ==, counter);
        assert_same_bytes(&source, 0, &copy, 0, SIZE);
    }
}

static void post_atomic(Fixture *f, uint8_t opcode, uint64_t addr,
                        uint64_t swap_add, uint64_t compare)
{
    VcxAtomicSeg seg = { cpu_to_be64(swap_add), cpu_to_be64(compare) };
    Wqe wqe = wqe_new(opcode, 0);

    wqe_add_remote(&wqe, f->remote.key, addr);
    wqe_add(&wqe, &seg, sizeof(seg));
    wqe_add_data(&wqe, f->local.key, f->local.start, sizeof(uint64_t));
    sq_post(&f->near.sq, wqe);
}

static uint64_t run_atomic(Fixture *f, uint8_t opcode, uint64_t swap_add,
                           uint64_t compare)
{
    uint64_t original;

    post_atomic(f, opcode, f->remote.start, swap_add, compare);
    cq_expect(&f->near.send_cq, VCX_CQE_SENT);
    pages_read(&f->local.pages, 0, &original, sizeof(original));
    return be64_to_cpu(original);
}

static void expect_failure(Fixture *f, VcxSyndrome syndrome, const char *why)
{
    cq_expect_error(&f->near.send_cq, VCX_CQE_SEND_ERROR, syndrome);
    expect_log(f->v.adapter, why);
    g_assert_cmpuint(qp_state(&f->near), ==, MLX5_QPC_STATE_ERR);
}

/* The responder's QP fails too, and says so by an event. */
static void expect_refusal(Fixture *f, VcxSyndrome syndrome, const char *why)
{
    VcxEqe eqe = eq_expect(&f->v.events,
        syndrome == VCX_SYNDROME_REMOTE_ACCESS ?
        MLX5_EVENT_TYPE_CODING_LOCAL_ACCESS_VIOLATION_WQ_ERROR :
        MLX5_EVENT_TYPE_CODING_INVALID_REQUEST_LOCAL_WQ_ERROR);

    g_assert_cmphex(be32_to_cpu(eqe.queue.number), ==, f->far.number);
    expect_failure(f, syndrome, why);
    g_assert_cmpuint(qp_state(&f->far), ==, MLX5_QPC_STATE_ERR);
    loop_reconnect(f, (QpOptions) { });
}

static void test_atomics(Adapter *a)
{
    uint64_t value = cpu_to_le64(40);
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    pages_write(&f.remote.pages, 0, &value, sizeof(value));
    g_assert_cmpuint(run_atomic(&f, VCX_WQE_FETCH_ADD, 2, 0), ==, 40);
    g_assert_cmpuint(run_atomic(&f, VCX_WQE_COMPARE_SWAP, 7, 41), ==, 42);
    g_assert_cmpuint(run_atomic(&f, VCX_WQE_COMPARE_SWAP, 7, 42), ==, 42);
    pages_read(&f.remote.pages, 0, &value, sizeof(value));
    g_assert_cmpuint(le64_to_cpu(value), ==, 7);

    post_atomic(&f, VCX_WQE_FETCH_ADD, f.remote.start + 4, 1, 0);
    eq_expect(&f.v.events,
              MLX5_EVENT_TYPE_CODING_LOCAL_ACCESS_VIOLATION_WQ_ERROR);
    expect_failure(&f, VCX_SYNDROME_REMOTE_INVALID, "not aligned");
    loop_reconnect(&f, (QpOptions) { });
    f.remote = region_new(a, SIZE, ALL_RIGHTS & ~REMOTE_ATOMIC);
    post_atomic(&f, VCX_WQE_FETCH_ADD, f.remote.start, 1, 0);
    expect_refusal(&f, VCX_SYNDROME_REMOTE_ACCESS, "does not grant atomic");
}

static void refuse_rdma(Fixture *f, uint8_t opcode, uint32_t key, uint64_t addr,
                        const char *why)
{
    uint8_t before[SIZE], after[SIZE];

    pages_read(&f->remote.pages, 0, before, SIZE);
    post_rdma(&f->near, opcode, &f->local, key, addr, QP_MTU);
    expect_refusal(f, VCX_SYNDROME_REMOTE_ACCESS, why);
    pages_read(&f->remote.pages, 0, after, SIZE);
    g_assert_cmpmem(before, SIZE, after, SIZE);
}

static void test_remote_violations(Adapter *a)
{
    static const uint8_t opcodes[] = { VCX_WQE_WRITE, VCX_WQE_READ };
    Region foreign = region_in_other_pd(a, SIZE);
    Region private = region_new(a, SIZE, LOCAL_READ | LOCAL_WRITE);
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
        uint8_t opcode = opcodes[i];
        uint64_t start = f.remote.start;

        refuse_rdma(&f, opcode, 0xabcd00, start, "does not exist");
        refuse_rdma(&f, opcode, f.remote.key ^ 1, start, "is stale");
        refuse_rdma(&f, opcode, foreign.key, start, "is in PD");
        refuse_rdma(&f, opcode, private.key, start, "does not grant remote");
        refuse_rdma(&f, opcode, f.remote.key, start - 1, "1 byte before it");
        refuse_rdma(&f, opcode, f.remote.key, start + SIZE - QP_MTU + 12,
                    "12 bytes past it");
        refuse_rdma(&f, opcode, f.remote.key, UINT64_MAX, "wraps");

        /* The key of an empty access does not matter. */
        post_rdma(&f.near, opcode, NULL, 0xabcd00, 0, 0);
        cq_expect(&f.near.send_cq, VCX_CQE_SENT);

        loop_reconnect(&f,
                       (QpOptions) { .denied = REMOTE_READ | REMOTE_WRITE });
        post_rdma(&f.near, opcode, &f.local, f.remote.key, start, 1);
        expect_refusal(&f, VCX_SYNDROME_REMOTE_INVALID, "QP does not allow");
    }
}

static void refuse_locally(Fixture *f, uint8_t opcode, Region local,
                           const char *why)
{
    post_rdma(&f->near, opcode, &local, f->remote.key, f->remote.start, SIZE);
    expect_failure(f, VCX_SYNDROME_LOCAL_PROTECTION, why);
    g_assert_cmpuint(qp_state(&f->far), ==, MLX5_QPC_STATE_RTS);
    loop_reconnect(f, (QpOptions) { });
}

static void test_local_violations(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    refuse_locally(&f, VCX_WQE_WRITE, (Region) { }, "does not exist");
    refuse_locally(&f, VCX_WQE_WRITE, region_in_other_pd(a, SIZE), "is in PD");
    refuse_locally(&f, VCX_WQE_WRITE, region_new(a, SIZE - 1, ALL_RIGHTS),
                   "past it");
    refuse_locally(&f, VCX_WQE_READ, region_new(a, SIZE, LOCAL_READ),
                   "does not grant local-write");

    /* DMA reaches neither the device's own registers nor a hole. */
    refuse_locally(&f, VCX_WQE_WRITE,
                   (Region) { .key = a->dma_key, .start = a->bar.addr },
                   "cannot read");
    refuse_locally(&f, VCX_WQE_READ,
                   (Region) { .key = a->dma_key, .start = a->bar.addr },
                   "cannot write");
    refuse_locally(&f, VCX_WQE_WRITE,
                   (Region) { .key = a->dma_key, .start = 1 * TiB },
                   "cannot read");
}

static void test_receive_errors(Adapter *a)
{
    Region read_only = region_new(a, SIZE, LOCAL_READ);
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    post_recv(&f.far, &f.remote, SIZE - 1);
    post_recv(&f.far, &f.remote, SIZE);
    post_send(&f.near, &f.local, SIZE);
    cq_expect_error(&f.far.recv_cq, VCX_CQE_RECEIVE_ERROR,
                    VCX_SYNDROME_LOCAL_LENGTH);
    cq_expect_error(&f.far.recv_cq, VCX_CQE_RECEIVE_ERROR,
                    VCX_SYNDROME_FLUSHED);
    expect_failure(&f, VCX_SYNDROME_REMOTE_INVALID, "longer than");

    loop_reconnect(&f, (QpOptions) { });
    post_recv(&f.far, &read_only, SIZE);
    post_send(&f.near, &f.local, 1);
    cq_expect_error(&f.far.recv_cq, VCX_CQE_RECEIVE_ERROR,
                    VCX_SYNDROME_LOCAL_PROTECTION);
    expect_failure(&f, VCX_SYNDROME_REMOTE_OPERATION, "not grant local-write");
}

static void refuse_wqe(Fixture *f, Wqe wqe, VcxSyndrome syndrome,
                       const char *why)
{
    sq_post(&f->near.sq, wqe);
    expect_failure(f, syndrome, why);
    loop_reconnect(f, (QpOptions) { });
}

static void test_malformed_wqes(Adapter *a)
{
    Wqe wqe = wqe_new(VCX_WQE_SEND, 0);
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    refuse_wqe(&f, wqe_new(0x7f, 0), VCX_SYNDROME_LOCAL_OPERATION, "0x7f");
    refuse_wqe(&f, wqe_new(VCX_WQE_WRITE, 0), VCX_SYNDROME_LOCAL_OPERATION,
               "needs 32 bytes");
    refuse_wqe(&f, wqe_new(VCX_WQE_UMR, 0), VCX_SYNDROME_LOCAL_OPERATION,
               "too short");

    wqe.control.qpn_size = cpu_to_be32(f.near.number << 8);
    refuse_wqe(&f, wqe, VCX_SYNDROME_LOCAL_OPERATION, "has 0 blocks");
    wqe.control.qpn_size = cpu_to_be32(f.near.number << 8 | 63);
    refuse_wqe(&f, wqe, VCX_SYNDROME_LOCAL_OPERATION, "16 blocks, with 1");
    wqe.control.qpn_size = cpu_to_be32(f.far.number << 8 | 1);
    refuse_wqe(&f, wqe, VCX_SYNDROME_LOCAL_OPERATION, "wrong index");

    wqe = wqe_new(VCX_WQE_SEND, 0);
    wqe_add_data(&wqe, 0, 0, VCX_DATA_INLINE | 13);
    refuse_wqe(&f, wqe, VCX_SYNDROME_LOCAL_OPERATION, "inline bytes run past");
    wqe = wqe_new(VCX_WQE_SEND, 0);
    wqe_add_data(&wqe, a->dma_key, 0, 0);
    refuse_wqe(&f, wqe, VCX_SYNDROME_LOCAL_LENGTH, "2147483648 bytes exceed");

    wq_set_record(&f.near.sq, 1000);
    sq_ring(&f.near.sq, a->uar);
    expect_log(a, "1000 entries are posted to a ring of 128");
    eq_expect(&f.v.events, MLX5_EVENT_TYPE_CODING_LOCAL_WQ_CATASTROPHIC_ERROR);
}

static void test_receiver_not_ready(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { .rnr_retry = RETRY_FOREVER });
    post_send(&f.near, &f.local, SIZE);
    for (int i = 1; i <= 10; i++) {
        WAIT_UNTIL(COUNTER(&f.v, rnr_nak_retry_err) == i);
        step_clock(a, QP_RNR_NS - 1);
        g_assert_cmpuint(COUNTER(&f.v, rnr_nak_retry_err), ==, i);
        if (i == 10) {
            post_recv(&f.far, &f.remote, SIZE);
        }
        step_clock(a, 1);
    }
    cq_expect(&f.near.send_cq, VCX_CQE_SENT);
    assert_same_bytes(&f.local, 0, &f.remote, 0, SIZE);

    loop_reconnect(&f, (QpOptions) { .rnr_retry = 1 });
    post_send(&f.near, &f.local, 1);
    cq_expect_none(&f.near.send_cq);
    step_clock(a, QP_RNR_NS);
    expect_failure(&f, VCX_SYNDROME_RNR_RETRIES, "no receive posted");
}

static void test_retries_run_out(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    qp_reset(&f.far);
    post_send(&f.near, &f.local, 1);
    post_send(&f.near, &f.local, 1);

    /* The QP asks for 67 ms, but the device's least time-out is longer. */
    for (int i = 0; i <= QP_RETRIES; i++) {
        step_clock(a, 100 * SCALE_MS - 1);
        g_assert_cmpuint(COUNTER(&f.v, local_ack_timeout_err), ==, i);
        cq_expect_none(&f.near.send_cq);
        step_clock(a, 1);
        WAIT_UNTIL(COUNTER(&f.v, local_ack_timeout_err) == i + 1);
    }
    expect_failure(&f, VCX_SYNDROME_RETRIES, "did not acknowledge");
    cq_expect_error(&f.near.send_cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_FLUSHED);
}

static void test_flush(Adapter *a)
{
    Wqe quiet = wqe_new(VCX_WQE_SEND, 0);
    Fixture f;

    set_up(&f, a, (QpOptions) { .rnr_retry = RETRY_FOREVER });
    quiet.control.flags = 0;
    sq_post(&f.near.sq, quiet);
    post_recv(&f.near, &f.local, 1);
    CMD_BEGIN_FOR(a, 2ERR_QP, qp_2err, f.near.number);
    cmd_run(a);

    /* What is posted later goes the same way, a receive without any MMIO. */
    for (int i = 0; i < 2; i++) {
        VcxCqe cqe = cq_expect_error(&f.near.send_cq, VCX_CQE_SEND_ERROR,
                                     VCX_SYNDROME_FLUSHED);

        g_assert_cmpuint(be16_to_cpu(cqe.wqe_counter), ==, i);
        cq_expect_error(&f.near.recv_cq, VCX_CQE_RECEIVE_ERROR,
                        VCX_SYNDROME_FLUSHED);
        if (!i) {
            sq_post(&f.near.sq, quiet);
            post_recv(&f.near, &f.local, 1);
            step_clock(a, 10 * SCALE_MS);
        }
    }

    /* A reset writes no completions, and the QP can be used again. */
    post_recv(&f.far, &f.remote, 1);
    qp_reset(&f.near);
    qp_reset(&f.far);
    cq_expect_none(&f.far.recv_cq);
    qp_connect(&f.near, own_gids[GID_IPV4], f.far.number);
    qp_connect(&f.far, own_gids[GID_IPV4], f.near.number);
    transfer(&f, VCX_WQE_SEND, 10);
}

static void test_transitions(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp qp = qp_new(&v, (QpOptions) { });
    uint8_t *qpc = CMD_ADDR(a, init2rtr_qp, qpc);

    CMD_BEGIN_FOR(a, RTR2RTS_QP, rtr2rts_qp, qp.number);
    cmd_refused(a, VCX_STATUS_BAD_QP_STATE, "is in state 0");
    sq_ring(&qp.sq, a->uar);
    expect_log(a, "before it is ready");

    qp_to_init(&qp);
    CMD_BEGIN_FOR(a, INIT2RTR_QP, init2rtr_qp, qp.number);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "mtu is 0");
    IFC_SET(qpc, qpc, primary_address_path.src_addr_index, 9);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "no GID at index 9");
    g_assert_cmpuint(qp_state(&qp), ==, MLX5_QPC_STATE_INIT);

    qp_to_rtr(&qp, own_gids[GID_IPV4], 0x1234);
    qp_to_rts(&qp);
    CMD_BEGIN_FOR(a, RTS2RTS_QP, rts2rts_qp, qp.number);
    CMD_SET(a, rts2rts_qp, opt_param_mask, VCX_QP_OPT_PORT);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "bit 16 of the mask");

    /* Of a sparse context, only what the mask names is taken. */
    CMD_SET(a, rts2rts_qp, opt_param_mask, VCX_QP_OPT_RWE);
    cmd_run(a);
    g_assert_cmpuint(qp_state(&qp), ==, MLX5_QPC_STATE_RTS);
    g_assert_false(CMD_GET(a, query_qp, qpc.rwe));
    g_assert_true(CMD_GET(a, query_qp, qpc.rre));
    g_assert_cmphex(CMD_GET(a, query_qp, qpc.remote_qpn), ==, 0x1234);
    g_assert_cmphex(CMD_GET(a, query_qp, qpc.next_send_psn), ==, FIRST_PSN);

    CMD_BEGIN_FOR(a, DESTROY_CQ, destroy_cq, qp.send_cq.number);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE_STATE, "in use");
    CMD_BEGIN_FOR(a, DESTROY_SQ, destroy_sq, qp.number);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE, "there is no SQ");
}

static void test_datagrams(Adapter *a)
{
    uint8_t grh[ROCE_GRH_SIZE];
    Fixture f;
    VcxCqe cqe;

    set_up(&f, a, (QpOptions) { MLX5_QPC_ST_UD });
    post_recv(&f.far, &f.remote, SIZE);
    post_datagram(&f.near, f.far.number, QKEY + 1, &f.local, 100);
    cq_expect(&f.near.send_cq, VCX_CQE_SENT);
    cq_expect_none(&f.far.recv_cq);

    post_datagram(&f.near, f.far.number, QKEY, &f.local, QP_MTU);
    cq_expect(&f.near.send_cq, VCX_CQE_SENT);
    cqe = cq_expect(&f.far.recv_cq, VCX_CQE_RECEIVED);
    g_assert_cmpuint(length_of(cqe), ==, ROCE_GRH_SIZE + QP_MTU);
    g_assert_cmphex(be32_to_cpu(cqe.source), ==, 0x12000000 | f.near.number);
    assert_same_bytes(&f.local, 0, &f.remote, ROCE_GRH_SIZE, QP_MTU);
    pages_read(&f.remote.pages, 0, grh, sizeof(grh));
    g_assert_cmphex(ones_sum(grh + sizeof(grh) - IPV4_SIZE, IPV4_SIZE, 0), ==,
                    0xffff);

    /* An error stops only the send queue. */
    post_datagram(&f.near, f.far.number, QKEY, &f.local, QP_MTU + 1);
    cq_expect_error(&f.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_LOCAL_LENGTH);
    expect_log(a, "exceed the limit of 1024");
    g_assert_cmpuint(qp_state(&f.near), ==, MLX5_QPC_STATE_SQER);
    CMD_BEGIN_FOR(a, SQERR2RTS_QP, sqerr2rts_qp, f.near.number);
    cmd_run(a);
    post_datagram(&f.near, f.far.number, QKEY, &f.local, 1);
    cq_expect(&f.near.send_cq, VCX_CQE_SENT);
    g_assert_cmpuint(COUNTER(&f.v, out_of_buffer), ==, 1);
}

static void test_qp1(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp gsi = qp_new(&v, (QpOptions) { MLX5_QPC_ST_QP1, .gid = GID_IPV6 });
    Region region = region_new(a, SIZE, ALL_RIGHTS);
    VcxCqe cqe;

    qp_connect(&gsi, own_gids[GID_IPV6], 0);
    post_recv(&gsi, &region, SIZE);
    post_datagram(&gsi, ROCE_GSI_QPN, ROCE_QKEY_CONTROLLED, &region, 256);
    cqe = cq_expect(&gsi.recv_cq, VCX_CQE_RECEIVED);
    g_assert_cmphex(be32_to_cpu(cqe.source), ==, 0x11000000 | ROCE_GSI_QPN);
    g_assert_cmphex(be32_to_cpu(cqe.immediate), ==, ROCE_DEFAULT_PKEY);
    g_assert_cmphex(be32_to_cpu(cqe.opcode_qpn), ==, gsi.number);
}

static void test_unreliable_connected(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { MLX5_QPC_ST_UC });
    /* With no receive posted the message is lost, and nobody is told. */
    post_send(&f.near, &f.local, SIZE);
    cq_expect(&f.near.send_cq, VCX_CQE_SENT);
    transfer(&f, VCX_WQE_SEND, SIZE);
    transfer(&f, VCX_WQE_WRITE, SIZE);

    post_rdma(&f.near, VCX_WQE_READ, &f.local, f.remote.key, f.remote.start, 1);
    cq_expect_error(&f.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_LOCAL_OPERATION);
    expect_log(a, "not valid on this QP");
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("rc/sizes", test_sizes, NULL);
    add_adapter_test("rc/long-message", test_long_message, NULL);
    add_adapter_test("rc/immediates", test_immediates, NULL);
    add_adapter_test("rc/lists-and-wrapping", test_lists_and_wrapping, NULL);
    add_adapter_test("rc/unsignaled-and-fence", test_unsignaled_and_fence,
                     NULL);
    add_adapter_test("rc/atomics", test_atomics, NULL);
    add_adapter_test("rc/remote-violations", test_remote_violations, NULL);
    add_adapter_test("rc/local-violations", test_local_violations, NULL);
    add_adapter_test("rc/receive-errors", test_receive_errors, NULL);
    add_adapter_test("rc/malformed-wqes", test_malformed_wqes, NULL);
    add_adapter_test("rc/receiver-not-ready", test_receiver_not_ready, NULL);
    add_adapter_test("rc/retries-run-out", test_retries_run_out,
                     "min-ack-timeout-ms=100");
    add_adapter_test("rc/flush", test_flush, NULL);
    add_adapter_test("rc/transitions", test_transitions, NULL);
    add_adapter_test("ud/datagrams", test_datagrams, NULL);
    add_adapter_test("ud/qp1", test_qp1, NULL);
    add_adapter_test("uc/messages", test_unreliable_connected, NULL);
    return g_test_run();
}
