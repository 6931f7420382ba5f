/*
 * A libqos driver for vcx: an adapter with rich state, for migration tests
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qobject/qjson.h"
#include "checked.h"
#include "scene.h"

#define MESSAGE_SIZE    (3 * QP_MTU)
#define DELAYED_SLOT    1

static const char *const topics[] = {
    "query-vcx-mkeys", "query-vcx-qps", "query-vcx-cqs", "query-vcx-eqs",
    "query-vcx-objects", "query-vcx-commands", "query-vcx-errors",
    "query-vcx-drops", "query-vcx-hazards", "query-vcx-faults",
};

static int64_t pass_time(QTestState *qts, int64_t nanoseconds)
{
    int64_t now = qtest_clock_step(qts, nanoseconds);

    /* A query comes after the work that was due. */
    qobject_unref(query(qts, "query-vcx-eqs"));
    return now;
}

static void leave_a_command_waiting(Adapter *a)
{
    VcxCmdDescriptor descriptor;

    add_fault(a->qts, "cmd=NOP,delay=10s,count=1");
    CMD_BEGIN(a, NOP, nop);
    descriptor = cmd_prepare(a, VCX_CMD_INLINE_SIZE);
    cmd_submit(a, DELAYED_SLOT, &descriptor);
}

/* The target has a connection, but no receive, so the initiator waits. */
static void leave_a_dc_message_unfinished(Stage *stage)
{
    sq_post(&stage->dci.sq, dc_wqe(VCX_WQE_SEND, &stage->dci, &stage->dct));
}

void scene_start(Scene *scene)
{
    /* A pair of UD QPs, one of them in a group, and then a pair of RC QPs. */
    static const uint8_t choices[] = { 0, 0, 0, 2 };
    Adapter *a = &scene->a;
    Stage *stage = &scene->stage;
    Wqe wqe;

    adapter_start(a, SCENE_PROPERTIES, false);
    *stage = (Stage) { a, { choices, sizeof(choices) } };
    stage_set(stage);
    stage_extend(stage);
    stage_add_guest(stage);
    stage_free_guest(stage);
    leave_a_dc_message_unfinished(stage);
    scene->source = region_new(a, MESSAGE_SIZE, ALL_RIGHTS);
    scene->target = region_new(a, MESSAGE_SIZE, ALL_RIGHTS);

    /* A page fault, and a frame that finds no netdev. */
    wqe = datagram_new(&stage->qps[0], peer_gids[0], REMOTE_QPN, QKEY);
    wqe_add_data(&wqe, stage->keys[KEY_PAGED].key,
                 stage->keys[KEY_PAGED].start + 2 * VCX_PAGE_SIZE, 1);
    sq_post(&stage->qps[0].sq, wqe);
    sq_post(&stage->qps[1].sq,
            datagram_new(&stage->qps[1], peer_gids[0], REMOTE_QPN, QKEY));

    /* A hazard, and a message of which one packet has been placed. */
    add_fault(a->qts, "packet=rx,delay=60ms,after=1,count=2,probability=1");
    post_recv(&stage->qps[3], &scene->target, MESSAGE_SIZE);
    post_send(&stage->qps[2], &scene->source, MESSAGE_SIZE);
    flip_byte(&scene->source, 0);
    scene->now = pass_time(a->qts, LONGEST_WAIT_NS);
    expect_log(a, "hazard source-changed");
    leave_a_command_waiting(a);
    g_assert_false(cmd_is_done(a, DELAYED_SLOT));
}

void let_work_finish(QTestState *qts)
{
    for (int i = 0; i < 20; i++) {
        pass_time(qts, LONGEST_WAIT_NS);
    }
    pass_time(qts, 10 * NANOSECONDS_PER_SECOND);
}

void scene_finish(Scene *scene)
{
    Ring *cq = &scene->stage.cq;

    let_work_finish(scene->a.qts);
    g_assert_cmphex(cmd_collect(&scene->a, DELAYED_SLOT), ==, VCX_DELIVERY_OK);
    cq_expect(cq, VCX_CQE_SENT);
    cq_expect(cq, VCX_CQE_RECEIVED);
    cq_expect(cq, VCX_CQE_SENT);
    cq_expect_none(cq);
    assert_same_bytes(&scene->source, 0, &scene->target, 0, MESSAGE_SIZE);
    adapter_stop(&scene->a);
}

static QDict *listings(QTestState *qts)
{
    QDict *all = qdict_new();

    for (size_t i = 0; i < ARRAY_SIZE(topics); i++) {
        qdict_put(all, topics[i], query(qts, topics[i]));
    }
    return all;
}

char *listings_as_json(QTestState *qts)
{
    g_autoptr(QDict) all = listings(qts);

    return g_string_free(qobject_to_json(QOBJECT(all)), false);
}

bool is_running(QTestState *qts)
{
    g_autoptr(QDict) status = qtest_qmp_assert_success_ref(
        qts, "{ 'execute': 'query-status' }");

    return qdict_get_bool(status, "running");
}

/* qtest's own clock does not migrate. */
Destination destination_at(const char *properties, int64_t now)
{
    Destination to = destination_start(properties);

    qtest_clock_set(to.qts, now);
    return to;
}
