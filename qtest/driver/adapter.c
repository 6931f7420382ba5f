/*
 * A libqos driver for vcx: the machine, its log and the registers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <glib/gstdio.h>
#include "qemu/sockets.h"
#include "hw/pci/pci_regs.h"
#include "libqos/malloc-pc.h"
#include "libqos/pci-pc.h"
#include "state.h"

#define SLOT            4
#define VECTORS         4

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
    cmd_alloc_queue(a);
    a->messages = guest_zalloc(a, VECTORS * sizeof(uint32_t));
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
