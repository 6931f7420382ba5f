/*
 * vcx: DC targets, which keep a connection for each initiator
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/roce/backoff.h"
#include "hw/rdma/roce/dc.h"
#include "hw/rdma/roce/infiniband.h"

/* With a node of the tree. */
#define CONNECTION_MEMORY (sizeof(VcxConnection) + 2 * VCX_ALLOCATION_OVERHEAD)

/* An initiator that is silent for this long, or for eight tries, is gone. */
#define LEAST_SILENCE_MS 60000

static int64_t silence_limit(const VcxQp *qp)
{
    return vcx_wait_limit(qp->obj.fn->settings, LEAST_SILENCE_MS);
}

static bool is_silent(const VcxConnection *conn)
{
    return conn->last_heard <= vcx_now() - silence_limit(conn->qp);
}

/* The QP's own connection comes first.  The others follow by last_heard. */
static VcxConnection *oldest_peer(VcxQp *qp)
{
    return QTAILQ_NEXT(&qp->connection, link);
}

/* A tree, since initiators could choose addresses that all hash alike. */
static int compare_peers(gconstpointer a, gconstpointer b)
{
    const VcxConnection *first = a, *second = b;

    return first->remote_qpn != second->remote_qpn ?
           (first->remote_qpn > second->remote_qpn ? 1 : -1) :
           first->path.lid != second->path.lid ?
           first->path.lid - second->path.lid :
           memcmp(first->path.gid, second->path.gid, VCX_GID_SIZE);
}

static VcxConnection *find_peer(VcxQp *qp, const VcxPacket *packet)
{
    QEMU_UNINITIALIZED VcxConnection like;

    like.remote_qpn = packet->source_qpn;
    like.path.lid = packet->source_lid;
    memcpy(like.path.gid, packet->source->address, VCX_GID_SIZE);
    return g_tree_lookup(qp->target->peers, &like);
}

static VcxConnection *new_peer(VcxQp *qp, Error **errp)
{
    VcxConnection *conn;

    if (g_tree_nnodes(qp->target->peers) == VCX_MAX_DC_CONNECTIONS) {
        error_setg(errp, "the DCT has %d connections", VCX_MAX_DC_CONNECTIONS);
        return NULL;
    }
    if (!vcx_memory_take(qp->obj.fn->adapter, CONNECTION_MEMORY, errp)) {
        return NULL;
    }
    conn = g_new(VcxConnection, 1);
    vcx_connection_init(conn, qp);
    return conn;
}

static void free_peer(VcxConnection *conn)
{
    vcx_memory_give(conn->qp->obj.fn->adapter, CONNECTION_MEMORY);
    vcx_connection_destroy(conn);
    g_free(conn);
}

static void address_replies(VcxConnection *conn, const VcxPacket *packet)
{
    conn->path = conn->qp->connection.path;
    conn->path.mac = packet->source->mac;
    memcpy(conn->path.gid, packet->source->address, VCX_GID_SIZE);
    conn->path.udp_port = packet->path->udp_port;
    if (vcx_roce_is_infiniband(conn->qp->roce)) {
        vcx_ib_reverse_path(conn->qp, packet, &conn->path);
    }
    conn->remote_qpn = packet->source_qpn;
    conn->number = packet->connection;
    vcx_connection_choose_lane(conn);
}

static void refuse_key(VcxConnection *conn, const VcxPacket *packet)
{
    Error *err = NULL;

    conn->qp->target->bad_keys++;
    error_setg(&err, "QP 0x%x has the wrong DC access key", packet->source_qpn);
    vcx_responder_refuse(conn, "incoming request", ROCE_AETH_NAK_ACCESS,
                         conn->expected_psn, (VcxFailure) { }, err);
    error_free(err);
}

/* Begins the connection that @packet belongs to, in the place of @conn. */
static void start(VcxConnection *conn, const VcxPacket *packet)
{
    VcxQp *qp = conn->qp;

    vcx_receive_abandon(conn);
    vcx_connection_destroy(conn);
    vcx_connection_init(conn, qp);
    address_replies(conn, packet);
    conn->expected_psn = vcx_psn_initial(0);
    if (packet->access_key == QPC_GET(qp, dc_access_key)) {
        vcx_qp_count(qp, VCX_COUNTER(rx_dct_connect));
    } else {
        refuse_key(conn, packet);
    }
}

/* Has the initiator try again, through the QP's own connection. */
static void turn_away(VcxQp *qp, const VcxPacket *packet, const Error *reason)
{
    vcx_errors_add(qp->obj.fn, 0, "QP 0x%x: an initiator "
                   "must wait for a connection: %s", qp->obj.number,
                   error_get_pretty(reason));
    vcx_qp_drop(qp, VCX_DROP_CAUSE_NOT_READY);
    if (!packet->psn) {
        vcx_reply_finish(&qp->connection);
        address_replies(&qp->connection, packet);
        vcx_reply_ack(&qp->connection, vcx_qp_rnr_syndrome(qp), packet->psn);
    }
}

/*
 * A connection is kept for as long as there is room, since only then can it
 * tell a late duplicate from a new request.
 */
static VcxConnection *add_peer(VcxQp *qp, const VcxPacket *packet)
{
    Error *err = NULL;
    VcxConnection *conn = new_peer(qp, &err);

    if (!conn && oldest_peer(qp) && is_silent(oldest_peer(qp))) {
        conn = oldest_peer(qp);
        g_tree_remove(qp->target->peers, conn);
    }
    if (conn) {
        start(conn, packet);
        g_tree_insert(qp->target->peers, conn, conn);
    } else {
        turn_away(qp, packet, err);
    }
    error_free(err);
    return conn;
}

/* Returns NULL if the packet is not to be served. */
static VcxConnection *connection_for(VcxQp *qp, const VcxPacket *packet)
{
    VcxConnection *conn = find_peer(qp, packet);
    int64_t newer;

    if (!conn) {
        return add_peer(qp, packet);
    }
    newer = sextract64(packet->connection - conn->number, 0,
                       ROCE_DC_CONNECTION_BITS);
    if (newer < 0 && !is_silent(conn)) {
        vcx_qp_drop(qp, VCX_DROP_CAUSE_DUPLICATE);
        return NULL;
    }
    if (newer) {
        start(conn, packet);
    }
    return conn;
}

static void mind_silence(VcxConnection *conn)
{
    QEMUTimer *timer = &conn->qp->target->silence_timer;

    if (conn->has_wqe && !timer_pending(timer)) {
        timer_mod(timer, conn->last_heard + silence_limit(conn->qp));
    }
}

/* An initiator that vanishes within a SEND must not keep the receive. */
static void end_silent_messages(void *opaque)
{
    VcxQp *qp = opaque;

    for (VcxConnection *conn = oldest_peer(qp); conn;
         conn = QTAILQ_NEXT(conn, link)) {
        if (conn->has_wqe && is_silent(conn)) {
            conn->refusal = ROCE_AETH_NAK_OPERATION;
            vcx_schedule(&conn->work);
        } else {
            mind_silence(conn);
        }
    }
}

static VcxConnection *admit_request(VcxQp *qp, const VcxPacket *packet,
                                    Error **errp)
{
    if (packet->traits & VCX_PKT_RESPONSE) {
        error_setg(errp, "the QP is a DC target, and has sent no request");
        return NULL;
    }
    return vcx_qp_is_addressed(qp, packet, errp) ? &qp->connection : NULL;
}

VcxConnection *vcx_dct_hear(VcxQp *qp, const VcxPacket *packet)
{
    VcxConnection *conn = connection_for(qp, packet);

    /* Giving back a receive can overrun the CQ. */
    if (!conn || qp->state == MLX5_QPC_STATE_ERR) {
        return NULL;
    }
    conn->last_heard = vcx_now();
    QTAILQ_REMOVE(&qp->connections, conn, link);
    QTAILQ_INSERT_TAIL(&qp->connections, conn, link);
    return conn;
}

static void receive_request(VcxConnection *own, const VcxPacket *packet)
{
    VcxConnection *conn = vcx_dct_hear(own->qp, packet);

    if (conn) {
        vcx_responder_receive(conn, packet);
        mind_silence(conn);
    }
}

void vcx_dct_init(VcxQp *qp)
{
    qp->obj.size += sizeof(VcxDcTarget) + 2 * VCX_ALLOCATION_OVERHEAD;
    qp->target = g_new0(VcxDcTarget, 1);
    qp->target->peers = g_tree_new(compare_peers);
    timer_init_ns(&qp->target->silence_timer, QEMU_CLOCK_VIRTUAL,
                  end_silent_messages, qp);
}

void vcx_dct_destroy(VcxQp *qp)
{
    g_autofree VcxDcTarget *target = g_steal_pointer(&qp->target);

    timer_del(&target->silence_timer);
    g_tree_destroy(target->peers);
    while (oldest_peer(qp)) {
        free_peer(oldest_peer(qp));
    }
}

static const VMStateDescription vmstate_target = {
    .name = "vcx/dc-target",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(bad_keys, VcxDcTarget),
        VMSTATE_TIMER(silence_timer, VcxDcTarget),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_dct_save(VcxQp *qp, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_target, qp->target);
    for (VcxConnection *conn = oldest_peer(qp); conn;
         conn = QTAILQ_NEXT(conn, link)) {
        vcx_save_number(s, true);
        vcx_save_fields(s, &vmstate_vcx_dc_peer, conn);
        vcx_connection_save(conn, s);
    }
    vcx_save_number(s, false);
}

void vcx_dct_load(VcxQp *qp, VcxStream *s)
{
    VcxConnection *conn;

    vcx_load_fields(s, &vmstate_target, qp->target);
    while (vcx_load_flag(s) && (conn = new_peer(qp, vcx_load_errp(s)))) {
        vcx_load_fields(s, &vmstate_vcx_dc_peer, conn);
        vcx_connection_load(conn, s);
        vcx_require_range(s, "the time of a connection's last packet",
                          conn->last_heard, 0, INT64_MAX / 2);
        if (vcx_require(s, !g_tree_lookup(qp->target->peers, conn),
                        "it has two connections to one initiator")) {
            g_tree_insert(qp->target->peers, conn, conn);
        }
    }
}

const VcxTransport vcx_dct_transport = {
    .type = VCX_QPC_ST_DCT,
    .name = VCX_QP_SERVICE_DCT,
    .service = ROCE_DC,
    .has_path_mtu = true,
    .is_reliable = true,
    .is_target = true,
    .scatters_to_cqe = true,
    .admit = admit_request,
    .receive = receive_request,
    .sequence = vcx_sequence_reliably,
};
