// SPDX-License-Identifier: GPL-2.0
/* The rings of a queue pair: pinning those of libmlx5, or allocating the kernel's own. */
#include <rdma/mlx5-abi.h>

#include "clock.h"
#include "umr_wqe.h"
#include "verbs.h"

#define VCX_USER_QP_FLAGS (MLX5_QP_FLAG_UAR_PAGE_INDEX | MLX5_QP_FLAG_SCATTER_CQE | \
			   MLX5_QP_FLAG_ALLOW_SCATTER_CQE)

static int vcx_check_depth(struct vcx_dev *dev, const char *ring, u32 depth)
{
	u32 max_depth = vcx_max_ring_depth(dev->mdev);

	return vcx_require(&dev->ibdev, !depth || (is_power_of_2(depth) && depth <= max_depth),
			   "a %s ring of %u entries is not a power of two up to %u", ring, depth,
			   max_depth);
}

static int vcx_check_geometry(struct vcx_dev *dev, const struct vcx_hw_qp *hw)
{
	struct ib_device *ibdev = &dev->ibdev;
	int err;

	err = vcx_check_depth(dev, "send", hw->sq_depth) ?:
	      vcx_check_depth(dev, "receive", hw->rq_depth);
	if (err || !hw->rq_depth)
		return err ?: vcx_require(ibdev, hw->sq_depth || hw->srq,
					  "the QP could neither send nor receive");

	return vcx_require(ibdev, !hw->srq, "a QP that uses SRQs has no receive ring") ?:
	       vcx_check_range(ibdev, "log2 of the size of a receive WQE", hw->log_rq_stride,
			       ilog2(VCX_DATA_SEG_SIZE),
			       ilog2(MLX5_CAP_GEN(dev->mdev, max_wqe_sz_rq))) ?:
	       vcx_require(ibdev, vcx_hw_qp_rq_size(hw) >= MLX5_SEND_WQE_BB,
			   "the receive ring is too short to align the send ring behind it");
}

/* The library sizes the send ring, but queries repeat what it claims for that. */
static int vcx_check_send_cap(struct vcx_dev *dev, struct vcx_qp *qp)
{
	u32 longest = MLX5_CAP_GEN(dev->mdev, max_wqe_sz_sq);
	struct ib_device *ibdev = &dev->ibdev;
	struct ib_qp_cap *cap = &qp->cap;
	int err;

	/* The library takes off an inline header even if the WQE has no room for one. */
	if (cap->max_inline_data == (u32)-sizeof(struct mlx5_wqe_inline_seg))
		cap->max_inline_data = 0;

	err = vcx_check_range(ibdev, "max_send_wr", cap->max_send_wr, 0, qp->hw.sq_depth);
	if (err || !qp->hw.sq_depth)
		return err;
	return vcx_check_range(ibdev, "max_send_sge", cap->max_send_sge, 0,
			       longest / VCX_DATA_SEG_SIZE) ?:
	       vcx_check_range(ibdev, "max_inline_data", cap->max_inline_data, 0, longest);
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
	    (attr->qp_type != IB_QPT_RC && attr->qp_type != IB_QPT_UC))
		return;

	qp->hw.scatter_receives = vcx_has_wide_cqes(attr->recv_cq) ? MLX5_QPC_CS_RES_UP_TO_64B :
								     MLX5_QPC_CS_RES_UP_TO_32B;
	if (attr->qp_type == IB_QPT_RC &&
	    (qp->signal_all || flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE))
		qp->hw.scatter_sends = vcx_has_wide_cqes(attr->send_cq) ?
				       MLX5_QPC_CS_REQ_UP_TO_64B : MLX5_QPC_CS_REQ_UP_TO_32B;
}

static int vcx_read_qp_request(struct ib_device *ibdev, struct ib_udata *udata,
			       struct mlx5_ib_create_qp *request)
{
	return vcx_read_request(ibdev, udata, request, sizeof(*request),
				offsetofend(struct mlx5_ib_create_qp, bfreg_index)) ?:
	       vcx_leave_to_mlx5(ibdev, request->flags & MLX5_QP_FLAG_SIGNATURE, "WQE signatures") ?:
	       vcx_leave_to_mlx5(ibdev, request->flags & ~VCX_USER_QP_FLAGS,
				 "the other creation flags of mlx5dv_create_qp()") ?:
	       vcx_leave_to_mlx5(ibdev, request->ece_options, "enhanced connection establishment") ?:
	       vcx_leave_to_mlx5(ibdev, request->sq_buf_addr, "a separate send ring") ?:
	       vcx_leave_to_mlx5(ibdev, request->dci_streams.log_num_concurent ||
				 request->dci_streams.log_num_errored, "DC streams") ?:
	       vcx_require(ibdev, request->flags & MLX5_QP_FLAG_UAR_PAGE_INDEX,
			   "the request for a QP names no UAR") ?:
	       vcx_check_reserved(ibdev, "a QP", request->reserved) ?:
	       vcx_check_range(ibdev, "the user index", request->uidx, 0, VCX_NO_USER_INDEX);
}

static int vcx_qp_adopt_user_rings(struct vcx_dev *dev, struct vcx_qp *qp,
				   const struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct vcx_context *context = vcx_udata_context(udata);
	struct vcx_hw_qp *hw = &qp->hw;
	struct mlx5_ib_create_qp request;
	int err;

	err = vcx_read_qp_request(&dev->ibdev, udata, &request);
	if (err)
		return err;

	hw->sq_depth = request.sq_wqe_count;
	hw->rq_depth = request.rq_wqe_count;
	hw->log_rq_stride = hw->rq_depth ? request.rq_wqe_shift : 0;
	hw->uar_index = request.bfreg_index;
	hw->user_index = context->cqe_has_user_index ? request.uidx : VCX_NO_USER_INDEX;
	hw->wants_ticks = vcx_has_timestamps(dev->mdev);
	vcx_choose_scatter(dev, qp, attr, request.flags);
	err = vcx_check_geometry(dev, hw) ?: vcx_check_send_cap(dev, qp);
	if (err)
		return err;

	qp->uar = vcx_uar_get(context, hw->uar_index);
	if (IS_ERR(qp->uar))
		return PTR_ERR(qp->uar);

	err = vcx_queue_mem_pin(&context->db_pages, &hw->mem, request.buf_addr,
				vcx_hw_qp_size(hw), request.db_addr,
				__mlx5_bit_sz(qpc, page_offset));
	if (err)
		vcx_uar_put(qp->uar);
	return err;
}

/* The bytes between a send's control segment and its data. */
static size_t vcx_header_size(const struct vcx_hw_qp *hw)
{
	return vcx_hw_qp_is_datagram(hw) ? sizeof(struct mlx5_av) :
					   sizeof(struct mlx5_wqe_raddr_seg);
}

/* Sizes the send ring for the largest WQE, and reports the room that results. */
static int vcx_size_kernel_sq(struct vcx_dev *dev, struct vcx_qp *qp)
{
	u32 limit = min_t(u32, MLX5_CAP_GEN(dev->mdev, max_wqe_sz_sq), VCX_MAX_SEND_WQE);
	u32 head = sizeof(struct mlx5_wqe_ctrl_seg) + vcx_header_size(&qp->hw);
	struct ib_qp_cap *cap = &qp->cap;
	size_t size;
	u32 wqebbs;

	/* An atomic has one segment more than a write, and fits one WQEBB. */
	size = head + max(cap->max_send_sge * VCX_DATA_SEG_SIZE,
			  sizeof(struct mlx5_wqe_inline_seg) + cap->max_inline_data);
	size = ALIGN(size, MLX5_SEND_WQE_BB);
	if (size > limit)
		return vcx_refuse(&dev->ibdev, -EINVAL, "a send WQE would have %zu bytes of at most %u",
				  size, limit);

	wqebbs = size / MLX5_SEND_WQE_BB;
	if (qp->ibqp.qp_type == IB_QPT_RC && vcx_fast_reg_max_pages(dev))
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

static int vcx_qp_alloc_kernel_rings(struct vcx_dev *dev, struct vcx_qp *qp)
{
	u32 max_depth = vcx_max_ring_depth(dev->mdev);
	struct ib_device *ibdev = &dev->ibdev;
	const struct ib_qp_cap *cap = &qp->cap;
	int err;

	err = vcx_check_range(ibdev, "max_send_wr", cap->max_send_wr, 0, max_depth) ?:
	      vcx_check_range(ibdev, "max_recv_wr", cap->max_recv_wr, 0, max_depth) ?:
	      vcx_check_range(ibdev, "max_send_sge", cap->max_send_sge, 0,
			      ibdev->attrs.max_send_sge) ?:
	      vcx_check_range(ibdev, "max_recv_sge", cap->max_recv_sge, 0,
			      ibdev->attrs.max_recv_sge) ?:
	      vcx_check_range(ibdev, "max_inline_data", cap->max_inline_data, 0, VCX_MAX_SEND_WQE);
	if (err)
		return err;

	vcx_size_kernel_rq(qp);
	err = vcx_size_kernel_sq(dev, qp) ?: vcx_check_geometry(dev, &qp->hw);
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

/* Also makes @qp->cap say what the rings hold. */
int vcx_qp_get_rings(struct vcx_qp *qp, const struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct vcx_dev *dev = to_vcx_dev(qp->ibqp.device);
	int err;

	if (attr->qp_type == IB_QPT_XRC_TGT)
		return 0;

	qp->cap = attr->cap;
	err = udata ? vcx_qp_adopt_user_rings(dev, qp, attr, udata) :
		      vcx_qp_alloc_kernel_rings(dev, qp);
	if (err)
		return err;

	qp->cap.max_recv_wr = qp->hw.rq_depth;
	qp->cap.max_recv_sge = BIT(qp->hw.log_rq_stride) / VCX_DATA_SEG_SIZE;
	return 0;
}

void vcx_qp_free_rings(struct vcx_qp *qp)
{
	if (qp->ibqp.qp_type == IB_QPT_XRC_TGT)
		return;

	vcx_queue_mem_free(to_vcx_dev(qp->ibqp.device), &qp->hw.mem);
	kvfree(qp->recv_ids);
	kvfree(qp->sends);
	if (qp->uar)
		vcx_uar_put(qp->uar);
}
