/*
 * vcx: what query-vcx-qps says that a QP waits for
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/checked.h"

/* With a @cause of NULL, the QP is to wait for nothing. */
static void expect_wait(Checked *c, const Qp *qp, const char *cause,
                        const char *pattern)
{
    g_autoptr(QList) qps = query(c->a->qts, "query-vcx-qps");
    QDict *wait = NULL;
    QListEntry *entry;

    QLIST_FOREACH_ENTRY(qps, entry) {
        QDict *row = qobject_to(QDict, entry->value);

        if (qdict_get_int(row, "number") == qp->number) {
            wait = qdict_get_qdict(row, "wait");
        }
    }
    g_assert_cmpstr(wait ? qdict_get_str(wait, "cause") : NULL, ==, cause);
    if (wait &&
        !g_pattern_match_simple(pattern, qdict_get_str(wait, "reason"))) {
        g_error("'%s' is not '%s'", qdict_get_str(wait, "reason"), pattern);
    }
}

static void test_receive(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { .rnr_retry = RETRY_FOREVER });
    expect_wait(&c, &c.near, NULL, NULL);
    post_send(&c.near, &c.local, 8);
    for (int i = 0; i < 9; i++) {
        step_clock(a, LONGEST_WAIT_NS);
    }
    expect_wait(&c, &c.near, "receive",
                "its SEND waits * to post a receive* 10 times* for ever");
    expect_wait(&c, &c.far, "own-receive", "*no receive posted");

    post_recv(&c.far, &c.remote, 8);
    expect_wait(&c, &c.far, NULL, NULL);
    expect_sent(&c, 1);
    expect_wait(&c, &c.near, NULL, NULL);
    expect_wait(&c, &c.far, NULL, NULL);
}

static void test_peer(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { .no_timeout = true });
    qp_reset(&c.far);
    sq_post(&c.near.sq, rdma_wqe(VCX_WQE_READ, &c.local, &c.remote));
    expect_wait(&c, &c.near, "peer", "its READ waits for an answer*timeout 0*");
    qp_to_error(&c.near);
    expect_wait(&c, &c.near, NULL, NULL);
}

static void test_page(Adapter *a)
{
    uint64_t no_pages[VCX_WQE_BLOCK / sizeof(uint64_t)] = { };
    Ring faults;
    Checked c;
    VcxEqe eqe;

    checked_set_up(&c, a, (QpOptions) { });
    faults = eq_new(a, 8, 2, BIT_ULL(VCX_EVENT_PAGE_FAULT));
    sq_post(&c.near.sq, umr_loading(c.local.key, 0, no_pages));
    post_send(&c.near, &c.local, 8);
    eqe = eq_expect(&faults, VCX_EVENT_PAGE_FAULT);
    expect_wait(&c, &c.near, "page", "*has no readable page at 0x*driver has "
                "yet to*");

    add_fault(a->qts, "page,drop");
    begin_resume(a, be32_to_cpu(eqe.wqe_fault.token), false);
    cmd_run(a);
    expect_wait(&c, &c.near, "page", "*a fault rule holds back*");
}

static void test_fault_rule(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    add_fault(a->qts, "wqe=write,delay=10ms");
    add_fault(a->qts, "wqe=send,drop");
    sq_post(&c.near.sq, rdma_wqe(VCX_WQE_WRITE, &c.local, &c.remote));
    post_send(&c.near, &c.local, 8);
    expect_wait(&c, &c.near, "fault-rule", "fault rule 1 holds back its WRITE");
    expect_sent(&c, 1);
    expect_wait(&c, &c.near, "fault-rule", "fault rule 2 holds back its SEND");
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("wait/receive", test_receive, NULL);
    add_adapter_test("wait/peer", test_peer, NULL);
    add_adapter_test("wait/page", test_page, NULL);
    add_adapter_test("wait/fault-rule", test_fault_rule, NULL);
    return g_test_run();
}
