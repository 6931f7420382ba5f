/* SPDX-License-Identifier: GPL-2.0 */
/* The changes that the driver makes to its keys by user-mode memory registration (UMR). */
#ifndef VCX_UMR_H
#define VCX_UMR_H

#include "mkc.h"

struct ib_umem;
struct vcx_dev;

/* The buffer from which the card reads a long page list, piece by piece. */
struct vcx_umr_buffer {
	struct mlx5_mtt *mtts;
	u32 capacity;
};

/**
 * struct vcx_table_write - new entries for a key's table, counted in MTTs
 * @mkey: the key
 * @first: a multiple of VCX_UMR_MTT_ALIGN
 * @count: how many; zeros follow up to the next such multiple
 * @fill: writes the entries from @first on, piece by piece; NULL for zeros
 * @source: for @fill
 * @buffer: for the pieces, unless there is no @fill or all fits in the request
 * @enable: what the key is to grant afterwards; NULL if it is in use already
 * @indirect: the entries name other keys
 */
struct vcx_table_write {
	u32 mkey;
	u32 first;
	u32 count;
	void (*fill)(void *source, struct mlx5_mtt *mtts, u32 first, u32 count);
	void *source;
	struct vcx_umr_buffer buffer;
	const struct vcx_mapping *enable;
	bool indirect;
};

int vcx_umr_buffer_alloc(struct vcx_umr_buffer *buffer, u32 count);

int vcx_umr_init(struct vcx_dev *dev);
void vcx_umr_cleanup(struct vcx_dev *dev);

/*
 * These sleep, for a bounded time. After a failure the key's state is unknown.
 * All but vcx_umr_enable() stay out of memory reclaim.
 */
int vcx_umr_write(struct vcx_dev *dev, const struct vcx_table_write *write);
int vcx_umr_enable(struct vcx_dev *dev, u32 mkey, const struct vcx_mapping *mapping,
		   struct ib_umem *umem);
int vcx_umr_reprotect(struct vcx_dev *dev, const struct vcx_mkey *mkey, u32 pdn, u32 access);
int vcx_umr_revoke(struct vcx_dev *dev, u32 mkey);

#endif
