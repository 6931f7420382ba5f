/*
 * A libqos driver for vcx: two QPs in loopback, with a region each
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "loop.h"

void loop_reconnect(Loop *l, QpOptions options)
{
    Pair pair = pair_new(&l->v, options);

    l->near = pair.near;
    l->far = pair.far;
}

void loop_set_up(Loop *l, Adapter *a, size_t size, QpOptions options)
{
    l->a = a;
    l->v = verbs_open(a);
    l->local = region_new(a, size, ALL_RIGHTS);
    l->remote = region_new(a, size, ALL_RIGHTS);
    loop_reconnect(l, options);
}
