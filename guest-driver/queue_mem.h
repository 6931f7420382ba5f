/* SPDX-License-Identifier: GPL-2.0 */
/* The memory behind a queue: its ring and its doorbell record. */
#ifndef VCX_QUEUE_MEM_H
#define VCX_QUEUE_MEM_H

#include <linux/mlx5/driver.h>
#include <linux/mlx5/qp.h>

struct ib_device;
struct ib_umem;
struct vcx_db_page;
struct vcx_dev;

/* A mailbox counts the offset into the first page in 64ths of that page. */
#define VCX_LOG_QUANTA_PER_PAGE	6

/* The largest page that a mailbox of any card can describe. */
#define VCX_MAX_PAGE_SHIFT	31
#define VCX_PAGE_SIZES		GENMASK(VCX_MAX_PAGE_SHIFT, MLX5_ADAPTER_PAGE_SHIFT)

struct vcx_page_layout {
	unsigned int page_shift;
	unsigned int offset_quanta;
};

/* The pinned pages of doorbell records that belong to one user context. */
struct vcx_db_pages {
	struct ib_device *ibdev;
	/* Guards @by_address and the pages' use counts. */
	struct mutex lock;
	struct xarray by_address;
};

/**
 * struct vcx_queue_mem - ring and doorbell record of one queue
 * @layout: page size and offset, as the mailbox wants them
 * @npages: length of the page list
 * @db_dma: bus address of the doorbell record
 * @frags: the separate pages of a kernel ring
 * @db: the doorbell record of a kernel ring
 * @umem: the pinned ring of a user queue, unless that is empty
 * @db_page: the pinned page that holds a user queue's doorbell record
 * @abandoned: a QP that cannot be stopped uses the ring, so it is never freed
 */
struct vcx_queue_mem {
	struct vcx_page_layout layout;
	size_t npages;
	dma_addr_t db_dma;
	struct mlx5_buf_list *frags;
	struct mlx5_db db;
	struct ib_umem *umem;
	struct vcx_db_page *db_page;
	bool abandoned;
};

/* Tells the card how many receives have been posted to a kernel queue. */
static inline void vcx_queue_mem_announce_recvs(struct vcx_queue_mem *mem, u16 posted)
{
	/* The card may follow the record at any time: WQEs first. */
	dma_wmb();
	WRITE_ONCE(mem->db.db[MLX5_RCV_DBR], cpu_to_be32(posted));
}

/* Entries are aligned powers of two, so none straddles two fragments. */
static inline void *vcx_queue_mem_at(const struct vcx_queue_mem *mem,
				     size_t offset)
{
	return mem->frags[offset >> PAGE_SHIFT].buf + offset_in_page(offset);
}

static inline unsigned int vcx_log_page_size(const struct vcx_queue_mem *mem)
{
	return mem->layout.page_shift - MLX5_ADAPTER_PAGE_SHIFT;
}

void *vcx_zalloc_paged(size_t size);
int vcx_choose_page_layout(u64 start, unsigned int max_page_shift,
			   unsigned int offset_bits,
			   struct vcx_page_layout *layout);

void vcx_db_pages_init(struct vcx_db_pages *pages, struct ib_device *ibdev);
void vcx_db_pages_cleanup(struct vcx_db_pages *pages);

int vcx_queue_mem_alloc(struct vcx_dev *dev, struct vcx_queue_mem *mem,
			size_t size);
int vcx_queue_mem_pin_ring(struct ib_device *ibdev, struct vcx_queue_mem *mem,
			   u64 ring_addr, size_t size, unsigned int offset_bits);
int vcx_queue_mem_pin(struct vcx_db_pages *db_pages, struct vcx_queue_mem *mem,
		      u64 ring_addr, size_t size, u64 db_addr,
		      unsigned int offset_bits);
void vcx_queue_mem_free(struct vcx_dev *dev, struct vcx_queue_mem *mem);
void *vcx_queue_mem_mailbox(const struct vcx_queue_mem *mem, size_t head_size,
			    size_t *size);

#if IS_ENABLED(CONFIG_KUNIT)
int vcx_lay_out_umem(struct vcx_queue_mem *mem, unsigned int offset_bits);
#endif

#endif
