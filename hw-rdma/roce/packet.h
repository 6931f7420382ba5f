/*
 * vcx: building and parsing RDMA over Converged Ethernet (RoCE) packets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_PACKET_H
#define VCX_ROCE_PACKET_H

#include "hw/rdma/vcx-roce.h"
#include "hw/rdma/net/vport.h"

/* Room for every header, the largest payload and the ICRC. */
#define VCX_MAX_ROCE_FRAME (ROCE_MAX_PAYLOAD + 128)

/* What a packet is, and which headers follow its BTH. */
enum {
    VCX_PKT_SEND = 1 << 0,
    VCX_PKT_WRITE = 1 << 1,
    VCX_PKT_READ = 1 << 2,
    VCX_PKT_COMPARE_SWAP = 1 << 3,
    VCX_PKT_FETCH_ADD = 1 << 4,
    VCX_PKT_READ_RESPONSE = 1 << 5,
    VCX_PKT_ATOMIC_ACK = 1 << 6,
    VCX_PKT_ACK = 1 << 7,
    VCX_PKT_FIRST = 1 << 8,
    VCX_PKT_LAST = 1 << 9,
    VCX_PKT_IMMEDIATE = 1 << 10,
    VCX_PKT_INVALIDATE = 1 << 11,
    /* An opcode of a reliable transport that we do not know. */
    VCX_PKT_UNKNOWN = 1 << 12,
    /* Goes with one of the atomics. */
    VCX_PKT_MASKED = 1 << 13,
    /* A congestion notification packet (CNP). */
    VCX_PKT_NOTICE = 1 << 14,

    VCX_PKT_ONLY = VCX_PKT_FIRST | VCX_PKT_LAST,
    VCX_PKT_ATOMIC = VCX_PKT_COMPARE_SWAP | VCX_PKT_FETCH_ADD,
    VCX_PKT_RESPONSE = VCX_PKT_READ_RESPONSE | VCX_PKT_ATOMIC_ACK | VCX_PKT_ACK,
};

/* The half of a packet's addresses that a QP or a WQE supplies. */
typedef struct VcxPath {
    uint8_t gid_index;
    MACAddr mac;
    uint8_t gid[VCX_GID_SIZE];
    uint8_t priority;
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint32_t flow_label;
    uint16_t udp_port;
    /* InfiniBand's, which has its service level in @priority. */
    uint16_t lid;
    uint8_t path_bits;
    bool lacks_grh;
} VcxPath;

struct VcxPacket {
    const VcxGid *source;
    const VcxPath *path;

    RoceService service;
    unsigned traits;            /* VCX_PKT_* */
    uint16_t pkey;
    /* These two are InfiniBand's. */
    uint16_t source_lid;
    bool is_smp;
    bool solicited;
    bool ack_request;
    uint32_t qpn;
    uint32_t psn;
    /* With check=on, the sending QP's MLX5_QPC_MTU_*; otherwise 0. */
    uint8_t mtu_note;

    uint32_t qkey;
    uint32_t source_qpn;
    uint32_t xrc_srq;
    uint64_t access_key;
    uint64_t connection;        /* of DC; the wire has its low bits */
    uint64_t address;
    uint32_t key;
    /* Of a masked atomic too: its operand's. */
    uint32_t total_length;
    uint64_t swap_add;
    /* For a masked add, the bits out of which no carry passes. */
    uint64_t compare;
    uint64_t swap_mask;
    uint64_t compare_mask;
    uint8_t syndrome;
    uint32_t msn;
    uint64_t original;
    uint32_t immediate;         /* or the key to invalidate */

    const uint8_t *payload;
    uint32_t length;
};

/* A packet from the wire, with room for what it points at. */
typedef struct VcxArrival {
    VcxPacket packet;
    VcxGid source;
    VcxPath path;
    /* Of the frame, without any padding after the ICRC. */
    size_t size;
} VcxArrival;

typedef enum VcxParseResult {
    VCX_PARSE_OK,
    VCX_PARSE_NOT_ROCE,
    VCX_PARSE_MALFORMED,
    VCX_PARSE_BAD_ICRC,
} VcxParseResult;

/* Whether both lead to one port, from the same address of ours. */
static inline bool vcx_paths_agree(const VcxPath *a, const VcxPath *b)
{
    return a->gid_index == b->gid_index && vcx_gid_equal(a->gid, b->gid) &&
           a->lid == b->lid && a->path_bits == b->path_bits;
}

static inline bool vcx_packet_is_from(const VcxPacket *packet,
                                      const VcxPath *path)
{
    return vcx_gid_equal(packet->source->address, path->gid) &&
           packet->source_lid == path->lid;
}

static inline VcxTrafficClass vcx_packet_class(const VcxPacket *packet)
{
    return vcx_gid_is_multicast(packet->path->gid) ? VCX_TRAFFIC_ROCE_MULTICAST
                                                   : VCX_TRAFFIC_ROCE_UNICAST;
}

uint8_t vcx_packet_opcode(const VcxPacket *packet);
uint16_t vcx_packet_tci(const VcxPacket *packet);

/* The length of the frame that the packet would make. */
size_t vcx_packet_frame_size(const VcxPacket *packet);

/* The same for the packets of a WRITE, without payload, and for its ACK. */
typedef struct VcxWriteOverhead {
    size_t first;
    size_t later;
} VcxWriteOverhead;

VcxWriteOverhead vcx_write_overhead(const VcxGid *source, const VcxPath *path,
                                    RoceService service);
size_t vcx_ack_frame_size(const VcxGid *source, const VcxPath *path,
                          RoceService service);

/* Writes the ROCE_GRH_SIZE bytes that precede a received datagram. */
void vcx_packet_write_grh(const VcxPacket *packet, uint8_t *grh);

/* @frame has VCX_MAX_ROCE_FRAME bytes.  Returns how many were used. */
size_t vcx_packet_build(const VcxPacket *packet, uint8_t *frame);

/* The packet's payload points into @frame. */
VcxParseResult vcx_packet_parse(const uint8_t *frame, size_t len,
                                VcxArrival *arrival);

#endif
