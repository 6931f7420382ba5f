/*
 * vcx: the link, which connects the port to a QEMU netdev
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "qemu/guest-random.h"
#include "net/filter.h"
#include "hw/rdma/vcx-compat.h"
#include "hw/rdma/fabric/fabric.h"
#include "hw/rdma/net/link.h"

/* The first byte of an address that no vendor has assigned. */
#define LOCAL_UNICAST_PREFIX 0x52

static NetClientState *client(const VcxLink *link)
{
    return qemu_get_queue(link->nic);
}

bool vcx_link_has_carrier(const VcxLink *link)
{
    return !client(link)->link_down;
}

bool vcx_link_is_held_up(const VcxLink *link)
{
    return net_fabric_is_held_up(client(link)->peer);
}

void vcx_link_set_patience(VcxLink *link, int64_t nanoseconds)
{
    net_fabric_set_patience(client(link)->peer, nanoseconds);
}

void vcx_link_withdraw(VcxLink *link)
{
    net_fabric_withdraw(client(link)->peer);
}

static void link_status_changed(NetClientState *nc)
{
    VcxLink *link = qemu_get_nic_opaque(nc);

    link->ops->carrier_changed(link);
}

static VcxLinkResult result_of(ssize_t sent)
{
    return sent > 0 ? VCX_LINK_SENT :
           sent == -ETIMEDOUT ? VCX_LINK_STALLED :
           sent == -EHOSTUNREACH ? VCX_LINK_UNROUTABLE : VCX_LINK_DISCARDED;
}

static void frame_sent(NetClientState *nc, ssize_t len)
{
    VcxLink *link = qemu_get_nic_opaque(nc);

    link->ops->dequeued(link, result_of(len));
}

VcxLinkResult vcx_link_send(VcxLink *link, const uint8_t *frame, size_t len)
{
    ssize_t sent;

    if (!client(link)->peer) {
        return VCX_LINK_UNCONNECTED;
    }
    sent = qemu_send_packet_async(client(link), frame, len, frame_sent);
    return sent ? result_of(sent) : VCX_LINK_QUEUED;
}

void vcx_link_send_aside(VcxLink *link, const uint8_t *frame, size_t len)
{
    qemu_send_packet(client(link), frame, len);
}

void vcx_link_purge(VcxLink *link)
{
    qemu_purge_queued_packets(client(link));
}

static ssize_t receive(NetClientState *nc, const uint8_t *frame, size_t len)
{
    VcxLink *link = qemu_get_nic_opaque(nc);

    link->ops->receive(link, frame, len);
    /* To return 0, even for an empty frame, would have the netdev wait. */
    return MAX(len, 1);
}

static NetFilterState *find_capture(const VcxLink *link)
{
    NetClientState *peer = client(link)->peer;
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

bool vcx_link_is_captured(const VcxLink *link)
{
    return find_capture(link);
}

void vcx_link_capture(VcxLink *link, const uint8_t *frame, size_t len)
{
    NetFilterState *filter = find_capture(link);
    struct iovec iov = { (void *)frame, len };

    if (filter) {
        qemu_netfilter_receive(filter, NET_FILTER_DIRECTION_RX, client(link),
                               QEMU_NET_PACKET_FLAG_NONE, &iov, 1, NULL);
    }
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

void vcx_link_open(VcxLink *link, const VcxLinkOps *ops, NICConf *conf,
                   DeviceState *dev)
{
    choose_mac_if_unset(&conf->macaddr);
    link->ops = ops;
    link->nic = qemu_new_nic(&net_info, conf, object_get_typename(OBJECT(dev)),
                             dev->id, &dev->mem_reentrancy_guard, link);
    qemu_format_nic_info_str(client(link), conf->macaddr.a);
}

void vcx_link_change_mac(VcxLink *link, const MACAddr *mac)
{
    MACAddr *own = &link->nic->conf->macaddr;

    *own = *mac;
    qemu_format_nic_info_str(client(link), own->a);
}

void vcx_link_close(VcxLink *link)
{
    qemu_del_nic(link->nic);
}

/* QEMU empties the netdev's queue when the VM stops, so none is saved. */
void vcx_link_save(const VcxLink *link, VcxStream *s)
{
    vcx_save_number(s, vcx_link_has_carrier(link));
}

void vcx_link_load(VcxLink *link, VcxStream *s)
{
    bool has_carrier = vcx_load_flag(s);

    if (vcx_load_ok(s)) {
        client(link)->link_down = !has_carrier;
    }
}
