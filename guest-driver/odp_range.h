/* SPDX-License-Identifier: GPL-2.0 */
/* A range of a process's addresses behind one key, whose pages come and go. */
#ifndef VCX_ODP_RANGE_H
#define VCX_ODP_RANGE_H

#include "mkey.h"
#include "odp_pages.h"

/**
 * struct vcx_odp_watcher - what the ranges of one MR report to
 * @invalidations: pages taken away from the card
 * @emptied: if set, queued a while after a range has lost its last page
 */
struct vcx_odp_watcher {
	atomic64_t invalidations;
	struct delayed_work *emptied;
};

/**
 * struct vcx_odp_range - its umem's mutex, which reclaim takes, guards the key and its state
 * @dev: the device
 * @umem: the pages
 * @mtts: those of them that are mapped for DMA
 * @watcher: the owner's
 * @walk_lock: written by walks that take only present pages, read by others
 * @mkey: the key
 * @stopped: it has no pages and gets none
 * @fate: what has become of the key; it outlives the range only if the card defies us
 * @users: for an implicit MR, the faults that are using this child
 * @unlisted: for an implicit MR, the root key may not lead here
 */
struct vcx_odp_range {
	struct vcx_dev *dev;
	struct ib_umem_odp *umem;
	dma_addr_t *mtts;
	struct vcx_odp_watcher *watcher;
	struct rw_semaphore walk_lock;
	struct vcx_mkey mkey;
	bool stopped;
	enum vcx_mkey_fate fate;
	unsigned int users;
	bool unlisted;
};

extern const struct mmu_interval_notifier_ops vcx_odp_range_ops;

struct vcx_odp_range *vcx_odp_range_open(struct vcx_dev *dev, struct ib_umem_odp *umem,
					 struct vcx_mapping *mapping,
					 struct vcx_odp_watcher *watcher);
void vcx_odp_range_close(struct vcx_odp_range *range);
int vcx_odp_range_map(struct vcx_odp_range *range, u64 start, u64 length,
		      enum vcx_paging_need need);
int vcx_odp_range_reprotect(struct vcx_odp_range *range, u32 pdn, u32 access);
void vcx_odp_range_report_if_empty(struct vcx_odp_range *range);

static inline bool vcx_odp_range_is_empty(const struct vcx_odp_range *range)
{
	return !READ_ONCE(range->umem->npages);
}

#endif
