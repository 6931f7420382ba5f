/*
 * vcx: the adapter's internal switch, between its port and its vports
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/net/switch.h"
#include "hw/rdma/net/vport.h"

VcxVport *vcx_switch_route(const VcxSwitch *sw, const uint8_t *gid)
{
    for (GSList *each = sw->vports; each; each = each->next) {
        if (vcx_vport_find_gid(each->data, gid, NULL)) {
            return each->data;
        }
    }
    return NULL;
}

bool vcx_switch_has_packet_rules(const VcxSwitch *sw)
{
    const VcxFaults *faults = &sw->port->adapter->faults;

    return faults->armed && vcx_faults_target(faults, VCX_FAULT_TARGET_PACKET);
}

bool vcx_switch_needs_frame(const VcxSwitch *sw, size_t len)
{
    return !vcx_port_has_room_for(sw->port, len) ||
           vcx_switch_has_packet_rules(sw) ||
           vcx_link_is_captured(&sw->port->link);
}

static void forward(VcxSwitch *sw, const VcxFrame *frame)
{
    if (frame->to) {
        vcx_link_capture(&sw->port->link, frame->bytes, frame->len);
        vcx_vport_receive(frame);
    } else {
        vcx_port_send(sw->port, frame->bytes, frame->len);
    }
}

static void copy_to_groups(VcxSwitch *sw, const VcxFrame *frame)
{
    VcxFrame copy = *frame;

    for (GSList *each = sw->vports; each; each = each->next) {
        copy.to = each->data;
        if (copy.to->roce_ops->has_groups(copy.to)) {
            vcx_vport_receive(&copy);
        }
    }
}

static void forward_roce(VcxImpairment *outgoing, const VcxFrame *frame)
{
    VcxSwitch *sw = container_of(outgoing, VcxSwitch, outgoing);

    forward(sw, frame);
    if (!frame->to && is_multicast_ether_addr(frame->bytes)) {
        copy_to_groups(sw, frame);
    }
}

void vcx_switch_send(VcxSwitch *sw, const VcxFrame *frame, uint32_t qpn)
{
    if (frame->to && !vcx_port_has_room_for(sw->port, frame->len)) {
        vcx_port_drop_long(sw->port, VCX_DIRECTION_TX, frame->len);
    } else if (qpn) {
        vcx_impairment_pass(&sw->outgoing, frame, qpn);
    } else {
        forward(sw, frame);
    }
}

void vcx_switch_receive(VcxSwitch *sw, const uint8_t *bytes, size_t len)
{
    vcx_vport_receive(&(VcxFrame) {
        .bytes = bytes,
        .len = len,
        .to = vcx_switch_manager(sw),
    });
}

static void return_to_engine(VcxImpairment *incoming, const VcxFrame *frame)
{
    frame->to->roce_ops->accept(frame);
}

void vcx_switch_attach(VcxSwitch *sw, VcxVport *vport)
{
    sw->vports = g_slist_append(sw->vports, vport);
}

void vcx_switch_detach(VcxSwitch *sw, VcxVport *vport)
{
    sw->vports = g_slist_remove(sw->vports, vport);
}

void vcx_switch_init(VcxSwitch *sw, VcxPort *port)
{
    *sw = (VcxSwitch) { .port = port };
    vcx_impairment_init(&sw->outgoing, port, VCX_DIRECTION_TX, forward_roce);
    vcx_impairment_init(&sw->incoming, port, VCX_DIRECTION_RX,
                        return_to_engine);
}

void vcx_switch_reset(VcxSwitch *sw)
{
    vcx_impairment_reset(&sw->outgoing);
    vcx_impairment_reset(&sw->incoming);
}

void vcx_switch_destroy(VcxSwitch *sw)
{
    assert(!sw->vports);
    vcx_impairment_destroy(&sw->outgoing);
    vcx_impairment_destroy(&sw->incoming);
}
