/*
 * vcx: a frame on its way through the adapter
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_FRAME_H
#define VCX_NET_FRAME_H

#include "hw/rdma/core/function.h"
#include "hw/rdma/core/traffic.h"
#include "hw/rdma/flow/headers.h"

typedef struct VcxFrame {
    const uint8_t *bytes;
    size_t len;
    VcxVport *from;             /* NULL for the wire */
    VcxVport *to;               /* NULL until the switch has chosen */
    /* In a LAG, which port the sender prefers, from 1; or 0 for its own. */
    uint8_t affinity;
    /* The Ethernet queue that sent it, if any, and its transport domain. */
    uint32_t sqn;
    uint32_t domain;
    /* The e-switch's label, once the frame has passed it. */
    uint32_t metadata;
} VcxFrame;

static inline VcxTrafficClass vcx_frame_class(const uint8_t *bytes)
{
    return is_broadcast_ether_addr(bytes) ? VCX_TRAFFIC_BROADCAST :
           is_multicast_ether_addr(bytes) ? VCX_TRAFFIC_MULTICAST :
           VCX_TRAFFIC_UNICAST;
}

/* The length and the bytes of a frame that has to wait. */
void vcx_frame_save(const uint8_t *bytes, size_t len, VcxStream *s);
/* @bytes has room for VCX_MAX_PORT_MTU.  Returns the length. */
size_t vcx_frame_load(uint8_t *bytes, VcxStream *s);

#endif
