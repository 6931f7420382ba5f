/*
 * vcx: the settings of a port that are only stored
 *
 * The wire has no noise and no queues for priorities, so they change nothing.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_PORT_SETTINGS_H
#define VCX_NET_PORT_SETTINGS_H

#include "hw/rdma/core/stream.h"

#define VCX_PRIORITIES      8
#define VCX_TRAFFIC_CLASSES 8
#define VCX_DSCPS           64

/* What decides the priority of a frame. */
enum {
    VCX_TRUST_VLAN = 1,
    VCX_TRUST_DSCP = 2,
};

/* The arrays of two have an element for each VcxDirection. */
typedef struct VcxPortSettings {
    uint8_t pause[2];
    uint8_t pfc[2];             /* a bit for each priority */
    uint8_t fec;                /* a bit for the chosen mode, or 0 for auto */
    uint8_t trust;
    uint8_t dscp_priorities[VCX_DSCPS];
    uint8_t classes[VCX_PRIORITIES];
    /* By traffic class. */
    uint8_t groups[VCX_TRAFFIC_CLASSES];
    uint8_t shares[VCX_TRAFFIC_CLASSES];
    uint8_t limits[VCX_TRAFFIC_CLASSES];
    uint8_t limit_units[VCX_TRAFFIC_CLASSES];
} VcxPortSettings;

void vcx_port_settings_reset(VcxPortSettings *settings);
void vcx_port_settings_save(const VcxPortSettings *settings, VcxStream *s);
void vcx_port_settings_load(VcxPortSettings *settings, VcxStream *s);

#endif
