/*
 * vcx: a frame on its way through the adapter
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/net/frame.h"

void vcx_frame_save(const uint8_t *bytes, size_t len, VcxStream *s)
{
    vcx_save_number(s, len);
    vcx_save_bytes(s, bytes, len);
}

size_t vcx_frame_load(uint8_t *bytes, VcxStream *s)
{
    size_t len = vcx_load_number(s, "the length of a frame", ETH_HLEN,
                                 VCX_MAX_FRAME);

    vcx_load_bytes(s, bytes, len);
    return len;
}
