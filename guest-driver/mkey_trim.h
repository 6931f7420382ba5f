/* SPDX-License-Identifier: GPL-2.0 */
/* Destroying the cache's idle keys. */
#ifndef VCX_MKEY_TRIM_H
#define VCX_MKEY_TRIM_H

#include "mkey_stock.h"

/* The most idle keys that one failed creation costs. */
#define VCX_CACHE_GIVE_BACK	8

int vcx_trim_init(struct vcx_mkey_cache *cache, const char *name);
void vcx_trim_cleanup(struct vcx_mkey_cache *cache);
unsigned int vcx_cache_give_back(struct vcx_mkey_cache *cache);
void vcx_cache_age(struct vcx_mkey_cache *cache);

/* The same as giving back, for a caller who holds the lock. Drops it. */
unsigned int vcx_cache_make_room(struct vcx_mkey_cache *cache);

#endif
