/*
 * vcx: packet sequence numbers (PSNs)
 *
 * They have 24 bits on the wire, and 64 in the engine, where they never wrap.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_PSN_H
#define VCX_ROCE_PSN_H

#include "hw/rdma/vcx-roce.h"

static inline uint32_t vcx_psn_on_wire(uint64_t psn)
{
    return extract64(psn, 0, ROCE_PSN_BITS);
}

/* Returns the PSN nearest to @near that looks like @psn on the wire. */
static inline uint64_t vcx_psn_extend(uint32_t psn, uint64_t near)
{
    return near + sextract32(psn - near, 0, ROCE_PSN_BITS);
}

/* Starts high enough that a duplicate from before it is still positive. */
static inline uint64_t vcx_psn_initial(uint32_t psn)
{
    return BIT_ULL(ROCE_PSN_BITS) + psn;
}

#endif
