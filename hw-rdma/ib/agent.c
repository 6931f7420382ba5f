/*
 * InfiniBand: what the management agents have in common
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/guest-random.h"
#include "hw/rdma/ib/agent.h"
#include "hw/rdma/trace.h"

static IbStatus dispatch(IbNode *node, const IbMad *in, uint8_t *out)
{
    if (in->base_version != IB_MAD_VERSION) {
        return IB_STATUS_BAD_VERSION;
    }
    if (in->class != IB_CLASS_LID_ROUTED && in->class != IB_CLASS_DIRECTED &&
        in->class != IB_CLASS_PERFORMANCE) {
        return IB_STATUS_BAD_ATTRIBUTE;
    }
    if (in->class_version != IB_MAD_VERSION) {
        return IB_STATUS_BAD_VERSION;
    }
    if (!ib_mad_is_request(in)) {
        return IB_STATUS_BAD_METHOD;
    }
    return in->class == IB_CLASS_PERFORMANCE ?
           ib_performance_agent(node, in, out) : ib_subnet_agent(node, in, out);
}

void ib_agent_answer(IbNode *node, IbMad *mad)
{
    uint8_t out[IB_MAD_SIZE - offsetof(IbMad, data)] = { };
    IbStatus status = dispatch(node, mad, out);
    bool is_directed = mad->class == IB_CLASS_DIRECTED;

    trace_ib_agent_answer(mad->class, mad->method, be16_to_cpu(mad->attribute),
                          be32_to_cpu(mad->modifier), status);
    mad->method = IB_METHOD_GET_RESPONSE;
    mad->status = cpu_to_be16(status | (is_directed ? IB_STATUS_RETURNING : 0));
    /* The other classes have data where a directed route has its paths. */
    memcpy((uint8_t *)mad + offsetof(IbMad, data), out,
           is_directed ? IB_SMP_DATA_SIZE : sizeof(out));
}

IbRoute ib_agent_trap(const IbPort *port, const uint8_t *notice,
                      IbMadFrame *frame)
{
    IbRoute route = {
        .target = IB_PORT_GET(port, sm_lid),
        .source = IB_PORT_GET(port, lid),
        .level = IB_PORT_GET(port, sm_level),
        .is_smp = true,
    };
    uint32_t transaction;

    qemu_guest_getrandom_nofail(&transaction, sizeof(transaction));
    frame->mad = (IbMad) {
        .base_version = IB_MAD_VERSION,
        .class = IB_CLASS_LID_ROUTED,
        .class_version = IB_MAD_VERSION,
        .method = IB_METHOD_TRAP,
        .transaction = cpu_to_be64(transaction),
        .attribute = cpu_to_be16(IB_ATTR_NOTICE),
        .management_key = cpu_to_be64(IB_PORT_GET(port, management_key)),
    };
    memcpy(frame->mad.data, notice, IFC_SIZE(ib_notice));
    IFC_SET(ib_notice, frame->mad.data, is_generic, true);
    IFC_SET(ib_notice, frame->mad.data, issuer_lid, route.source);
    ib_frame_wrap_mad(frame, &route, IB_SMI_QPN, ROCE_DEFAULT_PKEY);
    return route;
}
