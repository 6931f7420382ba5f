/*
 * vcx: VcxTransport, the table of all that differs between transports
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_TRANSPORT_H
#define VCX_ROCE_TRANSPORT_H

#include "hw/rdma/roce/connection.h"

#define VCX_UNRELIABLE_REQUESTS \
    (VCX_PKT_SEND | VCX_PKT_WRITE | VCX_PKT_IMMEDIATE)
#define VCX_RELIABLE_REQUESTS                                       \
    (VCX_UNRELIABLE_REQUESTS | VCX_PKT_INVALIDATE | VCX_PKT_READ |  \
     VCX_PKT_ATOMIC | VCX_PKT_MASKED)

typedef struct VcxTransport {
    uint8_t type;               /* MLX5_QPC_ST_* */
    VcxQpService name;
    RoceService service;
    /* The VCX_PKT_* bits that its requests may have. */
    unsigned requests;

    /* The context names its only peer. */
    bool is_connected;
    /* Both ends must have the same path MTU, and cut messages by it. */
    bool has_path_mtu;
    bool is_reliable;
    bool only_sends;
    /* It has a connection for each peer, and a bad request fails only that. */
    bool is_target;
    bool has_streams;
    /* A failed request stops the send queue alone. */
    bool survives_send_errors;
    bool pages_requests;
    bool scatters_to_cqe;
    bool joins_groups;
    /* A driver's own QP.  Faults meant for programs must not land on it. */
    bool is_housekeeping;
    /* It is QP 0 or QP 1 on the wire. */
    bool is_smi;
    bool is_gsi;
    /* See VcxUmrIssuer. */
    bool is_privileged;

    /* Sets a request's destination, consuming any WQE segments at *@at. */
    void (*address)(VcxQp *qp, VcxRequest *request, size_t *at);
    uint64_t (*longest_message)(const VcxQp *qp);

    /* Optional.  Prepares to send @request.  Returns false to wait. */
    bool (*connect)(VcxQp *qp, VcxRequest *request);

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
/* dci.c and dct.c */
extern const VcxTransport vcx_dci_transport, vcx_dct_transport;
/* datagram.c */
extern const VcxTransport vcx_ud_transport, vcx_smi_transport,
    vcx_gsi_transport, vcx_umr_transport;

/* Returns NULL if the adapter has none of that @type. */
const VcxTransport *vcx_transport_find(const VcxFunction *fn, unsigned type);

#endif
