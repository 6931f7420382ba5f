/*
 * vcx: the counters of the frames that cross a port's wire
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/net/wire.h"

static unsigned size_range(size_t octets)
{
    static const uint16_t longest[VCX_SIZE_RANGES - 1] = {
        64, 127, 255, 511, 1023, 1518, 2047, 4095, 8191,
    };
    unsigned range = 0;

    while (range < ARRAY_SIZE(longest) && octets > longest[range]) {
        range++;
    }
    return range;
}

static unsigned priority_of(const uint8_t *frame, size_t len)
{
    if (len < ETH_HLEN + sizeof(struct vlan_header) ||
        lduw_be_p(frame + offsetof(struct eth_header, h_proto)) != ETH_P_VLAN) {
        return 0;
    }
    return FIELD_EX16(lduw_be_p(frame + ETH_HLEN), TCI, PRIORITY);
}

void vcx_wire_count(VcxWireCounters *wire, const uint8_t *frame, size_t len,
                    unsigned mtu)
{
    size_t octets = len + ETH_FCS_LEN;

    vcx_traffic_add(&wire->all, octets);
    vcx_traffic_add(&wire->by_priority[priority_of(frame, len)], octets);
    wire->by_size[size_range(octets)]++;
    wire->too_long += octets > mtu;
    if (len >= ETH_HLEN && is_multicast_ether_addr(frame)) {
        wire->broadcast += is_broadcast_ether_addr(frame);
        wire->multicast += !is_broadcast_ether_addr(frame);
    }
}

static const VMStateDescription vmstate_wire = {
    .name = "vcx/wire-counters",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(all.packets, VcxWireCounters),
        VMSTATE_UINT64(all.octets, VcxWireCounters),
        VMSTATE_UINT64(multicast, VcxWireCounters),
        VMSTATE_UINT64(broadcast, VcxWireCounters),
        VMSTATE_UINT64(too_long, VcxWireCounters),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_wire_save(const VcxWireCounters *wire, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_wire, wire);
    vcx_traffic_save(wire->by_priority, VCX_PRIORITIES, s);
    vcx_save_number(s, VCX_SIZE_RANGES);
    vcx_save_u64s(s, wire->by_size, VCX_SIZE_RANGES);
}

void vcx_wire_load(VcxWireCounters *wire, VcxStream *s)
{
    unsigned ranges;

    vcx_load_fields(s, &vmstate_wire, wire);
    vcx_traffic_load(wire->by_priority, VCX_PRIORITIES, s);
    ranges = vcx_load_number(s, "the number of counters", 0, VCX_SIZE_RANGES);
    vcx_load_u64s(s, wire->by_size, ranges);
}
