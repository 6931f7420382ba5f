/* SPDX-License-Identifier: GPL-2.0 */
/* One spelling for what kernels spell differently. probes.c finds out which. */
#ifndef VCX_COMPAT_H
#define VCX_COMPAT_H

#include <linux/mlx5/vport.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

#include "vcx_features.h"

#ifdef HAVE_RDMA_ITER_H
#include <rdma/iter.h>
#endif

#ifndef HAVE_IB_UMEM_GET_VA
#define ib_umem_get_va ib_umem_get
#endif

static inline int vcx_query_node_guid(struct mlx5_core_dev *mdev, u64 *guid)
{
#ifdef HAVE_NODE_GUID_OF_VPORT
	return mlx5_query_nic_vport_node_guid(mdev, 0, false, guid);
#else
	return mlx5_query_nic_vport_node_guid(mdev, guid);
#endif
}

/* The operations whose names or arguments depend on the kernel. */
extern const struct ib_device_ops vcx_compat_ops;

#endif
