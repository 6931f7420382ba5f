/* SPDX-License-Identifier: GPL-2.0 */
/* A stock of disabled memory keys. It knows the device only through its ops. */
#ifndef VCX_MKEY_CACHE_H
#define VCX_MKEY_CACHE_H

#include <linux/mutex.h>
#include <linux/rbtree.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "mkey_class.h"

struct dentry;
struct shrinker;
struct vcx_mkey_cache;

#define VCX_CACHE_MIN_DESCS	4U
#define VCX_CACHE_MAX_DESCS	BIT(30)
#define VCX_CACHE_MAX_LIMIT	65536
/* Each filler has one command in flight. */
#define VCX_CACHE_FILLERS	8
/* The most idle keys that one failed creation costs. */
#define VCX_CACHE_GIVE_BACK	8

enum vcx_cache_mode {
	VCX_CACHE_WARM,
	VCX_CACHE_COLD,
	VCX_CACHE_OFF,
};

/**
 * struct vcx_mkey_cache_ops - both may sleep, and may be called concurrently
 * @create: make a disabled key of a class
 * @destroy: destroy a key, which still exists if this fails
 */
struct vcx_mkey_cache_ops {
	int (*create)(struct vcx_mkey_cache *cache,
		      const struct vcx_mkey_class *class, u32 *mkey);
	int (*destroy)(struct vcx_mkey_cache *cache, u32 mkey);
};

/**
 * struct vcx_cache_entry - the keys of one class, guarded by the cache's lock
 * @node: in the cache's tree
 * @cache: the owner
 * @class: constant
 * @persistent: stays in the tree when empty; constant
 * @filling: fell below @limit and has not reached twice that since
 * @limit: the low watermark
 * @stack: the idle keys, the last one returned on top
 * @slots: size of @stack: enough for every key, so a return never allocates
 * @idle: keys on @stack
 * @untouched: the least that @idle has been since the last ageing pass
 * @in_use: keys lent out, or being created for a caller
 * @arriving: keys being created for stock
 * @leaving: keys being destroyed
 * @hits: requests served from stock
 * @misses: requests that found no stock
 * @failures: creations that failed
 */
struct vcx_cache_entry {
	struct rb_node node;
	struct vcx_mkey_cache *cache;
	struct vcx_mkey_class class;
	bool persistent;
	bool filling;
	u32 limit;
	u32 *stack;
	u32 slots;
	u32 idle;
	u32 untouched;
	u32 in_use;
	u32 arriving;
	u32 leaving;
	u64 hits;
	u64 misses;
	u64 failures;
};

struct vcx_cache_filler {
	struct work_struct work;
	struct vcx_mkey_cache *cache;
};

struct vcx_mkey_cache {
	const struct vcx_mkey_cache_ops *ops;
	/* Guards the tree, its entries and the state below; dropped around ops. */
	struct mutex lock;
	struct rb_root entries;
	bool stopping;
	bool backing_off;
	unsigned long back_off_jiffies;
	wait_queue_head_t arrivals;

	struct workqueue_struct *wq;
	struct vcx_cache_filler fillers[VCX_CACHE_FILLERS];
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

int vcx_mkey_class_cmp(const struct vcx_mkey_class *a,
		       const struct vcx_mkey_class *b);
struct vcx_cache_entry *vcx_cache_lookup(struct vcx_mkey_cache *cache,
					 const struct vcx_mkey_class *want);

int vcx_cache_init(struct vcx_mkey_cache *cache,
		   const struct vcx_mkey_cache_ops *ops, const char *name);
void vcx_cache_cleanup(struct vcx_mkey_cache *cache);
int vcx_cache_add_persistent(struct vcx_mkey_cache *cache,
			     const struct vcx_mkey_class *class, u32 limit);

struct vcx_cache_entry *vcx_cache_get(struct vcx_mkey_cache *cache,
				      const struct vcx_mkey_class *want, u32 *mkey);
void vcx_cache_put(struct vcx_cache_entry *entry, u32 mkey);
void vcx_cache_forget(struct vcx_cache_entry *entry);

unsigned int vcx_cache_give_back(struct vcx_mkey_cache *cache);
void vcx_cache_age(struct vcx_mkey_cache *cache);
int vcx_cache_set_limit(struct vcx_cache_entry *entry, u64 limit);
int vcx_cache_set_size(struct vcx_cache_entry *entry, u64 size);

void vcx_cache_debugfs_add(struct vcx_mkey_cache *cache, struct dentry *parent);
void vcx_cache_debugfs_remove(struct vcx_mkey_cache *cache);

#endif
