/*
 * A libqos driver for vcx: the dynamically connected (DC) transport
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_DC_H
#define VCX_DRIVER_DC_H

#include "srq.h"
#include "wire.h"

#define DC_KEY 0x0123456789abcdefULL

/* A target has no work queues.  @options must name an SRQ. */
Qp dct_new(Verbs *v, QpOptions options);
/* Returns an initiator that is ready to send. */
Qp dci_new(Verbs *v, QpOptions options);

/* Starts a request to a target on the same adapter. */
Wqe dc_wqe(uint8_t opcode, const Qp *dci, const Qp *dct);

/* Starts a request from the wire, or the response to one. */
Packet dc_request(RoceOperation operation, uint32_t dct, uint32_t dci,
                  uint64_t connection, uint32_t psn);
Packet dc_response(RoceOperation operation, uint32_t dct, uint32_t dci,
                   uint64_t connection, uint32_t psn);

#endif
