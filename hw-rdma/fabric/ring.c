/*
 * The netdev "fabric": the sending and receiving ends of a ring of frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fabric/ring.h"

#define LENGTH_SIZE sizeof(uint32_t)

static uint32_t record_size(uint32_t len)
{
    return ROUND_UP(LENGTH_SIZE + len, FABRIC_CACHE_LINE);
}

static uint32_t load_count(const uint32_t *count)
{
    return ROUND_DOWN(qatomic_load_acquire(count), FABRIC_CACHE_LINE);
}

static uint32_t *length_at(const FabricRingEnd *end)
{
    return (uint32_t *)(end->ring->bytes + end->position % FABRIC_RING_BYTES);
}

/* Returns where the frame starts, and how much of it precedes the wrap. */
static uint8_t *frame_at(const FabricRingEnd *end, size_t len, size_t *run)
{
    size_t start = end->position % FABRIC_RING_BYTES + LENGTH_SIZE;

    *run = MIN(len, FABRIC_RING_BYTES - start);
    return end->ring->bytes + start;
}

void fabric_sender_open(FabricRingEnd *end, FabricRing *ring)
{
    *end = (FabricRingEnd) {
        ring, load_count(&ring->head), load_count(&ring->tail)
    };
}

static bool fits(const FabricRingEnd *end, size_t len)
{
    return end->position - end->other <= FABRIC_RING_BYTES - record_size(len);
}

static bool fits_by_now(FabricRingEnd *end, size_t len)
{
    end->other = load_count(&end->ring->tail);
    return fits(end, len);
}

bool fabric_sender_has_room(FabricRingEnd *end, size_t len)
{
    if (fits(end, len) || fits_by_now(end, len)) {
        return true;
    }
    /* Pairs with fabric_receiver_release(): one sees the other's store. */
    qatomic_set_mb(&end->ring->wants_room, true);
    return fits_by_now(end, len);
}

void fabric_sender_put(FabricRingEnd *end, const uint8_t *frame, size_t len)
{
    size_t run;
    uint8_t *start = frame_at(end, len, &run);

    assert(len && len <= FABRIC_MAX_FRAME);
    qatomic_set(length_at(end), len);
    memcpy(start, frame, run);
    memcpy(end->ring->bytes, frame + run, len - run);
    end->position += record_size(len);
    qatomic_store_release(&end->ring->head, end->position);
}

void fabric_receiver_open(FabricRingEnd *end, FabricRing *ring)
{
    uint32_t head = load_count(&ring->head);

    *end = (FabricRingEnd) { ring, head, head };
    qatomic_store_release(&ring->tail, head);
}

ssize_t fabric_receiver_take(FabricRingEnd *end, uint8_t *frame)
{
    uint32_t used, len;
    const uint8_t *start;
    size_t run;

    if (end->position == end->other) {
        end->other = load_count(&end->ring->head);
    }
    used = end->other - end->position;
    if (!used) {
        return 0;
    }
    len = qatomic_read(length_at(end));
    if (used > FABRIC_RING_BYTES || !len || len > FABRIC_MAX_FRAME ||
        record_size(len) > used) {
        end->position = end->other;
        return -1;
    }
    start = frame_at(end, len, &run);
    memcpy(frame, start, run);
    memcpy(frame + run, end->ring->bytes, len - run);
    end->position += record_size(len);
    return len;
}

bool fabric_receiver_release(FabricRingEnd *end)
{
    qatomic_store_release(&end->ring->tail, end->position);
    /* Pairs with fabric_sender_has_room(). */
    smp_mb();
    /*
     * Wait until half the ring is free, or each wake-up would send one frame.
     */
    return qatomic_read(&end->ring->wants_room) &&
           load_count(&end->ring->head) - end->position <=
           FABRIC_RING_BYTES / 2 &&
           qatomic_xchg(&end->ring->wants_room, false);
}
