// SPDX-License-Identifier: GPL-2.0
/* How the cache's stock grows and shrinks: watermarks, ageing and reclaim. */
#include <linux/shrinker.h>

#include "fake_card.h"

static void fills_to_the_high_mark(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;

	KUNIT_EXPECT_EQ(test, vcx_fake_add(card, VCX_CLASS(4), 0)->idle, 0);
	KUNIT_EXPECT_EQ(test, vcx_fake_add(card, VCX_CLASS(8), 1)->idle, 2);
	KUNIT_EXPECT_EQ(test, vcx_fake_add(card, VCX_CLASS(16), 50)->idle, 100);
	KUNIT_EXPECT_EQ(test, card->creates, 102);
}

static void endless_fill(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *entry = vcx_fake_add(card, VCX_CLASS(4), 5);
	struct vcx_loan *down_to_mark, *below_mark;

	down_to_mark = vcx_borrow(card, VCX_CLASS(4), 5);
	vcx_fake_settle(card);
	KUNIT_EXPECT_EQ(test, card->creates, 10);

	below_mark = vcx_borrow(card, VCX_CLASS(4), 1);
	vcx_fake_settle(card);
	KUNIT_EXPECT_EQ(test, entry->idle, 10);
	KUNIT_EXPECT_EQ(test, entry->hits, 6);
	KUNIT_EXPECT_EQ(test, entry->misses, 0);

	vcx_repay(down_to_mark);
	vcx_repay(below_mark);
}

static void commands_in_flight_are_bounded_and_shared(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *first, *second;

	/* Hold filling back until both entries want keys. */
	card->stalled = true;
	card->cache.backing_off = true;
	first = vcx_fake_add(card, VCX_CLASS(4), 20);
	second = vcx_fake_add(card, VCX_CLASS(8), 20);
	queue_delayed_work(card->cache.wq, &card->cache.resume_work, 0);

	VCX_AWAIT(card, atomic_read(&card->waiting) >= VCX_CACHE_ORDERS);
	KUNIT_EXPECT_EQ(test, first->arriving, VCX_CACHE_ORDERS / 2);
	KUNIT_EXPECT_EQ(test, second->arriving, VCX_CACHE_ORDERS / 2);

	vcx_fake_lift_stall(card);
	vcx_fake_settle(card);
	KUNIT_EXPECT_EQ(test, card->creates, 80);
}

static void limit_sets_the_stock(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *entry = vcx_fake_add(card, VCX_CLASS(4), 2);

	KUNIT_EXPECT_EQ(test, vcx_cache_set_limit(entry, 20), 0);
	KUNIT_EXPECT_EQ(test, entry->idle, 40);
	KUNIT_EXPECT_EQ(test, vcx_cache_set_limit(entry, VCX_CACHE_MAX_LIMIT + 1), -EINVAL);
	KUNIT_EXPECT_EQ(test, vcx_cache_set_limit(entry, BIT_ULL(32)), -EINVAL);
	KUNIT_EXPECT_EQ(test, entry->limit, 20);
	KUNIT_EXPECT_EQ(test, vcx_cache_set_limit(entry, 0), 0);
	KUNIT_EXPECT_EQ(test, card->live, 0);
}

static void size_counts_lent_keys(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *entry = vcx_fake_add(card, VCX_CLASS(4), 4);
	struct vcx_loan *loan = vcx_borrow(card, VCX_CLASS(4), 2);

	KUNIT_EXPECT_EQ(test, vcx_cache_set_size(entry, 5), -EINVAL);
	KUNIT_EXPECT_EQ(test, vcx_cache_set_size(entry, 11), -EINVAL);
	KUNIT_EXPECT_EQ(test, vcx_cache_set_size(entry, 6), 0);
	KUNIT_EXPECT_EQ(test, card->live, 6);
	KUNIT_EXPECT_EQ(test, vcx_cache_set_size(entry, 10), 0);
	KUNIT_EXPECT_EQ(test, card->live, 10);
	vcx_repay(loan);
}

static struct kunit_case vcx_watermark_cases[] = {
	KUNIT_CASE(fills_to_the_high_mark),
	KUNIT_CASE(endless_fill),
	KUNIT_CASE(commands_in_flight_are_bounded_and_shared),
	KUNIT_CASE(limit_sets_the_stock),
	KUNIT_CASE(size_counts_lent_keys),
	{}
};

static struct kunit_suite vcx_watermark_suite = {
	.name = "vcx_cache_watermarks",
	.init = vcx_fake_init,
	.exit = vcx_fake_exit,
	.test_cases = vcx_watermark_cases,
};

/* Keys go after a whole period of idleness, so at the second pass. */
static void stuck_ageing(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	int round;

	for (round = 0; round < 2; round++) {
		vcx_cycle(card, VCX_CLASS(4, .ats = true), 3);
		vcx_cache_age(&card->cache);
		KUNIT_EXPECT_EQ(test, card->live, 3);
		vcx_cache_age(&card->cache);
		KUNIT_EXPECT_EQ(test, card->live, 0);
		KUNIT_EXPECT_NULL(test, vcx_cache_first(&card->cache));
	}
}

static void busy_entry_keeps_what_it_needs(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	int pass;

	vcx_cycle(card, VCX_CLASS(4), 10);
	for (pass = 0; pass < 4; pass++) {
		vcx_cache_age(&card->cache);
		vcx_cycle(card, VCX_CLASS(4), 3);
	}
	KUNIT_EXPECT_EQ(test, card->live, 3);
	KUNIT_EXPECT_EQ(test, card->creates, 10);
}

static void lent_key_keeps_its_entry(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_loan *loan = vcx_borrow(card, VCX_CLASS(4), 1);

	vcx_cache_age(&card->cache);
	vcx_cache_age(&card->cache);
	KUNIT_ASSERT_PTR_EQ(test, vcx_cache_first(&card->cache), loan->entry);
	vcx_repay(loan);
}

static void persistent_entry_ages_to_its_high_mark(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *stocked = vcx_fake_add(card, VCX_CLASS(4), 3);
	struct vcx_cache_entry *bare = vcx_fake_add(card, VCX_CLASS(64), 0);

	vcx_cycle(card, VCX_CLASS(4), 20);
	vcx_cycle(card, VCX_CLASS(64), 20);
	vcx_fake_settle(card);
	vcx_cache_age(&card->cache);
	vcx_cache_age(&card->cache);

	KUNIT_ASSERT_PTR_EQ(test, vcx_fake_lookup(card, VCX_CLASS(64)), bare);
	KUNIT_EXPECT_EQ(test, stocked->idle, 6);
	KUNIT_EXPECT_EQ(test, card->live, 6);
}

static void ageing_schedules_its_next_pass(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;

	vcx_cycle(card, VCX_CLASS(4), 1);
	flush_delayed_work(&card->cache.age_work);
	flush_delayed_work(&card->cache.age_work);
	KUNIT_EXPECT_EQ(test, card->live, 0);
}

static struct kunit_case vcx_ageing_cases[] = {
	KUNIT_CASE(stuck_ageing),
	KUNIT_CASE(busy_entry_keeps_what_it_needs),
	KUNIT_CASE(lent_key_keeps_its_entry),
	KUNIT_CASE(persistent_entry_ages_to_its_high_mark),
	KUNIT_CASE(ageing_schedules_its_next_pass),
	{}
};

static struct kunit_suite vcx_ageing_suite = {
	.name = "vcx_cache_ageing",
	.init = vcx_fake_init,
	.exit = vcx_fake_exit,
	.test_cases = vcx_ageing_cases,
};

static unsigned long vcx_reclaimable(struct vcx_fake_card *card)
{
	struct shrink_control control = { .gfp_mask = GFP_KERNEL };

	return card->cache.shrinker->count_objects(card->cache.shrinker, &control);
}

static void vcx_reclaim(struct vcx_fake_card *card, unsigned long count)
{
	struct shrink_control control = { .gfp_mask = GFP_KERNEL, .nr_to_scan = count };

	card->cache.shrinker->scan_objects(card->cache.shrinker, &control);
}

static void reclaim_stops_at_the_low_mark(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *entry = vcx_fake_add(card, VCX_CLASS(4), 5);

	vcx_cycle(card, VCX_CLASS(64), 3);
	KUNIT_EXPECT_EQ(test, vcx_reclaimable(card), 8);

	vcx_reclaim(card, 100);
	vcx_fake_settle(card);
	KUNIT_EXPECT_EQ(test, entry->idle, 5);
	KUNIT_EXPECT_EQ(test, card->live, 5);
	KUNIT_EXPECT_EQ(test, card->creates, 13);
	KUNIT_EXPECT_EQ(test, vcx_reclaimable(card), 0);
}

static void reclaim_takes_large_tables_first(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *small = vcx_cycle(card, VCX_CLASS(4), 10);
	struct vcx_cache_entry *large = vcx_cycle(card, VCX_CLASS(1024), 3);

	vcx_reclaim(card, 4);
	vcx_fake_settle(card);
	KUNIT_EXPECT_EQ(test, large->idle, 0);
	KUNIT_EXPECT_EQ(test, small->idle, 9);
}

/* The cache allocates under its lock, so reclaim can start there. */
static void reclaim_never_waits_for_the_lock(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;

	vcx_cycle(card, VCX_CLASS(4), 2);
	scoped_guard(mutex, &card->cache.lock) {
		KUNIT_EXPECT_EQ(test, vcx_reclaimable(card), 0);
		vcx_reclaim(card, 2);
	}
	vcx_fake_settle(card);
	KUNIT_EXPECT_EQ(test, card->live, 0);
}

static struct kunit_case vcx_shrinker_cases[] = {
	KUNIT_CASE(reclaim_stops_at_the_low_mark),
	KUNIT_CASE(reclaim_takes_large_tables_first),
	KUNIT_CASE(reclaim_never_waits_for_the_lock),
	{}
};

static struct kunit_suite vcx_shrinker_suite = {
	.name = "vcx_cache_shrinker",
	.init = vcx_fake_init,
	.exit = vcx_fake_exit,
	.test_cases = vcx_shrinker_cases,
};

kunit_test_suites(&vcx_watermark_suite, &vcx_ageing_suite, &vcx_shrinker_suite);
