/*
 * A libqos driver for vcx: the dynamically connected (DC) transport
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "dc.h"

Qp dct_new(Verbs *v, QpOptions options)
{
    Adapter *a = v->adapter;
    uint8_t *dctc = CMD_ADDR(a, create_dct, dct_context_entry);
    Qp dct = { v, options };

    dct.options.service = VCX_QPC_ST_DCT;
    dct.recv_cq = options.cq ? *options.cq
                             : cq_new(&v->completions, (CqOptions) { 8 });
    CMD_BEGIN(a, CREATE_DCT, create_dct);
    IFC_SET(dctc, dctc, pd, a->pd);
    IFC_SET(dctc, dctc, cqn, dct.recv_cq.number);
    IFC_SET(dctc, dctc, srqn_xrqn, options.srq);
    IFC_SET(dctc, dctc, counter_set_id, v->counters);
    IFC_SET(dctc, dctc, user_index, USER_INDEX);
    IFC_SET(dctc, dctc, rre, !(options.denied & REMOTE_READ));
    IFC_SET(dctc, dctc, rwe, !(options.denied & REMOTE_WRITE));
    IFC_SET(dctc, dctc, rae, !(options.denied & REMOTE_ATOMIC));
    IFC_SET(dctc, dctc, dc_access_key, DC_KEY);
    IFC_SET(dctc, dctc, mtu, MLX5_QPC_MTU_1K_BYTES);
    IFC_SET(dctc, dctc, port, 1);
    IFC_SET(dctc, dctc, my_addr_index, options.gid);
    IFC_SET(dctc, dctc, hop_limit, 64);
    IFC_SET(dctc, dctc, min_rnr_nak, QP_RNR_TIMER);
    dct.number = cmd_create(a);
    return dct;
}

Qp dci_new(Verbs *v, QpOptions options)
{
    Qp dci;

    options.service = MLX5_QPC_ST_DCI;
    dci = qp_new(v, options);
    qp_connect(&dci, own_gids[options.gid], 0);
    return dci;
}

Wqe dc_wqe(uint8_t opcode, const Qp *dci, const Qp *dct)
{
    Wqe wqe = wqe_new(opcode, 0);

    wqe_add_address(&wqe, dci, own_gids[dct->options.gid], dct->number, DC_KEY);
    return wqe;
}

static void put_connection(Packet *packet, uint32_t sender, uint64_t connection)
{
    frame_put_number(&packet->rest, sender, 3);
    frame_put_number(&packet->rest, connection, ROCE_DC_CONNECTION_BITS / 8);
}

Packet dc_request(RoceOperation operation, uint32_t dct, uint32_t dci,
                  uint64_t connection, uint32_t psn)
{
    Packet packet = {
        .service = ROCE_DC, .operation = operation, .qpn = dct, .psn = psn,
        .ack_request = true, .source_port = ROCE_MIN_SOURCE_PORT,
    };

    frame_put_number(&packet.rest, DC_KEY, sizeof(DC_KEY));
    put_connection(&packet, dci, connection);
    return packet;
}

Packet dc_response(RoceOperation operation, uint32_t dct, uint32_t dci,
                   uint64_t connection, uint32_t psn)
{
    Packet packet = {
        .service = ROCE_DC, .operation = operation, .qpn = dci, .psn = psn,
        .source_port = ROCE_MIN_SOURCE_PORT,
    };

    put_connection(&packet, dct, connection);
    return packet;
}
