/*
 * vcx: the adapter's internal switch, between its port and its vports
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/net/vport.h"
#include "hw/rdma/queue/eq.h"

VcxVport *vcx_switch_manager(const VcxSwitch *sw)
{
    return sw->port->adapter->functions[0]->vport;
}

bool vcx_switch_has_packet_rules(const VcxSwitch *sw)
{
    const VcxFaults *faults = &sw->port->adapter->faults;

    return faults->armed && vcx_faults_target(faults, VCX_FAULT_TARGET_PACKET);
}

/* Hands a multicast frame to the others too, and keeps any other inside. */
static void loop_back(VcxSwitch *sw, const VcxFrame *frame, bool is_multicast)
{
    if (is_multicast) {
        vcx_eswitch_forward(sw, frame);
    } else {
        vcx_link_capture(&sw->port->link, frame->bytes, frame->len);
    }
    vcx_eswitch_return(*frame);
}

static void forward_roce(VcxImpairment *outgoing, const VcxFrame *frame)
{
    VcxSwitch *sw = container_of(outgoing, VcxSwitch, outgoing);

    if (frame->to || (is_multicast_ether_addr(frame->bytes) &&
                      frame->from->roce_ops->has_groups(frame->from))) {
        loop_back(sw, frame, !frame->to);
    } else {
        vcx_eswitch_forward(sw, frame);
    }
}

/* Padding comes first, so that no header is too short for an ACL to read. */
static void forward_ethernet(VcxSwitch *sw, VcxFrame frame)
{
    uint8_t padded[ETH_ZLEN];
    size_t padded_len = sizeof(padded);

    vcx_charge(sw->port->adapter, VCX_LOOKUP_COST);
    if (eth_pad_short_frame(padded, &padded_len, frame.bytes, frame.len)) {
        frame.bytes = padded;
        frame.len = padded_len;
    }
    if (!vcx_is_vf(frame.from->fn) &&
        !vcx_vport_has_room_for(frame.from, frame.len)) {
        /* The port counts it, and drops it. */
        vcx_port_send(sw->port, frame.bytes, frame.len);
    } else if (vcx_vport_hears_itself(frame.from, frame.bytes)) {
        loop_back(sw, &frame, is_multicast_ether_addr(frame.bytes));
    } else {
        vcx_eswitch_forward(sw, &frame);
    }
}

void vcx_switch_send(VcxSwitch *sw, const VcxFrame *frame, uint32_t qpn)
{
    if ((frame->to || vcx_is_vf(frame->from->fn)) &&
        !vcx_vport_has_room_for(frame->from, frame->len)) {
        vcx_vport_drop_long(frame->from, VCX_DIRECTION_TX, frame->len);
    } else if (qpn) {
        vcx_impairment_pass(&sw->outgoing, frame, qpn);
    } else {
        forward_ethernet(sw, *frame);
    }
}

void vcx_switch_receive(VcxSwitch *sw, const uint8_t *bytes, size_t len)
{
    vcx_eswitch_forward(sw, &(VcxFrame) { .bytes = bytes, .len = len });
}

static void return_to_engine(VcxImpairment *incoming, const VcxFrame *frame)
{
    frame->to->roce_ops->accept(frame);
}

/* An event fires once, until the PF has read the vport and armed it again. */
static bool report_step(VcxWork *work)
{
    VcxSwitch *sw = container_of(work, VcxSwitch, report_work);

    VCX_FOREACH_FUNCTION(fn, sw->port->adapter) {
        VcxVportPolicy *policy = &fn->vport->policy;

        if (policy->changes & policy->armed) {
            policy->changes = policy->armed = 0;
            vcx_event_post(vcx_switch_manager(sw)->fn, (VcxEqe) {
                .type = VCX_EVENT_VPORT_CHANGE,
                .vport.number = cpu_to_be16(fn->id),
            });
        }
    }
    return false;
}

void vcx_switch_init(VcxSwitch *sw, VcxPort *port)
{
    *sw = (VcxSwitch) { .port = port };
    vcx_impairment_init(&sw->outgoing, port, VCX_DIRECTION_TX, forward_roce);
    vcx_impairment_init(&sw->incoming, port, VCX_DIRECTION_RX,
                        return_to_engine);
    vcx_work_init(&sw->report_work, port->adapter, report_step);
}

void vcx_switch_reset(VcxSwitch *sw)
{
    vcx_impairment_reset(&sw->outgoing);
    vcx_impairment_reset(&sw->incoming);
    vcx_work_cancel(&sw->report_work);
}

void vcx_switch_forget(VcxSwitch *sw, const VcxVport *vport)
{
    vcx_impairment_forget(&sw->outgoing, vport);
    vcx_impairment_forget(&sw->incoming, vport);
}

void vcx_switch_destroy(VcxSwitch *sw)
{
    vcx_impairment_destroy(&sw->outgoing);
    vcx_impairment_destroy(&sw->incoming);
    vcx_work_cancel(&sw->report_work);
}
