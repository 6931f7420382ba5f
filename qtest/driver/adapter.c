/*
 * A libqos driver for vcx: the machine, registers and commands
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <glib/gstdio.h>
#include "qemu/sockets.h"
#include "hw/pci/pci_regs.h"
#include "libqos/malloc-pc.h"
#include "libqos/pci-pc.h"
#include "qemu/timer.h"
#include "qobject/qjson.h"
#include "qobject/qstring.h"
#include "state.h"

#define SLOT            4
#define VECTORS         4
#define MAILBOX_DATA    sizeof_field(VcxMailbox, data)
#define CHAIN_BLOCKS    (COMMAND_ROOM / MAILBOX_DATA)

/* Enough for a page of capabilities. */
#define OUT_SIZE        IFC_SIZE(query_hca_cap_out)

#define OBJECT_NUMBER   ((IfcField)IFC_FIELD(dealloc_pd_in, pd))

uint64_t guest_zalloc(Adapter *a, size_t size)
{
    uint64_t addr = guest_alloc(&a->memory, size);

    /* The fuzzer's version of qtest_memset() leaks. */
    if (a->in_process) {
        g_autofree void *zeros = g_malloc0(size);

        qtest_bufwrite(a->qts, addr, zeros, size);
    } else {
        qtest_memset(a->qts, addr, 0, size);
    }
    return addr;
}

void adapter_enable_pci(Adapter *a)
{
    qpci_device_enable(a->pci);
    a->bar = qpci_iomap(a->pci, 0, NULL);
    qpci_msix_enable(a->pci);

    /* Messages that land in RAM let us tell one interrupt from the next. */
    for (unsigned i = 0; i < VECTORS; i++) {
        uint64_t entry = a->pci->msix_table_off + i * PCI_MSIX_ENTRY_SIZE;
        QPCIBar table = a->pci->msix_table_bar;

        qpci_io_writel(a->pci, table, entry + PCI_MSIX_ENTRY_LOWER_ADDR,
                       a->messages + i * sizeof(uint32_t));
        qpci_io_writel(a->pci, table, entry + PCI_MSIX_ENTRY_DATA, 1);
        qpci_io_writel(a->pci, table, entry + PCI_MSIX_ENTRY_VECTOR_CTRL, 0);
    }
}

bool take_interrupt(Adapter *a, unsigned vector)
{
    uint64_t addr = a->messages + vector * sizeof(uint32_t);
    bool fired = qtest_readl(a->qts, addr);

    qtest_writel(a->qts, addr, 0);
    return fired;
}

char *adapter_arguments(const char *properties, int *wire, int *qemu_end)
{
    g_autofree char *netdev = NULL;
    int sockets[2] = { -1, -1 };

    if (wire) {
        g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
        qemu_set_cloexec(sockets[0]);
        netdev = g_strdup_printf("-netdev socket,id=wire,fd=%d", sockets[1]);
        *wire = sockets[0];
        *qemu_end = sockets[1];
    }
    /* The default address is random, and a fuzzer's input must replay. */
    return g_strdup_printf("-machine q35 -m %d -nodefaults %s -device vcx,"
                           "id=vcx0,mac=52:54:00:12:34:56,addr=%d%s,%s",
                           (int)(GUEST_MEMORY / MiB), netdev ?: "", SLOT,
                           wire ? ",netdev=wire" : "", properties ?: "");
}

void adapter_attach(Adapter *a)
{
    pc_alloc_init(&a->memory, a->qts, ALLOC_NO_FLAGS);
    a->bus = qpci_new_pc(a->qts, &a->memory);
    a->pci = qpci_device_find(a->bus, QPCI_DEVFN(SLOT, 0));
    g_assert_nonnull(a->pci);
    adapter_alloc_queue(a);
    adapter_enable_pci(a);
}

void adapter_alloc_queue(Adapter *a)
{
    a->queue = guest_zalloc(a, VCX_PAGE_SIZE);
    a->mailboxes = guest_zalloc(a, 2 * CHAIN_BLOCKS * VCX_MAILBOX_ALIGN);
    a->messages = guest_zalloc(a, VECTORS * sizeof(uint32_t));
    a->answer_size = OUT_SIZE;
}

void adapter_start(Adapter *a, const char *properties, bool with_wire)
{
    g_autofree char *arguments = NULL;
    int qemu_end;

    *a = (Adapter) { .wire = -1, .reloads = g_getenv("VCX_TEST_RELOAD") };
    arguments = adapter_arguments(properties, with_wire ? &a->wire : NULL,
                                  &qemu_end);
    close(g_file_open_tmp("vcx-log-XXXXXX", &a->log_path, NULL));
    a->qts = qtest_initf("-d guest_errors,unimp -D %s %s", a->log_path,
                         arguments);
    if (with_wire) {
        close(qemu_end);
    }
    adapter_attach(a);
}

char *take_log(Adapter *a)
{
    g_autofree char *text = NULL;
    size_t start;

    a = a->first ?: a;
    start = a->log_read;
    g_assert_true(g_file_get_contents(a->log_path, &text, &a->log_read, NULL));
    return g_strdup(text + start);
}

void expect_trace(Adapter *a, const char *pattern)
{
    g_autofree char *anywhere = g_strdup_printf("*%s*", pattern);
    g_autofree char *text = take_log(a);

    if (!g_pattern_match_simple(anywhere, text)) {
        g_error("expected '%s' in the log, which has: %s", pattern, text);
    }
}

void expect_log(Adapter *a, const char *pattern)
{
    g_autofree char *complaint = g_strconcat("vcx: *", pattern, NULL);

    expect_trace(a, complaint);
}

void ignore_log(Adapter *a)
{
    g_free(take_log(a));
}

unsigned count_in(const char *text, const char *word)
{
    unsigned count = 0;

    for (; (text = strstr(text, word)); text++) {
        count++;
    }
    return count;
}

void set_tracing(Adapter *a, const char *events, bool on)
{
    qtest_qmp_assert_success(a->qts, "{ 'execute': 'trace-event-set-state', "
                             "'arguments': { 'name': %s, 'enable': %i } }",
                             events, on);
}

void adapter_stop(Adapter *a)
{
    g_autofree char *unexpected = NULL;

    g_free(a->pci);
    qpci_free_pc(a->bus);
    alloc_destroy(&a->memory);
    qtest_quit(a->qts);
    if (a->wire >= 0) {
        close(a->wire);
    }
    unexpected = take_log(a);
    g_unlink(a->log_path);
    g_free(a->log_path);
    g_assert_cmpstr(unexpected, ==, "");
}

uint32_t reg_read(Adapter *a, uint64_t offset)
{
    state_reload_if_asked(a);
    return bswap32(qpci_io_readl(a->pci, a->bar, offset));
}

void reg_write(Adapter *a, uint64_t offset, uint32_t value)
{
    state_reload_if_asked(a);
    qpci_io_writel(a->pci, a->bar, offset, bswap32(value));
}

void uar_write(Adapter *a, uint32_t uar, uint32_t offset, const void *data,
               size_t len)
{
    state_reload_if_asked(a);
    qpci_memwrite(a->pci, a->bar, uar * VCX_PAGE_SIZE + offset, data, len);
}

int64_t step_clock(Adapter *a, int64_t nanoseconds)
{
    state_reload_if_asked(a);
    return qtest_clock_step(a->qts, nanoseconds);
}

int64_t set_clock(Adapter *a, int64_t time)
{
    state_reload_if_asked(a);
    return qtest_clock_set(a->qts, time);
}

void adapter_set_queue(Adapter *a)
{
    reg_write(a, A_VCX_CMDQ_HIGH, a->queue >> 32);
    reg_write(a, A_VCX_CMDQ_LOW, a->queue);
}

void cmd_begin(Adapter *a, uint16_t opcode, size_t size)
{
    memset(a->in, 0, sizeof(a->in));
    CMD_SET(a, header, opcode, opcode);
    CMD_SET(a, header, uid, a->uid);
    a->in_size = size;
}

void cmd_begin_for(Adapter *a, uint16_t opcode, size_t size, uint32_t number)
{
    cmd_begin(a, opcode, size);
    ifc_set(a->in, OBJECT_NUMBER, number);
}

void cmd_append(Adapter *a, const void *data, size_t len)
{
    g_assert_cmpuint(a->in_size + len, <=, sizeof(a->in));
    memcpy(a->in + a->in_size, data, len);
    a->in_size += len;
}

/* Chains run backwards through memory, so that only the links lead on. */
uint64_t cmd_mailbox(Adapter *a, bool output, unsigned block)
{
    return a->mailboxes +
           (2 * (CHAIN_BLOCKS - 1 - block) + output) * VCX_MAILBOX_ALIGN;
}

static unsigned blocks_for(size_t size)
{
    return DIV_ROUND_UP(MAX(size, VCX_CMD_INLINE_SIZE) - VCX_CMD_INLINE_SIZE,
                        MAILBOX_DATA);
}

static uint64_t write_chain(Adapter *a, bool output, size_t size)
{
    unsigned blocks = blocks_for(size);

    g_assert_cmpuint(blocks, <, CHAIN_BLOCKS);
    for (unsigned i = 0; i < blocks; i++) {
        VcxMailbox mailbox = {
            .next = i + 1 < blocks ? cpu_to_be64(cmd_mailbox(a, output, i + 1))
                                   : 0,
            .block_number = cpu_to_be32(i),
            .token = a->token,
        };

        if (!output) {
            memcpy(mailbox.data, a->in + VCX_CMD_INLINE_SIZE + i * MAILBOX_DATA,
                   MAILBOX_DATA);
        }
        qtest_bufwrite(a->qts, cmd_mailbox(a, output, i), &mailbox,
                       sizeof(mailbox));
    }
    return blocks ? cmd_mailbox(a, output, 0) : 0;
}

VcxCmdDescriptor cmd_prepare(Adapter *a, size_t out_size)
{
    VcxCmdDescriptor descriptor = {
        .type = VCX_CMD_TYPE_PCIE,
        .in_length = cpu_to_be32(a->in_size),
        .out_length = cpu_to_be32(out_size),
        .status_own = R_VCX_CMD_STATUS_OWN_DEVICE_OWNS_MASK,
    };

    descriptor.token = a->token = a->token % UINT8_MAX + 1;
    descriptor.in_mailbox = cpu_to_be64(write_chain(a, false, a->in_size));
    descriptor.out_mailbox = cpu_to_be64(write_chain(a, true, out_size));
    memcpy(descriptor.in, a->in, sizeof(descriptor.in));
    return descriptor;
}

static uint64_t slot_addr(Adapter *a, unsigned slot)
{
    return a->queue + slot * sizeof(VcxCmdDescriptor);
}

void cmd_submit(Adapter *a, unsigned slot, const VcxCmdDescriptor *descriptor)
{
    qtest_bufwrite(a->qts, slot_addr(a, slot), descriptor, sizeof(*descriptor));
    reg_write(a, A_VCX_CMD_DOORBELL, BIT(slot));
}

bool cmd_is_done(Adapter *a, unsigned slot)
{
    return !FIELD_EX8(qtest_readb(a->qts, slot_addr(a, slot) +
                                  offsetof(VcxCmdDescriptor, status_own)),
                      VCX_CMD_STATUS_OWN, DEVICE_OWNS);
}

VcxDelivery cmd_collect(Adapter *a, unsigned slot)
{
    VcxCmdDescriptor descriptor;
    VcxDelivery delivery;

    WAIT_UNTIL(cmd_is_done(a, slot));
    qtest_bufread(a->qts, slot_addr(a, slot), &descriptor, sizeof(descriptor));
    delivery = FIELD_EX8(descriptor.status_own, VCX_CMD_STATUS_OWN, DELIVERY);

    memset(a->out, 0, sizeof(a->out));
    memcpy(a->out, descriptor.out, sizeof(descriptor.out));
    for (unsigned i = 0;
         !delivery && i < blocks_for(be32_to_cpu(descriptor.out_length)); i++) {
        qtest_bufread(a->qts, cmd_mailbox(a, true, i),
                      a->out + VCX_CMD_INLINE_SIZE + i * MAILBOX_DATA,
                      MAILBOX_DATA);
    }
    return delivery;
}

VcxStatus cmd_try(Adapter *a)
{
    VcxCmdDescriptor descriptor = cmd_prepare(a, a->answer_size);

    if (a->history) {
        g_ptr_array_add(a->history, g_bytes_new(a->in, a->in_size));
    }
    cmd_submit(a, 0, &descriptor);
    if (!cmd_is_done(a, 0)) {
        /* The firmware has been given a card's timing. */
        step_clock(a, SCALE_MS);
    }
    g_assert_cmphex(cmd_collect(a, 0), ==, VCX_DELIVERY_OK);
    return CMD_GET(a, header, status);
}

void cmd_run(Adapter *a)
{
    VcxStatus status = cmd_try(a);

    if (status != VCX_STATUS_OK) {
        g_error("status 0x%x: %s", status, a->log_path ? take_log(a) : "");
    }
}

uint32_t cmd_create(Adapter *a)
{
    cmd_run(a);
    return ifc_get(a->out, OBJECT_NUMBER);
}

uint32_t alloc_pd(Adapter *a)
{
    CMD_BEGIN(a, ALLOC_PD, alloc_pd);
    return cmd_create(a);
}

uint32_t alloc_uar(Adapter *a)
{
    CMD_BEGIN(a, ALLOC_UAR, alloc_uar);
    return cmd_create(a);
}

uint32_t pages_wanted(Adapter *a, unsigned stage)
{
    CMD_BEGIN(a, QUERY_PAGES, query_pages);
    CMD_SET(a, query_pages, op_mod, stage);
    cmd_run(a);
    return CMD_GET(a, query_pages, num_pages);
}

uint64_t begin_lending(Adapter *a, uint32_t count)
{
    uint64_t first = guest_alloc(&a->memory, count * VCX_PAGE_SIZE);

    CMD_BEGIN(a, MANAGE_PAGES, manage_pages);
    CMD_SET(a, manage_pages, op_mod,
            MLX5_MANAGE_PAGES_IN_OP_MOD_ALLOCATION_SUCCESS);
    CMD_SET(a, manage_pages, input_num_entries, count);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t addr = cpu_to_be64(first + i * VCX_PAGE_SIZE);

        cmd_append(a, &addr, sizeof(addr));
    }
    return first;
}

void adapter_bring_up(Adapter *a)
{
    uint8_t *mkc = CMD_ADDR(a, create_mkey, memory_key_mkey_entry);
    uint32_t pages;

    adapter_set_queue(a);
    CMD_BEGIN(a, ENABLE_HCA, enable_hca);
    cmd_run(a);
    CMD_BEGIN(a, SET_ISSI, set_issi);
    CMD_SET(a, set_issi, current_issi, 1);
    cmd_run(a);
    if (a->pages_by_memory) {
        CMD_BEGIN(a, SET_HCA_CAP, set_hca_cap);
        CMD_SET(a, set_hca_cap, op_mod,
                VCX_CAP_PAGING << R_VCX_CAP_OP_MOD_PAGE_SHIFT);
        CMD_SET(a, set_hca_cap, capability.odp_cap.mem_page_fault, 1);
        cmd_run(a);
    }
    pages = pages_wanted(a, MLX5_QUERY_PAGES_IN_OP_MOD_INIT_PAGES);
    if (pages) {
        begin_lending(a, pages);
        cmd_run(a);
    }
    CMD_BEGIN(a, INIT_HCA, init_hca);
    cmd_run(a);

    a->uar = alloc_uar(a);
    a->pd = alloc_pd(a);
    CMD_BEGIN(a, CREATE_MKEY, create_mkey);
    IFC_SET(mkc, mkc, pd, a->pd);
    IFC_SET(mkc, mkc, qpn, VCX_MASK_24);
    IFC_SET(mkc, mkc, length64, 1);
    IFC_SET(mkc, mkc, lr, 1);
    IFC_SET(mkc, mkc, lw, 1);
    a->dma_key = cmd_create(a) << R_VCX_KEY_INDEX_SHIFT;
}

QList *query(QTestState *qts, const char *command)
{
    g_autoptr(QDict) reply = qtest_qmp(qts, "{ 'execute': %s, 'arguments': "
                                       "{ 'id': 'vcx0' } }", command);

    g_assert_true(qdict_haskey(reply, "return"));
    return qobject_ref(qdict_get_qlist(reply, "return"));
}

QList *query_page(QTestState *qts, const char *topic, int vf)
{
    QDict *arguments = qdict_from_jsonf_nofail("{ 'id': 'vcx0', 'topic': %s }",
                                               topic);
    g_autoptr(QDict) page = NULL;

    if (vf >= 0) {
        qdict_put_int(arguments, "vf", vf);
    }
    page = qtest_qmp_assert_success_ref(qts, "{ 'execute': 'query-vcx-page', "
                                        "'arguments': %p }", arguments);
    return qobject_ref(qdict_get_qlist(page, "rows"));
}

void expect_member(Adapter *a, const char *topic, unsigned index,
                   const char *name, const char *pattern)
{
    g_autofree char *command = g_strconcat("query-vcx-", topic, NULL);
    g_autoptr(QList) list = query(a->qts, command);

    expect_in_rows(list, index, name, pattern);
}

void expect_in_rows(QList *list, unsigned index, const char *name,
                    const char *pattern)
{
    const QListEntry *entry = qlist_first(list);
    g_autoptr(GString) json = NULL;
    const char *text;
    QObject *member;

    g_assert_cmpuint(index, <, qlist_size(list));
    while (index--) {
        entry = qlist_next(entry);
    }
    member = qdict_get(qobject_to(QDict, entry->value), name);
    g_assert_nonnull(member);
    json = qobject_to_json(member);
    text = qobject_type(member) == QTYPE_QSTRING ?
           qstring_get_str(qobject_to(QString, member)) : json->str;
    if (!g_pattern_match_simple(pattern, text)) {
        g_error("'%s' is '%s', not '%s'", name, text, pattern);
    }
}

void expect_error(QDict *error, const char *pattern)
{
    const char *text = qdict_get_str(error, "desc");

    if (!g_pattern_match_simple(pattern, text) || strchr(text, '\n')) {
        g_error("expected '%s', got '%s'", pattern, text);
    }
    qobject_unref(error);
}

uint64_t drop_count(Adapter *a, const char *direction, const char *cause)
{
    g_autoptr(QList) drops = query(a->qts, "query-vcx-drops");
    QListEntry *entry;

    QLIST_FOREACH_ENTRY(drops, entry) {
        QDict *drop = qobject_to(QDict, entry->value);

        if (!strcmp(qdict_get_str(drop, "direction"), direction) &&
            !strcmp(qdict_get_str(drop, "cause"), cause)) {
            return qdict_get_int(drop, "count");
        }
    }
    return 0;
}

uint64_t memory_used(Adapter *a)
{
    g_autoptr(QDict) reply = qtest_qmp(a->qts, "{ 'execute': 'query-vcx' }");
    const QListEntry *first = qlist_first(qdict_get_qlist(reply, "return"));

    return qdict_get_int(qobject_to(QDict, first->value), "memory");
}

void add_fault(QTestState *qts, const char *rule)
{
    qtest_qmp_assert_success(qts, "{ 'execute': 'vcx-fault-add', 'arguments': "
                             "{ 'id': 'vcx0', 'rule': %s } }", rule);
}

void clear_faults(QTestState *qts)
{
    qtest_qmp_assert_success(qts, "{ 'execute': 'vcx-fault-clear', "
                             "'arguments': { 'id': 'vcx0' } }");
}

uint64_t command_count(QTestState *qts, const char *name, const char *member)
{
    g_autoptr(QList) counts = query(qts, "query-vcx-commands");
    QListEntry *entry;

    QLIST_FOREACH_ENTRY(counts, entry) {
        QDict *count = qobject_to(QDict, entry->value);

        if (!strcmp(qdict_get_str(count, "name"), name)) {
            return qdict_get_int(count, member);
        }
    }
    g_assert_not_reached();
}

void fill_random(void *data, size_t len)
{
    for (uint8_t *byte = data; len--; byte++) {
        *byte = g_test_rand_int();
    }
}

typedef struct Case {
    AdapterTest *test;
    const char *properties;
} Case;

static void run_case(const void *opaque)
{
    const Case *c = opaque;
    Adapter a;

    adapter_start(&a, c->properties, true);
    adapter_bring_up(&a);
    c->test(&a);
    adapter_stop(&a);
}

void add_adapter_test(const char *name, AdapterTest *test,
                      const char *properties)
{
    /* GLib would free only the cases that it runs. */
    static Case cases[64];
    static size_t count;

    g_assert_cmpuint(count, <, ARRAY_SIZE(cases));
    cases[count] = (Case) { test, properties };
    qtest_add_data_func(name, &cases[count++], run_case);
}

void init_tests(int *argc, char ***argv)
{
    static char seed[] = "--seed=R02S0000000100000002000000030000000c";
    static char *arguments[64];

    /* Of two seeds the later one counts. */
    g_assert_cmpint(*argc + 2, <=, ARRAY_SIZE(arguments));
    arguments[0] = (*argv)[0];
    arguments[1] = seed;
    memcpy(arguments + 2, *argv + 1, (*argc - 1) * sizeof(char *));
    *argv = arguments;
    ++*argc;
    g_test_init(argc, argv, NULL);
}
