// SPDX-License-Identifier: GPL-2.0
/* Completion queues: creation, moderation, resizing, destruction and events. */
#include <rdma/ib_umem.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>

#include "clock.h"
#include "verbs.h"

/* Cards require a CQ to start on a page boundary, though the field exists. */
#define VCX_CQ_PAGE_OFFSET_BITS 0

static void vcx_cq_completion(struct mlx5_core_cq *mcq, struct mlx5_eqe *eqe)
{
	struct ib_cq *ibcq = &container_of(mcq, struct vcx_cq, hw.mcq)->ibcq;

	if (ibcq->comp_handler)
		ibcq->comp_handler(ibcq, ibcq->cq_context);
}

static void vcx_cq_error(struct mlx5_core_cq *mcq, enum mlx5_event type)
{
	struct ib_cq *ibcq = &container_of(mcq, struct vcx_cq, hw.mcq)->ibcq;
	struct ib_event event = {
		.device = ibcq->device,
		.element.cq = ibcq,
		.event = IB_EVENT_CQ_ERR,
	};

	if (ibcq->event_handler)
		ibcq->event_handler(&event, ibcq->cq_context);
}

static int vcx_cq_read_request(struct vcx_cq *cq, struct uverbs_attr_bundle *attrs,
			       struct mlx5_ib_create_cq *request)
{
	struct ib_device *ibdev = cq->ibcq.device;
	int err;

	err = vcx_read_request(ibdev, &attrs->driver_udata, request, sizeof(*request),
			       offsetofend(struct mlx5_ib_create_cq, cqe_size)) ?:
	      vcx_leave_to_mlx5(ibdev, request->cqe_comp_en || request->cqe_comp_res_format,
				"CQE compression") ?:
	      vcx_leave_to_mlx5(ibdev, request->flags & MLX5_IB_CREATE_CQ_FLAGS_CQE_128B_PAD,
				"padded CQEs") ?:
	      vcx_check_flags(ibdev, "the library's request for a CQ", request->flags,
			      MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX) ?:
	      vcx_require(ibdev, request->cqe_size == 64 || request->cqe_size == 128,
			  "a CQE has 64 or 128 bytes, not %u", request->cqe_size) ?:
	      vcx_check_reserved(ibdev, "a CQ", request->reserved0 || request->reserved1);
	if (err)
		return err;
	cq->hw.cqe_size = request->cqe_size;

	if (request->flags & MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX) {
		cq->hw.uar_index = request->uar_page_index;
		return 0;
	}
	if (!uverbs_attr_is_valid(attrs, MLX5_IB_ATTR_CREATE_CQ_UAR_INDEX))
		return vcx_refuse(ibdev, -EINVAL, "the request for a CQ names no UAR");
	return uverbs_copy_from(&cq->hw.uar_index, attrs, MLX5_IB_ATTR_CREATE_CQ_UAR_INDEX);
}

static int vcx_cq_adopt_user_ring(struct vcx_cq *cq, struct uverbs_attr_bundle *attrs)
{
	struct vcx_context *context = vcx_udata_context(&attrs->driver_udata);
	struct mlx5_ib_create_cq request;
	int err;

	err = vcx_cq_read_request(cq, attrs, &request);
	if (err)
		return err;

	cq->uar = vcx_uar_get(context, cq->hw.uar_index);
	if (IS_ERR(cq->uar))
		return PTR_ERR(cq->uar);

	err = vcx_queue_mem_pin(&context->db_pages, &cq->hw.mem, request.buf_addr,
				(size_t)cq->hw.depth * cq->hw.cqe_size, request.db_addr,
				VCX_CQ_PAGE_OFFSET_BITS);
	if (err)
		vcx_uar_put(cq->uar);
	return err;
}

static void vcx_cq_free_ring(struct vcx_dev *dev, struct vcx_cq *cq)
{
	vcx_queue_mem_free(dev, &cq->hw.mem);
	if (cq->uar)
		vcx_uar_put(cq->uar);
}

int vcx_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		  struct uverbs_attr_bundle *attrs)
{
	struct vcx_dev *dev = to_vcx_dev(ibcq->device);
	struct mlx5_ib_create_cq_resp response = {};
	u32 flags = IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
	struct ib_device *ibdev = ibcq->device;
	struct vcx_cq *cq = to_vcx_cq(ibcq);
	int err;

	/* Every CQE has a timestamp, whether or not it was asked for. */
	if (vcx_has_timestamps(dev->mdev))
		flags |= IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;
	err = vcx_check_flags(ibdev, "a CQ's flags", attr->flags, flags) ?:
	      vcx_check_range(ibdev, "a CQ's cqe", attr->cqe, !!attrs, ibdev->attrs.max_cqe) ?:
	      vcx_check_range(ibdev, "comp_vector", attr->comp_vector, 0,
			      ibdev->num_comp_vectors - 1);
	if (err)
		return err;

	/* The library sizes its ring by the same rule. */
	cq->hw.depth = roundup_pow_of_two(attr->cqe + 1);
	cq->hw.vector = attr->comp_vector;
	cq->hw.ignore_overrun = attr->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
	cq->hw.mcq.comp = vcx_cq_completion;
	cq->hw.mcq.event = vcx_cq_error;
	ibcq->cqe = cq->hw.depth - 1;
	spin_lock_init(&cq->lock);
	mutex_init(&cq->resize_lock);

	err = attrs ? vcx_cq_adopt_user_ring(cq, attrs) : vcx_hw_cq_alloc_ring(dev, &cq->hw);
	if (err)
		return err;

	err = vcx_hw_cq_create(dev, &cq->hw);
	if (err) {
		vcx_cq_free_ring(dev, cq);
		return err;
	}

	if (!attrs)
		return 0;

	response.cqn = cq->hw.mcq.cqn;
	err = vcx_respond(&attrs->driver_udata, &response, sizeof(response));
	if (err)
		vcx_destroy_cq(ibcq, NULL);
	return err;
}

/* An event waits for @count CQEs, but no longer than @period microseconds. */
int vcx_modify_cq(struct ib_cq *ibcq, u16 count, u16 period)
{
	struct mlx5_core_dev *mdev = to_vcx_dev(ibcq->device)->mdev;

	return vcx_require_support(ibcq->device, MLX5_CAP_GEN(mdev, cq_moderation),
				   "the card cannot moderate events") ?:
	       vcx_check_range(ibcq->device, "cq_period", period, 0, MLX5_MAX_CQ_PERIOD) ?:
	       mlx5_core_modify_cq_moderation(mdev, &to_vcx_cq(ibcq)->hw.mcq, period, count);
}

static int vcx_read_resize_request(struct vcx_cq *cq, int entries, struct ib_udata *udata,
				   struct mlx5_ib_resize_cq *request)
{
	struct ib_device *ibdev = cq->ibcq.device;

	return vcx_require_support(ibdev, udata, "a kernel CQ cannot be resized") ?:
	       vcx_require_support(ibdev, MLX5_CAP_GEN(to_vcx_dev(ibdev)->mdev, cq_resize),
				   "the card cannot resize a CQ") ?:
	       vcx_read_request(ibdev, udata, request, sizeof(*request), sizeof(*request)) ?:
	       vcx_check_range(ibdev, "a CQ's cqe", (u32)entries, 1, ibdev->attrs.max_cqe) ?:
	       vcx_require(ibdev, request->cqe_size == cq->hw.cqe_size,
			   "a resize cannot change the size of a CQE") ?:
	       vcx_check_reserved(ibdev, "a resize", request->reserved0 || request->reserved1);
}

/* The library then moves the pending CQEs, from pages that are still its own. */
int vcx_resize_cq(struct ib_cq *ibcq, int entries, struct ib_udata *udata)
{
	struct vcx_dev *dev = to_vcx_dev(ibcq->device);
	struct vcx_cq *cq = to_vcx_cq(ibcq);
	struct mlx5_ib_resize_cq request;
	struct vcx_queue_mem mem;
	u32 depth;
	int err;

	err = vcx_read_resize_request(cq, entries, udata, &request);
	if (err)
		return err;

	guard(mutex)(&cq->resize_lock);

	mem = cq->hw.mem;
	depth = roundup_pow_of_two(entries + 1);
	err = vcx_queue_mem_pin_ring(ibcq->device, &mem, request.buf_addr,
				     (size_t)depth * cq->hw.cqe_size, VCX_CQ_PAGE_OFFSET_BITS);
	if (err)
		return err;

	err = vcx_hw_cq_resize(dev, &cq->hw, &mem, depth);
	if (!err) {
		swap(cq->hw.mem, mem);
		cq->hw.depth = depth;
		ibcq->cqe = depth - 1;
	}
	ib_umem_release(mem.umem);
	return err;
}

/* Makes sure that the ring is never freed. A resize passes this on to the new ring. */
void vcx_cq_abandon_ring(struct vcx_cq *cq)
{
	guard(mutex)(&cq->resize_lock);

	cq->hw.mem.abandoned = true;
}

int vcx_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct vcx_dev *dev = to_vcx_dev(ibcq->device);
	struct vcx_cq *cq = to_vcx_cq(ibcq);

	vcx_hw_cq_destroy(dev, &cq->hw);
	vcx_cq_free_ring(dev, cq);
	mutex_destroy(&cq->resize_lock);
	return 0;
}
