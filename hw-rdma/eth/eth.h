/*
 * vcx: the Ethernet engine, which serves the guest's network interface
 *
 * It has send queues (SQ), each attached to a transport interface send object
 * (TIS), and receive queues (RQ).
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ETH_ETH_H
#define VCX_ETH_ETH_H

#include "hw/rdma/eth/pacing.h"
#include "hw/rdma/net/vport.h"
#include "hw/rdma/queue/cq.h"
#include "hw/rdma/queue/wq.h"

/* The longest frame that a WQE may describe, before segmentation. */
#define VCX_MAX_LSO_FRAME (BIT(VCX_LOG_MAX_LSO) + VCX_MAX_SEND_WQE)

struct VcxEth {
    VcxFunction *fn;
    uint8_t *gathered;          /* VCX_MAX_LSO_FRAME bytes */
};

typedef struct VcxTis {
    VcxObject obj;
    uint8_t context[IFC_SIZE(tisc)];
} VcxTis;

extern const VcxObjectClass vcx_tis_class;

/* SQs and RQs go through the same states. */
typedef enum VcxEthState {
    VCX_ETH_RESET = MLX5_SQC_STATE_RST,
    VCX_ETH_READY = MLX5_SQC_STATE_RDY,
    VCX_ETH_ERROR = MLX5_SQC_STATE_ERR,
} VcxEthState;

/* What an SQ and an RQ have in common. */
typedef struct VcxEthQueue {
    VcxObject obj;
    VcxEth *eth;
    VcxCq *cq;
    VcxEthState state;
    VcxDomain domain;
    uint32_t user_index;
    /* Sends what is posted, or flushes it in the error state. */
    VcxWork work;
} VcxEthQueue;

typedef struct VcxEthSq {
    VcxEthQueue queue;
    VcxSendQueue wq;
    VcxPacer pacer;
    bool has_tis;
    /* The last WQE, and whether it has gone without a completion. */
    uint16_t last_counter;
    uint8_t last_opcode;
    bool last_is_unsignaled;
    uint8_t context[IFC_SIZE(sqc)];
} VcxEthSq;

typedef struct VcxEthRq {
    VcxEthQueue queue;
    VcxRecvQueue wq;
    uint8_t context[IFC_SIZE(rqc)];
} VcxEthRq;

void vcx_eth_init(VcxEth *eth, VcxFunction *fn);
void vcx_eth_destroy(VcxEth *eth);

static inline bool vcx_eth_state_exists(unsigned state)
{
    return state == VCX_ETH_RESET || state == VCX_ETH_READY ||
           state == VCX_ETH_ERROR;
}

/* @wq is the part of its context that SQs and RQs have in common. */
void vcx_eth_queue_decode(VcxEthQueue *queue, const uint8_t *wq,
                          uint32_t user_index);
void vcx_eth_queue_save(VcxEthQueue *queue, VcxStream *s);
void vcx_eth_queue_load(VcxEthQueue *queue, uint32_t cqn, VcxStream *s);

/* Fails the load if more is posted than @ring holds. */
void vcx_eth_require_posted(VcxStream *s, const VcxRing *ring, uint16_t posted,
                            uint16_t used);

extern const VcxObjectClass vcx_eth_sq_class;
/* Decodes the context, except for the ring and the objects that it names. */
void vcx_eth_sq_decode(VcxEthSq *sq);
void vcx_eth_sq_set_state(VcxEthSq *sq, VcxEthState state);
void vcx_eth_sq_doorbell(VcxEthSq *sq);

/* Completes the last WQE that was posted, if it has been sent unsignaled. */
void vcx_eth_sq_signal_last(VcxEthSq *sq);

extern const VcxObjectClass vcx_eth_rq_class;
void vcx_eth_rq_decode(VcxEthRq *rq);
void vcx_eth_rq_set_state(VcxEthRq *rq, VcxEthState state);

/* The frame is at least ETH_HLEN and at most VCX_MAX_FRAME bytes long. */
void vcx_eth_receive(const VcxFrame *arrival);

#endif
