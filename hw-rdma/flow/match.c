/*
 * vcx: the list of fields that flow entries can match
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/cutils.h"
#include "qemu/sockets.h"
#include "net/net.h"
#include "hw/rdma/flow/match.h"

#define PART_SIZE   IFC_SIZE(fte_match_set_lyr_2_4)
#define MAC_BITS    (ETH_ALEN * BITS_PER_BYTE)
#define IP_BITS     (sizeof(struct in6_addr) * BITS_PER_BYTE)

typedef struct Field {
    const char *name;
    IfcField place;             /* addresses are wider than ifc_get() allows */
    IfcField capability;        /* or zeros */
} Field;

#define PLACE(field) IFC_FIELD(fte_match_param, field)
#define ADDRESS(field, bits) { IFC_BIT_OFFSET(fte_match_param, field), bits }
#define CAP(name) IFC_FIELD(flow_table_fields_supported, name)

#define HEADER(text, side, field, cap) \
    { text #field, PLACE(side##_headers.field), CAP(side##_##cap) }
#define HEADERS(text, side) {                                               \
    { text "dmac", ADDRESS(side##_headers.dmac_47_16, MAC_BITS),            \
      CAP(side##_dmac) },                                                   \
    { text "smac", ADDRESS(side##_headers.smac_47_16, MAC_BITS),            \
      CAP(side##_smac) },                                                   \
    HEADER(text, side, cvlan_tag, first_vid),                               \
    HEADER(text, side, svlan_tag, first_vid),                               \
    HEADER(text, side, first_prio, first_prio),                             \
    HEADER(text, side, first_cfi, first_cfi),                               \
    HEADER(text, side, first_vid, first_vid),                               \
    HEADER(text, side, ethertype, ether_type),                              \
    HEADER(text, side, ip_version, ip_version),                             \
    { text "src_ip", ADDRESS(side##_headers.src_ipv4_src_ipv6, IP_BITS),    \
      CAP(side##_sip) },                                                    \
    { text "dst_ip", ADDRESS(side##_headers.dst_ipv4_dst_ipv6, IP_BITS),    \
      CAP(side##_dip) },                                                    \
    HEADER(text, side, ip_dscp, ip_dscp),                                   \
    HEADER(text, side, ip_ecn, ip_ecn),                                     \
    HEADER(text, side, frag, frag),                                         \
    HEADER(text, side, ip_protocol, ip_protocol),                           \
    HEADER(text, side, tcp_sport, tcp_sport),                               \
    HEADER(text, side, tcp_dport, tcp_dport),                               \
    HEADER(text, side, tcp_flags, tcp_flags),                               \
    HEADER(text, side, udp_sport, udp_sport),                               \
    HEADER(text, side, udp_dport, udp_dport),                               \
}
#define MISC(field, ...) { #field, PLACE(misc_parameters.field), __VA_ARGS__ }

static const Field outer[] = HEADERS("", outer);
static const Field inner[] = HEADERS("inner.", inner);
static const Field others[] = {
    MISC(source_port, CAP(source_eswitch_port)),
    MISC(source_sqn),
    { "metadata", PLACE(misc_parameters_2.metadata_reg_c_0) },
    HEADER("", outer, ttl_hoplimit, ipv4_ttl),
    MISC(outer_ipv6_flow_label),
    MISC(vxlan_vni, CAP(outer_vxlan_vni)),
    MISC(gre_c_present),
    MISC(gre_k_present),
    MISC(gre_s_present),
    MISC(gre_protocol, CAP(outer_gre_protocol)),
    MISC(gre_key, CAP(outer_gre_key)),
    MISC(geneve_vni, CAP(outer_geneve_vni)),
    MISC(geneve_oam, CAP(outer_geneve_oam)),
    MISC(geneve_opt_len, CAP(outer_geneve_opt_len)),
    MISC(geneve_protocol_type, CAP(outer_geneve_protocol_type)),
    { "inner.ttl_hoplimit", PLACE(inner_headers.ttl_hoplimit) },
    MISC(inner_ipv6_flow_label),
};

static const Field *next_field(const Field *field)
{
    return field == &outer[ARRAY_SIZE(outer) - 1] ? others :
           field == &others[ARRAY_SIZE(others) - 1] ? inner :
           field == &inner[ARRAY_SIZE(inner) - 1] ? NULL : field + 1;
}

#define FOREACH_FIELD(field) \
    for (const Field *field = outer; field; field = next_field(field))

static bool is_address(const Field *field)
{
    return field->place.width >= MAC_BITS;
}

bool vcx_match_read_mask(VcxMatch *mask, const uint8_t *param, unsigned parts,
                         Error **errp)
{
    uint8_t rest[IFC_SIZE(fte_match_param)] = { };

    for (size_t part = 0; part < sizeof(rest) / PART_SIZE; part++) {
        if (parts & BIT(part)) {
            memcpy(rest + part * PART_SIZE, param + part * PART_SIZE,
                   PART_SIZE);
        }
    }
    memcpy(mask, rest, sizeof(*mask));

    FOREACH_FIELD(field) {
        if (is_address(field)) {
            memset(rest + field->place.offset / BITS_PER_BYTE, 0,
                   field->place.width / BITS_PER_BYTE);
        } else {
            ifc_set(rest, field->place, 0);
        }
    }
    for (size_t i = 0; i < sizeof(rest); i++) {
        if (rest[i]) {
            error_setg(errp, "the field in byte 0x%zx of the mask cannot be "
                       "matched", i);
            return false;
        }
    }
    return true;
}

void vcx_match_advertise(uint8_t *supported)
{
    FOREACH_FIELD(field) {
        if (field->capability.width) {
            ifc_set(supported, field->capability, 1);
        }
    }
}

static char *format_address(const uint8_t *bytes, size_t size)
{
    char text[INET6_ADDRSTRLEN];

    return size == ETH_ALEN ? qemu_mac_strdup_printf(bytes) :
           g_strdup(inet_ntop(size == sizeof(struct in_addr) ? AF_INET
                                                             : AF_INET6,
                              bytes, text, sizeof(text)));
}

static void describe_address(GString *text, const Field *field,
                             const VcxMatch *value, const VcxMatch *mask)
{
    size_t size = field->place.width / BITS_PER_BYTE;
    size_t end = field->place.offset / BITS_PER_BYTE + size;
    g_autofree char *address = NULL;
    g_autofree char *bits = NULL;
    size_t ones = 0;

    if (buffer_is_zero(mask->bytes + end - size, size)) {
        return;
    }
    if (size > ETH_ALEN && buffer_is_zero(mask->bytes + end - size,
                                          size - sizeof(struct in_addr))) {
        size = sizeof(struct in_addr);
    }
    while (ones < size && mask->bytes[end - size + ones] == UINT8_MAX) {
        ones++;
    }
    address = format_address(value->bytes + end - size, size);
    bits = format_address(mask->bytes + end - size, size);
    g_string_append_printf(text, ",%s=%s%s%s", field->name, address,
                           ones < size ? "/" : "", ones < size ? bits : "");
}

static void describe_number(GString *text, const Field *field,
                            const VcxMatch *value, const VcxMatch *mask)
{
    uint32_t bits = ifc_get(mask->bytes, field->place);

    if (bits) {
        g_string_append_printf(text, ",%s=0x%" PRIx64, field->name,
                               ifc_get(value->bytes, field->place));
    }
    if (bits && bits != MAKE_64BIT_MASK(0, field->place.width)) {
        g_string_append_printf(text, "/0x%x", bits);
    }
}

char *vcx_match_describe(const VcxMatch *value, const VcxMatch *mask)
{
    g_autoptr(GString) text = g_string_new(NULL);

    FOREACH_FIELD(field) {
        (is_address(field) ? describe_address : describe_number)(text, field,
                                                                 value, mask);
    }
    return g_strdup(text->len ? text->str + 1 : "any");
}
