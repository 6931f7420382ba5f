// SPDX-License-Identifier: GPL-2.0
/* Tests of what the driver makes of an InfiniBand port's attributes, events and rates. */
#include <linux/mlx5/port.h>
#include <rdma/ib_smi.h>

#include "../ib_port.h"
#include "../verbs.h"
#include "fake_function.h"

/* Linux's declaration is the check on ours, as far as it goes. */
union vcx_test_port_info {
	struct ib_port_info known;
	struct {
		u8 start[offsetofend(struct ib_port_info, link_roundtrip_latency)];
		__be16 cap_mask2;
		u8 speed_ext_active_supported;
	};
};

static void port_info_is_decoded(struct kunit *test)
{
	union vcx_test_port_info info = { .known = {
		.lid = cpu_to_be16(0x1234),
		.sm_lid = cpu_to_be16(0x4321),
		.cap_mask = cpu_to_be32(IB_PORT_SM | IB_PORT_CM_SUP),
		.link_width_active = IB_WIDTH_2X,
		.linkspeed_portstate = 0x70 | IB_PORT_ARMED,
		.portphysstate_linkdown = IB_PORT_PHYS_STATE_LINK_UP << 4 | 0x2,
		.mkeyprot_resv_lmc = 0xf8 | 6,
		.linkspeedactive_enabled = IB_SPEED_DDR << 4 | 0x7,
		.neighbormtu_mastersmsl = IB_MTU_2048 << 4 | 9,
		.vlcap_inittype = 3 << 4 | 0xf,
		.inittypereply_mtucap = 2 << 4 | IB_MTU_4096,
		.pkey_violations = cpu_to_be16(0x0102),
		.qkey_violations = cpu_to_be16(0x0304),
		.clientrereg_resv_subnetto = 0xe0 | 18,
	} };
	struct ib_port_attr attr = {};

	info.cap_mask2 = cpu_to_be16(U16_MAX);
	vcx_decode_port_info(&info, &attr);
	KUNIT_EXPECT_EQ(test, attr.lid, 0x1234);
	KUNIT_EXPECT_EQ(test, attr.sm_lid, 0x4321);
	KUNIT_EXPECT_EQ(test, attr.port_cap_flags, IB_PORT_SM | IB_PORT_CM_SUP);
	KUNIT_EXPECT_EQ(test, attr.port_cap_flags2, 0);
	KUNIT_EXPECT_EQ(test, attr.active_width, IB_WIDTH_2X);
	KUNIT_EXPECT_EQ(test, attr.state, IB_PORT_ARMED);
	KUNIT_EXPECT_EQ(test, attr.phys_state, IB_PORT_PHYS_STATE_LINK_UP);
	KUNIT_EXPECT_EQ(test, attr.lmc, 6);
	KUNIT_EXPECT_EQ(test, attr.active_speed, IB_SPEED_DDR);
	KUNIT_EXPECT_EQ(test, attr.active_mtu, IB_MTU_2048);
	KUNIT_EXPECT_EQ(test, attr.sm_sl, 9);
	KUNIT_EXPECT_EQ(test, attr.max_vl_num, 3);
	KUNIT_EXPECT_EQ(test, attr.init_type_reply, 2);
	KUNIT_EXPECT_EQ(test, attr.max_mtu, IB_MTU_4096);
	KUNIT_EXPECT_EQ(test, attr.bad_pkey_cntr, 0x0102);
	KUNIT_EXPECT_EQ(test, attr.qkey_viol_cntr, 0x0304);
	KUNIT_EXPECT_EQ(test, attr.subnet_timeout, 18);
}

static void extended_speeds_need_their_capabilities(struct kunit *test)
{
	const u32 both = IB_PORT_EXTENDED_SPEEDS_SUP | IB_PORT_CAP_MASK2_SUP;
	const u16 xdr = IB_PORT_EXTENDED_SPEEDS2_SUP | IB_PORT_LINK_SPEED_XDR_SUP;
	const struct {
		u32 caps;
		u16 caps2;
		u8 extended, extended2;
		u16 speed;
	} cases[] = {
		{ 0, 0, 2, 0, IB_SPEED_QDR },
		{ both, 0, 0, 0, IB_SPEED_QDR },
		{ both, 0, 1, 0, IB_SPEED_FDR },
		{ both, 0, 2, 0, IB_SPEED_EDR },
		{ both, 0, 4, 0, IB_SPEED_QDR },
		{ IB_PORT_EXTENDED_SPEEDS_SUP, IB_PORT_LINK_SPEED_HDR_SUP, 4, 0, IB_SPEED_QDR },
		{ both, IB_PORT_LINK_SPEED_HDR_SUP, 4, 0, IB_SPEED_HDR },
		{ both, IB_PORT_LINK_SPEED_NDR_SUP, 8, 1, IB_SPEED_NDR },
		{ both, IB_PORT_LINK_SPEED_NDR_SUP | xdr, 8, 0, IB_SPEED_NDR },
		{ both, IB_PORT_LINK_SPEED_NDR_SUP | xdr, 8, 1, IB_SPEED_XDR },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		union vcx_test_port_info info = {};
		struct ib_port_attr attr = {};

		info.known.cap_mask = cpu_to_be32(cases[i].caps);
		info.known.linkspeedactive_enabled = IB_SPEED_QDR << 4;
		info.known.resv = cases[i].extended2 << 5;
		info.cap_mask2 = cpu_to_be16(cases[i].caps2);
		info.speed_ext_active_supported = cases[i].extended << 4 | 0xf;
		vcx_decode_port_info(&info, &attr);
		KUNIT_EXPECT_EQ_MSG(test, attr.active_speed, cases[i].speed, "case %d", i);
	}
}

static void virtual_port_is_decoded(struct kunit *test)
{
	struct vcx_vport_readings *readings = vcx_zalloc(test, sizeof(*readings));
	void *context = MLX5_ADDR_OF(query_hca_vport_context_out, readings->context,
				     hca_vport_context);
	struct ib_port_attr attr = {};

	/* The function's port is not the physical one. */
	MLX5_SET(hca_vport_context, context, port_state, IB_PORT_ACTIVE);
	MLX5_SET(hca_vport_context, context, vport_state, IB_PORT_INIT);
	MLX5_SET(hca_vport_context, context, cap_mask1, IB_PORT_CAP_MASK2_SUP);
	MLX5_SET(hca_vport_context, context, cap_mask2, IB_PORT_LINK_SPEED_HDR_SUP);
	MLX5_SET(hca_vport_context, context, lid, 7);
	MLX5_SET(hca_vport_context, context, sm_lid, 1);
	MLX5_SET(ptys_reg, readings->ptys, ib_proto_oper, IB_SPEED_HDR);
	MLX5_SET(pmtu_reg, readings->pmtu, max_mtu, 4096);
	MLX5_SET(pmtu_reg, readings->pmtu, oper_mtu, 2048);

	vcx_decode_vport(readings, &attr);
	KUNIT_EXPECT_EQ(test, attr.state, IB_PORT_INIT);
	KUNIT_EXPECT_EQ(test, attr.port_cap_flags2, IB_PORT_LINK_SPEED_HDR_SUP);
	KUNIT_EXPECT_EQ(test, attr.lid, 7);
	KUNIT_EXPECT_EQ(test, attr.sm_lid, 1);
	KUNIT_EXPECT_EQ(test, attr.active_speed, IB_SPEED_HDR);
	KUNIT_EXPECT_EQ(test, attr.max_mtu, IB_MTU_4096);
	KUNIT_EXPECT_EQ(test, attr.active_mtu, IB_MTU_2048);
}

static void widths_and_lanes_get_the_codes_of_verbs(struct kunit *test)
{
	static const struct {
		u16 width_bit, width, lanes, lane_code;
	} cases[] = {
		{ MLX5_PTYS_WIDTH_1X, IB_WIDTH_1X, 1, 1 },
		{ MLX5_PTYS_WIDTH_2X, IB_WIDTH_2X, 2, 2 },
		{ MLX5_PTYS_WIDTH_4X, IB_WIDTH_4X, 4, 3 },
		{ MLX5_PTYS_WIDTH_8X, IB_WIDTH_8X, 8, 4 },
		{ MLX5_PTYS_WIDTH_12X, IB_WIDTH_12X, 15, 5 },
		{ 0, IB_WIDTH_4X, 3, 2 },
		{ BIT(15), IB_WIDTH_4X, 14, 4 },
	};
	struct vcx_vport_readings *readings = vcx_zalloc(test, sizeof(*readings));
	struct ib_port_attr attr = {};
	int i;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		MLX5_SET(ptys_reg, readings->ptys, ib_link_width_oper, cases[i].width_bit);
		MLX5_SET(pvlc_reg, readings->pvlc, vl_hw_cap, cases[i].lanes);
		vcx_decode_vport(readings, &attr);
		KUNIT_EXPECT_EQ_MSG(test, attr.active_width, cases[i].width, "case %d", i);
		KUNIT_EXPECT_EQ_MSG(test, attr.max_vl_num, cases[i].lane_code, "case %d", i);
	}
}

static void flood_of_events_keeps_the_last_of_each(struct kunit *test)
{
	static const enum ib_event_type expected[] = {
		IB_EVENT_LID_CHANGE, IB_EVENT_PKEY_CHANGE, IB_EVENT_GID_CHANGE,
		IB_EVENT_CLIENT_REREGISTER, IB_EVENT_PORT_ERR, IB_EVENT_PORT_ERR,
		IB_EVENT_PORT_ACTIVE,
	};
	struct vcx_port_news news = {};
	int i;

	spin_lock_init(&news.lock);
	/* Every subtype, known or not, several times. */
	for (i = 0; i < SZ_1K; i++)
		vcx_news_add(&news, i);
	vcx_news_add(&news, MLX5_PORT_CHANGE_SUBTYPE_DOWN);
	vcx_news_add(&news, MLX5_PORT_CHANGE_SUBTYPE_INITIALIZED);
	vcx_news_add(&news, MLX5_PORT_CHANGE_SUBTYPE_ACTIVE);

	for (i = 0; i < ARRAY_SIZE(expected); i++)
		KUNIT_EXPECT_EQ_MSG(test, vcx_news_take(&news), expected[i], "event %d", i);
	KUNIT_EXPECT_EQ(test, vcx_news_take(&news), -EAGAIN);
}

static void every_rate_of_the_card_is_kept(struct kunit *test)
{
	struct mlx5_core_dev *mdev = vcx_fake_function(test, MLX5_CAP_PORT_TYPE_IB);
	u8 code;

	VCX_SET_CAP(mdev, cur, stat_rate_support, U16_MAX);
	for (code = 0; code < BITS_PER_TYPE(u16); code++)
		KUNIT_EXPECT_EQ(test, vcx_rate_to_code(mdev, vcx_code_to_rate(code)), code);
	for (code = IB_RATE_2_5_GBPS; code <= IB_RATE_120_GBPS; code++)
		KUNIT_EXPECT_EQ(test, vcx_rate_to_code(mdev, code), code + MLX5_STAT_RATE_OFFSET);
}

static void other_rates_are_rounded_down(struct kunit *test)
{
	static const enum ib_rate cases[][2] = {
		{ IB_RATE_14_GBPS, IB_RATE_10_GBPS },
		{ IB_RATE_50_GBPS, IB_RATE_10_GBPS },
		{ IB_RATE_80_GBPS, IB_RATE_56_GBPS },
		{ IB_RATE_5_GBPS, IB_RATE_PORT_CURRENT },
		{ IB_RATE_600_GBPS, IB_RATE_PORT_CURRENT },
	};
	struct mlx5_core_dev *mdev = vcx_fake_function(test, MLX5_CAP_PORT_TYPE_IB);
	int i;

	/* Those of 56 and 10 Gbit/s. */
	VCX_SET_CAP(mdev, cur, stat_rate_support, BIT(1) | BIT(8));
	for (i = 0; i < ARRAY_SIZE(cases); i++)
		KUNIT_EXPECT_EQ_MSG(test, vcx_code_to_rate(vcx_rate_to_code(mdev, cases[i][0])),
				    cases[i][1], "case %d", i);
}

static struct kunit_case vcx_ib_port_cases[] = {
	KUNIT_CASE(port_info_is_decoded),
	KUNIT_CASE(extended_speeds_need_their_capabilities),
	KUNIT_CASE(virtual_port_is_decoded),
	KUNIT_CASE(widths_and_lanes_get_the_codes_of_verbs),
	KUNIT_CASE(flood_of_events_keeps_the_last_of_each),
	KUNIT_CASE(every_rate_of_the_card_is_kept),
	KUNIT_CASE(other_rates_are_rounded_down),
	{}
};

static struct kunit_suite vcx_ib_port_suite = {
	.name = "vcx_ib_port",
	.test_cases = vcx_ib_port_cases,
};
kunit_test_suite(vcx_ib_port_suite);
