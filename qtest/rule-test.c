/*
 * vcx: the language of fault rules, and which events they choose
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
    clear_faults(a->qts);

    /* The target says what a status means, wherever it stands. */
    add_fault(a->qts, "status=0x13 , WQE = Read, qp=72,syndrome=136");
    expect_listed(a, 1, "wqe=read,qp=0x48,status=remote-access,syndrome=0x88",
                  0, 0);
}

static void test_spellings(Adapter *a)
{
    static const char *const cases[][2] = {
        { "packet=tx,probability=1%", "packet=tx,probability=0.01" },
        { "cq,probability=0.5 %", "cq,probability=0.005" },
        { "wqe=any,status=retry_exceeded", "wqe=any,status=retry-exceeded" },
        { "umr,status=IBV_WC_RETRY_EXC_ERR", "umr,status=retry-exceeded" },
        { "umr,status=rem_access_err", "umr,status=remote-access" },
        { "cmd=alloc-pd,status=EAGAIN", "cmd=ALLOC_PD,status=no-resources" },
        { "cmd=NOP,status=enomem", "cmd=NOP,status=limit-exceeded" },
        { "cmd=NOP,status=EBUSY", "cmd=NOP,status=resource-busy" },
        { "cmd=CREATE_MKEY,free=Yes", "cmd=CREATE_MKEY,free=1" },
        { "umr,delay=2m", "umr,delay=120s" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        add_fault(a->qts, cases[i][0]);
        expect_listed(a, 1, cases[i][1], 0, 0);
        clear_faults(a->qts);
    }
}

static void test_node(Adapter *a)
{
    add_fault(a->qts, "cmd=any,node=0");
    add_fault(a->qts, "function,node=2");
    add_fault(a->qts, "cmd=any,node=0x3,count=1");
    expect_failures(a, "x.");
    expect_listed(a, 3, "cmd=any,node=0", 0, 0);
}

static void expect_matches(Adapter *a, int number, const char *expected)
{
    g_autoptr(QDict) answer = qtest_qmp(a->qts,
        "{ 'execute': 'query-vcx-fault-matches', "
        "'arguments': { 'id': 'vcx0', 'number': %d } }", number);
    g_autoptr(GString) text = g_string_new(NULL);
    QListEntry *entry;

    QLIST_FOREACH_ENTRY(qdict_get_qlist(answer, "return"), entry) {
        QDict *run = qobject_to(QDict, entry->value);

        g_string_append_printf(text, "%" PRIx64 "*%" PRId64 " ",
                               qdict_get_int(run, "opcode"),
                               qdict_get_int(run, "count"));
    }
    g_assert_cmpstr(text->str, ==, expected);
}

static void test_matches(Adapter *a)
{
    add_fault(a->qts, "cmd=any,after=100");
    add_fault(a->qts, "cmd=ALLOC_PD,after=100");
    expect_failures(a, "...");
    alloc_uar(a);
    expect_failures(a, "..");
    expect_matches(a, 1, "800*3 802*1 800*2 ");
    expect_matches(a, 2, "800*3 800*2 ");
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
        { "cq,status=1", "'status' does not go with 'cq'" },
        { "wqe=recv", "'recv' is not*send, write, read, atomic, memcpy, any" },
        { "wqe=any,status=no-resources", "'no-resources' is not*flushed*" },
        { "cmd=any,status=flushed", "'flushed' is not*no-resources*" },
        { "wqe=any,syndrome=256", "'syndrome' must be at most 0xff*" },
        { "wqe=any,corrupt", "'corrupt' does not go with 'wqe'" },
        { "link,qp=64", "'qp' does not go with 'link'" },
        { "cq,qp=0", "'qp' must be*not 0" },
        { "cmd=CREATE_QP,qp=64", "'qp' does not go with cmd=CREATE_QP*" },
        { "link,node=-1", "'-1' is not a value for 'node'*" },
        { "function,drop", "'drop' does not go with 'function'" },
        { "umr,drop=0", "'drop' takes no value" },
        { "umr,drop,delay=1s", "'drop' does not go with 'delay'" },
        { "umr,delay=5", "'5' is not*s, ms, us or ns" },
        { "umr,delay=61min", "'61min' is not*at most an hour*" },
        { "umr,probability=101%", "'probability' must be*" },
        { "umr,probability=1%%", "'1%%' is not*percentage" },
        { "cmd=any,status=EIO", "*internal-error, bad-sys*all give EIO" },
        { "wqe=any,status=EAGAIN", "'EAGAIN' is not*flushed*" },
        { "umr,delay=1e30s", "'1e30s' is not*at most an hour*" },
        { "umr,delay=0s", "'delay' must be above 0*" },
        { "umr,qp=0x1000000", "'qp' must be at most*" },
        { "cmd=NOP,free=1", "'free' goes only with cmd=CREATE_MKEY" },
        { "cmd=CREATE_MKEY,mode=x", "'x' is not*pa, mtt, klm, ksm*" },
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
    static const char *const cases[][3] = {
        { "faults", "cmd=any;cmd=any:often", "*'often' is not a word*" },
        { "firmware-timing", "slow", "*'slow' is not*card, any, *NOP*" },
        { "firmware-timing", "card:NOP=5", "*'5' is not a value for 'NOP'*" },
        { "firmware-timing", "card=1s", "*'card' takes no value" },
    };
    QTestState *qts = qtest_init("-machine pc -nodefaults");

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        expect_error(qtest_qmp_assert_failure_ref(
            qts, "{ 'execute': 'device_add', 'arguments': "
            "{ 'driver': 'vcx', %s: %s } }", cases[i][0], cases[i][1]),
            cases[i][2]);
    }
    expect_error(qtest_qmp_assert_failure_ref(
        qts, "{ 'execute': 'device_add', 'arguments': "
        "{ 'driver': 'vcx', 'command-timeout-ms': 1048576 } }"),
        "*'command-timeout-ms' must be at most 1048575");
    qtest_quit(qts);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("rule/schedules", test_schedules, NULL);
    add_adapter_test("rule/probability", test_probability, NULL);
    add_adapter_test("rule/key-filters", test_key_filters, NULL);
    add_adapter_test("rule/property", test_property,
                     "'faults=cmd=ALLOC_PD:after=2:count=1;cmd=NOP'");
    add_adapter_test("rule/forms", test_forms, NULL);
    add_adapter_test("rule/spellings", test_spellings, NULL);
    add_adapter_test("rule/node", test_node, "node=3");
    add_adapter_test("rule/matches", test_matches, NULL);
    add_adapter_test("rule/bad-rules", test_bad_rules, NULL);
    qtest_add_func("rule/bad-property", test_bad_property);
    return g_test_run();
}
