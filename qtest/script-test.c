/*
 * vcx: the fuzzer's scripts, both random ones and those that are kept
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "fuzz/stage.h"

#define RANDOM_SCRIPTS  25
#define RANDOM_SIZE     600

static void expect_no_harm(const Target *target, const GPtrArray *scripts)
{
    g_autofree char *properties = target_properties(target);
    Adapter a;
    uint64_t commands;

    adapter_start(&a, properties, true);
    for (unsigned i = 0; i < scripts->len; i++) {
        target_play(target, &a, g_bytes_get_data(scripts->pdata[i], NULL),
                    g_bytes_get_size(scripts->pdata[i]));
        g_assert_cmpuint(memory_used(&a), ==, 0);
    }
    ignore_log(&a);

    commands = command_count(a.qts, "CREATE_QP", "count");
    g_assert_cmpuint(commands, >=, scripts->len * STAGE_QPS);
    clear_faults(a.qts);
    adapter_bring_up(&a);
    if (target->has_subnet) {
        expect_subnet_working(&a);
    } else {
        expect_working(&a);
    }
    adapter_stop(&a);
}

static GPtrArray *scripts_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
}

static void test_random(const void *target)
{
    g_autoptr(GPtrArray) scripts = scripts_new();

    while (scripts->len < RANDOM_SCRIPTS) {
        uint8_t data[RANDOM_SIZE];

        /* Mostly ordinary choices, or else the first move breaks its QP. */
        for (size_t i = 0; i < sizeof(data); i++) {
            data[i] = g_test_rand_int_range(0, 3) ? 0 : g_test_rand_int();
        }
        g_ptr_array_add(scripts, g_bytes_new(data, sizeof(data)));
    }
    expect_no_harm(target, scripts);
}

/* Plays each line of base64 in a file whose name is that of a target. */
static void test_kept(const void *opaque)
{
    const Target *target = opaque;
    g_autofree char *path = g_strdup_printf("%s/fuzz/kept/%s.txt", QTEST_SOURCE,
                                            target->name);
    g_autoptr(GPtrArray) scripts = scripts_new();
    g_autofree char *text = NULL;
    g_auto(GStrv) lines = NULL;

    g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
    lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        size_t size;

        if (**line && **line != '#') {
            void *data = g_base64_decode(*line, &size);

            g_ptr_array_add(scripts, g_bytes_new_take(data, size));
        }
    }
    g_assert_cmpuint(scripts->len, >, 0);
    expect_no_harm(target, scripts);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    for (const Target *each = targets; each < targets + TARGET_COUNT; each++) {
        g_autofree char *random = g_strconcat("script/random/", each->name,
                                              NULL);
        g_autofree char *kept = g_strconcat("script/kept/", each->name, NULL);

        qtest_add_data_func(random, each, test_random);
        qtest_add_data_func(kept, each, test_kept);
    }
    return g_test_run();
}
