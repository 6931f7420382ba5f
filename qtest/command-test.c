/*
 * vcx: registers, the command queue and the life of the function
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "driver/queues.h"

#define EVENT_COMMAND MLX5_EVENT_TYPE_CODING_COMMAND_INTERFACE_COMPLETION

static unsigned interface_state(Adapter *a)
{
    return FIELD_EX32(reg_read(a, A_VCX_CMDQ_LOW), VCX_CMDQ_LOW, INTERFACE);
}

static unsigned count_mkeys(Adapter *a)
{
    g_autoptr(QList) mkeys = query(a->qts, "query-vcx-mkeys");

    return qlist_size(mkeys);
}

static void test_init_segment(void)
{
    Adapter a;

    adapter_start(&a, NULL, false);
    g_assert_cmphex(qpci_config_readl(a.pci, PCI_VENDOR_ID), ==, 0x101715b3);
    g_assert_cmpuint(qpci_msix_table_size(a.pci), ==, 64);
    g_assert_cmphex(reg_read(&a, A_VCX_CMDIF_REV) >> 16, ==, 5);
    g_assert_false(reg_read(&a, A_VCX_INITIALIZING) &
                   R_VCX_INITIALIZING_BUSY_MASK);

    /* The geometry of the queue survives the driver's write of zeros. */
    adapter_set_queue(&a);
    g_assert_cmphex(reg_read(&a, A_VCX_CMDQ_LOW), ==, a.queue | 0x56);

    /* Narrow reads see the bytes of a big-endian word. */
    g_assert_cmpuint(qpci_io_readb(a.pci, a.bar, A_VCX_CMDIF_REV + 1), ==, 5);
    g_assert_cmphex(qpci_io_readw(a.pci, a.bar, A_VCX_CMDIF_REV), ==, 0x0500);
    adapter_stop(&a);
}

static void test_health_and_clock(Adapter *a)
{
    uint32_t count = reg_read(a, A_VCX_HEALTH_COUNTER);
    int64_t now = step_clock(a, 5000000000);

    g_assert_cmpuint(count, !=, 0);
    g_assert_cmpuint(reg_read(a, A_VCX_HEALTH_COUNTER), !=, count);
    g_assert_cmphex(reg_read(a, A_VCX_HEALTH_SYNDROME), ==, 0);
    g_assert_cmphex(reg_read(a, A_VCX_TIMER_HIGH), ==, now >> 32);
    g_assert_cmphex(reg_read(a, A_VCX_TIMER_LOW), ==, (uint32_t)now);
}

static void test_order(void)
{
    Adapter a;

    adapter_start(&a, NULL, false);
    reg_write(&a, A_VCX_CMD_DOORBELL, 1);
    expect_log(&a, "no command queue");

    adapter_set_queue(&a);
    CMD_BEGIN(&a, QUERY_ISSI, query_issi);
    cmd_refused(&a, VCX_STATUS_BAD_SYSTEM_STATE, "ENABLE_HCA must come first");
    CMD_BEGIN(&a, ENABLE_HCA, enable_hca);
    cmd_run(&a);
    CMD_BEGIN(&a, ALLOC_PD, alloc_pd);
    cmd_refused(&a, VCX_STATUS_BAD_SYSTEM_STATE, "INIT_HCA must come first");
    CMD_BEGIN(&a, INIT_HCA, init_hca);
    cmd_run(&a);
    cmd_refused(&a, VCX_STATUS_BAD_SYSTEM_STATE, "running already");

    /* Without a netdev the link is up. */
    CMD_BEGIN(&a, QUERY_VPORT_STATE, query_vport_state);
    cmd_run(&a);
    g_assert_cmpuint(CMD_GET(&a, query_vport_state, state), ==, 1);
    adapter_stop(&a);
}

static void test_capabilities(Adapter *a)
{
    const uint8_t *caps = query_caps(a, VCX_CAP_GENERAL, true);
    uint8_t *wanted = CMD_ADDR(a, set_hca_cap, capability);
    unsigned max_qp = IFC_GET(cmd_hca_cap, caps, log_max_qp);

    g_assert_true(IFC_GET(cmd_hca_cap, caps, roce));
    g_assert_true(IFC_GET(cmd_hca_cap, caps, ats));
    g_assert_true(IFC_GET(cmd_hca_cap, caps, umr_modify_atomic_disabled));
    g_assert_false(IFC_GET(cmd_hca_cap, caps, umr_modify_entity_size_disabled));

    CMD_BEGIN(a, SET_HCA_CAP, set_hca_cap);
    cmd_refused(a, VCX_STATUS_BAD_SYSTEM_STATE, "fixed by INIT_HCA");
    CMD_BEGIN(a, TEARDOWN_HCA, teardown_hca);
    cmd_run(a);

    /* One writable field changes; the zeros in the others are not taken. */
    CMD_BEGIN(a, SET_HCA_CAP, set_hca_cap);
    IFC_SET(cmd_hca_cap, wanted, log_max_qp, max_qp + 1);
    cmd_refused(a, VCX_STATUS_BAD_PARAMETER, "log_max_qp");
    IFC_SET(cmd_hca_cap, wanted, log_max_qp, 12);
    cmd_run(a);
    caps = query_caps(a, VCX_CAP_GENERAL, true);
    g_assert_cmpuint(IFC_GET(cmd_hca_cap, caps, log_max_qp), ==, 12);
    g_assert_true(IFC_GET(cmd_hca_cap, caps, roce));
    caps = query_caps(a, VCX_CAP_GENERAL, false);
    g_assert_cmpuint(IFC_GET(cmd_hca_cap, caps, log_max_qp), ==, max_qp);
}

static void test_unknown_command(Adapter *a)
{
    CMD_BEGIN(a, CREATE_XRQ, create_xrq);
    cmd_refused(a, VCX_STATUS_BAD_OPCODE, "command 0x717 is not implemented");
    g_assert_cmpuint(command_count(a->qts, "UNKNOWN", "failed"), ==, 1);

    CMD_BEGIN(a, CREATE_CQ, create_cq);
    a->in_size--;
    cmd_refused(a, VCX_STATUS_BAD_INPUT_LENGTH, "CREATE_CQ: the input has");
}

static void test_output_stays_in_bounds(Adapter *a)
{
    enum { WANTED = 5 };
    uint8_t data[sizeof_field(VcxMailbox, data)];
    VcxCmdDescriptor descriptor;

    CMD_BEGIN(a, QUERY_HCA_CAP, query_hca_cap);
    descriptor = cmd_prepare(a, VCX_CMD_INLINE_SIZE + WANTED);
    qtest_memset(a->qts, cmd_mailbox(a, true, 0), 0xee, sizeof(data));
    cmd_submit(a, VCX_CMD_SLOTS - 1, &descriptor);
    g_assert_cmphex(cmd_collect(a, VCX_CMD_SLOTS - 1), ==, VCX_DELIVERY_OK);

    qtest_memread(a->qts, cmd_mailbox(a, true, 0), data, sizeof(data));
    for (size_t i = 0; i < sizeof(data); i++) {
        g_assert_cmpint(data[i] == 0xee, ==, i >= WANTED);
    }
}

static void expect_delivery(Adapter *a, VcxCmdDescriptor descriptor,
                            VcxDelivery delivery, const char *why)
{
    cmd_submit(a, 0, &descriptor);
    g_assert_cmphex(cmd_collect(a, 0), ==, delivery);
    expect_log(a, why);
}

static VcxCmdDescriptor long_alloc_pd(Adapter *a)
{
    CMD_BEGIN(a, ALLOC_PD, alloc_pd);
    a->in_size = 2000;
    return cmd_prepare(a, 2000);
}

static void set_next(Adapter *a, bool output, unsigned block, uint64_t next)
{
    qtest_writeq(a->qts, cmd_mailbox(a, output, block) +
                 offsetof(VcxMailbox, next), bswap64(next));
}

static void test_bad_delivery(Adapter *a)
{
    VcxCmdDescriptor descriptor = long_alloc_pd(a);

    descriptor.type = 0;
    expect_delivery(a, descriptor, VCX_DELIVERY_BAD_TYPE, "type 0");
    descriptor = long_alloc_pd(a);
    descriptor.in_length = UINT32_MAX;
    expect_delivery(a, descriptor, VCX_DELIVERY_BAD_IN_LENGTH, "an input");
    descriptor = long_alloc_pd(a);
    descriptor.out_length = 0;
    expect_delivery(a, descriptor, VCX_DELIVERY_BAD_OUT_LENGTH, "an output");
    descriptor = long_alloc_pd(a);
    descriptor.token++;
    expect_delivery(a, descriptor, VCX_DELIVERY_BAD_TOKEN, "token");

    descriptor = long_alloc_pd(a);
    set_next(a, false, 1, cmd_mailbox(a, false, 0));
    expect_delivery(a, descriptor, VCX_DELIVERY_BAD_BLOCK_NUMBER,
                    "mailbox 2 has the block number 0");
    descriptor = long_alloc_pd(a);
    set_next(a, false, 1, NO_MEMORY);
    expect_delivery(a, descriptor, VCX_DELIVERY_BAD_IN_POINTER, "cannot read");
    descriptor = long_alloc_pd(a);
    set_next(a, false, 0, a->bar.addr);
    expect_delivery(a, descriptor, VCX_DELIVERY_BAD_IN_POINTER, "cannot read");
    descriptor = long_alloc_pd(a);
    set_next(a, true, 2, 0);
    expect_delivery(a, descriptor, VCX_DELIVERY_BAD_OUT_POINTER, "mailbox 3");

    /* None of them ran. */
    g_assert_cmpuint(command_count(a->qts, "ALLOC_PD", "count"), ==, 1);
}

static void test_completion_by_event(Adapter *a)
{
    Ring eq = eq_new(a, 4, 0, BIT(EVENT_COMMAND));
    VcxCmdDescriptor descriptor;

    /* The command that made the EQ was polled for. */
    eq_expect_none(&eq);

    for (unsigned slot = 0; slot < VCX_CMD_SLOTS; slot++) {
        eq_update(&eq, true);
        CMD_BEGIN(a, NOP, nop);
        descriptor = cmd_prepare(a, VCX_CMD_INLINE_SIZE);
        cmd_submit(a, slot, &descriptor);
        g_assert_true(take_interrupt(a, 0));
        g_assert_cmphex(
            be32_to_cpu(eq_expect(&eq, EVENT_COMMAND).command_slots), ==,
            BIT(slot));
        g_assert_true(cmd_is_done(a, slot));
    }

    /* An event for an idle slot would crash Linux. */
    reg_write(a, A_VCX_CMD_DOORBELL, BIT(3));
    expect_log(a, "slot 3: the descriptor was not handed");
    CMD_BEGIN_FOR(a, DESTROY_EQ, destroy_eq, eq.number);
    cmd_run(a);
    eq_expect_none(&eq);
}

static void test_objects(Adapter *a)
{
    Ring eq = eq_new(a, 4, 0, 0);
    Ring cq = cq_new(&eq, (CqOptions) { 4 });
    uint32_t pd = alloc_pd(a);

    CMD_BEGIN_FOR(a, DESTROY_EQ, destroy_eq, eq.number);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE_STATE, "is in use");
    CMD_BEGIN_FOR(a, DESTROY_CQ, destroy_cq, cq.number);
    cmd_run(a);
    cmd_refused(a, VCX_STATUS_BAD_RESOURCE, "there is no CQ");
    CMD_BEGIN_FOR(a, DESTROY_EQ, destroy_eq, eq.number);
    cmd_run(a);

    CMD_BEGIN_FOR(a, DEALLOC_PD, dealloc_pd, pd);
    cmd_run(a);
    g_assert_cmpuint(alloc_pd(a), !=, pd);

    /* Numbers run out, and come back. */
    CMD_BEGIN(a, ALLOC_Q_COUNTER, alloc_q_counter);
    CMD_SET(a, alloc_q_counter, uid, MLX5_SHARED_RESOURCE_UID);
    for (int i = 1; i <= UINT8_MAX; i++) {
        g_assert_cmpuint(cmd_create(a), ==, i);
    }
    cmd_refused(a, VCX_STATUS_LIMIT_EXCEEDED, "no counter set is left");
    CMD_BEGIN_FOR(a, DEALLOC_Q_COUNTER, dealloc_q_counter, 77);
    cmd_run(a);
    CMD_BEGIN(a, ALLOC_Q_COUNTER, alloc_q_counter);
    g_assert_cmpuint(cmd_create(a), ==, 77);
}

static void expect_fresh_start(Adapter *a)
{
    g_assert_cmpuint(count_mkeys(a), ==, 0);
    adapter_bring_up(a);
    g_assert_cmpuint(count_mkeys(a), ==, 1);
    g_assert_cmpuint(interface_state(a), ==, VCX_INTERFACE_FULL);
}

static void test_new_queue(Adapter *a)
{
    adapter_set_queue(a);
    expect_fresh_start(a);
}

static void test_software_reset(Adapter *a)
{
    VcxCmdDescriptor descriptor;

    reg_write(a, A_VCX_CMDQ_LOW, FIELD_DP32(a->queue, VCX_CMDQ_LOW, INTERFACE,
                                            VCX_INTERFACE_SW_RESET));
    g_assert_cmpuint(interface_state(a), ==, VCX_INTERFACE_DISABLED);
    CMD_BEGIN(a, NOP, nop);
    descriptor = cmd_prepare(a, VCX_CMD_INLINE_SIZE);
    cmd_submit(a, 0, &descriptor);
    g_assert_false(cmd_is_done(a, 0));
    expect_fresh_start(a);
}

static void test_function_level_reset(Adapter *a)
{
    uint8_t express = qpci_find_capability(a->pci, PCI_CAP_ID_EXP, 0);

    g_assert_true(qpci_config_readl(a->pci, express + PCI_EXP_DEVCAP) &
                  PCI_EXP_DEVCAP_FLR);
    qpci_config_writew(a->pci, express + PCI_EXP_DEVCTL,
                       PCI_EXP_DEVCTL_BCR_FLR);
    adapter_enable_pci(a);
    g_assert_cmpuint(interface_state(a), ==, VCX_INTERFACE_DISABLED);
    expect_fresh_start(a);
}

static void test_system_reset(Adapter *a)
{
    qtest_system_reset(a->qts);
    adapter_enable_pci(a);
    expect_fresh_start(a);
}

static void test_bad_register_access(Adapter *a)
{
    reg_write(a, A_VCX_FW_REV, 1);
    expect_log(a, "no register accepts a write of 4 bytes at 0x0");
    qpci_io_writeb(a->pci, a->bar, A_VCX_CMD_DOORBELL, 1);
    expect_log(a, "no register accepts a write of 1 bytes");
    g_assert_cmpuint(reg_read(a, a->uar * VCX_PAGE_SIZE), ==, 0);
    expect_log(a, "nothing to read");
}

static void test_bus_mastering_off(Adapter *a)
{
    VcxCmdDescriptor descriptor;

    qpci_config_writew(a->pci, PCI_COMMAND, PCI_COMMAND_MEMORY);
    CMD_BEGIN(a, NOP, nop);
    descriptor = cmd_prepare(a, VCX_CMD_INLINE_SIZE);
    cmd_submit(a, 0, &descriptor);
    g_assert_false(cmd_is_done(a, 0));
    expect_log(a, "cannot read 64 bytes");
}

static void test_plug_and_unplug(void)
{
    QTestState *qts = qtest_init("-machine pc -nodefaults -device vcx");
    g_autoptr(QDict) reply = NULL;
    QList *adapters;

    qtest_qmp_device_add(qts, "vcx", "vcx0", "{ 'faults': 'cmd=any' }");
    reply = qtest_qmp(qts, "{ 'execute': 'query-vcx' }");
    adapters = qdict_get_qlist(reply, "return");
    g_assert_cmpuint(qlist_size(adapters), ==, 2);
    g_assert_cmpstr(
        qdict_get_str(qobject_to(QDict, qlist_first(adapters)->value), "mac"),
        !=, qdict_get_str(qobject_to(QDict,
            qlist_next(qlist_first(adapters))->value), "mac"));

    qtest_qmp_device_del_send(qts, "vcx0");
    qtest_system_reset_nowait(qts);
    qtest_qmp_eventwait(qts, "DEVICE_DELETED");
    qmp_expect_error_and_unref(
        qtest_qmp(qts, "{ 'execute': 'query-vcx-mkeys', "
                  "'arguments': { 'id': 'vcx0' } }"), "DeviceNotFound");
    qtest_quit(qts);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    qtest_add_func("function/init-segment", test_init_segment);
    add_adapter_test("function/health-and-clock", test_health_and_clock, NULL);
    add_adapter_test("function/capabilities", test_capabilities,
                     "ats=on,umr-atomic=off");
    add_adapter_test("function/new-queue", test_new_queue, NULL);
    add_adapter_test("function/software-reset", test_software_reset, NULL);
    add_adapter_test("function/flr", test_function_level_reset, NULL);
    add_adapter_test("function/system-reset", test_system_reset, NULL);
    add_adapter_test("function/bad-access", test_bad_register_access, NULL);
    add_adapter_test("function/no-bus-mastering", test_bus_mastering_off, NULL);
    qtest_add_func("function/plug-and-unplug", test_plug_and_unplug);
    qtest_add_func("command/order", test_order);
    add_adapter_test("command/unknown", test_unknown_command, NULL);
    add_adapter_test("command/output-bounds", test_output_stays_in_bounds,
                     NULL);
    add_adapter_test("command/bad-delivery", test_bad_delivery, NULL);
    add_adapter_test("command/by-event", test_completion_by_event, NULL);
    add_adapter_test("command/objects", test_objects, NULL);
    return g_test_run();
}
