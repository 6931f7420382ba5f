// SPDX-License-Identifier: GPL-2.0
/* Page sizes, offsets and page lists, for memory that exists only as addresses. */
#include <rdma/ib_umem.h>

#include "../compat.h"
#include "../verbs.h"
#include "seed.h"

#define VCX_QUANTA		64
#define VCX_MAX_RUNS		4
#define VCX_RANDOM_STARTS	5000
#define VCX_RANDOM_RINGS	500

/* Memory that is contiguous on the bus, in whole pages. */
struct vcx_run {
	u64 address;
	u32 length;
};

struct vcx_fake_umem {
	struct ib_umem umem;
	struct scatterlist list[VCX_MAX_RUNS];
};

/* The buffer begins at @offset into the first run, and ends with the last. */
static struct ib_umem *vcx_fake_umem(struct vcx_fake_umem *fake, const struct vcx_run *runs,
				     int count, u32 offset)
{
	int i;

	fake->umem = (struct ib_umem) {
		.address = offset,
		.sgt_append.sgt = { .sgl = fake->list, .nents = count, .orig_nents = count },
	};
	sg_init_table(fake->list, count);
	for (i = 0; i < count; i++) {
		sg_dma_address(&fake->list[i]) = runs[i].address;
		sg_dma_len(&fake->list[i]) = runs[i].length;
		fake->umem.length += runs[i].length;
	}
	fake->umem.length -= offset;
	return &fake->umem;
}

static void known_offsets(struct kunit *test)
{
	static const struct {
		u64 start;
		unsigned int max_shift, bits, shift, quanta;
	} rows[] = {
		{ SZ_2M, 21, 6, 21, 0 },
		{ SZ_2M + SZ_32K, 21, 6, 21, 1 },
		{ SZ_2M + SZ_1M, 21, 6, 21, 32 },
		{ SZ_4M - SZ_32K, 21, 6, 21, 63 },
		{ SZ_2M + SZ_4K, 21, 6, 18, 1 },
		{ SZ_2M + 64, 21, 6, 12, 1 },
		/* Five bits reach only the first half of a page. */
		{ SZ_2M + SZ_1M - SZ_32K, 21, 5, 21, 31 },
		{ SZ_2M + SZ_1M, 21, 5, 20, 0 },
		{ SZ_2M + SZ_1M + SZ_32K, 21, 5, 20, 2 },
		{ SZ_2M + SZ_64K, 21, 0, 16, 0 },
		{ SZ_1T + SZ_1G, 31, 6, 31, 32 },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		struct vcx_page_layout layout = {};
		int err = vcx_choose_page_layout(rows[i].start, rows[i].max_shift, rows[i].bits,
						 &layout);

		KUNIT_EXPECT_EQ_MSG(test, err, 0, "row %d", i);
		KUNIT_EXPECT_EQ_MSG(test, layout.page_shift, rows[i].shift, "row %d", i);
		KUNIT_EXPECT_EQ_MSG(test, layout.offset_quanta, rows[i].quanta, "row %d", i);
	}
}

static void impossible_offsets(struct kunit *test)
{
	struct vcx_page_layout layout;

	KUNIT_EXPECT_EQ(test, vcx_choose_page_layout(SZ_2M + 32, 21, 6, &layout), -EINVAL);
	KUNIT_EXPECT_EQ(test, vcx_choose_page_layout(SZ_2M + 64, 21, 0, &layout), -EINVAL);
	KUNIT_EXPECT_EQ(test, vcx_choose_page_layout(SZ_2K, 12, 5, &layout), -EINVAL);
}

/* Tries every pair of field values, and keeps the last that names @start. */
static struct vcx_page_layout vcx_try_every_layout(u64 start, unsigned int max_shift,
						   unsigned int bits)
{
	struct vcx_page_layout best = {};
	unsigned int shift, quanta;

	for (shift = MLX5_ADAPTER_PAGE_SHIFT; shift <= max_shift; shift++)
		for (quanta = 0; quanta < BIT(bits); quanta++)
			if (round_down(start, BIT_ULL(shift)) +
			    quanta * (BIT_ULL(shift) / VCX_QUANTA) == start)
				best = (struct vcx_page_layout) { shift, quanta };
	return best;
}

static unsigned int vcx_random_offset_bits(struct rnd_state *random)
{
	static const unsigned int widths[] = { 0, 5, 6 };

	return widths[vcx_random_below(random, ARRAY_SIZE(widths))];
}

static void offset_agrees_with_brute_force(struct kunit *test)
{
	struct rnd_state random;
	int i, possible = 0;

	vcx_test_seed(test, &random);
	for (i = 0; i < VCX_RANDOM_STARTS; i++) {
		unsigned int max_shift = 12 + vcx_random_below(&random, 20);
		unsigned int bits = vcx_random_offset_bits(&random);
		struct vcx_page_layout layout = {}, best;
		u64 start = prandom_u32_state(&random);
		int err;

		start <<= vcx_random_below(&random, 32);
		best = vcx_try_every_layout(start, max_shift, bits);
		err = vcx_choose_page_layout(start, max_shift, bits, &layout);

		KUNIT_ASSERT_EQ(test, err, best.page_shift ? 0 : -EINVAL);
		KUNIT_ASSERT_TRUE_MSG(test, !memcmp(&layout, &best, sizeof(best)),
				      "start %#llx, shift %u, %u bits", start, max_shift, bits);
		possible += !err;
	}
	KUNIT_EXPECT_GT(test, possible, VCX_RANDOM_STARTS / 2);
}

/* Follows the mailbox as a card would, to the first and last byte of each run. */
static void vcx_check_mailbox(struct kunit *test, const struct vcx_queue_mem *mem,
			      const struct vcx_run *runs, int count, u32 offset)
{
	u64 page_size = BIT_ULL(mem->layout.page_shift);
	u64 at = mem->layout.offset_quanta * (page_size / VCX_QUANTA);
	__be64 *pas;
	size_t size;
	int i;

	KUNIT_ASSERT_EQ(test, mem->npages, DIV_ROUND_UP_ULL(at + mem->umem->length, page_size));
	pas = vcx_queue_mem_mailbox(mem, 0, &size);
	KUNIT_ASSERT_NOT_NULL(test, pas);
	KUNIT_EXPECT_EQ(test, size, mem->npages * sizeof(*pas));

	for (i = 0; i < count; i++, at++, offset = 0) {
		KUNIT_EXPECT_EQ(test, be64_to_cpu(pas[at / page_size]) + at % page_size,
				runs[i].address + offset);
		at += runs[i].length - offset - 1;
		KUNIT_EXPECT_EQ(test, be64_to_cpu(pas[at / page_size]) + at % page_size,
				runs[i].address + runs[i].length - 1);
	}
	kvfree(pas);
}

static void ring_in_either_half_of_a_huge_page(struct kunit *test)
{
	struct vcx_run runs[] = { { SZ_1G + SZ_512K, SZ_2M - SZ_512K }, { SZ_2G, SZ_1M } };
	struct vcx_queue_mem mem = {};
	struct vcx_fake_umem fake;

	mem.umem = vcx_fake_umem(&fake, runs, 2, 0);
	KUNIT_ASSERT_EQ(test, vcx_lay_out_umem(&mem, 5), 0);
	KUNIT_EXPECT_EQ(test, mem.layout.page_shift, 21);
	vcx_check_mailbox(test, &mem, runs, 2, 0);

	runs[0] = (struct vcx_run) { SZ_1G + SZ_1M + SZ_256K, SZ_1M - SZ_256K };
	mem.umem = vcx_fake_umem(&fake, runs, 2, 0);
	KUNIT_ASSERT_EQ(test, vcx_lay_out_umem(&mem, 6), 0);
	KUNIT_EXPECT_EQ(test, mem.layout.page_shift, 21);
	vcx_check_mailbox(test, &mem, runs, 2, 0);

	KUNIT_ASSERT_EQ(test, vcx_lay_out_umem(&mem, 5), 0);
	KUNIT_EXPECT_EQ(test, mem.layout.page_shift, 20);
	vcx_check_mailbox(test, &mem, runs, 2, 0);
}

static void random_rings_are_reached_whole(struct kunit *test)
{
	struct vcx_run runs[VCX_MAX_RUNS];
	struct vcx_fake_umem fake;
	struct rnd_state random;
	int ring, i;

	vcx_test_seed(test, &random);
	for (ring = 0; ring < VCX_RANDOM_RINGS; ring++) {
		int count = 1 + vcx_random_below(&random, VCX_MAX_RUNS);
		u32 grain = PAGE_SIZE << vcx_random_below(&random, 10);
		unsigned int bits = vcx_random_offset_bits(&random);
		struct vcx_queue_mem mem = {};
		u32 offset = 0;

		for (i = 0; i < count; i++) {
			runs[i].address = (u64)prandom_u32_state(&random) * grain;
			runs[i].length = (1 + vcx_random_below(&random, 8)) * grain;
		}
		if (bits && vcx_random_below(&random, 2))
			offset = vcx_random_below(&random, BIT(bits)) * SZ_4K / VCX_QUANTA;

		mem.umem = vcx_fake_umem(&fake, runs, count, offset);
		KUNIT_ASSERT_EQ(test, vcx_lay_out_umem(&mem, bits), 0);
		KUNIT_EXPECT_LT(test, mem.layout.offset_quanta, BIT(bits));
		if (!offset)
			KUNIT_EXPECT_GE(test, BIT_ULL(mem.layout.page_shift), grain);
		vcx_check_mailbox(test, &mem, runs, count, offset);
	}
}

/* An element of a scatterlist holds less than 4 GiB, so these adjoin. */
static const struct vcx_run vcx_eight_gib[] = {
	{ SZ_1T, SZ_2G }, { SZ_1T + SZ_2G, SZ_2G },
	{ SZ_1T + SZ_4G, SZ_2G }, { SZ_1T + SZ_4G + SZ_2G, SZ_2G },
};

static void ring_contiguous_for_eight_gib(struct kunit *test)
{
	struct vcx_queue_mem mem = {};
	struct vcx_fake_umem fake;

	mem.umem = vcx_fake_umem(&fake, vcx_eight_gib, ARRAY_SIZE(vcx_eight_gib), 0);
	KUNIT_ASSERT_EQ(test, vcx_lay_out_umem(&mem, 6), 0);
	KUNIT_EXPECT_EQ(test, mem.layout.page_shift, 31);
	vcx_check_mailbox(test, &mem, vcx_eight_gib, ARRAY_SIZE(vcx_eight_gib), 0);
}

/* An MR's page size is also bounded by how its iova lines up with the bus. */
static void huge_page_size(struct kunit *test)
{
	static const struct {
		u64 iova;
		unsigned int shift;
	} rows[] = { { 0, 31 }, { SZ_16G, 31 }, { SZ_1G, 30 }, { SZ_64G + SZ_2M, 21 } };
	struct vcx_fake_umem fake;
	int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		struct ib_umem *umem = vcx_fake_umem(&fake, vcx_eight_gib, 4, 0);
		struct vcx_mapping mapping = { .iova = rows[i].iova, .length = SZ_8G };
		struct ib_block_iter pages;
		struct mlx5_mtt *mtts;
		u64 page;

		KUNIT_ASSERT_PTR_EQ(test, vcx_measure(umem, VCX_PAGE_SIZES, &mapping), umem);
		KUNIT_ASSERT_EQ(test, mapping.page_shift, rows[i].shift);
		KUNIT_ASSERT_EQ(test, mapping.npages, SZ_8G >> rows[i].shift);

		mtts = kunit_kcalloc(test, mapping.npages, sizeof(*mtts), GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(test, mtts);
		__rdma_umem_block_iter_start(&pages, umem, BIT_ULL(mapping.page_shift));
		vcx_fill_mtts(mtts, &pages, 1, MLX5_MTT_PERM_RW);
		vcx_fill_mtts(mtts + 1, &pages, mapping.npages - 1, MLX5_MTT_PERM_RW);
		for (page = 0; page < mapping.npages; page++)
			KUNIT_ASSERT_EQ(test, be64_to_cpu(mtts[page].ptag),
					(SZ_1T + (page << rows[i].shift)) | MLX5_MTT_PERM_RW);
	}
}

static struct kunit_case vcx_layout_cases[] = {
	KUNIT_CASE(known_offsets),
	KUNIT_CASE(impossible_offsets),
	KUNIT_CASE_SLOW(offset_agrees_with_brute_force),
	KUNIT_CASE(ring_in_either_half_of_a_huge_page),
	KUNIT_CASE_SLOW(random_rings_are_reached_whole),
	KUNIT_CASE(ring_contiguous_for_eight_gib),
	KUNIT_CASE(huge_page_size),
	{}
};

static struct kunit_suite vcx_layout_suite = {
	.name = "vcx_page_layout",
	.test_cases = vcx_layout_cases,
};

#define VCX_FRAGMENTS 4

/* The fragments lie backwards in @pages, so no two follow each other. */
static struct vcx_queue_mem *vcx_fake_ring(struct kunit *test, void **pages)
{
	struct vcx_queue_mem *mem = kunit_kzalloc(test, sizeof(*mem), GFP_KERNEL);
	int i;

	KUNIT_ASSERT_NOT_NULL(test, mem);
	mem->npages = VCX_FRAGMENTS;
	mem->frags = kunit_kcalloc(test, VCX_FRAGMENTS, sizeof(*mem->frags), GFP_KERNEL);
	*pages = kunit_kcalloc(test, VCX_FRAGMENTS, PAGE_SIZE, GFP_KERNEL);
	KUNIT_ASSERT_TRUE(test, mem->frags && *pages);

	for (i = 0; i < VCX_FRAGMENTS; i++) {
		mem->frags[i].buf = *pages + (VCX_FRAGMENTS - 1 - i) * PAGE_SIZE;
		mem->frags[i].map = SZ_1T - i * PAGE_SIZE;
	}
	return mem;
}

static void entries_of_every_stride(struct kunit *test)
{
	void *pages;
	struct vcx_queue_mem *mem = vcx_fake_ring(test, &pages);
	size_t stride, offset;
	void *page, *entry;

	for (stride = 16; stride <= 512; stride *= 2) {
		offset = 0;
		for (page = mem->frags[0].buf; page >= pages; page -= PAGE_SIZE)
			for (entry = page; entry < page + PAGE_SIZE; entry += stride) {
				KUNIT_ASSERT_PTR_EQ(test, vcx_queue_mem_at(mem, offset), entry);
				offset += stride;
			}
	}
}

static void mailbox_lists_the_fragments(struct kunit *test)
{
	void *pages;
	struct vcx_queue_mem *mem = vcx_fake_ring(test, &pages);
	size_t size, i;
	__be64 *in;

	in = vcx_queue_mem_mailbox(mem, sizeof(*in), &size);
	KUNIT_ASSERT_NOT_NULL(test, in);
	KUNIT_EXPECT_EQ(test, size, (1 + VCX_FRAGMENTS) * sizeof(*in));
	KUNIT_EXPECT_EQ(test, be64_to_cpu(in[0]), 0);
	for (i = 0; i < VCX_FRAGMENTS; i++)
		KUNIT_EXPECT_EQ(test, be64_to_cpu(in[1 + i]), SZ_1T - i * PAGE_SIZE);
	kvfree(in);
}

/* Writes the CQE that a card would for @index, in the last 64 bytes of its slot. */
static struct mlx5_cqe64 *vcx_fake_cqe(struct vcx_hw_cq *cq, u32 index)
{
	size_t end = (index % cq->depth + 1) * cq->cqe_size;
	struct mlx5_cqe64 *cqe = vcx_queue_mem_at(&cq->mem, end - sizeof(*cqe));

	cqe->op_own = MLX5_CQE_REQ << 4 | index / cq->depth % 2;
	return cqe;
}

static void cqes_of_both_sizes_change_owner_each_lap(struct kunit *test)
{
	struct vcx_hw_cq *cq = kunit_kzalloc(test, sizeof(*cq), GFP_KERNEL);
	void *pages;
	u32 index;

	KUNIT_ASSERT_NOT_NULL(test, cq);
	for (cq->cqe_size = 64; cq->cqe_size <= 128; cq->cqe_size *= 2) {
		cq->mem = *vcx_fake_ring(test, &pages);
		cq->depth = VCX_FRAGMENTS * PAGE_SIZE / cq->cqe_size;

		/* Three laps, over the end of the 32-bit counter. */
		for (index = -2 * cq->depth; index != -cq->depth; index++)
			vcx_fake_cqe(cq, index);
		for (; index != 2 * cq->depth; index++) {
			struct mlx5_cqe64 *cqe;

			KUNIT_ASSERT_NULL(test, vcx_hw_cq_peek(cq, index));
			cqe = vcx_fake_cqe(cq, index);
			KUNIT_ASSERT_PTR_EQ(test, vcx_hw_cq_peek(cq, index), cqe);
		}
	}
}

static struct kunit_case vcx_fragment_cases[] = {
	KUNIT_CASE(entries_of_every_stride),
	KUNIT_CASE(mailbox_lists_the_fragments),
	KUNIT_CASE(cqes_of_both_sizes_change_owner_each_lap),
	{}
};

static struct kunit_suite vcx_fragment_suite = {
	.name = "vcx_fragments",
	.test_cases = vcx_fragment_cases,
};

kunit_test_suites(&vcx_layout_suite, &vcx_fragment_suite);
