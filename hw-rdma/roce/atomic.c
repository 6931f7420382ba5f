/*
 * vcx: the operands and the arithmetic of atomic requests
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/roce/atomic.h"

static uint64_t next_operand(const VcxRequest *request, size_t *at, size_t size)
{
    return ldn_be_p(vcx_request_segment(request, at, size), size);
}

static bool decode_size(const VcxFunction *fn, VcxRequest *request,
                        Error **errp)
{
    uint8_t op_mod = vcx_request_control(request)->op_mod;

    if (!VCX_HAS(fn, MASKED_ATOMICS)) {
        error_setg(errp, "the adapter has no masked atomics");
    } else if (op_mod != VCX_OP_MOD_MASKED_4_BYTES &&
               op_mod != VCX_OP_MOD_MASKED_8_BYTES) {
        error_setg(errp, "op_mod %u is not that of a masked atomic of 4 or 8 "
                   "bytes", op_mod);
    } else {
        request->message.total_length = op_mod == VCX_OP_MOD_MASKED_4_BYTES ?
                                        sizeof(uint32_t) : sizeof(uint64_t);
        return true;
    }
    return false;
}

bool vcx_atomic_decode(const VcxFunction *fn, VcxRequest *request, size_t *at,
                       Error **errp)
{
    VcxPacket *message = &request->message;
    bool is_masked = message->traits & VCX_PKT_MASKED;
    size_t size;

    if (is_masked && !decode_size(fn, request, errp)) {
        return false;
    }
    size = vcx_atomic_size(message);
    message->swap_add = next_operand(request, at, size);
    message->compare = next_operand(request, at, size);
    if (is_masked && (message->traits & VCX_PKT_COMPARE_SWAP)) {
        message->swap_mask = next_operand(request, at, size);
        message->compare_mask = next_operand(request, at, size);
    }
    *at = ROUND_UP(*at, VCX_OCTOWORD);
    return true;
}

/* A sum in which no carry passes out of the bits of @boundaries. */
static uint64_t add_fields(uint64_t a, uint64_t b, uint64_t boundaries)
{
    return ((a & ~boundaries) + (b & ~boundaries)) ^ ((a ^ b) & boundaries);
}

uint64_t vcx_atomic_apply(const VcxPacket *packet, uint64_t original)
{
    bool is_masked = packet->traits & VCX_PKT_MASKED;
    uint64_t compared = is_masked ? packet->compare_mask : UINT64_MAX;
    uint64_t swapped = is_masked ? packet->swap_mask : UINT64_MAX;

    if (packet->traits & VCX_PKT_FETCH_ADD) {
        return add_fields(original, packet->swap_add,
                          is_masked ? packet->compare : 0);
    }
    return (original ^ packet->compare) & compared ? original :
           (original & ~swapped) | (packet->swap_add & swapped);
}
