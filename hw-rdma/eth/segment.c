/*
 * vcx: cutting a long TCP or UDP frame into segments
 *
 * net_tx_pkt would cut UDP into IP fragments, where a ConnectX makes
 * whole datagrams.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/eth/segment.h"

static void fix_tcp_header(uint8_t *tcp, size_t offset, bool is_last)
{
    uint8_t *sequence = tcp + offsetof(tcp_header, th_seq);
    uint8_t *flags = tcp + offsetof(tcp_header, th_offset_flags);
    uint16_t dropped = (offset ? TH_CWR : 0) | (is_last ? 0 : TH_FIN | TH_PUSH);

    stl_be_p(sequence, ldl_be_p(sequence) + offset);
    stw_be_p(flags, lduw_be_p(flags) & ~dropped);
}

size_t vcx_frame_segment(const uint8_t *frame, size_t len,
                         const VcxHeaders *headers, size_t mss, unsigned index,
                         uint8_t *segment)
{
    size_t offset = index * mss;
    size_t left = len - headers->payload_start - offset;
    size_t payload = MIN(left, mss);
    VcxHeaders own = *headers;

    own.ip_end = headers->payload_start + payload;
    memcpy(segment, frame, headers->payload_start);
    memcpy(segment + headers->payload_start,
           frame + headers->payload_start + offset, payload);

    vcx_frame_set_lengths(segment, &own);
    if (headers->ip_version == IP_HEADER_VERSION_4) {
        uint8_t *id = segment + headers->l3_start +
                      offsetof(struct ip_header, ip_id);

        stw_be_p(id, lduw_be_p(id) + index);
    }
    if (headers->l4 == ETH_L4_HDR_PROTO_TCP) {
        fix_tcp_header(segment + headers->l4_start, offset, payload == left);
    }
    vcx_frame_set_checksums(segment, &own, VCX_CHECKSUM_IP | VCX_CHECKSUM_L4);
    return own.ip_end;
}
