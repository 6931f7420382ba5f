// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Under relaxed ordering, the bytes of a WRITE arrive in any order.  The
 * adapter cannot see a program read too early, so --check reports no hazard
 * here: it places the last bytes first, and the program finds wrong data.
 */
#include "pair.h"

void client(struct end *end)
{
    struct ibv_mr *buffer = new_buffer(end, 0);

    connect_qp(end);
    swap_buffers(end, buffer);
    for (int round = 0; round < ROUNDS; round++) {
        fill(buffer, round);
        meet();
        post_send(end, IBV_WR_RDMA_WRITE, buffer, 0);
        await_completion(end);
    }
}

void server(struct end *end)
{
    struct ibv_mr *buffer = new_buffer(end, IBV_ACCESS_RELAXED_ORDERING);
    volatile uint8_t *last = (uint8_t *)buffer->addr + end->size - 1;

    connect_qp(end);
    swap_buffers(end, buffer);
    for (int round = 0; round < ROUNDS; round++) {
        meet();
        /* WRONG: the last byte says nothing about the others. */
        while (*last != data_byte(round, end->size - 1)) {
            check_peer();
        }
        verify(buffer, round);
    }
}
