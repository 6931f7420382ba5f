/* SPDX-License-Identifier: GPL-2.0 */
/* Seeded random input, so that a failure can be reproduced. */
#ifndef VCX_TESTS_SEED_H
#define VCX_TESTS_SEED_H

#include <kunit/test.h>
#include <linux/prandom.h>

void vcx_test_seed(struct kunit *test, struct rnd_state *random);

static inline u32 vcx_random_below(struct rnd_state *random, u32 limit)
{
	return reciprocal_scale(prandom_u32_state(random), limit);
}

#endif
