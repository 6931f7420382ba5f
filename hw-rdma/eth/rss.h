/*
 * vcx: receive-side scaling (RSS), which chooses a receive queue
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ETH_RSS_H
#define VCX_ETH_RSS_H

#include "hw/rdma/vcx-ifc.h"
#include "hw/rdma/core/function.h"
#include "hw/rdma/flow/headers.h"

typedef struct VcxRqt {
    VcxObject obj;
    uint16_t max_size;
    uint16_t size;
    uint32_t *rqs;
} VcxRqt;

typedef struct VcxTir {
    VcxObject obj;
    VcxRqt *rqt;                /* NULL if the context names one RQ */
    uint8_t context[IFC_SIZE(tirc)];
} VcxTir;

typedef struct VcxVerdict {
    uint32_t rq;
    uint32_t hash;
    uint8_t hash_type;          /* as in a CQE */
} VcxVerdict;

extern const VcxObjectClass vcx_rqt_class, vcx_tir_class;

void vcx_rqt_set_up(VcxRqt *rqt, unsigned max_size);

VcxVerdict vcx_tir_choose(VcxTir *tir, const uint8_t *frame,
                          const VcxHeaders *headers);

#endif
