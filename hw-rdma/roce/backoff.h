/*
 * vcx: the retransmission time-outs of a QP whose peer does not answer
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_BACKOFF_H
#define VCX_ROCE_BACKOFF_H

#include "hw/rdma/core/settings.h"

/* What decides the waits: two attributes of the QP, and the property. */
typedef struct VcxRetryPolicy {
    uint8_t timeout;
    uint8_t retry_count;
    uint64_t min_timeout_ms;
} VcxRetryPolicy;

/* One wait in a series of time-outs, and what its expiry means. */
typedef struct VcxBackoff {
    int64_t nanoseconds;
    /* It belongs to the quick phase, which has a counter of its own. */
    bool is_quick;
    bool costs_retry;
} VcxBackoff;

/* Describes the wait that follows @expired others.  The timeout is not 0. */
VcxBackoff vcx_backoff(const VcxRetryPolicy *policy, unsigned expired);

/* How many retries may be used up before a wait that costs one is fatal. */
unsigned vcx_backoff_retries(const VcxRetryPolicy *policy);

/*
 * Returns how many nanoseconds to wait for a peer: @least_ms, or eight tries
 * of a QP if min-ack-timeout-ms makes those longer.
 */
int64_t vcx_wait_limit(const VcxSettings *settings, int64_t least_ms);

#endif
