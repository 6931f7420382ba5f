// SPDX-License-Identifier: GPL-2.0
/* The operations whose names or arguments depend on the kernel. */
#include "compat.h"
#include "verbs.h"

#ifdef HAVE_IB_DMAH
/* Without an alloc_dmah operation, nobody should have a DMA handle to pass. */
static struct ib_mr *vcx_reg_with_dmah(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				       int access, struct ib_dmah *dmah, struct ib_udata *udata)
{
	return ERR_PTR(vcx_leave_to_mlx5(pd->device, dmah, "DMA handles")) ?:
	       vcx_reg_user_mr(pd, start, length, iova, access, udata);
}

static struct ib_mr *vcx_reg_dmabuf_with_dmah(struct ib_pd *pd, u64 offset, u64 length, u64 iova,
					      int fd, int access, struct ib_dmah *dmah,
					      struct uverbs_attr_bundle *attrs)
{
	return ERR_PTR(vcx_leave_to_mlx5(pd->device, dmah, "DMA handles")) ?:
	       vcx_reg_user_mr_dmabuf(pd, offset, length, iova, fd, access, attrs);
}
#endif

/* An operation's udata is always part of a bundle. */
#define vcx_bundle_of(udata) container_of(udata, struct uverbs_attr_bundle, driver_udata)

#ifdef HAVE_REG_DMABUF_UDATA
static struct ib_mr *vcx_reg_dmabuf_with_udata(struct ib_pd *pd, u64 offset, u64 length, u64 iova,
					       int fd, int access, struct ib_udata *udata)
{
	return vcx_reg_user_mr_dmabuf(pd, offset, length, iova, fd, access, vcx_bundle_of(udata));
}
#endif

#ifndef HAVE_CREATE_CQ_BUNDLE
static int vcx_create_cq_with_udata(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
				    struct ib_udata *udata)
{
	return vcx_create_cq(ibcq, attr, udata ? vcx_bundle_of(udata) : NULL);
}
#endif

#ifdef HAVE_RESIZE_USER_CQ
static int vcx_resize_user_cq(struct ib_cq *ibcq, unsigned int entries, struct ib_udata *udata)
{
	return vcx_resize_cq(ibcq, min_t(unsigned int, entries, INT_MAX), udata);
}
#endif

#ifdef HAVE_REPORT_PORT_EVENT
/*
 * Keeps the core from repeating roce_port.c's events. Its own would not do: it
 * has none for a netdev that is in a bond, or that goes away.
 */
static void vcx_ignore_port_event(struct ib_device *ibdev, struct net_device *netdev,
				  unsigned long event)
{
}
#endif

#ifdef HAVE_COUNTER_PORT
static int vcx_counter_bind_on_port(struct rdma_counter *counter, struct ib_qp *ibqp, u32 port)
{
	return vcx_counter_bind_qp(counter, ibqp);
}

static int vcx_counter_unbind_on_port(struct ib_qp *ibqp, u32 port)
{
	return vcx_counter_unbind_qp(ibqp);
}
#endif

#ifdef HAVE_COUNTER_INIT
/* The core calls this without checking for NULL. */
static void vcx_counter_init(struct rdma_counter *counter)
{
}
#endif

const struct ib_device_ops vcx_compat_ops = {
#ifdef HAVE_COUNTER_PORT
	.counter_bind_qp = vcx_counter_bind_on_port,
	.counter_unbind_qp = vcx_counter_unbind_on_port,
#else
	.counter_bind_qp = vcx_counter_bind_qp,
	.counter_unbind_qp = vcx_counter_unbind_qp,
#endif
#ifdef HAVE_COUNTER_INIT
	.counter_init = vcx_counter_init,
	.size_rdma_counter = sizeof(struct rdma_counter),
#endif
#ifdef HAVE_IB_DMAH
	.reg_user_mr = vcx_reg_with_dmah,
#else
	.reg_user_mr = vcx_reg_user_mr,
#endif
#if defined(HAVE_IB_DMAH)
	.reg_user_mr_dmabuf = vcx_reg_dmabuf_with_dmah,
#elif defined(HAVE_REG_DMABUF_UDATA)
	.reg_user_mr_dmabuf = vcx_reg_dmabuf_with_udata,
#else
	.reg_user_mr_dmabuf = vcx_reg_user_mr_dmabuf,
#endif
#ifdef HAVE_CREATE_CQ_BUNDLE
	.create_cq = vcx_create_cq,
#else
	.create_cq = vcx_create_cq_with_udata,
#endif
#ifdef HAVE_SRQ_RESTRACK
	.fill_res_srq_entry = vcx_fill_srq,
	.fill_res_srq_entry_raw = vcx_fill_srq_raw,
#endif
#ifdef HAVE_RESIZE_USER_CQ
	.resize_user_cq = vcx_resize_user_cq,
#else
	.resize_cq = vcx_resize_cq,
#endif
#ifdef HAVE_REPORT_PORT_EVENT
	.report_port_event = vcx_ignore_port_event,
#endif
};
