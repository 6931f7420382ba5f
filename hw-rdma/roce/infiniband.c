/*
 * vcx: how an InfiniBand port addresses packets, and which ones it takes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/roce/infiniband.h"

static const VcxGid no_gid = { .valid = true, .is_roce_v1 = true };

void vcx_ib_set_path(VcxPath *path, uint16_t lid, uint8_t path_bits,
                     uint8_t level, bool has_grh)
{
    if (!has_grh) {
        *path = (VcxPath) { };
    }
    path->lacks_grh = !has_grh;
    path->mac = (MACAddr) { };
    path->udp_port = 0;
    path->lid = lid;
    path->path_bits = path_bits;
    path->priority = level;
}

void vcx_ib_reverse_path(const VcxQp *qp, const VcxPacket *packet,
                         VcxPath *path)
{
    const VcxPath *came = packet->path;

    path->lid = packet->source_lid;
    path->path_bits = ib_port_path_bits(vcx_ib_port(qp->roce), came->lid);
    path->priority = came->priority;
    path->lacks_grh = came->lacks_grh;
}

const VcxGid *vcx_ib_source(const VcxRoce *roce, const VcxPath *path)
{
    const VcxGid *gids = roce->port->ib.gids;

    return path->lacks_grh ? &no_gid :
           path->gid_index < IB_PORT_GUIDS && gids[path->gid_index].valid ?
           &gids[path->gid_index] : NULL;
}

static uint16_t pkey_of(const VcxQp *qp)
{
    return ib_port_pkey(vcx_ib_port(qp->roce),
                        QPC_GET(qp, primary_address_path.pkey_index));
}

void vcx_ib_stamp(const VcxQp *qp, VcxPacket *packet)
{
    const VcxPath *path = packet->path;

    packet->is_smp = qp->transport->is_smi;
    packet->pkey = packet->is_smp ? ROCE_DEFAULT_PKEY : pkey_of(qp);
    packet->source_lid = packet->is_smp && path->lid == IB_PERMISSIVE_LID ?
                         IB_PERMISSIVE_LID :
                         ib_port_lid(vcx_ib_port(qp->roce), path->path_bits);
}

size_t vcx_ib_build(const VcxPacket *packet, uint8_t *frame)
{
    VcxGid source = *packet->source;
    VcxPath path = *packet->path;
    VcxPacket copy = *packet;
    size_t len;

    if (path.lacks_grh) {
        ib_frame_placeholder(source.address, packet->source_lid);
        ib_frame_placeholder(path.gid, path.lid);
    }
    copy.source = &source;
    copy.path = &path;
    len = vcx_packet_build(&copy, frame);
    *(IbFrameHeader *)frame = ib_frame_header(&(IbRoute) {
        .target = path.lid,
        .source = packet->source_lid,
        .level = path.priority,
        .is_smp = packet->is_smp,
        .has_grh = !path.lacks_grh,
    });
    return len;
}

VcxParseResult vcx_ib_parse(const uint8_t *frame, size_t len,
                            VcxArrival *arrival)
{
    VcxParseResult result;
    IbRoute route;

    if (!ib_frame_route(frame, len, &route)) {
        return VCX_PARSE_MALFORMED;
    }
    result = vcx_packet_parse(frame, len, arrival);
    if (result != VCX_PARSE_OK || arrival->packet.service == ROCE_CNP) {
        return result == VCX_PARSE_BAD_ICRC ? result : VCX_PARSE_MALFORMED;
    }
    vcx_ib_set_path(&arrival->path, route.target, 0, route.level,
                    route.has_grh);
    if (!route.has_grh) {
        arrival->source = no_gid;
    }
    arrival->packet.source_lid = route.source;
    arrival->packet.is_smp = route.is_smp;
    return VCX_PARSE_OK;
}

/* The default prefix stays valid beside the one that the manager has set. */
static bool has_gid(const VcxRoce *roce, const uint8_t *address)
{
    const IbPort *port = vcx_ib_port(roce);
    uint64_t prefix = ldq_be_p(address);
    uint64_t guid = ldq_be_p(address + sizeof(prefix));

    if (prefix != IB_PORT_GET(port, prefix) && prefix != IB_DEFAULT_PREFIX) {
        return false;
    }
    for (unsigned i = 0; guid && i < IB_PORT_GUIDS; i++) {
        if (guid == ldq_be_p(port->guids[i])) {
            return true;
        }
    }
    return false;
}

bool vcx_ib_is_for_port(VcxRoce *roce, const VcxPacket *packet)
{
    const VcxPath *path = packet->path;

    if (ib_lid_is_multicast(path->lid)) {
        return !packet->is_smp && packet->qpn == ROCE_MULTICAST_QPN &&
               vcx_gid_is_multicast(path->gid);
    }
    return (ib_port_has_lid(vcx_ib_port(roce), path->lid) ||
            (packet->is_smp && path->lid == IB_PERMISSIVE_LID)) &&
           packet->is_smp == (packet->qpn == IB_SMI_QPN) &&
           (path->lacks_grh || has_gid(roce, path->gid));
}

/* mlx5_ib would answer without a header, so this must be a card's own job. */
bool vcx_ib_intercept(VcxRoce *roce, const VcxPacket *packet)
{
    const IbMad *mad = (const IbMad *)packet->payload;
    IbRoute back = {
        packet->source_lid, packet->path->lid, packet->path->priority
    };
    uint16_t pkey;

    if (packet->qpn != ROCE_GSI_QPN || packet->service != ROCE_UD ||
        packet->qkey != IB_GSI_QKEY || packet->length != sizeof(*mad) ||
        mad->class != IB_CLASS_PERFORMANCE || !ib_mad_is_request(mad)) {
        return false;
    }
    pkey = ib_port_find_pkey(vcx_ib_port(roce), packet->pkey);
    if (pkey) {
        vcx_ib_serve_counters(roce->port, mad, &back, packet->source_qpn, pkey);
    }
    return pkey;
}

/* A DC target takes whatever is for the port. */
bool vcx_ib_is_addressed(const VcxQp *qp, const VcxPacket *packet, Error **errp)
{
    const VcxPath *path = &qp->connection.path;
    uint16_t lid = ib_port_lid(vcx_ib_port(qp->roce), path->path_bits);

    if (qp->transport->is_target) {
        return true;
    }
    if (packet->source_lid != path->lid) {
        error_setg(errp, "it came from LID %u, but the QP is connected to LID "
                   "%u", packet->source_lid, path->lid);
    } else if (packet->path->lid != lid) {
        error_setg(errp, "it went to LID %u, but the QP's path bits make LID "
                   "%u", packet->path->lid, lid);
    } else if (packet->path->lacks_grh != path->lacks_grh) {
        error_setg(errp, "only one end of the connection uses a GRH");
    } else {
        return true;
    }
    return false;
}

bool vcx_ib_leads_to(const VcxQp *qp, const VcxQp *peer)
{
    const VcxPath *out = &qp->connection.path, *back = &peer->connection.path;
    const IbPort *port = vcx_ib_port(qp->roce);

    return qp->transport == &vcx_rc_transport && ib_port_sends(port, false) &&
           out->lid && out->lid == ib_port_lid(port, back->path_bits) &&
           back->lid == ib_port_lid(port, out->path_bits) &&
           ib_pkeys_match(pkey_of(qp), pkey_of(peer));
}

#define COUNT(port, field) \
    IB_PORT_SET(port, field, MIN(IB_PORT_GET(port, field) + 1, UINT16_MAX))

bool vcx_ib_check_pkey(const VcxQp *qp, const VcxPacket *packet, Error **errp)
{
    IbPort *port = vcx_ib_port(qp->roce);

    if (qp->transport->is_smi ||
        (qp->transport->is_gsi ? ib_port_find_pkey(port, packet->pkey)
                               : ib_pkeys_match(pkey_of(qp), packet->pkey))) {
        return true;
    }
    COUNT(port, bad_pkeys);
    if (qp->transport->is_gsi) {
        error_setg(errp, "its P_Key 0x%04x matches none of the port's",
                   packet->pkey);
    } else {
        error_setg(errp, "its P_Key 0x%04x does not match the QP's 0x%04x",
                   packet->pkey, pkey_of(qp));
    }
    return false;
}

void vcx_ib_count_bad_qkey(VcxRoce *roce)
{
    if (vcx_roce_is_infiniband(roce)) {
        COUNT(vcx_ib_port(roce), bad_qkeys);
    }
}
