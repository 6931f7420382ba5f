/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Wrappers for kernel interfaces that differ between versions. Where possible the
 * driver uses the newest name, and this file supplies it for older kernels. probes.c
 * detects what the kernel has.
 */
#ifndef VCX_COMPAT_H
#define VCX_COMPAT_H

#include <linux/mlx5/driver.h>
#include <linux/mlx5/fs.h>
#include <linux/mlx5/vport.h>
#include <linux/mm.h>
#include <linux/shrinker.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

#include "compat_ifc.h"
#include "vcx_features.h"

#ifdef HAVE_LAG_DEMUX_INIT
#include <linux/mlx5/lag.h>
#endif

/* The rest of the kernel */

#ifndef __counted_by
#define __counted_by(...)
#endif

#ifndef struct_size_t
#define struct_size_t(type, member, count) struct_size((type *)NULL, member, count)
#endif

#ifdef HAVE_KUNIT_STATIC_STUB
#include <kunit/static_stub.h>
#else
#define KUNIT_STATIC_STUB_REDIRECT(...)
#endif

#ifndef HAVE_LIST_COUNT_NODES
static inline size_t list_count_nodes(struct list_head *head)
{
	struct list_head *node;
	size_t count = 0;

	list_for_each(node, head)
		count++;
	return count;
}
#endif

#ifndef HAVE_VM_FLAGS_CLEAR
static inline void vm_flags_clear(struct vm_area_struct *vma, unsigned long flags)
{
	vma->vm_flags &= ~flags;
}
#endif

typedef unsigned long vcx_shrink_fn(struct shrinker *shrinker, struct shrink_control *control);

struct shrinker *vcx_shrinker_create(vcx_shrink_fn *count, vcx_shrink_fn *scan, void *data,
				     const char *name);
void *vcx_shrinker_data(struct shrinker *shrinker);
void vcx_shrinker_destroy(struct shrinker *shrinker);

/* The RDMA core */

#ifdef HAVE_RDMA_ITER_H
#include <rdma/iter.h>
#endif

#ifndef HAVE_IB_UMEM_GET_VA
#define ib_umem_get_va ib_umem_get
#endif

#ifndef HAVE_IB_DEVICE_GET_NETDEV
/* The RDMA core has this function, but does not export it. */
#define ib_device_get_netdev vcx_device_get_netdev
struct net_device *vcx_device_get_netdev(struct ib_device *ibdev, u32 port);
#endif

/* Unlike dev_dbg(), ibdev_dbg() ignores DEBUG without dynamic debug. */
#if defined(DEBUG) && !defined(CONFIG_DYNAMIC_DEBUG)
#undef ibdev_dbg
#define ibdev_dbg(ibdev, ...) dev_dbg(&(ibdev)->dev, __VA_ARGS__)
#endif

#ifndef ib_alloc_device_with_net
#define ib_alloc_device_with_net(type, member, ...) ib_alloc_device(type, member)
#endif

#ifndef HAVE_IB_SPEED_XDR
#define IB_SPEED_XDR			(2 * IB_SPEED_NDR)
#define IB_PORT_EXTENDED_SPEEDS2_SUP	BIT(11)
#define IB_PORT_LINK_SPEED_XDR_SUP	BIT(12)
#endif

#ifndef HAVE_CQ_UAR_INDEX_ATTR
#define MLX5_IB_ATTR_CREATE_CQ_UAR_INDEX (UVERBS_ATTR_UHW_OUT + 1)
#endif

/* The operations whose names or arguments depend on the kernel. */
extern const struct ib_device_ops vcx_compat_ops;

/* mlx5_core */

#ifndef MLX5_UMR_MTT_NUM_ENTRIES_ALIGNMENT
#define MLX5_UMR_MTT_NUM_ENTRIES_ALIGNMENT (MLX5_UMR_MTT_ALIGNMENT / sizeof(struct mlx5_mtt))
#endif

/* It only reads, but older kernels lack the const. */
#define cqe_has_vlan(cqe) cqe_has_vlan((struct mlx5_cqe64 *)(cqe))

#ifndef HAVE_COMP_EQN_GET
#define mlx5_comp_eqn_get mlx5_vector2eqn
#endif

/*
 * When a command with a callback fails, 6.1's mlx5_core enables interrupts inside
 * its handler. No header shows the fix, so go by an interface that came later.
 */
#ifdef HAVE_COMP_EQN_GET
#define VCX_CALLBACKS_ARE_SAFE true
#else
#define VCX_CALLBACKS_ARE_SAFE false
#endif

#ifndef HAVE_COMP_VECTORS_MAX
#define mlx5_comp_vectors_max mlx5_comp_vectors_count
#endif

#ifndef HAVE_TERMINATE_LIST_MKEY
/* Every card takes this one, which libmlx5 uses too. */
static inline __be32 mlx5_core_get_terminate_scatter_list_mkey(struct mlx5_core_dev *mdev)
{
	return cpu_to_be32(0x100);
}
#endif

#ifndef HAVE_WC_SUPPORT_GET
/* Nothing has tested write combining, and a hypervisor may withhold it from a VF. */
static inline bool mlx5_wc_support_get(struct mlx5_core_dev *mdev)
{
	return MLX5_CAP_GEN(mdev, bf) && mlx5_core_is_pf(mdev) && arch_can_pci_mmap_wc();
}
#endif

static inline int vcx_query_node_guid(struct mlx5_core_dev *mdev, u64 *guid)
{
#ifdef HAVE_NODE_GUID_OF_VPORT
	return mlx5_query_nic_vport_node_guid(mdev, 0, false, guid);
#else
	return mlx5_query_nic_vport_node_guid(mdev, guid);
#endif
}

/* The first word of either kind of fault, which kernels declare at different depths. */
static inline u32 vcx_bytes_committed(const struct mlx5_eqe_page_fault *event)
{
	__be32 word;

	memcpy(&word, event, sizeof(word));
	return be32_to_cpu(word);
}

#ifdef HAVE_LAG_DEMUX_INIT
/* mlx5_core keeps the table. */
static inline struct mlx5_flow_table *vcx_lag_demux_create(struct mlx5_core_dev *mdev)
{
	struct mlx5_flow_table_attr attr = { .max_fte = 1 };

	return ERR_PTR(mlx5_lag_demux_init(mdev, &attr));
}

static inline void vcx_lag_demux_destroy(struct mlx5_core_dev *mdev, struct mlx5_flow_table *table)
{
	mlx5_lag_demux_cleanup(mdev);
}
#else
static inline struct mlx5_flow_table *vcx_lag_demux_create(struct mlx5_core_dev *mdev)
{
	struct mlx5_flow_namespace *ns = mlx5_get_flow_namespace(mdev, MLX5_FLOW_NAMESPACE_LAG);

	return ns ? mlx5_create_lag_demux_flow_table(ns, 0, 0) : ERR_PTR(-ENODEV);
}

static inline void vcx_lag_demux_destroy(struct mlx5_core_dev *mdev, struct mlx5_flow_table *table)
{
	mlx5_destroy_flow_table(table);
}
#endif

/* Reports a function's netdev: at the start, when it comes, and as NULL when it goes. */
struct vcx_uplink_watch {
	struct mlx5_core_dev *mdev;
	void (*changed)(struct vcx_uplink_watch *watch, struct net_device *netdev);
	struct notifier_block nb;
};

int vcx_uplink_watch_start(struct vcx_uplink_watch *watch);
void vcx_uplink_watch_stop(struct vcx_uplink_watch *watch);

#endif
