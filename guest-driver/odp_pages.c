// SPDX-License-Identifier: GPL-2.0
/*
 * Maps a paged umem's pages for DMA, or has the RDMA core do it if that can.
 *
 * Newer cores only walk the page tables. The helpers that they offer for the
 * rest keep their state in the list that walks write without a lock, and index
 * it by the umem's page where walks index it by base page. So they are not used.
 */
#include <linux/hmm.h>
#include <linux/mlx5/qp.h>

#include "compat.h"
#include "odp_pages.h"

/* Returns what the last walk found for the start of a page. */
static unsigned long vcx_hmm_pfn(struct ib_umem_odp *umem, size_t index)
{
#ifdef HAVE_ODP_HMM_DMA_MAP
	unsigned long *list = umem->map.pfn_list;
#else
	unsigned long *list = umem->pfn_list;
#endif

	return READ_ONCE(list[index << (umem->page_shift - PAGE_SHIFT)]);
}

/* The card may still access the pages, so leak them and their DMA mappings. */
void vcx_odp_pages_abandon(struct ib_umem_odp *umem, dma_addr_t *mtts)
{
	size_t i;

	for (i = 0; i < ib_umem_odp_num_pages(umem); i++) {
		if (mtts[i])
			get_page(hmm_pfn_to_page(vcx_hmm_pfn(umem, i)));
		mtts[i] = 0;
	}
	umem->npages = 0;
}

#ifdef HAVE_ODP_HMM_DMA_MAP

dma_addr_t *vcx_odp_mtts_alloc(struct ib_umem_odp *umem)
{
	return kvcalloc(ib_umem_odp_num_pages(umem), sizeof(dma_addr_t),
			GFP_KERNEL | __GFP_NOWARN);
}

void vcx_odp_mtts_free(dma_addr_t *mtts)
{
	kvfree(mtts);
}

static int vcx_map_page(struct ib_umem_odp *umem, dma_addr_t *mtt, unsigned long pfn,
			enum vcx_paging_need need)
{
	struct ib_device *ibdev = umem->umem.ibdev;
	dma_addr_t dma;

	if (!(pfn & HMM_PFN_VALID))
		return 0;

	if (!*mtt) {
		if (is_pci_p2pdma_page(hmm_pfn_to_page(pfn)))
			return -EFAULT;

		dma = ib_dma_map_page(ibdev, hmm_pfn_to_page(pfn), 0, BIT(umem->page_shift),
				      DMA_BIDIRECTIONAL);
		if (ib_dma_mapping_error(ibdev, dma))
			return -EFAULT;
		*mtt = dma | MLX5_MTT_PERM_READ;
		umem->npages++;
	}
	if (pfn & HMM_PFN_WRITE && need != VCX_PAGE_FOR_READING)
		*mtt |= MLX5_MTT_PERM_WRITE;
	return 0;
}

/* On success, returns the number of pages with the umem's mutex held. */
int vcx_odp_pages_map(struct ib_umem_odp *umem, dma_addr_t *mtts, u64 start, u64 length,
		      enum vcx_paging_need need)
{
	u32 first = vcx_page_index(umem, start);
	int pages, i, err;

	pages = ib_umem_odp_map_dma_and_lock(umem, start, length,
					     need == VCX_PAGE_FOR_WRITING ? HMM_PFN_WRITE : 0,
					     need != VCX_PAGE_IF_PRESENT);
	for (i = 0; i < pages; i++) {
		err = vcx_map_page(umem, &mtts[first + i], vcx_hmm_pfn(umem, first + i), need);
		if (err) {
			mutex_unlock(&umem->umem_mutex);
			return err;
		}
	}
	return pages;
}

void vcx_odp_pages_unmap(struct ib_umem_odp *umem, dma_addr_t *mtts, u64 start, u64 end)
{
	u32 i, last = vcx_page_index(umem, end - 1);

	lockdep_assert_held(&umem->umem_mutex);

	for (i = vcx_page_index(umem, start); i <= last && umem->npages; i++) {
		unsigned long pfn;

		if (!mtts[i])
			continue;

		ib_dma_unmap_page(umem->umem.ibdev, mtts[i] & ~(dma_addr_t)MLX5_MTT_PERM_RW,
				  BIT(umem->page_shift), DMA_BIDIRECTIONAL);
		pfn = vcx_hmm_pfn(umem, i);
		if (mtts[i] & MLX5_MTT_PERM_WRITE && pfn & HMM_PFN_VALID)
			folio_mark_dirty(page_folio(hmm_pfn_to_page(pfn)));
		mtts[i] = 0;
		umem->npages--;
	}
}

#else /* The core's dma_list is just such a list. */

static_assert(ODP_READ_ALLOWED_BIT == MLX5_MTT_PERM_READ);
static_assert(ODP_WRITE_ALLOWED_BIT == MLX5_MTT_PERM_WRITE);

dma_addr_t *vcx_odp_mtts_alloc(struct ib_umem_odp *umem)
{
	return umem->dma_list;
}

void vcx_odp_mtts_free(dma_addr_t *mtts)
{
}

int vcx_odp_pages_map(struct ib_umem_odp *umem, dma_addr_t *mtts, u64 start, u64 length,
		      enum vcx_paging_need need)
{
	u64 rights = need == VCX_PAGE_FOR_WRITING ? MLX5_MTT_PERM_RW : MLX5_MTT_PERM_READ;

	return ib_umem_odp_map_dma_and_lock(umem, start, length, rights,
					    need != VCX_PAGE_IF_PRESENT);
}

void vcx_odp_pages_unmap(struct ib_umem_odp *umem, dma_addr_t *mtts, u64 start, u64 end)
{
	ib_umem_odp_unmap_dma_pages(umem, start, end);
}

#endif
