/*
 * vcx: an emulated ConnectX-5 RDMA adapter
 *
 * This file is the PCI function and its life cycle.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/cutils.h"
#include "qemu/module.h"
#include "hw/pci/msix.h"
#include "hw/pci/pcie.h"
#include "hw/rdma/vcx-compat.h"
#include "hw/rdma/pci/vcx.h"
#include "hw/rdma/roce/network.h"

#define REGISTER_BAR        0
#define MSIX_BAR            2
#define SUBSYSTEM_ID        0x0007

/*
 * The vendor capability is a gateway to firmware dumps.  Ours offers no
 * address space, but the driver wants its semaphore to work.
 */
#define GATEWAY_SIZE        0x18
#define GATEWAY_COUNTER     0x08
#define GATEWAY_SEMAPHORE   0x0c

static bool add_gateway(PCIDevice *pci, Error **errp)
{
    int cap = pci_add_capability(pci, PCI_CAP_ID_VNDR, 0, GATEWAY_SIZE, errp);

    if (cap < 0) {
        return false;
    }
    pci_set_byte(pci->config + cap + PCI_CAP_FLAGS, GATEWAY_SIZE);
    pci_set_long(pci->config + cap + GATEWAY_COUNTER, 1);
    pci_set_long(pci->wmask + cap + GATEWAY_SEMAPHORE, UINT32_MAX);
    return true;
}

static bool add_express(PCIDevice *pci, Error **errp)
{
    if (pcie_endpoint_cap_init(pci, 0) < 0) {
        error_setg(errp, "cannot add the PCI Express capability");
        return false;
    }
    pcie_cap_flr_init(pci);
    return true;
}

static bool add_msix(PCIDevice *pci, Error **errp)
{
    if (msix_init_exclusive_bar(pci, VCX_VECTORS, MSIX_BAR, errp) < 0) {
        return false;
    }
    for (unsigned vector = 0; vector < VCX_VECTORS; vector++) {
        msix_vector_use(pci, vector);
    }
    return true;
}

void vcx_start_engines(VcxState *s)
{
    s->regs = (VcxRegisters) { };
    vcx_adapter_init(&s->adapter, DEVICE(s), &s->settings);
    vcx_function_init(&s->fn, &s->adapter, PCI_DEVICE(s));
    if (VCX_HAS(&s->fn, DEVICE_MEMORY)) {
        s->fn.device_memory = memory_region_get_ram_ptr(&s->device_memory);
    }
    vcx_port_init(&s->port, &s->adapter);
    vcx_vport_init(&s->vport, &s->fn, &s->port, &s->conf.macaddr);
    vcx_roce_init(&s->roce, &s->fn, &s->port);
    vcx_eth_init(&s->eth, &s->fn);
    vcx_fw_init(&s->fw, &s->fn);
    if (s->check) {
        vcx_checker_init(&s->checker, &s->adapter);
    }
}

void vcx_stop_engines(VcxState *s)
{
    vcx_fw_reset(&s->fw);
    vcx_fw_destroy(&s->fw);
    if (s->check) {
        vcx_checker_destroy(&s->checker);
    }
    vcx_eth_destroy(&s->eth);
    vcx_vport_destroy(&s->vport);
    vcx_port_destroy(&s->port);
    vcx_function_destroy(&s->fn);
    vcx_adapter_destroy(&s->adapter);
}

void vcx_announce_fault(VcxState *s, VcxFault *fault)
{
    VcxFaultEvent event = {
        .target = fault->rule->target,
        .occasion = VCX_OCCASION_BEING_ADDED,
    };
    VcxFate fate;

    if (event.target == VCX_FAULT_TARGET_LINK) {
        fate = vcx_fault_offer(&s->adapter.faults, fault, &event);
        vcx_port_break(&s->port, &fate);
    } else if (event.target == VCX_FAULT_TARGET_FUNCTION &&
               DEVICE(s)->realized) {
        fate = vcx_fault_offer(&s->adapter.faults, fault, &event);
        vcx_fw_break(&s->fw, &fate);
    }
}

static void vcx_exit(PCIDevice *pci)
{
    VcxState *s = VCX(pci);

    vcx_stop_engines(s);
    vcx_port_unplug(&s->port);
    vcx_window_unmap(s);
    vmstate_unregister(VMSTATE_IF(s), &vmstate_vcx_identity, s);
    msix_unuse_all_vectors(pci);
    msix_uninit_exclusive_bar(pci);
    pcie_cap_exit(pci);
}

static void vcx_realize(PCIDevice *pci, Error **errp)
{
    VcxState *s = VCX(pci);

    if (!vcx_apply_properties(s, errp)) {
        return;
    }

    memory_region_init_io(&s->bar, OBJECT(s), &vcx_bar_ops, s, "vcx-bar",
                          VCX_BAR_PAGES * VCX_PAGE_SIZE);
    if (!vcx_window_init(s, errp)) {
        return;
    }
    pci_config_set_device_id(pci->config, s->is_virtual ?
                             s->settings.profile->vf_device_id :
                             s->settings.profile->device_id);
    if (!add_express(pci, errp) ||
        (!s->is_virtual && !add_gateway(pci, errp)) || !add_msix(pci, errp)) {
        return;
    }

    vcx_window_map(s);
    pci_register_bar(pci, REGISTER_BAR, PCI_BASE_ADDRESS_SPACE_MEMORY |
                     PCI_BASE_ADDRESS_MEM_TYPE_64 |
                     PCI_BASE_ADDRESS_MEM_PREFETCH, &s->bar);
    s->has_own_mac = !buffer_is_zero(&s->conf.macaddr, ETH_ALEN);
    vmstate_register_any(VMSTATE_IF(s), &vmstate_vcx_identity, s);
    vcx_port_plug(&s->port, &s->conf, DEVICE(s));
    vcx_start_engines(s);
    if (!vcx_arm_faults(s, errp)) {
        vcx_exit(pci);
        return;
    }
    for (GSList *link = s->adapter.faults.armed; link; link = link->next) {
        vcx_announce_fault(s, link->data);
    }
}

static void vcx_reset_hold(Object *obj, ResetType type)
{
    VcxState *s = VCX(obj);

    vcx_fw_reset(&s->fw);
    s->fw.queue = 0;
    s->regs.queue_high = 0;
}

static void vcx_write_config(PCIDevice *pci, uint32_t addr, uint32_t value,
                             int len)
{
    VcxFirmware *fw = &VCX(pci)->fw;
    bool was_running = fw->state == VCX_FUNCTION_RUNNING;

    pci_default_write_config(pci, addr, value, len);
    pcie_cap_flr_write_config(pci, addr, value, len);

    /* A driver that was not told of the reset learns of it this way. */
    if (was_running && fw->state != VCX_FUNCTION_RUNNING) {
        vcx_fw_halt(fw);
    }
}

static void vcx_instance_finalize(Object *obj)
{
    g_free(VCX(obj)->settings.command_costs);
}

static void vcx_class_init(ObjectClass *klass, VcxClassData *data)
{
    DeviceClass *dc = DEVICE_CLASS(klass);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);

    pc->realize = vcx_realize;
    pc->exit = vcx_exit;
    pc->config_write = vcx_write_config;
    pc->vendor_id = VCX_PCI_VENDOR_ID;
    pc->device_id = VCX_PCI_DEVICE_ID;
    pc->subsystem_vendor_id = VCX_PCI_VENDOR_ID;
    pc->subsystem_id = SUBSYSTEM_ID;
    pc->class_id = PCI_CLASS_NETWORK_ETHERNET;

    RESETTABLE_CLASS(klass)->phases.hold = vcx_reset_hold;
    dc->desc = "ConnectX-5 Ethernet and RDMA adapter";
    dc->vmsd = &vmstate_vcx;
    vcx_add_properties(dc);
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
}

static const TypeInfo vcx_types[] = {
    {
        .name = TYPE_VCX,
        .parent = TYPE_PCI_DEVICE,
        .instance_size = sizeof(VcxState),
        .instance_finalize = vcx_instance_finalize,
        .class_init = vcx_class_init,
        .interfaces = (InterfaceInfo[]) {
            { INTERFACE_PCIE_DEVICE },
            { },
        },
    },
};

DEFINE_TYPES(vcx_types)
