// SPDX-License-Identifier: GPL-2.0
/* Posting work requests for kernel consumers. User space writes its rings by itself. */
#include "umr_wqe.h"
#include "verbs.h"

#define VCX_RC		BIT(MLX5_QP_ST_RC)
#define VCX_CONNECTED	(VCX_RC | BIT(MLX5_QP_ST_UC))
#define VCX_DATAGRAM	(BIT(MLX5_QP_ST_UD) | BIT(MLX5_QP_ST_QP0) | BIT(MLX5_QP_ST_QP1))
#define VCX_ANY		(VCX_CONNECTED | VCX_DATAGRAM)

/* In mlx5_av.dqp_dct: the vector has its long form, with a route. */
#define VCX_AV_EXTENDED	BIT(31)

/* What an operation has between the control segment and its data. */
enum vcx_operands {
	VCX_NO_OPERANDS,
	VCX_REMOTE_ADDRESS,
	VCX_ATOMIC_OPERANDS,
};

static const struct vcx_operation {
	u8 opcode;
	u16 transports;
	enum ib_wc_opcode completion;
	enum vcx_operands operands;
} vcx_operations[] = {
	[IB_WR_SEND] = { MLX5_OPCODE_SEND, VCX_ANY, IB_WC_SEND },
	[IB_WR_SEND_WITH_IMM] = { MLX5_OPCODE_SEND_IMM, VCX_ANY, IB_WC_SEND },
	[IB_WR_SEND_WITH_INV] = { MLX5_OPCODE_SEND_INVAL, VCX_RC, IB_WC_SEND },
	[IB_WR_RDMA_WRITE] = {
		MLX5_OPCODE_RDMA_WRITE, VCX_CONNECTED, IB_WC_RDMA_WRITE, VCX_REMOTE_ADDRESS
	},
	[IB_WR_RDMA_WRITE_WITH_IMM] = {
		MLX5_OPCODE_RDMA_WRITE_IMM, VCX_CONNECTED, IB_WC_RDMA_WRITE, VCX_REMOTE_ADDRESS
	},
	[IB_WR_RDMA_READ] = {
		MLX5_OPCODE_RDMA_READ, VCX_RC, IB_WC_RDMA_READ, VCX_REMOTE_ADDRESS
	},
	[IB_WR_ATOMIC_CMP_AND_SWP] = {
		MLX5_OPCODE_ATOMIC_CS, VCX_RC, IB_WC_COMP_SWAP, VCX_ATOMIC_OPERANDS
	},
	[IB_WR_ATOMIC_FETCH_AND_ADD] = {
		MLX5_OPCODE_ATOMIC_FA, VCX_RC, IB_WC_FETCH_ADD, VCX_ATOMIC_OPERANDS
	},
	[IB_WR_LOCAL_INV] = { MLX5_OPCODE_UMR, VCX_RC, IB_WC_LOCAL_INV },
	[IB_WR_REG_MR] = { MLX5_OPCODE_UMR, VCX_RC, IB_WC_REG_MR },
};

/* A send WQE under construction. The QP's capacities keep it within bounds. */
struct vcx_wqe {
	size_t size;
	union {
		u8 bytes[VCX_MAX_SEND_WQE];
		struct vcx_umr_wqe umr;
	};
};

static void *vcx_add_segment(struct vcx_wqe *wqe, size_t size)
{
	void *segment = wqe->bytes + wqe->size;

	size = ALIGN(size, MLX5_SEND_WQE_DS);
	wqe->size += size;
	return memset(segment, 0, size);
}

/* The card's capabilities say which fence a registration needs. */
static u8 vcx_registration_fence(struct vcx_dev *dev)
{
	switch (MLX5_CAP_GEN(dev->mdev, umr_fence)) {
	case MLX5_CAP_UMR_FENCE_NONE:
		return MLX5_FENCE_MODE_NONE;
	case MLX5_CAP_UMR_FENCE_SMALL:
		return MLX5_FENCE_MODE_INITIATOR_SMALL;
	default:
		return MLX5_FENCE_MODE_STRONG_ORDERING;
	}
}

static u8 vcx_fence(const struct vcx_qp *qp, const struct ib_send_wr *wr)
{
	u8 fence = qp->follows_umr ? MLX5_FENCE_MODE_INITIATOR_SMALL : MLX5_FENCE_MODE_NONE;

	if (wr->opcode == IB_WR_REG_MR)
		fence = vcx_registration_fence(to_vcx_dev(qp->ibqp.device)) ?: fence;
	if (!(wr->send_flags & IB_SEND_FENCE) || fence == MLX5_FENCE_MODE_STRONG_ORDERING)
		return fence;
	return fence ? MLX5_FENCE_MODE_SMALL_AND_FENCE : MLX5_FENCE_MODE_FENCE;
}

static u8 vcx_control_flags(const struct vcx_qp *qp, const struct ib_send_wr *wr)
{
	u8 flags = vcx_fence(qp, wr);

	if (qp->signal_all || wr->send_flags & IB_SEND_SIGNALED)
		flags |= MLX5_WQE_CTRL_CQ_UPDATE;
	if (wr->send_flags & IB_SEND_SOLICITED)
		flags |= MLX5_WQE_CTRL_SOLICITED;
	return flags;
}

static void vcx_add_control(struct vcx_wqe *wqe, const struct ib_send_wr *wr, u8 flags)
{
	struct mlx5_wqe_ctrl_seg *ctrl = vcx_add_segment(wqe, sizeof(*ctrl));

	ctrl->fm_ce_se = flags;
	if (wr->opcode == IB_WR_SEND_WITH_IMM || wr->opcode == IB_WR_RDMA_WRITE_WITH_IMM)
		ctrl->imm = wr->ex.imm_data;
	else if (wr->opcode == IB_WR_SEND_WITH_INV)
		ctrl->imm = cpu_to_be32(wr->ex.invalidate_rkey);
}

static void vcx_add_destination(struct vcx_wqe *wqe, const struct ib_ud_wr *wr)
{
	struct mlx5_av *av = vcx_add_segment(wqe, sizeof(*av));

	*av = to_vcx_ah(wr->ah)->av;
	av->key.qkey.qkey = cpu_to_be32(wr->remote_qkey);
	av->dqp_dct = cpu_to_be32(VCX_AV_EXTENDED | wr->remote_qpn);
}

static void vcx_add_remote_address(struct vcx_wqe *wqe, u64 address, u32 rkey)
{
	struct mlx5_wqe_raddr_seg *remote = vcx_add_segment(wqe, sizeof(*remote));

	remote->raddr = cpu_to_be64(address);
	remote->rkey = cpu_to_be32(rkey);
}

static void vcx_add_atomic(struct vcx_wqe *wqe, const struct ib_atomic_wr *wr)
{
	struct mlx5_wqe_atomic_seg *atomic;

	vcx_add_remote_address(wqe, wr->remote_addr, wr->rkey);
	atomic = vcx_add_segment(wqe, sizeof(*atomic));
	if (wr->wr.opcode == IB_WR_ATOMIC_CMP_AND_SWP) {
		atomic->compare = cpu_to_be64(wr->compare_add);
		atomic->swap_add = cpu_to_be64(wr->swap);
	} else {
		atomic->swap_add = cpu_to_be64(wr->compare_add);
	}
}

/* Skips empty elements, whose length the card would read as 2 GiB. */
static int vcx_write_sges(struct mlx5_wqe_data_seg *segments, const struct ib_sge *sges,
			  int count)
{
	int i, used = 0;

	for (i = 0; i < count; i++) {
		if (!sges[i].length)
			continue;
		segments[used++] = (struct mlx5_wqe_data_seg) {
			.byte_count = cpu_to_be32(sges[i].length),
			.lkey = cpu_to_be32(sges[i].lkey),
			.addr = cpu_to_be64(sges[i].addr),
		};
	}
	return used;
}

void vcx_write_scatter_list(struct vcx_dev *dev, struct mlx5_wqe_data_seg *segments,
			    u32 capacity, const struct ib_recv_wr *wr)
{
	int used = vcx_write_sges(segments, wr->sg_list, wr->num_sge);

	if (used < capacity)
		segments[used] = (struct mlx5_wqe_data_seg) { .lkey = dev->end_of_list_key };
}

static int vcx_add_inline_data(const struct vcx_qp *qp, struct vcx_wqe *wqe,
			       const struct ib_send_wr *wr)
{
	struct mlx5_wqe_inline_seg *segment;
	u64 length = 0;
	void *data;
	int i, err;

	for (i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	err = vcx_check_range(qp->ibqp.device, "the length of inline data", length, 0,
			      qp->cap.max_inline_data);
	if (err || !length)
		return err;

	segment = vcx_add_segment(wqe, sizeof(*segment) + length);
	segment->byte_count = cpu_to_be32(MLX5_INLINE_SEG | length);
	for (data = segment->data, i = 0; i < wr->num_sge; data += wr->sg_list[i++].length)
		memcpy(data, (void *)(uintptr_t)wr->sg_list[i].addr, wr->sg_list[i].length);
	return 0;
}

static int vcx_build_send(const struct vcx_qp *qp, const struct ib_send_wr *wr,
			  const struct vcx_operation *operation, struct vcx_wqe *wqe)
{
	bool is_inline = wr->send_flags & IB_SEND_INLINE;
	struct ib_device *ibdev = qp->ibqp.device;
	struct mlx5_wqe_data_seg *data;
	int err;

	err = vcx_check_range(ibdev, "num_sge", (u32)wr->num_sge, 0, qp->cap.max_send_sge) ?:
	      vcx_require(ibdev, !is_inline || wr->opcode != IB_WR_RDMA_READ,
			  "a read cannot be inline") ?:
	      vcx_require(ibdev, operation->operands != VCX_ATOMIC_OPERANDS ||
			  (!is_inline && wr->num_sge == 1), "an atomic needs one SGE, not inline");
	if (err)
		return err;

	wqe->size = 0;
	vcx_add_control(wqe, wr, vcx_control_flags(qp, wr));
	if (vcx_hw_qp_is_datagram(&qp->hw))
		vcx_add_destination(wqe, ud_wr(wr));
	else if (operation->operands == VCX_REMOTE_ADDRESS)
		vcx_add_remote_address(wqe, rdma_wr(wr)->remote_addr, rdma_wr(wr)->rkey);
	else if (operation->operands == VCX_ATOMIC_OPERANDS)
		vcx_add_atomic(wqe, atomic_wr(wr));

	if (is_inline)
		return vcx_add_inline_data(qp, wqe, wr);

	data = (void *)wqe->bytes + wqe->size;
	wqe->size += vcx_write_sges(data, wr->sg_list, wr->num_sge) * sizeof(*data);
	return 0;
}

static int vcx_build_umr(const struct vcx_qp *qp, const struct ib_send_wr *wr, struct vcx_wqe *wqe)
{
	if (wr->opcode == IB_WR_LOCAL_INV) {
		vcx_umr_build_invalidate(&wqe->umr, wr->ex.invalidate_rkey);
	} else {
		int err = vcx_build_fast_reg(&wqe->umr, &qp->ibqp, reg_wr(wr));

		if (err)
			return err;
	}

	wqe->umr.ctrl.fm_ce_se = vcx_control_flags(qp, wr);
	wqe->size = vcx_umr_wqe_size(&wqe->umr);
	return 0;
}

static u32 vcx_queue_used(const struct vcx_work_queue *queue)
{
	/* Pairs with polling, which is done with the slots below the tail. */
	return queue->head - smp_load_acquire(&queue->tail);
}

static int vcx_push_send(struct vcx_qp *qp, const struct ib_send_wr *wr)
{
	struct ib_device *ibdev = qp->ibqp.device;
	const struct vcx_operation *operation;
	struct vcx_send_record *record;
	struct vcx_wqe wqe;
	bool is_umr;
	int err;

	if (wr->opcode >= ARRAY_SIZE(vcx_operations) || !vcx_operations[wr->opcode].transports)
		return vcx_refuse(ibdev, -EOPNOTSUPP, "opcode %u is not supported", wr->opcode);

	operation = &vcx_operations[wr->opcode];
	if (!(operation->transports & BIT(qp->hw.service)))
		return vcx_refuse(ibdev, -EINVAL, "a QP of this type has no opcode %u", wr->opcode);

	is_umr = operation->opcode == MLX5_OPCODE_UMR;
	err = is_umr ? vcx_build_umr(qp, wr, &wqe) : vcx_build_send(qp, wr, operation, &wqe);
	if (err)
		return err;
	if (vcx_queue_used(&qp->sq) + DIV_ROUND_UP(wqe.size, MLX5_SEND_WQE_BB) > qp->hw.sq_depth)
		return vcx_refuse(ibdev, -ENOMEM, "the send queue of QP %#x is full", qp->ibqp.qp_num);

	record = &qp->sends[qp->sq.head & (qp->hw.sq_depth - 1)];
	vcx_hw_qp_push(&qp->hw, operation->opcode, wqe.bytes, wqe.size);
	qp->follows_umr = is_umr;
	record->wr_id = wr->wr_id;
	record->opcode = operation->completion;
	record->end = qp->hw.sq_head;

	/* Pairs with the flush on a dead card, which reads the record. */
	smp_store_release(&qp->sq.head, record->end);
	return 0;
}

/* Posts the requests from *@wr up to @end. After an error, *@wr is the one that failed. */
static int vcx_post_sends(struct vcx_qp *qp, const struct ib_send_wr **wr,
			  const struct ib_send_wr *end)
{
	struct vcx_dev *dev = to_vcx_dev(qp->ibqp.device);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&qp->sq.lock, flags);
	for (; *wr != end; *wr = (*wr)->next) {
		err = vcx_push_send(qp, *wr);
		if (err)
			break;
	}
	vcx_hw_qp_ring(dev, &qp->hw);
	spin_unlock_irqrestore(&qp->sq.lock, flags);

	vcx_flush_if_dead(dev);
	return err;
}

static int vcx_post_by_proxy(struct vcx_dev *dev, const struct ib_send_wr **wr)
{
	int err = 0;

	while (*wr && !err) {
		struct vcx_qp *proxy = vcx_gsi_proxy(dev, *wr);

		err = vcx_require(&dev->ibdev, proxy, "the port has no P_Key at index %u",
				  ud_wr(*wr)->pkey_index) ?:
		      vcx_post_sends(proxy, wr, (*wr)->next);
	}
	return err;
}

int vcx_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		  const struct ib_send_wr **bad_wr)
{
	struct vcx_dev *dev = to_vcx_dev(ibqp->device);
	struct vcx_qp *qp = to_vcx_qp(ibqp);
	int err;

	if (ibqp->qp_type == IB_QPT_SMI && !dev->ib.takes_smps)
		err = vcx_refuse(&dev->ibdev, -EPERM, "this function may not manage the subnet");
	else if (vcx_has_proxies(qp))
		err = vcx_post_by_proxy(dev, &wr);
	else
		err = vcx_post_sends(qp, &wr, NULL);

	if (err)
		*bad_wr = wr;
	return err;
}

static int vcx_push_recv(struct vcx_qp *qp, const struct ib_recv_wr *wr)
{
	u32 slot = qp->rq.head & (qp->hw.rq_depth - 1);
	struct ib_device *ibdev = qp->ibqp.device;
	struct mlx5_wqe_data_seg *segments;
	int err;

	err = vcx_require(ibdev, !qp->ibqp.srq, "the QP takes its receives from an SRQ") ?:
	      vcx_check_range(ibdev, "num_sge", (u32)wr->num_sge, 0, qp->cap.max_recv_sge);
	if (err)
		return err;
	if (vcx_queue_used(&qp->rq) >= qp->hw.rq_depth)
		return vcx_refuse(ibdev, -ENOMEM, "the receive queue of QP %#x is full",
				  qp->ibqp.qp_num);

	segments = vcx_queue_mem_at(&qp->hw.mem, (size_t)slot << qp->hw.log_rq_stride);
	vcx_write_scatter_list(to_vcx_dev(ibdev), segments, qp->cap.max_recv_sge, wr);
	qp->recv_ids[slot] = wr->wr_id;

	/* Pairs with the flush on a dead card, which reads the id. */
	smp_store_release(&qp->rq.head, qp->rq.head + 1);
	return 0;
}

int vcx_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		  const struct ib_recv_wr **bad_wr)
{
	struct vcx_qp *qp = to_vcx_qp(ibqp);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&qp->rq.lock, flags);
	for (; wr; wr = wr->next) {
		err = vcx_push_recv(qp, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	vcx_queue_mem_announce_recvs(&qp->hw.mem, qp->rq.head);
	spin_unlock_irqrestore(&qp->rq.lock, flags);

	vcx_flush_if_dead(to_vcx_dev(ibqp->device));
	return err;
}
