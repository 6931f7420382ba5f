/*
 * The netdev "fabric": detecting whether a member is slow or has stopped
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FABRIC_WATCHDOG_H
#define VCX_FABRIC_WATCHDOG_H

#include "qemu/timer.h"
#include "hw/rdma/fabric/member.h"

/* What the last tick saw of another member. */
typedef struct FabricSighting {
    bool was_awake;
    uint32_t passes;
    /* For how long it has had news and not looked at them. */
    int64_t delay;
} FabricSighting;

/* The frames that were in our rings at some tick, by the rings' heads. */
typedef struct FabricBacklog {
    uint32_t ports;
    uint32_t sent[FABRIC_PORTS];
    uint32_t arrived[FABRIC_PORTS];
    int64_t age;
} FabricBacklog;

typedef struct FabricWatchdog FabricWatchdog;

struct FabricWatchdog {
    FabricMember *member;
    void (*ticked)(FabricWatchdog *dog);
    int64_t patience;
    QEMUTimer timer;
    int64_t tick_start;
    FabricSighting sightings[FABRIC_PORTS];
    FabricBacklog backlog;
    /* A member or the backlog is late, but has not used up our patience. */
    bool is_held_up;
};

void fabric_watchdog_init(FabricWatchdog *dog, FabricMember *member,
                          void (*ticked)(FabricWatchdog *dog));
void fabric_watchdog_destroy(FabricWatchdog *dog);

/* Starts the timer, which runs while a member or a backlog is overdue. */
void fabric_watchdog_rouse(FabricWatchdog *dog);

bool fabric_has_stalled(const FabricWatchdog *dog, unsigned port);

#endif
