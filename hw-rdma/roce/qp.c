/*
 * vcx: queue pairs (QPs): state changes and doorbells
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/vcx-devx.h"
#include "hw/rdma/roce/dc.h"
#include "hw/rdma/roce/infiniband.h"
#include "hw/rdma/roce/network.h"
#include "hw/rdma/trace.h"

#define CATCH_UP_STEPS 1024
/* They follow the DSCP in a traffic class. */
#define ECN_BITS 2

static void set_smi(VcxRoce *roce, VcxQp *qp)
{
    roce->smi = qp;
    vcx_ib_set_agent(roce->port, qp);
}

/* Forgets all work, without completing any. */
static void stop(VcxQp *qp)
{
    VcxRequester *requester = &qp->requester;
    VcxRequest *request, *next;

    VCX_OBSERVE(qp->obj.fn, stopping, qp);
    timer_del(&requester->pause_timer);
    vcx_ack_wait_end(&qp->roce->ack_clock, &requester->ack_wait);
    vcx_page_fault_destroy(&requester->page_fault);
    vcx_work_cancel(&requester->work);
    if (qp->target) {
        vcx_dct_destroy(qp);
    }
    vcx_connection_destroy(&qp->connection);
    QLIST_SAFE_REMOVE(qp, failed_link);
    g_clear_pointer(&qp->error, g_free);
    qp->refused_peer = false;
    qp->first_failure = (VcxFailure) { };
    QTAILQ_FOREACH_SAFE(request, &requester->requests, link, next) {
        vcx_request_free(qp, request);
    }
    if (qp->roce->gsi == qp) {
        qp->roce->gsi = NULL;
    }
    if (qp->roce->smi == qp) {
        set_smi(qp->roce, NULL);
    }
}

static void end_pause(void *opaque)
{
    VcxQp *qp = opaque;

    qp->requester.paused = false;
    vcx_schedule(&qp->requester.work);
}

static void start_afresh(VcxQp *qp)
{
    qp->requester = (VcxRequester) { .ack_wait.work = &qp->requester.work };
    QTAILQ_INIT(&qp->connections);
    vcx_connection_init(&qp->connection, qp);
    qp->rq_has_failed = false;
    vcx_work_init(&qp->requester.work, qp->obj.fn->adapter, vcx_requester_step);
    QTAILQ_INIT(&qp->requester.requests);
    timer_init_ns(&qp->requester.pause_timer, QEMU_CLOCK_VIRTUAL, end_pause,
                  qp);
    vcx_page_fault_init(&qp->requester.page_fault, qp,
                        vcx_completer_page_fault_closed);
    vcx_sq_reset(&qp->sq);
    vcx_rq_reset(&qp->rq);
}

static void qp_finalize(VcxObject *obj)
{
    VcxQp *qp = container_of(obj, VcxQp, obj);

    stop(qp);
    vcx_ring_destroy(&qp->sq.ring);
    vcx_ring_destroy(&qp->rq.ring);
}

static void qp_init(VcxObject *obj)
{
    VcxQp *qp = container_of(obj, VcxQp, obj);

    obj->size += VCX_MAX_REQUEST_MEMORY;
    qp->roce = obj->fn->roce;
    start_afresh(qp);
}

const VcxObjectClass vcx_qp_class = {
    .kind = VCX_KIND_QP,
    .size = sizeof(VcxQp),
    .init = qp_init,
    .finalize = qp_finalize,
    .describe = vcx_qp_describe,
    .save = vcx_qp_save,
    .load = vcx_qp_load,
};

bool vcx_qp_set_up(VcxQp *qp, const uint8_t *qpc)
{
    memcpy(qp->context, qpc, sizeof(qp->context));
    qp->transport = vcx_transport_find(qp->obj.fn, QPC_GET(qp, st));
    if (!qp->transport) {
        return false;
    }
    qp->has_sq = !QPC_GET(qp, no_sq);
    qp->has_rq = vcx_qp_receives(qp) && !vcx_qp_uses_srq(qp);
    qp->sq.record = qp->rq.record = QPC_GET(qp, dbr_addr);
    qp->sq.uar = QPC_GET(qp, uar_page);
    qp->sq.ignores_record = ifc_get(qp->context, QPC_SEND_RECORD_MODE);
    qp->rq.has_header = QPC_GET(qp, wq_signature);
    if (qp->transport->is_target) {
        vcx_dct_init(qp);
    }
    return true;
}

void vcx_qp_query(const VcxQp *qp, uint8_t *qpc)
{
    memcpy(qpc, qp->context, sizeof(qp->context));
    IFC_SET(qpc, qpc, state, qp->state);
    IFC_SET(qpc, qpc, next_send_psn, qp->requester.unsent_psn);
    IFC_SET(qpc, qpc, last_acked_psn, qp->requester.unacked_psn - 1);
    IFC_SET(qpc, qpc, next_rcv_psn, qp->connection.expected_psn);
    IFC_SET(qpc, qpc, rmsn, qp->connection.msn);
    IFC_SET(qpc, qpc, hw_sq_wqebb_counter, qp->sq.fetched);
    IFC_SET(qpc, qpc, sw_sq_wqebb_counter, qp->sq.posted);
    IFC_SET(qpc, qpc, hw_rq_counter, qp->rq.taken);
    IFC_SET(qpc, qpc, sw_rq_counter, qp->rq.posted);
}

static void decode_peer(VcxQp *qp)
{
    const uint8_t *ads = IFC_ADDR(qpc, qp->context, primary_address_path);
    VcxConnection *conn = &qp->connection;

    conn->remote_qpn = QPC_GET(qp, remote_qpn);
    conn->path = (VcxPath) {
        .gid_index = IFC_GET(ads, ads, src_addr_index),
        .priority = IFC_GET(ads, ads, eth_prio),
        /* The kernel gives both, and DEVX programs only the second. */
        .traffic_class = IFC_GET(ads, ads, tclass) ?:
                         IFC_GET(ads, ads, dscp) << ECN_BITS,
        .hop_limit = IFC_GET(ads, ads, hop_limit),
        .flow_label = IFC_GET(ads, ads, flow_label),
        .udp_port = IFC_GET(ads, ads, udp_sport) ?: ROCE_MIN_SOURCE_PORT,
    };
    memcpy(&conn->path.mac, IFC_ADDR(ads, ads, rmac_47_32), ETH_ALEN);
    memcpy(conn->path.gid, IFC_ADDR(ads, ads, rgid_rip), VCX_GID_SIZE);
    if (vcx_roce_is_infiniband(qp->roce)) {
        vcx_ib_set_path(&conn->path, IFC_GET(ads, ads, rlid),
                        IFC_GET(ads, ads, mlid), IFC_GET(ads, ads, sl),
                        IFC_GET(ads, ads, grh) || qp->transport->is_target);
    }
}

void vcx_qp_decode_context(VcxQp *qp)
{
    qp->domain = (VcxDomain) {
        QPC_GET(qp, pd), qp->obj.number, vcx_report_to_requester
    };
    /* Until the QP is ready to receive, nothing has checked this. */
    qp->mtu = MIN(vcx_mtu_bytes(QPC_GET(qp, mtu)), ROCE_MAX_PAYLOAD);
    if (!qp->transport->connect) {
        decode_peer(qp);
    }
}

static void choose_lanes(VcxQp *qp)
{
    VcxConnection *conn;

    qp->requester.work.lane = qp->transport->is_housekeeping ?
                              VCX_LANE_CONTROL : VCX_LANE_REQUESTS;
    QTAILQ_FOREACH(conn, &qp->connections, link) {
        vcx_connection_choose_lane(conn);
    }
}

static void enter_reset(VcxQp *qp)
{
    VcxConnection *conn;

    QTAILQ_FOREACH(conn, &qp->connections, link) {
        vcx_reply_finish(conn);
    }
    if (qp->connection.xrc_srq) {
        qp->connection.xrc_srq->obj.users--;
    }
    stop(qp);
    start_afresh(qp);
}

static void enter_sending(VcxQp *qp, uint8_t old)
{
    VcxRequester *requester = &qp->requester;

    if (old == MLX5_QPC_STATE_RTR) {
        requester->next_psn = vcx_psn_initial(QPC_GET(qp, next_send_psn));
    }
    requester->has_failed = requester->is_draining = false;
    qp->first_failure = (VcxFailure) { };
    requester->unacked_psn = requester->unsent_psn = requester->next_psn;
    if (old == VCX_QPC_STATE_DRAINED) {
        vcx_schedule(&requester->work);
    }
}

static void enter_error(VcxQp *qp)
{
    VcxConnection *conn;

    if (qp->has_sq) {
        vcx_sq_refresh(qp->obj.fn, &qp->sq, NULL);
        vcx_schedule(&qp->requester.work);
    }
    if (qp->has_rq) {
        vcx_roce_poll_failed(qp->roce, qp);
    }
    QTAILQ_FOREACH(conn, &qp->connections, link) {
        if (conn->has_wqe) {
            vcx_receive_flush(conn);
        }
        vcx_schedule(&conn->work);
    }
    if (qp->srq && !qp->transport->is_target) {
        vcx_event_post_for_queue(&qp->obj,
                                 MLX5_EVENT_TYPE_CODING_LAST_WQE_REACHED);
    }
}

/* Datagrams and DC requests each name a GID of their own. */
static void remember_source(VcxQp *qp)
{
    const VcxTransport *transport = qp->transport;
    const VcxGid *gid = vcx_vport_gid(qp->obj.fn->vport,
                                      qp->connection.path.gid_index);

    if (gid && !transport->connect &&
        (transport->is_connected || transport->is_target)) {
        qp->source = *gid;
    }
}

void vcx_qp_set_state(VcxQp *qp, uint8_t state)
{
    uint8_t old = qp->state;

    trace_vcx_qp_state(qp->obj.number, old, state);
    vcx_qp_decode_context(qp);
    qp->state = state;
    choose_lanes(qp);
    if (state == old) {
        return;
    }

    VCX_OBSERVE(qp->obj.fn, state_changed, qp);
    switch (state) {
    case MLX5_QPC_STATE_RST:
        qp->source = (VcxGid) { };
        enter_reset(qp);
        break;
    case MLX5_QPC_STATE_RTR:
        remember_source(qp);
        qp->connection.expected_psn = vcx_psn_initial(
            QPC_GET(qp, next_rcv_psn));
        if (qp->transport->is_gsi) {
            qp->roce->gsi = qp;
        } else if (qp->transport->is_smi) {
            set_smi(qp->roce, qp);
        } else if (QPC_GET(qp, rlky)) {
            /* Only the kernel's QPs may use the reserved key. */
            vcx_ib_driver_is_busy(qp->roce->port);
        }
        break;
    case MLX5_QPC_STATE_RTS:
        enter_sending(qp, old);
        break;
    case MLX5_QPC_STATE_ERR:
        enter_error(qp);
        break;
    }
}

static void catch_up(VcxQp *qp, VcxHold what, VcxWork *work)
{
    if (VCX_ASK(qp->obj.fn, releases, qp, what)) {
        for (unsigned steps = 0;
             steps < CATCH_UP_STEPS &&
             vcx_slice_has_room(qp->obj.fn->adapter) && work->step(work);
             steps++) {
            /* What is left is lost, as a long message is on a card. */
        }
    }
}

/*
 * On a card, a command takes far longer than a short request or reply, and
 * programs that exit right after their last message rely on that.  So finish
 * delayed work first.  A move to the error state finishes no requests, because
 * their flushes tell the program.
 */
void vcx_qp_shut_down(VcxQp *qp, uint8_t state)
{
    VcxConnection *conn;

    QTAILQ_FOREACH(conn, &qp->connections, link) {
        catch_up(qp, VCX_HOLD_REPLY, &conn->work);
    }
    if (state == MLX5_QPC_STATE_RST) {
        catch_up(qp, VCX_HOLD_FETCH, &qp->requester.work);
    } else {
        vcx_qp_record(qp, (VcxFailure) {
            VCX_SYNDROME_FLUSHED, VCX_VENDOR_FLUSHED_BY_SOFTWARE
        });
    }
    vcx_qp_set_state(qp, state);
}

static bool may_ring(VcxQp *qp)
{
    if (qp->state < MLX5_QPC_STATE_RTS) {
        vcx_guest_error(qp->obj.fn, "QP 0x%x: doorbell before it is ready to "
                        "send", qp->obj.number);
    }
    return qp->state >= MLX5_QPC_STATE_RTS;
}

/* Acts on a doorbell, or frees the @err that it has caused. */
static void answer_doorbell(VcxQp *qp, Error *err)
{
    if (err) {
        vcx_qp_log(qp, "doorbell", err);
        error_free(err);
        vcx_qp_abort(qp, MLX5_EVENT_TYPE_CODING_LOCAL_WQ_CATASTROPHIC_ERROR);
        return;
    }
    VCX_OBSERVE(qp->obj.fn, doorbell, qp);
    if (!vcx_direct_doorbell(qp)) {
        vcx_schedule(&qp->requester.work);
    }
}

void vcx_qp_doorbell(VcxQp *qp)
{
    Error *err = NULL;

    if (may_ring(qp)) {
        vcx_sq_refresh(qp->obj.fn, &qp->sq, &err);
        answer_doorbell(qp, err);
    }
}

void vcx_qp_doorbell_at(VcxQp *qp, uint16_t posted)
{
    Error *err = NULL;

    if (may_ring(qp)) {
        vcx_sq_advance(&qp->sq, posted, &err);
        answer_doorbell(qp, err);
    }
}

void vcx_qp_abort(VcxQp *qp, uint8_t event)
{
    if (qp->state != MLX5_QPC_STATE_ERR) {
        vcx_qp_record(qp, vcx_failure(VCX_SYNDROME_LOCAL_OPERATION));
        vcx_event_post_for_queue(&qp->obj, event);
        vcx_qp_set_state(qp, MLX5_QPC_STATE_ERR);
    }
}

void vcx_qp_log(VcxQp *qp, const char *role, const Error *reason)
{
    g_free(qp->error);
    qp->error = g_strdup(error_get_pretty(reason));
    vcx_guest_error(qp->obj.fn, "QP 0x%x %s: %s", qp->obj.number, role,
                    qp->error);
}

void vcx_qp_record(VcxQp *qp, VcxFailure failure)
{
    if (!qp->first_failure.syndrome) {
        qp->first_failure = failure;
    }
}

VcxFailure vcx_qp_flush_failure(const VcxQp *qp, bool queue_has_failed)
{
    return (VcxFailure) {
        .syndrome = VCX_SYNDROME_FLUSHED,
        .vendor = queue_has_failed ? VCX_VENDOR_FLUSHED :
                  qp->first_failure.vendor == VCX_VENDOR_FLUSHED_BY_SOFTWARE ?
                  VCX_VENDOR_FLUSHED_BY_SOFTWARE :
                  VCX_VENDOR_FLUSHED_BY_FAILURE,
    };
}
