// SPDX-License-Identifier: GPL-2.0
/* Asynchronous events of QPs and SRQs, and the handling of a fatal device error. */
#include "event.h"
#include "umr_queue.h"
#include "verbs.h"

/* Reports an event of the port or the device, provided that it is registered. */
void vcx_dispatch_event(struct vcx_dev *dev, enum ib_event_type type)
{
	struct ib_event event = {
		.device = &dev->ibdev,
		.element.port_num = VCX_PORT,
		.event = type,
	};

	if (!ib_device_try_get(&dev->ibdev))
		return;
	ib_dispatch_event(&event);
	ib_device_put(&dev->ibdev);
}

void vcx_dispatch_qp_event(struct vcx_qp *qp, enum ib_event_type type)
{
	struct ib_qp *ibqp = &qp->ibqp;
	struct ib_event event = { .device = ibqp->device, .element.qp = ibqp, .event = type };

	if (ibqp->event_handler)
		ibqp->event_handler(&event, ibqp->qp_context);
}

static u32 vcx_eqe_queue(const struct mlx5_eqe *eqe)
{
	return be32_to_cpu(eqe->data.qp_srq.qp_srq_n) & VCX_24_BITS;
}

static void vcx_qp_event(struct vcx_dev *dev, const struct mlx5_eqe *eqe,
			 enum ib_event_type type)
{
	struct vcx_qp *qp;

	if (eqe->data.qp_srq.type != MLX5_EVENT_QUEUE_TYPE_QP)
		return;

	qp = vcx_qp_get(dev, vcx_eqe_queue(eqe));
	if (!qp)
		return;

	vcx_dispatch_qp_event(qp, type);
	vcx_qp_put(qp);
}

static void vcx_srq_event(struct vcx_dev *dev, const struct mlx5_eqe *eqe,
			  enum ib_event_type type)
{
	struct ib_event event = { .device = &dev->ibdev, .event = type };
	unsigned long flags;
	struct vcx_srq *srq;

	xa_lock_irqsave(&dev->srqs, flags);
	srq = xa_load(&dev->srqs, vcx_eqe_queue(eqe));
	if (srq && srq->ibsrq.event_handler) {
		event.element.srq = &srq->ibsrq;
		srq->ibsrq.event_handler(&event, srq->ibsrq.srq_context);
	}
	xa_unlock_irqrestore(&dev->srqs, flags);
}

static const struct {
	u8 hw;
	enum ib_event_type ib;
	void (*deliver)(struct vcx_dev *dev, const struct mlx5_eqe *eqe, enum ib_event_type type);
} vcx_queue_events[] = {
	{ MLX5_EVENT_TYPE_COMM_EST, IB_EVENT_COMM_EST, vcx_qp_event },
	{ MLX5_EVENT_TYPE_WQ_CATAS_ERROR, IB_EVENT_QP_FATAL, vcx_qp_event },
	{ MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR, IB_EVENT_QP_REQ_ERR, vcx_qp_event },
	{ MLX5_EVENT_TYPE_WQ_ACCESS_ERROR, IB_EVENT_QP_ACCESS_ERR, vcx_qp_event },
	{ MLX5_EVENT_TYPE_SRQ_LAST_WQE, IB_EVENT_QP_LAST_WQE_REACHED, vcx_qp_event },
	{ MLX5_EVENT_TYPE_SRQ_RQ_LIMIT, IB_EVENT_SRQ_LIMIT_REACHED, vcx_srq_event },
	{ MLX5_EVENT_TYPE_SRQ_CATAS_ERROR, IB_EVENT_SRQ_ERR, vcx_srq_event },
};

static void vcx_signal_if_waiting(struct ib_cq *ibcq, const struct vcx_work_queue *queue)
{
	/* A directly polled CQ has a handler only to catch misuse. */
	if (!vcx_has_outstanding(queue) || !ibcq->comp_handler ||
	    !READ_ONCE(to_vcx_cq(ibcq)->wants_events))
		return;

	local_bh_disable();
	ibcq->comp_handler(ibcq, ibcq->cq_context);
	local_bh_enable();
}

/*
 * Makes kernel consumers poll, which on a dead card flushes their requests. We reach
 * each CQ through a QP, since only a QP keeps it from being freed: the core stops a
 * CQ's poller before it tells the driver, and an event in between would restart it.
 */
static void vcx_flush_work(struct work_struct *work)
{
	struct vcx_dev *dev = container_of(work, struct vcx_dev, flush_work);
	struct vcx_qp *qp;
	unsigned long qpn;

	xa_for_each(&dev->qps, qpn, qp) {
		qp = vcx_qp_get(dev, qpn);
		if (!qp)
			continue;

		vcx_signal_if_waiting(qp->ibqp.send_cq, &qp->sq);
		vcx_signal_if_waiting(qp->ibqp.recv_cq, &qp->rq);
		vcx_qp_put(qp);
		cond_resched();
	}
}

static int vcx_core_event(struct notifier_block *nb, unsigned long type, void *data)
{
	struct vcx_dev *dev = container_of(nb, struct vcx_dev, event_nb);
	int i;

	if (type == MLX5_DEV_EVENT_SYS_ERROR) {
		vcx_umr_abort(dev);
		queue_work(dev->flush_wq, &dev->flush_work);
		vcx_dispatch_event(dev, IB_EVENT_DEVICE_FATAL);
		return NOTIFY_OK;
	}

	for (i = 0; i < ARRAY_SIZE(vcx_queue_events); i++) {
		if (vcx_queue_events[i].hw == type) {
			vcx_queue_events[i].deliver(dev, data, vcx_queue_events[i].ib);
			return NOTIFY_OK;
		}
	}
	return NOTIFY_DONE;
}

int vcx_events_init(struct vcx_dev *dev)
{
	int err;

	/* Reclaim may be waiting for the I/O of a consumer that drains its QP. */
	dev->flush_wq = alloc_ordered_workqueue("vcx_flush", WQ_MEM_RECLAIM);
	if (!dev->flush_wq)
		return -ENOMEM;

	xa_init_flags(&dev->qps, XA_FLAGS_LOCK_IRQ);
	xa_init_flags(&dev->srqs, XA_FLAGS_LOCK_IRQ);
	INIT_WORK(&dev->flush_work, vcx_flush_work);

	dev->event_nb.notifier_call = vcx_core_event;
	err = mlx5_notifier_register(dev->mdev, &dev->event_nb);
	if (err)
		destroy_workqueue(dev->flush_wq);
	return err;
}

void vcx_events_cleanup(struct vcx_dev *dev)
{
	mlx5_notifier_unregister(dev->mdev, &dev->event_nb);
	destroy_workqueue(dev->flush_wq);
	xa_destroy(&dev->srqs);
	xa_destroy(&dev->qps);
}
