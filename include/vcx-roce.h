/*
 * The wire format of RDMA over Converged Ethernet (RoCE)
 *
 * A packet has a base transport header (BTH), extension headers that depend on
 * its opcode, a payload and an invariant CRC (ICRC).
 *
 * Everything here is big-endian, except for the ICRC.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_H
#define VCX_ROCE_H

#include "hw/rdma/vcx-compat.h"

#define ROCE_UDP_PORT           4791
#define ROCE_MIN_SOURCE_PORT    0xc000
#define ROCE_DEFAULT_PKEY       0xffff
#define ROCE_PKEY_BASE          0x7fff
#define ROCE_GSI_QPN            1
#define ROCE_MULTICAST_QPN      0xffffff
#define ROCE_MIN_MTU            256
#define ROCE_MAX_PAYLOAD        4096
#define ROCE_ICRC_SIZE          4
#define ROCE_GRH_SIZE           40
#define ROCE_PSN_BITS           24

/* Version 1 has a GRH, laid out as an IPv6 header, in place of IP and UDP. */
#define ROCE_V1_ETHERTYPE       0x8915
#define ROCE_V1_NEXT_HEADER     0x1b

FIELD(ROCE_GRH, FLOW_LABEL, 0, 20)
FIELD(ROCE_GRH, TRAFFIC_CLASS, 20, 8)
FIELD(ROCE_GRH, VERSION, 28, 4)

/* A Q_Key with this bit stands for the sending QP's own. */
#define ROCE_QKEY_CONTROLLED    0x80000000u

FIELD(ROCE_OPCODE, OPERATION, 0, 5)
FIELD(ROCE_OPCODE, SERVICE, 5, 3)

typedef enum RoceService {
    ROCE_RC = 0,
    ROCE_UC = 1,
    ROCE_UD = 3,
    /* Has only the congestion notification packet, which no QP receives. */
    ROCE_CNP = 4,
    ROCE_XRC = 5,
    /* Our own format for DC, in the opcodes that are left to manufacturers. */
    ROCE_DC = 6,
} RoceService;

typedef enum RoceOperation {
    ROCE_SEND_FIRST,
    ROCE_SEND_MIDDLE,
    ROCE_SEND_LAST,
    ROCE_SEND_LAST_IMMEDIATE,
    ROCE_SEND_ONLY,
    ROCE_SEND_ONLY_IMMEDIATE,
    ROCE_WRITE_FIRST,
    ROCE_WRITE_MIDDLE,
    ROCE_WRITE_LAST,
    ROCE_WRITE_LAST_IMMEDIATE,
    ROCE_WRITE_ONLY,
    ROCE_WRITE_ONLY_IMMEDIATE,
    ROCE_READ_REQUEST,
    ROCE_READ_RESPONSE_FIRST,
    ROCE_READ_RESPONSE_MIDDLE,
    ROCE_READ_RESPONSE_LAST,
    ROCE_READ_RESPONSE_ONLY,
    ROCE_ACKNOWLEDGE,
    ROCE_ATOMIC_ACKNOWLEDGE,
    ROCE_COMPARE_SWAP,
    ROCE_FETCH_ADD,
    ROCE_SEND_LAST_INVALIDATE = 0x16,
    ROCE_SEND_ONLY_INVALIDATE,
    /* Our own too, in opcodes that are reserved. */
    ROCE_MASKED_COMPARE_SWAP = 0x1a,
    ROCE_MASKED_FETCH_ADD,
} RoceOperation;

#define ROCE_CNP_OPCODE         0x81
/* The ECN bits of a packet that a congested switch has marked. */
#define ROCE_ECN_CONGESTED      3

typedef struct QEMU_PACKED RoceBth {
    uint8_t opcode;
    uint8_t flags;
    uint16_t pkey;
    uint32_t qpn;               /* under a byte of congestion marks */
    uint32_t psn;
} RoceBth;

FIELD(ROCE_BTH_FLAGS, VERSION, 0, 4)
FIELD(ROCE_BTH_FLAGS, PAD, 4, 2)
FIELD(ROCE_BTH_FLAGS, MIGRATED, 6, 1)
FIELD(ROCE_BTH_FLAGS, SOLICITED, 7, 1)
FIELD(ROCE_BTH_QPN, BECN, 30, 1)
FIELD(ROCE_BTH_PSN, PSN, 0, 24)
FIELD(ROCE_BTH_PSN, ACK_REQUEST, 31, 1)

/* The width of the number by which a DC packet names its connection. */
#define ROCE_DC_CONNECTION_BITS 40

/* An AETH is a syndrome byte and a 24-bit message sequence number. */
FIELD(ROCE_AETH, VALUE, 0, 5)
FIELD(ROCE_AETH, KIND, 5, 3)

enum {
    ROCE_AETH_KIND_ACK = 0,
    ROCE_AETH_KIND_RNR = 1,
    ROCE_AETH_KIND_NAK = 3,
};

enum {
    ROCE_AETH_ACK = 0x1f,       /* with no limit on credits */
    ROCE_AETH_RNR = 0x20,       /* plus a timer code */
    ROCE_AETH_NAK_SEQUENCE = 0x60,
    ROCE_AETH_NAK_INVALID = 0x61,
    ROCE_AETH_NAK_ACCESS = 0x62,
    ROCE_AETH_NAK_OPERATION = 0x63,
};

#endif
