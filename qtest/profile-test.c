/*
 * vcx: the ways in which cards differ
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/pci/pci_regs.h"
#include "driver/ethernet.h"

#define PEER_QPN            0x777
#define TO_RUN              20
#define OBJECTS_PER_EVENT   1024
#define PAGES_PER_EVENT     16

#define GENERAL(a, field) \
    IFC_GET(cmd_hca_cap, IFC_ADDR(query_hca_cap_out, (a)->out, capability), \
            field)

static void start_and_query(Adapter *a, const char *properties)
{
    adapter_start(a, properties, false);
    adapter_bring_up(a);
    CMD_BEGIN(a, QUERY_HCA_CAP, query_hca_cap);
    cmd_run(a);
}

static void test_identities(void)
{
    static const struct {
        const char *properties;
        uint16_t device_id;
        uint16_t firmware;
        bool is_card;
        uint8_t fence;
    } cases[] = {
        { "profile=generic", 0x1017, 16, false, MLX5_CAP_UMR_FENCE_NONE },
        { "virtual-function=on", 0x1018, 16, false, MLX5_CAP_UMR_FENCE_NONE },
        { "profile=cx4lx", 0x1015, 14, true, MLX5_CAP_UMR_FENCE_STRONG },
        { "profile=cx5", 0x1017, 16, true, MLX5_CAP_UMR_FENCE_SMALL },
        { "profile=cx6", 0x101b, 20, true, MLX5_CAP_UMR_FENCE_NONE },
        { "profile=cx6dx", 0x101d, 22, true, MLX5_CAP_UMR_FENCE_NONE },
        { "profile=cx6dx,virtual-function=on", 0x101e, 22, true,
          MLX5_CAP_UMR_FENCE_NONE },
        { "profile=cx7,umr-relaxed-write=off", 0x1021, 28, true,
          MLX5_CAP_UMR_FENCE_NONE },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        Adapter a;

        start_and_query(&a, cases[i].properties);
        g_assert_cmphex(qpci_config_readw(a.pci, PCI_DEVICE_ID), ==,
                        cases[i].device_id);
        g_assert_cmpuint(FIELD_EX32(reg_read(&a, A_VCX_FW_REV), VCX_FW_REV,
                                    MAJOR), ==, cases[i].firmware);
        g_assert_cmpuint(GENERAL(&a, bf), ==, cases[i].is_card);
        g_assert_cmpuint(GENERAL(&a, uar_4k), ==, cases[i].is_card);
        g_assert_cmpuint(GENERAL(&a, relaxed_ordering_write_umr), !=,
                         cases[i].is_card);
        g_assert_cmpuint(GENERAL(&a, umr_fence), ==, cases[i].fence);
        g_assert_cmpuint(command_count(a.qts, "MANAGE_PAGES", "count"), ==,
                         cases[i].is_card);
        expect_working(&a);
        adapter_stop(&a);
    }
}

static void test_counts(void)
{
    static const struct {
        const char *properties;
        uint8_t pds, mkeys, cqs, srqs, rqts, qps, groups;
    } cases[] = {
        { "profile=generic,max-memory=64G", 20, 22, 18, 16, 12, 17, 7 },
        { "profile=cx4lx,max-memory=64G", 24, 24, 24, 23, 16, 18, 21 },
        { "profile=cx5,max-memory=64G", 23, 24, 24, 23, 20, 18, 21 },
        { "profile=cx6dx,max-memory=64G", 23, 24, 24, 23, 19, 17, 21 },
        { "profile=cx5", 23, 22, 21, 21, 20, 18, 21 },
        { "profile=cx5,max-memory=1M", 20, 22, 18, 16, 12, 17, 7 },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        Adapter a;

        start_and_query(&a, cases[i].properties);
        g_assert_cmpuint(GENERAL(&a, log_max_pd), ==, cases[i].pds);
        g_assert_cmpuint(GENERAL(&a, log_max_mkey), ==, cases[i].mkeys);
        g_assert_cmpuint(GENERAL(&a, log_max_cq), ==, cases[i].cqs);
        g_assert_cmpuint(GENERAL(&a, log_max_srq), ==, cases[i].srqs);
        g_assert_cmpuint(GENERAL(&a, log_max_rqt), ==, cases[i].rqts);
        g_assert_cmpuint(GENERAL(&a, log_max_qp), ==, cases[i].qps);
        g_assert_cmpuint(GENERAL(&a, log_max_mcg), ==, cases[i].groups);
        g_assert_true(GENERAL(&a, pkv) && GENERAL(&a, qkv));
        adapter_stop(&a);
    }
}

static void test_largest_rqt(Adapter *a)
{
    enum { ENTRIES = 2048 };
    Nic nic = nic_open(a);
    uint32_t rq = cpu_to_be32(rq_new(&nic).wq.number);

    CMD_BEGIN(a, CREATE_RQT, create_rqt);
    CMD_SET(a, create_rqt, rqt_context.rqt_max_size, ENTRIES);
    CMD_SET(a, create_rqt, rqt_context.rqt_actual_size, ENTRIES);
    for (int i = 0; i < ENTRIES; i++) {
        cmd_append(a, &rq, sizeof(rq));
    }
    cmd_run(a);
    CMD_SET(a, create_rqt, rqt_context.rqt_max_size, ENTRIES + 1);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "rqt_max_size is 2049");
}

static void test_last_gid(Adapter *a)
{
    enum { LAST = 254 };
    Verbs v = verbs_open(a);
    Qp qp = qp_new(&v, (QpOptions) { .gid = LAST });
    uint8_t *gid = CMD_ADDR(a, set_roce_address, roce_address);
    uint8_t address[GID_SIZE];

    begin_gid(a, GID_IPV4);
    gid[GID_SIZE - 1] = LAST;
    memcpy(address, gid, GID_SIZE);
    CMD_SET(a, set_roce_address, roce_address_index, LAST + 1);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "roce_address_index is 255");
    CMD_SET(a, set_roce_address, roce_address_index, LAST);
    cmd_run(a);

    qp_connect(&qp, address, qp.number);
    post_rdma(&qp, VCX_WQE_WRITE, NULL, 0, 0, 0);
    cq_expect(&qp.send_cq, VCX_CQE_SENT);
}

static void begin_joining(Adapter *a, uint32_t qpn, uint16_t group)
{
    uint8_t *gid = CMD_ADDR(a, attach_to_mcg, multicast_gid);

    CMD_BEGIN_FOR(a, ATTACH_TO_MCG, attach_to_mcg, qpn);
    gid[0] = 0xff;
    stw_be_p(gid + GID_SIZE - sizeof(group), group);
}

static void test_many_groups_and_members(Adapter *a)
{
    enum { MEMBERS = 240, GROUPS = 200 };
    Verbs v = verbs_open(a);
    uint32_t first = qp_new(&v, (QpOptions) { MLX5_QPC_ST_UD }).number;
    uint64_t memory;

    /* The CREATE_QP is still there to be sent again. */
    a->answer_size = VCX_CMD_INLINE_SIZE;
    for (int i = 0; i < MEMBERS; i++) {
        cmd_run(a);
    }
    for (int i = 0; i < MEMBERS; i++) {
        begin_joining(a, first + i, 0);
        cmd_run(a);
    }
    begin_joining(a, first + MEMBERS, 0);
    cmd_refused(a, VCX_STATUS_LIMIT_EXCEEDED, "too many groups or members");

    memory = memory_used(a);
    for (int group = 1; group < GROUPS; group++) {
        begin_joining(a, first, group);
        cmd_run(a);
    }
    g_assert_cmpuint(memory_used(a), >, memory);
    for (int group = 1; group < GROUPS; group++) {
        begin_joining(a, first, group);
        CMD_SET(a, attach_to_mcg, opcode, MLX5_CMD_OP_DETACH_FROM_MCG);
        cmd_run(a);
    }
    g_assert_cmpuint(memory_used(a), ==, memory);
    qtest_system_reset(a->qts);
    g_assert_cmpuint(memory_used(a), ==, 0);
}

static bool pages_for_atomics(const char *properties)
{
    Adapter a;
    bool offered;

    start_and_query(&a, properties);
    CMD_SET(&a, query_hca_cap, op_mod,
            FIELD_DP16(0, VCX_CAP_OP_MOD, PAGE, VCX_CAP_PAGING));
    cmd_run(&a);
    offered = IFC_GET(odp_cap, IFC_ADDR(query_hca_cap_out, a.out, capability),
                      transport_page_fault_scheme_cap.rc_odp_caps.atomic);
    adapter_stop(&a);
    return offered;
}

static void test_paging_atomics(void)
{
    g_assert_true(pages_for_atomics("profile=generic"));
    g_assert_false(pages_for_atomics("profile=cx5"));
}

static void test_properties_win(void)
{
    g_autoptr(QDict) error = NULL;
    Adapter a;

    start_and_query(&a, "blueflame=false,profile=cx4lx,ats=on,"
                    "firmware-pages=0 -device pcie-root-port,id=bay");
    g_assert_false(GENERAL(&a, bf));
    g_assert_true(GENERAL(&a, ats));
    g_assert_true(GENERAL(&a, uar_4k));
    g_assert_cmpuint(command_count(a.qts, "MANAGE_PAGES", "count"), ==, 0);

    error = qtest_qmp_assert_failure_ref(a.qts,
        "{ 'execute': 'device_add', 'arguments': { 'driver': 'vcx', "
        "'bus': 'bay', 'odp': false, 'profile': 'cx3' } }");
    g_assert_true(g_pattern_match_simple("*'cx3'; choose from generic, cx4lx*",
                                         qdict_get_str(error, "desc")));
    adapter_stop(&a);
}

static void begin_taking_back(Adapter *a, uint32_t most)
{
    CMD_BEGIN(a, MANAGE_PAGES, manage_pages);
    CMD_SET(a, manage_pages, op_mod,
            MLX5_MANAGE_PAGES_IN_OP_MOD_HCA_RETURN_PAGES);
    CMD_SET(a, manage_pages, input_num_entries, most);
}

static uint32_t take_back(Adapter *a, uint32_t most)
{
    begin_taking_back(a, most);
    cmd_run(a);
    return CMD_GET(a, manage_pages, output_num_entries);
}

static void test_pages_to_run(void)
{
    uint32_t to_boot;
    uint64_t first;
    Adapter a;

    adapter_start(&a, "firmware-pages=" stringify(TO_RUN), false);
    adapter_set_queue(&a);
    CMD_BEGIN(&a, ENABLE_HCA, enable_hca);
    cmd_run(&a);
    to_boot = pages_wanted(&a, MLX5_QUERY_PAGES_IN_OP_MOD_BOOT_PAGES);
    first = begin_lending(&a, to_boot);
    cmd_run(&a);
    CMD_BEGIN(&a, INIT_HCA, init_hca);
    cmd_refused(&a, VCX_STATUS_NO_RESOURCES, "has 6 of its 20 pages");

    begin_lending(&a, pages_wanted(&a, MLX5_QUERY_PAGES_IN_OP_MOD_INIT_PAGES));
    cmd_run(&a);
    CMD_BEGIN(&a, INIT_HCA, init_hca);
    cmd_run(&a);
    g_assert_cmpuint(take_back(&a, TO_RUN), ==, 0);

    CMD_BEGIN(&a, TEARDOWN_HCA, teardown_hca);
    cmd_run(&a);
    g_assert_cmpuint(take_back(&a, TO_RUN - 1), ==, TO_RUN - 1);
    qtest_writeq(a.qts, first, 0);
    g_assert_cmpuint(take_back(&a, TO_RUN), ==, 1);
    g_assert_cmphex(CMD_GET(&a, manage_pages, pas[0]), ==, first);
    expect_log(&a, "1 of the firmware's pages were overwritten");
    adapter_stop(&a);
}

static void test_bad_pages(Adapter *a)
{
    uint32_t most = COMMAND_ROOM / sizeof(uint64_t) / 2;

    begin_lending(a, 2);
    CMD_SET(a, manage_pages, input_num_entries, UINT32_MAX);
    cmd_refused(a, VCX_STATUS_BAD_INPUT_LENGTH, "too short");
    CMD_SET(a, manage_pages, input_num_entries, 2);
    CMD_SET(a, manage_pages, pas[1], NO_MEMORY);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "0xdead");
    CMD_SET(a, manage_pages, pas[1], a->queue + 1);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "no page starts");
    g_assert_cmpuint(take_back(a, 2), ==, 0);

    begin_lending(a, most);
    for (int i = 0; i < 8; i++) {
        cmd_run(a);
    }
    cmd_refused(a, VCX_STATUS_LIMIT_EXCEEDED, "8192 pages at most");
    begin_taking_back(a, UINT32_MAX);
    cmd_refused(a, VCX_STATUS_BAD_OUTPUT_LENGTH, "no room");
}

static int32_t next_page_event(Ring *eq)
{
    return be32_to_cpu(
        eq_expect(eq, MLX5_EVENT_TYPE_CODING_PAGE_REQUEST).pages.count);
}

static void test_pages_follow_objects(Adapter *a)
{
    Ring eq = eq_new(a, 4, 0, BIT_ULL(MLX5_EVENT_TYPE_CODING_PAGE_REQUEST));
    uint32_t last = 0;

    a->answer_size = VCX_CMD_INLINE_SIZE;
    for (int lot = 0; lot < 2; lot++) {
        for (int i = 0; i < OBJECTS_PER_EVENT; i++) {
            last = alloc_pd(a);
        }
        g_assert_cmpint(next_page_event(&eq), ==, PAGES_PER_EVENT);
        begin_lending(a, PAGES_PER_EVENT);
        cmd_run(a);
    }
    g_assert_cmpuint(take_back(a, 1), ==, 0);

    for (int i = 0; i < OBJECTS_PER_EVENT + 10; i++) {
        CMD_BEGIN_FOR(a, DEALLOC_PD, dealloc_pd, last--);
        cmd_run(a);
    }
    g_assert_cmpint(next_page_event(&eq), ==, -PAGES_PER_EVENT);
    eq_expect_none(&eq);
    a->answer_size = COMMAND_ROOM / 2;
    g_assert_cmpuint(take_back(a, UINT16_MAX), ==, PAGES_PER_EVENT);
}

/* As mlx5_core does, to learn whether the copy gets through. */
static void post_with_signaled_copy(Adapter *a, EthQueue *sq, bool signaled)
{
    Wqe wqe = wqe_new(VCX_WQE_NOP, 0);

    wqe.control.flags = FIELD_DP8(0, VCX_CONTROL, SIGNALED, signaled);
    sq_write(&sq->wq, &wqe);
    wqe.control.flags = R_VCX_CONTROL_SIGNALED_MASK;
    uar_write(a, a->uar, A_VCX_UAR_SEND, wqe.bytes, VCX_WQE_BLOCK);
}

static void test_blueflame(Adapter *a)
{
    Nic nic = nic_open(a);
    EthQueue sq = sq_new(&nic);

    for (int i = 0; i < 2; i++) {
        post_with_signaled_copy(a, &sq, i);
        g_assert_cmpuint(
            be16_to_cpu(cq_expect(&sq.cq, VCX_CQE_SENT).wqe_counter), ==, i);
        cq_expect_none(&sq.cq);
    }
}

static void test_without_blueflame(Adapter *a)
{
    Nic nic = nic_open(a);
    EthQueue sq = sq_new(&nic);

    post_with_signaled_copy(a, &sq, false);
    cq_expect_none(&sq.cq);
}

static Frame short_send(unsigned gid, uint32_t qpn, const Region *from)
{
    Packet packet = {
        .gid = gid,
        .outgoing = qpn == PEER_QPN,
        .operation = ROCE_SEND_ONLY,
        .qpn = qpn,
        .psn = FIRST_PSN,
        .ack_request = qpn == PEER_QPN,
        .rest.size = from->length,
    };

    pages_read(&from->pages, 0, packet.rest.bytes, from->length);
    return packet_frame(&packet);
}

static void test_roce_v1_on_the_wire(Adapter *a)
{
    Verbs v = verbs_open(a);
    Region source = region_new(a, 5, ALL_RIGHTS);
    Region target = region_new(a, source.length, ALL_RIGHTS);
    Qp qp = qp_new(&v, (QpOptions) { .gid = GID_V1 });
    Frame frame = short_send(GID_V1, PEER_QPN, &source);

    begin_gid(a, GID_V1);
    cmd_run(a);
    qp_connect(&qp, peer_gids[GID_V1], PEER_QPN);
    post_send(&qp, &source, source.length);
    wire_expect(a, &frame);

    /* The addresses are the same in both versions. */
    post_recv(&qp, &target, target.length);
    frame = short_send(GID_IPV4, qp.number, &source);
    wire_deliver(a, &frame);
    frame = short_send(GID_V1, qp.number, &source);
    frame.bytes[frame.size - 1]++;
    wire_deliver(a, &frame);
    g_assert_cmpuint(PORT_PACKETS(a, received_errors), ==, 2);
    cq_expect_none(&qp.recv_cq);

    frame.bytes[frame.size - 1]--;
    wire_deliver(a, &frame);
    cq_expect(&qp.recv_cq, VCX_CQE_RECEIVED);
    assert_same_bytes(&source, 0, &target, 0, source.length);
}

static void test_roce_v1_datagram(Adapter *a)
{
    enum { NEXT_HEADER = 6, DESTINATION = 24 };
    Verbs v = verbs_open(a);
    Region target = region_new(a, ROCE_GRH_SIZE, ALL_RIGHTS);
    uint8_t grh[ROCE_GRH_SIZE];
    uint32_t source;
    Pair pair;

    begin_gid(a, GID_V1);
    cmd_run(a);
    pair = pair_new(&v, (QpOptions) { MLX5_QPC_ST_UD, .gid = GID_V1 });
    post_recv(&pair.far, &target, target.length);
    sq_post(&pair.near.sq, datagram_new(&pair.near, own_gids[GID_V1],
                                        pair.far.number, QKEY));

    source = be32_to_cpu(cq_expect(&pair.far.recv_cq, VCX_CQE_RECEIVED).source);
    g_assert_cmpuint(FIELD_EX32(source, VCX_CQE_SOURCE, L3), ==, 0);
    pages_read(&target.pages, 0, grh, sizeof(grh));
    g_assert_cmphex(grh[NEXT_HEADER], ==, 0x1b);
    g_assert_cmpmem(grh + DESTINATION, GID_SIZE, own_gids[GID_V1], GID_SIZE);
}

static void test_without_roce_v1(Adapter *a)
{
    Nic nic = nic_open(a);
    Region source = region_new(a, 5, ALL_RIGHTS);
    Frame frame = short_send(GID_V1, 1, &source);
    EthQueue rq = rq_new(&nic);

    begin_gid(a, GID_V1);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "roce_version is 0");

    steer_all_to(a, direct_tir(&nic, &rq));
    post_buffer(a, &rq, RECEIVE_BUFFER_SIZE);
    wire_deliver(a, &frame);
    cq_expect(&rq.cq, VCX_CQE_RECEIVED);
}

static void test_slow_clock(Adapter *a)
{
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    uint64_t ticks = step_clock(a, NANOSECONDS_PER_SECOND) * 5 / 32;
    VcxCqe cqe;

    sq_post(&pair.near.sq, wqe_new(VCX_WQE_NOP, 0));
    cqe = cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
    g_assert_cmpuint(be64_to_cpu(cqe.timestamp), ==, ticks);
    g_assert_cmpuint(reg_read(a, A_VCX_TIMER_LOW), ==, ticks);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    qtest_add_func("profile/identities", test_identities);
    qtest_add_func("profile/counts", test_counts);
    add_adapter_test("profile/largest-rqt", test_largest_rqt, "profile=cx5");
    add_adapter_test("profile/slow-clock", test_slow_clock, "profile=cx5");
    add_adapter_test("profile/last-gid", test_last_gid, "profile=cx5");
    add_adapter_test("profile/multicast", test_many_groups_and_members,
                     "profile=cx5");
    qtest_add_func("profile/paging-atomics", test_paging_atomics);
    qtest_add_func("profile/properties-win", test_properties_win);
    qtest_add_func("profile/pages/to-run", test_pages_to_run);
    add_adapter_test("profile/pages/bad", test_bad_pages, NULL);
    add_adapter_test("profile/pages/follow-objects", test_pages_follow_objects,
                     "firmware-pages=1");
    add_adapter_test("profile/blueflame/on", test_blueflame, "blueflame=on");
    add_adapter_test("profile/blueflame/off", test_without_blueflame, NULL);
    add_adapter_test("profile/roce-v1/wire", test_roce_v1_on_the_wire,
                     "roce-v1=on");
    add_adapter_test("profile/roce-v1/datagram", test_roce_v1_datagram,
                     "roce-v1=on");
    add_adapter_test("profile/roce-v1/off", test_without_roce_v1, NULL);
    return g_test_run();
}
