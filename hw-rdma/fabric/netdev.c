/*
 * The netdev "fabric": a lossless switch in shared memory
 *
 * No process runs the switch.  Each member learns by itself which address is
 * at which port, and puts a frame straight into its ring to that port.  While
 * that ring is full, the NIC has to wait, as under a switch's flow control.
 * InfiniBand packets take the same rings, but subnet.c chooses among them.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/defer-call.h"
#include "qemu/error-report.h"
#include "qemu/main-loop.h"
#include "net/clients.h"
#include "net/eth.h"
#include "system/runstate.h"
#include "hw/rdma/fabric/fabric.h"
#include "hw/rdma/fabric/ring.h"
#include "hw/rdma/fabric/subnet.h"
#include "hw/rdma/fabric/watchdog.h"
#include "hw/rdma/trace.h"

#define MAX_STATIONS        4096
/* Frames for each pass of the main loop, and for one ring's turn in that. */
#define PASS_FRAMES         128
#define TURN_FRAMES         32
/* Appear awake until the NIC has had a main-loop pass in which to answer. */
#define IDLE_PASSES         2
/* A long burst is announced early, so that both ends work at once. */
#define BURST_BYTES         (FABRIC_RING_BYTES / 4)

/* Where a MAC address was last seen. */
typedef struct Station {
    uint64_t address;
    unsigned port;
    uint32_t tenancy;
} Station;

typedef struct Fabric {
    NetClientState nc;
    FabricMember member;
    FabricWatchdog watchdog;
    GHashTable *stations;
    FabricSubnet subnet;

    FabricRingEnd senders[FABRIC_PORTS];
    /* The ports that have yet to hear of frames, and the bytes of those. */
    uint32_t unannounced;
    size_t unannounced_bytes;

    FabricRingEnd receivers[FABRIC_PORTS];
    /* The ports whose rings may have frames, and those due in this round. */
    uint32_t unread;
    uint32_t round;
    /* The NIC has queued a frame, and wants no more for now. */
    bool nic_is_full;
    unsigned idle_passes;
    QEMUBH *pass;
    VMChangeStateEntry *vm_state;
    uint8_t frame[FABRIC_MAX_FRAME];
} Fabric;

static Fabric *fabric_of(NetClientState *nc)
{
    return DO_UPCAST(Fabric, nc, nc);
}

static uint64_t address_at(const uint8_t *bytes)
{
    return deposit64(ldl_be_p(bytes + sizeof(uint16_t)), 32, 16,
                     lduw_be_p(bytes));
}

static void learn(Fabric *s, const uint8_t *source, unsigned port)
{
    uint64_t address = address_at(source);
    Station *station = g_hash_table_lookup(s->stations, &address);

    if (!station) {
        if (g_hash_table_size(s->stations) == MAX_STATIONS) {
            g_hash_table_remove_all(s->stations);
        }
        station = g_new(Station, 1);
        station->address = address;
        g_hash_table_add(s->stations, station);
    }
    station->port = port;
    station->tenancy = fabric_tenancy(&s->member, port);
}

/* Returns a bit for each port that is to get the frame. */
static uint32_t route(Fabric *s, const uint8_t *frame)
{
    uint64_t address = address_at(frame);
    const Station *station = is_multicast_ether_addr(frame) ?
                             NULL : g_hash_table_lookup(s->stations, &address);

    if (station && station->tenancy &&
        station->tenancy == fabric_tenancy(&s->member, station->port)) {
        return BIT(station->port);
    }
    return fabric_others(&s->member);
}

static void announce(void *opaque)
{
    Fabric *s = opaque;

    FABRIC_FOREACH_PORT(port, s->unannounced) {
        fabric_notify(&s->member, port);
    }
    s->unannounced = s->unannounced_bytes = 0;
    fabric_watchdog_rouse(&s->watchdog);
}

static void put(Fabric *s, uint32_t ports, const uint8_t *frame, size_t len)
{
    bool is_first = !s->unannounced;

    FABRIC_FOREACH_PORT(port, ports) {
        fabric_sender_put(&s->senders[port], frame, len);
    }
    s->unannounced |= ports;
    s->unannounced_bytes += len;
    if (s->unannounced_bytes >= BURST_BYTES) {
        announce(s);
    } else if (is_first) {
        defer_call(announce, s);
    }
}

/* To wait for a member that has stopped would cut us off from the rest. */
static bool is_given_up(Fabric *s, unsigned port)
{
    return fabric_has_stalled(&s->watchdog, port) &&
           fabric_others(&s->member) != BIT(port);
}

/* Returns 1 when done, 0 if a ring is full, or an error. */
static ssize_t deliver(Fabric *s, const FabricDelivery *delivery)
{
    uint32_t ports = delivery->members;

    FABRIC_FOREACH_PORT(port, delivery->members) {
        if (fabric_sender_has_room(&s->senders[port], delivery->len)) {
            continue;
        }
        if (!is_given_up(s, port)) {
            fabric_watchdog_rouse(&s->watchdog);
            return 0;
        }
        ports &= ~BIT(port);
    }
    if (delivery->members && !ports) {
        return -ETIMEDOUT;
    }
    trace_fabric_transmit(ports, delivery->len);
    put(s, ports, delivery->frame, delivery->len);
    return 1;
}

static ssize_t transmit(NetClientState *nc, const uint8_t *frame, size_t len)
{
    Fabric *s = fabric_of(nc);
    FabricDelivery delivery = { frame, len };
    ssize_t result;

    if (len < ETH_HLEN || len > FABRIC_MAX_FRAME) {
        return -EMSGSIZE;
    }
    if (!fabric_subnet_route(&s->subnet, &delivery)) {
        delivery.members = route(s, frame);
    }
    result = delivery.is_unroutable ? -EHOSTUNREACH : deliver(s, &delivery);
    if (result) {
        fabric_subnet_count(&s->subnet, frame, len, true);
    }
    return result > 0 ? len : result;
}

static bool send_for_subnet(FabricSubnet *subnet,
                            const FabricDelivery *delivery)
{
    return deliver(container_of(subnet, Fabric, subnet), delivery) > 0;
}

/* The ring may have room by now, or the route or its member has changed. */
static void retry_transmit(Fabric *s)
{
    if (s->nc.receive_disabled) {
        defer_call_begin();
        qemu_flush_queued_packets(&s->nc);
        defer_call_end();
    }
}

static void watchdog_ticked(FabricWatchdog *dog)
{
    retry_transmit(container_of(dog, Fabric, watchdog));
}

static void nic_has_room(NetClientState *nc, ssize_t len)
{
    fabric_of(nc)->nic_is_full = false;
    qemu_bh_schedule(fabric_of(nc)->pass);
}

/* Returns false if the ring is empty. */
static bool deliver_next(Fabric *s, unsigned port)
{
    ssize_t len = fabric_receiver_take(&s->receivers[port], s->frame);

    if (len < 0) {
        warn_report_once("netdev %s: the ring from port %u is damaged; its "
                         "frames are lost", s->nc.name, port);
    } else if (len >= ETH_HLEN) {
        learn(s, s->frame + ETH_ALEN, port);
        fabric_subnet_count(&s->subnet, s->frame, len, false);
        s->nic_is_full = !qemu_send_packet_async(&s->nc, s->frame, len,
                                                 nic_has_room);
    }
    return len > 0;
}

static void take_turn(Fabric *s, unsigned port, unsigned *budget)
{
    for (unsigned i = 0; i < TURN_FRAMES && *budget && !s->nic_is_full; i++) {
        if (!deliver_next(s, port)) {
            s->unread &= ~BIT(port);
            break;
        }
        --*budget;
    }
    if (fabric_receiver_release(&s->receivers[port])) {
        fabric_notify(&s->member, port);
    }
}

static void receive_some(Fabric *s)
{
    unsigned budget = PASS_FRAMES;

    while (s->unread && budget && !s->nic_is_full) {
        unsigned port;

        s->round = (s->round & s->unread) ?: s->unread;
        port = ctz32(s->round);
        s->round &= ~BIT(port);
        take_turn(s, port, &budget);
    }
}

static void run_pass(void *opaque)
{
    Fabric *s = opaque;

    retry_transmit(s);
    /* Frames stay in their rings meanwhile, and the others see us stall. */
    if (!runstate_is_running() || s->nic_is_full) {
        return;
    }
    s->unread |= fabric_take_news(&s->member);
    s->idle_passes = s->unread ? 0 : s->idle_passes + 1;
    receive_some(s);
    if (s->idle_passes < IDLE_PASSES || !fabric_try_to_sleep(&s->member)) {
        qemu_bh_schedule(s->pass);
    }
}

static void bell_rang(void *opaque)
{
    Fabric *s = opaque;

    fabric_silence_bell(&s->member);
    run_pass(s);
}

static void vm_state_changed(void *opaque, bool running, RunState state)
{
    Fabric *s = opaque;

    qemu_bh_schedule(s->pass);
}

static void cleanup(NetClientState *nc)
{
    Fabric *s = fabric_of(nc);

    qemu_purge_queued_packets(nc);
    qemu_set_fd_handler(s->member.bell, NULL, NULL, NULL);
    qemu_del_vm_change_state_handler(s->vm_state);
    qemu_bh_delete(s->pass);
    fabric_subnet_destroy(&s->subnet);
    fabric_watchdog_destroy(&s->watchdog);
    fabric_member_close(&s->member);
    g_hash_table_unref(s->stations);
}

static NetClientInfo fabric_info = {
    .type = NET_CLIENT_DRIVER_FABRIC,
    .size = sizeof(Fabric),
    .receive = transmit,
    .cleanup = cleanup,
};

static bool is_fabric(const NetClientState *nc)
{
    return nc && nc->info == &fabric_info;
}

bool net_fabric_is_held_up(NetClientState *nc)
{
    return is_fabric(nc) && fabric_of(nc)->watchdog.is_held_up;
}

void net_fabric_set_patience(NetClientState *nc, int64_t patience)
{
    if (is_fabric(nc)) {
        fabric_of(nc)->watchdog.patience = patience;
    }
}

void net_fabric_withdraw(NetClientState *nc)
{
    if (is_fabric(nc)) {
        fabric_member_appear(&fabric_of(nc)->member);
    }
}

static void open_rings(Fabric *s)
{
    for (unsigned port = 0; port < FABRIC_PORTS; port++) {
        fabric_sender_open(&s->senders[port], fabric_ring_to(&s->member, port));
        fabric_receiver_open(&s->receivers[port],
                             fabric_ring_from(&s->member, port));
    }
}

int net_init_fabric(const Netdev *netdev, const char *name,
                    NetClientState *peer, Error **errp)
{
    FabricMember member;
    Fabric *s;

    if (!fabric_member_open(&member, netdev->u.fabric.path, errp)) {
        return -1;
    }
    s = fabric_of(qemu_new_net_client(&fabric_info, peer, "fabric", name));
    s->member = member;
    s->stations = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
                                        NULL);
    s->pass = qemu_bh_new(run_pass, s);
    s->vm_state = qemu_add_vm_change_state_handler(vm_state_changed, s);
    fabric_watchdog_init(&s->watchdog, &s->member, watchdog_ticked);
    fabric_subnet_init(&s->subnet, &s->member, send_for_subnet);
    open_rings(s);
    qemu_set_info_str(&s->nc, "path=%s,port=%u", netdev->u.fabric.path,
                      member.port);

    qemu_set_fd_handler(member.bell, bell_rang, NULL, s);
    fabric_member_appear(&s->member);
    qemu_bh_schedule(s->pass);
    return 0;
}
