/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory windows, and the invalidation of keys. */
#include "../pair.h"

#define WINDOW_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

static void open_with_region(Side *side, uint32_t access)
{
    pair_open();
    add_region(side, (Span) { .length = MEMORY / 2, .access = access });
}

static void open_for_windows(Side *side)
{
    open_with_region(side, ALL_ACCESS | IBV_ACCESS_MW_BIND);
}

static uint32_t post_bind(Side *side, enum ibv_mw_type type, uint32_t offset,
                          uint32_t length)
{
    Span span = {
        .offset = offset,
        .length = length,
        .access = WINDOW_ACCESS,
        .window_type = type,
    };

    return call(side, (Call) { OP_BIND, .span = span }).region.rkey;
}

static uint32_t bound_window(Side *side, enum ibv_mw_type type)
{
    uint32_t rkey = post_bind(side, type, 0, SMALL);

    require_success(side);
    return rkey;
}

static void attempt_bind(enum ibv_mw_type type, uint32_t offset,
                         uint32_t length)
{
    post_bind(&requester, type, offset, length);
    put_completion("", next_completion(&requester, patience_ms));
    put_state("state", &requester);
}

PROBE(bind_outside_mr)
{
    open_for_windows(&requester);
    attempt_bind(IBV_MW_TYPE_1, MEMORY / 2, SMALL);
}

PROBE(bind_longer_than_mr)
{
    open_for_windows(&requester);
    attempt_bind(IBV_MW_TYPE_1, 0, MEMORY);
}

PROBE(bind_to_mr_without_rights)
{
    open_with_region(&requester, IBV_ACCESS_REMOTE_READ);
    attempt_bind(IBV_MW_TYPE_1, 0, SMALL);
}

PROBE(bind_bound_window)
{
    open_for_windows(&requester);
    bound_window(&requester, IBV_MW_TYPE_2);
    attempt_bind(IBV_MW_TYPE_2, 0, SMALL);
}

PROBE(bind_empty_window)
{
    open_for_windows(&requester);
    attempt_bind(IBV_MW_TYPE_2, 0, 0);
}

static Request invalidation(enum ibv_wr_opcode opcode, uint32_t length,
                            uint32_t rkey)
{
    Request made = request(opcode, length);

    made.wr.invalidate_rkey = rkey;
    return made;
}

PROBE(invalidate_correct)
{
    open_for_windows(&requester);
    attempt(invalidation(IBV_WR_LOCAL_INV, 0,
                         bound_window(&requester, IBV_MW_TYPE_2)));
}

PROBE(invalidate_wrong_low_byte)
{
    open_for_windows(&requester);
    attempt(invalidation(IBV_WR_LOCAL_INV, 0, ibv_inc_rkey(
        bound_window(&requester, IBV_MW_TYPE_2))));
}

PROBE(invalidate_from_other_qp)
{
    uint32_t rkey;

    open_for_windows(&requester);
    rkey = bound_window(&requester, IBV_MW_TYPE_2);
    pair_add_qps();
    attempt(invalidation(IBV_WR_LOCAL_INV, 0, rkey));
}

static void attempt_remote_invalidation(uint32_t rkey)
{
    post_receive(&responder, responder.memory, SMALL);
    attempt(invalidation(IBV_WR_SEND_WITH_INV, SMALL, rkey));
}

PROBE(send_invalidates_bad_key)
{
    plan_short_timeout();
    pair_open();
    attempt_remote_invalidation(NO_KEY);
}

PROBE(send_invalidates_type_1_window)
{
    plan_short_timeout();
    open_for_windows(&responder);
    attempt_remote_invalidation(bound_window(&responder, IBV_MW_TYPE_1));
}

PROBE(send_invalidates_other_qps_window)
{
    uint32_t rkey;

    plan_short_timeout();
    open_for_windows(&responder);
    rkey = bound_window(&responder, IBV_MW_TYPE_2);
    pair_add_qps();
    attempt_remote_invalidation(rkey);
}
