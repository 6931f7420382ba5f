/*
 * vcx: mistakes get the same error codes as on a real card
 *
 * The numbers are spelled out, as reports from cards have them.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "driver/loop.h"
#include "driver/srq.h"
#include "driver/wire.h"

#define SIZE            (4 * QP_MTU)
#define NO_SUCH_KEY     0xdeadbeef

typedef Loop Fixture;

static void set_up(Fixture *f, Adapter *a, QpOptions options)
{
    loop_set_up(f, a, SIZE, options);
}

/* Here, a failure is the hardware's, the vendor's and the plain syndrome. */
static uint32_t failure_in(VcxCqe cqe)
{
    return cqe.error.hardware_syndrome << 16 | cqe.error.vendor_syndrome << 8 |
           cqe.error.syndrome;
}

#define expect_send_error(qp, failure)                                        \
    g_assert_cmphex(failure_in(cq_expect(&(qp)->send_cq, VCX_CQE_SEND_ERROR)), \
                    ==, failure)
#define expect_receive_error(qp, failure)                                 \
    g_assert_cmphex(failure_in(cq_expect(&(qp)->recv_cq,                  \
                                         VCX_CQE_RECEIVE_ERROR)), ==, failure)

static uint32_t recorded_failure(Qp *qp)
{
    Adapter *a = qp->verbs->adapter;
    const uint8_t *record = IFC_ADDR(query_qp_out, a->out,
                                     qp_pas_or_qpc_ext_and_pas) +
                            IFC_OFFSET(qp_context_extension, error_syndrome);

    CMD_BEGIN_FOR(a, QUERY_QP, query_qp, qp->number);
    CMD_SET(a, query_qp, qpc_ext, 1);
    cmd_run(a);
    return IFC_GET(cqe_error_syndrome, record, hw_error_syndrome) << 16 |
           IFC_GET(cqe_error_syndrome, record, vendor_error_syndrome) << 8 |
           IFC_GET(cqe_error_syndrome, record, syndrome);
}

static Region with_key(Region region, uint32_t key)
{
    region.key = key;
    return region;
}

static Region deregistered_region(Adapter *a)
{
    Region region = region_new(a, SIZE, ALL_RIGHTS);

    CMD_BEGIN_FOR(a, DESTROY_MKEY, destroy_mkey,
                  FIELD_EX32(region.key, VCX_KEY, INDEX));
    cmd_run(a);
    return region;
}

static void refuse_locally(Fixture *f, uint8_t opcode, Region local,
                           uint32_t failure)
{
    post_rdma(&f->near, opcode, &local, f->remote.key, f->remote.start, SIZE);
    expect_send_error(&f->near, failure);
    g_assert_cmphex(recorded_failure(&f->near), ==, failure);
    expect_log(f->a, "QP 0x");
    loop_reconnect(f, (QpOptions) { });
}

static void test_local_keys(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    refuse_locally(&f, VCX_WQE_WRITE, with_key(f.local, f.local.key + 1),
                   0x935204);
    refuse_locally(&f, VCX_WQE_WRITE, region_in_other_pd(a, SIZE), 0x955204);
    refuse_locally(&f, VCX_WQE_WRITE, region_new(a, SIZE - 1, ALL_RIGHTS),
                   0x9d5304);
    refuse_locally(&f, VCX_WQE_WRITE,
                   (Region) { .key = a->dma_key, .start = NO_MEMORY },
                   0x025104);
    g_assert_cmpuint(COUNTER(&f.v, rx_write_requests), ==, 0);

    refuse_locally(&f, VCX_WQE_READ, with_key(f.local, NO_SUCH_KEY), 0x923204);
    refuse_locally(&f, VCX_WQE_READ, region_new(a, SIZE, LOCAL_READ), 0x9b3304);
    g_assert_cmpuint(COUNTER(&f.v, rx_read_requests), ==, 2);
    g_assert_cmpuint(COUNTER(&f.v, req_cqe_error), ==, 6);
}

static void refuse_remotely(Fixture *f, uint8_t opcode, Region remote,
                            uint32_t record)
{
    post_rdma(&f->near, opcode, &f->local, remote.key, remote.start, SIZE);
    expect_send_error(&f->near, 0x8813);
    eq_expect(&f->v.events,
              MLX5_EVENT_TYPE_CODING_LOCAL_ACCESS_VIOLATION_WQ_ERROR);
    g_assert_cmphex(recorded_failure(&f->far), ==, record);
    expect_log(f->a, "QP 0x");
    loop_reconnect(f, (QpOptions) { });
}

static void test_remote_keys(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    refuse_remotely(&f, VCX_WQE_WRITE, with_key(f.remote, NO_SUCH_KEY),
                    0x843a04);
    refuse_remotely(&f, VCX_WQE_WRITE, deregistered_region(a), 0x933a04);
    refuse_remotely(&f, VCX_WQE_WRITE, region_in_other_pd(a, SIZE), 0x953a04);
    refuse_remotely(&f, VCX_WQE_WRITE, region_new(a, SIZE, LOCAL_WRITE),
                    0x9b3b04);
    refuse_remotely(&f, VCX_WQE_WRITE, region_new(a, SIZE - 1, ALL_RIGHTS),
                    0x9d3b04);
    refuse_remotely(&f, VCX_WQE_READ, region_in_other_pd(a, SIZE),
                    0x952200 | VCX_SYNDROME_UNLISTED);
    g_assert_cmpuint(COUNTER(&f.v, rx_write_requests), ==, 5);
    g_assert_cmpuint(COUNTER(&f.v, req_remote_access_errors), ==, 6);
    g_assert_cmpuint(COUNTER(&f.v, resp_remote_access_errors), ==, 0);
    g_assert_cmpuint(COUNTER(&f.v, resp_cqe_error), ==, 0);

    /* The QP's own rights come before the key, and before the count. */
    loop_reconnect(&f, (QpOptions) { .denied = REMOTE_WRITE });
    post_rdma(&f.near, VCX_WQE_WRITE, &f.local, NO_SUCH_KEY, 0, 1);
    expect_send_error(&f.near, 0x8a12);
    expect_log(a, "does not allow");
    g_assert_cmpuint(COUNTER(&f.v, rx_write_requests), ==, 5);
}

static uint32_t packets_sent(Qp *qp)
{
    qp_state(qp);
    return (CMD_GET(qp->verbs->adapter, query_qp, qpc.next_send_psn) -
            FIRST_PSN) & VCX_MASK_24;
}

static void test_partial_write(Adapter *a)
{
    enum { PLACED = 2 * QP_MTU, REST = QP_MTU / 2 };
    uint8_t before[REST], after[REST];
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    f.remote = region_new(a, PLACED + REST, ALL_RIGHTS);
    pages_read(&f.remote.pages, PLACED, before, REST);
    post_rdma(&f.near, VCX_WQE_WRITE, &f.local, f.remote.key, f.remote.start,
              SIZE);
    expect_send_error(&f.near, 0x8813);
    expect_log(a, "512 bytes past it");

    assert_same_bytes(&f.local, 0, &f.remote, 0, PLACED);
    pages_read(&f.remote.pages, PLACED, after, REST);
    g_assert_cmpmem(before, REST, after, REST);
    g_assert_cmpuint(packets_sent(&f.near), ==, PLACED / QP_MTU);
}

static void post_fetch_add(Fixture *f, uint64_t addr, uint32_t result_size)
{
    VcxAtomicSeg seg = { };
    Wqe wqe = wqe_new(VCX_WQE_FETCH_ADD, 0);

    wqe_add_remote(&wqe, f->remote.key, addr);
    wqe_add(&wqe, &seg, sizeof(seg));
    wqe_add_data(&wqe, f->local.key, f->local.start, result_size);
    sq_post(&f->near.sq, wqe);
}

static void test_atomics(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    post_fetch_add(&f, f.remote.start, SIZE);
    g_assert_cmpuint(
        be32_to_cpu(cq_expect(&f.near.send_cq, VCX_CQE_SENT).byte_count), ==,
        sizeof(uint64_t));

    f.remote.key = NO_SUCH_KEY;
    post_fetch_add(&f, f.remote.start + 1, sizeof(uint64_t));
    expect_send_error(&f.near, 0x8a12);
    expect_log(a, "not aligned");
    eq_expect(&f.v.events,
              MLX5_EVENT_TYPE_CODING_LOCAL_ACCESS_VIOLATION_WQ_ERROR);
    g_assert_cmphex(recorded_failure(&f.far), ==,
                    0xd100 | VCX_SYNDROME_UNLISTED);
}

static void refuse_receive(Fixture *f, Region buffer, uint32_t length,
                           uint32_t at_receiver, uint32_t at_sender)
{
    post_recv(&f->far, &buffer, length);
    post_send(&f->near, &f->local, 64);
    expect_receive_error(&f->far, at_receiver);
    expect_send_error(&f->near, at_sender);
    expect_log(f->a, "incoming SEND");
    loop_reconnect(f, (QpOptions) { });
}

static void test_receives(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    refuse_receive(&f, f.remote, 16, 0xd701, 0x8a12);
    refuse_receive(&f, with_key(f.remote, NO_SUCH_KEY), SIZE, 0x923204, 0x8914);
    refuse_receive(&f, region_new(a, SIZE, LOCAL_READ), SIZE, 0x9b3304, 0x8914);

    post_send(&f.near, &f.local, 1);
    expect_send_error(&f.near, 0x8716);
    expect_log(a, "no receive posted");
    g_assert_cmpuint(qp_state(&f.far), ==, MLX5_QPC_STATE_RTS);
}

static void test_write_with_immediate(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    post_recv(&f.far, &f.remote, 1);
    post_recv(&f.far, &f.remote, 1);
    post_rdma(&f.near, VCX_WQE_WRITE_IMMEDIATE, &f.local, NO_SUCH_KEY, 0, 64);
    expect_receive_error(&f.far, 0xc211);
    expect_receive_error(&f.far, 0xf905);
    expect_send_error(&f.near, 0x8813);
    expect_log(a, "does not exist");
    eq_expect_none(&f.v.events);
}

static void test_bad_key_to_invalidate(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    post_recv(&f.far, &f.remote, 1);
    sq_post(&f.near.sq, wqe_new(VCX_WQE_SEND_INVALIDATE, NO_SUCH_KEY));
    expect_receive_error(&f.far, 0x7806);
    expect_log(a, "does not exist");
    g_assert_cmpuint(qp_state(&f.far), ==, MLX5_QPC_STATE_ERR);

    /* No NAK comes, so the sender is left to time out. */
    cq_expect_none(&f.near.send_cq);
    WAIT_UNTIL(step_clock(a, 100 * SCALE_MS) &&
               qp_state(&f.near) == MLX5_QPC_STATE_ERR);
    expect_send_error(&f.near, 0x8115);
    expect_log(a, "did not acknowledge");
}

static void test_flushes(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { .rnr_retry = RETRY_FOREVER });
    for (int i = 0; i < 2; i++) {
        post_send(&f.near, &f.local, 1);
        post_recv(&f.near, &f.local, 1);
    }
    CMD_BEGIN_FOR(a, 2ERR_QP, qp_2err, f.near.number);
    cmd_run(a);
    expect_send_error(&f.near, 0xf505);
    expect_send_error(&f.near, 0xf905);
    expect_receive_error(&f.near, 0xf505);
    expect_receive_error(&f.near, 0xf905);
    g_assert_cmphex(recorded_failure(&f.near), ==, 0xf505);
    g_assert_cmpuint(COUNTER(&f.v, req_cqe_error), ==, 2);
    g_assert_cmpuint(COUNTER(&f.v, req_cqe_flush_error), ==, 1);
    g_assert_cmpuint(COUNTER(&f.v, resp_cqe_flush_error), ==, 1);

    qp_reset(&f.near);
    g_assert_cmphex(recorded_failure(&f.near), ==, 0);
    qp_connect(&f.near, own_gids[GID_IPV4], f.far.number);
    post_recv(&f.near, &f.local, 1);
    post_recv(&f.near, &f.local, 1);
    sq_post(&f.near.sq, wqe_new(VCX_WQE_WRITE, 0));
    post_send(&f.near, &f.local, 1);
    expect_send_error(&f.near, 0x6802);
    expect_send_error(&f.near, 0xf905);
    expect_receive_error(&f.near, 0xf405);
    expect_receive_error(&f.near, 0xf905);
    g_assert_cmphex(recorded_failure(&f.near), ==, 0x6802);
    expect_log(a, "needs 32 bytes");
}

static void test_injected(Adapter *a)
{
    static const struct {
        const char *rule;
        uint32_t failure;
    } cases[] = {
        { "wqe=any", 0x6802 },
        { "wqe=any,status=retry-exceeded", 0x8115 },
        { "wqe=any,status=remote-access", 0x8813 },
        { "wqe=any,status=flushed", 0xf905 },
        { "wqe=any,status=flushed,syndrome=7", 0x0705 },
        { "wqe=any,status=remote-access,syndrome=0", 0x0013 },
    };
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        add_fault(a->qts, cases[i].rule);
        post_send(&f.near, &f.local, 1);
        expect_send_error(&f.near, cases[i].failure);
        clear_faults(a->qts);
        loop_reconnect(&f, (QpOptions) { });
    }
}

/* A message that may be so long gets as far as its first key. */
static void expect_longest_message(Adapter *a, unsigned log_length)
{
    Fixture f;

    CMD_BEGIN(a, QUERY_HCA_CAP, query_hca_cap);
    cmd_run(a);
    g_assert_cmpuint(IFC_GET(cmd_hca_cap,
                             IFC_ADDR(query_hca_cap_out, a->out, capability),
                             log_max_msg), ==, log_length);
    set_up(&f, a, (QpOptions) { });
    for (int excess = 0; excess < 2; excess++) {
        Wqe wqe = wqe_new(VCX_WQE_SEND, 0);

        loop_reconnect(&f, (QpOptions) { .log_message = 31 });
        wqe_add_data(&wqe, NO_SUCH_KEY, 0, BIT(log_length - 1));
        wqe_add_data(&wqe, NO_SUCH_KEY, 0, BIT(log_length - 1) + excess);
        sq_post(&f.near.sq, wqe);
        expect_send_error(&f.near, excess ? 0x6801 : 0x925204);
        expect_log(a, excess ? "exceed the limit" : "does not exist");
    }
}

static void test_longest_message(Adapter *a)
{
    expect_longest_message(a, 30);
}

static void test_longer_messages(Adapter *a)
{
    g_autoptr(QDict) error = qtest_qmp_assert_failure_ref(a->qts,
        "{ 'execute': 'device_add', 'arguments': { 'driver': 'vcx', "
        "'bus': 'bay', 'max-message': 3000000 } }");

    g_assert_nonnull(strstr(qdict_get_str(error, "desc"), "power of two"));
    expect_longest_message(a, 31);
}

static void expect_last_error(Adapter *a, const char *pattern)
{
    g_autoptr(QList) errors = query(a->qts, "query-vcx-errors");

    expect_member(a, "errors", qlist_size(errors) - 1, "reason", pattern);
}

static void test_above_the_ports_mtu(Adapter *a)
{
    QpOptions options = { .mtu = MLX5_QPC_MTU_4K_BYTES };
    Fixture f;

    set_up(&f, a, options);
    post_rdma(&f.near, VCX_WQE_WRITE, &f.local, f.remote.key, f.remote.start,
              QP_MTU);
    cq_expect(&f.near.send_cq, VCX_CQE_SENT);
    post_rdma(&f.near, VCX_WQE_WRITE, &f.local, f.remote.key, f.remote.start,
              SIZE);
    cq_expect_none(&f.near.send_cq);
    g_assert_cmpuint(drop_count(a, "tx", "bad-length"), ==, 1);
    expect_last_error(a, "*4174 bytes*port's MTU*1522*");

    options.service = MLX5_QPC_ST_UD;
    loop_reconnect(&f, options);
    post_datagram(&f.near, f.far.number, QKEY, &f.local, QP_MTU + 1);
    expect_send_error(&f.near, 0x6801);
    expect_log(a, "exceed the limit of 1024");

    IFC_SET(pmtu_reg, register_begin(a, VCX_REG_PMTU, IFC_SIZE(pmtu_reg), true),
            admin_mtu, 2 * SIZE);
    cmd_run(a);
    loop_reconnect(&f, options);
    post_datagram(&f.near, f.far.number, QKEY, &f.local, SIZE);
    cq_expect(&f.near.send_cq, VCX_CQE_SENT);
}

static void test_datagram_longer_than_its_receive(Adapter *a)
{
    enum { ROOM = 100 };
    VcxCqe cqe;
    Fixture f;

    set_up(&f, a, (QpOptions) { MLX5_QPC_ST_UD });
    post_recv(&f.far, &f.remote, ROCE_GRH_SIZE + ROOM);
    post_datagram(&f.near, f.far.number, QKEY, &f.local, ROOM + 1);
    cq_expect(&f.near.send_cq, VCX_CQE_SENT);
    cq_expect_none(&f.far.recv_cq);
    expect_log(a, "longer than the 140 bytes");

    post_datagram(&f.near, f.far.number, QKEY, &f.local, ROOM);
    cqe = cq_expect(&f.far.recv_cq, VCX_CQE_RECEIVED);
    g_assert_cmpuint(cqe.wqe_counter, ==, 0);
    assert_same_bytes(&f.local, 0, &f.remote, ROCE_GRH_SIZE, ROOM);
}

static void test_long_datagram_and_srq(Adapter *a)
{
    WorkQueue srq = rmp_new(a, VCX_PAGE_SHIFT, 0);
    Fixture f;
    Wqe wqe;

    set_up(&f, a, (QpOptions) { MLX5_QPC_ST_UD, .srq = srq.number });
    wqe = srq_wqe(1, f.remote.key, f.remote.start, ROCE_GRH_SIZE + 1);
    srq_post(&srq, 0, &wqe);
    post_datagram(&f.near, f.far.number, QKEY, &f.local, 2);
    expect_log(a, "longer than the 41 bytes");
    post_datagram(&f.near, f.near.number, QKEY, &f.local, 1);
    cq_expect(&f.near.recv_cq, VCX_CQE_RECEIVED);
}

static void test_longest_time_out(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    qp_reset(&f.far);
    post_send(&f.near, &f.local, 1);
    step_clock(a, 10 * NANOSECONDS_PER_SECOND);
    g_assert_cmpuint(drop_count(a, "rx", "no-qp"), ==, 1);
}

static void test_largest_wqe(Adapter *a)
{
    uint8_t sent[956], received[sizeof(sent)];
    Fixture f;
    Wqe wqe;

    set_up(&f, a, (QpOptions) { MLX5_QPC_ST_UD });
    fill_random(sent, sizeof(sent));
    wqe = datagram_new(&f.near, own_gids[GID_IPV4], f.far.number, QKEY);
    wqe_add_inline(&wqe, sent, sizeof(sent));
    post_recv(&f.far, &f.remote, SIZE);
    sq_post(&f.near.sq, wqe);
    cq_expect(&f.near.send_cq, VCX_CQE_SENT);
    pages_read(&f.remote.pages, ROCE_GRH_SIZE, received, sizeof(received));
    g_assert_cmpmem(sent, sizeof(sent), received, sizeof(received));

    wqe.control.qpn_size = cpu_to_be32(f.near.number << 8 | 65);
    sq_write(&f.near.sq, &wqe);
    sq_post(&f.near.sq, wqe_new(VCX_WQE_NOP, 0));
    expect_send_error(&f.near, 0x6802);
    expect_log(a, "has 17 blocks");
}

static void test_drops_leave_reasons(Adapter *a)
{
    Qp idle, stranger;
    Fixture f;

    set_up(&f, a, (QpOptions) { MLX5_QPC_ST_UD });
    post_datagram(&f.near, f.far.number, QKEY + 1, &f.local, 1);
    expect_last_error(a, "*Q_Key 0x11223345*0x11223344*");
    CMD_BEGIN(a, QUERY_NIC_VPORT_CONTEXT, query_nic_vport_context);
    cmd_run(a);
    g_assert_cmpuint(CMD_GET(a, query_nic_vport_context,
                             nic_vport_context.qkey_violation_counter), ==, 1);

    post_datagram(&f.near, 0x1234, QKEY, &f.local, 1);
    expect_last_error(a, "*QP 0x1234*does not exist*");
    idle = qp_new(&f.v, f.near.options);
    post_datagram(&f.near, idle.number, QKEY, &f.local, 1);
    expect_last_error(a, "*not ready to receive*");

    stranger = qp_new(&f.v, (QpOptions) { });
    qp_connect(&stranger, peer_gids[GID_IPV4], 0);
    post_datagram(&f.near, stranger.number, QKEY, &f.local, 1);
    expect_last_error(a, "*a different transport type*");

    f.near = qp_new(&f.v, (QpOptions) { });
    qp_connect(&f.near, own_gids[GID_IPV4], stranger.number);
    post_send(&f.near, NULL, 0);
    expect_last_error(a, "*came from*but the QP is connected to*");
}

static void test_sender_behind(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    post_rdma(&f.near, VCX_WQE_WRITE, &f.local, f.remote.key, f.remote.start,
              SIZE);
    cq_expect(&f.near.send_cq, VCX_CQE_SENT);
    qp_reset(&f.near);
    qp_connect(&f.near, own_gids[GID_IPV4], f.far.number);

    /* It is taken for a duplicate, and so acknowledged and lost. */
    post_recv(&f.far, &f.remote, SIZE);
    post_send(&f.near, &f.local, 1);
    cq_expect(&f.near.send_cq, VCX_CQE_SENT);
    cq_expect_none(&f.far.recv_cq);
}

/* @source has arrived either in the CQE just taken, or else in @target. */
static void expect_data(const Ring *cq, VcxCqe cqe, size_t room,
                        const Region *source, const Region *target)
{
    size_t len = source->length;
    size_t at = (cq->consumer - 1) * cq->stride + cq->stride - sizeof(cqe);
    unsigned format = len > room ? 0 : len <= 32 ? 1 : 2;
    uint8_t sent[128], in_ring[sizeof(sent)], in_target[sizeof(sent)];

    g_assert_cmpuint(be32_to_cpu(cqe.byte_count), ==, len);
    g_assert_cmpuint(FIELD_EX8(cqe.op_own, VCX_CQE_OP_OWN, FORMAT), ==, format);
    pages_read(&source->pages, 0, sent, len);
    pages_read(&target->pages, 0, in_target, len);
    g_assert_cmpint(!memcmp(sent, in_target, len), ==, !format);
    if (format) {
        pages_read(&cq->pages, format == 1 ? at : at - sizeof(cqe), in_ring,
                   len);
        g_assert_cmpmem(sent, len, in_ring, len);
    }
}

static void try_scattering(Fixture *f, unsigned asked, bool wide, size_t room)
{
    static const size_t lengths[] = { 8, 32, 33, 64, 65 };
    Ring *cq = &f->near.send_cq;

    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        Region source = region_new(f->a, lengths[i], ALL_RIGHTS);
        Region target = region_new(f->a, lengths[i], ALL_RIGHTS);

        loop_reconnect(f, (QpOptions) { .scatter = asked, .wide_cqes = wide });
        post_rdma(&f->near, VCX_WQE_READ, &target, source.key, source.start,
                  source.length);
        expect_data(cq, cq_expect(cq, VCX_CQE_SENT), room, &source, &target);

        target = region_new(f->a, lengths[i], ALL_RIGHTS);
        post_recv(&f->far, &target, target.length);
        post_send(&f->near, &source, source.length);
        expect_data(&f->far.recv_cq,
                    cq_expect(&f->far.recv_cq, VCX_CQE_RECEIVED), room, &source,
                    &target);
    }
}

static void test_scatter_to_cqe(Adapter *a)
{
    Wqe quiet = wqe_new(VCX_WQE_READ, 0);
    uint64_t operand;
    VcxCqe cqe;
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    try_scattering(&f, 0, true, 0);
    try_scattering(&f, 32, true, 32);
    try_scattering(&f, 64, true, 64);
    try_scattering(&f, 64, false, 32);

    /* Without a CQE the data has nowhere else to go. */
    loop_reconnect(&f, (QpOptions) { .scatter = 32 });
    quiet.control.flags = 0;
    wqe_add_remote(&quiet, f.remote.key, f.remote.start);
    wqe_add_data(&quiet, f.local.key, f.local.start, sizeof(operand));
    sq_post(&f.near.sq, quiet);
    post_fetch_add(&f, f.remote.start, sizeof(operand));
    cqe = cq_expect(&f.near.send_cq, VCX_CQE_SENT);
    assert_same_bytes(&f.local, 0, &f.remote, 0, sizeof(operand));
    pages_read(&f.remote.pages, 0, &operand, sizeof(operand));
    g_assert_cmphex(ldq_be_p(&cqe), ==, le64_to_cpu(operand));

    f.remote.key = NO_SUCH_KEY;
    post_recv(&f.far, &f.remote, SIZE);
    post_send(&f.near, &f.local, 1);
    expect_receive_error(&f.far, 0x923204);
    expect_log(a, "does not exist");
}

/* Time-out number @count must come close to @ms after @start. */
static void expect_time_out_at(Fixture *f, int64_t start, double ms,
                               unsigned count)
{
    int64_t margin = SCALE_MS + ms * SCALE_MS / 10000;
    int64_t due = start + ms * SCALE_MS;

    set_clock(f->a, due - margin);
    g_assert_cmpuint(COUNTER(&f->v, roce_adp_retrans) +
                     COUNTER(&f->v, local_ack_timeout_err), ==, count - 1);
    cq_expect_none(&f->near.send_cq);
    for (int64_t at = due - margin; at < due + margin; at += margin / 16) {
        set_clock(f->a, at);
        if (COUNTER(&f->v, roce_adp_retrans) +
            COUNTER(&f->v, local_ack_timeout_err) == count) {
            return;
        }
    }
    g_error("time-out %u did not come after %.1f ms", count, ms);
}

typedef struct Silence {
    unsigned timeout;
    unsigned retries;
    unsigned quick;
    double ms[16];
} Silence;

static void test_silent_peer(const void *opaque)
{
    const Silence *silence = opaque;
    unsigned count = 0;
    int64_t start;
    Adapter a;
    Fixture f;

    adapter_start(&a, "", false);
    adapter_bring_up(&a);
    set_up(&f, &a, (QpOptions) {
        .timeout = silence->timeout,
        .retries = silence->retries,
        .no_retries = !silence->retries,
    });
    qp_reset(&f.far);
    start = step_clock(&a, 1);
    post_send(&f.near, &f.local, 1);
    for (; silence->ms[count]; count++) {
        expect_time_out_at(&f, start, silence->ms[count], count + 1);
    }
    expect_send_error(&f.near, 0x8115);
    expect_log(&a, "did not acknowledge");

    g_assert_cmpuint(packets_sent(&f.near), ==, 1);
    g_assert_cmpuint(drop_count(&a, "rx", "no-qp"), ==, count);
    g_assert_cmpuint(COUNTER(&f.v, roce_adp_retrans), ==, silence->quick);
    g_assert_cmpuint(COUNTER(&f.v, roce_slow_restart_cnps), ==, count - 1);
    CMD_BEGIN(&a, QUERY_CONG_STATISTICS, query_cong_statistics);
    cmd_run(&a);
    g_assert_cmpuint(CMD_GET(&a, query_cong_statistics, rp_cnp_handled_low), ==,
                     count - 1);
    adapter_stop(&a);
}

static void add_silence_tests(void)
{
    static const Silence cases[] = {
        { 14, 7, 4, { 71, 138, 239, 440, 977, 1514, 2051, 2588, 3125, 3662 } },
        { 10, 2, 4, { 71, 138, 239, 440, 977 } },
        { 16, 1, 4, { 71, 138, 239, 440 } },
        { 14, 0, 4, { 71, 138, 239, 440, 977, 1514, 2051 } },
        { 17, 3, 5, { 71, 138, 239, 440, 977, 1782, 2856 } },
        { 18, 2, 6, { 71, 138, 239, 440, 977, 1782, 3930 } },
        { 20, 3, 8,
          { 71, 138, 239, 440, 977, 1782, 3930, 8225, 16815, 25405 } },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        g_autofree char *name = g_strdup_printf(
            "answer/silence/timeout-%u-retries-%u", cases[i].timeout,
            cases[i].retries);

        qtest_add_data_func(name, &cases[i], test_silent_peer);
    }
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("answer/local-keys", test_local_keys, NULL);
    add_adapter_test("answer/remote-keys", test_remote_keys, NULL);
    add_adapter_test("answer/partial-write", test_partial_write, NULL);
    add_adapter_test("answer/atomics", test_atomics, NULL);
    add_adapter_test("answer/receives", test_receives, NULL);
    add_adapter_test("answer/write-with-immediate", test_write_with_immediate,
                     NULL);
    add_adapter_test("answer/bad-key-to-invalidate", test_bad_key_to_invalidate,
                     NULL);
    add_adapter_test("answer/flushes", test_flushes, NULL);
    add_adapter_test("answer/injected", test_injected, NULL);
    add_adapter_test("answer/longest-message", test_longest_message, NULL);
    add_adapter_test("answer/longer-messages", test_longer_messages,
                     "max-message=2G -device pcie-root-port,id=bay");
    add_adapter_test("answer/above-the-mtu", test_above_the_ports_mtu, NULL);
    add_adapter_test("answer/longest-time-out", test_longest_time_out,
                     "min-ack-timeout-ms=4294967295");
    add_adapter_test("answer/long-datagram-and-srq", test_long_datagram_and_srq,
                     NULL);
    add_adapter_test("answer/long-datagram",
                     test_datagram_longer_than_its_receive, NULL);
    add_adapter_test("answer/largest-wqe", test_largest_wqe, NULL);
    add_adapter_test("answer/drops", test_drops_leave_reasons, NULL);
    add_adapter_test("answer/sender-behind", test_sender_behind, NULL);
    add_adapter_test("answer/scatter-to-cqe", test_scatter_to_cqe, NULL);
    add_silence_tests();
    return g_test_run();
}
