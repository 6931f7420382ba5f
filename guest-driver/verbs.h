/* SPDX-License-Identifier: GPL-2.0 */
/* The verbs objects, and the operations on them. */
#ifndef VCX_VERBS_H
#define VCX_VERBS_H

#include <linux/if_vlan.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include "hw_cq.h"
#include "hw_qp.h"
#include "hw_srq.h"
#include "mkc.h"
#include "vcx_dev.h"

struct vcx_odp;
struct vcx_umr_wqe;

#define VCX_DATA_SEG_SIZE	sizeof(struct mlx5_wqe_data_seg)
/* As many as fit in a read's WQE of 512 bytes; mlx5_ib offers no more. */
#define VCX_MAX_SEND_SGE	30
/* The largest send WQE of the kernel is a datagram's. It is built on the stack. */
#define VCX_MAX_SEND_WQE	ALIGN(sizeof(struct mlx5_wqe_ctrl_seg) + sizeof(struct mlx5_av) + \
				      VCX_MAX_SEND_SGE * VCX_DATA_SEG_SIZE, MLX5_SEND_WQE_BB)

/* The low bits of a LID that can select one of a port's paths. */
#define VCX_PATH_BITS		GENMASK(6, 0)

/* In create_flags: a proxy of QP1, which only gsi.c makes. */
#define VCX_QP_CREATE_PROXY	IB_QP_CREATE_RESERVED_START

/* An output of a uverbs method. */
#define VCX_RESULT(id, type)	UVERBS_ATTR_PTR_OUT(id, UVERBS_ATTR_TYPE(type), UA_MANDATORY)

struct vcx_context {
	struct ib_ucontext ibcontext;
	bool cqe_has_user_index;
	/* The mmap page offset of each UAR that this context owns. */
	struct xarray uars;
	struct vcx_db_pages db_pages;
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

struct vcx_xrcd {
	struct ib_xrcd ibxrcd;
	u32 xrcdn;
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
	/* A key that could not be destroyed may still map @umem, so never unpin it. */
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

	/* Guards the fields below, which only kernel SRQs use. Nests inside a CQ's lock. */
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
	/* The QP that its completions name: itself, or QP1 if it is a proxy. */
	struct ib_qp *stands_for;

	/* Held by event handlers, so that destruction can wait for them. */
	refcount_t refs;
	struct completion released;

	/* Serialises transitions, and guards the five fields below and @hw.counter_set. */
	struct mutex state_lock;
	enum ib_qp_state state;
	u32 access;
	u8 responder_depth;
	bool counter_is_pending;
	struct list_head groups;

	/* Only kernel QPs have these. The send counters are in WQEBBs. */
	struct vcx_work_queue sq;
	struct vcx_work_queue rq;
	struct vcx_send_record *sends;
	u64 *recv_ids;
	/* The last send was a UMR, which the next one must wait for. */
	bool follows_umr;
};

#define to_vcx_context(p)	container_of(p, struct vcx_context, ibcontext)
#define to_vcx_pd(p)		container_of(p, struct vcx_pd, ibpd)
#define to_vcx_xrcd(p)		container_of(p, struct vcx_xrcd, ibxrcd)
#define to_vcx_ah(p)		container_of(p, struct vcx_ah, ibah)
#define to_vcx_mr(p)		container_of(p, struct vcx_mr, ibmr)
#define to_vcx_mw(p)		container_of(p, struct vcx_mw, ibmw)
#define to_vcx_cq(p)		container_of(p, struct vcx_cq, ibcq)
#define to_vcx_srq(p)		container_of(p, struct vcx_srq, ibsrq)
#define to_vcx_qp(p)		container_of(p, struct vcx_qp, ibqp)

static inline struct ib_mr *vcx_mr_publish(struct vcx_mr *mr)
{
	mr->ibmr.lkey = mr->mkey.key;
	mr->ibmr.rkey = mr->mkey.key;
	mr->ibmr.iova = mr->mapping.iova;
	mr->ibmr.length = mr->mapping.length;
	return &mr->ibmr;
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

static inline bool vcx_ah_has_grh(const struct rdma_ah_attr *attr)
{
	return rdma_ah_get_ah_flags(attr) & IB_AH_GRH;
}

/* On Ethernet, the low bits of the service level are the VLAN priority. */
static inline u8 vcx_ah_priority(const struct rdma_ah_attr *attr)
{
	return rdma_ah_get_sl(attr) & (VLAN_PRIO_MASK >> VLAN_PRIO_SHIFT);
}

/* ah.c */
int vcx_check_ah_attr(struct ib_device *ibdev, const struct rdma_ah_attr *attr);
int vcx_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init_attr,
		  struct ib_udata *udata);
int vcx_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr);
int vcx_destroy_ah(struct ib_ah *ibah, u32 flags);

/* caps_debugfs.c */
int vcx_caps_debugfs_init(struct vcx_dev *dev);
void vcx_caps_debugfs_cleanup(struct vcx_dev *dev);

/* context.c */
int vcx_read_request(struct ib_device *ibdev, struct ib_udata *udata, void *request, size_t size,
		     size_t least);
int vcx_check_no_request(struct ib_device *ibdev, struct ib_udata *udata);
int vcx_respond(struct ib_udata *udata, void *response, size_t size);
int vcx_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata);
int vcx_query_ucontext(struct ib_ucontext *ibcontext, struct uverbs_attr_bundle *attrs);
void vcx_dealloc_ucontext(struct ib_ucontext *ibcontext);
void vcx_disassociate_ucontext(struct ib_ucontext *ibcontext);

/* counters.c */
int vcx_counter_set_alloc(struct vcx_dev *dev, u8 *set);
void vcx_counter_set_free(struct vcx_dev *dev, u8 set);
void vcx_set_counter_ops(struct vcx_dev *dev);

/* cq.c */
int vcx_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		  struct uverbs_attr_bundle *attrs);
int vcx_modify_cq(struct ib_cq *ibcq, u16 count, u16 period);
int vcx_resize_cq(struct ib_cq *ibcq, int entries, struct ib_udata *udata);
void vcx_cq_abandon_ring(struct vcx_cq *cq);
int vcx_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata);

/* cq_poll.c */
int vcx_poll_cq(struct ib_cq *ibcq, int budget, struct ib_wc *wc);
int vcx_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);

/* device.c */
int vcx_vendor_init(struct vcx_dev *dev);
int vcx_resources_init(struct vcx_dev *dev);
void vcx_resources_cleanup(struct vcx_dev *dev);
int vcx_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
		     struct ib_udata *udata);
void vcx_get_fw_str(struct ib_device *ibdev, char *str);

/* fast_reg.c */
u32 vcx_fast_reg_max_pages(struct vcx_dev *dev);
void vcx_page_list_free(struct vcx_dev *dev, struct vcx_page_list *list);
struct ib_mr *vcx_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages);
int vcx_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count, unsigned int *offset);
int vcx_build_fast_reg(struct vcx_umr_wqe *wqe, const struct ib_qp *ibqp,
		       const struct ib_reg_wr *wr);

/* gsi.c */
int vcx_gsi_init(struct vcx_dev *dev);
bool vcx_has_proxies(const struct vcx_qp *qp);
int vcx_gsi_modify(struct vcx_qp *qp, struct ib_qp_attr *attr, int mask);
void vcx_gsi_follow_pkeys(struct vcx_dev *dev);
struct vcx_qp *vcx_gsi_proxy(struct vcx_dev *dev, const struct ib_send_wr *wr);
void vcx_gsi_stop(struct vcx_dev *dev);

/* mcast.c */
int vcx_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
int vcx_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
void vcx_leave_groups(struct vcx_qp *qp);

/* mlx5_only.c */
extern const struct ib_device_ops vcx_mlx5_only_ops;

/* mr.c */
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
struct ib_umem *vcx_measure(struct ib_umem *umem, unsigned long page_sizes,
			    struct vcx_mapping *mapping);
#endif

/* mw.c */
int vcx_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata);
int vcx_dealloc_mw(struct ib_mw *ibmw);

/* pd.c */
int vcx_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);
int vcx_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata);

/* port_counters.c */
int vcx_report_port_counters(struct vcx_dev *dev, const struct ib_mad *in, struct ib_mad *out);

/* qp.c */
int vcx_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr,
		  struct ib_udata *udata);
int vcx_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata);
int vcx_qp_reset(struct vcx_qp *qp);
struct vcx_qp *vcx_qp_get(struct vcx_dev *dev, u32 qpn);
void vcx_qp_put(struct vcx_qp *qp);

/* qp_counter.c */
int vcx_counter_bind_qp(struct rdma_counter *counter, struct ib_qp *ibqp);
int vcx_counter_unbind_qp(struct ib_qp *ibqp);
int vcx_counter_dealloc(struct rdma_counter *counter);
int vcx_qp_update_counter(struct vcx_qp *qp);

/* qp_modify.c */
int vcx_qp_modify(struct vcx_qp *qp, struct ib_qp_attr *attr, int mask);
int vcx_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		  struct ib_udata *udata);
int vcx_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		 struct ib_qp_init_attr *init_attr);

/* qp_path.c */
void vcx_set_path(const struct vcx_qp *qp, const struct ib_qp_attr *attr, void *path);
void vcx_get_path(const struct vcx_qp *qp, void *path, struct rdma_ah_attr *ah);

/* qp_post.c */
void vcx_write_scatter_list(struct vcx_dev *dev, struct mlx5_wqe_data_seg *segments,
			    u32 capacity, const struct ib_recv_wr *wr);
int vcx_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		  const struct ib_send_wr **bad_wr);
int vcx_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		  const struct ib_recv_wr **bad_wr);

/* qp_rings.c */
int vcx_qp_get_rings(struct vcx_qp *qp, const struct ib_qp_init_attr *attr, struct ib_udata *udata);
void vcx_qp_free_rings(struct vcx_qp *qp);

/* rate.c */
u8 vcx_rate_to_code(struct mlx5_core_dev *mdev, enum ib_rate rate);
enum ib_rate vcx_code_to_rate(u8 code);

/* restrack.c */
extern const struct ib_device_ops vcx_restrack_ops;
int vcx_fill_srq(struct sk_buff *msg, struct ib_srq *ibsrq);
int vcx_fill_srq_raw(struct sk_buff *msg, struct ib_srq *ibsrq);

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

/* sysfs.c */
extern const struct attribute_group vcx_attribute_group;

/* uapi.c */
extern const struct uapi_definition vcx_uapi[];

/* uar.c */
extern const struct uapi_definition vcx_uar_uapi[];
struct vcx_uar *vcx_uar_get(struct vcx_context *context, u32 index);
void vcx_uar_put(struct vcx_uar *uar);
int vcx_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma);
void vcx_mmap_free(struct rdma_user_mmap_entry *entry);

/* xrcd.c */
int vcx_alloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata);
int vcx_dealloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata);

#endif
