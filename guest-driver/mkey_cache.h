/* SPDX-License-Identifier: GPL-2.0 */
/* A cache of disabled memory keys. It reaches the device only through its ops. */
#ifndef VCX_MKEY_CACHE_H
#define VCX_MKEY_CACHE_H

#include "mkey_fill.h"
#include "mkey_trim.h"

#define VCX_CACHE_MIN_DESCS	4U
#define VCX_CACHE_MAX_DESCS	BIT(30)
#define VCX_CACHE_MAX_LIMIT	65536

enum vcx_cache_mode {
	VCX_CACHE_WARM,
	VCX_CACHE_COLD,
	VCX_CACHE_OFF,
};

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

int vcx_cache_set_limit(struct vcx_cache_entry *entry, u64 limit);
int vcx_cache_set_size(struct vcx_cache_entry *entry, u64 size);

void vcx_cache_debugfs_add(struct vcx_mkey_cache *cache, struct dentry *parent);
void vcx_cache_debugfs_remove(struct vcx_mkey_cache *cache);

#endif
