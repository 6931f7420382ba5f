// SPDX-License-Identifier: GPL-2.0
/* The stages of a probe that prepare for memory keys: the cache, and the UMR queue. */
#include <linux/pci.h>

#include "compat.h"
#include "mkey.h"
#include "mkey_setup.h"
#include "queue_mem.h"
#include "umr.h"
#include "vcx_dev.h"

#define VCX_MAX_PERSISTENT_ORDER	22

/* The low marks of a warm cache: big keys are rarer, and cost the card more. */
static const struct {
	unsigned int max_order;
	u32 limit;
} vcx_warm_limits[] = {
	{ 9, 32 },
	{ 13, 8 },
	{ 17, 2 },
};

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
		if (!vcx_mkey_can_cache(dev, class.ndescs))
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

	err = vcx_umr_init(dev);
	if (err)
		vcx_mkey_unmap(dev, &dev->umr_list_key);
	return err;
}

void vcx_mkeys_stop_umr(struct vcx_dev *dev)
{
	vcx_umr_cleanup(dev);
	vcx_mkey_unmap(dev, &dev->umr_list_key);
}
