// SPDX-License-Identifier: GPL-2.0
/*
 * The mkey cache.
 *
 * Creating a key takes a firmware command, while enabling one that exists
 * takes only a work request. So disabled keys are kept in stock, sorted by
 * the attributes that such a request cannot change.
 *
 * The lock is dropped around every command. Meanwhile the key concerned is
 * counted as in use, arriving or leaving, which keeps its entry in the tree.
 */
#include <kunit/visibility.h>
#include <linux/slab.h>
#include <rdma/ib_verbs.h>

#include "compat.h"
#include "mkey_cache.h"
#include "trace.h"

static int vcx_cmp_u32(u32 a, u32 b)
{
	return (a > b) - (a < b);
}

static int vcx_cmp_attributes(const struct vcx_mkey_class *a,
			      const struct vcx_mkey_class *b)
{
	return vcx_cmp_u32(a->ats, b->ats) ?:
	       vcx_cmp_u32(a->access_mode, b->access_mode) ?:
	       vcx_cmp_u32(a->fixed_access, b->fixed_access);
}

int vcx_mkey_class_cmp(const struct vcx_mkey_class *a,
		       const struct vcx_mkey_class *b)
{
	return vcx_cmp_attributes(a, b) ?: vcx_cmp_u32(a->ndescs, b->ndescs);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_mkey_class_cmp);

/* Finds the smallest entry that serves @want and wastes no more than half. */
struct vcx_cache_entry *vcx_cache_lookup(struct vcx_mkey_cache *cache,
					 const struct vcx_mkey_class *want)
{
	u64 largest = max_t(u64, 2ULL * want->ndescs, VCX_CACHE_MIN_DESCS);
	struct rb_node *node = cache->entries.rb_node;
	struct vcx_cache_entry *best = NULL;

	lockdep_assert_held(&cache->lock);

	while (node) {
		struct vcx_cache_entry *entry = vcx_cache_entry_of(node);

		if (vcx_mkey_class_cmp(&entry->class, want) < 0) {
			node = node->rb_right;
		} else {
			best = entry;
			node = node->rb_left;
		}
	}

	if (!best || vcx_cmp_attributes(&best->class, want) ||
	    best->class.ndescs > largest)
		return NULL;
	return best;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_lookup);

static int vcx_entry_cmp(struct rb_node *a, const struct rb_node *b)
{
	return vcx_mkey_class_cmp(&rb_entry(a, struct vcx_cache_entry, node)->class,
				  &rb_entry(b, struct vcx_cache_entry, node)->class);
}

static struct vcx_cache_entry *vcx_entry_add(struct vcx_mkey_cache *cache,
					     const struct vcx_mkey_class *class)
{
	struct vcx_cache_entry *entry = kzalloc(sizeof(*entry), GFP_KERNEL);

	if (!entry)
		return ERR_PTR(-ENOMEM);

	entry->cache = cache;
	entry->class = *class;
	entry->follows_demand = cache->follows_demand;
	INIT_LIST_HEAD(&entry->waiters);
	if (rb_find_add(&entry->node, &cache->entries, vcx_entry_cmp)) {
		kfree(entry);
		return ERR_PTR(-EEXIST);
	}
	return entry;
}

/* Changes the low byte, so the rkey of the key's last MR is invalid for the next. */
static u32 vcx_entry_lend(struct vcx_cache_entry *entry)
{
	entry->in_use++;
	return ib_inc_rkey(vcx_entry_pop(entry));
}

/* For a caller who has found no stock. Drops the lock. */
static int vcx_entry_procure(struct vcx_cache_entry *entry, u32 *mkey)
{
	int err;

	if (vcx_entry_await_key(entry, mkey)) {
		*mkey = ib_inc_rkey(*mkey);
		return 0;
	}
	if (entry->idle) {
		*mkey = vcx_entry_lend(entry);
		return 0;
	}

	err = vcx_entry_reserve_slot(entry);
	if (err)
		return err;

	entry->in_use++;
	err = vcx_entry_create(entry, mkey);
	if (err && vcx_cache_make_room(entry->cache))
		err = vcx_entry_create(entry, mkey);
	if (err)
		entry->in_use--;
	return err;
}

/**
 * vcx_cache_get - borrow a disabled key
 * @cache: the cache
 * @want: the attributes, and the least capacity
 * @mkey: returns the key, with the new low byte that enabling it must set
 *
 * Return: the entry for vcx_cache_put() or vcx_cache_forget(), or an ERR_PTR.
 */
struct vcx_cache_entry *vcx_cache_get(struct vcx_mkey_cache *cache,
				      const struct vcx_mkey_class *want, u32 *mkey)
{
	struct vcx_cache_entry *entry;
	int err;

	if (want->ndescs > VCX_CACHE_MAX_DESCS)
		return ERR_PTR(-EINVAL);

	guard(mutex)(&cache->lock);

	entry = vcx_cache_lookup(cache, want);
	if (!entry) {
		struct vcx_mkey_class class = *want;

		class.ndescs = roundup_pow_of_two(max(want->ndescs, VCX_CACHE_MIN_DESCS));
		entry = vcx_entry_add(cache, &class);
		if (IS_ERR(entry))
			return entry;
	}

	if (!entry->idle)
		vcx_cache_collect(cache);
	vcx_entry_note_request(entry);

	if (entry->idle) {
		*mkey = vcx_entry_lend(entry);
		entry->hits++;
		trace_vcx_cache_hit(&entry->class, *mkey, 0);
		vcx_entry_check_stock(entry);
		return entry;
	}

	entry->misses++;
	vcx_entry_check_stock(entry);
	err = vcx_entry_procure(entry, mkey);
	trace_vcx_cache_miss(&entry->class, err ? 0 : *mkey, err);
	return err ? ERR_PTR(err) : entry;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_get);

/* Takes back a key that has been disabled again. */
void vcx_cache_put(struct vcx_cache_entry *entry, u32 mkey)
{
	guard(mutex)(&entry->cache->lock);

	trace_vcx_cache_put(&entry->class, mkey, 0);
	entry->in_use--;
	vcx_entry_push(entry, mkey);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_put);

/* Stops counting a borrowed key that will not be returned. */
void vcx_cache_forget(struct vcx_cache_entry *entry)
{
	guard(mutex)(&entry->cache->lock);

	entry->in_use--;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_forget);

/* Brings a persistent entry's stock to @idle before returning. Drops the lock. */
static int vcx_entry_resize(struct vcx_cache_entry *entry, u32 idle)
{
	struct vcx_mkey_cache *cache = entry->cache;
	int err;

	entry->filling = false;
	entry->shortfalls = 0;
	mutex_unlock(&cache->lock);
	err = wait_event_killable(cache->arrivals, !READ_ONCE(entry->arriving));
	mutex_lock(&cache->lock);

	while (!err && entry->idle > idle)
		err = fatal_signal_pending(current) ? -EINTR : vcx_entry_shed(entry);
	while (!err && entry->idle + entry->arriving < idle)
		err = fatal_signal_pending(current) ? -EINTR : vcx_entry_restock(entry);

	vcx_entry_check_stock(entry);
	return err;
}

/* Fixes the low mark, whatever the demand, and sets the stock to the high mark. */
int vcx_cache_set_limit(struct vcx_cache_entry *entry, u64 limit)
{
	if (limit > VCX_CACHE_MAX_LIMIT)
		return -EINVAL;

	guard(mutex)(&entry->cache->lock);

	entry->limit = limit;
	entry->follows_demand = false;
	return vcx_entry_resize(entry, 2 * limit);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_set_limit);

/* Sets the number of keys, lent ones included; the stock must end within 1..2 limits. */
int vcx_cache_set_size(struct vcx_cache_entry *entry, u64 size)
{
	guard(mutex)(&entry->cache->lock);

	if (size < entry->in_use + entry->limit || size > entry->in_use + 2 * entry->limit)
		return -EINVAL;
	return vcx_entry_resize(entry, size - entry->in_use);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_set_size);

int vcx_cache_add_persistent(struct vcx_mkey_cache *cache,
			     const struct vcx_mkey_class *class, u32 limit)
{
	struct vcx_cache_entry *entry;

	guard(mutex)(&cache->lock);

	entry = vcx_entry_add(cache, class);
	if (IS_ERR(entry))
		return PTR_ERR(entry);

	entry->persistent = true;
	entry->limit = limit;
	vcx_entry_check_stock(entry);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_add_persistent);

/* @cache must be zeroed, but for @follows_demand. */
int vcx_cache_init(struct vcx_mkey_cache *cache,
		   const struct vcx_mkey_cache_ops *ops, const char *name)
{
	int err;

	cache->ops = ops;
	cache->entries = RB_ROOT;
	mutex_init(&cache->lock);
	vcx_fill_init(cache);

	cache->wq = alloc_workqueue("vcx_mkey_cache", WQ_UNBOUND, 0);
	if (!cache->wq)
		return -ENOMEM;

	err = vcx_trim_init(cache, name);
	if (err)
		destroy_workqueue(cache->wq);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_init);

/* Waits for the commands in flight. No caller may be left. */
void vcx_cache_cleanup(struct vcx_mkey_cache *cache)
{
	struct vcx_cache_entry *entry;

	scoped_guard(mutex, &cache->lock)
		cache->stopping = true;

	vcx_trim_cleanup(cache);
	vcx_fill_cleanup(cache);
	destroy_workqueue(cache->wq);

	while ((entry = vcx_cache_first(cache))) {
		while (entry->idle)
			cache->ops->destroy(cache, vcx_entry_pop(entry));
		vcx_entry_remove(entry);
	}
	mutex_destroy(&cache->lock);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_cleanup);
