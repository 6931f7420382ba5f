// SPDX-License-Identifier: GPL-2.0
/* Firmware commands and send ring handling for queue pairs. */
#include <linux/bitfield.h>

#include "hw_qp.h"
#include "placeholder.h"
#include "vcx_dev.h"

/* Ask for an acknowledgment at least every 256 packets. */
#define VCX_LOG_ACK_REQUEST_INTERVAL	8
#define VCX_LOG_UD_MESSAGE_SIZE		12
#define VCX_LOG_MAD_SIZE		8

/* Sets the defaults that most QPs keep. @qp has no rings yet. */
void vcx_hw_qp_init(struct vcx_dev *dev, struct vcx_hw_qp *qp, u8 service, u32 pdn)
{
	qp->service = service;
	qp->pdn = pdn;
	qp->xrcdn = dev->placeholders->xrcdn;
	qp->counter_set = dev->counter_set;
	qp->user_index = VCX_NO_USER_INDEX;
	qp->mem.layout.page_shift = MLX5_ADAPTER_PAGE_SHIFT;
}

/* Allocates the rings and sets the UAR of a kernel QP. The caller has set their sizes. */
int vcx_hw_qp_alloc_rings(struct vcx_dev *dev, struct vcx_hw_qp *qp)
{
	qp->is_kernel = true;
	qp->uar_index = dev->bfreg.index;
	return vcx_queue_mem_alloc(dev, &qp->mem, vcx_hw_qp_size(qp));
}

/* Sets the fields that CREATE_QP and every transition have in common. */
static void vcx_set_identity(const struct vcx_hw_qp *qp, void *qpc)
{
	MLX5_SET(qpc, qpc, st, qp->service);
	MLX5_SET(qpc, qpc, pm_state, MLX5_QP_PM_MIGRATED);
	MLX5_SET(qpc, qpc, pd, qp->pdn);
	MLX5_SET(qpc, qpc, cqn_snd, qp->send_cqn);
	MLX5_SET(qpc, qpc, cqn_rcv, qp->recv_cqn);
	MLX5_SET(qpc, qpc, deth_sqpn, qp->poses_as_qp1);
}

static void vcx_set_rings(const struct vcx_hw_qp *qp, void *qpc)
{
	if (qp->sq_depth)
		MLX5_SET(qpc, qpc, log_sq_size, ilog2(qp->sq_depth));
	else
		MLX5_SET(qpc, qpc, no_sq, 1);

	if (qp->rq_depth) {
		MLX5_SET(qpc, qpc, log_rq_size, ilog2(qp->rq_depth));
		MLX5_SET(qpc, qpc, log_rq_stride,
			 qp->log_rq_stride - ilog2(MLX5_SEND_WQE_DS));
	} else {
		MLX5_SET(qpc, qpc, rq_type, qp->srq ? MLX5_SRQ_RQ : MLX5_ZERO_LEN_RQ);
	}

	MLX5_SET(qpc, qpc, log_page_size, vcx_log_page_size(&qp->mem));
	MLX5_SET(qpc, qpc, page_offset, qp->mem.layout.offset_quanta);
	MLX5_SET64(qpc, qpc, dbr_addr, qp->mem.db_dma);
}

int vcx_hw_qp_create(struct vcx_dev *dev, struct vcx_hw_qp *qp)
{
	u32 out[MLX5_ST_SZ_DW(create_qp_out)] = {};
	void *in, *qpc;
	size_t size;
	int err;

	in = vcx_queue_mem_mailbox(&qp->mem, MLX5_ST_SZ_BYTES(create_qp_in), &size);
	if (!in)
		return -ENOMEM;

	MLX5_SET(create_qp_in, in, opcode, MLX5_CMD_OP_CREATE_QP);
	qpc = MLX5_ADDR_OF(create_qp_in, in, qpc);
	vcx_set_identity(qp, qpc);
	vcx_set_rings(qp, qpc);
	MLX5_SET(qpc, qpc, uar_page, qp->uar_index);
	MLX5_SET(qpc, qpc, ts_format, qp->wants_ticks ? MLX5_TIMESTAMP_FORMAT_FREE_RUNNING :
							mlx5_get_qp_default_ts(dev->mdev));
	MLX5_SET(qpc, qpc, latency_sensitive, qp->service == MLX5_QP_ST_REG_UMR &&
		 !VCX_CAP_GEN(dev->mdev, qp_latency_sensitive_disable));
	MLX5_SET(qpc, qpc, block_lb_mc, qp->block_loopback);
	MLX5_SET(qpc, qpc, cs_req, qp->scatter_sends);
	MLX5_SET(qpc, qpc, cs_res, qp->scatter_receives);
	MLX5_SET(qpc, qpc, xrcd, qp->xrcdn);
	MLX5_SET(qpc, qpc, srqn_rmpn_xrqn, (qp->srq ?: &dev->placeholders->srq)->srqn);
	if (MLX5_CAP_GEN(dev->mdev, cqe_version))
		MLX5_SET(qpc, qpc, user_index, qp->user_index);
	if (qp->is_kernel) {
		MLX5_SET(qpc, qpc, fre, 1);
		MLX5_SET(qpc, qpc, rlky, 1);
	}

	err = mlx5_cmd_exec(dev->mdev, in, size, out, sizeof(out));
	kvfree(in);
	qp->qpn = MLX5_GET(create_qp_out, out, qpn);
	return err;
}

int vcx_hw_qp_destroy(struct vcx_dev *dev, struct vcx_hw_qp *qp)
{
	u32 in[MLX5_ST_SZ_DW(destroy_qp_in)] = {};

	MLX5_SET(destroy_qp_in, in, opcode, MLX5_CMD_OP_DESTROY_QP);
	MLX5_SET(destroy_qp_in, in, qpn, qp->qpn);
	return mlx5_cmd_exec_in(dev->mdev, destroy_qp, in);
}

/* Only a connected QP has a path MTU for its owner to choose. */
static void vcx_set_fixed_mtu(const struct vcx_hw_qp *qp, void *qpc)
{
	switch (qp->service) {
	case MLX5_QP_ST_QP0:
	case MLX5_QP_ST_QP1:
		MLX5_SET(qpc, qpc, mtu, IB_MTU_256);
		MLX5_SET(qpc, qpc, log_msg_max, VCX_LOG_MAD_SIZE);
		break;
	case MLX5_QP_ST_UD:
	case MLX5_QP_ST_REG_UMR:
		MLX5_SET(qpc, qpc, mtu, IB_MTU_4096);
		MLX5_SET(qpc, qpc, log_msg_max, VCX_LOG_UD_MESSAGE_SIZE);
		break;
	}
}

/**
 * vcx_hw_qp_advance - make a transition that carries a context
 * @dev: the device
 * @qp: the QP
 * @opcode: the transition's command
 * @optional: MLX5_QP_OPTPAR_* of the optional fields that are set
 * @transition: the caller's attributes; the fixed ones are added here
 *
 * Return: 0 or a negative errno.
 */
int vcx_hw_qp_advance(struct vcx_dev *dev, struct vcx_hw_qp *qp, u16 opcode,
		      u32 optional, struct vcx_qp_transition *transition)
{
	void *qpc = vcx_transition_qpc(transition);

	MLX5_SET(rst2init_qp_in, transition->in, opcode, opcode);
	MLX5_SET(rst2init_qp_in, transition->in, qpn, qp->qpn);
	MLX5_SET(rst2init_qp_in, transition->in, opt_param_mask, optional);

	vcx_set_identity(qp, qpc);
	vcx_set_fixed_mtu(qp, qpc);
	if (opcode == MLX5_CMD_OP_RST2INIT_QP || vcx_hw_qp_is_special(qp))
		MLX5_SET(qpc, qpc, primary_address_path.vhca_port_num, VCX_PORT);
	MLX5_SET(qpc, qpc, log_ack_req_freq, VCX_LOG_ACK_REQUEST_INTERVAL);
	if (opcode == MLX5_CMD_OP_RST2INIT_QP) {
		MLX5_SET(qpc, qpc, counter_set_id, qp->counter_set);
		MLX5_SET(qpc, qpc, rlky, qp->is_kernel);
		if (qp->rq_depth)
			MLX5_SET64(qpc, qpc, dbr_addr, qp->mem.db_dma);
	}
	return mlx5_cmd_exec_in(dev->mdev, rst2init_qp, transition->in);
}

/* For a QP in RTS, whose @counter_set has been changed. */
int vcx_hw_qp_change_counter_set(struct vcx_dev *dev, struct vcx_hw_qp *qp)
{
	u32 in[MLX5_ST_SZ_DW(rts2rts_qp_in)] = {};

	MLX5_SET(rts2rts_qp_in, in, opcode, MLX5_CMD_OP_RTS2RTS_QP);
	MLX5_SET(rts2rts_qp_in, in, qpn, qp->qpn);
	MLX5_SET(rts2rts_qp_in, in, opt_param_mask, MLX5_QP_OPTPAR_COUNTER_SET_ID);
	MLX5_SET(rts2rts_qp_in, in, qpc.counter_set_id, qp->counter_set);
	return mlx5_cmd_exec_in(dev->mdev, rts2rts_qp, in);
}

/* @out is a query_qp_out. */
int vcx_hw_qp_query(struct vcx_dev *dev, struct vcx_hw_qp *qp, u32 *out)
{
	u32 in[MLX5_ST_SZ_DW(query_qp_in)] = {};

	MLX5_SET(query_qp_in, in, opcode, MLX5_CMD_OP_QUERY_QP);
	MLX5_SET(query_qp_in, in, qpn, qp->qpn);
	return mlx5_cmd_exec_inout(dev->mdev, query_qp, in, out);
}

int vcx_hw_qp_to_error(struct vcx_dev *dev, struct vcx_hw_qp *qp)
{
	u32 in[MLX5_ST_SZ_DW(qp_2err_in)] = {};

	MLX5_SET(qp_2err_in, in, opcode, MLX5_CMD_OP_2ERR_QP);
	MLX5_SET(qp_2err_in, in, qpn, qp->qpn);
	return mlx5_cmd_exec_in(dev->mdev, qp_2err, in);
}

/* From here on the QP does no DMA and writes no CQE. */
int vcx_hw_qp_to_reset(struct vcx_dev *dev, struct vcx_hw_qp *qp)
{
	u32 in[MLX5_ST_SZ_DW(qp_2rst_in)] = {};

	MLX5_SET(qp_2rst_in, in, opcode, MLX5_CMD_OP_2RST_QP);
	MLX5_SET(qp_2rst_in, in, qpn, qp->qpn);
	return mlx5_cmd_exec_in(dev->mdev, qp_2rst, in);
}

/* A reset has zeroed the card's counters; ours must follow. */
void vcx_hw_qp_rewind(struct vcx_hw_qp *qp)
{
	qp->sq_head = 0;
	qp->last_ctrl = NULL;
	qp->mem.db.db[MLX5_RCV_DBR] = 0;
	qp->mem.db.db[MLX5_SND_DBR] = 0;
}

static void *vcx_wqebb_at(const struct vcx_hw_qp *qp, u32 index)
{
	size_t slot = index & (qp->sq_depth - 1);

	return vcx_queue_mem_at(&qp->mem,
				vcx_hw_qp_rq_size(qp) + slot * MLX5_SEND_WQE_BB);
}

/*
 * Copies a WQE into the ring and addresses its control segment. Building it
 * elsewhere first keeps fragment edges and the wrap out of every builder.
 */
void vcx_hw_qp_push(struct vcx_hw_qp *qp, u8 opcode, const void *wqe, size_t size)
{
	struct mlx5_wqe_ctrl_seg *ctrl = vcx_wqebb_at(qp, qp->sq_head);
	u32 index = FIELD_PREP(MLX5_WQE_CTRL_WQE_INDEX_MASK, (u16)qp->sq_head);
	size_t done;

	for (done = 0; done < size; done += MLX5_SEND_WQE_BB)
		memcpy(vcx_wqebb_at(qp, qp->sq_head++), wqe + done,
		       min_t(size_t, size - done, MLX5_SEND_WQE_BB));

	ctrl->opmod_idx_opcode = cpu_to_be32(index | opcode);
	ctrl->qpn_ds = cpu_to_be32(qp->qpn << MLX5_WQE_CTRL_QPN_SHIFT |
				   size / MLX5_SEND_WQE_DS);
	qp->last_ctrl = ctrl;
}

/* Announces what has been pushed since the last call, if anything. */
void vcx_hw_qp_ring(struct vcx_dev *dev, struct vcx_hw_qp *qp)
{
	if (!qp->last_ctrl)
		return;

	/* The card may follow the record at any time: WQEs first. */
	dma_wmb();
	WRITE_ONCE(qp->mem.db.db[MLX5_SND_DBR], cpu_to_be32((u16)qp->sq_head));

	/* The doorbell makes it read the record. */
	wmb();
	mlx5_write64((__be32 *)qp->last_ctrl, dev->bfreg.map);
	qp->last_ctrl = NULL;
}
