/*
 * vcx: the InfiniBand side of the port: its link, its state and its events
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_INFINIBAND_H
#define VCX_NET_INFINIBAND_H

#include "qemu/timer.h"
#include "hw/rdma/core/function.h"
#include "hw/rdma/ib/agent.h"
#include "hw/rdma/net/gid.h"

typedef struct VcxInfiniband {
    IbPort port;
    /* Made of the port's prefix and GUIDs. */
    VcxGid gids[IB_PORT_GUIDS];
    uint64_t link_downs;

    /* The driver has QP 0, without which nothing would answer a manager. */
    bool has_agent;
    /* Until then, the driver is taken to be setting up.  It is not saved. */
    int64_t settles_at;
    bool must_restart;
    /* As in greetings: 0 while we do not try, or have no peer. */
    uint32_t epoch;
    uint32_t peer_epoch;
    /* The latest greeting, until the port's work has seen to it. */
    bool has_heard;
    uint32_t heard_epoch;
    uint32_t heard_echo;
    bool owes_greeting;
    /* Runs after each greeting, and holds back the next. */
    QEMUTimer pause_timer;
} VcxInfiniband;

static inline bool vcx_is_infiniband(const VcxSettings *settings)
{
    return settings->link == VCX_LINK_LAYER_IB;
}

void vcx_ib_init(VcxPort *port);
void vcx_ib_reset(VcxPort *port);

/* Keeps the next reset from telling the peer, since a load will follow. */
void vcx_ib_abandon(VcxPort *port);

/* Takes the link up or down as need be.  It is a step of the port's work. */
void vcx_ib_train(VcxPort *port);

/* Call before sending a packet, which the peer would drop until greeted. */
void vcx_ib_greet_first(VcxPort *port);

/* Returns false if the frame is no greeting. */
bool vcx_ib_hear(VcxPort *port, const uint8_t *frame, size_t len);

void vcx_ib_set_agent(VcxPort *port, bool has_agent);

/* If the port still waits for its driver to settle, that starts again. */
void vcx_ib_driver_is_busy(VcxPort *port);

/* Acts on the IB_CHANGED_* that the port's agent reports. */
void vcx_ib_changed(VcxPort *port, unsigned changes);

void vcx_ib_save(VcxPort *port, VcxStream *s);
void vcx_ib_load(VcxPort *port, VcxStream *s);

/* agents.c */

IbCounters vcx_ib_counters(const VcxPort *port);

/* Turns @mad into its response.  @node has what only the firmware knows. */
void vcx_ib_answer(VcxPort *port, IbNode node, IbMad *mad);

/* Sends QP @qpn the response to a request of the performance class. */
void vcx_ib_serve_counters(VcxPort *port, const IbMad *request,
                           const IbRoute *back, uint32_t qpn, uint16_t pkey);

/* Tells the subnet manager of new capabilities, or of a new description. */
void vcx_ib_send_trap(VcxPort *port, bool new_description);

#endif
