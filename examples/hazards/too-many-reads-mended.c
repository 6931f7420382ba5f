// SPDX-License-Identifier: GPL-2.0-or-later
/* A QP may have only as many READs in flight as its peer has room for. */
#include "pair.h"

#define BATCH 4

void client(struct end *end)
{
    struct ibv_mr *buffer = new_buffer(end, 0);
    uint8_t servers_limit = swap(0);

    end->attr.max_rd_atomic = servers_limit;
    connect_qp(end);
    swap_buffers(end, buffer);
    for (int round = 0; round < ROUNDS; round++) {
        meet();
        for (int i = 0; i < BATCH; i++) {
            post_send(end, IBV_WR_RDMA_READ, buffer, 0);
        }
        for (int i = 0; i < BATCH; i++) {
            await_completion(end);
        }
        verify(buffer, round);
        meet();
    }
}

void server(struct end *end)
{
    struct ibv_mr *buffer = new_buffer(end, 0);

    end->attr.max_dest_rd_atomic = 1;
    swap(end->attr.max_dest_rd_atomic);
    connect_qp(end);
    swap_buffers(end, buffer);
    for (int round = 0; round < ROUNDS; round++) {
        fill(buffer, round);
        meet();
        /* The client reads. */
        meet();
    }
}
