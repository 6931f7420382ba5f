/*
 * vcx: the vital product data (VPD), which name the card
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/range.h"
#include "hw/rdma/pci/vcx.h"

#define CAP_SIZE        8
#define TAG_NAME        0x82
#define TAG_READ_ONLY   0x90
#define TAG_END         0x78

static void add_resource(GString *vpd, uint8_t tag, const char *data,
                         size_t len)
{
    uint16_t size = cpu_to_le16(len);

    g_string_append_c(vpd, tag);
    g_string_append_len(vpd, (char *)&size, sizeof(size));
    g_string_append_len(vpd, data, len);
}

static void add_field(GString *fields, const char *keyword, const char *text)
{
    g_string_append_printf(fields, "%s%c%s", keyword, (int)strlen(text), text);
}

static GString *vpd_of(VcxState *s)
{
    g_autofree char *name = vcx_product_name(&s->settings);
    g_autofree char *serial =
        vcx_serial_number(&vcx_fw_of_card(&s->pf.fw)->vport->permanent_mac);
    g_autoptr(GString) fields = g_string_new(NULL);
    GString *vpd = g_string_new(NULL);
    uint8_t sum = 0;

    add_field(fields, "PN", VCX_PART_NUMBER);
    add_field(fields, "EC", "A1");
    add_field(fields, "SN", serial);
    /* Its byte becomes the checksum. */
    add_field(fields, "RV", " ");
    add_resource(vpd, TAG_NAME, name, strlen(name));
    add_resource(vpd, TAG_READ_ONLY, fields->str, fields->len);
    for (size_t i = 0; i < vpd->len - 1; i++) {
        sum += vpd->str[i];
    }
    vpd->str[vpd->len - 1] = -sum;
    return g_string_append_c(vpd, TAG_END);
}

/* Turning the flag over ends the transfer.  A write changes nothing. */
void vcx_vpd_write(VcxState *s, uint32_t addr, int len)
{
    uint8_t *config = PCI_DEVICE(s)->config + s->vpd_cap;
    uint16_t address = pci_get_word(config + PCI_VPD_ADDR);
    g_autoptr(GString) vpd = NULL;

    if (!s->vpd_cap ||
        !range_covers_byte(addr, len, s->vpd_cap + PCI_VPD_ADDR + 1)) {
        return;
    }
    vpd = vpd_of(s);
    for (size_t i = 0; i < sizeof(uint32_t); i++) {
        config[PCI_VPD_DATA + i] = address + i < vpd->len ?
                                   vpd->str[address + i] : 0;
    }
    pci_set_word(config + PCI_VPD_ADDR, address ^ PCI_VPD_ADDR_F);
}

bool vcx_vpd_init(VcxState *s, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(s);
    int cap = pci_add_capability(pci, PCI_CAP_ID_VPD, 0, CAP_SIZE, errp);

    if (cap < 0) {
        return false;
    }
    s->vpd_cap = cap;
    pci_set_word(pci->wmask + cap + PCI_VPD_ADDR, UINT16_MAX);

    /* A state that was saved without it keeps what its guest has seen. */
    memset(pci->cmask + cap, 0, CAP_SIZE);
    pci->cmask[PCI_CAPABILITY_LIST] = 0;
    return true;
}
