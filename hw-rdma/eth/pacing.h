/*
 * vcx: packet pacing, which limits the rate of an Ethernet send queue
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ETH_PACING_H
#define VCX_ETH_PACING_H

#include "qemu/timer.h"
#include "hw/rdma/core/function.h"

/* In kbit/s. */
#define VCX_MIN_RATE 1
#define VCX_MAX_RATE 100000000

/* An entry of the table of rates.  Each queue that names it gets that rate. */
typedef struct VcxRate {
    VcxObject obj;
    uint32_t kbits_per_second;
} VcxRate;

extern const VcxObjectClass vcx_rate_class;

typedef struct VcxPacer {
    VcxWork *work;
    /* When what has been sent so far is paid for. */
    int64_t paid_until;
    QEMUTimer timer;
} VcxPacer;

void vcx_pacer_init(VcxPacer *pacer, VcxWork *work);
/* Lets the next frame go at once.  Call this before freeing the pacer. */
void vcx_pacer_reset(VcxPacer *pacer);

/* If the queue has to wait, schedules its work for later and returns false. */
bool vcx_pacer_may_send(VcxPacer *pacer);
/* Accounts for @len bytes at entry number @rate, if there is one. */
void vcx_pacer_charge(VcxPacer *pacer, VcxFunction *fn, uint32_t rate,
                      size_t len);

extern const VMStateDescription vmstate_vcx_pacer;

#endif
