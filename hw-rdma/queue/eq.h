/*
 * vcx: event queues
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
    VcxCore *core;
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

/* @events has a bit for each type of asynchronous event that the EQ wants. */
VcxEq *vcx_eq_new(VcxCore *core, uint64_t events);

void vcx_eq_post(VcxEq *eq, VcxEqe eqe);
void vcx_eq_doorbell(VcxCore *core, uint32_t uar, uint32_t value, bool arm);
VcxEqInfo *vcx_eq_describe(const VcxEq *eq);

bool vcx_event_is_wanted(VcxCore *core, uint8_t type);
bool vcx_event_has_room(VcxCore *core, uint8_t type);
void vcx_event_post(VcxCore *core, VcxEqe eqe);
void vcx_event_post_for_queue(VcxCore *core, uint8_t type, uint32_t number);

#endif
