/*
 * vcx: counts of frames and their bytes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_TRAFFIC_H
#define VCX_CORE_TRAFFIC_H

#include "hw/rdma/core/stream.h"

/* Saved states have these numbers, so new classes go at the end. */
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

static inline void vcx_traffic_merge(VcxTraffic *traffic, VcxTraffic more)
{
    traffic->packets += more.packets;
    traffic->octets += more.octets;
}

/* For an array of @count, which may have been shorter when it was saved. */
void vcx_traffic_save(const VcxTraffic *traffic, unsigned count, VcxStream *s);
void vcx_traffic_load(VcxTraffic *traffic, unsigned count, VcxStream *s);

#endif
