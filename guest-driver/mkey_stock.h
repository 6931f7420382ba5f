/* SPDX-License-Identifier: GPL-2.0 */
/* The mkey cache's structures, and one entry's accounting. Callers hold the cache's lock. */
#ifndef VCX_MKEY_STOCK_H
#define VCX_MKEY_STOCK_H

#include <linux/kfifo.h>
#include <linux/mutex.h>
#include <linux/rbtree.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "mkey_class.h"

struct dentry;
struct shrinker;
struct vcx_cache_entry;
struct vcx_mkey_cache;

/* The most asynchronous CREATE_MKEYs in flight: half of a card's command slots. */
#define VCX_CACHE_ORDERS	16

/**
 * struct vcx_mkey_cache_ops - all may sleep, and may be called concurrently
 * @create: make a disabled key of a class
 * @order: start to make one for an entry. Unless this fails, one call of
 *	vcx_cache_deliver() must follow
 * @destroy: destroy a key, which still exists if this fails
 */
struct vcx_mkey_cache_ops {
	int (*create)(struct vcx_mkey_cache *cache,
		      const struct vcx_mkey_class *class, u32 *mkey);
	int (*order)(struct vcx_cache_entry *entry);
	int (*destroy)(struct vcx_mkey_cache *cache, u32 mkey);
};

/**
 * struct vcx_cache_entry - the keys of one class, guarded by the cache's lock
 * @node: in the cache's tree
 * @cache: the owner
 * @class: constant
 * @persistent: stays in the tree when empty; constant
 * @follows_demand: @shortfalls may raise the low mark above @limit
 * @filling: fell below the low mark and has not reached twice that since
 * @limit: the least low mark
 * @shortfalls: recent requests that found no more than the low mark in stock
 * @stack: the idle keys, the last one returned on top
 * @slots: size of @stack: enough for every key, so a return never allocates
 * @idle: keys on @stack
 * @untouched: the least that @idle has been since the last ageing pass
 * @in_use: keys lent out, or that a caller is creating or waiting for
 * @arriving: keys being created for stock
 * @leaving: keys being destroyed
 * @waiters: callers who count on an arriving key, the first to come first
 * @waiting: how many those are; at most @arriving, and 0 unless @idle is
 * @hits: requests served from stock
 * @misses: requests that found no stock
 * @failures: creations that failed
 */
struct vcx_cache_entry {
	struct rb_node node;
	struct vcx_mkey_cache *cache;
	struct vcx_mkey_class class;
	bool persistent;
	bool follows_demand;
	bool filling;
	u32 limit;
	u32 shortfalls;
	u32 *stack;
	u32 slots;
	u32 idle;
	u32 untouched;
	u32 in_use;
	u32 arriving;
	u32 leaving;
	struct list_head waiters;
	u32 waiting;
	u64 hits;
	u64 misses;
	u64 failures;
};

struct vcx_cache_waiter {
	struct list_head link;
	/* -EINPROGRESS while on the list; then 0 with a key, or -ENOENT. */
	int status;
	u32 mkey;
};

struct vcx_cache_delivery {
	struct vcx_cache_entry *entry;
	u32 mkey;
	int err;
};

struct vcx_mkey_cache {
	const struct vcx_mkey_cache_ops *ops;
	/* Guards the tree, its entries and the state below; dropped around ops. */
	struct mutex lock;
	struct rb_root entries;
	/* For new entries. */
	bool follows_demand;
	bool stopping;
	bool backing_off;
	unsigned long back_off_jiffies;
	/* Keys on order, and those in @deliveries. */
	unsigned int orders;
	/* Woken by each delivery, and whenever a creation or a wait has ended. */
	wait_queue_head_t arrivals;

	/* Guards @deliveries, which interrupts add to. */
	spinlock_t delivery_lock;
	DECLARE_KFIFO(deliveries, struct vcx_cache_delivery, VCX_CACHE_ORDERS);

	struct workqueue_struct *wq;
	struct work_struct fill_work;
	struct delayed_work resume_work;
	struct delayed_work age_work;
	struct work_struct reclaim_work;
	atomic_long_t reclaim_debt;
	struct shrinker *shrinker;

	struct dentry *debugfs_dir;
	struct dentry *debugfs_table;
	struct dentry *debugfs_age;
};

#define vcx_cache_entry_of(n) rb_entry_safe(n, struct vcx_cache_entry, node)

static inline struct vcx_cache_entry *vcx_cache_first(struct vcx_mkey_cache *cache)
{
	return vcx_cache_entry_of(rb_first(&cache->entries));
}

static inline struct vcx_cache_entry *vcx_cache_next(struct vcx_cache_entry *entry)
{
	return vcx_cache_entry_of(rb_next(&entry->node));
}

static inline u32 vcx_entry_keys(const struct vcx_cache_entry *entry)
{
	return entry->idle + entry->in_use + entry->arriving + entry->leaving;
}

void vcx_entry_remove(struct vcx_cache_entry *entry);
u32 vcx_entry_low_mark(const struct vcx_cache_entry *entry);
u32 vcx_entry_high_mark(const struct vcx_cache_entry *entry);
void vcx_entry_note_request(struct vcx_cache_entry *entry);
void vcx_entry_push(struct vcx_cache_entry *entry, u32 mkey);
u32 vcx_entry_pop(struct vcx_cache_entry *entry);
int vcx_entry_reserve_slot(struct vcx_cache_entry *entry);
void vcx_entry_receive(struct vcx_cache_entry *entry, u32 mkey, int err);
int vcx_entry_create(struct vcx_cache_entry *entry, u32 *mkey);
int vcx_entry_restock(struct vcx_cache_entry *entry);
int vcx_entry_shed(struct vcx_cache_entry *entry);

#endif
