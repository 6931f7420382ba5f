/*
 * vcx: putting a frame into a tunnel, and taking it out
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/flow/action.h"
#include "hw/rdma/flow/tunnel.h"

bool vcx_reformat_check(const VcxReformat *reformat, Error **errp)
{
    size_t most = vcx_reformat_unwraps(reformat) ? ETH_MAX_L2_HDR_LEN
                                                 : sizeof(reformat->headers);

    if (reformat->type > MLX5_REFORMAT_TYPE_L2_TO_L3_TUNNEL) {
        error_setg(errp, "there is no reformat type %u", reformat->type);
        return false;
    }
    if (reformat->size < ETH_HLEN || reformat->size > most) {
        error_setg(errp, "its headers have %u bytes, outside %d..%zu",
                   reformat->size, ETH_HLEN, most);
        return false;
    }
    return true;
}

/* Replaces the first @skip bytes, and completes the outer headers. */
static bool wrap(const VcxReformat *reformat, VcxFlowFrame *frame, size_t skip)
{
    VcxHeaders *outer = &frame->headers;

    if (!vcx_flow_frame_splice(frame, 0, skip, reformat->headers,
                               reformat->size)) {
        return false;
    }
    outer->ip_end = frame->len;
    vcx_frame_set_lengths(frame->edited, outer);
    vcx_frame_set_checksums(frame->edited, outer, VCX_CHECKSUM_IP);
    vcx_flow_frame_parse(frame);
    return true;
}

static bool unwrap(VcxFlowFrame *frame, const uint8_t *ethernet, size_t size)
{
    VcxTunnel tunnel;

    if (!vcx_tunnel_find(frame->bytes, &frame->headers, &tunnel) ||
        (tunnel.type == VCX_TUNNEL_OF_FRAMES) != !ethernet) {
        return false;
    }
    frame->len = tunnel.start + tunnel.len;
    return vcx_flow_frame_splice(frame, 0, tunnel.start, ethernet, size);
}

bool vcx_unwrap_frame(VcxFlowFrame *frame)
{
    return unwrap(frame, NULL, 0);
}

bool vcx_reformat_apply(const VcxReformat *reformat, VcxFlowFrame *frame)
{
    switch (reformat->type) {
    case MLX5_REFORMAT_TYPE_L3_TUNNEL_TO_L2:
        return unwrap(frame, reformat->headers, reformat->size);
    case MLX5_REFORMAT_TYPE_L2_TO_L3_TUNNEL:
        return wrap(reformat, frame, MAX(frame->headers.l3_start, ETH_HLEN));
    default:
        return wrap(reformat, frame, 0);
    }
}

static const VMStateDescription vmstate_reformat = {
    .name = "vcx/reformat",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(type, VcxReformat),
        VMSTATE_UINT16(size, VcxReformat),
        VMSTATE_BUFFER(headers, VcxReformat),
        VMSTATE_END_OF_LIST()
    },
};

static void reformat_load(VcxObject *obj, VcxStream *s)
{
    vcx_reformat_check(container_of(obj, VcxReformat, obj), vcx_load_errp(s));
}

const VcxObjectClass vcx_reformat_class = {
    .kind = VCX_KIND_REFORMAT,
    .size = sizeof(VcxReformat),
    .vmsd = &vmstate_reformat,
    .load = reformat_load,
};
