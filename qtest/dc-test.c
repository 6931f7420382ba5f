/*
 * QTest testcases for vcx: the dynamically connected (DC) transport
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/checked.h"
#include "driver/dc.h"

#define SIZE            (5 * QP_MTU)
#define PEER_DCI        0x777
#define PEER_DCT        0x123
#define BTH_END         (ETHERNET_SIZE + IPV4_SIZE + UDP_SIZE + 12)
#define CONNECTION_SIZE 8
#define SILENCE_NS      (60 * NANOSECONDS_PER_SECOND)

typedef struct Fixture {
    Adapter *a;
    Verbs v;
    WorkQueue srq;
    Qp dci;
    Qp dct;
    Region local;
    Region remote;
    /* For paging. */
    Ring faults;
    Qp umr;
} Fixture;

static void set_up(Fixture *f, Adapter *a, QpOptions options)
{
    f->a = a;
    f->v = verbs_open(a);
    f->srq = rmp_new(a, VCX_PAGE_SHIFT, 0);
    f->dci = dci_new(&f->v, options);
    f->dct = dct_new(&f->v, (QpOptions) { .srq = f->srq.number });
    f->local = region_new(a, SIZE, ALL_RIGHTS);
    f->remote = region_new(a, SIZE, ALL_RIGHTS);
}

static void offer(Fixture *f, const Region *region)
{
    Wqe wqe = srq_wqe(f->srq.posted + 1, region->key, region->start,
                      region->length);

    srq_post(&f->srq, f->srq.posted, &wqe);
}

static Wqe request(uint8_t opcode, const Qp *dci, const Qp *dct,
                   const Region *local, const Region *remote)
{
    Wqe wqe = dc_wqe(opcode, dci, dct);

    if (remote) {
        wqe_add_remote(&wqe, remote->key, remote->start);
    }
    wqe_add_data(&wqe, local->key, local->start, local->length);
    return wqe;
}

static Wqe write_wqe(Fixture *f, uint16_t stream)
{
    Wqe wqe = request(VCX_WQE_WRITE, &f->dci, &f->dct, &f->local, &f->remote);

    wqe.control.stream = cpu_to_be16(stream);
    return wqe;
}

static VcxDatagramSeg *address_in(Wqe *wqe)
{
    return (VcxDatagramSeg *)(wqe->bytes + sizeof(wqe->control));
}

/* Lets time pass, for the checker and for time-outs. */
static VcxCqe await(Ring *cq, VcxCqeOpcode opcode)
{
    VcxCqe cqe;

    for (int i = 0; !cq_poll(cq, &cqe); i++) {
        g_assert_cmpint(i, <, 1000);
        step_clock(cq->adapter, LONGEST_WAIT_NS);
    }
    g_assert_cmpuint(FIELD_EX8(cqe.op_own, VCX_CQE_OP_OWN, OPCODE), ==, opcode);
    return cqe;
}

static void await_failure(Qp *dci, VcxSyndrome syndrome)
{
    g_assert_cmphex(await(&dci->send_cq, VCX_CQE_SEND_ERROR).error.syndrome, ==,
                    syndrome);
}

static void post_increment(Fixture *f, Qp *dci, const Qp *dct, uint64_t addr)
{
    VcxAtomicSeg operands = { cpu_to_be64(1) };
    Wqe wqe = dc_wqe(VCX_WQE_FETCH_ADD, dci, dct);

    wqe_add_remote(&wqe, open_key_new(f->a), addr);
    wqe_add(&wqe, &operands, sizeof(operands));
    wqe_add_data(&wqe, f->a->dma_key, guest_zalloc(f->a, 8), 8);
    sq_post(&dci->sq, wqe);
}

/* Two initiators alternate between two targets, with requests of each kind. */
static void test_all_to_all(Adapter *a)
{
    enum { ENDS = 2, ROUNDS = 3, KINDS = 4 };
    QpOptions options = { .retries = 7, .log_reads = 2 };
    uint64_t sum = guest_zalloc(a, sizeof(uint64_t));
    Region written[ENDS][ENDS], fetched[ENDS][ENDS], received[ENDS][ENDS];
    Qp dcis[ENDS], dcts[ENDS];
    Fixture f;

    set_up(&f, a, options);
    for (int i = 0; i < ENDS; i++) {
        dcis[i] = dci_new(&f.v, options);
        dcts[i] = dct_new(&f.v, (QpOptions) { .srq = f.srq.number });
    }
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < ENDS * ENDS; i++) {
            int from = i / ENDS, to = i % ENDS;
            Qp *dci = &dcis[from], *dct = &dcts[to];

            written[from][to] = region_new(a, SIZE, ALL_RIGHTS);
            fetched[from][to] = region_new(a, SIZE, ALL_RIGHTS);
            received[from][to] = region_new(a, SIZE, ALL_RIGHTS);
            offer(&f, &received[from][to]);
            sq_post(&dci->sq, request(VCX_WQE_WRITE, dci, dct, &f.local,
                                      &written[from][to]));
            sq_post(&dci->sq, request(VCX_WQE_READ, dci, dct,
                                      &fetched[from][to], &f.remote));
            sq_post(&dci->sq, request(VCX_WQE_SEND, dci, dct, &f.local, NULL));
            post_increment(&f, dci, dct, sum);
        }
        for (int i = 0; i < ENDS * ENDS * KINDS; i++) {
            await(&dcis[i % ENDS].send_cq, VCX_CQE_SENT);
        }
        for (int i = 0; i < ENDS * ENDS; i++) {
            await(&dcts[i % ENDS].recv_cq, VCX_CQE_RECEIVED);
        }
        for (int i = 0; i < ENDS * ENDS; i++) {
            int from = i / ENDS, to = i % ENDS;

            assert_same_bytes(&f.local, 0, &written[from][to], 0, SIZE);
            assert_same_bytes(&f.remote, 0, &fetched[from][to], 0, SIZE);
            assert_same_bytes(&f.local, 0, &received[from][to], 0, SIZE);
        }
    }
    g_assert_cmpuint(qtest_readq(a->qts, sum), ==, ROUNDS * ENDS * ENDS);
    cq_expect_none(&dcts[0].recv_cq);
    cq_expect_none(&dcts[1].recv_cq);
    expect_member(a, "qps", 3, "connections", "2");
}

static void test_under_loss(Adapter *a)
{
    add_fault(a->qts, "packet=tx,drop,probability=0.05");
    add_fault(a->qts, "packet=rx,duplicate,probability=0.1");
    add_fault(a->qts, "packet=rx,reorder,probability=0.05");
    test_all_to_all(a);
    for (int i = 0; i < 3; i++) {
        expect_member(a, "faults", i, "last-hit", "*");
    }
}

static void test_hazard(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    sq_post(&f.dci.sq, write_wqe(&f, 0));
    flip_byte(&f.local, 0);
    await(&f.dci.send_cq, VCX_CQE_SENT);
    expect_log(a, "hazard source-changed");
}

/* The target serves others, so only the initiator fails. */
static void test_bad_requests(Adapter *a)
{
    Region forged;
    Fixture f;
    Wqe wqe;

    set_up(&f, a, (QpOptions) { });
    wqe = write_wqe(&f, 0);
    address_in(&wqe)->access_key ^= 1;
    sq_post(&f.dci.sq, wqe);
    await_failure(&f.dci, VCX_SYNDROME_REMOTE_ACCESS);
    expect_log(a, "has the wrong DC access key");
    CMD_BEGIN_FOR(a, QUERY_DCT, query_dct, f.dct.number);
    cmd_run(a);
    g_assert_cmpuint(CMD_GET(a, query_dct,
                             dct_context_entry.dc_access_key_violation_count),
                     ==, 1);

    f.dci = dci_new(&f.v, (QpOptions) { });
    forged = f.remote;
    forged.key++;
    sq_post(&f.dci.sq, request(VCX_WQE_READ, &f.dci, &f.dct, &f.local,
                               &forged));
    await_failure(&f.dci, VCX_SYNDROME_REMOTE_ACCESS);
    expect_log(a, "key");
    g_assert_cmpuint(qp_state(&f.dci), ==, MLX5_QPC_STATE_ERR);

    qp_reset(&f.dci);
    qp_connect(&f.dci, own_gids[GID_IPV4], 0);
    sq_post(&f.dci.sq, write_wqe(&f, 0));
    await(&f.dci.send_cq, VCX_CQE_SENT);
    assert_same_bytes(&f.local, 0, &f.remote, 0, SIZE);
}

static void test_not_ready(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { .rnr_retry = RETRY_FOREVER });
    sq_post(&f.dci.sq, request(VCX_WQE_SEND, &f.dci, &f.dct, &f.local, NULL));
    step_clock(a, 3 * QP_RNR_NS);
    cq_expect_none(&f.dci.send_cq);
    offer(&f, &f.remote);
    await(&f.dci.send_cq, VCX_CQE_SENT);
    await(&f.dct.recv_cq, VCX_CQE_RECEIVED);
    assert_same_bytes(&f.local, 0, &f.remote, 0, SIZE);
}

static void test_drain(Adapter *a)
{
    Fixture f;
    VcxEqe eqe;

    set_up(&f, a, (QpOptions) { });
    CMD_BEGIN_FOR(a, 2ERR_QP, qp_2err, f.dct.number);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE, "is a DCT");
    CMD_BEGIN_FOR(a, DRAIN_DCT, drain_dct, f.dci.number);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE, "is no DCT");
    CMD_BEGIN_FOR(a, DESTROY_DCT, destroy_dct, f.dct.number);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE_STATE, "has not been drained");

    CMD_BEGIN_FOR(a, DRAIN_DCT, drain_dct, f.dct.number);
    cmd_run(a);
    eqe = eq_expect(&f.v.events,
                    MLX5_EVENT_TYPE_CODING_DCT_ALL_CONNECTIONS_CLOSED);
    g_assert_cmphex(be32_to_cpu(eqe.queue.number), ==, f.dct.number);
    sq_post(&f.dci.sq, write_wqe(&f, 0));
    await_failure(&f.dci, VCX_SYNDROME_RETRIES);
    ignore_log(a);
    CMD_BEGIN_FOR(a, DESTROY_DCT, destroy_dct, f.dct.number);
    cmd_run(a);
}

static void fail_stream(Fixture *f, uint16_t stream)
{
    Wqe wqe = write_wqe(f, stream);

    address_in(&wqe)->access_key ^= 1;
    sq_post(&f->dci.sq, wqe);
}

static void begin_stream_reset(Fixture *f, uint16_t stream)
{
    qp_begin_extended(&f->dci, MLX5_CMD_OP_RTS2RTS_QP,
                      VCX_QP_OPT_2_RESET_STREAM);
    ifc_set(f->a->in, QP_IN_STREAM, stream);
}

static void test_streams(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { .log_streams = 2, .log_failed_streams = 1 });
    fail_stream(&f, 1);
    sq_post(&f.dci.sq, write_wqe(&f, 1));
    sq_post(&f.dci.sq, write_wqe(&f, 2));
    await_failure(&f.dci, VCX_SYNDROME_REMOTE_ACCESS);
    await_failure(&f.dci, VCX_SYNDROME_FLUSHED);
    await(&f.dci.send_cq, VCX_CQE_SENT);
    assert_same_bytes(&f.local, 0, &f.remote, 0, SIZE);
    expect_member(a, "qps", 0, "failed-streams", "[1]");

    begin_stream_reset(&f, 2);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "stream 2 of QP * has not failed");
    begin_stream_reset(&f, 1);
    cmd_run(a);
    sq_post(&f.dci.sq, write_wqe(&f, 1));
    await(&f.dci.send_cq, VCX_CQE_SENT);

    /* The QP allows one stream to have failed, and fails with the second. */
    for (uint16_t stream = 0; stream < 2; stream++) {
        g_assert_cmpuint(qp_state(&f.dci), ==, MLX5_QPC_STATE_RTS);
        fail_stream(&f, stream);
        await_failure(&f.dci, VCX_SYNDROME_REMOTE_ACCESS);
    }
    g_assert_cmpuint(qp_state(&f.dci), ==, MLX5_QPC_STATE_ERR);
    expect_log(a, "wrong DC access key");
}

static void set_up_paging(Fixture *f, Adapter *a)
{
    set_up(f, a, (QpOptions) { .rnr_retry = RETRY_FOREVER });
    f->faults = eq_new(a, 4, 2, BIT_ULL(VCX_EVENT_PAGE_FAULT));
    f->umr = qp_new(&f->v, (QpOptions) { MLX5_QPC_ST_REG_UMR });
    qp_connect(&f->umr, own_gids[GID_IPV4], 0);
}

static void load_pages(Qp *umr, const Region *region, unsigned count)
{
    sq_post(&umr->sq, umr_mapping(region, count));
    cq_expect(&umr->send_cq, VCX_CQE_SENT);
}

static void test_paging(Adapter *a)
{
    Fixture f;
    VcxEqe eqe;

    set_up_paging(&f, a);
    load_pages(&f.umr, &f.local, 1);
    load_pages(&f.umr, &f.remote, 2);
    sq_post(&f.dci.sq, write_wqe(&f, 0));

    eqe = eq_expect(&f.faults, VCX_EVENT_PAGE_FAULT);
    g_assert_cmpuint(eqe.subtype, ==, VCX_PAGE_FAULT_WQE);
    load_pages(&f.umr, &f.local, f.local.pages.count);
    begin_resume(a, be32_to_cpu(eqe.wqe_fault.token), false);
    cmd_run(a);

    eqe = eq_expect(&f.faults, VCX_EVENT_PAGE_FAULT);
    g_assert_cmpuint(eqe.subtype, ==, VCX_PAGE_FAULT_RDMA);
    load_pages(&f.umr, &f.remote, f.remote.pages.count);
    begin_resume(a, be32_to_cpu(eqe.rdma_fault.type_token), false);
    cmd_run(a);
    await(&f.dci.send_cq, VCX_CQE_SENT);
    assert_same_bytes(&f.local, 0, &f.remote, 0, SIZE);
}

/* The target has accepted the READ by the time that it fails. */
static void test_lost_nak(Adapter *a)
{
    Fixture f;
    VcxEqe eqe;

    set_up_paging(&f, a);
    load_pages(&f.umr, &f.remote, 0);
    sq_post(&f.dci.sq, request(VCX_WQE_READ, &f.dci, &f.dct, &f.local,
                               &f.remote));
    eqe = eq_expect(&f.faults, VCX_EVENT_PAGE_FAULT);
    begin_resume(a, be32_to_cpu(eqe.rdma_fault.type_token), true);
    cmd_run(a);
    /* The retried READ passes, and the answer to it does not. */
    add_fault(a->qts, "packet=tx,drop,after=1,count=1");
    await_failure(&f.dci, VCX_SYNDROME_REMOTE_ACCESS);
    expect_log(a, "incoming READ");
    expect_member(a, "faults", 0, "last-hit", "*");
}

static void deliver(Fixture *f, Packet packet, size_t payload)
{
    static const uint8_t zeros[QP_MTU];
    Frame frame;

    frame_put(&packet.rest, zeros, payload);
    frame = packet_frame(&packet);
    wire_deliver(f->a, &frame);
}

static void peer_sends(Fixture *f, RoceOperation operation, uint64_t connection)
{
    deliver(f, dc_request(operation, f->dct.number, PEER_DCI, connection, 0),
            QP_MTU);
}

static void expect_ack(Fixture *f, uint64_t connection)
{
    Packet ack = dc_response(ROCE_ACKNOWLEDGE, f->dct.number, PEER_DCI,
                             connection, 0);
    Frame frame = wire_receive(f->a);

    g_assert_cmphex(frame.bytes[BTH_END - 12], ==, 0xd1);
    g_assert_cmpmem(frame.bytes + BTH_END, CONNECTION_SIZE, ack.rest.bytes,
                    ack.rest.size);
    g_assert_cmphex(frame.bytes[BTH_END + CONNECTION_SIZE], <, ROCE_AETH_RNR);
}

/* A duplicate must not run again, whether its connection is old or current. */
static void test_late_duplicates(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    for (uint64_t connection = 100; connection < 103; connection++) {
        offer(&f, &f.remote);
        offer(&f, &f.remote);
        peer_sends(&f, ROCE_SEND_ONLY, connection);
        expect_ack(&f, connection);
        cq_expect(&f.dct.recv_cq, VCX_CQE_RECEIVED);
        peer_sends(&f, ROCE_SEND_ONLY, connection);
        expect_ack(&f, connection);
        peer_sends(&f, ROCE_SEND_ONLY, connection - 1);
        wire_expect_silence(a);
        cq_expect_none(&f.dct.recv_cq);
    }
    g_assert_cmpuint(COUNTER(&f.v, rx_dct_connect), ==, 3);
}

static void test_abandoned_receive(Adapter *a)
{
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    offer(&f, &f.remote);
    offer(&f, &f.remote);
    peer_sends(&f, ROCE_SEND_FIRST, 1);
    peer_sends(&f, ROCE_SEND_FIRST, 2);
    cq_expect_error(&f.dct.recv_cq, VCX_CQE_RECEIVE_ERROR,
                    VCX_SYNDROME_REMOTE_ABORTED);
    step_clock(a, SILENCE_NS - 1);
    cq_expect_none(&f.dct.recv_cq);
    step_clock(a, 1);
    cq_expect_error(&f.dct.recv_cq, VCX_CQE_RECEIVE_ERROR,
                    VCX_SYNDROME_REMOTE_ABORTED);
    wire_discard(a);
}

/* A response counts only if it has the number of the open connection. */
static void test_initiator_on_wire(Adapter *a)
{
    Wqe wqe = wqe_new(VCX_WQE_SEND, 0);
    uint64_t connection;
    Fixture f;
    Frame frame;

    set_up(&f, a, (QpOptions) { });
    wqe_add_address(&wqe, &f.dci, peer_gids[GID_IPV4], PEER_DCT, DC_KEY);
    sq_post(&f.dci.sq, wqe);
    frame = wire_receive(a);
    g_assert_cmphex(frame.bytes[BTH_END - 12], ==, 0xc4);
    g_assert_cmphex(ldq_be_p(frame.bytes + BTH_END), ==, DC_KEY);
    connection = ldq_be_p(frame.bytes + BTH_END + sizeof(DC_KEY));
    g_assert_cmphex(connection >> ROCE_DC_CONNECTION_BITS, ==, f.dci.number);

    deliver(&f, dc_response(ROCE_ACKNOWLEDGE, PEER_DCT, f.dci.number,
                            connection - 1, 0), sizeof(uint32_t));
    cq_expect_none(&f.dci.send_cq);
    deliver(&f, dc_response(ROCE_ACKNOWLEDGE, PEER_DCT, f.dci.number,
                            connection, 0), sizeof(uint32_t));
    cq_expect(&f.dci.send_cq, VCX_CQE_SENT);
}

static uint8_t answer_to_newcomer(Fixture *f, uint32_t dci)
{
    enum { RETH_SIZE = 16 };

    deliver(f, dc_request(ROCE_WRITE_ONLY, f->dct.number, dci, 1, 0),
            RETH_SIZE);
    return wire_receive(f->a).bytes[BTH_END + CONNECTION_SIZE];
}

static void test_memory_runs_out(Adapter *a)
{
    uint32_t dci = PEER_DCI;
    Fixture f;

    set_up(&f, a, (QpOptions) { });
    while (answer_to_newcomer(&f, dci) < ROCE_AETH_RNR) {
        g_assert_cmpuint(++dci, <, PEER_DCI + 4000);
    }
    g_assert_cmpuint(dci, >, PEER_DCI + 100);
    g_assert_cmphex(answer_to_newcomer(&f, dci), ==,
                    ROCE_AETH_RNR | QP_RNR_TIMER);
    g_assert_cmpuint(memory_used(a), <=, 1 * MiB);
    expect_member(a, "errors", 0, "reason", "*must wait for a connection*");
    step_clock(a, SILENCE_NS);
    g_assert_cmphex(answer_to_newcomer(&f, dci), <, ROCE_AETH_RNR);
}

static void test_off(Adapter *a)
{
    Verbs v = verbs_open(a);

    qp_new(&v, (QpOptions) { });
    CMD_SET(a, create_qp, qpc.st, MLX5_QPC_ST_DCI);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "service type");
    CMD_BEGIN(a, CREATE_DCT, create_dct);
    cmd_refused(a, VCX_STATUS_BAD_OPCODE, "the adapter has no DC transport");
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("dc/all-to-all", test_all_to_all, NULL);
    add_adapter_test("dc/all-to-all-checked", test_all_to_all, "check=on");
    add_adapter_test("dc/under-loss", test_under_loss, NULL);
    add_adapter_test("dc/hazard", test_hazard, "check=on");
    add_adapter_test("dc/bad-requests", test_bad_requests, NULL);
    add_adapter_test("dc/not-ready", test_not_ready, NULL);
    add_adapter_test("dc/drain", test_drain, NULL);
    add_adapter_test("dc/streams", test_streams, NULL);
    add_adapter_test("dc/streams-checked", test_streams, "check=on");
    add_adapter_test("dc/paging", test_paging, NULL);
    add_adapter_test("dc/lost-nak", test_lost_nak, NULL);
    add_adapter_test("dc/late-duplicates", test_late_duplicates, NULL);
    add_adapter_test("dc/abandoned-receive", test_abandoned_receive, NULL);
    add_adapter_test("dc/initiator-on-wire", test_initiator_on_wire, NULL);
    add_adapter_test("dc/memory-runs-out", test_memory_runs_out,
                     "max-memory=1M");
    add_adapter_test("dc/off", test_off, "dc=off");
    return g_test_run();
}
