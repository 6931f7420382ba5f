// SPDX-License-Identifier: GPL-2.0
/* ibv_advise_mr(): mapping pages before the card asks for them. */
#include <linux/nospec.h>

#include "odp.h"
#include "verbs.h"

/* With this many prefetches in the background, a caller does the work itself. */
#define VCX_MAX_PREFETCHES	64

/* It names MRs by key, so that it keeps none from being deregistered while it waits. */
struct vcx_prefetch {
	struct work_struct work;
	struct vcx_dev *dev;
	u32 pdn;
	enum vcx_paging_need need;
	u32 count;
	struct ib_sge list[] __counted_by(count);
};

static int vcx_prefetch_one(const struct vcx_prefetch *prefetch, const struct ib_sge *sge,
			    bool only_check)
{
	struct vcx_odp *odp __free(vcx_odp) = vcx_odp_get(prefetch->dev, sge->lkey);
	struct ib_device *ibdev = &prefetch->dev->ibdev;
	int err;

	if (!odp)
		return vcx_refuse(ibdev, -ENOENT, "lkey %#x is not that of a paged MR", sge->lkey);
	if (READ_ONCE(odp->mr->mapping.pdn) != prefetch->pdn)
		return vcx_refuse(ibdev, -EPERM, "lkey %#x is in another PD", sge->lkey);

	err = vcx_odp_map(odp, sge->addr, only_check ? 0 : sge->length, prefetch->need,
			  &odp->prefetches);
	if (!err)
		return 0;
	return vcx_refuse(ibdev, err,
			  "%u bytes at %#llx are outside the MR, unmapped, or read-only for write advice",
			  sge->length, sge->addr);
}

static int vcx_prefetch_all(const struct vcx_prefetch *prefetch, bool only_check)
{
	int err = 0;
	u32 i;

	for (i = 0; !err && i < prefetch->count; i++)
		err = fatal_signal_pending(current) ?
		      -EINTR : vcx_prefetch_one(prefetch, &prefetch->list[i], only_check);
	return err;
}

static void vcx_prefetch_work(struct work_struct *work)
{
	struct vcx_prefetch *prefetch = container_of(work, struct vcx_prefetch, work);

	vcx_prefetch_all(prefetch, false);
	atomic_dec(&prefetch->dev->paging.prefetches);
	kvfree(prefetch);
}

int vcx_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
		  struct ib_sge *list, u32 count, struct uverbs_attr_bundle *attrs)
{
	static const enum vcx_paging_need needs[] = {
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH] = VCX_PAGE_FOR_READING,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE] = VCX_PAGE_FOR_WRITING,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT] = VCX_PAGE_IF_PRESENT,
	};
	struct vcx_dev *dev = to_vcx_dev(pd->device);
	struct vcx_prefetch *prefetch;
	int err;

	if (advice >= ARRAY_SIZE(needs))
		return vcx_refuse(pd->device, -EOPNOTSUPP, "advice %u is unknown", advice);

	prefetch = kvzalloc(struct_size(prefetch, list, count), GFP_KERNEL_ACCOUNT);
	if (!prefetch)
		return -ENOMEM;

	prefetch->dev = dev;
	prefetch->pdn = to_vcx_pd(pd)->pdn;
	prefetch->need = needs[array_index_nospec(advice, ARRAY_SIZE(needs))];
	prefetch->count = count;
	memcpy(prefetch->list, list, flex_array_size(prefetch, list, count));

	err = vcx_prefetch_all(prefetch, true);
	if (!err && !(flags & IB_UVERBS_ADVISE_MR_FLAG_FLUSH) &&
	    atomic_add_unless(&dev->paging.prefetches, 1, VCX_MAX_PREFETCHES)) {
		INIT_WORK(&prefetch->work, vcx_prefetch_work);
		queue_work(dev->paging.wq, &prefetch->work);
		return 0;
	}

	err = err ?: vcx_prefetch_all(prefetch, false);
	kvfree(prefetch);
	return err;
}
