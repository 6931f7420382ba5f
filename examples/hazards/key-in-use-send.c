// SPDX-License-Identifier: GPL-2.0-or-later
/* A region must stay registered until the requests that name it complete. */
#include "pair.h"

void client(struct end *end)
{
    connect_qp(end);
    meet();
    for (int round = 0; round < ROUNDS; round++) {
        struct ibv_mr *buffer = new_buffer(end, 0);

        fill(buffer, round);
        post_send(end, IBV_WR_SEND, buffer, 0);
        /* WRONG: the SEND may not have begun. */
        check("ibv_dereg_mr", ibv_dereg_mr(buffer));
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
