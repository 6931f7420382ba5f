/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the supervisor of random-verbs shares with its workers. */
#ifndef RANDOM_VERBS_H
#define RANDOM_VERBS_H

#include <stdatomic.h>

#include "rig.h"

#define MAX_VERBS 64

/* In shared memory, so that it survives the workers. */
typedef struct Tally {
    atomic_long succeeded[MAX_VERBS];
    atomic_long refused;
    /* Work requests that completed with success. */
    atomic_long completions;
    /* Workers that found their device gone. */
    atomic_long orphans;
} Tally;

/* Returns NULL past the last one. */
const char *verb_name(size_t verb);
/* Waits for a device, and calls verbs until a while after that has gone. */
void work(Tally *tally);

static inline unsigned below(unsigned limit)
{
    return random() % limit;
}

#endif
