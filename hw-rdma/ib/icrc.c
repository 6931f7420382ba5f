/*
 * The invariant CRC (ICRC) that ends InfiniBand and RoCE packets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/config-vcx.h"
#ifdef CONFIG_LIBDEFLATE
#include <libdeflate.h>
#define crc32 libdeflate_crc32
#else
#include <zlib.h>
#define crc32 crc32_z
#endif
#include "net/eth.h"
#include "hw/rdma/vcx-roce.h"
#include "hw/rdma/ib/icrc.h"

#define ABSENT_LRH_SIZE 8

uint32_t vcx_crc32(const void *data, size_t len)
{
    return crc32(0, data, len);
}

uint32_t ib_icrc(const uint8_t *ip, uint16_t ethertype, size_t len)
{
    uint8_t masked[ABSENT_LRH_SIZE + sizeof(struct ip6_header) +
                   sizeof(udp_header) + sizeof(RoceBth)];
    uint8_t *l3 = masked + ABSENT_LRH_SIZE;
    uint8_t *udp = l3 + (ethertype == ETH_P_IP ? sizeof(struct ip_header)
                                               : sizeof(struct ip6_header));
    uint8_t *bth = ethertype == ROCE_V1_ETHERTYPE ? udp
                                                  : udp + sizeof(udp_header);
    size_t headers = bth + sizeof(RoceBth) - l3;

    memset(masked, 0xff, ABSENT_LRH_SIZE);
    memcpy(l3, ip, headers);
    if (ethertype == ETH_P_IP) {
        l3[offsetof(struct ip_header, ip_tos)] = 0xff;
        l3[offsetof(struct ip_header, ip_ttl)] = 0xff;
        stw_be_p(l3 + offsetof(struct ip_header, ip_sum), 0xffff);
    } else {
        stl_be_p(l3, ldl_be_p(l3) | ~R_ROCE_GRH_VERSION_MASK);
        l3[offsetof(struct ip6_hdrctl, ip6_un1_hlim)] = 0xff;
    }
    if (ethertype != ROCE_V1_ETHERTYPE) {
        stw_be_p(udp + offsetof(udp_header, uh_sum), 0xffff);
    }
    bth[offsetof(RoceBth, qpn)] = 0xff;

    return crc32(crc32(0, masked, ABSENT_LRH_SIZE + headers), ip + headers,
                 len - headers);
}
