/*
 * vcx: the embedded switch (e-switch), which the PF sets up for its VFs
 *
 * A frame passes the ingress access control list (ACL) of its source, and gets
 * a VF's VLAN tag.  The forwarding database (FDB) then chooses the vports.  On
 * the way to each, the frame passes its egress ACL and loses the tag.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/flow/walk.h"
#include "hw/rdma/net/vport.h"

typedef struct Transit {
    VcxSwitch *sw;
    VcxFrame frame;
    bool went_inside;
    bool went_outside;
} Transit;

/* The PF owns the ACLs.  A frame that fails counts as one of @vport's. */
static bool passes_acl(VcxVport *vport, VcxDirection direction, uint32_t acl,
                       VcxFlowFrame *frame)
{
    VcxFlowEnd end;

    if (vcx_is_vf(vport->fn) && !vcx_vport_is_up(vport)) {
        vcx_vport_drop(vport, direction, VCX_DROP_CAUSE_LINK_DOWN, frame->len);
        return false;
    }
    end = vcx_flow_walk(vcx_switch_manager(&vport->port->sw)->fn, acl, frame,
                        NULL, NULL);
    if (end != VCX_FLOW_PASSED) {
        vcx_vport_drop(vport, direction,
                       vcx_flow_drop_cause(end, VCX_DROP_CAUSE_ACL),
                       frame->len);
    }
    return end == VCX_FLOW_PASSED;
}

static bool take_from_vport(VcxVport *vport, VcxFlowFrame *frame)
{
    const uint16_t tag[] = {
        cpu_to_be16(ETH_P_VLAN), cpu_to_be16(vport->policy.tci)
    };

    if (!passes_acl(vport, VCX_DIRECTION_TX,
                    vport->roots[VCX_TABLE_INGRESS_ACL], frame)) {
        return false;
    }
    if (vport->policy.inserts_vlan && frame->headers.outer_type != ETH_P_VLAN &&
        !vcx_flow_frame_splice(frame, VCX_MACS_SIZE, VCX_MACS_SIZE, tag,
                               sizeof(tag))) {
        vcx_vport_drop_long(vport, VCX_DIRECTION_TX, frame->len + sizeof(tag));
        return false;
    }
    return true;
}

static void give_to_vport(VcxFrame copy, VcxFlowFrame *frame)
{
    QEMU_UNINITIALIZED uint8_t untagged[VCX_MAX_FRAME];

    if (!passes_acl(copy.to, VCX_DIRECTION_RX,
                    copy.to->roots[VCX_TABLE_EGRESS_ACL], frame)) {
        return;
    }
    copy.metadata = copy.to->policy.gets_metadata ? frame->source.metadata : 0;
    if (copy.to->policy.strips_vlan &&
        frame->headers.outer_type == ETH_P_VLAN) {
        copy.len = vcx_frame_untag(untagged, frame->bytes, frame->len);
        copy.bytes = untagged;
    }
    if (vcx_vport_has_room_for(copy.to, copy.len)) {
        vcx_vport_receive(&copy);
    } else {
        vcx_vport_drop_long(copy.to, VCX_DIRECTION_RX, copy.len);
    }
}

static void go_outside(VcxSwitch *sw, const VcxFrame *frame)
{
    if (vcx_is_vf(frame->from->fn) &&
        !vcx_vport_has_room_for(vcx_switch_manager(sw), frame->len)) {
        vcx_vport_drop(frame->from, VCX_DIRECTION_TX, VCX_DROP_CAUSE_BAD_LENGTH,
                       frame->len);
        vcx_errors_add(frame->from->fn, 0, "a sent frame of %zu bytes was "
                       "dropped: raise the PF's MTU, which limits the wire",
                       frame->len + ETH_FCS_LEN);
        return;
    }
    vcx_port_send(vcx_lag_sender(sw->port, frame), frame->bytes, frame->len);
}

/* A multicast entry lists the frame's source too. */
static void go_to_vport(void *opaque, VcxFlowFrame *frame, uint32_t number)
{
    Transit *transit = opaque;
    VcxAdapter *adapter = transit->sw->port->adapter;
    VcxFrame copy = transit->frame;

    if (number == frame->source.vport) {
        return;
    }
    if (number == VCX_UPLINK) {
        transit->went_outside = true;
        go_outside(transit->sw, &copy);
    } else if (number < adapter->function_count) {
        transit->went_inside = true;
        copy.to = adapter->functions[number]->vport;
        give_to_vport(copy, frame);
    }
}

static void forward_by_tables(VcxSwitch *sw, const VcxFrame *original)
{
    VcxVport *from = original->from, *manager = vcx_switch_manager(sw);
    Transit transit = { sw, *original };
    QEMU_UNINITIALIZED VcxFlowFrame frame;
    VcxFlowEnd end;

    vcx_frame_enter_tables(original, &frame);
    if (from ? !take_from_vport(from, &frame) :
        !passes_acl(manager, VCX_DIRECTION_RX, manager->uplink_acl, &frame)) {
        return;
    }
    transit.frame.bytes = frame.bytes;
    transit.frame.len = frame.len;
    end = vcx_flow_walk(manager->fn, manager->roots[VCX_TABLE_FDB], &frame,
                        go_to_vport, &transit);
    if (end == VCX_FLOW_PASSED) {
        go_to_vport(&transit, &frame, VCX_UPLINK);
    }

    if (!transit.went_inside && !transit.went_outside) {
        vcx_drop((from ?: manager)->fn,
                 from ? VCX_DIRECTION_TX : VCX_DIRECTION_RX,
                 vcx_flow_drop_cause(end, end == VCX_FLOW_DROPPED ?
                                     VCX_DROP_CAUSE_FLOW_RULE :
                                     VCX_DROP_CAUSE_NO_VPORT));
    } else if (from && !transit.went_outside) {
        vcx_link_capture(&sw->port->link, frame.bytes, frame.len);
    }
}

void vcx_eswitch_forward(VcxSwitch *sw, const VcxFrame *frame)
{
    VcxVport *manager = vcx_switch_manager(sw);

    if (manager->roots[VCX_TABLE_FDB] ||
        (frame->from && frame->from != manager)) {
        forward_by_tables(sw, frame);
    } else if (frame->from) {
        go_outside(sw, frame);
    } else {
        VcxFrame copy = *frame;

        copy.to = manager;
        vcx_vport_receive(&copy);
    }
}

static uint32_t G_GNUC_NO_INLINE label_of(const VcxFrame *frame)
{
    QEMU_UNINITIALIZED VcxFlowFrame labelled;

    vcx_frame_enter_tables(frame, &labelled);
    vcx_flow_walk(vcx_switch_manager(&frame->from->port->sw)->fn,
                  frame->from->roots[VCX_TABLE_INGRESS_ACL], &labelled, NULL,
                  NULL);
    return labelled.source.metadata;
}

void vcx_eswitch_return(VcxFrame frame)
{
    frame.to = frame.from;
    frame.metadata = frame.to->policy.gets_metadata ? label_of(&frame) : 0;
    vcx_vport_receive(&frame);
}
