/*
 * vcx: quotas, and what QMP shows of the adapter
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/verbs.h"

static VcxStatus try_key(Adapter *a, uint32_t octowords)
{
    uint8_t *mkc = mkey_begin(a, VCX_MKEY_MODE_MTT, 0, 0, 0, octowords);

    IFC_SET(mkc, mkc, free, 1);
    return cmd_try(a);
}

static void destroy_key(Adapter *a, uint32_t index)
{
    CMD_BEGIN_FOR(a, DESTROY_MKEY, destroy_mkey, index);
    cmd_run(a);
}

/* The bring-up has made one key, which has no table. */
static void test_key_quotas(Adapter *a)
{
    uint32_t index;

    g_assert_cmphex(try_key(a, 192), ==, VCX_STATUS_OK);
    index = CMD_GET(a, create_mkey, mkey_index);
    g_assert_cmphex(try_key(a, 68), ==, VCX_STATUS_NO_RESOURCES);
    expect_log(a, "needs 1088 bytes of translation memory, and 1024 of 4096");
    g_assert_cmphex(try_key(a, 64), ==, VCX_STATUS_OK);

    g_assert_cmphex(try_key(a, 0), ==, VCX_STATUS_NO_RESOURCES);
    g_assert_cmphex(CMD_GET(a, header, syndrome), ==, 0x2aac7c);
    expect_log(a, "no key index is left of the 3 allowed");
    destroy_key(a, index);
    g_assert_cmphex(try_key(a, 192), ==, VCX_STATUS_OK);

    adapter_bring_up(a);
    g_assert_cmphex(try_key(a, 256), ==, VCX_STATUS_OK);
}

static void test_queue_quotas(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp qp = qp_new(&v, (QpOptions) { });

    /* The CREATE_QP is still there to be sent again. */
    cmd_run(a);
    cmd_run(a);
    cmd_refused(a, VCX_STATUS_LIMIT_EXCEEDED, "no QP is left of the 3");
    expect_syndrome(a, 0x19c6d6);
    CMD_BEGIN_FOR(a, DESTROY_QP, destroy_qp, qp.number);
    cmd_run(a);
    qp_new(&v, (QpOptions) { .cq = &qp.send_cq });

    cq_new(&v.completions, (CqOptions) { });
    cmd_refused(a, VCX_STATUS_LIMIT_EXCEEDED, "no CQ is left of the 3");
}

static void test_queues(Adapter *a)
{
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    Region region = region_new(a, 64, ALL_RIGHTS);

    qp_new(&v, (QpOptions) { MLX5_QPC_ST_UD });
    for (int i = 0; i < 3; i++) {
        post_recv(&pair.far, &region, 8);
    }
    cq_arm(&pair.far.recv_cq, false);
    post_send(&pair.near, &region, 8);
    cq_expect(&pair.near.send_cq, VCX_CQE_SENT);

    expect_member(a, "qps", 0, "state", "rts");
    expect_member(a, "qps", 0, "peer", "*\"qp\": 65*");
    expect_member(a, "qps", 1, "receives", "2");
    expect_member(a, "qps", 1, "receive-cq", "4");
    expect_member(a, "qps", 2, "service", "ud");
    expect_member(a, "qps", 2, "state", "reset");
    expect_member(a, "cqs", 0, "produced", "1");
    expect_member(a, "cqs", 0, "unread", "0");
    expect_member(a, "cqs", 3, "unread", "1");
    expect_member(a, "eqs", 1, "vector", "1");
    expect_member(a, "eqs", 1, "unread", "1");
}

static void test_objects(Adapter *a)
{
    uint32_t pd = alloc_pd(a);

    add_fault(a->qts, "cmd=DEALLOC_PD,count=1");
    CMD_BEGIN_FOR(a, DEALLOC_PD, dealloc_pd, pd);
    g_assert_cmphex(cmd_try(a), !=, VCX_STATUS_OK);
    expect_member(a, "objects", 0, "kind", "PD");
    expect_member(a, "objects", 0, "count", "2");
    expect_member(a, "objects", 0, "undestroyed", "1");
    cmd_run(a);
    expect_member(a, "objects", 0, "count", "1");
    expect_member(a, "objects", 0, "undestroyed", "0");
}

static void test_errors(Adapter *a)
{
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    Region local = region_new(a, 112, ALL_RIGHTS);
    Region remote = region_new(a, 100, ALL_RIGHTS);
    g_autofree char *reason = g_strdup_printf(
        "QP 0x40 WRITE: rkey 0x%x covers 0x%" PRIx64 "..0x%" PRIx64
        ", access ends 12 bytes past it", remote.key, remote.start,
        remote.start + 100);

    for (int i = 0; i < 4; i++) {
        post_rdma(&pair.near, VCX_WQE_WRITE, &local, remote.key, remote.start,
                  112);
    }
    add_fault(a->qts, "cmd=NOP");
    CMD_BEGIN(a, NOP, nop);
    cmd_try(a);
    CMD_BEGIN_FOR(a, DESTROY_CQ, destroy_cq, 1);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE_STATE, "in use");
    adapter_bring_up(a);

    expect_member(a, "errors", 0, "reason", "QP 0x41 incoming WRITE: rkey *");
    expect_member(a, "errors", 1, "reason", reason);
    expect_member(a, "errors", 2, "reason", "QP 0x40: flushed*");
    expect_member(a, "errors", 2, "count", "3");
    expect_member(a, "errors", 3, "rule", "1");
    expect_member(a, "errors", 4, "reason", "DESTROY_CQ: CQ 0x1 is in use");
}

static void test_errors_are_bounded(Adapter *a)
{
    for (uint32_t i = 0; i < 1030; i++) {
        reg_read(a, a->uar * VCX_PAGE_SIZE + i * sizeof(uint32_t));
    }
    expect_log(a, "nothing to read");
    expect_member(a, "errors", 0, "number", "7");
}

static void test_trace_events(Adapter *a)
{
    static const char *const events[] = {
        "vcx_command", "vcx_send_wqe", "vcx_packet_send", "vcx_recv_wqe",
        "vcx_cqe",
    };
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    Region region = region_new(a, 64, ALL_RIGHTS);

    for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
        g_free(qtest_hmp(a->qts, "trace-event %s on", events[i]));
        alloc_pd(a);
        post_recv(&pair.far, &region, 8);
        post_send(&pair.near, &region, 8);
        g_free(qtest_hmp(a->qts, "trace-event %s off", events[i]));
        expect_trace(a, events[i]);
    }
}

static void test_refusal_syndromes(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp qp = qp_new(&v, (QpOptions) { });

    CMD_SET(a, create_qp, qpc.st, MLX5_QPC_ST_QP0);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "service type");
    expect_syndrome(a, 0x48b5c0);

    CMD_BEGIN_FOR(a, RST2INIT_QP, rst2init_qp, qp.number);
    CMD_SET(a, rst2init_qp, qpc.pd, a->pd);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "vhca_port_num is 0");
    expect_syndrome(a, 0x177405);

    CMD_BEGIN_FOR(a, DESTROY_CQ, destroy_cq, qp.send_cq.number);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE_STATE, "is in use");
    expect_syndrome(a, 0x1870ad);
}

#define ADD_ERROR "{ 'execute': 'vcx-error-add', " \
                  "'arguments': { 'id': 'vcx0', 'reason': %s } }"

static void test_added_errors(Adapter *a)
{
    g_autofree char *long_text = g_strnfill(1025, 'x');
    const char *bad[] = { "", "two\nlines", "\xc3\xa9", long_text };

    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        expect_error(qtest_qmp_assert_failure_ref(a->qts, ADD_ERROR, bad[i]),
                     "*printable ASCII*");
    }
    qtest_qmp_assert_success(a->qts, ADD_ERROR, "100%s sure");
    expect_member(a, "errors", 0, "reason", "*100%s sure*");
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("quota/keys", test_key_quotas,
                     "max-mkeys=3,max-translation-memory=4K");
    add_adapter_test("refusal-syndromes", test_refusal_syndromes, NULL);
    add_adapter_test("quota/queues", test_queue_quotas, "max-qps=3,max-cqs=3");
    add_adapter_test("inspect/queues", test_queues, NULL);
    add_adapter_test("inspect/objects", test_objects, NULL);
    add_adapter_test("inspect/errors", test_errors, NULL);
    add_adapter_test("inspect/errors-are-bounded", test_errors_are_bounded,
                     NULL);
    add_adapter_test("inspect/errors-are-added", test_added_errors, NULL);
    add_adapter_test("inspect/trace-events", test_trace_events, NULL);
    return g_test_run();
}
