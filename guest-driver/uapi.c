// SPDX-License-Identifier: GPL-2.0
/* The mlx5 ABI's additions to the RDMA core's ioctl methods. uar.c has the UAR object. */
#include <rdma/mlx5-abi.h>
#include <rdma/mlx5_user_ioctl_cmds.h>

#include "verbs.h"

#define UVERBS_MODULE_NAME vcx_ib
#include <rdma/uverbs_named_ioctl.h>

/* For ibv_import_pd(). */
static int UVERBS_HANDLER(MLX5_IB_METHOD_PD_QUERY)(struct uverbs_attr_bundle *attrs)
{
	struct ib_pd *ibpd = uverbs_attr_get_obj(attrs, MLX5_IB_ATTR_QUERY_PD_HANDLE);
	u32 pdn = to_vcx_pd(ibpd)->pdn;

	return uverbs_copy_to(attrs, MLX5_IB_ATTR_QUERY_PD_RESP_PDN, &pdn, sizeof(pdn));
}

DECLARE_UVERBS_NAMED_METHOD(MLX5_IB_METHOD_PD_QUERY,
			    UVERBS_ATTR_IDR(MLX5_IB_ATTR_QUERY_PD_HANDLE, UVERBS_OBJECT_PD,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    VCX_RESULT(MLX5_IB_ATTR_QUERY_PD_RESP_PDN, u32));

ADD_UVERBS_METHODS(vcx_pd_query, UVERBS_OBJECT_PD, &UVERBS_METHOD(MLX5_IB_METHOD_PD_QUERY));

/* For ibv_import_device(). */
ADD_UVERBS_ATTRIBUTES_SIMPLE(vcx_context_query, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT,
			     UVERBS_ATTR_PTR_OUT(MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX,
						 UVERBS_ATTR_STRUCT(struct mlx5_ib_alloc_ucontext_resp,
								    dump_fill_mkey),
						 UA_MANDATORY));

/* Carries a CQ's UAR index when it does not fit the request's 16 bits. */
ADD_UVERBS_ATTRIBUTES_SIMPLE(vcx_cq_uar, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE,
			     UVERBS_ATTR_PTR_IN(MLX5_IB_ATTR_CREATE_CQ_UAR_INDEX,
						UVERBS_ATTR_TYPE(u32), UA_OPTIONAL));

const struct uapi_definition vcx_uapi[] = {
	UAPI_DEF_CHAIN(vcx_uar_uapi),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_CQ, &vcx_cq_uar),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &vcx_context_query),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_PD, &vcx_pd_query),
	{}
};
