/*
 * vcx: the hazards that check=on reports, and similar harmless cases
 *
 * A hazard that a test does not expect fails it, as any line in the log does.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/card.h"
#include "driver/checked.h"
#include "driver/srq.h"
#include "driver/wire.h"

#define LOCAL_RIGHTS (LOCAL_READ | LOCAL_WRITE)

static void expect_hazards(Checked *c, size_t count)
{
    g_autoptr(QList) hazards = query(c->a->qts, "query-vcx-hazards");

    g_assert_cmpuint(qlist_size(hazards), ==, count);
}

/* Expects @number, counted from 1, to be the latest. */
static void G_GNUC_PRINTF(5, 6) expect_hazard(Checked *c, unsigned number,
                                              const char *id, const Qp *qp,
                                              const char *fmt, ...)
{
    g_autofree char *words = NULL, *pattern = NULL, *line = NULL;
    va_list args;

    va_start(args, fmt);
    words = g_strdup_vprintf(fmt, args);
    va_end(args);
    pattern = g_strdup_printf("QP 0x%x: *%s*", qp->number, words);
    line = g_strdup_printf("hazard %s: %s", id, pattern);

    expect_hazards(c, number);
    expect_member(c->a, "hazards", number - 1, "id", id);
    expect_member(c->a, "hazards", number - 1, "explanation", pattern);
    expect_log(c->a, line);
}

static void write_and_change(Checked *c, size_t at)
{
    post_write(c);
    flip_byte(&c->local, at);
    expect_sent(c, 1);
}

static void test_source_changed(Adapter *a)
{
    g_autoptr(QDict) event = NULL;
    QDict *data;
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    post_write(&c);
    expect_sent(&c, 1);
    flip_byte(&c.local, 0);
    expect_hazards(&c, 0);

    write_and_change(&c, 3 * QP_MTU + 17);
    expect_hazard(&c, 1, "source-changed", &c.near, "request 2 (WRITE of %d "
                  "bytes from 0x%" PRIx64 " with lkey 0x%x, to 0x%" PRIx64
                  " with rkey 0x%x)* within the %d bytes at 0x%" PRIx64,
                  CHECKED_SIZE, c.local.start, c.local.key, c.remote.start,
                  c.remote.key, QP_MTU, c.local.start + 3 * QP_MTU);
    /* The source was read late. */
    assert_same_bytes(&c.local, 0, &c.remote, 0, CHECKED_SIZE);

    event = qtest_qmp_eventwait_ref(a->qts, "VCX_HAZARD");
    data = qdict_get_qdict(event, "data");
    g_assert_cmpstr(qdict_get_str(data, "device"), ==, "vcx0");
    g_assert_cmpuint(qdict_get_int(qdict_get_qdict(data, "hazard"), "qp"), ==,
                     c.near.number);

    /* A request counts once, and a reset keeps the findings. */
    post_write(&c);
    flip_byte(&c.local, 0);
    flip_byte(&c.local, CHECKED_SIZE - 1);
    expect_sent(&c, 1);
    qtest_system_reset(a->qts);
    expect_hazards(&c, 1);
    expect_member(a, "hazards", 0, "count", "2");
}

/* More than a doorbell has time for, deep in a queue, in a later SGE. */
static void test_source_far_behind(Adapter *a)
{
    enum { LENGTH = 24 * MiB, NOPS = 100 };
    Region big = { .key = a->dma_key, .start = guest_zalloc(a, LENGTH) };
    Wqe wqe = wqe_new(VCX_WQE_WRITE, 0);
    uint64_t to = guest_zalloc(a, 2 * LENGTH);
    Checked c;
    VcxCqe cqe;

    checked_set_up(&c, a, (QpOptions) { .no_timeout = true });
    mkey_begin(a, VCX_MKEY_MODE_PA, ALL_RIGHTS, to, 2 * LENGTH, 0);
    wqe_add_remote(&wqe, mkey_finish(a), to);
    wqe_add_data(&wqe, c.local.key, c.local.start, QP_MTU);
    wqe_add_data(&wqe, big.key, big.start, LENGTH);
    for (int i = 0; i < NOPS; i++) {
        Wqe nop = wqe_new(VCX_WQE_NOP, 0);

        nop.control.flags = 0;
        sq_write(&c.near.sq, &nop);
    }
    sq_post(&c.near.sq, wqe);
    qtest_writeb(a->qts, big.start + 8 * MiB, 1);
    settle(&c);
    WAIT_UNTIL(cq_poll(&c.near.send_cq, &cqe));
    expect_hazard(&c, 1, "source-changed", &c.near, "request %d *the first of "
                  "2 SGEs* bytes at 0x%" PRIx64, NOPS + 1, big.start + 8 * MiB);
}

static void test_allowed(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    write_and_change(&c, 0);
    sq_post(&c.near.sq, rdma_wqe(VCX_WQE_READ, &c.local, &c.remote));
    post_write(&c);
    expect_sent(&c, 2);
    expect_hazards(&c, 0);

    post_write(&c);
    destroy_key(a, c.local.key);
    post_write(&c);
    expect_hazard(&c, 1, "key-in-use", &c.near, "request 4");
}

static void test_unknown_id(Adapter *a)
{
    expect_error(qtest_qmp_assert_failure_ref(a->qts,
                     "{ 'execute': 'device_add', 'arguments': { "
                     "'driver': 'vcx', 'bus': 'spare', "
                     "'allow-hazards': 'key-in-use+fence' } }"),
                 "'fence' is not a value for 'allow-hazards'; the choices are "
                 "source-changed, *");
}

static void test_many_qps(Adapter *a)
{
    enum { LISTED = 128, MORE = 3 };
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    for (int i = 0; i < LISTED + MORE; i++) {
        c.near = qp_new(&c.v, (QpOptions) { });
        qp_connect(&c.near, own_gids[GID_IPV4], c.near.number);
        write_and_change(&c, 0);
    }
    expect_hazards(&c, LISTED);
    expect_member(a, "hazards", LISTED - 2, "count", "1");
    expect_member(a, "hazards", LISTED - 1, "count", "4");
    ignore_log(a);
}

static void test_key_of_request(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    post_write(&c);
    destroy_key(a, c.local.key);
    settle(&c);
    expect_log(a, "does not exist");
    /* So far this could be a process that is being killed. */
    expect_hazards(&c, 0);

    cq_expect_error(&c.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_LOCAL_PROTECTION);
    settle(&c);
    expect_hazard(&c, 1, "key-in-use", &c.near, "key 0x%x was freed while "
                  "request 1 (WRITE", c.local.key);

    /* A program may poll and leave before the checker looks again. */
    checked_renew(&c, (QpOptions) { });
    sq_post(&c.near.sq, rdma_wqe(VCX_WQE_READ, &c.local, &c.remote));
    sq_post(&c.far.sq, umr_switching(c.local.key, false, LOCAL_READ));
    step_clock(a, LONGEST_WAIT_NS);
    settle(&c);
    cq_expect_error(&c.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_LOCAL_PROTECTION);
    qp_reset(&c.near);
    expect_hazard(&c, 2, "key-in-use", &c.near, "was changed while request 1 "
                  "(READ of %d bytes into", CHECKED_SIZE);
}

static void test_key_of_receive(Adapter *a)
{
    Region spare;
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    spare = region_new(a, CHECKED_SIZE, ALL_RIGHTS);
    post_recv(&c.near, &c.local, CHECKED_SIZE);
    post_send(&c.far, &c.remote, 8);
    settle(&c);
    post_recv(&c.near, &c.local, CHECKED_SIZE);
    post_recv(&c.near, &spare, 100);
    destroy_key(a, spare.key);
    expect_hazards(&c, 0);

    post_write(&c);
    expect_hazard(&c, 1, "key-in-use", &c.near, "key 0x%x was freed while "
                  "receive 3 (100 bytes at 0x%" PRIx64, spare.key, spare.start);
}

static void test_key_of_shared_receive(Adapter *a)
{
    WorkQueue srq = rmp_new(a, VCX_PAGE_SHIFT, 0);
    Checked c;
    Wqe wqe;

    checked_set_up(&c, a, (QpOptions) { .srq = srq.number });
    wqe = srq_wqe(1, c.local.key, c.local.start, 64);
    srq_post(&srq, 0, &wqe);
    destroy_key(a, c.local.key);
    post_send(&c.far, &c.remote, 64);
    settle(&c);
    cq_expect_error(&c.near.recv_cq, VCX_CQE_RECEIVE_ERROR,
                    VCX_SYNDROME_LOCAL_PROTECTION);
    settle(&c);
    expect_hazard(&c, 1, "key-in-use", &c.near, "receive 1 * of SRQ 0x%x",
                  srq.number);
}

static Packet first_packet(Checked *c, RoceOperation operation, size_t length)
{
    Packet packet = {
        .service = ROCE_RC,
        .operation = operation,
        .qpn = c->near.number,
        .psn = FIRST_PSN,
        .source_port = ROCE_MIN_SOURCE_PORT,
    };

    packet.rest.size = length;
    return packet;
}

static void receive_from_wire(Checked *c, RoceOperation operation,
                              size_t length)
{
    Packet packet;
    Frame frame;

    c->near = qp_new(&c->v, (QpOptions) { });
    qp_connect(&c->near, peer_gids[GID_IPV4], CHECKED_PEER_QPN);
    post_recv(&c->near, &c->local, CHECKED_SIZE);
    packet = first_packet(c, operation, length);
    frame = packet_frame(&packet);
    wire_deliver(c->a, &frame);
}

static void test_key_of_begun_receive(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    receive_from_wire(&c, ROCE_SEND_FIRST, QP_MTU);
    destroy_key(a, c.local.key);
    /* What had arrived may not wait beyond its key. */
    g_assert_cmphex(region_byte(&c.local, 0) | region_byte(&c.local, 1), ==, 0);
    sq_post(&c.near.sq, wqe_new(VCX_WQE_NOP, 0));
    expect_hazard(&c, 1, "key-in-use", &c.near, "receive 1 (");
}

static void test_keys_at_teardown(Adapter *a)
{
    Checked c;

    /* The key goes first, as when a process exits. */
    checked_set_up(&c, a, (QpOptions) { });
    post_recv(&c.near, &c.local, 8);
    post_write(&c);
    destroy_key(a, c.local.key);
    settle(&c);
    expect_log(a, "does not exist");
    qp_reset(&c.near);

    /* The QP is drained after the key has gone, or before. */
    for (int late = 0; late < 2; late++) {
        checked_renew(&c, (QpOptions) { });
        post_recv(&c.near, &c.local, 8);
        destroy_key(a, late ? c.remote.key : c.local.key);
        qp_to_error(&c.near);
        destroy_key(a, late ? c.local.key : c.remote.key);
        sq_post(&c.near.sq, wqe_new(VCX_WQE_NOP, 0));
        settle(&c);
        cq_expect_error(&c.near.recv_cq, VCX_CQE_RECEIVE_ERROR,
                        VCX_SYNDROME_FLUSHED);
        settle(&c);
    }
    expect_hazards(&c, 0);
}

/* Destroying a QP takes its entries out of the CQ, past those of others. */
static void test_keys_with_shared_cq(Adapter *a)
{
    Checked c;
    VcxCqe cqe;
    Ring cq;

    checked_set_up(&c, a, (QpOptions) { });
    cq = cq_new(&c.v.completions, (CqOptions) { .log_size = 4 });
    checked_renew(&c, (QpOptions) { .cq = &cq });
    post_write(&c);
    destroy_key(a, c.local.key);
    settle(&c);
    expect_log(a, "does not exist");
    qp_reset(&c.far);
    g_assert_true(cq_poll(&cq, &cqe));
    settle(&c);
    qp_reset(&c.near);
    expect_hazards(&c, 0);
}

/* Each function numbers its CQs by itself, so equal numbers mean nothing. */
static void test_keys_beside_a_vf(Adapter *a)
{
    Checked c, other;
    Adapter vf;

    set_vf_count(a, 1);
    permit_vf(a, 0, true);
    vf_attach(&vf, a, 0);
    adapter_bring_up(&vf);
    checked_set_up(&c, a, (QpOptions) { });
    checked_set_up(&other, &vf, (QpOptions) { });
    g_assert_cmpuint(c.near.send_cq.number, ==, other.near.send_cq.number);

    post_write(&c);
    destroy_key(a, c.local.key);
    settle(&c);
    expect_log(a, "does not exist");
    qp_reset(&other.near);
    cq_expect_error(&c.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_LOCAL_PROTECTION);
    settle(&c);
    expect_hazard(&c, 1, "key-in-use", &c.near, "was freed while request 1");
    function_detach(&vf);
}

static void test_keys_in_good_use(Adapter *a)
{
    uint64_t mtts[VCX_WQE_BLOCK / sizeof(uint64_t)] = { };
    Region other;
    Checked c;

    /* Paging rewrites the table of a key that receives name. */
    checked_set_up(&c, a, (QpOptions) { });
    post_recv(&c.near, &c.local, CHECKED_SIZE);
    for (unsigned i = 0; i < c.local.pages.count; i++) {
        mtts[i] = cpu_to_be64(c.local.pages.addresses[i] | VCX_MTT_READ |
                              VCX_MTT_WRITE);
    }
    sq_post(&c.far.sq, umr_loading(c.local.key, 0, mtts));
    post_send(&c.far, &c.remote, CHECKED_SIZE);
    settle(&c);
    cq_expect(&c.near.recv_cq, VCX_CQE_RECEIVED);

    /* One queue frees a key, makes it anew and uses it. */
    post_write(&c);
    sq_post(&c.near.sq, umr_switching(c.local.key, true, 0));
    sq_post(&c.near.sq, umr_switching(c.local.key, false, ALL_RIGHTS));
    sq_post(&c.near.sq, fenced(rdma_wqe(VCX_WQE_WRITE, &c.local, &c.remote),
                               SMALL_FENCE));
    expect_sent(&c, 4);

    /* What has completed names nothing any more. */
    other = region_new(a, 8, ALL_RIGHTS);
    destroy_key(a, c.local.key);
    c.local = other;
    post_write(&c);
    expect_sent(&c, 1);
    expect_hazards(&c, 0);
}

/* Another key for the same memory, at the same addresses. */
static Region alias_of(Adapter *a, Region region)
{
    mkey_begin(a, VCX_MKEY_MODE_KLM, ALL_RIGHTS, region.start, region.length,
               1);
    append_klm(a, region.key, region.start, region.length);
    region.key = mkey_finish(a);
    return region;
}

static void read_and_forward(Checked *c, const Region *source, Region *target,
                             unsigned fence)
{
    *target = region_new(c->a, CHECKED_SIZE, ALL_RIGHTS);
    sq_post(&c->near.sq, rdma_wqe(VCX_WQE_READ, &c->local, &c->remote));
    /* A fence covers all that comes behind it. */
    sq_post(&c->near.sq, fenced(wqe_new(VCX_WQE_NOP, 0), fence));
    sq_post(&c->near.sq, rdma_wqe(VCX_WQE_WRITE, source, target));
    expect_sent(c, 3);
}

static void test_unfenced_read(Adapter *a)
{
    Region target, other;
    uint8_t before;
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    read_and_forward(&c, &c.local, &target, READ_FENCE);
    assert_same_bytes(&c.remote, 0, &target, 0, CHECKED_SIZE);
    /* Every region of these tests has the same addresses. */
    other = region_new(a, CHECKED_SIZE, ALL_RIGHTS);
    read_and_forward(&c, &other, &target, NO_FENCE);
    expect_hazards(&c, 0);

    before = region_byte(&c.local, 0);
    flip_byte(&c.remote, 0);
    read_and_forward(&c, &c.local, &target, SMALL_FENCE);
    expect_hazard(&c, 1, "unfenced-read", &c.near, "request 9 (WRITE* reads 0x%"
                  PRIx64 ", which request 7 (READ", c.local.start);
    g_assert_cmphex(region_byte(&target, 0), ==, before);

    other = alias_of(a, c.local);
    read_and_forward(&c, &other, &target, NO_FENCE);
    expect_member(a, "hazards", 0, "count", "2");
}

static void test_source_behind_fence(Adapter *a)
{
    Region target;
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    target = region_new(a, CHECKED_SIZE, ALL_RIGHTS);
    sq_post(&c.near.sq, rdma_wqe(VCX_WQE_READ, &target, &c.remote));
    sq_post(&c.near.sq, fenced(rdma_wqe(VCX_WQE_WRITE, &c.local, &c.remote),
                               READ_FENCE));
    flip_byte(&c.local, 0);
    expect_sent(&c, 2);
    expect_hazard(&c, 1, "source-changed", &c.near, "request 2");
}

static void test_unfenced_atomic(Adapter *a)
{
    VcxAtomicSeg operands = { };
    Wqe wqe = wqe_new(VCX_WQE_FETCH_ADD, 0);
    Region part;
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    wqe_add_remote(&wqe, c.remote.key, c.remote.start);
    wqe_add(&wqe, &operands, sizeof(operands));
    wqe_add_data(&wqe, c.local.key, c.local.start + 64, sizeof(uint64_t));
    sq_post(&c.near.sq, wqe);

    part = c.local;
    part.length = 64;
    sq_post(&c.near.sq, rdma_wqe(VCX_WQE_WRITE, &part, &c.remote));
    expect_hazards(&c, 0);
    part.length++;
    sq_post(&c.near.sq, rdma_wqe(VCX_WQE_WRITE, &part, &c.remote));
    expect_hazard(&c, 1, "unfenced-read", &c.near, "reads 0x%" PRIx64 ", which "
                  "request 1 (atomic", c.local.start + 64);
}

/* Leaves the key of @region free, with a UMR posted that makes it valid. */
static void post_registration(Checked *c, const Region *region, unsigned rights)
{
    sq_post(&c->near.sq, umr_switching(region->key, true, 0));
    expect_sent(c, 1);
    sq_post(&c->near.sq, umr_switching(region->key, false, rights));
}

static void test_unfenced_umr(Adapter *a)
{
    Region other;
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    post_registration(&c, &c.local, LOCAL_RIGHTS);
    sq_post(&c.near.sq, fenced(rdma_wqe(VCX_WQE_WRITE, &c.local, &c.remote),
                               SMALL_FENCE));
    expect_sent(&c, 2);
    /* A request that has nothing to do with the key may overtake. */
    other = region_new(a, 8, ALL_RIGHTS);
    post_registration(&c, &other, LOCAL_RIGHTS);
    post_write(&c);
    expect_sent(&c, 2);
    assert_same_bytes(&c.local, 0, &c.remote, 0, CHECKED_SIZE);
    expect_hazards(&c, 0);

    post_registration(&c, &c.local, LOCAL_RIGHTS);
    post_write(&c);
    expect_hazard(&c, 1, "unfenced-umr", &c.near, "request 9 (WRITE* uses the "
                  "key that request 8 (UMR of key 0x%x)", c.local.key);
    expect_sent(&c, 1);
    cq_expect_error(&c.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_LOCAL_PROTECTION);
    expect_log(a, "is free");
}

static void test_unfenced_remote_key(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    post_registration(&c, &c.remote, ALL_RIGHTS);
    post_send(&c.near, &c.local, 8);
    expect_hazard(&c, 1, "unfenced-umr", &c.near, "may tell the peer of");

    /* The WRITE gets through with a key that was to be gone by then. */
    checked_renew(&c, (QpOptions) { });
    c.local.length = QP_MTU;
    sq_post(&c.near.sq, umr_switching(c.remote.key, true, 0));
    post_write(&c);
    expect_hazard(&c, 2, "unfenced-umr", &c.near, "uses the key");
    expect_sent(&c, 2);
    assert_same_bytes(&c.local, 0, &c.remote, 0, QP_MTU);
    ignore_log(a);
}

static void test_umr_after_umr(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    sq_post(&c.near.sq, umr_switching(c.local.key, true, 0));
    sq_post(&c.near.sq, umr_switching(c.remote.key, true, 0));
    expect_hazards(&c, 0);
    sq_post(&c.near.sq, umr_switching(c.local.key, false, ALL_RIGHTS));
    expect_hazard(&c, 1, "unfenced-umr", &c.near, "request 3 (UMR* request 1 ");
}

static void connect_unequal(Checked *c, unsigned near_reads, unsigned far_reads)
{
    c->near = qp_new(&c->v, (QpOptions) { .log_reads = near_reads });
    c->far = qp_new(&c->v, (QpOptions) { .log_reads = far_reads });
    qp_connect(&c->near, own_gids[GID_IPV4], c->far.number);
    qp_connect(&c->far, own_gids[GID_IPV4], c->near.number);
}

static void test_too_many_reads(Adapter *a)
{
    Checked c;

    /* Each is longer than the window of unacknowledged packets. */
    checked_set_up(&c, a, (QpOptions) { });
    c.local = region_new(a, 200 * KiB, ALL_RIGHTS);
    c.remote = region_new(a, 200 * KiB, ALL_RIGHTS);
    for (unsigned log_reads = 1; log_reads <= 2; log_reads++) {
        connect_unequal(&c, log_reads, 1);
        for (int i = 0; i < 3; i++) {
            sq_post(&c.near.sq, rdma_wqe(VCX_WQE_READ, &c.local, &c.remote));
        }
        expect_sent(&c, 2);
        expect_hazards(&c, log_reads - 1);
    }
    cq_expect_error(&c.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_REMOTE_INVALID);
    expect_hazard(&c, 1, "too-many-reads", &c.far, "QP 0x%x sent its READ of "
                  "0x%" PRIx64 " * allows 2", c.near.number, c.remote.start);
}

/* On the wire, the second may come long after the first could be answered. */
static void test_reads_one_by_one(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    c.near = qp_new(&c.v, (QpOptions) { });
    qp_connect(&c.near, peer_gids[GID_IPV4], CHECKED_PEER_QPN);
    for (int i = 0; i < 2; i++) {
        Packet packet = first_packet(&c, ROCE_READ_REQUEST, 0);
        Frame frame;

        packet.psn += i;
        frame_put_number(&packet.rest, c.local.start, sizeof(uint64_t));
        frame_put_number(&packet.rest, c.local.key, sizeof(uint32_t));
        frame_put_number(&packet.rest, 64, sizeof(uint32_t));
        frame = packet_frame(&packet);
        step_clock(a, LONG_WAIT_NS / 2);
        wire_deliver(a, &frame);
    }
    expect_hazard(&c, 1, "too-many-reads", &c.near, "allows 1");
}

static void reconnect_far(Checked *c, unsigned mtu)
{
    c->far.options.mtu = mtu;
    qp_reset(&c->far);
    qp_to_init(&c->far);
    qp_to_rtr(&c->far, own_gids[GID_IPV4], c->near.number);
}

static void test_mtus(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    reconnect_far(&c, MLX5_QPC_MTU_512_BYTES);
    c.local.length = 64;
    post_write(&c);
    post_write(&c);
    expect_sent(&c, 2);
    expect_hazard(&c, 1, "mtu-mismatch", &c.far, "its path MTU is 512 and that "
                  "of the peer's QP 0x%x is 1024", c.near.number);
    expect_member(a, "hazards", 0, "count", "1");

    reconnect_far(&c, MLX5_QPC_MTU_2K_BYTES);
    expect_hazard(&c, 2, "mtu-too-large", &c.far, "its path MTU is 2048 and "
                  "the port's is 1024");
}

/* A peer that does not check shows its MTU only by the size of its packets. */
static void test_mtu_of_other_peers(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    receive_from_wire(&c, ROCE_SEND_ONLY, QP_MTU / 2);
    expect_hazards(&c, 0);
    receive_from_wire(&c, ROCE_SEND_FIRST, QP_MTU / 2);
    expect_hazard(&c, 1, "mtu-mismatch", &c.near, "0x%x is 512",
                  CHECKED_PEER_QPN);
    receive_from_wire(&c, ROCE_SEND_ONLY, QP_MTU + 4);
    expect_hazard(&c, 2, "mtu-mismatch", &c.near, "is 2048");
}

static void add_check_test(const char *name, AdapterTest *test)
{
    g_autofree char *path = g_strconcat("check/", name, NULL);

    add_adapter_test(path, test, "check=on");
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_check_test("source/changed", test_source_changed);
    add_check_test("source/far-behind", test_source_far_behind);
    add_check_test("source/behind-fence", test_source_behind_fence);
    add_check_test("keys/request", test_key_of_request);
    add_check_test("keys/receive", test_key_of_receive);
    add_check_test("keys/shared-receive", test_key_of_shared_receive);
    add_check_test("keys/begun-receive", test_key_of_begun_receive);
    add_check_test("keys/teardown", test_keys_at_teardown);
    add_check_test("keys/shared-cq", test_keys_with_shared_cq);
    add_adapter_test("check/keys/beside-a-vf", test_keys_beside_a_vf,
                     "check=on,vfs=1");
    add_check_test("keys/good-use", test_keys_in_good_use);
    add_check_test("fences/read", test_unfenced_read);
    add_check_test("fences/atomic", test_unfenced_atomic);
    add_check_test("fences/umr", test_unfenced_umr);
    add_check_test("fences/remote-key", test_unfenced_remote_key);
    add_adapter_test("check/fences/umr-after-umr", test_umr_after_umr,
                     "check=on,profile=cx5,firmware-pages=0");
    add_check_test("peers/too-many-reads", test_too_many_reads);
    add_check_test("peers/reads-one-by-one", test_reads_one_by_one);
    add_check_test("peers/mtus", test_mtus);
    add_check_test("peers/mtu-of-others", test_mtu_of_other_peers);
    add_check_test("list/many-qps", test_many_qps);
    add_adapter_test("check/list/allowed", test_allowed,
                     "check=on,allow-hazards=Source_Changed+unfenced-read");
    add_adapter_test("check/list/unknown-id", test_unknown_id,
                     "check=on -device pcie-root-port,id=spare,chassis=9");
    return g_test_run();
}
