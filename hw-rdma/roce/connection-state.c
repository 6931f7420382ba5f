/*
 * vcx: saving and loading a QP's responder state
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/qp.h"

static const VMStateDescription vmstate_reply = {
    .name = "vcx/reply",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(is_atomic, VcxReply),
        VMSTATE_UINT64(original, VcxReply),
        VMSTATE_UINT32(pd, VcxReply),
        VMSTATE_STRUCT(source, VcxReply, 0, vmstate_vcx_segment, VcxSegment),
        VMSTATE_UINT32(msn, VcxReply),
        VMSTATE_UINT64(first_psn, VcxReply),
        VMSTATE_UINT64(next_psn, VcxReply),
        VMSTATE_UINT64(end_psn, VcxReply),
        VMSTATE_BOOL(starting, VcxReply),
        VMSTATE_BOOL(repeated, VcxReply),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_connection = {
    .name = "vcx/connection",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(expected_psn, VcxConnection),
        VMSTATE_UINT32(msn, VcxConnection),
        VMSTATE_BOOL(established, VcxConnection),
        VMSTATE_UINT32(receiving, VcxConnection),
        VMSTATE_UINT64(received, VcxConnection),
        VMSTATE_STRUCT(target, VcxConnection, 0, vmstate_vcx_segment,
                       VcxSegment),
        VMSTATE_BOOL(has_wqe, VcxConnection),
        VMSTATE_UINT16(wqe.counter, VcxConnection),
        VMSTATE_BOOL(lacks_receive, VcxConnection),
        VMSTATE_UINT32(reply_count, VcxConnection),
        VMSTATE_BOOL(may_owe_reply, VcxConnection),
        VMSTATE_BOOL(ack_due, VcxConnection),
        VMSTATE_UINT8(ack_syndrome, VcxConnection),
        VMSTATE_UINT64(ack_psn, VcxConnection),
        VMSTATE_BOOL(awaiting_resend, VcxConnection),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_path = {
    .name = "vcx/path",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(gid_index, VcxPath),
        VMSTATE_BUFFER(mac.a, VcxPath),
        VMSTATE_BUFFER(gid, VcxPath),
        VMSTATE_UINT8(priority, VcxPath),
        VMSTATE_UINT8(traffic_class, VcxPath),
        VMSTATE_UINT8(hop_limit, VcxPath),
        VMSTATE_UINT32(flow_label, VcxPath),
        VMSTATE_UINT16(udp_port, VcxPath),
        VMSTATE_END_OF_LIST()
    },
};

static bool has_lid(void *opaque)
{
    return ((VcxConnection *)opaque)->path.lid;
}

static const VMStateDescription vmstate_dc_lid = {
    .name = "vcx/dc-peer/lid",
    .needed = has_lid,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT16(path.lid, VcxConnection),
        VMSTATE_UINT8(path.path_bits, VcxConnection),
        VMSTATE_BOOL(path.lacks_grh, VcxConnection),
        VMSTATE_END_OF_LIST()
    },
};

const VMStateDescription vmstate_vcx_dc_peer = {
    .name = "vcx/dc-peer",
    .fields = (const VMStateField[]) {
        VMSTATE_STRUCT(path, VcxConnection, 0, vmstate_path, VcxPath),
        VMSTATE_UINT32(remote_qpn, VcxConnection),
        VMSTATE_UINT64(number, VcxConnection),
        VMSTATE_INT64(last_heard, VcxConnection),
        VMSTATE_UINT8(refusal, VcxConnection),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription *const[]) {
        &vmstate_dc_lid, NULL
    },
};

/* Most QPs have never served a READ. */
static unsigned replies_used(const VcxConnection *conn)
{
    unsigned count = ARRAY_SIZE(conn->replies);

    while (count && !conn->replies[count - 1].end_psn) {
        count--;
    }
    return count;
}

void vcx_connection_save(VcxConnection *conn, VcxStream *s)
{
    unsigned replies = replies_used(conn);

    vcx_save_fields(s, &vmstate_connection, conn);
    vcx_work_save(&conn->work, s);
    vcx_page_fault_save(&conn->page_fault, s);
    if (conn->has_wqe) {
        vcx_scatter_list_save(&conn->wqe.sgl, s);
        vcx_save_number(s, conn->xrc_srq ? conn->xrc_srq->obj.number : 0);
    }
    vcx_save_number(s, replies);
    for (unsigned i = 0; i < replies; i++) {
        vcx_save_fields(s, &vmstate_reply, &conn->replies[i]);
    }
}

static void load_receive(VcxConnection *conn, VcxStream *s)
{
    VcxQp *qp = conn->qp;
    uint32_t number;

    vcx_scatter_list_load(&conn->wqe, s);
    number = vcx_load_number(s, "an SRQ's number", 0, UINT32_MAX);
    if (qp->transport->choose_srq) {
        conn->xrc_srq = vcx_find(qp->obj.fn, VCX_KIND_XRC_SRQ, number);
    }
    if (conn->xrc_srq) {
        conn->xrc_srq->obj.users++;
    }
    vcx_require(s, conn->xrc_srq || qp->recv_cq,
                "it holds a receive WQE, but has no receive queue");
}

static bool is_within_message(const VcxConnection *conn)
{
    switch (conn->receiving) {
    case 0:
        return true;
    case VCX_PKT_SEND:
        return conn->has_wqe ? conn->received <= conn->wqe.sgl.length
                             : conn->qp->state == MLX5_QPC_STATE_ERR;
    case VCX_PKT_WRITE:
        return conn->received <= conn->target.length;
    }
    return false;
}

static void load_reply(VcxConnection *conn, VcxReply *reply, VcxStream *s)
{
    vcx_load_fields(s, &vmstate_reply, reply);
    vcx_require(s, reply->end_psn - reply->next_psn <=
                vcx_qp_packets(conn->qp, reply->source.length),
                "a reply has more packets than data");
}

void vcx_connection_load(VcxConnection *conn, VcxStream *s)
{
    bool is_reliable = conn->qp->transport->is_reliable;
    unsigned replies;

    vcx_load_fields(s, &vmstate_connection, conn);
    vcx_work_load(&conn->work, s);
    vcx_page_fault_load(&conn->page_fault, s);
    if (vcx_page_fault_is_open(&conn->page_fault)) {
        conn->qp->responder_fault = &conn->page_fault;
    }
    if (conn->has_wqe) {
        load_receive(conn, s);
    }
    vcx_require(s, is_within_message(conn),
                "it has received more than its buffer holds");
    vcx_require(s, is_reliable || !conn->ack_due,
                "it is unreliable, and yet owes an acknowledgement");

    replies = vcx_load_number(s, "the number of replies", 0,
                              is_reliable ? ARRAY_SIZE(conn->replies) : 0);
    for (unsigned i = 0; i < replies; i++) {
        load_reply(conn, &conn->replies[i], s);
    }
}
