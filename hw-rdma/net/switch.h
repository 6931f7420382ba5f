/*
 * vcx: the adapter's internal switch, between its port and its vports
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_SWITCH_H
#define VCX_NET_SWITCH_H

#include "hw/rdma/net/impair.h"

typedef struct VcxSwitch {
    VcxPort *port;
    /* The physical function's comes first. */
    GSList *vports;
    /* The packet rules, for RoCE from the vports and to them. */
    VcxImpairment outgoing;
    VcxImpairment incoming;
} VcxSwitch;

void vcx_switch_init(VcxSwitch *sw, VcxPort *port);
/* Drops the frames that rules hold back. */
void vcx_switch_reset(VcxSwitch *sw);
void vcx_switch_destroy(VcxSwitch *sw);

void vcx_switch_attach(VcxSwitch *sw, VcxVport *vport);
void vcx_switch_detach(VcxSwitch *sw, VcxVport *vport);

/* The physical function's vport, which gets the frames from the wire. */
static inline VcxVport *vcx_switch_manager(const VcxSwitch *sw)
{
    return sw->vports->data;
}

/* Returns the vport that RoCE for @gid goes to, or NULL for the wire. */
VcxVport *vcx_switch_route(const VcxSwitch *sw, const uint8_t *gid);

bool vcx_switch_has_packet_rules(const VcxSwitch *sw);

/* Whether a rule, a capture or the MTU concerns a local frame of @len bytes. */
bool vcx_switch_needs_frame(const VcxSwitch *sw, size_t len);

/* Takes a frame from a vport.  @qpn is as for vcx_vport_transmit(). */
void vcx_switch_send(VcxSwitch *sw, const VcxFrame *frame, uint32_t qpn);

/* Takes a frame from the wire. */
void vcx_switch_receive(VcxSwitch *sw, const uint8_t *bytes, size_t len);

#endif
