/*
 * vcx: extracting from a frame the fields that flow entries match
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/flow/match.h"
#include "hw/rdma/flow/tunnel.h"

#define SET(key, field, value) IFC_SET(fte_match_set_lyr_2_4, key, field, value)
#define ADDR(key, field) IFC_ADDR(fte_match_set_lyr_2_4, key, field)
#define SET_MISC(key, field, value) \
    IFC_SET(fte_match_param, (key)->bytes, misc_parameters.field, value)

#define PORTS_SIZE (2 * sizeof(uint16_t))
/* How much of a tunnel's payload is searched for headers. */
#define INNER_HEADERS_SIZE 256

static void put_ip(uint8_t *key, const uint8_t *frame,
                   const VcxHeaders *headers)
{
    const uint8_t *source = frame + headers->addresses;
    const uint8_t *l4 = frame + headers->l4_start;
    size_t size = headers->address_size;
    /* An IPv4 address takes the end of the room for an IPv6 one. */
    size_t skip = sizeof(struct in6_address) - size;

    SET(key, ip_version, headers->ip_version);
    SET(key, ip_protocol, headers->ip_protocol);
    SET(key, ip_dscp, headers->traffic_class >> 2);
    SET(key, ip_ecn, headers->traffic_class);
    SET(key, ttl_hoplimit, headers->hop_limit);
    SET(key, frag, headers->fragment);
    memcpy(ADDR(key, src_ipv4_src_ipv6) + skip, source, size);
    memcpy(ADDR(key, dst_ipv4_dst_ipv6) + skip, source + size, size);

    if (headers->l4 == ETH_L4_HDR_PROTO_TCP) {
        memcpy(ADDR(key, tcp_sport), l4, PORTS_SIZE);
        SET(key, tcp_flags,
            lduw_be_p(l4 + offsetof(tcp_header, th_offset_flags)));
    } else if (headers->l4 == ETH_L4_HDR_PROTO_UDP) {
        memcpy(ADDR(key, udp_sport), l4, PORTS_SIZE);
    }
}

static void put_headers(uint8_t *key, const uint8_t *frame,
                        const VcxHeaders *headers)
{
    memcpy(ADDR(key, dmac_47_16), frame, ETH_ALEN);
    memcpy(ADDR(key, smac_47_16), frame + ETH_ALEN, ETH_ALEN);
    SET(key, ethertype, headers->ethertype);
    SET(key, cvlan_tag, headers->outer_type == ETH_P_VLAN);
    SET(key, svlan_tag, headers->outer_type == ETH_P_DVLAN);
    /* The priority, CFI and VLAN ID lie as they do in the tag. */
    stw_be_p(ADDR(key, first_prio), headers->tci);
    if (headers->ip_version) {
        put_ip(key, frame, headers);
    }
}

/* The field takes the low bits of this. */
static uint32_t flow_label(const uint8_t *frame, const VcxHeaders *headers)
{
    return headers->ip_version == IP_HEADER_VERSION_6 ?
           ldl_be_p(frame + headers->l3_start) : 0;
}

/* A tunnel of IP packets gets an Ethernet header without addresses. */
static void put_inner(VcxMatch *key, const uint8_t *frame,
                      const VcxTunnel *tunnel)
{
    size_t skip = tunnel->type == VCX_TUNNEL_OF_FRAMES ? 0 : ETH_HLEN;
    size_t len = MIN(skip + tunnel->len, INNER_HEADERS_SIZE);
    uint8_t inner[INNER_HEADERS_SIZE] = { };
    VcxHeaders headers;

    stw_be_p(inner + VCX_MACS_SIZE, tunnel->type);
    memcpy(inner + skip, frame + tunnel->start, len - skip);
    vcx_frame_parse(inner, len, &headers);
    put_headers(IFC_ADDR(fte_match_param, key->bytes, inner_headers), inner,
                &headers);
    SET_MISC(key, inner_ipv6_flow_label, flow_label(inner, &headers));
}

static void put_tunnel(VcxMatch *key, const VcxTunnel *tunnel)
{
    uint32_t word = tunnel->first_word;

    switch (tunnel->kind) {
    case VCX_TUNNEL_VXLAN:
        SET_MISC(key, vxlan_vni, tunnel->id);
        break;
    case VCX_TUNNEL_GRE:
        SET_MISC(key, gre_c_present, FIELD_EX32(word, GRE, HAS_CHECKSUM));
        SET_MISC(key, gre_k_present, FIELD_EX32(word, GRE, HAS_KEY));
        SET_MISC(key, gre_s_present, FIELD_EX32(word, GRE, HAS_SEQUENCE));
        SET_MISC(key, gre_protocol, tunnel->type);
        SET_MISC(key, gre_key, tunnel->id);
        break;
    case VCX_TUNNEL_GENEVE:
        SET_MISC(key, geneve_vni, tunnel->id);
        SET_MISC(key, geneve_oam, FIELD_EX32(word, GENEVE, OAM));
        SET_MISC(key, geneve_opt_len, FIELD_EX32(word, GENEVE, OPTION_WORDS));
        SET_MISC(key, geneve_protocol_type, tunnel->type);
        break;
    }
}

void vcx_match_of_frame(VcxMatch *key, const uint8_t *frame,
                        const VcxHeaders *headers, VcxFlowSource source)
{
    VcxTunnel tunnel;

    *key = (VcxMatch) { };
    put_headers(key->bytes, frame, headers);
    SET_MISC(key, source_port, source.vport);
    SET_MISC(key, source_sqn, source.sqn);
    IFC_SET(fte_match_param, key->bytes, misc_parameters_2.metadata_reg_c_0,
            source.metadata);
    SET_MISC(key, outer_ipv6_flow_label, flow_label(frame, headers));
    if (vcx_tunnel_find(frame, headers, &tunnel)) {
        put_tunnel(key, &tunnel);
        put_inner(key, frame, &tunnel);
    }
}
