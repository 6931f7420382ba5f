/*
 * vcx: a PCI function, which owns the objects that its driver creates
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_FUNCTION_H
#define VCX_CORE_FUNCTION_H

#include "hw/rdma/core/adapter.h"
#include "hw/rdma/core/drops.h"
#include "hw/rdma/core/object.h"
#include "hw/rdma/core/ram.h"

struct VcxFunction {
    /* 0 for the PF, and N + 1 for VF N.  It is its vport's number too. */
    unsigned id;
    VcxAdapter *adapter;
    const VcxSettings *settings;
    PCIDevice *pci;
    VcxRam ram;
    VcxVport *vport;
    VcxEth *eth;
    VcxRoce *roce;
    VcxFirmware *fw;
    /* VCX_DEVICE_MEMORY bytes, or NULL if the adapter has none. */
    uint8_t *device_memory;

    VcxObjects objects;
    /* Bytes that all keys' tables could hold, which a card sets aside. */
    uint64_t translation_memory;
    /* The EQs that subscribe to asynchronous events. */
    GSList *async_eqs;
    uint64_t pending_vectors;
    VcxDrops drops;
};

/* Functions are made in the order of their IDs, and destroyed in reverse. */
void vcx_function_init(VcxFunction *fn, VcxAdapter *adapter, PCIDevice *pci);
void vcx_function_destroy(VcxFunction *fn);

static inline bool vcx_is_vf(const VcxFunction *fn)
{
    return fn->id;
}

/* Whether it may set up the e-switch, the port and the card. */
static inline bool vcx_is_manager(const VcxFunction *fn)
{
    return !vcx_is_vf(fn) && !fn->settings->is_virtual;
}

/* Returns @text, which starts with the name of the VF if @fn is one. */
char *vcx_function_label(const VcxFunction *fn, const char *text);

/*
 * Counts @event for each rule that it matches.  The oldest of them that is
 * due to fire decides its fate.
 */
static inline VcxFate vcx_fault_point(VcxFunction *fn, VcxFaultEvent *event)
{
    VcxFaults *faults = &fn->adapter->faults;

    event->function = fn->id;
    return faults->armed ? vcx_faults_offer(faults, event) : (VcxFate) { };
}

/* The interrupt is sent when the slice ends. */
void vcx_raise_interrupt(VcxFunction *fn, unsigned vector);
void vcx_send_interrupts(VcxFunction *fn);

/*
 * Logs why the guest is about to get an error, and adds it to the error list.
 */
void vcx_guest_error(VcxFunction *fn, const char *fmt, ...) G_GNUC_PRINTF(2, 3);

static inline void *vcx_find(VcxFunction *fn, VcxKind kind, uint32_t number)
{
    return vcx_object_find(&fn->objects, kind, number);
}

#endif
