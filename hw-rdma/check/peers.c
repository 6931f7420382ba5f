/*
 * vcx: the hazards mtu-too-large, mtu-mismatch and too-many-reads
 *
 * All three are mistakes in how the two ends of a connection are set up.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/check/watch.h"

void vcx_peers_check_port(VcxWatch *watch)
{
    const VcxQp *qp = watch->qp;
    uint32_t active_mtu = vcx_vport_active_mtu(qp->obj.fn->vport);

    if (qp->transport->has_path_mtu && qp->mtu > active_mtu) {
        vcx_hazard_report(watch, VCX_HAZARD_ID_MTU_TOO_LARGE, "its path MTU is "
                          "%u and the port's is %u, so only short messages "
                          "will pass; take path_mtu from active_mtu of "
                          "ibv_query_port()", qp->mtu, active_mtu);
    }
}

/* Returns what @packet tells of its sender's path MTU, or 0. */
static unsigned peer_mtu(const VcxQp *qp, const VcxPacket *packet)
{
    if (packet->mtu_note >= MLX5_QPC_MTU_256_BYTES &&
        packet->mtu_note <= MLX5_QPC_MTU_4K_BYTES) {
        return vcx_mtu_bytes(packet->mtu_note);
    }
    if (!(packet->traits & VCX_PKT_LAST)) {
        return packet->length;
    }
    return packet->length > qp->mtu ? pow2ceil(packet->length) : 0;
}

static void check_mtu(VcxWatch *watch, const VcxConnection *conn,
                      const VcxPacket *packet)
{
    const VcxQp *qp = watch->qp;
    unsigned theirs = peer_mtu(qp, packet);

    if (theirs && theirs != qp->mtu && !watch->mtu_reported) {
        watch->mtu_reported = true;
        vcx_hazard_report(watch, VCX_HAZARD_ID_MTU_MISMATCH, "its path MTU is "
                          "%u and that of the peer's QP 0x%x is %u, "
                          "so messages of more than %u bytes fail; have both "
                          "ends agree on path_mtu", qp->mtu,
                          conn->remote_qpn, theirs,
                          MIN(qp->mtu, theirs));
    }
}

void vcx_peers_serving(VcxWatch *watch, const VcxConnection *conn,
                       const VcxPacket *packet)
{
    const VcxQp *qp = watch->qp;

    if (qp->transport->has_path_mtu) {
        check_mtu(watch, conn, packet);
    }
    /* A late answer lets the reads that follow pile up behind this one. */
    if ((packet->traits & (VCX_PKT_READ | VCX_PKT_ATOMIC)) &&
        QPC_GET(qp, log_rra_max) < VCX_LOG_MAX_READS &&
        !conn->may_owe_reply) {
        watch->reply_due = vcx_pace_later(watch);
    }
}

void vcx_peers_reads_exceeded(const VcxConnection *conn,
                              const VcxPacket *packet)
{
    const VcxQp *qp = conn->qp;
    bool is_atomic = packet->traits & VCX_PKT_ATOMIC;

    vcx_hazard_report(qp->observer_data, VCX_HAZARD_ID_TOO_MANY_READS, "the "
                      "peer's QP 0x%x sent its %s of 0x%" PRIx64
                      " with rkey 0x%x, one READ or atomic too many in "
                      "flight: this QP allows %lu; keep the peer's "
                      "max_rd_atomic within this QP's max_dest_rd_atomic",
                      conn->remote_qpn, is_atomic ? "atomic" : "READ",
                      packet->address, packet->key,
                      BIT(QPC_GET(qp, log_rra_max)));
}
