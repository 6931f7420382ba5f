/*
 * InfiniBand: what a subnet manager sets in a port of an adapter or a switch
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/ib/port.h"

/* The link has four lanes of EDR, which make 100 Gb/s. */
#define WIDTH_4X            0x2
#define WIDTHS_1X_4X        0x3
#define SPEED_QDR           0x4
#define SPEEDS_TO_QDR       0x7
#define FAST_SPEED_EDR      0x2
#define FAST_SPEEDS_TO_EDR  0x3

#define LANES_0_TO_7        4
#define LAST_UNICAST_LID    (IB_FIRST_MULTICAST_LID - 1)

#define INFO(field) IFC_FIELD(ib_port, field)

typedef struct Setting {
    IfcField field;
    /* If not 0, the largest valid value. */
    uint16_t limit;
    /* Whether 0 means "no change". */
    bool is_optional;
    unsigned changes;
    /* If it has a width, all ones stand for the value of this field. */
    IfcField supported;
} Setting;

static const Setting settings[] = {
    { INFO(management_key) },
    { INFO(prefix), .changes = IB_CHANGED_GIDS },
    { INFO(lid), LAST_UNICAST_LID, .changes = IB_CHANGED_LID },
    { INFO(lmc), .changes = IB_CHANGED_LID },
    { INFO(sm_lid), LAST_UNICAST_LID },
    { INFO(sm_level) },
    { INFO(key_lease) },
    { INFO(key_protection) },
    { INFO(widths_enabled), 0, true, .supported = INFO(widths_supported) },
    { INFO(speeds_enabled), 0, true, .supported = INFO(speeds_supported) },
    { INFO(fast_speeds_enabled), 0, true,
      .supported = INFO(fast_speeds_supported) },
    { INFO(state_when_down), IB_PHYSICAL_POLLING, true },
    { INFO(mtu), MLX5_QPC_MTU_4K_BYTES, true },
    { INFO(lanes), LANES_0_TO_7, true },
    { INFO(high_limit) },
    { INFO(init_type_reply) },
    { INFO(stall_count) },
    { INFO(queue_life) },
    { INFO(bad_management_keys) },
    { INFO(bad_pkeys) },
    { INFO(bad_qkeys) },
    { INFO(subnet_timeout) },
    { INFO(error_thresholds) },
};

void ib_port_init(IbPort *port, uint64_t guid, uint32_t capabilities)
{
    unsigned weights = sizeof(port->arbitration[0]) / sizeof(uint16_t);

    *port = (IbPort) { };
    stq_be_p(port->guids[0], guid);
    stw_be_p(port->pkeys[0], ROCE_DEFAULT_PKEY);
    IB_PORT_SET(port, prefix, IB_DEFAULT_PREFIX);
    IB_PORT_SET(port, guids, IB_PORT_GUIDS);
    IB_PORT_SET(port, capabilities, capabilities | IB_CAN_TRAP |
                IB_CAN_MAP_LANES | IB_CAN_NAME_SYSTEM | IB_CAN_GO_FAST);
    IB_PORT_SET(port, response_time, IB_RESPONSE_TIME);

    IB_PORT_SET(port, widths_supported, WIDTHS_1X_4X);
    IB_PORT_SET(port, widths_enabled, WIDTHS_1X_4X);
    IB_PORT_SET(port, width, WIDTH_4X);
    IB_PORT_SET(port, speeds_supported, SPEEDS_TO_QDR);
    IB_PORT_SET(port, speeds_enabled, SPEEDS_TO_QDR);
    IB_PORT_SET(port, speed, SPEED_QDR);
    IB_PORT_SET(port, fast_speeds_supported, FAST_SPEEDS_TO_EDR);
    IB_PORT_SET(port, fast_speeds_enabled, FAST_SPEEDS_TO_EDR);
    IB_PORT_SET(port, fast_speed, FAST_SPEED_EDR);

    IB_PORT_SET(port, largest_mtu, MLX5_QPC_MTU_4K_BYTES);
    IB_PORT_SET(port, mtu, MLX5_QPC_MTU_4K_BYTES);
    IB_PORT_SET(port, lanes_supported, LANES_0_TO_7);
    /* OpenSM would restart the link to change this. */
    IB_PORT_SET(port, lanes, LANES_0_TO_7);
    IB_PORT_SET(port, low_arbitration_size, weights);
    IB_PORT_SET(port, high_arbitration_size, weights);
    IB_PORT_SET(port, state_when_down, IB_PHYSICAL_POLLING);
    ib_port_set_link(port, false);
}

void ib_port_set_link(IbPort *port, bool up)
{
    IB_PORT_SET(port, state, up ? IB_PORT_INIT : IB_PORT_DOWN);
    if (!ib_port_is_disabled(port)) {
        IB_PORT_SET(port, physical_state,
                    up ? IB_PHYSICAL_UP : IB_PHYSICAL_POLLING);
    }
}

/* A manager that gets no answer in time asks again, so a state may repeat. */
static bool may_enter(const IbPort *port, unsigned state)
{
    unsigned now = IB_PORT_GET(port, state);

    return state <= IB_PORT_DOWN ||
           ((state == IB_PORT_ARMED || state == IB_PORT_ACTIVE) &&
            (state == now || state == now + 1));
}

static bool is_valid(const IbPort *port, const uint8_t *info)
{
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
        if (settings[i].limit &&
            ifc_get(info, settings[i].field) > settings[i].limit) {
            return false;
        }
    }
    return may_enter(port, IFC_GET(ib_port, info, state)) &&
           IFC_GET(ib_port, info, physical_state) <= IB_PHYSICAL_DISABLED;
}

static unsigned apply_setting(IbPort *port, const Setting *setting,
                              uint64_t value)
{
    if (setting->supported.width && value == BIT(setting->field.width) - 1) {
        value = ifc_get(port->info, setting->supported);
    }
    if ((setting->is_optional && !value) ||
        value == ifc_get(port->info, setting->field)) {
        return 0;
    }
    ifc_set(port->info, setting->field, value);
    return setting->changes;
}

static unsigned apply_states(IbPort *port, unsigned state, unsigned physical)
{
    if (physical) {
        IB_PORT_SET(port, physical_state, MAX(physical, IB_PHYSICAL_POLLING));
    }
    if (physical || state == IB_PORT_DOWN) {
        return IB_CHANGED_TO_DOWN;
    }
    if (!state || state == IB_PORT_GET(port, state)) {
        return 0;
    }
    IB_PORT_SET(port, state, state);
    return state == IB_PORT_ACTIVE ? IB_CHANGED_TO_ACTIVE : 0;
}

bool ib_port_configure(IbPort *port, const uint8_t *info, unsigned *changes)
{
    if (!is_valid(port, info)) {
        return false;
    }
    for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
        *changes |= apply_setting(port, &settings[i],
                                  ifc_get(info, settings[i].field));
    }
    *changes |= apply_states(port, IFC_GET(ib_port, info, state),
                             IFC_GET(ib_port, info, physical_state));
    if (IFC_GET(ib_port, info, reregister)) {
        *changes |= IB_CHANGED_MANAGER;
    }
    return true;
}

uint16_t ib_port_find_pkey(const IbPort *port, uint16_t pkey)
{
    for (unsigned i = 0; i < IB_PORT_PKEYS; i++) {
        if (ib_pkeys_match(ib_port_pkey(port, i), pkey)) {
            return ib_port_pkey(port, i);
        }
    }
    return 0;
}
