// SPDX-License-Identifier: GPL-2.0
/* The KUnit suites that need no adapter. */
#include <linux/module.h>

#include "seed.h"

static unsigned long long vcx_seed = 1;
module_param_named(seed, vcx_seed, ullong, 0644);
MODULE_PARM_DESC(seed, "seed of the random cases (default: 1)");

void vcx_test_seed(struct kunit *test, struct rnd_state *random)
{
	kunit_info(test, "seed=%llu\n", vcx_seed);
	prandom_seed_state(random, vcx_seed);
}

MODULE_DESCRIPTION("KUnit tests of vcx_ib");
/* MODULE_IMPORT_NS() takes quotes from Linux 6.13 on, and none before. */
MODULE_INFO(import_ns, "EXPORTED_FOR_KUNIT_TESTING");
MODULE_LICENSE("GPL");
