// SPDX-License-Identifier: GPL-2.0
/*
 * Filling the mkey cache in the background.
 *
 * One work item sends asynchronous CREATE_MKEY commands, called orders, and never
 * waits for the card. The interrupt handler queues each result. The work item collects
 * the results under the cache's lock, and so does a caller who finds an entry empty.
 */
#include <kunit/visibility.h>

#include "compat.h"
#include "mkey_fill.h"
#include "trace.h"

#define VCX_CACHE_MIN_BACK_OFF	(HZ / 4)
#define VCX_CACHE_MAX_BACK_OFF	(4 * HZ)

/* Pauses filling. The pause doubles each time, until a key is created again. */
void vcx_cache_back_off(struct vcx_mkey_cache *cache)
{
	if (cache->stopping || cache->backing_off)
		return;

	cache->backing_off = true;
	cache->back_off_jiffies = clamp_val(2 * cache->back_off_jiffies,
					    VCX_CACHE_MIN_BACK_OFF,
					    VCX_CACHE_MAX_BACK_OFF);
	trace_vcx_cache_back_off(jiffies_to_msecs(cache->back_off_jiffies));
	queue_delayed_work(cache->wq, &cache->resume_work, cache->back_off_jiffies);
}

/*
 * Reports the result of an order, from any context. Once the result has been
 * collected, this call no longer touches the cache.
 */
void vcx_cache_deliver(struct vcx_cache_entry *entry, u32 mkey, int err)
{
	struct vcx_cache_delivery delivery = { entry, mkey, err };
	struct vcx_mkey_cache *cache = entry->cache;
	unsigned long flags;

	spin_lock_irqsave(&cache->delivery_lock, flags);
	kfifo_put(&cache->deliveries, delivery);
	wake_up(&cache->arrivals);
	queue_work(cache->wq, &cache->fill_work);
	spin_unlock_irqrestore(&cache->delivery_lock, flags);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_deliver);

void vcx_cache_collect(struct vcx_mkey_cache *cache)
{
	struct vcx_cache_delivery delivery;

	lockdep_assert_held(&cache->lock);

	while (kfifo_out_spinlocked(&cache->deliveries, &delivery, 1, &cache->delivery_lock)) {
		struct vcx_cache_entry *entry = delivery.entry;

		trace_vcx_cache_create(&entry->class, delivery.mkey, delivery.err);
		cache->orders--;
		if (delivery.err) {
			entry->failures++;
			vcx_cache_back_off(cache);
		} else if (!cache->backing_off) {
			cache->back_off_jiffies = 0;
		}
		vcx_entry_receive(entry, delivery.mkey, delivery.err);
	}
}

/* Counts the idle and arriving keys that no caller is waiting for. */
static u32 vcx_entry_prospects(const struct vcx_cache_entry *entry)
{
	return entry->idle + entry->arriving - entry->waiting;
}

static bool vcx_entry_wants_key(const struct vcx_cache_entry *entry)
{
	return entry->filling && vcx_entry_prospects(entry) < vcx_entry_high_mark(entry);
}

static bool vcx_cache_may_order(const struct vcx_mkey_cache *cache)
{
	return !cache->stopping && !cache->backing_off && cache->orders < VCX_CACHE_ORDERS;
}

void vcx_entry_check_stock(struct vcx_cache_entry *entry)
{
	struct vcx_mkey_cache *cache = entry->cache;

	if (entry->idle < vcx_entry_low_mark(entry))
		entry->filling = true;
	if (vcx_entry_wants_key(entry) && vcx_cache_may_order(cache))
		queue_work(cache->wq, &cache->fill_work);
}

/*
 * A key that is on its way comes sooner than one whose command starts now.
 * Returns false if none is left for this caller. Drops the lock.
 */
bool vcx_entry_await_key(struct vcx_cache_entry *entry, u32 *mkey)
{
	struct vcx_cache_waiter waiter = { .status = -EINPROGRESS };
	struct vcx_mkey_cache *cache = entry->cache;

	if (entry->waiting == entry->arriving)
		return false;

	list_add_tail(&waiter.link, &entry->waiters);
	entry->waiting++;
	/* A failed order would otherwise leave nothing to keep the entry in the tree. */
	entry->in_use++;
	while (waiter.status == -EINPROGRESS) {
		mutex_unlock(&cache->lock);
		wait_event(cache->arrivals, READ_ONCE(waiter.status) != -EINPROGRESS ||
			   !kfifo_is_empty(&cache->deliveries));
		mutex_lock(&cache->lock);
		vcx_cache_collect(cache);
	}

	if (waiter.status)
		entry->in_use--;
	*mkey = waiter.mkey;
	return !waiter.status;
}

/* The emptiest entry goes first, so that every size has some stock soon. */
static struct vcx_cache_entry *vcx_cache_neediest(struct vcx_mkey_cache *cache)
{
	struct vcx_cache_entry *entry, *best = NULL;

	for (entry = vcx_cache_first(cache); entry; entry = vcx_cache_next(entry))
		if (vcx_entry_wants_key(entry) &&
		    (!best || vcx_entry_prospects(entry) < vcx_entry_prospects(best)))
			best = entry;
	return best;
}

/* Drops the lock. */
static void vcx_entry_order(struct vcx_cache_entry *entry)
{
	struct vcx_mkey_cache *cache = entry->cache;
	int err;

	if (vcx_entry_reserve_slot(entry)) {
		vcx_cache_back_off(cache);
		return;
	}

	entry->arriving++;
	cache->orders++;
	mutex_unlock(&cache->lock);
	err = cache->ops->order(entry);
	if (err)
		vcx_cache_deliver(entry, 0, err);
	mutex_lock(&cache->lock);
}

static void vcx_cache_fill_work(struct work_struct *work)
{
	struct vcx_mkey_cache *cache = container_of(work, struct vcx_mkey_cache, fill_work);
	struct vcx_cache_entry *entry;

	guard(mutex)(&cache->lock);

	vcx_cache_collect(cache);
	while (vcx_cache_may_order(cache) && (entry = vcx_cache_neediest(cache))) {
		vcx_entry_order(entry);
		vcx_cache_collect(cache);
	}
}

static void vcx_cache_resume_work(struct work_struct *work)
{
	struct vcx_mkey_cache *cache =
		container_of(work, struct vcx_mkey_cache, resume_work.work);
	struct vcx_cache_entry *entry;

	guard(mutex)(&cache->lock);

	cache->backing_off = false;
	for (entry = vcx_cache_first(cache); entry; entry = vcx_cache_next(entry))
		vcx_entry_check_stock(entry);
}

void vcx_fill_init(struct vcx_mkey_cache *cache)
{
	init_waitqueue_head(&cache->arrivals);
	spin_lock_init(&cache->delivery_lock);
	INIT_KFIFO(cache->deliveries);
	INIT_WORK(&cache->fill_work, vcx_cache_fill_work);
	INIT_DELAYED_WORK(&cache->resume_work, vcx_cache_resume_work);
}

/* The cache is stopping. Waits for the keys that are on order. */
void vcx_fill_cleanup(struct vcx_mkey_cache *cache)
{
	cancel_delayed_work_sync(&cache->resume_work);
	wait_event(cache->arrivals, !READ_ONCE(cache->orders));
}
