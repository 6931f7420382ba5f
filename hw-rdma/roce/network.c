/*
 * vcx: getting packets from one QP to another, by loopback or by wire
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/qp.h"
#include "hw/rdma/trace.h"

static bool gid_equal(const uint8_t *a, const uint8_t *b)
{
    return !memcmp(a, b, VCX_GID_SIZE);
}

static bool same_vlan(const VcxGid *a, const VcxGid *b)
{
    return a->has_vlan == b->has_vlan && (!a->has_vlan || a->vlan == b->vlan);
}

static const VcxGid *gid_at(VcxRoce *roce, unsigned index)
{
    const VcxGid *gids = roce->port->gids;

    return index < VCX_GIDS && gids[index].valid ? &gids[index] : NULL;
}

/* Looks for @address among our GIDs, on the VLAN of @neighbour if given. */
static const VcxGid *find_gid(VcxRoce *roce, const uint8_t *address,
                              const VcxGid *neighbour)
{
    for (unsigned i = 0; i < VCX_GIDS; i++) {
        const VcxGid *gid = gid_at(roce, i);

        if (gid && gid_equal(gid->address, address) &&
            (!neighbour || same_vlan(gid, neighbour))) {
            return gid;
        }
    }
    return NULL;
}

static bool is_loopback(VcxRoce *roce, const VcxPath *path)
{
    return find_gid(roce, path->gid, NULL);
}

static bool qp_accepts(VcxQp *qp, const VcxPacket *packet)
{
    const VcxGid *own = gid_at(qp->roce, qp->path.gid_index);

    if (qp->service != packet->service || qp->state < MLX5_QPC_STATE_RTR ||
        qp->state == MLX5_QPC_STATE_ERR ||
        QPC_GET(qp, st) == MLX5_QPC_ST_REG_UMR) {
        return false;
    }
    if (qp->service == ROCE_UD) {
        return packet->qkey == QPC_GET(qp, q_key);
    }
    return own && gid_equal(own->address, packet->path->gid) &&
           gid_equal(qp->path.gid, packet->source->address);
}

static void drop(VcxRoce *roce, size_t size, const char *reason)
{
    trace_vcx_packet_drop(reason);
    vcx_traffic_add(&roce->port->received[VCX_TRAFFIC_ERROR], size);
}

static void deliver(VcxRoce *roce, const VcxPacket *packet, size_t size)
{
    VcxQp *qp = packet->qpn == ROCE_GSI_QPN ?
                roce->gsi : vcx_find(roce->core, VCX_KIND_QP, packet->qpn);

    if (!qp || !qp_accepts(qp, packet)) {
        drop(roce, size, "no QP accepts it");
        return;
    }
    vcx_traffic_add(&roce->port->received[VCX_TRAFFIC_ROCE_UNICAST], size);
    if (packet->traits & VCX_PKT_RESPONSE) {
        vcx_completer_receive(qp, packet);
    } else {
        vcx_responder_receive(qp, packet);
    }
}

bool vcx_roce_may_send(VcxRoce *roce, const VcxPath *path, VcxWork *work)
{
    return is_loopback(roce, path) || vcx_port_may_send(roce->port, work);
}

void vcx_roce_send(VcxQp *qp, VcxPacket *packet)
{
    VcxRoce *roce = qp->roce;
    uint8_t frame[VCX_MAX_ROCE_FRAME];
    size_t size;

    packet->service = qp->service;
    packet->source = gid_at(roce, packet->path->gid_index);
    trace_vcx_packet_send(qp->obj.number, packet->qpn, packet->traits,
                          packet->psn, packet->length);

    /* An address can be taken away under a QP, which then times out. */
    if (!roce->port->roce_enabled || !packet->source ||
        vcx_gid_is_ipv4(packet->source->address) !=
        vcx_gid_is_ipv4(packet->path->gid)) {
        trace_vcx_packet_drop("no source address");
        vcx_traffic_add(&roce->port->sent[VCX_TRAFFIC_ERROR], packet->length);
        return;
    }

    size = vcx_packet_frame_size(packet);
    vcx_traffic_add(&roce->port->sent[VCX_TRAFFIC_ROCE_UNICAST], size);
    if (is_loopback(roce, packet->path)) {
        deliver(roce, packet, size);
    } else {
        vcx_port_send(roce->port, frame, vcx_packet_build(packet, frame));
    }
}

bool vcx_roce_receive_frame(VcxRoce *roce, const uint8_t *frame, size_t len)
{
    VcxArrival arrival;
    const VcxGid *gid;

    if (!roce->port->roce_enabled) {
        return false;
    }
    switch (vcx_packet_parse(frame, len, &arrival)) {
    case VCX_PARSE_NOT_ROCE:
        return false;
    case VCX_PARSE_MALFORMED:
        drop(roce, len, "malformed");
        return true;
    case VCX_PARSE_OK:
        break;
    }

    trace_vcx_packet_receive(arrival.packet.qpn, arrival.packet.traits,
                             arrival.packet.psn, arrival.packet.length);
    gid = find_gid(roce, arrival.path.gid, &arrival.source);
    if (gid && !memcmp(&gid->mac, &arrival.path.mac, ETH_ALEN)) {
        deliver(roce, &arrival.packet, len);
    } else {
        drop(roce, len, "not our address");
    }
    return true;
}
