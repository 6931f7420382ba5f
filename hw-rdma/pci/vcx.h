/*
 * vcx: an emulated ConnectX-5 RDMA adapter
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_H
#define VCX_H

#include "hw/rdma/check/check.h"
#include "hw/rdma/fw/firmware.h"

#define TYPE_VCX "vcx"
OBJECT_DECLARE_SIMPLE_TYPE(VcxState, VCX)

/* What the registers of BAR 0 remember. */
typedef struct VcxRegisters {
    uint32_t queue_high;
    uint32_t health_count;
    /* The first half of a doorbell that is written in two. */
    uint32_t first_words[VCX_BAR_PAGES];
    /* The last send doorbell, which may be the start of a BlueFlame copy. */
    hwaddr rung_at;
    uint32_t rung_queue;
} VcxRegisters;

struct VcxState {
    PCIDevice parent_obj;

    MemoryRegion bar;
    MemoryRegion device_memory;
    MemoryRegion memory_aliases;
    VcxRegisters regs;

    VcxAdapter adapter;
    VcxFunction fn;
    VcxPort port;
    VcxVport vport;
    VcxEth eth;
    VcxRoce roce;
    VcxFirmware fw;
    VcxChecker checker;

    VcxSettings settings;
    NICConf conf;
    char *profile;
    bool is_virtual;
    /* The features that a property has explicitly turned on or off. */
    uint32_t chosen_features;
    char *faults;
    char *firmware_timing;
    bool check;
    char *allow_hazards;
    /* If false, the MAC is random, and a loaded state replaces it. */
    bool has_own_mac;
};

#define VCX_DEFAULT_TIMING "instant"

extern const MemoryRegionOps vcx_bar_ops;
extern const VMStateDescription vmstate_vcx, vmstate_vcx_identity;

static inline const char *vcx_name(VcxState *s)
{
    return DEVICE(s)->id ?: DEVICE(s)->canonical_path;
}

/* Puts all but the PCI function and the netdev in the power-on state. */
void vcx_start_engines(VcxState *s);
void vcx_stop_engines(VcxState *s);
/* Reads a saved MAC address, and checks that the adapter may take it. */
bool vcx_load_mac(VcxState *s, MACAddr *mac, VcxStream *stream);
/* Saves the adapter and loads it again. */
bool vcx_reload(VcxState *s, Error **errp);

/* The window of BAR 0 on device memory, if the adapter has any. */
bool vcx_window_init(VcxState *s, Error **errp);
void vcx_window_map(VcxState *s);
void vcx_window_unmap(VcxState *s);

void vcx_add_properties(DeviceClass *dc);

/* Checks them, and fills in from the profile what they leave open. */
bool vcx_apply_properties(VcxState *s, Error **errp);

/* Arms the rules of the property "faults". */
bool vcx_arm_faults(VcxState *s, Error **errp);

/* Lets a rule for the link or the function fire as it is added. */
void vcx_announce_fault(VcxState *s, VcxFault *fault);

#endif
