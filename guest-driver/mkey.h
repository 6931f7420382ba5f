/* SPDX-License-Identifier: GPL-2.0 */
/* Memory keys: what the card can do with them, and their life cycle. */
#ifndef VCX_MKEY_H
#define VCX_MKEY_H

#include <linux/mlx5/qp.h>

#include "mkey_cache.h"

struct ib_block_iter;
struct ib_umem;
struct vcx_dev;

#define VCX_OCTOWORD		16
#define VCX_MTTS_PER_OCTOWORD	2
/* In mkc.qpn: the key is not bound to one QP. */
#define VCX_MKEY_ANY_QP		0xffffff

enum vcx_cache_mode {
	VCX_CACHE_WARM,
	VCX_CACHE_COLD,
	VCX_CACHE_OFF,
};

/* The attributes that keys have on this card, and those that UMR can change. */
struct vcx_mkey_caps {
	bool ats;
	bool atomic;
	bool relaxed_read;
	bool relaxed_write;
	bool umr_atomic;
	bool umr_relaxed_read;
	bool umr_relaxed_write;
	bool umr_page_size;
	bool umr_long_offset;
};

/* As the length of a mapping: every address. */
#define VCX_ALL_ADDRESSES	U64_MAX

/* What an enabled key grants. */
struct vcx_mapping {
	u32 pdn;
	u32 access;
	u64 iova;
	u64 length;
	unsigned int page_shift;
	u32 npages;
};

/**
 * struct vcx_mkey - a key that has an owner
 * @key: index and low byte
 * @class: its fixed attributes; ndescs is its real capacity
 * @entry: the cache entry that it came from, if any
 */
struct vcx_mkey {
	u32 key;
	struct vcx_mkey_class class;
	struct vcx_cache_entry *entry;
};

/* The size of a key's table, in the unit that the card counts in. */
static inline u32 vcx_mkey_octowords(const struct vcx_mkey_class *class)
{
	if (class->access_mode == MLX5_MKC_ACCESS_MODE_MTT)
		return DIV_ROUND_UP(class->ndescs, VCX_MTTS_PER_OCTOWORD);
	return class->ndescs;
}

u32 vcx_fixed_access(const struct vcx_mkey_caps *caps, u32 access);
void vcx_mkc_set_access(void *mkc, const struct vcx_mkey_caps *caps, u32 access);
void vcx_mkc_set_mapping(void *mkc, const struct vcx_mkey_caps *caps,
			 const struct vcx_mapping *mapping);
void vcx_fill_mtts(struct mlx5_mtt *mtts, struct ib_block_iter *pages, u32 count,
		   u64 permissions);

int vcx_mkeys_init(struct vcx_dev *dev);
void vcx_mkeys_cleanup(struct vcx_dev *dev);

int vcx_mkey_create_for_owner(struct vcx_dev *dev, struct vcx_mkey *mkey, u32 pdn,
			      bool peer_may_invalidate);
int vcx_mkey_map_dma(struct vcx_dev *dev, struct vcx_mkey *mkey, u32 pdn, u32 access);
int vcx_mkey_map_umem(struct vcx_dev *dev, struct vcx_mkey *mkey,
		      const struct vcx_mapping *mapping, struct ib_umem *umem);
int vcx_mkey_take(struct vcx_dev *dev, struct vcx_mkey *mkey, u8 access_mode, u32 access,
		  u32 ndescs);
bool vcx_mkey_can_reprotect(struct vcx_dev *dev, const struct vcx_mkey *mkey, u32 access,
			    const struct ib_umem *umem);
bool vcx_mkey_can_remap(struct vcx_dev *dev, const struct vcx_mkey *mkey,
			const struct vcx_mapping *mapping, const struct ib_umem *umem);
int vcx_mkey_unmap(struct vcx_dev *dev, struct vcx_mkey *mkey);

/* What became of a key that was to be stopped. */
enum vcx_mkey_fate {
	VCX_MKEY_LIVE,
	VCX_MKEY_DISABLED,
	VCX_MKEY_DESTROYED,
};

/* vcx_mkey_unmap() in two halves, the first of which stays out of memory reclaim. */
enum vcx_mkey_fate vcx_mkey_stop(struct vcx_dev *dev, const struct vcx_mkey *mkey);
void vcx_mkey_give_up(struct vcx_dev *dev, const struct vcx_mkey *mkey, enum vcx_mkey_fate fate);

#endif
