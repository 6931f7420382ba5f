/* SPDX-License-Identifier: GPL-2.0 */
/* The device, its verbs objects, and the operations on them. */
#ifndef VCX_IB_H
#define VCX_IB_H

#include <linux/cleanup.h>
#include <linux/if_vlan.h>
#include <linux/mlx5/driver.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include "compat.h"
#include "hw_cq.h"
#include "hw_qp.h"
#include "hw_srq.h"
#include "mkey.h"
#include "odp.h"
#include "umr.h"

struct mlx5_ib_alloc_ucontext_resp;
struct vcx_umr_wqe;

/* A function has one port, and on RoCE a port has one P_Key. */
#define VCX_PORT		1
#define VCX_PKEY_TABLE_LEN	1

#define VCX_DATA_SEG_SIZE	sizeof(struct mlx5_wqe_data_seg)
/* As many as fit in a read's WQE of 512 bytes; mlx5_ib offers no more. */
#define VCX_MAX_SEND_SGE	30
/* The largest send WQE of the kernel is a datagram's. It is built on the stack. */
#define VCX_MAX_SEND_WQE	ALIGN(sizeof(struct mlx5_wqe_ctrl_seg) + sizeof(struct mlx5_av) + \
				      VCX_MAX_SEND_SGE * VCX_DATA_SEG_SIZE, MLX5_SEND_WQE_BB)

#define VCX_HW_COUNTERS		31

/* A QP names an XRC domain and an SRQ even if it uses neither. */
struct vcx_placeholder {
	u32 xrcdn;
	struct vcx_hw_srq srq;
};

struct vcx_dev {
	struct ib_device ibdev;
	struct mlx5_core_dev *mdev;
	u64 sys_image_guid;
	u32 vendor_id;

	/* Holds the UMR queue, the placeholders and every disabled key. */
	u32 pdn;
	/* The doorbell of all kernel queues. */
	struct mlx5_sq_bfreg bfreg;
	struct vcx_placeholder placeholder;
	u8 counter_set;
	/* Those that this card has. */
	struct rdma_stat_desc hw_counters[VCX_HW_COUNTERS];
	unsigned int hw_counter_count;
	/* Ends a receive WQE that does not fill its slot. */
	__be32 end_of_list_key;

	struct vcx_mkey_caps mkey_caps;
	enum vcx_cache_mode cache_mode;
	struct vcx_mkey_cache cache;
	atomic_t mkey_serial;
	/* The low bytes of destroyed keys, by index; a clash only overwrites one. */
	u8 retired_variants[1024];
	struct vcx_umr umr;
	struct vcx_paging paging;

	/* The verbs QPs and SRQs by hardware number; taken from interrupts. */
	struct xarray qps;
	struct xarray srqs;
	struct notifier_block event_nb;
	struct workqueue_struct *flush_wq;
	struct work_struct flush_work;

	struct notifier_block uplink_nb;
	struct notifier_block netdev_nb;
	/* The state last announced; an int, so that it can be exchanged. */
	int port_active;
};

struct vcx_context {
	struct ib_ucontext ibcontext;
	bool cqe_has_user_index;
	/* The mmap page offset of each UAR that this context owns. */
	struct xarray uars;
	/* Guards @db_pages and their use counts. */
	struct mutex db_lock;
	struct xarray db_pages;
};

struct vcx_uar {
	struct rdma_user_mmap_entry entry;
	u32 index;
	bool write_combining;
	/* It can ring a QP that cannot be stopped, so nobody else may get it. */
	bool abandoned;
};

struct vcx_pd {
	struct ib_pd ibpd;
	u32 pdn;
};

struct vcx_ah {
	struct ib_ah ibah;
	struct mlx5_av av;
};

/* The pages of a fast registration, where the card can read them. */
struct vcx_page_list {
	struct mlx5_mtt *mtts;
	dma_addr_t dma;
	size_t size;
};

/* A pinned MR has @umem, a paged one @odp, one for fast registration @list, a DMA MR none. */
struct vcx_mr {
	struct ib_mr ibmr;
	struct vcx_mkey mkey;
	struct vcx_mapping mapping;
	struct ib_umem *umem;
	/* A lost key may lead to @umem too. */
	bool stays_pinned;
	struct vcx_odp *odp;
	struct vcx_page_list list;
};

struct vcx_mw {
	struct ib_mw ibmw;
	struct vcx_mkey mkey;
};

struct vcx_cq {
	struct ib_cq ibcq;
	struct vcx_hw_cq hw;
	/* Only user CQs have one. */
	struct vcx_uar *uar;
	/* Serialises changes of a user CQ's ring. */
	struct mutex resize_lock;
	/* Guards a kernel CQ's ring, and the tails of the queues that feed it. */
	spinlock_t lock;
	/* It has been armed at least once. */
	bool wants_events;
};

struct vcx_srq {
	struct ib_srq ibsrq;
	struct vcx_hw_srq hw;
	u32 max_sge;

	/* Guards the rest, which only kernel SRQs use. Nests in a CQ's lock. */
	spinlock_t lock;
	u16 first_free;
	u16 last_free;
	u16 posted;
	u64 *recv_ids;
};

/* What the completion of a kernel send needs, kept at its first WQEBB. */
struct vcx_send_record {
	u64 wr_id;
	enum ib_wc_opcode opcode;
	u32 end;
};

/* The counters run freely. Posting moves a head, polling a tail. */
struct vcx_work_queue {
	/* Serialises posting. */
	spinlock_t lock;
	u32 head;
	u32 tail;
};

struct vcx_qp {
	struct ib_qp ibqp;
	struct vcx_hw_qp hw;
	struct ib_qp_cap cap;
	bool signal_all;
	/* Only user QPs have one. */
	struct vcx_uar *uar;

	/* Held by event handlers, so that destruction can wait for them. */
	refcount_t refs;
	struct completion released;

	/* Serialises transitions, and guards the four fields below. */
	struct mutex state_lock;
	enum ib_qp_state state;
	u32 access;
	u8 responder_depth;
	struct list_head groups;

	/* Only kernel QPs have these. The send counters are in WQEBBs. */
	struct vcx_work_queue sq;
	struct vcx_work_queue rq;
	struct vcx_send_record *sends;
	u64 *recv_ids;
	/* The last send was a UMR, which the next one must wait for. */
	bool follows_umr;
};

#define to_vcx_dev(p)		container_of(p, struct vcx_dev, ibdev)
#define to_vcx_context(p)	container_of(p, struct vcx_context, ibcontext)
#define to_vcx_pd(p)		container_of(p, struct vcx_pd, ibpd)
#define to_vcx_ah(p)		container_of(p, struct vcx_ah, ibah)
#define to_vcx_mr(p)		container_of(p, struct vcx_mr, ibmr)
#define to_vcx_mw(p)		container_of(p, struct vcx_mw, ibmw)
#define to_vcx_cq(p)		container_of(p, struct vcx_cq, ibcq)
#define to_vcx_srq(p)		container_of(p, struct vcx_srq, ibsrq)
#define to_vcx_qp(p)		container_of(p, struct vcx_qp, ibqp)

static inline struct device *vcx_dma_device(struct vcx_dev *dev)
{
	return &dev->mdev->pdev->dev;
}

/* A dead card answers nothing, and comes back only as a new device. */
static inline bool vcx_is_dead(struct vcx_dev *dev)
{
	return READ_ONCE(dev->mdev->state) == MLX5_DEVICE_STATE_INTERNAL_ERROR;
}

/* In WQEs for a receive ring, and in WQEBBs for a send ring. */
static inline u32 vcx_max_ring_depth(struct mlx5_core_dev *mdev)
{
	return BIT(MLX5_CAP_GEN(mdev, log_max_qp_sz));
}

static inline bool vcx_has_outstanding(const struct vcx_work_queue *queue)
{
	/* Pairs with posting, which has recorded the request by then. */
	return smp_load_acquire(&queue->head) != READ_ONCE(queue->tail);
}

static inline struct vcx_context *vcx_udata_context(struct ib_udata *udata)
{
	return rdma_udata_to_drv_context(udata, struct vcx_context, ibcontext);
}

/* On Ethernet, the low bits of the service level are the VLAN priority. */
static inline u8 vcx_ah_priority(const struct rdma_ah_attr *attr)
{
	return rdma_ah_get_sl(attr) & (VLAN_PRIO_MASK >> VLAN_PRIO_SHIFT);
}

/* ah.c */
int vcx_check_ah_attr(const struct rdma_ah_attr *attr);
int vcx_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init_attr,
		  struct ib_udata *udata);
int vcx_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr);
int vcx_destroy_ah(struct ib_ah *ibah, u32 flags);

/* clock.c */
bool vcx_has_timestamps(struct mlx5_core_dev *mdev);
void vcx_describe_clock(struct mlx5_core_dev *mdev, struct mlx5_ib_alloc_ucontext_resp *response);
int vcx_mmap_clock(struct ib_ucontext *ibcontext, struct vm_area_struct *vma);

/* context.c */
int vcx_read_request(struct ib_udata *udata, void *request, size_t size, size_t least);
int vcx_check_no_request(struct ib_udata *udata);
int vcx_respond(struct ib_udata *udata, void *response, size_t size);
int vcx_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata);
void vcx_dealloc_ucontext(struct ib_ucontext *ibcontext);
void vcx_disassociate_ucontext(struct ib_ucontext *ibcontext);

/* counters.c */
void vcx_set_counter_ops(struct vcx_dev *dev);

/* cq.c */
int vcx_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		  struct uverbs_attr_bundle *attrs);
int vcx_resize_cq(struct ib_cq *ibcq, int entries, struct ib_udata *udata);
void vcx_cq_abandon_ring(struct vcx_cq *cq);
int vcx_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);

/* cq_poll.c */
int vcx_poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc);
int vcx_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);

/* device.c */
int vcx_identity_init(struct vcx_dev *dev);
int vcx_resources_init(struct vcx_dev *dev);
void vcx_resources_cleanup(struct vcx_dev *dev);
int vcx_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
		     struct ib_udata *udata);
void vcx_get_fw_str(struct ib_device *ibdev, char *str);

/* event.c */
int vcx_events_init(struct vcx_dev *dev);
void vcx_events_cleanup(struct vcx_dev *dev);
void vcx_dispatch_event(struct vcx_dev *dev, enum ib_event_type type);
void vcx_dispatch_qp_event(struct vcx_qp *qp, enum ib_event_type type);
void vcx_flush_if_dead(struct vcx_dev *dev);

/* fast_reg.c */
u32 vcx_fast_reg_max_pages(struct vcx_dev *dev);
void vcx_page_list_free(struct vcx_dev *dev, struct vcx_page_list *list);
struct ib_mr *vcx_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages);
int vcx_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count, unsigned int *offset);
int vcx_build_fast_reg(struct vcx_umr_wqe *wqe, const struct ib_qp *ibqp,
		       const struct ib_reg_wr *wr);

/* mcast.c */
int vcx_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
int vcx_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
void vcx_leave_groups(struct vcx_qp *qp);

/* mr.c */
struct ib_mr *vcx_mr_publish(struct vcx_mr *mr);
struct ib_mr *vcx_get_dma_mr(struct ib_pd *pd, int access);
struct ib_mr *vcx_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
			      int access, struct ib_udata *udata);
struct ib_mr *vcx_reg_user_mr_dmabuf(struct ib_pd *pd, u64 offset, u64 length, u64 iova,
				     int fd, int access, struct uverbs_attr_bundle *attrs);
struct ib_mr *vcx_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
				u64 iova, int access, struct ib_pd *pd,
				struct ib_udata *udata);
int vcx_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);
#if IS_ENABLED(CONFIG_KUNIT)
struct ib_umem *vcx_measure(struct ib_umem *umem, struct vcx_mapping *mapping);
#endif

/* mw.c */
int vcx_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata);
int vcx_dealloc_mw(struct ib_mw *ibmw);

/* params.c */
extern enum vcx_cache_mode vcx_cache_mode;
bool vcx_is_wanted(struct mlx5_core_dev *mdev);

/* pd.c */
int vcx_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int vcx_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);

/* port.c */
u32 vcx_port_protocols(struct mlx5_core_dev *mdev);
int vcx_port_init(struct vcx_dev *dev);
void vcx_port_cleanup(struct vcx_dev *dev);
int vcx_link_watch_init(struct vcx_dev *dev);
void vcx_link_watch_cleanup(struct vcx_dev *dev);
int vcx_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr);
int vcx_get_port_immutable(struct ib_device *ibdev, u32 port,
			   struct ib_port_immutable *immutable);
enum rdma_link_layer vcx_get_link_layer(struct ib_device *ibdev, u32 port);
int vcx_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey);
int vcx_add_gid(const struct ib_gid_attr *attr, void **context);
int vcx_del_gid(const struct ib_gid_attr *attr, void **context);

/* qp.c */
int vcx_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr,
		  struct ib_udata *udata);
int vcx_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
int vcx_qp_reset(struct vcx_qp *qp);
struct vcx_qp *vcx_qp_get(struct vcx_dev *dev, u32 qpn);
void vcx_qp_put(struct vcx_qp *qp);

/* qp_modify.c */
int vcx_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		  struct ib_udata *udata);
int vcx_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		 struct ib_qp_init_attr *init_attr);

/* qp_post.c */
void vcx_write_scatter_list(struct vcx_dev *dev, struct mlx5_wqe_data_seg *segments,
			    u32 capacity, const struct ib_recv_wr *wr);
int vcx_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		  const struct ib_send_wr **bad_wr);
int vcx_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		  const struct ib_recv_wr **bad_wr);

/* reclaim.c */
int vcx_claimant_register(struct auxiliary_driver *driver);
void vcx_claimant_unregister(struct auxiliary_driver *driver);

/* restrack.c */
extern const struct ib_device_ops vcx_restrack_ops;

/* srq.c */
int vcx_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init_attr,
		   struct ib_udata *udata);
int vcx_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
		   enum ib_srq_attr_mask mask, struct ib_udata *udata);
int vcx_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr);
int vcx_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata);
int vcx_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
		      const struct ib_recv_wr **bad_wr);
u64 vcx_srq_retire(struct vcx_srq *srq, const struct mlx5_cqe64 *cqe);

/* support.c */
const char *vcx_why_unsupported(struct mlx5_core_dev *mdev);
bool vcx_declines(struct device *dev, struct mlx5_core_dev *mdev);
#if IS_ENABLED(CONFIG_KUNIT)
bool vcx_is_in_lag(struct mlx5_core_dev *mdev);
#endif

/* uar.c */
extern const struct uapi_definition vcx_uapi[];
struct vcx_uar *vcx_uar_get(struct vcx_context *context, u32 index);
void vcx_uar_put(struct vcx_uar *uar);
int vcx_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma);
void vcx_mmap_free(struct rdma_user_mmap_entry *entry);

#endif
