/*
 * The netdev "fabric": the two ends of a ring
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FABRIC_RING_H
#define VCX_FABRIC_RING_H

#include "net/net.h"
#include "hw/rdma/fabric/layout.h"

#define FABRIC_MAX_FRAME NET_BUFSIZE

/* Each end goes by its own copy of the count that it moves. */
typedef struct FabricRingEnd {
    FabricRing *ring;
    uint32_t position;
    /* What the other end's count was last seen to be. */
    uint32_t other;
} FabricRingEnd;

void fabric_sender_open(FabricRingEnd *end, FabricRing *ring);
/* If there is none, the receiver will say when there is. */
bool fabric_sender_has_room(FabricRingEnd *end, size_t len);
void fabric_sender_put(FabricRingEnd *end, const uint8_t *frame, size_t len);

/* Discards what was sent to an earlier member. */
void fabric_receiver_open(FabricRingEnd *end, FabricRing *ring);

/*
 * Copies the next frame to @frame, which has FABRIC_MAX_FRAME bytes.  Returns
 * its length, or 0 if there is none.  A ring that makes no sense is emptied,
 * and the result is -1.
 */
ssize_t fabric_receiver_take(FabricRingEnd *end, uint8_t *frame);

/* Gives back the room of what was taken.  Returns whether to say so. */
bool fabric_receiver_release(FabricRingEnd *end);

#endif
