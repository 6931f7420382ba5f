/*
 * vcx: the counters of the frames that cross a port's wire
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_WIRE_H
#define VCX_NET_WIRE_H

#include "hw/rdma/net/frame.h"
#include "hw/rdma/net/port-settings.h"

/* RFC 2819's ranges of lengths, and four more for jumbo frames. */
#define VCX_SIZE_RANGES     10

/* Everything that crossed the wire one way, whatever became of it. */
typedef struct VcxWireCounters {
    VcxTraffic all;
    VcxTraffic by_priority[VCX_PRIORITIES];
    uint64_t by_size[VCX_SIZE_RANGES];
    uint64_t multicast;
    uint64_t broadcast;
    uint64_t too_long;
} VcxWireCounters;

void vcx_wire_count(VcxWireCounters *wire, const uint8_t *frame, size_t len,
                    unsigned mtu);

void vcx_wire_save(const VcxWireCounters *wire, VcxStream *s);
void vcx_wire_load(VcxWireCounters *wire, VcxStream *s);

#endif
