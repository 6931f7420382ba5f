/*
 * A libqos driver for vcx: commands, and those that start a function
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "adapter.h"

#define MAILBOX_DATA    sizeof_field(VcxMailbox, data)
#define CHAIN_BLOCKS    (COMMAND_ROOM / MAILBOX_DATA)

/* Enough for a page of capabilities. */
#define OUT_SIZE        IFC_SIZE(query_hca_cap_out)

#define OBJECT_NUMBER   ((IfcField)IFC_FIELD(dealloc_pd_in, pd))

void cmd_alloc_queue(Adapter *a)
{
    a->queue = guest_zalloc(a, VCX_PAGE_SIZE);
    a->mailboxes = guest_zalloc(a, 2 * CHAIN_BLOCKS * VCX_MAILBOX_ALIGN);
    a->answer_size = OUT_SIZE;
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

uint8_t *query_caps(Adapter *a, unsigned page, bool current)
{
    CMD_BEGIN(a, QUERY_HCA_CAP, query_hca_cap);
    CMD_SET(a, query_hca_cap, op_mod,
            page << R_VCX_CAP_OP_MOD_PAGE_SHIFT | current);
    cmd_run(a);
    return IFC_ADDR(query_hca_cap_out, a->out, capability);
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
