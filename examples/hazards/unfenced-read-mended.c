// SPDX-License-Identifier: GPL-2.0-or-later
/* A request does not wait for an earlier READ's data, unless it is fenced. */
#include "pair.h"

/* Fetches the server's data, and sends it back. */
void client(struct end *end)
{
    struct ibv_mr *buffer = new_buffer(end, 0);

    connect_qp(end);
    swap_buffers(end, buffer);
    for (int round = 0; round < ROUNDS; round++) {
        meet();
        post_send(end, IBV_WR_RDMA_READ, buffer, 0);
        post_send(end, IBV_WR_SEND, buffer, IBV_SEND_FENCE);
        await_completion(end);
        await_completion(end);
        meet();
    }
}

void server(struct end *end)
{
    struct ibv_mr *original = new_buffer(end, 0), *echo = new_buffer(end, 0);

    connect_qp(end);
    swap_buffers(end, original);
    for (int round = 0; round < ROUNDS; round++) {
        fill(original, round);
        post_receive(end, echo);
        meet();
        await_completion(end);
        verify(echo, round);
        meet();
    }
}
