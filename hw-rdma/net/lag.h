/*
 * vcx: link aggregation (LAG): RoCE of the first port over both ports
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_LAG_H
#define VCX_NET_LAG_H

#include "hw/rdma/net/frame.h"

typedef struct VcxLag {
    bool is_active;
    /* The RDMA driver has asked for the second port's RoCE frames. */
    bool joins_vport;
    /* The port that serves each affinity.  Both count from 1. */
    uint8_t ports[VCX_MAX_PORTS];
} VcxLag;

/* Returns the port by which a frame from a vport of @port leaves. */
VcxPort *vcx_lag_sender(VcxPort *port, const VcxFrame *frame);

/* Returns the port whose switch gets a frame from @port's wire, or NULL. */
VcxPort *vcx_lag_receiver(VcxPort *port, const uint8_t *bytes, size_t len);

#endif
