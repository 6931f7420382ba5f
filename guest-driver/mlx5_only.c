// SPDX-License-Identifier: GPL-2.0
/*
 * Stubs for the verbs that only mlx5_ib has. The RDMA core would refuse them anyway,
 * but the stubs log a reason that points to mlx5_ib.
 */
#include "verbs.h"

static struct ib_flow *vcx_create_flow(struct ib_qp *ibqp, struct ib_flow_attr *attr,
				       struct ib_udata *udata)
{
	return ERR_PTR(vcx_leave_to_mlx5(ibqp->device, true, "flow steering"));
}

static struct ib_wq *vcx_create_wq(struct ib_pd *ibpd, struct ib_wq_init_attr *attr,
				   struct ib_udata *udata)
{
	return ERR_PTR(vcx_leave_to_mlx5(ibpd->device, true, "work queues for RSS"));
}

/* The core offers a kind of object only if the driver can destroy it. */
static int vcx_destroy_flow(struct ib_flow *flow)
{
	return 0;
}

static int vcx_destroy_wq(struct ib_wq *wq, struct ib_udata *udata)
{
	return 0;
}

const struct ib_device_ops vcx_mlx5_only_ops = {
	.create_flow = vcx_create_flow,
	.create_wq = vcx_create_wq,
	.destroy_flow = vcx_destroy_flow,
	.destroy_wq = vcx_destroy_wq,
};
