// SPDX-License-Identifier: GPL-2.0
/* The firmware commands that create and destroy memory keys, for their owners and for the cache. */
#define dev_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <rdma/ib_umem.h>

#include "compat.h"
#include "mkey_cmd.h"
#include "queue_mem.h"
#include "vcx_dev.h"

/* The size of the smallest table, for a key whose few huge pages cover all addresses. */
#define VCX_VAST_PAGES	8

/* Sets what every CREATE_MKEY needs, and returns the context for the rest. */
static void *vcx_prepare_create(struct vcx_dev *dev, u32 *in,
				const struct vcx_mkey_class *class)
{
	void *mkc = MLX5_ADDR_OF(create_mkey_in, in, memory_key_mkey_entry);

	/* The card reuses indices, so vary the low byte from key to key. */
	MLX5_SET(mkc, mkc, mkey_7_0, (u8)atomic_inc_return(&dev->mkey_serial));
	MLX5_SET(mkc, mkc, qpn, VCX_MKEY_ANY_QP);
	MLX5_SET(mkc, mkc, access_mode_1_0, class->access_mode);
	MLX5_SET(mkc, mkc, ma_translation_mode, class->ats);
	MLX5_SET(mkc, mkc, translations_octword_size, vcx_mkey_octowords(class));
	MLX5_SET(mkc, mkc, umr_en, class->access_mode != MLX5_MKC_ACCESS_MODE_PA);
	return mkc;
}

static void vcx_prepare_disabled(struct vcx_dev *dev, u32 *in,
				 const struct vcx_mkey_class *class, u32 pdn)
{
	void *mkc = vcx_prepare_create(dev, in, class);

	vcx_mkc_set_access(mkc, &dev->mkey_caps, class->fixed_access);
	MLX5_SET(mkc, mkc, free, 1);
	MLX5_SET(mkc, mkc, pd, pdn);
	if (class->access_mode != MLX5_MKC_ACCESS_MODE_KLMS)
		MLX5_SET(mkc, mkc, log_page_size, PAGE_SHIFT);
}

static u8 *vcx_retired_variant(struct vcx_dev *dev, u32 key)
{
	return &dev->retired_variants[mlx5_mkey_to_idx(key) % ARRAY_SIZE(dev->retired_variants)];
}

int vcx_mkey_destroy(struct vcx_dev *dev, u32 key)
{
	int err;

	WRITE_ONCE(*vcx_retired_variant(dev, key), mlx5_mkey_variant(key));
	err = mlx5_core_destroy_mkey(dev->mdev, key);

	/* mlx5_core logs the failure of every command but this one. */
	if (err)
		dev_warn_ratelimited(dev->mdev->device, "cannot destroy key %#x: %pe\n",
				     key, ERR_PTR(err));
	return err;
}

/* Continues the low byte from the last key with this index. Enabling the key sets it. */
static u32 vcx_next_key_at(struct vcx_dev *dev, u32 index)
{
	u32 key = mlx5_idx_to_mkey(index);

	return ib_inc_rkey(key | READ_ONCE(*vcx_retired_variant(dev, key)));
}

static int vcx_create_for_cache(struct vcx_mkey_cache *cache,
				const struct vcx_mkey_class *class, u32 *key)
{
	struct vcx_dev *dev = container_of(cache, struct vcx_dev, cache);
	u32 in[MLX5_ST_SZ_DW(create_mkey_in)] = {};
	int err;

	vcx_prepare_disabled(dev, in, class, dev->pdn);
	err = mlx5_core_create_mkey(dev->mdev, key, in, sizeof(in));
	if (!err)
		*key = vcx_next_key_at(dev, mlx5_mkey_to_idx(*key));
	return err;
}

struct vcx_key_order {
	struct mlx5_async_work work;
	struct work_struct waiting_work;
	struct vcx_cache_entry *entry;
	u32 in[MLX5_ST_SZ_DW(create_mkey_in)];
	u32 out[MLX5_ST_SZ_DW(create_mkey_out)];
};

static void vcx_order_answered(int status, struct mlx5_async_work *work)
{
	struct vcx_key_order *order = container_of(work, struct vcx_key_order, work);
	struct vcx_dev *dev = container_of(order->entry->cache, struct vcx_dev, cache);
	int err = mlx5_cmd_check(dev->mdev, status, order->in, order->out);
	u32 index = MLX5_GET(create_mkey_out, order->out, mkey_index);

	vcx_cache_deliver(order->entry, err ? 0 : vcx_next_key_at(dev, index), err);
	kfree(order);
}

static void vcx_order_and_wait(struct work_struct *work)
{
	struct vcx_key_order *order = container_of(work, struct vcx_key_order, waiting_work);
	struct vcx_dev *dev = container_of(order->entry->cache, struct vcx_dev, cache);

	vcx_order_answered(mlx5_cmd_do(dev->mdev, order->in, sizeof(order->in), order->out,
				       sizeof(order->out)), &order->work);
}

static int vcx_order_for_cache(struct vcx_cache_entry *entry)
{
	struct vcx_dev *dev = container_of(entry->cache, struct vcx_dev, cache);
	struct vcx_key_order *order = kzalloc(sizeof(*order), GFP_KERNEL);
	int err;

	if (!order)
		return -ENOMEM;

	order->entry = entry;
	vcx_prepare_disabled(dev, order->in, &entry->class, dev->pdn);
	MLX5_SET(create_mkey_in, order->in, opcode, MLX5_CMD_OP_CREATE_MKEY);
	if (!VCX_CALLBACKS_ARE_SAFE) {
		INIT_WORK(&order->waiting_work, vcx_order_and_wait);
		queue_work(dev->cache.wq, &order->waiting_work);
		return 0;
	}

	err = mlx5_cmd_exec_cb(&dev->key_orders, order->in, sizeof(order->in), order->out,
			       sizeof(order->out), vcx_order_answered, &order->work);
	if (err)
		kfree(order);
	return err;
}

static int vcx_destroy_for_cache(struct vcx_mkey_cache *cache, u32 key)
{
	return vcx_mkey_destroy(container_of(cache, struct vcx_dev, cache), key);
}

const struct vcx_mkey_cache_ops vcx_cache_ops = {
	.create = vcx_create_for_cache,
	.order = vcx_order_for_cache,
	.destroy = vcx_destroy_for_cache,
};

static int vcx_create_uncached(struct vcx_dev *dev, u32 *key, u32 *in, size_t size)
{
	int err = mlx5_core_create_mkey(dev->mdev, key, in, size);

	if (err && vcx_cache_give_back(&dev->cache))
		err = mlx5_core_create_mkey(dev->mdev, key, in, size);
	return err;
}

/* Makes a disabled key of the class that is set, for UMRs from QPs of @pdn. */
int vcx_mkey_create_for_owner(struct vcx_dev *dev, struct vcx_mkey *mkey, u32 pdn,
			      bool peer_may_invalidate)
{
	u32 in[MLX5_ST_SZ_DW(create_mkey_in)] = {};

	vcx_prepare_disabled(dev, in, &mkey->class, pdn);
	MLX5_SET(create_mkey_in, in, memory_key_mkey_entry.en_rinval, peer_may_invalidate);
	return vcx_create_uncached(dev, &mkey->key, in, sizeof(in));
}

/*
 * Makes a key whose addresses are bus addresses. They may be a peer device's,
 * and the kernel's consumers wait for completions, so no order is needed.
 */
int vcx_mkey_map_dma(struct vcx_dev *dev, struct vcx_mkey *mkey, u32 pdn, u32 access)
{
	u32 in[MLX5_ST_SZ_DW(create_mkey_in)] = {};
	void *mkc;

	mkey->class.access_mode = MLX5_MKC_ACCESS_MODE_PA;
	mkey->class.ats = dev->mkey_caps.ats;
	mkc = vcx_prepare_create(dev, in, &mkey->class);
	vcx_mkc_set_access(mkc, &dev->mkey_caps, access | IB_ACCESS_RELAXED_ORDERING);
	MLX5_SET(mkc, mkc, pd, pdn);
	MLX5_SET(mkc, mkc, length64, 1);
	return vcx_create_uncached(dev, &mkey->key, in, sizeof(in));
}

/* Makes a key for every address, all of whose pages are absent. */
int vcx_mkey_map_nothing(struct vcx_dev *dev, struct vcx_mkey *mkey, u32 pdn, u32 access)
{
	u32 in[MLX5_ST_SZ_DW(create_mkey_in) + VCX_VAST_PAGES * MLX5_ST_SZ_DW(mtt)] = {};
	struct vcx_mapping mapping = {
		.pdn = pdn,
		.access = access,
		.length = VCX_ALL_ADDRESSES,
		.page_shift = BITS_PER_TYPE(u64) - ilog2(VCX_VAST_PAGES),
	};

	*mkey = (struct vcx_mkey) {
		.class.access_mode = MLX5_MKC_ACCESS_MODE_MTT,
		.class.ndescs = VCX_VAST_PAGES,
	};
	vcx_mkc_set_mapping(vcx_prepare_create(dev, in, &mkey->class), &dev->mkey_caps, &mapping);
	MLX5_SET(create_mkey_in, in, translations_octword_actual_size,
		 vcx_mkey_octowords(&mkey->class));
	MLX5_SET(create_mkey_in, in, pg_access, 1);
	return vcx_create_uncached(dev, &mkey->key, in, sizeof(in));
}

/* Makes an enabled key of the class that is set, for the pinned pages of @umem. */
int vcx_mkey_map_by_command(struct vcx_dev *dev, struct vcx_mkey *mkey,
			    const struct vcx_mapping *mapping, struct ib_umem *umem)
{
	u32 octowords = vcx_mkey_octowords(&mkey->class);
	size_t size = MLX5_ST_SZ_BYTES(create_mkey_in) + (size_t)octowords * VCX_OCTOWORD;
	struct ib_block_iter pages;
	u32 *in;
	int err;

	if (size > INT_MAX)
		return vcx_refuse(&dev->ibdev, -EINVAL, "%u pages are too many for a command",
				  mapping->npages);
	in = vcx_zalloc_paged(size);
	if (!in)
		return -ENOMEM;

	vcx_mkc_set_mapping(vcx_prepare_create(dev, in, &mkey->class),
			    &dev->mkey_caps, mapping);
	MLX5_SET(create_mkey_in, in, translations_octword_actual_size, octowords);

	/* Without paging, the card takes no permission bits in this list. */
	MLX5_SET(create_mkey_in, in, pg_access, MLX5_CAP_GEN(dev->mdev, pg));
	__rdma_umem_block_iter_start(&pages, umem, BIT(mapping->page_shift));
	vcx_fill_mtts(MLX5_ADDR_OF(create_mkey_in, in, klm_pas_mtt), &pages,
		      mapping->npages, MLX5_CAP_GEN(dev->mdev, pg) ? MLX5_MTT_PERM_RW : 0);

	err = vcx_create_uncached(dev, &mkey->key, in, size);
	kvfree(in);
	return err;
}
