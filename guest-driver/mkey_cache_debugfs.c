// SPDX-License-Identifier: GPL-2.0
/* The mkey cache in debugfs: mlx5_ib's files, and a table of every entry. */
#include <linux/debugfs.h>
#include <linux/mlx5/driver.h>
#include <linux/seq_file.h>

#include "mkey_cache.h"

static int vcx_size_get(void *data, u64 *value)
{
	struct vcx_cache_entry *entry = data;

	guard(mutex)(&entry->cache->lock);

	*value = entry->idle + entry->in_use;
	return 0;
}

static int vcx_size_set(void *data, u64 value)
{
	return vcx_cache_set_size(data, value);
}
DEFINE_DEBUGFS_ATTRIBUTE(vcx_size_fops, vcx_size_get, vcx_size_set, "%llu\n");

static int vcx_limit_get(void *data, u64 *value)
{
	struct vcx_cache_entry *entry = data;

	*value = READ_ONCE(entry->limit);
	return 0;
}

static int vcx_limit_set(void *data, u64 value)
{
	return vcx_cache_set_limit(data, value);
}
DEFINE_DEBUGFS_ATTRIBUTE(vcx_limit_fops, vcx_limit_get, vcx_limit_set, "%llu\n");

static int vcx_age_set(void *data, u64 value)
{
	vcx_cache_age(data);
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(vcx_age_fops, NULL, vcx_age_set, "%llu\n");

static const char * const vcx_access_modes[] = {
	[MLX5_MKC_ACCESS_MODE_PA] = "pa",
	[MLX5_MKC_ACCESS_MODE_MTT] = "mtt",
	[MLX5_MKC_ACCESS_MODE_KLMS] = "klm",
	[MLX5_MKC_ACCESS_MODE_KSM] = "ksm",
};

static int vcx_table_show(struct seq_file *file, void *unused)
{
	struct vcx_mkey_cache *cache = file->private;
	struct vcx_cache_entry *entry;

	guard(mutex)(&cache->lock);

	seq_printf(file, "%3s %4s %8s %10s %10s %6s %6s %6s %10s %10s %10s\n",
		   "ats", "mode", "access", "ndescs", "kind", "limit", "idle",
		   "in_use", "hits", "misses", "failures");
	for (entry = vcx_cache_first(cache); entry; entry = vcx_cache_next(entry))
		seq_printf(file, "%3d %4s %#8x %10u %10s %6u %6u %6u %10llu %10llu %10llu\n",
			   entry->class.ats,
			   vcx_access_modes[entry->class.access_mode],
			   entry->class.fixed_access, entry->class.ndescs,
			   entry->persistent ? "persistent" : "on-demand",
			   entry->limit, entry->idle, entry->in_use, entry->hits,
			   entry->misses, entry->failures);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(vcx_table);

static void vcx_add_entry_files(struct vcx_cache_entry *entry, struct dentry *parent)
{
	struct dentry *dir;
	char order[4];

	snprintf(order, sizeof(order), "%d", ilog2(entry->class.ndescs));
	dir = debugfs_create_dir(order, parent);
	debugfs_create_file_unsafe("size", 0600, dir, entry, &vcx_size_fops);
	debugfs_create_file_unsafe("limit", 0600, dir, entry, &vcx_limit_fops);
	debugfs_create_u32("cur", 0400, dir, &entry->idle);
	debugfs_create_u64("miss", 0600, dir, &entry->misses);
}

/* Call while the tree holds the persistent entries only, and has no users. */
void vcx_cache_debugfs_add(struct vcx_mkey_cache *cache, struct dentry *parent)
{
	struct vcx_cache_entry *entry;

	cache->debugfs_dir = debugfs_create_dir("mr_cache", parent);
	for (entry = vcx_cache_first(cache); entry; entry = vcx_cache_next(entry))
		vcx_add_entry_files(entry, cache->debugfs_dir);

	/*
	 * Beside the directory, where scripts expect only orders. Lockdown
	 * lets no mode but 0444 be opened.
	 */
	cache->debugfs_table = debugfs_create_file("mr_cache_entries", 0444, parent,
						   cache, &vcx_table_fops);
	cache->debugfs_age = debugfs_create_file_unsafe("mr_cache_age", 0200, parent, cache,
							&vcx_age_fops);
}

void vcx_cache_debugfs_remove(struct vcx_mkey_cache *cache)
{
	debugfs_remove(cache->debugfs_age);
	debugfs_remove(cache->debugfs_table);
	debugfs_remove(cache->debugfs_dir);
}
