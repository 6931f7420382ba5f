/*
 * vcx: a global identifier (GID), which is one of a port's RDMA addresses
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_GID_H
#define VCX_NET_GID_H

#include "migration/vmstate.h"
#include "net/net.h"

#define VCX_GID_SIZE 16

typedef struct VcxGid {
    bool valid;
    /* Also on InfiniBand, from which RoCE v1 has its GRH. */
    bool is_roce_v1;
    uint8_t address[VCX_GID_SIZE];  /* IPv4 is mapped into IPv6 */
    MACAddr mac;
    bool has_vlan;
    uint16_t vlan;
} VcxGid;

extern const VMStateDescription vmstate_vcx_gid;

static inline bool vcx_gid_equal(const uint8_t *a, const uint8_t *b)
{
    return !memcmp(a, b, VCX_GID_SIZE);
}

#endif
