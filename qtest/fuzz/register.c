/*
 * vcx fuzzing: the targets, as QEMU's fuzzer wants them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "io/channel-buffer.h"
#include "migration/qemu-file.h"
#include "qemu/module.h"
#include "tests/qtest/fuzz/fuzz.h"
#include "../driver/state.h"
#include "stage.h"

/* What comes before the adapter's section in a stream, as far as we care. */
static const char section_head[] = "/" ADAPTER_SECTION "\0\0\0\0\0\0\0";

static DeviceState *find_adapter(void)
{
    return DEVICE(object_resolve_path("vcx0", NULL));
}

static GByteArray *save_adapter(void)
{
    g_autoptr(QIOChannelBuffer) buffer = qio_channel_buffer_new(0);
    QEMUFile *f = qemu_file_new_output(QIO_CHANNEL(buffer));
    DeviceState *dev = find_adapter();
    GByteArray *state = g_byte_array_new();

    qemu_put_buffer(f, (const uint8_t *)section_head, sizeof(section_head));
    vcx_vmstate_save(f, qdev_get_vmsd(dev), dev);
    /* Loading looks ahead for subsections. */
    qemu_put_byte(f, 0);
    qemu_fflush(f);
    g_byte_array_append(state, buffer->data, buffer->usage);
    qemu_fclose(f);
    return state;
}

static bool load_adapter(const GByteArray *state)
{
    g_autoptr(QIOChannelBuffer) buffer = qio_channel_buffer_new(state->len);
    QEMUFile *f = qemu_file_new_input(QIO_CHANNEL(buffer));
    DeviceState *dev = find_adapter();
    bool is_loaded;

    memcpy(buffer->data, state->data, state->len);
    buffer->usage = state->len;
    buffer->offset = sizeof(section_head);
    is_loaded = vcx_vmstate_load(f, qdev_get_vmsd(dev), dev);
    qemu_fclose(f);
    return is_loaded;
}

static const InProcess in_process = {
    .run_main_loop = flush_events,
    .save = save_adapter,
    .load = load_adapter,
};

static Adapter adapter = { .in_process = &in_process };
static const Target *chosen;

static GString *command_line(FuzzTarget *fuzz_target)
{
    g_autofree char *properties = target_properties(fuzz_target->opaque);
    g_autofree char *arguments = NULL;
    int qemu_end;

    chosen = fuzz_target->opaque;
    arguments = adapter_arguments(properties, &adapter.wire, &qemu_end);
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
