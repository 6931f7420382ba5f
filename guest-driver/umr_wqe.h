/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Builders of the work queue entries (WQEs) for user-mode memory registration (UMR).
 * They touch nothing but their arguments.
 */
#ifndef VCX_UMR_WQE_H
#define VCX_UMR_WQE_H

#include "mkc.h"

/* Lists are padded to this many entries; one such piece fits in the WQE. */
#define VCX_UMR_MTT_ALIGN	((u32)MLX5_UMR_MTT_NUM_ENTRIES_ALIGNMENT)
/* A list outside the WQE starts at a multiple of this many bytes. */
#define VCX_UMR_LIST_ALIGN	2048

struct vcx_umr_wqe {
	struct mlx5_wqe_ctrl_seg ctrl;
	struct mlx5_wqe_umr_ctrl_seg umr;
	u32 mkc[MLX5_ST_SZ_DW(mkc)];
	union {
		struct mlx5_wqe_data_seg list;
		struct mlx5_mtt mtts[VCX_UMR_MTT_ALIGN];
	};
};

#define VCX_UMR_WQEBBS DIV_ROUND_UP(sizeof(struct vcx_umr_wqe), MLX5_SEND_WQE_BB)

size_t vcx_umr_wqe_size(const struct vcx_umr_wqe *wqe);

/* Each of these starts a WQE. */
void vcx_umr_build_revoke(struct vcx_umr_wqe *wqe, u32 mkey, u32 kernel_pdn);
void vcx_umr_build_invalidate(struct vcx_umr_wqe *wqe, u32 mkey);
void vcx_umr_build_reprotect(struct vcx_umr_wqe *wqe, u32 mkey,
			     const struct vcx_mkey_caps *caps, u32 pdn, u32 access);
void vcx_umr_build_load(struct vcx_umr_wqe *wqe, u32 mkey, u32 first, u32 count);
void vcx_umr_build_update(struct vcx_umr_wqe *wqe, u32 mkey, u32 first, u32 count);

/* These add to a load, whose list is otherwise inline. */
void vcx_umr_point_at_list(struct vcx_umr_wqe *wqe, u32 lkey, dma_addr_t list);
void vcx_umr_add_enable(struct vcx_umr_wqe *wqe, const struct vcx_mkey_caps *caps,
			const struct vcx_mapping *mapping);
void vcx_umr_add_fast_enable(struct vcx_umr_wqe *wqe, const struct vcx_mkey_caps *caps,
			     const struct vcx_mapping *mapping);

/* Call this last on any WQE for a key that a process's own UMRs can also change. */
void vcx_umr_overrule_owner(struct vcx_umr_wqe *wqe);

#endif
