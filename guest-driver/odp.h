/* SPDX-License-Identifier: GPL-2.0 */
/* The interface between on-demand paging (ODP) and the rest of the driver. */
#ifndef VCX_ODP_H
#define VCX_ODP_H

#include <rdma/ib_verbs.h>

#include "odp_range.h"
#include "vcx_dev.h"

struct vcx_mr;

/* An implicit MR has a child key for each GiB that is in use. */
#define VCX_CHILD_SHIFT		30
#define VCX_CHILD_PAGES		BIT(VCX_CHILD_SHIFT - PAGE_SHIFT)

/**
 * struct vcx_odp - the paged side of an MR
 * @mr: the MR
 * @refs: one for the MR, and one for each fault or prefetch in progress
 * @released: for deregistration to wait on
 * @watcher: what its ranges report to
 * @faults: pages mapped for faults
 * @prefetches: pages mapped on advice
 * @range: all of an explicit MR; NULL for an implicit one, which has the rest
 * @root: the implicit umem, which identifies the process
 * @absent: under the memory scheme, the key of each slot that has no child
 * @lock: guards @children, their users and unlisted fields, and the root key's table
 * @children: ranges by address, in units of a child
 * @reap_work: closes the children that are empty
 */
struct vcx_odp {
	struct vcx_mr *mr;
	refcount_t refs;
	struct completion released;
	struct vcx_odp_watcher watcher;
	atomic64_t faults;
	atomic64_t prefetches;
	struct vcx_odp_range *range;

	struct ib_umem_odp *root;
	struct vcx_mkey absent;
	struct mutex lock;
	struct xarray children;
	struct delayed_work reap_work;
};

static inline struct ib_umem *vcx_odp_umem(const struct vcx_odp *odp)
{
	return odp->range ? &odp->range->umem->umem : &odp->root->umem;
}

#if IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING)

/* odp.c */
int vcx_odp_register(struct vcx_dev *dev, struct vcx_mr *mr, u64 start);
int vcx_odp_reprotect(struct vcx_odp *odp, const struct vcx_mapping *mapping);
void vcx_odp_deregister(struct vcx_odp *odp);
struct vcx_odp *vcx_odp_get(struct vcx_dev *dev, u32 key);
struct vcx_odp *vcx_odp_get_by_part(struct vcx_dev *dev, u32 key, u64 iova);
void vcx_odp_put(struct vcx_odp *odp);
int vcx_odp_map(struct vcx_odp *odp, u64 iova, u64 length, enum vcx_paging_need need,
		atomic64_t *counter);

DEFINE_FREE(vcx_odp, struct vcx_odp *, vcx_odp_put(_T))

/* memory_fault.c */
void vcx_serve_memory_fault(struct vcx_dev *dev, const struct mlx5_eqe_page_fault *event);

/* page_fault.c */
#define VCX_UNKNOWN_QP U32_MAX

void vcx_answer_fault(struct vcx_dev *dev, u32 *in, u32 qpn);
int vcx_paging_init(struct vcx_dev *dev);
void vcx_paging_cleanup(struct vcx_dev *dev);

/* prefetch.c */
int vcx_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
		  struct ib_sge *list, u32 count, struct uverbs_attr_bundle *attrs);

/* transport_fault.c */
void vcx_serve_transport_fault(struct vcx_dev *dev, u8 subtype,
			       const struct mlx5_eqe_page_fault *event);

#else

static inline int vcx_odp_register(struct vcx_dev *dev, struct vcx_mr *mr, u64 start)
{
	return vcx_refuse(&dev->ibdev, -EOPNOTSUPP, "the kernel has no on-demand paging");
}

static inline int vcx_odp_reprotect(struct vcx_odp *odp, const struct vcx_mapping *mapping)
{
	return -EOPNOTSUPP;
}

static inline void vcx_odp_deregister(struct vcx_odp *odp) {}

static inline int vcx_paging_init(struct vcx_dev *dev)
{
	return 0;
}

static inline void vcx_paging_cleanup(struct vcx_dev *dev) {}

#endif
#endif
