// SPDX-License-Identifier: GPL-2.0
/* Destroying the cache's idle keys: for age, or because the card or the host needs room. */
#include <kunit/visibility.h>

#include "compat.h"
#include "mkey_fill.h"
#include "mkey_trim.h"

#define VCX_CACHE_AGE_PERIOD	(60 * HZ)

static u32 vcx_entry_idle_above(const struct vcx_cache_entry *entry, u32 mark)
{
	return entry->idle - min(entry->idle, mark);
}

/*
 * Destroys up to @count idle keys, from the entries whose stock ties up the
 * most table space, and returns how many went. Drops the lock.
 */
static unsigned long vcx_cache_release(struct vcx_mkey_cache *cache,
				       unsigned long count, bool keep_limit)
{
	unsigned long released;

	for (released = 0; released < count && !cache->stopping; released++) {
		struct vcx_cache_entry *entry, *victim = NULL;
		u64 most = 0;

		for (entry = vcx_cache_first(cache); entry; entry = vcx_cache_next(entry)) {
			u64 spare = vcx_entry_idle_above(entry, keep_limit ? entry->limit : 0);

			if (spare * entry->class.ndescs > most) {
				most = spare * entry->class.ndescs;
				victim = entry;
			}
		}
		if (!victim)
			break;

		victim->filling = false;
		victim->shortfalls = 0;
		if (vcx_entry_shed(victim))
			break;
	}
	return released;
}

unsigned int vcx_cache_make_room(struct vcx_mkey_cache *cache)
{
	unsigned int released;

	/* Pause filling, so that it does not use up the room just made. */
	vcx_cache_back_off(cache);
	released = vcx_cache_release(cache, VCX_CACHE_GIVE_BACK, false);
	vcx_cache_back_off(cache);
	return released;
}

/**
 * vcx_cache_give_back - make room after a key could not be created
 * @cache: the cache
 *
 * Return: how many idle keys were destroyed. If any, try once more.
 */
unsigned int vcx_cache_give_back(struct vcx_mkey_cache *cache)
{
	guard(mutex)(&cache->lock);

	return vcx_cache_make_room(cache);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_give_back);

/**
 * vcx_cache_age - run one ageing pass
 * @cache: the cache
 *
 * The marks fall back to the limit. Above the high mark, as many keys go as
 * nobody has needed since the last pass. An entry that was made on demand goes
 * with its last key. The next pass follows a whole period later.
 */
void vcx_cache_age(struct vcx_mkey_cache *cache)
{
	struct vcx_cache_entry *entry, *next;

	guard(mutex)(&cache->lock);

	for (entry = vcx_cache_first(cache); entry; entry = next) {
		entry->shortfalls = 0;
		while (entry->untouched && !cache->stopping &&
		       entry->idle > vcx_entry_high_mark(entry)) {
			entry->untouched--;
			if (vcx_entry_shed(entry))
				break;
		}
		entry->untouched = entry->idle;

		next = vcx_cache_next(entry);
		if (!entry->persistent && !vcx_entry_keys(entry))
			vcx_entry_remove(entry);
	}

	if (!cache->stopping)
		mod_delayed_work(cache->wq, &cache->age_work, VCX_CACHE_AGE_PERIOD);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_age);

static void vcx_cache_age_work(struct work_struct *work)
{
	vcx_cache_age(container_of(work, struct vcx_mkey_cache, age_work.work));
}

/* Keys below the limit would only be created again, so they do not count. */
static unsigned long vcx_cache_shrink_count(struct shrinker *shrinker,
					    struct shrink_control *control)
{
	struct vcx_mkey_cache *cache = vcx_shrinker_data(shrinker);
	struct vcx_cache_entry *entry;
	unsigned long count = 0;

	/* The lock's holder may be the task whose allocation started this reclaim. */
	if (!mutex_trylock(&cache->lock))
		return 0;
	for (entry = vcx_cache_first(cache); entry; entry = vcx_cache_next(entry))
		count += vcx_entry_idle_above(entry, entry->limit);
	mutex_unlock(&cache->lock);
	return count;
}

/* A command allocates memory, so reclaim must not wait for one. */
static unsigned long vcx_cache_shrink_scan(struct shrinker *shrinker,
					   struct shrink_control *control)
{
	struct vcx_mkey_cache *cache = vcx_shrinker_data(shrinker);

	atomic_long_add(control->nr_to_scan, &cache->reclaim_debt);
	queue_work(cache->wq, &cache->reclaim_work);
	return 0;
}

static void vcx_cache_reclaim_work(struct work_struct *work)
{
	struct vcx_mkey_cache *cache =
		container_of(work, struct vcx_mkey_cache, reclaim_work);

	guard(mutex)(&cache->lock);

	vcx_cache_release(cache, atomic_long_xchg(&cache->reclaim_debt, 0), true);
}

int vcx_trim_init(struct vcx_mkey_cache *cache, const char *name)
{
	INIT_DEFERRABLE_WORK(&cache->age_work, vcx_cache_age_work);
	INIT_WORK(&cache->reclaim_work, vcx_cache_reclaim_work);
	cache->shrinker = vcx_shrinker_create(vcx_cache_shrink_count, vcx_cache_shrink_scan,
					      cache, name);
	if (!cache->shrinker)
		return -ENOMEM;

	queue_delayed_work(cache->wq, &cache->age_work, VCX_CACHE_AGE_PERIOD);
	return 0;
}

void vcx_trim_cleanup(struct vcx_mkey_cache *cache)
{
	vcx_shrinker_destroy(cache->shrinker);
	cancel_delayed_work_sync(&cache->age_work);
}
