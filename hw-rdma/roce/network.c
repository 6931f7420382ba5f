/*
 * vcx: sending a QP's packets, by loopback or wire
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/infiniband.h"
#include "hw/rdma/roce/network.h"
#include "hw/rdma/trace.h"

/* Two VFs may have the same address, so only a function's own GIDs count. */
bool vcx_path_is_loopback(VcxRoce *roce, const VcxPath *path)
{
    if (vcx_roce_is_infiniband(roce)) {
        return ib_port_has_lid(vcx_ib_port(roce), path->lid);
    }
    return vcx_vport_find_gid(roce->fn->vport, path->gid, NULL);
}

VcxQp *vcx_roce_local_peer(VcxQp *qp)
{
    return vcx_path_is_loopback(qp->roce, &qp->connection.path) ?
           vcx_find(qp->obj.fn, VCX_KIND_QP, qp->connection.remote_qpn) : NULL;
}

static void send_as_frame(VcxQp *qp, const VcxPacket *packet, VcxVport *to)
{
    QEMU_UNINITIALIZED uint8_t bytes[VCX_MAX_ROCE_FRAME];
    VcxFrame frame = {
        .bytes = bytes,
        .len = vcx_roce_is_infiniband(qp->roce) ? vcx_ib_build(packet, bytes) :
               vcx_packet_build(packet, bytes),
        .from = qp->obj.fn->vport,
        .to = to,
        .affinity = MIN(QPC_GET(qp, lag_tx_port_affinity) ?: 1, VCX_MAX_PORTS),
    };

    vcx_vport_transmit(&frame, vcx_packet_class(packet), qp->obj.number);
}

static bool port_may_send(VcxQp *qp, const VcxPacket *packet, VcxWork *work)
{
    bool can_time_out = qp->transport->is_reliable &&
                        !(packet->traits & VCX_PKT_RESPONSE) &&
                        QPC_GET(qp, primary_address_path.ack_timeout);

    return can_time_out ? vcx_port_may_send_timed(qp->roce->port, work)
                        : vcx_port_may_send(qp->roce->port, work);
}

static bool finds_room(VcxQp *qp, const VcxPacket *packet, VcxWork *work)
{
    VcxRoce *roce = qp->roce;
    VcxSwitch *sw = &roce->port->sw;

    if (vcx_port_is_backed_up(roce->port) &&
        !vcx_path_is_loopback(roce, packet->path) &&
        !port_may_send(qp, packet, work)) {
        return false;
    }
    /* An ACK is small, and must be no later than a rule says. */
    return (packet->traits & VCX_PKT_ACK) ||
           (vcx_impairment_admits(&sw->outgoing, roce->fn, qp->obj.number,
                                  work) &&
            (!vcx_path_is_loopback(roce, packet->path) ||
             vcx_impairment_admits(&sw->incoming, roce->fn, packet->qpn,
                                   work)));
}

bool vcx_roce_may_send(VcxQp *qp, const VcxPacket *packet, VcxWork *work)
{
    /* Usually nothing is in the way, wherever the packet goes. */
    return (!vcx_port_is_backed_up(qp->roce->port) &&
            !qp->obj.fn->adapter->faults.armed) ||
           finds_room(qp, packet, work);
}

/* Fills in where the packet comes from, or drops it and returns false. */
static bool set_source(VcxQp *qp, VcxPacket *packet)
{
    VcxRoce *roce = qp->roce;
    VcxVport *vport = roce->fn->vport;

    packet->pkey = ROCE_DEFAULT_PKEY;
    packet->source = vcx_qp_source(qp, packet->path);
    if (vcx_roce_is_infiniband(roce)) {
        vcx_ib_stamp(qp, packet);
        if (!ib_port_sends(vcx_ib_port(roce), packet->is_smp)) {
            vcx_vport_drop(vport, VCX_DIRECTION_TX, VCX_DROP_CAUSE_NOT_ACTIVE,
                           packet->length);
            return false;
        }
    }

    /* An address can be taken away under a QP, which then times out. */
    if (!vcx_vport_carries_rdma(vport) || !packet->source ||
        (!packet->source->is_roce_v1 &&
         vcx_gid_is_ipv4(packet->source->address) !=
         vcx_gid_is_ipv4(packet->path->gid))) {
        vcx_vport_drop(vport, VCX_DIRECTION_TX, VCX_DROP_CAUSE_NO_SOURCE,
                       packet->length);
        vcx_errors_add(roce->fn, 0,
                       "a packet from QP 0x%x was dropped: its GID at index "
                       "%u is gone, or has a different IP version from the "
                       "destination",
                       qp->obj.number, packet->path->gid_index);
        return false;
    }
    return true;
}

void vcx_roce_send(VcxQp *qp, VcxPacket *packet)
{
    VcxRoce *roce = qp->roce;
    VcxVport *vport = roce->fn->vport;
    VcxVport *to = vcx_path_is_loopback(roce, packet->path) ? vport : NULL;
    bool is_notice = packet->traits == VCX_PKT_NOTICE;
    size_t size;

    packet->service = is_notice ? ROCE_CNP : qp->transport->service;
    trace_vcx_packet_send(qp->obj.number, packet->qpn, packet->traits,
                          packet->psn, packet->length);
    if (!set_source(qp, packet)) {
        return;
    }

    size = vcx_packet_frame_size(packet);
    if (!to || is_notice ||
        !vcx_vport_skip_frame(vport, vcx_packet_class(packet), size)) {
        send_as_frame(qp, packet, to);
    } else {
        vcx_deliver_locally(roce, packet, size);
    }
}
