// SPDX-License-Identifier: GPL-2.0
/*
 * Creating and freeing memory keys (mkeys). Where possible a key comes from the cache
 * and is set up by a work request (a UMR); otherwise a firmware command creates it.
 */
#include <linux/sched/mm.h>
#include <rdma/ib_umem.h>

#include "mkey.h"
#include "umr.h"
#include "vcx_dev.h"

/* The reach of a 16-bit UMR offset. */
#define VCX_SHORT_OFFSET_ORDER	16

/* Ends DMA through a key in any state. If the card will not destroy it, disable it. */
static int vcx_mkey_discard(struct vcx_dev *dev, struct vcx_mkey *mkey)
{
	int err = vcx_mkey_destroy(dev, mkey->key);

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
bool vcx_mkey_can_cache(struct vcx_dev *dev, u32 npages)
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

	if (vcx_mkey_can_cache(dev, mapping->npages))
		return vcx_map_by_umr(dev, mkey, mapping, umem);

	mkey->class.ndescs = ALIGN(mapping->npages, VCX_MTTS_PER_OCTOWORD);
	return vcx_mkey_map_by_command(dev, mkey, mapping, umem);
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
	err = vcx_mkey_destroy(dev, mkey->key);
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
		vcx_mkey_destroy(dev, mkey->key);
}
