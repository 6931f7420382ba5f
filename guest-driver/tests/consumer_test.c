// SPDX-License-Identifier: GPL-2.0
/*
 * A kernel consumer of the first RDMA device, through the verbs API alone.
 *
 * fail_page_alloc must be set to refuse every allocation of more than one
 * page to the tasks that are marked.
 */
#include <kunit/test.h>
#include <linux/module.h>
#include <rdma/ib_cache.h>

#include "device.h"

#define VCX_CQ_DEPTH	SZ_64K
#define VCX_RQ_DEPTH	SZ_32K
#define VCX_SQ_DEPTH	SZ_8K
/* Each message has two completions, so this goes round all three rings. */
#define VCX_MESSAGES	(VCX_RQ_DEPTH + SZ_1K)
#define VCX_BATCH	16
#define VCX_PATIENCE	(60 * HZ)

static unsigned int vcx_gid_index;
module_param_named(gid_index, vcx_gid_index, uint, 0444);
MODULE_PARM_DESC(gid_index, "the GID that the QP talks to itself on (default: 0)");

struct vcx_consumer {
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_qp *qp;
	u32 posted;
	u32 sent;
	u32 received;
};

KUNIT_DEFINE_ACTION_WRAPPER(vcx_free_pd, ib_dealloc_pd, struct ib_pd *);
KUNIT_DEFINE_ACTION_WRAPPER(vcx_free_cq, ib_destroy_cq, struct ib_cq *);
KUNIT_DEFINE_ACTION_WRAPPER(vcx_free_qp, ib_destroy_qp, struct ib_qp *);

static void vcx_own(struct kunit *test, void *object, kunit_action_t *release)
{
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, object);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, release, object), 0);
}

static bool vcx_can_allocate(unsigned int order)
{
	struct page *page = alloc_pages(GFP_KERNEL | __GFP_NOWARN, order);

	if (page)
		__free_pages(page, order);
	return page;
}

static void vcx_create_pd_and_cq(struct kunit *test, struct vcx_consumer *consumer, u32 entries)
{
	struct ib_cq_init_attr attr = { .cqe = entries };

	consumer->pd = ib_alloc_pd(vcx_device, 0);
	vcx_own(test, consumer->pd, vcx_free_pd);

	consumer->cq = ib_create_cq(vcx_device, NULL, NULL, NULL, &attr);
	vcx_own(test, consumer->cq, vcx_free_cq);
	KUNIT_EXPECT_EQ(test, consumer->cq->cqe, entries);
}

static void vcx_create_queues(struct kunit *test, struct vcx_consumer *consumer)
{
	struct ib_qp_init_attr qp_attr = {
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.cap = { .max_send_wr = VCX_SQ_DEPTH, .max_recv_wr = VCX_RQ_DEPTH,
			 .max_send_sge = 1, .max_recv_sge = 1 },
	};

	vcx_create_pd_and_cq(test, consumer, VCX_CQ_DEPTH - 1);
	qp_attr.send_cq = consumer->cq;
	qp_attr.recv_cq = consumer->cq;
	consumer->qp = ib_create_qp(consumer->pd, &qp_attr);
	vcx_own(test, consumer->qp, vcx_free_qp);
}

static void vcx_connect_to_itself(struct kunit *test, struct ib_qp *qp)
{
	struct ib_qp_attr attr = {
		.port_num = VCX_PORT,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.ah_attr.type = RDMA_AH_ATTR_TYPE_ROCE,
	};
	union ib_gid gid;

	KUNIT_ASSERT_EQ(test, rdma_query_gid(vcx_device, VCX_PORT, vcx_gid_index, &gid), 0);
	rdma_ah_set_port_num(&attr.ah_attr, VCX_PORT);
	rdma_ah_set_grh(&attr.ah_attr, &gid, 0, vcx_gid_index, 1, 0);

	attr.qp_state = IB_QPS_INIT;
	KUNIT_ASSERT_EQ(test, ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX |
					   IB_QP_PORT | IB_QP_ACCESS_FLAGS), 0);
	attr.qp_state = IB_QPS_RTR;
	KUNIT_ASSERT_EQ(test, ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
					   IB_QP_DEST_QPN | IB_QP_RQ_PSN | IB_QP_MIN_RNR_TIMER |
					   IB_QP_MAX_DEST_RD_ATOMIC), 0);
	attr.qp_state = IB_QPS_RTS;
	KUNIT_ASSERT_EQ(test, ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_TIMEOUT |
					   IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_SQ_PSN |
					   IB_QP_MAX_QP_RD_ATOMIC), 0);
}

/* A message carries its number as immediate data. */
static void vcx_post_until(struct kunit *test, struct vcx_consumer *consumer, u32 total)
{
	struct ib_send_wr *sends = kunit_kcalloc(test, VCX_BATCH, sizeof(*sends), GFP_KERNEL);
	struct ib_recv_wr *recvs = kunit_kcalloc(test, VCX_BATCH, sizeof(*recvs), GFP_KERNEL);

	KUNIT_ASSERT_TRUE(test, sends && recvs);
	while (consumer->posted < total) {
		u32 i, count = min(total - consumer->posted, VCX_BATCH);

		for (i = 0; i < count; i++, consumer->posted++) {
			recvs[i].next = i + 1 < count ? &recvs[i + 1] : NULL;
			recvs[i].wr_id = consumer->posted;
			sends[i].next = i + 1 < count ? &sends[i + 1] : NULL;
			sends[i].wr_id = consumer->posted;
			sends[i].opcode = IB_WR_SEND_WITH_IMM;
			sends[i].ex.imm_data = cpu_to_be32(consumer->posted);
		}
		KUNIT_ASSERT_EQ(test, ib_post_recv(consumer->qp, recvs, NULL), 0);
		KUNIT_ASSERT_EQ(test, ib_post_send(consumer->qp, sends, NULL), 0);
		cond_resched();
	}
}

static void vcx_check_completion(struct kunit *test, struct vcx_consumer *consumer,
				 const struct ib_wc *wc)
{
	KUNIT_ASSERT_EQ(test, wc->status, IB_WC_SUCCESS);
	if (wc->opcode == IB_WC_SEND) {
		KUNIT_ASSERT_EQ(test, wc->wr_id, consumer->sent++);
	} else {
		KUNIT_ASSERT_EQ(test, be32_to_cpu(wc->ex.imm_data), consumer->received);
		KUNIT_ASSERT_EQ(test, wc->wr_id, consumer->received++);
	}
}

static void vcx_drain(struct kunit *test, struct vcx_consumer *consumer)
{
	unsigned long deadline = jiffies + VCX_PATIENCE;
	struct ib_wc *wcs = kunit_kcalloc(test, VCX_BATCH, sizeof(*wcs), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, wcs);
	while (consumer->sent < consumer->posted || consumer->received < consumer->posted) {
		int i, count = ib_poll_cq(consumer->cq, VCX_BATCH, wcs);

		for (i = 0; i < count; i++)
			vcx_check_completion(test, consumer, &wcs[i]);
		if (count > 0)
			deadline = jiffies + VCX_PATIENCE;
		KUNIT_ASSERT_TRUE_MSG(test, time_before(jiffies, deadline), "%u sent, %u received",
				      consumer->sent, consumer->received);
		cond_resched();
	}
	KUNIT_EXPECT_EQ(test, ib_poll_cq(consumer->cq, 1, wcs), 0);
}

static void large_queues_wrap_on_single_pages(struct kunit *test)
{
	struct vcx_consumer consumer = {};

	KUNIT_ASSERT_TRUE(test, vcx_can_allocate(1));
#ifdef CONFIG_FAULT_INJECTION
	current->make_it_fail = true;
#endif
	if (vcx_can_allocate(1))
		kunit_skip(test, "fail_page_alloc is not set up");

	vcx_create_queues(test, &consumer);
	vcx_connect_to_itself(test, consumer.qp);

	while (consumer.posted < VCX_MESSAGES) {
		vcx_post_until(test, &consumer, min(consumer.posted + VCX_SQ_DEPTH, VCX_MESSAGES));
		vcx_drain(test, &consumer);
	}

	KUNIT_EXPECT_FALSE(test, vcx_can_allocate(1));
}

static void vcx_try_qp(struct kunit *test, struct vcx_consumer *consumer, enum ib_qp_type type,
		       struct ib_qp_cap cap)
{
	struct ib_qp_init_attr attr = {
		.qp_type = type,
		.send_cq = consumer->cq,
		.recv_cq = consumer->cq,
		.cap = cap,
	};
	struct ib_qp *qp = ib_create_qp(consumer->pd, &attr);

	KUNIT_EXPECT_FALSE_MSG(test, IS_ERR(qp), "type %d, %u requests of %u SGEs", type,
			       cap.max_send_wr, cap.max_send_sge);
	if (!IS_ERR(qp))
		ib_destroy_qp(qp);
}

/* The kernel's WQEs are not sized as the library's are. */
static void reported_qp_sizes_can_be_had(struct kunit *test)
{
	static const enum ib_qp_type types[] = { IB_QPT_RC, IB_QPT_UC, IB_QPT_UD };
	const struct ib_device_attr *most = &vcx_device->attrs;
	struct vcx_consumer consumer = {};
	int i;

	vcx_create_pd_and_cq(test, &consumer, 1);
	for (i = 0; i < ARRAY_SIZE(types); i++) {
		vcx_try_qp(test, &consumer, types[i],
			   (struct ib_qp_cap) { most->max_qp_wr, most->max_qp_wr, 1, 1 });
		vcx_try_qp(test, &consumer, types[i],
			   (struct ib_qp_cap) { 1, 1, most->max_send_sge, most->max_recv_sge });
	}
}

static struct kunit_case vcx_consumer_cases[] = {
	KUNIT_CASE_SLOW(large_queues_wrap_on_single_pages),
	KUNIT_CASE_SLOW(reported_qp_sizes_can_be_had),
	{}
};

static struct kunit_suite vcx_consumer_suite = {
	.name = "vcx_consumer",
	.suite_init = vcx_find_device,
	.suite_exit = vcx_release_device,
	.test_cases = vcx_consumer_cases,
};
kunit_test_suite(vcx_consumer_suite);

MODULE_DESCRIPTION("KUnit test of large kernel queues on an RDMA device");
MODULE_LICENSE("GPL");
