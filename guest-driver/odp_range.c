// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps a key's table in step with a process's page tables.
 *
 * An MTT is either empty or what the range's list has for it. Reclaim waits
 * for the umem's mutex, so nothing may enter reclaim while it holds that.
 */
#define dev_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "mkey.h"
#include "odp_range.h"
#include "umr.h"
#include "umr_wqe.h"
#include "vcx_dev.h"

/* A range that is in use tends to be empty only for a moment. */
#define VCX_EMPTY_GRACE		HZ
#define VCX_ZAP_ATTEMPTS	2

/* Ends the range's life, and lets go of all its pages. */
static void vcx_stop(struct vcx_odp_range *range)
{
	struct ib_umem_odp *umem = range->umem;

	lockdep_assert_held(&umem->umem_mutex);

	range->stopped = true;
	if (range->fate == VCX_MKEY_LIVE)
		range->fate = vcx_mkey_stop(range->dev, &range->mkey);
	if (range->fate == VCX_MKEY_LIVE) {
		dev_err_ratelimited(range->dev->mdev->device,
				    "cannot stop key %#x; leaking %d pages\n",
				    range->mkey.key, umem->npages);
		vcx_odp_pages_abandon(umem, range->mtts);
	}
	vcx_odp_pages_unmap(umem, range->mtts, ib_umem_start(umem), ib_umem_end(umem));
}

/* Neighbours that share a block with these pages only have to fault again. */
static void vcx_zap(struct vcx_odp_range *range, u32 first, u32 end)
{
	struct vcx_table_write write = {
		.mkey = range->mkey.key,
		.first = ALIGN_DOWN(first, VCX_UMR_MTT_ALIGN),
		.count = ALIGN(end, VCX_UMR_MTT_ALIGN) - ALIGN_DOWN(first, VCX_UMR_MTT_ALIGN),
	};
	int attempt;

	if (range->stopped)
		return;

	for (attempt = 0; attempt < VCX_ZAP_ATTEMPTS; attempt++)
		if (!vcx_umr_write(range->dev, &write))
			return;

	/* The kernel takes these pages regardless, so disable or destroy the whole key. */
	vcx_stop(range);
}

/* Clears ("zaps") the MTTs of the mapped pages, with one UMR for each run of nearby ones. */
static void vcx_zap_mapped(struct vcx_odp_range *range, u32 first, u32 end)
{
	u32 i, run_first = 0, run_end = 0, pages = 0;

	for (i = first; i < end; i++) {
		if (!range->mtts[i])
			continue;

		if (pages && i - run_end >= VCX_UMR_MTT_ALIGN) {
			vcx_zap(range, run_first, run_end);
			run_first = i;
		}
		if (!pages++)
			run_first = i;
		run_end = i + 1;
	}
	if (pages)
		vcx_zap(range, run_first, run_end);
	atomic64_add(pages, &range->watcher->invalidations);
}

void vcx_odp_range_report_if_empty(struct vcx_odp_range *range)
{
	if (range->watcher->emptied && vcx_odp_range_is_empty(range))
		queue_delayed_work(range->dev->paging.wq, range->watcher->emptied,
				   VCX_EMPTY_GRACE);
}

static bool vcx_invalidate(struct mmu_interval_notifier *notifier,
			   const struct mmu_notifier_range *change, unsigned long sequence)
{
	struct ib_umem_odp *umem = container_of(notifier, struct ib_umem_odp, notifier);
	u64 start = max(change->start, ib_umem_start(umem));
	u64 end = min(change->end, ib_umem_end(umem));
	struct vcx_odp_range *range;

	if (!mmu_notifier_range_blockable(change))
		return false;

	guard(mutex)(&umem->umem_mutex);

	mmu_interval_set_seq(notifier, sequence);
	range = umem->private;
	if (!range || !umem->npages)
		return true;

	start = ALIGN_DOWN(start, BIT(umem->page_shift));
	vcx_zap_mapped(range, vcx_page_index(umem, start), vcx_page_index(umem, end - 1) + 1);
	vcx_odp_pages_unmap(umem, range->mtts, start, end);
	vcx_odp_range_report_if_empty(range);
	return true;
}

const struct mmu_interval_notifier_ops vcx_odp_range_ops = {
	.invalidate = vcx_invalidate,
};

static void vcx_fill_from_range(void *source, struct mlx5_mtt *mtts, u32 first, u32 count)
{
	struct vcx_odp_range *range = source;
	u32 i;

	for (i = 0; i < count; i++)
		mtts[i].ptag = cpu_to_be64(first + i < ib_umem_odp_num_pages(range->umem) ?
					   range->mtts[first + i] : 0);
}

/*
 * Walks only the gaps between mapped pages. Those can seem absent, as munmap()
 * shows its hole before it invalidates. The core would then warn, and forget
 * which page it has to mark dirty.
 */
static int vcx_get_present_pages(struct vcx_odp_range *range, u32 first, u32 end)
{
	struct ib_umem_odp *umem = range->umem;
	u32 gap, gap_end;
	int pages;

	/* Walks share one list, so a gap must not be faulted in meanwhile. */
	guard(rwsem_write)(&range->walk_lock);

	for (gap = first; gap < end; gap = gap_end + 1) {
		gap_end = gap;
		while (gap_end < end && !READ_ONCE(range->mtts[gap_end]))
			gap_end++;
		if (gap_end == gap)
			continue;

		pages = vcx_odp_pages_map(umem, range->mtts,
					  ib_umem_start(umem) + ((u64)gap << umem->page_shift),
					  (u64)(gap_end - gap) << umem->page_shift,
					  VCX_PAGE_IF_PRESENT);
		if (pages < 0)
			return pages;
		mutex_unlock(&umem->umem_mutex);
	}

	mutex_lock(&umem->umem_mutex);
	return end - first;
}

/* On success, returns the number of pages with the umem's mutex held. */
static int vcx_get_pages(struct vcx_odp_range *range, u64 start, u64 length,
			 enum vcx_paging_need need)
{
	if (need == VCX_PAGE_IF_PRESENT)
		return vcx_get_present_pages(range, vcx_page_index(range->umem, start),
					     vcx_page_index(range->umem, start + length - 1) + 1);

	guard(rwsem_read)(&range->walk_lock);
	return vcx_odp_pages_map(range->umem, range->mtts, start, length, need);
}

/**
 * vcx_odp_range_map - let the card reach a process's pages
 * @range: where they are
 * @start: the process's address
 * @length: bytes, all within @range
 * @need: what for
 *
 * Return: the number of base pages, or a negative errno.
 */
int vcx_odp_range_map(struct vcx_odp_range *range, u64 start, u64 length,
		      enum vcx_paging_need need)
{
	struct ib_umem_odp *umem = range->umem;
	struct vcx_table_write write = {
		.mkey = range->mkey.key,
		.first = ALIGN_DOWN(vcx_page_index(umem, start), VCX_UMR_MTT_ALIGN),
		.fill = vcx_fill_from_range,
		.source = range,
	};
	int pages, err;

	write.count = ALIGN(vcx_page_index(umem, start + length - 1) + 1, VCX_UMR_MTT_ALIGN) -
		      write.first;
	err = vcx_umr_buffer_alloc(&write.buffer, write.count);
	if (err)
		return err;

	pages = vcx_get_pages(range, start, length, need);
	if (pages >= 0) {
		err = range->stopped ? -EFAULT : vcx_umr_write(range->dev, &write);
		if (range->stopped)
			vcx_odp_pages_unmap(umem, range->mtts,
					    ALIGN_DOWN(start, BIT(umem->page_shift)),
					    start + length);
		mutex_unlock(&umem->umem_mutex);
	}
	kfree(write.buffer.mtts);

	/* The process kept changing its mappings. The card will ask again. */
	if (pages == -EBUSY)
		return 0;
	if (pages < 0)
		return pages;
	return err ?: pages << (umem->page_shift - PAGE_SHIFT);
}

int vcx_odp_range_reprotect(struct vcx_odp_range *range, u32 pdn, u32 access)
{
	guard(mutex)(&range->umem->umem_mutex);

	if (range->stopped)
		return -EIO;
	return vcx_umr_reprotect(range->dev, &range->mkey, pdn, access);
}

/* A key from the cache still has its last user's pages. */
static int vcx_enable_empty(struct vcx_odp_range *range, const struct vcx_mapping *mapping)
{
	struct vcx_table_write write = {
		.mkey = range->mkey.key,
		.count = mapping->npages,
		.enable = mapping,
	};
	int err;

	err = vcx_umr_buffer_alloc(&write.buffer, write.count);
	if (err)
		return err;

	if (write.buffer.mtts)
		memset(write.buffer.mtts, 0, write.buffer.capacity * sizeof(*write.buffer.mtts));
	err = vcx_umr_write(range->dev, &write);
	kfree(write.buffer.mtts);
	return err;
}

/* Takes over @umem, even on failure, and completes @mapping with its geometry. */
struct vcx_odp_range *vcx_odp_range_open(struct vcx_dev *dev, struct ib_umem_odp *umem,
					 struct vcx_mapping *mapping,
					 struct vcx_odp_watcher *watcher)
{
	struct vcx_odp_range *range;
	unsigned long page_size;
	int err;

	if (IS_ERR(umem))
		return ERR_PTR(vcx_refuse_memory(&dev->ibdev, PTR_ERR(umem), "a paged MR",
						 mapping->iova, mapping->length));

	page_size = BIT(umem->page_shift);
	err = vcx_check_range(&dev->ibdev, "the number of an MR's pages", ib_umem_odp_num_pages(umem),
			      0, VCX_CACHE_MAX_DESCS) ?:
	      vcx_require(&dev->ibdev, IS_ALIGNED(umem->umem.address - mapping->iova, page_size),
			  "the MR's address and iova lie at different offsets in their pages") ?:
	      vcx_require(&dev->ibdev, page_size & dev->mkey_caps.page_sizes,
			  "the card has no pages of %lu bytes", page_size);
	if (err)
		goto err_umem;

	mapping->page_shift = umem->page_shift;
	mapping->npages = ib_umem_odp_num_pages(umem);
	err = -ENOMEM;
	range = kzalloc(sizeof(*range), GFP_KERNEL);
	if (!range)
		goto err_umem;

	range->mtts = vcx_odp_mtts_alloc(umem);
	if (!range->mtts)
		goto err_range;

	err = vcx_mkey_take(dev, &range->mkey, MLX5_MKC_ACCESS_MODE_MTT, mapping->access,
			    ALIGN(mapping->npages, VCX_UMR_MTT_ALIGN));
	if (err)
		goto err_mtts;

	range->dev = dev;
	range->umem = umem;
	range->watcher = watcher;
	init_rwsem(&range->walk_lock);
	scoped_guard(mutex, &umem->umem_mutex)
		umem->private = range;

	err = vcx_enable_empty(range, mapping);
	if (err) {
		vcx_odp_range_close(range);
		return ERR_PTR(err);
	}
	return range;

err_mtts:
	vcx_odp_mtts_free(range->mtts);
err_range:
	kfree(range);
err_umem:
	ib_umem_odp_release(umem);
	return ERR_PTR(err);
}

/* Nobody may be mapping pages. Invalidations may well be going on. */
void vcx_odp_range_close(struct vcx_odp_range *range)
{
	struct ib_umem_odp *umem = range->umem;

	/*
	 * Do both under one lock, so that an invalidation neither skips a live key nor
	 * sends a UMR to a stopped one.
	 */
	scoped_guard(mutex, &umem->umem_mutex) {
		vcx_stop(range);
		umem->private = NULL;
	}

	vcx_odp_mtts_free(range->mtts);
	ib_umem_odp_release(umem);
	vcx_mkey_give_up(range->dev, &range->mkey, range->fate);
	kfree(range);
}
