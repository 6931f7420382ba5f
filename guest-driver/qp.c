// SPDX-License-Identifier: GPL-2.0
/* Queue pairs: creation and destruction. */
#include <rdma/mlx5-abi.h>

#include "placeholder.h"
#include "verbs.h"

static const struct vcx_transport {
	enum ib_qp_type type;
	u8 service;
	bool for_users;
	bool for_kernel;
	bool takes_srq;
} vcx_transports[] = {
	{ IB_QPT_RC, MLX5_QP_ST_RC, .for_users = true, .for_kernel = true, .takes_srq = true },
	{ IB_QPT_UC, MLX5_QP_ST_UC, .for_users = true, .for_kernel = true },
	{ IB_QPT_UD, MLX5_QP_ST_UD, .for_users = true, .for_kernel = true, .takes_srq = true },
	{ IB_QPT_SMI, MLX5_QP_ST_QP0, .for_kernel = true },
	{ IB_QPT_GSI, MLX5_QP_ST_QP1, .for_kernel = true },
	{ IB_QPT_XRC_INI, MLX5_QP_ST_XRC, .for_users = true },
	/* The core makes it on a process's behalf, as it may outlive that. */
	{ IB_QPT_XRC_TGT, MLX5_QP_ST_XRC, .for_kernel = true },
};

static const struct vcx_transport *vcx_find_transport(enum ib_qp_type type, bool is_user)
{
	const struct vcx_transport *each;

	for (each = vcx_transports; each < vcx_transports + ARRAY_SIZE(vcx_transports); each++)
		if (each->type == type && (is_user ? each->for_users : each->for_kernel))
			return each;
	return NULL;
}

struct vcx_qp *vcx_qp_get(struct vcx_dev *dev, u32 qpn)
{
	unsigned long flags;
	struct vcx_qp *qp;

	xa_lock_irqsave(&dev->qps, flags);
	qp = xa_load(&dev->qps, qpn);
	if (qp)
		refcount_inc(&qp->refs);
	xa_unlock_irqrestore(&dev->qps, flags);
	return qp;
}

void vcx_qp_put(struct vcx_qp *qp)
{
	if (refcount_dec_and_test(&qp->refs))
		complete(&qp->released);
}

static int vcx_check_qp(struct vcx_dev *dev, const struct ib_qp_init_attr *attr,
			const struct vcx_transport *transport, bool is_user)
{
	struct ib_device *ibdev = &dev->ibdev;
	u32 flags = is_user ? 0 : VCX_QP_CREATE_PROXY;

	if (ibdev->attrs.kernel_cap_flags & IBK_BLOCK_MULTICAST_LOOPBACK)
		flags |= IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;

	if (!transport)
		return vcx_leave_to_mlx5(ibdev, attr->qp_type == IB_QPT_RAW_PACKET, "raw packet QPs") ?:
		       vcx_leave_to_mlx5(ibdev, attr->qp_type == IB_QPT_DRIVER, "DC QPs") ?:
		       vcx_refuse(ibdev, -EOPNOTSUPP, "this caller cannot have QPs of type %u",
				  attr->qp_type);

	return vcx_leave_to_mlx5(ibdev, attr->rwq_ind_tbl, "RSS") ?:
	       vcx_check_flags(ibdev, "a QP's create_flags", attr->create_flags, flags) ?:
	       vcx_require_support(ibdev, transport->service != MLX5_QP_ST_XRC || vcx_has_xrc(dev),
				   "the card has no XRC") ?:
	       vcx_require_support(ibdev, !attr->srq || (transport->takes_srq &&
							 attr->srq->srq_type == IB_SRQT_BASIC),
				   "only RC and UD QPs take an SRQ, and only a basic one") ?:
	       vcx_require(ibdev, attr->qp_type == IB_QPT_XRC_TGT ||
			   (attr->send_cq && (attr->recv_cq || attr->qp_type == IB_QPT_XRC_INI)),
			   "the QP lacks a CQ");
}

/* An XRC QP receives through whichever SRQ a message names, with that one's PD and CQ. */
static void vcx_name_objects(struct vcx_dev *dev, struct vcx_hw_qp *hw,
			     const struct ib_qp_init_attr *attr)
{
	if (hw->service == MLX5_QP_ST_XRC) {
		hw->recv_cqn = dev->placeholders->cq.mcq.cqn;
		hw->srq = &dev->placeholders->xrc_srq;
	} else {
		hw->recv_cqn = to_vcx_cq(attr->recv_cq)->hw.mcq.cqn;
		hw->srq = attr->srq ? &to_vcx_srq(attr->srq)->hw : NULL;
	}

	if (attr->qp_type == IB_QPT_XRC_TGT) {
		hw->send_cqn = hw->recv_cqn;
		hw->xrcdn = to_vcx_xrcd(attr->xrcd)->xrcdn;
	} else {
		hw->send_cqn = to_vcx_cq(attr->send_cq)->hw.mcq.cqn;
	}
}

static void vcx_qp_init(struct vcx_dev *dev, struct vcx_qp *qp, const struct ib_qp_init_attr *attr,
			u8 service)
{
	vcx_hw_qp_init(dev, &qp->hw, service,
		       attr->qp_type == IB_QPT_XRC_TGT ? dev->pdn : to_vcx_pd(qp->ibqp.pd)->pdn);
	vcx_name_objects(dev, &qp->hw, attr);
	qp->hw.block_loopback = attr->create_flags & IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;
	qp->hw.poses_as_qp1 = attr->create_flags & VCX_QP_CREATE_PROXY;
	qp->stands_for = &qp->ibqp;
	qp->signal_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->state = IB_QPS_RESET;

	refcount_set(&qp->refs, 1);
	init_completion(&qp->released);
	mutex_init(&qp->state_lock);
	INIT_LIST_HEAD(&qp->groups);
	spin_lock_init(&qp->sq.lock);
	spin_lock_init(&qp->rq.lock);
}

int vcx_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr,
		  struct ib_udata *udata)
{
	const struct vcx_transport *transport = vcx_find_transport(attr->qp_type, udata);
	struct vcx_dev *dev = to_vcx_dev(ibqp->device);
	struct mlx5_ib_create_qp_resp response = {};
	struct vcx_qp *qp = to_vcx_qp(ibqp);
	int err;

	err = vcx_check_qp(dev, attr, transport, udata);
	if (err)
		return err;

	vcx_qp_init(dev, qp, attr, transport->service);
	err = vcx_qp_get_rings(qp, attr, udata);
	if (err)
		return err;

	err = vcx_hw_qp_create(dev, &qp->hw);
	if (err)
		goto err_rings;

	/* The types of QP0 and QP1 are their numbers. */
	ibqp->qp_num = vcx_hw_qp_is_special(&qp->hw) ? attr->qp_type : qp->hw.qpn;
	attr->cap = qp->cap;

	if (udata)
		err = vcx_respond(udata, &response, sizeof(response));
	if (!err)
		err = xa_insert_irq(&dev->qps, qp->hw.qpn, qp, GFP_KERNEL);
	if (err)
		goto err_qp;
	return 0;

err_qp:
	vcx_hw_qp_destroy(dev, &qp->hw);
err_rings:
	vcx_qp_free_rings(qp);
	return err;
}

/* CQEs that nobody will poll still hold WQEs, which the SRQ's other QPs need. */
static void vcx_return_srq_wqes(struct vcx_qp *qp, struct vcx_hw_cq *cq)
{
	u32 first = cq->mcq.cons_index, index;
	struct mlx5_cqe64 *cqe;

	for (index = first; index - first < cq->depth && (cqe = vcx_hw_cq_peek(cq, index)); index++)
		if (vcx_cqe_qpn(cqe) == qp->hw.qpn && get_cqe_opcode(cqe) != MLX5_CQE_REQ &&
		    get_cqe_opcode(cqe) != MLX5_CQE_REQ_ERR)
			vcx_srq_retire(to_vcx_srq(qp->ibqp.srq), cqe);
}

static void vcx_forget_requests(struct vcx_qp *qp, struct ib_cq *ibcq,
				struct vcx_work_queue *queue)
{
	struct vcx_cq *cq = to_vcx_cq(ibcq);

	spin_lock_irq(&cq->lock);
	if (qp->ibqp.srq)
		vcx_return_srq_wqes(qp, &cq->hw);
	vcx_hw_cq_purge(&cq->hw, qp->hw.qpn);
	queue->head = 0;
	queue->tail = 0;
	spin_unlock_irq(&cq->lock);
}

/* For a user QP, the library does this. */
static void vcx_qp_forget_work(struct vcx_qp *qp)
{
	if (!qp->hw.is_kernel)
		return;

	vcx_forget_requests(qp, qp->ibqp.send_cq, &qp->sq);
	vcx_forget_requests(qp, qp->ibqp.recv_cq, &qp->rq);
}

int vcx_qp_reset(struct vcx_qp *qp)
{
	int err = vcx_hw_qp_to_reset(to_vcx_dev(qp->ibqp.device), &qp->hw);

	if (err)
		return err;

	vcx_qp_forget_work(qp);
	if (qp->hw.is_kernel)
		vcx_hw_qp_rewind(&qp->hw);
	return 0;
}

/* The QP may still be running, so leak its rings, those of its CQs and SRQ, and its UAR. */
static void vcx_qp_abandon(struct vcx_qp *qp)
{
	struct ib_qp *ibqp = &qp->ibqp;

	ibdev_warn(ibqp->device, "QP %#x cannot be stopped; leaking its rings\n", qp->hw.qpn);
	qp->hw.mem.abandoned = true;
	if (ibqp->send_cq)
		vcx_cq_abandon_ring(to_vcx_cq(ibqp->send_cq));
	if (ibqp->recv_cq)
		vcx_cq_abandon_ring(to_vcx_cq(ibqp->recv_cq));
	if (ibqp->srq)
		to_vcx_srq(ibqp->srq)->hw.mem.abandoned = true;
	if (qp->uar)
		qp->uar->abandoned = true;
}

int vcx_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct vcx_dev *dev = to_vcx_dev(ibqp->device);
	struct vcx_qp *qp = to_vcx_qp(ibqp);
	bool stopped;

	if (vcx_has_proxies(qp))
		vcx_gsi_stop(dev);
	vcx_leave_groups(qp);
	stopped = qp->state == IB_QPS_RESET || !vcx_hw_qp_to_reset(dev, &qp->hw);

	/* Remove every use of the number before the card can give it to a new QP. */
	xa_erase_irq(&dev->qps, qp->hw.qpn);
	vcx_qp_put(qp);
	wait_for_completion(&qp->released);
	vcx_qp_forget_work(qp);

	if (vcx_hw_qp_destroy(dev, &qp->hw) && !stopped)
		vcx_qp_abandon(qp);
	vcx_qp_free_rings(qp);
	mutex_destroy(&qp->state_lock);
	return 0;
}
