// SPDX-License-Identifier: GPL-2.0
/* User contexts, and their requests' framing. */
#include <rdma/mlx5-abi.h>

#include "clock.h"
#include "verbs.h"

/**
 * vcx_read_request - copy a request from a library of any age
 * @udata: the request
 * @request: where to, zero-extended
 * @size: the size that this driver knows; any more must be zero
 * @least: the size that is required
 *
 * Return: 0 or a negative errno.
 */
int vcx_read_request(struct ib_udata *udata, void *request, size_t size, size_t least)
{
	int err;

	if (udata->inlen < least)
		return -EINVAL;

	err = copy_struct_from_user(request, size, udata->inbuf, udata->inlen);
	return err == -E2BIG ? -EOPNOTSUPP : err;
}

int vcx_check_no_request(struct ib_udata *udata)
{
	if (udata && udata->inlen && !ib_is_udata_cleared(udata, 0, udata->inlen))
		return -EOPNOTSUPP;
	return 0;
}

/* Copies as much of a response as the library has room for. */
int vcx_respond(struct ib_udata *udata, void *response, size_t size)
{
	return ib_copy_to_udata(udata, response, min(size, udata->outlen));
}

static int vcx_check_context_request(const struct mlx5_ib_alloc_ucontext_req_v2 *request)
{
	/* The library asks for DEVX first, and does without when refused. */
	if (request->flags || request->comp_mask)
		return -EOPNOTSUPP;
	if (request->reserved0 || request->reserved1 || request->reserved2)
		return -EINVAL;

	if (!(request->lib_caps & MLX5_LIB_CAP_DYN_UAR))
		return -EOPNOTSUPP;
	return 0;
}

int vcx_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	struct mlx5_core_dev *mdev = to_vcx_dev(ibcontext->device)->mdev;
	struct vcx_context *context = to_vcx_context(ibcontext);
	struct mlx5_ib_alloc_ucontext_req_v2 request;
	/* Leaving tot_bfregs zero has the library allocate UARs as objects. */
	struct mlx5_ib_alloc_ucontext_resp response = {
		.response_length = min(sizeof(response), udata->outlen),
		.qp_tab_size = 1 << MLX5_CAP_GEN(mdev, log_max_qp),
		.max_sq_desc_sz = MLX5_CAP_GEN(mdev, max_wqe_sz_sq),
		.max_rq_desc_sz = MLX5_CAP_GEN(mdev, max_wqe_sz_rq),
		.max_send_wqebb = vcx_max_ring_depth(mdev),
		.max_recv_wr = vcx_max_ring_depth(mdev),
		.max_srq_recv_wr = 1 << MLX5_CAP_GEN(mdev, log_max_srq_sz),
		.cache_line_size = cache_line_size(),
		.num_ports = 1,
		.cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
		.log_uar_size = PAGE_SHIFT,
		.num_uars_per_page = 1,
	};
	int err;

	err = vcx_read_request(udata, &request, sizeof(request), 0) ?:
	      vcx_check_context_request(&request);
	if (err)
		return err;

	context->cqe_has_user_index = request.max_cqe_version &&
				      MLX5_CAP_GEN(mdev, cqe_version);
	response.cqe_version = context->cqe_has_user_index;
	if (mlx5_wc_support_get(mdev))
		response.bf_reg_size = 1 << MLX5_CAP_GEN(mdev, log_bf_reg_size);
	if (MLX5_CAP_GEN(mdev, uar_4k)) {
		response.log_uar_size = MLX5_ADAPTER_PAGE_SHIFT;
		response.num_uars_per_page = MLX5_CAP_GEN(mdev, num_of_uars_per_page);
	}
	vcx_describe_clock(mdev, &response);

	xa_init(&context->uars);
	vcx_db_pages_init(&context->db_pages, ibcontext->device);
	return vcx_respond(udata, &response, sizeof(response));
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
