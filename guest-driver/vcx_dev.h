/* SPDX-License-Identifier: GPL-2.0 */
/*
 * struct vcx_dev, the state of one device. The queues' headers include this one, so it
 * holds only pointers to them.
 */
#ifndef VCX_DEV_H
#define VCX_DEV_H

#include <linux/cleanup.h>
#include <linux/mlx5/driver.h>
#include <rdma/ib_verbs.h>

#include "compat.h"
#include "mkc.h"
#include "mkey_cache.h"
#include "refusal.h"

struct vcx_placeholders;
struct vcx_umr;

/* A function has one port, and on RoCE a port has one P_Key. */
#define VCX_PORT		1
#define VCX_PKEY_TABLE_LEN	1

#define VCX_HW_COUNTERS		31

struct vcx_paging {
	struct ib_odp_caps caps;
	/* Faults name the key that lacks a page, and not the request that needs it. */
	bool by_memory;
	u32 null_key;
	/* The paged MRs by the index of each key that a fault may name. */
	struct xarray mrs;

	struct mlx5_eq *eq;
	struct notifier_block eq_nb;
	struct work_struct drain_work;
	/* For whatever may wait on a process's memory. */
	struct workqueue_struct *wq;
	atomic_t prefetches;
};

struct vcx_lag {
	/* 0 if there is no LAG. mlx5_core makes a new device when that changes. */
	u8 ports;
	atomic_t last_affinity;
	struct mlx5_flow_table *demux;
};

struct vcx_dev {
	struct ib_device ibdev;
	struct mlx5_core_dev *mdev;
	u64 sys_image_guid;
	u32 vendor_id;

	/* The driver's PD, for the UMR queue, the placeholders and every disabled key. */
	u32 pdn;
	/* The doorbell of all kernel queues. */
	struct mlx5_sq_bfreg bfreg;
	struct vcx_placeholders *placeholders;
	u8 counter_set;
	/* The hardware counters that this card has. */
	struct rdma_stat_desc hw_counters[VCX_HW_COUNTERS];
	unsigned int hw_counter_count;
	/* Ends a receive WQE that does not fill its slot. */
	__be32 end_of_list_key;

	struct vcx_mkey_caps mkey_caps;
	enum vcx_cache_mode cache_mode;
	struct vcx_mkey_cache cache;
	struct mlx5_async_ctx key_orders;
	atomic_t mkey_serial;
	/* The low bytes of destroyed keys, by index; a clash only overwrites one. */
	u8 retired_variants[1024];
	struct vcx_mkey umr_list_key;
	struct vcx_umr *umr;
	struct vcx_paging paging;

	/* The verbs QPs and SRQs by hardware number. Interrupt handlers take their locks. */
	struct xarray qps;
	struct xarray srqs;
	struct notifier_block event_nb;
	struct workqueue_struct *flush_wq;
	struct work_struct flush_work;

	struct vcx_lag lag;
	struct vcx_uplink_watch uplink;
	struct notifier_block netdev_nb;
	/* The state last announced; an int, so that it can be exchanged. */
	int port_active;
	/* Set by events, which cannot take the lock below. */
	int speed_is_stale;
	/* Guards @speed and @width. */
	struct mutex speed_lock;
	u16 speed;
	u8 width;

	struct dentry *caps_file;
};

#define to_vcx_dev(p) container_of(p, struct vcx_dev, ibdev)

static inline struct device *vcx_dma_device(struct vcx_dev *dev)
{
	return &dev->mdev->pdev->dev;
}

static inline bool vcx_has_xrc(struct vcx_dev *dev)
{
	return MLX5_CAP_GEN(dev->mdev, xrc);
}

/* A dead card answers nothing, and comes back only as a new device. */
static inline bool vcx_is_dead(struct vcx_dev *dev)
{
	return READ_ONCE(dev->mdev->state) == MLX5_DEVICE_STATE_INTERNAL_ERROR;
}

/* A dead card raises no completion events, so call this wherever one would be due. */
static inline void vcx_flush_if_dead(struct vcx_dev *dev)
{
	if (unlikely(vcx_is_dead(dev)))
		queue_work(dev->flush_wq, &dev->flush_work);
}

/* In WQEs for a receive ring, and in WQEBBs for a send ring. */
static inline u32 vcx_max_ring_depth(struct mlx5_core_dev *mdev)
{
	return BIT(MLX5_CAP_GEN(mdev, log_max_qp_sz));
}

#endif
