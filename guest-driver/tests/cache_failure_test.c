// SPDX-License-Identifier: GPL-2.0
/* The cache on a card that refuses commands, or is slow to answer. */
#include "fake_card.h"

static int vcx_try_to_borrow(struct vcx_fake_card *card, const struct vcx_mkey_class *want)
{
	struct vcx_cache_entry *entry;
	u32 mkey;

	entry = vcx_cache_get(&card->cache, want, &mkey);
	if (!IS_ERR(entry))
		vcx_cache_put(entry, mkey);
	return PTR_ERR_OR_ZERO(entry);
}

static void partial_fill(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	const u32 batch = VCX_CACHE_ORDERS;
	u32 nth;

	for (nth = 1; nth <= batch; nth++) {
		struct vcx_cache_entry *entry;

		card->failing_create = card->creates + nth;
		entry = vcx_fake_add(card, VCX_CLASS(4 << nth), batch / 2);
		vcx_fake_end_pause(card);

		KUNIT_EXPECT_EQ(test, entry->failures, 1);
		KUNIT_EXPECT_EQ(test, entry->idle, batch);
		KUNIT_EXPECT_EQ(test, card->live, nth * batch);
	}
	KUNIT_EXPECT_EQ(test, card->destroys, 0);
}

static void filling_resumes_by_itself(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;

	card->capacity = 3;
	KUNIT_EXPECT_EQ(test, vcx_fake_add(card, VCX_CLASS(4), 10)->idle, 3);
	WRITE_ONCE(card->capacity, U32_MAX);
	VCX_AWAIT(card, READ_ONCE(card->live) == 20);
}

static void order_that_cannot_be_sent(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;

	card->order_error = -ENOMEM;
	KUNIT_EXPECT_GE(test, vcx_fake_add(card, VCX_CLASS(4), 10)->failures, 1);
	KUNIT_EXPECT_EQ(test, card->creates, 0);
	WRITE_ONCE(card->order_error, 0);
	VCX_AWAIT(card, READ_ONCE(card->live) == 20);
}

static void pauses_grow_and_start_over(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	unsigned long pause;
	int round;

	card->capacity = 0;
	vcx_fake_add(card, VCX_CLASS(4), 10);
	KUNIT_EXPECT_GE(test, card->cache.back_off_jiffies, HZ / 4);

	/* The timer may end a pause too, so one step can be several doublings. */
	for (round = 0; round < 6; round++) {
		pause = card->cache.back_off_jiffies;
		vcx_fake_end_pause(card);
		KUNIT_EXPECT_GE(test, card->cache.back_off_jiffies, min(2 * pause, 4UL * HZ));
	}
	KUNIT_EXPECT_EQ(test, card->cache.back_off_jiffies, 4 * HZ);

	WRITE_ONCE(card->capacity, U32_MAX);
	vcx_fake_end_pause(card);
	KUNIT_EXPECT_EQ(test, card->cache.back_off_jiffies, 0);
}

static void no_retry_without_idle_keys(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;

	card->capacity = 0;
	KUNIT_EXPECT_EQ(test, vcx_try_to_borrow(card, VCX_CLASS(4)), -EAGAIN);
	KUNIT_EXPECT_EQ(test, card->creates, 1);
	KUNIT_EXPECT_EQ(test, vcx_cache_first(&card->cache)->failures, 1);

	vcx_cache_age(&card->cache);
	KUNIT_EXPECT_NULL(test, vcx_cache_first(&card->cache));
}

static void keys_exhausted(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;

	vcx_cycle(card, VCX_CLASS(4), 30);
	card->capacity = 30;
	KUNIT_EXPECT_EQ(test, vcx_try_to_borrow(card, VCX_CLASS(64)), 0);
	KUNIT_EXPECT_EQ(test, card->creates, 32);
	KUNIT_EXPECT_EQ(test, card->destroys, VCX_CACHE_GIVE_BACK);

	card->capacity = 0;
	KUNIT_EXPECT_EQ(test, vcx_try_to_borrow(card, VCX_CLASS(1024)), -EAGAIN);
	KUNIT_EXPECT_EQ(test, card->creates, 34);
	KUNIT_EXPECT_EQ(test, card->destroys, 2 * VCX_CACHE_GIVE_BACK);
}

static void keys_given_back_are_replaced_later(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *entry = vcx_fake_add(card, VCX_CLASS(4), 3);

	KUNIT_EXPECT_EQ(test, vcx_cache_give_back(&card->cache), 6);
	VCX_AWAIT(card, READ_ONCE(card->live) == 6);
	vcx_fake_settle(card);
	KUNIT_EXPECT_EQ(test, entry->idle, 6);
}

static void ageing_without_memory(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *entry = vcx_cycle(card, VCX_CLASS(4), 5);

	card->destroy_error = -ENOMEM;
	vcx_cache_age(&card->cache);
	vcx_cache_age(&card->cache);
	KUNIT_EXPECT_EQ(test, vcx_cache_give_back(&card->cache), 0);
	KUNIT_EXPECT_EQ(test, card->destroys, 2);
	KUNIT_ASSERT_PTR_EQ(test, vcx_cache_first(&card->cache), entry);
	KUNIT_EXPECT_EQ(test, entry->idle, 5);

	card->destroy_error = 0;
	vcx_cache_age(&card->cache);
	vcx_cache_age(&card->cache);
	KUNIT_EXPECT_EQ(test, card->live, 0);
}

static void forgotten_key_is_not_lent_again(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_loan *loan = vcx_borrow(card, VCX_CLASS(4), 1);

	card->cache.ops->destroy(&card->cache, loan->keys[0]);
	vcx_cache_forget(loan->entry);
	KUNIT_EXPECT_EQ(test, loan->entry->in_use, 0);
	KUNIT_EXPECT_EQ(test, vcx_cycle(card, VCX_CLASS(4), 1)->misses, 2);
}

static void failed_resize_is_finished_in_the_background(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *entry = vcx_fake_add(card, VCX_CLASS(4), 0);

	card->failing_create = 3;
	KUNIT_EXPECT_EQ(test, vcx_cache_set_limit(entry, 5), -EAGAIN);
	vcx_fake_end_pause(card);
	KUNIT_EXPECT_EQ(test, entry->idle, 10);
}

struct vcx_late_answer {
	struct work_struct work;
	struct vcx_fake_card *card;
};

static void vcx_answer_once_stopping(struct work_struct *work)
{
	struct vcx_fake_card *card = container_of(work, struct vcx_late_answer, work)->card;

	while (!READ_ONCE(card->cache.stopping))
		schedule_timeout_uninterruptible(1);
	KUNIT_EXPECT_FALSE(card->test, READ_ONCE(card->stopped));
	vcx_fake_lift_stall(card);
}

static void late_reply(struct kunit *test)
{
	struct vcx_late_answer answer = { .card = test->priv };
	struct vcx_fake_card *card = test->priv;

	card->stalled = true;
	vcx_fake_add(card, VCX_CLASS(4), 100);
	VCX_AWAIT(card, atomic_read(&card->waiting) == VCX_CACHE_ORDERS);

	INIT_WORK_ONSTACK(&answer.work, vcx_answer_once_stopping);
	queue_work(system_long_wq, &answer.work);
	vcx_fake_stop(card);
	KUNIT_EXPECT_EQ(test, card->creates, VCX_CACHE_ORDERS);
	KUNIT_EXPECT_EQ(test, card->destroys, VCX_CACHE_ORDERS);
	flush_work(&answer.work);
	destroy_work_on_stack(&answer.work);
}

static void teardown_leaves_no_timer(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;

	card->capacity = 1;
	vcx_fake_add(card, VCX_CLASS(4), 10);
	vcx_fake_stop(card);
	KUNIT_EXPECT_FALSE(test, delayed_work_pending(&card->cache.resume_work));
	KUNIT_EXPECT_FALSE(test, delayed_work_pending(&card->cache.age_work));
}

static struct kunit_case vcx_failure_cases[] = {
	KUNIT_CASE(partial_fill),
	KUNIT_CASE(filling_resumes_by_itself),
	KUNIT_CASE(order_that_cannot_be_sent),
	KUNIT_CASE(pauses_grow_and_start_over),
	KUNIT_CASE(no_retry_without_idle_keys),
	KUNIT_CASE(keys_exhausted),
	KUNIT_CASE(keys_given_back_are_replaced_later),
	KUNIT_CASE(ageing_without_memory),
	KUNIT_CASE(forgotten_key_is_not_lent_again),
	KUNIT_CASE(failed_resize_is_finished_in_the_background),
	KUNIT_CASE(late_reply),
	KUNIT_CASE(teardown_leaves_no_timer),
	{}
};

static struct kunit_suite vcx_failure_suite = {
	.name = "vcx_cache_failures",
	.init = vcx_fake_init,
	.exit = vcx_fake_exit,
	.test_cases = vcx_failure_cases,
};
kunit_test_suite(vcx_failure_suite);
