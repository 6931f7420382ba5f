/*
 * vcx: the adapter's physical port, between its switch and the link
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/vcx-roce.h"
#include "hw/rdma/net/port.h"
#include "hw/rdma/net/vport.h"
#include "hw/rdma/queue/eq.h"
#include "hw/rdma/trace.h"

#define FRAME_OVERHEAD  (ETH_HLEN + sizeof(struct vlan_header) + ETH_FCS_LEN)
#define DEFAULT_MTU     (ETH_MTU + FRAME_OVERHEAD)
/* The longest headers of a RoCE packet, as Linux reckons them. */
#define ROCE_OVERHEAD   96

#define STALL_TICK_NS (50 * SCALE_MS)

FIELD(PORT_EVENT, NUMBER, 4, 4)
FIELD(TCI, PRIORITY, 13, 3)

bool vcx_port_is_up(VcxPort *port)
{
    return port->admin_up && !port->broken_by &&
           vcx_link_has_carrier(&port->link);
}

static bool report_step(VcxWork *work)
{
    VcxPort *port = container_of(work, VcxPort, report_work);
    bool up = vcx_port_is_up(port);
    VcxFunction *fn;

    if (up == port->reported_up) {
        return false;
    }
    port->reported_up = up;
    trace_vcx_port_state(up);
    QLIST_FOREACH(fn, &port->adapter->functions, link) {
        vcx_event_post(fn, (VcxEqe) {
            .type = MLX5_EVENT_TYPE_CODING_PORT_STATE_CHANGE,
            .subtype = up ? VCX_PORT_EVENT_ACTIVE : VCX_PORT_EVENT_DOWN,
            .port.number = FIELD_DP8(0, PORT_EVENT, NUMBER, 1),
        });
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
    vcx_errors_add(&port->adapter->errors, fate->rule, "the link went down");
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
    VcxFate fate = vcx_fault_point(&port->adapter->faults, &(VcxFaultEvent) {
        .target = VCX_FAULT_TARGET_LINK,
        .occasion = VCX_OCCASION_FRAME,
    });

    vcx_port_break(port, &fate);
    return !fate.rule;
}

void vcx_port_drop(VcxPort *port, VcxDirection direction, VcxDropCause cause,
                   size_t len)
{
    vcx_vport_drop(vcx_switch_manager(&port->sw), direction, cause, len);
}

void vcx_port_drop_long(VcxPort *port, VcxDirection direction, size_t len)
{
    vcx_port_drop(port, direction, VCX_DROP_CAUSE_BAD_LENGTH, len);
    vcx_errors_add(&port->adapter->errors, 0, "a %s frame of %zu bytes was "
                   "dropped: the port's MTU allows %u, headers included",
                   direction == VCX_DIRECTION_TX ? "sent" : "received",
                   len + ETH_FCS_LEN, port->mtu);
}

uint32_t vcx_port_active_mtu(const VcxPort *port)
{
    uint32_t mtu = ROCE_MAX_PAYLOAD;

    while (mtu > ROCE_MIN_MTU &&
           mtu + ROCE_OVERHEAD + FRAME_OVERHEAD > port->mtu) {
        mtu /= 2;
    }
    return mtu;
}

static unsigned size_range(size_t octets)
{
    static const uint16_t longest[VCX_SIZE_RANGES - 1] = {
        64, 127, 255, 511, 1023, 1518, 2047, 4095, 8191,
    };
    unsigned range = 0;

    while (range < ARRAY_SIZE(longest) && octets > longest[range]) {
        range++;
    }
    return range;
}

static unsigned priority_of(const uint8_t *frame, size_t len)
{
    if (len < ETH_HLEN + sizeof(struct vlan_header) ||
        lduw_be_p(frame + offsetof(struct eth_header, h_proto)) != ETH_P_VLAN) {
        return 0;
    }
    return FIELD_EX16(lduw_be_p(frame + ETH_HLEN), TCI, PRIORITY);
}

static void count_on_wire(VcxPort *port, VcxDirection direction,
                          const uint8_t *frame, size_t len)
{
    VcxWireCounters *wire = &port->wire[direction];
    size_t octets = len + ETH_FCS_LEN;

    vcx_traffic_add(&wire->all, octets);
    vcx_traffic_add(&wire->by_priority[priority_of(frame, len)], octets);
    wire->by_size[size_range(octets)]++;
    wire->too_long += octets > port->mtu;
    if (len >= ETH_HLEN && is_multicast_ether_addr(frame)) {
        wire->broadcast += is_broadcast_ether_addr(frame);
        wire->multicast += !is_broadcast_ether_addr(frame);
    }
}

/* Counts a frame, and says whether it gets across. */
static bool passes(VcxPort *port, VcxDirection direction, const uint8_t *frame,
                   size_t len)
{
    if (!vcx_port_is_up(port) || !link_survives(port)) {
        vcx_drop(port->adapter, direction, VCX_DROP_CAUSE_LINK_DOWN);
        return false;
    }
    count_on_wire(port, direction, frame, len);
    if (!vcx_port_has_room_for(port, len)) {
        vcx_port_drop_long(port, direction, len);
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

static bool holds_timed_requests(const VcxPort *port)
{
    return port->unsent && !is_stalled(port);
}

int64_t vcx_port_blocked_since(const VcxPort *port)
{
    return vcx_link_is_held_up(&port->link) ? 0 :
           holds_timed_requests(port) ? port->blocked_since : INT64_MAX;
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
        vcx_lane_set_closed(port->adapter, lane, port->unsent);
    }
    vcx_lane_set_closed(port->adapter, VCX_LANE_WIRE_TIMED,
                        holds_timed_requests(port));
    if (holds_timed_requests(port)) {
        timer_mod(&port->stall_timer, vcx_now() + STALL_TICK_NS);
    } else {
        timer_del(&port->stall_timer);
    }
}

/* A late tick counts as one: a host that paused us may have paused the peer. */
static void stall_tick(void *opaque)
{
    VcxPort *port = opaque;

    port->waited += STALL_TICK_NS;
    update_lanes(port);
}

/* The netdev has taken a frame, or been given the first that it cannot. */
static void restart_wait(VcxPort *port)
{
    port->blocked_since = vcx_now();
    port->waited = 0;
    if (!port->unsent) {
        port->unsent_bytes = 0;
    }
    update_lanes(port);
}

bool vcx_port_may_send(VcxPort *port, VcxWork *work)
{
    if (!port->unsent) {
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
    case VCX_LINK_UNCONNECTED:
        vcx_drop(port->adapter, VCX_DIRECTION_TX, VCX_DROP_CAUSE_NO_NETDEV);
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
    vcx_charge(port->adapter, len + VCX_LOOKUP_COST);
    if (is_stalled(port)) {
        vcx_port_drop(port, VCX_DIRECTION_TX, VCX_DROP_CAUSE_NETDEV_STALLED,
                      len);
    } else if (port->unsent_bytes >= VCX_MAX_QUEUED_BYTES) {
        vcx_port_drop(port, VCX_DIRECTION_TX, VCX_DROP_CAUSE_QUEUE_FULL, len);
    } else if (passes(port, VCX_DIRECTION_TX, frame, len)) {
        trace_vcx_port_send(len);
        take_result(port, vcx_link_send(&port->link, frame, len), len);
    }
}

static bool backlog_step(VcxWork *work)
{
    VcxPort *port = container_of(work, VcxPort, backlog_work);
    g_autoptr(GBytes) frame = g_queue_pop_head(&port->backlog);

    if (frame) {
        size_t len = g_bytes_get_size(frame);

        port->backlog_bytes -= len + VCX_ALLOCATION_OVERHEAD;
        vcx_charge(port->adapter, VCX_LOOKUP_COST);
        vcx_switch_receive(&port->sw, g_bytes_get_data(frame, NULL), len);
    }
    return frame;
}

bool vcx_port_queue_arrival(VcxPort *port, const uint8_t *frame, size_t len)
{
    if (port->backlog_bytes >= VCX_MAX_QUEUED_BYTES) {
        return false;
    }
    port->backlog_bytes += len + VCX_ALLOCATION_OVERHEAD;
    g_queue_push_tail(&port->backlog, g_bytes_new(frame, len));
    return true;
}

static void add_to_backlog(VcxPort *port, const uint8_t *frame, size_t len)
{
    if (vcx_port_queue_arrival(port, frame, len)) {
        vcx_schedule(&port->backlog_work);
    } else {
        vcx_port_drop(port, VCX_DIRECTION_RX, VCX_DROP_CAUSE_QUEUE_FULL, len);
    }
}

/*
 * Never asks the link to wait: the guest posts buffers without any MMIO,
 * so there would be no moment at which to wake it.
 */
static void receive(VcxLink *link, const uint8_t *frame, size_t len)
{
    VcxPort *port = container_of(link, VcxPort, link);

    trace_vcx_port_receive(len);
    if (!passes(port, VCX_DIRECTION_RX, frame, len)) {
        return;
    }
    /* A backend such as libslirp answers from within our own send. */
    if (port->adapter->scheduler.busy) {
        add_to_backlog(port, frame, len);
        return;
    }

    vcx_enter(port->adapter);
    while (vcx_slice_has_room(port->adapter) &&
           backlog_step(&port->backlog_work)) {
        /* Its share of the scheduler alone may not keep up with the wire. */
    }
    if (vcx_slice_has_room(port->adapter)) {
        vcx_switch_receive(&port->sw, frame, len);
    } else {
        add_to_backlog(port, frame, len);
    }
    vcx_leave_lazily(port->adapter);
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

void vcx_port_init(VcxPort *port, VcxAdapter *adapter)
{
    *port = (VcxPort) { .adapter = adapter, .link = port->link };
    vcx_switch_init(&port->sw, port);
    vcx_work_init(&port->backlog_work, adapter, backlog_step);
    vcx_work_init(&port->report_work, adapter, report_step);
    timer_init_ns(&port->repair_timer, QEMU_CLOCK_VIRTUAL, repair, port);
    timer_init_ns(&port->stall_timer, QEMU_CLOCK_VIRTUAL, stall_tick, port);
}

void vcx_port_reset(VcxPort *port)
{
    vcx_switch_reset(&port->sw);
    vcx_work_cancel(&port->backlog_work);
    while (!g_queue_is_empty(&port->backlog)) {
        g_bytes_unref(g_queue_pop_head(&port->backlog));
        vcx_drop(port->adapter, VCX_DIRECTION_RX, VCX_DROP_CAUSE_RESET);
    }
    port->backlog_bytes = 0;
    vcx_link_purge(&port->link);

    port->admin_up = true;
    port->reported_up = vcx_port_is_up(port);
    port->mtu = DEFAULT_MTU;
    memset(port->wire, 0, sizeof(port->wire));
}

void vcx_port_destroy(VcxPort *port)
{
    vcx_switch_destroy(&port->sw);
    timer_del(&port->repair_timer);
    timer_del(&port->stall_timer);
    vcx_work_cancel(&port->report_work);
}
