// SPDX-License-Identifier: GPL-2.0
/*
 * Feature probes, which detect the interfaces of the kernel being built for. A version
 * number would not do, as stable and vendor kernels backport changes.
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

#ifdef PROBE_CREATE_CQ_BUNDLE
#include <rdma/ib_verbs.h>
static_assert(__same_type(*((const struct ib_device_ops *)0)->create_cq,
			  int (struct ib_cq *, const struct ib_cq_init_attr *,
			       struct uverbs_attr_bundle *)));
#endif

#ifdef PROBE_REG_DMABUF_UDATA
#include <rdma/ib_verbs.h>
static_assert(__same_type(*((const struct ib_device_ops *)0)->reg_user_mr_dmabuf,
			  struct ib_mr *(struct ib_pd *, u64, u64, u64, int, int,
					 struct ib_udata *)));
#endif

#ifdef PROBE_SRQ_RESTRACK
#include <rdma/ib_verbs.h>
static_assert(sizeof_field(const struct ib_device_ops, fill_res_srq_entry_raw));
#endif

#ifdef PROBE_IB_DEVICE_GET_NETDEV
#include <rdma/ib_verbs.h>
static_assert(sizeof(typeof(ib_device_get_netdev) *));
#endif

#ifdef PROBE_IB_SPEED_XDR
#include <rdma/ib_mad.h>
static_assert(IB_PORT_LINK_SPEED_XDR_SUP);
#endif

#ifdef PROBE_CQ_UAR_INDEX_ATTR
#include <linux/build_bug.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
static_assert(MLX5_IB_ATTR_CREATE_CQ_UAR_INDEX);
#endif

#ifdef PROBE_UPLINK_NETDEV_EVENT
#include <linux/mlx5/driver.h>
static_assert(sizeof(typeof(mlx5_core_uplink_netdev_event_replay) *));
#endif

#ifdef PROBE_WC_SUPPORT_GET
#include <linux/mlx5/driver.h>
static_assert(sizeof(typeof(mlx5_wc_support_get) *));
#endif

#ifdef PROBE_COMP_EQN_GET
#include <linux/mlx5/driver.h>
static_assert(sizeof(typeof(mlx5_comp_eqn_get) *));
#endif

#ifdef PROBE_COMP_VECTORS_MAX
#include <linux/mlx5/driver.h>
static_assert(sizeof(typeof(mlx5_comp_vectors_max) *));
#endif

#ifdef PROBE_TERMINATE_LIST_MKEY
#include <linux/mlx5/driver.h>
static_assert(sizeof(typeof(mlx5_core_get_terminate_scatter_list_mkey) *));
#endif

#ifdef PROBE_SHRINKER_ALLOC
#include <linux/mm.h>
#include <linux/shrinker.h>
static_assert(sizeof(typeof(shrinker_alloc) *));
#endif

#ifdef PROBE_VM_FLAGS_CLEAR
#include <linux/mm.h>
static_assert(sizeof(typeof(vm_flags_clear) *));
#endif

#ifdef PROBE_LIST_COUNT_NODES
#include <linux/list.h>
static_assert(sizeof(typeof(list_count_nodes) *));
#endif

#ifdef PROBE_KUNIT_STATIC_STUB
#include <kunit/static_stub.h>
#endif

#ifdef PROBE_COUNTER_PORT
#include <rdma/ib_verbs.h>
static_assert(__same_type(*((const struct ib_device_ops *)0)->counter_unbind_qp,
			  int (struct ib_qp *, u32)));
#endif

#ifdef PROBE_COUNTER_INIT
#include <rdma/ib_verbs.h>
static_assert(sizeof_field(const struct ib_device_ops, counter_init));
#endif

#ifdef PROBE_LAG_DEMUX_INIT
#include <linux/mlx5/driver.h>
#include <linux/mlx5/lag.h>
static_assert(sizeof(typeof(mlx5_lag_demux_init) *));
#endif
