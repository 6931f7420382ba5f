/*
 * vcx: the Ethernet port, which joins the engines to a netdev
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "qemu/guest-random.h"
#include "net/filter.h"
#include "hw/rdma/core/eq.h"
#include "hw/rdma/port/port.h"
#include "hw/rdma/trace.h"

#define DEFAULT_MTU \
    (ETH_HLEN + sizeof(struct vlan_header) + ETH_MTU + ETH_FCS_LEN)

/* The first byte of an address that no vendor has assigned. */
#define LOCAL_UNICAST_PREFIX 0x52

/* Frames queued in either direction. */
#define MAX_QUEUED 1024

static NetClientState *client(VcxPort *port)
{
    return qemu_get_queue(port->nic);
}

bool vcx_port_is_up(VcxPort *port)
{
    return port->admin_up && !port->broken_by && !client(port)->link_down;
}

static bool report_step(VcxWork *work)
{
    VcxPort *port = container_of(work, VcxPort, report_work);
    bool up = vcx_port_is_up(port);

    if (up != port->reported_up) {
        port->reported_up = up;
        trace_vcx_port_state(up);
        vcx_event_post(port->core, (VcxEqe) {
            .type = MLX5_EVENT_TYPE_CODING_PORT_STATE_CHANGE,
            .subtype = up ? VCX_PORT_EVENT_ACTIVE : VCX_PORT_EVENT_DOWN,
            .port.number = 1 << 4,
        });
    }
    return false;
}

void vcx_port_set_admin(VcxPort *port, bool up)
{
    port->admin_up = up;
    report_step(&port->report_work);
}

static void link_status_changed(NetClientState *nc)
{
    VcxPort *port = qemu_get_nic_opaque(nc);

    vcx_core_enter(port->core);
    if (nc->link_down) {
        qemu_purge_queued_packets(nc);
    }
    /* The VM may be paused. */
    vcx_schedule(port->core, &port->report_work);
    vcx_core_leave(port->core);
}

void vcx_port_break(VcxPort *port, const VcxFate *fate)
{
    /* A link that is down until its rule is cleared stays so. */
    if (!fate->rule ||
        (port->broken_by && !timer_pending(&port->repair_timer))) {
        return;
    }
    vcx_errors_add(&port->core->errors, fate->rule, "the link went down");
    port->broken_by = fate->rule;
    timer_del(&port->repair_timer);
    if (fate->delay) {
        timer_mod(&port->repair_timer, vcx_now() + fate->delay);
    }
    vcx_schedule(port->core, &port->report_work);
}

static void repair(void *opaque)
{
    VcxPort *port = opaque;

    timer_del(&port->repair_timer);
    port->broken_by = 0;
    vcx_schedule(port->core, &port->report_work);
}

void vcx_port_rules_removed(VcxPort *port)
{
    if (port->broken_by &&
        !vcx_faults_find(&port->core->faults, port->broken_by, NULL)) {
        repair(port);
    }
}

static bool link_survives(VcxPort *port)
{
    VcxFate fate = vcx_fault_point(&port->core->faults, &(VcxFaultEvent) {
        .target = VCX_FAULT_TARGET_LINK,
        .occasion = "a frame",
    });

    vcx_port_break(port, &fate);
    return !fate.rule;
}

/* Counts a frame, and says whether it gets across. */
static bool passes(VcxPort *port, VcxTraffic *counters, size_t len)
{
    if (!vcx_port_is_up(port) || !link_survives(port)) {
        return false;
    }
    vcx_traffic_add(&counters[VCX_TRAFFIC_WIRE], len + ETH_FCS_LEN);
    if (len < ETH_HLEN || len + ETH_FCS_LEN > port->mtu) {
        vcx_traffic_add(&counters[VCX_TRAFFIC_ERROR], len);
        return false;
    }
    return true;
}

bool vcx_port_may_send(VcxPort *port, VcxWork *work)
{
    if (port->unsent) {
        vcx_work_enqueue(&port->waiting, work);
    }
    return !port->unsent;
}

static void frame_sent(NetClientState *nc, ssize_t len)
{
    VcxPort *port = qemu_get_nic_opaque(nc);

    if (--port->unsent) {
        return;
    }
    while (!QTAILQ_EMPTY(&port->waiting)) {
        vcx_schedule(port->core, QTAILQ_FIRST(&port->waiting));
    }
}

void vcx_port_send(VcxPort *port, const uint8_t *frame, size_t len)
{
    uint8_t padded[ETH_ZLEN];
    size_t padded_len = sizeof(padded);

    if (eth_pad_short_frame(padded, &padded_len, frame, len)) {
        frame = padded;
        len = padded_len;
    }
    port->core->slice_bytes += len + VCX_LOOKUP_COST;
    if (port->unsent == MAX_QUEUED || !passes(port, port->sent, len)) {
        return;
    }
    trace_vcx_port_send(len);
    if (!qemu_send_packet_async(client(port), frame, len, frame_sent)) {
        port->unsent++;
    }
}

static NetFilterState *find_capture(VcxPort *port)
{
    NetClientState *peer = client(port)->peer;
    NetFilterState *filter;

    if (peer) {
        QTAILQ_FOREACH(filter, &peer->filters, next) {
            if (object_dynamic_cast(OBJECT(filter), "filter-dump")) {
                return filter;
            }
        }
    }
    return NULL;
}

bool vcx_port_is_captured(VcxPort *port)
{
    return find_capture(port);
}

void vcx_port_capture(VcxPort *port, const uint8_t *frame, size_t len)
{
    NetFilterState *filter = find_capture(port);
    struct iovec iov = { (void *)frame, len };

    if (filter) {
        qemu_netfilter_receive(filter, NET_FILTER_DIRECTION_RX, client(port),
                               QEMU_NET_PACKET_FLAG_NONE, &iov, 1, NULL);
    }
}

static bool backlog_step(VcxWork *work)
{
    VcxPort *port = container_of(work, VcxPort, backlog_work);
    g_autoptr(GBytes) frame = g_queue_pop_head(&port->backlog);

    if (frame) {
        port->handler(port, g_bytes_get_data(frame, NULL),
                      g_bytes_get_size(frame));
    }
    return frame;
}

/*
 * Never asks the netdev to wait: the guest posts buffers without any MMIO,
 * so there would be no moment at which to wake it.
 */
static ssize_t receive(NetClientState *nc, const uint8_t *frame, size_t len)
{
    VcxPort *port = qemu_get_nic_opaque(nc);

    trace_vcx_port_receive(len);
    if (!passes(port, port->received, len)) {
        /* To return 0, even for an empty frame, would be to ask for that. */
        return MAX(len, 1);
    }

    /* A backend such as libslirp answers from within our own send. */
    if (!port->core->busy && g_queue_is_empty(&port->backlog) &&
        vcx_slice_has_room(port->core)) {
        vcx_core_enter(port->core);
        port->handler(port, frame, len);
        vcx_core_leave_lazily(port->core);
    } else if (port->backlog.length < MAX_QUEUED) {
        g_queue_push_tail(&port->backlog, g_bytes_new(frame, len));
        vcx_schedule(port->core, &port->backlog_work);
    }
    return len;
}

static NetClientInfo net_info = {
    .type = NET_CLIENT_DRIVER_NIC,
    .size = sizeof(NICState),
    .receive = receive,
    .link_status_changed = link_status_changed,
};

/* QEMU's default is the same in every process, and so would the GUIDs be. */
static void choose_mac_if_unset(MACAddr *mac)
{
    if (buffer_is_zero(mac, sizeof(*mac))) {
        qemu_guest_getrandom_nofail(mac, sizeof(*mac));
        mac->a[0] = LOCAL_UNICAST_PREFIX;
    }
    /* This keeps QEMU from giving the address to another NIC. */
    qemu_macaddr_default_if_unset(mac);
}

void vcx_port_init(VcxPort *port, VcxCore *core, VcxFrameHandler *handler)
{
    DeviceState *dev = DEVICE(core->pci);

    port->core = core;
    port->handler = handler;
    port->backlog_work.step = backlog_step;
    port->report_work.step = report_step;
    timer_init_ns(&port->repair_timer, QEMU_CLOCK_VIRTUAL, repair, port);
    QTAILQ_INIT(&port->waiting);

    choose_mac_if_unset(&port->conf.macaddr);
    port->nic = qemu_new_nic(&net_info, &port->conf,
                             object_get_typename(OBJECT(dev)), dev->id,
                             &dev->mem_reentrancy_guard, port);
    qemu_format_nic_info_str(client(port), port->conf.macaddr.a);
}

void vcx_port_reset(VcxPort *port)
{
    vcx_work_cancel(&port->backlog_work);
    g_queue_clear_full(&port->backlog, (GDestroyNotify)g_bytes_unref);
    qemu_purge_queued_packets(client(port));

    port->admin_up = true;
    port->reported_up = vcx_port_is_up(port);
    port->roce_enabled = false;
    port->mtu = DEFAULT_MTU;
    memset(port->gids, 0, sizeof(port->gids));
    memset(port->received, 0, sizeof(port->received));
    memset(port->sent, 0, sizeof(port->sent));
}

void vcx_port_destroy(VcxPort *port)
{
    vcx_port_reset(port);
    timer_del(&port->repair_timer);
    vcx_work_cancel(&port->report_work);
    qemu_del_nic(port->nic);
}
