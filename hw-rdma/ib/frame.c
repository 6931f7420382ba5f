/*
 * InfiniBand: the frames that carry its packets over a netdev
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/guest-random.h"
#include "hw/rdma/ib/frame.h"
#include "hw/rdma/ib/icrc.h"

#define MAD_OPCODE (ROCE_UD << R_ROCE_OPCODE_SERVICE_SHIFT | ROCE_SEND_ONLY)

QEMU_BUILD_BUG_ON(sizeof(IbFrameHeader) != ETH_HLEN);
QEMU_BUILD_BUG_ON(sizeof(IbGreeting) != ETH_ZLEN);

static uint16_t tag_for(uint16_t lid)
{
    return ib_lid_is_multicast(lid) ? IB_FRAME_MULTICAST_TAG : IB_FRAME_TAG;
}

IbFrameHeader ib_frame_header(const IbRoute *route)
{
    return (IbFrameHeader) {
        .target_tag = cpu_to_be16(tag_for(route->target)),
        .lane_level = FIELD_DP8(route->level, IB_FRAME, LANE,
                                route->is_smp ? IB_MANAGEMENT_LANE : 0),
        .next_header = route->has_grh ? IB_NEXT_GRH : IB_NEXT_BTH,
        .target_lid = cpu_to_be16(route->target),
        .source_tag = cpu_to_be16(IB_FRAME_TAG),
        .source_lid = cpu_to_be16(route->source),
        .ethertype = cpu_to_be16(ROCE_V1_ETHERTYPE),
    };
}

bool ib_frame_route(const uint8_t *frame, size_t len, IbRoute *route)
{
    const IbFrameHeader *header = (const IbFrameHeader *)frame;

    if (len < sizeof(*header)) {
        return false;
    }
    *route = (IbRoute) {
        .target = be16_to_cpu(header->target_lid),
        .source = be16_to_cpu(header->source_lid),
        .level = FIELD_EX8(header->lane_level, IB_FRAME, LEVEL),
        .is_smp = FIELD_EX8(header->lane_level, IB_FRAME, LANE) ==
                  IB_MANAGEMENT_LANE,
        .has_grh = header->next_header == IB_NEXT_GRH,
    };
    return be16_to_cpu(header->ethertype) == ROCE_V1_ETHERTYPE &&
           be16_to_cpu(header->target_tag) == tag_for(route->target) &&
           be16_to_cpu(header->source_tag) == IB_FRAME_TAG &&
           (route->has_grh || header->next_header == IB_NEXT_BTH);
}

void ib_frame_placeholder(uint8_t *gid, uint16_t lid)
{
    memset(gid, 0, IB_GID_SIZE);
    stw_be_p(gid + IB_GID_SIZE - sizeof(lid), lid);
}

static uint32_t icrc_of(const IbMadFrame *frame)
{
    return ib_icrc((const uint8_t *)frame + sizeof(frame->header),
                   ROCE_V1_ETHERTYPE,
                   offsetof(IbMadFrame, icrc) - sizeof(frame->header));
}

void ib_frame_wrap_mad(IbMadFrame *frame, const IbRoute *route, uint32_t qpn,
                       uint16_t pkey)
{
    *frame = (IbMadFrame) {
        .header = ib_frame_header(route),
        .grh_flow = cpu_to_be32(FIELD_DP32(0, ROCE_GRH, VERSION,
                                           IP_HEADER_VERSION_6)),
        .grh_length = cpu_to_be16(sizeof(*frame) - offsetof(IbMadFrame, bth)),
        .grh_next_header = ROCE_V1_NEXT_HEADER,
        .bth.opcode = MAD_OPCODE,
        .bth.pkey = cpu_to_be16(pkey),
        .bth.qpn = cpu_to_be32(qpn),
        .qkey = cpu_to_be32(route->is_smp ? 0 : IB_GSI_QKEY),
        .source_qpn = cpu_to_be32(route->is_smp ? IB_SMI_QPN : ROCE_GSI_QPN),
        .mad = frame->mad,
    };
    ib_frame_placeholder(frame->source_gid, route->source);
    ib_frame_placeholder(frame->target_gid, route->target);
    frame->icrc = cpu_to_le32(icrc_of(frame));
}

const IbMadFrame *ib_frame_as_mad(const uint8_t *frame, size_t len,
                                  const IbRoute *route)
{
    const IbMadFrame *mad = (const IbMadFrame *)frame;

    if (len != sizeof(*mad) || mad->bth.opcode != MAD_OPCODE ||
        le32_to_cpu(mad->icrc) != icrc_of(mad)) {
        return NULL;
    }
    return (route->is_smp ? be32_to_cpu(mad->bth.qpn) == IB_SMI_QPN :
            be32_to_cpu(mad->bth.qpn) == ROCE_GSI_QPN &&
            be32_to_cpu(mad->qkey) == IB_GSI_QKEY) ? mad : NULL;
}

IbGreeting ib_greeting(const uint8_t *mac, uint32_t epoch, uint32_t echo,
                       IbPortState state)
{
    IbGreeting greeting = {
        .target = IB_GREETING_TARGET,
        .ethertype = cpu_to_be16(IB_GREETING_ETHERTYPE),
        .epoch = cpu_to_be32(epoch),
        .echo = cpu_to_be32(echo),
        .state = state,
    };

    memcpy(greeting.source, mac, ETH_ALEN);
    return greeting;
}

const IbGreeting *ib_frame_as_greeting(const uint8_t *frame, size_t len)
{
    const IbGreeting *greeting = (const IbGreeting *)frame;

    return len == sizeof(*greeting) &&
           be16_to_cpu(greeting->ethertype) == IB_GREETING_ETHERTYPE &&
           !memcmp(greeting->target, IB_GREETING_TARGET, ETH_ALEN) ?
           greeting : NULL;
}

uint32_t ib_new_epoch(void)
{
    uint32_t epoch;

    qemu_guest_getrandom_nofail(&epoch, sizeof(epoch));
    return epoch ?: 1;
}
