// SPDX-License-Identifier: GPL-2.0
/*
 * Sending from QP1, the general services interface (GSI), in several partitions.
 *
 * Each request on QP1 names a P_Key, but the card takes the P_Key from the QP.
 * So each P_Key gets a proxy: a UD QP whose packets claim to come from QP1, and
 * which completes its requests on QP1's CQ and in QP1's name. Those of different
 * partitions can overtake each other. The MAD layer, which owns QP1, allows that.
 */
#include <rdma/ib_mad.h>

#include "verbs.h"

/* Without this capability, all of QP1's packets have the P_Key of its own index. */
bool vcx_has_proxies(const struct vcx_qp *qp)
{
	struct mlx5_core_dev *mdev = to_vcx_dev(qp->ibqp.device)->mdev;

	return qp->ibqp.qp_type == IB_QPT_GSI && vcx_is_infiniband(mdev) &&
	       MLX5_CAP_GEN(mdev, set_deth_sqpn);
}

int vcx_gsi_init(struct vcx_dev *dev)
{
	mutex_init(&dev->gsi.lock);
	xa_init(&dev->gsi.proxies);
	return 0;
}

static int vcx_start_proxy(struct ib_qp *proxy, u16 pkey_index)
{
	static const struct {
		enum ib_qp_state state;
		int mask;
	} steps[] = {
		{ IB_QPS_INIT, IB_QP_STATE | IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_QKEY },
		{ IB_QPS_RTR, IB_QP_STATE },
		{ IB_QPS_RTS, IB_QP_STATE | IB_QP_SQ_PSN },
	};
	struct ib_qp_attr attr = {
		.port_num = VCX_PORT,
		.pkey_index = pkey_index,
		.qkey = IB_QP1_QKEY,
	};
	int i, err = 0;

	for (i = 0; !err && i < ARRAY_SIZE(steps); i++) {
		attr.qp_state = steps[i].state;
		err = ib_modify_qp(proxy, &attr, steps[i].mask);
	}
	return err;
}

static int vcx_add_proxy(struct vcx_gsi *gsi, u16 pkey_index)
{
	struct vcx_qp *qp1 = gsi->qp;
	struct ib_qp_init_attr attr = {
		.qp_type = IB_QPT_UD,
		.create_flags = VCX_QP_CREATE_PROXY,
		.send_cq = qp1->ibqp.send_cq,
		.recv_cq = qp1->ibqp.recv_cq,
		.sq_sig_type = qp1->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.cap.max_send_wr = qp1->cap.max_send_wr,
		.cap.max_send_sge = qp1->cap.max_send_sge,
		.cap.max_inline_data = qp1->cap.max_inline_data,
	};
	struct ib_qp *proxy = ib_create_qp(qp1->ibqp.pd, &attr);
	int err;

	if (IS_ERR(proxy))
		return PTR_ERR(proxy);

	to_vcx_qp(proxy)->stands_for = &qp1->ibqp;
	err = vcx_start_proxy(proxy, pkey_index) ?:
	      xa_insert(&gsi->proxies, pkey_index, proxy, GFP_KERNEL);
	if (err)
		ib_destroy_qp(proxy);
	return err;
}

/* A proxy outlasts its P_Key, as a sender may be using it, and serves the next at its index. */
static void vcx_add_missing_proxies(struct vcx_dev *dev)
{
	unsigned int index;
	u16 pkey;
	int err;

	for (index = 0; index < dev->pkey_table_len; index++) {
		if (xa_load(&dev->gsi.proxies, index))
			continue;

		err = ib_query_pkey(&dev->ibdev, VCX_PORT, index, &pkey);
		if (!err && pkey & IB_DEFAULT_PKEY_PARTIAL)
			err = vcx_add_proxy(&dev->gsi, index);
		if (vcx_is_dead(dev))
			return;
		if (err)
			ibdev_warn(&dev->ibdev, "QP1 cannot send with the P_Key at index %u: %pe\n",
				   index, ERR_PTR(err));
	}
}

void vcx_gsi_follow_pkeys(struct vcx_dev *dev)
{
	guard(mutex)(&dev->gsi.lock);

	if (dev->gsi.qp)
		vcx_add_missing_proxies(dev);
}

static void vcx_remove_proxies(struct vcx_gsi *gsi)
{
	struct ib_qp *proxy;
	unsigned long index;

	gsi->qp = NULL;
	xa_for_each(&gsi->proxies, index, proxy)
		ib_destroy_qp(xa_erase(&gsi->proxies, index));
}

/* For a QP1 that is being destroyed. */
void vcx_gsi_stop(struct vcx_dev *dev)
{
	guard(mutex)(&dev->gsi.lock);

	vcx_remove_proxies(&dev->gsi);
}

/* Moves those proxies that are in one of the states in the bit mask @from. */
static int vcx_move_proxies(struct vcx_gsi *gsi, unsigned long from, enum ib_qp_state to)
{
	struct ib_qp_init_attr unused;
	struct ib_qp_attr attr;
	struct ib_qp *proxy;
	unsigned long index;
	int err;

	xa_for_each(&gsi->proxies, index, proxy) {
		err = ib_query_qp(proxy, &attr, IB_QP_STATE, &unused);
		if (!err && from & BIT(attr.qp_state)) {
			attr.qp_state = to;
			err = ib_modify_qp(proxy, &attr, IB_QP_STATE);
		}
		if (err)
			return err;
	}
	return 0;
}

/* Modifies a QP1 that has proxies, and takes them along. */
int vcx_gsi_modify(struct vcx_qp *qp, struct ib_qp_attr *attr, int mask)
{
	struct vcx_dev *dev = to_vcx_dev(qp->ibqp.device);
	struct vcx_gsi *gsi = &dev->gsi;
	int err;

	guard(mutex)(&gsi->lock);

	/* A send that failed has stopped its proxy, and not QP1. */
	if (mask == (IB_QP_CUR_STATE | IB_QP_STATE) && attr->cur_qp_state == IB_QPS_SQE &&
	    attr->qp_state == IB_QPS_RTS)
		return vcx_move_proxies(gsi, BIT(IB_QPS_SQE), IB_QPS_RTS);

	err = vcx_qp_modify(qp, attr, mask);
	if (err || !(mask & IB_QP_STATE))
		return err;

	if (attr->qp_state == IB_QPS_RTS) {
		gsi->qp = qp;
		vcx_add_missing_proxies(dev);
	} else if (attr->qp_state == IB_QPS_RESET) {
		vcx_remove_proxies(gsi);
	} else if (attr->qp_state == IB_QPS_ERR) {
		gsi->qp = NULL;
		err = vcx_move_proxies(gsi, ~BIT(IB_QPS_ERR), IB_QPS_ERR);
	}
	return err;
}

/* Returns the QP that sends @wr for QP1, or NULL if it names no P_Key of the port. */
struct vcx_qp *vcx_gsi_proxy(struct vcx_dev *dev, const struct ib_send_wr *wr)
{
	struct ib_qp *proxy = xa_load(&dev->gsi.proxies, ud_wr(wr)->pkey_index);

	return proxy ? to_vcx_qp(proxy) : NULL;
}
