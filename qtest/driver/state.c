/*
 * A libqos driver for vcx: the adapter's saved state
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "state.h"

/* After these, reloads get rarer, so that a flood takes no hours. */
#define STEPS_ALWAYS_RELOADED 256

Envelope *state_envelope(const GByteArray *state, const char *section)
{
    /* The name ends a path, and an instance of 0 and a version follow it. */
    g_autofree char *name = g_strconcat("/", section, NULL);
    uint8_t *found = memmem(state->data, state->len, name, strlen(name) + 1);

    g_assert_nonnull(found);
    return (Envelope *)(found + strlen(name) + 2 * sizeof(uint32_t));
}

void envelope_seal(Envelope *envelope)
{
    envelope->checksum = cpu_to_be32(crc32(0, envelope->contents,
                                           envelope_size(envelope)));
}

static bool is_due(uint64_t step)
{
    uint64_t lap = step / STEPS_ALWAYS_RELOADED;

    return step % (1 + lap * lap) == 0;
}

bool state_reload(Adapter *a)
{
    g_autoptr(QDict) result = qtest_qmp_assert_success_ref(
        a->qts, "{ 'execute': 'x-vcx-reload', 'arguments': { 'id': 'vcx0' } }");

    return qdict_get_bool(result, "reloaded");
}

void state_reload_if_asked(Adapter *a)
{
    if (a->reloads && is_due(a->steps++)) {
        state_reload(a);
    }
}
