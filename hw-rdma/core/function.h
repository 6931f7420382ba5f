/*
 * vcx: a PCI function, which owns the objects that its driver creates
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_FUNCTION_H
#define VCX_CORE_FUNCTION_H

#include "hw/rdma/core/adapter.h"
#include "hw/rdma/core/object.h"
#include "hw/rdma/core/ram.h"

typedef struct VcxEth VcxEth;
typedef struct VcxRoce VcxRoce;
typedef struct VcxVport VcxVport;

struct VcxFunction {
    QLIST_ENTRY(VcxFunction) link;
    VcxAdapter *adapter;
    const VcxSettings *settings;
    PCIDevice *pci;
    VcxRam ram;
    VcxVport *vport;
    VcxEth *eth;
    VcxRoce *roce;
    /* VCX_DEVICE_MEMORY bytes, or NULL if the adapter has none. */
    uint8_t *device_memory;

    VcxObjects objects;
    /* The EQs that subscribe to asynchronous events. */
    GSList *async_eqs;
    uint64_t pending_vectors;
};

void vcx_function_init(VcxFunction *fn, VcxAdapter *adapter, PCIDevice *pci);
void vcx_function_destroy(VcxFunction *fn);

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
