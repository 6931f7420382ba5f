/*
 * vcx: parsing Ethernet frames, and their checksums
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/checksum.h"
#include "hw/rdma/vcx-roce.h"
#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/flow/headers.h"

static void parse_ip4(const eth_ip4_hdr_info *info, VcxHeaders *headers)
{
    const struct ip_header *ip = &info->ip4_hdr;

    headers->ip_version = IP_HEADER_VERSION_4;
    headers->ip_protocol = ip->ip_p;
    headers->traffic_class = ip->ip_tos;
    headers->hop_limit = ip->ip_ttl;
    headers->fragment = info->fragment;
    headers->addresses = headers->l3_start + offsetof(struct ip_header, ip_src);
    headers->address_size = sizeof(ip->ip_src);
    headers->ip_end = headers->l3_start + be16_to_cpu(ip->ip_len);
}

static void parse_ip6(const eth_ip6_hdr_info *info, VcxHeaders *headers)
{
    const struct ip6_header *ip = &info->ip6_hdr;

    headers->ip_version = IP_HEADER_VERSION_6;
    headers->ip_protocol = info->l4proto;
    headers->traffic_class = extract32(ldl_be_p(ip), 20, 8);
    headers->hop_limit = ip->ip6_ctlun.ip6_un1.ip6_un1_hlim;
    headers->fragment = info->fragment;
    headers->addresses = headers->l3_start +
                         offsetof(struct ip6_header, ip6_src);
    headers->address_size = sizeof(ip->ip6_src);
    headers->ip_end = headers->l3_start + sizeof(*ip) +
                      be16_to_cpu(ip->ip6_ctlun.ip6_un1.ip6_un1_plen);
}

void vcx_frame_parse(const uint8_t *frame, size_t len, VcxHeaders *headers)
{
    struct iovec iov = { (void *)frame, len };
    eth_ip6_hdr_info ip6;
    eth_ip4_hdr_info ip4;
    eth_l4_hdr_info l4;
    bool is_ip4, is_ip6;
    size_t l4_size;

    /* Such a frame may end within its tags, and holds nothing of interest. */
    *headers = (VcxHeaders) { };
    if (len < ETH_MAX_L2_HDR_LEN) {
        return;
    }

    eth_get_protocols(&iov, 1, 0, &is_ip4, &is_ip6, &headers->l3_start,
                      &headers->l4_start, &headers->payload_start, &ip6, &ip4,
                      &l4);
    headers->outer_type = lduw_be_p(frame + offsetof(struct eth_header,
                                                     h_proto));
    headers->ethertype = lduw_be_p(frame + headers->l3_start -
                                   sizeof(headers->ethertype));
    if (headers->l3_start > ETH_HLEN) {
        headers->tci = lduw_be_p(frame + ETH_HLEN);
    }

    if (headers->l4_start < headers->l3_start + sizeof(struct ip_header) ||
        headers->l4_start > len) {
        return;
    }
    if (is_ip4) {
        parse_ip4(&ip4, headers);
    } else if (is_ip6) {
        parse_ip6(&ip6, headers);
    }

    /* A frame that is to be segmented may be too long to state its length. */
    if (headers->ip_end > len || headers->ip_end < headers->payload_start) {
        headers->ip_end = len;
    }
    l4_size = l4.proto == ETH_L4_HDR_PROTO_TCP ? sizeof(tcp_header)
                                               : sizeof(udp_header);
    if (headers->payload_start >= headers->l4_start + l4_size &&
        headers->payload_start <= len) {
        headers->l4 = l4.proto;
    }
}

bool vcx_frame_is_roce(const uint8_t *frame, const VcxHeaders *headers)
{
    return headers->ethertype == ROCE_V1_ETHERTYPE ||
           vcx_frame_udp_port(frame, headers) == ROCE_UDP_PORT;
}

void vcx_frame_set_lengths(uint8_t *frame, const VcxHeaders *headers)
{
    uint8_t *ip = frame + headers->l3_start;
    size_t len = headers->ip_end - headers->l3_start;

    if (headers->ip_version == IP_HEADER_VERSION_4) {
        stw_be_p(ip + offsetof(struct ip_header, ip_len), len);
    } else if (headers->ip_version) {
        stw_be_p(ip + offsetof(struct ip6_hdrctl, ip6_un1_plen),
                 len - sizeof(struct ip6_header));
    }
    if (headers->l4 == ETH_L4_HDR_PROTO_UDP) {
        stw_be_p(frame + headers->l4_start + offsetof(udp_header, uh_ulen),
                 headers->ip_end - headers->l4_start);
    }
}

static uint32_t sum_of(const uint8_t *frame, size_t start, size_t end)
{
    return net_checksum_add(end - start, (uint8_t *)frame + start);
}

/* Sums the pseudo-header and the TCP or UDP packet. */
static uint32_t l4_sum(const uint8_t *frame, const VcxHeaders *headers)
{
    size_t addresses_end = headers->addresses + 2 * headers->address_size;

    return sum_of(frame, headers->addresses, addresses_end) +
           headers->ip_protocol + (headers->ip_end - headers->l4_start) +
           sum_of(frame, headers->l4_start, headers->ip_end);
}

void vcx_frame_set_checksums(uint8_t *frame, const VcxHeaders *headers,
                             uint8_t which)
{
    if ((which & VCX_CHECKSUM_IP) &&
        headers->ip_version == IP_HEADER_VERSION_4) {
        eth_fix_ip4_checksum(frame + headers->l3_start,
                             headers->l4_start - headers->l3_start);
    }
    if ((which & VCX_CHECKSUM_L4) && vcx_frame_has_ports(headers)) {
        bool is_tcp = headers->l4 == ETH_L4_HDR_PROTO_TCP;
        uint8_t *field = frame + headers->l4_start +
                         (is_tcp ? offsetof(tcp_header, th_sum)
                                 : offsetof(udp_header, uh_sum));
        uint32_t sum;

        stw_be_p(field, 0);
        sum = l4_sum(frame, headers);
        stw_be_p(field, is_tcp ? net_checksum_finish(sum)
                               : net_checksum_finish_nozero(sum));
    }
}

uint8_t vcx_frame_verify_checksums(const uint8_t *frame,
                                   const VcxHeaders *headers)
{
    uint8_t good = 0;

    if (headers->ip_version == IP_HEADER_VERSION_6 ||
        (headers->ip_version == IP_HEADER_VERSION_4 &&
         !net_checksum_finish(sum_of(frame, headers->l3_start,
                                     headers->l4_start)))) {
        good |= VCX_CHECKSUM_IP;
    }
    if (vcx_frame_has_ports(headers) &&
        !net_checksum_finish(l4_sum(frame, headers))) {
        good |= VCX_CHECKSUM_L4;
    }
    return good;
}
