// SPDX-License-Identifier: GPL-2.0-or-later
/* A posted receive needs its region for as long as the QP is in use. */
#include "pair.h"

void client(struct end *end)
{
    struct ibv_mr *buffer = new_buffer(end, 0);

    connect_qp(end);
    for (int round = 0; round < ROUNDS; round++) {
        fill(buffer, round);
        post_send(end, IBV_WR_SEND, buffer, 0);
        await_completion(end);
    }

    /* The server says goodbye. */
    post_receive(end, NULL);
    await_completion(end);
}

void server(struct end *end)
{
    struct ibv_mr *buffer = new_buffer(end, 0);

    connect_qp(end);
    for (int round = 0; round < ROUNDS; round++) {
        post_receive(end, buffer);
        await_completion(end);
        verify(buffer, round);
    }
    check("ibv_dereg_mr", ibv_dereg_mr(buffer));

    post_send(end, IBV_WR_SEND, NULL, 0);
    await_completion(end);
}
