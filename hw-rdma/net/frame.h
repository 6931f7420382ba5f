/*
 * vcx: a frame on its way through the adapter
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_FRAME_H
#define VCX_NET_FRAME_H

#include "hw/rdma/core/function.h"

typedef struct VcxFrame {
    const uint8_t *bytes;
    size_t len;
    /* NULL stands for the wire. */
    VcxVport *from;
    VcxVport *to;
} VcxFrame;

/* The length and the bytes of a frame that has to wait. */
void vcx_frame_save(const uint8_t *bytes, size_t len, VcxStream *s);
/* @bytes has room for VCX_MAX_PORT_MTU.  Returns the length. */
size_t vcx_frame_load(uint8_t *bytes, VcxStream *s);

#endif
