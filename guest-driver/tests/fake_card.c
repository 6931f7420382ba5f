// SPDX-License-Identifier: GPL-2.0
/* A fake card for the cache's tests, which only records the keys that exist. */
#include "fake_card.h"

static int vcx_fake_make_key(struct vcx_fake_card *card, const struct vcx_mkey_class *class,
			     u32 *mkey)
{
	struct vcx_mkey_class *copy;

	guard(mutex)(&card->lock);

	if (++card->creates == card->failing_create || card->live >= card->capacity)
		return -EAGAIN;

	copy = kmemdup(class, sizeof(*class), GFP_KERNEL);
	if (!copy || xa_insert(&card->keys, card->creates, copy, GFP_KERNEL)) {
		kfree(copy);
		return -ENOMEM;
	}
	card->live++;
	*mkey = mlx5_idx_to_mkey(card->creates);
	return 0;
}

static int vcx_fake_create(struct vcx_mkey_cache *cache, const struct vcx_mkey_class *class,
			   u32 *mkey)
{
	struct vcx_fake_card *card = container_of(cache, struct vcx_fake_card, cache);
	int err;

	lockdep_assert_not_held(&cache->lock);

	atomic_inc(&card->waiting);
	wake_up_all(&card->changed);
	wait_event(card->changed, !READ_ONCE(card->stalled));
	err = vcx_fake_make_key(card, class, mkey);
	atomic_dec(&card->waiting);
	wake_up_all(&card->changed);
	return err;
}

struct vcx_fake_order {
	struct work_struct work;
	struct vcx_cache_entry *entry;
};

static void vcx_fake_answer(struct work_struct *work)
{
	struct vcx_fake_order *order = container_of(work, struct vcx_fake_order, work);
	struct vcx_cache_entry *entry = order->entry;
	u32 mkey = 0;
	int err = vcx_fake_create(entry->cache, &entry->class, &mkey);

	kfree(order);
	vcx_cache_deliver(entry, mkey, err);
}

static int vcx_fake_order(struct vcx_cache_entry *entry)
{
	struct vcx_fake_card *card = container_of(entry->cache, struct vcx_fake_card, cache);
	struct vcx_fake_order *order;

	if (READ_ONCE(card->order_error))
		return card->order_error;

	order = kmalloc(sizeof(*order), GFP_KERNEL);
	if (!order)
		return -ENOMEM;

	order->entry = entry;
	INIT_WORK(&order->work, vcx_fake_answer);
	queue_work(card->cache.wq, &order->work);
	return 0;
}

static int vcx_fake_destroy(struct vcx_mkey_cache *cache, u32 mkey)
{
	struct vcx_fake_card *card = container_of(cache, struct vcx_fake_card, cache);
	struct vcx_mkey_class *class;

	lockdep_assert_not_held(&cache->lock);

	guard(mutex)(&card->lock);

	card->destroys++;
	if (card->destroy_error)
		return card->destroy_error;

	class = xa_erase(&card->keys, mlx5_mkey_to_idx(mkey));
	if (!class) {
		KUNIT_FAIL(card->test, "destroying %#x, which does not exist", mkey);
		return -EINVAL;
	}
	kfree(class);
	card->live--;
	return 0;
}

static const struct vcx_mkey_cache_ops vcx_fake_ops = {
	.create = vcx_fake_create,
	.order = vcx_fake_order,
	.destroy = vcx_fake_destroy,
};

int vcx_fake_init(struct kunit *test)
{
	struct vcx_fake_card *card = kunit_kzalloc(test, sizeof(*card), GFP_KERNEL);
	int err;

	if (!card)
		return -ENOMEM;

	card->test = test;
	card->capacity = U32_MAX;
	init_waitqueue_head(&card->changed);
	mutex_init(&card->lock);
	xa_init(&card->keys);
	err = vcx_cache_init(&card->cache, &vcx_fake_ops, "kunit");
	if (err)
		return err;

	test->priv = card;
	return 0;
}

void vcx_fake_stop(struct vcx_fake_card *card)
{
	if (!card->stopped)
		vcx_cache_cleanup(&card->cache);
	WRITE_ONCE(card->stopped, true);
}

void vcx_fake_exit(struct kunit *test)
{
	struct vcx_fake_card *card = test->priv;
	struct vcx_cache_entry *entry;
	struct vcx_mkey_class *class;
	unsigned long index;

	if (!card)
		return;

	card->destroy_error = 0;
	vcx_fake_lift_stall(card);
	for (entry = vcx_cache_first(&card->cache); entry; entry = vcx_cache_next(entry))
		KUNIT_EXPECT_EQ(test, entry->in_use, 0);

	vcx_fake_stop(card);
	KUNIT_EXPECT_EQ(test, card->live, 0);
	xa_for_each(&card->keys, index, class)
		kfree(class);
	xa_destroy(&card->keys);
}

void vcx_fake_lift_stall(struct vcx_fake_card *card)
{
	WRITE_ONCE(card->stalled, false);
	wake_up_all(&card->changed);
}

static bool vcx_fake_is_busy(struct vcx_fake_card *card)
{
	guard(mutex)(&card->cache.lock);

	return card->cache.orders || work_busy(&card->cache.fill_work);
}

/* Waits for the background work that has been queued and all that follows, but not for timers. */
void vcx_fake_settle(struct vcx_fake_card *card)
{
	do
		flush_workqueue(card->cache.wq);
	while (vcx_fake_is_busy(card));
}

/* Cuts a back-off short, and lets filling do what it can. */
void vcx_fake_end_pause(struct vcx_fake_card *card)
{
	flush_delayed_work(&card->cache.resume_work);
	vcx_fake_settle(card);
}

const struct vcx_mkey_class *vcx_fake_class_of(struct vcx_fake_card *card, u32 mkey)
{
	return xa_load(&card->keys, mlx5_mkey_to_idx(mkey));
}

struct vcx_cache_entry *vcx_fake_lookup(struct vcx_fake_card *card,
					const struct vcx_mkey_class *want)
{
	guard(mutex)(&card->cache.lock);

	return vcx_cache_lookup(&card->cache, want);
}

/* Adds a persistent entry and, unless the card is stalled, lets it fill. */
struct vcx_cache_entry *vcx_fake_add(struct vcx_fake_card *card,
				     const struct vcx_mkey_class *class, u32 limit)
{
	KUNIT_ASSERT_EQ(card->test, vcx_cache_add_persistent(&card->cache, class, limit), 0);
	if (!card->stalled)
		vcx_fake_settle(card);
	return vcx_fake_lookup(card, class);
}

struct vcx_loan *vcx_borrow(struct vcx_fake_card *card, const struct vcx_mkey_class *want,
			    u32 count)
{
	struct vcx_loan *loan;

	loan = kunit_kzalloc(card->test, struct_size(loan, keys, count), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(card->test, loan);
	for (; loan->count < count; loan->count++) {
		loan->entry = vcx_cache_get(&card->cache, want, &loan->keys[loan->count]);
		KUNIT_ASSERT_NOT_ERR_OR_NULL(card->test, loan->entry);
	}
	return loan;
}

struct vcx_cache_entry *vcx_repay(struct vcx_loan *loan)
{
	while (loan->count)
		vcx_cache_put(loan->entry, loan->keys[--loan->count]);
	return loan->entry;
}
