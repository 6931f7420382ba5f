/*
 * Firmware fields and values that Linux's mlx5_ifc.h lacks
 *
 * Programs send them through DEVX, the interface by which a process passes its
 * own commands to the firmware.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DEVX_H
#define VCX_DEVX_H

#include "hw/rdma/vcx-ifc.h"

/* @offset and @width count bits, as the header's layouts do. */
#define DEVX_FIELD(offset, width) ((IfcField) { offset, width })

/* In cmd_hca_cap, cmd_hca_cap_2, device_mem_cap and qos_cap. */
#define CAP_LOG_MAX_MEMCPY          DEVX_FIELD(0x6b, 5)
#define CAP_SIG_CRC32C              DEVX_FIELD(0x148, 1)
#define CAP_RTS2RTS_UDP_PORT        DEVX_FIELD(0x151, 1)
#define CAP_SIG_ERROR_DOMAIN        DEVX_FIELD(0x480, 1)
#define CAP_MEMCPY                  DEVX_FIELD(0x748, 1)
#define CAP_2_NO_SEND_RECORD        DEVX_FIELD(0x2e1, 1)
#define CAP_MEMIC_INCREMENT_SIZES   DEVX_FIELD(0x20, 8)
#define CAP_MEMIC_TEST_SET_SIZES    DEVX_FIELD(0x30, 8)
#define CAP_METER_REGISTERS         DEVX_FIELD(0x18, 8)

/* In qpc and cqc. */
#define QPC_SEND_RECORD_MODE        DEVX_FIELD(0x80, 2)
#define QPC_RECORD_UMEM             DEVX_FIELD(0x720, 32)
#define CQC_RECORD_UMEM             DEVX_FIELD(0x20, 32)

enum {
    VCX_SEND_RECORD_USED = 0,
    VCX_SEND_RECORD_UNUSED = 1,
};

/* In create_cq_in and modify_cq_in, and in create_mkey_in. */
#define CQ_IN_UMEM_OFFSET           DEVX_FIELD(0x280, 64)
#define CQ_IN_UMEM                  DEVX_FIELD(0x2c0, 32)
#define MKEY_IN_UMEM                DEVX_FIELD(0x320, 32)
#define MKEY_IN_UMEM_OFFSET         DEVX_FIELD(0x340, 64)

/* In the input of a QP's transition, which may end with an extension. */
#define QP_IN_HAS_EXTENSION         DEVX_FIELD(0x40, 1)
#define QP_IN_SECOND_MASK           DEVX_FIELD(0x840, 64)
#define QP_IN_MEMCPY                DEVX_FIELD(0x882, 1)
#define QP_IN_STREAM                DEVX_FIELD(0x890, 16)
#define VCX_EXTENDED_QP_IN_SIZE     (0xe80 / 8)

/* Bits of QP_IN_SECOND_MASK. */
enum {
    VCX_QP_OPT_2_RESET_STREAM = 1 << 0,
    VCX_QP_OPT_2_UDP_PORT = 1 << 2,
    VCX_QP_OPT_2_MEMCPY = 1 << 3,
};

/* Types of general object, and what follows the header for the second. */
enum {
    VCX_OBJECT_RESERVED_QPN = 0x2c,
    VCX_OBJECT_AH_MAPPING = 0x3a,
};

#define AH_MAPPING_IN_QPN           DEVX_FIELD(0xe0, 32)
#define VCX_AH_MAPPING_IN_SIZE      (0x280 / 8)

#define mlx5_ifc_general_in_bits mlx5_ifc_general_obj_in_cmd_hdr_bits
#define mlx5_ifc_general_out_bits mlx5_ifc_general_obj_out_cmd_hdr_bits

#endif
