// SPDX-License-Identifier: GPL-2.0
/*
 * Creating and freeing memory keys (mkeys). Where possible a key comes from the cache
 * and is set up by a work request (a UMR); otherwise a firmware command creates it.
 */
#define dev_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/pci.h>
#include <linux/sched/mm.h>
#include <rdma/ib_umem.h>

#include "compat.h"
#include "mkey.h"
#include "queue_mem.h"
#include "umr.h"
#include "vcx_dev.h"

/* The largest persistent entry, and the reach of a 16-bit UMR offset. */
#define VCX_MAX_PERSISTENT_ORDER	22
#define VCX_SHORT_OFFSET_ORDER		16
/* The size of the smallest table, for a key whose few huge pages cover all addresses. */
#define VCX_VAST_PAGES			8

/* The low marks of a warm cache: big keys are rarer, and cost the card more. */
static const struct {
	unsigned int max_order;
	u32 limit;
} vcx_warm_limits[] = {
	{ 9, 32 },
	{ 13, 8 },
	{ 17, 2 },
};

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

static int vcx_destroy_key(struct vcx_dev *dev, u32 key)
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
	return vcx_destroy_key(container_of(cache, struct vcx_dev, cache), key);
}

static const struct vcx_mkey_cache_ops vcx_cache_ops = {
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

static int vcx_map_by_command(struct vcx_dev *dev, struct vcx_mkey *mkey,
			      const struct vcx_mapping *mapping,
			      struct ib_umem *umem)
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

/* Ends DMA through a key in any state. If the card will not destroy it, disable it. */
static int vcx_mkey_discard(struct vcx_dev *dev, struct vcx_mkey *mkey)
{
	int err = vcx_destroy_key(dev, mkey->key);

	if (!err) {
		if (mkey->entry)
			vcx_cache_forget(mkey->entry);
		return 0;
	}

	if (mkey->class.access_mode == MLX5_MKC_ACCESS_MODE_PA || vcx_umr_revoke(dev, mkey->key))
		return err;
	if (mkey->entry)
		vcx_cache_put(mkey->entry, mkey->key);
	return 0;
}

static int vcx_map_by_umr(struct vcx_dev *dev, struct vcx_mkey *mkey,
			  const struct vcx_mapping *mapping, struct ib_umem *umem)
{
	struct vcx_cache_entry *entry;
	int err;

	entry = vcx_cache_get(&dev->cache, &mkey->class, &mkey->key);
	if (IS_ERR(entry))
		return PTR_ERR(entry);

	mkey->entry = entry;
	mkey->class = entry->class;
	err = vcx_umr_enable(dev, mkey->key, mapping, umem);
	if (err && vcx_mkey_discard(dev, mkey)) {
		vcx_cache_forget(entry);
		return -ENOTRECOVERABLE;
	}
	return err;
}

static bool vcx_umr_reaches(const struct vcx_mkey_caps *caps, u32 npages)
{
	return caps->umr_long_offset || npages <= BIT(VCX_SHORT_OFFSET_ORDER);
}

/* A key in stock must be ready for any page size. */
static bool vcx_can_cache(struct vcx_dev *dev, u32 npages)
{
	return dev->cache_mode != VCX_CACHE_OFF && dev->mkey_caps.umr_page_size &&
	       vcx_umr_reaches(&dev->mkey_caps, npages);
}

/*
 * ATS lets the card reach a peer's memory without a detour through the IOMMU.
 * Such traffic is not ordered with that to the host, so the user must allow it.
 */
static bool vcx_uses_ats(const struct vcx_mkey_caps *caps, u32 access, const struct ib_umem *umem)
{
	return caps->ats && umem->is_dmabuf && access & IB_ACCESS_RELAXED_ORDERING;
}

/**
 * vcx_mkey_map_umem - get a key that gives access to pinned pages
 * @dev: the device
 * @mkey: returns the key
 * @mapping: what it is to grant
 * @umem: the pages
 *
 * Return: 0 or a negative errno. After -ENOTRECOVERABLE, a key that could be
 * neither destroyed nor disabled may lead to the pages: they must stay pinned.
 */
int vcx_mkey_map_umem(struct vcx_dev *dev, struct vcx_mkey *mkey,
		      const struct vcx_mapping *mapping, struct ib_umem *umem)
{
	*mkey = (struct vcx_mkey) {
		.class.ats = vcx_uses_ats(&dev->mkey_caps, mapping->access, umem),
		.class.access_mode = MLX5_MKC_ACCESS_MODE_MTT,
		.class.fixed_access = vcx_fixed_access(&dev->mkey_caps, mapping->access),
		.class.ndescs = mapping->npages,
	};

	if (vcx_can_cache(dev, mapping->npages))
		return vcx_map_by_umr(dev, mkey, mapping, umem);

	mkey->class.ndescs = ALIGN(mapping->npages, VCX_MTTS_PER_OCTOWORD);
	return vcx_map_by_command(dev, mkey, mapping, umem);
}

/* Gets a disabled key whose table the caller will load by UMR. */
int vcx_mkey_take(struct vcx_dev *dev, struct vcx_mkey *mkey, u8 access_mode, u32 access,
		  u32 ndescs)
{
	struct vcx_cache_entry *entry;

	*mkey = (struct vcx_mkey) {
		.class.access_mode = access_mode,
		.class.fixed_access = vcx_fixed_access(&dev->mkey_caps, access),
		.class.ndescs = ndescs,
	};
	if (dev->cache_mode == VCX_CACHE_OFF)
		return vcx_mkey_create_for_owner(dev, mkey, dev->pdn, false);

	entry = vcx_cache_get(&dev->cache, &mkey->class, &mkey->key);
	if (IS_ERR(entry))
		return PTR_ERR(entry);

	mkey->entry = entry;
	mkey->class = entry->class;
	return 0;
}

/* Can UMR give @mkey the rights @access to @umem? */
bool vcx_mkey_can_reprotect(struct vcx_dev *dev, const struct vcx_mkey *mkey, u32 access,
			    const struct ib_umem *umem)
{
	return vcx_fixed_access(&dev->mkey_caps, access) == mkey->class.fixed_access &&
	       vcx_uses_ats(&dev->mkey_caps, access, umem) == mkey->class.ats;
}

/* Can UMR turn @mkey into a key for @mapping, provided that the page size suits it? */
bool vcx_mkey_can_remap(struct vcx_dev *dev, const struct vcx_mkey *mkey,
			const struct vcx_mapping *mapping, const struct ib_umem *umem)
{
	return mapping->npages <= mkey->class.ndescs &&
	       vcx_umr_reaches(&dev->mkey_caps, mapping->npages) &&
	       vcx_mkey_can_reprotect(dev, mkey, mapping->access, umem);
}

/**
 * vcx_mkey_unmap - end all DMA through a key, and give it up
 * @dev: the device
 * @mkey: the key
 *
 * Return: 0, or an errno if the card may still reach the memory. Then the
 * caller keeps both the key and the pages.
 */
int vcx_mkey_unmap(struct vcx_dev *dev, struct vcx_mkey *mkey)
{
	if (!mkey->entry || vcx_umr_revoke(dev, mkey->key))
		return vcx_mkey_discard(dev, mkey);

	vcx_cache_put(mkey->entry, mkey->key);
	return 0;
}

enum vcx_mkey_fate vcx_mkey_stop(struct vcx_dev *dev, const struct vcx_mkey *mkey)
{
	unsigned int flags;
	int err;

	if (!vcx_umr_revoke(dev, mkey->key))
		return VCX_MKEY_DISABLED;

	flags = memalloc_noreclaim_save();
	err = vcx_destroy_key(dev, mkey->key);
	memalloc_noreclaim_restore(flags);
	return err ? VCX_MKEY_LIVE : VCX_MKEY_DESTROYED;
}

void vcx_mkey_give_up(struct vcx_dev *dev, const struct vcx_mkey *mkey, enum vcx_mkey_fate fate)
{
	if (mkey->entry && fate == VCX_MKEY_DISABLED)
		vcx_cache_put(mkey->entry, mkey->key);
	else if (mkey->entry)
		vcx_cache_forget(mkey->entry);
	else if (fate == VCX_MKEY_DISABLED)
		vcx_destroy_key(dev, mkey->key);
}

/* A card that reports no limits has the usual page sizes. */
static unsigned long vcx_read_page_sizes(struct mlx5_core_dev *mdev)
{
	unsigned int most = VCX_CAP_GEN_2(mdev, max_mkey_log_entity_size_mtt) ?: VCX_MAX_PAGE_SHIFT;
	unsigned int least = VCX_CAP_GEN_2(mdev, log_min_mkey_entity_size);

	return VCX_PAGE_SIZES & GENMASK(most, 0) & GENMASK(VCX_MAX_PAGE_SHIFT, least);
}

static void vcx_read_mkey_caps(struct mlx5_core_dev *mdev, struct vcx_mkey_caps *caps)
{
	caps->ats = MLX5_CAP_GEN(mdev, ats);
	caps->atomic = MLX5_CAP_GEN(mdev, atomic);
	caps->relaxed_write = MLX5_CAP_GEN(mdev, relaxed_ordering_write);
	caps->relaxed_read = VCX_CAP_GEN(mdev, relaxed_ordering_read) ||
			     (VCX_CAP_GEN(mdev, relaxed_ordering_read_pci_enabled) &&
			      pcie_relaxed_ordering_enabled(mdev->pdev));

	caps->umr_atomic = caps->atomic && !MLX5_CAP_GEN(mdev, umr_modify_atomic_disabled);
	caps->umr_relaxed_read = MLX5_CAP_GEN(mdev, relaxed_ordering_read_umr);
	caps->umr_relaxed_write = MLX5_CAP_GEN(mdev, relaxed_ordering_write_umr);
	caps->umr_page_size = !MLX5_CAP_GEN(mdev, umr_modify_entity_size_disabled);
	caps->umr_long_offset = MLX5_CAP_GEN(mdev, umr_extended_translation_offset);
	caps->umr_wide_page_size = VCX_CAP_GEN_2(mdev, umr_log_entity_size_5);
	caps->page_sizes = vcx_read_page_sizes(mdev);
}

/* A card may have hundreds of other functions, of which few ever register memory. */
static u32 vcx_initial_limit(struct vcx_dev *dev, unsigned int order)
{
	int i;

	if (dev->cache_mode != VCX_CACHE_WARM || !mlx5_core_is_pf(dev->mdev))
		return 0;

	for (i = 0; i < ARRAY_SIZE(vcx_warm_limits); i++)
		if (order <= vcx_warm_limits[i].max_order)
			return vcx_warm_limits[i].limit;
	return 0;
}

static int vcx_add_persistent_entries(struct vcx_dev *dev)
{
	struct vcx_mkey_class class = { .access_mode = MLX5_MKC_ACCESS_MODE_MTT };
	unsigned int order;
	int err;

	for (order = ilog2(VCX_CACHE_MIN_DESCS); order <= VCX_MAX_PERSISTENT_ORDER; order++) {
		class.ndescs = BIT(order);
		if (!vcx_can_cache(dev, class.ndescs))
			break;

		err = vcx_cache_add_persistent(&dev->cache, &class, vcx_initial_limit(dev, order));
		if (err)
			return err;
	}
	return 0;
}

int vcx_mkeys_init(struct vcx_dev *dev)
{
	int err;

	vcx_read_mkey_caps(dev->mdev, &dev->mkey_caps);

	mlx5_cmd_init_async_ctx(dev->mdev, &dev->key_orders);
	dev->cache.follows_demand = dev->cache_mode == VCX_CACHE_WARM;
	err = vcx_cache_init(&dev->cache, &vcx_cache_ops, dev_name(dev->mdev->device));
	if (err)
		return err;

	err = vcx_add_persistent_entries(dev);
	if (err) {
		vcx_mkeys_cleanup(dev);
		return err;
	}

	vcx_cache_debugfs_add(&dev->cache, mlx5_debugfs_get_dev_root(dev->mdev));
	return 0;
}

void vcx_mkeys_cleanup(struct vcx_dev *dev)
{
	vcx_cache_debugfs_remove(&dev->cache);
	vcx_cache_cleanup(&dev->cache);
	mlx5_cmd_cleanup_async_ctx(&dev->key_orders);
}

int vcx_mkeys_start_umr(struct vcx_dev *dev)
{
	int err;

	err = vcx_mkey_map_dma(dev, &dev->umr_list_key, dev->pdn, 0);
	if (err)
		return err;

	err = vcx_umr_init(dev, dev->umr_list_key.key);
	if (err)
		vcx_mkey_unmap(dev, &dev->umr_list_key);
	return err;
}

void vcx_mkeys_stop_umr(struct vcx_dev *dev)
{
	vcx_umr_cleanup(dev);
	vcx_mkey_unmap(dev, &dev->umr_list_key);
}
