/*
 * vcx: the retransmission time-outs of a QP whose peer does not answer
 *
 * A card first retransmits quickly, with waits that grow up to the QP's
 * time-out, and counts all of that as one retry.  Each further wait is twice
 * the time-out.  The figures come from published measurements of a ConnectX-6.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/rdma/roce/backoff.h"

#define TIMEOUT_UNIT_NS     4096LL
/* Shorter time-outs act as this one. */
#define LEAST_TIMEOUT       16
/* With a retry_count of 0, a card mostly behaves as with this one. */
#define RETRIES_FOR_ZERO    4

#define QUICK_UNIT_NS       (TIMEOUT_UNIT_NS << 13)
/* A card's first wait is from 12 ms to this.  The longest suits slow peers. */
#define FIRST_WAIT_NS       (71400 * SCALE_US)

#define WAITED_TRIES        8

static int64_t quick_wait(unsigned index)
{
    static const uint8_t units[] = { 0, 2, 3, 6, 16, 24, 64 };
    unsigned listed = MIN(index, ARRAY_SIZE(units) - 1);

    return index ? (QUICK_UNIT_NS * units[listed]) << (index - listed)
                 : FIRST_WAIT_NS;
}

static VcxBackoff as_a_card(unsigned timeout, unsigned expired)
{
    int64_t nominal = TIMEOUT_UNIT_NS << MAX(timeout, LEAST_TIMEOUT);
    unsigned quick = 1;

    /* Counts the quick waits, as far as that matters. */
    while (quick <= expired + 1 && quick_wait(quick) <= nominal) {
        quick++;
    }
    if (expired < quick) {
        return (VcxBackoff) { quick_wait(expired), true, expired + 1 == quick };
    }
    return (VcxBackoff) {
        expired == quick ? MIN(quick_wait(expired), 2 * nominal) : 2 * nominal,
        .costs_retry = true,
    };
}

VcxBackoff vcx_backoff(const VcxRetryPolicy *policy, unsigned expired)
{
    if (policy->min_timeout_ms == VCX_CARD_TIMEOUTS) {
        return as_a_card(policy->timeout, expired);
    }
    return (VcxBackoff) {
        MAX(TIMEOUT_UNIT_NS << policy->timeout,
            (int64_t)policy->min_timeout_ms * SCALE_MS),
        .costs_retry = true,
    };
}

unsigned vcx_backoff_retries(const VcxRetryPolicy *policy)
{
    return policy->min_timeout_ms == VCX_CARD_TIMEOUTS ?
           (policy->retry_count ?: RETRIES_FOR_ZERO) - 1 :
           policy->retry_count;
}

int64_t vcx_wait_limit(const VcxSettings *settings, int64_t least_ms)
{
    uint64_t min_ms = settings->min_ack_timeout_ms;
    int64_t try_ms = min_ms == VCX_CARD_TIMEOUTS ? 0 : min_ms;

    return MAX(WAITED_TRIES * try_ms, least_ms) * SCALE_MS;
}
