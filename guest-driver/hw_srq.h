/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The hardware side of a shared receive queue (SRQ): either a receive memory pool
 * (RMP), which is the firmware's name for a plain SRQ, or an XRC SRQ.
 */
#ifndef VCX_HW_SRQ_H
#define VCX_HW_SRQ_H

#include "queue_mem.h"

/* The shortest WQE has its link and one data segment. */
#define VCX_SRQ_MIN_LOG_STRIDE	5

/* As the user index of a QP or an XRC SRQ, asks for version 0 CQEs. */
#define VCX_NO_USER_INDEX 0xffffff

/* The owner fills in everything but @srqn before creation. */
struct vcx_hw_srq {
	struct vcx_queue_mem mem;
	u32 srqn;
	u32 pdn;
	u32 depth;
	u32 log_stride;

	/* Only an XRC SRQ has the rest. */
	bool is_xrc;
	u32 xrcdn;
	u32 cqn;
	u32 user_index;
};

/* What the card says of an SRQ. */
struct vcx_srq_report {
	union {
		u32 of_rmp[MLX5_ST_SZ_DW(query_rmp_out)];
		u32 of_xrc[MLX5_ST_SZ_DW(query_xrc_srq_out)];
	};
	/* The rmpc or xrc_srqc within that. */
	const void *context;
	size_t size;
	u16 limit;
};

static inline size_t vcx_hw_srq_size(const struct vcx_hw_srq *srq)
{
	return (size_t)srq->depth << srq->log_stride;
}

int vcx_hw_srq_create(struct vcx_dev *dev, struct vcx_hw_srq *srq);
int vcx_hw_srq_destroy(struct vcx_dev *dev, struct vcx_hw_srq *srq);
int vcx_hw_srq_arm(struct vcx_dev *dev, struct vcx_hw_srq *srq, u16 limit);
int vcx_hw_srq_query(struct vcx_dev *dev, struct vcx_hw_srq *srq, struct vcx_srq_report *report);

int vcx_hw_xrcd_alloc(struct vcx_dev *dev, u32 *xrcdn);
void vcx_hw_xrcd_free(struct vcx_dev *dev, u32 xrcdn);

#endif
