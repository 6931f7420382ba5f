// SPDX-License-Identifier: GPL-2.0
/*
 * What the kernel at hand offers. Versions would not tell, as stable and vendor
 * kernels take changes from later ones.
 *
 * This is no part of the module. Kbuild compiles each PROBE_X section alone,
 * and defines HAVE_X in vcx_features.h if that succeeds.
 */

#ifdef PROBE_RDMA_ITER_H
#include <rdma/iter.h>
#endif

#ifdef PROBE_IB_UMEM_GET_VA
#include <rdma/ib_umem.h>
static_assert(sizeof(typeof(ib_umem_get_va) *));
#endif

#ifdef PROBE_ODP_HMM_DMA_MAP
#include <rdma/ib_umem_odp.h>
static_assert(sizeof_field(struct ib_umem_odp, map));
#endif

#ifdef PROBE_IB_DMAH
#include <rdma/ib_verbs.h>
static_assert(sizeof(struct ib_dmah));
#endif

#ifdef PROBE_RESIZE_USER_CQ
#include <rdma/ib_verbs.h>
static_assert(sizeof_field(const struct ib_device_ops, resize_user_cq));
#endif

#ifdef PROBE_REPORT_PORT_EVENT
#include <rdma/ib_verbs.h>
static_assert(sizeof_field(const struct ib_device_ops, report_port_event));
#endif

#ifdef PROBE_NODE_GUID_OF_VPORT
#include <linux/mlx5/vport.h>
static_assert(sizeof(mlx5_query_nic_vport_node_guid(NULL, 0, false, NULL)));
#endif
