/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Time, in milliseconds. */
#include <time.h>

#include "survey.h"

#define NS_PER_MS 1e6
#define NAP_MS 1

double now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * MS_PER_SECOND + now.tv_nsec / NS_PER_MS;
}

void sleep_ms(double ms)
{
    struct timespec span = { .tv_sec = ms / MS_PER_SECOND };

    if (ms > 0) {
        span.tv_nsec = (ms - span.tv_sec * MS_PER_SECOND) * NS_PER_MS;
        nanosleep(&span, NULL);
    }
}

bool nap_before(double deadline)
{
    if (now_ms() >= deadline) {
        return false;
    }
    sleep_ms(NAP_MS);
    return true;
}
