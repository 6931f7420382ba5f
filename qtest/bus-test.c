/*
 * vcx: DMA to addresses that are not RAM, or are no longer RAM
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/i386/intel_iommu_internal.h"
#include "hw/pci/pci_regs.h"
#include "driver/verbs.h"

#if QEMU_VERSION_MAJOR < 11
#define VTD_SS_R        VTD_SL_R
#define VTD_SS_W        VTD_SL_W
#endif

#define SIZE 64

/* Copies by a loopback write between bus addresses, on a new pair of QPs. */
static void expect_copy(Verbs *v, uint64_t to, uint64_t from,
                        VcxSyndrome syndrome)
{
    Adapter *a = v->adapter;
    Pair pair = pair_new(v, (QpOptions) { });
    Region source = { .key = a->dma_key, .start = from };

    mkey_begin(a, VCX_MKEY_MODE_PA, ALL_RIGHTS, to, SIZE, 0);
    post_rdma(&pair.near, VCX_WQE_WRITE, &source, mkey_finish(a), to, SIZE);
    if (syndrome) {
        cq_expect_error(&pair.near.send_cq, VCX_CQE_SEND_ERROR, syndrome);
        expect_log(a, "bytes at bus address");
    } else {
        cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
    }
}

/* Makes a copy of @qp whose ring or whose doorbell record is at @addr. */
static void post_on_misplaced(Qp *qp, const GBytes *creation, size_t field,
                              uint64_t addr)
{
    Adapter *a = qp->verbs->adapter;
    size_t size;
    const void *in = g_bytes_get_data((GBytes *)creation, &size);

    cmd_begin(a, 0, 0);
    cmd_append(a, in, size);
    stq_be_p(a->in + field, addr);
    qp->number = qp->sq.number = cmd_create(a);
    qp->sq.posted = 0;
    qp_connect(qp, own_gids[GID_IPV4], qp->number);
    sq_post(&qp->sq, wqe_new(VCX_WQE_NOP, 0));
    WAIT_UNTIL(qp_state(qp) == MLX5_QPC_STATE_ERR);
    expect_log(a, "cannot read");
}

static void check_place(Verbs *v, uint64_t place)
{
    Adapter *a = v->adapter;
    uint64_t memory = guest_zalloc(a, SIZE);
    Qp qp = qp_new(v, (QpOptions) { });
    g_autoptr(GBytes) creation = g_bytes_new(a->in, a->in_size);
    Ring cq;

    post_on_misplaced(&qp, creation, IFC_OFFSET(create_qp_in, pas), place);
    post_on_misplaced(&qp, creation, IFC_OFFSET(create_qp_in, qpc.dbr_addr),
                      place);
    expect_copy(v, place, memory, VCX_SYNDROME_REMOTE_ACCESS);
    expect_copy(v, memory, place, VCX_SYNDROME_LOCAL_PROTECTION);

    cq = cq_new(&v->completions, (CqOptions) { 4 });
    stq_be_p(CMD_ADDR(a, create_cq, pas), place);
    cq.number = cmd_create(a);
    qp = qp_new(v, (QpOptions) { .cq = &cq });
    qp_connect(&qp, own_gids[GID_IPV4], qp.number);
    sq_post(&qp.sq, wqe_new(VCX_WQE_NOP, 0));
    WAIT_UNTIL(qp_state(&qp) == MLX5_QPC_STATE_ERR);
    expect_log(a, "CQ 0x*: cannot write");
}

/* Zeros in the first page of registers would replace the command queue. */
static void test_no_memory(Adapter *a)
{
    Verbs v = verbs_open(a);

    check_place(&v, a->bar.addr);
    check_place(&v, a->pci->msix_table_bar.addr);
    check_place(&v, NO_MEMORY);
    expect_copy(&v, GUEST_MEMORY - 1, a->messages, VCX_SYNDROME_REMOTE_ACCESS);
    expect_copy(&v, a->queue, UINT64_MAX - SIZE, VCX_SYNDROME_LOCAL_PROTECTION);
    expect_working(a);
}

/* An interrupt is the one write that may go to a device. */
static void test_interrupt_at_own_registers(Adapter *a)
{
    uint64_t entry = a->pci->msix_table_off;
    Ring eq;

    qpci_io_writel(a->pci, a->pci->msix_table_bar,
                   entry + PCI_MSIX_ENTRY_LOWER_ADDR,
                   a->bar.addr + A_VCX_CMD_DOORBELL);
    eq = eq_new(a, 7, 0, BIT_ULL(
        MLX5_EVENT_TYPE_CODING_COMMAND_INTERFACE_COMPLETION));
    eq_update(&eq, true);
    alloc_pd(a);
    eq_expect(&eq, MLX5_EVENT_TYPE_CODING_COMMAND_INTERFACE_COMPLETION);
    expect_working(a);
}

/* The host bridge can take RAM at a low address off the bus. */
static void test_memory_map_changes(Adapter *a)
{
    enum { WINDOW = 0xc0000, PAM_FOR_WINDOW = 0x91, PAM_RAM = 0x33 };
    g_autofree QPCIDevice *bridge = qpci_device_find(a->bus, 0);
    uint64_t memory = guest_zalloc(a, SIZE);
    Verbs v = verbs_open(a);
    Pair pair = pair_new(&v, (QpOptions) { });
    Region window = { .key = a->dma_key, .start = WINDOW };
    uint32_t key;

    mkey_begin(a, VCX_MKEY_MODE_PA, ALL_RIGHTS, memory, SIZE, 0);
    key = mkey_finish(a);
    qpci_config_writeb(bridge, PAM_FOR_WINDOW, PAM_RAM);
    qtest_writel(a->qts, WINDOW, 0xfeedface);
    for (int i = 0; i < 4; i++) {
        qpci_config_writeb(bridge, PAM_FOR_WINDOW, i % 2 ? 0 : PAM_RAM);
        post_rdma(&pair.near, VCX_WQE_WRITE, &window, key, memory, SIZE);
        cq_expect(&pair.near.send_cq, VCX_CQE_SENT);
        g_assert_cmphex(qtest_readl(a->qts, memory), ==,
                        i % 2 ? 0 : 0xfeedface);
    }
}

#define LARGE_PAGE      (2 * MiB)
#define READ_AND_WRITE  (VTD_SS_R | VTD_SS_W)

static void iommu_map(Adapter *a, uint64_t table, uint64_t addr,
                      uint64_t rights)
{
    qtest_writeq(a->qts, table + addr / LARGE_PAGE * sizeof(uint64_t),
                 addr | VTD_PT_PAGE_SIZE_MASK | rights);
    qtest_writeq(a->qts, Q35_HOST_BRIDGE_IOMMU_ADDR + DMAR_IOTLB_REG,
                 VTD_TLB_IVT | VTD_TLB_GLOBAL_FLUSH);
}

/* Maps all memory to itself, and returns the table of large pages. */
static uint64_t iommu_enable(Adapter *a)
{
    enum { THREE_LEVELS = 1 };
    uint64_t root = guest_zalloc(a, VCX_PAGE_SIZE);
    uint64_t contexts = guest_zalloc(a, VCX_PAGE_SIZE);
    uint64_t context = contexts + a->pci->devfn * 2 * sizeof(uint64_t);
    uint64_t upper = guest_zalloc(a, VCX_PAGE_SIZE);
    uint64_t table = guest_zalloc(a, VCX_PAGE_SIZE);

    qtest_writeq(a->qts, root, contexts | VTD_ROOT_ENTRY_P);
    qtest_writeq(a->qts, context, upper | VTD_CONTEXT_ENTRY_P);
    qtest_writeq(a->qts, context + sizeof(uint64_t), THREE_LEVELS);
    qtest_writeq(a->qts, upper, table | READ_AND_WRITE);
    for (uint64_t addr = 0; addr < GUEST_MEMORY; addr += LARGE_PAGE) {
        iommu_map(a, table, addr, READ_AND_WRITE);
    }
    qtest_writeq(a->qts, Q35_HOST_BRIDGE_IOMMU_ADDR + DMAR_RTADDR_REG, root);
    qtest_writel(a->qts, Q35_HOST_BRIDGE_IOMMU_ADDR + DMAR_GCMD_REG,
                 VTD_GCMD_SRTP);
    qtest_writel(a->qts, Q35_HOST_BRIDGE_IOMMU_ADDR + DMAR_GCMD_REG,
                 VTD_GCMD_TE);
    return table;
}

static void test_iommu(Adapter *a)
{
    uint64_t table = iommu_enable(a);
    uint64_t guarded = GUEST_MEMORY - LARGE_PAGE;
    uint64_t memory = guest_zalloc(a, SIZE);
    Verbs v = verbs_open(a);

    qtest_writel(a->qts, memory, 1);
    expect_copy(&v, guarded, memory, VCX_SYNDROME_NONE);
    qtest_writel(a->qts, memory, 2);

    iommu_map(a, table, guarded, VTD_SS_R);
    expect_copy(&v, guarded, memory, VCX_SYNDROME_REMOTE_ACCESS);
    expect_copy(&v, memory, guarded, VCX_SYNDROME_NONE);
    g_assert_cmpuint(qtest_readl(a->qts, memory), ==, 1);

    iommu_map(a, table, guarded, 0);
    expect_copy(&v, memory, guarded, VCX_SYNDROME_LOCAL_PROTECTION);
}

int main(int argc, char **argv)
{
    init_tests(&argc, &argv);
    add_adapter_test("bus/no-memory", test_no_memory, NULL);
    add_adapter_test("bus/interrupt-at-own-registers",
                     test_interrupt_at_own_registers, NULL);
    add_adapter_test("bus/memory-map-changes", test_memory_map_changes, NULL);
    add_adapter_test("bus/iommu", test_iommu, " -device intel-iommu");
    return g_test_run();
}
