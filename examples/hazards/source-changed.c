// SPDX-License-Identifier: GPL-2.0-or-later
/* A send buffer is the adapter's until the request completes. */
#include "pair.h"

void client(struct end *end)
{
    struct ibv_mr *buffer = new_buffer(end, 0);

    connect_qp(end);
    meet();
    for (int round = 0; round < ROUNDS; round++) {
        /* WRONG: the last round's SEND may not have read the buffer yet. */
        fill(buffer, round);
        post_send(end, IBV_WR_SEND, buffer, 0);
    }
    for (int round = 0; round < ROUNDS; round++) {
        await_completion(end);
    }
}

void server(struct end *end)
{
    struct ibv_mr *buffers[ROUNDS];

    connect_qp(end);
    for (int round = 0; round < ROUNDS; round++) {
        buffers[round] = new_buffer(end, 0);
        post_receive(end, buffers[round]);
    }
    meet();
    for (int round = 0; round < ROUNDS; round++) {
        await_completion(end);
        verify(buffers[round], round);
    }
}
