/*
 * InfiniBand's addresses and management datagrams (MADs)
 *
 * A subnet manager (SM) sets the subnet up with subnet management packets
 * (SMPs), which are the MADs that go to QP 0.  Everything here is big-endian.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_IB_H
#define VCX_IB_H

#include "hw/rdma/vcx-ifc.h"
#include "hw/rdma/vcx-roce.h"

/* A local identifier (LID) is a port's address within its subnet. */
#define IB_FIRST_MULTICAST_LID  0xc000
#define IB_PERMISSIVE_LID       0xffff
#define IB_DEFAULT_PREFIX       0xfe80000000000000ull
#define IB_SMI_QPN              0
#define IB_GSI_QKEY             0x80010000u
#define IB_PKEY_FULL_MEMBER     0x8000
/* The virtual lane of SMPs. */
#define IB_MANAGEMENT_LANE      15

#define IB_MAD_SIZE             256
#define IB_MAD_VERSION          1
#define IB_SMP_DATA_SIZE        64
#define IB_MAX_HOPS             63

typedef struct QEMU_PACKED IbMad {
    uint8_t base_version;
    uint8_t class;
    uint8_t class_version;
    uint8_t method;
    uint16_t status;
    /* These two, the LIDs and the paths are for directed routes. */
    uint8_t hop_pointer;
    uint8_t hop_count;
    uint64_t transaction;
    uint16_t attribute;
    uint16_t reserved0;
    uint32_t modifier;
    uint64_t management_key;
    uint16_t source_lid;
    uint16_t target_lid;
    uint8_t reserved1[28];
    uint8_t data[IB_SMP_DATA_SIZE];
    uint8_t initial_path[IB_MAX_HOPS + 1];
    uint8_t return_path[IB_MAX_HOPS + 1];
} IbMad;
QEMU_BUILD_BUG_ON(sizeof(IbMad) != IB_MAD_SIZE);

enum {
    IB_CLASS_LID_ROUTED = 0x01,
    IB_CLASS_PERFORMANCE = 0x04,
    IB_CLASS_DIRECTED = 0x81,
};

enum {
    IB_METHOD_GET = 0x01,
    IB_METHOD_SET = 0x02,
    IB_METHOD_TRAP = 0x05,
    IB_METHOD_GET_RESPONSE = 0x81,
};

typedef enum IbStatus {
    IB_STATUS_OK = 0x00,
    IB_STATUS_BAD_VERSION = 0x04,
    IB_STATUS_BAD_METHOD = 0x08,
    IB_STATUS_BAD_ATTRIBUTE = 0x0c,
    IB_STATUS_BAD_VALUE = 0x1c,
    /* Added on the way back along a directed route. */
    IB_STATUS_RETURNING = 0x8000,
} IbStatus;

enum {
    IB_ATTR_NOTICE = 0x02,
    IB_ATTR_NODE_DESCRIPTION = 0x10,
    IB_ATTR_NODE_INFO = 0x11,
    IB_ATTR_SWITCH_INFO = 0x12,
    IB_ATTR_GUID_INFO = 0x14,
    IB_ATTR_PORT_INFO = 0x15,
    IB_ATTR_PKEY_TABLE = 0x16,
    IB_ATTR_LANE_MAP = 0x17,
    IB_ATTR_LANE_ARBITRATION = 0x18,
    IB_ATTR_LINEAR_TABLE = 0x19,
    IB_ATTR_MULTICAST_TABLE = 0x1b,
    IB_ATTR_VENDOR_PORT_INFO = 0xff90,
};

/* Those of the performance class. */
enum {
    IB_ATTR_CLASS_INFO = 0x01,
    IB_ATTR_COUNTERS = 0x12,
    IB_ATTR_WIDE_COUNTERS = 0x1d,
};

/* The parts of attribute modifiers. */
FIELD(IB_MODIFIER, PORT, 0, 8)
FIELD(IB_MODIFIER, PKEY_BLOCK, 0, 16)
FIELD(IB_MODIFIER, PKEY_PORT, 16, 16)
FIELD(IB_MODIFIER, ARBITRATION_BLOCK, 16, 16)
FIELD(IB_MODIFIER, MULTICAST_BLOCK, 0, 9)
FIELD(IB_MODIFIER, MULTICAST_POSITION, 28, 4)

/*
 * The attributes, with a byte for each bit as in mlx5_ifc.h, so that IFC_GET()
 * and IFC_SET() work on them.
 */

struct mlx5_ifc_ib_node_bits {
    uint8_t base_version[8];
    uint8_t class_version[8];
    uint8_t type[8];
    uint8_t ports[8];
    uint8_t system_guid[64];
    uint8_t guid[64];
    uint8_t port_guid[64];
    uint8_t pkeys[16];
    uint8_t device_id[16];
    uint8_t revision[32];
    uint8_t arrival_port[8];
    uint8_t vendor_id[24];
};

enum {
    IB_NODE_ADAPTER = 1,
    IB_NODE_SWITCH = 2,
};

struct mlx5_ifc_ib_port_bits {
    uint8_t management_key[64];
    uint8_t prefix[64];
    uint8_t lid[16];
    uint8_t sm_lid[16];
    uint8_t capabilities[32];
    uint8_t diagnosis[16];
    uint8_t key_lease[16];
    uint8_t arrival_port[8];
    uint8_t widths_enabled[8];
    uint8_t widths_supported[8];
    uint8_t width[8];
    uint8_t speeds_supported[4];
    uint8_t state[4];
    uint8_t physical_state[4];
    uint8_t state_when_down[4];
    uint8_t key_protection[2];
    uint8_t reserved0[3];
    uint8_t lmc[3];             /* how many low bits of the LID are free */
    uint8_t speed[4];
    uint8_t speeds_enabled[4];
    uint8_t mtu[4];
    uint8_t sm_level[4];
    uint8_t lanes_supported[4];
    uint8_t init_type[4];
    uint8_t high_limit[8];
    uint8_t high_arbitration_size[8];
    uint8_t low_arbitration_size[8];
    uint8_t init_type_reply[4];
    uint8_t largest_mtu[4];
    uint8_t stall_count[3];
    uint8_t queue_life[5];
    uint8_t lanes[4];
    uint8_t filters[4];
    uint8_t bad_management_keys[16];
    uint8_t bad_pkeys[16];
    uint8_t bad_qkeys[16];
    uint8_t guids[8];
    uint8_t reregister[1];
    uint8_t reserved1[2];
    uint8_t subnet_timeout[5];
    uint8_t reserved2[3];
    uint8_t response_time[5];
    uint8_t error_thresholds[8];
    uint8_t reserved3[64];
    uint8_t fast_speed[4];
    uint8_t fast_speeds_supported[4];
    uint8_t reserved4[3];
    uint8_t fast_speeds_enabled[5];
};
QEMU_BUILD_BUG_ON(IFC_SIZE(ib_port) != IB_SMP_DATA_SIZE);

typedef enum IbPortState {
    IB_PORT_DOWN = 1,
    IB_PORT_INIT,
    IB_PORT_ARMED,
    IB_PORT_ACTIVE,
} IbPortState;

enum {
    IB_PHYSICAL_POLLING = 2,
    IB_PHYSICAL_DISABLED = 3,
    IB_PHYSICAL_UP = 5,
};

enum {
    IB_CAN_MANAGE_SUBNET = 1 << 1,
    IB_CAN_TRAP = 1 << 3,
    IB_CAN_MAP_LANES = 1 << 6,
    IB_CAN_REFUSE_MANAGER = 1 << 10,
    IB_CAN_NAME_SYSTEM = 1 << 11,
    IB_CAN_GO_FAST = 1 << 14,
    /* Connection, SNMP, device, vendors' and boot management. */
    IB_CAN_SERVE_CLASSES = 1 << 16 | 1 << 17 | 1 << 19 | 1 << 20 | 1 << 23,
    IB_CAN_REPORT_CAPABILITIES = 1 << 22,
    IB_CAN_REREGISTER = 1 << 25,
    IB_CAN_REPORT_CHANGES = 1 << 26,
};

struct mlx5_ifc_ib_switch_bits {
    uint8_t linear_size[16];
    uint8_t random_size[16];
    uint8_t multicast_size[16];
    uint8_t linear_top[16];
    uint8_t default_ports[24];
    uint8_t life_time[5];
    uint8_t port_changed[1];
    uint8_t reserved0[66];
};

struct mlx5_ifc_ib_notice_bits {
    uint8_t is_generic[1];
    uint8_t severity[7];
    uint8_t node_type[24];
    uint8_t trap[16];
    uint8_t issuer_lid[16];
    uint8_t reserved0[16];
    /* The rest depends on the trap. */
    uint8_t switch_lid[16];
    uint8_t port_lid[16];
    uint8_t reserved1[15];
    uint8_t has_other_changes[1];
    uint8_t capabilities[32];
    uint8_t reserved2[15];
    uint8_t new_description[1];
    uint8_t reserved3[16];
};

enum {
    IB_SEVERITY_URGENT = 1,
    IB_SEVERITY_INFORMATIONAL = 4,
};

enum {
    IB_TRAP_LINK_CHANGED = 128,
    IB_TRAP_PORT_CHANGED = 144,
};

struct mlx5_ifc_ib_class_bits {
    uint8_t base_version[8];
    uint8_t class_version[8];
    uint8_t reserved0[6];
    uint8_t has_wide_counters[1];
    uint8_t reserved1[36];
    uint8_t response_time[5];
};

struct mlx5_ifc_ib_counters_bits {
    uint8_t reserved0[8];
    uint8_t port[8];
    uint8_t select[16];
    uint8_t reserved1[24];
    uint8_t link_downs[8];
    uint8_t receive_errors[16];
    uint8_t reserved2[16];
    uint8_t relay_errors[16];
    uint8_t discards[16];
    uint8_t reserved3[64];
    uint8_t sent_words[32];
    uint8_t received_words[32];
    uint8_t sent_packets[32];
    uint8_t received_packets[32];
};

struct mlx5_ifc_ib_wide_counters_bits {
    uint8_t reserved0[8];
    uint8_t port[8];
    uint8_t select[16];
    uint8_t reserved1[32];
    uint8_t sent_words[64];
    uint8_t received_words[64];
    uint8_t sent_packets[64];
    uint8_t received_packets[64];
    uint8_t sent_unicast[64];
    uint8_t received_unicast[64];
    uint8_t sent_multicast[64];
    uint8_t received_multicast[64];
};

/*
 * A netdev carries Ethernet, so vcx sends a packet as RoCE v1 does, which
 * Wireshark can decode.  This header takes the place of the Ethernet header and
 * has the fields of the local route header.  The frame always has a GRH, and
 * @next_header says whether the packet does.
 */
typedef struct QEMU_PACKED IbFrameHeader {
    uint16_t target_tag;
    uint8_t lane_level;
    uint8_t next_header;
    uint16_t target_lid;
    uint16_t source_tag;
    uint16_t reserved;
    uint16_t source_lid;
    uint16_t ethertype;
} IbFrameHeader;

/* They make locally administered MAC addresses, whose second byte is an "I". */
#define IB_FRAME_TAG            0x0249
#define IB_FRAME_MULTICAST_TAG  0x0349

FIELD(IB_FRAME, LEVEL, 0, 4)
FIELD(IB_FRAME, LANE, 4, 4)

enum {
    IB_NEXT_BTH = 2,
    IB_NEXT_GRH = 3,
};

/*
 * A netdev does not say whether anything is at its other end, so the ends greet
 * each other.  Each picks a new epoch whenever it restarts the link.
 */
typedef struct QEMU_PACKED IbGreeting {
    uint8_t target[6];
    uint8_t source[6];
    uint16_t ethertype;
    uint32_t epoch;             /* 0 to say that the link is down */
    uint32_t echo;              /* the other end's, or 0 if unknown */
    uint8_t state;              /* IbPortState */
    uint8_t padding[37];
} IbGreeting;

#define IB_GREETING_TARGET      "\x02IBv1"
/* IEEE 802 sets this one aside for experiments. */
#define IB_GREETING_ETHERTYPE   0x88b5

#endif
