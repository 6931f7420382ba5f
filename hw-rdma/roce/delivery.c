/*
 * vcx: taking packets in, and finding the QPs that they are for
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/infiniband.h"
#include "hw/rdma/roce/multicast.h"
#include "hw/rdma/roce/network.h"
#include "hw/rdma/trace.h"

static void drop(VcxRoce *roce, size_t size, VcxDropCause cause)
{
    vcx_vport_drop(roce->fn->vport, VCX_DIRECTION_RX, cause, size);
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
    VcxTrafficClass class = vcx_packet_class(packet);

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
    if (is_local ? vcx_packet_class(packet) != VCX_TRAFFIC_ROCE_MULTICAST &&
                   !vcx_path_is_loopback(roce, packet->path)
                 : !is_for_us(roce, packet)) {
        drop_for_address(roce, packet, size);
    } else if (packet->service == ROCE_CNP) {
        vcx_traffic_add(&roce->fn->vport->received[vcx_packet_class(packet)],
                        size);
        vcx_congestion_notified(roce, addressee(roce, packet));
    } else {
        if (!(~packet->path->traffic_class & ROCE_ECN_CONGESTED)) {
            vcx_congestion_marked(roce, addressee(roce, packet), packet);
        }
        deliver(roce, packet, size, is_local);
    }
}

void vcx_deliver_locally(VcxRoce *roce, const VcxPacket *packet, size_t size)
{
    if (vcx_roce_is_infiniband(roce)) {
        accept_infiniband(roce, packet, size, true);
    } else {
        deliver(roce, packet, size, true);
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

void vcx_delivery_init(VcxRoce *roce)
{
    static const VcxRoceOps ops = {
        .claim = claim_frame,
        .accept = accept_frame,
        .has_groups = has_groups,
    };

    roce->fn->vport->roce_ops = &ops;
}
