/*
 * vcx: counters of dropped frames, by cause
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_DROPS_H
#define VCX_CORE_DROPS_H

#include "qapi/qapi-types-rdma.h"
#include "hw/rdma/core/stream.h"

typedef struct VcxAdapter VcxAdapter;

typedef struct VcxDropCount {
    uint64_t count;
    int64_t time;               /* of the last */
} VcxDropCount;

typedef VcxDropCount VcxDrops[VCX_DROP_CAUSE__MAX][VCX_DIRECTION__MAX];

void vcx_drop(VcxAdapter *adapter, VcxDirection direction, VcxDropCause cause);

VcxDropInfo *vcx_drop_describe(const VcxAdapter *adapter,
                               VcxDirection direction, VcxDropCause cause);

void vcx_drops_save(VcxAdapter *adapter, VcxStream *s);
void vcx_drops_load(VcxAdapter *adapter, VcxStream *s);

#endif
