/*
 * vcx: requests: the decoded copies of a QP's send work queue entries
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/roce/atomic.h"
#include "hw/rdma/roce/dc.h"
#include "hw/rdma/roce/infiniband.h"

typedef struct OpcodeInfo {
    const char *name;
    unsigned traits;
} OpcodeInfo;

static const OpcodeInfo opcodes[] = {
    [VCX_WQE_NOP] = { "NOP" },
    [VCX_WQE_UMR] = { "UMR" },
    [VCX_WQE_SET_PSV] = { "SET_PSV" },
    [VCX_WQE_MEMCPY] = { "memcpy" },
    [VCX_WQE_SEND] = { "SEND", VCX_PKT_SEND },
    [VCX_WQE_SEND_IMMEDIATE] = { "SEND", VCX_PKT_SEND | VCX_PKT_IMMEDIATE },
    [VCX_WQE_SEND_INVALIDATE] = { "SEND", VCX_PKT_SEND | VCX_PKT_INVALIDATE },
    [VCX_WQE_WRITE] = { "WRITE", VCX_PKT_WRITE },
    [VCX_WQE_WRITE_IMMEDIATE] = { "WRITE", VCX_PKT_WRITE | VCX_PKT_IMMEDIATE },
    [VCX_WQE_READ] = { "READ", VCX_PKT_READ },
    [VCX_WQE_COMPARE_SWAP] = { "atomic", VCX_PKT_COMPARE_SWAP },
    [VCX_WQE_FETCH_ADD] = { "atomic", VCX_PKT_FETCH_ADD },
    [VCX_WQE_MASKED_COMPARE_SWAP] = {
        "atomic", VCX_PKT_COMPARE_SWAP | VCX_PKT_MASKED
    },
    [VCX_WQE_MASKED_FETCH_ADD] = {
        "atomic", VCX_PKT_FETCH_ADD | VCX_PKT_MASKED
    },
};

static const OpcodeInfo unknown_opcode = { "WQE", VCX_PKT_UNKNOWN };

static const OpcodeInfo *opcode_info(uint8_t opcode)
{
    return opcode < ARRAY_SIZE(opcodes) && opcodes[opcode].name ?
           &opcodes[opcode] : &unknown_opcode;
}

const char *vcx_request_name(const VcxRequest *request)
{
    return opcode_info(request->opcode)->name;
}

const void *vcx_request_segment(const VcxRequest *request, size_t *at,
                                size_t size)
{
    static const VcxDatagramSeg absent;

    *at += size;
    return *at <= request->size ? request->wqe + *at - size
                                : (const void *)&absent;
}

const VcxDatagramSeg *vcx_request_address(VcxQp *qp, VcxRequest *request,
                                          size_t *at)
{
    const VcxDatagramSeg *seg = vcx_request_segment(request, at, sizeof(*seg));
    uint32_t gid_flow = be32_to_cpu(seg->gid_flow);

    request->path = (VcxPath) {
        .gid_index = FIELD_EX32(gid_flow, VCX_DATAGRAM, GID_INDEX),
        .priority = FIELD_EX8(seg->rate_priority, VCX_DATAGRAM, PRIORITY),
        .traffic_class = seg->traffic_class,
        .hop_limit = seg->hop_limit,
        .flow_label = FIELD_EX32(gid_flow, VCX_DATAGRAM, FLOW_LABEL),
        .udp_port = be16_to_cpu(seg->udp_port) ?: ROCE_MIN_SOURCE_PORT,
    };
    memcpy(&request->path.mac, seg->mac, ETH_ALEN);
    memcpy(request->path.gid, seg->gid, VCX_GID_SIZE);
    if (vcx_roce_is_infiniband(qp->roce)) {
        vcx_ib_set_path(&request->path, be16_to_cpu(seg->lid),
                        FIELD_EX8(seg->path_bits, VCX_DATAGRAM, PATH_BITS),
                        FIELD_EX8(seg->rate_priority, VCX_DATAGRAM, LEVEL),
                        FIELD_EX32(gid_flow, VCX_DATAGRAM, GRH));
    }
    request->message.path = &request->path;
    request->message.qpn = be32_to_cpu(seg->qpn) & VCX_MASK_24;
    return seg;
}

/* Decodes the segments before the data, and steps over them. */
static bool decode_headers(VcxQp *qp, VcxRequest *request, size_t *at,
                           Error **errp)
{
    VcxPacket *message = &request->message;

    qp->transport->address(qp, request, at);
    if (!(message->traits & VCX_PKT_SEND)) {
        const VcxRemoteSeg *seg = vcx_request_segment(request, at,
                                                      sizeof(*seg));

        message->address = be64_to_cpu(seg->address);
        message->key = be32_to_cpu(seg->key);
    }
    if ((message->traits & VCX_PKT_ATOMIC) &&
        !vcx_atomic_decode(qp->obj.fn, request, at, errp)) {
        return false;
    }
    if (*at > request->size) {
        error_setg(errp, "the WQE needs %zu bytes but has %zu", *at,
                   request->size);
        return false;
    }
    return true;
}

/* The list gets the source and then the target, and the length of one. */
static VcxSyndrome parse_memcpy(VcxRequest *request, Error **errp)
{
    const uint8_t *list = request->wqe + sizeof(VcxControlSeg) +
                          offsetof(VcxMemcpySeg, source);
    VcxSgl sgl = { };

    if (vcx_request_control(request)->op_mod == VCX_OP_MOD_MEMCPY &&
        request->size == sizeof(VcxControlSeg) + sizeof(VcxMemcpySeg)) {
        vcx_sgl_parse_scatter(&sgl, request->segments, list,
                              2 * sizeof(VcxDataSeg));
    }
    if (sgl.count != 2) {
        error_setg(errp, "the WQE needs op_mod %d, a source and a target",
                   VCX_OP_MOD_MEMCPY);
        return VCX_SYNDROME_LOCAL_OPERATION;
    }
    sgl.length = sgl.segments[0].length;
    if (sgl.length != sgl.segments[1].length ||
        sgl.length > BIT(VCX_LOG_MAX_MEMCPY)) {
        error_setg(errp, "source and target must have the same length, of at "
                   "most %lu bytes", BIT(VCX_LOG_MAX_MEMCPY));
        return VCX_SYNDROME_LOCAL_LENGTH;
    }
    request->sgl = sgl;
    return VCX_SYNDROME_NONE;
}

static bool check_length(const VcxRequest *request, uint64_t limit,
                         Error **errp)
{
    uint64_t length = request->sgl.length;

    if (length > limit) {
        error_setg(errp, "%" PRIu64 " bytes exceed the limit of %" PRIu64,
                   length, limit);
        return false;
    }
    if ((request->message.traits & VCX_PKT_ATOMIC) &&
        length < vcx_atomic_size(&request->message)) {
        error_setg(errp, "the result needs %zu bytes, not %" PRIu64,
                   vcx_atomic_size(&request->message), length);
        return false;
    }
    return true;
}

static VcxWqeKind kind_of(unsigned traits)
{
    return traits & VCX_PKT_SEND ? VCX_WQE_KIND_SEND :
           traits & VCX_PKT_WRITE ? VCX_WQE_KIND_WRITE :
           traits & VCX_PKT_READ ? VCX_WQE_KIND_READ :
           traits & VCX_PKT_ATOMIC ? VCX_WQE_KIND_ATOMIC : VCX_WQE_KIND_MEMCPY;
}

static void decide_fate(VcxQp *qp, VcxRequest *request, VcxFaultTarget target)
{
    VcxFaultEvent event = {
        .target = target,
        .wqe = kind_of(request->message.traits),
        .qp = qp->obj.number,
        .detail = request->counter,
    };

    request->fate = vcx_fault_point(qp->obj.fn, &event);
    if (request->fate.dropped) {
        vcx_errors_add(qp->obj.fn, request->fate.rule,
                       "QP 0x%x %s: dropped, which stalls the QP",
                       qp->obj.number, vcx_request_name(request));
    }
}

static void pass_fault_point(VcxQp *qp, VcxRequest *request)
{
    if (request->opcode == VCX_WQE_UMR) {
        decide_fate(qp, request, VCX_FAULT_TARGET_UMR);
        qp->roce->umrs.count++;
        qp->roce->umrs.failed += request->fate.dropped;
    } else if (qp->obj.fn->adapter->faults.armed &&
               (request->message.traits || request->opcode == VCX_WQE_MEMCPY) &&
               !qp->transport->is_housekeeping) {
        decide_fate(qp, request, VCX_FAULT_TARGET_WQE);
    }
}

static VcxSyndrome parse(VcxQp *qp, VcxRequest *request, Error **errp)
{
    const OpcodeInfo *info = opcode_info(request->opcode);
    size_t data_start = sizeof(VcxControlSeg);

    if (info->traits & ~qp->transport->requests) {
        error_setg(errp, "opcode 0x%x is not valid on this QP",
                   request->opcode);
        return VCX_SYNDROME_LOCAL_OPERATION;
    }
    request->message.traits = info->traits;
    if (!info->traits) {
        return request->opcode == VCX_WQE_MEMCPY ? parse_memcpy(request, errp)
                                                 : VCX_SYNDROME_NONE;
    }
    if (!decode_headers(qp, request, &data_start, errp) ||
        !vcx_sgl_parse_gather(&request->sgl, request->segments,
                              request->wqe + data_start,
                              request->size - data_start, errp)) {
        return VCX_SYNDROME_LOCAL_OPERATION;
    }
    return VCX_SYNDROME_NONE;
}

VcxSyndrome vcx_request_decode(VcxQp *qp, VcxRequest *request, uint64_t limit,
                               Error **errp)
{
    VcxSyndrome syndrome = parse(qp, request, errp);

    if (syndrome || !request->message.traits) {
        return syndrome;
    }
    if (!check_length(request, limit, errp)) {
        return VCX_SYNDROME_LOCAL_LENGTH;
    }
    if (request->message.traits & VCX_PKT_ATOMIC) {
        /* Any more room is left alone. */
        request->sgl.length = vcx_atomic_size(&request->message);
    }
    request->message.total_length = request->sgl.length;
    request->end_psn += vcx_qp_packets(qp, request->sgl.length);
    return VCX_SYNDROME_NONE;
}

static VcxSyndrome decode(VcxQp *qp, VcxRequest *request, Error **errp)
{
    const VcxTransport *transport = qp->transport;
    uint64_t limit = transport->requests ? transport->longest_message(qp) : 0;

    return vcx_request_decode(qp, request, limit, errp);
}

VcxRequest *vcx_request_new(VcxQp *qp, const VcxSendWqe *wqe)
{
    size_t segments = wqe->size / VCX_OCTOWORD;
    size_t memory = VCX_REQUEST_MEMORY(wqe->size);
    /* Both g_malloc0() and an initializer take longer. */
    VcxRequest *request = memset(g_malloc(memory), 0, memory - wqe->size);

    request->counter = wqe->counter;
    request->opcode = wqe->control.opcode;
    request->flags = wqe->control.flags;
    request->message.immediate = be32_to_cpu(wqe->control.immediate);
    request->psn = request->end_psn = qp->requester.unsent_psn;
    request->size = wqe->size;
    request->wqe = memcpy(request->segments + segments, wqe->bytes, wqe->size);
    return request;
}

VcxRequest *vcx_request_peek(VcxQp *qp, VcxSendQueue *sq)
{
    QEMU_UNINITIALIZED VcxSendWqe wqe;
    bool is_whole = vcx_sq_read(sq, qp->obj.number, &wqe, NULL);
    VcxRequest *request = vcx_request_new(qp, &wqe);

    request->failure = vcx_failure(is_whole ? decode(qp, request, NULL)
                                            : VCX_SYNDROME_LOCAL_OPERATION);
    return request;
}

bool vcx_request_enlist(VcxQp *qp, VcxRequest *request, bool takes_memory,
                        Error **errp)
{
    size_t memory = VCX_REQUEST_MEMORY(request->size) + VCX_ALLOCATION_OVERHEAD;

    if (takes_memory && !vcx_memory_take(qp->obj.fn->adapter, memory, errp)) {
        return false;
    }
    request->memory = takes_memory ? memory : 0;
    QTAILQ_INSERT_TAIL(&qp->requester.requests, request, link);
    qp->requester.request_count++;
    qp->roce->request_count++;
    return true;
}

/* Flattened, because each message comes this way. */
VcxRequest * QEMU_FLATTEN vcx_request_fetch(VcxQp *qp)
{
    Error *err = NULL;
    QEMU_UNINITIALIZED VcxSendWqe wqe;
    bool fetched = vcx_sq_fetch(&qp->sq, qp->obj.number, &wqe, &err);
    VcxRequest *request = vcx_request_new(qp, &wqe);

    if (qp->state == MLX5_QPC_STATE_RTS &&
        !vcx_stream_has_failed(qp, request)) {
        VcxSyndrome syndrome = fetched ? decode(qp, request, &err)
                                       : VCX_SYNDROME_LOCAL_OPERATION;

        if (syndrome) {
            vcx_request_fail(qp, request, vcx_failure(syndrome), err);
        } else {
            pass_fault_point(qp, request);
        }
    } else {
        request->failure = vcx_failure(VCX_SYNDROME_FLUSHED);
    }
    g_clear_pointer(&err, error_free);
    vcx_request_enlist(qp, request, qp->requester.request_count, &error_abort);
    VCX_OBSERVE(qp->obj.fn, fetched, qp, request);
    return request;
}

void vcx_request_free(VcxQp *qp, VcxRequest *request)
{
    QTAILQ_REMOVE(&qp->requester.requests, request, link);
    qp->requester.request_count--;
    qp->roce->request_count--;
    vcx_memory_give(qp->obj.fn->adapter, request->memory);
    g_free(request);
}

void vcx_request_fail(VcxQp *qp, VcxRequest *request, VcxFailure failure,
                      const Error *reason)
{
    if (!request->failure.syndrome) {
        vcx_qp_log(qp, vcx_request_name(request), reason);
        request->failure = failure;
    }
}

void vcx_request_fail_on_purpose(VcxQp *qp, VcxRequest *request)
{
    const VcxFate *fate = &request->fate;
    VcxSyndrome natural = request->opcode == VCX_WQE_UMR ?
                          VCX_SYNDROME_BIND : VCX_SYNDROME_LOCAL_OPERATION;

    request->failure = vcx_failure(fate->status ?: natural);
    if (fate->has_syndrome) {
        request->failure.vendor = fate->syndrome;
    }
    g_free(qp->error);
    qp->error = g_strdup_printf("failed on purpose, with status 0x%x",
                                request->failure.syndrome);
    vcx_errors_add(qp->obj.fn, fate->rule, "QP 0x%x %s: %s",
                   qp->obj.number, vcx_request_name(request), qp->error);
}
