// SPDX-License-Identifier: GPL-2.0
/*
 * Gives QPs a set of counters other than the port's, for "rdma statistic qp".
 *
 * A QP takes its set as it leaves RESET, and can change it only in RTS.
 */

#include "verbs.h"

/* Tells the card of a change that had to wait for RTS. */
int vcx_qp_update_counter(struct vcx_qp *qp)
{
	int err;

	lockdep_assert_held(&qp->state_lock);

	if (qp->state != IB_QPS_RTS || !qp->counter_is_pending)
		return 0;

	err = vcx_hw_qp_change_counter_set(to_vcx_dev(qp->ibqp.device), &qp->hw);
	if (!err)
		qp->counter_is_pending = false;
	return err;
}

static int vcx_qp_set_counter(struct vcx_qp *qp, struct rdma_counter *counter)
{
	struct vcx_dev *dev = to_vcx_dev(qp->ibqp.device);
	bool was_pending;
	u8 old_set;
	int err;

	guard(mutex)(&qp->state_lock);

	err = vcx_require_support(&dev->ibdev, qp->state == IB_QPS_RESET ||
				  (MLX5_CAP_GEN(dev->mdev, rts2rts_qp_counters_set_id) &&
				   !vcx_hw_qp_is_special(&qp->hw)),
				  "the card cannot change the counters of QP %#x outside RESET",
				  qp->ibqp.qp_num);
	if (err)
		return err;

	old_set = qp->hw.counter_set;
	was_pending = qp->counter_is_pending;
	qp->hw.counter_set = counter ? counter->id : dev->counter_set;
	qp->counter_is_pending = qp->state != IB_QPS_RESET;
	err = vcx_qp_update_counter(qp);
	if (err) {
		qp->hw.counter_set = old_set;
		qp->counter_is_pending = was_pending;
		return err;
	}

	qp->ibqp.counter = counter;
	return 0;
}

int vcx_counter_dealloc(struct rdma_counter *counter)
{
	if (counter->id)
		vcx_counter_set_free(to_vcx_dev(counter->device), counter->id);
	counter->id = 0;
	return 0;
}

/* A counter gets its set, whose number is never 0, with its first QP. */
int vcx_counter_bind_qp(struct rdma_counter *counter, struct ib_qp *ibqp)
{
	u8 set;
	int err;

	if (counter->id)
		return vcx_qp_set_counter(to_vcx_qp(ibqp), counter);

	err = vcx_counter_set_alloc(to_vcx_dev(counter->device), &set);
	if (err)
		return err;

	counter->id = set;
	err = vcx_qp_set_counter(to_vcx_qp(ibqp), counter);
	if (err)
		vcx_counter_dealloc(counter);
	return err;
}

int vcx_counter_unbind_qp(struct ib_qp *ibqp)
{
	return vcx_qp_set_counter(to_vcx_qp(ibqp), NULL);
}
