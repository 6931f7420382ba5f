/*
 * vcx: the cap on the memory that a guest can make the device keep
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "driver/ethernet.h"

#define CAP         (64 * KiB)
#define SMALL       "max-memory=64K"
#define NONE_LEFT   "bytes of the device's memory"

/* Repeats the current command, and returns the last object that it made. */
static uint32_t exhaust(Adapter *a)
{
    uint32_t last = 0;

    for (unsigned made = 0; cmd_try(a) == VCX_STATUS_OK; made++) {
        g_assert_cmpuint(made, <, CAP / 100);
        last = IFC_GET(alloc_pd_out, a->out, pd);
    }
    g_assert_cmphex(CMD_GET(a, header, status), ==, VCX_STATUS_NO_RESOURCES);
    expect_log(a, NONE_LEFT);
    g_assert_cmpuint(memory_used(a), <=, CAP);
    g_assert_cmpuint(memory_used(a), >, CAP * 3 / 4);
    return last;
}

static void test_objects(Adapter *a)
{
    uint32_t last;

    CMD_BEGIN(a, ALLOC_PD, alloc_pd);
    last = exhaust(a);
    CMD_BEGIN_FOR(a, DEALLOC_PD, dealloc_pd, last);
    cmd_run(a);
    alloc_pd(a);

    adapter_bring_up(a);
    region_new(a, 60 * VCX_PAGE_SIZE, ALL_RIGHTS);
    exhaust(a);

    adapter_set_queue(a);
    g_assert_cmpuint(memory_used(a), ==, 0);
}

static void test_flow_rules(Adapter *a)
{
    uint64_t before = memory_used(a);
    uint32_t table = table_new(a, 0, 0);
    uint32_t index = 0;

    add_rule(a, table, (Rule) { index++ });
    CMD_BEGIN(a, CREATE_FLOW_GROUP, create_flow_group);
    CMD_SET(a, create_flow_group, table_id, table);
    do {
        g_assert_cmpuint(index, <, CAP / 100);
        CMD_SET(a, create_flow_group, start_flow_index, index);
        CMD_SET(a, create_flow_group, end_flow_index, index++);
    } while (cmd_try(a) == VCX_STATUS_OK);
    expect_log(a, NONE_LEFT);

    CMD_BEGIN(a, DESTROY_FLOW_TABLE, destroy_flow_table);
    CMD_SET(a, destroy_flow_table, table_id, table);
    cmd_run(a);
    g_assert_cmpuint(memory_used(a), ==, before);
}

/* One entry at the end of a list of pieces costs an index of all of them. */
static void test_far_entry(Adapter *a)
{
    enum { CAPACITY = 1 << 16 };
    VcxKlm list[4] = { { cpu_to_be32(1), cpu_to_be32(a->dma_key) } };
    Verbs v = verbs_open(a);
    Qp qp = qp_new(&v, (QpOptions) { MLX5_QPC_ST_REG_UMR });
    uint32_t key;

    qp_connect(&qp, own_gids[GID_IPV4], 0);
    mkey_begin(a, VCX_MKEY_MODE_KLM, ALL_RIGHTS, 0, 1, CAPACITY);
    key = mkey_finish(a);
    sq_post(&qp.sq, umr_loading(key, 0, list));
    cq_expect(&qp.send_cq, VCX_CQE_SENT);
    sq_post(&qp.sq, umr_loading(key, CAPACITY - ARRAY_SIZE(list), list));
    cq_expect_error(&qp.send_cq, VCX_CQE_SEND_ERROR, VCX_SYNDROME_BIND);
    expect_log(a, NONE_LEFT);
}

/* WQEs that there is no memory for wait in their ring. */
static void test_traffic_goes_on(Adapter *a)
{
    enum { COUNT = 100 };
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    Wqe wqe = wqe_new(VCX_WQE_WRITE, 0);

    CMD_BEGIN(a, ALLOC_PD, alloc_pd);
    exhaust(a);
    wqe_add_remote(&wqe, 0, 0);
    for (int i = 0; i < COUNT; i++) {
        sq_write(&pair.near.sq, &wqe);
    }
    sq_ring(&pair.near.sq, a->uar);
    for (int i = 0; i < COUNT; i++) {
        cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
    }
}

static void submit_long_nop(Adapter *a, unsigned slot, size_t size)
{
    unsigned blocks = size / sizeof_field(VcxMailbox, data);
    uint64_t chain = guest_zalloc(a, blocks * VCX_MAILBOX_ALIGN);
    VcxCmdDescriptor descriptor;

    CMD_BEGIN(a, NOP, nop);
    descriptor = cmd_prepare(a, VCX_CMD_INLINE_SIZE);
    descriptor.in_length = cpu_to_be32(size);
    descriptor.in_mailbox = cpu_to_be64(chain);
    for (unsigned i = 0; i < blocks; i++, chain += VCX_MAILBOX_ALIGN) {
        VcxMailbox mailbox = {
            .next = cpu_to_be64(chain + VCX_MAILBOX_ALIGN),
            .block_number = cpu_to_be32(i),
            .token = descriptor.token,
        };

        qtest_bufwrite(a->qts, chain, &mailbox, sizeof(mailbox));
    }
    cmd_submit(a, slot, &descriptor);
}

static void test_waiting_commands(Adapter *a)
{
    uint64_t before = memory_used(a);

    add_fault(a->qts, "cmd=NOP,delay=1ms");
    submit_long_nop(a, 1, 40 * KiB);
    g_assert_cmpuint(memory_used(a), ==, before + 40 * KiB);
    submit_long_nop(a, 2, 40 * KiB);
    g_assert_false(cmd_is_done(a, 1));
    g_assert_true(cmd_is_done(a, 2));

    step_clock(a, SCALE_MS);
    g_assert_cmphex(cmd_collect(a, 1), ==, VCX_DELIVERY_OK);
    g_assert_cmpuint(memory_used(a), ==, before);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("memory/objects", test_objects, SMALL);
    add_adapter_test("memory/flow-rules", test_flow_rules, SMALL);
    add_adapter_test("memory/far-entry", test_far_entry, SMALL);
    add_adapter_test("memory/traffic-goes-on", test_traffic_goes_on, SMALL);
    add_adapter_test("memory/waiting-commands", test_waiting_commands, SMALL);
    return g_test_run();
}
