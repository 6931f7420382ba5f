/*
 * vcx: fault rules
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "driver/verbs.h"

/* Tries ALLOC_PD @count times, and returns an 'x' for each failure. */
static char *failures(Adapter *a, int count)
{
    char *pattern = g_strnfill(count, '.');

    CMD_BEGIN(a, ALLOC_PD, alloc_pd);
    for (int i = 0; i < count; i++) {
        if (cmd_try(a)) {
            pattern[i] = 'x';
        }
    }
    return pattern;
}

static void expect_failures(Adapter *a, const char *expected)
{
    g_autofree char *pattern = failures(a, strlen(expected));

    g_assert_cmpstr(pattern, ==, expected);
}

static void test_schedules(Adapter *a)
{
    static const char *const cases[][2] = {
        { "cmd=ALLOC_PD", "xxxx" },
        { "cmd=any,count=2", "xx.." },
        { "cmd=ALLOC_PD,after=3", "...xxx" },
        { "cmd=ALLOC_PD,every=3", "..x..x" },
        { "cmd=ALLOC_PD,after=1,every=2,count=2", "..x.x...." },
        { "cmd=ALLOC_UAR", "...." },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        add_fault(a->qts, cases[i][0]);
        expect_failures(a, cases[i][1]);
        clear_faults(a->qts);
        expect_failures(a, ".");
    }
}

static char *random_failures(Adapter *a, const char *rule)
{
    clear_faults(a->qts);
    add_fault(a->qts, rule);
    return failures(a, 200);
}

static void test_probability(Adapter *a)
{
    g_autofree char *first = random_failures(a, "cmd=any,probability=.25");
    g_autofree char *again = random_failures(a, "cmd=any,probability=.25");
    g_autofree char *other = random_failures(a,
                                             "cmd=any,probability=.25,seed=1");
    int count = 0;

    g_assert_cmpstr(first, ==, again);
    g_assert_cmpstr(first, !=, other);
    for (const char *c = first; *c; c++) {
        count += *c == 'x';
    }
    g_assert_cmpint(count, >, 30);
    g_assert_cmpint(count, <, 70);
}

static VcxStatus try_key(Adapter *a, VcxMkeyMode mode, bool free)
{
    uint8_t *mkc = mkey_begin(a, mode, 0, 0, 0, 4);

    IFC_SET(mkc, mkc, free, free);
    return cmd_try(a);
}

static void test_key_filters(Adapter *a)
{
    g_autoptr(QList) mkeys = NULL;

    add_fault(a->qts, "cmd=CREATE_MKEY,free=1,mode=mtt,syndrome=0x2aac7c");
    add_fault(a->qts, "cmd=CREATE_MKEY,mode=ksm,status=limit-exceeded");
    g_assert_cmphex(try_key(a, VCX_MKEY_MODE_MTT, false), ==, VCX_STATUS_OK);
    g_assert_cmphex(try_key(a, VCX_MKEY_MODE_KLM, true), ==, VCX_STATUS_OK);
    g_assert_cmphex(try_key(a, VCX_MKEY_MODE_MTT, true), ==,
                    VCX_STATUS_NO_RESOURCES);
    g_assert_cmphex(CMD_GET(a, header, syndrome), ==, 0x2aac7c);
    g_assert_cmphex(try_key(a, VCX_MKEY_MODE_KSM, false), ==,
                    VCX_STATUS_LIMIT_EXCEEDED);

    /* A command that was failed has done nothing. */
    mkeys = query(a->qts, "query-vcx-mkeys");
    g_assert_cmpuint(qlist_size(mkeys), ==, 3);
    g_assert_cmpuint(command_count(a->qts, "CREATE_MKEY", "count"), ==, 5);
    g_assert_cmpuint(command_count(a->qts, "CREATE_MKEY", "failed"), ==, 2);
}

static void expect_listed(Adapter *a, int count, const char *text, int matched,
                          int fired)
{
    g_autoptr(QList) faults = query(a->qts, "query-vcx-faults");
    QDict *oldest = qobject_to(QDict, qlist_peek(faults));

    g_assert_cmpuint(qlist_size(faults), ==, count);
    g_assert_cmpstr(qdict_get_str(oldest, "text"), ==, text);
    g_assert_cmpint(qdict_get_int(oldest, "matched"), ==, matched);
    g_assert_cmpint(qdict_get_int(oldest, "fired"), ==, fired);
}

/* The bring-up has allocated one PD; a reset leaves rules as they are. */
static void test_property(Adapter *a)
{
    expect_failures(a, ".x");
    qtest_system_reset(a->qts);
    expect_listed(a, 2, "cmd=ALLOC_PD,after=2,count=1", 3, 1);
    qtest_qmp_assert_success(a->qts, "{ 'execute': 'vcx-fault-clear', "
                             "'arguments': { 'id': 'vcx0', 'number': 1 } }");
    expect_listed(a, 1, "cmd=NOP", 0, 0);
}

static void test_forms(Adapter *a)
{
    add_fault(a->qts, " CMD = create_mkey , Count=0X10,status=15, after=010,"
              "mode=KSM,free=0,probability=0.5,seed=7,");
    expect_listed(a, 1, "cmd=CREATE_MKEY,free=0,mode=ksm,status=no-resources,"
                  "after=10,count=16,probability=0.5,seed=7", 0, 0);
    clear_faults(a->qts);

    add_fault(a->qts, "cmd=0x800,status=0x77");
    expect_listed(a, 1, "cmd=ALLOC_PD,status=0x77", 0, 0);
    clear_faults(a->qts);

    qtest_qmp_assert_success(a->qts, "{ 'execute': 'vcx-fault-add', "
                             "'arguments': { 'id': 'vcx0', 'rule': "
                             "{ 'target': 'cmd', 'opcode': %d, 'every': 2 }}}",
                             MLX5_CMD_OP_ALLOC_PD);
    expect_failures(a, ".x.x");
}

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
    expect_listed(a, 2, "cmd=ALLOC_PD,delay=1500us,count=1", 2, 1);
    reg_write(a, A_VCX_CMD_DOORBELL, BIT(1));
    expect_log(a, "slot 1: it is still busy");

    /* Other commands overtake them. */
    qtest_clock_step(a->qts, SCALE_MS - 1);
    expect_failures(a, ".");
    g_assert_false(cmd_is_done(a, 2));
    qtest_clock_step(a->qts, 1);
    cmd_collect(a, 2);
    g_assert_cmphex(CMD_GET(a, header, status), ==, VCX_STATUS_RESOURCE_BUSY);
    g_assert_false(cmd_is_done(a, 1));
    qtest_clock_step(a->qts, SCALE_MS);
    cmd_collect(a, 1);
    g_assert_cmphex(CMD_GET(a, header, status), ==, VCX_STATUS_OK);
}

static void test_lost_commands(Adapter *a)
{
    add_fault(a->qts, "cmd=ALLOC_PD,drop,count=1");
    add_fault(a->qts, "cmd=ALLOC_PD,delay=1s,count=1");
    submit_alloc_pd(a, 1);
    submit_alloc_pd(a, 2);
    expect_listed(a, 2, "cmd=ALLOC_PD,drop,count=1", 2, 1);

    /* A reset takes the late one with it. */
    adapter_bring_up(a);
    qtest_clock_step(a->qts, 100 * NANOSECONDS_PER_SECOND);
    expect_failures(a, ".");
    g_assert_false(cmd_is_done(a, 1));
    g_assert_false(cmd_is_done(a, 2));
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
    qtest_clock_step(a->qts, 2 * SCALE_MS - 1);
    g_assert_false(is_free(a, key));
    qtest_clock_step(a->qts, 1);
    cq_expect(&late.send_cq, VCX_CQE_SENT);
    g_assert_true(is_free(a, key));

    qtest_clock_step(a->qts, 100 * NANOSECONDS_PER_SECOND);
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

    /* Its being added, a command and a WQE pass; the next WQE does not. */
    add_fault(a->qts, "function,after=3,count=1");
    expect_failures(a, ".");
    sq_post(&qp.sq, wqe_new(VCX_WQE_NOP, 0));
    cq_expect(&qp.send_cq, VCX_CQE_SENT);
    sq_post(&qp.sq, wqe_new(VCX_WQE_NOP, 0));
    cq_expect_none(&qp.send_cq);
    expect_halted(a);
    adapter_bring_up(a);
}

static void expect_error(QDict *error, const char *pattern)
{
    const char *text = qdict_get_str(error, "desc");

    if (!g_pattern_match_simple(pattern, text) || strchr(text, '\n')) {
        g_error("expected '%s', got '%s'", pattern, text);
    }
    qobject_unref(error);
}

static void test_bad_rules(Adapter *a)
{
    static const char *const cases[][2] = {
        { "", "*does not say where*" },
        { "count=1", "*does not say where*" },
        { "cmd=any,cuont=1", "'cuont' is not a word*choices*count*" },
        { "cmd=CREATE_KEY", "'CREATE_KEY' is not*'cmd'*any, *CREATE_MKEY*" },
        { "cmd", "'' is not a value for 'cmd'*" },
        { "cmd=any,cmd=NOP", "'cmd' is given twice" },
        { "cmd=any,count=-1", "'-1' is not a value for 'count'*" },
        { "cmd=any,count=2x", "'2x' is not*" },
        { "cmd=any,count=0", "'count' must be at least 1" },
        { "cmd=any,every=0", "'every' must be at least 1" },
        { "cmd=any,status=256", "'256' is not*no-resources*up to 255" },
        { "cmd=any,status=0", "'status' must be*" },
        { "cmd=any,syndrome=0x100000000", "*'syndrome'*" },
        { "cmd=any,probability=1.5", "'probability' must be*" },
        { "cmd=any,probability=nan", "'nan' is not*" },
        { "cmd=any,seed=1", "'seed' goes only with 'probability'" },
        { "umr,function", "'function' does not go with 'umr'*" },
        { "packet", "'' is not a value for 'packet'*tx, rx" },
        { "umr,reorder", "'reorder' does not go with 'umr'" },
        { "packet=rx,corrupt,drop", "'drop' does not go with 'corrupt'" },
        { "umr=1", "'umr' takes no value" },
        { "umr,status=1", "'status' does not go with 'umr'" },
        { "function,drop", "'drop' does not go with 'function'" },
        { "umr,drop=0", "'drop' takes no value" },
        { "umr,drop,delay=1s", "'drop' does not go with 'delay'" },
        { "umr,delay=5", "'5' is not*s, ms, us or ns" },
        { "umr,delay=1e30s", "'1e30s' is not*at most an hour*" },
        { "umr,delay=0s", "'delay' must be above 0*" },
        { "umr,qp=0x1000000", "'qp' must be at most*" },
        { "cmd=NOP,free=1", "'free' goes only with cmd=CREATE_MKEY" },
        { "cmd=CREATE_MKEY,mode=x", "'x' is not*pa, mtt, klm, ksm" },
    };
    g_autoptr(QList) faults = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        expect_error(qtest_qmp_assert_failure_ref(
            a->qts, "{ 'execute': 'vcx-fault-add', 'arguments': "
            "{ 'id': 'vcx0', 'rule': %s } }", cases[i][0]), cases[i][1]);
    }
    expect_error(qtest_qmp_assert_failure_ref(
        a->qts, "{ 'execute': 'vcx-fault-add', 'arguments': { 'id': 'vcx0', "
        "'rule': { 'target': 'cmd', 'opcode': 1 } } }"), "'opcode' 0x1*");
    expect_error(qtest_qmp_assert_failure_ref(
        a->qts, "{ 'execute': 'vcx-fault-clear', 'arguments': "
        "{ 'id': 'nic' } }"), "'nic' is not*choices are vcx0");
    faults = query(a->qts, "query-vcx-faults");
    g_assert_true(qlist_empty(faults));
}

static void test_bad_property(void)
{
    QTestState *qts = qtest_init("-machine pc -nodefaults");

    expect_error(qtest_qmp_assert_failure_ref(
        qts, "{ 'execute': 'device_add', 'arguments': "
        "{ 'driver': 'vcx', 'faults': 'cmd=any;cmd=any:often' } }"),
        "*'often' is not a word*");
    qtest_quit(qts);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("fault/schedules", test_schedules, NULL);
    add_adapter_test("fault/probability", test_probability, NULL);
    add_adapter_test("fault/key-filters", test_key_filters, NULL);
    add_adapter_test("fault/property", test_property,
                     "'faults=cmd=ALLOC_PD:after=2:count=1;cmd=NOP'");
    add_adapter_test("fault/forms", test_forms, NULL);
    add_adapter_test("fault/late-commands", test_late_commands, NULL);
    add_adapter_test("fault/lost-commands", test_lost_commands, NULL);
    add_adapter_test("fault/umr", test_umr, NULL);
    add_adapter_test("fault/function", test_function, NULL);
    add_adapter_test("fault/bad-rules", test_bad_rules, NULL);
    qtest_add_func("fault/bad-property", test_bad_property);
    return g_test_run();
}
