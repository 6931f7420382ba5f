/*
 * vcx: the port and management registers of the command ACCESS_REG
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/command.h"

#define LINK_100GBASE_CR4   BIT(20)
#define PROTOCOL_ETHERNET   BIT(2)

/* The first byte of HOST_ENDIANNESS. */
#define HOST_IS_BIG_ENDIAN  0x80

/* Applies @in if the access is a write, and describes the register in @out. */
typedef bool RegisterHandler(VcxCommand *cmd, const uint8_t *in, uint8_t *out);

static bool is_write(VcxCommand *cmd)
{
    return cmd->op_mod == MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE;
}

static bool access_mtu(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    VcxPort *port = cmd->fw->port;

    if (is_write(cmd)) {
        if (!VCX_CHECK_FIELD(cmd, pmtu_reg, in, admin_mtu, VCX_MIN_PORT_MTU,
                             VCX_MAX_PORT_MTU)) {
            return false;
        }
        port->mtu = IFC_GET(pmtu_reg, in, admin_mtu);
    }
    IFC_SET(pmtu_reg, out, max_mtu, VCX_MAX_PORT_MTU);
    IFC_SET(pmtu_reg, out, admin_mtu, port->mtu);
    IFC_SET(pmtu_reg, out, oper_mtu, port->mtu);
    return true;
}

static bool access_speed(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    if (is_write(cmd) &&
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

static bool access_status(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    VcxPort *port = cmd->fw->port;

    if (is_write(cmd) && IFC_GET(paos_reg, in, ase)) {
        if (!VCX_CHECK_FIELD(cmd, paos_reg, in, admin_status, VCX_PAOS_UP,
                             VCX_PAOS_DOWN)) {
            return false;
        }
        vcx_port_set_admin(port,
                           IFC_GET(paos_reg, in, admin_status) == VCX_PAOS_UP);
    }
    IFC_SET(paos_reg, out, admin_status,
            port->admin_up ? VCX_PAOS_UP : VCX_PAOS_DOWN);
    IFC_SET(paos_reg, out, oper_status,
            vcx_port_is_up(port) ? VCX_PAOS_UP : VCX_PAOS_DOWN);
    return true;
}

/*
 * For registers with nothing to report: pause frames, which we never send, the
 * cause of a dead link, and the time-outs that we leave to the driver.
 */
static bool access_zeros(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    return !is_write(cmd) ||
           vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                      "the register is read-only");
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
static bool access_counters(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    const VcxPort *port = cmd->fw->port;
    const VcxWireCounters *rx = &port->wire[VCX_DIRECTION_RX];
    const VcxWireCounters *tx = &port->wire[VCX_DIRECTION_TX];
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
    case VCX_PPCNT_PRIORITY:
        if (!vcx_check_range(cmd, "prio_tc", priority, 0, VCX_PRIORITIES - 1)) {
            return false;
        }
        put_priority_counters(set, &rx->by_priority[priority],
                              &tx->by_priority[priority]);
        break;
    }
    return access_zeros(cmd, in, out);
}

static bool access_port_capabilities(VcxCommand *cmd, const uint8_t *in,
                                     uint8_t *out)
{
    IFC_SET(pcam_reg, out, port_access_reg_cap_mask.regs_5000_to_507f.ppcnt, 1);
    IFC_SET(pcam_reg, out,
            feature_cap_mask.enhanced_features.rx_icrc_encapsulated_counter, 1);
    return access_zeros(cmd, in, out);
}

static bool access_management_capabilities(VcxCommand *cmd, const uint8_t *in,
                                           uint8_t *out)
{
    /* The other groups list registers that we lack. */
    IFC_SET(mcam_reg, out, mng_access_reg_cap_mask.access_regs.mtutc,
            !IFC_GET(mcam_reg, in, access_reg_group));
    IFC_SET(mcam_reg, out,
            mng_feature_cap_mask.enhanced_features.ptpcyc2realtime_modify, 1);
    return access_zeros(cmd, in, out);
}

static bool change_real_time(VcxCommand *cmd, const uint8_t *in)
{
    VcxRealTime *clock = &cmd->fn->adapter->real_time;
    uint64_t time = vcx_real_time_ns(clock);
    int32_t drift = clock->drift;

    switch (IFC_GET(mtutc_reg, in, operation)) {
    case MLX5_MTUTC_OPERATION_SET_TIME_IMMEDIATE:
        time = IFC_GET(mtutc_reg, in, utc_sec) * NANOSECONDS_PER_SECOND +
               IFC_GET(mtutc_reg, in, utc_nsec);
        break;
    case MLX5_MTUTC_OPERATION_ADJUST_TIME:
        time += (int32_t)IFC_GET(mtutc_reg, in, time_adjustment);
        break;
    case MLX5_MTUTC_OPERATION_ADJUST_FREQ_UTC:
        drift = IFC_GET(mtutc_reg, in, freq_adjustment);
        if (IFC_GET(mtutc_reg, in, freq_adj_units) ||
            drift < -VCX_MAX_DRIFT || drift > VCX_MAX_DRIFT) {
            return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER, "the clock can be "
                              "tuned by up to %d parts per billion",
                              VCX_MAX_DRIFT);
        }
        break;
    default:
        return vcx_unimplemented(cmd, VCX_STATUS_BAD_PARAMETER,
                                 "operation on the clock",
                                 IFC_GET(mtutc_reg, in, operation));
    }
    vcx_real_time_set(clock, time, drift);
    return true;
}

/* Reading gives only limits, and zero leaves those to the driver. */
static bool access_real_time(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    return !is_write(cmd) || change_real_time(cmd, in);
}

static bool access_description(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    if (is_write(cmd)) {
        memcpy(cmd->fw->node_description, in, VCX_NODE_DESC_SIZE);
    }
    memcpy(out, cmd->fw->node_description, VCX_NODE_DESC_SIZE);
    return true;
}

static bool access_endianness(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    return !is_write(cmd) || !(in[0] & HOST_IS_BIG_ENDIAN) ||
           vcx_unimplemented(cmd, VCX_STATUS_BAD_PARAMETER, "host endianness",
                             in[0]);
}

static const struct {
    uint16_t id;
    size_t size;
    RegisterHandler *handler;
    uint32_t features;          /* that it needs */
} registers[] = {
    { VCX_REG_PMTU, IFC_SIZE(pmtu_reg), access_mtu },
    { VCX_REG_PTYS, IFC_SIZE(ptys_reg), access_speed },
    { VCX_REG_PAOS, IFC_SIZE(paos_reg), access_status },
    { VCX_REG_PFCC, IFC_SIZE(pfcc_reg), access_zeros },
    { VCX_REG_PPCNT, IFC_SIZE(ppcnt_reg), access_counters },
    { VCX_REG_PDDR, IFC_SIZE(pddr_reg), access_zeros },
    { VCX_REG_PCAM, IFC_SIZE(pcam_reg), access_port_capabilities },
    { VCX_REG_NODE_DESC, VCX_NODE_DESC_SIZE, access_description },
    { VCX_REG_HOST_ENDIANNESS, 1, access_endianness },
    { VCX_REG_MTUTC, IFC_SIZE(mtutc_reg), access_real_time,
      BIT(VCX_FEATURE_REAL_TIME) },
    { VCX_REG_MCAM, IFC_SIZE(mcam_reg), access_management_capabilities,
      BIT(VCX_FEATURE_REAL_TIME) },
    { VCX_REG_DTOR, IFC_SIZE(dtor_reg), access_zeros },
};

bool vcx_cmd_access_reg(VcxCommand *cmd)
{
    unsigned id = IFC_GET(access_register_in, cmd->in, register_id);
    size_t in_room = cmd->in_size - IFC_SIZE(access_register_in);
    size_t out_room = cmd->out_size - IFC_SIZE(access_register_out);

    if (!vcx_check_range(cmd, "op_mod", cmd->op_mod, 0,
                         MLX5_ACCESS_REGISTER_IN_OP_MOD_READ)) {
        return false;
    }
    for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
        size_t size = registers[i].size;

        if (registers[i].id != id ||
            registers[i].features & ~cmd->fn->settings->features) {
            continue;
        }
        if (in_room < size || out_room < size) {
            return vcx_refuse(cmd, in_room < size ? VCX_STATUS_BAD_INPUT_LENGTH
                                                : VCX_STATUS_BAD_OUTPUT_LENGTH,
                              "register 0x%x has %zu bytes", id, size);
        }
        return registers[i].handler(
            cmd, IFC_ADDR(access_register_in, cmd->in, register_data),
            IFC_ADDR(access_register_out, cmd->out, register_data));
    }
    return vcx_unimplemented(cmd, VCX_STATUS_BAD_PARAMETER, "register", id);
}
