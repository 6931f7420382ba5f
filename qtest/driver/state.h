/*
 * A libqos driver for vcx: the adapter's saved state
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_STATE_H
#define VCX_DRIVER_STATE_H

#include "qemu/bswap.h"
#include "adapter.h"

/* The names of the adapter's sections. */
#define ADAPTER_SECTION     "vcx"
#define IDENTITY_SECTION    "vcx-identity"

/* How such a section begins.  The contents follow. */
typedef struct QEMU_PACKED Envelope {
    uint64_t size;
    uint32_t checksum;
    uint8_t contents[];
} Envelope;

/* Finds a section in a migration stream. */
Envelope *state_envelope(const GByteArray *state, const char *section);
static inline size_t envelope_size(const Envelope *envelope)
{
    return be64_to_cpu(envelope->size);
}

/* Makes the checksum fit contents that were changed. */
void envelope_seal(Envelope *envelope);

/* Saves, wipes and loads the adapter, unless frames wait for the wire. */
bool state_reload(Adapter *a);

/*
 * The driver calls this before each of its steps.  If VCX_TEST_RELOAD is set,
 * it reloads the adapter, which no test must notice.
 */
void state_reload_if_asked(Adapter *a);

#endif
