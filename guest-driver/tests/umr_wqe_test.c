// SPDX-License-Identifier: GPL-2.0
/* UMR work requests, and the rights that they can and cannot change. */
#include <kunit/test.h>
#include <rdma/ib_verbs.h>

#include "../umr_wqe.h"

#define VCX_KEY		0x123456a7
#define VCX_PDN		0xabcdef
/* The control, UMR and key context segments. */
#define VCX_HEAD_SIZE	(16 + 48 + 64)
#define VCX_BASIC_MASK	(MLX5_MKEY_MASK_PD | MLX5_MKEY_MASK_LR | MLX5_MKEY_MASK_LW | \
			 MLX5_MKEY_MASK_RR | MLX5_MKEY_MASK_RW)
#define VCX_ALL_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | \
			 IB_ACCESS_REMOTE_ATOMIC | IB_ACCESS_RELAXED_ORDERING)

static const struct vcx_mkey_caps vcx_locked_caps = {
	.atomic = true,
	.relaxed_read = true,
	.relaxed_write = true,
	.umr_page_size = true,
};

/* Full of ones, to show a builder that leaves something as it was. */
static int vcx_wqe_init(struct kunit *test)
{
	test->priv = kunit_kmalloc(test, sizeof(struct vcx_umr_wqe), GFP_KERNEL);
	if (!test->priv)
		return -ENOMEM;
	memset(test->priv, 0xff, sizeof(struct vcx_umr_wqe));
	return 0;
}

static u64 vcx_mask_of(const struct vcx_umr_wqe *wqe)
{
	return be64_to_cpu(wqe->umr.mkey_mask);
}

static void revoke_frees_the_key_into_the_kernel_pd(struct kunit *test)
{
	struct vcx_umr_wqe *wqe = test->priv;

	vcx_umr_build_revoke(wqe, VCX_KEY, VCX_PDN);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(wqe->ctrl.umr_mkey), VCX_KEY);
	KUNIT_EXPECT_TRUE(test, wqe->ctrl.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE);
	KUNIT_EXPECT_EQ(test, wqe->umr.flags, MLX5_UMR_INLINE);
	KUNIT_EXPECT_EQ(test, vcx_mask_of(wqe),
			MLX5_MKEY_MASK_FREE | MLX5_MKEY_MASK_PD | MLX5_MKEY_MASK_KEY);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, free), 1);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, pd), VCX_PDN);
	KUNIT_EXPECT_EQ(test, vcx_umr_wqe_size(wqe), VCX_HEAD_SIZE);
}

static void each_flag_grants_its_own_right(struct kunit *test)
{
	struct vcx_umr_wqe *wqe = test->priv;
	int bit;

	for (bit = 0; bit < 32; bit++) {
		u32 flag = BIT(bit);

		vcx_umr_build_reprotect(wqe, VCX_KEY, &vcx_locked_caps, VCX_PDN, flag);
		KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, lr), 1);
		KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, lw), flag == IB_ACCESS_LOCAL_WRITE);
		KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, rr), flag == IB_ACCESS_REMOTE_READ);
		KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, rw), flag == IB_ACCESS_REMOTE_WRITE);
		KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, a), flag == IB_ACCESS_REMOTE_ATOMIC);
		KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, relaxed_ordering_read),
				flag == IB_ACCESS_RELAXED_ORDERING);
		KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, relaxed_ordering_write),
				flag == IB_ACCESS_RELAXED_ORDERING);
	}
}

static void reprotect_leaves_the_translation_alone(struct kunit *test)
{
	struct vcx_umr_wqe *wqe = test->priv;

	vcx_umr_build_reprotect(wqe, VCX_KEY, &vcx_locked_caps, VCX_PDN, VCX_ALL_ACCESS);
	KUNIT_EXPECT_EQ(test, wqe->umr.flags, MLX5_UMR_INLINE | MLX5_UMR_CHECK_FREE);
	KUNIT_EXPECT_EQ(test, vcx_mask_of(wqe), VCX_BASIC_MASK);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, pd), VCX_PDN);
	KUNIT_EXPECT_EQ(test, vcx_umr_wqe_size(wqe), VCX_HEAD_SIZE);
}

/* On any card, a right that it has is set either by UMR or at creation. */
static void every_right_is_masked_or_fixed(struct kunit *test)
{
	struct vcx_umr_wqe *wqe = test->priv;
	int card;

	for (card = 0; card < 3 * 3 * 3; card++) {
		/* Each right is absent (0), fixed (1) or changeable (2). */
		int atomic = card % 3, read = card / 3 % 3, write = card / 9;
		struct vcx_mkey_caps caps = {
			.atomic = atomic, .umr_atomic = atomic == 2,
			.relaxed_read = read, .umr_relaxed_read = read == 2,
			.relaxed_write = write, .umr_relaxed_write = write == 2,
		};

		vcx_umr_build_reprotect(wqe, VCX_KEY, &caps, VCX_PDN, VCX_ALL_ACCESS);
		KUNIT_EXPECT_EQ(test, vcx_mask_of(wqe), VCX_BASIC_MASK |
				(atomic == 2 ? MLX5_MKEY_MASK_A : 0) |
				(read == 2 ? MLX5_MKEY_MASK_RELAXED_ORDERING_READ : 0) |
				(write == 2 ? MLX5_MKEY_MASK_RELAXED_ORDERING_WRITE : 0));
		KUNIT_EXPECT_EQ(test, vcx_fixed_access(&caps, VCX_ALL_ACCESS),
				(atomic == 1 ? IB_ACCESS_REMOTE_ATOMIC : 0) |
				(read == 1 || write == 1 ? IB_ACCESS_RELAXED_ORDERING : 0));
		KUNIT_EXPECT_EQ(test, vcx_fixed_access(&caps, IB_ACCESS_REMOTE_WRITE), 0);
		KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, a), !!atomic);
		KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, relaxed_ordering_read), !!read);
		KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, relaxed_ordering_write), !!write);
	}
}

static void short_list_is_inline_and_padded(struct kunit *test)
{
	struct vcx_umr_wqe *wqe = test->priv;
	u32 count;

	for (count = 1; count <= 8; count++) {
		vcx_umr_build_load(wqe, VCX_KEY, 0, count);
		KUNIT_EXPECT_EQ(test, wqe->umr.flags, MLX5_UMR_INLINE | MLX5_UMR_CHECK_NOT_FREE);
		KUNIT_EXPECT_EQ(test, vcx_mask_of(wqe), MLX5_MKEY_MASK_KEY);
		KUNIT_EXPECT_EQ(test, be16_to_cpu(wqe->umr.xlt_octowords), 4);
		KUNIT_EXPECT_EQ(test, vcx_umr_wqe_size(wqe), VCX_HEAD_SIZE + 64);
		KUNIT_EXPECT_NULL(test, memchr_inv(wqe->mtts, 0, sizeof(wqe->mtts)));
	}
}

static void long_list_is_pointed_at(struct kunit *test)
{
	struct vcx_umr_wqe *wqe = test->priv;

	vcx_umr_build_load(wqe, VCX_KEY, 0, 505);
	vcx_umr_point_at_list(wqe, 0x4242, SZ_1T);
	KUNIT_EXPECT_FALSE(test, wqe->umr.flags & MLX5_UMR_INLINE);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(wqe->umr.xlt_octowords), 256);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(wqe->list.byte_count), 512 * 8);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(wqe->list.lkey), 0x4242);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(wqe->list.addr), SZ_1T);
	KUNIT_EXPECT_EQ(test, vcx_umr_wqe_size(wqe), VCX_HEAD_SIZE + 16);
}

static void offset_spills_into_the_extended_field(struct kunit *test)
{
	static const struct {
		u32 first, high, low;
	} rows[] = {
		{ 8, 0, 4 }, { 0x1fff8, 0, 0xfffc }, { 0x20000, 1, 0 },
		{ 0x3ffffff8, 0x1fff, 0xfffc },
	};
	struct vcx_umr_wqe *wqe = test->priv;
	int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		vcx_umr_build_load(wqe, VCX_KEY, rows[i].first, 8);
		KUNIT_EXPECT_EQ(test, be32_to_cpu(wqe->umr.xlt_offset_47_16), rows[i].high);
		KUNIT_EXPECT_EQ(test, be16_to_cpu(wqe->umr.xlt_offset), rows[i].low);
	}
}

static void enable_sets_the_low_byte_and_64_bit_bounds(struct kunit *test)
{
	const struct vcx_mapping mapping = {
		.pdn = VCX_PDN,
		.access = IB_ACCESS_REMOTE_READ,
		.iova = 0xfedcba9880000001,
		.length = SZ_8G + 1,
		.page_shift = 31,
		.npages = 5,
	};
	struct vcx_umr_wqe *wqe = test->priv;

	vcx_umr_build_load(wqe, VCX_KEY, 0, mapping.npages);
	vcx_umr_add_enable(wqe, &vcx_locked_caps, &mapping);
	KUNIT_EXPECT_EQ(test, vcx_mask_of(wqe),
			VCX_BASIC_MASK | MLX5_MKEY_MASK_FREE | MLX5_MKEY_MASK_KEY |
			MLX5_MKEY_MASK_START_ADDR | MLX5_MKEY_MASK_LEN | MLX5_MKEY_MASK_PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, free), 0);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, mkey_7_0), 0xa7);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, pd), VCX_PDN);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, rr), 1);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, log_page_size), 31);
	KUNIT_EXPECT_EQ(test, MLX5_GET64(mkc, wqe->mkc, start_addr), mapping.iova);
	KUNIT_EXPECT_EQ(test, MLX5_GET64(mkc, wqe->mkc, len), mapping.length);
}

static void fixed_page_size_stays_out_of_the_mask(struct kunit *test)
{
	struct vcx_umr_wqe *wqe = test->priv;

	vcx_umr_build_load(wqe, VCX_KEY, 0, 1);
	vcx_umr_add_enable(wqe, &(struct vcx_mkey_caps) {}, &(struct vcx_mapping) {});
	KUNIT_EXPECT_FALSE(test, vcx_mask_of(wqe) & MLX5_MKEY_MASK_PAGE_SIZE);
}

static void consumers_never_change_the_pd(struct kunit *test)
{
	struct vcx_umr_wqe *wqe = test->priv;

	vcx_umr_build_load(wqe, VCX_KEY, 0, 1);
	vcx_umr_add_fast_enable(wqe, &vcx_locked_caps, &(struct vcx_mapping) {});
	KUNIT_EXPECT_EQ(test, vcx_mask_of(wqe) & (MLX5_MKEY_MASK_PD | MLX5_MKEY_MASK_EN_RINVAL),
			MLX5_MKEY_MASK_EN_RINVAL);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, en_rinval), 1);

	vcx_umr_build_invalidate(wqe, VCX_KEY);
	KUNIT_EXPECT_EQ(test, vcx_mask_of(wqe), MLX5_MKEY_MASK_FREE);
	KUNIT_EXPECT_EQ(test, MLX5_GET(mkc, wqe->mkc, free), 1);
}

static struct kunit_case vcx_umr_wqe_cases[] = {
	KUNIT_CASE(revoke_frees_the_key_into_the_kernel_pd),
	KUNIT_CASE(each_flag_grants_its_own_right),
	KUNIT_CASE(reprotect_leaves_the_translation_alone),
	KUNIT_CASE(every_right_is_masked_or_fixed),
	KUNIT_CASE(short_list_is_inline_and_padded),
	KUNIT_CASE(long_list_is_pointed_at),
	KUNIT_CASE(offset_spills_into_the_extended_field),
	KUNIT_CASE(enable_sets_the_low_byte_and_64_bit_bounds),
	KUNIT_CASE(fixed_page_size_stays_out_of_the_mask),
	KUNIT_CASE(consumers_never_change_the_pd),
	{}
};

static struct kunit_suite vcx_umr_wqe_suite = {
	.name = "vcx_umr_wqe",
	.init = vcx_wqe_init,
	.test_cases = vcx_umr_wqe_cases,
};
kunit_test_suite(vcx_umr_wqe_suite);
