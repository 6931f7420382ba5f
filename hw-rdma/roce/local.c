/*
 * vcx: the requests that send no packet: NOP, UMR, SET_PSV and memcpy
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/roce/qp.h"

#define COPY_STEP ROCE_MAX_PAYLOAD

static VcxFailure execute_umr(VcxQp *qp, VcxRequest *request, Error **errp)
{
    bool is_privileged = qp->transport->is_privileged;
    VcxUmrIssuer issuer = {
        .fn = qp->obj.fn,
        .domain = qp->domain,
        .is_privileged = is_privileged,
        .may_set_bus_addresses = is_privileged || QPC_GET(qp, fre),
    };
    VcxSyndrome syndrome = vcx_umr_execute(&issuer, vcx_request_umr(request),
                                           errp);

    qp->roce->umrs.failed += syndrome != VCX_SYNDROME_NONE;
    return vcx_failure(syndrome);
}

/* The initial value repeats what the key's BSF says, so we do not keep it. */
static VcxFailure set_psv(VcxQp *qp, VcxRequest *request, Error **errp)
{
    size_t at = sizeof(VcxControlSeg);
    const VcxPsvSeg *seg = vcx_request_segment(request, &at, sizeof(*seg));
    uint32_t number = be32_to_cpu(seg->psv) & VCX_MASK_24;
    const VcxPsv *psv = vcx_find(qp->obj.fn, VCX_KIND_PSV, number);

    if (!psv || psv->pd != qp->domain.pd) {
        error_setg(errp, "PD 0x%x has no PSV 0x%x", qp->domain.pd, number);
        return vcx_failure(VCX_SYNDROME_LOCAL_OPERATION);
    }
    return (VcxFailure) { };
}

static VcxFailure copy_some(VcxQp *qp, VcxRequest *request, Error **errp)
{
    VcxSgl source = vcx_sgl_of(&request->segments[0]);
    VcxSgl target = vcx_sgl_of(&request->segments[1]);
    VcxBuffer from = { &source, &qp->domain, VCX_MKEY_ACCESS_LOCAL_READ };
    VcxBuffer to = { &target, &qp->domain, VCX_MKEY_ACCESS_LOCAL_WRITE };
    uint32_t done = MIN(qp->requester.copied, source.length);
    size_t len = MIN(source.length - done, COPY_STEP);
    QEMU_UNINITIALIZED uint8_t bytes[COPY_STEP];

    qp->requester.copied = 0;
    if (!qp->requester.may_copy) {
        error_setg(errp, "the QP was not created for memcpy requests");
        return vcx_failure(VCX_SYNDROME_LOCAL_OPERATION);
    }
    if (!vcx_buffer_read(qp->obj.fn, &from, done, bytes, len, errp)) {
        return vcx_buffer_failure(&from);
    }
    if (!vcx_buffer_write(qp->obj.fn, &to, done, bytes, len, errp)) {
        return vcx_buffer_failure(&to);
    }
    qp->requester.copied = (done + len) % source.length;
    return (VcxFailure) { };
}

bool vcx_local_execute(VcxQp *qp, VcxRequest *request)
{
    Error *err = NULL;
    VcxFailure failure = { };

    switch (request->opcode) {
    case VCX_WQE_UMR:
        failure = execute_umr(qp, request, &err);
        break;
    case VCX_WQE_SET_PSV:
        failure = set_psv(qp, request, &err);
        break;
    case VCX_WQE_MEMCPY:
        failure = copy_some(qp, request, &err);
        break;
    }
    if (failure.syndrome) {
        vcx_request_fail(qp, request, failure, err);
        error_free(err);
    }
    return !failure.syndrome &&
           (request->opcode != VCX_WQE_MEMCPY || !qp->requester.copied);
}
