/*
 * The netdev "fabric": joining the fabric, and waking its other members
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FABRIC_MEMBER_H
#define VCX_FABRIC_MEMBER_H

#include "hw/rdma/fabric/layout.h"

typedef struct FabricMember {
    FabricLayout *shared;
    int file;
    struct stat identity;
    unsigned port;
    /* Readable when another member has woken us. */
    int bell;
    /* For each port, the tenancy of a QEMU that died without leaving. */
    uint32_t abandoned[FABRIC_PORTS];
} FabricMember;

#define FABRIC_FOREACH_PORT(port, mask)                         \
    for (uint32_t left_ = (mask), port;                         \
         (port = ctz32(left_)) < FABRIC_PORTS; left_ &= left_ - 1)

static inline FabricRing *fabric_ring_to(const FabricMember *self,
                                         unsigned port)
{
    return &self->shared->rings[self->port][port];
}

static inline FabricRing *fabric_ring_from(const FabricMember *self,
                                           unsigned port)
{
    return &self->shared->rings[port][self->port];
}

/* Takes the first free port.  The others do not see it yet. */
bool fabric_member_open(FabricMember *self, const char *path, Error **errp);
void fabric_member_appear(FabricMember *self);
void fabric_member_close(FabricMember *self);

/* Returns a number that differs for each member of @port; 0 if it has none. */
uint32_t fabric_tenancy(const FabricMember *self, unsigned port);

/* Returns a bit for each port that has another member. */
uint32_t fabric_others(const FabricMember *self);

/* Finds out, by a system call, whether that member's QEMU still exists. */
bool fabric_is_alive(FabricMember *self, unsigned port);

/* Has the member of @port look at the two rings that it has with us. */
void fabric_notify(FabricMember *self, unsigned port);
/* Wakes it even if it seems awake. */
void fabric_ring_bell(FabricMember *self, unsigned port);

/* Returns a bit for each port that has notified us since the last call. */
uint32_t fabric_take_news(FabricMember *self);

/* Asks to be woken through the bell.  Fails if there is news already. */
bool fabric_try_to_sleep(FabricMember *self);
void fabric_silence_bell(FabricMember *self);

#endif
