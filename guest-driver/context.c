// SPDX-License-Identifier: GPL-2.0
/* User contexts, and copying requests and responses between libmlx5 and the driver. */
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>

#include "clock.h"
#include "verbs.h"

/**
 * vcx_read_request - copy a request from any version of libmlx5
 * @ibdev: the device
 * @udata: the request
 * @request: where to, zero-extended
 * @size: the size that this driver knows; any more must be zero
 * @least: the size that is required
 *
 * Return: 0 or a negative errno.
 */
int vcx_read_request(struct ib_device *ibdev, struct ib_udata *udata, void *request, size_t size,
		     size_t least)
{
	int err;

	if (udata->inlen < least)
		return vcx_refuse(ibdev, -EINVAL, "the request has %zu of the %zu bytes needed",
				  udata->inlen, least);

	err = copy_struct_from_user(request, size, udata->inbuf, udata->inlen);
	if (err == -E2BIG)
		return vcx_refuse(ibdev, -EOPNOTSUPP,
				  "the request has unknown data after its first %zu bytes", size);
	return err ? vcx_refuse(ibdev, err, "the request cannot be read") : 0;
}

int vcx_check_no_request(struct ib_device *ibdev, struct ib_udata *udata)
{
	return vcx_leave_to_mlx5(ibdev, udata && udata->inlen &&
				 !ib_is_udata_cleared(udata, 0, udata->inlen),
				 "mlx5-specific options for this verb");
}

/* Copies as much of a response as the library has room for. */
int vcx_respond(struct ib_udata *udata, void *response, size_t size)
{
	return ib_copy_to_udata(udata, response, min(size, udata->outlen));
}

static int vcx_check_context_request(struct ib_device *ibdev,
				     const struct mlx5_ib_alloc_ucontext_req_v2 *request)
{
	/* The library asks for DEVX first, and usually does without when refused. */
	return vcx_leave_to_mlx5(ibdev, request->flags & MLX5_IB_ALLOC_UCTX_DEVX, "DEVX") ?:
	       vcx_check_flags(ibdev, "a context's flags", request->flags, 0) ?:
	       vcx_check_flags(ibdev, "a context's comp_mask", request->comp_mask, 0) ?:
	       vcx_check_reserved(ibdev, "a context",
				  request->reserved0 || request->reserved1 || request->reserved2) ?:
	       vcx_leave_to_mlx5(ibdev, !(request->lib_caps & MLX5_LIB_CAP_DYN_UAR),
				 "static UARs, which an old libmlx5 needs");
}

static void vcx_describe_context(struct vcx_context *context, size_t room,
				 struct mlx5_ib_alloc_ucontext_resp *response)
{
	struct mlx5_core_dev *mdev = to_vcx_dev(context->ibcontext.device)->mdev;

	/* Leaving tot_bfregs zero has the library allocate UARs as objects. */
	*response = (struct mlx5_ib_alloc_ucontext_resp) {
		.response_length = min(sizeof(*response), room),
		.qp_tab_size = 1 << MLX5_CAP_GEN(mdev, log_max_qp),
		.max_sq_desc_sz = MLX5_CAP_GEN(mdev, max_wqe_sz_sq),
		.max_rq_desc_sz = MLX5_CAP_GEN(mdev, max_wqe_sz_rq),
		.max_send_wqebb = vcx_max_ring_depth(mdev),
		.max_recv_wr = vcx_max_ring_depth(mdev),
		.max_srq_recv_wr = 1 << MLX5_CAP_GEN(mdev, log_max_srq_sz),
		.cache_line_size = cache_line_size(),
		.num_ports = 1,
		.cqe_version = context->cqe_has_user_index,
		.cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
		.log_uar_size = PAGE_SHIFT,
		.num_uars_per_page = 1,
	};
	if (mlx5_wc_support_get(mdev))
		response->bf_reg_size = 1 << MLX5_CAP_GEN(mdev, log_bf_reg_size);
	if (MLX5_CAP_GEN(mdev, uar_4k)) {
		response->log_uar_size = MLX5_ADAPTER_PAGE_SHIFT;
		response->num_uars_per_page = MLX5_CAP_GEN(mdev, num_of_uars_per_page);
	}
	vcx_describe_clock(mdev, response);
}

int vcx_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	struct vcx_context *context = to_vcx_context(ibcontext);
	struct ib_device *ibdev = ibcontext->device;
	struct mlx5_ib_alloc_ucontext_req_v2 request;
	struct mlx5_ib_alloc_ucontext_resp response;
	int err;

	err = vcx_read_request(ibdev, udata, &request, sizeof(request), 0) ?:
	      vcx_check_context_request(ibdev, &request);
	if (err)
		return err;

	/* This tells a reader of the log that the process can do without DEVX. */
	ibdev_dbg(ibdev, KBUILD_MODNAME " opens a context for %s[%d]\n", current->comm,
		  task_tgid_nr(current));
	context->cqe_has_user_index = request.max_cqe_version &&
				      MLX5_CAP_GEN(to_vcx_dev(ibdev)->mdev, cqe_version);
	xa_init(&context->uars);
	vcx_db_pages_init(&context->db_pages, ibdev);
	vcx_describe_context(context, udata->outlen, &response);
	return vcx_respond(udata, &response, sizeof(response));
}

/* A process that imports the context learns what the one that opened it did. */
int vcx_query_ucontext(struct ib_ucontext *ibcontext, struct uverbs_attr_bundle *attrs)
{
	const u16 id = MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX;
	struct mlx5_ib_alloc_ucontext_resp response;

	vcx_describe_context(to_vcx_context(ibcontext), uverbs_attr_get_len(attrs, id), &response);
	return uverbs_copy_to_struct_or_zero(attrs, id, &response, sizeof(response));
}

void vcx_dealloc_ucontext(struct ib_ucontext *ibcontext)
{
	struct vcx_context *context = to_vcx_context(ibcontext);

	vcx_db_pages_cleanup(&context->db_pages);
	xa_destroy(&context->uars);
}

/* The core revokes the mappings; having this op lets removal skip the wait. */
void vcx_disassociate_ucontext(struct ib_ucontext *ibcontext)
{
}
