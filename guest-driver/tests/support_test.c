// SPDX-License-Identifier: GPL-2.0
/* Tests of which functions the driver declines, on fake capabilities. */
#include <kunit/static_stub.h>

#include "../binding.h"
#include "fake_function.h"

#define VCX_SET_ROCE_CAP(mdev, field, value) \
	MLX5_SET(roce_cap, (mdev)->caps.hca[MLX5_CAP_ROCE]->cur, field, value)

/* Each case starts from a function that is fine, and spoils one thing. */
static int vcx_make_function(struct kunit *test)
{
	struct mlx5_core_dev *mdev = vcx_fake_function(test, MLX5_CAP_PORT_TYPE_ETH);

	VCX_SET_CAP(mdev, cur, roce, 1);
	/* Otherwise mlx5_core would ask devlink, which this function lacks. */
	VCX_SET_CAP(mdev, cur, roce_rw_supported, 1);
	VCX_SET_ROCE_CAP(mdev, l3_type, MLX5_ROCE_L3_TYPE_IPV4_CAP | MLX5_ROCE_L3_TYPE_IPV6_CAP);
	VCX_SET_ROCE_CAP(mdev, roce_version, MLX5_ROCE_VERSION_2_CAP);
	test->priv = mdev;
	return 0;
}

static void vcx_expect_reason(struct kunit *test, const char *words)
{
	const char *reason = vcx_why_unsupported(test->priv);

	KUNIT_ASSERT_NOT_NULL(test, reason);
	KUNIT_EXPECT_NOT_NULL_MSG(test, strstr(reason, words), "the reason is '%s'", reason);
}

static void roce_port_is_accepted(struct kunit *test)
{
	KUNIT_EXPECT_NULL(test, vcx_why_unsupported(test->priv));
}

static void infiniband_port_needs_no_roce(struct kunit *test)
{
	KUNIT_EXPECT_NULL(test, vcx_why_unsupported(vcx_fake_function(test, MLX5_CAP_PORT_TYPE_IB)));
}

static void unknown_link_layer(struct kunit *test)
{
	struct mlx5_core_dev *mdev = test->priv;

	VCX_SET_CAP(mdev, cur, port_type, MLX5_CAP_PORT_TYPE_ETH + 1);
	vcx_expect_reason(test, "neither");
}

static void roce_off_in_firmware(struct kunit *test)
{
	struct mlx5_core_dev *mdev = test->priv;

	VCX_SET_CAP(mdev, cur, roce, 0);
	vcx_expect_reason(test, "RoCE is off");
}

static void roce_without_ipv6(struct kunit *test)
{
	struct mlx5_core_dev *mdev = test->priv;

	VCX_SET_ROCE_CAP(mdev, l3_type, MLX5_ROCE_L3_TYPE_IPV4_CAP);
	vcx_expect_reason(test, "IPv6");
}

static void two_ports(struct kunit *test)
{
	struct mlx5_core_dev *mdev = test->priv;

	VCX_SET_CAP(mdev, cur, num_ports, 2);
	vcx_expect_reason(test, "multiport");
	VCX_SET_CAP(mdev, cur, port_type, MLX5_CAP_PORT_TYPE_IB);
	vcx_expect_reason(test, "multiport");
}

static void multiport_master(struct kunit *test)
{
	struct mlx5_core_dev *mdev = test->priv;

	VCX_SET_CAP(mdev, max, num_vhca_ports, 2);
	vcx_expect_reason(test, "multiport");
}

static bool vcx_always_in_lag(struct mlx5_core_dev *mdev)
{
	return true;
}

static void bonded_port(struct kunit *test)
{
	kunit_activate_static_stub(test, vcx_is_in_eswitch_lag, vcx_always_in_lag);
	vcx_expect_reason(test, "LAG");
}

static struct kunit_case vcx_support_cases[] = {
	KUNIT_CASE(roce_port_is_accepted),
	KUNIT_CASE(infiniband_port_needs_no_roce),
	KUNIT_CASE(unknown_link_layer),
	KUNIT_CASE(roce_off_in_firmware),
	KUNIT_CASE(roce_without_ipv6),
	KUNIT_CASE(two_ports),
	KUNIT_CASE(multiport_master),
	KUNIT_CASE(bonded_port),
	{}
};

static struct kunit_suite vcx_support_suite = {
	.name = "vcx_support",
	.init = vcx_make_function,
	.test_cases = vcx_support_cases,
};
kunit_test_suite(vcx_support_suite);
