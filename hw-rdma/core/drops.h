/*
 * vcx: counters of dropped frames, by cause
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_DROPS_H
#define VCX_CORE_DROPS_H

#include "qapi/qapi-types-rdma.h"
#include "hw/rdma/core/stream.h"
#include "hw/rdma/core/typedefs.h"

typedef struct VcxDropCount {
    uint64_t count;
    int64_t time;               /* of the last */
} VcxDropCount;

typedef VcxDropCount VcxDrops[VCX_DROP_CAUSE__MAX][VCX_DIRECTION__MAX];

void vcx_drop(VcxFunction *fn, VcxDirection direction, VcxDropCause cause);

/* Sums over @count functions.  Returns NULL if they have dropped none. */
VcxDropInfo *vcx_drop_describe(VcxFunction *const *functions, unsigned count,
                               VcxDirection direction, VcxDropCause cause);

void vcx_drops_save(VcxFunction *fn, VcxStream *s);
void vcx_drops_load(VcxFunction *fn, VcxStream *s);

#endif
