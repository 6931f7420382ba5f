/*
 * vcx: packet pacing, which limits the rate of an Ethernet send queue
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/eth/pacing.h"

/* A queue may catch up on this much time, since timers fire late. */
#define SLACK_NS SCALE_MS

static void time_is_paid(void *opaque)
{
    VcxPacer *pacer = opaque;

    vcx_schedule(pacer->work);
}

void vcx_pacer_init(VcxPacer *pacer, VcxWork *work)
{
    pacer->work = work;
    timer_init_ns(&pacer->timer, QEMU_CLOCK_VIRTUAL, time_is_paid, pacer);
}

void vcx_pacer_reset(VcxPacer *pacer)
{
    timer_del(&pacer->timer);
    pacer->paid_until = 0;
}

bool vcx_pacer_may_send(VcxPacer *pacer)
{
    if (!pacer->paid_until || pacer->paid_until <= vcx_now()) {
        return true;
    }
    timer_mod(&pacer->timer, pacer->paid_until);
    return false;
}

void vcx_pacer_charge(VcxPacer *pacer, VcxFunction *fn, uint32_t rate,
                      size_t len)
{
    const VcxRate *entry = rate ? vcx_find(fn, VCX_KIND_RATE, rate) : NULL;

    if (entry) {
        pacer->paid_until = MAX(pacer->paid_until, vcx_now() - SLACK_NS) +
                            (int64_t)len * BITS_PER_BYTE * SCALE_MS /
                            entry->kbits_per_second;
    }
}

const VMStateDescription vmstate_vcx_pacer = {
    .name = "vcx/pacer",
    .fields = (const VMStateField[]) {
        VMSTATE_INT64(paid_until, VcxPacer),
        VMSTATE_TIMER(timer, VcxPacer),
        VMSTATE_END_OF_LIST()
    },
};

static void rate_save(VcxObject *obj, VcxStream *s)
{
    vcx_save_number(s, container_of(obj, VcxRate, obj)->kbits_per_second);
}

static void rate_load(VcxObject *obj, VcxStream *s)
{
    container_of(obj, VcxRate, obj)->kbits_per_second =
        vcx_load_number(s, "the rate", VCX_MIN_RATE, VCX_MAX_RATE);
}

const VcxObjectClass vcx_rate_class = {
    .kind = VCX_KIND_RATE,
    .size = sizeof(VcxRate),
    .save = rate_save,
    .load = rate_load,
};
