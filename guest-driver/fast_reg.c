// SPDX-License-Identifier: GPL-2.0
/* Fast registration: MRs that a kernel consumer enables and disables from its send queue. */
#include "mkey.h"
#include "umr_wqe.h"
#include "verbs.h"

/* A page list is one allocation; this keeps it within PAGE_ALLOC_COSTLY_ORDER. */
#define VCX_FAST_REG_MAX_PAGES	4096

/* Returns 0 if the card cannot do fast registration. */
u32 vcx_fast_reg_max_pages(struct vcx_dev *dev)
{
	if (!dev->mkey_caps.umr_page_size)
		return 0;
	return min_t(u64, BIT_ULL(MLX5_CAP_GEN(dev->mdev, log_max_klm_list_size)),
		     VCX_FAST_REG_MAX_PAGES);
}

static int vcx_page_list_alloc(struct vcx_dev *dev, struct vcx_page_list *list, u32 capacity)
{
	size_t size = ALIGN(capacity, VCX_UMR_MTT_ALIGN) * sizeof(*list->mtts);

	/* kmalloc() aligns a power of two to its size, which gives the card its alignment. */
	if (capacity > VCX_UMR_MTT_ALIGN)
		size = max_t(size_t, roundup_pow_of_two(size), VCX_UMR_LIST_ALIGN);

	list->mtts = kzalloc(size, GFP_KERNEL);
	if (!list->mtts)
		return -ENOMEM;

	list->size = size;
	list->dma = dma_map_single(vcx_dma_device(dev), list->mtts, size, DMA_TO_DEVICE);
	if (dma_mapping_error(vcx_dma_device(dev), list->dma)) {
		kfree(list->mtts);
		return -ENOMEM;
	}
	return 0;
}

void vcx_page_list_free(struct vcx_dev *dev, struct vcx_page_list *list)
{
	if (!list->mtts)
		return;

	dma_unmap_single(vcx_dma_device(dev), list->dma, list->size, DMA_TO_DEVICE);
	kfree(list->mtts);
}

struct ib_mr *vcx_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct vcx_dev *dev = to_vcx_dev(pd->device);
	struct vcx_mr *mr;
	int err;

	err = vcx_leave_to_mlx5(pd->device, type != IB_MR_TYPE_MEM_REG, "MRs with gaps") ?:
	      vcx_require_support(pd->device, vcx_fast_reg_max_pages(dev),
				  "the card has no fast registration") ?:
	      vcx_check_range(pd->device, "max_num_sg", max_pages, 1, vcx_fast_reg_max_pages(dev));
	if (err)
		return ERR_PTR(err);

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	err = vcx_page_list_alloc(dev, &mr->list, max_pages);
	if (err)
		goto err_mr;

	mr->mkey.class.access_mode = MLX5_MKC_ACCESS_MODE_MTT;
	/* As for a DMA MR, and for the key's whole life. */
	mr->mkey.class.ats = dev->mkey_caps.ats;
	mr->mkey.class.fixed_access = IB_ACCESS_RELAXED_ORDERING;
	/* A UMR pads its list, and the table must hold that too. */
	mr->mkey.class.ndescs = ALIGN(max_pages, VCX_UMR_MTT_ALIGN);
	mr->mapping.page_shift = PAGE_SHIFT;
	err = vcx_mkey_create_for_owner(dev, &mr->mkey, to_vcx_pd(pd)->pdn, false);
	if (err)
		goto err_list;
	return vcx_mr_publish(mr);

err_list:
	vcx_page_list_free(dev, &mr->list);
err_mr:
	kfree(mr);
	return ERR_PTR(err);
}

static int vcx_add_page(struct ib_mr *ibmr, u64 address)
{
	struct vcx_mr *mr = to_vcx_mr(ibmr);

	if (mr->mapping.npages == mr->mkey.class.ndescs)
		return -ENOMEM;

	mr->list.mtts[mr->mapping.npages++].ptag = cpu_to_be64(address | MLX5_MTT_PERM_RW);
	return 0;
}

int vcx_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count, unsigned int *offset)
{
	struct device *dma_device = vcx_dma_device(to_vcx_dev(ibmr->device));
	struct vcx_mr *mr = to_vcx_mr(ibmr);
	int mapped, err;

	err = vcx_require(ibmr->device, mr->list.mtts, "the MR is not for fast registration") ?:
	      vcx_require(ibmr->device, is_power_of_2(ibmr->page_size) &&
			  ibmr->page_size & ibmr->device->attrs.page_size_cap,
			  "the card has no pages of %u bytes", ibmr->page_size);
	if (err)
		return err;

	dma_sync_single_for_cpu(dma_device, mr->list.dma, mr->list.size, DMA_TO_DEVICE);
	mr->mapping.npages = 0;
	mr->mapping.page_shift = ilog2(ibmr->page_size);
	mapped = ib_sg_to_pages(ibmr, sg, count, offset, vcx_add_page);
	dma_sync_single_for_device(dma_device, mr->list.dma, mr->list.size, DMA_TO_DEVICE);
	return mapped;
}

/* Builds the UMR for IB_WR_REG_MR. */
int vcx_build_fast_reg(struct vcx_umr_wqe *wqe, const struct ib_qp *ibqp,
		       const struct ib_reg_wr *wr)
{
	const struct vcx_mkey_caps *caps = &to_vcx_dev(ibqp->device)->mkey_caps;
	const struct vcx_mr *mr = to_vcx_mr(wr->mr);
	struct vcx_mapping mapping = mr->mapping;
	int err;

	/* Consumers move the address after mapping, so it is read only now. */
	mapping.iova = wr->mr->iova;
	mapping.length = wr->mr->length;
	mapping.access = wr->access & ~IB_ACCESS_OPTIONAL;
	err = vcx_require(ibqp->device, mr->list.mtts && mapping.npages,
			  "the MR has no list of pages to register") ?:
	      vcx_require(ibqp->device, !vcx_fixed_access(caps, mapping.access),
			  "the card's UMR cannot grant atomic access") ?:
	      vcx_require(ibqp->device, mlx5_mkey_to_idx(wr->key) == mlx5_mkey_to_idx(mr->mkey.key),
			  "key %#x is not the MR's", wr->key);
	if (err)
		return err;

	vcx_umr_build_load(wqe, wr->key, 0, mapping.npages);
	vcx_umr_add_fast_enable(wqe, caps, &mapping);
	if (mapping.npages <= ARRAY_SIZE(wqe->mtts))
		memcpy(wqe->mtts, mr->list.mtts, mapping.npages * sizeof(*wqe->mtts));
	else
		vcx_umr_point_at_list(wqe, ibqp->pd->local_dma_lkey, mr->list.dma);
	return 0;
}
