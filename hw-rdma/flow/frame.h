/*
 * vcx: a frame on its way through flow tables, which may edit it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FLOW_FRAME_H
#define VCX_FLOW_FRAME_H

#include "hw/rdma/flow/match.h"

/* It is large, so declare it QEMU_UNINITIALIZED. */
typedef struct VcxFlowFrame {
    /* From ETH_HLEN to VCX_MAX_FRAME bytes. */
    const uint8_t *bytes;
    size_t len;
    VcxFlowSource source;
    uint32_t tag;
    VcxHeaders headers;
    VcxMatch key;
    uint8_t edited[VCX_MAX_FRAME];
} VcxFlowFrame;

void vcx_flow_frame_init(VcxFlowFrame *frame, const uint8_t *bytes, size_t len,
                         VcxFlowSource source);

/* Returns the bytes for writing.  Call vcx_flow_frame_parse() afterwards. */
uint8_t *vcx_flow_frame_edit(VcxFlowFrame *frame);
void vcx_flow_frame_parse(VcxFlowFrame *frame);

/*
 * Replaces the bytes from @start to @end by the @size bytes at @data.  Fails if
 * no frame can have the resulting length.
 */
bool vcx_flow_frame_splice(VcxFlowFrame *frame, size_t start, size_t end,
                           const void *data, size_t size);

#endif
