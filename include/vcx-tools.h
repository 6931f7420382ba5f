/*
 * The gateway and the registers by which management tools reach a card
 *
 * Linux's mlx5_ifc.h lacks them.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_TOOLS_H
#define VCX_TOOLS_H

#include "hw/rdma/vcx-compat.h"
#include "hw/rdma/vcx-devx.h"

/* The vendor capability in PCI configuration space.  It is little-endian. */
REG32(VCX_GATEWAY_CONTROL, 0x04)
    FIELD(VCX_GATEWAY_CONTROL, SPACE, 0, 16)
    FIELD(VCX_GATEWAY_CONTROL, HAS_SPACE, 29, 1)
REG32(VCX_GATEWAY_TICKET, 0x08)
REG32(VCX_GATEWAY_SEMAPHORE, 0x0c)
REG32(VCX_GATEWAY_ADDRESS, 0x10)
    FIELD(VCX_GATEWAY_ADDRESS, OFFSET, 0, 30)
    /* Set to write and clear to read.  The device inverts it when done. */
    FIELD(VCX_GATEWAY_ADDRESS, FLAG, 31, 1)
REG32(VCX_GATEWAY_DATA, 0x14)
#define VCX_GATEWAY_SIZE 0x18

/* The address spaces behind it.  Both for commands are the same here. */
enum {
    VCX_SPACE_MORE_COMMANDS = 1,
    VCX_SPACE_CHIP = 2,
    VCX_SPACE_COMMANDS = 3,
    VCX_SPACE_SEMAPHORES = 0xa,
};

REG32(VCX_CHIP_ID, 0xf0014)
REG32(VCX_TOOL_CONTROL, 0)
    FIELD(VCX_TOOL_CONTROL, BUSY, 0, 1)
    FIELD(VCX_TOOL_CONTROL, STATUS, 8, 8)
    FIELD(VCX_TOOL_CONTROL, OPCODE, 16, 16)
REG32(VCX_TOOL_MAILBOX_SIZE, 0x1000)
REG32(VCX_TOOL_MAILBOX, 0x100000)

#define VCX_TOOL_ACCESS_REG     0x9001
#define VCX_TOOL_BAD_OPCODE     1

/* In the mailbox of that command, before the register. */
#define TOOL_STATUS             DEVX_FIELD(0x11, 7)
#define TOOL_REGISTER           DEVX_FIELD(0x20, 16)
#define TOOL_IS_RESPONSE        DEVX_FIELD(0x30, 1)
#define TOOL_METHOD             DEVX_FIELD(0x31, 7)
/* Counts this word, which is the last of the header, and the register's. */
#define TOOL_WORDS              DEVX_FIELD(0x85, 11)
#define TOOL_HEADER_SIZE        20

enum {
    VCX_TOOL_READ = 1,
    VCX_TOOL_WRITE = 2,
};

enum {
    VCX_TOOL_NO_REGISTER = 4,
    VCX_TOOL_NO_METHOD = 6,
    VCX_TOOL_BAD_PARAMETER = 7,
    VCX_TOOL_NO_RESOURCE = 8,
};

/* Linux has renamed the data that follows. */
#define MCIA_HEADER_SIZE        16

#define MTCAP_CHIP_SENSORS      DEVX_FIELD(0x38, 8)

#define MGIR_DEVICE_ID          DEVX_FIELD(0x10, 16)
#define MGIR_PORTS              DEVX_FIELD(0x28, 8)
#define MGIR_CHIP_ID            DEVX_FIELD(0x50, 16)
#define MGIR_MAC_OFFSET         0x12
#define MGIR_PSID_OFFSET        0x30
#define MGIR_MAJOR              DEVX_FIELD(0x220, 32)
#define MGIR_MINOR              DEVX_FIELD(0x240, 32)
#define MGIR_SUBMINOR           DEVX_FIELD(0x260, 32)
#define MGIR_SIZE               0x80

#define MQIS_TYPE               DEVX_FIELD(0x18, 8)
#define MQIS_LENGTH             DEVX_FIELD(0x30, 16)
#define MQIS_READ_OFFSET        DEVX_FIELD(0x40, 16)
#define MQIS_READ_LENGTH        DEVX_FIELD(0x50, 16)
#define MQIS_HEADER_SIZE        16

#define MNVQC_RECORD            DEVX_FIELD(0, 32)
#define MNVQC_CAN_WRITE         DEVX_FIELD(0x3e, 1)
#define MNVQC_CAN_READ          DEVX_FIELD(0x3f, 1)
#define MNVQC_SIZE              8

#define MNVGC_HAS_CURRENT       DEVX_FIELD(0x1e, 1)
#define MNVGC_HAS_DEFAULTS      DEVX_FIELD(0x1f, 1)

#define MNVDA_DEFAULT           DEVX_FIELD(8, 1)
#define MNVDA_CURRENT           DEVX_FIELD(9, 1)
#define MNVDA_RECORD            DEVX_FIELD(0x20, 32)
#define MNVDA_HEADER_SIZE       12

#endif
