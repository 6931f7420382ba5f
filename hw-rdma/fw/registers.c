/*
 * vcx: the table of the registers that the command ACCESS_REG reaches
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/registers.h"

/* A capability register has a bit for each of this many registers. */
#define GROUP_SIZE 128

/* Each may also do what those before it may. */
typedef enum Who {
    ANY,
    /* Also an adapter that poses as a VF, since it has the wire to itself. */
    OWNER,
    PF,
    NONE,
} Who;

typedef struct Register {
    uint16_t id;
    size_t size;                /* the least */
    VcxRegisterHandler *handler;
    Who readers;
    Who writers;
    uint32_t features;          /* that it needs */
} Register;

static VcxRegisterHandler list_port, list_management, list_qos;

/* For the cause of a dead link, and time-outs that we leave to the driver. */
static bool zeros(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    return true;
}

#define REGISTER(name, layout, ...) \
    { VCX_REG_##name, IFC_SIZE(layout##_reg), __VA_ARGS__ }

static const Register registers[] = {
    REGISTER(QPTS, qpts, vcx_reg_trust, PF, PF),
    REGISTER(QETCR, qetc, vcx_reg_ets, PF, PF),
    REGISTER(QTCT, qtct, vcx_reg_class_map, PF, PF),
    REGISTER(QPDPM, qpdpm, vcx_reg_dscp_map, PF, PF),
    REGISTER(QCAM, qcam, list_qos, PF, NONE),

    REGISTER(PMLP, pmlp, vcx_reg_lanes, ANY, NONE),
    REGISTER(PMTU, pmtu, vcx_reg_mtu, ANY, ANY),
    REGISTER(PTYS, ptys, vcx_reg_speed, ANY, ANY),
    REGISTER(PAOS, paos, vcx_reg_status, ANY, ANY),
    REGISTER(PFCC, pfcc, vcx_reg_pause, ANY, PF),
    REGISTER(PPCNT, ppcnt, vcx_reg_counters, ANY, NONE),
    { VCX_REG_PPLM, IFC_OFFSET(pplm_reg, fec_override_cap_400g_8x),
      vcx_reg_fec, PF, PF },
    REGISTER(PDDR, pddr, zeros, ANY, NONE),
    REGISTER(PCAM, pcam, list_port, ANY, NONE),

    { VCX_REG_NODE_DESC, VCX_NODE_DESC_SIZE, vcx_reg_description, ANY, ANY },
    { VCX_REG_HOST_ENDIANNESS, 1, vcx_reg_endianness, ANY, ANY },

    REGISTER(MTCAP, mtcap, vcx_reg_sensors, PF, NONE),
    REGISTER(MTMP, mtmp, vcx_reg_temperature, PF, PF),
    { VCX_REG_MCIA, MCIA_HEADER_SIZE, vcx_reg_eeprom, ANY, NONE },
    { VCX_REG_MGIR, MGIR_SIZE, vcx_reg_general, ANY, NONE },
    { VCX_REG_MNVDA, MNVDA_HEADER_SIZE, vcx_reg_nv_data, PF, PF },
    { VCX_REG_MNVQC, MNVQC_SIZE, vcx_reg_nv_support, PF, NONE },
    { VCX_REG_MNVIA, sizeof(uint32_t), vcx_reg_nv_reset, PF, PF },
    { VCX_REG_MNVGC, sizeof(uint32_t), vcx_reg_nv_features, PF, NONE },
    REGISTER(MTUTC, mtutc, vcx_reg_real_time, ANY, OWNER,
             BIT(VCX_FEATURE_REAL_TIME)),
    REGISTER(MCQS, mcqs, vcx_reg_component, ANY, NONE),
    REGISTER(MCQI, mcqi, vcx_reg_component_info, ANY, NONE),
    { VCX_REG_MCC, 0, vcx_reg_update, PF, PF },
    { VCX_REG_MCDA, 0, vcx_reg_update, PF, PF },
    { VCX_REG_MQIS, MQIS_HEADER_SIZE, vcx_reg_names, ANY, NONE },
    REGISTER(MCAM, mcam, list_management, ANY, NONE),

    REGISTER(DTOR, dtor, zeros, ANY, NONE),
};

/* On an InfiniBand port, these come first. */
static const Register infiniband_registers[] = {
    REGISTER(PCAP, pcap, vcx_reg_port_capabilities, PF, PF),
    REGISTER(PMTU, pmtu, vcx_reg_ib_mtu, PF, NONE),
    REGISTER(PTYS, ptys, vcx_reg_ib_speed, PF, NONE),
    REGISTER(PVLC, pvlc, vcx_reg_ib_lanes, PF, NONE),
};

static Who rank_of(const VcxFunction *fn)
{
    return vcx_is_manager(fn) ? PF : vcx_is_vf(fn) ? ANY : OWNER;
}

static const Register *find_among(const Register *table, size_t count,
                                  const VcxFunction *fn, unsigned id)
{
    for (size_t i = 0; i < count; i++) {
        if (table[i].id == id && table[i].readers <= rank_of(fn) &&
            !(table[i].features & ~fn->settings->features)) {
            return &table[i];
        }
    }
    return NULL;
}

static const Register *find_register(const VcxFunction *fn, unsigned id)
{
    size_t count = vcx_is_infiniband(fn->settings) ?
                   ARRAY_SIZE(infiniband_registers) : 0;

    return find_among(infiniband_registers, count, fn, id) ?:
           find_among(registers, ARRAY_SIZE(registers), fn, id);
}

/* Lists a group of those that start as the capability register @id does. */
static void list_registers(VcxCommand *cmd, uint16_t id, const uint8_t *in,
                           uint8_t *out)
{
    unsigned group = IFC_GET(mcam_reg, in, access_reg_group);
    unsigned first = QEMU_ALIGN_DOWN(id, GROUP_SIZE) + group * GROUP_SIZE;
    uint8_t *mask = IFC_ADDR(mcam_reg, out, mng_access_reg_cap_mask);

    for (unsigned i = 0; i < GROUP_SIZE; i++) {
        ifc_set(mask, (IfcField) { GROUP_SIZE - 1 - i, 1 },
                !!find_register(cmd->fn, first + i));
    }
}

static bool list_port(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    list_registers(cmd, VCX_REG_PCAM, in, out);
    IFC_SET(pcam_reg, out,
            feature_cap_mask.enhanced_features.rx_icrc_encapsulated_counter, 1);
    return true;
}

static bool list_management(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    list_registers(cmd, VCX_REG_MCAM, in, out);
    IFC_SET(mcam_reg, out,
            mng_feature_cap_mask.enhanced_features.ptpcyc2realtime_modify,
            VCX_HAS(cmd->fn, REAL_TIME) && !vcx_is_vf(cmd->fn));
    return true;
}

static bool list_qos(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    list_registers(cmd, VCX_REG_QCAM, in, out);
    return true;
}

/* Replaces the VCX_MAX_REGISTER bytes at @data, of which @size were given. */
static bool access_register(VcxCommand *cmd, const Register *reg, uint8_t *data,
                            size_t size)
{
    uint8_t in[VCX_MAX_REGISTER] = { };

    if (size < reg->size) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_INPUT_LENGTH,
                          "register 0x%x has %zu bytes", reg->id, reg->size);
    }
    if (vcx_is_write(cmd) && reg->writers > rank_of(cmd->fn)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                          "the register is read-only%s",
                          reg->writers == NONE ? "" : " for a VF");
    }
    memcpy(in, data, MIN(size, sizeof(in)));
    memset(data, 0, VCX_MAX_REGISTER);
    return reg->handler(cmd, in, data);
}

bool vcx_cmd_access_reg(VcxCommand *cmd)
{
    unsigned id = IFC_GET(access_register_in, cmd->in, register_id);
    size_t in_room = cmd->in_size - IFC_SIZE(access_register_in);
    size_t out_room = cmd->out_size - IFC_SIZE(access_register_out);
    const Register *reg = find_register(cmd->fn, id);
    uint8_t data[VCX_MAX_REGISTER];

    if (!vcx_check_range(cmd, "op_mod", cmd->op_mod, 0,
                         MLX5_ACCESS_REGISTER_IN_OP_MOD_READ)) {
        return false;
    }
    if (!reg) {
        return vcx_unimplemented(cmd, VCX_STATUS_BAD_PARAMETER, "register", id);
    }
    if (in_room >= reg->size && out_room < reg->size) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_OUTPUT_LENGTH,
                          "register 0x%x has %zu bytes", id, reg->size);
    }
    memcpy(data, IFC_ADDR(access_register_in, cmd->in, register_data),
           MIN(in_room, sizeof(data)));
    if (!access_register(cmd, reg, data, in_room)) {
        return false;
    }
    memcpy(IFC_ADDR(access_register_out, cmd->out, register_data), data,
           MIN(out_room, sizeof(data)));
    return true;
}

/* Tools try many registers as a matter of course, so this logs nothing. */
VcxStatus vcx_fw_access_register(VcxFirmware *fw, uint16_t id, bool is_write,
                                 uint8_t *data, size_t size)
{
    const Register *reg = find_register(fw->fn, id);
    VcxCommand cmd = {
        .fw = fw,
        .fn = fw->fn,
        .op_mod = is_write ? MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE
                           : MLX5_ACCESS_REGISTER_IN_OP_MOD_READ,
    };

    if (!reg) {
        vcx_refuse(&cmd, VCX_STATUS_BAD_OPCODE, "it is not implemented");
    } else {
        access_register(&cmd, reg, data, size);
    }
    /* mstconfig asks hundreds of times for settings that we lack. */
    if (cmd.reason && (is_write || cmd.status != VCX_STATUS_NO_RESOURCES)) {
        vcx_errors_add(fw->fn, 0, "a tool's access to register 0x%x failed: %s",
                       id, cmd.reason);
    }
    g_free(cmd.reason);
    return cmd.status;
}
