// SPDX-License-Identifier: GPL-2.0
/*
 * Shared receive queues (SRQs).
 *
 * WQEs complete in any order, so the ring is a linked list, which the card
 * follows from index 0. A WQE that has completed joins the list at its end.
 * The last one is never posted, so the card never reads a link that changes.
 */
#include <rdma/mlx5-abi.h>

#include "verbs.h"

/* Its context has four bits for the logarithm. */
#define VCX_MAX_XRC_SRQ_DEPTH	BIT(15)

struct vcx_srq_wqe {
	struct mlx5_wqe_srq_next_seg link;
	struct mlx5_wqe_data_seg data[];
};

static struct vcx_srq_wqe *vcx_srq_wqe_at(const struct vcx_srq *srq, u32 index)
{
	return vcx_queue_mem_at(&srq->hw.mem, (size_t)index << srq->hw.log_stride);
}

static void vcx_srq_append(struct vcx_srq *srq, u16 index)
{
	vcx_srq_wqe_at(srq, srq->last_free)->link.next_wqe_index = cpu_to_be16(index);
	srq->last_free = index;
}

/* Frees the WQE that a CQE names, and returns its request's id. */
u64 vcx_srq_retire(struct vcx_srq *srq, const struct mlx5_cqe64 *cqe)
{
	u16 index = be16_to_cpu(cqe->wqe_counter) & (srq->hw.depth - 1);
	u64 id = srq->recv_ids[index];
	unsigned long flags;

	spin_lock_irqsave(&srq->lock, flags);
	vcx_srq_append(srq, index);
	spin_unlock_irqrestore(&srq->lock, flags);
	return id;
}

static int vcx_srq_push(struct vcx_dev *dev, struct vcx_srq *srq, const struct ib_recv_wr *wr)
{
	struct vcx_srq_wqe *wqe = vcx_srq_wqe_at(srq, srq->first_free);

	if ((u32)wr->num_sge > srq->max_sge)
		return vcx_refuse(&dev->ibdev, -EINVAL, "a receive has %d SGEs, and the SRQ takes %u",
				  wr->num_sge, srq->max_sge);
	if (srq->first_free == srq->last_free)
		return vcx_refuse(&dev->ibdev, -ENOMEM, "SRQ %#x is full", srq->hw.srqn);

	vcx_write_scatter_list(dev, wqe->data, srq->max_sge, wr);
	srq->recv_ids[srq->first_free] = wr->wr_id;
	srq->first_free = be16_to_cpu(wqe->link.next_wqe_index);
	srq->posted++;
	return 0;
}

int vcx_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
		      const struct ib_recv_wr **bad_wr)
{
	struct vcx_srq *srq = to_vcx_srq(ibsrq);
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&srq->lock, flags);
	for (; wr; wr = wr->next) {
		err = vcx_srq_push(to_vcx_dev(ibsrq->device), srq, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
	}
	vcx_queue_mem_announce_recvs(&srq->hw.mem, srq->posted);
	spin_unlock_irqrestore(&srq->lock, flags);
	return err;
}

static int vcx_srq_adopt_user_ring(struct vcx_srq *srq, struct ib_udata *udata)
{
	struct vcx_context *context = vcx_udata_context(udata);
	struct ib_device *ibdev = srq->ibsrq.device;
	struct mlx5_ib_create_srq request;
	int err;

	err = vcx_read_request(ibdev, udata, &request, sizeof(request),
			       offsetofend(struct mlx5_ib_create_srq, flags)) ?:
	      vcx_leave_to_mlx5(ibdev, request.flags & MLX5_SRQ_FLAG_SIGNATURE, "WQE signatures") ?:
	      vcx_check_flags(ibdev, "the library's request for an SRQ", request.flags, 0) ?:
	      vcx_check_reserved(ibdev, "an SRQ", request.reserved0 || request.reserved1) ?:
	      vcx_check_range(ibdev, "the user index", request.uidx, 0, VCX_NO_USER_INDEX);
	if (err)
		return err;

	srq->hw.user_index = context->cqe_has_user_index ? request.uidx : VCX_NO_USER_INDEX;

	/* An RMP's field is a bit narrower than the others: it reaches half a page. */
	return vcx_queue_mem_pin(&context->db_pages, &srq->hw.mem, request.buf_addr,
				 vcx_hw_srq_size(&srq->hw), request.db_addr,
				 srq->hw.is_xrc ? __mlx5_bit_sz(xrc_srqc, page_offset) :
						  __mlx5_bit_sz(wq, page_offset));
}

static int vcx_srq_alloc_kernel_ring(struct vcx_dev *dev, struct vcx_srq *srq)
{
	u32 index;
	int err;

	srq->recv_ids = vcx_zalloc_paged(array_size(srq->hw.depth, sizeof(*srq->recv_ids)));
	if (!srq->recv_ids)
		return -ENOMEM;

	err = vcx_queue_mem_alloc(dev, &srq->hw.mem, vcx_hw_srq_size(&srq->hw));
	if (err) {
		kvfree(srq->recv_ids);
		return err;
	}

	for (index = 1; index < srq->hw.depth; index++)
		vcx_srq_append(srq, index);
	return 0;
}

static void vcx_srq_free_ring(struct vcx_dev *dev, struct vcx_srq *srq)
{
	vcx_queue_mem_free(dev, &srq->hw.mem);
	kvfree(srq->recv_ids);
}

static void vcx_srq_report_size(const struct vcx_srq *srq, struct ib_srq_attr *attr)
{
	attr->max_wr = srq->hw.depth - 1;
	attr->max_sge = srq->max_sge;
}

static int vcx_check_srq(struct ib_device *ibdev, const struct ib_srq_init_attr *init_attr,
			 bool is_user)
{
	const struct ib_srq_attr *attr = &init_attr->attr;
	u32 max_wr = ibdev->attrs.max_srq_wr;

	if (init_attr->srq_type == IB_SRQT_XRC)
		max_wr = min_t(u32, max_wr, VCX_MAX_XRC_SRQ_DEPTH - 1);

	return vcx_leave_to_mlx5(ibdev, init_attr->srq_type == IB_SRQT_TM, "tag matching") ?:
	       vcx_require_support(ibdev, init_attr->srq_type == IB_SRQT_BASIC ||
				   (init_attr->srq_type == IB_SRQT_XRC && is_user),
				   "this caller cannot have SRQs of type %u", init_attr->srq_type) ?:
	       vcx_check_range(ibdev, "an SRQ's max_wr", attr->max_wr, 0, max_wr) ?:
	       vcx_check_range(ibdev, "an SRQ's max_sge", attr->max_sge, 0, ibdev->attrs.max_srq_sge);
}

/*
 * The card uses the ring only for a QP, and a plain SRQ has none left by now. But if
 * the card refuses to destroy an XRC SRQ, any QP of its domain can still reach it and
 * its CQ.
 */
static void vcx_srq_take_down(struct vcx_dev *dev, struct vcx_srq *srq)
{
	if (vcx_hw_srq_destroy(dev, &srq->hw) && srq->hw.is_xrc) {
		ibdev_warn(&dev->ibdev, "SRQ %#x cannot be stopped; leaking its rings\n",
			   srq->hw.srqn);
		srq->hw.mem.abandoned = true;
		vcx_cq_abandon_ring(to_vcx_cq(srq->ibsrq.ext.cq));
	}
	vcx_srq_free_ring(dev, srq);
}

int vcx_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init_attr,
		   struct ib_udata *udata)
{
	struct vcx_dev *dev = to_vcx_dev(ibsrq->device);
	struct mlx5_ib_create_srq_resp response = {};
	struct ib_srq_attr *attr = &init_attr->attr;
	struct vcx_srq *srq = to_vcx_srq(ibsrq);
	struct vcx_hw_srq *hw = &srq->hw;
	int err;

	err = vcx_check_srq(&dev->ibdev, init_attr, udata);
	if (err)
		return err;

	if (init_attr->srq_type == IB_SRQT_XRC) {
		hw->is_xrc = true;
		hw->xrcdn = to_vcx_xrcd(init_attr->ext.xrc.xrcd)->xrcdn;
		hw->cqn = to_vcx_cq(init_attr->ext.cq)->hw.mcq.cqn;
	}

	/* The library does not pass its ring's size, but follows the same rule. */
	hw->depth = roundup_pow_of_two(attr->max_wr + 1);
	hw->log_stride = order_base_2(struct_size_t(struct vcx_srq_wqe, data,
						    max(attr->max_sge, 1U)));
	hw->pdn = to_vcx_pd(ibsrq->pd)->pdn;
	srq->max_sge = (BIT(hw->log_stride) - sizeof(struct vcx_srq_wqe)) / VCX_DATA_SEG_SIZE;
	spin_lock_init(&srq->lock);

	err = udata ? vcx_srq_adopt_user_ring(srq, udata) : vcx_srq_alloc_kernel_ring(dev, srq);
	if (err)
		return err;

	err = vcx_hw_srq_create(dev, hw);
	if (err) {
		vcx_srq_free_ring(dev, srq);
		return err;
	}

	vcx_srq_report_size(srq, attr);
	if (hw->is_xrc)
		ibsrq->ext.xrc.srq_num = hw->srqn;
	response.srqn = hw->srqn;
	if (udata)
		err = vcx_respond(udata, &response, sizeof(response));
	if (!err)
		err = xa_insert_irq(&dev->srqs, hw->srqn, srq, GFP_KERNEL);
	if (err)
		vcx_srq_take_down(dev, srq);
	return err;
}

int vcx_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
		   enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct vcx_srq *srq = to_vcx_srq(ibsrq);
	struct ib_device *ibdev = ibsrq->device;
	int err;

	err = vcx_check_no_request(ibdev, udata);
	if (err || !mask)
		return err;

	return vcx_require(ibdev, mask == IB_SRQ_LIMIT, "the card cannot resize an SRQ") ?:
	       vcx_check_range(ibdev, "srq_limit", attr->srq_limit, 0, srq->hw.depth - 1) ?:
	       vcx_hw_srq_arm(to_vcx_dev(ibdev), &srq->hw, attr->srq_limit);
}

int vcx_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct vcx_srq *srq = to_vcx_srq(ibsrq);
	struct vcx_srq_report report;
	int err;

	err = vcx_hw_srq_query(to_vcx_dev(ibsrq->device), &srq->hw, &report);
	if (err)
		return err;

	vcx_srq_report_size(srq, attr);
	attr->srq_limit = report.limit;
	return 0;
}

int vcx_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct vcx_dev *dev = to_vcx_dev(ibsrq->device);
	struct vcx_srq *srq = to_vcx_srq(ibsrq);

	/* This also waits for an event handler, which runs under the table's lock. */
	xa_erase_irq(&dev->srqs, srq->hw.srqn);
	vcx_srq_take_down(dev, srq);
	return 0;
}
