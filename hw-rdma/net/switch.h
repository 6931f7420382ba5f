/*
 * vcx: the adapter's internal switch, between its port and its vports
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_SWITCH_H
#define VCX_NET_SWITCH_H

#include "net/net.h"
#include "hw/rdma/net/impair.h"

typedef struct VcxSwitch {
    VcxPort *port;
    /* The packet rules, for RoCE from the vports and to them. */
    VcxImpairment outgoing;
    VcxImpairment incoming;
    /* Tells the PF of the vports that have changed. */
    VcxWork report_work;
} VcxSwitch;

void vcx_switch_init(VcxSwitch *sw, VcxPort *port);
/* Drops the frames that rules hold back. */
void vcx_switch_reset(VcxSwitch *sw);
/* Drops only those that they hold for one vport. */
void vcx_switch_forget(VcxSwitch *sw, const VcxVport *vport);
void vcx_switch_destroy(VcxSwitch *sw);

/* The PF's vport.  It gets the frames from the wire while there is no FDB. */
VcxVport *vcx_switch_manager(const VcxSwitch *sw);

bool vcx_switch_has_packet_rules(const VcxSwitch *sw);

/* Takes a frame from a vport.  @qpn is as for vcx_vport_transmit(). */
void vcx_switch_send(VcxSwitch *sw, const VcxFrame *frame, uint32_t qpn);

/* Takes a frame from the wire. */
void vcx_switch_receive(VcxSwitch *sw, const uint8_t *bytes, size_t len);

/* eswitch.c */

/* Passes a frame on to the other vports and the wire, as the PF has set up. */
void vcx_eswitch_forward(VcxSwitch *sw, const VcxFrame *frame);

/* Hands a frame back to its sender. */
void vcx_eswitch_return(VcxFrame frame);

#endif
