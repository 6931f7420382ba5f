/*
 * vcx: parsing Ethernet frames, and their checksums
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FLOW_HEADERS_H
#define VCX_FLOW_HEADERS_H

#include "net/eth.h"
#include "hw/rdma/vcx-compat.h"
#include "hw/rdma/core/limits.h"

/* The longest frame that any port takes, without its FCS. */
#define VCX_MAX_FRAME (VCX_MAX_PORT_MTU - ETH_FCS_LEN)
/* Where a VLAN tag goes. */
#define VCX_MACS_SIZE offsetof(struct eth_header, h_proto)

/* The tag control information of a VLAN tag. */
FIELD(TCI, VLAN, 0, 12)
FIELD(TCI, PRIORITY, 13, 3)

typedef struct VcxHeaders {
    uint16_t outer_type;        /* of the first tag, if there is one */
    uint16_t tci;
    uint16_t ethertype;
    uint8_t ip_version;         /* 0 if not IP */
    uint8_t ip_protocol;
    uint8_t traffic_class;
    uint8_t hop_limit;
    bool fragment;
    EthL4HdrProto l4;
    /* Offsets in the frame.  Each header that is claimed lies within it. */
    size_t addresses;           /* source, then destination */
    size_t address_size;
    size_t l3_start;
    size_t l4_start;
    size_t payload_start;
    size_t ip_end;
} VcxHeaders;

void vcx_frame_parse(const uint8_t *frame, size_t len, VcxHeaders *headers);

static inline bool vcx_frame_has_ports(const VcxHeaders *headers)
{
    return headers->l4 == ETH_L4_HDR_PROTO_TCP ||
           headers->l4 == ETH_L4_HDR_PROTO_UDP;
}

/* Returns the destination port, or 0 if the frame is not UDP. */
static inline uint16_t vcx_frame_udp_port(const uint8_t *frame,
                                          const VcxHeaders *headers)
{
    return headers->l4 != ETH_L4_HDR_PROTO_UDP ? 0 :
           lduw_be_p(frame + headers->l4_start +
                     offsetof(udp_header, uh_dport));
}

bool vcx_frame_is_roce(const uint8_t *frame, const VcxHeaders *headers);

/* Copies a tagged frame without its first tag, and returns its new length. */
static inline size_t vcx_frame_untag(uint8_t *to, const uint8_t *from,
                                     size_t len)
{
    len -= sizeof(struct vlan_header);
    memcpy(to, from, VCX_MACS_SIZE);
    memcpy(to + VCX_MACS_SIZE,
           from + VCX_MACS_SIZE + sizeof(struct vlan_header),
           len - VCX_MACS_SIZE);
    return len;
}

/* Makes the IP and UDP headers say that the packet ends at ip_end. */
void vcx_frame_set_lengths(uint8_t *frame, const VcxHeaders *headers);

/* @which has VCX_CHECKSUM_* bits; absent headers are passed over. */
void vcx_frame_set_checksums(uint8_t *frame, const VcxHeaders *headers,
                             uint8_t which);

/* Returns VCX_CHECKSUM_* bits for the checksums that are there and right. */
uint8_t vcx_frame_verify_checksums(const uint8_t *frame,
                                   const VcxHeaders *headers);

#endif
