/*
 * vcx: two ports, congestion notices and tools
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "driver/card.h"
#include "driver/wire.h"

#define REMOTE_QPN      0x1234
#define PCI_SETTINGS    0x80
#define ECN_MARK        3

#define CONGESTION(a, name) \
    (CMD_BEGIN(a, QUERY_CONG_STATISTICS, query_cong_statistics), cmd_run(a), \
     CMD_GET(a, query_cong_statistics, name##_low))

typedef struct Connection {
    Verbs v;
    Qp qp;
    Region region;
    uint32_t psn;
} Connection;

static void connect_to_wire(Connection *c, Adapter *a)
{
    *c = (Connection) { verbs_open(a), .psn = FIRST_PSN };
    c->qp = qp_new(&c->v, (QpOptions) { });
    c->region = region_new(a, 64, ALL_RIGHTS);
    qp_connect(&c->qp, peer_gids[GID_IPV4], REMOTE_QPN);
}

static Frame request(Connection *c, bool is_marked)
{
    Frame frame = packet_frame(&(Packet) {
        .operation = ROCE_SEND_ONLY,
        .qpn = c->qp.number,
        .psn = c->psn++ & VCX_MASK_24,
        .ack_request = !is_marked,
    });

    frame.bytes[ETHERNET_SIZE + 1] = is_marked ? ECN_MARK : 0;
    frame_seal(&frame, GID_IPV4);
    post_recv(&c->qp, &c->region, c->region.length);
    return frame;
}

static uint8_t next_opcode(Adapter *a)
{
    return wire_receive(a).bytes[ETHERNET_SIZE + IPV4_SIZE + UDP_SIZE];
}

static void begin_lag(Adapter *a, uint16_t opcode, unsigned port)
{
    uint8_t *ctx = opcode == MLX5_CMD_OP_CREATE_LAG ?
                   CMD_ADDR(a, create_lag, ctx) : CMD_ADDR(a, modify_lag, ctx);

    cmd_begin(a, opcode, ctx - a->in + IFC_SIZE(lagc));
    CMD_SET(a, modify_lag, field_select, opcode == MLX5_CMD_OP_MODIFY_LAG);
    IFC_SET(lagc, ctx, tx_remap_affinity_1, port);
    IFC_SET(lagc, ctx, tx_remap_affinity_2, port);
}

static void test_lag(void)
{
    Adapter ports[2], *first = &ports[0];
    Connection c;
    Frame frame;

    two_ports_start(first, &ports[1]);
    begin_lag(&ports[1], MLX5_CMD_OP_CREATE_LAG, 1);
    cmd_refused(&ports[1], VCX_STATUS_BAD_OPCODE, "second port to bond");
    begin_lag(first, MLX5_CMD_OP_CREATE_LAG, 3);
    cmd_refused(first, VCX_STATUS_BAD_PARAMETER, "outside 1..2");
    begin_lag(first, MLX5_CMD_OP_CREATE_LAG, 1);
    cmd_run(first);
    CMD_BEGIN(first, CREATE_VPORT_LAG, create_vport_lag);
    cmd_run(first);
    connect_to_wire(&c, first);

    for (unsigned way = 0; way < 4; way++) {
        Adapter *in = &ports[way % 2], *out = &ports[way / 2];

        begin_lag(first, MLX5_CMD_OP_MODIFY_LAG, 1 + way / 2);
        cmd_run(first);
        frame = request(&c, false);
        wire_deliver(in, &frame);
        cq_expect(&c.qp.recv_cq, VCX_CQE_RECEIVED);
        g_assert_cmphex(next_opcode(out), ==, ROCE_ACKNOWLEDGE);
    }

    CMD_BEGIN(first, DESTROY_LAG, destroy_lag);
    cmd_run(first);
    frame = request(&c, false);
    wire_deliver(&ports[1], &frame);
    cq_expect_none(&c.qp.recv_cq);
    two_ports_stop(first, &ports[1]);
}

/* Linux does this to its GIDs in a failover. */
static void test_moved_gid(Adapter *a)
{
    Connection c;
    Frame frame;

    connect_to_wire(&c, a);
    begin_gid(a, GID_IPV4);
    memset(CMD_ADDR(a, set_roce_address, roce_address), 0, GID_SIZE);
    cmd_run(a);
    post_send(&c.qp, &c.region, 8);
    g_assert_cmpuint(drop_count(a, "tx", "no-source"), ==, 1);

    begin_gid(a, GID_IPV4);
    CMD_SET(a, set_roce_address, roce_address_index, 9);
    cmd_run(a);
    frame = request(&c, false);
    wire_deliver(a, &frame);
    g_assert_cmphex(next_opcode(a), ==, ROCE_ACKNOWLEDGE);
}

static void test_notices(Adapter *a)
{
    Connection c;
    Frame frame;

    connect_to_wire(&c, a);
    /* The second mark comes too soon after the first. */
    for (int i = 0; i < 3; i++) {
        frame = request(&c, true);
        wire_deliver(a, &frame);
        if (i == 1) {
            step_clock(a, 5 * SCALE_US);
        } else {
            g_assert_cmphex(next_opcode(a), ==, ROCE_CNP_OPCODE);
        }
        wire_expect_silence(a);
    }
    g_assert_cmpuint(CONGESTION(a, np_ecn_marked_roce_packets), ==, 3);
    g_assert_cmpuint(CONGESTION(a, np_cnp_sent), ==, 2);

    frame = packet_frame(&(Packet) {
        .service = ROCE_CNP, .operation = 1, .qpn = c.qp.number, .rest = { 16 }
    });
    wire_deliver(a, &frame);
    g_assert_cmpuint(CONGESTION(a, rp_cnp_handled), ==, 1);
}

static void test_marking_rule(Adapter *a)
{
    Connection c;

    connect_to_wire(&c, a);
    add_fault(a->qts, "packet=tx,mark,after=1");
    for (int i = 0; i < 2; i++) {
        Frame frame, sealed;

        post_send(&c.qp, &c.region, 8);
        sealed = frame = wire_receive(a);
        g_assert_cmpint((frame.bytes[ETHERNET_SIZE + 1] & ECN_MARK) == ECN_MARK,
                        ==, i);
        frame_seal(&sealed, GID_IPV4);
        g_assert_cmpmem(frame.bytes, frame.size, sealed.bytes, sealed.size);
    }
}

static unsigned access_vf_count(Adapter *a, bool write, uint16_t *count)
{
    uint8_t data[MNVDA_HEADER_SIZE + 12] = { [MNVDA_HEADER_SIZE] = 0x80 };
    unsigned status;

    ifc_set(data, MNVDA_RECORD, PCI_SETTINGS);
    stw_be_p(data + MNVDA_HEADER_SIZE + 6, *count);
    status = gateway_access(a, VCX_REG_MNVDA, write, data, sizeof(data));
    *count = lduw_be_p(data + MNVDA_HEADER_SIZE + 6);
    return status;
}

/* Tools need no driver, and what they set outlasts one. */
static void test_gateway(Adapter *a)
{
    uint8_t data[MGIR_SIZE] = { };
    uint16_t count = 9;

    g_assert_cmpuint(access_vf_count(a, true, &count), ==, 0);
    function_level_reset(a);
    count = 65;
    g_assert_cmpuint(access_vf_count(a, true, &count), ==,
                     VCX_TOOL_BAD_PARAMETER);
    expect_member(a, "errors", 0, "reason", "a tool's *NUM_OF_VFS is 65*");
    g_assert_cmpuint(access_vf_count(a, false, &count), ==, 0);
    g_assert_cmpuint(count, ==, 9);

    g_assert_cmpuint(gateway_access(a, VCX_REG_MGIR, false, data, sizeof(data)),
                     ==, 0);
    g_assert_cmpuint(ifc_get(data, MGIR_MAJOR), ==, 16);
    g_assert_cmpuint(gateway_access(a, 1, false, data, sizeof(data)), ==,
                     VCX_TOOL_NO_REGISTER);

    for (uint32_t owner = 1; owner <= 2; owner++) {
        gateway_write(a, VCX_SPACE_SEMAPHORES, 0, owner);
        g_assert_cmpuint(gateway_read(a, VCX_SPACE_SEMAPHORES, 0), ==, 1);
    }
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    qtest_add_func("card/lag", test_lag);
    add_adapter_test("card/moved-gid", test_moved_gid, "");
    add_adapter_test("card/notices", test_notices, "");
    add_adapter_test("card/marking-rule", test_marking_rule, "");
    add_adapter_test("card/gateway", test_gateway, "");
    return g_test_run();
}
