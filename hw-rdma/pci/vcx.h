/*
 * vcx: an emulated ConnectX-5 RDMA adapter
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_H
#define VCX_H

#include "hw/rdma/vcx-tools.h"
#include "hw/rdma/check/check.h"
#include "hw/rdma/fw/firmware.h"

/* What a PF and a VF have in common. */
#define TYPE_VCX_DEVICE "vcx-function"
OBJECT_DECLARE_SIMPLE_TYPE(VcxDevice, VCX_DEVICE)

#define TYPE_VCX_VF "vcx-vf"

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

struct VcxDevice {
    PCIDevice parent_obj;
    const VcxSettings *settings;

    MemoryRegion bar;
    MemoryRegion device_memory;
    MemoryRegion memory_aliases;
    VcxRegisters regs;

    VcxFunction fn;
    VcxVport vport;
    VcxEth eth;
    VcxRoce roce;
    VcxFirmware fw;
};

#define VCX_TOOL_SEMAPHORES 64

/* What lies behind the gateway for management tools. */
typedef struct VcxGateway {
    uint32_t semaphores[VCX_TOOL_SEMAPHORES];
    uint32_t control;
    uint8_t mailbox[TOOL_HEADER_SIZE + VCX_MAX_REGISTER];
} VcxGateway;

/* A PF, with the adapter that it shares with its VFs. */
struct VcxState {
    VcxDevice pf;
    VcxDevice *vfs[VCX_MAX_VFS];
    /* Offsets of capabilities, or 0. */
    uint8_t gateway_cap;
    uint8_t vpd_cap;
    /* QEMU resets the VFs as it loads the PF, after we have loaded theirs. */
    bool is_loading;

    VcxAdapter adapter;
    VcxPort port;
    VcxChecker checker;
    VcxGateway gateway;

    VcxSettings settings;
    NICConf conf;
    char *profile;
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

/* device.c */

#define VCX_REGISTER_BAR    0
#define VCX_MSIX_BAR        2
#define VCX_REGISTER_BAR_TYPE                                       \
    (PCI_BASE_ADDRESS_SPACE_MEMORY | PCI_BASE_ADDRESS_MEM_TYPE_64 | \
     PCI_BASE_ADDRESS_MEM_PREFETCH)

/* Makes the memory regions and the PCI Express capability. */
bool vcx_device_prepare(VcxDevice *d, const VcxSettings *settings,
                        Error **errp);
/* Adds MSI-X and the BARs. */
bool vcx_device_realize(VcxDevice *d, Error **errp);
void vcx_device_exit(PCIDevice *pci);
void vcx_device_start(VcxDevice *d, VcxState *s);
void vcx_device_stop(VcxDevice *d);
void vcx_device_reset(VcxDevice *d);
void vcx_device_write_config(PCIDevice *pci, uint32_t addr, uint32_t value,
                             int len);

/* An access can have been on its way while the device was unplugged. */
static inline bool vcx_device_is_live(const VcxDevice *d)
{
    return d->parent_obj.qdev.realized && d->fn.adapter;
}

/*
 * QEMU guards only one device's BARs against re-entry.  A NIC on our hub could
 * still write to another function, or to configuration space, as we send to it.
 */
static inline bool vcx_device_is_busy(const VcxDevice *d)
{
    return d->fn.adapter && d->fn.adapter->scheduler.busy;
}

/* sriov.c: does nothing unless the adapter has VFs */
bool vcx_sriov_init(VcxState *s, Error **errp);
void vcx_sriov_save(VcxState *vcx, VcxStream *s);
void vcx_sriov_load(VcxState *vcx, VcxStream *s);
extern const VMStateDescription vmstate_vcx_vfs;

/* gateway.c and vpd.c: capabilities of a PF, which see each access to it */
bool vcx_gateway_init(VcxState *s, Error **errp);
void vcx_gateway_reset(VcxState *s);
void vcx_gateway_read(VcxState *s, uint32_t addr);
void vcx_gateway_write(VcxState *s, uint32_t addr, uint32_t value, int len);
extern const VMStateDescription vmstate_vcx_gateway;
bool vcx_vpd_init(VcxState *s, Error **errp);
void vcx_vpd_write(VcxState *s, uint32_t addr, int len);

/* The window of BAR 0 on device memory, if the adapter has any. */
bool vcx_window_init(VcxDevice *s, Error **errp);
void vcx_window_map(VcxDevice *s);
void vcx_window_unmap(VcxDevice *s);

void vcx_add_properties(DeviceClass *dc);

/* Checks them, and fills in from the profile what they leave open. */
bool vcx_apply_properties(VcxState *s, Error **errp);

/* Arms the rules of the property "faults". */
bool vcx_arm_faults(VcxState *s, Error **errp);

/* Lets a rule for the link or the function fire as it is added. */
void vcx_announce_fault(VcxState *s, VcxFault *fault);

#endif
