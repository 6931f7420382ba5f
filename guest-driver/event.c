// SPDX-License-Identifier: GPL-2.0
/* Asynchronous events: those of QPs, and the death of the card. */
#include "vcx_ib.h"

static const struct {
	u8 hw;
	enum ib_event_type ib;
} vcx_qp_events[] = {
	{ MLX5_EVENT_TYPE_COMM_EST, IB_EVENT_COMM_EST },
	{ MLX5_EVENT_TYPE_WQ_CATAS_ERROR, IB_EVENT_QP_FATAL },
	{ MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR, IB_EVENT_QP_REQ_ERR },
	{ MLX5_EVENT_TYPE_WQ_ACCESS_ERROR, IB_EVENT_QP_ACCESS_ERR },
};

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

static void vcx_qp_event(struct vcx_dev *dev, const struct mlx5_eqe *eqe,
			 enum ib_event_type type)
{
	struct ib_event event = { .device = &dev->ibdev, .event = type };
	struct vcx_qp *qp;

	if (eqe->data.qp_srq.type != MLX5_EVENT_QUEUE_TYPE_QP)
		return;

	qp = vcx_qp_get(dev, be32_to_cpu(eqe->data.qp_srq.qp_srq_n) & VCX_24_BITS);
	if (!qp)
		return;

	event.element.qp = &qp->ibqp;
	if (qp->ibqp.event_handler)
		qp->ibqp.event_handler(&event, qp->ibqp.qp_context);
	vcx_qp_put(qp);
}

/* Has kernel consumers poll, which on a dead card flushes their requests. */
static void vcx_flush_work(struct work_struct *work)
{
	struct vcx_dev *dev = container_of(work, struct vcx_dev, flush_work);
	struct vcx_cq *cq;

	guard(mutex)(&dev->kernel_cqs_lock);

	list_for_each_entry(cq, &dev->kernel_cqs, kernel_link) {
		/* A directly polled CQ has a handler only to catch misuse. */
		if (!cq->ibcq.comp_handler || !READ_ONCE(cq->wants_events))
			continue;

		local_bh_disable();
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
		local_bh_enable();
	}
}

static int vcx_core_event(struct notifier_block *nb, unsigned long type, void *data)
{
	struct vcx_dev *dev = container_of(nb, struct vcx_dev, event_nb);
	int i;

	if (type == MLX5_DEV_EVENT_SYS_ERROR) {
		vcx_umr_abort(dev);
		schedule_work(&dev->flush_work);
		vcx_dispatch_event(dev, IB_EVENT_DEVICE_FATAL);
		return NOTIFY_OK;
	}

	for (i = 0; i < ARRAY_SIZE(vcx_qp_events); i++) {
		if (vcx_qp_events[i].hw == type) {
			vcx_qp_event(dev, data, vcx_qp_events[i].ib);
			return NOTIFY_OK;
		}
	}
	return NOTIFY_DONE;
}

int vcx_events_init(struct vcx_dev *dev)
{
	xa_init_flags(&dev->qps, XA_FLAGS_LOCK_IRQ);
	mutex_init(&dev->kernel_cqs_lock);
	INIT_LIST_HEAD(&dev->kernel_cqs);
	INIT_WORK(&dev->flush_work, vcx_flush_work);

	dev->event_nb.notifier_call = vcx_core_event;
	return mlx5_notifier_register(dev->mdev, &dev->event_nb);
}

void vcx_events_cleanup(struct vcx_dev *dev)
{
	mlx5_notifier_unregister(dev->mdev, &dev->event_nb);
	cancel_work_sync(&dev->flush_work);
	mutex_destroy(&dev->kernel_cqs_lock);
	xa_destroy(&dev->qps);
}
