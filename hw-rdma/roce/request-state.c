/*
 * vcx: saving a send request
 *
 * Its WQE is saved, and decoded again on loading.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/qp.h"

static const VMStateDescription vmstate_request = {
    .name = "vcx/request",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT16(counter, VcxRequest),
        VMSTATE_UINT64(psn, VcxRequest),
        VMSTATE_BOOL(executed, VcxRequest),
        /* It may have come from the QP, whose Q_Key can have changed since. */
        VMSTATE_UINT32(message.qkey, VcxRequest),
        VMSTATE_STRUCT(failure, VcxRequest, 0, vmstate_vcx_failure, VcxFailure),
        VMSTATE_STRUCT(fate, VcxRequest, 0, vmstate_vcx_fate, VcxFate),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_request_save(const VcxRequest *request, VcxStream *s)
{
    vcx_save_number(s, request->size / VCX_OCTOWORD);
    vcx_save_bytes(s, request->wqe, request->size);
    vcx_save_number(s, request->message.traits != 0);
    vcx_save_number(s, request->end_psn != request->psn);
    vcx_save_fields(s, &vmstate_request, request);
}

/* The limit that held at the time may have depended on the port's MTU. */
static uint64_t limit_for(const VcxQp *qp)
{
    return qp->transport->has_path_mtu ? qp->obj.fn->settings->quotas.message
                                       : qp->mtu;
}

VcxRequest *vcx_request_load(VcxQp *qp, VcxStream *s)
{
    g_autofree VcxRequest *request = NULL;
    bool is_message, has_psns;
    VcxSendWqe wqe = { };
    uint64_t packets;

    wqe.size = VCX_OCTOWORD * vcx_load_number(s, "the size of a WQE", 1,
                                              sizeof(wqe.bytes) / VCX_OCTOWORD);
    vcx_load_bytes(s, wqe.bytes, wqe.size);
    is_message = vcx_load_flag(s);
    has_psns = vcx_load_flag(s);

    request = vcx_request_new(qp, &wqe);
    if (is_message || request->opcode == VCX_WQE_MEMCPY) {
        vcx_request_decode(qp, request, has_psns ? limit_for(qp) : 0, NULL);
    }
    packets = has_psns ? request->end_psn - request->psn : 0;
    vcx_load_fields(s, &vmstate_request, request);
    request->end_psn = request->psn + packets;

    return vcx_require(s, packets || request->failure.syndrome ||
                       (request->opcode == VCX_WQE_MEMCPY ?
                        request->sgl.count : !request->message.traits),
                       "WQE 0x%x is malformed, and yet has not failed",
                       request->counter) ? g_steal_pointer(&request) : NULL;
}
