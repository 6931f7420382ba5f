/*
 * vcx: counts of frames and their bytes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_TRAFFIC_H
#define VCX_NET_TRAFFIC_H

typedef enum VcxTrafficClass {
    VCX_TRAFFIC_UNICAST,
    VCX_TRAFFIC_MULTICAST,
    VCX_TRAFFIC_BROADCAST,
    VCX_TRAFFIC_ROCE_UNICAST,
    VCX_TRAFFIC_ROCE_MULTICAST,
    VCX_TRAFFIC_ERROR,
    VCX_TRAFFIC__MAX,
} VcxTrafficClass;

typedef struct VcxTraffic {
    uint64_t packets;
    uint64_t octets;
} VcxTraffic;

static inline void vcx_traffic_add(VcxTraffic *traffic, size_t octets)
{
    traffic->packets++;
    traffic->octets += octets;
}

#endif
