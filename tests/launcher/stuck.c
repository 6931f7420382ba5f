// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * With examples/hazards/pair.c, a request that waits for ever.  The variable
 * STUCK says for what: "receive", "peer", or "page" under a rule that holds it.
 */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pair.h"

static bool waits_for(const char *what)
{
    return !strcmp(getenv("STUCK"), what);
}

void client(struct end *end)
{
    struct ibv_mr *buffer =
        new_buffer(end, waits_for("page") ? IBV_ACCESS_ON_DEMAND : 0);

    end->attr.timeout = 0;
    connect_qp(end);
    meet();
    post_send(end, IBV_WR_SEND, buffer, 0);
    pause();
}

void server(struct end *end)
{
    end->attr.min_rnr_timer = 0;
    connect_qp(end);
    if (waits_for("peer")) {
        check("ibv_destroy_qp", ibv_destroy_qp(end->qp));
    }
    meet();
    pause();
}
