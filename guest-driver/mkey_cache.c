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

#define VCX_CACHE_AGE_PERIOD	(60 * HZ)
#define VCX_CACHE_MIN_BACK_OFF	(HZ / 4)
#define VCX_CACHE_MAX_BACK_OFF	(4 * HZ)
#define VCX_CACHE_MIN_SLOTS	16U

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
	if (rb_find_add(&entry->node, &cache->entries, vcx_entry_cmp)) {
		kfree(entry);
		return ERR_PTR(-EEXIST);
	}
	return entry;
}

static void vcx_entry_remove(struct vcx_cache_entry *entry)
{
	rb_erase(&entry->node, &entry->cache->entries);
	kvfree(entry->stack);
	kfree(entry);
}

static u32 vcx_entry_keys(const struct vcx_cache_entry *entry)
{
	return entry->idle + entry->in_use + entry->arriving + entry->leaving;
}

static u32 vcx_entry_high_mark(const struct vcx_cache_entry *entry)
{
	return 2 * entry->limit;
}

static u32 vcx_entry_idle_above(const struct vcx_cache_entry *entry, u32 mark)
{
	return entry->idle - min(entry->idle, mark);
}

static void vcx_entry_push(struct vcx_cache_entry *entry, u32 mkey)
{
	entry->stack[entry->idle++] = mkey;
	if (entry->idle >= vcx_entry_high_mark(entry))
		entry->filling = false;
}

static u32 vcx_entry_pop(struct vcx_cache_entry *entry)
{
	entry->idle--;
	entry->untouched = min(entry->untouched, entry->idle);
	return entry->stack[entry->idle];
}

/* Makes sure that one more key would have a place to return to. */
static int vcx_entry_reserve_slot(struct vcx_cache_entry *entry)
{
	u32 slots = max(2 * entry->slots, VCX_CACHE_MIN_SLOTS);
	u32 *stack;

	if (vcx_entry_keys(entry) < entry->slots)
		return 0;

	stack = kvmalloc_array(slots, sizeof(*stack), GFP_KERNEL);
	if (!stack)
		return -ENOMEM;

	if (entry->idle)
		memcpy(stack, entry->stack, entry->idle * sizeof(*stack));
	kvfree(entry->stack);
	entry->stack = stack;
	entry->slots = slots;
	return 0;
}

/* Drops the lock. The caller has counted the key already. */
static int vcx_entry_create(struct vcx_cache_entry *entry, u32 *mkey)
{
	struct vcx_mkey_cache *cache = entry->cache;
	int err;

	mutex_unlock(&cache->lock);
	err = cache->ops->create(cache, &entry->class, mkey);
	trace_vcx_cache_create(&entry->class, err ? 0 : *mkey, err);
	mutex_lock(&cache->lock);

	if (err)
		entry->failures++;
	return err;
}

/* Adds one key to the stock. Drops the lock. */
static int vcx_entry_restock(struct vcx_cache_entry *entry)
{
	u32 mkey;
	int err;

	err = vcx_entry_reserve_slot(entry);
	if (err)
		return err;

	entry->arriving++;
	err = vcx_entry_create(entry, &mkey);
	entry->arriving--;
	if (!err)
		vcx_entry_push(entry, mkey);
	wake_up(&entry->cache->arrivals);
	return err;
}

/* Destroys one idle key, or keeps it if that fails. Drops the lock. */
static int vcx_entry_shed(struct vcx_cache_entry *entry)
{
	struct vcx_mkey_cache *cache = entry->cache;
	u32 mkey = vcx_entry_pop(entry);
	int err;

	entry->leaving++;
	mutex_unlock(&cache->lock);
	err = cache->ops->destroy(cache, mkey);
	trace_vcx_cache_destroy(&entry->class, mkey, err);
	mutex_lock(&cache->lock);
	entry->leaving--;

	if (err)
		vcx_entry_push(entry, mkey);
	return err;
}

static void vcx_cache_wake_fillers(struct vcx_mkey_cache *cache)
{
	int i;

	if (cache->stopping || cache->backing_off)
		return;
	for (i = 0; i < VCX_CACHE_FILLERS; i++)
		queue_work(cache->wq, &cache->fillers[i].work);
}

static bool vcx_entry_wants_key(const struct vcx_cache_entry *entry)
{
	return entry->filling &&
	       entry->idle + entry->arriving < vcx_entry_high_mark(entry);
}

static void vcx_entry_check_stock(struct vcx_cache_entry *entry)
{
	if (entry->idle < entry->limit)
		entry->filling = true;

	/* A filler with a key on its way looks at the entry again by itself. */
	if (!entry->arriving && vcx_entry_wants_key(entry))
		vcx_cache_wake_fillers(entry->cache);
}

/* Pauses filling, for twice as long as last time unless that ended well. */
static void vcx_cache_back_off(struct vcx_mkey_cache *cache)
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

/* The emptiest entry goes first, so that every size has some stock soon. */
static struct vcx_cache_entry *vcx_cache_neediest(struct vcx_mkey_cache *cache)
{
	struct vcx_cache_entry *entry, *best = NULL;

	for (entry = vcx_cache_first(cache); entry; entry = vcx_cache_next(entry))
		if (vcx_entry_wants_key(entry) &&
		    (!best || entry->idle + entry->arriving <
			      best->idle + best->arriving))
			best = entry;
	return best;
}

static void vcx_cache_fill_work(struct work_struct *work)
{
	struct vcx_mkey_cache *cache =
		container_of(work, struct vcx_cache_filler, work)->cache;

	guard(mutex)(&cache->lock);

	while (!cache->stopping && !cache->backing_off) {
		struct vcx_cache_entry *entry = vcx_cache_neediest(cache);

		if (!entry)
			break;
		if (vcx_entry_restock(entry))
			vcx_cache_back_off(cache);
		else
			cache->back_off_jiffies = 0;
	}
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
		if (vcx_entry_shed(victim))
			break;
	}
	return released;
}

static unsigned int vcx_cache_make_room(struct vcx_mkey_cache *cache)
{
	unsigned int released;

	/* The fillers must not take the room, nor forget to refill later. */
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

static int vcx_entry_create_for_caller(struct vcx_cache_entry *entry, u32 *mkey)
{
	int err = vcx_entry_reserve_slot(entry);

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

	if (entry->idle) {
		/* The rkey of the key's last MR must not open its next one. */
		*mkey = ib_inc_rkey(vcx_entry_pop(entry));
		entry->in_use++;
		entry->hits++;
		trace_vcx_cache_hit(&entry->class, *mkey, 0);
		vcx_entry_check_stock(entry);
		return entry;
	}

	entry->misses++;
	vcx_entry_check_stock(entry);
	err = vcx_entry_create_for_caller(entry, mkey);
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

/* Writes off a borrowed key that will not come back. */
void vcx_cache_forget(struct vcx_cache_entry *entry)
{
	guard(mutex)(&entry->cache->lock);

	entry->in_use--;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_forget);

/**
 * vcx_cache_age - run one ageing pass
 * @cache: the cache
 *
 * Above the high mark, as many keys go as nobody has needed since the last
 * pass. An entry that was made on demand goes with its last key. The next
 * pass follows a whole period later.
 */
void vcx_cache_age(struct vcx_mkey_cache *cache)
{
	struct vcx_cache_entry *entry, *next;

	guard(mutex)(&cache->lock);

	for (entry = vcx_cache_first(cache); entry; entry = next) {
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

/* Keys below the low mark would only be created again, so they do not count. */
static unsigned long vcx_cache_shrink_count(struct shrinker *shrinker,
					    struct shrink_control *control)
{
	struct vcx_mkey_cache *cache = vcx_shrinker_data(shrinker);
	struct vcx_cache_entry *entry;
	unsigned long count = 0;

	/* The holder may be the very allocation that needs the memory. */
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

/* Brings a persistent entry's stock to @idle before returning. Drops the lock. */
static int vcx_entry_resize(struct vcx_cache_entry *entry, u32 idle)
{
	struct vcx_mkey_cache *cache = entry->cache;
	int err;

	entry->filling = false;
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

/* Sets the low mark, and the stock to the high mark. */
int vcx_cache_set_limit(struct vcx_cache_entry *entry, u64 limit)
{
	if (limit > VCX_CACHE_MAX_LIMIT)
		return -EINVAL;

	guard(mutex)(&entry->cache->lock);

	entry->limit = limit;
	return vcx_entry_resize(entry, vcx_entry_high_mark(entry));
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_set_limit);

/* Sets the number of keys, lent ones included; the stock must end between the marks. */
int vcx_cache_set_size(struct vcx_cache_entry *entry, u64 size)
{
	guard(mutex)(&entry->cache->lock);

	if (size < entry->in_use + entry->limit ||
	    size > entry->in_use + vcx_entry_high_mark(entry))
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

/* @cache must be zeroed. */
int vcx_cache_init(struct vcx_mkey_cache *cache,
		   const struct vcx_mkey_cache_ops *ops, const char *name)
{
	int i;

	cache->ops = ops;
	cache->entries = RB_ROOT;
	mutex_init(&cache->lock);
	init_waitqueue_head(&cache->arrivals);
	INIT_DELAYED_WORK(&cache->resume_work, vcx_cache_resume_work);
	INIT_DEFERRABLE_WORK(&cache->age_work, vcx_cache_age_work);
	INIT_WORK(&cache->reclaim_work, vcx_cache_reclaim_work);
	for (i = 0; i < VCX_CACHE_FILLERS; i++) {
		cache->fillers[i].cache = cache;
		INIT_WORK(&cache->fillers[i].work, vcx_cache_fill_work);
	}

	cache->wq = alloc_workqueue("vcx_mkey_cache", WQ_UNBOUND, 0);
	if (!cache->wq)
		return -ENOMEM;

	cache->shrinker = vcx_shrinker_create(vcx_cache_shrink_count, vcx_cache_shrink_scan,
					      cache, name);
	if (!cache->shrinker) {
		destroy_workqueue(cache->wq);
		return -ENOMEM;
	}

	queue_delayed_work(cache->wq, &cache->age_work, VCX_CACHE_AGE_PERIOD);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_init);

/* Waits for the commands in flight. No caller may be left. */
void vcx_cache_cleanup(struct vcx_mkey_cache *cache)
{
	struct vcx_cache_entry *entry;

	scoped_guard(mutex, &cache->lock)
		cache->stopping = true;

	vcx_shrinker_destroy(cache->shrinker);
	cancel_delayed_work_sync(&cache->age_work);
	cancel_delayed_work_sync(&cache->resume_work);
	destroy_workqueue(cache->wq);

	while ((entry = vcx_cache_first(cache))) {
		while (entry->idle)
			cache->ops->destroy(cache, vcx_entry_pop(entry));
		vcx_entry_remove(entry);
	}
	mutex_destroy(&cache->lock);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_cache_cleanup);
