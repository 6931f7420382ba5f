/*
 * vcx: taking a frame through a chain of flow tables
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FLOW_WALK_H
#define VCX_FLOW_WALK_H

#include "hw/rdma/flow/table.h"

typedef enum VcxFlowEnd {
    /* An entry allowed the frame, or the last table had none for it. */
    VCX_FLOW_PASSED,
    /* It missed in a table that hands it to the Ethernet tables. */
    VCX_FLOW_SWITCHED,
    /* It went to at least one target. */
    VCX_FLOW_FORWARDED,
    VCX_FLOW_DROPPED,
    VCX_FLOW_UNEDITABLE,
    VCX_FLOW_OVERLOADED,
} VcxFlowEnd;

/* Gets the frame for a TIR or a vport, which need not exist. */
typedef void VcxFlowSink(void *opaque, VcxFlowFrame *frame, uint32_t target);

/*
 * Starts at table @root of @fn, or passes the frame if there is none.  Only
 * receive tables and the FDB need a @sink.
 */
VcxFlowEnd vcx_flow_walk(VcxFunction *fn, uint32_t root, VcxFlowFrame *frame,
                         VcxFlowSink *sink, void *opaque);

/* Why a frame that came to @end is lost, if not for the @usual cause. */
static inline VcxDropCause vcx_flow_drop_cause(VcxFlowEnd end,
                                               VcxDropCause usual)
{
    return end == VCX_FLOW_UNEDITABLE ? VCX_DROP_CAUSE_BAD_REFORMAT :
           end == VCX_FLOW_OVERLOADED ? VCX_DROP_CAUSE_STEERING_LIMIT : usual;
}

#endif
