// SPDX-License-Identifier: GPL-2.0
/* Firmware commands for shared receive queues and XRC domains. */
#include "hw_srq.h"
#include "vcx_dev.h"

static int vcx_create_rmp(struct vcx_dev *dev, struct vcx_hw_srq *srq)
{
	u32 out[MLX5_ST_SZ_DW(create_rmp_out)] = {};
	void *in, *wq;
	size_t size;
	int err;

	in = vcx_queue_mem_mailbox(&srq->mem, MLX5_ST_SZ_BYTES(create_rmp_in), &size);
	if (!in)
		return -ENOMEM;

	MLX5_SET(create_rmp_in, in, opcode, MLX5_CMD_OP_CREATE_RMP);
	MLX5_SET(create_rmp_in, in, ctx.state, MLX5_RMPC_STATE_RDY);
	wq = MLX5_ADDR_OF(create_rmp_in, in, ctx.wq);
	MLX5_SET(wq, wq, wq_type, MLX5_WQ_TYPE_LINKED_LIST);
	MLX5_SET(wq, wq, pd, srq->pdn);
	MLX5_SET(wq, wq, log_wq_sz, ilog2(srq->depth));
	MLX5_SET(wq, wq, log_wq_stride, srq->log_stride);
	MLX5_SET(wq, wq, log_wq_pg_sz, vcx_log_page_size(&srq->mem));
	MLX5_SET(wq, wq, page_offset, srq->mem.layout.offset_quanta);
	MLX5_SET64(wq, wq, dbr_addr, srq->mem.db_dma);

	err = mlx5_cmd_exec(dev->mdev, in, size, out, sizeof(out));
	kvfree(in);
	srq->srqn = MLX5_GET(create_rmp_out, out, rmpn);
	return err;
}

static int vcx_create_xrc_srq(struct vcx_dev *dev, struct vcx_hw_srq *srq)
{
	u32 out[MLX5_ST_SZ_DW(create_xrc_srq_out)] = {};
	void *in, *ctx;
	size_t size;
	int err;

	in = vcx_queue_mem_mailbox(&srq->mem, MLX5_ST_SZ_BYTES(create_xrc_srq_in), &size);
	if (!in)
		return -ENOMEM;

	MLX5_SET(create_xrc_srq_in, in, opcode, MLX5_CMD_OP_CREATE_XRC_SRQ);
	ctx = MLX5_ADDR_OF(create_xrc_srq_in, in, xrc_srq_context_entry);
	MLX5_SET(xrc_srqc, ctx, pd, srq->pdn);
	MLX5_SET(xrc_srqc, ctx, xrcd, srq->xrcdn);
	MLX5_SET(xrc_srqc, ctx, cqn, srq->cqn);
	MLX5_SET(xrc_srqc, ctx, user_index, srq->user_index);
	MLX5_SET(xrc_srqc, ctx, log_xrc_srq_size, ilog2(srq->depth));
	MLX5_SET(xrc_srqc, ctx, log_rq_stride, srq->log_stride - ilog2(MLX5_SEND_WQE_DS));
	MLX5_SET(xrc_srqc, ctx, log_page_size, vcx_log_page_size(&srq->mem));
	MLX5_SET(xrc_srqc, ctx, page_offset, srq->mem.layout.offset_quanta);
	*(__be64 *)MLX5_ADDR_OF(xrc_srqc, ctx, db_record_addr_h) = cpu_to_be64(srq->mem.db_dma);

	err = mlx5_cmd_exec(dev->mdev, in, size, out, sizeof(out));
	kvfree(in);
	srq->srqn = MLX5_GET(create_xrc_srq_out, out, xrc_srqn);
	return err;
}

int vcx_hw_srq_create(struct vcx_dev *dev, struct vcx_hw_srq *srq)
{
	return srq->is_xrc ? vcx_create_xrc_srq(dev, srq) : vcx_create_rmp(dev, srq);
}

static int vcx_destroy_rmp(struct vcx_dev *dev, struct vcx_hw_srq *srq)
{
	u32 in[MLX5_ST_SZ_DW(destroy_rmp_in)] = {};

	MLX5_SET(destroy_rmp_in, in, opcode, MLX5_CMD_OP_DESTROY_RMP);
	MLX5_SET(destroy_rmp_in, in, rmpn, srq->srqn);
	return mlx5_cmd_exec_in(dev->mdev, destroy_rmp, in);
}

static int vcx_destroy_xrc_srq(struct vcx_dev *dev, struct vcx_hw_srq *srq)
{
	u32 in[MLX5_ST_SZ_DW(destroy_xrc_srq_in)] = {};

	MLX5_SET(destroy_xrc_srq_in, in, opcode, MLX5_CMD_OP_DESTROY_XRC_SRQ);
	MLX5_SET(destroy_xrc_srq_in, in, xrc_srqn, srq->srqn);
	return mlx5_cmd_exec_in(dev->mdev, destroy_xrc_srq, in);
}

int vcx_hw_srq_destroy(struct vcx_dev *dev, struct vcx_hw_srq *srq)
{
	return srq->is_xrc ? vcx_destroy_xrc_srq(dev, srq) : vcx_destroy_rmp(dev, srq);
}

static int vcx_arm_rmp(struct vcx_dev *dev, struct vcx_hw_srq *srq, u16 limit)
{
	u32 in[MLX5_ST_SZ_DW(modify_rmp_in)] = {};

	MLX5_SET(modify_rmp_in, in, opcode, MLX5_CMD_OP_MODIFY_RMP);
	MLX5_SET(modify_rmp_in, in, rmpn, srq->srqn);
	MLX5_SET(modify_rmp_in, in, rmp_state, MLX5_RMPC_STATE_RDY);
	MLX5_SET(modify_rmp_in, in, bitmask.lwm, 1);
	MLX5_SET(modify_rmp_in, in, ctx.state, MLX5_RMPC_STATE_RDY);
	MLX5_SET(modify_rmp_in, in, ctx.wq.lwm, limit);
	return mlx5_cmd_exec_in(dev->mdev, modify_rmp, in);
}

static int vcx_arm_xrc_srq(struct vcx_dev *dev, struct vcx_hw_srq *srq, u16 limit)
{
	u32 in[MLX5_ST_SZ_DW(arm_xrc_srq_in)] = {};

	MLX5_SET(arm_xrc_srq_in, in, opcode, MLX5_CMD_OP_ARM_XRC_SRQ);
	MLX5_SET(arm_xrc_srq_in, in, op_mod, MLX5_ARM_XRC_SRQ_IN_OP_MOD_XRC_SRQ);
	MLX5_SET(arm_xrc_srq_in, in, xrc_srqn, srq->srqn);
	MLX5_SET(arm_xrc_srq_in, in, lwm, limit);
	return mlx5_cmd_exec_in(dev->mdev, arm_xrc_srq, in);
}

/* Asks for one event when fewer than @limit WQEs are left; 0 asks for none. */
int vcx_hw_srq_arm(struct vcx_dev *dev, struct vcx_hw_srq *srq, u16 limit)
{
	return srq->is_xrc ? vcx_arm_xrc_srq(dev, srq, limit) : vcx_arm_rmp(dev, srq, limit);
}

static int vcx_query_rmp(struct vcx_dev *dev, struct vcx_hw_srq *srq, struct vcx_srq_report *report)
{
	u32 in[MLX5_ST_SZ_DW(query_rmp_in)] = {};
	int err;

	MLX5_SET(query_rmp_in, in, opcode, MLX5_CMD_OP_QUERY_RMP);
	MLX5_SET(query_rmp_in, in, rmpn, srq->srqn);
	err = mlx5_cmd_exec_inout(dev->mdev, query_rmp, in, report->of_rmp);
	report->context = MLX5_ADDR_OF(query_rmp_out, report->of_rmp, rmp_context);
	report->size = MLX5_ST_SZ_BYTES(rmpc);
	report->limit = MLX5_GET(rmpc, report->context, wq.lwm);
	return err;
}

static int vcx_query_xrc_srq(struct vcx_dev *dev, struct vcx_hw_srq *srq,
			     struct vcx_srq_report *report)
{
	u32 in[MLX5_ST_SZ_DW(query_xrc_srq_in)] = {};
	int err;

	MLX5_SET(query_xrc_srq_in, in, opcode, MLX5_CMD_OP_QUERY_XRC_SRQ);
	MLX5_SET(query_xrc_srq_in, in, xrc_srqn, srq->srqn);
	err = mlx5_cmd_exec_inout(dev->mdev, query_xrc_srq, in, report->of_xrc);
	report->context = MLX5_ADDR_OF(query_xrc_srq_out, report->of_xrc, xrc_srq_context_entry);
	report->size = MLX5_ST_SZ_BYTES(xrc_srqc);
	report->limit = MLX5_GET(xrc_srqc, report->context, lwm);
	return err;
}

int vcx_hw_srq_query(struct vcx_dev *dev, struct vcx_hw_srq *srq, struct vcx_srq_report *report)
{
	memset(report, 0, sizeof(*report));
	return srq->is_xrc ? vcx_query_xrc_srq(dev, srq, report) : vcx_query_rmp(dev, srq, report);
}

int vcx_hw_xrcd_alloc(struct vcx_dev *dev, u32 *xrcdn)
{
	u32 out[MLX5_ST_SZ_DW(alloc_xrcd_out)] = {};
	u32 in[MLX5_ST_SZ_DW(alloc_xrcd_in)] = {};
	int err;

	MLX5_SET(alloc_xrcd_in, in, opcode, MLX5_CMD_OP_ALLOC_XRCD);
	err = mlx5_cmd_exec_inout(dev->mdev, alloc_xrcd, in, out);
	*xrcdn = MLX5_GET(alloc_xrcd_out, out, xrcd);
	return err;
}

void vcx_hw_xrcd_free(struct vcx_dev *dev, u32 xrcdn)
{
	u32 in[MLX5_ST_SZ_DW(dealloc_xrcd_in)] = {};

	MLX5_SET(dealloc_xrcd_in, in, opcode, MLX5_CMD_OP_DEALLOC_XRCD);
	MLX5_SET(dealloc_xrcd_in, in, xrcd, xrcdn);
	mlx5_cmd_exec_in(dev->mdev, dealloc_xrcd, in);
}
