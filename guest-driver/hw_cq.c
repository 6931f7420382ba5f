// SPDX-License-Identifier: GPL-2.0
/* Firmware commands and ring handling for completion queues. */
#include <kunit/visibility.h>

#include "hw_cq.h"
#include "vcx_dev.h"

#define VCX_CQE_OPCODE_SHIFT 4

/* In a 128-byte slot, the CQE is the second half. */
static struct mlx5_cqe64 *vcx_cqe_at(const struct vcx_hw_cq *cq, u32 index)
{
	size_t slot = (size_t)(index & (cq->depth - 1)) * cq->cqe_size;

	return vcx_queue_mem_at(&cq->mem, slot + cq->cqe_size -
					  sizeof(struct mlx5_cqe64));
}

/* Allocates the ring and sets the UAR of a kernel CQ. The caller has set its depth. */
int vcx_hw_cq_alloc_ring(struct vcx_dev *dev, struct vcx_hw_cq *cq)
{
	int err;
	u32 i;

	/* A CQE that fills its cache line spares the host a partial write. */
	cq->cqe_size = cache_line_size() == 128 ? 128 : 64;
	cq->uar_index = dev->bfreg.up->index;

	err = vcx_queue_mem_alloc(dev, &cq->mem, (size_t)cq->depth * cq->cqe_size);
	if (err)
		return err;

	for (i = 0; i < cq->depth; i++)
		vcx_cqe_at(cq, i)->op_own = MLX5_CQE_INVALID << VCX_CQE_OPCODE_SHIFT;
	cq->mcq.set_ci_db = &cq->mem.db.db[0];
	cq->mcq.arm_db = &cq->mem.db.db[1];
	return 0;
}

static void vcx_set_ring(void *cqc, const struct vcx_queue_mem *mem, u32 depth, u32 cqe_size)
{
	MLX5_SET(cqc, cqc, log_cq_size, ilog2(depth));
	MLX5_SET(cqc, cqc, cqe_sz, cqe_sz_to_mlx_sz(cqe_size, false));
	MLX5_SET(cqc, cqc, log_page_size, vcx_log_page_size(mem));
}

int vcx_hw_cq_create(struct vcx_dev *dev, struct vcx_hw_cq *cq)
{
	u32 out[MLX5_ST_SZ_DW(create_cq_out)];
	void *in, *cqc;
	int eqn, err;
	size_t size;

	err = mlx5_comp_eqn_get(dev->mdev, cq->vector, &eqn);
	if (err)
		return err;

	in = vcx_queue_mem_mailbox(&cq->mem, MLX5_ST_SZ_BYTES(create_cq_in), &size);
	if (!in)
		return -ENOMEM;

	cqc = MLX5_ADDR_OF(create_cq_in, in, cq_context);
	vcx_set_ring(cqc, &cq->mem, cq->depth, cq->cqe_size);
	MLX5_SET(cqc, cqc, oi, cq->ignore_overrun);
	MLX5_SET(cqc, cqc, uar_page, cq->uar_index);
	MLX5_SET(cqc, cqc, c_eqn_or_apu_element, eqn);
	MLX5_SET64(cqc, cqc, dbr_addr, cq->mem.db_dma);

	cq->mcq.cqe_sz = cq->cqe_size;
	err = mlx5_core_create_cq(dev->mdev, &cq->mcq, in, size, out, sizeof(out));
	kvfree(in);
	return err;
}

/* On success the card has left the old ring, and marked the place with a CQE. */
int vcx_hw_cq_resize(struct vcx_dev *dev, struct vcx_hw_cq *cq,
		     const struct vcx_queue_mem *mem, u32 depth)
{
	size_t size;
	void *in;
	int err;

	in = vcx_queue_mem_mailbox(mem, MLX5_ST_SZ_BYTES(modify_cq_in), &size);
	if (!in)
		return -ENOMEM;

	MLX5_SET(modify_cq_in, in, op_mod, MLX5_CQ_OPMOD_RESIZE);
	MLX5_SET(modify_cq_in, in, cqn, cq->mcq.cqn);
	MLX5_SET(modify_cq_in, in,
		 modify_field_select_resize_field_select.resize_field_select.resize_field_select,
		 MLX5_MODIFY_CQ_MASK_LOG_SIZE | MLX5_MODIFY_CQ_MASK_PG_OFFSET |
		 MLX5_MODIFY_CQ_MASK_PG_SIZE);
	vcx_set_ring(MLX5_ADDR_OF(modify_cq_in, in, cq_context), mem, depth, cq->cqe_size);

	err = mlx5_core_modify_cq(dev->mdev, &cq->mcq, in, size);
	kvfree(in);
	return err;
}

/*
 * If the card refuses the command, we carry on: mlx5_core has already cut the CQ off
 * from its events, and the card writes to the ring only for a QP, of which none is
 * left.
 */
void vcx_hw_cq_destroy(struct vcx_dev *dev, struct vcx_hw_cq *cq)
{
	if (!mlx5_core_destroy_cq(dev->mdev, &cq->mcq))
		return;

	/* The core has unhooked the CQ, but not waited for its handlers. */
	mlx5_cq_put(&cq->mcq);
	wait_for_completion(&cq->mcq.free);
}

/* Makes a kernel CQ with its ring. */
int vcx_hw_cq_open(struct vcx_dev *dev, struct vcx_hw_cq *cq)
{
	int err = vcx_hw_cq_alloc_ring(dev, cq);

	if (err)
		return err;

	err = vcx_hw_cq_create(dev, cq);
	if (err)
		vcx_queue_mem_free(dev, &cq->mem);
	return err;
}

void vcx_hw_cq_close(struct vcx_dev *dev, struct vcx_hw_cq *cq)
{
	vcx_hw_cq_destroy(dev, cq);
	vcx_queue_mem_free(dev, &cq->mem);
}

/* Returns the CQE at @index if the card has written it in this lap. */
struct mlx5_cqe64 *vcx_hw_cq_peek(const struct vcx_hw_cq *cq, u32 index)
{
	struct mlx5_cqe64 *cqe = vcx_cqe_at(cq, index);
	u8 op_own = READ_ONCE(cqe->op_own);

	if (op_own >> VCX_CQE_OPCODE_SHIFT == MLX5_CQE_INVALID ||
	    (op_own & MLX5_CQE_OWNER_MASK) != !!(index & cq->depth))
		return NULL;

	/* The rest of the CQE is only valid once ownership has been seen. */
	dma_rmb();
	return cqe;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_hw_cq_peek);

/* The CQE stays valid until vcx_hw_cq_release(). */
struct mlx5_cqe64 *vcx_hw_cq_pop(struct vcx_hw_cq *cq)
{
	struct mlx5_cqe64 *cqe = vcx_hw_cq_peek(cq, cq->mcq.cons_index);

	if (cqe)
		cq->mcq.cons_index++;
	return cqe;
}

void vcx_hw_cq_release(struct vcx_hw_cq *cq)
{
	/* Be done with the slots before the card may fill them again. */
	dma_mb();
	mlx5_cq_set_ci(&cq->mcq);
}

void vcx_hw_cq_arm(struct vcx_dev *dev, struct vcx_hw_cq *cq, bool solicited)
{
	mlx5_cq_arm(&cq->mcq,
		    solicited ? MLX5_CQ_DB_REQ_NOT_SOL : MLX5_CQ_DB_REQ_NOT,
		    dev->bfreg.up->map, cq->mcq.cons_index);
}

/* Drops the CQEs of a QP that has been reset, moving older ones up. */
void vcx_hw_cq_purge(struct vcx_hw_cq *cq, u32 qpn)
{
	u32 first = cq->mcq.cons_index;
	u32 from = first, to;

	while (from - first < cq->depth && vcx_hw_cq_peek(cq, from))
		from++;

	for (to = from; from != first;) {
		struct mlx5_cqe64 *cqe = vcx_cqe_at(cq, --from);
		struct mlx5_cqe64 *slot;

		if (vcx_cqe_qpn(cqe) == qpn || --to == from)
			continue;

		slot = vcx_cqe_at(cq, to);
		*slot = *cqe;
		slot->op_own &= ~MLX5_CQE_OWNER_MASK;
		slot->op_own |= !!(to & cq->depth);
	}

	cq->mcq.cons_index = to;
	vcx_hw_cq_release(cq);
}
