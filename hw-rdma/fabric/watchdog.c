/*
 * The netdev "fabric": detecting whether a member is slow or has stopped
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fabric/watchdog.h"

#define TICK_NS             (10 * SCALE_MS)
/* A late tick counts only this much: the host may have paused everyone. */
#define LONGEST_TICK_NS     (50 * SCALE_MS)
#define DEFAULT_PATIENCE_NS (1500 * SCALE_MS)

static uint32_t passes_of(const FabricWatchdog *dog, unsigned port)
{
    return qatomic_read(&dog->member->shared->ports[port].passes);
}

bool fabric_has_stalled(const FabricWatchdog *dog, unsigned port)
{
    const FabricSighting *sighting = &dog->sightings[port];

    return sighting->delay >= dog->patience &&
           sighting->passes == passes_of(dog, port);
}

static void look_at(FabricWatchdog *dog, unsigned port, int64_t elapsed)
{
    FabricSighting *last = &dog->sightings[port];
    FabricSighting now = {
        !qatomic_read(&dog->member->shared->ports[port].is_asleep),
        passes_of(dog, port),
    };

    if (now.was_awake && last->was_awake && now.passes == last->passes &&
        fabric_is_alive(dog->member, port)) {
        now.delay = last->delay + elapsed;
    }
    /* Whoever was to wake it may have been killed or stopped just then. */
    if (now.delay && !last->delay) {
        fabric_ring_bell(dog->member, port);
    }
    *last = now;
}

static bool is_read_up_to(const FabricRing *ring, uint32_t mark)
{
    uint32_t unread = mark - qatomic_read(&ring->tail);

    /* The tail may have gone gigabytes past it since the last tick. */
    return !unread || unread > FABRIC_RING_BYTES;
}

static bool has_backlog(const FabricWatchdog *dog)
{
    const FabricMember *self = dog->member;
    const FabricBacklog *backlog = &dog->backlog;

    FABRIC_FOREACH_PORT(port, backlog->ports & fabric_others(self)) {
        if (!is_read_up_to(fabric_ring_to(self, port), backlog->sent[port]) ||
            !is_read_up_to(fabric_ring_from(self, port),
                           backlog->arrived[port])) {
            return true;
        }
    }
    return false;
}

static void note_backlog(FabricWatchdog *dog)
{
    const FabricMember *self = dog->member;
    FabricBacklog *backlog = &dog->backlog;

    backlog->ports = fabric_others(self);
    backlog->age = 0;
    FABRIC_FOREACH_PORT(port, backlog->ports) {
        backlog->sent[port] = qatomic_read(&fabric_ring_to(self, port)->head);
        backlog->arrived[port] =
            qatomic_read(&fabric_ring_from(self, port)->head);
    }
}

/*
 * A request or its response may be queued behind megabytes of frames.  We
 * leave one tick uncounted each time the rings turn over, so steady traffic
 * slows time-outs but does not stop them.
 */
static void look_at_backlog(FabricWatchdog *dog, int64_t elapsed)
{
    if (has_backlog(dog)) {
        dog->backlog.age += elapsed;
    } else {
        note_backlog(dog);
    }
    if (dog->backlog.age < dog->patience && has_backlog(dog)) {
        dog->is_held_up |= dog->backlog.age > 0;
        fabric_watchdog_rouse(dog);
    }
}

static void tick(void *opaque)
{
    FabricWatchdog *dog = opaque;
    int64_t elapsed = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) - dog->tick_start;

    elapsed = CLAMP(elapsed, TICK_NS, LONGEST_TICK_NS);
    dog->is_held_up = false;
    FABRIC_FOREACH_PORT(port, fabric_others(dog->member)) {
        const FabricSighting *sighting = &dog->sightings[port];

        look_at(dog, port, elapsed);
        if (sighting->was_awake && sighting->delay < dog->patience) {
            dog->is_held_up |= sighting->delay > 0;
            fabric_watchdog_rouse(dog);
        }
    }
    look_at_backlog(dog, elapsed);
    dog->ticked(dog);
}

void fabric_watchdog_rouse(FabricWatchdog *dog)
{
    if (!timer_pending(&dog->timer)) {
        dog->tick_start = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
        timer_mod(&dog->timer, dog->tick_start + TICK_NS);
    }
}

void fabric_watchdog_init(FabricWatchdog *dog, FabricMember *member,
                          void (*ticked)(FabricWatchdog *dog))
{
    *dog = (FabricWatchdog) {
        .member = member,
        .ticked = ticked,
        .patience = DEFAULT_PATIENCE_NS,
    };
    timer_init_ns(&dog->timer, QEMU_CLOCK_VIRTUAL, tick, dog);
}

void fabric_watchdog_destroy(FabricWatchdog *dog)
{
    timer_del(&dog->timer);
}
