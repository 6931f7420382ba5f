/*
 * ConnectX work queue entries (WQEs), completion queue entries (CQEs) and the
 * entries of a memory key's translation table
 *
 * Everything here is big-endian.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_WQE_H
#define VCX_WQE_H

#include "hw/rdma/vcx-compat.h"

#define VCX_LOG_OCTOWORD        4
#define VCX_OCTOWORD            (1 << VCX_LOG_OCTOWORD)
#define VCX_LOG_WQE_BLOCK       6
#define VCX_WQE_BLOCK           (1 << VCX_LOG_WQE_BLOCK)

/* Queue numbers, PSNs and CQ and EQ indexes have 24 bits. */
#define VCX_MASK_24             0xffffff

/* Where software says how much it has posted.  The low 16 bits count. */
typedef struct QEMU_PACKED VcxDoorbellRecord {
    uint32_t receive;
    uint32_t send;
} VcxDoorbellRecord;

enum {
    VCX_WQE_NOP = 0x00,
    VCX_WQE_SEND_INVALIDATE = 0x01,
    VCX_WQE_WRITE = 0x08,
    VCX_WQE_WRITE_IMMEDIATE = 0x09,
    VCX_WQE_SEND = 0x0a,
    VCX_WQE_SEND_IMMEDIATE = 0x0b,
    VCX_WQE_LSO = 0x0e,
    VCX_WQE_READ = 0x10,
    VCX_WQE_COMPARE_SWAP = 0x11,
    VCX_WQE_FETCH_ADD = 0x12,
    VCX_WQE_MASKED_COMPARE_SWAP = 0x14,
    VCX_WQE_MASKED_FETCH_ADD = 0x15,
    VCX_WQE_SET_PSV = 0x20,
    VCX_WQE_UMR = 0x25,
    VCX_WQE_MEMCPY = 0x2f,
};

/* Values of op_mod. */
enum {
    VCX_OP_MOD_MEMCPY = 1,
    VCX_OP_MOD_MASKED_4_BYTES = 8,
    VCX_OP_MOD_MASKED_8_BYTES = 9,
};

typedef struct QEMU_PACKED VcxControlSeg {
    uint8_t op_mod;
    uint16_t counter;
    uint8_t opcode;
    uint32_t qpn_size;
    uint8_t signature;
    uint16_t stream;            /* of a DC initiator */
    uint8_t flags;
    uint32_t immediate;         /* or the key to invalidate or to modify */
} VcxControlSeg;

/* Six bits are documented, but libmlx5 puts 64 here for the largest WQE. */
FIELD(VCX_QPN_SIZE, OCTOWORDS, 0, 7)
FIELD(VCX_QPN_SIZE, QPN, 8, 24)

FIELD(VCX_CONTROL, SOLICITED, 1, 1)
FIELD(VCX_CONTROL, SIGNALED, 3, 1)
FIELD(VCX_CONTROL, FENCE, 5, 3)

/* Fences from this one up wait for earlier reads and atomics. */
#define VCX_FENCE_READS         2

typedef struct QEMU_PACKED VcxDataSeg {
    uint32_t byte_count;
    uint32_t key;
    uint64_t address;
} VcxDataSeg;

/* The bytes follow byte_count.  In a receive WQE the bit is a hint. */
#define VCX_DATA_INLINE         0x80000000u
/* With a byte_count of 0, this key ends a scatter list. */
#define VCX_KEY_END_OF_LIST     0x100

typedef struct QEMU_PACKED VcxRemoteSeg {
    uint64_t address;
    uint32_t key;
    uint32_t reserved;
} VcxRemoteSeg;

/* A masked atomic has operands of its own size, and perhaps two masks more. */
typedef struct QEMU_PACKED VcxAtomicSeg {
    uint64_t swap_add;
    uint64_t compare;
} VcxAtomicSeg;

typedef struct QEMU_PACKED VcxXrcSeg {
    uint32_t srqn;
    uint8_t reserved[12];
} VcxXrcSeg;

/* The destination of a UD or DC request. */
typedef struct QEMU_PACKED VcxDatagramSeg {
    union {
        uint32_t qkey;
        uint64_t access_key;    /* of a DC target */
    };
    uint32_t qpn;
    uint8_t rate_priority;
    uint8_t path_bits;
    union {
        uint16_t udp_port;
        uint16_t lid;
    };
    uint8_t reserved2[4];
    uint8_t mac[6];
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint32_t gid_flow;
    uint8_t gid[16];
} VcxDatagramSeg;
QEMU_BUILD_BUG_ON(sizeof(VcxDatagramSeg) != 48);

FIELD(VCX_DATAGRAM, PRIORITY, 1, 3)
FIELD(VCX_DATAGRAM, FLOW_LABEL, 0, 20)
FIELD(VCX_DATAGRAM, GID_INDEX, 20, 8)
/* These are InfiniBand's. */
FIELD(VCX_DATAGRAM, LEVEL, 0, 4)
FIELD(VCX_DATAGRAM, PATH_BITS, 0, 7)
FIELD(VCX_DATAGRAM, GRH, 30, 1)

typedef struct QEMU_PACKED VcxPsvSeg {
    uint32_t psv;
    uint32_t reserved;
    uint64_t initial_value;
} VcxPsvSeg;

typedef struct QEMU_PACKED VcxMemcpySeg {
    VcxDataSeg scratch;
    VcxDataSeg source;
    VcxDataSeg target;
} VcxMemcpySeg;

typedef struct QEMU_PACKED VcxEthernetSeg {
    uint8_t reserved0[4];
    uint8_t checksums;
    uint8_t reserved1;
    uint16_t mss;
    uint8_t reserved2[4];
    uint16_t inline_length;
    uint8_t inline_start[2];
} VcxEthernetSeg;

#define VCX_CHECKSUM_IP         0x40
#define VCX_CHECKSUM_L4         0x80

/* What an SRQ's WQE has before its data segments. */
typedef struct QEMU_PACKED VcxNextSeg {
    uint8_t reserved0[2];
    uint16_t next;
    uint8_t reserved1[12];
} VcxNextSeg;

/* A UMR has this segment, an image of an mkc, the list, and perhaps a BSF. */
typedef struct QEMU_PACKED VcxUmrSeg {
    uint8_t flags;
    uint8_t reserved0[3];
    uint16_t octowords;
    union {
        uint16_t offset;        /* with VCX_UMR_OFFSET */
        uint16_t bsf_octowords;
    };
    uint64_t mask;
    uint32_t offset_high;
    uint8_t reserved1[28];
} VcxUmrSeg;
QEMU_BUILD_BUG_ON(sizeof(VcxUmrSeg) != 48);

#define VCX_UMR_CHECK_QPN       0x08
#define VCX_UMR_OFFSET          0x10
#define VCX_UMR_MUST_BE_FREE    0x20
#define VCX_UMR_MUST_BE_LIVE    0x40
#define VCX_UMR_INLINE          0x80

#define VCX_UMR_MASK_LENGTH         (1ULL << 0)
#define VCX_UMR_MASK_PAGE_SIZE      (1ULL << 1)
#define VCX_UMR_MASK_START          (1ULL << 6)
#define VCX_UMR_MASK_PD             (1ULL << 7)
#define VCX_UMR_MASK_INVALIDATE     (1ULL << 8)
#define VCX_UMR_MASK_MISMATCHES     (1ULL << 9)
#define VCX_UMR_MASK_BSF            (1ULL << 12)
#define VCX_UMR_MASK_KEY            (1ULL << 13)
#define VCX_UMR_MASK_QPN            (1ULL << 14)
#define VCX_UMR_MASK_LOCAL_READ     (1ULL << 17)
#define VCX_UMR_MASK_LOCAL_WRITE    (1ULL << 18)
#define VCX_UMR_MASK_REMOTE_READ    (1ULL << 19)
#define VCX_UMR_MASK_REMOTE_WRITE   (1ULL << 20)
#define VCX_UMR_MASK_ATOMIC         (1ULL << 21)
#define VCX_UMR_MASK_SMALL_FENCE    (1ULL << 23)
#define VCX_UMR_MASK_RELAXED_WRITE  (1ULL << 25)
#define VCX_UMR_MASK_FREE           (1ULL << 29)
#define VCX_UMR_MASK_PAGE_SIZE_5    (1ULL << 42)
#define VCX_UMR_MASK_RELAXED_READ   (1ULL << 47)

FIELD(VCX_KEY, VARIANT, 0, 8)
FIELD(VCX_KEY, INDEX, 8, 24)

/* In a KSM table, this key stands for a piece that is yet to be paged in. */
#define VCX_KEY_NULL            0x200
/* The key of null MRs, which reads as zeros and discards what is written. */
#define VCX_KEY_DUMP_FILL       0x700

/*
 * A memory translation table (MTT) entry is a page's address with these bits.
 */
#define VCX_MTT_READ            1
#define VCX_MTT_WRITE           2

/* KLM and KSM entries look like data segments; KSM has no byte_count. */
typedef VcxDataSeg VcxKlm;

/*
 * An interleaved list is this header and its entries.  In each cycle, each
 * entry supplies byte_count bytes, one stride further on than the last time.
 */
typedef struct QEMU_PACKED VcxCycleHeader {
    uint32_t bytes_per_cycle;
    uint32_t key;               /* VCX_KEY_INTERLEAVED */
    uint32_t cycles;
    uint16_t reserved;
    uint16_t entries;
} VcxCycleHeader;

typedef struct QEMU_PACKED VcxCycleEntry {
    uint16_t stride;
    uint16_t byte_count;
    uint32_t key;
    uint64_t address;
} VcxCycleEntry;

#define VCX_KEY_INTERLEAVED     0x400

/* The settings for T10-DIF in one domain of a BSF. */
typedef struct QEMU_PACKED VcxDifFormat {
    uint16_t validity;
    uint16_t app_tag;
    uint32_t ref_tag;
    uint8_t guard;              /* VCX_DIF_GUARD_* */
    uint8_t seed;
    uint8_t reserved[3];
    uint8_t options;
    uint16_t app_mask;
} VcxDifFormat;

enum {
    VCX_DIF_GUARD_CRC = 1,
    VCX_DIF_GUARD_CHECKSUM = 2,
};

#define VCX_DIF_VALID           0x8000
#define VCX_DIF_SEED_ONES       0x08
#define VCX_DIF_APP_ESCAPE      0x01
#define VCX_DIF_APP_REF_ESCAPE  0x02
#define VCX_DIF_COUNT_REF_TAG   0x40

/* A byte stream format (BSF) says how a signature key protects blocks. */
typedef struct QEMU_PACKED VcxBsf {
    uint8_t form;
    uint8_t check_mask;
    union {
        uint8_t wire_block;
        uint8_t copy_mask;      /* with VCX_BSF_FORM.SAME_BLOCKS */
    };
    uint8_t memory_block;
    uint32_t data_size;
    uint32_t wire_format;
    uint32_t memory_format;
    uint8_t reserved[16];
    VcxDifFormat wire_dif;
    VcxDifFormat memory_dif;
} VcxBsf;
QEMU_BUILD_BUG_ON(sizeof(VcxBsf) != 64);

FIELD(VCX_BSF_FORM, SAME_BLOCKS, 4, 1)
FIELD(VCX_BSF_FORM, SIZE, 6, 2)
#define VCX_BSF_SIZE_64         2

FIELD(VCX_BSF_FORMAT, PSV, 0, 24)
FIELD(VCX_BSF_FORMAT, SEED_ZERO, 24, 1)
FIELD(VCX_BSF_FORMAT, TYPE, 25, 7)

enum {
    VCX_BSF_TYPE_DIF = 0x00,
    VCX_BSF_TYPE_CRC32 = 0x11,
    VCX_BSF_TYPE_CRC32C = 0x21,
};

typedef struct QEMU_PACKED VcxCqe {
    uint8_t reserved0[12];
    uint32_t rss_hash;
    uint8_t rss_type;
    uint8_t path_bits;
    uint8_t reserved1[2];
    uint16_t checksum;
    uint16_t source_lid;
    uint32_t source;
    uint8_t checks;
    uint8_t headers;
    uint16_t vlan;
    uint32_t user_index;
    uint32_t immediate;         /* or an invalidated key, or QP1's P_Key */
    uint32_t reserved3;
    uint32_t byte_count;
    union {
        uint64_t timestamp;
        struct QEMU_PACKED {
            uint8_t reserved[4];
            uint8_t hardware_syndrome;
            uint8_t hardware_syndrome_type;
            uint8_t vendor_syndrome;
            uint8_t syndrome;
        } error;
    };
    uint32_t opcode_qpn;
    uint16_t wqe_counter;
    uint8_t signature;
    uint8_t op_own;
} VcxCqe;
QEMU_BUILD_BUG_ON(sizeof(VcxCqe) != 64);

/* The CQE that reports a block with a wrong signature.  It completes no WQE. */
typedef struct QEMU_PACKED VcxMismatchCqe {
    uint8_t reserved0[16];
    uint32_t expected_guard_app;
    uint32_t actual_guard_app;
    uint32_t expected_ref_tag;
    uint32_t actual_ref_tag;
    uint16_t syndrome;          /* VCX_MISMATCH_* */
    uint8_t type;
    uint8_t in_memory;
    uint32_t key;
    uint64_t offset;
    uint8_t reserved1[8];
    uint32_t qpn;
    uint8_t reserved2[3];
    uint8_t op_own;
} VcxMismatchCqe;
QEMU_BUILD_BUG_ON(sizeof(VcxMismatchCqe) != sizeof(VcxCqe));

enum {
    VCX_MISMATCH_REF_TAG = 0x0800,
    VCX_MISMATCH_APP_TAG = 0x1000,
    VCX_MISMATCH_GUARD = 0x2000,
};

FIELD(VCX_CQE_RSS, IP, 2, 2)
FIELD(VCX_CQE_RSS, L4, 6, 2)

FIELD(VCX_CQE_SOURCE, QPN, 0, 24)
FIELD(VCX_CQE_SOURCE, L3, 24, 2)
/* InfiniBand has the service level in its place. */
FIELD(VCX_CQE_SOURCE, LEVEL, 24, 4)
FIELD(VCX_CQE_SOURCE, GRH, 28, 2)

FIELD(VCX_CQE_CHECKS, L2_OK, 0, 1)
FIELD(VCX_CQE_CHECKS, L3_OK, 1, 1)
FIELD(VCX_CQE_CHECKS, L4_OK, 2, 1)

FIELD(VCX_CQE_HEADERS, VLAN, 0, 1)
FIELD(VCX_CQE_HEADERS, L3, 2, 2)
FIELD(VCX_CQE_HEADERS, L4, 4, 3)

FIELD(VCX_CQE_OPCODE_QPN, QPN, 0, 24)
FIELD(VCX_CQE_OPCODE_QPN, OPCODE, 24, 8)

FIELD(VCX_CQE_OP_OWN, OWNER, 0, 1)
FIELD(VCX_CQE_OP_OWN, SOLICITED, 1, 1)
FIELD(VCX_CQE_OP_OWN, FORMAT, 2, 2)
FIELD(VCX_CQE_OP_OWN, OPCODE, 4, 4)

/*
 * Short data can come in place of a CQE's first half, and twice as much
 * before the CQE, in an entry of 128 bytes.
 */
enum {
    VCX_CQE_FORMAT_DATA_WITHIN = 1,
    VCX_CQE_FORMAT_DATA_BEFORE = 2,
};

#define VCX_CQE_ROOM_WITHIN     32
#define VCX_CQE_ROOM_BEFORE     64

/* Values of the L3 and L4 fields; the RSS ones differ in L3. */
enum {
    VCX_CQE_L3_GRH = 0,
    VCX_CQE_L3_IPV6 = 1,
    VCX_CQE_L3_IPV4 = 2,
    VCX_CQE_RSS_IPV4 = 1,
    VCX_CQE_RSS_IPV6 = 2,
    VCX_CQE_L4_TCP = 1,
    VCX_CQE_L4_UDP = 2,
};

/* This user index asks for the SRQ's number in its place. */
#define VCX_NO_USER_INDEX       0xffffff

typedef enum VcxCqeOpcode {
    VCX_CQE_SENT = 0,
    VCX_CQE_WRITE_IMMEDIATE = 1,
    VCX_CQE_RECEIVED = 2,
    VCX_CQE_RECEIVED_IMMEDIATE = 3,
    VCX_CQE_RECEIVED_INVALIDATE = 4,
    VCX_CQE_RESIZE = 5,
    VCX_CQE_MISMATCH = 12,
    VCX_CQE_SEND_ERROR = 13,
    VCX_CQE_RECEIVE_ERROR = 14,
} VcxCqeOpcode;

typedef enum VcxSyndrome {
    VCX_SYNDROME_NONE = 0x00,
    VCX_SYNDROME_LOCAL_LENGTH = 0x01,
    VCX_SYNDROME_LOCAL_OPERATION = 0x02,
    VCX_SYNDROME_LOCAL_PROTECTION = 0x04,
    VCX_SYNDROME_FLUSHED = 0x05,
    VCX_SYNDROME_BIND = 0x06,
    VCX_SYNDROME_BAD_RESPONSE = 0x10,
    VCX_SYNDROME_LOCAL_ACCESS = 0x11,
    VCX_SYNDROME_REMOTE_INVALID = 0x12,
    VCX_SYNDROME_REMOTE_ACCESS = 0x13,
    VCX_SYNDROME_REMOTE_OPERATION = 0x14,
    VCX_SYNDROME_RETRIES = 0x15,
    VCX_SYNDROME_RNR_RETRIES = 0x16,
    VCX_SYNDROME_REMOTE_ABORTED = 0x22,
    /* For a QP's record, where cards have one that Linux has no name for. */
    VCX_SYNDROME_UNLISTED = 0xff,
} VcxSyndrome;

/* Vendor syndromes, besides those of an access that a key denies. */
enum {
    VCX_VENDOR_BAD_WQE = 0x68,
    VCX_VENDOR_BAD_KEY_OPERATION = 0x78,
    VCX_VENDOR_RETRIES = 0x81,
    VCX_VENDOR_RNR_RETRIES = 0x87,
    VCX_VENDOR_NAK_ACCESS = 0x88,
    VCX_VENDOR_NAK_OPERATION = 0x89,
    VCX_VENDOR_NAK_INVALID = 0x8a,
    VCX_VENDOR_ABANDONED = 0x99,
    VCX_VENDOR_BAD_RKEY_WITH_IMMEDIATE = 0xc2,
    VCX_VENDOR_MISALIGNED_ATOMIC = 0xd1,
    VCX_VENDOR_SHORT_RECEIVE = 0xd7,
    /* If a queue's first error is a flush, these say what failed the QP. */
    VCX_VENDOR_FLUSHED_BY_FAILURE = 0xf4,
    VCX_VENDOR_FLUSHED_BY_SOFTWARE = 0xf5,
    VCX_VENDOR_FLUSHED = 0xf9,
};

#endif
