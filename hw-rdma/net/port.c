/*
 * vcx: the adapter's physical port, between its switch and the link
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/net/port.h"
#include "hw/rdma/net/vport.h"
#include "hw/rdma/queue/eq.h"
#include "hw/rdma/trace.h"

#define STALL_TICK_NS (50 * SCALE_MS)

FIELD(PORT_EVENT, NUMBER, 4, 4)

/* The port's errors and drops count as the PF's. */
static VcxFunction *owner(const VcxPort *port)
{
    return port->adapter->functions[0];
}

bool vcx_port_is_up(VcxPort *port)
{
    return port->admin_up && !port->broken_by &&
           vcx_link_has_carrier(&port->link);
}

void vcx_port_report(VcxFunction *fn, VcxPortEvent event)
{
    vcx_event_post(fn, (VcxEqe) {
        .type = MLX5_EVENT_TYPE_CODING_PORT_STATE_CHANGE,
        .subtype = event,
        .port.number = FIELD_DP8(0, PORT_EVENT, NUMBER, 1),
    });
}

static bool is_infiniband(const VcxPort *port)
{
    return vcx_is_infiniband(port->adapter->settings);
}

static void report_to_functions(VcxPort *port, bool up)
{
    VCX_FOREACH_FUNCTION(fn, port->adapter) {
        if (fn->vport->policy.link_mode == VCX_LINK_MODE_AS_PORT) {
            vcx_port_report(fn, up ? VCX_PORT_EVENT_ACTIVE
                                   : VCX_PORT_EVENT_DOWN);
        }
    }
}

static bool report_step(VcxWork *work)
{
    VcxPort *port = container_of(work, VcxPort, report_work);
    bool up = vcx_port_is_up(port), has_changed = up != port->reported_up;

    if (has_changed) {
        port->reported_up = up;
        trace_vcx_port_state(up);
    }
    if (has_changed && !up) {
        vcx_link_withdraw(&port->link);
        vcx_link_purge(&port->link);
    }
    if (is_infiniband(port)) {
        vcx_ib_train(port);
    } else if (has_changed) {
        report_to_functions(port, up);
    }
    return false;
}

void vcx_port_set_admin(VcxPort *port, bool up)
{
    port->admin_up = up;
    report_step(&port->report_work);
}

static void carrier_changed(VcxLink *link)
{
    VcxPort *port = container_of(link, VcxPort, link);

    vcx_enter(port->adapter);
    if (!vcx_link_has_carrier(link)) {
        vcx_link_purge(link);
    }
    /* The VM may be paused. */
    vcx_schedule(&port->report_work);
    vcx_leave(port->adapter);
}

void vcx_port_break(VcxPort *port, const VcxFate *fate)
{
    /* A link that is down until its rule is cleared stays so. */
    if (!fate->rule ||
        (port->broken_by && !timer_pending(&port->repair_timer))) {
        return;
    }
    vcx_errors_add(owner(port), fate->rule, "the link went down");
    port->broken_by = fate->rule;
    timer_del(&port->repair_timer);
    if (fate->delay) {
        timer_mod(&port->repair_timer, vcx_now() + fate->delay);
    }
    vcx_schedule(&port->report_work);
}

static void repair(void *opaque)
{
    VcxPort *port = opaque;

    timer_del(&port->repair_timer);
    port->broken_by = 0;
    vcx_schedule(&port->report_work);
}

void vcx_port_rules_removed(VcxPort *port)
{
    if (port->broken_by &&
        !vcx_faults_find(&port->adapter->faults, port->broken_by, NULL)) {
        repair(port);
    }
    vcx_lane_set_closed(port->adapter, VCX_LANE_DELAYED, false);
}

static bool link_survives(VcxPort *port)
{
    VcxFate fate = vcx_fault_point(owner(port), &(VcxFaultEvent) {
        .target = VCX_FAULT_TARGET_LINK,
        .occasion = VCX_OCCASION_FRAME,
    });

    vcx_port_break(port, &fate);
    return !fate.rule;
}

void vcx_port_drop(VcxPort *port, VcxDirection direction, VcxDropCause cause,
                   size_t len)
{
    vcx_vport_drop(owner(port)->vport, direction, cause, len);
}

/* Counts a frame, and says whether it gets across. */
static bool passes(VcxPort *port, VcxDirection direction, const uint8_t *frame,
                   size_t len)
{
    if (!vcx_port_is_up(port) || !link_survives(port)) {
        vcx_drop(owner(port), direction, VCX_DROP_CAUSE_LINK_DOWN);
        return false;
    }
    vcx_wire_count(&port->wire[direction], frame, len, port->mtu);
    if (len + ETH_FCS_LEN > port->mtu) {
        vcx_vport_drop_long(owner(port)->vport, direction, len);
        return false;
    }
    if (len < ETH_HLEN) {
        vcx_port_drop(port, direction, VCX_DROP_CAUSE_BAD_LENGTH, len);
        return false;
    }
    return true;
}

static bool is_stalled(const VcxPort *port)
{
    return port->waited >= port->stall_limit;
}

static bool is_waiting(const VcxPort *port)
{
    return port && port->unsent && !is_stalled(port);
}

static bool holds_timed_requests(const VcxPort *port)
{
    return is_waiting(port) || is_waiting(vcx_port_helper(port));
}

static int64_t own_blocked_since(const VcxPort *port)
{
    return port && vcx_link_is_held_up(&port->link) ? 0 :
           is_waiting(port) ? port->blocked_since : INT64_MAX;
}

int64_t vcx_port_blocked_since(const VcxPort *port)
{
    return MIN(own_blocked_since(port),
               own_blocked_since(vcx_port_helper(port)));
}

void vcx_port_set_stall_limit(VcxPort *port, int64_t limit)
{
    port->stall_limit = limit;
    /* The netdev gives up first, since our stall would affect every peer. */
    vcx_link_set_patience(&port->link, limit - limit / 4);
}

static void update_lanes(VcxPort *port)
{
    for (VcxLane lane = VCX_LANE_WIRE_CONTROL; lane <= VCX_LANE_WIRE_REPLIES;
         lane++) {
        vcx_lane_set_closed(port->adapter, lane, vcx_port_is_backed_up(port));
    }
    vcx_lane_set_closed(port->adapter, VCX_LANE_WIRE_TIMED,
                        holds_timed_requests(port));
}

static void wait_changed(VcxPort *port)
{
    update_lanes(port);
    if (port->sibling && vcx_port_bonded(port->sibling)) {
        update_lanes(port->sibling);
    }
    if (is_waiting(port)) {
        timer_mod(&port->stall_timer, vcx_now() + STALL_TICK_NS);
    } else {
        timer_del(&port->stall_timer);
    }
}

void vcx_port_set_lag(VcxPort *port, VcxLag lag)
{
    port->lag = lag;
    update_lanes(port);
}

/* A late tick counts as one: a host that paused us may have paused the peer. */
static void stall_tick(void *opaque)
{
    VcxPort *port = opaque;

    port->waited += STALL_TICK_NS;
    wait_changed(port);
}

/* The netdev has taken a frame, or been given the first that it cannot. */
static void restart_wait(VcxPort *port)
{
    port->blocked_since = vcx_now();
    port->waited = 0;
    if (!port->unsent) {
        port->unsent_bytes = 0;
    }
    wait_changed(port);
}

bool vcx_port_may_send(VcxPort *port, VcxWork *work)
{
    if (!vcx_port_is_backed_up(port)) {
        return true;
    }
    vcx_schedule_in(work,
                    work->lane == VCX_LANE_CONTROL ? VCX_LANE_WIRE_CONTROL :
                    work->lane == VCX_LANE_REQUESTS ? VCX_LANE_WIRE_REQUESTS :
                    VCX_LANE_WIRE_REPLIES);
    return false;
}

bool vcx_port_may_send_timed(VcxPort *port, VcxWork *work)
{
    if (!holds_timed_requests(port)) {
        return true;
    }
    vcx_schedule_in(work, VCX_LANE_WIRE_TIMED);
    return false;
}

static void take_result(VcxPort *port, VcxLinkResult result, size_t len)
{
    switch (result) {
    case VCX_LINK_SENT:
        break;
    case VCX_LINK_QUEUED:
        port->unsent_bytes += len + VCX_ALLOCATION_OVERHEAD;
        if (!port->unsent++) {
            restart_wait(port);
        }
        break;
    case VCX_LINK_DISCARDED:
        vcx_port_drop(port, VCX_DIRECTION_TX, VCX_DROP_CAUSE_NETDEV_DISCARDED,
                      len);
        break;
    case VCX_LINK_STALLED:
        vcx_port_drop(port, VCX_DIRECTION_TX, VCX_DROP_CAUSE_NETDEV_STALLED,
                      len);
        break;
    case VCX_LINK_UNROUTABLE:
        vcx_drop(owner(port), VCX_DIRECTION_TX, VCX_DROP_CAUSE_NO_ROUTE);
        break;
    case VCX_LINK_UNCONNECTED:
        vcx_drop(owner(port), VCX_DIRECTION_TX, VCX_DROP_CAUSE_NO_NETDEV);
        break;
    }
}

static void dequeued(VcxLink *link, VcxLinkResult result)
{
    VcxPort *port = container_of(link, VcxPort, link);

    take_result(port, result, 0);
    port->unsent--;
    restart_wait(port);
}

void vcx_port_send(VcxPort *port, const uint8_t *frame, size_t len)
{
    uint8_t padded[ETH_ZLEN];
    size_t padded_len = sizeof(padded);

    if (eth_pad_short_frame(padded, &padded_len, frame, len)) {
        frame = padded;
        len = padded_len;
    }
    if (is_stalled(port)) {
        vcx_port_drop(port, VCX_DIRECTION_TX, VCX_DROP_CAUSE_NETDEV_STALLED,
                      len);
    } else if (port->unsent_bytes >= VCX_MAX_QUEUED_BYTES) {
        vcx_port_drop(port, VCX_DIRECTION_TX, VCX_DROP_CAUSE_QUEUE_FULL, len);
    } else if (passes(port, VCX_DIRECTION_TX, frame, len)) {
        trace_vcx_port_send(len);
        vcx_ib_greet_first(port);
        take_result(port, vcx_link_send(&port->link, frame, len), len);
    }
}

static void receive(VcxLink *link, const uint8_t *frame, size_t len)
{
    VcxPort *port = container_of(link, VcxPort, link);
    VcxPort *receiver;

    trace_vcx_port_receive(len);
    if ((is_infiniband(port) && vcx_ib_hear(port, frame, len)) ||
        !passes(port, VCX_DIRECTION_RX, frame, len)) {
        return;
    }
    receiver = vcx_lag_receiver(port, frame, len);
    if (receiver) {
        vcx_backlog_pass(&receiver->backlog, frame, len);
    } else {
        vcx_drop(owner(port), VCX_DIRECTION_RX, VCX_DROP_CAUSE_OTHER_ADDRESS);
    }
}

static const VcxLinkOps link_ops = {
    .receive = receive,
    .dequeued = dequeued,
    .carrier_changed = carrier_changed,
};

void vcx_port_plug(VcxPort *port, NICConf *conf, DeviceState *dev)
{
    vcx_link_open(&port->link, &link_ops, conf, dev);
}

void vcx_port_unplug(VcxPort *port)
{
    vcx_link_close(&port->link);
}

void vcx_port_pair(VcxPort *first, VcxPort *second)
{
    first->sibling = second;
    second->sibling = first;
}

void vcx_port_part(VcxPort *port)
{
    if (port->sibling) {
        port->sibling->sibling = NULL;
        update_lanes(g_steal_pointer(&port->sibling));
    }
}

void vcx_port_init(VcxPort *port, VcxAdapter *adapter)
{
    *port = (VcxPort) {
        .adapter = adapter,
        .link = port->link,
        .sibling = port->sibling,
        .is_second = port->is_second,
    };
    vcx_switch_init(&port->sw, port);
    vcx_ib_init(port);
    vcx_backlog_init(&port->backlog, port);
    vcx_work_init(&port->report_work, adapter, report_step);
    timer_init_ns(&port->repair_timer, QEMU_CLOCK_VIRTUAL, repair, port);
    timer_init_ns(&port->stall_timer, QEMU_CLOCK_VIRTUAL, stall_tick, port);
}

void vcx_port_reset(VcxPort *port)
{
    vcx_switch_reset(&port->sw);
    vcx_backlog_reset(&port->backlog);
    vcx_link_purge(&port->link);

    port->admin_up = true;
    port->reported_up = vcx_port_is_up(port);
    port->mtu = is_infiniband(port) ? VCX_MAX_PORT_MTU : VCX_DEFAULT_PORT_MTU;
    vcx_ib_reset(port);
    vcx_port_settings_reset(&port->settings);
    vcx_port_set_lag(port, (VcxLag) { });
    memset(port->wire, 0, sizeof(port->wire));
}

void vcx_port_destroy(VcxPort *port)
{
    vcx_switch_destroy(&port->sw);
    timer_del(&port->repair_timer);
    timer_del(&port->stall_timer);
    vcx_work_cancel(&port->report_work);
}
