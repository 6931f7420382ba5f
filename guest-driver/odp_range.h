/* SPDX-License-Identifier: GPL-2.0 */
/* An on-demand paging range: part of a process's address space, mapped by one key. */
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
 * @watcher: where it reports to its MR
 * @walk_lock: held for writing by walks that take only present pages, for reading by others
 * @mkey: the key
 * @stopped: the key has been stopped, so no page is or will be mapped
 * @fate: the key's state; it stays live only if the card can neither disable nor destroy it
 * @users: for an implicit MR, the faults that are using this child
 * @unlisted: for an implicit MR, the root key's slot may not point to this child yet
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
