// SPDX-License-Identifier: GPL-2.0
/* The changes that the driver makes to its keys by user-mode memory registration (UMR). */
#include <linux/sizes.h>
#include <rdma/ib_umem.h>

#include "compat.h"
#include "umr.h"
#include "umr_queue.h"
#include "umr_wqe.h"
#include "vcx_dev.h"

#define VCX_UMR_LIST_SIZE	SZ_128K

static int vcx_umr_execute_with_list(struct vcx_dev *dev, struct vcx_umr_wqe *wqe,
				     struct mlx5_mtt *list, u32 count)
{
	u32 padded = ALIGN(count, VCX_UMR_MTT_ALIGN);
	struct device *dma_device = vcx_dma_device(dev);
	size_t size = padded * sizeof(*list);
	dma_addr_t dma;
	int err;

	memset(list + count, 0, (padded - count) * sizeof(*list));
	dma = dma_map_single(dma_device, list, size, DMA_TO_DEVICE);
	if (dma_mapping_error(dma_device, dma))
		return -ENOMEM;

	vcx_umr_point_at_list(wqe, dev->umr_list_key.key, dma);
	err = vcx_umr_execute(dev, wqe);
	dma_unmap_single(dma_device, dma, size, DMA_TO_DEVICE);
	return err;
}

/*
 * A bigger buffer means fewer round trips, but a page will do. Its size is a
 * power of two, which gives the card the alignment that it needs. If @count
 * MTTs fit in a request, there is none. Use kfree().
 */
int vcx_umr_buffer_alloc(struct vcx_umr_buffer *buffer, u32 count)
{
	size_t size;

	*buffer = (struct vcx_umr_buffer) {};
	if (count <= VCX_UMR_MTT_ALIGN)
		return 0;

	count = min_t(u32, count, VCX_UMR_LIST_SIZE / sizeof(*buffer->mtts));
	size = max_t(size_t, roundup_pow_of_two(count) * sizeof(*buffer->mtts), PAGE_SIZE);
	if (size > PAGE_SIZE)
		buffer->mtts = kmalloc(size, GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN);
	if (!buffer->mtts) {
		size = PAGE_SIZE;
		buffer->mtts = kmalloc(size, GFP_KERNEL);
	}
	buffer->capacity = size / sizeof(*buffer->mtts);
	return buffer->mtts ? 0 : -ENOMEM;
}

static int vcx_umr_write_piece(struct vcx_dev *dev, const struct vcx_table_write *write,
			       struct mlx5_mtt *list, u32 first, u32 count)
{
	bool is_inline = count <= VCX_UMR_MTT_ALIGN;
	struct vcx_umr_wqe wqe;

	if (write->enable)
		vcx_umr_build_load(&wqe, write->mkey, first, count);
	else
		vcx_umr_build_update(&wqe, write->mkey, first, count);
	if (write->enable && first + count == write->first + write->count)
		vcx_umr_add_enable(&wqe, &dev->mkey_caps, write->enable);
	if (write->indirect)
		vcx_umr_overrule_owner(&wqe);

	if (write->fill)
		write->fill(write->source, is_inline ? wqe.mtts : list, first, count);
	if (is_inline)
		return vcx_umr_execute(dev, &wqe);
	return vcx_umr_execute_with_list(dev, &wqe, list, count);
}

int vcx_umr_write(struct vcx_dev *dev, const struct vcx_table_write *write)
{
	struct vcx_umr_buffer buffer = write->buffer;
	u32 done, count;
	int err = 0;

	if (!buffer.mtts) {
		buffer.mtts = dev->umr_zeros;
		buffer.capacity = write->fill ? VCX_UMR_MTT_ALIGN : PAGE_SIZE / sizeof(*buffer.mtts);
	}
	for (done = 0; !err && done < write->count; done += count) {
		count = min(write->count - done, buffer.capacity);
		err = vcx_umr_write_piece(dev, write, buffer.mtts, write->first + done, count);
	}
	return err;
}

static void vcx_fill_from_umem(void *pages, struct mlx5_mtt *mtts, u32 first, u32 count)
{
	vcx_fill_mtts(mtts, pages, count, MLX5_MTT_PERM_RW);
}

/* Loads a disabled key's table with pinned pages, and enables the key. */
int vcx_umr_enable(struct vcx_dev *dev, u32 mkey, const struct vcx_mapping *mapping,
		   struct ib_umem *umem)
{
	struct ib_block_iter pages;
	struct vcx_table_write write = {
		.mkey = mkey,
		.count = mapping->npages,
		.fill = vcx_fill_from_umem,
		.source = &pages,
		.enable = mapping,
	};
	int err;

	__rdma_umem_block_iter_start(&pages, umem, BIT(mapping->page_shift));
	err = vcx_umr_buffer_alloc(&write.buffer, write.count) ?: vcx_umr_write(dev, &write);
	kfree(write.buffer.mtts);
	return err;
}

int vcx_umr_reprotect(struct vcx_dev *dev, const struct vcx_mkey *mkey, u32 pdn, u32 access)
{
	struct vcx_umr_wqe wqe;

	vcx_umr_build_reprotect(&wqe, mkey->key, &dev->mkey_caps, pdn, access);
	if (mkey->class.access_mode == MLX5_MKC_ACCESS_MODE_KSM)
		vcx_umr_overrule_owner(&wqe);
	return vcx_umr_execute(dev, &wqe);
}

/* Once this succeeds, no DMA through the key is in progress. */
int vcx_umr_revoke(struct vcx_dev *dev, u32 mkey)
{
	struct vcx_umr_wqe wqe;

	vcx_umr_build_revoke(&wqe, mkey, dev->pdn);
	return vcx_umr_execute(dev, &wqe);
}

/* The caller has made @dev->umr_list_key. */
int vcx_umr_init(struct vcx_dev *dev)
{
	int err;

	dev->umr_zeros = kzalloc(PAGE_SIZE, GFP_KERNEL);
	if (!dev->umr_zeros)
		return -ENOMEM;

	err = vcx_umr_queue_init(dev);
	if (err)
		kfree(dev->umr_zeros);
	return err;
}

void vcx_umr_cleanup(struct vcx_dev *dev)
{
	vcx_umr_queue_cleanup(dev);
	kfree(dev->umr_zeros);
}
