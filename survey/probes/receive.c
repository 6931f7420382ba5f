/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Messages whose receive is wrong or missing. */
#include "../pair.h"

static void attempt_send_into(Region region, uint32_t room, uint32_t length)
{
    post_receive(&responder, region, room);
    attempt(request(IBV_WR_SEND, length));
}

static Region short_region(void)
{
    return add_region(&responder, (Span) {
        .length = SMALL, .access = IBV_ACCESS_LOCAL_WRITE
    });
}

PROBE(receive_too_short)
{
    pair_open();
    attempt_send_into(responder.memory, SMALL / 4, SMALL);
}

PROBE(receive_bad_lkey)
{
    pair_open();
    attempt_send_into((Region) {
        .addr = responder.memory.addr, .lkey = NO_KEY
    }, SMALL, SMALL);
}

PROBE(receive_into_read_only_mr)
{
    pair_open();
    attempt_send_into(add_region(&responder, (Span) { .length = MEMORY }),
                      SMALL, SMALL);
}

PROBE(receive_and_message_past_mr)
{
    pair_open();
    attempt_send_into(short_region(), 2 * SMALL, 2 * SMALL);
}

PROBE(receive_alone_past_mr)
{
    pair_open();
    attempt_send_into(short_region(), 2 * SMALL, SMALL);
}

PROBE(write_with_immediate_bad_rkey)
{
    Request write;

    pair_open();
    post_receive(&responder, responder.memory, SMALL);
    write = request(IBV_WR_RDMA_WRITE_WITH_IMM, SMALL);
    write.wr.wr.rdma.rkey = NO_KEY;
    attempt(write);
}

PROBE(no_receive)
{
    requester.connection.rnr_retries = 0;
    pair_open();
    attempt_counted(request(IBV_WR_SEND, SMALL));
}

PROBE(no_receive_with_retries)
{
    pair_open();
    attempt(request(IBV_WR_SEND, SMALL));
}
