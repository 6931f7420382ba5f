// SPDX-License-Identifier: GPL-2.0
/*
 * Builders of the work queue entries (WQEs) for user-mode memory registration (UMR).
 * They touch nothing but their arguments.
 */
#include <kunit/visibility.h>

#include "umr_wqe.h"

/* The kernel names these flags after the case in which the request fails. */
#define VCX_UMR_MUST_BE_FREE	MLX5_UMR_CHECK_NOT_FREE
#define VCX_UMR_MUST_BE_LIVE	MLX5_UMR_CHECK_FREE

/* Not every kernel has MLX5_MKEY_MASK_PAGE_SIZE_5. */
#define VCX_MKEY_MASK_WIDE_PAGE_SIZE	BIT_ULL(42)

static u32 vcx_umr_list_bytes(const struct vcx_umr_wqe *wqe)
{
	return be16_to_cpu(wqe->umr.xlt_octowords) * VCX_OCTOWORD;
}

size_t vcx_umr_wqe_size(const struct vcx_umr_wqe *wqe)
{
	size_t head = offsetof(struct vcx_umr_wqe, list);

	if (wqe->umr.flags & MLX5_UMR_INLINE)
		return head + vcx_umr_list_bytes(wqe);
	return head + sizeof(wqe->list);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_umr_wqe_size);

static void vcx_umr_start(struct vcx_umr_wqe *wqe, u32 mkey, u8 flags)
{
	memset(wqe, 0, sizeof(*wqe));
	wqe->ctrl.fm_ce_se = MLX5_WQE_CTRL_CQ_UPDATE | MLX5_FENCE_MODE_INITIATOR_SMALL;
	wqe->ctrl.umr_mkey = cpu_to_be32(mkey);
	wqe->umr.flags = MLX5_UMR_INLINE | flags;
	MLX5_SET(mkc, wqe->mkc, qpn, VCX_MKEY_ANY_QP);
	MLX5_SET(mkc, wqe->mkc, mkey_7_0, mlx5_mkey_variant(mkey));
}

/* A card refuses a mask that so much as names a right it cannot change. */
static u64 vcx_umr_protection_mask(const struct vcx_mkey_caps *caps)
{
	u64 mask = MLX5_MKEY_MASK_PD | MLX5_MKEY_MASK_LR | MLX5_MKEY_MASK_LW |
		   MLX5_MKEY_MASK_RR | MLX5_MKEY_MASK_RW;

	if (caps->umr_atomic)
		mask |= MLX5_MKEY_MASK_A;
	if (caps->umr_relaxed_read)
		mask |= MLX5_MKEY_MASK_RELAXED_ORDERING_READ;
	if (caps->umr_relaxed_write)
		mask |= MLX5_MKEY_MASK_RELAXED_ORDERING_WRITE;
	return mask;
}

void vcx_umr_build_invalidate(struct vcx_umr_wqe *wqe, u32 mkey)
{
	vcx_umr_start(wqe, mkey, 0);
	wqe->umr.mkey_mask = cpu_to_be64(MLX5_MKEY_MASK_FREE);
	MLX5_SET(mkc, wqe->mkc, free, 1);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_umr_build_invalidate);

/*
 * The key also leaves its user's PD, where a user's own UMR could revive it.
 * After a failure or such a UMR its low byte is unknown, so that is set too.
 */
void vcx_umr_build_revoke(struct vcx_umr_wqe *wqe, u32 mkey, u32 kernel_pdn)
{
	vcx_umr_build_invalidate(wqe, mkey);
	wqe->umr.mkey_mask |= cpu_to_be64(MLX5_MKEY_MASK_PD | MLX5_MKEY_MASK_KEY);
	MLX5_SET(mkc, wqe->mkc, pd, kernel_pdn);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_umr_build_revoke);

void vcx_umr_build_reprotect(struct vcx_umr_wqe *wqe, u32 mkey,
			     const struct vcx_mkey_caps *caps, u32 pdn, u32 access)
{
	vcx_umr_start(wqe, mkey, VCX_UMR_MUST_BE_LIVE);
	wqe->umr.mkey_mask = cpu_to_be64(vcx_umr_protection_mask(caps));
	vcx_mkc_set_access(wqe->mkc, caps, access);
	MLX5_SET(mkc, wqe->mkc, pd, pdn);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_umr_build_reprotect);

/*
 * Writes @count MTTs of a disabled key; @first is a multiple of the padding.
 * The card may still have the key's last low byte, and may check the one that a
 * request names unless the request also sets it.
 */
void vcx_umr_build_load(struct vcx_umr_wqe *wqe, u32 mkey, u32 first, u32 count)
{
	u32 offset = first / VCX_MTTS_PER_OCTOWORD;
	u32 padded = ALIGN(count, VCX_UMR_MTT_ALIGN);

	vcx_umr_start(wqe, mkey, VCX_UMR_MUST_BE_FREE);
	wqe->umr.mkey_mask = cpu_to_be64(MLX5_MKEY_MASK_KEY);
	if (offset)
		wqe->umr.flags |= MLX5_UMR_TRANSLATION_OFFSET_EN;
	wqe->umr.xlt_octowords = cpu_to_be16(padded / VCX_MTTS_PER_OCTOWORD);
	wqe->umr.xlt_offset = cpu_to_be16(lower_16_bits(offset));
	wqe->umr.xlt_offset_47_16 = cpu_to_be32(upper_16_bits(offset));
}
EXPORT_SYMBOL_IF_KUNIT(vcx_umr_build_load);

/* The same for a key that is in use. */
void vcx_umr_build_update(struct vcx_umr_wqe *wqe, u32 mkey, u32 first, u32 count)
{
	vcx_umr_build_load(wqe, mkey, first, count);
	wqe->umr.mkey_mask = 0;
	wqe->umr.flags &= ~VCX_UMR_MUST_BE_FREE;
	wqe->umr.flags |= VCX_UMR_MUST_BE_LIVE | MLX5_UMR_TRANSLATION_OFFSET_EN;
}

void vcx_umr_point_at_list(struct vcx_umr_wqe *wqe, u32 lkey, dma_addr_t list)
{
	wqe->umr.flags &= ~MLX5_UMR_INLINE;
	wqe->list.byte_count = cpu_to_be32(vcx_umr_list_bytes(wqe));
	wqe->list.lkey = cpu_to_be32(lkey);
	wqe->list.addr = cpu_to_be64(list);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_umr_point_at_list);

void vcx_umr_add_enable(struct vcx_umr_wqe *wqe, const struct vcx_mkey_caps *caps,
			const struct vcx_mapping *mapping)
{
	wqe->umr.mkey_mask = cpu_to_be64(vcx_umr_protection_mask(caps) |
					 MLX5_MKEY_MASK_FREE | MLX5_MKEY_MASK_KEY |
					 MLX5_MKEY_MASK_START_ADDR | MLX5_MKEY_MASK_LEN |
					 (caps->umr_page_size ? MLX5_MKEY_MASK_PAGE_SIZE : 0));
	if (caps->umr_page_size && caps->umr_wide_page_size)
		wqe->umr.mkey_mask |= cpu_to_be64(VCX_MKEY_MASK_WIDE_PAGE_SIZE);
	vcx_mkc_set_mapping(wqe->mkc, caps, mapping);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_umr_add_enable);

/* For a consumer's QP, which leaves PD and ordering alone. A peer may invalidate the key. */
void vcx_umr_add_fast_enable(struct vcx_umr_wqe *wqe, const struct vcx_mkey_caps *caps,
			     const struct vcx_mapping *mapping)
{
	vcx_umr_add_enable(wqe, caps, mapping);
	wqe->umr.mkey_mask &= ~cpu_to_be64(MLX5_MKEY_MASK_PD | VCX_MKEY_MASK_WIDE_PAGE_SIZE |
					   MLX5_MKEY_MASK_RELAXED_ORDERING_READ |
					   MLX5_MKEY_MASK_RELAXED_ORDERING_WRITE);
	wqe->umr.mkey_mask |= cpu_to_be64(MLX5_MKEY_MASK_EN_RINVAL | MLX5_MKEY_MASK_SMALL_FENCE);
	MLX5_SET(mkc, wqe->mkc, en_rinval, 1);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_umr_add_fast_enable);

/*
 * A process's QPs may send UMRs to an indirect key of its PD. So the request
 * must depend neither on the key's being live nor on its low byte, and enabling
 * must undo whatever an earlier owner has set.
 */
void vcx_umr_overrule_owner(struct vcx_umr_wqe *wqe)
{
	wqe->umr.flags &= ~VCX_UMR_MUST_BE_LIVE;
	wqe->umr.mkey_mask |= cpu_to_be64(MLX5_MKEY_MASK_KEY);
	if (wqe->umr.mkey_mask & cpu_to_be64(MLX5_MKEY_MASK_FREE))
		wqe->umr.mkey_mask |= cpu_to_be64(MLX5_MKEY_MASK_QPN | MLX5_MKEY_MASK_EN_RINVAL |
						  MLX5_MKEY_MASK_SMALL_FENCE);
}
