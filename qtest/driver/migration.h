/*
 * A libqos driver for vcx: moving a machine to another QEMU
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_MIGRATION_H
#define VCX_DRIVER_MIGRATION_H

#include "state.h"

/* A QEMU that waits for a machine, and outlives a refusal. */
typedef struct Destination {
    QTestState *qts;
    /* Has what it writes to standard error. */
    char *log_path;
} Destination;

Destination destination_start(const char *properties);
void destination_stop(Destination *to);
/* Waits for the end of a QEMU's migration, in or out. */
bool migration_succeeds(QTestState *qts);

/* Returns the whole stream, and leaves the machine paused. */
GByteArray *migrate_out(Adapter *a);
bool migrate_in(Destination *to, const GByteArray *stream);
/* Starts a live migration; migration_succeeds() tells both ends' outcome. */
void migrate_live(Adapter *a, Destination *to);

/* Waits for the adapter's refusal, which must match the glob @why. */
void expect_refusal(Destination *to, const char *why);
/* Has the driver go on with the machine that has arrived at @to. */
void adapter_follow(Adapter *a, Destination *to);

#endif
