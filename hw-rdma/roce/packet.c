/*
 * vcx: building and parsing RDMA over Converged Ethernet (RoCE) packets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/checksum.h"
#include "hw/rdma/ib/icrc.h"
#include "hw/rdma/roce/packet.h"

/* Among the BTH's reserved bits, which the standard has receivers ignore. */
FIELD(BTH_PSN, MTU_NOTE, 24, 3)

/* With the access key before it, this is all that DC adds to RC. */
FIELD(DC, CONNECTION, 0, ROCE_DC_CONNECTION_BITS)
FIELD(DC, SOURCE_QPN, ROCE_DC_CONNECTION_BITS, 24)

FIELD(AETH, MSN, 0, 24)
FIELD(AETH, SYNDROME, 24, 8)

#define IP4_VERSION_AND_LENGTH \
    (IP_HEADER_VERSION_4 << 4 | sizeof(struct ip_header) / 4)

static const unsigned operation_traits[1 << R_ROCE_OPCODE_OPERATION_LENGTH] = {
    [ROCE_SEND_FIRST] = VCX_PKT_SEND | VCX_PKT_FIRST,
    [ROCE_SEND_MIDDLE] = VCX_PKT_SEND,
    [ROCE_SEND_LAST] = VCX_PKT_SEND | VCX_PKT_LAST,
    [ROCE_SEND_LAST_IMMEDIATE] =
        VCX_PKT_SEND | VCX_PKT_LAST | VCX_PKT_IMMEDIATE,
    [ROCE_SEND_LAST_INVALIDATE] =
        VCX_PKT_SEND | VCX_PKT_LAST | VCX_PKT_INVALIDATE,
    [ROCE_SEND_ONLY] = VCX_PKT_SEND | VCX_PKT_ONLY,
    [ROCE_SEND_ONLY_IMMEDIATE] =
        VCX_PKT_SEND | VCX_PKT_ONLY | VCX_PKT_IMMEDIATE,
    [ROCE_SEND_ONLY_INVALIDATE] =
        VCX_PKT_SEND | VCX_PKT_ONLY | VCX_PKT_INVALIDATE,
    [ROCE_WRITE_FIRST] = VCX_PKT_WRITE | VCX_PKT_FIRST,
    [ROCE_WRITE_MIDDLE] = VCX_PKT_WRITE,
    [ROCE_WRITE_LAST] = VCX_PKT_WRITE | VCX_PKT_LAST,
    [ROCE_WRITE_LAST_IMMEDIATE] =
        VCX_PKT_WRITE | VCX_PKT_LAST | VCX_PKT_IMMEDIATE,
    [ROCE_WRITE_ONLY] = VCX_PKT_WRITE | VCX_PKT_ONLY,
    [ROCE_WRITE_ONLY_IMMEDIATE] =
        VCX_PKT_WRITE | VCX_PKT_ONLY | VCX_PKT_IMMEDIATE,
    [ROCE_READ_REQUEST] = VCX_PKT_READ | VCX_PKT_ONLY,
    [ROCE_READ_RESPONSE_FIRST] = VCX_PKT_READ_RESPONSE | VCX_PKT_FIRST,
    [ROCE_READ_RESPONSE_MIDDLE] = VCX_PKT_READ_RESPONSE,
    [ROCE_READ_RESPONSE_LAST] = VCX_PKT_READ_RESPONSE | VCX_PKT_LAST,
    [ROCE_READ_RESPONSE_ONLY] = VCX_PKT_READ_RESPONSE | VCX_PKT_ONLY,
    [ROCE_ACKNOWLEDGE] = VCX_PKT_ACK | VCX_PKT_ONLY,
    [ROCE_ATOMIC_ACKNOWLEDGE] = VCX_PKT_ATOMIC_ACK | VCX_PKT_ONLY,
    [ROCE_COMPARE_SWAP] = VCX_PKT_COMPARE_SWAP | VCX_PKT_ONLY,
    [ROCE_FETCH_ADD] = VCX_PKT_FETCH_ADD | VCX_PKT_ONLY,
    [ROCE_MASKED_COMPARE_SWAP] =
        VCX_PKT_COMPARE_SWAP | VCX_PKT_MASKED | VCX_PKT_ONLY,
    [ROCE_MASKED_FETCH_ADD] = VCX_PKT_FETCH_ADD | VCX_PKT_MASKED | VCX_PKT_ONLY,
};

/*
 * Moves the fields of the extension headers between a packet and a frame,
 * so that one description of them serves to build, to parse and to measure.
 */
typedef struct Codec {
    const uint8_t *in;
    uint8_t *out;
    size_t size;
} Codec;

static uint64_t code(Codec *codec, size_t size, uint64_t value)
{
    if (codec->out) {
        stn_be_p(codec->out + codec->size, size, value);
    } else if (codec->in) {
        value = ldn_be_p(codec->in + codec->size, size);
    }
    codec->size += size;
    return value;
}

#define CODE(codec, field) ((field) = code(codec, sizeof(field), field))

static void code_dc(Codec *codec, VcxPacket *packet)
{
    uint64_t word = deposit64(packet->connection, R_DC_SOURCE_QPN_SHIFT,
                              R_DC_SOURCE_QPN_LENGTH, packet->source_qpn);

    if (!(packet->traits & VCX_PKT_RESPONSE)) {
        CODE(codec, packet->access_key);
    }
    CODE(codec, word);
    packet->connection = FIELD_EX64(word, DC, CONNECTION);
    packet->source_qpn = FIELD_EX64(word, DC, SOURCE_QPN);
}

static void code_extensions(Codec *codec, VcxPacket *packet)
{
    unsigned traits = packet->traits;
    bool has_aeth = (traits & VCX_PKT_RESPONSE) && (traits & VCX_PKT_ONLY);
    bool has_reth = (traits & (VCX_PKT_WRITE | VCX_PKT_READ)) &&
                    (traits & VCX_PKT_FIRST);

    if (traits & VCX_PKT_NOTICE) {
        /* Sixteen reserved bytes. */
        code(codec, sizeof(uint64_t), 0);
        code(codec, sizeof(uint64_t), 0);
    }
    if (packet->service == ROCE_UD) {
        CODE(codec, packet->qkey);
        CODE(codec, packet->source_qpn);
    }
    if (packet->service == ROCE_DC) {
        code_dc(codec, packet);
    }
    if (packet->service == ROCE_XRC && !(traits & VCX_PKT_RESPONSE)) {
        CODE(codec, packet->xrc_srq);
    }
    if (has_reth || (traits & VCX_PKT_ATOMIC)) {
        CODE(codec, packet->address);
        CODE(codec, packet->key);
    }
    if (has_reth || (traits & VCX_PKT_MASKED)) {
        CODE(codec, packet->total_length);
    }
    if (traits & VCX_PKT_ATOMIC) {
        CODE(codec, packet->swap_add);
        CODE(codec, packet->compare);
    }
    if (traits & VCX_PKT_MASKED) {
        CODE(codec, packet->swap_mask);
        CODE(codec, packet->compare_mask);
    }
    if (has_aeth) {
        uint32_t aeth = FIELD_DP32(packet->msn, AETH, SYNDROME,
                                   packet->syndrome);

        CODE(codec, aeth);
        packet->syndrome = FIELD_EX32(aeth, AETH, SYNDROME);
        packet->msn = FIELD_EX32(aeth, AETH, MSN);
    }
    if (traits & VCX_PKT_ATOMIC_ACK) {
        CODE(codec, packet->original);
    }
    if (traits & (VCX_PKT_IMMEDIATE | VCX_PKT_INVALIDATE)) {
        CODE(codec, packet->immediate);
    }
}

/* Returns the size of the extension headers; writes them if there is @out. */
static size_t put_extensions(const VcxPacket *packet, uint8_t *out)
{
    VcxPacket copy = *packet;
    Codec codec = { .out = out };

    code_extensions(&codec, &copy);
    return codec.size;
}

uint8_t vcx_packet_opcode(const VcxPacket *packet)
{
    if (packet->traits == VCX_PKT_NOTICE) {
        return ROCE_CNP_OPCODE;
    }
    for (int i = 0; i < ARRAY_SIZE(operation_traits); i++) {
        if (operation_traits[i] == packet->traits) {
            return FIELD_DP8(i, ROCE_OPCODE, SERVICE, packet->service);
        }
    }
    g_assert_not_reached();
}

uint16_t vcx_packet_tci(const VcxPacket *packet)
{
    return FIELD_DP32(packet->source->vlan, TCI, PRIORITY,
                      packet->path->priority);
}

static uint16_t ethertype_of(const VcxPacket *packet)
{
    return packet->source->is_roce_v1 ? ROCE_V1_ETHERTYPE :
           vcx_gid_is_ipv4(packet->path->gid) ? ETH_P_IP : ETH_P_IPV6;
}

/* Here and below, the GRH of version 1 counts as an IP header. */
static size_t ip_header_size(uint16_t ethertype)
{
    return ethertype == ETH_P_IP ? sizeof(struct ip_header)
                                 : sizeof(struct ip6_header);
}

static size_t udp_header_size(uint16_t ethertype)
{
    return ethertype == ROCE_V1_ETHERTYPE ? 0 : sizeof(udp_header);
}

static size_t ip_payload_size(const VcxPacket *packet)
{
    return udp_header_size(ethertype_of(packet)) + sizeof(RoceBth) +
           put_extensions(packet, NULL) + ROUND_UP(packet->length, 4) +
           ROCE_ICRC_SIZE;
}

static uint8_t next_header(const VcxGid *source)
{
    return source->is_roce_v1 ? ROCE_V1_NEXT_HEADER : IP_PROTO_UDP;
}

static size_t ethernet_header_size(const VcxPacket *packet)
{
    return ETH_HLEN + (packet->source->has_vlan ? sizeof(struct vlan_header)
                                                : 0);
}

/* Flattened, so that the compiler reduces the codec to a sum of sizes. */
size_t QEMU_FLATTEN vcx_packet_frame_size(const VcxPacket *packet)
{
    return ethernet_header_size(packet) + ip_header_size(ethertype_of(packet)) +
           ip_payload_size(packet);
}

VcxWriteOverhead QEMU_FLATTEN vcx_write_overhead(const VcxGid *source,
                                                 const VcxPath *path,
                                                 RoceService service)
{
    VcxPacket later = { source, path, service, VCX_PKT_WRITE };
    VcxPacket first = { source, path, service, VCX_PKT_WRITE | VCX_PKT_FIRST };

    return (VcxWriteOverhead) {
        vcx_packet_frame_size(&first), vcx_packet_frame_size(&later)
    };
}

size_t QEMU_FLATTEN vcx_ack_frame_size(const VcxGid *source,
                                       const VcxPath *path, RoceService service)
{
    VcxPacket ack = { source, path, service, VCX_PKT_ACK | VCX_PKT_ONLY };

    return vcx_packet_frame_size(&ack);
}

static void put_ip_header(const VcxPacket *packet, uint8_t *out)
{
    const VcxPath *path = packet->path;

    if (ethertype_of(packet) == ETH_P_IP) {
        struct ip_header ip = {
            .ip_ver_len = IP4_VERSION_AND_LENGTH,
            .ip_tos = path->traffic_class,
            .ip_len = cpu_to_be16(sizeof(ip) + ip_payload_size(packet)),
            .ip_off = cpu_to_be16(IP_DF),
            .ip_ttl = path->hop_limit,
            .ip_p = IP_PROTO_UDP,
            .ip_src = vcx_gid_ipv4(packet->source->address),
            .ip_dst = vcx_gid_ipv4(path->gid),
        };

        eth_fix_ip4_checksum(&ip, sizeof(ip));
        memcpy(out, &ip, sizeof(ip));
    } else {
        uint32_t word = FIELD_DP32(0, ROCE_GRH, FLOW_LABEL, path->flow_label);
        struct ip6_header ip;

        word = FIELD_DP32(word, ROCE_GRH, TRAFFIC_CLASS, path->traffic_class);
        word = FIELD_DP32(word, ROCE_GRH, VERSION, IP_HEADER_VERSION_6);
        ip.ip6_ctlun.ip6_un1 = (struct ip6_hdrctl) {
            .ip6_un1_flow = cpu_to_be32(word),
            .ip6_un1_plen = cpu_to_be16(ip_payload_size(packet)),
            .ip6_un1_nxt = next_header(packet->source),
            .ip6_un1_hlim = path->hop_limit,
        };
        memcpy(&ip.ip6_src, packet->source->address, VCX_GID_SIZE);
        memcpy(&ip.ip6_dst, path->gid, VCX_GID_SIZE);
        memcpy(out, &ip, sizeof(ip));
    }
}

void vcx_packet_write_grh(const VcxPacket *packet, uint8_t *grh)
{
    memset(grh, 0, ROCE_GRH_SIZE);
    if (!packet->path->lacks_grh) {
        put_ip_header(packet, grh + ROCE_GRH_SIZE -
                              ip_header_size(ethertype_of(packet)));
    }
}

static uint8_t *put(uint8_t *out, const void *data, size_t len)
{
    if (len) {
        memcpy(out, data, len);
    }
    return out + len;
}

static uint8_t *put_ethernet_header(const VcxPacket *packet, uint8_t *out)
{
    out = put(out, &packet->path->mac, ETH_ALEN);
    out = put(out, &packet->source->mac, ETH_ALEN);
    if (packet->source->has_vlan) {
        stw_be_p(out, ETH_P_VLAN);
        stw_be_p(out + sizeof(uint16_t), vcx_packet_tci(packet));
        out += sizeof(struct vlan_header);
    }
    stw_be_p(out, ethertype_of(packet));
    return out + sizeof(uint16_t);
}

size_t vcx_packet_build(const VcxPacket *packet, uint8_t *frame)
{
    uint16_t ethertype = ethertype_of(packet);
    size_t pad = -packet->length % 4;
    udp_header udp = {
        .uh_sport = cpu_to_be16(packet->path->udp_port),
        .uh_dport = cpu_to_be16(ROCE_UDP_PORT),
        .uh_ulen = cpu_to_be16(ip_payload_size(packet)),
    };
    RoceBth bth = {
        .opcode = vcx_packet_opcode(packet),
        .flags = R_ROCE_BTH_FLAGS_MIGRATED_MASK |
                 pad << R_ROCE_BTH_FLAGS_PAD_SHIFT |
                 packet->solicited << R_ROCE_BTH_FLAGS_SOLICITED_SHIFT,
        .pkey = cpu_to_be16(packet->pkey),
        .qpn = cpu_to_be32(FIELD_DP32(packet->qpn, ROCE_BTH_QPN, BECN,
                                      packet->traits == VCX_PKT_NOTICE)),
        .psn = cpu_to_be32(FIELD_DP32(packet->psn, ROCE_BTH_PSN, ACK_REQUEST,
                                      packet->ack_request) |
                           packet->mtu_note << R_BTH_PSN_MTU_NOTE_SHIFT),
    };
    uint8_t *ip = put_ethernet_header(packet, frame);
    uint8_t *out = ip + ip_header_size(ethertype);

    assert(vcx_packet_frame_size(packet) <= VCX_MAX_ROCE_FRAME);
    put_ip_header(packet, ip);
    out = put(out, &udp, udp_header_size(ethertype));
    out = put(out, &bth, sizeof(bth));
    out += put_extensions(packet, out);
    out = put(out, packet->payload, packet->length);
    memset(out, 0, pad);
    out += pad;
    stl_le_p(out, ib_icrc(ip, ethertype, out - ip));
    return out + ROCE_ICRC_SIZE - frame;
}

/* The parsers for IP return the size of its payload, or -1. */
static ssize_t parse_ip4(const uint8_t *in, VcxArrival *arrival)
{
    struct ip_header ip;

    memcpy(&ip, in, sizeof(ip));
    if (ip.ip_ver_len != IP4_VERSION_AND_LENGTH || ip.ip_p != IP_PROTO_UDP ||
        IP4_IS_FRAGMENT(&ip) || net_raw_checksum((uint8_t *)&ip, sizeof(ip))) {
        return -1;
    }
    arrival->path.traffic_class = ip.ip_tos;
    arrival->path.hop_limit = ip.ip_ttl;
    vcx_gid_set_ipv4(arrival->source.address, ip.ip_src);
    vcx_gid_set_ipv4(arrival->path.gid, ip.ip_dst);
    return be16_to_cpu(ip.ip_len) - (ssize_t)sizeof(ip);
}

static ssize_t parse_ip6(const uint8_t *in, VcxArrival *arrival)
{
    uint32_t word = ldl_be_p(in);
    struct ip6_header ip;

    memcpy(&ip, in, sizeof(ip));
    memcpy(arrival->source.address, &ip.ip6_src, VCX_GID_SIZE);
    memcpy(arrival->path.gid, &ip.ip6_dst, VCX_GID_SIZE);
    if (FIELD_EX32(word, ROCE_GRH, VERSION) != IP_HEADER_VERSION_6 ||
        ip.ip6_ctlun.ip6_un1.ip6_un1_nxt != next_header(&arrival->source) ||
        (!arrival->source.is_roce_v1 &&
         (vcx_gid_is_ipv4(arrival->source.address) ||
          vcx_gid_is_ipv4(arrival->path.gid)))) {
        return -1;
    }
    arrival->path.traffic_class = FIELD_EX32(word, ROCE_GRH, TRAFFIC_CLASS);
    arrival->path.flow_label = FIELD_EX32(word, ROCE_GRH, FLOW_LABEL);
    arrival->path.hop_limit = ip.ip6_ctlun.ip6_un1.ip6_un1_hlim;
    return be16_to_cpu(ip.ip6_ctlun.ip6_un1.ip6_un1_plen);
}

static bool service_allows(RoceService service, unsigned traits)
{
    switch (service) {
    case ROCE_RC:
    case ROCE_XRC:
    case ROCE_DC:
        return true;
    case ROCE_CNP:
        return traits == VCX_PKT_NOTICE;
    case ROCE_UC:
        return (traits & (VCX_PKT_SEND | VCX_PKT_WRITE)) &&
               !(traits & VCX_PKT_INVALIDATE);
    case ROCE_UD:
        return (traits & ~VCX_PKT_IMMEDIATE) == (VCX_PKT_SEND | VCX_PKT_ONLY);
    }
    return false;
}

/* Decodes the @len bytes from the BTH up to the ICRC. */
static bool parse_transport(const uint8_t *in, size_t len, VcxPacket *packet)
{
    const RoceBth *bth = (const RoceBth *)in;
    size_t pad = FIELD_EX8(bth->flags, ROCE_BTH_FLAGS, PAD);
    Codec codec = { .in = in + sizeof(*bth) };
    size_t overhead;

    packet->service = FIELD_EX8(bth->opcode, ROCE_OPCODE, SERVICE);
    packet->traits = operation_traits[FIELD_EX8(bth->opcode, ROCE_OPCODE,
                                                OPERATION)] ?: VCX_PKT_UNKNOWN;
    if (bth->opcode == ROCE_CNP_OPCODE) {
        packet->traits = VCX_PKT_NOTICE;
    }
    overhead = sizeof(*bth) + put_extensions(packet, NULL) + pad;
    if (!service_allows(packet->service, packet->traits) ||
        FIELD_EX8(bth->flags, ROCE_BTH_FLAGS, VERSION) ||
        len % 4 || len < overhead || len - overhead > ROCE_MAX_PAYLOAD) {
        return false;
    }

    packet->pkey = be16_to_cpu(bth->pkey);
    packet->solicited = FIELD_EX8(bth->flags, ROCE_BTH_FLAGS, SOLICITED);
    packet->qpn = extract32(be32_to_cpu(bth->qpn), 0, 24);
    packet->psn = FIELD_EX32(be32_to_cpu(bth->psn), ROCE_BTH_PSN, PSN);
    packet->ack_request = FIELD_EX32(be32_to_cpu(bth->psn), ROCE_BTH_PSN,
                                     ACK_REQUEST);
    packet->mtu_note = FIELD_EX32(be32_to_cpu(bth->psn), BTH_PSN, MTU_NOTE);
    code_extensions(&codec, packet);
    packet->source_qpn = extract32(packet->source_qpn, 0, 24);
    packet->xrc_srq = extract32(packet->xrc_srq, 0, 24);
    packet->payload = codec.in + codec.size;
    packet->length = len - overhead;
    return true;
}

VcxParseResult vcx_packet_parse(const uint8_t *frame, size_t len,
                                VcxArrival *arrival)
{
    const uint8_t *end = frame + len;
    const uint8_t *ip = frame + ETH_HLEN;
    uint16_t type = lduw_be_p(ip - sizeof(type));
    const uint8_t *bth, *trailer;
    udp_header udp = { };
    size_t ip_size, udp_size;
    ssize_t carried;

    *arrival = (VcxArrival) {
        .packet = { .source = &arrival->source, .path = &arrival->path },
    };
    memcpy(&arrival->path.mac, frame, ETH_ALEN);
    memcpy(&arrival->source.mac, frame + ETH_ALEN, ETH_ALEN);
    if (type == ETH_P_VLAN && end - ip >= sizeof(struct vlan_header)) {
        arrival->source.vlan = FIELD_EX32(lduw_be_p(ip), TCI, VLAN);
        arrival->source.has_vlan = arrival->source.vlan;
        arrival->path.priority = FIELD_EX32(lduw_be_p(ip), TCI, PRIORITY);
        ip += sizeof(struct vlan_header);
        type = lduw_be_p(ip - sizeof(type));
    }

    ip_size = ip_header_size(type);
    udp_size = udp_header_size(type);
    if ((type != ETH_P_IP && type != ETH_P_IPV6 && type != ROCE_V1_ETHERTYPE) ||
        end - ip < ip_size + udp_size) {
        return VCX_PARSE_NOT_ROCE;
    }
    memcpy(&udp, ip + ip_size, udp_size);
    if (udp_size && be16_to_cpu(udp.uh_dport) != ROCE_UDP_PORT) {
        return VCX_PARSE_NOT_ROCE;
    }
    arrival->source.is_roce_v1 = type == ROCE_V1_ETHERTYPE;
    carried = type == ETH_P_IP ? parse_ip4(ip, arrival)
                               : parse_ip6(ip, arrival);
    if (carried < 0) {
        return VCX_PARSE_NOT_ROCE;
    }

    if ((udp_size && carried != be16_to_cpu(udp.uh_ulen)) ||
        carried > end - ip - ip_size ||
        carried < udp_size + sizeof(RoceBth) + ROCE_ICRC_SIZE) {
        return VCX_PARSE_MALFORMED;
    }
    arrival->path.udp_port = be16_to_cpu(udp.uh_sport);
    bth = ip + ip_size + udp_size;
    trailer = ip + ip_size + carried - ROCE_ICRC_SIZE;
    arrival->size = trailer + ROCE_ICRC_SIZE - frame;
    if ((uint32_t)ldl_le_p(trailer) != ib_icrc(ip, type, trailer - ip)) {
        return VCX_PARSE_BAD_ICRC;
    }
    return parse_transport(bth, trailer - bth, &arrival->packet) ?
           VCX_PARSE_OK : VCX_PARSE_MALFORMED;
}
