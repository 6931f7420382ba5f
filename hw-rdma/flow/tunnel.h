/*
 * vcx: finding the VXLAN, GRE or Geneve header of a frame
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FLOW_TUNNEL_H
#define VCX_FLOW_TUNNEL_H

#include "hw/rdma/flow/headers.h"

/* The type of a tunnel's payload, if that is an Ethernet frame. */
#define VCX_TUNNEL_OF_FRAMES 0x6558

/* The first word of the header.  VXLAN's holds nothing of interest. */
FIELD(GRE, PROTOCOL, 0, 16)
FIELD(GRE, HAS_SEQUENCE, 28, 1)
FIELD(GRE, HAS_KEY, 29, 1)
FIELD(GRE, HAS_CHECKSUM, 31, 1)
FIELD(GENEVE, PROTOCOL, 0, 16)
FIELD(GENEVE, OAM, 23, 1)
FIELD(GENEVE, OPTION_WORDS, 24, 6)

typedef enum VcxTunnelKind {
    VCX_TUNNEL_VXLAN,
    VCX_TUNNEL_GRE,
    VCX_TUNNEL_GENEVE,
} VcxTunnelKind;

typedef struct VcxTunnel {
    VcxTunnelKind kind;
    uint32_t first_word;
    uint32_t id;                /* the network identifier, or GRE's key */
    /* What it carries.  That lies within the frame. */
    uint16_t type;
    size_t start;
    size_t len;
} VcxTunnel;

bool vcx_tunnel_find(const uint8_t *frame, const VcxHeaders *headers,
                     VcxTunnel *tunnel);

#endif
