/*
 * vcx: counts of frames and their bytes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/core/traffic.h"

static const VMStateDescription vmstate_traffic = {
    .name = "vcx/traffic",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(packets, VcxTraffic),
        VMSTATE_UINT64(octets, VcxTraffic),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_traffic_save(const VcxTraffic *traffic, unsigned count, VcxStream *s)
{
    vcx_save_number(s, count);
    for (unsigned i = 0; i < count; i++) {
        vcx_save_fields(s, &vmstate_traffic, &traffic[i]);
    }
}

void vcx_traffic_load(VcxTraffic *traffic, unsigned count, VcxStream *s)
{
    unsigned saved = vcx_load_number(s, "the number of counters", 0, count);

    for (unsigned i = 0; i < saved; i++) {
        vcx_load_fields(s, &vmstate_traffic, &traffic[i]);
    }
}
