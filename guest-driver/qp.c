// SPDX-License-Identifier: GPL-2.0
/* Queue pairs: sizing, creation and destruction. */
#include <rdma/mlx5-abi.h>

#include "umr_wqe.h"
#include "verbs.h"

#define VCX_USER_QP_FLAGS (MLX5_QP_FLAG_UAR_PAGE_INDEX | MLX5_QP_FLAG_SCATTER_CQE | \
			   MLX5_QP_FLAG_ALLOW_SCATTER_CQE)

/* The transports, and the bytes between a send's control segment and its data. */
static const struct vcx_transport {
	enum ib_qp_type type;
	u8 service;
	u8 header_size;
} vcx_transports[] = {
	{ IB_QPT_RC, MLX5_QP_ST_RC, sizeof(struct mlx5_wqe_raddr_seg) },
	{ IB_QPT_UC, MLX5_QP_ST_UC, sizeof(struct mlx5_wqe_raddr_seg) },
	{ IB_QPT_UD, MLX5_QP_ST_UD, sizeof(struct mlx5_av) },
	{ IB_QPT_GSI, MLX5_QP_ST_QP1, sizeof(struct mlx5_av) },
};

static const struct vcx_transport *vcx_find_transport(enum ib_qp_type type)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(vcx_transports); i++)
		if (vcx_transports[i].type == type)
			return &vcx_transports[i];
	return NULL;
}

static int vcx_check_geometry(struct vcx_dev *dev, const struct vcx_hw_qp *hw)
{
	u32 max_depth = vcx_max_ring_depth(dev->mdev);

	if (hw->sq_depth && (!is_power_of_2(hw->sq_depth) || hw->sq_depth > max_depth))
		return -EINVAL;
	if (!hw->rq_depth)
		return hw->sq_depth || hw->srq ? 0 : -EINVAL;

	if (hw->srq || !is_power_of_2(hw->rq_depth) || hw->rq_depth > max_depth ||
	    hw->log_rq_stride < ilog2(VCX_DATA_SEG_SIZE) ||
	    hw->log_rq_stride > ilog2(MLX5_CAP_GEN(dev->mdev, max_wqe_sz_rq)))
		return -EINVAL;

	/* The send ring follows directly, and must be aligned. */
	return vcx_hw_qp_rq_size(hw) >= MLX5_SEND_WQE_BB ? 0 : -EINVAL;
}

static void vcx_report_recv_cap(const struct vcx_hw_qp *hw, struct ib_qp_cap *cap)
{
	cap->max_recv_wr = hw->rq_depth;
	cap->max_recv_sge = BIT(hw->log_rq_stride) / VCX_DATA_SEG_SIZE;
}

/* The library sizes the send ring, but queries repeat what it claims for that. */
static int vcx_check_send_cap(struct vcx_dev *dev, struct vcx_qp *qp)
{
	u32 longest = MLX5_CAP_GEN(dev->mdev, max_wqe_sz_sq);
	struct ib_qp_cap *cap = &qp->cap;

	/* The library takes off an inline header even if the WQE has no room for one. */
	if (cap->max_inline_data == (u32)-sizeof(struct mlx5_wqe_inline_seg))
		cap->max_inline_data = 0;

	if (cap->max_send_wr > qp->hw.sq_depth)
		return -EINVAL;
	if (qp->hw.sq_depth &&
	    (cap->max_send_sge > longest / VCX_DATA_SEG_SIZE || cap->max_inline_data > longest))
		return -EINVAL;
	return 0;
}

static bool vcx_has_wide_cqes(struct ib_cq *ibcq)
{
	return to_vcx_cq(ibcq)->hw.cqe_size > sizeof(struct mlx5_cqe64);
}

/* Short data may come in the CQE if the library says that it will copy it. */
static void vcx_choose_scatter(struct vcx_dev *dev, struct vcx_qp *qp,
			       const struct ib_qp_init_attr *attr, u32 flags)
{
	if (!(flags & MLX5_QP_FLAG_SCATTER_CQE) || !MLX5_CAP_GEN(dev->mdev, sctr_data_cqe) ||
	    attr->qp_type == IB_QPT_UD)
		return;

	qp->hw.scatter_receives = vcx_has_wide_cqes(attr->recv_cq) ? MLX5_QPC_CS_RES_UP_TO_64B :
								     MLX5_QPC_CS_RES_UP_TO_32B;
	if (attr->qp_type == IB_QPT_RC &&
	    (qp->signal_all || flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE))
		qp->hw.scatter_sends = vcx_has_wide_cqes(attr->send_cq) ?
				       MLX5_QPC_CS_REQ_UP_TO_64B : MLX5_QPC_CS_REQ_UP_TO_32B;
}

static int vcx_qp_adopt_user_rings(struct vcx_dev *dev, struct vcx_qp *qp,
				   const struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct vcx_context *context = vcx_udata_context(udata);
	struct vcx_hw_qp *hw = &qp->hw;
	struct mlx5_ib_create_qp request;
	int err;

	err = vcx_read_request(udata, &request, sizeof(request),
			       offsetofend(struct mlx5_ib_create_qp, bfreg_index));
	if (err)
		return err;

	if (request.flags & ~VCX_USER_QP_FLAGS || request.ece_options || request.sq_buf_addr ||
	    request.dci_streams.log_num_concurent || request.dci_streams.log_num_errored)
		return -EOPNOTSUPP;
	if (!(request.flags & MLX5_QP_FLAG_UAR_PAGE_INDEX) || request.reserved ||
	    request.uidx > VCX_NO_USER_INDEX)
		return -EINVAL;

	hw->sq_depth = request.sq_wqe_count;
	hw->rq_depth = request.rq_wqe_count;
	hw->log_rq_stride = hw->rq_depth ? request.rq_wqe_shift : 0;
	hw->uar_index = request.bfreg_index;
	hw->user_index = context->cqe_has_user_index ? request.uidx : VCX_NO_USER_INDEX;
	vcx_choose_scatter(dev, qp, attr, request.flags);
	err = vcx_check_geometry(dev, hw) ?: vcx_check_send_cap(dev, qp);
	if (err)
		return err;

	qp->uar = vcx_uar_get(context, hw->uar_index);
	if (!qp->uar)
		return -EINVAL;

	err = vcx_queue_mem_pin(&context->db_pages, &hw->mem, request.buf_addr,
				vcx_hw_qp_size(hw), request.db_addr,
				__mlx5_bit_sz(qpc, page_offset));
	if (err)
		vcx_uar_put(qp->uar);
	return err;
}

/* Sizes the send ring for the largest WQE, and reports the room that results. */
static int vcx_size_kernel_sq(struct vcx_dev *dev, struct vcx_qp *qp,
			      const struct vcx_transport *transport)
{
	u32 limit = min_t(u32, MLX5_CAP_GEN(dev->mdev, max_wqe_sz_sq), VCX_MAX_SEND_WQE);
	u32 head = sizeof(struct mlx5_wqe_ctrl_seg) + transport->header_size;
	struct ib_qp_cap *cap = &qp->cap;
	u32 size, wqebbs;

	if (cap->max_inline_data > limit)
		return -EINVAL;

	/* An atomic has one segment more than a write, and fits one WQEBB. */
	size = head + max(cap->max_send_sge * VCX_DATA_SEG_SIZE,
			  sizeof(struct mlx5_wqe_inline_seg) + cap->max_inline_data);
	size = ALIGN(size, MLX5_SEND_WQE_BB);
	if (size > limit)
		return -EINVAL;

	wqebbs = size / MLX5_SEND_WQE_BB;
	if (transport->type == IB_QPT_RC && vcx_fast_reg_max_pages(dev))
		wqebbs = max_t(u32, wqebbs, VCX_UMR_WQEBBS);
	if (cap->max_send_wr)
		qp->hw.sq_depth = roundup_pow_of_two(cap->max_send_wr * wqebbs);
	cap->max_send_wr = qp->hw.sq_depth / wqebbs;
	cap->max_send_sge = min_t(u32, (size - head) / VCX_DATA_SEG_SIZE,
				  dev->ibdev.attrs.max_send_sge);
	cap->max_inline_data = size - head - sizeof(struct mlx5_wqe_inline_seg);
	return 0;
}

static void vcx_size_kernel_rq(struct vcx_qp *qp)
{
	struct vcx_hw_qp *hw = &qp->hw;

	if (hw->srq || !qp->cap.max_recv_wr)
		return;

	hw->log_rq_stride = order_base_2(max(qp->cap.max_recv_sge, 1U) * VCX_DATA_SEG_SIZE);
	hw->rq_depth = max_t(u32, roundup_pow_of_two(qp->cap.max_recv_wr),
			     MLX5_SEND_WQE_BB >> hw->log_rq_stride);
}

static int vcx_qp_alloc_kernel_rings(struct vcx_dev *dev, struct vcx_qp *qp,
				     const struct vcx_transport *transport)
{
	const struct ib_device_attr *limits = &dev->ibdev.attrs;
	u32 max_depth = vcx_max_ring_depth(dev->mdev);
	int err;

	if (qp->cap.max_send_wr > max_depth || qp->cap.max_recv_wr > max_depth ||
	    qp->cap.max_send_sge > limits->max_send_sge ||
	    qp->cap.max_recv_sge > limits->max_recv_sge)
		return -EINVAL;

	vcx_size_kernel_rq(qp);
	err = vcx_size_kernel_sq(dev, qp, transport) ?: vcx_check_geometry(dev, &qp->hw);
	if (err)
		return err;

	qp->sends = vcx_zalloc_paged(array_size(qp->hw.sq_depth, sizeof(*qp->sends)));
	qp->recv_ids = vcx_zalloc_paged(array_size(qp->hw.rq_depth, sizeof(*qp->recv_ids)));
	err = qp->sends && qp->recv_ids ? vcx_hw_qp_alloc_rings(dev, &qp->hw) : -ENOMEM;
	if (err) {
		kvfree(qp->recv_ids);
		kvfree(qp->sends);
	}
	return err;
}

static void vcx_qp_free_rings(struct vcx_dev *dev, struct vcx_qp *qp)
{
	vcx_queue_mem_free(dev, &qp->hw.mem);
	kvfree(qp->recv_ids);
	kvfree(qp->sends);
	if (qp->uar)
		vcx_uar_put(qp->uar);
}

struct vcx_qp *vcx_qp_get(struct vcx_dev *dev, u32 qpn)
{
	unsigned long flags;
	struct vcx_qp *qp;

	xa_lock_irqsave(&dev->qps, flags);
	qp = xa_load(&dev->qps, qpn);
	if (qp)
		refcount_inc(&qp->refs);
	xa_unlock_irqrestore(&dev->qps, flags);
	return qp;
}

void vcx_qp_put(struct vcx_qp *qp)
{
	if (refcount_dec_and_test(&qp->refs))
		complete(&qp->released);
}

static void vcx_qp_init(struct vcx_qp *qp, const struct ib_qp_init_attr *attr,
			const struct vcx_transport *transport)
{
	qp->cap = attr->cap;
	qp->signal_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->state = IB_QPS_RESET;
	qp->hw.service = transport->service;
	qp->hw.pdn = to_vcx_pd(qp->ibqp.pd)->pdn;
	qp->hw.send_cqn = to_vcx_cq(attr->send_cq)->hw.mcq.cqn;
	qp->hw.recv_cqn = to_vcx_cq(attr->recv_cq)->hw.mcq.cqn;
	qp->hw.block_loopback = attr->create_flags & IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;
	if (attr->srq)
		qp->hw.srq = &to_vcx_srq(attr->srq)->hw;

	refcount_set(&qp->refs, 1);
	init_completion(&qp->released);
	mutex_init(&qp->state_lock);
	INIT_LIST_HEAD(&qp->groups);
	spin_lock_init(&qp->sq.lock);
	spin_lock_init(&qp->rq.lock);
}

int vcx_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr,
		  struct ib_udata *udata)
{
	const struct vcx_transport *transport = vcx_find_transport(attr->qp_type);
	struct vcx_dev *dev = to_vcx_dev(ibqp->device);
	struct mlx5_ib_create_qp_resp response = {};
	struct vcx_qp *qp = to_vcx_qp(ibqp);
	u32 flags = 0;
	int err;

	if (dev->ibdev.attrs.kernel_cap_flags & IBK_BLOCK_MULTICAST_LOOPBACK)
		flags |= IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;
	if (!transport || attr->create_flags & ~flags || attr->rwq_ind_tbl ||
	    (attr->srq && attr->qp_type != IB_QPT_RC && attr->qp_type != IB_QPT_UD) ||
	    (udata && attr->qp_type == IB_QPT_GSI))
		return -EOPNOTSUPP;
	if (!attr->send_cq || !attr->recv_cq)
		return -EINVAL;

	vcx_qp_init(qp, attr, transport);
	err = udata ? vcx_qp_adopt_user_rings(dev, qp, attr, udata) :
		      vcx_qp_alloc_kernel_rings(dev, qp, transport);
	if (err)
		return err;

	err = vcx_hw_qp_create(dev, &qp->hw);
	if (err)
		goto err_rings;

	ibqp->qp_num = attr->qp_type == IB_QPT_GSI ? 1 : qp->hw.qpn;
	vcx_report_recv_cap(&qp->hw, &qp->cap);
	attr->cap = qp->cap;

	if (udata)
		err = vcx_respond(udata, &response, sizeof(response));
	if (!err)
		err = xa_insert_irq(&dev->qps, qp->hw.qpn, qp, GFP_KERNEL);
	if (err)
		goto err_qp;
	return 0;

err_qp:
	vcx_hw_qp_destroy(dev, &qp->hw);
err_rings:
	vcx_qp_free_rings(dev, qp);
	return err;
}

/* CQEs that nobody will poll still hold WQEs, which the SRQ's other QPs need. */
static void vcx_return_srq_wqes(struct vcx_qp *qp, struct vcx_hw_cq *cq)
{
	u32 first = cq->mcq.cons_index, index;
	struct mlx5_cqe64 *cqe;

	for (index = first; index - first < cq->depth && (cqe = vcx_hw_cq_peek(cq, index)); index++)
		if (vcx_cqe_qpn(cqe) == qp->hw.qpn && get_cqe_opcode(cqe) != MLX5_CQE_REQ &&
		    get_cqe_opcode(cqe) != MLX5_CQE_REQ_ERR)
			vcx_srq_retire(to_vcx_srq(qp->ibqp.srq), cqe);
}

static void vcx_forget_requests(struct vcx_qp *qp, struct ib_cq *ibcq,
				struct vcx_work_queue *queue)
{
	struct vcx_cq *cq = to_vcx_cq(ibcq);

	spin_lock_irq(&cq->lock);
	if (qp->ibqp.srq)
		vcx_return_srq_wqes(qp, &cq->hw);
	vcx_hw_cq_purge(&cq->hw, qp->hw.qpn);
	queue->head = 0;
	queue->tail = 0;
	spin_unlock_irq(&cq->lock);
}

/* For a user QP, the library does this. */
static void vcx_qp_forget_work(struct vcx_qp *qp)
{
	if (qp->uar)
		return;

	vcx_forget_requests(qp, qp->ibqp.send_cq, &qp->sq);
	vcx_forget_requests(qp, qp->ibqp.recv_cq, &qp->rq);
}

int vcx_qp_reset(struct vcx_qp *qp)
{
	int err = vcx_hw_qp_to_reset(to_vcx_dev(qp->ibqp.device), &qp->hw);

	if (err)
		return err;

	vcx_qp_forget_work(qp);
	if (!qp->uar)
		vcx_hw_qp_rewind(&qp->hw);
	return 0;
}

/* The QP runs on, so all that it can reach or be rung by must outlive its owner. */
static void vcx_qp_abandon(struct vcx_qp *qp)
{
	struct ib_qp *ibqp = &qp->ibqp;

	ibdev_warn(ibqp->device, "QP %#x cannot be stopped; leaking its rings\n", qp->hw.qpn);
	qp->hw.mem.abandoned = true;
	vcx_cq_abandon_ring(to_vcx_cq(ibqp->send_cq));
	vcx_cq_abandon_ring(to_vcx_cq(ibqp->recv_cq));
	if (ibqp->srq)
		to_vcx_srq(ibqp->srq)->hw.mem.abandoned = true;
	if (qp->uar)
		qp->uar->abandoned = true;
}

int vcx_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct vcx_dev *dev = to_vcx_dev(ibqp->device);
	struct vcx_qp *qp = to_vcx_qp(ibqp);
	bool stopped;

	vcx_leave_groups(qp);
	stopped = qp->state == IB_QPS_RESET || !vcx_hw_qp_to_reset(dev, &qp->hw);

	/* Leave no trace of the number before the card can hand it out again. */
	xa_erase_irq(&dev->qps, qp->hw.qpn);
	vcx_qp_put(qp);
	wait_for_completion(&qp->released);
	vcx_qp_forget_work(qp);

	if (vcx_hw_qp_destroy(dev, &qp->hw) && !stopped)
		vcx_qp_abandon(qp);
	vcx_qp_free_rings(dev, qp);
	mutex_destroy(&qp->state_lock);
	return 0;
}
