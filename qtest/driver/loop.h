/*
 * A libqos driver for vcx: two QPs in loopback, with a region each
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_LOOP_H
#define VCX_DRIVER_LOOP_H

#include "verbs.h"

typedef struct Loop {
    Adapter *a;
    Verbs v;
    Qp near;
    Qp far;
    Region local;
    Region remote;
} Loop;

/* Each region gets @size bytes. */
void loop_set_up(Loop *l, Adapter *a, size_t size, QpOptions options);

/* Makes new QPs, and keeps the regions. */
void loop_reconnect(Loop *l, QpOptions options);

#endif
