/* SPDX-License-Identifier: GPL-2.0 */
/* Filling the mkey cache in the background. */
#ifndef VCX_MKEY_FILL_H
#define VCX_MKEY_FILL_H

#include "mkey_stock.h"

void vcx_fill_init(struct vcx_mkey_cache *cache);
void vcx_fill_cleanup(struct vcx_mkey_cache *cache);
void vcx_cache_deliver(struct vcx_cache_entry *entry, u32 mkey, int err);

/* These need the cache's lock. */
void vcx_cache_collect(struct vcx_mkey_cache *cache);
void vcx_cache_back_off(struct vcx_mkey_cache *cache);
void vcx_entry_check_stock(struct vcx_cache_entry *entry);
bool vcx_entry_await_key(struct vcx_cache_entry *entry, u32 *mkey);

#endif
