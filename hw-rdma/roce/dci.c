/*
 * vcx: DC initiators, which connect to the target that a request names
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/roce/dc.h"

static void address_target(VcxQp *qp, VcxRequest *request, size_t *at)
{
    const VcxDatagramSeg *seg = vcx_request_address(qp, request, at);

    request->message.access_key = be64_to_cpu(seg->access_key);
    request->message.source_qpn = qp->obj.number;
}

static unsigned streams_to_fail(const VcxQp *qp)
{
    return MIN(BIT(QPC_GET(qp, log_num_dci_errored_streams)),
               ARRAY_SIZE(qp->requester.failed_streams));
}

/* A connection serves one stream, so that its failure concerns no other. */
static bool fits_connection(const VcxQp *qp, const VcxRequest *request)
{
    const VcxConnection *conn = &qp->connection;

    return request->message.qpn == conn->remote_qpn &&
           request->message.access_key == qp->requester.access_key &&
           vcx_paths_agree(&request->path, &conn->path) &&
           (vcx_request_stream(request) == qp->requester.stream ||
            streams_to_fail(qp) == 1);
}

/* Following the host's clock, the numbers rise even across a reboot. */
static uint64_t next_number(VcxRoce *roce)
{
    roce->last_connection = MAX(roce->last_connection + 1,
                                qemu_clock_get_us(QEMU_CLOCK_HOST));
    return extract64(roce->last_connection, 0, ROCE_DC_CONNECTION_BITS);
}

/* Nothing after @request has been fetched, so no other has PSNs. */
static void open_connection(VcxQp *qp, VcxRequest *request)
{
    VcxRequester *requester = &qp->requester;
    uint64_t first = vcx_psn_initial(0);

    qp->connection.path = request->path;
    qp->connection.remote_qpn = request->message.qpn;
    qp->connection.number = next_number(qp->roce);
    requester->access_key = request->message.access_key;
    requester->stream = vcx_request_stream(request);

    request->end_psn += first - request->psn;
    request->psn = first;
    requester->unacked_psn = requester->next_psn = first;
    requester->unsent_psn = requester->asked_psn = first;
}

/* A target may forget an idle connection, so we never reuse one. */
static bool connect_to_target(VcxQp *qp, VcxRequest *request)
{
    VcxRequester *requester = &qp->requester;

    if (request->psn < requester->unsent_psn) {
        return true;
    }
    if (request == QTAILQ_FIRST(&requester->requests)) {
        open_connection(qp, request);
        return true;
    }
    return requester->unacked_psn < requester->unsent_psn &&
           fits_connection(qp, request);
}

static VcxConnection *admit_response(VcxQp *qp, const VcxPacket *packet,
                                     Error **errp)
{
    if (!(packet->traits & VCX_PKT_RESPONSE)) {
        error_setg(errp, "the QP is a DC initiator, not a target");
        return NULL;
    }
    return &qp->connection;
}

static void receive_response(VcxConnection *conn, const VcxPacket *packet)
{
    if (packet->connection == conn->number &&
        vcx_packet_is_from(packet, &conn->path)) {
        vcx_completer_receive(conn->qp, packet);
    } else {
        vcx_qp_drop(conn->qp, VCX_DROP_CAUSE_DUPLICATE);
    }
}

/* Whether @failed, the oldest request, is on the connection's stream. */
static bool ends_connection(const VcxQp *qp, const VcxRequest *failed)
{
    return vcx_request_stream(failed) == qp->requester.stream;
}

bool vcx_dci_fail_stream(VcxQp *qp, const VcxRequest *failed)
{
    VcxRequester *requester = &qp->requester;
    VcxRequest *request;

    if (!qp->transport->has_streams ||
        requester->failed_count + 1 >= streams_to_fail(qp)) {
        return false;
    }
    requester->failed_streams[requester->failed_count++] =
        vcx_request_stream(failed);
    requester->copied = 0;
    QTAILQ_FOREACH(request, &requester->requests, link) {
        if (vcx_stream_has_failed(qp, request) && !request->failure.syndrome) {
            request->failure = vcx_failure(VCX_SYNDROME_FLUSHED);
        }
    }
    if (ends_connection(qp, failed)) {
        vcx_completer_write_off(qp);
    }
    vcx_schedule(&requester->work);
    return true;
}

bool vcx_dci_reset_stream(VcxQp *qp, uint16_t stream)
{
    VcxRequester *requester = &qp->requester;

    for (unsigned i = 0; i < requester->failed_count; i++) {
        if (requester->failed_streams[i] == stream) {
            requester->failed_streams[i] =
                requester->failed_streams[--requester->failed_count];
            return true;
        }
    }
    return false;
}

const VcxTransport vcx_dci_transport = {
    .type = MLX5_QPC_ST_DCI,
    .name = VCX_QP_SERVICE_DCI,
    .service = ROCE_DC,
    .requests = VCX_RELIABLE_REQUESTS,
    .has_path_mtu = true,
    .is_reliable = true,
    .only_sends = true,
    .has_streams = true,
    .pages_requests = true,
    .address = address_target,
    .longest_message = vcx_qp_longest_message,
    .connect = connect_to_target,
    .admit = admit_response,
    .receive = receive_response,
};
