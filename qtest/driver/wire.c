/*
 * A libqos driver for vcx: the other end of the wire
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "qemu/sockets.h"
#include "state.h"
#include "wire.h"

#define MIN_FRAME_SIZE  60
#define IPV4_CHECKSUM   10

void frame_put(Frame *frame, const void *data, size_t len)
{
    g_assert_cmpuint(frame->size + len, <=, sizeof(frame->bytes));
    memcpy(frame->bytes + frame->size, data, len);
    frame->size += len;
}

void frame_put_number(Frame *frame, uint64_t value, size_t size)
{
    uint8_t bytes[sizeof(value)];

    stq_be_p(bytes, value);
    frame_put(frame, bytes + sizeof(bytes) - size, size);
}

uint16_t ones_sum(const void *data, size_t len, uint32_t sum)
{
    for (size_t i = 0; i < len; i++) {
        sum += ((const uint8_t *)data)[i] << (i % 2 ? 0 : 8);
    }
    while (sum >> 16) {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    return sum;
}

/* The GRH of RoCE v1 is laid out like IPv6. */
static bool has_long_header(const Flow *flow)
{
    return flow->gid == GID_IPV6 || flow->gid == GID_V1;
}

size_t flow_ip_offset(const Flow *flow)
{
    return ETHERNET_SIZE + (flow->gid == GID_VLAN ? TAG_SIZE : 0);
}

size_t flow_l4_offset(const Flow *flow)
{
    return flow_ip_offset(flow) + (has_long_header(flow) ? IPV6_SIZE
                                                         : IPV4_SIZE);
}

size_t flow_checksum_offset(const Flow *flow)
{
    return flow_l4_offset(flow) + (flow->protocol == IPPROTO_TCP ? 16 : 6);
}

static void put_ethernet(Frame *frame, const Flow *flow)
{
    frame_put(frame, flow->outgoing ? PEER_MAC OWN_MAC : OWN_MAC PEER_MAC, 12);
    if (flow->gid == GID_VLAN) {
        frame_put_number(frame, 0x8100, 2);
        frame_put_number(frame, VLAN_ID, 2);
    }
    frame_put_number(frame, flow->gid == GID_V1 ? 0x8915 :
                            flow->gid == GID_IPV6 ? 0x86dd : 0x0800, 2);
}

/* Returns the sum of the addresses. */
static uint16_t put_ip(Frame *frame, const Flow *flow, size_t l4_size)
{
    size_t size = has_long_header(flow) ? GID_SIZE : 4;
    const uint8_t *own = own_gids[flow->gid] + GID_SIZE - size;
    const uint8_t *peer = peer_gids[flow->gid] + GID_SIZE - size;
    uint8_t *ip = frame->bytes + frame->size;
    uint8_t *checksum = NULL;

    if (has_long_header(flow)) {
        frame_put_number(frame, 0x60000000, 4);
        frame_put_number(frame, l4_size, 2);
        frame_put_number(frame, flow->protocol, 1);
        frame_put_number(frame, 64, 1);
    } else {
        frame_put_number(frame, 0x4500, 2);
        frame_put_number(frame, IPV4_SIZE + l4_size, 2);
        frame_put_number(frame, flow->ip_id, 2);
        frame_put_number(frame, 0x4000, 2);
        frame_put_number(frame, 64, 1);
        frame_put_number(frame, flow->protocol, 1);
        checksum = frame->bytes + frame->size;
        frame_put_number(frame, 0, 2);
    }
    frame_put(frame, flow->outgoing ? own : peer, size);
    frame_put(frame, flow->outgoing ? peer : own, size);
    if (checksum) {
        stw_be_p(checksum, ~ones_sum(ip, IPV4_SIZE, 0));
    }
    return ones_sum(own, size, ones_sum(peer, size, 0));
}

Frame flow_frame(const Flow *flow, const void *payload, size_t len)
{
    bool is_tcp = flow->protocol == IPPROTO_TCP;
    size_t l4_size = (is_tcp ? TCP_SIZE : UDP_SIZE) + len;
    Frame frame = { };
    uint32_t pseudo;

    put_ethernet(&frame, flow);
    pseudo = put_ip(&frame, flow, l4_size) + flow->protocol + l4_size;
    frame_put_number(&frame, flow->source_port, 2);
    frame_put_number(&frame, flow->port, 2);
    if (is_tcp) {
        frame_put_number(&frame, flow->sequence, 4);
        frame_put_number(&frame, 0, 4);
        frame_put_number(&frame, TCP_SIZE / 4 << 12 | flow->tcp_flags, 2);
        frame_put_number(&frame, 0, 6);
    } else {
        frame_put_number(&frame, l4_size, 2);
        frame_put_number(&frame, 0, 2);
    }
    frame_put(&frame, payload, len);
    stw_be_p(frame.bytes + flow_checksum_offset(flow),
             ~ones_sum(frame.bytes + flow_l4_offset(flow), l4_size, pseudo));
    return frame;
}

static uint32_t icrc_of(Frame frame, const Flow *flow)
{
    /* The bits that may change on the way. */
    static const uint8_t ipv4[] = { [1] = 0xff, [8] = 0xff, [10] = 0xff, 0xff };
    static const uint8_t ipv6[] = { 0x0f, 0xff, 0xff, 0xff, [7] = 0xff };
    static const uint8_t udp_and_bth[] = { [6] = 0xff, 0xff, [12] = 0xff };
    size_t absent = flow->gid == GID_V1 ? UDP_SIZE : 0;
    bool is_ipv6 = has_long_header(flow);
    uint8_t *ip = frame.bytes + flow_ip_offset(flow);
    uint8_t *start = memset(ip - 8, 0xff, 8);

    for (size_t i = 0; i < (is_ipv6 ? sizeof(ipv6) : sizeof(ipv4)); i++) {
        ip[i] |= is_ipv6 ? ipv6[i] : ipv4[i];
    }
    for (size_t i = absent; i < sizeof(udp_and_bth); i++) {
        frame.bytes[flow_l4_offset(flow) + i - absent] |= udp_and_bth[i];
    }
    return crc32(0, start, frame.bytes + frame.size - ROCE_ICRC_SIZE - start);
}

void frame_seal(Frame *frame, unsigned gid)
{
    Flow flow = { gid };

    if (!has_long_header(&flow)) {
        uint8_t *ip = frame->bytes + flow_ip_offset(&flow);

        stw_be_p(ip + IPV4_CHECKSUM, 0);
        stw_be_p(ip + IPV4_CHECKSUM, ~ones_sum(ip, IPV4_SIZE, 0));
    }
    stl_le_p(frame->bytes + frame->size - ROCE_ICRC_SIZE,
             icrc_of(*frame, &flow));
}

Frame packet_frame(const Packet *packet)
{
    size_t pad = -packet->rest.size % 4;
    Flow flow = {
        .gid = packet->gid,
        .outgoing = packet->outgoing,
        .protocol = packet->gid == GID_V1 ? 0x1b : IPPROTO_UDP,
        .source_port = packet->source_port,
        .port = ROCE_UDP_PORT,
        .ip_id = packet->outgoing ? 0 : packet->psn,
    };
    Frame body = { };
    Frame frame = { };

    frame_put_number(&body, packet->service << 5 | packet->operation, 1);
    frame_put_number(&body, R_ROCE_BTH_FLAGS_MIGRATED_MASK |
                     pad << R_ROCE_BTH_FLAGS_PAD_SHIFT, 1);
    frame_put_number(&body, ROCE_DEFAULT_PKEY, 2);
    frame_put_number(&body, packet->qpn, 4);
    frame_put_number(&body, packet->ack_request ? 0x80 : 0, 1);
    frame_put_number(&body, packet->psn, 3);
    frame_put(&body, packet->rest.bytes, packet->rest.size);
    frame_put_number(&body, 0, pad + ROCE_ICRC_SIZE);

    if (packet->gid == GID_V1) {
        put_ethernet(&frame, &flow);
        put_ip(&frame, &flow, body.size);
        frame_put(&frame, body.bytes, body.size);
    } else {
        frame = flow_frame(&flow, body.bytes, body.size);
        stw_be_p(frame.bytes + flow_checksum_offset(&flow), 0);
    }
    frame_seal(&frame, packet->gid);
    return frame;
}

void wire_send(Adapter *a, const Frame *frame)
{
    uint32_t size = cpu_to_be32(frame->size);

    state_reload_if_asked(a);
    g_assert_cmpint(qemu_write_full(a->wire, &size, sizeof(size)), ==,
                    sizeof(size));
    g_assert_cmpint(qemu_write_full(a->wire, frame->bytes, frame->size), ==,
                    frame->size);
}

static bool is_readable(Adapter *a, int timeout_ms)
{
    GPollFD fd = { a->wire, G_IO_IN };

    return g_poll(&fd, 1, timeout_ms) > 0;
}

Frame wire_receive(Adapter *a)
{
    uint32_t size;
    Frame frame;

    g_assert_true(is_readable(a, DEADLINE_US / 1000));
    g_assert_cmpint(recv(a->wire, &size, sizeof(size), MSG_WAITALL), ==,
                    sizeof(size));
    frame.size = be32_to_cpu(size);
    g_assert_cmpuint(frame.size, <=, sizeof(frame.bytes));
    g_assert_cmpint(recv(a->wire, frame.bytes, frame.size, MSG_WAITALL), ==,
                    frame.size);
    return frame;
}

void wire_expect(Adapter *a, const Frame *frame)
{
    Frame received = wire_receive(a);
    Frame padded = *frame;

    while (padded.size < MIN_FRAME_SIZE) {
        frame_put_number(&padded, 0, 1);
    }
    g_assert_cmpuint(received.size, ==, padded.size);
    for (size_t i = 0; i < padded.size; i++) {
        if (received.bytes[i] != padded.bytes[i]) {
            g_error("byte %zu of the frame is 0x%02x, not 0x%02x", i,
                    received.bytes[i], padded.bytes[i]);
        }
    }
}

void wire_discard(Adapter *a)
{
    static uint8_t sink[64 * KiB];

    while (recv(a->wire, sink, sizeof(sink), MSG_DONTWAIT) > 0) {
        /* The device stops sending once the socket is full. */
    }
}

void wire_expect_silence(Adapter *a)
{
    /* A command comes after any work that was due. */
    CMD_BEGIN(a, NOP, nop);
    cmd_run(a);
    g_assert_false(is_readable(a, 0));
}

uint8_t *register_begin(Adapter *a, uint16_t id, size_t size, bool write)
{
    CMD_BEGIN(a, ACCESS_REG, access_register);
    CMD_SET(a, access_register, op_mod, !write);
    CMD_SET(a, access_register, register_id, id);
    a->in_size += size;
    return CMD_ADDR(a, access_register, register_data);
}

static uint32_t frames_received(Adapter *a)
{
    register_begin(a, VCX_REG_PPCNT, IFC_SIZE(ppcnt_reg), false);
    cmd_run(a);
    return IFC_GET(eth_802_3_cntrs_grp_data_layout,
                   IFC_ADDR(access_register_out, a->out, register_data) +
                   IFC_OFFSET(ppcnt_reg, counter_set),
                   a_frames_received_ok_low);
}

void wire_deliver(Adapter *a, const Frame *frame)
{
    uint32_t before;

    if (a->in_process) {
        wire_send(a, frame);
        a->in_process->run_main_loop(a->qts);
        return;
    }
    before = frames_received(a);
    wire_send(a, frame);
    WAIT_UNTIL(frames_received(a) > before);
}

uint64_t port_counter(Adapter *a, IfcField counter)
{
    CMD_BEGIN(a, QUERY_VPORT_COUNTER, query_vport_counter);
    cmd_run(a);
    return ifc_get(a->out, counter);
}

uint64_t wire_counter(Adapter *a, unsigned group, unsigned priority,
                      size_t offset)
{
    uint8_t *ppcnt = register_begin(a, VCX_REG_PPCNT, IFC_SIZE(ppcnt_reg),
                                    false);

    IFC_SET(ppcnt_reg, ppcnt, grp, group);
    IFC_SET(ppcnt_reg, ppcnt, prio_tc, priority);
    cmd_run(a);
    return ldq_be_p(IFC_ADDR(access_register_out, a->out, register_data) +
                    IFC_OFFSET(ppcnt_reg, counter_set) + offset);
}
