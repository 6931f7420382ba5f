/*
 * vcx: the clock for acknowledgement time-outs; timeout.c explains it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_TIMEOUT_H
#define VCX_ROCE_TIMEOUT_H

#include "hw/rdma/net/port.h"

#define VCX_NEVER INT64_MAX

/* A QP's wait for an acknowledgement or a response. */
typedef struct VcxAckWait {
    QTAILQ_ENTRY(VcxAckWait) link;
    /* When it began, on the ACK clock.  Later waits begin no earlier. */
    int64_t since;
    int64_t timeout;
    /* Is scheduled when the time is up. */
    VcxWork *work;
    bool expired;
} VcxAckWait;

typedef struct VcxAckClock {
    VcxPort *port;
    /* Oldest first. */
    QTAILQ_HEAD(, VcxAckWait) line;
    /* On this clock; no wait ends sooner. */
    int64_t deadline;
    /* How far it is behind the virtual clock. */
    int64_t lag;

    /* The current tick, on the virtual clock. */
    int64_t tick_start;
    int64_t tick_end;
    QEMUTimer timer;
} VcxAckClock;

void vcx_ack_clock_init(VcxAckClock *clock, VcxPort *port);

/* Call only when no QP is waiting. */
void vcx_ack_clock_reset(VcxAckClock *clock);

/* Joins the line, unless @wait is in it.  @timeout may be VCX_NEVER. */
void vcx_ack_wait_begin(VcxAckClock *clock, VcxAckWait *wait, int64_t timeout);

/* A response has come for @wait, so the time of those behind it restarts. */
void vcx_ack_wait_served(VcxAckClock *clock, VcxAckWait *wait);
void vcx_ack_wait_end(VcxAckClock *clock, VcxAckWait *wait);

/* The line is left to the caller, who knows whose waits they are. */
void vcx_ack_clock_save(const VcxAckClock *clock, VcxStream *s);
void vcx_ack_clock_load(VcxAckClock *clock, VcxStream *s);
void vcx_ack_wait_save(const VcxAckWait *wait, VcxStream *s);
/* Puts @wait at the end of the line. */
void vcx_ack_wait_load(VcxAckClock *clock, VcxAckWait *wait, VcxStream *s);

#endif
