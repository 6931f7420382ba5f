// SPDX-License-Identifier: GPL-2.0
/* The clock for completion timestamps. User space maps two read-only pages to convert them. */
#include <rdma/mlx5-abi.h>

#include "clock.h"
#include "vcx_dev.h"

/* The ABI asks for them by a command and an index in the page offset. */
#define VCX_MMAP_PAGE(command, index) ((command) << 8 | (index))
#define VCX_COUNTER_PAGE	VCX_MMAP_PAGE(MLX5_IB_MMAP_CORE_CLOCK, 0)
#define VCX_CLOCK_INFO_PAGE	VCX_MMAP_PAGE(MLX5_IB_MMAP_CLOCK_INFO, MLX5_IB_CLOCK_INFO_V1)

#define VCX_COUNTER_OFFSET	offsetof(struct mlx5_init_seg, internal_timer_h)

/* Verbs timestamps are ticks, and some cards can only give the time of day. */
bool vcx_has_timestamps(struct mlx5_core_dev *mdev)
{
	return MLX5_CAP_GEN(mdev, device_frequency_khz) &&
	       MLX5_CAP_ROCE(mdev, qp_ts_format) != MLX5_TIMESTAMP_FORMAT_CAP_REAL_TIME;
}

/* A larger page would also show the registers around the counter. */
static bool vcx_can_map_counter(void)
{
	return PAGE_SHIFT == MLX5_ADAPTER_PAGE_SHIFT;
}

void vcx_describe_clock(struct mlx5_core_dev *mdev, struct mlx5_ib_alloc_ucontext_resp *response)
{
	if (mdev->clock_info)
		response->clock_info_versions = BIT(MLX5_IB_CLOCK_INFO_V1);
	if (vcx_can_map_counter()) {
		response->comp_mask |= MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET;
		response->hca_core_clock_offset = offset_in_page(VCX_COUNTER_OFFSET);
	}
}

int vcx_mmap_clock(struct ib_ucontext *ibcontext, struct vm_area_struct *vma)
{
	struct mlx5_core_dev *mdev = to_vcx_dev(ibcontext->device)->mdev;
	struct ib_device *ibdev = ibcontext->device;

	if (vma_pages(vma) != 1 || !(vma->vm_flags & VM_SHARED))
		return vcx_refuse(ibdev, -EINVAL, "a mapping must be one shared page");
	if (vma->vm_flags & (VM_WRITE | VM_EXEC))
		return vcx_refuse(ibdev, -EPERM, "the clock's pages are read-only");
	vm_flags_clear(vma, VM_MAYWRITE | VM_MAYEXEC);

	if (vma->vm_pgoff == VCX_CLOCK_INFO_PAGE && mdev->clock_info)
		return vm_insert_page(vma, vma->vm_start, virt_to_page(mdev->clock_info));
	if (vma->vm_pgoff == VCX_COUNTER_PAGE && vcx_can_map_counter())
		return rdma_user_mmap_io(ibcontext, vma,
					 PHYS_PFN(mdev->bar_addr + VCX_COUNTER_OFFSET), PAGE_SIZE,
					 pgprot_noncached(vma->vm_page_prot), NULL);
	return vcx_refuse(ibdev, -EOPNOTSUPP, "there is no page to map at offset %#lx",
			  vma->vm_pgoff);
}
