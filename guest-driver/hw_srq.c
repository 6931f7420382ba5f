// SPDX-License-Identifier: GPL-2.0
/* Firmware commands for shared receive queues. */
#include "hw_srq.h"
#include "vcx_dev.h"

int vcx_hw_srq_create(struct vcx_dev *dev, struct vcx_hw_srq *srq)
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
	srq->rmpn = MLX5_GET(create_rmp_out, out, rmpn);
	return err;
}

/* Only a QP makes the card read the ring, so it may go even after a refusal. */
void vcx_hw_srq_destroy(struct vcx_dev *dev, struct vcx_hw_srq *srq)
{
	u32 in[MLX5_ST_SZ_DW(destroy_rmp_in)] = {};

	MLX5_SET(destroy_rmp_in, in, opcode, MLX5_CMD_OP_DESTROY_RMP);
	MLX5_SET(destroy_rmp_in, in, rmpn, srq->rmpn);
	mlx5_cmd_exec_in(dev->mdev, destroy_rmp, in);
}

/* Asks for one event when fewer than @limit WQEs are left; 0 asks for none. */
int vcx_hw_srq_arm(struct vcx_dev *dev, struct vcx_hw_srq *srq, u16 limit)
{
	u32 in[MLX5_ST_SZ_DW(modify_rmp_in)] = {};

	MLX5_SET(modify_rmp_in, in, opcode, MLX5_CMD_OP_MODIFY_RMP);
	MLX5_SET(modify_rmp_in, in, rmpn, srq->rmpn);
	MLX5_SET(modify_rmp_in, in, rmp_state, MLX5_RMPC_STATE_RDY);
	MLX5_SET(modify_rmp_in, in, bitmask.lwm, 1);
	MLX5_SET(modify_rmp_in, in, ctx.state, MLX5_RMPC_STATE_RDY);
	MLX5_SET(modify_rmp_in, in, ctx.wq.lwm, limit);
	return mlx5_cmd_exec_in(dev->mdev, modify_rmp, in);
}

/* @out is a query_rmp_out. */
int vcx_hw_srq_query(struct vcx_dev *dev, struct vcx_hw_srq *srq, u32 *out)
{
	u32 in[MLX5_ST_SZ_DW(query_rmp_in)] = {};

	MLX5_SET(query_rmp_in, in, opcode, MLX5_CMD_OP_QUERY_RMP);
	MLX5_SET(query_rmp_in, in, rmpn, srq->rmpn);
	return mlx5_cmd_exec_inout(dev->mdev, query_rmp, in, out);
}
