// SPDX-License-Identifier: GPL-2.0
/* Page faults of the memory scheme, which name the key and the pages that are absent. */
#include "odp.h"
#include "trace.h"
#include "verbs.h"

/* Not every kernel's struct mlx5_eqe_page_fault has this variant. */
struct vcx_memory_fault {
	u8 flags;
	u8 reserved;
	__be16 pages_after;
	__be16 pages_before;
	__be16 token_high;
	__be32 token_low;
	__be32 length;
	__be32 key;
	__be64 address;
} __packed;

static_assert(sizeof(struct vcx_memory_fault) == sizeof(struct mlx5_eqe_page_fault));

/* Several events may share a token. Only the one with this flag is answered. */
#define VCX_FAULT_IS_LAST	BIT(7)

/*
 * The card counts whole pages, which may reach beyond the MR. It does not say
 * whether it wants to write, so it must be able to if the MR allows that.
 */
static int vcx_map_within(struct vcx_odp *odp, u64 first, u64 last)
{
	const struct vcx_mapping *mapping = &odp->mr->mapping;

	first = max(first, mapping->iova);
	last = min(last, mapping->iova + mapping->length - 1);
	if (first > last)
		return -EFAULT;
	return vcx_odp_map(odp, first, last - first + 1,
			   vcx_odp_umem(odp)->writable ? VCX_PAGE_FOR_WRITING : VCX_PAGE_FOR_READING,
			   &odp->faults);
}

/* The pages before and after are only prefetch hints, and need not exist. */
static int vcx_map_fault(struct vcx_odp *odp, const struct vcx_memory_fault *fault)
{
	u64 before = be16_to_cpu(fault->pages_before) * MLX5_ADAPTER_PAGE_SIZE;
	u64 after = be16_to_cpu(fault->pages_after) * MLX5_ADAPTER_PAGE_SIZE;
	u64 first = be64_to_cpu(fault->address);
	u64 last = first + ALIGN_DOWN(be32_to_cpu(fault->length), MLX5_ADAPTER_PAGE_SIZE) - 1;

	if ((before || after) && !vcx_map_within(odp, first - min(before, first), last + after))
		return 0;
	return vcx_map_within(odp, first, last);
}

/* This does not log a refusal, which only means that the key is gone. */
static bool vcx_key_is_live(struct vcx_dev *dev, u32 key)
{
	u32 out[MLX5_ST_SZ_DW(query_mkey_out)] = {};
	u32 in[MLX5_ST_SZ_DW(query_mkey_in)] = {};
	void *mkc = MLX5_ADDR_OF(query_mkey_out, out, memory_key_mkey_entry);

	MLX5_SET(query_mkey_in, in, opcode, MLX5_CMD_OP_QUERY_MKEY);
	MLX5_SET(query_mkey_in, in, mkey_index, mlx5_mkey_to_idx(key));
	return !mlx5_cmd_do(dev->mdev, in, sizeof(in), out, sizeof(out)) &&
	       !MLX5_GET(mkc, mkc, free) && MLX5_GET(mkc, mkc, mkey_7_0) == mlx5_mkey_variant(key);
}

static int vcx_resolve_memory(struct vcx_dev *dev, const struct vcx_memory_fault *fault)
{
	u32 key = be32_to_cpu(fault->key);
	struct vcx_odp *odp __free(vcx_odp) =
		vcx_odp_get_by_part(dev, key, be64_to_cpu(fault->address));

	if (odp)
		return vcx_map_fault(odp, fault);

	/* An empty child may have been freed since. The card's retry then faults on another key. */
	return vcx_key_is_live(dev, key) ? -EFAULT : 0;
}

void vcx_serve_memory_fault(struct vcx_dev *dev, const struct mlx5_eqe_page_fault *event)
{
	const struct vcx_memory_fault *fault = (const void *)event;
	u32 in[MLX5_ST_SZ_DW(page_fault_resume_in)] = {};
	void *info = VCX_ADDR_OF(page_fault_resume_in, in, page_fault_info);
	int err = vcx_resolve_memory(dev, fault);

	trace_vcx_memory_fault(be32_to_cpu(fault->key), be64_to_cpu(fault->address), err);
	if (!err && !(fault->flags & VCX_FAULT_IS_LAST))
		return;

	VCX_SET(mem_page_fault_info, info, fault_token_47_32, be16_to_cpu(fault->token_high));
	VCX_SET(mem_page_fault_info, info, fault_token_31_0, be32_to_cpu(fault->token_low));
	VCX_SET(mem_page_fault_info, info, error, !!err);
	vcx_answer_fault(dev, in, VCX_UNKNOWN_QP);
}
