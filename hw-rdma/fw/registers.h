/*
 * vcx: the registers of the command ACCESS_REG
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FW_REGISTERS_H
#define VCX_FW_REGISTERS_H

#include "hw/rdma/vcx-tools.h"
#include "hw/rdma/fw/command.h"

/*
 * Applies @in if the access is a write, and describes the register in @out.
 * Both have VCX_MAX_REGISTER bytes, and @out is zeroed.
 */
typedef bool VcxRegisterHandler(VcxCommand *cmd, const uint8_t *in,
                                uint8_t *out);

static inline bool vcx_is_write(const VcxCommand *cmd)
{
    return cmd->op_mod == MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE;
}

/* port-registers.c */
VcxRegisterHandler vcx_reg_mtu, vcx_reg_speed, vcx_reg_status, vcx_reg_counters,
    vcx_reg_fec;

/* infiniband.c */
VcxRegisterHandler vcx_reg_port_capabilities, vcx_reg_ib_mtu, vcx_reg_ib_speed,
    vcx_reg_ib_lanes;
void vcx_put_infiniband_counters(const VcxFirmware *fw, uint8_t *set);

/* module.c */
VcxRegisterHandler vcx_reg_lanes, vcx_reg_eeprom;

/* qos-registers.c */
VcxRegisterHandler vcx_reg_pause, vcx_reg_trust, vcx_reg_dscp_map,
    vcx_reg_class_map, vcx_reg_ets;

/* card-registers.c */
VcxRegisterHandler vcx_reg_real_time, vcx_reg_description, vcx_reg_endianness,
    vcx_reg_sensors, vcx_reg_temperature, vcx_reg_general, vcx_reg_names,
    vcx_reg_component, vcx_reg_component_info, vcx_reg_update;

/* nv-config.c */
VcxRegisterHandler vcx_reg_nv_support, vcx_reg_nv_features, vcx_reg_nv_data,
    vcx_reg_nv_reset;

#endif
