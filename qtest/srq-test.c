/*
 * vcx: shared receive queues, and XRC
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/srq.h"

#define SLOT        16

typedef struct Fixture {
    Verbs v;
    WorkQueue srq;
    Region buffers;
    Region source;
} Fixture;

static void set_up(Fixture *f, Adapter *a)
{
    f->v = verbs_open(a);
    f->buffers = region_new(a, SLOT << LOG_SRQ_SIZE, ALL_RIGHTS);
    f->source = region_new(a, SLOT, ALL_RIGHTS);
}

/* Gives WQE @index a slot of the buffers, and a successor. */
static void post_at(Fixture *f, unsigned index, unsigned next)
{
    Wqe wqe = srq_wqe(next, f->buffers.key, f->buffers.start + index * SLOT,
                      SLOT);

    srq_post(&f->srq, index, &wqe);
}

static void expect_in(Fixture *f, Ring *cq, unsigned index)
{
    VcxCqe cqe = cq_expect(cq, VCX_CQE_RECEIVED);

    g_assert_cmpuint(be16_to_cpu(cqe.wqe_counter), ==, index);
    assert_same_bytes(&f->source, 0, &f->buffers, index * SLOT, SLOT);
}

static void send_into(Fixture *f, Pair *pair, unsigned index)
{
    uint8_t data[SLOT];

    fill_random(data, SLOT);
    pages_write(&f->source.pages, 0, data, SLOT);
    post_send(&pair->near, &f->source, SLOT);
    cq_expect(&pair->near.send_cq, VCX_CQE_SENT);
    expect_in(f, &pair->far.recv_cq, index);
}

/* Two QPs take turns at a list that jumps about the ring. */
static void test_links(Adapter *a)
{
    static const unsigned layouts[][2] = { { 12, 0 }, { 12, 31 }, { 21, 17 } };
    Fixture f;

    set_up(&f, a);
    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
        Pair pairs[2];

        f.srq = rmp_new(a, layouts[i][0], layouts[i][1]);
        pairs[0] = pair_new(&f.v, (QpOptions) { .srq = f.srq.number });
        pairs[1] = pair_new(&f.v, (QpOptions) { .srq = f.srq.number });
        for (unsigned n = 0, index = 0; n < 2 << LOG_SRQ_SIZE; n++) {
            unsigned next = (index + 37) % BIT(LOG_SRQ_SIZE);

            post_at(&f, index, next);
            send_into(&f, &pairs[n % 2], index);
            index = next;
        }
    }
}

static void expect_event(Fixture *f, uint8_t type, uint32_t number)
{
    g_assert_cmphex(be32_to_cpu(eq_expect(&f->v.events, type).queue.number), ==,
                    number);
}

static void test_events(Adapter *a)
{
    Fixture f;
    Pair pair;

    set_up(&f, a);
    f.srq = rmp_new(a, VCX_PAGE_SHIFT, 0);
    pair = pair_new(&f.v, (QpOptions) { .srq = f.srq.number });
    for (unsigned i = 0; i < 5; i++) {
        post_at(&f, i, i + 1);
    }
    CMD_BEGIN_FOR(a, MODIFY_RMP, modify_rmp, f.srq.number);
    CMD_SET(a, modify_rmp, ctx.state, MLX5_RMPC_STATE_RDY);
    CMD_SET(a, modify_rmp, bitmask.lwm, 1);
    CMD_SET(a, modify_rmp, ctx.wq.lwm, 4);
    cmd_run(a);

    /* The limit fires once, when fewer than that are left. */
    send_into(&f, &pair, 0);
    eq_expect_none(&f.v.events);
    send_into(&f, &pair, 1);
    expect_event(&f, MLX5_EVENT_TYPE_CODING_SRQ_LIMIT, f.srq.number);
    send_into(&f, &pair, 2);
    eq_expect_none(&f.v.events);

    /* A QP in error leaves the WQEs to the others. */
    CMD_BEGIN_FOR(a, 2ERR_QP, qp_2err, pair.far.number);
    cmd_run(a);
    expect_event(&f, MLX5_EVENT_TYPE_CODING_LAST_WQE_REACHED, pair.far.number);
    cq_expect_none(&pair.far.recv_cq);
    pair = pair_new(&f.v, (QpOptions) { .srq = f.srq.number });
    send_into(&f, &pair, 3);

    CMD_BEGIN_FOR(a, DESTROY_RMP, destroy_rmp, f.srq.number);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE_STATE, "in use");
}

static void test_bad_lists(Adapter *a)
{
    Fixture f;
    Pair pair;

    set_up(&f, a);
    f.srq = rmp_new(a, VCX_PAGE_SHIFT, 0);
    pair = pair_new(&f.v, (QpOptions) { .srq = f.srq.number });

    /* A link out of the ring stays within it, and a loop is only a loop. */
    post_at(&f, 0, 0xff00);
    post_at(&f, 0, 0xff00);
    send_into(&f, &pair, 0);
    send_into(&f, &pair, 0);

    wq_set_record(&f.srq, 1000);
    post_send(&pair.near, &f.source, SLOT);
    cq_expect_error(&pair.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_REMOTE_OPERATION);
    expect_event(&f, MLX5_EVENT_TYPE_CODING_LOCAL_SRQ_CATASTROPHIC_ERROR,
                 f.srq.number);
    expect_log(a, "998 entries are posted");
}

static void send_xrc(Fixture *f, Qp *qp, uint8_t opcode)
{
    VcxXrcSeg seg = { cpu_to_be32(f->srq.number) };
    Wqe wqe = wqe_new(opcode, 0);

    wqe_add(&wqe, &seg, sizeof(seg));
    wqe_add_data(&wqe, f->source.key, f->source.start, SLOT);
    sq_post(&qp->sq, wqe);
}

static void test_xrc(Adapter *a)
{
    uint32_t xrcd = alloc_xrcd(a);
    Fixture f;
    Pair pair;
    Ring cq;

    set_up(&f, a);
    cq = cq_new(&f.v.completions, (CqOptions) { 4 });
    f.srq = xrc_srq_new(a, xrcd, &cq);
    post_at(&f, 0, 9);
    post_at(&f, 9, 1);

    pair = pair_new(&f.v, (QpOptions) { MLX5_QPC_ST_XRC, .xrcd = xrcd });
    for (int i = 0; i < 2; i++) {
        send_xrc(&f, &pair.near, VCX_WQE_SEND);
        cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
        expect_in(&f, &cq, 9 * i);
    }

    /* The QP fails with a WQE in hand, which goes back on the SRQ's CQ. */
    post_at(&f, 1, 2);
    send_xrc(&f, &pair.near, VCX_WQE_SEND_INVALIDATE);
    cq_expect_error(&cq, VCX_CQE_RECEIVE_ERROR, VCX_SYNDROME_BIND);
    expect_log(a, "key 0x0 does not exist");

    xrcd = alloc_xrcd(a);
    pair = pair_new(&f.v, (QpOptions) { MLX5_QPC_ST_XRC, .xrcd = xrcd });
    send_xrc(&f, &pair.near, VCX_WQE_SEND);
    cq_expect_error(&pair.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_REMOTE_INVALID);
    expect_log(a, "is not one that this message may use");
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("srq/links", test_links, NULL);
    add_adapter_test("srq/events", test_events, NULL);
    add_adapter_test("srq/bad-lists", test_bad_lists, NULL);
    add_adapter_test("srq/xrc", test_xrc, NULL);
    return g_test_run();
}
