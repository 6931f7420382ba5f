/*
 * vcx: parsing Ethernet frames, and checksum and segmentation offloads
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ETH_FRAME_H
#define VCX_ETH_FRAME_H

#include "hw/rdma/net/vport.h"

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

VcxTrafficClass vcx_frame_class(const uint8_t *frame);

/* @which has VCX_CHECKSUM_* bits; absent headers are passed over. */
void vcx_frame_set_checksums(uint8_t *frame, const VcxHeaders *headers,
                             uint8_t which);

/* Returns VCX_CHECKSUM_* bits for the checksums that are there and right. */
uint8_t vcx_frame_verify_checksums(const uint8_t *frame,
                                   const VcxHeaders *headers);

/*
 * Builds in @segment the frame number @index of a TCP or UDP frame that is
 * cut into payloads of @mss bytes, and returns its length.
 */
size_t vcx_frame_segment(const uint8_t *frame, size_t len,
                         const VcxHeaders *headers, size_t mss, unsigned index,
                         uint8_t *segment);

#endif
