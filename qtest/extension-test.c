/*
 * QTest testcases for vcx: device memory, and small extensions of verbs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "driver/checked.h"
#include "driver/ethernet.h"
#include "driver/layouts.h"

#define SIZE CHECKED_SIZE

static void run(Checked *c, Wqe wqe)
{
    sq_post(&c->near.sq, wqe);
    expect_sent(c, 1);
}

static void fail(Checked *c, Wqe wqe, VcxSyndrome syndrome, const char *why)
{
    sq_post(&c->near.sq, wqe);
    cq_expect_error(&c->near.send_cq, VCX_CQE_SEND_ERROR, syndrome);
    expect_log(c->a, why);
    checked_renew(c, c->near.options);
}

static void free_device_memory(Adapter *a, uint64_t start, uint32_t length)
{
    CMD_BEGIN(a, DEALLOC_MEMIC, dealloc_memic);
    CMD_SET(a, dealloc_memic, memic_start_addr, start);
    CMD_SET(a, dealloc_memic, memic_size, length);
    cmd_run(a);
}

/* Its key has addresses from 0. */
static void test_device_memory(Adapter *a)
{
    uint64_t start = DEVICE_MEMORY_START + VCX_PAGE_SIZE;
    uint8_t mapped[SIZE], local[SIZE];
    Region memory = { .length = SIZE };
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    begin_device_memory(a, start, SIZE);
    cmd_run(a);
    begin_device_key(a, start, SIZE);
    memory.key = mkey_finish(a);
    expect_member(a, "mkeys", 3, "mode", "device-memory");
    run(&c, rdma_wqe(VCX_WQE_WRITE, &c.local, &memory));
    qpci_memread(a->pci, a->bar, start, mapped, SIZE);
    pages_read(&c.local.pages, 0, local, SIZE);
    g_assert_cmpmem(mapped, SIZE, local, SIZE);

    qpci_io_writeb(a->pci, a->bar, start + 9, ~local[9]);
    flip_byte(&c.local, 9);
    run(&c, rdma_wqe(VCX_WQE_WRITE, &memory, &c.remote));
    assert_same_bytes(&c.local, 0, &c.remote, 0, SIZE);

    /* The next owner must not see those bytes. */
    free_device_memory(a, start, SIZE);
    begin_device_memory(a, start, SIZE);
    cmd_run(a);
    qpci_memread(a->pci, a->bar, start, mapped, SIZE);
    g_assert_cmpmem(mapped, SIZE, memset(local, 0, SIZE), SIZE);
}

static void test_device_memory_bounds(Adapter *a)
{
    uint64_t end = DEVICE_MEMORY_START + DEVICE_MEMORY_SIZE;
    uint64_t before = memory_used(a);

    begin_device_memory(a, DEVICE_MEMORY_START, DEVICE_MEMORY_SIZE);
    cmd_run(a);
    g_assert_cmpuint(memory_used(a), >=, before + DEVICE_MEMORY_SIZE);
    begin_device_memory(a, end - VCX_PAGE_SIZE, 64);
    cmd_refused(a, VCX_STATUS_NO_RESOURCES, "");
    begin_device_memory(a, end, 64);
    cmd_refused(a, VCX_STATUS_NO_RESOURCES, "");
    begin_device_key(a, end - 64, 65);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "not in the device memory");
    free_device_memory(a, DEVICE_MEMORY_START, DEVICE_MEMORY_SIZE);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE, "no allocation of device memory");
    g_assert_cmpuint(memory_used(a), ==, before);
}

static uint64_t map_operation(Adapter *a, unsigned operation)
{
    CMD_BEGIN(a, MODIFY_MEMIC, modify_memic);
    CMD_SET(a, modify_memic, memic_start_addr, DEVICE_MEMORY_START);
    CMD_SET(a, modify_memic, memic_operation_type, operation);
    cmd_run(a);
    return CMD_GET(a, modify_memic, memic_operation_addr);
}

static void test_memory_operations(Adapter *a)
{
    uint64_t increment, test_and_set;

    begin_device_memory(a, DEVICE_MEMORY_START, 64);
    cmd_run(a);
    increment = map_operation(a, 0);
    test_and_set = map_operation(a, 1);
    qpci_io_writeb(a->pci, a->bar, increment + 1, 3);
    qpci_io_writeb(a->pci, a->bar, increment + 1, 4);
    g_assert_cmpuint(qpci_io_readb(a->pci, a->bar, test_and_set), ==, 0);
    g_assert_cmpuint(qpci_io_readb(a->pci, a->bar, test_and_set), ==, 1);
    g_assert_cmphex(qpci_io_readw(a->pci, a->bar, DEVICE_MEMORY_START), ==,
                    0x0701);
    qpci_io_writeb(a->pci, a->bar, increment + VCX_PAGE_SIZE, 1);
    expect_log(a, "no operation takes a write of 1 bytes");
}

static void test_null_key(Adapter *a)
{
    static const uint8_t zeros[SIZE];
    Region null = { .key = VCX_KEY_DUMP_FILL, .start = 1234, .length = SIZE };
    uint8_t bytes[SIZE];
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    run(&c, rdma_wqe(VCX_WQE_READ, &null, &c.remote));
    run(&c, rdma_wqe(VCX_WQE_WRITE, &null, &c.remote));
    pages_read(&c.remote.pages, 0, bytes, SIZE);
    g_assert_cmpmem(bytes, SIZE, zeros, SIZE);
}

typedef struct Masked {
    uint8_t opcode;
    size_t size;
    uint64_t before;
    /* What to add and the fields' top bits; or swap, compare and both masks. */
    uint64_t operands[4];
    uint64_t after;
} Masked;

static Wqe masked_wqe(Adapter *a, const Masked *m, uint64_t word)
{
    size_t count = m->opcode == VCX_WQE_MASKED_FETCH_ADD ? 2 : 4;
    uint8_t operands[sizeof(m->operands)] = { };
    Wqe wqe = wqe_new(m->opcode, 0);

    wqe.control.op_mod = m->size == 4 ? VCX_OP_MOD_MASKED_4_BYTES
                                      : VCX_OP_MOD_MASKED_8_BYTES;
    for (size_t i = 0; i < count; i++) {
        stn_be_p(operands + i * m->size, m->size, m->operands[i]);
    }
    wqe_add_remote(&wqe, open_key_new(a), word);
    wqe_add(&wqe, operands, ROUND_UP(count * m->size, VCX_OCTOWORD));
    wqe_add_data(&wqe, a->dma_key, word + 16, m->size);
    return wqe;
}

static const Masked masked[] = {
    { VCX_WQE_MASKED_FETCH_ADD, 4, 0xffffffff, { 2 }, 1 },
    { VCX_WQE_MASKED_FETCH_ADD, 8, 0x00ff00ff, { 0x00010001, 0x80 },
      0x01000000 },
    { VCX_WQE_MASKED_COMPARE_SWAP, 4, 0x1234, { 0xabcd, 0x34, 0xff00, 0xff },
      0xab34 },
    { VCX_WQE_MASKED_COMPARE_SWAP, 8, 0x1234, { 0xabcd, 0x35, 0xff00, 0xff },
      0x1234 },
    { VCX_WQE_MASKED_COMPARE_SWAP, 8, 7, { UINT64_MAX - 1, 0, UINT64_MAX, 0 },
      UINT64_MAX - 1 },
};

static void test_masked_atomics(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    for (size_t i = 0; i < 2 * ARRAY_SIZE(masked); i++) {
        const Masked *m = &masked[i % ARRAY_SIZE(masked)];
        uint64_t word = guest_zalloc(a, 32) + m->size;
        uint8_t bytes[24] = { };

        /* The second time round they are packets, and each arrives twice. */
        if (i == ARRAY_SIZE(masked)) {
            add_fault(a->qts, "packet=tx,duplicate");
        }
        stn_le_p(bytes, m->size, m->before);
        qtest_memwrite(a->qts, word, bytes, m->size);
        run(&c, masked_wqe(a, m, word));
        qtest_memread(a->qts, word, bytes, sizeof(bytes));
        g_assert_cmphex(ldn_le_p(bytes, m->size), ==, m->after);
        g_assert_cmphex(ldq_be_p(bytes + m->size), ==, 0);
        g_assert_cmphex(ldn_be_p(bytes + 16, m->size), ==, m->before);
    }
    clear_faults(a->qts);
    fail(&c, masked_wqe(a, &masked[0], guest_zalloc(a, 32) + 2),
         VCX_SYNDROME_REMOTE_INVALID, "align");
}

static void test_memcpy(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { .copies = true });
    run(&c, memcpy_wqe(&c.remote, &c.local, SIZE));
    assert_same_bytes(&c.local, 0, &c.remote, 0, SIZE);
}

static void test_bad_memcpy(Adapter *a)
{
    Region read_only = region_new(a, SIZE, LOCAL_READ);
    Checked c;

    checked_set_up(&c, a, (QpOptions) { .copies = true });
    fail(&c, memcpy_wqe(&read_only, &c.local, SIZE),
         VCX_SYNDROME_LOCAL_PROTECTION, "key");
    fail(&c, memcpy_wqe(&c.remote, &c.local, 1 * MiB + 1),
         VCX_SYNDROME_LOCAL_LENGTH, "at most 1048576 bytes");
    checked_renew(&c, (QpOptions) { });
    fail(&c, memcpy_wqe(&c.remote, &c.local, SIZE),
         VCX_SYNDROME_LOCAL_OPERATION, "not created for memcpy");

    checked_renew(&c, (QpOptions) { .copies = true });
    add_fault(a->qts, "wqe=memcpy");
    run(&c, rdma_wqe(VCX_WQE_WRITE, &c.local, &c.remote));
    sq_post(&c.near.sq, memcpy_wqe(&c.remote, &c.local, SIZE));
    cq_expect_error(&c.near.send_cq, VCX_CQE_SEND_ERROR,
                    VCX_SYNDROME_LOCAL_OPERATION);
}

static void test_no_send_record(Adapter *a)
{
    Checked c;
    Wqe wqe;

    checked_set_up(&c, a, (QpOptions) { .no_send_record = true });
    wqe = rdma_wqe(VCX_WQE_WRITE, &c.local, &c.remote);
    sq_write(&c.near.sq, &wqe);
    sq_write(&c.near.sq, &wqe);
    wq_set_record(&c.near.sq, 100);
    uar_write(a, a->uar, A_VCX_UAR_LAST_WQE, wqe.bytes, sizeof(uint64_t));
    expect_sent(&c, 2);
    cq_expect_none(&c.near.send_cq);
}

static Frame small_frame(bool outgoing)
{
    static const uint8_t payload[958];

    return flow_frame(&(Flow) { GID_IPV4, outgoing, IPPROTO_UDP, .port = 9 },
                      payload, sizeof(payload));
}

static void test_pacing(Adapter *a)
{
    enum { RATE = 1, KBITS_PER_SECOND = 800, FRAME_NS = 10 * SCALE_MS };
    Nic nic = nic_open(a);
    EthQueue sq = sq_new(&nic);
    Frame frame = small_frame(true);

    modify_sq(a, &sq, MLX5_SQC_STATE_RDY, MLX5_SQC_STATE_RDY);
    CMD_SET(a, modify_sq, modify_bitmask, 1);
    CMD_SET(a, modify_sq, ctx.packet_pacing_rate_limit_index, RATE);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE, "there is no rate limit");
    CMD_BEGIN(a, SET_PP_RATE_LIMIT, set_pp_rate_limit);
    CMD_SET(a, set_pp_rate_limit, rate_limit_index, RATE);
    CMD_SET(a, set_pp_rate_limit, ctx.rate_limit, KBITS_PER_SECOND);
    cmd_run(a);
    modify_sq(a, &sq, MLX5_SQC_STATE_RDY, MLX5_SQC_STATE_RDY);
    CMD_SET(a, modify_sq, modify_bitmask, 1);
    CMD_SET(a, modify_sq, ctx.packet_pacing_rate_limit_index, RATE);
    cmd_run(a);

    for (int i = 0; i < 3; i++) {
        sq_post(&sq.wq, frame_wqe(a, &sq, &frame, 0, 0, 0));
    }
    for (int i = 0; i < 3; i++) {
        wire_expect(a, &frame);
        step_clock(a, FRAME_NS - 1);
        wire_expect_silence(a);
        step_clock(a, 1);
    }
}

static void test_flow_counter(Adapter *a)
{
    uint8_t *context = CMD_ADDR(a, set_fte, flow_context);
    uint8_t *traffic = IFC_ADDR(query_flow_counter_out, a->out,
                                flow_statistics);
    uint8_t entry[IFC_SIZE(flow_counter_list)] = { };
    Frame frame = small_frame(false);
    uint32_t table, counter;

    nic_open(a);
    table = table_new(a, 1, 0);
    CMD_BEGIN(a, ALLOC_FLOW_COUNTER, alloc_flow_counter);
    counter = cmd_create(a);
    begin_rule(a, table, (Rule) { });
    IFC_SET(flow_context, context, action,
            MLX5_FLOW_CONTEXT_ACTION_DROP | MLX5_FLOW_CONTEXT_ACTION_COUNT);
    IFC_SET(flow_context, context, flow_counter_list_size, 1);
    IFC_SET(flow_counter_list, entry, flow_counter_id, counter);
    a->in_size = IFC_SIZE(set_fte_in);
    cmd_append(a, entry, sizeof(entry));
    cmd_run(a);
    set_root(a, table);
    wire_deliver(a, &frame);
    wire_deliver(a, &frame);

    CMD_BEGIN(a, QUERY_FLOW_COUNTER, query_flow_counter);
    CMD_SET(a, query_flow_counter, flow_counter_id, counter);
    cmd_run(a);
    g_assert_cmpuint(IFC_GET(traffic_counter, traffic, packets), ==, 2);
    g_assert_cmpuint(IFC_GET(traffic_counter, traffic, octets), ==,
                     2 * frame.size);
}

static void test_absent(Adapter *a)
{
    Checked c;

    checked_set_up(&c, a, (QpOptions) { });
    begin_device_memory(a, DEVICE_MEMORY_START, 64);
    cmd_refused(a, VCX_STATUS_BAD_OPCODE, "has no device memory");
    CMD_BEGIN(a, MODIFY_MEMIC, modify_memic);
    cmd_refused(a, VCX_STATUS_BAD_OPCODE, "no operations on device memory");
    fail(&c, masked_wqe(a, &masked[0], 0), VCX_SYNDROME_LOCAL_OPERATION,
         "has no masked atomics");
    c.near = qp_new(&c.v, (QpOptions) { });
    qp_to_init(&c.near);
    qp_begin_extended(&c.near, MLX5_CMD_OP_INIT2INIT_QP, VCX_QP_OPT_2_MEMCPY);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "");
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("device-memory/traffic", test_device_memory, NULL);
    add_adapter_test("device-memory/checked", test_device_memory, "check=on");
    add_adapter_test("device-memory/bounds", test_device_memory_bounds, NULL);
    add_adapter_test("device-memory/operations", test_memory_operations, NULL);
    add_adapter_test("extension/null-key", test_null_key, NULL);
    add_adapter_test("extension/null-key-checked", test_null_key, "check=on");
    add_adapter_test("extension/masked-atomics", test_masked_atomics, NULL);
    add_adapter_test("extension/memcpy", test_memcpy, NULL);
    add_adapter_test("extension/memcpy-checked", test_memcpy, "check=on");
    add_adapter_test("extension/bad-memcpy", test_bad_memcpy, NULL);
    add_adapter_test("extension/no-send-record", test_no_send_record, NULL);
    add_adapter_test("extension/pacing", test_pacing, NULL);
    add_adapter_test("extension/flow-counter", test_flow_counter, NULL);
    add_adapter_test("extension/absent", test_absent,
                     "profile=cx4lx,masked-atomics=off");
    return g_test_run();
}
