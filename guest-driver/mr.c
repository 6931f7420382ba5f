// SPDX-License-Identifier: GPL-2.0
/* Memory regions: pinned pages and the key that opens them. */
#include <rdma/ib_umem.h>

#include "vcx_ib.h"

static struct ib_mr *vcx_mr_publish(struct vcx_mr *mr)
{
	mr->ibmr.lkey = mr->mkey.key;
	mr->ibmr.rkey = mr->mkey.key;
	mr->ibmr.iova = mr->mapping.iova;
	mr->ibmr.length = mr->mapping.length;
	return &mr->ibmr;
}

struct ib_mr *vcx_get_dma_mr(struct ib_pd *pd, int access)
{
	struct vcx_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	int err;

	if (!mr)
		return ERR_PTR(-ENOMEM);

	err = vcx_mkey_map_dma(to_vcx_dev(pd->device), &mr->mkey, to_vcx_pd(pd)->pdn, access);
	if (err) {
		kfree(mr);
		return ERR_PTR(err);
	}
	return vcx_mr_publish(mr);
}

/* Pins the pages at @start for @mapping, and completes it with their geometry. */
static struct ib_umem *vcx_pin(struct ib_device *ibdev, u64 start,
			       struct vcx_mapping *mapping)
{
	unsigned long page_size;
	struct ib_umem *umem;

	if (!mapping->length)
		return ERR_PTR(-EINVAL);

	umem = ib_umem_get(ibdev, start, mapping->length, mapping->access);
	if (IS_ERR(umem))
		return umem;

	page_size = ib_umem_find_best_pgsz(umem, VCX_PAGE_SIZES, mapping->iova);
	if (!page_size || ib_umem_num_dma_blocks(umem, page_size) > VCX_CACHE_MAX_DESCS) {
		ib_umem_release(umem);
		return ERR_PTR(-EINVAL);
	}

	mapping->page_shift = ilog2(page_size);
	mapping->npages = ib_umem_num_dma_blocks(umem, page_size);
	return umem;
}

/* Takes over @umem, even on failure. */
static struct ib_mr *vcx_mr_create(struct vcx_dev *dev, const struct vcx_mapping *mapping,
				   struct ib_umem *umem)
{
	struct vcx_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	int err;

	err = mr ? vcx_mkey_map_umem(dev, &mr->mkey, mapping, umem) : -ENOMEM;
	if (err) {
		kfree(mr);
		ib_umem_release(umem);
		return ERR_PTR(err);
	}

	mr->mapping = *mapping;
	mr->umem = umem;
	return vcx_mr_publish(mr);
}

struct ib_mr *vcx_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
			      int access, struct ib_udata *udata)
{
	struct vcx_mapping mapping = {
		.pdn = to_vcx_pd(pd)->pdn,
		.access = access,
		.iova = iova,
		.length = length,
	};
	struct ib_umem *umem;
	int err;

	err = vcx_check_no_request(udata);
	if (err)
		return ERR_PTR(err);

	umem = vcx_pin(pd->device, start, &mapping);
	if (IS_ERR(umem))
		return ERR_CAST(umem);
	return vcx_mr_create(to_vcx_dev(pd->device), &mapping, umem);
}

/* Moves an MR's key to other pages. Takes over @umem, even on failure. */
static int vcx_mr_remap(struct vcx_dev *dev, struct vcx_mr *mr,
			const struct vcx_mapping *mapping, struct ib_umem *umem)
{
	int err = vcx_umr_revoke(dev, mr->mkey.key);

	if (err) {
		ib_umem_release(umem);
		return err;
	}

	/* Even a failed UMR may have opened the new pages, so they stay pinned. */
	ib_umem_release(mr->umem);
	mr->umem = umem;
	mr->mapping = *mapping;
	return vcx_umr_enable(dev, mr->mkey.key, mapping, umem);
}

static int vcx_mr_reprotect(struct vcx_dev *dev, struct vcx_mr *mr,
			    const struct vcx_mapping *mapping)
{
	int err = vcx_umr_reprotect(dev, mr->mkey.key, mapping->pdn, mapping->access);

	if (!err)
		mr->mapping = *mapping;
	return err;
}

/* Returns NULL if the MR kept its key, or else the MR that replaces it. */
struct ib_mr *vcx_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
				u64 iova, int access, struct ib_pd *pd,
				struct ib_udata *udata)
{
	struct vcx_dev *dev = to_vcx_dev(ibmr->device);
	struct vcx_mr *mr = to_vcx_mr(ibmr);
	struct vcx_mapping mapping = mr->mapping;
	struct ib_umem *umem;

	if (flags & ~IB_MR_REREG_SUPPORTED || vcx_check_no_request(udata))
		return ERR_PTR(-EOPNOTSUPP);

	if (flags & IB_MR_REREG_PD)
		mapping.pdn = to_vcx_pd(pd)->pdn;
	if (flags & IB_MR_REREG_ACCESS)
		mapping.access = access;

	if (flags & IB_MR_REREG_TRANS) {
		mapping.iova = iova;
		mapping.length = length;
	} else {
		/* Pages that were pinned for reading must be pinned anew for writing. */
		if (vcx_mkey_can_remap(dev, &mr->mkey, &mapping) &&
		    (mr->umem->writable || !ib_access_writable(mapping.access)))
			return ERR_PTR(vcx_mr_reprotect(dev, mr, &mapping));
		start = mr->umem->address;
	}

	umem = vcx_pin(ibmr->device, start, &mapping);
	if (IS_ERR(umem))
		return ERR_CAST(umem);

	if (vcx_mkey_can_remap(dev, &mr->mkey, &mapping))
		return ERR_PTR(vcx_mr_remap(dev, mr, &mapping, umem));
	return vcx_mr_create(dev, &mapping, umem);
}

int vcx_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct vcx_mr *mr = to_vcx_mr(ibmr);
	int err;

	/* A DMA key pins nothing, and its kernel owner could not try again. */
	err = vcx_mkey_unmap(to_vcx_dev(ibmr->device), &mr->mkey);
	if (err && mr->umem)
		return err;

	ib_umem_release(mr->umem);
	kfree(mr);
	return 0;
}
