/*
 * vcx fuzzing: moves on the wire
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "stage.h"

/* Enough for every header. */
#define DAMAGED_PART 128

static const uint8_t filler[5000];

Frame take_frame(Stage *stage, bool outgoing)
{
    static const uint8_t protocols[] = {
        IPPROTO_UDP, IPPROTO_TCP, IPPROTO_HOPOPTS, IPPROTO_ROUTING,
        IPPROTO_FRAGMENT, IPPROTO_DSTOPTS,
    };
    Script *script = &stage->script;
    Flow flow = { take_choice(script, GID_COUNT), outgoing };
    Frame frame;

    flow.protocol = TAKE_ONE_OF(script, protocols);
    flow.port = take_flag(script) ? ROCE_UDP_PORT : 80;
    frame = flow_frame(&flow, filler,
                       MIN(take_length(stage), sizeof(filler)));
    take_damage(script, frame.bytes, MIN(frame.size, DAMAGED_PART));
    if (take_flag(script)) {
        frame.size = 2 + take_choice(script, DAMAGED_PART);
    }
    return frame;
}

void receive_frame(Stage *stage)
{
    Frame frame = take_frame(stage, false);

    wire_deliver(stage->a, &frame);
}

#define IS_ANY(operation, set) (BIT(operation) & (set))
#define WITH_RETH (BIT(ROCE_WRITE_FIRST) | BIT(ROCE_WRITE_ONLY) | \
                   BIT(ROCE_WRITE_ONLY_IMMEDIATE) | BIT(ROCE_READ_REQUEST))
#define ATOMICS (BIT(ROCE_COMPARE_SWAP) | BIT(ROCE_FETCH_ADD))
#define WITH_IMMEDIATE \
    (BIT(ROCE_SEND_LAST_IMMEDIATE) | BIT(ROCE_SEND_ONLY_IMMEDIATE) | \
     BIT(ROCE_WRITE_LAST_IMMEDIATE) | BIT(ROCE_WRITE_ONLY_IMMEDIATE) | \
     BIT(ROCE_SEND_LAST_INVALIDATE) | BIT(ROCE_SEND_ONLY_INVALIDATE))
#define RESPONSES \
    (BIT(ROCE_ATOMIC_ACKNOWLEDGE + 1) - BIT(ROCE_READ_RESPONSE_FIRST))
#define WITHOUT_PAYLOAD (ATOMICS | BIT(ROCE_READ_REQUEST) | \
                         BIT(ROCE_ACKNOWLEDGE) | BIT(ROCE_ATOMIC_ACKNOWLEDGE))

static void put_extensions(Stage *stage, Packet *packet, uint32_t length)
{
    RoceOperation operation = packet->operation;
    Frame *rest = &packet->rest;
    uint64_t addr;
    uint32_t key = take_key(stage, &addr);

    if (packet->service == ROCE_UD) {
        frame_put_number(rest, QKEY, 4);
        frame_put_number(rest, REMOTE_QPN, 4);
    }
    if (packet->service == ROCE_XRC && !IS_ANY(operation, RESPONSES)) {
        frame_put_number(rest, stage->xrc_srq.number, 4);
    }
    if (IS_ANY(operation, WITH_RETH | ATOMICS)) {
        frame_put_number(rest, addr, 8);
        frame_put_number(rest, key, 4);
    }
    if (IS_ANY(operation, WITH_RETH)) {
        frame_put_number(rest, operation == ROCE_WRITE_FIRST ?
                         take_length(stage) : length, 4);
    }
    if (IS_ANY(operation, ATOMICS)) {
        frame_put(rest, filler, 2 * sizeof(uint64_t));
    }
    if (IS_ANY(operation, RESPONSES & ~BIT(ROCE_READ_RESPONSE_MIDDLE))) {
        frame_put_number(rest, take_byte(&stage->script), 1);
        frame_put_number(rest, 0, 3);
    }
    if (operation == ROCE_ATOMIC_ACKNOWLEDGE) {
        frame_put(rest, filler, sizeof(uint64_t));
    }
    if (IS_ANY(operation, WITH_IMMEDIATE)) {
        frame_put_number(rest, key, 4);
    }
}

static uint32_t take_psn(Stage *stage, const Qp *qp, const Packet *packet,
                         uint32_t length)
{
    uint32_t *next = &stage->psns[qp - stage->qps];
    int8_t distance = take_byte(&stage->script);
    uint32_t psn = *next + distance;

    if (IS_ANY(packet->operation, RESPONSES)) {
        return FIRST_PSN + distance;
    }
    if (!distance) {
        *next += packet->operation == ROCE_READ_REQUEST ?
                 MAX(DIV_ROUND_UP(length, QP_MTU), 1) : 1;
    }
    return psn;
}

/* The damage comes before the ICRC, or else hardly a packet would count. */
void receive_packet(Stage *stage)
{
    Script *script = &stage->script;
    Qp *qp = take_qp(stage);
    Packet packet = {
        .gid = qp->options.gid,
        .service = service_of(qp),
        .qpn = wire_number(qp),
    };
    bool to_group = packet.service == ROCE_UD && packet.gid == GID_IPV4 &&
                    take_flag(script);
    uint32_t length = take_length(stage);
    Frame frame;

    if (to_group) {
        packet.qpn = ROCE_MULTICAST_QPN;
    }
    packet.operation = take_choice(script, ROCE_SEND_ONLY_INVALIDATE + 2);
    packet.ack_request = !take_flag(script);
    packet.psn = take_psn(stage, qp, &packet, length);
    put_extensions(stage, &packet, length);
    take_damage(script, packet.rest.bytes, packet.rest.size);
    if (!IS_ANY(packet.operation, WITHOUT_PAYLOAD)) {
        frame_put(&packet.rest, filler, MIN(length, sizeof(filler)));
    }
    frame = packet_frame(&packet);
    if (to_group) {
        /* The destination ends both the header and the GID. */
        memcpy(frame.bytes + ETHERNET_SIZE + IPV4_SIZE - sizeof(in_addr_t),
               group_gid + GID_SIZE - sizeof(in_addr_t), sizeof(in_addr_t));
    }
    take_damage(script, frame.bytes, MIN(frame.size, DAMAGED_PART));
    frame_seal(&frame, packet.gid);
    wire_deliver(stage->a, &frame);
}

/* A few initiators, each with a few connections; or answers to our own. */
void receive_dc_packet(Stage *stage)
{
    Script *script = &stage->script;
    RoceOperation operation = take_choice(script, ROCE_MASKED_FETCH_ADD + 2);
    uint32_t peer = REMOTE_QPN + take_choice(script, 3);
    uint64_t connection = take_choice(script, 3);
    uint32_t psn = take_choice(script, 4);
    uint32_t length = take_length(stage);
    Packet packet = IS_ANY(operation, RESPONSES) ?
        dc_response(operation, peer, stage->dci.number, connection, psn) :
        dc_request(operation, stage->dct.number, peer, connection, psn);
    Frame frame;

    put_extensions(stage, &packet, length);
    take_damage(script, packet.rest.bytes, packet.rest.size);
    if (!IS_ANY(operation, WITHOUT_PAYLOAD)) {
        frame_put(&packet.rest, filler, MIN(length, sizeof(filler)));
    }
    frame = packet_frame(&packet);
    wire_deliver(stage->a, &frame);
}
