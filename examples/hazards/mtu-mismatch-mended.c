// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Both ends need the same path MTU.  If they differ, all is well until a
 * message is longer than the smaller.
 */
#include "pair.h"

static void connect_with(struct end *end, enum ibv_mtu mine)
{
    enum ibv_mtu theirs = swap(mine);

    end->attr.path_mtu = mine < theirs ? mine : theirs;
    connect_qp(end);
}

void client(struct end *end)
{
    struct ibv_mr *buffer = new_buffer(end, 0);

    connect_with(end, IBV_MTU_1024);
    for (int round = 0; round < ROUNDS; round++) {
        fill(buffer, round);
        post_send(end, IBV_WR_SEND, buffer, 0);
        await_completion(end);
    }
}

void server(struct end *end)
{
    struct ibv_mr *buffer = new_buffer(end, 0);

    connect_with(end, IBV_MTU_512);
    for (int round = 0; round < ROUNDS; round++) {
        post_receive(end, buffer);
        await_completion(end);
        verify(buffer, round);
    }
}
