/*
 * A libqos driver for vcx: the other end of the wire
 *
 * Frames are made here without the device's code, so that each checks the
 * other.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_WIRE_H
#define VCX_DRIVER_WIRE_H

#include "hw/rdma/vcx-roce.h"
#include "verbs.h"

#define ETHERNET_SIZE   14
#define TAG_SIZE        4
#define IPV4_SIZE       20
#define IPV6_SIZE       40
#define UDP_SIZE        8
#define TCP_SIZE        20

typedef struct Frame {
    size_t size;
    uint8_t bytes[10 * 1024];
} Frame;

/* An IP packet between us and the peer. */
typedef struct Flow {
    unsigned gid;               /* chooses IPv4, IPv6 or IPv4 on a VLAN */
    bool outgoing;
    uint8_t protocol;
    uint16_t source_port;
    uint16_t port;
    uint16_t ip_id;
    uint32_t sequence;
    uint8_t tcp_flags;
} Flow;

/* These append to a frame.  The second takes a big-endian number. */
void frame_put(Frame *frame, const void *data, size_t len);
void frame_put_number(Frame *frame, uint64_t value, size_t size);

size_t flow_ip_offset(const Flow *flow);
size_t flow_l4_offset(const Flow *flow);
size_t flow_checksum_offset(const Flow *flow);

/* Makes a frame with right lengths and checksums. */
Frame flow_frame(const Flow *flow, const void *payload, size_t len);

/* The ones'-complement sum, not inverted. */
uint16_t ones_sum(const void *data, size_t len, uint32_t sum);

/* A RoCE packet; @rest is its extension headers and its payload. */
typedef struct Packet {
    unsigned gid;
    bool outgoing;
    RoceService service;
    RoceOperation operation;
    uint32_t qpn;
    uint32_t psn;
    bool ack_request;
    uint16_t source_port;
    Frame rest;
} Packet;

Frame packet_frame(const Packet *packet);
/* Puts right the IP checksum and the ICRC of such a frame. */
void frame_seal(Frame *frame, unsigned gid);

void wire_send(Adapter *a, const Frame *frame);
Frame wire_receive(Adapter *a);
void wire_expect(Adapter *a, const Frame *frame);
void wire_expect_silence(Adapter *a);
void wire_discard(Adapter *a);

/* Sends a frame and waits until the device has dealt with it. */
void wire_deliver(Adapter *a, const Frame *frame);

/* Reads a vport counter of packets. */
#define PORT_PACKETS(a, name) \
    port_counter(a, (IfcField)IFC_FIELD(query_vport_counter_out, name.packets))
uint64_t port_counter(Adapter *a, IfcField counter);

/* Starts an ACCESS_REG, and returns where the register goes. */
uint8_t *register_begin(Adapter *a, uint16_t id, size_t size, bool write);

/* Reads a counter from a group of the register PPCNT. */
#define WIRE_COUNTER(a, group, priority, layout, name)      \
    wire_counter(a, VCX_PPCNT_##group, priority,            \
                 IFC_OFFSET(eth_##layout##_grp_data_layout, name##_high))
uint64_t wire_counter(Adapter *a, unsigned group, unsigned priority,
                      size_t offset);

#endif
