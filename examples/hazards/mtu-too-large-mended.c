// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A path MTU must fit the port's.  That takes jumbo frames for 4096, and vcx
 * has them unless told otherwise, so run this with --mtu 1500.
 */
#include "pair.h"

static void connect_with_large_mtu(struct end *end)
{
    enum ibv_mtu mine = end->port.active_mtu, theirs = swap(mine);

    end->attr.path_mtu = mine < theirs ? mine : theirs;
    connect_qp(end);
}

void client(struct end *end)
{
    struct ibv_mr *buffer = new_buffer(end, 0);

    connect_with_large_mtu(end);
    for (int round = 0; round < ROUNDS; round++) {
        fill(buffer, round);
        post_send(end, IBV_WR_SEND, buffer, 0);
        await_completion(end);
    }
}

void server(struct end *end)
{
    struct ibv_mr *buffer = new_buffer(end, 0);

    connect_with_large_mtu(end);
    for (int round = 0; round < ROUNDS; round++) {
        post_receive(end, buffer);
        await_completion(end);
        verify(buffer, round);
    }
}
