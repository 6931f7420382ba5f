/*
 * The netdev "fabric": telling a slow member from one that has stopped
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

typedef struct FabricWatchdog FabricWatchdog;

struct FabricWatchdog {
    FabricMember *member;
    void (*ticked)(FabricWatchdog *dog);
    int64_t patience;
    QEMUTimer timer;
    int64_t tick_start;
    FabricSighting sightings[FABRIC_PORTS];
    /* Some member has a delay, but has not used up our patience. */
    bool is_held_up;
};

void fabric_watchdog_init(FabricWatchdog *dog, FabricMember *member,
                          void (*ticked)(FabricWatchdog *dog));
void fabric_watchdog_destroy(FabricWatchdog *dog);

/* It then ticks for as long as a member that has not stalled is awake. */
void fabric_watchdog_rouse(FabricWatchdog *dog);

bool fabric_has_stalled(const FabricWatchdog *dog, unsigned port);

#endif
