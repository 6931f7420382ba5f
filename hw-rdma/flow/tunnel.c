/*
 * vcx: finding the VXLAN, GRE or Geneve header of a frame
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/flow/tunnel.h"

#define VXLAN_PORT      4789
#define GENEVE_PORT     6081
#define IP_PROTO_GRE    47
#define WORD            sizeof(uint32_t)

/* The second word of VXLAN and of Geneve. */
FIELD(TUNNEL, ID, 8, 24)

static bool carries(VcxTunnel *tunnel, const VcxHeaders *headers, size_t start)
{
    tunnel->start = start;
    tunnel->len = headers->ip_end - start;
    return start <= headers->ip_end;
}

static bool find_gre(const uint8_t *frame, const VcxHeaders *headers,
                     VcxTunnel *tunnel)
{
    uint32_t word = ldl_be_p(frame + headers->l4_start);
    bool has_key = FIELD_EX32(word, GRE, HAS_KEY);
    size_t key = headers->l4_start +
                 WORD * (1 + FIELD_EX32(word, GRE, HAS_CHECKSUM));

    *tunnel = (VcxTunnel) {
        VCX_TUNNEL_GRE, word, .type = FIELD_EX32(word, GRE, PROTOCOL)
    };
    if (!carries(tunnel, headers, key + WORD *
                 (has_key + FIELD_EX32(word, GRE, HAS_SEQUENCE)))) {
        return false;
    }
    tunnel->id = has_key ? ldl_be_p(frame + key) : 0;
    return true;
}

static bool find_in_udp(const uint8_t *frame, const VcxHeaders *headers,
                        VcxTunnelKind kind, VcxTunnel *tunnel)
{
    size_t start = headers->payload_start;
    uint32_t word = ldl_be_p(frame + start);
    size_t words = 2;

    *tunnel = (VcxTunnel) {
        kind, word, FIELD_EX32(ldl_be_p(frame + start + WORD), TUNNEL, ID),
        VCX_TUNNEL_OF_FRAMES
    };
    if (kind == VCX_TUNNEL_GENEVE) {
        tunnel->type = FIELD_EX32(word, GENEVE, PROTOCOL);
        words += FIELD_EX32(word, GENEVE, OPTION_WORDS);
    }
    return carries(tunnel, headers, start + words * WORD);
}

bool vcx_tunnel_find(const uint8_t *frame, const VcxHeaders *headers,
                     VcxTunnel *tunnel)
{
    uint16_t port = vcx_frame_udp_port(frame, headers);

    if (port == VXLAN_PORT || port == GENEVE_PORT) {
        return headers->payload_start + 2 * WORD <= headers->ip_end &&
               find_in_udp(frame, headers, port == VXLAN_PORT ?
                           VCX_TUNNEL_VXLAN : VCX_TUNNEL_GENEVE, tunnel);
    }
    return headers->ip_protocol == IP_PROTO_GRE && !headers->fragment &&
           headers->l4_start + WORD <= headers->ip_end &&
           find_gre(frame, headers, tunnel);
}
