/*
 * vcx: a frame on its way through flow tables, which may edit it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/flow/frame.h"

void vcx_flow_frame_init(VcxFlowFrame *frame, const uint8_t *bytes, size_t len,
                         VcxFlowSource source)
{
    assert(len >= ETH_HLEN && len <= sizeof(frame->edited));
    frame->bytes = bytes;
    frame->len = len;
    frame->source = source;
    frame->tag = 0;
    vcx_flow_frame_parse(frame);
}

void vcx_flow_frame_parse(VcxFlowFrame *frame)
{
    vcx_frame_parse(frame->bytes, frame->len, &frame->headers);
    vcx_match_of_frame(&frame->key, frame->bytes, &frame->headers,
                       frame->source);
}

uint8_t *vcx_flow_frame_edit(VcxFlowFrame *frame)
{
    if (frame->bytes != frame->edited) {
        frame->bytes = memcpy(frame->edited, frame->bytes, frame->len);
    }
    return frame->edited;
}

bool vcx_flow_frame_splice(VcxFlowFrame *frame, size_t start, size_t end,
                           const void *data, size_t size)
{
    size_t len = frame->len - (end - start) + size;
    uint8_t *bytes;

    if (len < ETH_HLEN || len > sizeof(frame->edited)) {
        return false;
    }
    bytes = vcx_flow_frame_edit(frame);
    memmove(bytes + start + size, bytes + end, frame->len - end);
    if (size) {
        memcpy(bytes + start, data, size);
    }
    frame->len = len;
    vcx_flow_frame_parse(frame);
    return true;
}
