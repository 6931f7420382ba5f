/*
 * A libqos driver for vcx: other members of the adapter's fabric
 *
 * They use none of the netdev's code, and read only when they are told to.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_FABRIC_H
#define VCX_DRIVER_FABRIC_H

#include "hw/rdma/fabric/layout.h"
#include "wire.h"

typedef struct Fabric {
    /* It has port 0. */
    Adapter adapter;
    int file;
    FabricLayout *shared;
} Fabric;

typedef struct Member {
    Fabric *fabric;
    unsigned port;
    int file;
    FabricRing *from_adapter;
    FabricRing *to_adapter;
} Member;

/* These two return @properties with what attaches an adapter to the fabric. */
char *fabric_create(Fabric *fabric, const char *properties);
char *fabric_properties(const Fabric *fabric, const char *properties);
void fabric_destroy(Fabric *fabric);

/* Creates it, starts QEMU, and brings the adapter up. */
void fabric_start(Fabric *fabric);
void fabric_stop(Fabric *fabric);
char *fabric_path(const Fabric *fabric);

/* It starts out asleep. */
Member member_join(Fabric *fabric, unsigned port);
/* As when its QEMU is killed. */
void member_vanish(Member *m);

/* Has the adapter's netdev look at its rings with @m. */
void member_notify(Member *m);
/* Returns false if the ring is full.  The adapter is not notified. */
bool member_put(Member *m, const Frame *frame);
/* Sends a frame and waits until the adapter has taken it. */
void member_deliver(Member *m, const Frame *frame);

bool member_has_frame(const Member *m);
Frame member_receive(Member *m);
/* Takes its news, as a QEMU that runs would, and goes back to sleep. */
void member_look(Member *m);

#endif
