/*
 * vcx: the three codes with which a card reports a failed work request
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_FAILURE_H
#define VCX_CORE_FAILURE_H

#include "qapi/qapi-types-rdma.h"
#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/core/stream.h"

/* All zeros for a success. */
typedef struct VcxFailure {
    uint8_t syndrome;           /* VcxSyndrome, which becomes the status */
    uint8_t vendor;             /* vendor_err, which names the place */
    uint8_t hardware;           /* names the check */
} VcxFailure;

/* The check that an access through a key has failed. */
typedef enum VcxDenial {
    VCX_DENIAL_NONE,
    VCX_DENIAL_UNKNOWN_KEY,
    VCX_DENIAL_DEAD_KEY,
    VCX_DENIAL_DOMAIN,
    VCX_DENIAL_RIGHTS,
    VCX_DENIAL_RANGE,
    /* The key allows the access, but the page is not present. */
    VCX_DENIAL_ABSENT,
    VCX_DENIAL_BUS,
} VcxDenial;

/* Adds what a card usually says with @syndrome in a send queue's CQE. */
VcxFailure vcx_failure(VcxSyndrome syndrome);

VcxFailure vcx_access_failure(VcxMkeyAccess right, VcxDenial denial);

extern const VMStateDescription vmstate_vcx_failure;

#endif
