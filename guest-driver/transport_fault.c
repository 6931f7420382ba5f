// SPDX-License-Identifier: GPL-2.0
/* Page faults of the transport scheme, which name a local WQE or a peer's request. */
#include <linux/bitfield.h>
#include <rdma/ib_umem.h>

#include "odp.h"
#include "trace.h"
#include "verbs.h"

#define VCX_FAULT_TYPE		GENMASK(26, 24)
/* The size field of a send WQE can count this many bytes. */
#define VCX_LONGEST_WQE		(MLX5_WQE_CTRL_DS_MASK * MLX5_WQE_DS_UNITS)
/* A byte count of 0 means 2 GiB. */
#define VCX_ZERO_COUNT_LENGTH	SZ_2G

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
	if (qp->hw.service == MLX5_QP_ST_XRC)
		size += sizeof(struct mlx5_wqe_xrc_seg);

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

void vcx_serve_transport_fault(struct vcx_dev *dev, u8 subtype,
			       const struct mlx5_eqe_page_fault *event)
{
	u32 in[MLX5_ST_SZ_DW(page_fault_resume_in)] = {};
	void *info = VCX_ADDR_OF(page_fault_resume_in, in, page_fault_info);
	bool by_wqe = subtype == MLX5_PFAULT_SUBTYPE_WQE;
	u32 word = be32_to_cpu(by_wqe ? event->wqe.pftype_wq : event->rdma.pftype_token);
	u8 type = FIELD_GET(VCX_FAULT_TYPE, word);
	u32 number = word & VCX_24_BITS;
	int err;

	err = by_wqe ? vcx_resolve_wqe(dev, event, type, number) :
		       vcx_resolve_remote(dev, event, type);
	trace_vcx_page_fault(type, number, err);

	VCX_SET(trans_page_fault_info, info, page_fault_type, type);
	VCX_SET(trans_page_fault_info, info, wq_number, number);
	VCX_SET(trans_page_fault_info, info, fault_token,
		by_wqe ? be32_to_cpu(event->wqe.token) : number);
	VCX_SET(trans_page_fault_info, info, error, !!err);
	vcx_answer_fault(dev, in, by_wqe && type != MLX5_WQE_PF_TYPE_RMP ? number : VCX_UNKNOWN_QP);
}
