// SPDX-License-Identifier: GPL-2.0
/* Memory windows: indirect keys, which the library binds by UMR from its own QPs. */
#include <rdma/mlx5-abi.h>

#include "mkey.h"
#include "verbs.h"

/* A UMR writes this many entries at a time. */
#define VCX_KLM_ALIGN 4

int vcx_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct vcx_dev *dev = to_vcx_dev(ibmw->device);
	struct vcx_mkey *mkey = &to_vcx_mw(ibmw)->mkey;
	struct mlx5_ib_alloc_mw request;
	int err;

	if (!dev->ibdev.attrs.max_mw)
		return -EOPNOTSUPP;

	err = vcx_read_request(udata, &request, sizeof(request), 0);
	if (err)
		return err;
	if (request.comp_mask)
		return -EOPNOTSUPP;
	if (request.reserved1 || request.reserved2)
		return -EINVAL;

	mkey->class.access_mode = MLX5_MKC_ACCESS_MODE_KLMS;
	mkey->class.ndescs = ALIGN(request.num_klms ?: 1, VCX_KLM_ALIGN);
	err = vcx_mkey_create_for_owner(dev, mkey, to_vcx_pd(ibmw->pd)->pdn,
					ibmw->type == IB_MW_TYPE_2);
	ibmw->rkey = mkey->key;
	return err;
}

int vcx_dealloc_mw(struct ib_mw *ibmw)
{
	return vcx_mkey_unmap(to_vcx_dev(ibmw->device), &to_vcx_mw(ibmw)->mkey);
}
