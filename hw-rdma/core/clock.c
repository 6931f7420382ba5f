/*
 * vcx: the adapter's free-running and real-time clocks
 *
 * Both follow QEMU's virtual clock.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/rdma/core/clock.h"

int64_t vcx_now(void)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

uint64_t vcx_ticks(const VcxSettings *settings)
{
    return muldiv64(vcx_now(), settings->profile->clock_khz, SCALE_MS);
}

uint64_t vcx_real_time_ns(const VcxRealTime *clock)
{
    return clock->nanoseconds +
           muldiv64(MAX(vcx_now() - clock->since, 0),
                    NANOSECONDS_PER_SECOND + clock->drift,
                    NANOSECONDS_PER_SECOND);
}

uint64_t vcx_real_time_stamp(const VcxRealTime *clock)
{
    uint64_t time = vcx_real_time_ns(clock);

    return time / NANOSECONDS_PER_SECOND << 32 | time % NANOSECONDS_PER_SECOND;
}

void vcx_real_time_set(VcxRealTime *clock, uint64_t nanoseconds, int32_t drift)
{
    *clock = (VcxRealTime) { nanoseconds, vcx_now(), drift };
}

static const VMStateDescription vmstate_real_time = {
    .name = "vcx/real-time",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(nanoseconds, VcxRealTime),
        VMSTATE_INT64(since, VcxRealTime),
        VMSTATE_INT32(drift, VcxRealTime),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_real_time_save(const VcxRealTime *clock, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_real_time, clock);
}

void vcx_real_time_load(VcxRealTime *clock, VcxStream *s)
{
    VcxRealTime own = { };

    vcx_load_fields(s, &vmstate_real_time, &own);
    if (vcx_require(s, own.since >= 0 && own.drift >= -VCX_MAX_DRIFT &&
                    own.drift <= VCX_MAX_DRIFT,
                    "the real-time clock is out of range")) {
        *clock = own;
    }
}
