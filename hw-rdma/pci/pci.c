/*
 * vcx: an emulated ConnectX-5 RDMA adapter
 *
 * This file is the physical function (PF) and the life cycle of the adapter.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/cutils.h"
#include "qemu/module.h"
#include "hw/pci/pci_bus.h"
#include "hw/pci/pcie_sriov.h"
#include "hw/rdma/vcx-compat.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/pci/vcx.h"

#define CLASS_INFINIBAND_CONTROLLER 0x0207

void vcx_start_engines(VcxState *s)
{
    s->gateway = (VcxGateway) { };
    vcx_adapter_init(&s->adapter, DEVICE(s), &s->settings);
    vcx_port_init(&s->port, &s->adapter);
    vcx_device_start(&s->pf, s);
    for (unsigned i = 0; i < s->settings.vfs; i++) {
        vcx_device_start(s->vfs[i], s);
    }
    if (s->check) {
        vcx_checker_init(&s->checker, &s->adapter);
    }
}

void vcx_stop_engines(VcxState *s)
{
    for (unsigned id = s->adapter.function_count; id--;) {
        vcx_fw_reset(s->adapter.functions[id]->fw);
    }
    assert(!vcx_memory_used(&s->adapter));
    if (s->check) {
        vcx_checker_destroy(&s->checker);
    }
    vcx_port_destroy(&s->port);
    for (unsigned i = s->settings.vfs; i--;) {
        vcx_device_stop(s->vfs[i]);
    }
    vcx_device_stop(&s->pf);
    vcx_adapter_destroy(&s->adapter);
}

void vcx_announce_fault(VcxState *s, VcxFault *fault)
{
    const VcxFaultRule *rule = fault->rule;
    VcxFaultEvent event = {
        .target = rule->target,
        .function = rule->has_vf ? rule->vf + 1 : 0,
        .occasion = VCX_OCCASION_BEING_ADDED,
    };
    VcxFate fate;

    if (event.target == VCX_FAULT_TARGET_LINK) {
        fate = vcx_fault_offer(&s->adapter.faults, fault, &event);
        vcx_port_break(&s->port, &fate);
    } else if (event.target == VCX_FAULT_TARGET_FUNCTION &&
               DEVICE(s)->realized) {
        fate = vcx_fault_offer(&s->adapter.faults, fault, &event);
        vcx_fw_break(s->adapter.functions[event.function]->fw, &fate);
    }
}

/* The ports of a card are functions 0 and 1 of a slot, in either order. */
static bool find_sibling(VcxState *s, VcxState **sibling, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(s);
    PCIDevice *other = pci_get_bus(pci)->devices[pci->devfn ^ 1];

    *sibling = NULL;
    if (s->settings.ports == 1) {
        return true;
    }
    s->port.is_second = PCI_FUNC(pci->devfn);
    *sibling = (VcxState *)object_dynamic_cast(OBJECT(other), TYPE_VCX);
    if (PCI_FUNC(pci->devfn) >= VCX_MAX_PORTS) {
        error_setg(errp, "ports=2 is for functions 0 and 1 of a slot");
    } else if (other && (!*sibling || (*sibling)->settings.ports == 1 ||
                         (*sibling)->settings.profile != s->settings.profile ||
                         (*sibling)->settings.link != s->settings.link ||
                         (*sibling)->settings.vfs != s->settings.vfs)) {
        error_setg(errp, "with ports=2, both functions of the slot must be "
                   "vcx adapters with the same ports, profile, link and vfs");
    } else {
        pci->cap_present |= QEMU_PCI_CAP_MULTIFUNCTION;
        return true;
    }
    return false;
}

static void vcx_exit(PCIDevice *pci)
{
    VcxState *s = VCX(pci);

    vcx_port_part(&s->port);
    vcx_stop_engines(s);
    vcx_port_unplug(&s->port);
    vmstate_unregister(VMSTATE_IF(s), &vmstate_vcx_identity, s);
    pcie_sriov_pf_exit(pci);
    vcx_device_exit(pci);
}

static bool add_capabilities(VcxState *s, Error **errp)
{
    bool is_virtual = s->settings.is_virtual;

    if (!vcx_device_prepare(&s->pf, &s->settings, errp) ||
        (!is_virtual && !vcx_gateway_init(s, errp)) ||
        !vcx_device_realize(&s->pf, errp)) {
        return false;
    }
    if ((!is_virtual && !vcx_vpd_init(s, errp)) || !vcx_sriov_init(s, errp)) {
        vcx_device_exit(PCI_DEVICE(s));
        return false;
    }
    return true;
}

static void vcx_realize(PCIDevice *pci, Error **errp)
{
    VcxState *s = VCX(pci);
    VcxState *sibling;

    if (!vcx_apply_properties(s, errp) || !find_sibling(s, &sibling, errp) ||
        !add_capabilities(s, errp)) {
        return;
    }
    pci_config_set_device_id(pci->config, s->settings.is_virtual ?
                             s->settings.profile->vf_device_id :
                             s->settings.profile->device_id);
    if (vcx_is_infiniband(&s->settings)) {
        pci_config_set_class(pci->config, CLASS_INFINIBAND_CONTROLLER);
    }
    if (s->settings.ports > 1) {
        pci->config[PCI_HEADER_TYPE] |= PCI_HEADER_TYPE_MULTI_FUNCTION;
    }

    s->has_own_mac = !buffer_is_zero(&s->conf.macaddr, ETH_ALEN);
    vmstate_register_any(VMSTATE_IF(s), &vmstate_vcx_identity, s);
    vcx_port_plug(&s->port, &s->conf, DEVICE(s));
    vcx_start_engines(s);
    if (!vcx_arm_faults(s, errp)) {
        vcx_exit(pci);
        return;
    }
    if (sibling) {
        vcx_port_pair(&s->port, &sibling->port);
    }
    for (GSList *link = s->adapter.faults.armed; link; link = link->next) {
        vcx_announce_fault(s, link->data);
    }
}

static void vcx_reset_hold(Object *obj, ResetType type)
{
    VcxState *s = VCX(obj);

    s->is_loading = false;
    vcx_device_reset(&s->pf);
    vcx_gateway_reset(s);
}

static uint32_t vcx_read_config(PCIDevice *pci, uint32_t addr, int len)
{
    vcx_gateway_read(VCX(pci), addr);
    return pci_default_read_config(pci, addr, len);
}

static void vcx_write_config(PCIDevice *pci, uint32_t addr, uint32_t value,
                             int len)
{
    if (vcx_device_is_busy(VCX_DEVICE(pci))) {
        return;
    }
    vcx_device_write_config(pci, addr, value, len);
    vcx_gateway_write(VCX(pci), addr, value, len);
    vcx_vpd_write(VCX(pci), addr, len);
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
    pc->config_read = vcx_read_config;
    pc->config_write = vcx_write_config;

    RESETTABLE_CLASS(klass)->phases.hold = vcx_reset_hold;
    dc->desc = "ConnectX-5 Ethernet, InfiniBand and RDMA adapter";
    dc->vmsd = &vmstate_vcx;
    vcx_add_properties(dc);
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
}

static const TypeInfo vcx_types[] = {
    {
        .name = TYPE_VCX,
        .parent = TYPE_VCX_DEVICE,
        .instance_size = sizeof(VcxState),
        .instance_finalize = vcx_instance_finalize,
        .class_init = vcx_class_init,
    },
};

DEFINE_TYPES(vcx_types)
