/*
 * vcx: the InfiniBand side of the port: its link, its state and its events
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/net/vport.h"
#include "hw/rdma/trace.h"

#define GREETING_PAUSE_NS (100 * SCALE_MS)

/*
 * mlx5_ib makes QP 0 in the middle of its probe, and ignores events until the
 * end.  A manager that activated the port meanwhile would leave it half set up.
 */
#define SETTLING_NS (2 * NANOSECONDS_PER_SECOND)

static VcxVport *vport_of(const VcxPort *port)
{
    return vcx_switch_manager(&port->sw);
}

static void derive_gids(VcxInfiniband *ib)
{
    for (unsigned i = 0; i < IB_PORT_GUIDS; i++) {
        VcxGid *gid = &ib->gids[i];
        uint64_t guid = ldq_be_p(ib->port.guids[i]);

        *gid = (VcxGid) { .valid = guid, .is_roce_v1 = true };
        stq_be_p(gid->address, IB_PORT_GET(&ib->port, prefix));
        stq_be_p(gid->address + sizeof(uint64_t), guid);
    }
}

static void greet(VcxPort *port, uint32_t epoch, uint32_t echo)
{
    IbGreeting greeting = ib_greeting(vport_of(port)->permanent_mac.a, epoch,
                                      echo, IB_PORT_GET(&port->ib.port, state));

    vcx_link_send_aside(&port->link, (uint8_t *)&greeting, sizeof(greeting));
}

/* An @epoch of 0 takes the link down. */
static void set_peer(VcxPort *port, uint32_t epoch)
{
    VcxInfiniband *ib = &port->ib;

    if (epoch == ib->peer_epoch) {
        return;
    }
    trace_vcx_ib_link(epoch);
    if (ib->peer_epoch) {
        ib->link_downs++;
        vcx_port_report(vport_of(port)->fn, VCX_PORT_EVENT_DOWN);
    }
    ib->peer_epoch = epoch;
    ib_port_set_link(&ib->port, epoch);
    if (epoch) {
        vcx_port_report(vport_of(port)->fn, VCX_PORT_EVENT_INIT);
    }
}

static void hang_up(VcxPort *port)
{
    if (port->ib.epoch) {
        port->ib.epoch = 0;
        greet(port, 0, 0);
    }
    timer_del(&port->ib.pause_timer);
}

void vcx_ib_train(VcxPort *port)
{
    VcxInfiniband *ib = &port->ib;
    bool may_train = vcx_port_is_up(port) && ib->has_agent &&
                     !ib_port_is_disabled(&ib->port);

    if (!may_train || ib->must_restart) {
        ib->must_restart = ib->has_heard = false;
        hang_up(port);
        set_peer(port, 0);
    }
    if (!may_train) {
        return;
    }
    if (vcx_now() < ib->settles_at) {
        timer_mod(&ib->pause_timer, ib->settles_at);
        return;
    }
    ib->epoch = ib->epoch ?: ib_new_epoch();
    if (ib->has_heard) {
        ib->has_heard = false;
        set_peer(port, ib->heard_epoch);
        ib->owes_greeting |= ib->heard_echo != ib->epoch;
    }
    if ((ib->owes_greeting || !ib->peer_epoch) &&
        !timer_pending(&ib->pause_timer)) {
        ib->owes_greeting = false;
        timer_mod(&ib->pause_timer, vcx_now() + GREETING_PAUSE_NS);
        greet(port, ib->epoch, ib->peer_epoch);
    }
}

void vcx_ib_greet_first(VcxPort *port)
{
    if (port->ib.owes_greeting && port->ib.epoch) {
        port->ib.owes_greeting = false;
        greet(port, port->ib.epoch, port->ib.peer_epoch);
    }
}

static void end_pause(void *opaque)
{
    VcxPort *port = opaque;

    vcx_schedule(&port->report_work);
}

bool vcx_ib_hear(VcxPort *port, const uint8_t *frame, size_t len)
{
    const IbGreeting *greeting = ib_frame_as_greeting(frame, len);

    if (greeting && port->ib.epoch) {
        port->ib.has_heard = true;
        port->ib.heard_epoch = be32_to_cpu(greeting->epoch);
        port->ib.heard_echo = be32_to_cpu(greeting->echo);
        vcx_schedule(&port->report_work);
    }
    return greeting;
}

void vcx_ib_set_agent(VcxPort *port, bool has_agent)
{
    port->ib.has_agent = has_agent;
    port->ib.settles_at = vcx_now() + SETTLING_NS;
    port->ib.must_restart = true;
    vcx_schedule(&port->report_work);
}

void vcx_ib_driver_is_busy(VcxPort *port)
{
    if (vcx_now() < port->ib.settles_at) {
        port->ib.settles_at = vcx_now() + SETTLING_NS;
    }
}

void vcx_ib_changed(VcxPort *port, unsigned changes)
{
    static const struct {
        unsigned change;
        VcxPortEvent event;
    } events[] = {
        { IB_CHANGED_GIDS, VCX_PORT_EVENT_GUID },
        { IB_CHANGED_LID, VCX_PORT_EVENT_LID },
        { IB_CHANGED_PKEYS, VCX_PORT_EVENT_PKEY },
        { IB_CHANGED_MANAGER, VCX_PORT_EVENT_REREGISTER },
        { IB_CHANGED_TO_ACTIVE, VCX_PORT_EVENT_ACTIVE },
    };

    derive_gids(&port->ib);
    for (size_t i = 0; i < ARRAY_SIZE(events); i++) {
        if (changes & events[i].change) {
            vcx_port_report(vport_of(port)->fn, events[i].event);
        }
    }
    /* The host needs the link a little longer, for its response. */
    if (changes & IB_CHANGED_TO_DOWN) {
        port->ib.must_restart = true;
        timer_mod(&port->ib.pause_timer, vcx_now() + GREETING_PAUSE_NS);
    }
}

void vcx_ib_init(VcxPort *port)
{
    timer_init_ns(&port->ib.pause_timer, QEMU_CLOCK_VIRTUAL, end_pause, port);
}

void vcx_ib_reset(VcxPort *port)
{
    VcxInfiniband *ib = &port->ib;

    hang_up(port);
    *ib = (VcxInfiniband) { .pause_timer = ib->pause_timer };
    ib_port_init(&ib->port, vcx_vport_guid(vport_of(port)),
                 IB_CAN_REREGISTER | IB_CAN_REPORT_CAPABILITIES |
                 IB_CAN_REPORT_CHANGES);
    derive_gids(ib);
}

void vcx_ib_abandon(VcxPort *port)
{
    port->ib.epoch = 0;
}

static const VMStateDescription vmstate_infiniband = {
    .name = "vcx/infiniband",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER_UNSAFE(port, VcxInfiniband, 0, sizeof(IbPort)),
        VMSTATE_UINT64(link_downs, VcxInfiniband),
        VMSTATE_BOOL(must_restart, VcxInfiniband),
        VMSTATE_UINT32(epoch, VcxInfiniband),
        VMSTATE_UINT32(peer_epoch, VcxInfiniband),
        VMSTATE_BOOL(has_heard, VcxInfiniband),
        VMSTATE_UINT32(heard_epoch, VcxInfiniband),
        VMSTATE_UINT32(heard_echo, VcxInfiniband),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_ib_save(VcxPort *port, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_infiniband, &port->ib);
}

/* The netdev may be another by now, so the port greets once it runs. */
void vcx_ib_load(VcxPort *port, VcxStream *s)
{
    vcx_load_fields(s, &vmstate_infiniband, &port->ib);
    derive_gids(&port->ib);
    port->ib.owes_greeting = true;
    timer_mod(&port->ib.pause_timer, 0);
}
