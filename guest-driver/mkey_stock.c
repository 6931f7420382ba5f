// SPDX-License-Identifier: GPL-2.0
/* One entry of the mkey cache: its watermarks, and adding and removing its keys. */
#include <kunit/visibility.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "compat.h"
#include "mkey_stock.h"
#include "trace.h"

#define VCX_CACHE_MIN_SLOTS	16U
/* With this, an entry creates ahead at most a quarter of the keys it has just lent. */
#define VCX_SHORTFALLS_PER_KEY	8
/* How far demand may raise a low mark, in keys and in their descriptors. */
#define VCX_MAX_LEAD		128U
#define VCX_MAX_LEAD_DESCS	SZ_64K

void vcx_entry_remove(struct vcx_cache_entry *entry)
{
	rb_erase(&entry->node, &entry->cache->entries);
	kvfree(entry->stack);
	kfree(entry);
}

u32 vcx_entry_low_mark(const struct vcx_cache_entry *entry)
{
	return max(entry->limit, entry->shortfalls / VCX_SHORTFALLS_PER_KEY);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_entry_low_mark);

u32 vcx_entry_high_mark(const struct vcx_cache_entry *entry)
{
	return 2 * vcx_entry_low_mark(entry);
}

/* While requests keep the stock low, the marks rise. Ageing lets them fall again. */
void vcx_entry_note_request(struct vcx_cache_entry *entry)
{
	u32 lead = entry->shortfalls / VCX_SHORTFALLS_PER_KEY;

	if (entry->follows_demand && entry->idle <= vcx_entry_low_mark(entry) &&
	    lead < min(VCX_MAX_LEAD, VCX_MAX_LEAD_DESCS / entry->class.ndescs))
		entry->shortfalls++;
}
EXPORT_SYMBOL_IF_KUNIT(vcx_entry_note_request);

static void vcx_entry_end_wait(struct vcx_cache_entry *entry, struct vcx_cache_waiter *waiter,
			       int status)
{
	list_del(&waiter->link);
	entry->waiting--;
	WRITE_ONCE(waiter->status, status);
	wake_up(&entry->cache->arrivals);
}

/* Gives the key to the longest waiting caller, or else pushes it on the stack. */
void vcx_entry_push(struct vcx_cache_entry *entry, u32 mkey)
{
	struct vcx_cache_waiter *waiter =
		list_first_entry_or_null(&entry->waiters, struct vcx_cache_waiter, link);

	if (waiter) {
		waiter->mkey = mkey;
		vcx_entry_end_wait(entry, waiter, 0);
		return;
	}

	entry->stack[entry->idle++] = mkey;
	if (entry->idle >= vcx_entry_high_mark(entry))
		entry->filling = false;
}

u32 vcx_entry_pop(struct vcx_cache_entry *entry)
{
	entry->idle--;
	entry->untouched = min(entry->untouched, entry->idle);
	return entry->stack[entry->idle];
}

/* Makes sure that one more key would have a place to return to. */
int vcx_entry_reserve_slot(struct vcx_cache_entry *entry)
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

/* Takes the outcome of a creation that was counted as arriving. */
void vcx_entry_receive(struct vcx_cache_entry *entry, u32 mkey, int err)
{
	entry->arriving--;
	if (!err)
		vcx_entry_push(entry, mkey);
	else if (entry->waiting > entry->arriving)
		vcx_entry_end_wait(entry, list_last_entry(&entry->waiters, struct vcx_cache_waiter,
							  link), -ENOENT);
	if (!entry->arriving)
		wake_up(&entry->cache->arrivals);
}

/* Drops the lock. The caller has counted the key already. */
int vcx_entry_create(struct vcx_cache_entry *entry, u32 *mkey)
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
int vcx_entry_restock(struct vcx_cache_entry *entry)
{
	u32 mkey = 0;
	int err;

	err = vcx_entry_reserve_slot(entry);
	if (err)
		return err;

	entry->arriving++;
	err = vcx_entry_create(entry, &mkey);
	vcx_entry_receive(entry, mkey, err);
	return err;
}

/* Destroys one idle key, or keeps it if that fails. Drops the lock. */
int vcx_entry_shed(struct vcx_cache_entry *entry)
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
