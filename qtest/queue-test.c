/*
 * vcx: event and completion queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "driver/verbs.h"

#define EVENT_COMMAND MLX5_EVENT_TYPE_CODING_COMMAND_INTERFACE_COMPLETION
#define EVENT_COMPLETION MLX5_EVENT_TYPE_CODING_COMPLETION_EVENTS

#define LAPS 4

static void run_nop(Adapter *a)
{
    VcxCmdDescriptor descriptor;

    CMD_BEGIN(a, NOP, nop);
    descriptor = cmd_prepare(a, VCX_CMD_INLINE_SIZE);
    cmd_submit(a, 0, &descriptor);
}

static void test_eq_wraps(Adapter *a)
{
    Ring eq = eq_new(a, 8, 0, BIT(EVENT_COMMAND));

    g_assert_cmpuint(eq.pages.count, ==, 4);
    for (int i = 0; i < LAPS << eq.log_size; i++) {
        run_nop(a);
        eq_expect(&eq, EVENT_COMMAND);
        eq_expect_none(&eq);
    }
}

static void test_eq_arming(Adapter *a)
{
    Ring eq = eq_new(a, 4, 2, BIT(EVENT_COMMAND));

    run_nop(a);
    g_assert_false(take_interrupt(a, 2));

    /* To arm behind the producer interrupts at once, and only once. */
    eq_update(&eq, true);
    g_assert_true(take_interrupt(a, 2));
    run_nop(a);
    g_assert_false(take_interrupt(a, 2));

    eq_expect(&eq, EVENT_COMMAND);
    eq_expect(&eq, EVENT_COMMAND);
    eq_update(&eq, true);
    g_assert_false(take_interrupt(a, 2));
    run_nop(a);
    g_assert_true(take_interrupt(a, 2));
    g_assert_false(take_interrupt(a, 0));
}

static void test_eq_overrun(Adapter *a)
{
    Ring eq = eq_new(a, 2, 0, BIT(EVENT_COMMAND));

    for (int i = 0; i <= BIT(eq.log_size); i++) {
        run_nop(a);
    }
    expect_log(a, "overrun");
    for (int i = 0; i < BIT(eq.log_size); i++) {
        eq_expect(&eq, EVENT_COMMAND);
    }
    eq_expect_none(&eq);

    CMD_BEGIN_FOR(a, QUERY_EQ, query_eq, eq.number);
    cmd_run(a);
    g_assert_cmphex(CMD_GET(a, query_eq, eq_context_entry.status), ==,
                    MLX5_EQC_STATUS_EQ_WRITE_FAILURE);
}

static void test_bad_geometry(Adapter *a)
{
    Ring eq = eq_new(a, 8, 0, 0);

    a->in_size -= sizeof(uint64_t);
    cmd_refused(a, VCX_STATUS_BAD_INPUT_LENGTH, "needs 4 pages but has 3");
    CMD_SET(a, create_eq, eq_context_entry.log_eq_size, 31);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "log_eq_size is 31");
    CMD_SET(a, create_eq, eq_context_entry.intr, 64);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "intr is 64");

    cq_new(&eq, (CqOptions) { 6 });
    CMD_SET(a, create_cq, cq_context.page_offset, 1);
    cmd_refused(a, VCX_STATUS_BAD_INPUT_LENGTH, "needs 2 pages but has 1");
    CMD_SET(a, create_cq, cq_context.cqe_sz, 3);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "cqe_sz is 3");
    CMD_SET(a, create_cq, cq_context.uar_page, a->uar + 1);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE, "there is no UAR");
}

/* A QP whose NOPs complete on a CQ of the given kind. */
static Qp source_new(Verbs *v, CqOptions options)
{
    Ring cq = cq_new(&v->completions, options);
    Qp qp = qp_new(v, (QpOptions) { .cq = &cq });

    qp_connect(&qp, own_gids[GID_IPV4], qp.number);
    return qp;
}

static uint16_t post_nop(Qp *qp)
{
    return sq_post(&qp->sq, wqe_new(VCX_WQE_NOP, 0));
}

static void expect_nop(Qp *qp, uint16_t counter)
{
    VcxCqe cqe = cq_expect(&qp->send_cq, VCX_CQE_SENT);

    g_assert_cmpuint(be16_to_cpu(cqe.wqe_counter), ==, counter);
    g_assert_cmphex(be32_to_cpu(cqe.opcode_qpn), ==, qp->number);
    g_assert_cmphex(be32_to_cpu(cqe.user_index), ==, USER_INDEX);
}

static void test_cq_wraps(Adapter *a)
{
    static const CqOptions shapes[] = {
        { .log_size = 0 },
        { .log_size = 8 },
        { .log_size = 7, .wide = true },
        { .log_size = 7, .wide = true, .page_offset = 63 },
        { .log_size = 8, .page_shift = 13, .page_offset = 33 },
    };
    Verbs v = verbs_open(a);

    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
        Qp qp = source_new(&v, shapes[i]);

        for (int n = 0; n < LAPS << shapes[i].log_size; n++) {
            expect_nop(&qp, post_nop(&qp));
            cq_expect_none(&qp.send_cq);
        }
    }
}

static void expect_notification(Verbs *v, Ring *cq)
{
    VcxEqe eqe = eq_expect(&v->completions, EVENT_COMPLETION);

    g_assert_cmpuint(be32_to_cpu(eqe.queue.number), ==, cq->number);
    eq_expect_none(&v->completions);
    cq->events++;
}

static void test_cq_arming(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp qp = source_new(&v, (CqOptions) { 4 });

    expect_nop(&qp, post_nop(&qp));
    cq_arm(&qp.send_cq, false);
    cq_arm(&qp.send_cq, false);
    eq_expect_none(&v.completions);

    eq_update(&v.completions, true);
    post_nop(&qp);
    post_nop(&qp);
    expect_notification(&v, &qp.send_cq);
    g_assert_true(take_interrupt(a, 1));

    /* One completion is still unread. */
    expect_nop(&qp, 1);
    cq_arm(&qp.send_cq, false);
    expect_notification(&v, &qp.send_cq);
}

static void test_cq_armed_before_event_is_read(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp qp = source_new(&v, (CqOptions) { 4 });

    /* Often enough for the requests' numbers to go round. */
    for (int round = 0; round < 6; round++) {
        for (int i = 0; i < 2; i++) {
            cq_arm(&qp.send_cq, false);
            expect_nop(&qp, post_nop(&qp));
        }
        expect_notification(&v, &qp.send_cq);
    }
}

static void test_cq_moderation(Adapter *a)
{
    enum { PERIOD_US = 100, COUNT = 3, PERIOD_AND_COUNT = 3 };
    Verbs v = verbs_open(a);
    Qp qp = source_new(&v, (CqOptions) { 4 });

    CMD_BEGIN_FOR(a, MODIFY_CQ, modify_cq, qp.send_cq.number);
    CMD_SET(a, modify_cq, modify_field_select_resize_field_select,
            PERIOD_AND_COUNT);
    CMD_SET(a, modify_cq, cq_context.cq_period, PERIOD_US);
    CMD_SET(a, modify_cq, cq_context.cq_max_count, COUNT);
    cmd_run(a);

    /* After a quiet time, an event comes at once. */
    cq_arm(&qp.send_cq, false);
    expect_nop(&qp, post_nop(&qp));
    expect_notification(&v, &qp.send_cq);

    cq_arm(&qp.send_cq, false);
    for (int i = 0; i < COUNT; i++) {
        eq_expect_none(&v.completions);
        expect_nop(&qp, post_nop(&qp));
    }
    expect_notification(&v, &qp.send_cq);

    cq_arm(&qp.send_cq, false);
    expect_nop(&qp, post_nop(&qp));
    step_clock(a, PERIOD_US * SCALE_US - 1);
    eq_expect_none(&v.completions);
    step_clock(a, 1);
    expect_notification(&v, &qp.send_cq);

    /* A held event goes with its CQ. */
    cq_arm(&qp.send_cq, false);
    post_nop(&qp);
    CMD_BEGIN_FOR(a, DESTROY_QP, destroy_qp, qp.number);
    cmd_run(a);
    CMD_BEGIN_FOR(a, DESTROY_CQ, destroy_cq, qp.send_cq.number);
    cmd_run(a);
    step_clock(a, PERIOD_US * SCALE_US);
    eq_expect_none(&v.completions);
}

static void test_cq_solicited(Adapter *a)
{
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    Region region = region_new(a, 64, ALL_RIGHTS);
    Ring *cq = &pair.far.recv_cq;
    Wqe solicited = wqe_new(VCX_WQE_SEND, 0);

    solicited.control.flags |= R_VCX_CONTROL_SOLICITED_MASK;
    post_recv(&pair.far, &region, 64);
    post_recv(&pair.far, &region, 64);
    post_send(&pair.near, &region, 0);
    cq_arm(cq, true);
    eq_expect_none(&v.completions);
    sq_post(&pair.near.sq, solicited);
    expect_notification(&v, cq);

    cq_expect(cq, VCX_CQE_RECEIVED);
    cq_arm(cq, true);
    expect_notification(&v, cq);
    cq_expect(cq, VCX_CQE_RECEIVED);
    cq_arm(cq, true);
    eq_expect_none(&v.completions);
}

static void test_cq_overrun(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp qp = source_new(&v, (CqOptions) { 2 });
    VcxEqe eqe;

    for (int i = 0; i < 4; i++) {
        post_nop(&qp);
    }
    eq_expect_none(&v.events);
    post_nop(&qp);
    expect_log(a, "overrun");

    eqe = eq_expect(&v.events, MLX5_EVENT_TYPE_CODING_CQ_ERROR);
    g_assert_cmpuint(be32_to_cpu(eqe.cq_error.cqn), ==, qp.send_cq.number);
    g_assert_cmpuint(eqe.cq_error.syndrome, ==, VCX_CQ_ERROR_OVERRUN);
    eq_expect(&v.events, MLX5_EVENT_TYPE_CODING_LOCAL_WQ_CATASTROPHIC_ERROR);
    g_assert_cmpuint(qp_state(&qp), ==, MLX5_QPC_STATE_ERR);
    for (int i = 0; i < 4; i++) {
        expect_nop(&qp, i);
    }
    cq_expect_none(&qp.send_cq);
}

static void test_cq_ignores_overrun(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp qp = source_new(&v, (CqOptions) { 2, .ignore_overrun = true });

    for (int i = 0; i < 9; i++) {
        post_nop(&qp);
    }
    eq_expect_none(&v.events);
    qp.send_cq.consumer = 8;
    expect_nop(&qp, 8);
}

static Ring begin_resize(Adapter *a, const Ring *cq, unsigned log_size)
{
    Ring resized;

    CMD_BEGIN_FOR(a, MODIFY_CQ, modify_cq, cq->number);
    CMD_SET(a, modify_cq, op_mod, MLX5_MODIFY_CQ_IN_OP_MOD_RESIZE_CQ);
    resized = cq_describe(a, CMD_ADDR(a, modify_cq, cq_context),
                          (CqOptions) { log_size });
    resized.number = cq->number;
    resized.record = cq->record;
    return resized;
}

static void test_cq_resize(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp qp = source_new(&v, (CqOptions) { 3 });
    Ring resized;

    for (int i = 0; i < 4; i++) {
        post_nop(&qp);
    }
    begin_resize(a, &qp.send_cq, 2);
    cmd_refused(a, VCX_STATUS_BAD_CQ_SIZE, "4 unread completions");
    resized = begin_resize(a, &qp.send_cq, 7);
    cmd_run(a);

    for (int i = 0; i < 4; i++) {
        expect_nop(&qp, i);
    }
    cq_expect(&qp.send_cq, VCX_CQE_RESIZE);
    resized.consumer = qp.send_cq.consumer;
    qp.send_cq = resized;
    for (int i = 0; i < 2 << resized.log_size; i++) {
        expect_nop(&qp, post_nop(&qp));
    }
}

static void test_foreign_uar(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp qp = source_new(&v, (CqOptions) { 4 });
    Wqe nop = wqe_new(VCX_WQE_NOP, 0);
    uint32_t own = a->uar;

    a->uar = alloc_uar(a);
    sq_post(&qp.sq, nop);
    expect_log(a, "has no send queue");
    cq_expect_none(&qp.send_cq);
    cq_arm(&qp.send_cq, false);
    expect_log(a, "has no CQ");
    eq_update(&v.completions, true);
    expect_log(a, "has no EQ");

    sq_ring(&qp.sq, own);
    expect_nop(&qp, 0);
    eq_expect_none(&v.completions);
}

/* As a 32-bit guest rings, and in the last half of the last register. */
static void test_split_doorbell(Adapter *a)
{
    Verbs v = verbs_open(a);
    Qp qp = source_new(&v, (CqOptions) { 4 });
    uint32_t last = VCX_PAGE_SIZE - VCX_UAR_SEND_STRIDE;
    Wqe nop = wqe_new(VCX_WQE_NOP, 0);

    sq_write(&qp.sq, &nop);
    uar_write(a, a->uar, last, nop.bytes, 4);
    cq_expect_none(&qp.send_cq);
    uar_write(a, a->uar, last + 4, nop.bytes + 4, 4);
    expect_nop(&qp, 0);

    /* To ring again, here with a whole BlueFlame copy, does no harm. */
    uar_write(a, a->uar, A_VCX_UAR_SEND, nop.bytes, VCX_WQE_BLOCK);
    cq_expect_none(&qp.send_cq);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("eq/wraps", test_eq_wraps, NULL);
    add_adapter_test("eq/arming", test_eq_arming, NULL);
    add_adapter_test("eq/overrun", test_eq_overrun, NULL);
    add_adapter_test("eq/bad-geometry", test_bad_geometry, NULL);
    add_adapter_test("cq/wraps", test_cq_wraps, NULL);
    add_adapter_test("cq/arming", test_cq_arming, NULL);
    add_adapter_test("cq/armed-again", test_cq_armed_before_event_is_read,
                     NULL);
    add_adapter_test("cq/moderation", test_cq_moderation, NULL);
    add_adapter_test("cq/solicited", test_cq_solicited, NULL);
    add_adapter_test("cq/overrun", test_cq_overrun, NULL);
    add_adapter_test("cq/ignore-overrun", test_cq_ignores_overrun, NULL);
    add_adapter_test("cq/resize", test_cq_resize, NULL);
    add_adapter_test("doorbell/foreign-uar", test_foreign_uar, NULL);
    add_adapter_test("doorbell/split", test_split_doorbell, NULL);
    return g_test_run();
}
