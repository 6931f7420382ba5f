/*
 * vcx: the operands and the arithmetic of atomic requests
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_ATOMIC_H
#define VCX_ROCE_ATOMIC_H

#include "hw/rdma/roce/request.h"

/* In bytes.  That of a masked atomic from a peer has yet to be checked. */
static inline size_t vcx_atomic_size(const VcxPacket *packet)
{
    return packet->traits & VCX_PKT_MASKED ? packet->total_length
                                           : sizeof(uint64_t);
}

/* Reads the operands at *@at of the request's WQE, and steps over them. */
bool vcx_atomic_decode(const VcxFunction *fn, VcxRequest *request, size_t *at,
                       Error **errp);

/* Returns what @packet makes of memory that holds @original. */
uint64_t vcx_atomic_apply(const VcxPacket *packet, uint64_t original);

#endif
