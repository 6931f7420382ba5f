/*
 * The netdev "fabric": the layout of its shared-memory file
 *
 * A new file is all zeros.  Any member can write any of it at any time, so
 * each reads a value once and trusts none.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FABRIC_LAYOUT_H
#define VCX_FABRIC_LAYOUT_H

#include "qemu/atomic.h"
#include "qemu/bitops.h"
#include "qemu/units.h"
#include "hw/rdma/ib/agent.h"

/* "FAB2".  Another layout needs another number. */
#define FABRIC_MAGIC        0x46414232
#define FABRIC_PORTS        32
#define FABRIC_RING_BYTES   (512 * KiB)
#define FABRIC_CACHE_LINE   64

/*
 * The frames from one port to another.  Each is a 32-bit length and so many
 * bytes, starts on a cache line, and may wrap round the end.  The head and the
 * tail count bytes.
 */
typedef struct FabricRing {
    uint32_t head QEMU_ALIGNED(FABRIC_CACHE_LINE);
    uint32_t tail QEMU_ALIGNED(FABRIC_CACHE_LINE);
    /* The sender wants to be woken when there is room. */
    uint32_t wants_room;
    uint8_t bytes[FABRIC_RING_BYTES] QEMU_ALIGNED(FABRIC_CACHE_LINE);
} FabricRing;

typedef struct FabricPort {
    /* A bit for each port that has sent frames to this one, or freed room. */
    uint32_t news QEMU_ALIGNED(FABRIC_CACHE_LINE);
    /* The member sleeps, and must be woken through its socket (its bell). */
    uint32_t is_asleep;
    /* Counts how often it has read @news, which shows that it is running. */
    uint32_t passes;
} FabricPort;

/* What is plugged into a port of the InfiniBand switch. */
typedef struct FabricCable {
    /* Names the member, or is 0. */
    uint32_t seat;
    uint32_t switch_epoch;
    uint32_t adapter_epoch;
    uint8_t adapter[ETH_ALEN];
} FabricCable;

typedef struct FabricSwitch {
    uint32_t is_on;
    /* The subnet manager has yet to be told that a link has changed. */
    uint32_t owes_trap;
    FabricCable cables[1 + IB_SWITCH_PORTS];
    IbPort ports[1 + IB_SWITCH_PORTS];
    IbForwarding forwarding;
    /* Each member counts for its own port. */
    IbCounters counters[1 + IB_SWITCH_PORTS] QEMU_ALIGNED(FABRIC_CACHE_LINE);
} FabricSwitch;

typedef struct FabricLayout {
    uint32_t magic;
    /* Odd while the port has a member, and new for each member. */
    uint32_t tenancies[FABRIC_PORTS];
    FabricPort ports[FABRIC_PORTS];
    /* By sender, then by receiver.  Only those in use take memory. */
    FabricRing rings[FABRIC_PORTS][FABRIC_PORTS];
    FabricSwitch infiniband;
} FabricLayout;

#endif
