// SPDX-License-Identifier: GPL-2.0
/*
 * Kernel consumers of the first RDMA device, after its card has died.
 *
 * Nothing can be created then, so the suite makes its queues and asks for the
 * death. The card must stay dead until the suite has ended.
 */
#include <kunit/test.h>
#include <linux/module.h>

#include "device.h"

#define VCX_IDLE_CQS	64
#define VCX_DEPTH	16
#define VCX_PATIENCE	(60 * HZ)
/* These end only a case that fails. The first holds a CPU. */
#define VCX_SPIN_LIMIT	(2 * HZ)
#define VCX_DRAIN_LIMIT	(20 * HZ)

static struct {
	struct ib_event_handler events;
	struct completion death;
	struct ib_pd *pd;
	/* They have no QP, and are polled by a workqueue. */
	struct ib_cq *idle_cqs[VCX_IDLE_CQS];
	/* It is polled by a softirq. */
	struct ib_cq *cq;
	struct ib_qp *qp;
	atomic_t idle_signals, signals;
	ib_comp_handler idle_handler, handler;
	bool defers;
	struct completion deferred;
	struct work_struct *raiser;

	struct ib_cqe cqe;
	struct work_struct work;
	struct completion done;
} vcx_rig;

static void vcx_count_idle_signal(struct ib_cq *cq, void *context)
{
	atomic_inc(&vcx_rig.idle_signals);
	vcx_rig.idle_handler(cq, context);
}

static void vcx_count_signal(struct ib_cq *cq, void *context)
{
	if (READ_ONCE(vcx_rig.defers)) {
		vcx_rig.raiser = current_work();
		complete(&vcx_rig.deferred);
		return;
	}
	vcx_rig.handler(cq, context);
	atomic_inc(&vcx_rig.signals);
}

static int vcx_post(struct ib_cqe *cqe)
{
	struct ib_recv_wr wr = { .wr_cqe = cqe };

	return ib_post_recv(vcx_rig.qp, &wr, NULL);
}

static void vcx_note_flush(struct ib_cq *cq, struct ib_wc *wc)
{
	complete(&vcx_rig.done);
}

static struct ib_cqe vcx_plain_cqe = { .done = vcx_note_flush };

static void vcx_free_idle_cqs(void)
{
	int i;

	for (i = 0; i < VCX_IDLE_CQS; i++)
		if (!IS_ERR_OR_NULL(vcx_rig.idle_cqs[i]))
			ib_free_cq(xchg(&vcx_rig.idle_cqs[i], NULL));
}

static void vcx_free_work(struct work_struct *work)
{
	vcx_free_idle_cqs();
}

/* The core has stopped polling a CQ before the driver hears that it goes. */
static void cqs_are_freed_while_another_consumer_posts(struct kunit *test)
{
	init_completion(&vcx_rig.done);
	INIT_WORK(&vcx_rig.work, vcx_free_work);
	queue_work_on(cpumask_any_but(cpu_online_mask, raw_smp_processor_id()), system_long_wq,
		      &vcx_rig.work);
	do {
		KUNIT_ASSERT_EQ(test, vcx_post(&vcx_plain_cqe), 0);
		KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&vcx_rig.done, VCX_PATIENCE));
	} while (work_busy(&vcx_rig.work));

	KUNIT_EXPECT_EQ(test, atomic_read(&vcx_rig.idle_signals), 0);
}

static void vcx_drain_work(struct work_struct *work)
{
	ib_drain_rq(vcx_rig.qp);
	complete(&vcx_rig.done);
}

/* Keeps the CQ's poller busy until the drain's event has come, and been lost. */
static void vcx_drain_meanwhile(struct ib_cq *cq, struct ib_wc *wc)
{
	unsigned long deadline = jiffies + VCX_SPIN_LIMIT;
	int signals = atomic_read(&vcx_rig.signals);

	queue_work_on(cpumask_any_but(cpu_online_mask, smp_processor_id()), system_long_wq,
		      &vcx_rig.work);
	while (atomic_read(&vcx_rig.signals) == signals && time_before(jiffies, deadline))
		cpu_relax();
}

/* The poller runs apart from whoever raised the event, as it does in ksoftirqd. */
static void vcx_post_and_poll_here(struct kunit *test, struct ib_cqe *cqe)
{
	init_completion(&vcx_rig.deferred);
	WRITE_ONCE(vcx_rig.defers, true);
	KUNIT_ASSERT_EQ(test, vcx_post(cqe), 0);
	KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&vcx_rig.deferred, VCX_PATIENCE));
	if (vcx_rig.raiser)
		flush_work(vcx_rig.raiser);
	WRITE_ONCE(vcx_rig.defers, false);

	local_bh_disable();
	vcx_rig.handler(vcx_rig.cq, NULL);
	local_bh_enable();
}

static void drain_ends_though_its_cq_is_being_polled(struct kunit *test)
{
	if (num_online_cpus() < 2)
		kunit_skip(test, "it takes two CPUs");

	init_completion(&vcx_rig.done);
	INIT_WORK(&vcx_rig.work, vcx_drain_work);
	vcx_rig.cqe.done = vcx_drain_meanwhile;
	vcx_post_and_poll_here(test, &vcx_rig.cqe);

	if (!wait_for_completion_timeout(&vcx_rig.done, VCX_DRAIN_LIMIT)) {
		KUNIT_FAIL(test, "the drain hangs");
		/* Another post sets it free. */
		vcx_post(&vcx_plain_cqe);
	}
	flush_work(&vcx_rig.work);
}

static int vcx_make_cqs(void)
{
	int i;

	for (i = 0; i < VCX_IDLE_CQS; i++) {
		struct ib_cq *cq = ib_alloc_cq(vcx_device, NULL, 1, 0, IB_POLL_WORKQUEUE);

		if (IS_ERR(cq))
			return PTR_ERR(cq);
		vcx_rig.idle_cqs[i] = cq;
		vcx_rig.idle_handler = xchg(&cq->comp_handler, vcx_count_idle_signal);
	}

	vcx_rig.cq = ib_alloc_cq(vcx_device, NULL, VCX_DEPTH, 0, IB_POLL_SOFTIRQ);
	if (IS_ERR(vcx_rig.cq))
		return PTR_ERR(vcx_rig.cq);
	vcx_rig.handler = xchg(&vcx_rig.cq->comp_handler, vcx_count_signal);
	return 0;
}

static int vcx_make_qp(void)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT, .port_num = VCX_PORT };
	struct ib_qp_init_attr init_attr = {
		.qp_type = IB_QPT_RC,
		.send_cq = vcx_rig.cq,
		.recv_cq = vcx_rig.cq,
		.cap = { .max_send_wr = 1, .max_recv_wr = VCX_DEPTH },
	};

	vcx_rig.pd = ib_alloc_pd(vcx_device, 0);
	if (IS_ERR(vcx_rig.pd))
		return PTR_ERR(vcx_rig.pd);

	vcx_rig.qp = ib_create_qp(vcx_rig.pd, &init_attr);
	if (IS_ERR(vcx_rig.qp))
		return PTR_ERR(vcx_rig.qp);

	return ib_modify_qp(vcx_rig.qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT |
			    IB_QP_ACCESS_FLAGS);
}

static void vcx_note_death(struct ib_event_handler *handler, struct ib_event *event)
{
	if (event->event == IB_EVENT_DEVICE_FATAL)
		complete(&vcx_rig.death);
}

static int vcx_await_death(void)
{
	bool died;

	init_completion(&vcx_rig.death);
	INIT_IB_EVENT_HANDLER(&vcx_rig.events, vcx_device, vcx_note_death);
	ib_register_event_handler(&vcx_rig.events);
	pr_info(KBUILD_MODNAME ": waiting for a fatal error\n");
	died = wait_for_completion_timeout(&vcx_rig.death, VCX_PATIENCE);
	ib_unregister_event_handler(&vcx_rig.events);
	return died ? 0 : -ETIMEDOUT;
}

static void vcx_suite_exit(struct kunit_suite *suite)
{
	if (!IS_ERR_OR_NULL(vcx_rig.qp))
		ib_destroy_qp(vcx_rig.qp);
	if (!IS_ERR_OR_NULL(vcx_rig.pd))
		ib_dealloc_pd(vcx_rig.pd);
	if (!IS_ERR_OR_NULL(vcx_rig.cq))
		ib_free_cq(vcx_rig.cq);
	vcx_free_idle_cqs();
	vcx_release_device(suite);
}

static int vcx_suite_init(struct kunit_suite *suite)
{
	int err = vcx_find_device(suite);

	if (err)
		return err;

	memset(&vcx_rig, 0, sizeof(vcx_rig));
	err = vcx_make_cqs() ?: vcx_make_qp() ?: vcx_await_death();
	if (err)
		vcx_suite_exit(suite);
	return err;
}

static struct kunit_case vcx_dead_card_cases[] = {
	KUNIT_CASE_SLOW(cqs_are_freed_while_another_consumer_posts),
	KUNIT_CASE_SLOW(drain_ends_though_its_cq_is_being_polled),
	{}
};

static struct kunit_suite vcx_dead_card_suite = {
	.name = "vcx_dead_card",
	.suite_init = vcx_suite_init,
	.suite_exit = vcx_suite_exit,
	.test_cases = vcx_dead_card_cases,
};
kunit_test_suite(vcx_dead_card_suite);

MODULE_DESCRIPTION("KUnit test of kernel consumers on a dead RDMA device");
MODULE_LICENSE("GPL");
