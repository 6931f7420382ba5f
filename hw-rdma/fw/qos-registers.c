/*
 * vcx: the registers for flow control and quality of service (QoS)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/registers.h"

#define ETS_SIZE IFC_SIZE(ets_tcn_config_reg)
#define MOST_SHARE 100

/* QPDPM has 16 bits for each DSCP. */
FIELD(DSCP_ENTRY, PRIORITY, 0, 4)
FIELD(DSCP_ENTRY, IS_SET, 15, 1)

static VcxPortSettings *settings_of(VcxCommand *cmd)
{
    return &cmd->fw->port->settings;
}

static void set_bits(uint8_t *bits, unsigned mask, unsigned value)
{
    *bits = (*bits & ~mask) | (value & mask);
}

/* Linux's write for the priorities turns the global pause off. */
static void set_pause(VcxPortSettings *settings, const uint8_t *in)
{
    unsigned tx_mask = IFC_GET(pfcc_reg, in, prio_mask_tx);
    unsigned rx_mask = IFC_GET(pfcc_reg, in, prio_mask_rx);

    set_bits(&settings->pfc[VCX_DIRECTION_TX], tx_mask,
             IFC_GET(pfcc_reg, in, pfctx));
    set_bits(&settings->pfc[VCX_DIRECTION_RX], rx_mask,
             IFC_GET(pfcc_reg, in, pfcrx));
    set_bits(&settings->pause[VCX_DIRECTION_TX],
             !IFC_GET(pfcc_reg, in, pptx_mask_n), IFC_GET(pfcc_reg, in, pptx));
    set_bits(&settings->pause[VCX_DIRECTION_RX],
             !IFC_GET(pfcc_reg, in, pprx_mask_n), IFC_GET(pfcc_reg, in, pprx));
}

bool vcx_reg_pause(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    VcxPortSettings *settings = settings_of(cmd);

    if (vcx_is_write(cmd)) {
        set_pause(settings, in);
    }
    IFC_SET(pfcc_reg, out, pptx, settings->pause[VCX_DIRECTION_TX]);
    IFC_SET(pfcc_reg, out, pprx, settings->pause[VCX_DIRECTION_RX]);
    IFC_SET(pfcc_reg, out, pfctx, settings->pfc[VCX_DIRECTION_TX]);
    IFC_SET(pfcc_reg, out, pfcrx, settings->pfc[VCX_DIRECTION_RX]);
    return true;
}

bool vcx_reg_trust(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    if (vcx_is_write(cmd)) {
        if (!VCX_CHECK_FIELD(cmd, qpts_reg, in, trust_state, VCX_TRUST_VLAN,
                             VCX_TRUST_DSCP)) {
            return false;
        }
        settings_of(cmd)->trust = IFC_GET(qpts_reg, in, trust_state);
    }
    IFC_SET(qpts_reg, out, trust_state, settings_of(cmd)->trust);
    return true;
}

bool vcx_reg_dscp_map(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    VcxPortSettings changed = *settings_of(cmd);

    for (unsigned dscp = 0; dscp < VCX_DSCPS; dscp++) {
        size_t at = IFC_OFFSET(qpdpm_reg, dscp) + dscp * sizeof(uint16_t);
        uint16_t entry = lduw_be_p(in + at);
        uint8_t *priority = &changed.dscp_priorities[dscp];

        if (vcx_is_write(cmd) && FIELD_EX16(entry, DSCP_ENTRY, IS_SET)) {
            *priority = FIELD_EX16(entry, DSCP_ENTRY, PRIORITY);
            if (!vcx_check_range(cmd, "prio", *priority, 0,
                                 VCX_PRIORITIES - 1)) {
                return false;
            }
        }
        stw_be_p(out + at, *priority);
    }
    *settings_of(cmd) = changed;
    return true;
}

bool vcx_reg_class_map(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    uint8_t *class = &settings_of(cmd)->classes[IFC_GET(qtct_reg, in, prio)];

    if (vcx_is_write(cmd)) {
        *class = IFC_GET(qtct_reg, in, tclass);
    }
    IFC_COPY(qtct_reg, out, in, prio);
    IFC_SET(qtct_reg, out, tclass, *class);
    return true;
}

#define ETS_GET(entry, field) IFC_GET(ets_tcn_config_reg, entry, field)
#define ETS_SET(entry, field, value) \
    IFC_SET(ets_tcn_config_reg, entry, field, value)

static bool set_class(VcxCommand *cmd, VcxPortSettings *settings, unsigned i,
                      const uint8_t *entry)
{
    if (ETS_GET(entry, g)) {
        settings->groups[i] = ETS_GET(entry, group);
    }
    if (ETS_GET(entry, b)) {
        settings->shares[i] = ETS_GET(entry, bw_allocation);
    }
    if (ETS_GET(entry, r)) {
        settings->limits[i] = ETS_GET(entry, max_bw_value);
        settings->limit_units[i] = ETS_GET(entry, max_bw_units);
    }
    return vcx_check_range(cmd, "bw_allocation", settings->shares[i], 0,
                           MOST_SHARE);
}

/* Enhanced transmission selection: how the traffic classes share the link. */
bool vcx_reg_ets(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    VcxPortSettings changed = *settings_of(cmd);

    for (unsigned i = 0; i < VCX_TRAFFIC_CLASSES; i++) {
        size_t at = IFC_OFFSET(qetc_reg, tc_configuration) + i * ETS_SIZE;

        if (vcx_is_write(cmd) && !set_class(cmd, &changed, i, in + at)) {
            return false;
        }
        ETS_SET(out + at, group, changed.groups[i]);
        ETS_SET(out + at, bw_allocation, changed.shares[i]);
        ETS_SET(out + at, max_bw_value, changed.limits[i]);
        ETS_SET(out + at, max_bw_units, changed.limit_units[i]);
    }
    *settings_of(cmd) = changed;
    return true;
}
