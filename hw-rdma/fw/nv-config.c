/*
 * vcx: the non-volatile (NV) settings, which mstconfig reads and writes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/registers.h"

typedef enum Record {
    RECORD_ADDRESSES = 0x02,
    RECORD_ADDRESS_COUNTS = 0x03,
    RECORD_PCI = 0x80,
    RECORD_PCI_LIMITS = 0x81,
} Record;

/* In both records for PCI. */
#define PCI_IS_VALID    DEVX_FIELD(0, 1)
#define PCI_HAS_SRIOV   DEVX_FIELD(0x20, 1)
#define PCI_PFS         DEVX_FIELD(0x28, 8)
#define PCI_VFS         DEVX_FIELD(0x30, 16)

#define BASE_GUID       DEVX_FIELD(0x40, 64)
#define GUID_COUNT      DEVX_FIELD(0x20, 16)
#define MAC_COUNT       DEVX_FIELD(0x30, 16)

static bool is_known(uint32_t record)
{
    return record == RECORD_ADDRESSES || record == RECORD_ADDRESS_COUNTS ||
           record == RECORD_PCI || record == RECORD_PCI_LIMITS;
}

bool vcx_reg_nv_support(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    uint32_t record = ifc_get(in, MNVQC_RECORD);

    ifc_set(out, MNVQC_RECORD, record);
    ifc_set(out, MNVQC_CAN_READ, is_known(record));
    ifc_set(out, MNVQC_CAN_WRITE, record == RECORD_PCI);
    return true;
}

bool vcx_reg_nv_features(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    ifc_set(out, MNVGC_HAS_DEFAULTS, 1);
    ifc_set(out, MNVGC_HAS_CURRENT, 1);
    return true;
}

static void put_pci(uint8_t *data, VcxNvConfig config, unsigned pfs)
{
    ifc_set(data, PCI_IS_VALID, 1);
    ifc_set(data, PCI_HAS_SRIOV, config.has_sriov);
    ifc_set(data, PCI_PFS, pfs);
    ifc_set(data, PCI_VFS, config.vfs);
}

static void read_record(VcxFirmware *card, Record record, bool of_next_boot,
                        uint8_t *data)
{
    const VcxSettings *settings = card->fn->settings;

    switch (record) {
    case RECORD_ADDRESSES:
        memcpy(data + sizeof(uint64_t) - ETH_ALEN, &card->vport->permanent_mac,
               ETH_ALEN);
        ifc_set(data, BASE_GUID, vcx_card_guid(card));
        break;
    case RECORD_ADDRESS_COUNTS:
        ifc_set(data, GUID_COUNT, settings->ports);
        ifc_set(data, MAC_COUNT, settings->ports);
        break;
    case RECORD_PCI:
        put_pci(data, of_next_boot ? card->next_boot
                                   : vcx_nv_defaults(settings),
                settings->ports);
        break;
    case RECORD_PCI_LIMITS:
        put_pci(data, (VcxNvConfig) { true, VCX_MAX_VFS }, settings->ports);
        break;
    }
}

static bool write_pci(VcxCommand *cmd, VcxFirmware *card, const uint8_t *data)
{
    VcxNvConfig config = {
        ifc_get(data, PCI_HAS_SRIOV), ifc_get(data, PCI_VFS)
    };

    if (!vcx_check_range(cmd, "NUM_OF_VFS", config.vfs, 0, VCX_MAX_VFS)) {
        return false;
    }
    card->next_boot = ifc_get(data, PCI_IS_VALID) ?
                      config : vcx_nv_defaults(card->fn->settings);
    return true;
}

bool vcx_reg_nv_data(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    uint32_t record = ifc_get(in, MNVDA_RECORD);
    VcxFirmware *card = vcx_fw_of_card(cmd->fw);

    if (vcx_is_write(cmd) ? record != RECORD_PCI : !is_known(record)) {
        return vcx_refuse(cmd, VCX_STATUS_NO_RESOURCES, "there is no setting "
                          "0x%x to %s", record,
                          vcx_is_write(cmd) ? "write" : "read");
    }
    if (vcx_is_write(cmd) && !write_pci(cmd, card, in + MNVDA_HEADER_SIZE)) {
        return false;
    }
    memcpy(out, in, MNVDA_HEADER_SIZE);
    read_record(card, record,
                !ifc_get(in, MNVDA_DEFAULT) && !ifc_get(in, MNVDA_CURRENT),
                out + MNVDA_HEADER_SIZE);
    return true;
}

bool vcx_reg_nv_reset(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    VcxFirmware *card = vcx_fw_of_card(cmd->fw);

    if (vcx_is_write(cmd)) {
        card->next_boot = vcx_nv_defaults(card->fn->settings);
    }
    return true;
}
