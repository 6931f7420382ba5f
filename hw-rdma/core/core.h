/*
 * vcx: the state that all engines share, and their scheduler
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_CORE_H
#define VCX_CORE_CORE_H

#include "hw/pci/pci_device.h"
#include "hw/rdma/core/drops.h"
#include "hw/rdma/core/errors.h"
#include "hw/rdma/core/fault.h"
#include "hw/rdma/core/limits.h"
#include "hw/rdma/core/object.h"
#include "hw/rdma/core/observer.h"
#include "hw/rdma/core/profile.h"
#include "hw/rdma/core/work.h"

/* Spares a large buffer from being zeroed.  Later QEMUs have this. */
#ifndef QEMU_UNINITIALIZED
#define QEMU_UNINITIALIZED __attribute__((uninitialized))
#endif

/*
 * How much the device does before it lets go of the main loop.  Work is
 * measured in bytes, and whatever else takes time counts as so many.
 */
#define VCX_SLICE_BYTES     (2 * MiB)
#define VCX_LOOKUP_COST     256
#define VCX_COMMAND_COST    (VCX_SLICE_BYTES / 4)

/* What the user lets the guest have; core/limits.h holds in any case. */
typedef struct VcxQuotas {
    uint32_t mkeys;
    uint32_t qps;
    uint32_t cqs;
    uint64_t translation_memory;
    uint64_t memory;
    uint64_t message;           /* bytes; a power of two */
} VcxQuotas;

typedef struct VcxTally {
    uint64_t count;
    uint64_t failed;
    uint64_t nanoseconds;
} VcxTally;

typedef struct VcxLaneState {
    VcxWorkQueue queue;
    bool closed;
    /* The open lane that has had the fewest goes next. */
    uint64_t steps;
} VcxLaneState;

struct VcxCore {
    PCIDevice *pci;
    const VcxProfile *profile;
    uint32_t features;          /* a bit for each VcxFeature */
    VcxQuotas quotas;
    VcxObjects objects;
    VcxFaults faults;
    VcxErrors errors;
    VcxDrops drops;
    VcxObserver *observer;      /* usually NULL */

    /* The EQs that subscribe to asynchronous events. */
    GSList *async_eqs;
    /* Bytes that the guest makes us keep, besides the objects themselves. */
    uint64_t memory;
    /* Bytes that all keys' tables could hold, which a card sets aside. */
    uint64_t translation_memory;

    VcxLaneState lanes[VCX_LANE__MAX];
    /* What a lane that was idle counts on from, so that it saves none up. */
    uint64_t fewest_steps;
    QEMUBH *bh;
    VMChangeStateEntry *vm_state;
    bool busy;
    uint64_t slice_bytes;
    uint64_t pending_vectors;
};

#define VCX_HAS(core, feature) \
    extract32((core)->features, VCX_FEATURE_##feature, 1)

void vcx_core_init(VcxCore *core, PCIDevice *pci);
void vcx_core_destroy(VcxCore *core);

/*
 * Whatever calls into the device from outside does so between these two.
 * Leaving runs one slice of the scheduled work, hands the rest to a bottom
 * half, and sends the interrupts that were raised meanwhile.
 */
void vcx_core_enter(VcxCore *core);
void vcx_core_leave(VcxCore *core);

/*
 * Leaves all of that to the bottom half.  For callers that must not be
 * re-entered, as a netdev would be if we transmitted.  Until then, all such
 * calls share one slice.
 */
void vcx_core_leave_lazily(VcxCore *core);

/* Counts work against the slice.  Any loop that the guest can lengthen must. */
static inline void vcx_charge(VcxCore *core, uint64_t bytes)
{
    core->slice_bytes += bytes;
}

/* False too while the VM is paused. */
bool vcx_slice_is_below(const VcxCore *core, uint64_t bytes);

/* If not, work that comes from outside is to be scheduled instead of done. */
static inline bool vcx_slice_has_room(const VcxCore *core)
{
    return vcx_slice_is_below(core, VCX_SLICE_BYTES);
}

/* Has @work run soon, but never from within this call. */
void vcx_schedule(VcxCore *core, VcxWork *work);

/* The same in another lane than its own, for one turn. */
void vcx_schedule_in(VcxCore *core, VcxWork *work, VcxLane lane);

/* Work in a closed lane keeps its place until the lane is opened. */
void vcx_lane_set_closed(VcxCore *core, VcxLane lane, bool closed);

void vcx_raise_interrupt(VcxCore *core, unsigned vector);

/* The virtual clock, in nanoseconds. */
int64_t vcx_now(void);

/* The same as the guest reads it, at the profile's frequency. */
uint64_t vcx_ticks(const VcxCore *core);

/* Logs and keeps why the guest is about to get an error from the hardware. */
void vcx_guest_error(VcxCore *core, const char *fmt, ...) G_GNUC_PRINTF(2, 3);

static inline void *vcx_find(VcxCore *core, VcxKind kind, uint32_t number)
{
    return vcx_object_find(&core->objects, kind, number);
}

#endif
