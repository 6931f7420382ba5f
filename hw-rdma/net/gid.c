/*
 * vcx: a global identifier (GID), which is one of a port's RDMA addresses
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/net/gid.h"

char *vcx_gid_text(const uint8_t *gid)
{
    bool is_ipv4 = vcx_gid_is_ipv4(gid);
    char text[INET6_ADDRSTRLEN];

    return g_strdup(inet_ntop(is_ipv4 ? AF_INET : AF_INET6,
                              is_ipv4 ? gid + VCX_GID_IPV4_OFFSET : gid, text,
                              sizeof(text)));
}

/* This leaves out @valid, which a table's entry is if it has an address. */
const VMStateDescription vmstate_vcx_gid = {
    .name = "vcx/gid",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(address, VcxGid),
        VMSTATE_BOOL(is_roce_v1, VcxGid),
        VMSTATE_BUFFER(mac.a, VcxGid),
        VMSTATE_BOOL(has_vlan, VcxGid),
        VMSTATE_UINT16(vlan, VcxGid),
        VMSTATE_END_OF_LIST()
    },
};
