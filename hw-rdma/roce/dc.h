/*
 * vcx: the dynamically connected (DC) transport
 *
 * An initiator (DCI) names a target (DCT) in each request.  While it has
 * requests outstanding it is connected to that one, and both ends behave as RC
 * QPs do.  docs/dc.md describes the protocol, which is our own.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_DC_H
#define VCX_ROCE_DC_H

#include "hw/rdma/roce/qp.h"

/* What a target has besides a QP's state. */
struct VcxDcTarget {
    /* The connections to initiators, by GID and QP number. */
    GTree *peers;
    uint32_t bad_keys;
    /* Runs while a connection may hold a receive WQE. */
    QEMUTimer silence_timer;
};

/* dci.c */

static inline uint16_t vcx_request_stream(const VcxRequest *request)
{
    return be16_to_cpu(vcx_request_control(request)->stream);
}

/* These are for any QP.  One without streams has none that has failed. */
static inline bool vcx_stream_has_failed(const VcxQp *qp,
                                         const VcxRequest *request)
{
    for (unsigned i = 0; i < qp->requester.failed_count; i++) {
        if (qp->requester.failed_streams[i] == vcx_request_stream(request)) {
            return true;
        }
    }
    return false;
}

/* Fails the stream of @request in place of the QP, if one more may fail. */
bool vcx_dci_fail_stream(VcxQp *qp, const VcxRequest *request);
/* Returns false if @stream has not failed. */
bool vcx_dci_reset_stream(VcxQp *qp, uint16_t stream);

/* dct.c */

/* Finds or opens a request's connection.  Returns NULL if it is dropped. */
VcxConnection *vcx_dct_hear(VcxQp *qp, const VcxPacket *packet);

void vcx_dct_init(VcxQp *qp);
void vcx_dct_destroy(VcxQp *qp);
void vcx_dct_save(VcxQp *qp, VcxStream *s);
void vcx_dct_load(VcxQp *qp, VcxStream *s);

#endif
