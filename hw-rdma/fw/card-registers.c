/*
 * vcx: the registers for the clock, the sensors and the firmware image
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/registers.h"

/* The first byte of HOST_ENDIANNESS. */
#define HOST_IS_BIG_ENDIAN  0x80

/* The sensor of a cable has the number of its module, from here on. */
#define MODULE_SENSOR       64
#define DEGREES(celsius)    ((celsius) * 8)

#define BOOT_IMAGE          1
#define COMPONENT_IN_USE    2
/* The day of the firmware's release, in binary-coded decimals. */
#define RELEASE_DATE        0x20220101

enum {
    INFO_CAPABILITIES,
    INFO_VERSION,
};

enum {
    NAME_OF_PART = 1,
    NAME_OF_PRODUCT = 2,
};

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
bool vcx_reg_real_time(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    return !vcx_is_write(cmd) || change_real_time(cmd, in);
}

bool vcx_reg_description(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    if (vcx_is_write(cmd)) {
        memcpy(cmd->fw->node_description, in, VCX_NODE_DESC_SIZE);
        vcx_ib_send_trap(cmd->fw->port, true);
    }
    memcpy(out, cmd->fw->node_description, VCX_NODE_DESC_SIZE);
    return true;
}

bool vcx_reg_endianness(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    return !vcx_is_write(cmd) || !(in[0] & HOST_IS_BIG_ENDIAN) ||
           vcx_unimplemented(cmd, VCX_STATUS_BAD_PARAMETER, "host endianness",
                             in[0]);
}

bool vcx_reg_sensors(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    IFC_SET(mtcap_reg, out, sensor_count, 1);
    ifc_set(out, MTCAP_CHIP_SENSORS, 1);
    IFC_SET(mtcap_reg, out, sensor_map, BIT(0));
    return true;
}

/* A write only restarts the record of the highest, and ours is constant. */
bool vcx_reg_temperature(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    unsigned sensor = IFC_GET(mtmp_reg, in, sensor_index);

    IFC_COPY(mtmp_reg, out, in, sensor_index);
    if (sensor) {
        /* Zero degrees say that the cable has no sensor. */
        return sensor == MODULE_SENSOR ||
               vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                          "there is no sensor %u", sensor);
    }
    IFC_SET(mtmp_reg, out, temperature, DEGREES(45));
    IFC_SET(mtmp_reg, out, max_temperature, DEGREES(45));
    IFC_SET(mtmp_reg, out, temp_threshold_hi, DEGREES(105));
    memcpy(IFC_ADDR(mtmp_reg, out, sensor_name_hi), "asic", sizeof("asic"));
    return true;
}

bool vcx_reg_general(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    const VcxProfile *profile = cmd->fn->settings->profile;

    ifc_set(out, MGIR_DEVICE_ID, profile->device_id);
    ifc_set(out, MGIR_PORTS, cmd->fn->settings->ports);
    ifc_set(out, MGIR_CHIP_ID, profile->chip_id);
    memcpy(out + MGIR_MAC_OFFSET,
           &vcx_fw_of_card(cmd->fw)->vport->permanent_mac, ETH_ALEN);
    ifc_set(out, MGIR_MAJOR, profile->firmware.major);
    ifc_set(out, MGIR_MINOR, profile->firmware.minor);
    ifc_set(out, MGIR_SUBMINOR, profile->firmware.subminor);
    memcpy(out + MGIR_PSID_OFFSET, VCX_BOARD_ID, sizeof(VCX_BOARD_ID));
    return true;
}

bool vcx_reg_names(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    unsigned type = ifc_get(in, MQIS_TYPE);
    g_autofree char *text =
        type == NAME_OF_PRODUCT ? vcx_product_name(cmd->fn->settings) :
        g_strdup(type == NAME_OF_PART ? VCX_PART_NUMBER : "");
    size_t start = MIN(ifc_get(in, MQIS_READ_OFFSET), strlen(text));
    size_t len = MIN(ifc_get(in, MQIS_READ_LENGTH), strlen(text) - start);

    ifc_set(out, MQIS_TYPE, type);
    ifc_set(out, MQIS_LENGTH, strlen(text));
    ifc_set(out, MQIS_READ_OFFSET, start);
    ifc_set(out, MQIS_READ_LENGTH, len);
    memcpy(out + MQIS_HEADER_SIZE, text + start, len);
    return true;
}

/* The firmware has one component. */
bool vcx_reg_component(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    IFC_SET(mcqs_reg, out, last_index_flag, 1);
    IFC_SET(mcqs_reg, out, identifier, BOOT_IMAGE);
    IFC_SET(mcqs_reg, out, component_status, COMPONENT_IN_USE);
    return VCX_CHECK_FIELD(cmd, mcqs_reg, in, component_index, 0, 0);
}

/* The image that waits for the next boot is the one that runs. */
bool vcx_reg_component_info(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    const VcxVersion *version = &cmd->fn->settings->profile->firmware;
    uint8_t *data = IFC_ADDR(mcqi_reg, out, data);

    memcpy(out, in, IFC_SIZE(mcqi_reg));
    if (IFC_GET(mcqi_reg, in, info_type) == INFO_CAPABILITIES) {
        IFC_SET(mcqi_reg, out, info_size, IFC_SIZE(mcqi_cap));
        IFC_SET(mcqi_cap, data, supported_info_bitmask,
                BIT(INFO_CAPABILITIES) | BIT(INFO_VERSION));
    } else {
        IFC_SET(mcqi_reg, out, info_size, IFC_SIZE(mcqi_version));
        IFC_SET(mcqi_version, data, version, vcx_version_word(version));
        IFC_SET(mcqi_version, data, build_time_valid, 1);
        IFC_SET(mcqi_version, data, build_time, RELEASE_DATE);
    }
    return VCX_CHECK_FIELD(cmd, mcqi_reg, in, component_index, 0, 0) &&
           VCX_CHECK_FIELD(cmd, mcqi_reg, in, info_type, 0, INFO_VERSION) &&
           VCX_CHECK_FIELD(cmd, mcqi_reg, in, offset, 0, 0);
}

/* mstflint asks the firmware for its version only if these registers exist. */
bool vcx_reg_update(VcxCommand *cmd, const uint8_t *in, uint8_t *out)
{
    return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                      "the adapter has no firmware image to read or replace");
}
