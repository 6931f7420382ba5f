/*
 * vcx: getting packets from one QP to another, by loopback or by wire
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/multicast.h"
#include "hw/rdma/roce/network.h"
#include "hw/rdma/trace.h"

/* The ECN bits of a packet that a congested switch has marked. */
#define CONGESTION_EXPERIENCED 3

static bool same_network(const VcxGid *a, const VcxGid *b)
{
    return a->is_roce_v1 == b->is_roce_v1 && a->has_vlan == b->has_vlan &&
           (!a->has_vlan || a->vlan == b->vlan);
}

/* Looks for @address among our GIDs, on the network of any @neighbour. */
static const VcxGid *find_gid(VcxRoce *roce, const uint8_t *address,
                              const VcxGid *neighbour)
{
    for (unsigned i = 0; i < roce->port->gids_end; i++) {
        const VcxGid *gid = &roce->port->gids[i];

        if (gid->valid && vcx_gid_equal(gid->address, address) &&
            (!neighbour || same_network(gid, neighbour))) {
            return gid;
        }
    }
    return NULL;
}

static bool is_loopback(VcxRoce *roce, const VcxPath *path)
{
    return find_gid(roce, path->gid, NULL);
}

bool vcx_qp_is_loopback(VcxQp *qp)
{
    return is_loopback(qp->roce, &qp->connection.path);
}

VcxQp *vcx_roce_local_peer(VcxQp *qp)
{
    return vcx_qp_is_loopback(qp) ?
           vcx_find(qp->obj.fn, VCX_KIND_QP, qp->connection.remote_qpn) : NULL;
}

static void drop(VcxRoce *roce, size_t size, VcxDropCause cause)
{
    vcx_port_drop(roce->port, VCX_DIRECTION_RX, cause, size);
}

static VcxTrafficClass class_of(const VcxPacket *packet)
{
    return vcx_gid_is_multicast(packet->path->gid) ? VCX_TRAFFIC_ROCE_MULTICAST
                                                   : VCX_TRAFFIC_ROCE_UNICAST;
}

static VcxQp *addressee(VcxRoce *roce, const VcxPacket *packet)
{
    return packet->qpn == ROCE_GSI_QPN ?
           roce->gsi : vcx_find(roce->fn, VCX_KIND_QP, packet->qpn);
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
    if (class_of(packet) == VCX_TRAFFIC_ROCE_MULTICAST) {
        deliver_to_group(roce, packet, is_local);
    } else if (!deliver_to(roce, addressee(roce, packet), packet)) {
        drop(roce, size, VCX_DROP_CAUSE_NO_QP);
        return;
    }
    vcx_traffic_add(&roce->port->received[class_of(packet)], size);
}

static bool is_for_us(VcxRoce *roce, const VcxPacket *packet)
{
    const VcxGid *gid;

    if (vcx_gid_is_multicast(packet->path->gid)) {
        return packet->qpn == ROCE_MULTICAST_QPN &&
               vcx_multicast_members(roce, packet->path->gid);
    }
    gid = find_gid(roce, packet->path->gid, packet->source);
    return gid && !memcmp(&gid->mac, &packet->path->mac, ETH_ALEN);
}

/* A hub also brings us what is for others, which is nobody's mistake. */
static void drop_for_address(VcxRoce *roce, const VcxPacket *packet,
                             size_t size)
{
    const VcxGid *first = vcx_port_gid(roce->port, 0);
    const MACAddr *own = first ? &first->mac : &roce->port->conf->macaddr;

    drop(roce, size, VCX_DROP_CAUSE_OTHER_ADDRESS);
    if (!memcmp(own, &packet->path->mac, ETH_ALEN)) {
        g_autofree char *address = vcx_gid_text(packet->path->gid);

        vcx_errors_add(&roce->fn->adapter->errors, 0,
                       "a packet for QP 0x%x was dropped: the port has no GID "
                       "%s for its VLAN and version of RoCE",
                       packet->qpn, address);
    }
}

static void drop_malformed(VcxRoce *roce, size_t size, VcxParseResult result)
{
    roce->port->roce.bad_icrcs += result == VCX_PARSE_BAD_ICRC;
    drop(roce, size, VCX_DROP_CAUSE_MALFORMED);
}

static void accept_packet(VcxRoce *roce, const VcxPacket *packet, size_t size,
                          bool is_local)
{
    trace_vcx_packet_receive(packet->qpn, packet->traits, packet->psn,
                             packet->length);
    /* What we send to ourselves may have any MAC address. */
    if (is_local ? class_of(packet) == VCX_TRAFFIC_ROCE_MULTICAST ||
                   is_loopback(roce, packet->path)
                 : is_for_us(roce, packet)) {
        roce->port->roce.congestion_marks +=
            !(~packet->path->traffic_class & CONGESTION_EXPERIENCED);
        deliver(roce, packet, size, is_local);
    } else {
        drop_for_address(roce, packet, size);
    }
}

static void accept_frame(VcxImpairment *incoming, const uint8_t *frame,
                         size_t len, bool is_local)
{
    VcxRoce *roce = container_of(incoming, VcxRoce, incoming);
    VcxArrival arrival;
    VcxParseResult result = vcx_packet_parse(frame, len, &arrival);

    if (result == VCX_PARSE_OK) {
        accept_packet(roce, &arrival.packet, len, is_local);
    } else {
        drop_malformed(roce, len, result);
    }
}

static bool has_packet_rules(VcxRoce *roce)
{
    return vcx_faults_target(&roce->fn->adapter->faults,
                             VCX_FAULT_TARGET_PACKET);
}

static bool receive_frame(VcxRoce *roce, const uint8_t *frame, size_t len,
                          bool is_local)
{
    VcxArrival arrival;
    VcxParseResult result = vcx_packet_parse(frame, len, &arrival);

    if (arrival.source.is_roce_v1 && !VCX_HAS(roce->fn, ROCE_V1)) {
        return false;
    }
    if (result == VCX_PARSE_MALFORMED || result == VCX_PARSE_BAD_ICRC) {
        drop_malformed(roce, len, result);
    } else if (result == VCX_PARSE_OK && !has_packet_rules(roce)) {
        accept_packet(roce, &arrival.packet, len, is_local);
    } else if (result == VCX_PARSE_OK) {
        const VcxQp *qp = addressee(roce, &arrival.packet);

        vcx_impairment_pass(&roce->incoming, qp ? qp->obj.number : 0, frame,
                            arrival.size, is_local);
    }
    return result != VCX_PARSE_NOT_ROCE;
}

bool vcx_roce_receive_frame(VcxRoce *roce, const uint8_t *frame, size_t len)
{
    return roce->port->roce_enabled && receive_frame(roce, frame, len, false);
}

static void emit_frame(VcxImpairment *outgoing, const uint8_t *frame,
                       size_t len, bool is_local)
{
    VcxRoce *roce = container_of(outgoing, VcxRoce, outgoing);

    if (is_local) {
        vcx_port_capture(roce->port, frame, len);
    } else {
        vcx_port_send(roce->port, frame, len);
    }
    /* Our own members of a group get a copy. */
    if (is_local || (is_multicast_ether_addr(frame) && roce->groups)) {
        receive_frame(roce, frame, len, true);
    }
}

static void send_as_frame(VcxQp *qp, const VcxPacket *packet, bool is_local)
{
    QEMU_UNINITIALIZED uint8_t frame[VCX_MAX_ROCE_FRAME];

    vcx_impairment_pass(&qp->roce->outgoing, qp->obj.number, frame,
                        vcx_packet_build(packet, frame), is_local);
}

static bool port_may_send(VcxQp *qp, const VcxPacket *packet, VcxWork *work)
{
    bool can_time_out = qp->transport->is_reliable &&
                        !(packet->traits & VCX_PKT_RESPONSE) &&
                        QPC_GET(qp, primary_address_path.ack_timeout);

    return can_time_out ? vcx_port_may_send_timed(qp->roce->port, work)
                        : vcx_port_may_send(qp->roce->port, work);
}

bool vcx_roce_may_send(VcxQp *qp, const VcxPacket *packet, VcxWork *work)
{
    VcxRoce *roce = qp->roce;
    bool is_local = is_loopback(roce, packet->path);

    if (!is_local && !port_may_send(qp, packet, work)) {
        return false;
    }
    /* An ACK is small, and must be no later than a rule says. */
    return (packet->traits & VCX_PKT_ACK) ||
           (vcx_impairment_admits(&roce->outgoing, qp->obj.number, work) &&
            (!is_local ||
             vcx_impairment_admits(&roce->incoming, packet->qpn, work)));
}

void vcx_roce_rules_removed(VcxRoce *roce)
{
    vcx_lane_set_closed(roce->fn->adapter, VCX_LANE_DELAYED, false);
}

void vcx_roce_send(VcxQp *qp, VcxPacket *packet)
{
    VcxRoce *roce = qp->roce;
    bool is_local = is_loopback(roce, packet->path);
    size_t size;

    packet->service = qp->transport->service;
    packet->source = vcx_port_gid(roce->port, packet->path->gid_index);
    trace_vcx_packet_send(qp->obj.number, packet->qpn, packet->traits,
                          packet->psn, packet->length);

    /* An address can be taken away under a QP, which then times out. */
    if (!roce->port->roce_enabled || !packet->source ||
        (!packet->source->is_roce_v1 &&
         vcx_gid_is_ipv4(packet->source->address) !=
         vcx_gid_is_ipv4(packet->path->gid))) {
        vcx_port_drop(roce->port, VCX_DIRECTION_TX, VCX_DROP_CAUSE_NO_SOURCE,
                      packet->length);
        vcx_errors_add(&roce->fn->adapter->errors, 0,
                       "a packet from QP 0x%x was dropped: its GID at index %u "
                       "is gone, or is of another IP version than the "
                       "destination",
                       qp->obj.number, packet->path->gid_index);
        return;
    }

    size = vcx_packet_frame_size(packet);
    vcx_traffic_add(&roce->port->sent[class_of(packet)], size);
    if (is_local && !vcx_port_has_room_for(roce->port, size)) {
        vcx_port_drop_long(roce->port, VCX_DIRECTION_TX, size);
    } else if (is_local && !has_packet_rules(roce) &&
               !vcx_port_is_captured(roce->port)) {
        deliver(roce, packet, size, true);
    } else {
        send_as_frame(qp, packet, is_local);
    }
}

void vcx_network_init(VcxRoce *roce)
{
    vcx_impairment_init(&roce->outgoing, roce->port, VCX_DIRECTION_TX,
                        emit_frame);
    vcx_impairment_init(&roce->incoming, roce->port, VCX_DIRECTION_RX,
                        accept_frame);
}
