/*
 * vcx: event queues (EQs), through which the adapter interrupts the driver
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_QUEUE_EQ_H
#define VCX_QUEUE_EQ_H

#include "hw/rdma/vcx-ifc.h"
#include "hw/rdma/vcx-regs.h"
#include "hw/rdma/queue/ring.h"

typedef struct VcxEq {
    VcxObject obj;
    VcxRing ring;
    uint32_t uar;
    uint32_t vector;
    uint64_t events;
    bool ignore_overrun;

    uint32_t producer;
    uint32_t consumer;
    bool armed;
    VcxRingState state;
} VcxEq;

extern const VcxObjectClass vcx_eq_class;

/* @events has a bit for each type of asynchronous event that the EQ wants. */
void vcx_eq_subscribe(VcxEq *eq, uint64_t events);

void vcx_eq_post(VcxEq *eq, VcxEqe eqe);
void vcx_eq_doorbell(VcxFunction *fn, uint32_t uar, uint32_t value, bool arm);

bool vcx_event_is_wanted(VcxFunction *fn, uint8_t type);
bool vcx_event_has_room(VcxFunction *fn, uint8_t type);
void vcx_event_post(VcxFunction *fn, VcxEqe eqe);
/* @queue is a QP or an SRQ. */
void vcx_event_post_for_queue(const VcxObject *queue, uint8_t type);

#endif
