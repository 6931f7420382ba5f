/*
 * vcx: checking a packet's sequence number: expected, early or duplicate
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/qp.h"

bool vcx_sequence_reliably(VcxConnection *conn, const VcxPacket *packet)
{
    VcxQp *qp = conn->qp;
    uint64_t psn = vcx_psn_extend(packet->psn, conn->expected_psn);

    if (psn == conn->expected_psn) {
        conn->awaiting_resend = false;
        /* A NAK for this PSN that is not out yet would now be wrong. */
        if (conn->ack_due && conn->ack_psn == psn) {
            vcx_reply_ack(conn, ROCE_AETH_ACK, psn - 1);
        }
        return true;
    }

    if (psn > conn->expected_psn) {
        vcx_qp_drop(qp, VCX_DROP_CAUSE_OUT_OF_SEQUENCE);
        if (!conn->awaiting_resend) {
            conn->awaiting_resend = true;
            vcx_qp_count(qp, VCX_COUNTER(out_of_sequence));
            vcx_reply_ack(conn, ROCE_AETH_NAK_SEQUENCE, conn->expected_psn);
        }
        return false;
    }

    vcx_qp_count(qp, VCX_COUNTER(duplicate_request));
    vcx_qp_drop(qp, VCX_DROP_CAUSE_DUPLICATE);
    if (packet->traits & (VCX_PKT_READ | VCX_PKT_ATOMIC)) {
        vcx_reply_repeat(conn, packet, psn);
    } else if (packet->ack_request &&
               (!conn->ack_due || conn->ack_psn < psn)) {
        /* A sender that has started too far back knows no later PSN. */
        vcx_reply_ack(conn, ROCE_AETH_ACK, psn);
    }
    return false;
}

bool vcx_sequence_unreliably(VcxConnection *conn, const VcxPacket *packet)
{
    VcxQp *qp = conn->qp;
    uint64_t psn = vcx_psn_extend(packet->psn, conn->expected_psn);
    bool first = packet->traits & VCX_PKT_FIRST;

    if (first || psn != conn->expected_psn) {
        conn->receiving = 0;
        conn->expected_psn = psn;
    }
    if (!first && !conn->receiving) {
        vcx_qp_drop(qp, VCX_DROP_CAUSE_OUT_OF_SEQUENCE);
        return false;
    }
    return true;
}
