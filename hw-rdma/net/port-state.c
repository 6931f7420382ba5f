/*
 * vcx: the saved state of the port, its link and its switch
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/net/port.h"

/* No frame waits for the link while the VM is stopped, so none has stalled. */
static const VMStateDescription vmstate_port = {
    .name = "vcx/port",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(admin_up, VcxPort),
        VMSTATE_UINT16(mtu, VcxPort),
        VMSTATE_UINT32(broken_by, VcxPort),
        VMSTATE_TIMER(repair_timer, VcxPort),
        VMSTATE_BOOL(reported_up, VcxPort),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_port_save(VcxPort *port, VcxStream *s)
{
    vcx_link_save(&port->link, s);
    vcx_save_fields(s, &vmstate_port, port);
    vcx_work_save(&port->report_work, s);
    vcx_wire_save(&port->wire[VCX_DIRECTION_TX], s);
    vcx_wire_save(&port->wire[VCX_DIRECTION_RX], s);
    vcx_backlog_save(&port->backlog, s);
    vcx_impairment_save(&port->sw.outgoing, s);
    vcx_impairment_save(&port->sw.incoming, s);
    vcx_work_save(&port->sw.report_work, s);
    vcx_port_settings_save(&port->settings, s);
    vcx_save_number(s, port->lag.is_active);
    vcx_save_number(s, port->lag.joins_vport);
    for (unsigned i = 0; i < VCX_MAX_PORTS; i++) {
        vcx_save_number(s, port->lag.ports[i]);
    }
    if (vcx_is_infiniband(port->adapter->settings)) {
        vcx_ib_save(port, s);
    }
}

static void load_lag(VcxPort *port, VcxStream *s)
{
    bool may_lead = port->adapter->settings->ports > 1 && !port->is_second;
    VcxLag lag = { .is_active = vcx_load_number(s, "a LAG", 0, may_lead) };

    lag.joins_vport = vcx_load_flag(s);
    for (unsigned i = 0; i < VCX_MAX_PORTS; i++) {
        lag.ports[i] = vcx_load_number(s, "a port of the LAG", lag.is_active,
                                       VCX_MAX_PORTS);
    }
    vcx_port_set_lag(port, lag);
}

void vcx_port_load(VcxPort *port, VcxStream *s)
{
    vcx_link_load(&port->link, s);
    vcx_load_fields(s, &vmstate_port, port);
    vcx_require_range(s, "the port's MTU", port->mtu, VCX_MIN_PORT_MTU,
                      VCX_MAX_PORT_MTU);
    vcx_work_load(&port->report_work, s);
    vcx_wire_load(&port->wire[VCX_DIRECTION_TX], s);
    vcx_wire_load(&port->wire[VCX_DIRECTION_RX], s);
    vcx_backlog_load(&port->backlog, s);
    vcx_impairment_load(&port->sw.outgoing, s);
    vcx_impairment_load(&port->sw.incoming, s);
    if (s->version >= 3) {
        vcx_work_load(&port->sw.report_work, s);
        vcx_port_settings_load(&port->settings, s);
        load_lag(port, s);
    }
    if (vcx_is_infiniband(port->adapter->settings)) {
        vcx_ib_load(port, s);
    }
}
