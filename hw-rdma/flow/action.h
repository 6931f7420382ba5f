/*
 * vcx: the objects by which flow entries edit frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FLOW_ACTION_H
#define VCX_FLOW_ACTION_H

#include "hw/rdma/core/function.h"
#include "hw/rdma/flow/frame.h"

/* rewrite.c: sets fields of the outer headers, adds to them or copies them */

#define VCX_REWRITE_STEP_SIZE IFC_SIZE(set_action_in)

typedef struct VcxRewrite {
    VcxObject obj;
    uint8_t count;
    uint8_t steps[VCX_MAX_REWRITE_STEPS * VCX_REWRITE_STEP_SIZE];
} VcxRewrite;

extern const VcxObjectClass vcx_rewrite_class;

bool vcx_rewrite_check(const VcxRewrite *rewrite, Error **errp);
void vcx_rewrite_apply(const VcxRewrite *rewrite, VcxFlowFrame *frame);

/* Sets the two bits of the IP header by which a switch reports congestion. */
void vcx_rewrite_mark_congested(VcxFlowFrame *frame);

/* reformat.c: puts a frame into a tunnel, or takes it out */

typedef struct VcxReformat {
    VcxObject obj;
    uint8_t type;               /* MLX5_REFORMAT_TYPE_* */
    uint16_t size;
    uint8_t headers[VCX_MAX_TUNNEL_HEADERS];
} VcxReformat;

extern const VcxObjectClass vcx_reformat_class;

bool vcx_reformat_check(const VcxReformat *reformat, Error **errp);

static inline bool vcx_reformat_unwraps(const VcxReformat *reformat)
{
    return reformat->type == MLX5_REFORMAT_TYPE_L3_TUNNEL_TO_L2;
}

/* These fail if the frame has no such tunnel, or would be too long. */
bool vcx_reformat_apply(const VcxReformat *reformat, VcxFlowFrame *frame);
bool vcx_unwrap_frame(VcxFlowFrame *frame);

#endif
