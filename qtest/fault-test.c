/*
 * vcx: what fault rules do
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "driver/wire.h"

static void submit_alloc_pd(Adapter *a, unsigned slot)
{
    VcxCmdDescriptor descriptor;

    CMD_BEGIN(a, ALLOC_PD, alloc_pd);
    descriptor = cmd_prepare(a, IFC_SIZE(alloc_pd_out));
    cmd_submit(a, slot, &descriptor);
}

static void test_late_commands(Adapter *a)
{
    add_fault(a->qts, "cmd=ALLOC_PD,delay=1.5ms,count=1");
    add_fault(a->qts, "cmd=ALLOC_PD,delay=1ms,status=resource-busy,count=1");
    submit_alloc_pd(a, 1);
    submit_alloc_pd(a, 2);
    expect_member(a, "faults", 0, "last-hit", "ALLOC_PD");
    reg_write(a, A_VCX_CMD_DOORBELL, BIT(1));
    expect_log(a, "slot 1: it is still busy");

    /* Other commands overtake them. */
    step_clock(a, SCALE_MS - 1);
    alloc_pd(a);
    g_assert_false(cmd_is_done(a, 2));
    step_clock(a, 1);
    cmd_collect(a, 2);
    g_assert_cmphex(CMD_GET(a, header, status), ==, VCX_STATUS_RESOURCE_BUSY);
    g_assert_false(cmd_is_done(a, 1));
    step_clock(a, SCALE_MS);
    cmd_collect(a, 1);
    g_assert_cmphex(CMD_GET(a, header, status), ==, VCX_STATUS_OK);
}

static void test_lost_commands(Adapter *a)
{
    add_fault(a->qts, "cmd=ALLOC_PD,drop,count=1");
    add_fault(a->qts, "cmd=ALLOC_PD,delay=1s,count=1");
    submit_alloc_pd(a, 1);
    submit_alloc_pd(a, 2);
    expect_member(a, "errors", 0, "reason", "ALLOC_PD: dropped*");

    /* A reset takes the late one with it. */
    adapter_bring_up(a);
    step_clock(a, 100 * NANOSECONDS_PER_SECOND);
    alloc_pd(a);
    clear_faults(a->qts);
    g_assert_false(cmd_is_done(a, 1));
    g_assert_false(cmd_is_done(a, 2));

    /* Otherwise the answer comes when the rule goes. */
    add_fault(a->qts, "cmd=ALLOC_PD,drop");
    submit_alloc_pd(a, 3);
    g_assert_false(cmd_is_done(a, 3));
    clear_faults(a->qts);
    cmd_collect(a, 3);
    g_assert_cmphex(CMD_GET(a, header, status), ==, VCX_STATUS_NO_RESOURCES);
}

static Qp umr_qp_new(Verbs *v)
{
    Qp qp = qp_new(v, (QpOptions) { MLX5_QPC_ST_REG_UMR });

    qp_connect(&qp, own_gids[GID_IPV4], 0);
    return qp;
}

static void post_revoke(Qp *qp, uint32_t key)
{
    VcxUmrSeg seg = { .mask = cpu_to_be64(VCX_UMR_MASK_FREE) };
    uint8_t mkc[IFC_SIZE(mkc)] = { };
    Wqe wqe = wqe_new(VCX_WQE_UMR, key);

    IFC_SET(mkc, mkc, free, 1);
    wqe_add(&wqe, &seg, sizeof(seg));
    wqe_add(&wqe, mkc, sizeof(mkc));
    sq_post(&qp->sq, wqe);
}

static bool is_free(Adapter *a, uint32_t key)
{
    g_autoptr(QDict) mkey = mkey_query(a, key);

    return qdict_get_bool(mkey, "free");
}

static void test_umr(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp failing = umr_qp_new(&v), lost = umr_qp_new(&v), late = umr_qp_new(&v);
    g_autofree char *fail = g_strdup_printf("umr,qp=%u", failing.number);
    g_autofree char *drop = g_strdup_printf("umr,drop,qp=%u", lost.number);
    uint32_t key = region_new(a, 1, ALL_RIGHTS).key;

    add_fault(a->qts, fail);
    add_fault(a->qts, drop);
    add_fault(a->qts, "umr,delay=2ms");
    post_revoke(&failing, key);
    cq_expect_error(&failing.send_cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_BIND);

    post_revoke(&lost, key);
    post_revoke(&late, key);
    step_clock(a, 2 * SCALE_MS - 1);
    g_assert_false(is_free(a, key));
    step_clock(a, 1);
    cq_expect(&late.send_cq, VCX_CQE_SENT);
    g_assert_true(is_free(a, key));

    step_clock(a, 100 * NANOSECONDS_PER_SECOND);
    cq_expect_none(&lost.send_cq);
    CMD_BEGIN_FOR(a, 2ERR_QP, qp_2err, lost.number);
    cmd_run(a);
    cq_expect_error(&lost.send_cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_FLUSHED);
    g_assert_cmpuint(command_count(a->qts, "UMR", "count"), ==, 3);
    g_assert_cmpuint(command_count(a->qts, "UMR", "failed"), ==, 2);
}

static void expect_halted(Adapter *a)
{
    g_autoptr(QList) mkeys = query(a->qts, "query-vcx-mkeys");

    g_assert_cmpuint(FIELD_EX32(reg_read(a, A_VCX_CMDQ_LOW), VCX_CMDQ_LOW,
                                INTERFACE), ==, VCX_INTERFACE_DISABLED);
    g_assert_true(qlist_empty(mkeys));
}

static void test_function(Adapter *a)
{
    Verbs v;
    Qp qp;

    add_fault(a->qts, "function,count=1");
    expect_halted(a);
    adapter_bring_up(a);
    v = verbs_open(a);
    qp = umr_qp_new(&v);

    /* Adding the rule, a command and a WQE match; the next WQE fires it. */
    add_fault(a->qts, "function,after=3,count=1");
    alloc_pd(a);
    sq_post(&qp.sq, wqe_new(VCX_WQE_NOP, 0));
    cq_expect(&qp.send_cq, VCX_CQE_SENT);
    sq_post(&qp.sq, wqe_new(VCX_WQE_NOP, 0));
    cq_expect_none(&qp.send_cq);
    expect_halted(a);
    adapter_bring_up(a);
}

static void test_command_for_qp(Adapter *a)
{
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    g_autofree char *rule = g_strdup_printf("cmd=any,qp=%u", pair.far.number);

    add_fault(a->qts, rule);
    qp_reset(&pair.near);
    CMD_BEGIN_FOR(a, 2ERR_QP, qp_2err, pair.far.number);
    g_assert_cmphex(cmd_try(a), ==, VCX_STATUS_NO_RESOURCES);
    expect_member(a, "faults", 0, "last-hit", "2ERR_QP of QP 0x41");
}

static void post_kind(Pair *pair, const Region *region, VcxWqeKind kind)
{
    Wqe atomic = wqe_new(VCX_WQE_FETCH_ADD, 0);
    uint64_t aligned = ROUND_UP(region->start, sizeof(uint64_t));

    switch (kind) {
    case VCX_WQE_KIND_SEND:
        post_recv(&pair->far, region, 8);
        post_send(&pair->near, region, 8);
        break;
    case VCX_WQE_KIND_ATOMIC:
        wqe_add_remote(&atomic, region->key, aligned);
        wqe_add(&atomic, &(VcxAtomicSeg) { }, sizeof(VcxAtomicSeg));
        wqe_add_data(&atomic, region->key, aligned, sizeof(uint64_t));
        sq_post(&pair->near.sq, atomic);
        break;
    default:
        post_rdma(&pair->near, kind == VCX_WQE_KIND_READ ? VCX_WQE_READ
                                                         : VCX_WQE_WRITE,
                  region, region->key, region->start, 8);
        break;
    }
}

static void test_wqe_kinds(Adapter *a)
{
    static const char *const rules[] = {
        "wqe=send", "wqe=write", "wqe=read", "wqe=atomic",
    };
    Verbs v = verbs_open(a);
    Region region = region_new(a, 64, ALL_RIGHTS);

    for (VcxWqeKind victim = 0; victim < ARRAY_SIZE(rules); victim++) {
        Pair pair = pair_new(&v, (QpOptions) { });

        clear_faults(a->qts);
        add_fault(a->qts, rules[victim]);
        for (VcxWqeKind kind = 0; kind < ARRAY_SIZE(rules); kind++) {
            if (kind != victim) {
                post_kind(&pair, &region, kind);
                cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
            }
        }
        post_kind(&pair, &region, victim);
        cq_expect_error(&pair.near.send_cq, VCX_CQE_SEND_ERROR,
                        VCX_SYNDROME_LOCAL_OPERATION);
        g_assert_cmpuint(qp_state(&pair.near), ==, MLX5_QPC_STATE_ERR);
        g_assert_cmpuint(qp_state(&pair.far), ==, MLX5_QPC_STATE_RTS);
    }
    expect_member(a, "faults", 0, "last-hit", "atomic at WQE 3 of QP 0x46");
}

static void test_wqe_actions(Adapter *a)
{
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    Pair lost = pair_new(&v, (QpOptions) { });
    Region region = region_new(a, 64, ALL_RIGHTS);
    VcxCqe cqe;

    add_fault(a->qts, "wqe=any,drop,count=1");
    add_fault(a->qts, "wqe=any,delay=1ms,count=1");
    add_fault(a->qts, "wqe=any,delay=1ms,status=flushed,syndrome=0xf9,count=1");
    post_kind(&lost, &region, VCX_WQE_KIND_WRITE);
    for (int i = 0; i < 3; i++) {
        post_kind(&pair, &region, VCX_WQE_KIND_SEND);
    }
    step_clock(a, SCALE_MS - 1);
    cq_expect_none(&pair.far.recv_cq);
    step_clock(a, 1);
    cq_expect(&pair.far.recv_cq, VCX_CQE_RECEIVED);
    cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
    cq_expect_none(&pair.near.send_cq);

    step_clock(a, SCALE_MS);
    cqe = cq_expect_error(&pair.near.send_cq, VCX_CQE_SEND_ERROR,
                          VCX_SYNDROME_FLUSHED);
    g_assert_cmphex(cqe.error.vendor_syndrome, ==, 0xf9);
    cq_expect_error(&pair.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_FLUSHED);
    cq_expect_none(&pair.far.recv_cq);

    step_clock(a, 100 * NANOSECONDS_PER_SECOND);
    cq_expect_none(&lost.near.send_cq);
}

static void test_cq(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp umr = umr_qp_new(&v);
    Pair pair = pair_new(&v, (QpOptions) { });
    Region region = region_new(a, 64, ALL_RIGHTS);
    VcxEqe eqe;

    add_fault(a->qts, "cq,drop,count=1");
    add_fault(a->qts, "cq,after=2");
    sq_post(&umr.sq, wqe_new(VCX_WQE_NOP, 0));
    cq_expect(&umr.send_cq, VCX_CQE_SENT);

    for (int i = 0; i < 3; i++) {
        post_kind(&pair, &region, VCX_WQE_KIND_WRITE);
    }
    g_assert_cmpuint(be16_to_cpu(cq_expect(&pair.near.send_cq,
                                           VCX_CQE_SENT).wqe_counter), ==, 1);
    eqe = eq_expect(&v.events, MLX5_EVENT_TYPE_CODING_CQ_ERROR);
    g_assert_cmpuint(be32_to_cpu(eqe.cq_error.cqn), ==,
                     pair.near.send_cq.number);
    g_assert_cmpuint(eqe.cq_error.syndrome, ==, VCX_CQ_ERROR_OVERRUN);
    cq_expect_none(&pair.near.send_cq);
    g_assert_cmpuint(qp_state(&pair.near), ==, MLX5_QPC_STATE_ERR);
    expect_member(a, "cqs", 2, "state", "overrun");
}

static void post_to_peer(Qp *qp)
{
    sq_post(&qp->sq, datagram_new(qp, peer_gids[GID_IPV4], 9, QKEY));
    cq_expect(&qp->send_cq, VCX_CQE_SENT);
}

/* The link is down from power-on. */
static void test_link(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp qp = qp_new(&v, (QpOptions) { MLX5_QPC_ST_UD });

    qp_connect(&qp, peer_gids[GID_IPV4], 0);
    add_fault(a->qts, "link,delay=1ms,count=1");
    step_clock(a, SCALE_MS);
    post_to_peer(&qp);
    wire_expect_silence(a);
    clear_faults(a->qts);
    expect_link(&v, true);

    /* Adding the rule and one frame match without firing it. */
    add_fault(a->qts, "link,after=2,count=1,delay=1s");
    post_to_peer(&qp);
    wire_receive(a);
    post_to_peer(&qp);
    expect_link(&v, false);
    step_clock(a, NANOSECONDS_PER_SECOND - 1);
    post_to_peer(&qp);
    wire_expect_silence(a);
    step_clock(a, 1);
    expect_link(&v, true);
    post_to_peer(&qp);
    wire_receive(a);
}

/* Commands overlap, and each takes its own time. */
static void test_firmware_timing(Adapter *a)
{
    VcxCmdDescriptor descriptor;

    mkey_begin(a, VCX_MKEY_MODE_PA, 0, 0, 0, 0);
    descriptor = cmd_prepare(a, IFC_SIZE(create_mkey_out));
    cmd_submit(a, 1, &descriptor);
    CMD_BEGIN_FOR(a, DESTROY_MKEY, destroy_mkey,
                  FIELD_EX32(a->dma_key, VCX_KEY, INDEX));
    descriptor = cmd_prepare(a, IFC_SIZE(destroy_mkey_out));
    cmd_submit(a, 2, &descriptor);
    add_fault(a->qts, "cmd=ALLOC_PD,delay=20us");
    submit_alloc_pd(a, 3);

    for (int us = 10; us <= 230; us += 10) {
        step_clock(a, 10 * SCALE_US);
        g_assert_cmpint(cmd_is_done(a, 1), ==, us >= 230);
        g_assert_cmpint(cmd_is_done(a, 2), ==, us >= 160);
        g_assert_cmpint(cmd_is_done(a, 3), ==, us >= 50);
    }
    g_assert_cmpuint(command_count(a->qts, "CREATE_MKEY", "failed"), ==, 0);
    g_assert_cmpuint(command_count(a->qts, "DESTROY_MKEY", "time"), ==,
                     160 * SCALE_US);
}

static void test_command_timeout(Adapter *a)
{
    g_assert_cmpuint(reg_read(a, A_VCX_CMD_TIMEOUT), ==, 1500);
    g_assert_cmpuint(reg_read(a, A_VCX_CMDQ_INIT_TIMEOUT), !=, 0);
    register_begin(a, VCX_REG_DTOR, IFC_SIZE(dtor_reg), false);
    cmd_run(a);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("fault/late-commands", test_late_commands, NULL);
    add_adapter_test("fault/lost-commands", test_lost_commands, NULL);
    add_adapter_test("fault/command-for-qp", test_command_for_qp, NULL);
    add_adapter_test("fault/umr", test_umr, NULL);
    add_adapter_test("fault/wqe-kinds", test_wqe_kinds, NULL);
    add_adapter_test("fault/wqe-actions", test_wqe_actions, NULL);
    add_adapter_test("fault/cq", test_cq, NULL);
    add_adapter_test("fault/link", test_link, "faults=link");
    add_adapter_test("fault/function", test_function, NULL);
    add_adapter_test("fault/firmware-timing", test_firmware_timing,
                     "firmware-timing=card:alloc_pd=30us");
    add_adapter_test("fault/command-timeout", test_command_timeout,
                     "command-timeout-ms=1500");
    return g_test_run();
}
