/*
 * vcx: the fast path for loopback WRITEs gives the same results as packets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/wire.h"

#define REGION_SIZE (200 * KiB)
#define ROUNDS      90

/* Consumes the log. */
static unsigned count_traced(Adapter *a, const char *event)
{
    g_autofree char *log = take_log(a);

    return count_in(log, event);
}

/* One WRITE, and what is wrong with it. */
typedef struct Trial {
    QpOptions options;
    unsigned source_rights;
    unsigned target_rights;
    /* How much of the source lies before a piece with a bad key. */
    uint32_t source_length;
    uint32_t offset;
    uint32_t length;
} Trial;

static Trial draw_trial(void)
{
    static const uint32_t sizes[] = { 64, 3 * QP_MTU, REGION_SIZE };
    uint32_t longest = sizes[g_test_rand_int_range(0, ARRAY_SIZE(sizes))];

    return (Trial) {
        .options = {
            .gid = g_test_rand_int_range(0, GID_COUNT),
            .mtu = g_test_rand_int_range(MLX5_QPC_MTU_256_BYTES,
                                         MLX5_QPC_MTU_1K_BYTES + 1),
            .log_message = g_test_rand_int_range(0, 8) ? 0 : 5,
            .denied = g_test_rand_int_range(0, 8) ? 0 : REMOTE_WRITE,
        },
        .source_rights = g_test_rand_int_range(0, 8) ? ALL_RIGHTS : 0,
        .target_rights = g_test_rand_int_range(0, 8) ? ALL_RIGHTS : LOCAL_WRITE,
        .source_length = g_test_rand_int_range(0, 3) ?
                         REGION_SIZE : g_test_rand_int_range(1, longest),
        /* Many end past the target. */
        .offset = g_test_rand_int_range(0, REGION_SIZE),
        .length = g_test_rand_int_range(1, longest + 1),
    };
}

#define OCTETS(a, name) \
    port_counter(a, (IfcField)IFC_FIELD(query_vport_counter_out, name.octets))

/* How many ACKs a message gets is up to the responder. */
static int64_t octets_but_for_acks(Adapter *a, unsigned gid)
{
    int64_t ack = flow_l4_offset(&(Flow) { gid }) + UDP_SIZE + sizeof(RoceBth) +
                  sizeof(uint32_t) + ROCE_ICRC_SIZE;
    int64_t packets = PORT_PACKETS(a, transmitted_ib_unicast);

    g_assert_cmpint(PORT_PACKETS(a, received_ib_unicast) +
                    PORT_PACKETS(a, received_errors), ==, packets);
    return OCTETS(a, transmitted_ib_unicast) - packets * ack;
}

static void describe_qp(GString *outcome, Qp *qp)
{
    Adapter *a = qp->verbs->adapter;

    g_string_append_printf(outcome, "state %u ", qp_state(qp));
    g_string_append_printf(outcome, "psn %" PRIx64 "/%" PRIx64 " ",
                           CMD_GET(a, query_qp, qpc.next_send_psn),
                           CMD_GET(a, query_qp, qpc.next_rcv_psn));
}

static void describe_memory(GString *outcome, const Region *region)
{
    g_autofree uint8_t *bytes = g_malloc(region->length);
    g_autofree char *sum = NULL;

    pages_read(&region->pages, 0, bytes, region->length);
    sum = g_compute_checksum_for_data(G_CHECKSUM_MD5, bytes, region->length);
    g_string_append_printf(outcome, "memory %s ", sum);
}

static void describe_cqe(GString *outcome, const VcxCqe *cqe)
{
    g_string_append_printf(outcome, "cqe %x %x %x %x ", cqe->user_index,
                           cqe->byte_count, cqe->wqe_counter,
                           be32_to_cpu(cqe->opcode_qpn) & ~VCX_MASK_24);
}

static uint32_t key_for(Adapter *a, const Region *region, unsigned rights,
                        uint32_t good_length)
{
    mkey_begin(a, VCX_MKEY_MODE_KLM, rights, region->start, region->length, 4);
    append_klm(a, region->key, region->start, good_length);
    append_klm(a, ~region->key, 0, region->length);
    return mkey_finish(a);
}

static char *try_write(Verbs *v, const Trial *trial, Region source,
                       const Region *target)
{
    static const uint8_t zeros[REGION_SIZE];
    Adapter *a = v->adapter;
    Pair pair = pair_new(v, trial->options);
    int64_t octets = octets_but_for_acks(a, trial->options.gid);
    uint32_t writes = COUNTER(v, rx_write_requests);
    GString *outcome = g_string_new(NULL);
    VcxCqe cqe;

    pages_write(&target->pages, 0, zeros, sizeof(zeros));
    source.key = key_for(a, &source, trial->source_rights,
                         trial->source_length);
    post_rdma(&pair.near, VCX_WQE_WRITE, &source,
              key_for(a, target, trial->target_rights, REGION_SIZE),
              target->start + trial->offset, trial->length);
    WAIT_UNTIL(cq_poll(&pair.near.send_cq, &cqe));

    describe_qp(outcome, &pair.near);
    describe_qp(outcome, &pair.far);
    describe_memory(outcome, target);
    g_string_append_printf(outcome, "writes %u ",
                           COUNTER(v, rx_write_requests) - writes);
    /* How much is sent after a refused packet depends on the turns. */
    if (qp_state(&pair.near) == MLX5_QPC_STATE_RTS) {
        describe_cqe(outcome, &cqe);
        g_string_append_printf(outcome, "octets %" PRId64,
                               octets_but_for_acks(a, trial->options.gid) -
                               octets);
    } else {
        g_string_append_printf(outcome, "syndrome %x", cqe.error.syndrome);
    }
    return g_string_free(outcome, false);
}

static void test_same_outcome(Adapter *a)
{
    Verbs v = verbs_open(a);
    Region source = region_new(a, REGION_SIZE, ALL_RIGHTS);
    Region target = region_new(a, REGION_SIZE, ALL_RIGHTS);
    unsigned direct_steps = 0;

    set_tracing(a, "vcx_direct_write", true);
    for (int i = 0; i < ROUNDS; i++) {
        Trial trial = draw_trial();
        g_autofree char *direct = try_write(&v, &trial, source, &target);
        g_autofree char *by_packets = NULL;

        direct_steps += count_traced(a, "vcx_direct_write");
        add_fault(a->qts, IDLE_PACKET_RULE);
        by_packets = try_write(&v, &trial, source, &target);
        clear_faults(a->qts);
        g_assert_cmpuint(count_traced(a, "vcx_direct_write"), ==, 0);
        g_assert_cmpstr(direct, ==, by_packets);
    }
    g_assert_cmpuint(direct_steps, >, ROUNDS / 4);
}

static void test_key_that_is_gone(Adapter *a)
{
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    Region source = region_new(a, QP_MTU, ALL_RIGHTS);
    Region target = region_new(a, QP_MTU, ALL_RIGHTS);

    post_rdma(&pair.near, VCX_WQE_WRITE, &source, target.key, target.start, 8);
    cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
    CMD_BEGIN_FOR(a, DESTROY_MKEY, destroy_mkey,
                  FIELD_EX32(target.key, VCX_KEY, INDEX));
    cmd_run(a);
    post_rdma(&pair.near, VCX_WQE_WRITE, &source, target.key, target.start, 8);
    cq_expect_error(&pair.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_REMOTE_ACCESS);
    expect_log(a, "does not exist");
}

static void test_page_that_is_replaced(Adapter *a)
{
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    Region source = region_new(a, 8, ALL_RIGHTS);
    uint64_t pages[] = { guest_zalloc(a, 8), guest_zalloc(a, 8) };
    uint64_t data;
    uint32_t key;

    mkey_begin(a, VCX_MKEY_MODE_MTT, ALL_RIGHTS, 0, VCX_PAGE_SIZE, 4);
    IFC_SET(mkc, CMD_ADDR(a, create_mkey, memory_key_mkey_entry),
            log_page_size, VCX_PAGE_SHIFT);
    key = mkey_finish(a);
    pages_read(&source.pages, 0, &data, sizeof(data));

    for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
        uint64_t list[VCX_WQE_BLOCK / sizeof(uint64_t)] = {
            cpu_to_be64(pages[i] | VCX_MTT_READ | VCX_MTT_WRITE),
        };

        sq_post(&pair.near.sq, umr_loading(key, 0, list));
        cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
        post_rdma(&pair.near, VCX_WQE_WRITE, &source, key, 0, sizeof(data));
        cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
        g_assert_cmphex(qtest_readq(a->qts, pages[i]), ==, le64_to_cpu(data));
    }
}

/* The peer's ACK would go astray, so the WRITE must not complete. */
static void test_one_way_connection(Adapter *a)
{
    Verbs v = verbs_open(a);
    Region region = region_new(a, QP_MTU, ALL_RIGHTS);
    Qp near = qp_new(&v, (QpOptions) { });
    Qp far = qp_new(&v, (QpOptions) { });

    qp_connect(&near, own_gids[GID_IPV4], far.number);
    qp_connect(&far, own_gids[GID_IPV4], far.number + 1);
    post_rdma(&near, VCX_WQE_WRITE, &region, region.key, region.start, 8);
    WAIT_UNTIL(drop_count(a, "rx", "no-qp"));
    cq_expect_none(&near.send_cq);
}

/* What the benchmarks of loopback rest on. */
static void test_counts(Adapter *a)
{
    enum { STEP_BYTES = 64 * KiB };
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    Region source = region_new(a, 3 * STEP_BYTES, ALL_RIGHTS);
    Region target = region_new(a, 3 * STEP_BYTES, ALL_RIGHTS);
    static const struct {
        const char *event;
        unsigned count;
    } costs[] = {
        { "vcx_direct_write", 3 }, { "vcx_packet_send", 0 },
        { "vcx_dma_lookup", 0 },
    };

    for (size_t i = 0; i < ARRAY_SIZE(costs); i++) {
        set_tracing(a, costs[i].event, true);
        post_rdma(&pair.near, VCX_WQE_WRITE, &source, target.key, target.start,
                  source.length);
        cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
        set_tracing(a, costs[i].event, false);
        g_assert_cmpuint(count_traced(a, costs[i].event), ==, costs[i].count);
    }
    assert_same_bytes(&source, 0, &target, 0, source.length);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("direct/same-outcome", test_same_outcome, NULL);
    add_adapter_test("direct/key-that-is-gone", test_key_that_is_gone, NULL);
    add_adapter_test("direct/page-replaced", test_page_that_is_replaced, NULL);
    add_adapter_test("direct/one-way", test_one_way_connection, NULL);
    add_adapter_test("direct/counts", test_counts, NULL);
    return g_test_run();
}
