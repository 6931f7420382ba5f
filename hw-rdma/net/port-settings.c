/*
 * vcx: the settings of a port that are only stored
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/net/port-settings.h"

#define WHOLE_SHARE 100

void vcx_port_settings_reset(VcxPortSettings *settings)
{
    *settings = (VcxPortSettings) { .trust = VCX_TRUST_VLAN };
    for (unsigned dscp = 0; dscp < VCX_DSCPS; dscp++) {
        settings->dscp_priorities[dscp] = dscp * VCX_PRIORITIES / VCX_DSCPS;
    }
    for (unsigned i = 0; i < VCX_TRAFFIC_CLASSES; i++) {
        settings->classes[i] = settings->groups[i] = i;
        settings->shares[i] = WHOLE_SHARE;
    }
}

/* They are only ever copied into registers, so any value will do. */
static const VMStateDescription vmstate_settings = {
    .name = "vcx/port-settings",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(pause, VcxPortSettings),
        VMSTATE_BUFFER(pfc, VcxPortSettings),
        VMSTATE_UINT8(fec, VcxPortSettings),
        VMSTATE_UINT8(trust, VcxPortSettings),
        VMSTATE_BUFFER(dscp_priorities, VcxPortSettings),
        VMSTATE_BUFFER(classes, VcxPortSettings),
        VMSTATE_BUFFER(groups, VcxPortSettings),
        VMSTATE_BUFFER(shares, VcxPortSettings),
        VMSTATE_BUFFER(limits, VcxPortSettings),
        VMSTATE_BUFFER(limit_units, VcxPortSettings),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_port_settings_save(const VcxPortSettings *settings, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_settings, settings);
}

void vcx_port_settings_load(VcxPortSettings *settings, VcxStream *s)
{
    vcx_load_fields(s, &vmstate_settings, settings);
}
