/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The parts of a memory key: its context (mkc), and its memory translation table
 * (MTT), which lists the bus address of each page.
 */
#ifndef VCX_MKC_H
#define VCX_MKC_H

#include <linux/mlx5/qp.h>

#include "compat.h"
#include "mkey_class.h"

struct ib_block_iter;
struct vcx_cache_entry;

#define VCX_OCTOWORD		16
#define VCX_MTTS_PER_OCTOWORD	2
/* In mkc.qpn: the key is not bound to one QP. */
#define VCX_MKEY_ANY_QP		0xffffff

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
	/* A page size has a sixth bit, with a bit of its own in a UMR's mask. */
	bool umr_wide_page_size;
	/* A bit for each size that the pages of an MTT key can have. */
	unsigned long page_sizes;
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

#endif
