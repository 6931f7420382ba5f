/*
 * vcx: what the physical and the virtual PCI functions have in common
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/pci/msix.h"
#include "hw/pci/pcie.h"
#include "hw/rdma/pci/vcx.h"

#define SUBSYSTEM_ID 0x0007

/* That of a ConnectX-5: 8 GT/s on 16 lanes. */
#define LINK_SPEED      QEMU_PCI_EXP_LNK_8GT
#define LINK_WIDTH      QEMU_PCI_EXP_LNK_X16
#define LINK_SPEEDS     (PCI_EXP_LNKCAP2_SLS_2_5GB | \
                         PCI_EXP_LNKCAP2_SLS_5_0GB | PCI_EXP_LNKCAP2_SLS_8_0GB)

/* Like a card, it is an endpoint with a link even on the root bus. */
static bool add_express(PCIDevice *pci, Error **errp)
{
    int cap = pcie_cap_init(pci, 0, PCI_EXP_TYPE_ENDPOINT, 0, errp);
    uint8_t *config = pci->config + cap;

    if (cap < 0) {
        return false;
    }
    pcie_cap_flr_init(pci);
    pci_set_long_by_mask(config + PCI_EXP_LNKCAP, PCI_EXP_LNKCAP_SLS,
                         LINK_SPEED);
    pci_set_long_by_mask(config + PCI_EXP_LNKCAP, PCI_EXP_LNKCAP_MLW,
                         LINK_WIDTH);
    pci_set_long(config + PCI_EXP_LNKCAP2, LINK_SPEEDS);
    pci_set_word(config + PCI_EXP_LNKCTL2, LINK_SPEED);
    pci_set_word(config + PCI_EXP_LNKSTA, QEMU_PCI_EXP_LNKSTA_CLS(LINK_SPEED) |
                                          QEMU_PCI_EXP_LNKSTA_NLW(LINK_WIDTH));

    /* A state that was saved without the link keeps what its guest has seen. */
    pci_set_word(pci->cmask + cap + PCI_EXP_FLAGS, 0);
    pci_set_long(pci->cmask + cap + PCI_EXP_LNKCAP, 0);
    pci_set_long(pci->cmask + cap + PCI_EXP_LNKCAP2, 0);
    pci_set_word(pci->cmask + cap + PCI_EXP_LNKCTL2, 0);
    return true;
}

bool vcx_device_prepare(VcxDevice *d, const VcxSettings *settings, Error **errp)
{
    d->settings = settings;
    memory_region_init_io(&d->bar, OBJECT(d), &vcx_bar_ops, d, "vcx-bar",
                          VCX_BAR_PAGES * VCX_PAGE_SIZE);
    return vcx_window_init(d, errp) && add_express(PCI_DEVICE(d), errp);
}

bool vcx_device_realize(VcxDevice *d, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(d);

    if (msix_init_exclusive_bar(pci, VCX_VECTORS, VCX_MSIX_BAR, errp) < 0) {
        return false;
    }
    for (unsigned vector = 0; vector < VCX_VECTORS; vector++) {
        msix_vector_use(pci, vector);
    }
    vcx_window_map(d);
    pci_register_bar(pci, VCX_REGISTER_BAR, VCX_REGISTER_BAR_TYPE, &d->bar);
    return true;
}

void vcx_device_exit(PCIDevice *pci)
{
    vcx_window_unmap(VCX_DEVICE(pci));
    msix_unuse_all_vectors(pci);
    msix_uninit_exclusive_bar(pci);
    pcie_cap_exit(pci);
}

void vcx_device_start(VcxDevice *d, VcxState *s)
{
    d->regs = (VcxRegisters) { };
    vcx_function_init(&d->fn, &s->adapter, PCI_DEVICE(d));
    if (VCX_HAS(&d->fn, DEVICE_MEMORY)) {
        d->fn.device_memory = memory_region_get_ram_ptr(&d->device_memory);
    }
    vcx_vport_init(&d->vport, &d->fn, &s->port, &s->conf.macaddr);
    vcx_roce_init(&d->roce, &d->fn, &s->port);
    vcx_eth_init(&d->eth, &d->fn);
    vcx_fw_init(&d->fw, &d->fn);
}

/* Call after resetting its firmware. */
void vcx_device_stop(VcxDevice *d)
{
    vcx_fw_destroy(&d->fw);
    vcx_eth_destroy(&d->eth);
    vcx_vport_destroy(&d->vport);
    vcx_function_destroy(&d->fn);
}

void vcx_device_reset(VcxDevice *d)
{
    vcx_fw_reset(&d->fw);
    d->fw.queue = 0;
    d->regs.queue_high = 0;
}

void vcx_device_write_config(PCIDevice *pci, uint32_t addr, uint32_t value,
                             int len)
{
    VcxFirmware *fw = &VCX_DEVICE(pci)->fw;
    bool was_running = fw->state == VCX_FUNCTION_RUNNING;

    if (vcx_device_is_busy(VCX_DEVICE(pci))) {
        return;
    }
    pci_default_write_config(pci, addr, value, len);
    pcie_cap_flr_write_config(pci, addr, value, len);

    /* A driver that was not told of the reset learns of it this way. */
    if (was_running && fw->state != VCX_FUNCTION_RUNNING) {
        vcx_fw_halt(fw);
    }
}

static void vcx_device_class_init(ObjectClass *klass, VcxClassData *data)
{
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);

    pc->exit = vcx_device_exit;
    pc->config_write = vcx_device_write_config;
    pc->vendor_id = VCX_PCI_VENDOR_ID;
    pc->device_id = VCX_PCI_DEVICE_ID;
    pc->subsystem_vendor_id = VCX_PCI_VENDOR_ID;
    pc->subsystem_id = SUBSYSTEM_ID;
    pc->class_id = PCI_CLASS_NETWORK_ETHERNET;
}

static const TypeInfo vcx_device_types[] = {
    {
        .name = TYPE_VCX_DEVICE,
        .parent = TYPE_PCI_DEVICE,
        .abstract = true,
        .instance_size = sizeof(VcxDevice),
        .class_init = vcx_device_class_init,
        .interfaces = (InterfaceInfo[]) {
            { INTERFACE_PCIE_DEVICE },
            { },
        },
    },
};

DEFINE_TYPES(vcx_device_types)
