/*
 * vcx: fault rules
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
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
    add_adapter_test("fault/bad-rules", test_bad_rules, NULL);
    qtest_add_func("fault/bad-property", test_bad_property);
    return g_test_run();
}
