/*
 * vcx: the registers for the link of a port, and its counters
 *
 * A VF's driver writes them as a PF's does, but must leave the wire alone.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/registers.h"

#define LINK_100GBASE_CR4   BIT(20)
#define PROTOCOL_ETHERNET   BIT(2)

/* Modes of forward error correction. */
#define FEC_NONE            BIT(0)
#define FEC_REED_SOLOMON    BIT(2)

bool vcx_reg_mtu(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    uint16_t *mtu = vcx_is_vf(cmd->fn) ? &cmd->fw->vport->mtu
                                       : &cmd->fw->port->mtu;

    if (vcx_is_write(cmd)) {
        if (!VCX_CHECK_FIELD(cmd, pmtu_reg, in, admin_mtu, VCX_MIN_PORT_MTU,
                             VCX_MAX_PORT_MTU)) {
            return false;
        }
        *mtu = IFC_GET(pmtu_reg, in, admin_mtu);
    }
    IFC_SET(pmtu_reg, out, max_mtu, VCX_MAX_PORT_MTU);
    IFC_SET(pmtu_reg, out, admin_mtu, *mtu);
    IFC_SET(pmtu_reg, out, oper_mtu, *mtu);
    return true;
}

bool vcx_reg_speed(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    if (vcx_is_write(cmd) &&
        !(IFC_GET(ptys_reg, in, eth_proto_admin) & LINK_100GBASE_CR4)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                          "the port has only 100GBASE-CR4");
    }
    IFC_SET(ptys_reg, out, proto_mask, PROTOCOL_ETHERNET);
    IFC_SET(ptys_reg, out, eth_proto_capability, LINK_100GBASE_CR4);
    IFC_SET(ptys_reg, out, eth_proto_admin, LINK_100GBASE_CR4);
    IFC_SET(ptys_reg, out, eth_proto_oper, LINK_100GBASE_CR4);
    return true;
}

bool vcx_reg_status(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    VcxPort *port = cmd->fw->port;

    if (vcx_is_write(cmd) && IFC_GET(paos_reg, in, ase)) {
        if (!VCX_CHECK_FIELD(cmd, paos_reg, in, admin_status, VCX_PAOS_UP,
                             VCX_PAOS_DOWN)) {
            return false;
        }
        if (!vcx_is_vf(cmd->fn)) {
            vcx_port_set_admin(port, IFC_GET(paos_reg, in, admin_status) ==
                                     VCX_PAOS_UP);
        }
    }
    IFC_SET(paos_reg, out, admin_status,
            port->admin_up ? VCX_PAOS_UP : VCX_PAOS_DOWN);
    IFC_SET(paos_reg, out, oper_status,
            vcx_port_is_up(port) ? VCX_PAOS_UP : VCX_PAOS_DOWN);
    return true;
}

#define COUNTER(set, group, name) \
    ((set) + IFC_OFFSET(eth_##group##_grp_data_layout, name##_high))
#define IEEE_COUNTER(set, name) COUNTER(set, 802_3_cntrs, a_##name)

static void put_ieee_counters(uint8_t *set, const VcxWireCounters *rx,
                              const VcxWireCounters *tx)
{
    stq_be_p(IEEE_COUNTER(set, frames_received_ok), rx->all.packets);
    stq_be_p(IEEE_COUNTER(set, octets_received_ok), rx->all.octets);
    stq_be_p(IEEE_COUNTER(set, multicast_frames_received_ok), rx->multicast);
    stq_be_p(IEEE_COUNTER(set, broadcast_frames_received_ok), rx->broadcast);
    stq_be_p(IEEE_COUNTER(set, frame_too_long_errors), rx->too_long);
    stq_be_p(IEEE_COUNTER(set, frames_transmitted_ok), tx->all.packets);
    stq_be_p(IEEE_COUNTER(set, octets_transmitted_ok), tx->all.octets);
    stq_be_p(IEEE_COUNTER(set, multicast_frames_xmitted_ok), tx->multicast);
    stq_be_p(IEEE_COUNTER(set, broadcast_frames_xmitted_ok), tx->broadcast);
}

static void put_size_counters(uint8_t *set, const VcxWireCounters *rx)
{
    uint8_t *first = COUNTER(set, 2819_cntrs, ether_stats_pkts64octets);

    for (unsigned range = 0; range < VCX_SIZE_RANGES; range++) {
        stq_be_p(first + range * sizeof(uint64_t), rx->by_size[range]);
    }
}

static void put_priority_counters(uint8_t *set, const VcxTraffic *rx,
                                  const VcxTraffic *tx)
{
    stq_be_p(COUNTER(set, per_prio, rx_frames), rx->packets);
    stq_be_p(COUNTER(set, per_prio, rx_octets), rx->octets);
    stq_be_p(COUNTER(set, per_prio, tx_frames), tx->packets);
    stq_be_p(COUNTER(set, per_prio, tx_octets), tx->octets);
}

/* The other groups count physical-layer mishaps, of which we have none. */
bool vcx_reg_counters(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    static const VcxWireCounters hidden[VCX_DIRECTION__MAX];
    const VcxWireCounters *wire = vcx_is_vf(cmd->fn) ? hidden
                                                     : cmd->fw->port->wire;
    const VcxWireCounters *rx = &wire[VCX_DIRECTION_RX];
    const VcxWireCounters *tx = &wire[VCX_DIRECTION_TX];
    unsigned priority = IFC_GET(ppcnt_reg, in, prio_tc);
    uint8_t *set = IFC_ADDR(ppcnt_reg, out, counter_set);

    switch (IFC_GET(ppcnt_reg, in, grp)) {
    case VCX_PPCNT_IEEE_802_3:
        put_ieee_counters(set, rx, tx);
        break;
    case VCX_PPCNT_RFC_2819:
        put_size_counters(set, rx);
        break;
    case VCX_PPCNT_EXTENDED:
        stq_be_p(COUNTER(set, extended_cntrs, rx_icrc_encapsulated),
                 cmd->fw->vport->roce.bad_icrcs);
        break;
    case VCX_PPCNT_INFINIBAND:
        if (vcx_is_infiniband(cmd->fn->settings)) {
            vcx_put_infiniband_counters(cmd->fw, set);
        }
        break;
    case VCX_PPCNT_PRIORITY:
        if (!vcx_check_range(cmd, "prio_tc", priority, 0, VCX_PRIORITIES - 1)) {
            return false;
        }
        put_priority_counters(set, &rx->by_priority[priority],
                              &tx->by_priority[priority]);
        break;
    }
    return true;
}

bool vcx_reg_fec(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    VcxPortSettings *settings = &cmd->fw->port->settings;
    unsigned mode = IFC_GET(pplm_reg, in, fec_override_admin_100g);

    if (vcx_is_write(cmd)) {
        if (mode && mode != FEC_NONE && mode != FEC_REED_SOLOMON) {
            return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                              "100GBASE-CR4 has no FEC mode 0x%x", mode);
        }
        settings->fec = mode;
    }
    IFC_SET(pplm_reg, out, fec_override_cap_100g, FEC_NONE | FEC_REED_SOLOMON);
    IFC_SET(pplm_reg, out, fec_override_admin_100g, settings->fec);
    IFC_SET(pplm_reg, out, fec_mode_active, settings->fec ?: FEC_REED_SOLOMON);
    return true;
}
