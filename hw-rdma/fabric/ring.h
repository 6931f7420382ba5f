/*
 * The netdev "fabric": the sending and receiving ends of a ring of frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FABRIC_RING_H
#define VCX_FABRIC_RING_H

#include "net/net.h"
#include "hw/rdma/fabric/layout.h"

#define FABRIC_MAX_FRAME NET_BUFSIZE

/* Each end keeps a private copy of the index that it advances. */
typedef struct FabricRingEnd {
    FabricRing *ring;
    uint32_t position;
    /* What the other end's count was last seen to be. */
    uint32_t other;
} FabricRingEnd;

void fabric_sender_open(FabricRingEnd *end, FabricRing *ring);
/* If there is no room, the receiver will notify the sender when there is. */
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

/* Frees the room of the frames taken.  Returns whether to notify the sender. */
bool fabric_receiver_release(FabricRingEnd *end);

#endif
