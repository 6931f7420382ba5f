/*
 * vcx: the link, which connects the port to a QEMU netdev
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_LINK_H
#define VCX_NET_LINK_H

#include "net/net.h"
#include "hw/rdma/core/stream.h"

typedef struct VcxLink VcxLink;

typedef enum VcxLinkResult {
    VCX_LINK_SENT,
    /* The netdev is backed up, and has queued a copy. */
    VCX_LINK_QUEUED,
    VCX_LINK_DISCARDED,
    /* Discarded, since its peer has stopped taking frames. */
    VCX_LINK_STALLED,
    VCX_LINK_UNROUTABLE,
    VCX_LINK_UNCONNECTED,
} VcxLinkResult;

/* What the link tells its port. */
typedef struct VcxLinkOps {
    /* The frame must be consumed. */
    void (*receive)(VcxLink *link, const uint8_t *frame, size_t len);
    /* A frame that was queued has left the queue. */
    void (*dequeued)(VcxLink *link, VcxLinkResult result);
    void (*carrier_changed)(VcxLink *link);
} VcxLinkOps;

struct VcxLink {
    const VcxLinkOps *ops;
    NICState *nic;
};

/* Gives @conf a MAC address if it has none. */
void vcx_link_open(VcxLink *link, const VcxLinkOps *ops, NICConf *conf,
                   DeviceState *dev);
void vcx_link_close(VcxLink *link);
void vcx_link_change_mac(VcxLink *link, const MACAddr *mac);

bool vcx_link_has_carrier(const VcxLink *link);

/* Whether a peer has yet to see our frames, as far as the netdev can tell. */
bool vcx_link_is_held_up(const VcxLink *link);

/* Tells a fabric netdev to give up on a peer that stalls for this long. */
void vcx_link_set_patience(VcxLink *link, int64_t nanoseconds);

/* Has a fabric forget our addresses, as a switch does when a link goes down. */
void vcx_link_withdraw(VcxLink *link);

VcxLinkResult vcx_link_send(VcxLink *link, const uint8_t *frame, size_t len);

/* Sends a frame whose fate does not matter, and which nothing waits for. */
void vcx_link_send_aside(VcxLink *link, const uint8_t *frame, size_t len);

/* Discards the frames that are queued. */
void vcx_link_purge(VcxLink *link);

/* Whether the netdev has a filter-dump, which should see loopback too. */
bool vcx_link_is_captured(const VcxLink *link);
void vcx_link_capture(VcxLink *link, const uint8_t *frame, size_t len);

void vcx_link_save(const VcxLink *link, VcxStream *s);
void vcx_link_load(VcxLink *link, VcxStream *s);

#endif
