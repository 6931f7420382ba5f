/*
 * vcx: VcxTransport, the table of all that differs between transports
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_TRANSPORT_H
#define VCX_ROCE_TRANSPORT_H

#include "hw/rdma/roce/connection.h"

typedef struct VcxTransport {
    uint8_t type;               /* MLX5_QPC_ST_* */
    VcxQpService name;
    RoceService service;
    /* The VCX_PKT_* bits that its requests may have. */
    unsigned requests;

    bool is_connected;
    bool is_reliable;
    /* A failed request stops the send queue alone. */
    bool survives_send_errors;
    bool pages_requests;
    bool scatters_to_cqe;
    bool joins_groups;
    /* A driver's own QP.  Faults meant for programs must not land on it. */
    bool is_housekeeping;
    /* It is QP 1 on the wire. */
    bool is_gsi;
    /* See VcxUmrIssuer. */
    bool is_privileged;

    /* Sets a request's destination, consuming any WQE segments at *@at. */
    void (*address)(VcxQp *qp, VcxRequest *request, size_t *at);
    uint64_t (*longest_message)(const VcxQp *qp);

    /* Finds a packet's connection.  NULL if the QP is not on the network. */
    VcxConnection *(*admit)(VcxQp *qp, const VcxPacket *packet, Error **errp);
    /* Hands it to the completer or the responder. */
    void (*receive)(VcxConnection *conn, const VcxPacket *packet);
    bool (*sequence)(VcxConnection *conn, const VcxPacket *packet);
    /*
     * Optional.  If set, each request chooses an SRQ, which also supplies the
     * PD and the CQ, and the QP has no receive side of its own.
     */
    VcxSrq *(*choose_srq)(VcxConnection *conn, const VcxPacket *packet,
                          Error **errp);
} VcxTransport;

/* connected.c */
extern const VcxTransport vcx_rc_transport, vcx_uc_transport, vcx_xrc_transport;
/* datagram.c */
extern const VcxTransport vcx_ud_transport, vcx_gsi_transport,
    vcx_umr_transport;

/* Returns NULL if there is none of that @type. */
const VcxTransport *vcx_transport_find(unsigned type);

#endif
