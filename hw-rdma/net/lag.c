/*
 * vcx: link aggregation (LAG): RoCE of the first port over both ports
 *
 * Each port has an adapter of its own.  In a LAG, the first one's QPs send by
 * either port, and it gets the RoCE frames that arrive at both.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/net/port.h"

static VcxPort *port_for(VcxPort *first, unsigned affinity)
{
    return first->lag.ports[affinity - 1] == 1 ? first : first->sibling;
}

/*
 * Multicast keeps to one port each way.  A switch that does not know of the
 * bond would otherwise hand us two copies, or our own.
 */
VcxPort *vcx_lag_sender(VcxPort *port, const VcxFrame *frame)
{
    if (!frame->affinity || !vcx_port_bonded(port)) {
        return port;
    }
    return port_for(port, is_multicast_ether_addr(frame->bytes) ?
                          1 : frame->affinity);
}

VcxPort *vcx_lag_receiver(VcxPort *port, const uint8_t *bytes, size_t len)
{
    VcxPort *first = port->lag.is_active ? port : port->sibling;
    VcxHeaders headers;

    if (!first || !vcx_port_bonded(first) || !first->lag.joins_vport) {
        return port;
    }
    vcx_frame_parse(bytes, len, &headers);
    if (!vcx_frame_is_roce(bytes, &headers)) {
        return port;
    }
    return is_multicast_ether_addr(bytes) && port != port_for(first, 1) ?
           NULL : first;
}
