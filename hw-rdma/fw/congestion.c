/*
 * vcx: firmware commands for the counters and parameters of congestion
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/command.h"

#define RP(field) IFC_FIELD(cong_control_r_roce_ecn_rp, field)
#define NP(field) IFC_FIELD(cong_control_r_roce_ecn_np, field)

/* Each parameter, with the bit of field_select that stands for it. */
static const struct {
    VcxCongestionRole role;
    unsigned bit;
    IfcField field;
} parameters[] = {
    { VCX_CONGESTION_REACTION, 1, RP(clamp_tgt_rate) },
    { VCX_CONGESTION_REACTION, 2, RP(clamp_tgt_rate_after_time_inc) },
    { VCX_CONGESTION_REACTION, 3, RP(rpg_time_reset) },
    { VCX_CONGESTION_REACTION, 4, RP(rpg_byte_reset) },
    { VCX_CONGESTION_REACTION, 5, RP(rpg_threshold) },
    { VCX_CONGESTION_REACTION, 6, RP(rpg_max_rate) },
    { VCX_CONGESTION_REACTION, 7, RP(rpg_ai_rate) },
    { VCX_CONGESTION_REACTION, 8, RP(rpg_hai_rate) },
    { VCX_CONGESTION_REACTION, 9, RP(rpg_min_dec_fac) },
    { VCX_CONGESTION_REACTION, 10, RP(rpg_min_rate) },
    { VCX_CONGESTION_REACTION, 11, RP(rate_to_set_on_first_cnp) },
    { VCX_CONGESTION_REACTION, 12, RP(dce_tcp_g) },
    { VCX_CONGESTION_REACTION, 13, RP(dce_tcp_rtt) },
    { VCX_CONGESTION_REACTION, 14, RP(rate_reduce_monitor_period) },
    { VCX_CONGESTION_REACTION, 15, RP(initial_alpha_value) },
    { VCX_CONGESTION_REACTION, 16, RP(rpg_gd) },
    { VCX_CONGESTION_NOTIFICATION, 2, NP(min_time_between_cnps) },
    { VCX_CONGESTION_NOTIFICATION, 3, NP(cnp_dscp) },
    { VCX_CONGESTION_NOTIFICATION, 4, NP(cnp_prio_mode) },
    { VCX_CONGESTION_NOTIFICATION, 4, NP(cnp_802p_prio) },
};

/* Returns NULL after refusing.  The PF's parameters hold for its VFs too. */
static uint8_t *parameters_of(VcxCommand *cmd, unsigned role)
{
    VcxCongestion *congestion = vcx_congestion_settings(cmd->fn);

    if (!vcx_check_range(cmd, "cong_protocol", role, VCX_CONGESTION_REACTION,
                         VCX_CONGESTION_NOTIFICATION)) {
        return NULL;
    }
    return role == VCX_CONGESTION_REACTION ? congestion->reaction
                                           : congestion->notification;
}

bool vcx_cmd_query_cong_params(VcxCommand *cmd)
{
    const uint8_t *own = parameters_of(cmd, IFC_GET(query_cong_params_in,
                                                    cmd->in, cong_protocol));

    if (own) {
        memcpy(IFC_ADDR(query_cong_params_out, cmd->out, congestion_parameters),
               own, IFC_SIZE(cong_control_r_roce_ecn_rp));
    }
    return own;
}

bool vcx_cmd_modify_cong_params(VcxCommand *cmd)
{
    const uint8_t *in = IFC_ADDR(modify_cong_params_in, cmd->in,
                                 congestion_parameters);
    unsigned role = IFC_GET(modify_cong_params_in, cmd->in, cong_protocol);
    uint32_t mask = IFC_GET(modify_cong_params_in, cmd->in, field_select);
    uint8_t *own = parameters_of(cmd, role);
    uint32_t known = 0;

    for (size_t i = 0; i < ARRAY_SIZE(parameters); i++) {
        known |= (parameters[i].role == role) << parameters[i].bit;
    }
    if (!own || !vcx_check_mask(cmd, mask, known)) {
        return false;
    }
    for (size_t i = 0; i < ARRAY_SIZE(parameters); i++) {
        if (parameters[i].role == role && (mask & BIT(parameters[i].bit))) {
            ifc_set(own, parameters[i].field, ifc_get(in, parameters[i].field));
        }
    }
    return true;
}

#define PUT(cmd, name, value) \
    stq_be_p(IFC_ADDR(query_cong_statistics_out, (cmd)->out, name##_high), \
             value)

bool vcx_cmd_query_cong_statistics(VcxCommand *cmd)
{
    bool clears = IFC_GET(query_cong_statistics_in, cmd->in, clear);
    VcxCongestion *congestion = &cmd->fw->roce->congestion;
    VcxRoceCounters *counters = &cmd->fw->vport->roce;

    if (!vcx_check_clear(cmd, clears)) {
        return false;
    }
    PUT(cmd, rp_cnp_handled, counters->slowdowns);
    PUT(cmd, rp_cnp_ignored, congestion->ignored);
    PUT(cmd, np_ecn_marked_roce_packets, counters->congestion_marks);
    PUT(cmd, np_cnp_sent, congestion->sent);
    if (clears) {
        counters->slowdowns = counters->congestion_marks = 0;
        congestion->ignored = congestion->sent = 0;
    }
    return true;
}
