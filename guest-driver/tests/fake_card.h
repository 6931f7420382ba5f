/* SPDX-License-Identifier: GPL-2.0 */
/* A fake card for the cache's tests, which only records the keys that exist. */
#ifndef VCX_TESTS_FAKE_CARD_H
#define VCX_TESTS_FAKE_CARD_H

#include <kunit/test.h>
#include <linux/mlx5/driver.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>

#include "../mkey_cache.h"

#define VCX_CLASS(n, ...) (&(struct vcx_mkey_class) { \
	.access_mode = MLX5_MKC_ACCESS_MODE_MTT, .ndescs = (n), __VA_ARGS__ })

/**
 * struct vcx_fake_card - a test may change the last five fields between steps
 * @cache: under test
 * @test: the owner
 * @stopped: @cache has been cleaned up
 * @changed: woken when a creation starts or ends, or the stall is lifted
 * @lock: serialises commands
 * @keys: the class of each live key, by an index that is never used again
 * @live: keys that exist
 * @creates: creations that were answered, well or not
 * @destroys: the same for destructions
 * @waiting: creations that have started and have no answer
 * @stalled: creations get no answer for now
 * @capacity: creations fail with -EAGAIN while this many keys exist
 * @failing_create: so does the one that brings @creates to this
 * @order_error: what orders fail with before they start
 * @destroy_error: what destructions fail with
 */
struct vcx_fake_card {
	struct vcx_mkey_cache cache;
	struct kunit *test;
	bool stopped;
	wait_queue_head_t changed;
	struct mutex lock;
	struct xarray keys;
	u32 live;
	u32 creates;
	u32 destroys;
	atomic_t waiting;

	bool stalled;
	u32 capacity;
	u32 failing_create;
	int order_error;
	int destroy_error;
};

/* Borrowed keys, all of one entry. */
struct vcx_loan {
	struct vcx_cache_entry *entry;
	u32 count;
	u32 keys[];
};

#define VCX_AWAIT(card, condition) \
	KUNIT_ASSERT_GT((card)->test, wait_event_timeout((card)->changed, condition, 60 * HZ), 0)

/* A suite's init and exit, with the card in test->priv. No key may be left. */
int vcx_fake_init(struct kunit *test);
void vcx_fake_exit(struct kunit *test);

void vcx_fake_stop(struct vcx_fake_card *card);
void vcx_fake_lift_stall(struct vcx_fake_card *card);
void vcx_fake_settle(struct vcx_fake_card *card);
void vcx_fake_end_pause(struct vcx_fake_card *card);
const struct vcx_mkey_class *vcx_fake_class_of(struct vcx_fake_card *card, u32 mkey);

struct vcx_cache_entry *vcx_fake_lookup(struct vcx_fake_card *card,
					const struct vcx_mkey_class *want);
struct vcx_cache_entry *vcx_fake_add(struct vcx_fake_card *card,
				     const struct vcx_mkey_class *class, u32 limit);
struct vcx_loan *vcx_borrow(struct vcx_fake_card *card, const struct vcx_mkey_class *want,
			    u32 count);
struct vcx_cache_entry *vcx_repay(struct vcx_loan *loan);

/* Leaves at least @count idle keys in the entry that serves @want. */
static inline struct vcx_cache_entry *vcx_cycle(struct vcx_fake_card *card,
						const struct vcx_mkey_class *want, u32 count)
{
	return vcx_repay(vcx_borrow(card, want, count));
}

#endif
