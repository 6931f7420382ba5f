// SPDX-License-Identifier: GPL-2.0
/* Rings and doorbell records: kernel page fragments or pinned user memory. */
#include <kunit/visibility.h>
#include <linux/vmalloc.h>
#include <rdma/ib_umem.h>

#include "compat.h"
#include "queue_mem.h"
#include "vcx_dev.h"

#define VCX_DB_RECORD_SIZE (2 * sizeof(__be32))

/* The library packs many records into a page, which is pinned only once. */
struct vcx_db_page {
	struct vcx_db_pages *owner;
	struct ib_umem *umem;
	unsigned int users;
};

/* Like kvzalloc(), but never even asks for contiguous pages. Use kvfree(). */
void *vcx_zalloc_paged(size_t size)
{
	return size <= PAGE_SIZE ? kzalloc(size, GFP_KERNEL) : vzalloc(size);
}

/**
 * vcx_choose_page_layout - find the largest page size that a mailbox can express
 * @start: bus address of the ring's first byte
 * @max_page_shift: the largest page size that the ring's contiguity allows
 * @offset_bits: width of the mailbox's page_offset field, 0 if it must be zero
 * @layout: the result
 *
 * Return: 0, or -EINVAL if @start is too poorly aligned for any page size.
 */
int vcx_choose_page_layout(u64 start, unsigned int max_page_shift,
			   unsigned int offset_bits,
			   struct vcx_page_layout *layout)
{
	unsigned int shift;

	for (shift = max_page_shift; shift >= MLX5_ADAPTER_PAGE_SHIFT; shift--) {
		unsigned int log_quantum = shift - VCX_LOG_QUANTA_PER_PAGE;
		u64 offset = start & (BIT_ULL(shift) - 1);
		u64 quanta = offset >> log_quantum;

		if (quanta << log_quantum == offset && !(quanta >> offset_bits)) {
			layout->page_shift = shift;
			layout->offset_quanta = quanta;
			return 0;
		}
	}
	return -EINVAL;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_choose_page_layout);

static void vcx_free_frags(struct vcx_dev *dev, struct vcx_queue_mem *mem)
{
	size_t i;

	for (i = 0; i < mem->npages && mem->frags[i].buf; i++)
		dma_free_coherent(vcx_dma_device(dev), PAGE_SIZE,
				  mem->frags[i].buf, mem->frags[i].map);
	kvfree(mem->frags);
}

/* mlx5_frag_buf_alloc_node() would want its table in one contiguous piece. */
int vcx_queue_mem_alloc(struct vcx_dev *dev, struct vcx_queue_mem *mem,
			size_t size)
{
	int err = -ENOMEM;
	size_t i;

	mem->layout.page_shift = PAGE_SHIFT;
	mem->npages = DIV_ROUND_UP(size, PAGE_SIZE);
	mem->frags = vcx_zalloc_paged(array_size(mem->npages,
						 sizeof(*mem->frags)));
	if (!mem->frags)
		return -ENOMEM;

	for (i = 0; i < mem->npages; i++) {
		struct mlx5_buf_list *frag = &mem->frags[i];

		frag->buf = dma_alloc_coherent(vcx_dma_device(dev), PAGE_SIZE,
					       &frag->map, GFP_KERNEL);
		if (!frag->buf)
			goto err_frags;
	}

	err = mlx5_db_alloc(dev->mdev, &mem->db);
	if (err)
		goto err_frags;
	mem->db_dma = mem->db.dma;
	return 0;

err_frags:
	vcx_free_frags(dev, mem);
	return err;
}

void vcx_db_pages_init(struct vcx_db_pages *pages, struct ib_device *ibdev)
{
	pages->ibdev = ibdev;
	mutex_init(&pages->lock);
	xa_init(&pages->by_address);
}

void vcx_db_pages_cleanup(struct vcx_db_pages *pages)
{
	mutex_destroy(&pages->lock);
	xa_destroy(&pages->by_address);
}

static struct vcx_db_page *vcx_db_page_pin(struct vcx_db_pages *pages,
					   unsigned long addr)
{
	struct vcx_db_page *page;
	struct ib_umem *umem;

	umem = ib_umem_get_va(pages->ibdev, addr, PAGE_SIZE,
			      IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(umem))
		return ERR_PTR(vcx_refuse_memory(pages->ibdev, PTR_ERR(umem),
						 "a page of doorbell records", addr, PAGE_SIZE));

	page = kzalloc(sizeof(*page), GFP_KERNEL);
	if (!page) {
		ib_umem_release(umem);
		return ERR_PTR(-ENOMEM);
	}
	page->owner = pages;
	page->umem = umem;

	/* If the slot is taken or cannot be had, the page is just not shared. */
	xa_cmpxchg(&pages->by_address, PFN_DOWN(addr), NULL, page, GFP_KERNEL);
	return page;
}

static struct vcx_db_page *vcx_db_page_get(struct vcx_db_pages *pages,
					   unsigned long addr)
{
	struct vcx_db_page *page;

	guard(mutex)(&pages->lock);

	/* After a fork, one address means different pages in one context. */
	page = xa_load(&pages->by_address, PFN_DOWN(addr));
	if (!page || page->umem->owning_mm != current->mm)
		page = vcx_db_page_pin(pages, addr & PAGE_MASK);
	if (!IS_ERR(page))
		page->users++;
	return page;
}

static void vcx_db_page_put(struct vcx_db_page *page)
{
	struct vcx_db_pages *pages = page->owner;

	guard(mutex)(&pages->lock);

	if (--page->users)
		return;
	xa_cmpxchg(&pages->by_address, PFN_DOWN(page->umem->address), page,
		   NULL, 0);
	ib_umem_release(page->umem);
	kfree(page);
}

static dma_addr_t vcx_umem_start(struct ib_umem *umem)
{
	return sg_dma_address(umem->sgt_append.sgt.sgl) + ib_umem_offset(umem);
}

VISIBLE_IF_KUNIT int vcx_lay_out_umem(struct vcx_queue_mem *mem, unsigned int offset_bits)
{
	dma_addr_t start = vcx_umem_start(mem->umem);
	unsigned long largest;
	int err;

	largest = ib_umem_find_best_pgsz(mem->umem, VCX_PAGE_SIZES, start);
	if (!largest)
		return -EINVAL;

	err = vcx_choose_page_layout(start, ilog2(largest), offset_bits,
				     &mem->layout);
	if (err)
		return err;

	mem->npages = ib_umem_num_dma_blocks(mem->umem,
					     BIT(mem->layout.page_shift));
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_lay_out_umem);

/* Gives @mem a ring, and leaves its doorbell record alone. */
int vcx_queue_mem_pin_ring(struct ib_device *ibdev, struct vcx_queue_mem *mem,
			   u64 ring_addr, size_t size, unsigned int offset_bits)
{
	int err;

	mem->umem = ib_umem_get_va(ibdev, ring_addr, size, IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(mem->umem))
		return vcx_refuse_memory(ibdev, PTR_ERR(mem->umem), "a ring", ring_addr, size);

	err = vcx_lay_out_umem(mem, offset_bits);
	if (!err)
		return 0;

	ib_umem_release(mem->umem);
	return vcx_refuse_memory(ibdev, err, "a ring", ring_addr, size);
}

/* @size is 0 for a QP that only receives, and does so through an SRQ. */
int vcx_queue_mem_pin(struct vcx_db_pages *db_pages, struct vcx_queue_mem *mem,
		      u64 ring_addr, size_t size, u64 db_addr,
		      unsigned int offset_bits)
{
	int err;

	if (!IS_ALIGNED(db_addr, VCX_DB_RECORD_SIZE))
		return vcx_refuse(db_pages->ibdev, -EINVAL,
				  "the doorbell record at %#llx is not aligned", db_addr);

	mem->layout.page_shift = MLX5_ADAPTER_PAGE_SHIFT;
	if (size) {
		err = vcx_queue_mem_pin_ring(db_pages->ibdev, mem,
					     ring_addr, size, offset_bits);
		if (err)
			return err;
	}

	mem->db_page = vcx_db_page_get(db_pages, db_addr);
	if (IS_ERR(mem->db_page)) {
		ib_umem_release(mem->umem);
		return PTR_ERR(mem->db_page);
	}
	mem->db_dma = vcx_umem_start(mem->db_page->umem) +
		      offset_in_page(db_addr);
	return 0;
}

void vcx_queue_mem_free(struct vcx_dev *dev, struct vcx_queue_mem *mem)
{
	if (mem->abandoned)
		return;

	if (mem->db_page) {
		vcx_db_page_put(mem->db_page);
		ib_umem_release(mem->umem);
	} else {
		mlx5_db_free(dev->mdev, &mem->db);
		vcx_free_frags(dev, mem);
	}
}

/**
 * vcx_queue_mem_mailbox - allocate a command that ends in a queue's page list
 * @mem: the queue's memory
 * @head_size: bytes before the list, which are left zero
 * @size: returns the size of the whole command
 *
 * Return: the command, to be freed with kvfree(), or NULL.
 */
void *vcx_queue_mem_mailbox(const struct vcx_queue_mem *mem, size_t head_size,
			    size_t *size)
{
	struct ib_block_iter iter;
	__be64 *pas;
	void *in;
	size_t i = 0;

	*size = head_size + mem->npages * sizeof(*pas);
	in = vcx_zalloc_paged(*size);
	if (!in)
		return NULL;

	pas = in + head_size;
	if (mem->umem) {
		rdma_umem_for_each_dma_block(mem->umem, &iter, BIT(mem->layout.page_shift))
			pas[i++] = cpu_to_be64(rdma_block_iter_dma_address(&iter));
	} else {
		for (; i < mem->npages; i++)
			pas[i] = cpu_to_be64(mem->frags[i].map);
	}
	return in;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_queue_mem_mailbox);
