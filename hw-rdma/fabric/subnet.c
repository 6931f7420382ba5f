/*
 * The netdev "fabric": the links of its InfiniBand switch
 *
 * A member may be stopped at any moment, so none takes a lock.  Any member may
 * take a link down, but only its own member brings it up.  After a race, the
 * link therefore just trains again.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fabric/subnet.h"
#include "hw/rdma/trace.h"

#define TICK_NS     (100 * SCALE_MS)
/* It has the prefix of QEMU's MAC addresses.  No subnet has a second switch. */
#define SWITCH_GUID 0x5254000200000001ull

static const uint8_t switch_mac[ETH_ALEN] = { 0x02, 'I' };

#define FOREACH_SWITCH_PORT(port) \
    for (unsigned port = 1; port <= IB_SWITCH_PORTS; port++)

/* A seat names a member, until that leaves or its NIC's link goes down. */
static uint32_t seat_of(const FabricSubnet *subnet, unsigned member)
{
    uint32_t tenancy = fabric_tenancy(subnet->member, member);

    return tenancy ? tenancy * FABRIC_PORTS + member : 0;
}

static uint32_t own_seat(const FabricSubnet *subnet)
{
    return seat_of(subnet, subnet->member->port);
}

static FabricCable *cable_at(const FabricSubnet *subnet, unsigned port)
{
    return &subnet->shared->cables[port];
}

uint32_t fabric_subnet_member(const FabricSubnet *subnet, unsigned port)
{
    uint32_t seat = qatomic_read(&cable_at(subnet, port)->seat);
    unsigned member = seat % FABRIC_PORTS;

    return seat && seat == seat_of(subnet, member) ? BIT(member) : 0;
}

static bool is_plugged_in(const FabricSubnet *subnet)
{
    return subnet->port && fabric_subnet_member(subnet, subnet->port) ==
                           BIT(subnet->member->port);
}

static bool is_up(const FabricSubnet *subnet, unsigned port)
{
    return ib_port_sends(&subnet->shared->ports[port], true);
}

static void set_link(FabricSubnet *subnet, unsigned port, bool up)
{
    trace_fabric_subnet_link(port, up);
    ib_port_set_link(&subnet->shared->ports[port], up);
    subnet->shared->forwarding.port_changed = true;
    qatomic_set_mb(&subnet->shared->owes_trap, true);
}

void fabric_subnet_take_down(FabricSubnet *subnet, unsigned port)
{
    if (is_up(subnet, port)) {
        subnet->shared->counters[port].link_downs++;
        set_link(subnet, port, false);
    }
}

static void unplug(FabricSubnet *subnet, unsigned port, uint32_t seat)
{
    if (qatomic_cmpxchg(&cable_at(subnet, port)->seat, seat, 0) == seat) {
        fabric_subnet_take_down(subnet, port);
    }
}

static void unplug_the_departed(FabricSubnet *subnet)
{
    FOREACH_SWITCH_PORT(port) {
        uint32_t seat = qatomic_read(&cable_at(subnet, port)->seat);
        unsigned member = seat % FABRIC_PORTS;

        if (seat && (seat != seat_of(subnet, member) ||
                     (member != subnet->member->port &&
                      !fabric_is_alive(subnet->member, member)))) {
            unplug(subnet, port, seat);
        }
    }
}

static void power_on(FabricSwitch *sw)
{
    if (!qatomic_load_acquire(&sw->is_on)) {
        for (unsigned port = 0; port <= IB_SWITCH_PORTS; port++) {
            ib_port_init(&sw->ports[port], SWITCH_GUID, 0);
        }
        fabric_switch_wake_agent(sw);
        qatomic_store_release(&sw->is_on, true);
    }
}

/* An adapter that has migrated finds its link still up, and takes it along. */
static unsigned find_cable(FabricSubnet *subnet, const IbGreeting *greeting)
{
    FOREACH_SWITCH_PORT(port) {
        FabricCable *cable = cable_at(subnet, port);

        if (qatomic_read(&cable->seat) &&
            cable->adapter_epoch == be32_to_cpu(greeting->epoch) &&
            !memcmp(cable->adapter, greeting->source, ETH_ALEN)) {
            qatomic_set(&cable->seat, own_seat(subnet));
            return port;
        }
    }
    return 0;
}

/* Going by the MAC address gives an adapter the same port in every run. */
static unsigned plug_in(FabricSubnet *subnet, const IbGreeting *greeting)
{
    unsigned first = greeting->source[ETH_ALEN - 1] + IB_SWITCH_PORTS - 1;

    unplug_the_departed(subnet);
    for (unsigned i = 0; i < IB_SWITCH_PORTS; i++) {
        unsigned port = (first + i) % IB_SWITCH_PORTS + 1;
        FabricCable *cable = cable_at(subnet, port);

        if (!qatomic_cmpxchg(&cable->seat, 0, own_seat(subnet))) {
            cable->adapter_epoch = be32_to_cpu(greeting->epoch);
            memcpy(cable->adapter, greeting->source, ETH_ALEN);
            fabric_subnet_take_down(subnet, port);
            return port;
        }
    }
    return 0;
}

static FabricDelivery greet(FabricSubnet *subnet, uint32_t epoch, uint32_t echo)
{
    subnet->greeting = ib_greeting(switch_mac, epoch, echo,
                                   epoch ? IB_PORT_INIT : IB_PORT_DOWN);
    return (FabricDelivery) {
        (uint8_t *)&subnet->greeting, sizeof(subnet->greeting),
        BIT(subnet->member->port),
    };
}

static FabricDelivery train(FabricSubnet *subnet, const IbGreeting *greeting)
{
    const IbPort *port = &subnet->shared->ports[subnet->port];
    FabricCable *cable = cable_at(subnet, subnet->port);

    if (ib_port_is_disabled(port)) {
        return (FabricDelivery) { };
    }
    /* An adapter that has gone back to a snapshot needs the manager again. */
    if (ib_port_receives(port, false) &&
        (greeting->state < IB_PORT_ARMED ||
         be32_to_cpu(greeting->echo) != cable->switch_epoch)) {
        fabric_subnet_take_down(subnet, subnet->port);
    }
    if (!is_up(subnet, subnet->port)) {
        cable->switch_epoch = ib_new_epoch();
        set_link(subnet, subnet->port, true);
    }
    subnet->link_is_up = true;
    return be32_to_cpu(greeting->echo) == cable->switch_epoch ?
           (FabricDelivery) { } :
           greet(subnet, cable->switch_epoch, be32_to_cpu(greeting->epoch));
}

/* A pending timer may be far off, since a snapshot rewinds the clock. */
static void start_ticking(FabricSubnet *subnet)
{
    timer_mod_anticipate(&subnet->timer,
                         qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) + TICK_NS);
}

static FabricDelivery hear(FabricSubnet *subnet, const IbGreeting *greeting)
{
    unsigned port;

    subnet->is_used = true;
    power_on(subnet->shared);
    start_ticking(subnet);
    port = greeting->epoch ? find_cable(subnet, greeting) : 0;
    if (subnet->port && subnet->port != port) {
        unplug(subnet, subnet->port, own_seat(subnet));
    }
    subnet->port = port || !greeting->epoch ? port : plug_in(subnet, greeting);
    /* A NIC that has not heard from us, or has hung up, needs no farewell. */
    subnet->link_is_up = greeting->epoch &&
                         (greeting->echo || subnet->link_is_up);
    return subnet->port ? train(subnet, greeting) : (FabricDelivery) { };
}

bool fabric_subnet_route(FabricSubnet *subnet, FabricDelivery *delivery)
{
    const IbGreeting *greeting = ib_frame_as_greeting(delivery->frame,
                                                      delivery->len);
    IbRoute route;

    if (greeting) {
        *delivery = hear(subnet, greeting);
        return true;
    }
    if (!subnet->is_used ||
        !ib_frame_route(delivery->frame, delivery->len, &route)) {
        return false;
    }
    if (is_plugged_in(subnet) &&
        ib_port_receives(&subnet->shared->ports[subnet->port], route.is_smp)) {
        fabric_forward(subnet, &route, delivery);
    } else {
        delivery->is_unroutable = true;
    }
    return true;
}

void fabric_subnet_count(FabricSubnet *subnet, const uint8_t *frame, size_t len,
                         bool from_nic)
{
    IbCounters *counters = &subnet->shared->counters[subnet->port];
    IbTraffic *traffic = from_nic ? &counters->received : &counters->sent;
    IbRoute route;

    if (subnet->port && ib_frame_route(frame, len, &route)) {
        traffic->octets += len;
        traffic->unicast += !ib_lid_is_multicast(route.target);
        traffic->multicast += ib_lid_is_multicast(route.target);
    }
}

/* Returns false while there is no route to a manager, or no room. */
static bool send_trap(FabricSubnet *subnet)
{
    const IbPort *agent = &subnet->shared->ports[0];
    FabricDelivery delivery = { (uint8_t *)&subnet->mad, sizeof(subnet->mad) };
    uint8_t notice[IFC_SIZE(ib_notice)] = { };
    IbRoute route;

    IFC_SET(ib_notice, notice, severity, IB_SEVERITY_URGENT);
    IFC_SET(ib_notice, notice, node_type, IB_NODE_SWITCH);
    IFC_SET(ib_notice, notice, trap, IB_TRAP_LINK_CHANGED);
    IFC_SET(ib_notice, notice, switch_lid, IB_PORT_GET(agent, lid));
    route = ib_agent_trap(agent, notice, &subnet->mad);
    delivery.members = fabric_forward_by_lid(subnet, &route);
    return delivery.members && subnet->send(subnet, &delivery);
}

static void tick(void *opaque)
{
    FabricSubnet *subnet = opaque;

    unplug_the_departed(subnet);
    if (subnet->link_is_up &&
        !(is_plugged_in(subnet) && is_up(subnet, subnet->port))) {
        FabricDelivery farewell = greet(subnet, 0, 0);

        subnet->link_is_up = !subnet->send(subnet, &farewell);
    }
    if (qatomic_read(&subnet->shared->owes_trap) &&
        qatomic_xchg(&subnet->shared->owes_trap, false) && !send_trap(subnet)) {
        qatomic_set(&subnet->shared->owes_trap, true);
    }
    start_ticking(subnet);
}

void fabric_subnet_init(FabricSubnet *subnet, FabricMember *member,
                        bool (*send)(FabricSubnet *, const FabricDelivery *))
{
    *subnet = (FabricSubnet) {
        .member = member,
        .shared = &member->shared->infiniband,
        .send = send,
    };
    timer_init_ns(&subnet->timer, QEMU_CLOCK_VIRTUAL, tick, subnet);
}

void fabric_subnet_destroy(FabricSubnet *subnet)
{
    timer_del(&subnet->timer);
}
