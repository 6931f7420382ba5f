/*
 * vcx: the cable module of a port, a passive QSFP28 of one metre
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/fw/registers.h"

#define LANES           4
#define I2C_ADDRESS     0x50
#define NO_SUCH_ADDRESS 0x09    /* a status of MCIA */
#define MAX_READ        48

/* The memory map of SFF-8636. */
typedef struct QEMU_PACKED Eeprom {
    uint8_t identifier;
    uint8_t revision;
    uint8_t status;
    uint8_t monitors[125];
    struct QEMU_PACKED {
        uint8_t identifier;
        uint8_t power_class;
        uint8_t connector;
        uint8_t compliance[8];
        uint8_t encoding;
        uint8_t bit_rate;
        uint8_t fibre[5];
        uint8_t metres;
        uint8_t technology;
        char vendor[16];
        uint8_t vendor_codes[4];
        char part_number[16];
        char revision[2];
        uint8_t attenuation[5];
        uint8_t checksum;
    } base;
    struct QEMU_PACKED {
        uint8_t compliance;
        uint8_t options[3];
        char serial_number[16];
        char date[8];
        uint8_t monitoring[2];
        uint8_t bit_rate;       /* in units of 250 Mbit/s */
        uint8_t checksum;
    } extended;
    uint8_t for_vendor[32];
} Eeprom;
QEMU_BUILD_BUG_ON(sizeof(Eeprom) != 256);

enum {
    QSFP28 = 0x11,
    REVISION_2_5 = 0x07,
    HAS_NO_PAGES = 0x04,
    NO_SEPARABLE_CONNECTOR = 0x23,
    SEE_EXTENDED_COMPLIANCE = 0x80,
    ENCODING_64B_66B = 0x05,
    SEE_EXTENDED_BIT_RATE = 0xff,
    UNEQUALIZED_COPPER = 0xa0,
    COMPLIES_WITH_100GBASE_CR4 = 0x0b,
    RATE_OF_25_GBITS = 103,
};

#define SET_TEXT(field, text) strpadcpy(field, sizeof(field), text, ' ')

static uint8_t sum(const void *bytes, size_t size)
{
    uint8_t total = 0;

    for (size_t i = 0; i < size; i++) {
        total += ((const uint8_t *)bytes)[i];
    }
    return total;
}

static Eeprom eeprom_of(const VcxVport *vport)
{
    g_autofree char *serial = vcx_serial_number(&vport->permanent_mac);
    Eeprom eeprom = {
        .identifier = QSFP28,
        .revision = REVISION_2_5,
        .status = HAS_NO_PAGES,
        .base = {
            .identifier = QSFP28,
            .connector = NO_SEPARABLE_CONNECTOR,
            .compliance = { SEE_EXTENDED_COMPLIANCE },
            .encoding = ENCODING_64B_66B,
            .bit_rate = SEE_EXTENDED_BIT_RATE,
            .metres = 1,
            .technology = UNEQUALIZED_COPPER,
        },
        .extended.compliance = COMPLIES_WITH_100GBASE_CR4,
        .extended.bit_rate = RATE_OF_25_GBITS,
    };

    SET_TEXT(eeprom.base.vendor, "vcx");
    SET_TEXT(eeprom.base.part_number, "VCX-CR4-1M");
    SET_TEXT(eeprom.base.revision, "A1");
    SET_TEXT(eeprom.extended.serial_number, serial);
    SET_TEXT(eeprom.extended.date, "220101");
    eeprom.base.checksum = sum(&eeprom.base, sizeof(eeprom.base));
    eeprom.extended.checksum = sum(&eeprom.extended, sizeof(eeprom.extended));
    return eeprom;
}

/* All lanes lead to module 0. */
bool vcx_reg_lanes(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    IFC_SET(pmlp_reg, out, width, LANES);
    return true;
}

/* Linux asks for the pages even of a module that has none, and gets zeros. */
bool vcx_reg_eeprom(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    Eeprom eeprom = eeprom_of(cmd->fw->vport);
    size_t start = MIN(IFC_GET(mcia_reg, in, device_address), sizeof(eeprom));
    size_t size = IFC_GET(mcia_reg, in, size);

    if (!VCX_CHECK_FIELD(cmd, mcia_reg, in, module, 0, 0) ||
        !vcx_check_range(cmd, "size", size, 0, MAX_READ)) {
        return false;
    }
    if (IFC_GET(mcia_reg, in, i2c_device_address) != I2C_ADDRESS) {
        IFC_SET(mcia_reg, out, status, NO_SUCH_ADDRESS);
    } else if (!IFC_GET(mcia_reg, in, page_number)) {
        memcpy(out + MCIA_HEADER_SIZE, (uint8_t *)&eeprom + start,
               MIN(size, sizeof(eeprom) - start));
    }
    return true;
}
