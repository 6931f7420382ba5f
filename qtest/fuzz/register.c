/*
 * vcx fuzzing: the targets, as QEMU's fuzzer wants them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/module.h"
#include "tests/qtest/fuzz/fuzz.h"
#include "stage.h"

static Adapter adapter = { .run_main_loop = flush_events };
static const Target *chosen;

static GString *command_line(FuzzTarget *fuzz_target)
{
    g_autofree char *arguments = NULL;
    int qemu_end;

    chosen = fuzz_target->opaque;
    arguments = adapter_arguments(chosen->properties, &adapter.wire, &qemu_end);
    return g_string_append(g_string_new("qemu -accel qtest -display none "),
                           arguments);
}

static void attach(QTestState *qts)
{
    adapter.qts = qts;
    adapter_attach(&adapter);
    /* Setting the stage needs only the numbers of objects, and is faster so. */
    adapter.answer_size = VCX_CMD_INLINE_SIZE;
}

static void play(QTestState *qts, const unsigned char *data, size_t size)
{
    target_play(chosen, &adapter, data, size);
}

static void register_targets(void)
{
    for (const Target *each = targets; each < targets + TARGET_COUNT; each++) {
        fuzz_add_target(&(FuzzTarget) {
            .name = g_strconcat("vcx-", each->name, NULL),
            .description = each->description,
            .get_init_cmdline = command_line,
            .pre_fuzz = attach,
            .fuzz = play,
            .opaque = (void *)each,
        });
    }
}

fuzz_target_init(register_targets);
