/*
 * vcx: a global identifier (GID), which is one of a port's RDMA addresses
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_GID_H
#define VCX_NET_GID_H

#include "qemu/bswap.h"
#include "qemu/sockets.h"
#include "migration/vmstate.h"
#include "net/net.h"

#define VCX_GID_SIZE 16

/* What comes before an IPv4 address in its GID. */
#define VCX_GID_IPV4_PREFIX "\0\0\0\0\0\0\0\0\0\0\xff\xff"
#define VCX_GID_IPV4_OFFSET (VCX_GID_SIZE - sizeof(uint32_t))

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

static inline bool vcx_gid_is_ipv4(const uint8_t *gid)
{
    return !memcmp(gid, VCX_GID_IPV4_PREFIX, VCX_GID_IPV4_OFFSET);
}

/* These two have the address in network byte order. */
static inline uint32_t vcx_gid_ipv4(const uint8_t *gid)
{
    return ldl_he_p(gid + VCX_GID_IPV4_OFFSET);
}

static inline void vcx_gid_set_ipv4(uint8_t *gid, uint32_t address)
{
    memcpy(gid, VCX_GID_IPV4_PREFIX, VCX_GID_IPV4_OFFSET);
    stl_he_p(gid + VCX_GID_IPV4_OFFSET, address);
}

static inline bool vcx_gid_is_multicast(const uint8_t *gid)
{
    return vcx_gid_is_ipv4(gid) ? IN_MULTICAST(be32_to_cpu(vcx_gid_ipv4(gid)))
                                : gid[0] == 0xff;
}

/* Returns the IP address, for the caller to free. */
char *vcx_gid_text(const uint8_t *gid);

#endif
