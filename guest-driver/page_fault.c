// SPDX-License-Identifier: GPL-2.0
/* The event queue (EQ) for page faults, and the commands that resume a faulted QP. */
#include <linux/delay.h>
#include <linux/mlx5/driver.h>
#include <linux/mlx5/eq.h>

#include "odp.h"
#include "verbs.h"

#define VCX_FAULT_EQ_DEPTH	4096
#define VCX_RESUME_ATTEMPTS	8
#define VCX_RESUME_PAUSE_MS	20
/* Not every kernel has MLX5_PFAULT_SUBTYPE_MEMORY. */
#define VCX_MEMORY_FAULT	2

struct vcx_fault {
	struct work_struct work;
	struct vcx_dev *dev;
	u8 subtype;
	struct mlx5_eqe_page_fault event;
};

/* Holds the QP meanwhile, as a card may refuse an answer for one that is gone. */
static int vcx_try_answer(struct vcx_dev *dev, u32 *in, u32 qpn)
{
	struct vcx_qp *qp = vcx_qp_get(dev, qpn);
	int err;

	if (!qp && qpn != VCX_UNKNOWN_QP)
		return 0;

	err = mlx5_cmd_exec_in(dev->mdev, page_fault_resume, in);
	if (qp)
		vcx_qp_put(qp);
	return err;
}

/*
 * @in is a page_fault_resume_in. Without this command the QP waits until it is reset,
 * so retry for a while, unless the card rejects the command as invalid.
 */
void vcx_answer_fault(struct vcx_dev *dev, u32 *in, u32 qpn)
{
	int attempt, err;

	MLX5_SET(page_fault_resume_in, in, opcode, MLX5_CMD_OP_PAGE_FAULT_RESUME);
	for (attempt = 0; attempt < VCX_RESUME_ATTEMPTS && !vcx_is_dead(dev); attempt++) {
		err = vcx_try_answer(dev, in, qpn);
		if (!err || err == -EINVAL)
			break;
		msleep(VCX_RESUME_PAUSE_MS << attempt);
	}
}

static void vcx_serve_fault(const struct vcx_fault *fault)
{
	if (fault->subtype == VCX_MEMORY_FAULT)
		vcx_serve_memory_fault(fault->dev, &fault->event);
	else
		vcx_serve_transport_fault(fault->dev, fault->subtype, &fault->event);
}

static void vcx_fault_work(struct work_struct *work)
{
	struct vcx_fault *fault = container_of(work, struct vcx_fault, work);

	vcx_serve_fault(fault);
	kfree(fault);
}

/* Each fault gets a worker, so that slow memory holds up only its own QP. */
static void vcx_drain_faults(struct work_struct *work)
{
	struct vcx_dev *dev = container_of(work, struct vcx_dev, paging.drain_work);
	struct mlx5_eq *eq = dev->paging.eq;
	struct mlx5_eqe *eqe;

	while ((eqe = mlx5_eq_get_eqe(eq, 0))) {
		struct vcx_fault seen = {
			.dev = dev,
			.subtype = eqe->sub_type,
			.event = eqe->data.page_fault,
		};
		struct vcx_fault *fault = kmemdup(&seen, sizeof(seen), GFP_KERNEL);

		mlx5_eq_update_ci(eq, 1, false);
		if (fault) {
			INIT_WORK(&fault->work, vcx_fault_work);
			queue_work(dev->paging.wq, &fault->work);
		} else {
			vcx_serve_fault(&seen);
		}
		cond_resched();
	}
	mlx5_eq_update_ci(eq, 0, true);
}

/* The interrupt is shared with the completions of commands. */
static int vcx_fault_interrupt(struct notifier_block *nb, unsigned long action, void *data)
{
	struct vcx_paging *paging = container_of(nb, struct vcx_paging, eq_nb);

	if (mlx5_eq_get_eqe(paging->eq, 0))
		queue_work(system_highpri_wq, &paging->drain_work);
	return NOTIFY_OK;
}

#define VCX_PAGES(scheme, service, operation, flag) \
	(MLX5_GET(odp_per_transport_service_cap, \
		  VCX_ADDR_OF(odp_scheme_cap, scheme, service##_odp_caps), operation) ? \
	 IB_ODP_SUPPORT_##flag : 0)

#define VCX_PAGES_RELIABLY(scheme, service) \
	(VCX_PAGES(scheme, service, send, SEND) | VCX_PAGES(scheme, service, receive, RECV) | \
	 VCX_PAGES(scheme, service, write, WRITE) | VCX_PAGES(scheme, service, read, READ) | \
	 VCX_PAGES(scheme, service, atomic, ATOMIC) | \
	 VCX_PAGES(scheme, service, srq_receive, SRQ_RECV))

static bool vcx_has_implicit_mrs(struct mlx5_core_dev *mdev)
{
	unsigned int max_shift = VCX_CAP_GEN_2(mdev, max_mkey_log_entity_size_fixed_buffer);

	return MLX5_CAP_GEN(mdev, fixed_buffer_size) && MLX5_CAP_GEN(mdev, null_mkey) &&
	       !MLX5_CAP_GEN(mdev, umr_indirect_mkey_disabled) &&
	       (!max_shift || max_shift >= VCX_CHILD_SHIFT);
}

/* mlx5_core has chosen the scheme. */
static void vcx_read_paging_caps(struct vcx_dev *dev, struct ib_odp_caps *caps)
{
	struct mlx5_core_dev *mdev = dev->mdev;
	void *page = VCX_CAPS(mdev, ODP);
	void *scheme;

	if (!MLX5_CAP_GEN(mdev, pg) || !dev->mkey_caps.umr_page_size ||
	    !dev->mkey_caps.umr_long_offset)
		return;

	dev->paging.by_memory = VCX_CAP_ODP(mdev, mem_page_fault);
	scheme = dev->paging.by_memory ? VCX_ADDR_OF(odp_cap, page, memory_page_fault_scheme_cap) :
					 VCX_ADDR_OF(odp_cap, page, transport_page_fault_scheme_cap);

	caps->general_caps = IB_ODP_SUPPORT;
	if (vcx_has_implicit_mrs(mdev))
		caps->general_caps |= IB_ODP_SUPPORT_IMPLICIT;

	caps->per_transport_caps.ud_odp_caps = VCX_PAGES(scheme, ud, send, SEND);
	caps->per_transport_caps.rc_odp_caps = VCX_PAGES_RELIABLY(scheme, rc);
	caps->per_transport_caps.xrc_odp_caps = VCX_PAGES_RELIABLY(scheme, xrc);
}

static int vcx_query_null_key(struct vcx_dev *dev)
{
	u32 out[MLX5_ST_SZ_DW(query_special_contexts_out)] = {};
	u32 in[MLX5_ST_SZ_DW(query_special_contexts_in)] = {};
	int err;

	if (!(dev->paging.caps.general_caps & IB_ODP_SUPPORT_IMPLICIT))
		return 0;

	MLX5_SET(query_special_contexts_in, in, opcode, MLX5_CMD_OP_QUERY_SPECIAL_CONTEXTS);
	err = mlx5_cmd_exec_inout(dev->mdev, query_special_contexts, in, out);
	dev->paging.null_key = MLX5_GET(query_special_contexts_out, out, null_mkey);
	return err;
}

static const struct ib_device_ops vcx_paging_ops = {
	.advise_mr = vcx_advise_mr,
};

int vcx_paging_init(struct vcx_dev *dev)
{
	struct mlx5_eq_param param = {
		.nent = VCX_FAULT_EQ_DEPTH,
		.mask = { BIT_ULL(MLX5_EVENT_TYPE_PAGE_FAULT) },
	};
	struct vcx_paging *paging = &dev->paging;
	int err;

	vcx_read_paging_caps(dev, &paging->caps);
	if (!paging->caps.general_caps)
		return 0;

	err = vcx_query_null_key(dev);
	if (err)
		return err;

	xa_init(&paging->mrs);
	INIT_WORK(&paging->drain_work, vcx_drain_faults);
	paging->eq_nb.notifier_call = vcx_fault_interrupt;
	paging->wq = alloc_workqueue("vcx_paging", WQ_UNBOUND | WQ_HIGHPRI, 0);
	if (!paging->wq)
		return -ENOMEM;

	paging->eq = mlx5_eq_create_generic(dev->mdev, &param);
	if (IS_ERR(paging->eq)) {
		err = PTR_ERR(paging->eq);
		goto err_wq;
	}

	err = mlx5_eq_enable(dev->mdev, paging->eq, &paging->eq_nb);
	if (err)
		goto err_eq;

	ib_set_device_ops(&dev->ibdev, &vcx_paging_ops);
	return 0;

err_eq:
	mlx5_eq_destroy_generic(dev->mdev, paging->eq);
err_wq:
	destroy_workqueue(paging->wq);
	return err;
}

void vcx_paging_cleanup(struct vcx_dev *dev)
{
	struct vcx_paging *paging = &dev->paging;

	if (!paging->caps.general_caps)
		return;

	mlx5_eq_disable(dev->mdev, paging->eq, &paging->eq_nb);
	cancel_work_sync(&paging->drain_work);
	mlx5_eq_destroy_generic(dev->mdev, paging->eq);
	destroy_workqueue(paging->wq);
	xa_destroy(&paging->mrs);
}
