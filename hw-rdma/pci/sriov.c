/*
 * vcx: virtual functions (VFs), by single-root I/O virtualization (SR-IOV)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/pci/msix.h"
#include "hw/pci/pcie.h"
#include "hw/pci/pcie_sriov.h"
#include "hw/rdma/pci/vcx.h"

#define ARI_OFFSET      PCI_CONFIG_SPACE_SIZE
/* It must be the last, since QEMU's reset writes past its end. */
#define SRIOV_OFFSET    (ARI_OFFSET + 0x40)

#define ARI_NEXT_FUNCTION 0xff00

static VcxState *pf_of(void *vf)
{
    return VCX(pcie_sriov_get_pf(PCI_DEVICE(vf)));
}

static void vcx_vf_realize(PCIDevice *pci, Error **errp)
{
    VcxDevice *d = VCX_DEVICE(pci);
    VcxState *s = pf_of(pci);

    if (vcx_device_prepare(d, &s->settings, errp) &&
        vcx_device_realize(d, errp)) {
        pcie_ari_init(pci, ARI_OFFSET);
        s->vfs[pcie_sriov_vf_number(pci)] = d;
    }
}

/* The PF starts the engines of its VFs after they are all there. */
static void vcx_vf_reset_hold(Object *obj, ResetType type)
{
    VcxDevice *d = VCX_DEVICE(obj);

    if (d->fn.adapter && !pf_of(obj)->is_loading) {
        vcx_device_reset(d);
    }
}

/* The VFs of both ports follow the two PFs, those of the first port first. */
static unsigned first_vf_offset(const VcxState *s)
{
    return s->port.is_second ? 1 + s->settings.vfs : s->settings.ports;
}

/* In one transaction, or QEMU would make several memory maps for each. */
static bool create_vfs(VcxState *s, Error **errp)
{
    bool created;

    memory_region_transaction_begin();
    created = pcie_sriov_pf_init(PCI_DEVICE(s), SRIOV_OFFSET, TYPE_VCX_VF,
                                 s->settings.profile->vf_device_id,
                                 s->settings.vfs, s->settings.vfs,
                                 first_vf_offset(s), 1, errp);
    memory_region_transaction_commit();
    return created;
}

bool vcx_sriov_init(VcxState *s, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(s);
    unsigned count = s->settings.vfs;
    bool has_next = s->settings.ports > 1 && !s->port.is_second;

    if (!count) {
        return true;
    }
    pcie_ari_init(pci, ARI_OFFSET);
    pci_set_word_by_mask(pci->config + ARI_OFFSET + PCI_ARI_CAP,
                         ARI_NEXT_FUNCTION, has_next);
    if (!create_vfs(s, errp)) {
        error_prepend(errp, "vfs=%u needs that many free function numbers "
                      "after the adapter's: ", count);
        pci->exp.sriov_cap = 0;
        return false;
    }
    /* A PF whose VFs depend on no other names itself. */
    pci->config[SRIOV_OFFSET + PCI_SRIOV_FUNC_LINK] = pci->devfn;
    pcie_sriov_pf_init_vf_bar(pci, VCX_REGISTER_BAR, VCX_REGISTER_BAR_TYPE,
                              memory_region_size(&s->pf.bar));
    pcie_sriov_pf_init_vf_bar(pci, VCX_MSIX_BAR, PCI_BASE_ADDRESS_SPACE_MEMORY,
                              memory_region_size(&pci->msix_exclusive_bar));
    return true;
}

void vcx_sriov_save(VcxState *vcx, VcxStream *s)
{
    if (vcx->settings.vfs) {
        vcx_save_number(s, pci_get_word(PCI_DEVICE(vcx)->config + SRIOV_OFFSET +
                                        PCI_SRIOV_NUM_VF));
    }
}

/*
 * QEMU enables as many VFs as the loaded configuration space says, unchecked.
 * But it does check that read-only bits are as they were.
 */
void vcx_sriov_load(VcxState *vcx, VcxStream *s)
{
    uint8_t *config = PCI_DEVICE(vcx)->config + SRIOV_OFFSET;
    uint8_t *wmask = PCI_DEVICE(vcx)->wmask + SRIOV_OFFSET;
    unsigned count;

    if (!vcx->settings.vfs) {
        return;
    }
    count = vcx_load_number(s, "the number of VFs", 0, UINT16_MAX);
    pci_set_word(config + PCI_SRIOV_NUM_VF, count);
    pci_set_word(wmask + PCI_SRIOV_NUM_VF, 0);
    pci_word_test_and_clear_mask(config + PCI_SRIOV_CTRL, PCI_SRIOV_CTRL_VFE);
    pci_set_word_by_mask(wmask + PCI_SRIOV_CTRL, PCI_SRIOV_CTRL_VFE,
                         count <= vcx->settings.vfs);
}

static const VMStateDescription vmstate_vf = {
    .name = TYPE_VCX_VF,
    .fields = (const VMStateField[]) {
        VMSTATE_PCI_DEVICE(parent_obj, VcxDevice),
        VMSTATE_MSIX(parent_obj, VcxDevice),
        VMSTATE_END_OF_LIST()
    },
};

static int put_vfs(QEMUFile *f, void *opaque, size_t size,
                   const VMStateField *field, JSONWriter *vmdesc)
{
    VcxState *s = opaque;

    for (unsigned i = 0; i < s->settings.vfs; i++) {
        vcx_vmstate_save(f, &vmstate_vf, s->vfs[i]);
    }
    return 0;
}

static int get_vfs(QEMUFile *f, void *opaque, size_t size,
                   const VMStateField *field)
{
    VcxState *s = opaque;

    for (unsigned i = 0; i < s->settings.vfs; i++) {
        if (!vcx_vmstate_load(f, &vmstate_vf, s->vfs[i])) {
            return -EINVAL;
        }
    }
    return 0;
}

static const VMStateInfo vmstate_info_vfs = {
    .name = "vcx VFs",
    .get = get_vfs,
    .put = put_vfs,
};

static bool has_vfs(void *opaque)
{
    return VCX(opaque)->settings.vfs;
}

/* Their PCI state must follow the PF's, whose loading resets them. */
const VMStateDescription vmstate_vcx_vfs = {
    .name = TYPE_VCX "/vfs",
    .needed = has_vfs,
    .fields = (const VMStateField[]) {
        { .name = "functions", .info = &vmstate_info_vfs, .flags = VMS_SINGLE },
        VMSTATE_END_OF_LIST()
    },
};

static void vcx_vf_class_init(ObjectClass *klass, VcxClassData *data)
{
    DeviceClass *dc = DEVICE_CLASS(klass);

    PCI_DEVICE_CLASS(klass)->realize = vcx_vf_realize;
    RESETTABLE_CLASS(klass)->phases.hold = vcx_vf_reset_hold;
    dc->desc = "ConnectX-5 virtual function";
    dc->user_creatable = false;
}

static const TypeInfo vcx_vf_types[] = {
    {
        .name = TYPE_VCX_VF,
        .parent = TYPE_VCX_DEVICE,
        .class_init = vcx_vf_class_init,
    },
};

DEFINE_TYPES(vcx_vf_types)
