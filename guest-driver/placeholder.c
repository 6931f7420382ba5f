// SPDX-License-Identifier: GPL-2.0
/* Placeholder objects, for the fields of a QP's context that the QP does not use. */
#include "placeholder.h"
#include "vcx_dev.h"

#define VCX_PLACEHOLDER_DEPTH	2

static int vcx_create_empty_srq(struct vcx_dev *dev, struct vcx_hw_srq *srq)
{
	int err;

	srq->pdn = dev->pdn;
	srq->depth = VCX_PLACEHOLDER_DEPTH;
	srq->log_stride = VCX_SRQ_MIN_LOG_STRIDE;
	err = vcx_queue_mem_alloc(dev, &srq->mem, vcx_hw_srq_size(srq));
	if (err)
		return err;

	err = vcx_hw_srq_create(dev, srq);
	if (err)
		vcx_queue_mem_free(dev, &srq->mem);
	return err;
}

static void vcx_destroy_empty_srq(struct vcx_dev *dev, struct vcx_hw_srq *srq)
{
	vcx_hw_srq_destroy(dev, srq);
	vcx_queue_mem_free(dev, &srq->mem);
}

static void vcx_ignore_completion(struct mlx5_core_cq *mcq, struct mlx5_eqe *eqe)
{
}

static int vcx_xrc_placeholders_init(struct vcx_dev *dev, struct vcx_placeholders *own)
{
	int err;

	if (!vcx_has_xrc(dev))
		return 0;

	err = vcx_hw_xrcd_alloc(dev, &own->xrcdn);
	if (err)
		return err;

	err = vcx_hw_xrcd_alloc(dev, &own->xrc_srq.xrcdn);
	if (err)
		goto err_qp_domain;

	own->cq.depth = VCX_PLACEHOLDER_DEPTH;
	own->cq.mcq.comp = vcx_ignore_completion;
	err = vcx_hw_cq_open(dev, &own->cq);
	if (err)
		goto err_srq_domain;

	own->xrc_srq.is_xrc = true;
	own->xrc_srq.cqn = own->cq.mcq.cqn;
	own->xrc_srq.user_index = VCX_NO_USER_INDEX;
	err = vcx_create_empty_srq(dev, &own->xrc_srq);
	if (!err)
		return 0;

	vcx_hw_cq_close(dev, &own->cq);
err_srq_domain:
	vcx_hw_xrcd_free(dev, own->xrc_srq.xrcdn);
err_qp_domain:
	vcx_hw_xrcd_free(dev, own->xrcdn);
	return err;
}

static void vcx_xrc_placeholders_cleanup(struct vcx_dev *dev, struct vcx_placeholders *own)
{
	if (!vcx_has_xrc(dev))
		return;

	vcx_destroy_empty_srq(dev, &own->xrc_srq);
	vcx_hw_cq_close(dev, &own->cq);
	vcx_hw_xrcd_free(dev, own->xrc_srq.xrcdn);
	vcx_hw_xrcd_free(dev, own->xrcdn);
}

int vcx_placeholders_init(struct vcx_dev *dev)
{
	struct vcx_placeholders *own __free(kfree) = kzalloc(sizeof(*own), GFP_KERNEL);
	int err;

	if (!own)
		return -ENOMEM;

	err = vcx_xrc_placeholders_init(dev, own);
	if (err)
		return err;

	err = vcx_create_empty_srq(dev, &own->srq);
	if (err) {
		vcx_xrc_placeholders_cleanup(dev, own);
		return err;
	}

	dev->placeholders = no_free_ptr(own);
	return 0;
}

void vcx_placeholders_cleanup(struct vcx_dev *dev)
{
	vcx_destroy_empty_srq(dev, &dev->placeholders->srq);
	vcx_xrc_placeholders_cleanup(dev, dev->placeholders);
	kfree(dev->placeholders);
}
