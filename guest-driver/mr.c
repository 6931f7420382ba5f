// SPDX-License-Identifier: GPL-2.0
/*
 * Memory regions (MRs): registration, re-registration and deregistration. An MR is a
 * set of pages and a memory key for them. The pages are pinned, unless odp.c manages
 * them.
 */
#include <kunit/visibility.h>
#include <rdma/ib_umem.h>

#include "compat.h"
#include "mkey.h"
#include "odp.h"
#include "umr.h"
#include "verbs.h"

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

static bool vcx_set_page_size(struct vcx_mapping *mapping, struct ib_umem *umem,
			      unsigned long page_size)
{
	if (!page_size || ib_umem_num_dma_blocks(umem, page_size) > VCX_CACHE_MAX_DESCS)
		return false;

	mapping->page_shift = ilog2(page_size);
	mapping->npages = ib_umem_num_dma_blocks(umem, page_size);
	return true;
}

/* Completes @mapping with the geometry of @umem, or else releases that. */
VISIBLE_IF_KUNIT struct ib_umem *vcx_measure(struct ib_umem *umem, unsigned long page_sizes,
					     struct vcx_mapping *mapping)
{
	if (IS_ERR(umem) ||
	    vcx_set_page_size(mapping, umem, ib_umem_find_best_pgsz(umem, page_sizes, mapping->iova)))
		return umem;

	ib_umem_release(umem);
	return ERR_PTR(-EINVAL);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_measure);

/* The card would refuse such a range too, but by stopping the UMR queue that all share. */
static int vcx_check_extent(struct ib_device *ibdev, u64 iova, u64 length)
{
	return vcx_require(ibdev, length && length <= U64_MAX - iova,
			   "an MR of %llu bytes at %#llx is empty or wraps around", length, iova);
}

/* Checks the result of pinning the memory at @start, and logs why it failed. */
static struct ib_umem *vcx_accept(struct ib_device *ibdev, struct ib_umem *umem, u64 start,
				  struct vcx_mapping *mapping)
{
	umem = vcx_measure(umem, to_vcx_dev(ibdev)->mkey_caps.page_sizes, mapping);
	if (!IS_ERR(umem))
		return umem;
	return ERR_PTR(vcx_refuse_memory(ibdev, PTR_ERR(umem), "an MR", start, mapping->length));
}

static struct ib_umem *vcx_pin(struct ib_device *ibdev, u64 start,
			       struct vcx_mapping *mapping)
{
	return vcx_accept(ibdev, ib_umem_get_va(ibdev, start, mapping->length, mapping->access),
			  start, mapping);
}

/* Releases pages that were to be mapped, unless @err says that the card may reach them. */
static void vcx_unpin_after(int err, struct ib_umem *umem)
{
	if (err != -ENOTRECOVERABLE)
		ib_umem_release(umem);
}

/* Releases pages that the MR's own key no longer leads to. */
static void vcx_mr_unpin(struct vcx_mr *mr, struct ib_umem *umem)
{
	if (!mr->stays_pinned)
		ib_umem_release(umem);
	mr->stays_pinned = false;
}

/* Takes over @umem, even on failure. */
static struct ib_mr *vcx_mr_create(struct ib_pd *pd, struct vcx_mapping *mapping,
				   struct ib_umem *umem)
{
	struct vcx_mr *mr;
	int err;

	if (IS_ERR(umem))
		return ERR_CAST(umem);

	mapping->pdn = to_vcx_pd(pd)->pdn;
	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	err = mr ? vcx_mkey_map_umem(to_vcx_dev(pd->device), &mr->mkey, mapping, umem) : -ENOMEM;
	if (err) {
		kfree(mr);
		vcx_unpin_after(err, umem);
		return ERR_PTR(err);
	}

	mr->mapping = *mapping;
	mr->umem = umem;
	return vcx_mr_publish(mr);
}

static struct ib_mr *vcx_mr_create_paged(struct ib_pd *pd, const struct vcx_mapping *mapping,
					 u64 start)
{
	struct vcx_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	int err;

	if (!mr)
		return ERR_PTR(-ENOMEM);

	mr->mapping = *mapping;
	mr->mapping.pdn = to_vcx_pd(pd)->pdn;
	err = vcx_odp_register(to_vcx_dev(pd->device), mr, start);
	if (err) {
		kfree(mr);
		return ERR_PTR(err);
	}
	return vcx_mr_publish(mr);
}

static struct ib_mr *vcx_mr_create_at(struct ib_pd *pd, struct vcx_mapping *mapping, u64 start)
{
	if (mapping->access & IB_ACCESS_ON_DEMAND)
		return vcx_mr_create_paged(pd, mapping, start);
	return vcx_mr_create(pd, mapping, vcx_pin(pd->device, start, mapping));
}

struct ib_mr *vcx_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
			      int access, struct ib_udata *udata)
{
	struct vcx_mapping mapping = { .access = access, .iova = iova, .length = length };
	int err;

	err = vcx_check_no_request(pd->device, udata) ?: vcx_check_extent(pd->device, iova, length);
	return err ? ERR_PTR(err) : vcx_mr_create_at(pd, &mapping, start);
}

/* The buffer is pinned, so that its exporter cannot move it. */
struct ib_mr *vcx_reg_user_mr_dmabuf(struct ib_pd *pd, u64 offset, u64 length, u64 iova,
				     int fd, int access, struct uverbs_attr_bundle *attrs)
{
	struct vcx_mapping mapping = { .access = access, .iova = iova, .length = length };
	struct ib_umem_dmabuf *dmabuf;
	int err;

	err = vcx_check_extent(pd->device, iova, length);
	if (err)
		return ERR_PTR(err);

	dmabuf = ib_umem_dmabuf_get_pinned(pd->device, offset, length, fd, access);
	if (IS_ERR(dmabuf))
		return ERR_PTR(vcx_refuse(pd->device, PTR_ERR(dmabuf),
					  "%llu bytes at offset %llu of dma-buf %d cannot be pinned",
					  length, offset, fd));
	return vcx_mr_create(pd, &mapping, vcx_accept(pd->device, &dmabuf->umem, offset, &mapping));
}

/* Gives an MR a new key, for @umem. Its old pages are then the caller's to release. */
static int vcx_mr_replace_key(struct vcx_dev *dev, struct vcx_mr *mr,
			      const struct vcx_mapping *mapping, struct ib_umem *umem)
{
	struct vcx_mkey mkey;
	int err;

	err = vcx_mkey_map_umem(dev, &mkey, mapping, umem);
	if (err)
		return err;

	err = vcx_mkey_unmap(dev, &mr->mkey);
	if (err)
		return vcx_mkey_unmap(dev, &mkey) ? -ENOTRECOVERABLE : err;

	mr->mkey = mkey;
	mr->mapping = *mapping;
	mr->umem = umem;
	vcx_mr_publish(mr);
	return 0;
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

	/* Even a failed UMR may have given access to the new pages, so they stay pinned. */
	vcx_mr_unpin(mr, mr->umem);
	mr->umem = umem;
	mr->mapping = *mapping;
	return vcx_umr_enable(dev, mr->mkey.key, mapping, umem);
}

/* May change the page size of @mapping, to the one that the key is stuck with. */
static bool vcx_mr_key_serves(struct vcx_dev *dev, const struct vcx_mr *mr,
			      struct vcx_mapping *mapping, struct ib_umem *umem)
{
	unsigned int page_shift = mr->mapping.page_shift;
	struct vcx_mapping kept = *mapping;

	if (!dev->mkey_caps.umr_page_size &&
	    (page_shift > mapping->page_shift || !vcx_set_page_size(&kept, umem, BIT(page_shift))))
		return false;
	if (!vcx_mkey_can_remap(dev, &mr->mkey, &kept, umem))
		return false;

	*mapping = kept;
	return true;
}

static int vcx_mr_change_pages(struct vcx_dev *dev, struct vcx_mr *mr, u64 start,
			       struct vcx_mapping *mapping)
{
	struct ib_umem *umem = vcx_pin(&dev->ibdev, start, mapping);
	struct ib_umem *old = mr->umem;
	int err;

	if (IS_ERR(umem))
		return PTR_ERR(umem);
	if (vcx_mr_key_serves(dev, mr, mapping, umem))
		return vcx_mr_remap(dev, mr, mapping, umem);

	err = vcx_mr_replace_key(dev, mr, mapping, umem);
	if (err)
		vcx_unpin_after(err, umem);
	else
		vcx_mr_unpin(mr, old);
	return err;
}

static int vcx_check_owner(struct ib_umem *umem)
{
	if (umem->owning_mm == current->mm)
		return 0;
	return vcx_refuse(umem->ibdev, -EPERM,
			  "this change maps the MR's pages again, so only the process that registered it may ask");
}

static int vcx_mr_change_rights(struct vcx_dev *dev, struct vcx_mr *mr,
				struct vcx_mapping *mapping)
{
	struct ib_umem *umem = mr->umem;
	int err;

	/* Pages that were pinned for reading must be pinned again, in the same process. */
	if (ib_access_writable(mapping->access) && !umem->writable && !umem->is_dmabuf)
		return vcx_check_owner(umem) ?: vcx_mr_change_pages(dev, mr, umem->address, mapping);

	if (!vcx_mkey_can_reprotect(dev, &mr->mkey, mapping->access, umem)) {
		err = vcx_mr_replace_key(dev, mr, mapping, umem);
		mr->stays_pinned |= err == -ENOTRECOVERABLE;
		return err;
	}

	err = vcx_umr_reprotect(dev, &mr->mkey, mapping->pdn, mapping->access);
	if (!err)
		mr->mapping = *mapping;
	return err;
}

/* For a change of rights or PD in which paging is involved, before or after. */
static struct ib_mr *vcx_mr_change_paged(struct ib_pd *pd, struct vcx_mr *mr,
					 struct vcx_mapping *mapping)
{
	struct ib_umem *umem = mr->odp ? vcx_odp_umem(mr->odp) : mr->umem;
	u32 changed = mapping->access ^ mr->mapping.access;
	int err;

	if (mr->odp && !(changed & (IB_ACCESS_ON_DEMAND | IB_ACCESS_HUGETLB)) &&
	    (umem->writable || !ib_access_writable(mapping->access)) &&
	    vcx_mkey_can_reprotect(to_vcx_dev(pd->device), &mr->mkey, mapping->access, umem))
		return ERR_PTR(vcx_odp_reprotect(mr->odp, mapping));

	err = vcx_require_support(pd->device, !umem->is_dmabuf, "a dma-buf cannot be paged") ?:
	      vcx_check_owner(umem);
	return err ? ERR_PTR(err) : vcx_mr_create_at(pd, mapping, umem->address);
}

/* Returns NULL if the MR stays the same object, as a pinned one does even with a new key. */
struct ib_mr *vcx_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
				u64 iova, int access, struct ib_pd *pd,
				struct ib_udata *udata)
{
	struct vcx_dev *dev = to_vcx_dev(ibmr->device);
	struct vcx_mr *mr = to_vcx_mr(ibmr);
	struct vcx_mapping mapping = mr->mapping;
	bool paged;
	int err;

	err = vcx_check_flags(&dev->ibdev, "a re-registration", (u32)flags, IB_MR_REREG_SUPPORTED) ?:
	      vcx_check_no_request(&dev->ibdev, udata) ?:
	      (flags & IB_MR_REREG_TRANS ? vcx_check_extent(&dev->ibdev, iova, length) : 0);
	if (err)
		return ERR_PTR(err);

	/* A change that failed half-way may have left another PD in the mapping. */
	if (!(flags & IB_MR_REREG_PD))
		pd = ibmr->pd;
	mapping.pdn = to_vcx_pd(pd)->pdn;
	if (flags & IB_MR_REREG_ACCESS)
		mapping.access = access;

	paged = mr->odp || mapping.access & IB_ACCESS_ON_DEMAND;
	if (!(flags & IB_MR_REREG_TRANS))
		return paged ? vcx_mr_change_paged(pd, mr, &mapping) :
			       ERR_PTR(vcx_mr_change_rights(dev, mr, &mapping));

	mapping.iova = iova;
	mapping.length = length;
	return paged ? vcx_mr_create_at(pd, &mapping, start) :
		       ERR_PTR(vcx_mr_change_pages(dev, mr, start, &mapping));
}

int vcx_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct vcx_dev *dev = to_vcx_dev(ibmr->device);
	struct vcx_mr *mr = to_vcx_mr(ibmr);
	int err;

	if (mr->odp) {
		vcx_odp_deregister(mr->odp);
		kfree(mr);
		return 0;
	}

	/* A kernel MR pins nothing, and its owner could not try again. */
	err = vcx_mkey_unmap(dev, &mr->mkey);
	if (err && mr->umem)
		return err;

	vcx_mr_unpin(mr, mr->umem);
	vcx_page_list_free(dev, &mr->list);
	kfree(mr);
	return 0;
}
