// SPDX-License-Identifier: GPL-2.0
/* The cache in a burst: marks that follow demand, and callers who wait for keys on order. */
#include <linux/iopoll.h>

#include "fake_card.h"

#define VCX_PATIENCE_US		(60 * USEC_PER_SEC)

/* Also waits for what the cache makes ahead. */
static struct vcx_loan *vcx_burst(struct vcx_fake_card *card, const struct vcx_mkey_class *want,
				  u32 count)
{
	struct vcx_loan *loan = vcx_borrow(card, want, count);

	vcx_fake_settle(card);
	return loan;
}

static void few_requests_make_nothing_ahead(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;

	card->cache.follows_demand = true;
	vcx_repay(vcx_burst(card, VCX_CLASS(4), 7));
	vcx_repay(vcx_burst(card, VCX_CLASS(8), 1));
	KUNIT_EXPECT_EQ(test, card->creates, 8);
}

static void lead_is_a_share_of_the_demand(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_loan *loan;

	card->cache.follows_demand = true;
	loan = vcx_burst(card, VCX_CLASS(4), 100);
	KUNIT_EXPECT_GT(test, loan->entry->idle, 0);
	KUNIT_EXPECT_LE(test, loan->entry->idle, 100 / 4);
	vcx_repay(loan);
}

static void lead_is_bounded_and_ages_away(struct kunit *test)
{
	static const struct {
		u32 ndescs;
		u32 low_mark;
	} bounds[] = { { 4, 128 }, { SZ_4K, 16 }, { SZ_128K, 0 } };
	struct vcx_fake_card *card = test->priv;
	int i, request;

	card->cache.follows_demand = true;
	for (i = 0; i < ARRAY_SIZE(bounds); i++) {
		struct vcx_cache_entry *entry = vcx_fake_add(card, VCX_CLASS(bounds[i].ndescs), 0);

		guard(mutex)(&card->cache.lock);

		for (request = 0; request < 50000; request++)
			vcx_entry_note_request(entry);
		KUNIT_EXPECT_EQ(test, vcx_entry_low_mark(entry), bounds[i].low_mark);
	}

	vcx_repay(vcx_burst(card, VCX_CLASS(SZ_4K), 1));
	KUNIT_EXPECT_GE(test, card->live, 2 * 16);
	vcx_cache_age(&card->cache);
	vcx_cache_age(&card->cache);
	KUNIT_EXPECT_EQ(test, card->live, 0);
}

static void steady_use_is_no_demand(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	int round;

	card->cache.follows_demand = true;
	for (round = 0; round < 100; round++)
		vcx_cycle(card, VCX_CLASS(4), 3);
	vcx_fake_settle(card);
	KUNIT_EXPECT_EQ(test, card->creates, 3);
}

static void written_limit_holds(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *entry;

	card->cache.follows_demand = true;
	entry = vcx_fake_add(card, VCX_CLASS(4), 0);
	vcx_repay(vcx_burst(card, VCX_CLASS(4), 40));
	KUNIT_EXPECT_EQ(test, vcx_cache_set_limit(entry, 0), 0);
	KUNIT_EXPECT_EQ(test, card->live, 0);
	vcx_repay(vcx_burst(card, VCX_CLASS(4), 40));
	KUNIT_EXPECT_EQ(test, card->live, 40);
}

struct vcx_caller {
	struct work_struct work;
	struct vcx_fake_card *card;
	struct vcx_cache_entry *entry;
	u32 mkey;
};

static void vcx_call(struct work_struct *work)
{
	struct vcx_caller *caller = container_of(work, struct vcx_caller, work);

	caller->entry = vcx_cache_get(&caller->card->cache, VCX_CLASS(4), &caller->mkey);
}

/* Returns once the caller has found @entry empty. */
static struct vcx_caller *vcx_start_caller(struct vcx_fake_card *card,
					   struct vcx_cache_entry *entry)
{
	struct vcx_caller *caller = kunit_kzalloc(card->test, sizeof(*caller), GFP_KERNEL);
	u32 before = entry->in_use, now;

	KUNIT_ASSERT_NOT_NULL(card->test, caller);
	caller->card = card;
	INIT_WORK(&caller->work, vcx_call);
	queue_work(card->cache.wq, &caller->work);
	KUNIT_EXPECT_EQ(card->test, read_poll_timeout(READ_ONCE, now, now > before, USEC_PER_MSEC,
						      VCX_PATIENCE_US, false, entry->in_use), 0);
	return caller;
}

/* Returns the caller's key, which is back in stock. */
static u32 vcx_end_caller(struct vcx_caller *caller)
{
	flush_work(&caller->work);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(caller->card->test, caller->entry);
	vcx_cache_put(caller->entry, caller->mkey);
	return caller->mkey;
}

/* An empty entry, whose CREATE_MKEY commands the card leaves unanswered. */
static struct vcx_cache_entry *vcx_add_stalled(struct vcx_fake_card *card)
{
	struct vcx_cache_entry *entry;

	card->stalled = true;
	entry = vcx_fake_add(card, VCX_CLASS(4), VCX_CACHE_ORDERS);
	VCX_AWAIT(card, atomic_read(&card->waiting) == VCX_CACHE_ORDERS);
	return entry;
}

static void miss_waits_for_a_key_on_order(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *entry = vcx_add_stalled(card);
	struct vcx_caller *caller = vcx_start_caller(card, entry);

	scoped_guard(mutex, &card->cache.lock)
		KUNIT_EXPECT_EQ(test, entry->waiting, 1);
	vcx_fake_lift_stall(card);
	vcx_end_caller(caller);
	KUNIT_EXPECT_EQ(test, entry->misses, 1);
}

static void returned_key_goes_to_the_first_who_waits(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *entry = vcx_fake_add(card, VCX_CLASS(4), 0);
	struct vcx_loan *loan = vcx_borrow(card, VCX_CLASS(4), 1);
	struct vcx_caller *first, *second;

	card->stalled = true;
	entry->limit = VCX_CACHE_ORDERS;
	queue_delayed_work(card->cache.wq, &card->cache.resume_work, 0);
	VCX_AWAIT(card, atomic_read(&card->waiting) == VCX_CACHE_ORDERS);

	first = vcx_start_caller(card, entry);
	second = vcx_start_caller(card, entry);
	vcx_repay(loan);
	KUNIT_EXPECT_EQ(test, vcx_end_caller(first), loan->keys[0] + 1);
	KUNIT_EXPECT_EQ(test, vcx_end_caller(second), loan->keys[0] + 2);
}

static void waiter_tries_for_itself_when_orders_fail(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *entry = vcx_add_stalled(card);
	struct vcx_caller *caller = vcx_start_caller(card, entry);

	card->capacity = 0;
	vcx_fake_lift_stall(card);
	flush_work(&caller->work);
	KUNIT_EXPECT_PTR_EQ(test, caller->entry, ERR_PTR(-EAGAIN));
	KUNIT_EXPECT_GT(test, card->creates, VCX_CACHE_ORDERS);
}

static struct kunit_case vcx_burst_cases[] = {
	KUNIT_CASE(few_requests_make_nothing_ahead),
	KUNIT_CASE(lead_is_a_share_of_the_demand),
	KUNIT_CASE(lead_is_bounded_and_ages_away),
	KUNIT_CASE(steady_use_is_no_demand),
	KUNIT_CASE(written_limit_holds),
	KUNIT_CASE(miss_waits_for_a_key_on_order),
	KUNIT_CASE(returned_key_goes_to_the_first_who_waits),
	KUNIT_CASE(waiter_tries_for_itself_when_orders_fail),
	{}
};

static struct kunit_suite vcx_burst_suite = {
	.name = "vcx_cache_bursts",
	.init = vcx_fake_init,
	.exit = vcx_fake_exit,
	.test_cases = vcx_burst_cases,
};
kunit_test_suite(vcx_burst_suite);
