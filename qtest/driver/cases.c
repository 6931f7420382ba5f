/*
 * A libqos driver for vcx: test cases and their seed
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "adapter.h"

void fill_random(void *data, size_t len)
{
    for (uint8_t *byte = data; len--; byte++) {
        *byte = g_test_rand_int();
    }
}

typedef struct Case {
    AdapterTest *test;
    const char *properties;
} Case;

static void run_case(const void *opaque)
{
    const Case *c = opaque;
    Adapter a;

    adapter_start(&a, c->properties, true);
    adapter_bring_up(&a);
    c->test(&a);
    adapter_stop(&a);
}

void add_adapter_test(const char *name, AdapterTest *test,
                      const char *properties)
{
    /* GLib would free only the cases that it runs. */
    static Case cases[64];
    static size_t count;

    g_assert_cmpuint(count, <, ARRAY_SIZE(cases));
    cases[count] = (Case) { test, properties };
    qtest_add_data_func(name, &cases[count++], run_case);
}

void init_tests(int *argc, char ***argv)
{
    static char seed[] = "--seed=R02S0000000100000002000000030000000c";
    static char *arguments[64];

    /* Of two seeds the later one counts. */
    g_assert_cmpint(*argc + 2, <=, ARRAY_SIZE(arguments));
    arguments[0] = (*argv)[0];
    arguments[1] = seed;
    memcpy(arguments + 2, *argv + 1, (*argc - 1) * sizeof(char *));
    *argv = arguments;
    ++*argc;
    g_test_init(argc, argv, NULL);
}
