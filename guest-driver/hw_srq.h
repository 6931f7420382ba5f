/* SPDX-License-Identifier: GPL-2.0 */
/* A shared receive queue as the card sees it: a receive memory pool, or RMP. */
#ifndef VCX_HW_SRQ_H
#define VCX_HW_SRQ_H

#include "queue_mem.h"

/* The shortest WQE has its link and one data segment. */
#define VCX_SRQ_MIN_LOG_STRIDE	5

/* The owner fills in everything but @rmpn before creation. */
struct vcx_hw_srq {
	struct vcx_queue_mem mem;
	u32 rmpn;
	u32 pdn;
	u32 depth;
	u32 log_stride;
};

static inline size_t vcx_hw_srq_size(const struct vcx_hw_srq *srq)
{
	return (size_t)srq->depth << srq->log_stride;
}

int vcx_hw_srq_create(struct vcx_dev *dev, struct vcx_hw_srq *srq);
void vcx_hw_srq_destroy(struct vcx_dev *dev, struct vcx_hw_srq *srq);
int vcx_hw_srq_arm(struct vcx_dev *dev, struct vcx_hw_srq *srq, u16 limit);
int vcx_hw_srq_query(struct vcx_dev *dev, struct vcx_hw_srq *srq, u32 *out);

#endif
