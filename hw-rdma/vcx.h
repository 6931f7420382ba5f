/*
 * vcx: an emulated ConnectX-5 RDMA adapter
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_H
#define VCX_H

#include "hw/rdma/fw/firmware.h"

#define TYPE_VCX "vcx"
OBJECT_DECLARE_SIMPLE_TYPE(VcxState, VCX)

/* What the registers of BAR 0 remember. */
typedef struct VcxRegisters {
    uint32_t queue_high;
    uint32_t health_count;
    /* The first half of a doorbell that is written in two. */
    uint32_t first_words[VCX_UARS];
} VcxRegisters;

struct VcxState {
    PCIDevice parent_obj;

    MemoryRegion bar;
    VcxRegisters regs;

    VcxCore core;
    VcxPort port;
    VcxEth eth;
    VcxRoce roce;
    VcxFirmware fw;

    char *faults;
    char *firmware_timing;
    Error *migration_blocker;
};

extern const MemoryRegionOps vcx_bar_ops;

/* Lets a rule for the link or the function fire as it is added. */
void vcx_announce_fault(VcxState *s, VcxFault *fault);

#endif
