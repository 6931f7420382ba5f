// SPDX-License-Identifier: GPL-2.0
/* The order of the cache's tree, and which entry serves a request. */
#include "fake_card.h"
#include "seed.h"

#define VCX_RANDOM_ENTRIES	150
#define VCX_LOOKUPS_PER_ENTRY	20
#define VCX_RACERS		8
#define VCX_RACE_ROUNDS		200
#define VCX_RACE_ORDERS		6

/* Each field outweighs the largest values of those after it. */
static const struct vcx_mkey_class vcx_ascending[] = {
	{ false, MLX5_MKC_ACCESS_MODE_MTT, 0, 4 },
	{ false, MLX5_MKC_ACCESS_MODE_MTT, 0, 8 },
	{ false, MLX5_MKC_ACCESS_MODE_MTT, 0, U32_MAX },
	{ false, MLX5_MKC_ACCESS_MODE_MTT, IB_ACCESS_REMOTE_ATOMIC, 4 },
	{ false, MLX5_MKC_ACCESS_MODE_MTT, IB_ACCESS_RELAXED_ORDERING, 4 },
	{ false, MLX5_MKC_ACCESS_MODE_MTT, U32_MAX, U32_MAX },
	{ false, MLX5_MKC_ACCESS_MODE_KSM, 0, 4 },
	{ false, MLX5_MKC_ACCESS_MODE_KSM, U32_MAX, U32_MAX },
	{ true, MLX5_MKC_ACCESS_MODE_MTT, 0, 4 },
};

static void order_is_total(struct kunit *test)
{
	int i, j;

	for (i = 0; i < ARRAY_SIZE(vcx_ascending); i++)
		for (j = 0; j < ARRAY_SIZE(vcx_ascending); j++)
			KUNIT_EXPECT_EQ_MSG(test,
					    vcx_mkey_class_cmp(&vcx_ascending[i],
							       &vcx_ascending[j]),
					    clamp(i - j, -1, 1), "rows %d and %d", i, j);
}

static void tree_is_sorted_and_has_no_twins(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *entry;
	int i;

	for (i = ARRAY_SIZE(vcx_ascending); i--;)
		vcx_fake_add(card, &vcx_ascending[i], 0);

	entry = vcx_cache_first(&card->cache);
	for (i = 0; i < ARRAY_SIZE(vcx_ascending); i++, entry = vcx_cache_next(entry)) {
		KUNIT_EXPECT_EQ(test, vcx_cache_add_persistent(&card->cache, &vcx_ascending[i], 0),
				-EEXIST);
		KUNIT_ASSERT_NOT_NULL(test, entry);
		KUNIT_EXPECT_EQ(test, vcx_mkey_class_cmp(&entry->class, &vcx_ascending[i]), 0);
	}
	KUNIT_EXPECT_NULL(test, entry);
}

static void smallest_fit_wastes_at_most_half(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *small = vcx_fake_add(card, VCX_CLASS(64), 0);
	struct vcx_cache_entry *large = vcx_fake_add(card, VCX_CLASS(128), 0);

	KUNIT_EXPECT_NULL(test, vcx_fake_lookup(card, VCX_CLASS(31)));
	KUNIT_EXPECT_PTR_EQ(test, vcx_fake_lookup(card, VCX_CLASS(32)), small);
	KUNIT_EXPECT_PTR_EQ(test, vcx_fake_lookup(card, VCX_CLASS(64)), small);
	KUNIT_EXPECT_PTR_EQ(test, vcx_fake_lookup(card, VCX_CLASS(65)), large);
	KUNIT_EXPECT_NULL(test, vcx_fake_lookup(card, VCX_CLASS(129)));
}

static void sizes_at_both_ends(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	u32 mkey;

	KUNIT_EXPECT_EQ(test, vcx_cycle(card, VCX_CLASS(1), 1)->class.ndescs, 4);
	KUNIT_EXPECT_EQ(test, vcx_cycle(card, VCX_CLASS(1), 1)->hits, 1);
	KUNIT_EXPECT_EQ(test, vcx_cycle(card, VCX_CLASS(VCX_CACHE_MAX_DESCS), 1)->class.ndescs,
			VCX_CACHE_MAX_DESCS);
	KUNIT_EXPECT_PTR_EQ(test,
			    vcx_cache_get(&card->cache, VCX_CLASS(VCX_CACHE_MAX_DESCS + 1), &mkey),
			    ERR_PTR(-EINVAL));
}

static void oversized_key(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *huge = vcx_cycle(card, VCX_CLASS(SZ_1G / SZ_4K), 1);

	KUNIT_EXPECT_EQ(test, vcx_cycle(card, VCX_CLASS(1), 1)->class.ndescs, 4);
	KUNIT_EXPECT_EQ(test, huge->hits, 0);
}

/* Plain keys are in stock, and must serve none of these. */
static void lost_attribute(struct kunit *test)
{
	static const struct vcx_mkey_class unusual[] = {
		{ false, MLX5_MKC_ACCESS_MODE_MTT, IB_ACCESS_RELAXED_ORDERING, 8 },
		{ false, MLX5_MKC_ACCESS_MODE_KSM, 0, 8 },
		{ true, MLX5_MKC_ACCESS_MODE_MTT, 0, 8 },
	};
	struct vcx_fake_card *card = test->priv;
	int i, j;

	vcx_fake_add(card, VCX_CLASS(8), 2);
	for (i = 0; i < ARRAY_SIZE(unusual); i++) {
		struct vcx_loan *loan;

		vcx_cycle(card, &unusual[i], 1);
		loan = vcx_borrow(card, &unusual[i], 2);
		for (j = 0; j < loan->count; j++)
			KUNIT_EXPECT_EQ(test,
					vcx_mkey_class_cmp(vcx_fake_class_of(card, loan->keys[j]),
							   &unusual[i]), 0);
		vcx_repay(loan);
	}
}

static void wrong_entry(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	int round, order;

	for (round = 0; round < 2; round++) {
		for (order = 3; order < 13; order++)
			KUNIT_EXPECT_EQ(test, vcx_cycle(card, VCX_CLASS(BIT(order)), 3)->idle, 3);
		KUNIT_EXPECT_EQ(test, card->creates, 30);
	}
}

static void reuse_changes_only_the_low_byte(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_loan *loan = vcx_borrow(card, VCX_CLASS(4), 1);
	u32 first = loan->keys[0];
	int use;

	for (use = 1; use <= 300; use++) {
		vcx_repay(loan);
		loan = vcx_borrow(card, VCX_CLASS(4), 1);
		KUNIT_ASSERT_EQ(test, mlx5_mkey_to_idx(loan->keys[0]), mlx5_mkey_to_idx(first));
		KUNIT_ASSERT_EQ(test, mlx5_mkey_variant(loan->keys[0]), (u8)(first + use));
	}
	vcx_repay(loan);
}

static struct vcx_mkey_class vcx_random_class(struct rnd_state *random)
{
	struct vcx_mkey_class class = {};

	class.ats = vcx_random_below(random, 2);
	class.access_mode = vcx_random_below(random, 2) ? MLX5_MKC_ACCESS_MODE_MTT :
							  MLX5_MKC_ACCESS_MODE_KSM;
	class.fixed_access = vcx_random_below(random, 2) * IB_ACCESS_REMOTE_ATOMIC;
	class.ndescs = 1 + vcx_random_below(random, BIT(vcx_random_below(random, 12)));
	return class;
}

/* Returns the capacity of the best of @classes, or 0. */
static u32 vcx_try_every_class(const struct vcx_mkey_class *classes, int count,
			       const struct vcx_mkey_class *want)
{
	u32 best = 0;

	for (; count--; classes++)
		if (classes->ats == want->ats && classes->access_mode == want->access_mode &&
		    classes->fixed_access == want->fixed_access &&
		    classes->ndescs >= want->ndescs &&
		    (classes->ndescs <= 2 * want->ndescs || classes->ndescs <= 4))
			best = min_not_zero(best, classes->ndescs);
	return best;
}

static void lookup_agrees_with_brute_force(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_mkey_class *classes;
	int count, i, found = 0;
	struct rnd_state random;

	classes = kunit_kcalloc(test, VCX_RANDOM_ENTRIES, sizeof(*classes), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, classes);
	vcx_test_seed(test, &random);

	for (count = 0; count < VCX_RANDOM_ENTRIES;) {
		classes[count] = vcx_random_class(&random);
		if (!vcx_cache_add_persistent(&card->cache, &classes[count], 0))
			count++;

		for (i = 0; i < VCX_LOOKUPS_PER_ENTRY; i++) {
			struct vcx_mkey_class want = vcx_random_class(&random);
			struct vcx_cache_entry *entry = vcx_fake_lookup(card, &want);

			want.ndescs = vcx_try_every_class(classes, count, &want);
			KUNIT_ASSERT_EQ(test, entry ? entry->class.ndescs : 0, want.ndescs);
			if (entry)
				KUNIT_ASSERT_EQ(test, vcx_mkey_class_cmp(&entry->class, &want), 0);
			found += !!entry;
		}
	}
	KUNIT_EXPECT_GT(test, found, VCX_RANDOM_ENTRIES);
}

struct vcx_racer {
	struct work_struct work;
	struct vcx_fake_card *card;
	struct xarray *lent;
	int rounds;
};

static void vcx_race(struct work_struct *work)
{
	struct vcx_racer *racer = container_of(work, struct vcx_racer, work);
	struct vcx_fake_card *card = racer->card;
	int round;

	for (round = 0; round < racer->rounds; round++) {
		struct vcx_cache_entry *entry;
		u32 mkey;

		entry = vcx_cache_get(&card->cache, VCX_CLASS(5 << round % VCX_RACE_ORDERS), &mkey);
		if (IS_ERR(entry)) {
			KUNIT_FAIL(card->test, "no key: %pe", entry);
			return;
		}

		/* No key is lent twice at once. */
		KUNIT_EXPECT_NULL(card->test,
				  xa_store(racer->lent, mlx5_mkey_to_idx(mkey), racer, GFP_KERNEL));
		cond_resched();
		xa_erase(racer->lent, mlx5_mkey_to_idx(mkey));
		vcx_cache_put(entry, mkey);
	}
}

static struct vcx_racer *vcx_start_racers(struct vcx_fake_card *card, int rounds)
{
	struct vcx_racer *racers;
	struct xarray *lent;
	int i;

	racers = kunit_kcalloc(card->test, VCX_RACERS, sizeof(*racers), GFP_KERNEL);
	lent = kunit_kzalloc(card->test, sizeof(*lent), GFP_KERNEL);
	KUNIT_ASSERT_TRUE(card->test, racers && lent);
	xa_init(lent);

	for (i = 0; i < VCX_RACERS; i++) {
		racers[i] = (struct vcx_racer) { .card = card, .lent = lent, .rounds = rounds };
		INIT_WORK(&racers[i].work, vcx_race);
		queue_work(card->cache.wq, &racers[i].work);
	}
	return racers;
}

static void concurrent_misses_make_one_entry(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *entry;

	card->stalled = true;
	vcx_start_racers(card, 1);
	VCX_AWAIT(card, atomic_read(&card->waiting) == VCX_RACERS);

	/* The entry has no key yet, and must outlast this all the same. */
	vcx_cache_age(&card->cache);
	vcx_fake_lift_stall(card);
	vcx_fake_settle(card);

	entry = vcx_cache_first(&card->cache);
	KUNIT_ASSERT_NOT_NULL(test, entry);
	KUNIT_EXPECT_NULL(test, vcx_cache_next(entry));
	KUNIT_EXPECT_EQ(test, entry->idle, VCX_RACERS);
}

static void insertion_races_with_removal(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_racer *racers = vcx_start_racers(card, VCX_RACE_ROUNDS);
	int i;

	for (i = 0; i < VCX_RACERS; i++) {
		while (work_busy(&racers[i].work)) {
			vcx_cache_age(&card->cache);
			vcx_cache_give_back(&card->cache);
			cond_resched();
		}
	}

	vcx_cache_age(&card->cache);
	vcx_cache_age(&card->cache);
	KUNIT_EXPECT_NULL(test, vcx_cache_first(&card->cache));
	KUNIT_EXPECT_GE(test, card->creates, VCX_RACE_ORDERS);
	KUNIT_EXPECT_EQ(test, card->destroys, card->creates);
}

static struct kunit_case vcx_lookup_cases[] = {
	KUNIT_CASE(order_is_total),
	KUNIT_CASE(tree_is_sorted_and_has_no_twins),
	KUNIT_CASE(smallest_fit_wastes_at_most_half),
	KUNIT_CASE(sizes_at_both_ends),
	KUNIT_CASE(oversized_key),
	KUNIT_CASE(lost_attribute),
	KUNIT_CASE(wrong_entry),
	KUNIT_CASE(reuse_changes_only_the_low_byte),
	KUNIT_CASE_SLOW(lookup_agrees_with_brute_force),
	KUNIT_CASE(concurrent_misses_make_one_entry),
	KUNIT_CASE_SLOW(insertion_races_with_removal),
	{}
};

static struct kunit_suite vcx_lookup_suite = {
	.name = "vcx_cache_lookup",
	.init = vcx_fake_init,
	.exit = vcx_fake_exit,
	.test_cases = vcx_lookup_cases,
};
kunit_test_suite(vcx_lookup_suite);
