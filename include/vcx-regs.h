/*
 * ConnectX registers, command queue and events
 *
 * Everything here is big-endian.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_REGS_H
#define VCX_REGS_H

#include "hw/rdma/vcx-compat.h"

#define VCX_PCI_VENDOR_ID       0x15b3
#define VCX_PCI_DEVICE_ID       0x1017
/* Mellanox's number at the IEEE. */
#define VCX_VENDOR_OUI          0x0002c9

/* The unit of page lists and of UARs. */
#define VCX_PAGE_SHIFT          12
#define VCX_PAGE_SIZE           (1 << VCX_PAGE_SHIFT)

/* The initialization segment, at the start of BAR 0. */
REG32(VCX_FW_REV, 0x0000)
    FIELD(VCX_FW_REV, MAJOR, 0, 16)
    FIELD(VCX_FW_REV, MINOR, 16, 16)
REG32(VCX_CMDIF_REV, 0x0004)
    FIELD(VCX_CMDIF_REV, FW_SUBMINOR, 0, 16)
    FIELD(VCX_CMDIF_REV, REV, 16, 16)
REG32(VCX_CMDQ_HIGH, 0x0010)
REG32(VCX_CMDQ_LOW, 0x0014)
    FIELD(VCX_CMDQ_LOW, LOG_STRIDE, 0, 4)
    FIELD(VCX_CMDQ_LOW, LOG_SIZE, 4, 4)
    FIELD(VCX_CMDQ_LOW, INTERFACE, 8, 3)
    FIELD(VCX_CMDQ_LOW, PAGE, 12, 20)
REG32(VCX_CMD_DOORBELL, 0x0018)
REG32(VCX_INITIALIZING, 0x01fc)
    FIELD(VCX_INITIALIZING, SW_RESET, 30, 1)
    FIELD(VCX_INITIALIZING, BUSY, 31, 1)
REG32(VCX_HEALTH_FW_VER, 0x0230)
REG32(VCX_HEALTH_SYNDROME, 0x023c)
    FIELD(VCX_HEALTH_SYNDROME, CODE, 16, 8)
REG32(VCX_CMD_TIMEOUT, 0x0ff8)
    FIELD(VCX_CMD_TIMEOUT, MILLISECONDS, 0, 20)
REG32(VCX_CMDQ_INIT_TIMEOUT, 0x0ffc)
REG32(VCX_TIMER_HIGH, 0x1000)
REG32(VCX_TIMER_LOW, 0x1004)
REG32(VCX_HEALTH_COUNTER, 0x1010)
    FIELD(VCX_HEALTH_COUNTER, COUNT, 0, 24)
REG32(VCX_REAL_TIME_HIGH, 0x1040)
REG32(VCX_REAL_TIME_LOW, 0x1044)

#define VCX_INIT_SEGMENT_SIZE   0x2010
#define VCX_CMDIF_REVISION      5

/* Values of VCX_CMDQ_LOW.INTERFACE. */
enum {
    VCX_INTERFACE_FULL = 0,
    VCX_INTERFACE_DISABLED = 1,
    VCX_INTERFACE_SW_RESET = 7,
};

/* A user access region (UAR) is a page of BAR 0 with these doorbells. */
REG32(VCX_UAR_CQ_ARM, 0x20)
    FIELD(VCX_UAR_CQ_ARM, CONSUMER, 0, 24)
    FIELD(VCX_UAR_CQ_ARM, SOLICITED, 24, 1)
    FIELD(VCX_UAR_CQ_ARM, SEQUENCE, 28, 2)
REG32(VCX_UAR_CQ_NUMBER, 0x24)
    FIELD(VCX_UAR_CQ_NUMBER, CQN, 0, 24)
REG32(VCX_UAR_EQ_ARM, 0x40)
REG32(VCX_UAR_EQ_UPDATE, 0x48)
    FIELD(VCX_UAR_EQ, CONSUMER, 0, 24)
    FIELD(VCX_UAR_EQ, EQN, 24, 8)
/* For a QP without a doorbell record: the first two words of its last WQE. */
REG32(VCX_UAR_LAST_WQE, 0x600)
    FIELD(VCX_UAR_LAST_WQE, COUNTER, 8, 16)
REG32(VCX_UAR_LAST_WQE_QPN, 0x604)
REG32(VCX_UAR_SEND, 0x800)

/* Send doorbells repeat from VCX_UAR_SEND to the end of the page. */
#define VCX_LOG_BF_REG_SIZE     9
#define VCX_UAR_SEND_STRIDE     (1 << (VCX_LOG_BF_REG_SIZE - 1))

#define VCX_LOG_CMD_SLOTS       5
#define VCX_CMD_SLOTS           (1 << VCX_LOG_CMD_SLOTS)
#define VCX_CMD_TYPE_PCIE       7
#define VCX_CMD_HEADER_SIZE     8
#define VCX_CMD_INLINE_SIZE     16

typedef struct QEMU_PACKED VcxCmdDescriptor {
    uint8_t type;
    uint8_t reserved0[3];
    uint32_t in_length;
    uint64_t in_mailbox;
    uint8_t in[VCX_CMD_INLINE_SIZE];
    uint8_t out[VCX_CMD_INLINE_SIZE];
    uint64_t out_mailbox;
    uint32_t out_length;
    uint8_t token;
    uint8_t signature;
    uint8_t reserved1;
    uint8_t status_own;
} VcxCmdDescriptor;
QEMU_BUILD_BUG_ON(sizeof(VcxCmdDescriptor) != 64);

FIELD(VCX_CMD_STATUS_OWN, DEVICE_OWNS, 0, 1)
FIELD(VCX_CMD_STATUS_OWN, DELIVERY, 1, 7)

typedef struct QEMU_PACKED VcxMailbox {
    uint8_t data[512];
    uint8_t reserved0[48];
    uint64_t next;
    uint32_t block_number;
    uint8_t reserved1;
    uint8_t token;
    uint8_t signatures[2];
} VcxMailbox;
QEMU_BUILD_BUG_ON(sizeof(VcxMailbox) != 576);

#define VCX_MAILBOX_ALIGN       1024

/* Whether a command got through to the firmware. */
typedef enum VcxDelivery {
    VCX_DELIVERY_OK = 0x00,
    VCX_DELIVERY_BAD_TOKEN = 0x02,
    VCX_DELIVERY_BAD_BLOCK_NUMBER = 0x03,
    VCX_DELIVERY_BAD_OUT_POINTER = 0x04,
    VCX_DELIVERY_BAD_IN_POINTER = 0x05,
    VCX_DELIVERY_BAD_IN_LENGTH = 0x07,
    VCX_DELIVERY_BAD_OUT_LENGTH = 0x08,
    VCX_DELIVERY_BAD_TYPE = 0x10,
} VcxDelivery;

/* The status with which the firmware answers a command. */
typedef enum VcxStatus {
    VCX_STATUS_OK = 0x00,
    VCX_STATUS_INTERNAL_ERROR = 0x01,
    VCX_STATUS_BAD_OPCODE = 0x02,
    VCX_STATUS_BAD_PARAMETER = 0x03,
    VCX_STATUS_BAD_SYSTEM_STATE = 0x04,
    VCX_STATUS_BAD_RESOURCE = 0x05,
    VCX_STATUS_RESOURCE_BUSY = 0x06,
    VCX_STATUS_LIMIT_EXCEEDED = 0x08,
    VCX_STATUS_BAD_RESOURCE_STATE = 0x09,
    VCX_STATUS_BAD_INDEX = 0x0a,
    VCX_STATUS_NO_RESOURCES = 0x0f,
    VCX_STATUS_BAD_QP_STATE = 0x10,
    VCX_STATUS_BAD_CQ_SIZE = 0x40,
    VCX_STATUS_BAD_INPUT_LENGTH = 0x50,
    VCX_STATUS_BAD_OUTPUT_LENGTH = 0x51,
} VcxStatus;

/* Which check refused a command.  Assumed, unless survey/facts.toml has it. */
enum {
    VCX_REFUSAL_NO_QPS = 0x19c6d6,
    VCX_REFUSAL_NO_KEY_INDEXES = 0x59c8a4,
    VCX_REFUSAL_PD_IN_USE = 0xef0c8a,
    VCX_REFUSAL_CQ_IN_USE = 0x1870ad,
    VCX_REFUSAL_QP_SERVICE = 0x48b5c0,
    VCX_REFUSAL_QP_PORT = 0x177405,
};

/* The op_mod of QUERY_HCA_CAP and SET_HCA_CAP. */
FIELD(VCX_CAP_OP_MOD, CURRENT, 0, 1)
FIELD(VCX_CAP_OP_MOD, PAGE, 1, 15)

enum {
    VCX_CAP_GENERAL = 0,
    VCX_CAP_ETHERNET = 1,
    VCX_CAP_PAGING = 2,
    VCX_CAP_ATOMIC = 3,
    VCX_CAP_ROCE = 4,
    VCX_CAP_FLOW_TABLE = 7,
    VCX_CAP_ESWITCH_TABLE = 8,
    VCX_CAP_ESWITCH = 9,
    VCX_CAP_QOS = 0xc,
    VCX_CAP_DEVICE_MEMORY = 0xf,
    VCX_CAP_GENERAL_2 = 0x20,
};

/* Registers that ACCESS_REG reaches. */
enum {
    VCX_REG_QPTS = 0x4002,
    VCX_REG_QETCR = 0x4005,
    VCX_REG_QTCT = 0x400a,
    VCX_REG_QPDPM = 0x4013,
    VCX_REG_QCAM = 0x4019,
    VCX_REG_PCAP = 0x5001,
    VCX_REG_PMLP = 0x5002,
    VCX_REG_PMTU = 0x5003,
    VCX_REG_PTYS = 0x5004,
    VCX_REG_PAOS = 0x5006,
    VCX_REG_PFCC = 0x5007,
    VCX_REG_PPCNT = 0x5008,
    VCX_REG_PVLC = 0x500f,
    VCX_REG_PPLM = 0x5023,
    VCX_REG_PDDR = 0x5031,
    VCX_REG_PCAM = 0x507f,
    VCX_REG_NODE_DESC = 0x6001,
    VCX_REG_HOST_ENDIANNESS = 0x7004,
    VCX_REG_MTCAP = 0x9009,
    VCX_REG_MTMP = 0x900a,
    VCX_REG_MCIA = 0x9014,
    VCX_REG_MGIR = 0x9020,
    VCX_REG_MNVDA = 0x9024,
    VCX_REG_MNVQC = 0x9030,
    VCX_REG_MNVIA = 0x9033,
    VCX_REG_MNVGC = 0x9034,
    VCX_REG_MTUTC = 0x9055,
    VCX_REG_MCQS = 0x9060,
    VCX_REG_MCQI = 0x9061,
    VCX_REG_MCC = 0x9062,
    VCX_REG_MCDA = 0x9063,
    VCX_REG_MQIS = 0x9064,
    VCX_REG_MCAM = 0x907f,
    VCX_REG_DTOR = 0xc00e,
};

/* As an index, asks for all of a vport's GIDs or P_Keys. */
#define VCX_WHOLE_TABLE 0xffff

/* Groups of counters in PPCNT. */
enum {
    VCX_PPCNT_IEEE_802_3 = 0x00,
    VCX_PPCNT_RFC_2819 = 0x02,
    VCX_PPCNT_EXTENDED = 0x05,
    VCX_PPCNT_PRIORITY = 0x10,
    VCX_PPCNT_INFINIBAND = 0x20,
};

enum {
    VCX_PAOS_UP = 1,
    VCX_PAOS_DOWN = 2,
};

/* Values of roce_addr_layout.roce_version and .roce_l3_type. */
enum {
    VCX_ROCE_VERSION_1 = 0,
    VCX_ROCE_VERSION_2 = 2,
    VCX_ROCE_L3_IPV4 = 0,
    VCX_ROCE_L3_IPV6 = 1,
};

/* Bits of a QP transition's opt_param_mask. */
enum {
    VCX_QP_OPT_RRE = 1 << 1,
    VCX_QP_OPT_RAE = 1 << 2,
    VCX_QP_OPT_RWE = 1 << 3,
    VCX_QP_OPT_PKEY_INDEX = 1 << 4,
    VCX_QP_OPT_Q_KEY = 1 << 5,
    VCX_QP_OPT_RNR_TIMEOUT = 1 << 6,
    VCX_QP_OPT_PM_STATE = 1 << 10,
    VCX_QP_OPT_DRAIN_ON_MISMATCH = 1 << 11,
    VCX_QP_OPT_AFFINITY = 1 << 15,
    VCX_QP_OPT_PORT = 1 << 16,
    VCX_QP_OPT_COUNTER_SET = 1 << 25,
};

/* Values of qpc.state and qpc.st that mlx5_ifc.h lacks. */
#define VCX_QPC_STATE_DRAINED   5
#define VCX_QPC_ST_DCT          6

/* Values of qpc.rq_type. */
enum {
    VCX_RQ_TYPE_OWN = 0,
    VCX_RQ_TYPE_SRQ = 1,
    VCX_RQ_TYPE_NONE = 3,
};

typedef struct QEMU_PACKED VcxEqe {
    uint8_t reserved0;
    uint8_t type;               /* MLX5_EVENT_TYPE_CODING_* */
    uint8_t reserved1;
    uint8_t subtype;
    uint8_t reserved2[28];
    union {
        uint32_t command_slots;
        struct QEMU_PACKED {
            uint8_t reserved[8];
            uint8_t number;     /* in the high nibble */
        } port;
        struct QEMU_PACKED {
            uint16_t reserved;
            uint16_t number;
        } vport;
        struct QEMU_PACKED {
            uint32_t function;
            int32_t count;      /* negative to give them back */
        } pages;
        struct QEMU_PACKED {
            uint32_t cqn;
            uint8_t reserved[7];
            uint8_t syndrome;
        } cq_error;
        struct QEMU_PACKED {
            uint8_t reserved0[20];
            uint8_t type;       /* VCX_EVENT_QUEUE_* */
            uint8_t reserved1[3];
            uint32_t number;    /* of a CQ, QP or SRQ */
        } queue;
        struct QEMU_PACKED {
            uint32_t bytes_committed;
            uint16_t reserved0;
            uint16_t counter;
            uint16_t reserved1;
            uint16_t packet_length;
            uint32_t token;
            uint8_t reserved2[8];
            uint32_t type_queue;
        } wqe_fault;
        struct QEMU_PACKED {
            uint32_t bytes_committed;
            uint32_t key;
            uint16_t reserved;
            uint16_t packet_length;
            uint32_t length;
            uint64_t address;
            uint32_t type_token;
        } rdma_fault;
        struct QEMU_PACKED {
            uint8_t flags;
            uint8_t reserved;
            uint16_t pages_after;
            uint16_t pages_before;
            uint16_t token_high;
            uint32_t token;
            uint32_t length;    /* in whole pages */
            uint32_t key;
            uint64_t address;
        } memory_fault;
    };
    uint8_t reserved3[3];
    uint8_t owner;
} VcxEqe;
QEMU_BUILD_BUG_ON(sizeof(VcxEqe) != 64);

enum {
    VCX_EVENT_QUEUE_QP = 0,
    VCX_EVENT_QUEUE_RECEIVE = 1,
};

#define VCX_EVENT_PAGE_FAULT    0x0c
#define VCX_EVENT_VPORT_CHANGE  0x0d

/* A page fault's subtype says what its event names. */
enum {
    VCX_PAGE_FAULT_WQE = 0,
    VCX_PAGE_FAULT_RDMA = 1,
    VCX_PAGE_FAULT_MEMORY = 2,
};

/* In memory_fault.flags: no other event has this token, so answer now. */
#define VCX_MEMORY_FAULT_LAST   0x80

/* The last word of the first two: a type, and a queue's number or a token. */
FIELD(VCX_PAGE_FAULT, TYPE, 24, 3)

typedef enum VcxPageFaultType {
    VCX_PAGE_FAULT_SRQ = 0,
    VCX_PAGE_FAULT_GATHER = 1,
    VCX_PAGE_FAULT_RECEIVE = 2,
    VCX_PAGE_FAULT_RESPONSE = 3,
    VCX_PAGE_FAULT_REMOTE_READ = 4,
    VCX_PAGE_FAULT_REMOTE_WRITE = 6,
} VcxPageFaultType;

typedef enum VcxPortEvent {
    VCX_PORT_EVENT_DOWN = 1,
    VCX_PORT_EVENT_ACTIVE = 4,
    /* The rest are InfiniBand's. */
    VCX_PORT_EVENT_INIT = 5,
    VCX_PORT_EVENT_LID = 6,
    VCX_PORT_EVENT_PKEY = 7,
    VCX_PORT_EVENT_GUID = 8,
    VCX_PORT_EVENT_REREGISTER = 9,
} VcxPortEvent;

enum {
    VCX_CQ_ERROR_OVERRUN = 1,
    VCX_CQ_ERROR_ACCESS = 2,
};

#endif
