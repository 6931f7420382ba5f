/*
 * vcx: cutting a long TCP or UDP frame into segments
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ETH_SEGMENT_H
#define VCX_ETH_SEGMENT_H

#include "hw/rdma/flow/headers.h"

/*
 * Builds in @segment the frame number @index of a TCP or UDP frame that is
 * cut into payloads of @mss bytes, and returns its length.
 */
size_t vcx_frame_segment(const uint8_t *frame, size_t len,
                         const VcxHeaders *headers, size_t mss, unsigned index,
                         uint8_t *segment);

#endif
