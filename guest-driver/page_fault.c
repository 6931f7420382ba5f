// SPDX-License-Identifier: GPL-2.0
/* The card's page faults: which memory each is about, and the answer. */
#include <linux/bitfield.h>
#include <linux/delay.h>
#include <linux/mlx5/driver.h>
#include <linux/mlx5/eq.h>
#include <rdma/ib_umem.h>

#include "odp.h"
#include "trace.h"
#include "verbs.h"

#define VCX_FAULT_EQ_DEPTH	4096
#define VCX_RESUME_ATTEMPTS	8
#define VCX_RESUME_PAUSE_MS	20
#define VCX_FAULT_TYPE		GENMASK(26, 24)
/* The size field of a send WQE can count this many bytes. */
#define VCX_LONGEST_WQE		(MLX5_WQE_CTRL_DS_MASK * MLX5_WQE_DS_UNITS)
/* A byte count has no other way to say this. */
#define VCX_ZERO_COUNT_LENGTH	SZ_2G

struct vcx_fault {
	struct work_struct work;
	struct vcx_dev *dev;
	u8 subtype;
	struct mlx5_eqe_page_fault event;
};

/* Our copy of a WQE, which its process can change at any time. */
struct vcx_faulting_wqe {
	u32 pdn;
	bool is_receive;
	bool is_written;
	/* Where the data segments begin and end in @bytes. */
	size_t start;
	size_t end;
	u8 bytes[ALIGN(VCX_LONGEST_WQE, MLX5_SEND_WQE_BB)] __aligned(VCX_OCTOWORD);
};

/* One fault serves a later write too, unless the memory is read-only. */
static int vcx_resolve(struct vcx_odp *odp, u64 iova, u64 length, bool is_written)
{
	int err = vcx_odp_map(odp, iova, length, VCX_PAGE_FOR_WRITING, &odp->faults);

	if (err == -EPERM && !is_written)
		err = vcx_odp_map(odp, iova, length, VCX_PAGE_FOR_READING, &odp->faults);
	return err;
}

/*
 * Finds the MR that a memory window is bound to, and turns @iova into an address
 * in that. The window's owner writes its table, and may have done so since the
 * card looked.
 */
static struct vcx_odp *vcx_look_through_window(struct vcx_dev *dev, u32 key, u64 *iova)
{
	u32 out[MLX5_ST_SZ_DW(query_mkey_out)] = {};
	void *mkc = MLX5_ADDR_OF(query_mkey_out, out, memory_key_mkey_entry);
	struct mlx5_klm *klm = MLX5_ADDR_OF(query_mkey_out, out, bsf0_klm0_pas_mtt0_1);
	struct vcx_odp *odp;
	u64 offset;

	if (mlx5_core_query_mkey(dev->mdev, key, out, sizeof(out)) ||
	    MLX5_GET(mkc, mkc, access_mode_1_0) != MLX5_MKC_ACCESS_MODE_KLMS)
		return NULL;

	/* Verbs bind a window to one piece, so no other is looked at. */
	offset = *iova - MLX5_GET64(mkc, mkc, start_addr);
	if (offset >= be32_to_cpu(klm->bcount))
		return NULL;

	odp = vcx_odp_get(dev, be32_to_cpu(klm->key));
	if (odp && READ_ONCE(odp->mr->mapping.pdn) != MLX5_GET(mkc, mkc, pd)) {
		vcx_odp_put(odp);
		return NULL;
	}
	*iova = be64_to_cpu(klm->va) + offset;
	return odp;
}

static int vcx_resolve_remote(struct vcx_dev *dev, const struct mlx5_eqe_page_fault *event, u8 type)
{
	u32 done = vcx_bytes_committed(event);
	u32 length = be32_to_cpu(event->rdma.rdma_op_len);
	u64 iova = be64_to_cpu(event->rdma.rdma_va) + done;
	u32 key = be32_to_cpu(event->rdma.r_key);
	struct vcx_odp *odp __free(vcx_odp) = vcx_odp_get(dev, key);

	if (!odp)
		odp = vcx_look_through_window(dev, key, &iova);
	if (!odp)
		return -EFAULT;

	/* In the middle of a message, a card may know only the packet's length. */
	length = length > done ? length - done : be16_to_cpu(event->rdma.packet_length);
	return vcx_resolve(odp, iova, length, type & MLX5_PFAULT_WRITE);
}

static size_t vcx_send_headers(const struct vcx_qp *qp, u8 opcode)
{
	size_t size = sizeof(struct mlx5_wqe_ctrl_seg);

	if (qp->hw.service == MLX5_QP_ST_UD)
		return size + sizeof(struct mlx5_wqe_datagram_seg);

	switch (opcode) {
	case MLX5_OPCODE_ATOMIC_CS:
	case MLX5_OPCODE_ATOMIC_FA:
		return size + sizeof(struct mlx5_wqe_raddr_seg) + sizeof(struct mlx5_wqe_atomic_seg);
	case MLX5_OPCODE_RDMA_READ:
	case MLX5_OPCODE_RDMA_WRITE:
	case MLX5_OPCODE_RDMA_WRITE_IMM:
		return size + sizeof(struct mlx5_wqe_raddr_seg);
	default:
		return size;
	}
}

static int vcx_copy_send(const struct vcx_qp *qp, u32 index, struct vcx_faulting_wqe *wqe)
{
	const struct mlx5_wqe_ctrl_seg *ctrl = (void *)wqe->bytes;
	size_t at;
	int err;

	if (!qp->hw.sq_depth)
		return -EINVAL;

	wqe->end = sizeof(*ctrl);
	for (at = 0; at < wqe->end; at += MLX5_SEND_WQE_BB) {
		size_t block = index++ & (qp->hw.sq_depth - 1);

		err = ib_umem_copy_from(wqe->bytes + at, qp->hw.mem.umem,
					vcx_hw_qp_rq_size(&qp->hw) + block * MLX5_SEND_WQE_BB,
					MLX5_SEND_WQE_BB);
		if (err)
			return err;
		wqe->end = (be32_to_cpu(ctrl->qpn_ds) & MLX5_WQE_CTRL_DS_MASK) * MLX5_WQE_DS_UNITS;
	}
	wqe->start = vcx_send_headers(qp, be32_to_cpu(ctrl->opmod_idx_opcode) &
				      MLX5_WQE_CTRL_OPCODE_MASK);
	return 0;
}

static int vcx_copy_receive(const struct vcx_queue_mem *mem, u32 depth, u32 log_stride, u32 index,
			    struct vcx_faulting_wqe *wqe)
{
	wqe->is_receive = true;
	wqe->end = BIT(log_stride);
	if (!mem->umem || !depth || wqe->end > sizeof(wqe->bytes))
		return -EINVAL;
	return ib_umem_copy_from(wqe->bytes, mem->umem, (size_t)(index & (depth - 1)) << log_stride,
				 wqe->end);
}

static int vcx_copy_from_srq(struct vcx_dev *dev, u32 number, u32 index,
			     struct vcx_faulting_wqe *wqe)
{
	struct vcx_srq *srq;
	int err = -ENOENT;

	xa_lock_irq(&dev->srqs);
	srq = xa_load(&dev->srqs, number);
	if (srq) {
		wqe->pdn = srq->hw.pdn;
		wqe->start = sizeof(struct mlx5_wqe_srq_next_seg);
		err = vcx_copy_receive(&srq->hw.mem, srq->hw.depth, srq->hw.log_stride, index, wqe);
	}
	xa_unlock_irq(&dev->srqs);
	return err;
}

static int vcx_copy_from_qp(struct vcx_dev *dev, u32 number, u32 index, u8 type,
			    struct vcx_faulting_wqe *wqe)
{
	struct vcx_qp *qp = vcx_qp_get(dev, number);
	int err;

	if (!qp)
		return -ENOENT;

	wqe->pdn = qp->hw.pdn;
	if (type == MLX5_WQE_PF_TYPE_RESP)
		err = vcx_copy_receive(&qp->hw.mem, qp->hw.rq_depth, qp->hw.log_rq_stride, index,
				       wqe);
	else
		err = qp->hw.mem.umem ? vcx_copy_send(qp, index, wqe) : -EINVAL;
	vcx_qp_put(qp);
	return err;
}

/* Returns 1 if the segment is paged, 0 if it is not, or a negative errno. */
static int vcx_resolve_segment(struct vcx_dev *dev, const struct vcx_faulting_wqe *wqe,
			       const struct mlx5_wqe_data_seg *segment, u32 skip, u32 length)
{
	struct vcx_odp *odp __free(vcx_odp) = vcx_odp_get(dev, be32_to_cpu(segment->lkey));

	if (!odp)
		return 0;
	if (READ_ONCE(odp->mr->mapping.pdn) != wqe->pdn)
		return -EACCES;
	return vcx_resolve(odp, be64_to_cpu(segment->addr) + skip, length - skip,
			   wqe->is_written) ?: 1;
}

/* Maps all that lies beyond the first @done bytes. */
static int vcx_resolve_segments(struct vcx_dev *dev, const struct vcx_faulting_wqe *wqe, u32 done)
{
	size_t at = wqe->start;
	bool any = false;

	while (at < wqe->end) {
		const struct mlx5_wqe_data_seg *segment = (void *)wqe->bytes + at;
		u32 count = be32_to_cpu(segment->byte_count);
		u32 length = count & ~MLX5_INLINE_SEG;
		int ret;

		if (wqe->is_receive && segment->lkey == dev->end_of_list_key)
			break;

		if (!wqe->is_receive && count & MLX5_INLINE_SEG) {
			at += ALIGN(sizeof(struct mlx5_wqe_inline_seg) + length, VCX_OCTOWORD);
		} else {
			at += sizeof(*segment);
			length = length ?: VCX_ZERO_COUNT_LENGTH;
			ret = done < length ? vcx_resolve_segment(dev, wqe, segment, done, length) : 0;
			if (ret < 0)
				return ret;
			any |= ret;
		}
		done -= min(done, length);
	}

	/* Otherwise the card would ask again for ever. */
	return any ? 0 : -EFAULT;
}

static int vcx_resolve_wqe(struct vcx_dev *dev, const struct mlx5_eqe_page_fault *event, u8 type,
			   u32 queue)
{
	struct vcx_faulting_wqe *wqe __free(kfree) = kzalloc(sizeof(*wqe), GFP_KERNEL);
	u32 index = be16_to_cpu(event->wqe.wqe_index);

	if (!wqe)
		return -ENOMEM;

	wqe->is_written = type != MLX5_WQE_PF_TYPE_REQ_SEND_OR_WRITE;
	return (type == MLX5_WQE_PF_TYPE_RMP ? vcx_copy_from_srq(dev, queue, index, wqe) :
					       vcx_copy_from_qp(dev, queue, index, type, wqe)) ?:
	       vcx_resolve_segments(dev, wqe, vcx_bytes_committed(event));
}

static void vcx_serve_fault(const struct vcx_fault *fault)
{
	u32 in[MLX5_ST_SZ_DW(page_fault_resume_in)] = {};
	void *info = VCX_ADDR_OF(page_fault_resume_in, in, page_fault_info);
	bool by_wqe = fault->subtype == MLX5_PFAULT_SUBTYPE_WQE;
	const struct mlx5_eqe_page_fault *event = &fault->event;
	u32 word = be32_to_cpu(by_wqe ? event->wqe.pftype_wq : event->rdma.pftype_token);
	u8 type = FIELD_GET(VCX_FAULT_TYPE, word);
	u32 number = word & VCX_24_BITS;
	int attempt, err;

	err = by_wqe ? vcx_resolve_wqe(fault->dev, event, type, number) :
		       vcx_resolve_remote(fault->dev, event, type);
	trace_vcx_page_fault(type, number, err);

	MLX5_SET(page_fault_resume_in, in, opcode, MLX5_CMD_OP_PAGE_FAULT_RESUME);
	VCX_SET(trans_page_fault_info, info, page_fault_type, type);
	VCX_SET(trans_page_fault_info, info, wq_number, number);
	VCX_SET(trans_page_fault_info, info, fault_token,
		by_wqe ? be32_to_cpu(event->wqe.token) : number);
	VCX_SET(trans_page_fault_info, info, error, !!err);

	/* Without an answer the QP waits until it is reset, so keep trying for a while. */
	for (attempt = 0; attempt < VCX_RESUME_ATTEMPTS && !vcx_is_dead(fault->dev); attempt++) {
		if (!mlx5_cmd_exec_in(fault->dev->mdev, page_fault_resume, in))
			break;
		msleep(VCX_RESUME_PAUSE_MS << attempt);
	}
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

static void vcx_read_paging_caps(struct vcx_dev *dev, struct ib_odp_caps *caps)
{
	struct mlx5_core_dev *mdev = dev->mdev;
	void *scheme = VCX_ADDR_OF(odp_cap, VCX_CAPS(mdev, ODP), transport_page_fault_scheme_cap);

	/* We know only the scheme in which faults name a WQE or an rkey. */
	if (!MLX5_CAP_GEN(mdev, pg) || VCX_CAP_ODP(mdev, mem_page_fault) ||
	    !dev->mkey_caps.umr_page_size || !dev->mkey_caps.umr_long_offset)
		return;

	caps->general_caps = IB_ODP_SUPPORT;
	if (MLX5_CAP_GEN(mdev, fixed_buffer_size) && MLX5_CAP_GEN(mdev, null_mkey) &&
	    !MLX5_CAP_GEN(mdev, umr_indirect_mkey_disabled))
		caps->general_caps |= IB_ODP_SUPPORT_IMPLICIT;

	caps->per_transport_caps.ud_odp_caps = VCX_PAGES(scheme, ud, send, SEND);
	caps->per_transport_caps.rc_odp_caps =
		VCX_PAGES(scheme, rc, send, SEND) | VCX_PAGES(scheme, rc, receive, RECV) |
		VCX_PAGES(scheme, rc, write, WRITE) | VCX_PAGES(scheme, rc, read, READ) |
		VCX_PAGES(scheme, rc, atomic, ATOMIC) | VCX_PAGES(scheme, rc, srq_receive, SRQ_RECV);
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
