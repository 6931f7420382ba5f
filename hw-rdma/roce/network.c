/*
 * vcx: delivering packets from one QP to another, by loopback or wire
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/infiniband.h"
#include "hw/rdma/roce/multicast.h"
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

static void drop(VcxRoce *roce, size_t size, VcxDropCause cause)
{
    vcx_vport_drop(roce->fn->vport, VCX_DIRECTION_RX, cause, size);
}

static VcxTrafficClass class_of(const VcxPacket *packet)
{
    return vcx_gid_is_multicast(packet->path->gid) ? VCX_TRAFFIC_ROCE_MULTICAST
                                                   : VCX_TRAFFIC_ROCE_UNICAST;
}

static VcxQp *addressee(VcxRoce *roce, const VcxPacket *packet)
{
    VcxQp *qp = packet->is_smp ? roce->smi :
                packet->qpn == ROCE_GSI_QPN ? roce->gsi :
                vcx_find(roce->fn, VCX_KIND_QP, packet->qpn);

    /* By its real number, any program could reach QP 0 and rule the subnet. */
    return qp && qp->transport->is_smi && !packet->is_smp ? NULL : qp;
}

static bool deliver_to(VcxRoce *roce, VcxQp *qp, const VcxPacket *packet)
{
    VcxConnection *conn = vcx_qp_admit(roce, qp, packet);

    if (conn) {
        qp->transport->receive(conn, packet);
    }
    return conn;
}

static void deliver_to_group(VcxRoce *roce, const VcxPacket *packet,
                             bool is_local)
{
    const GPtrArray *members = vcx_multicast_members(roce, packet->path->gid);

    for (unsigned i = 0; members && i < members->len; i++) {
        VcxQp *qp = g_ptr_array_index(members, i);
        bool is_blocked = is_local && qp->obj.number == packet->source_qpn &&
                          QPC_GET(qp, block_lb_mc);

        if (!is_blocked && !deliver_to(roce, qp, packet)) {
            vcx_qp_drop(qp, VCX_DROP_CAUSE_NO_QP);
        }
    }
}

static void deliver(VcxRoce *roce, const VcxPacket *packet, size_t size,
                    bool is_local)
{
    VcxTrafficClass class = class_of(packet);

    if (class == VCX_TRAFFIC_ROCE_MULTICAST) {
        deliver_to_group(roce, packet, is_local);
    } else if (!deliver_to(roce, addressee(roce, packet), packet)) {
        drop(roce, size, VCX_DROP_CAUSE_NO_QP);
        return;
    }
    vcx_traffic_add(&roce->fn->vport->received[class], size);
}

static bool is_for_us(VcxRoce *roce, const VcxPacket *packet)
{
    const VcxGid *gid;

    if (vcx_gid_is_multicast(packet->path->gid)) {
        return packet->qpn == ROCE_MULTICAST_QPN &&
               vcx_multicast_members(roce, packet->path->gid);
    }
    gid = vcx_vport_find_gid(roce->fn->vport, packet->path->gid,
                             packet->source);
    return gid && !memcmp(&gid->mac, &packet->path->mac, ETH_ALEN);
}

/* A switch may flood other hosts' frames to us, which is no error. */
static void drop_for_address(VcxRoce *roce, const VcxPacket *packet,
                             size_t size)
{
    const VcxVport *vport = roce->fn->vport;
    const VcxGid *first = vcx_vport_gid(vport, 0);
    const MACAddr *own = first ? &first->mac : &vport->permanent_mac;

    drop(roce, size, VCX_DROP_CAUSE_OTHER_ADDRESS);
    if (!memcmp(own, &packet->path->mac, ETH_ALEN)) {
        g_autofree char *address = vcx_gid_text(packet->path->gid);

        vcx_errors_add(roce->fn, 0,
                       "a packet for QP 0x%x was dropped: the port has no GID "
                       "%s for its VLAN and version of RoCE",
                       packet->qpn, address);
    }
}

static void drop_malformed(VcxRoce *roce, size_t size, VcxParseResult result)
{
    roce->fn->vport->roce.bad_icrcs += result == VCX_PARSE_BAD_ICRC;
    drop(roce, size, VCX_DROP_CAUSE_MALFORMED);
}

static void accept_infiniband(VcxRoce *roce, const VcxPacket *packet,
                              size_t size, bool is_local)
{
    if (!ib_port_receives(vcx_ib_port(roce), packet->is_smp)) {
        drop(roce, size, VCX_DROP_CAUSE_NOT_ACTIVE);
    } else if (!vcx_ib_is_for_port(roce, packet)) {
        g_autofree char *address = vcx_gid_text(packet->path->gid);

        drop(roce, size, VCX_DROP_CAUSE_OTHER_ADDRESS);
        vcx_errors_add(roce->fn, 0, "a packet for QP 0x%x was dropped: the "
                       "port has no such QP at LID %u and GID %s", packet->qpn,
                       packet->path->lid, address);
    } else if (!vcx_ib_intercept(roce, packet)) {
        deliver(roce, packet, size, is_local);
    }
}

static void accept_packet(VcxRoce *roce, const VcxPacket *packet, size_t size,
                          bool is_local)
{
    trace_vcx_packet_receive(packet->qpn, packet->traits, packet->psn,
                             packet->length);
    if (vcx_roce_is_infiniband(roce)) {
        accept_infiniband(roce, packet, size, is_local);
        return;
    }
    /* What we send to ourselves may have any MAC address. */
    if (is_local ? class_of(packet) != VCX_TRAFFIC_ROCE_MULTICAST &&
                   !vcx_path_is_loopback(roce, packet->path)
                 : !is_for_us(roce, packet)) {
        drop_for_address(roce, packet, size);
    } else if (packet->service == ROCE_CNP) {
        vcx_traffic_add(&roce->fn->vport->received[class_of(packet)], size);
        vcx_congestion_notified(roce, addressee(roce, packet));
    } else {
        if (!(~packet->path->traffic_class & ROCE_ECN_CONGESTED)) {
            vcx_congestion_marked(roce, addressee(roce, packet), packet);
        }
        deliver(roce, packet, size, is_local);
    }
}

static VcxParseResult parse(const VcxFrame *frame, VcxArrival *arrival)
{
    VcxParseResult result;

    if (vcx_is_infiniband(frame->to->fn->settings)) {
        return vcx_ib_parse(frame->bytes, frame->len, arrival);
    }
    result = vcx_packet_parse(frame->bytes, frame->len, arrival);
    if (arrival->source.is_roce_v1 && !VCX_HAS(frame->to->fn, ROCE_V1)) {
        return VCX_PARSE_NOT_ROCE;
    }
    return result == VCX_PARSE_OK &&
           !ib_pkeys_match(ROCE_DEFAULT_PKEY, arrival->packet.pkey) ?
           VCX_PARSE_MALFORMED : result;
}

static void accept_frame(const VcxFrame *frame)
{
    VcxRoce *roce = frame->to->fn->roce;
    VcxArrival arrival;
    VcxParseResult result = parse(frame, &arrival);

    if (result == VCX_PARSE_OK) {
        accept_packet(roce, &arrival.packet, frame->len,
                      frame->from == frame->to);
    } else {
        drop_malformed(roce, frame->len, result);
    }
}

/* The rules go by QP, so they get a frame only once it is decoded. */
static void offer_to_rules(VcxRoce *roce, VcxFrame frame,
                           const VcxArrival *arrival)
{
    const VcxQp *qp = addressee(roce, &arrival->packet);

    frame.len = arrival->size;
    vcx_impairment_pass(&roce->port->sw.incoming, &frame,
                        qp ? qp->obj.number : 0);
}

static bool claim_frame(const VcxFrame *frame)
{
    VcxRoce *roce = frame->to->fn->roce;
    VcxArrival arrival;
    VcxParseResult result = parse(frame, &arrival);

    if (result == VCX_PARSE_NOT_ROCE) {
        return false;
    }
    if (result != VCX_PARSE_OK) {
        drop_malformed(roce, frame->len, result);
    } else if (vcx_switch_has_packet_rules(&roce->port->sw)) {
        offer_to_rules(roce, *frame, &arrival);
    } else {
        accept_packet(roce, &arrival.packet, frame->len,
                      frame->from == frame->to);
    }
    return true;
}

static bool has_groups(const VcxVport *vport)
{
    return vport->fn->roce->groups;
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

    vcx_vport_transmit(&frame, class_of(packet), qp->obj.number);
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
        !vcx_vport_skip_frame(vport, class_of(packet), size)) {
        send_as_frame(qp, packet, to);
    } else if (vcx_roce_is_infiniband(roce)) {
        accept_infiniband(roce, packet, size, true);
    } else {
        deliver(roce, packet, size, true);
    }
}

void vcx_network_init(VcxRoce *roce)
{
    static const VcxRoceOps ops = {
        .claim = claim_frame,
        .accept = accept_frame,
        .has_groups = has_groups,
    };

    roce->fn->vport->roce_ops = &ops;
}
