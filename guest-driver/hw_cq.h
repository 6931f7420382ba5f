/* SPDX-License-Identifier: GPL-2.0 */
/* The hardware side of a completion queue (CQ), shared by verbs CQs and the UMR queue. */
#ifndef VCX_HW_CQ_H
#define VCX_HW_CQ_H

#include <linux/mlx5/cq.h>

#include "queue_mem.h"

/* QP, CQ and UAR numbers, PSNs and the like are this wide. */
#define VCX_24_BITS GENMASK(23, 0)

/* The owner fills in everything but @mem for kernel CQs before creation. */
struct vcx_hw_cq {
	struct mlx5_core_cq mcq;
	struct vcx_queue_mem mem;
	u32 depth;
	u32 cqe_size;
	u32 uar_index;
	u32 vector;
	bool ignore_overrun;
};

int vcx_hw_cq_alloc_ring(struct vcx_dev *dev, struct vcx_hw_cq *cq);
int vcx_hw_cq_create(struct vcx_dev *dev, struct vcx_hw_cq *cq);
int vcx_hw_cq_open(struct vcx_dev *dev, struct vcx_hw_cq *cq);
void vcx_hw_cq_close(struct vcx_dev *dev, struct vcx_hw_cq *cq);
int vcx_hw_cq_resize(struct vcx_dev *dev, struct vcx_hw_cq *cq,
		     const struct vcx_queue_mem *mem, u32 depth);
void vcx_hw_cq_destroy(struct vcx_dev *dev, struct vcx_hw_cq *cq);

/* For kernel CQs only; the owner serialises these. */
struct mlx5_cqe64 *vcx_hw_cq_peek(const struct vcx_hw_cq *cq, u32 index);
struct mlx5_cqe64 *vcx_hw_cq_pop(struct vcx_hw_cq *cq);
void vcx_hw_cq_release(struct vcx_hw_cq *cq);
void vcx_hw_cq_arm(struct vcx_dev *dev, struct vcx_hw_cq *cq, bool solicited);
void vcx_hw_cq_purge(struct vcx_hw_cq *cq, u32 qpn);

static inline u32 vcx_cqe_qpn(const struct mlx5_cqe64 *cqe)
{
	return be32_to_cpu(cqe->sop_drop_qpn) & VCX_24_BITS;
}

static inline u8 vcx_cqe_syndrome(const struct mlx5_cqe64 *cqe)
{
	return ((const struct mlx5_err_cqe *)cqe)->syndrome;
}

#endif
