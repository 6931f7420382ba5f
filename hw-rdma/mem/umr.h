/*
 * vcx: user-mode memory registration (UMR)
 *
 * A UMR is a work request that changes a memory key's context or table,
 * without a firmware command.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_MEM_UMR_H
#define VCX_MEM_UMR_H

#include "hw/rdma/mem/mkey.h"

/* The queue to which a UMR was posted. */
typedef struct VcxUmrIssuer {
    VcxFunction *fn;
    VcxDomain domain;
    /* It may change keys of any PD, and move them to another. */
    bool is_privileged;
    bool may_set_bus_addresses;
} VcxUmrIssuer;

/* A whole WQE, of any length. */
typedef struct VcxUmr {
    const uint8_t *wqe;
    size_t size;
} VcxUmr;

/* Changes either all that was asked for or nothing. */
VcxSyndrome vcx_umr_execute(const VcxUmrIssuer *issuer, VcxUmr umr,
                            Error **errp);

uint32_t vcx_umr_key(VcxUmr umr);
/* Whether the UMR may take away what earlier requests still need. */
bool vcx_umr_may_revoke(VcxUmr umr);
/* Whether it makes a key that a peer can use. */
bool vcx_umr_opens_to_peers(VcxUmr umr);

#endif
