/*
 * vcx: the Ethernet engine, which serves the guest's network interface
 *
 * It has send queues (SQ), each attached to a transport interface send object
 * (TIS), and receive queues (RQ).
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/eth/eth.h"

void vcx_eth_init(VcxEth *eth, VcxFunction *fn)
{
    *eth = (VcxEth) {
        .fn = fn,
        .gathered = g_malloc(VCX_MAX_LSO_FRAME),
    };
    fn->eth = eth;
    fn->vport->receive_ethernet = vcx_eth_receive;
}

void vcx_eth_destroy(VcxEth *eth)
{
    g_free(eth->gathered);
}

void vcx_eth_queue_decode(VcxEthQueue *queue, const uint8_t *wq,
                          uint32_t user_index)
{
    queue->domain = (VcxDomain) { IFC_GET(wq, wq, pd), VCX_ANY_QPN };
    queue->user_index = user_index == VCX_NO_USER_INDEX ? 0 : user_index;
}

void vcx_eth_queue_save(VcxEthQueue *queue, VcxStream *s)
{
    vcx_save_number(s, queue->state);
    vcx_work_save(&queue->work, s);
}

void vcx_eth_queue_load(VcxEthQueue *queue, uint32_t cqn, VcxStream *s)
{
    queue->state = vcx_load_number(s, "a queue's state", VCX_ETH_RESET,
                                   VCX_ETH_ERROR);
    vcx_require(s, vcx_eth_state_exists(queue->state),
                "there is no state %u of a queue", queue->state);
    vcx_work_load(&queue->work, s);
    queue->cq = vcx_object_load_hold(&queue->obj, s, VCX_KIND_CQ, cqn);
}

void vcx_eth_require_posted(VcxStream *s, const VcxRing *ring, uint16_t posted,
                            uint16_t used)
{
    vcx_require_range(s, "the number of posted entries",
                      (uint16_t)(posted - used), 0, vcx_ring_size(ring));
}

static const VMStateDescription vmstate_tis = {
    .name = "vcx/tis",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, VcxTis),
        VMSTATE_END_OF_LIST()
    },
};

static void tis_load(VcxObject *obj, VcxStream *s)
{
    VcxTis *tis = container_of(obj, VcxTis, obj);

    vcx_object_load_hold(obj, s, VCX_KIND_TRANSPORT_DOMAIN,
                         IFC_GET(tisc, tis->context, transport_domain));
}

const VcxObjectClass vcx_tis_class = {
    .kind = VCX_KIND_TIS,
    .size = sizeof(VcxTis),
    .vmsd = &vmstate_tis,
    .load = tis_load,
};
