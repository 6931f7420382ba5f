// SPDX-License-Identifier: GPL-2.0
/* Tests of who gets to answer a management datagram. */
#include <rdma/ib_smi.h>

#include "../mad.h"
#include "../vcx_dev.h"
#include "fake_function.h"

static const struct ib_wc vcx_from_peer = { .slid = 5 };

static int vcx_make_port(struct kunit *test)
{
	struct vcx_dev *dev = vcx_zalloc(test, sizeof(*dev));

	dev->mdev = vcx_fake_function(test, MLX5_CAP_PORT_TYPE_IB);
	VCX_SET_CAP(dev->mdev, cur, vport_counters, 1);
	dev->ib.takes_smps = true;
	test->priv = dev;
	return 0;
}

#define VCX_EXPECT_RESPONDER(test, class, verb, attribute, wc, responder) do {		\
	struct ib_mad_hdr header = {							\
		.mgmt_class = IB_MGMT_CLASS_##class,					\
		.method = IB_MGMT_METHOD_##verb,					\
		.attr_id = (attribute),							\
	};										\
											\
	KUNIT_EXPECT_EQ(test, vcx_choose_responder((test)->priv, &header, wc), responder); \
} while (0)

static void agents_get_requests_and_managers_the_rest(struct kunit *test)
{
	const struct ib_wc *wc = &vcx_from_peer;
	__be16 info = IB_SMP_ATTR_PORT_INFO;

	VCX_EXPECT_RESPONDER(test, SUBN_DIRECTED_ROUTE, SET, info, wc, VCX_BY_FIRMWARE);
	VCX_EXPECT_RESPONDER(test, SUBN_LID_ROUTED, GET, info, wc, VCX_BY_FIRMWARE);
	VCX_EXPECT_RESPONDER(test, SUBN_LID_ROUTED, TRAP_REPRESS, 0, wc, VCX_BY_FIRMWARE);
	VCX_EXPECT_RESPONDER(test, CONG_MGMT, SET, 0, wc, VCX_BY_FIRMWARE);

	VCX_EXPECT_RESPONDER(test, SUBN_DIRECTED_ROUTE, GET_RESP, info, wc, VCX_BY_CONSUMER);
	VCX_EXPECT_RESPONDER(test, SUBN_LID_ROUTED, GET, IB_SMP_ATTR_SM_INFO, wc, VCX_BY_CONSUMER);
	VCX_EXPECT_RESPONDER(test, SUBN_LID_ROUTED, TRAP, 0, wc, VCX_BY_CONSUMER);
	VCX_EXPECT_RESPONDER(test, PERF_MGMT, GET_RESP, 0, wc, VCX_BY_CONSUMER);
	VCX_EXPECT_RESPONDER(test, SUBN_ADM, GET, 0, wc, VCX_BY_CONSUMER);
	VCX_EXPECT_RESPONDER(test, DEVICE_MGMT, GET, 0, wc, VCX_BY_CONSUMER);
	VCX_EXPECT_RESPONDER(test, CM, SEND, 0, wc, VCX_BY_CONSUMER);
}

static void trap_of_the_card_itself_is_dropped(struct kunit *test)
{
	const struct ib_wc from_card = {};

	VCX_EXPECT_RESPONDER(test, SUBN_LID_ROUTED, TRAP, 0, &from_card, VCX_BY_NOBODY);
	VCX_EXPECT_RESPONDER(test, SUBN_LID_ROUTED, TRAP, 0, NULL, VCX_BY_CONSUMER);
}

static void barred_function_passes_no_smp(struct kunit *test)
{
	struct vcx_dev *dev = test->priv;

	dev->ib.takes_smps = false;
	VCX_EXPECT_RESPONDER(test, SUBN_DIRECTED_ROUTE, SET, 0, &vcx_from_peer, VCX_BY_FAILURE);
	VCX_EXPECT_RESPONDER(test, PERF_MGMT, GET, 0, NULL, VCX_BY_DRIVER);
}

static void driver_reads_counters_and_firmware_clears(struct kunit *test)
{
	struct vcx_dev *dev = test->priv;

	VCX_EXPECT_RESPONDER(test, PERF_MGMT, GET, 0, NULL, VCX_BY_DRIVER);
	VCX_EXPECT_RESPONDER(test, PERF_MGMT, GET, 0, &vcx_from_peer, VCX_BY_DRIVER);
	VCX_EXPECT_RESPONDER(test, PERF_MGMT, SET, 0, &vcx_from_peer, VCX_BY_FIRMWARE);

	VCX_SET_CAP(dev->mdev, cur, vport_counters, 0);
	VCX_EXPECT_RESPONDER(test, PERF_MGMT, GET, 0, NULL, VCX_BY_FIRMWARE);
}

static void nothing_reaches_the_firmware_on_ethernet(struct kunit *test)
{
	struct vcx_dev *dev = test->priv;
	struct ib_mad_hdr header = {};
	unsigned int each;

	VCX_SET_CAP(dev->mdev, cur, port_type, MLX5_CAP_PORT_TYPE_ETH);
	for (each = 0; each <= U16_MAX; each++) {
		header.mgmt_class = each >> BITS_PER_BYTE;
		header.method = each;
		KUNIT_ASSERT_NE_MSG(test, vcx_choose_responder(dev, &header, &vcx_from_peer),
				    VCX_BY_FIRMWARE, "class and method %#06x", each);
	}
}

static struct kunit_case vcx_mad_cases[] = {
	KUNIT_CASE(agents_get_requests_and_managers_the_rest),
	KUNIT_CASE(trap_of_the_card_itself_is_dropped),
	KUNIT_CASE(barred_function_passes_no_smp),
	KUNIT_CASE(driver_reads_counters_and_firmware_clears),
	KUNIT_CASE(nothing_reaches_the_firmware_on_ethernet),
	{}
};

static struct kunit_suite vcx_mad_suite = {
	.name = "vcx_mad",
	.init = vcx_make_port,
	.test_cases = vcx_mad_cases,
};
kunit_test_suite(vcx_mad_suite);
