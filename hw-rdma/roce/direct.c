/*
 * vcx: a fast path for RDMA WRITEs between two QPs of one function
 *
 * It copies the data without building packets, and applies only if each packet
 * would be accepted and acknowledged at once.  It leaves both QPs and the
 * counters as those packets would, except for the number of ACKs.  In any
 * other case the requester and the responder take over, which they can at any
 * packet.  So nothing here reports an error.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/dc.h"
#include "hw/rdma/roce/infiniband.h"
#include "hw/rdma/trace.h"

/* The most for one step, which counts as answered by one ACK. */
#define BURST_BYTES (16 * ROCE_MAX_PAYLOAD)

/* The packets of one step. */
typedef struct Burst {
    VcxQp *qp;
    /* Where they arrive. */
    VcxConnection *conn;
    /* Of the whole message. */
    VcxSegment source;
    VcxSegment target;
    uint64_t offset;
    uint32_t length;

    /* The sizes of frames without their payload. */
    size_t first_frame;
    size_t later_frame;
    size_t ack_frame;
} Burst;

static const VcxGid *source_of(const VcxQp *qp)
{
    return vcx_qp_source(qp, &qp->connection.path);
}

/* Whether @peer is at the address that @qp sends to, and speaks as it does. */
static bool leads_to(const VcxQp *qp, const VcxQp *peer)
{
    const VcxGid *own = source_of(qp), *gid = source_of(peer);

    if (vcx_roce_is_infiniband(qp->roce) && !vcx_ib_leads_to(qp, peer)) {
        return false;
    }
    return own && gid && qp->mtu == peer->mtu &&
           vcx_gid_equal(qp->connection.path.gid, gid->address) &&
           own->is_roce_v1 == gid->is_roce_v1 &&
           vcx_gid_is_ipv4(own->address) == vcx_gid_is_ipv4(gid->address);
}

static VcxConnection *rc_connection(const VcxQp *qp, VcxQp *peer)
{
    bool is_mutual = peer->transport == &vcx_rc_transport &&
                     peer->connection.remote_qpn == qp->obj.number &&
                     vcx_gid_equal(peer->connection.path.gid,
                                   source_of(qp)->address);

    return is_mutual && (peer->state == MLX5_QPC_STATE_RTS ||
                         peer->state == VCX_QPC_STATE_DRAINED ||
                         (peer->state == MLX5_QPC_STATE_RTR &&
                          peer->connection.established)) ?
           &peer->connection : NULL;
}

/* Opens the connection as the first packet would, unless a rule can drop it. */
static VcxConnection *G_GNUC_NO_INLINE dc_connection(const VcxQp *qp,
                                                     VcxQp *peer)
{
    VcxPacket packet = {
        .source = source_of(qp),
        .path = &qp->connection.path,
        .psn = vcx_psn_on_wire(qp->requester.next_psn),
        .source_qpn = qp->obj.number,
        .access_key = qp->requester.access_key,
        .connection = qp->connection.number,
    };

    return peer->transport->is_target && peer->state == MLX5_QPC_STATE_RTR &&
           packet.access_key == QPC_GET(peer, dc_access_key) &&
           !vcx_vport_needs_frame(qp->obj.fn->vport, 0) ?
           vcx_dct_hear(peer, &packet) : NULL;
}

static bool has_nothing_in_flight(const VcxRequester *requester)
{
    return requester->unacked_psn == requester->unsent_psn &&
           requester->next_psn == requester->unsent_psn;
}

static bool is_at_ease(const VcxConnection *conn)
{
    return QPC_GET(conn->qp, rwe) && !conn->ack_due && !conn->may_owe_reply &&
           !conn->awaiting_resend && !conn->refusal &&
           conn->page_fault.state == VCX_PAGE_FAULT_NONE;
}

/* Returns NULL unless the peer would take a WRITE, and answer it, at once. */
static VcxConnection *find_ready_peer(VcxQp *qp)
{
    VcxFunction *fn = qp->obj.fn;
    VcxConnection *conn;
    VcxQp *peer;

    if (fn->adapter->observer || !vcx_vport_carries_rdma(fn->vport) ||
        !has_nothing_in_flight(&qp->requester)) {
        return NULL;
    }
    peer = vcx_find(fn, VCX_KIND_QP, qp->connection.remote_qpn);
    if (!peer || !leads_to(qp, peer)) {
        return NULL;
    }
    conn = qp->transport == &vcx_rc_transport ? rc_connection(qp, peer) :
           qp->transport == &vcx_dci_transport ? dc_connection(qp, peer) : NULL;
    return conn && is_at_ease(conn) ? conn : NULL;
}

static bool is_expected(const Burst *burst)
{
    const VcxConnection *conn = burst->conn;

    if (vcx_psn_on_wire(conn->expected_psn - burst->qp->requester.next_psn)) {
        return false;
    }
    return !burst->offset ? !conn->receiving :
           conn->receiving == VCX_PKT_WRITE &&
           conn->received == burst->offset &&
           conn->target.key == burst->target.key &&
           conn->target.addr == burst->target.addr &&
           conn->target.length == burst->target.length;
}

/* Returns false if a rule, a capture or the MTU needs real frames. */
static bool measure_frames(Burst *burst)
{
    VcxQp *qp = burst->qp;
    uint32_t payload = ROUND_UP(MIN(burst->length, qp->mtu), 4);
    RoceService service = qp->transport->service;
    VcxWriteOverhead overhead = vcx_write_overhead(source_of(qp),
                                                   &qp->connection.path,
                                                   service);

    burst->first_frame = burst->offset ? overhead.later : overhead.first;
    burst->later_frame = overhead.later;
    burst->ack_frame = vcx_ack_frame_size(source_of(burst->conn->qp),
                                          &burst->conn->path, service);
    return !vcx_vport_needs_frame(qp->obj.fn->vport,
                                  MAX(burst->first_frame + payload,
                                      burst->ack_frame));
}

/* Returns how many bytes it has placed, in whole packets. */
static uint32_t place(const Burst *burst)
{
    VcxFunction *fn = burst->qp->obj.fn;
    VcxQp *peer = burst->conn->qp;
    VcxDomain domain = vcx_responder_domain(peer, peer->domain.pd);
    QEMU_UNINITIALIZED VcxCursor from;
    QEMU_UNINITIALIZED VcxCursor to;
    QEMU_UNINITIALIZED uint8_t bounce[ROCE_MAX_PAYLOAD];
    uint32_t done = 0;

    if (!vcx_cursor_open(&from, fn, &burst->qp->domain,
                         VCX_MKEY_ACCESS_LOCAL_READ, burst->source.key,
                         burst->source.addr + burst->offset, burst->length,
                         NULL) ||
        !vcx_cursor_open(&to, fn, &domain, VCX_MKEY_ACCESS_REMOTE_WRITE,
                         burst->target.key, burst->target.addr + burst->offset,
                         burst->length, NULL)) {
        return 0;
    }
    do {
        uint32_t len = MIN(burst->length - done, burst->qp->mtu);

        if (!vcx_cursor_copy(&to, &from, len, bounce)) {
            break;
        }
        done += len;
    } while (done < burst->length && vcx_slice_has_room(fn->adapter));
    return done;
}

static void count_traffic(const Burst *burst, unsigned packets)
{
    vcx_vport_count_skipped(burst->qp->obj.fn->vport, (VcxTraffic) {
        .packets = packets + 1,
        .octets = burst->first_frame + (packets - 1) * burst->later_frame +
                  ROUND_UP(burst->length, 4) + burst->ack_frame,
    });
}

static void move_responder(const Burst *burst, unsigned packets)
{
    VcxConnection *conn = burst->conn;

    conn->target = burst->target;
    conn->received = burst->offset + burst->length;
    conn->expected_psn += packets;
    conn->receiving = VCX_PKT_WRITE;
    if (conn->received == burst->target.length) {
        conn->receiving = 0;
        conn->msn++;
        vcx_qp_count(conn->qp, VCX_COUNTER(rx_write_requests));
    }
}

static void move_requester(VcxRequester *requester, unsigned packets)
{
    requester->next_psn += packets;
    requester->unsent_psn = requester->next_psn;
    requester->asked_psn = requester->next_psn;
    requester->unacked_psn = requester->next_psn;
}

static bool try_to_place(Burst *burst)
{
    if (!is_expected(burst) || !measure_frames(burst)) {
        return false;
    }
    burst->length = place(burst);
    return burst->length;
}

static void account_for(const Burst *burst)
{
    VcxQp *qp = burst->qp;
    unsigned packets = vcx_qp_packets(qp, burst->length);

    trace_vcx_direct_write(qp->obj.number, burst->conn->qp->obj.number,
                           vcx_psn_on_wire(qp->requester.next_psn),
                           burst->length);
    count_traffic(burst, packets);
    move_responder(burst, packets);
    move_requester(&qp->requester, packets);
}

bool vcx_direct_write(VcxQp *qp, const VcxRequest *request)
{
    const VcxPacket *message = &request->message;
    Burst burst = { .qp = qp };

    if (message->traits != VCX_PKT_WRITE || request->sgl.count != 1 ||
        request->segments->data ||
        request != QTAILQ_FIRST(&qp->requester.requests)) {
        return false;
    }
    burst.conn = find_ready_peer(qp);
    burst.source = request->segments[0];
    burst.target = (VcxSegment) {
        message->total_length, message->key, message->address
    };
    burst.offset = (qp->requester.next_psn - request->psn) * qp->mtu;
    burst.length = MIN(request->sgl.length - burst.offset, BURST_BYTES);
    if (!burst.conn || !try_to_place(&burst)) {
        return false;
    }
    account_for(&burst);
    return true;
}

typedef struct QEMU_PACKED PlainWrite {
    VcxControlSeg control;
    VcxRemoteSeg remote;
    VcxDataSeg data;
} PlainWrite;

/* A count of 0 (2 GiB) and the inline bit both fail the length test. */
static bool decode_short_write(const VcxSendWqe *wqe, Burst *burst)
{
    const PlainWrite *write = (const PlainWrite *)wqe->bytes;
    const VcxQp *qp = burst->qp;
    uint32_t length = be32_to_cpu(write->data.byte_count);

    burst->length = length;
    burst->source = (VcxSegment) {
        length, be32_to_cpu(write->data.key), be64_to_cpu(write->data.address)
    };
    burst->target = (VcxSegment) {
        length, be32_to_cpu(write->remote.key),
        be64_to_cpu(write->remote.address)
    };
    return wqe->control.opcode == VCX_WQE_WRITE &&
           wqe->size == sizeof(*write) && length && length <= qp->mtu &&
           length <= vcx_qp_longest_message(qp);
}

static bool is_idle(const VcxQp *qp)
{
    const VcxRequester *requester = &qp->requester;

    return qp->state == MLX5_QPC_STATE_RTS && !requester->request_count &&
           !requester->paused && !requester->is_draining &&
           !vcx_page_fault_is_open(&requester->page_fault);
}

/* Flattened, since the calls would cost the message more than the work. */
bool QEMU_FLATTEN vcx_direct_doorbell(VcxQp *qp)
{
    VcxAdapter *adapter = qp->obj.fn->adapter;
    VcxSendQueue *sq = &qp->sq;
    QEMU_UNINITIALIZED VcxSendWqe wqe;
    QEMU_UNINITIALIZED Burst burst;

    if ((uint16_t)(sq->posted - sq->fetched) != 1 || !is_idle(qp) ||
        qp->transport != &vcx_rc_transport || adapter->faults.armed) {
        return false;
    }
    burst.qp = qp;
    burst.offset = 0;
    burst.conn = find_ready_peer(qp);
    if (!burst.conn || !vcx_slice_has_room(adapter)) {
        return false;
    }
    if (!vcx_sq_read(sq, qp->obj.number, &wqe, NULL) ||
        !decode_short_write(&wqe, &burst) || !try_to_place(&burst)) {
        sq->fetched = wqe.counter;
        return false;
    }

    trace_vcx_send_wqe(qp->obj.number, wqe.counter, VCX_WQE_WRITE, wqe.size);
    account_for(&burst);
    if (FIELD_EX8(wqe.control.flags, VCX_CONTROL, SIGNALED)) {
        vcx_qp_complete(qp, qp->send_cq, &(VcxCompletion) {
            .opcode = VCX_CQE_SENT,
            .user_index = QPC_GET(qp, user_index),
            .byte_count = burst.length,
            .wqe_counter = wqe.counter,
            .wqe_opcode = VCX_WQE_WRITE,
        }, NULL);
    }
    return true;
}
