/*
 * vcx: the adapter's free-running and real-time clocks
 *
 * Both follow QEMU's virtual clock.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_CLOCK_H
#define VCX_CORE_CLOCK_H

#include "hw/rdma/core/settings.h"
#include "hw/rdma/core/stream.h"

/* How far the real-time clock can be tuned, in parts per billion. */
#define VCX_MAX_DRIFT 50000000

/* The real-time clock, which the driver sets and tunes. */
typedef struct VcxRealTime {
    /* It showed @nanoseconds when the virtual clock showed @since. */
    uint64_t nanoseconds;
    int64_t since;
    int32_t drift;
} VcxRealTime;

/* The virtual clock, in nanoseconds. */
int64_t vcx_now(void);
/* The free-running counter, at the profile's frequency. */
uint64_t vcx_ticks(const VcxSettings *settings);

uint64_t vcx_real_time_ns(const VcxRealTime *clock);
/* In the format of registers and CQEs: seconds << 32 | nanoseconds. */
uint64_t vcx_real_time_stamp(const VcxRealTime *clock);
void vcx_real_time_set(VcxRealTime *clock, uint64_t nanoseconds, int32_t drift);

void vcx_real_time_save(const VcxRealTime *clock, VcxStream *s);
void vcx_real_time_load(VcxRealTime *clock, VcxStream *s);

#endif
