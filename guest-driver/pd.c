// SPDX-License-Identifier: GPL-2.0
/* Protection domains (PDs). */
#include <rdma/mlx5-abi.h>

#include "verbs.h"

int vcx_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct mlx5_core_dev *mdev = to_vcx_dev(ibpd->device)->mdev;
	struct mlx5_ib_alloc_pd_resp response = {};
	struct vcx_pd *pd = to_vcx_pd(ibpd);
	int err;

	err = vcx_check_no_request(ibpd->device, udata) ?: mlx5_core_alloc_pd(mdev, &pd->pdn);
	if (err || !udata)
		return err;

	response.pdn = pd->pdn;
	err = vcx_respond(udata, &response, sizeof(response));
	if (err)
		mlx5_core_dealloc_pd(mdev, pd->pdn);
	return err;
}

/* If the card refuses, mlx5_core logs it. A PD holds no memory, so only its number leaks. */
int vcx_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	mlx5_core_dealloc_pd(to_vcx_dev(ibpd->device)->mdev, to_vcx_pd(ibpd)->pdn);
	return 0;
}
