/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A port's hw_counters in sysfs. */
#ifndef COUNTERS_H
#define COUNTERS_H

#include "survey.h"

#define MOST_COUNTERS 128

typedef struct Counter {
    char name[56];
    int64_t value;
} Counter;

typedef struct Counters {
    unsigned count;
    Counter each[MOST_COUNTERS];
} Counters;

/* Reads them all, sorted by name.  A port that has none gives none. */
void counters_read(Counters *counters, struct ibv_context *context, int port);
/* Adds to the counter of that name, which is made if it is new. */
void counters_add(Counters *counters, const char *name, int64_t value);

#endif
