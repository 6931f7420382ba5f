/*
 * vcx: the adapter: the state that all its PCI functions share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_ADAPTER_H
#define VCX_CORE_ADAPTER_H

#include "hw/pci/pci_device.h"
#include "hw/rdma/core/clock.h"
#include "hw/rdma/core/errors.h"
#include "hw/rdma/core/fault.h"
#include "hw/rdma/core/limits.h"
#include "hw/rdma/core/observer.h"
#include "hw/rdma/core/scheduler.h"
#include "hw/rdma/core/settings.h"

/* Spares a large buffer from being zeroed.  Later QEMUs have this. */
#ifndef QEMU_UNINITIALIZED
#define QEMU_UNINITIALIZED __attribute__((uninitialized))
#endif

typedef struct VcxTally {
    uint64_t count;
    uint64_t failed;
    uint64_t nanoseconds;
} VcxTally;

struct VcxAdapter {
    DeviceState *dev;
    const VcxSettings *settings;
    /* By ID: the physical function (PF), then the virtual ones (VFs). */
    VcxFunction *functions[1 + VCX_MAX_VFS];
    unsigned function_count;

    VcxRealTime real_time;
    VcxScheduler scheduler;
    VcxFaults faults;
    VcxErrors errors;
    VcxObserver *observer;      /* usually NULL */
    /* Bytes that the guest makes us keep, besides the objects themselves. */
    uint64_t memory;
};

#define VCX_FOREACH_FUNCTION(fn, adapter)                               \
    for (VcxFunction *const *at_ = (adapter)->functions, *fn;           \
         at_ < (adapter)->functions + (adapter)->function_count &&      \
         (fn = *at_); at_++)

void vcx_adapter_init(VcxAdapter *adapter, DeviceState *dev,
                      const VcxSettings *settings);
/* Call after its functions have been destroyed. */
void vcx_adapter_destroy(VcxAdapter *adapter);

/*
 * Charges work to the current slice.  Every loop whose length the guest
 * controls must call this.
 */
static inline void vcx_charge(VcxAdapter *adapter, uint64_t bytes)
{
    adapter->scheduler.slice_bytes += bytes;
}

/* Reads the clock that a queue's ts_format names. */
uint64_t vcx_timestamp(const VcxAdapter *adapter, unsigned format);

extern const VMStateDescription vmstate_vcx_tally;

#endif
