/* SPDX-License-Identifier: GPL-2.0 */
/* The clock for completion timestamps. */
#ifndef VCX_CLOCK_H
#define VCX_CLOCK_H

#include <linux/types.h>

struct ib_ucontext;
struct mlx5_core_dev;
struct mlx5_ib_alloc_ucontext_resp;
struct vm_area_struct;

bool vcx_has_timestamps(struct mlx5_core_dev *mdev);
void vcx_describe_clock(struct mlx5_core_dev *mdev, struct mlx5_ib_alloc_ucontext_resp *response);
int vcx_mmap_clock(struct ib_ucontext *ibcontext, struct vm_area_struct *vma);

#endif
