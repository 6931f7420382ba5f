/*
 * A libqos driver for vcx: VFs, a second port, and the gateway for tools
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "qemu/sockets.h"
#include "card.h"

/* Only this window reaches the extended configuration space. */
#define Q35_PCIEXBAR    0x60
#define ECAM            0xb0000000
#define ECAM_ENABLE     1
#define ECAM_FUNCTION   4096

#define VF_BARS         0xc0000000
#define VF_BAR_SIZE     (32 * MiB)
#define FUNCTION_MEMORY (2 * MiB)

static uint64_t find_sriov(Adapter *pf)
{
    uint64_t base = ECAM + pf->pci->devfn * ECAM_FUNCTION;
    uint32_t at = PCI_CFG_SPACE_SIZE, header;

    pf->bus->config_writel(pf->bus, 0, Q35_PCIEXBAR, ECAM | ECAM_ENABLE);
    while (header = qtest_readl(pf->qts, base + at),
           PCI_EXT_CAP_ID(header) != PCI_EXT_CAP_ID_SRIOV) {
        at = PCI_EXT_CAP_NEXT(header);
        g_assert_cmpuint(at, >, 0);
    }
    return base + at;
}

void set_vf_count(Adapter *pf, unsigned count)
{
    uint64_t cap = find_sriov(pf);

    qtest_writew(pf->qts, cap + PCI_SRIOV_CTRL, 0);
    qtest_writel(pf->qts, cap + PCI_SRIOV_BAR, VF_BARS);
    qtest_writew(pf->qts, cap + PCI_SRIOV_NUM_VF, count);
    qtest_writew(pf->qts, cap + PCI_SRIOV_CTRL,
                 count ? PCI_SRIOV_CTRL_VFE | PCI_SRIOV_CTRL_MSE : 0);
}

void permit_vf(Adapter *pf, unsigned number, bool permitted)
{
    cmd_begin(pf, permitted ? MLX5_CMD_OP_ENABLE_HCA : MLX5_CMD_OP_DISABLE_HCA,
              IFC_SIZE(enable_hca_in));
    CMD_SET(pf, enable_hca, function_id, number + 1);
    cmd_run(pf);
}

static void function_attach(Adapter *a, Adapter *first, unsigned distance)
{
    uint64_t memory = guest_alloc(&first->memory, FUNCTION_MEMORY);

    *a = (Adapter) {
        .qts = first->qts,
        .in_process = first->in_process,
        .bus = first->bus,
        .pci = g_new0(QPCIDevice, 1),
        .first = first,
        .wire = first->wire,
        .log_path = first->log_path,
        .reloads = first->reloads,
    };
    a->pci->bus = a->bus;
    a->pci->devfn = first->pci->devfn + distance;
    alloc_init(&a->memory, ALLOC_NO_FLAGS, memory, memory + FUNCTION_MEMORY,
               VCX_PAGE_SIZE);
    adapter_alloc_queue(a);
    a->answer_size = first->answer_size;
}

static void enable(Adapter *a)
{
    qpci_config_writew(a->pci, PCI_COMMAND,
                       PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
}

void vf_attach(Adapter *vf, Adapter *pf, unsigned number)
{
    function_attach(vf, pf, 1 + number);
    vf->bar = (QPCIBar) { VF_BARS + number * VF_BAR_SIZE };
    enable(vf);
}

void function_detach(Adapter *function)
{
    g_free(function->pci);
    alloc_destroy(&function->memory);
}

void function_level_reset(Adapter *a)
{
    uint8_t express = qpci_find_capability(a->pci, PCI_CAP_ID_EXP, 0);

    qpci_config_writew(a->pci, express + PCI_EXP_DEVCTL,
                       PCI_EXP_DEVCTL_BCR_FLR);
    enable(a);
}

void two_ports_start(Adapter *first, Adapter *second)
{
    g_autofree char *arguments = NULL;
    int sockets[2];

    g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    qemu_set_cloexec(sockets[0]);
    arguments = g_strdup_printf("ports=2,multifunction=on "
                                "-netdev socket,id=wire1,fd=%d -device vcx,"
                                "id=vcx1,addr=4.1,ports=2,netdev=wire1",
                                sockets[1]);
    adapter_start(first, arguments, true);
    close(sockets[1]);
    function_attach(second, first, 1);
    second->wire = sockets[0];
    adapter_enable_pci(second);
    adapter_bring_up(first);
    adapter_bring_up(second);
}

void two_ports_stop(Adapter *first, Adapter *second)
{
    function_detach(second);
    adapter_stop(first);
    close(second->wire);
}

void set_vf_vlan(Adapter *pf, uint16_t vport, uint16_t vlan)
{
    uint8_t *ctx = CMD_ADDR(pf, modify_esw_vport_context, esw_vport_context);

    CMD_BEGIN_FOR_VPORT(pf, MODIFY_ESW_VPORT_CONTEXT, modify_esw_vport_context,
                        vport);
    CMD_SET(pf, modify_esw_vport_context, field_select.vport_cvlan_strip, 1);
    CMD_SET(pf, modify_esw_vport_context, field_select.vport_cvlan_insert, 1);
    IFC_SET(esw_vport_context, ctx, vport_cvlan_strip, !!vlan);
    IFC_SET(esw_vport_context, ctx, vport_cvlan_insert, !!vlan);
    IFC_SET(esw_vport_context, ctx, cvlan_id, vlan);
    cmd_run(pf);
}

static uint32_t transfer(Adapter *a, unsigned space, uint32_t address,
                         uint32_t value)
{
    uint8_t cap = qpci_find_capability(a->pci, PCI_CAP_ID_VNDR, 0);

    qpci_config_writel(a->pci, cap + A_VCX_GATEWAY_CONTROL, space);
    qpci_config_writel(a->pci, cap + A_VCX_GATEWAY_DATA, value);
    qpci_config_writel(a->pci, cap + A_VCX_GATEWAY_ADDRESS, address);
    return qpci_config_readl(a->pci, cap + A_VCX_GATEWAY_DATA);
}

uint32_t gateway_read(Adapter *a, unsigned space, uint32_t addr)
{
    return transfer(a, space, addr, 0);
}

void gateway_write(Adapter *a, unsigned space, uint32_t addr, uint32_t value)
{
    transfer(a, space, addr | R_VCX_GATEWAY_ADDRESS_FLAG_MASK, value);
}

unsigned gateway_access(Adapter *a, uint16_t id, bool write, uint8_t *data,
                        size_t size)
{
    size_t total = TOOL_HEADER_SIZE + size;
    g_autofree uint8_t *mailbox = g_malloc0(total);

    ifc_set(mailbox, TOOL_REGISTER, id);
    ifc_set(mailbox, TOOL_METHOD, write ? VCX_TOOL_WRITE : VCX_TOOL_READ);
    ifc_set(mailbox, TOOL_WORDS, 1 + size / sizeof(uint32_t));
    memcpy(mailbox + TOOL_HEADER_SIZE, data, size);
    for (size_t at = 0; at < total; at += sizeof(uint32_t)) {
        gateway_write(a, VCX_SPACE_COMMANDS, A_VCX_TOOL_MAILBOX + at,
                      ldl_be_p(mailbox + at));
    }
    gateway_write(a, VCX_SPACE_COMMANDS, A_VCX_TOOL_CONTROL,
                  VCX_TOOL_ACCESS_REG << R_VCX_TOOL_CONTROL_OPCODE_SHIFT |
                  R_VCX_TOOL_CONTROL_BUSY_MASK);
    for (size_t at = 0; at < total; at += sizeof(uint32_t)) {
        stl_be_p(mailbox + at, gateway_read(a, VCX_SPACE_COMMANDS,
                                            A_VCX_TOOL_MAILBOX + at));
    }
    memcpy(data, mailbox + TOOL_HEADER_SIZE, size);
    return ifc_get(mailbox, TOOL_STATUS);
}
