// SPDX-License-Identifier: GPL-2.0
/* The operations whose names or arguments depend on the kernel. */
#include "compat.h"
#include "verbs.h"

#ifdef HAVE_IB_DMAH
/* Without an alloc_dmah operation, nobody should have a DMA handle to pass. */
static struct ib_mr *vcx_reg_with_dmah(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				       int access, struct ib_dmah *dmah, struct ib_udata *udata)
{
	if (dmah)
		return ERR_PTR(-EOPNOTSUPP);
	return vcx_reg_user_mr(pd, start, length, iova, access, udata);
}

static struct ib_mr *vcx_reg_dmabuf_with_dmah(struct ib_pd *pd, u64 offset, u64 length, u64 iova,
					      int fd, int access, struct ib_dmah *dmah,
					      struct uverbs_attr_bundle *attrs)
{
	if (dmah)
		return ERR_PTR(-EOPNOTSUPP);
	return vcx_reg_user_mr_dmabuf(pd, offset, length, iova, fd, access, attrs);
}
#endif

#ifdef HAVE_RESIZE_USER_CQ
static int vcx_resize_user_cq(struct ib_cq *ibcq, unsigned int entries, struct ib_udata *udata)
{
	return entries > INT_MAX ? -EINVAL : vcx_resize_cq(ibcq, entries, udata);
}
#endif

#ifdef HAVE_REPORT_PORT_EVENT
/*
 * Keeps the core from repeating port.c's events. Its own would not do: it has
 * none for a netdev that is in a bond, or that goes away.
 */
static void vcx_ignore_port_event(struct ib_device *ibdev, struct net_device *netdev,
				  unsigned long event)
{
}
#endif

const struct ib_device_ops vcx_compat_ops = {
#ifdef HAVE_IB_DMAH
	.reg_user_mr = vcx_reg_with_dmah,
	.reg_user_mr_dmabuf = vcx_reg_dmabuf_with_dmah,
#else
	.reg_user_mr = vcx_reg_user_mr,
	.reg_user_mr_dmabuf = vcx_reg_user_mr_dmabuf,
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
