// SPDX-License-Identifier: GPL-2.0-or-later
/* Sends one message of 2 GiB over loopback, and compares all of it. */
#include <stdio.h>

#include "rig.h"

#define SIZE (2048 * MIB)

int main(void)
{
    struct ibv_mr *source, *sink;
    struct ibv_sge from[2], to[2];
    Link link;

    context = open_device();
    pd = ibv_alloc_pd(context);
    CHECK(pd);
    source = region_new(SIZE, 0);
    sink = region_new(SIZE, IBV_ACCESS_LOCAL_WRITE);
    link = link_open((LinkOptions) { .mtu = IBV_MTU_4096 });

    /* libmlx5 cannot put 2 GiB into one segment: the top bit means inline. */
    for (int half = 0; half < 2; half++) {
        from[half] = slice(source, half * SIZE / 2, SIZE / 2);
        to[half] = slice(sink, half * SIZE / 2, SIZE / 2);
    }
    post_recv(link.responder, 0, to, 2);
    post_send(link.requester, request(IBV_WR_SEND, from, 2, NULL));
    EXPECT(link.requester, IBV_WC_SUCCESS);
    CHECK_EQ(EXPECT(link.responder, IBV_WC_SUCCESS).byte_len, SIZE);
    CHECK(!memcmp(source->addr, sink->addr, SIZE));
    printf("verified %zu bytes\n", SIZE);
    return 0;
}
