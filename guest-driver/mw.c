// SPDX-License-Identifier: GPL-2.0
/* Memory windows: indirect keys, which the library binds by UMR from its own QPs. */
#include <rdma/mlx5-abi.h>

#include "mkey.h"
#include "verbs.h"

/* A UMR writes this many entries at a time. */
#define VCX_KLM_ALIGN 4

int vcx_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct vcx_mkey *mkey = &to_vcx_mw(ibmw)->mkey;
	struct ib_device *ibdev = ibmw->device;
	struct mlx5_ib_alloc_mw request;
	int err;

	err = vcx_require_support(ibdev, ibdev->attrs.max_mw, "the card has no memory windows") ?:
	      vcx_read_request(ibdev, udata, &request, sizeof(request), 0) ?:
	      vcx_check_flags(ibdev, "a window's comp_mask", request.comp_mask, 0) ?:
	      vcx_check_reserved(ibdev, "a window", request.reserved1 || request.reserved2);
	if (err)
		return err;

	mkey->class.access_mode = MLX5_MKC_ACCESS_MODE_KLMS;
	mkey->class.ndescs = ALIGN(request.num_klms ?: 1, VCX_KLM_ALIGN);
	err = vcx_mkey_create_for_owner(to_vcx_dev(ibdev), mkey, to_vcx_pd(ibmw->pd)->pdn,
					ibmw->type == IB_MW_TYPE_2);
	ibmw->rkey = mkey->key;
	return err;
}

int vcx_dealloc_mw(struct ib_mw *ibmw)
{
	return vcx_mkey_unmap(to_vcx_dev(ibmw->device), &to_vcx_mw(ibmw)->mkey);
}
