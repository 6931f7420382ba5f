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
struct vcx_qp;
struct vcx_umr;

/* A function has one port. */
#define VCX_PORT		1

#define VCX_HW_COUNTERS		31
#define VCX_PORT_EVENTS		7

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

/* The events that have yet to be announced, oldest first and each at most once. */
struct vcx_port_news {
	/* Guards the other fields. An interrupt handler takes it. */
	spinlock_t lock;
	u8 rows[VCX_PORT_EVENTS];
	u8 count;
};

struct vcx_ib_port {
	u16 gid_table_len;
	bool needs_grh;
	/* Several links make up the port, and each is managed by itself. */
	bool has_planes;
	/* A virtual function may be barred from subnet management. */
	bool takes_smps;
	/* Serialises changes of the capability mask. */
	struct mutex caps_lock;

	struct notifier_block event_nb;
	struct vcx_port_news news;
	struct work_struct news_work;
};

struct vcx_gsi {
	/* Guards the other fields against changes. Senders read @proxies without it. */
	struct mutex lock;
	/* QP1, while it is ready to send through proxies. */
	struct vcx_qp *qp;
	/* Each a struct ib_qp, by P_Key index. */
	struct xarray proxies;
};

struct vcx_dev {
	struct ib_device ibdev;
	struct mlx5_core_dev *mdev;
	u64 sys_image_guid;
	u32 vendor_id;
	u16 pkey_table_len;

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
	/* Lets the card read a UMR's list of pages. */
	struct vcx_mkey umr_list_key;
	/* A page of empty MTTs, so that taking pages away needs no allocation. */
	struct mlx5_mtt *umr_zeros;
	struct vcx_umr *umr;
	struct vcx_paging paging;

	/* The verbs QPs and SRQs by hardware number. Interrupt handlers take their locks. */
	struct xarray qps;
	struct xarray srqs;
	struct notifier_block event_nb;
	struct workqueue_struct *flush_wq;
	struct work_struct flush_work;

	/* For an InfiniBand port. */
	struct vcx_ib_port ib;
	struct vcx_gsi gsi;

	/* For an Ethernet port. */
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

static inline bool vcx_is_infiniband(struct mlx5_core_dev *mdev)
{
	return MLX5_CAP_GEN(mdev, port_type) == MLX5_CAP_PORT_TYPE_IB;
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

/* The request is in @reg, and the answer replaces it. */
static inline int vcx_read_register(struct vcx_dev *dev, u16 id, void *reg, size_t size)
{
	return mlx5_core_access_reg(dev->mdev, reg, size, reg, size, id, 0, false);
}

/* In WQEs for a receive ring, and in WQEBBs for a send ring. */
static inline u32 vcx_max_ring_depth(struct mlx5_core_dev *mdev)
{
	return BIT(MLX5_CAP_GEN(mdev, log_max_qp_sz));
}

#endif
