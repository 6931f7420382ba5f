// SPDX-License-Identifier: GPL-2.0
/* Fills in a memory key's context (mkc) and page table, for both commands and UMRs. */
#include <kunit/visibility.h>

#include "compat.h"
#include "mkc.h"

/* Returns the flags of @access that must be given when the key is created. */
u32 vcx_fixed_access(const struct vcx_mkey_caps *caps, u32 access)
{
	u32 fixed = 0;

	if (caps->atomic && !caps->umr_atomic)
		fixed |= IB_ACCESS_REMOTE_ATOMIC;
	if ((caps->relaxed_read && !caps->umr_relaxed_read) ||
	    (caps->relaxed_write && !caps->umr_relaxed_write))
		fixed |= IB_ACCESS_RELAXED_ORDERING;
	return access & fixed;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_fixed_access);

void vcx_mkc_set_access(void *mkc, const struct vcx_mkey_caps *caps, u32 access)
{
	bool relaxed = access & IB_ACCESS_RELAXED_ORDERING;

	MLX5_SET(mkc, mkc, lr, 1);
	MLX5_SET(mkc, mkc, lw, !!(access & IB_ACCESS_LOCAL_WRITE));
	MLX5_SET(mkc, mkc, rr, !!(access & IB_ACCESS_REMOTE_READ));
	MLX5_SET(mkc, mkc, rw, !!(access & IB_ACCESS_REMOTE_WRITE));
	MLX5_SET(mkc, mkc, a, caps->atomic && (access & IB_ACCESS_REMOTE_ATOMIC));
	MLX5_SET(mkc, mkc, relaxed_ordering_read, relaxed && caps->relaxed_read);
	MLX5_SET(mkc, mkc, relaxed_ordering_write, relaxed && caps->relaxed_write);
}

void vcx_mkc_set_mapping(void *mkc, const struct vcx_mkey_caps *caps,
			 const struct vcx_mapping *mapping)
{
	vcx_mkc_set_access(mkc, caps, mapping->access);
	MLX5_SET(mkc, mkc, pd, mapping->pdn);
	MLX5_SET(mkc, mkc, log_page_size, mapping->page_shift);
	MLX5_SET64(mkc, mkc, start_addr, mapping->iova);
	if (mapping->length == VCX_ALL_ADDRESSES)
		MLX5_SET(mkc, mkc, length64, 1);
	else
		MLX5_SET64(mkc, mkc, len, mapping->length);
}

/* Takes the next @count pages from a started iterator. */
void vcx_fill_mtts(struct mlx5_mtt *mtts, struct ib_block_iter *pages, u32 count,
		   u64 permissions)
{
	u32 i;

	for (i = 0; i < count && __rdma_umem_block_iter_next(pages); i++)
		mtts[i].ptag = cpu_to_be64(rdma_block_iter_dma_address(pages) |
					   permissions);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_fill_mtts);
