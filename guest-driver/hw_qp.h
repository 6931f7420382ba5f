/* SPDX-License-Identifier: GPL-2.0 */
/* The hardware side of a queue pair (QP), shared by verbs QPs and the UMR queue. */
#ifndef VCX_HW_QP_H
#define VCX_HW_QP_H

#include <linux/mlx5/qp.h>

#include "hw_srq.h"

/**
 * struct vcx_hw_qp - a QP in the card; set @service and later fields before creation
 * @mem: the receive ring, and the send ring directly behind it
 * @qpn: the card's number, which for QP0 and QP1 is not the verbs number
 * @sq_head: 64-byte blocks (WQEBBs) posted to a kernel QP since its last reset
 * @last_ctrl: the control segment that the next doorbell announces
 * @is_kernel: the kernel posts to it, so it may use bus addresses and register memory
 * @service: MLX5_QP_ST_*
 * @block_loopback: the QP does not receive its own multicasts
 * @poses_as_qp1: its packets name QP1 as their source
 * @scatter_sends: MLX5_QPC_CS_REQ_*, how much of a result may come in its CQE
 * @scatter_receives: MLX5_QPC_CS_RES_*, the same for a message
 * @wants_ticks: its timestamps must come from the free-running clock
 * @counter_set: the counter set in which the card counts its events
 * @pdn: protection domain
 * @xrcdn: where a peer may name SRQs; for all but XRC targets, the placeholder
 * @send_cqn: CQ for the send queue
 * @recv_cqn: CQ for the receive queue
 * @srq: where receives come from, or NULL for the QP's own ring
 * @uar_index: the only UAR that may ring this QP
 * @user_index: returned in every CQE
 * @sq_depth: in WQEBBs, 0 or a power of two
 * @rq_depth: in WQEs, 0 or a power of two
 * @log_rq_stride: log2 bytes of a receive WQE
 */
struct vcx_hw_qp {
	struct vcx_queue_mem mem;
	u32 qpn;
	u32 sq_head;
	struct mlx5_wqe_ctrl_seg *last_ctrl;
	bool is_kernel;

	u8 service;
	bool block_loopback;
	bool poses_as_qp1;
	u8 scatter_sends;
	u8 scatter_receives;
	bool wants_ticks;
	u8 counter_set;
	u32 pdn;
	u32 xrcdn;
	u32 send_cqn;
	u32 recv_cqn;
	const struct vcx_hw_srq *srq;
	u32 uar_index;
	u32 user_index;
	u32 sq_depth;
	u32 rq_depth;
	u32 log_rq_stride;
};

/* All the transition commands share one layout. */
struct vcx_qp_transition {
	u32 in[MLX5_ST_SZ_DW(rst2init_qp_in)];
};

static inline void *vcx_transition_qpc(struct vcx_qp_transition *transition)
{
	return MLX5_ADDR_OF(rst2init_qp_in, transition->in, qpc);
}

/* QP0 and QP1, which carry management datagrams. */
static inline bool vcx_hw_qp_is_special(const struct vcx_hw_qp *qp)
{
	return qp->service == MLX5_QP_ST_QP0 || qp->service == MLX5_QP_ST_QP1;
}

static inline bool vcx_hw_qp_is_datagram(const struct vcx_hw_qp *qp)
{
	return qp->service == MLX5_QP_ST_UD || vcx_hw_qp_is_special(qp);
}

static inline size_t vcx_hw_qp_rq_size(const struct vcx_hw_qp *qp)
{
	return (size_t)qp->rq_depth << qp->log_rq_stride;
}

static inline size_t vcx_hw_qp_size(const struct vcx_hw_qp *qp)
{
	return vcx_hw_qp_rq_size(qp) + (size_t)qp->sq_depth * MLX5_SEND_WQE_BB;
}

void vcx_hw_qp_init(struct vcx_dev *dev, struct vcx_hw_qp *qp, u8 service, u32 pdn);
int vcx_hw_qp_alloc_rings(struct vcx_dev *dev, struct vcx_hw_qp *qp);
int vcx_hw_qp_create(struct vcx_dev *dev, struct vcx_hw_qp *qp);
int vcx_hw_qp_destroy(struct vcx_dev *dev, struct vcx_hw_qp *qp);
int vcx_hw_qp_advance(struct vcx_dev *dev, struct vcx_hw_qp *qp, u16 opcode,
		      u32 optional, struct vcx_qp_transition *transition);
int vcx_hw_qp_change_counter_set(struct vcx_dev *dev, struct vcx_hw_qp *qp);
int vcx_hw_qp_query(struct vcx_dev *dev, struct vcx_hw_qp *qp, u32 *out);
int vcx_hw_qp_to_error(struct vcx_dev *dev, struct vcx_hw_qp *qp);
int vcx_hw_qp_to_reset(struct vcx_dev *dev, struct vcx_hw_qp *qp);

/* For kernel QPs only; the owner serialises these and keeps the ring in bounds. */
void vcx_hw_qp_rewind(struct vcx_hw_qp *qp);
void vcx_hw_qp_push(struct vcx_hw_qp *qp, u8 opcode, const void *wqe, size_t size);
void vcx_hw_qp_ring(struct vcx_dev *dev, struct vcx_hw_qp *qp);

#endif
