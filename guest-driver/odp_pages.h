/* SPDX-License-Identifier: GPL-2.0 */
/* The pages of a paged umem that are mapped for DMA. The umem's mutex guards them. */
#ifndef VCX_ODP_PAGES_H
#define VCX_ODP_PAGES_H

#include <rdma/ib_umem_odp.h>

/* Why pages are wanted. */
enum vcx_paging_need {
	/* Only those that are there already. */
	VCX_PAGE_IF_PRESENT,
	VCX_PAGE_FOR_READING,
	VCX_PAGE_FOR_WRITING,
};

static inline u32 vcx_page_index(struct ib_umem_odp *umem, u64 address)
{
	return (address - ib_umem_start(umem)) >> umem->page_shift;
}

/*
 * @mtts has an entry for each page of the umem: its bus address with
 * MLX5_MTT_PERM_* bits, or 0. The umem's npages counts those that are not 0.
 */
dma_addr_t *vcx_odp_mtts_alloc(struct ib_umem_odp *umem);
void vcx_odp_mtts_free(dma_addr_t *mtts);
int vcx_odp_pages_map(struct ib_umem_odp *umem, dma_addr_t *mtts, u64 start, u64 length,
		      enum vcx_paging_need need);
void vcx_odp_pages_unmap(struct ib_umem_odp *umem, dma_addr_t *mtts, u64 start, u64 end);
void vcx_odp_pages_abandon(struct ib_umem_odp *umem, dma_addr_t *mtts);

#endif
