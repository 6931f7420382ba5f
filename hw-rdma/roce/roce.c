/*
 * vcx: the RDMA engine's state that all QPs of a function share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/roce/backoff.h"
#include "hw/rdma/roce/multicast.h"
#include "hw/rdma/roce/network.h"

/* How soon a receive that is posted to a failed QP is flushed. */
#define FLUSH_INTERVAL_NS (10 * SCALE_MS)

/* The port waits for its netdev this long, or for eight tries of a QP. */
#define LEAST_STALL_MS 2000

static void arm_flush_timer(VcxRoce *roce)
{
    if (!QLIST_EMPTY(&roce->failed_qps) && !timer_pending(&roce->flush_timer)) {
        timer_mod(&roce->flush_timer, vcx_now() + FLUSH_INTERVAL_NS);
    }
}

static void poll_failed_qps(void *opaque)
{
    VcxRoce *roce = opaque;
    VcxQp *qp;

    QLIST_FOREACH(qp, &roce->failed_qps, failed_link) {
        vcx_schedule(&qp->connection.work);
    }
    arm_flush_timer(roce);
}

void vcx_roce_poll_failed(VcxRoce *roce, VcxQp *qp)
{
    QLIST_INSERT_HEAD(&roce->failed_qps, qp, failed_link);
    arm_flush_timer(roce);
}

void vcx_roce_init(VcxRoce *roce, VcxFunction *fn, VcxPort *port)
{
    *roce = (VcxRoce) { .fn = fn, .port = port };
    fn->roce = roce;
    timer_init_ns(&roce->flush_timer, QEMU_CLOCK_VIRTUAL, poll_failed_qps,
                  roce);
    vcx_port_set_stall_limit(port,
                             vcx_wait_limit(fn->settings, LEAST_STALL_MS));
    vcx_ack_clock_init(&roce->ack_clock, port);
    vcx_delivery_init(roce);
}

void vcx_roce_reset(VcxRoce *roce)
{
    timer_del(&roce->flush_timer);
    vcx_ack_clock_reset(&roce->ack_clock);
    vcx_multicast_reset(roce);
    vcx_congestion_reset(roce);
}
