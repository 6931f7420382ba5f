/*
 * vcx: endless work, interrupted by a pause, a reset or an unplug
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/pci/pci.h"
#include "libqos/pci-pc.h"
#include "driver/ethernet.h"

#define FAN_OUT     512
#define FLOOD_SIZE  (FAN_OUT * FAN_OUT * FAN_OUT)
#define MARK        0xa5

/* A write that would take many minutes, one byte at a time. */
typedef struct Flood {
    Verbs v;
    Pair pair;
    Region source;
    Region sink;
    /* The one byte of memory behind the sink. */
    uint64_t byte;
} Flood;

/* Makes a key whose every byte is the one at @addr. */
static Region crumbs(Adapter *a, uint64_t addr)
{
    Region region = { .key = a->dma_key, .start = addr, .length = 1 };

    while (region.length < FLOOD_SIZE) {
        mkey_begin(a, VCX_MKEY_MODE_KLM, ALL_RIGHTS, 0,
                   region.length * FAN_OUT, FAN_OUT);
        for (int i = 0; i < FAN_OUT; i++) {
            append_klm(a, region.key, region.start, region.length);
        }
        region = (Region) { .key = mkey_finish(a),
                            .length = region.length * FAN_OUT };
    }
    return region;
}

static bool is_marked(Adapter *a, const Flood *flood)
{
    return qtest_readb(a->qts, flood->byte) == MARK;
}

static void expect_progress(Adapter *a, const Flood *flood)
{
    qtest_writeb(a->qts, flood->byte, 0);
    WAIT_UNTIL(is_marked(a, flood));
}

static void expect_standstill(Adapter *a, const Flood *flood)
{
    qtest_writeb(a->qts, flood->byte, 0);
    /* Each of these takes a turn of the main loop. */
    for (int i = 0; i < 100; i++) {
        g_assert_false(is_marked(a, flood));
    }
}

static void flood_start(Flood *flood, Adapter *a)
{
    uint64_t origin = guest_zalloc(a, 1);

    qtest_writeb(a->qts, origin, MARK);
    flood->v = verbs_open(a);
    flood->pair = pair_new(&flood->v, (QpOptions) { });
    flood->byte = guest_zalloc(a, 1);
    flood->source = crumbs(a, origin);
    flood->sink = crumbs(a, flood->byte);
    post_rdma(&flood->pair.near, VCX_WQE_WRITE, &flood->source, flood->sink.key,
              0, FLOOD_SIZE);
    expect_progress(a, flood);
}

static void execute(Adapter *a, const char *command)
{
    qtest_qmp_assert_success(a->qts, "{ 'execute': %s }", command);
}

/* How many packets a line of the trace stands for; 1 if it has no payload. */
static unsigned weight_of(const char *line)
{
    const char *payload = strstr(line, "payload ");
    unsigned bytes = 0;

    if (payload) {
        g_assert_cmpint(sscanf(payload, "payload %u", &bytes), ==, 1);
    }
    return MAX(DIV_ROUND_UP(bytes, QP_MTU), 1);
}

/* Stops tracing, and returns the most of @event that one slice had. */
static unsigned most_in_a_slice(Adapter *a, const char *event)
{
    g_autofree char *log = NULL;
    g_auto(GStrv) lines = NULL;
    unsigned most = 0, count = 0;

    set_tracing(a, "vcx_*", false);
    log = take_log(a);
    lines = g_strsplit(log, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (strstr(*line, "vcx_slice")) {
            count = 0;
        } else if (strstr(*line, event)) {
            count += weight_of(*line);
        }
        most = MAX(most, count);
    }
    g_assert_cmpuint(most, >, 0);
    return most;
}

static void expect_others_served(Adapter *a, Flood *flood, const char *event)
{
    set_tracing(a, "vcx_*", true);
    for (int i = 0; i < 20; i++) {
        expect_member(a, "qps", 0, "sends", "1");
        expect_progress(a, flood);
    }
    g_assert_cmpuint(most_in_a_slice(a, event), <=, 3);
    expect_working(a);
    cq_expect_none(&flood->pair.near.send_cq);
}

static void test_others_are_served(Adapter *a)
{
    Flood flood;

    flood_start(&flood, a);
    expect_others_served(a, &flood, "vcx_direct_write");
    add_fault(a->qts, IDLE_PACKET_RULE);
    expect_others_served(a, &flood, "vcx_packet_send");
}

static void test_commands(Adapter *a)
{
    CMD_BEGIN(a, NOP, nop);
    for (unsigned slot = 0; slot < VCX_CMD_SLOTS; slot++) {
        VcxCmdDescriptor descriptor = cmd_prepare(a, VCX_CMD_INLINE_SIZE);

        qtest_bufwrite(a->qts, a->queue + slot * sizeof(descriptor),
                       &descriptor, sizeof(descriptor));
    }
    set_tracing(a, "vcx_*", true);
    reg_write(a, A_VCX_CMD_DOORBELL, UINT32_MAX);
    for (unsigned slot = 0; slot < VCX_CMD_SLOTS; slot++) {
        g_assert_cmphex(cmd_collect(a, slot), ==, VCX_DELIVERY_OK);
    }
    g_assert_cmpuint(most_in_a_slice(a, "vcx_command"), <=, 4);
}

/* A netdev hands over all that it has read in one go. */
static void test_frames(Adapter *a)
{
    enum { COUNT = 8 };
    static const uint8_t payload[1400];
    Frame frame = flow_frame(&(Flow) { .protocol = IPPROTO_UDP }, payload,
                             sizeof(payload));
    Region sink = crumbs(a, guest_zalloc(a, 1));
    Nic nic = nic_open(a);
    EthQueue rq = rq_new(&nic);

    steer_all_to(a, direct_tir(&nic, &rq));
    set_tracing(a, "vcx_*", true);
    execute(a, "stop");
    for (int i = 0; i < COUNT; i++) {
        rq_post(&rq.wq, sink.key, 0, frame.size);
        wire_send(a, &frame);
    }
    cq_expect_none(&rq.cq);
    execute(a, "cont");
    for (int i = 0; i < COUNT; i++) {
        cq_expect(&rq.cq, VCX_CQE_RECEIVED);
    }
    g_assert_cmpuint(most_in_a_slice(a, "vcx_cqe"), <=, 4);
}

static void test_long_steps_are_refused(Adapter *a)
{
    enum { OPTIONS_SIZE = 1024, SCATTERED = 32 * KiB };
    uint8_t payload[OPTIONS_SIZE + 100] = { };
    Flow flow = { GID_IPV6, true, IPPROTO_DSTOPTS };
    Frame frame = flow_frame(&flow, payload, sizeof(payload));
    uint8_t *options = frame.bytes + flow_l4_offset(&flow);
    Region source = crumbs(a, guest_zalloc(a, 1));
    Nic nic = nic_open(a);
    EthQueue sq = sq_new(&nic);
    Wqe wqe = wqe_new(VCX_WQE_LSO, 0);

    wqe_add(&wqe, &(VcxEthernetSeg) { }, sizeof(VcxEthernetSeg));
    wqe_add_data(&wqe, source.key, 0, SCATTERED);
    sq_post(&sq.wq, wqe);
    cq_expect_error(&sq.cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_LOCAL_PROTECTION);
    expect_log(a, "more than 16384 pieces");

    /* The next header, and the length in words after the first. */
    options[0] = IPPROTO_UDP;
    options[1] = OPTIONS_SIZE / sizeof(uint64_t) - 1;
    sq = sq_new(&nic);
    sq_post(&sq.wq, frame_wqe(a, &sq, &frame, 2, 0, 1));
    cq_expect_error(&sq.cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_LOCAL_OPERATION);
    expect_log(a, "cannot repeat 1086 bytes of headers");
}

static void test_pause(Adapter *a)
{
    g_autoptr(QList) cqs = NULL;
    Flood flood;

    flood_start(&flood, a);
    execute(a, "stop");
    qtest_qmp_assert_success(a->qts, "{ 'execute': 'set_link', 'arguments': "
                             "{ 'name': 'vcx0', 'up': false } }");
    expect_standstill(a, &flood);
    eq_expect_none(&flood.v.events);
    cqs = query(a->qts, "query-vcx-cqs");
    g_assert_false(qdict_haskey(qobject_to(QDict, qlist_peek(cqs)), "unread"));

    execute(a, "cont");
    eq_expect(&flood.v.events, MLX5_EVENT_TYPE_CODING_PORT_STATE_CHANGE);
    expect_progress(a, &flood);
}

static void test_bus_mastering_off(Adapter *a)
{
    Flood flood;

    flood_start(&flood, a);
    qpci_config_writew(a->pci, PCI_COMMAND, PCI_COMMAND_MEMORY);
    expect_standstill(a, &flood);
    expect_member(a, "qps", 0, "state", "error");
    expect_log(a, "cannot read 1 bytes");
    cq_expect_none(&flood.pair.near.send_cq);

    qpci_device_enable(a->pci);
    adapter_bring_up(a);
    expect_working(a);
}

static void test_key_destroyed(Adapter *a)
{
    Flood flood;

    flood_start(&flood, a);
    CMD_BEGIN_FOR(a, DESTROY_MKEY, destroy_mkey,
                  flood.sink.key >> R_VCX_KEY_INDEX_SHIFT);
    cmd_run(a);
    expect_standstill(a, &flood);
    cq_expect_error(&flood.pair.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_REMOTE_ACCESS);
    expect_log(a, "does not exist");
}

static void test_qp_destroyed(Adapter *a)
{
    Flood flood;

    flood_start(&flood, a);
    CMD_BEGIN_FOR(a, DESTROY_QP, destroy_qp, flood.pair.far.number);
    cmd_run(a);
    expect_standstill(a, &flood);
    CMD_BEGIN_FOR(a, DESTROY_QP, destroy_qp, flood.pair.near.number);
    cmd_run(a);
    expect_working(a);
}

/* Adds what the device keeps for later: rules, a frame and a command. */
static void clutter(Adapter *a, Flood *flood)
{
    Nic nic = nic_open(a);
    EthQueue rq = rq_new(&nic);
    VcxCmdDescriptor descriptor;
    Qp qp = qp_new(&nic.v, (QpOptions) { });

    steer_all_to(a, direct_tir(&nic, &rq));
    qp_connect(&qp, peer_gids[GID_IPV4], 1);
    flood_start(flood, a);
    add_fault(a->qts, "packet=tx,delay=1s,qp=64");
    post_send(&qp, NULL, 0);
    add_fault(a->qts, "cmd=NOP,delay=1s");
    CMD_BEGIN(a, NOP, nop);
    descriptor = cmd_prepare(a, VCX_CMD_INLINE_SIZE);
    cmd_submit(a, 1, &descriptor);
    expect_progress(a, flood);
}

/* In these two, it is for the sanitizers to find what is left behind. */
static void test_reset(Adapter *a)
{
    Flood flood;

    clutter(a, &flood);
    qtest_system_reset(a->qts);
    expect_standstill(a, &flood);
    g_assert_cmpuint(memory_used(a), ==, 0);
    step_clock(a, 2 * NANOSECONDS_PER_SECOND);
    g_assert_false(cmd_is_done(a, 1));
}

static void test_unplug(Adapter *a)
{
    Flood flood;

    clutter(a, &flood);
    qpci_unplug_acpi_device_test(a->qts, "vcx0", PCI_SLOT(a->pci->devfn));
    a->reloads = false;
    expect_standstill(a, &flood);
    step_clock(a, 2 * NANOSECONDS_PER_SECOND);
    g_assert_false(cmd_is_done(a, 1));
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("flood/others-are-served", test_others_are_served, NULL);
    add_adapter_test("flood/commands", test_commands, NULL);
    add_adapter_test("flood/frames", test_frames, NULL);
    add_adapter_test("flood/long-steps", test_long_steps_are_refused, NULL);
    add_adapter_test("flood/pause", test_pause, NULL);
    add_adapter_test("flood/bus-mastering-off", test_bus_mastering_off, NULL);
    add_adapter_test("flood/key-destroyed", test_key_destroyed, NULL);
    add_adapter_test("flood/qp-destroyed", test_qp_destroyed, NULL);
    add_adapter_test("flood/reset", test_reset, NULL);
    add_adapter_test("flood/unplug", test_unplug, " -machine pc");
    return g_test_run();
}
