/*
 * vcx: the host pages that the firmware borrows from the driver
 *
 * A card keeps its objects in these pages.  Ours live in QEMU, so we only
 * write a stamp to each page, and check on its return that the driver left it
 * alone.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/core/dma.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/queue/eq.h"

#define PAGES_TO_BOOT       6
#define OBJECTS_PER_PAGE    64
#define PAGES_PER_EVENT     16

static uint32_t pages_for_objects(const VcxFirmware *fw)
{
    uint32_t objects = 0;

    for (VcxKind kind = 0; kind < VCX_KIND__MAX; kind++) {
        objects += fw->fn->objects.count[kind];
    }
    return MIN(ROUND_DOWN(objects / OBJECTS_PER_PAGE, PAGES_PER_EVENT),
               VCX_MAX_HOST_PAGES - fw->fn->settings->firmware_pages);
}

static uint32_t pages_wanted(const VcxFirmware *fw)
{
    return fw->fn->settings->firmware_pages + fw->pages.for_objects;
}

void vcx_fw_balance_pages(VcxFirmware *fw)
{
    const uint8_t type = MLX5_EVENT_TYPE_CODING_PAGE_REQUEST;
    int32_t change;

    if (!fw->fn->settings->firmware_pages) {
        return;
    }
    change = pages_for_objects(fw) - fw->pages.for_objects;

    /* Keep one spare batch, or one object could move pages back and forth. */
    if (change < 0) {
        change = MIN(change + PAGES_PER_EVENT, 0);
    }
    if (change && vcx_event_is_wanted(fw->fn, type)) {
        fw->pages.for_objects += change;
        vcx_event_post(fw->fn, (VcxEqe) {
            .type = type,
            .pages.count = cpu_to_be32(change),
        });
    }
}

bool vcx_cmd_query_pages(VcxCommand *cmd)
{
    const VcxHostPages *pages = &cmd->fw->pages;
    uint32_t wanted = cmd->op_mod == MLX5_QUERY_PAGES_IN_OP_MOD_BOOT_PAGES ?
                      MIN(cmd->fn->settings->firmware_pages, PAGES_TO_BOOT) :
                      pages_wanted(cmd->fw);

    IFC_SET(query_pages_out, cmd->out, num_pages,
            wanted - MIN(wanted, pages->count));
    return vcx_check_range(cmd, "op_mod", cmd->op_mod,
                           MLX5_QUERY_PAGES_IN_OP_MOD_BOOT_PAGES,
                           MLX5_QUERY_PAGES_IN_OP_MOD_REGULAR_PAGES);
}

static bool borrow(VcxCommand *cmd, uint32_t count)
{
    const uint8_t *list = IFC_ADDR(manage_pages_in, cmd->in, pas);
    VcxHostPages *pages = &cmd->fw->pages;
    Error *err = NULL;

    if (count > (cmd->in + cmd->in_size - list) / sizeof(uint64_t)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_INPUT_LENGTH,
                          "the input is too short for %u pages", count);
    }
    if (count > VCX_MAX_HOST_PAGES - pages->count) {
        return vcx_refuse(cmd, VCX_STATUS_LIMIT_EXCEEDED,
                          "the firmware takes %d pages at most",
                          VCX_MAX_HOST_PAGES);
    }
    for (uint32_t i = 0; i < count; i++) {
        dma_addr_t addr = ldq_be_p(list + i * sizeof(uint64_t));

        if (!QEMU_IS_ALIGNED(addr, VCX_PAGE_SIZE)) {
            return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                              "no page starts at 0x" DMA_ADDR_FMT, addr);
        }
        if (!vcx_dma_write(cmd->fn, addr, &addr, sizeof(addr), &err)) {
            return vcx_refuse_with(cmd, VCX_STATUS_BAD_PARAMETER, err);
        }
        pages->addresses[pages->count + i] = addr;
    }
    pages->count += count;
    return true;
}

static bool is_stamped(VcxFunction *fn, dma_addr_t addr)
{
    dma_addr_t stamp;

    return vcx_dma_read(fn, addr, &stamp, sizeof(stamp), NULL) &&
           stamp == addr;
}

static bool give_back(VcxCommand *cmd, uint32_t most)
{
    uint8_t *list = IFC_ADDR(manage_pages_out, cmd->out, pas);
    VcxHostPages *pages = &cmd->fw->pages;
    uint32_t needed = cmd->fw->state == VCX_FUNCTION_RUNNING ?
                      pages_wanted(cmd->fw) : 0;
    uint32_t count = MIN(most, pages->count - MIN(pages->count, needed));
    uint32_t spoilt = 0;

    if (count > (cmd->out + cmd->out_size - list) / sizeof(uint64_t)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_OUTPUT_LENGTH,
                          "the output has no room for %u pages", count);
    }
    for (uint32_t i = 0; i < count; i++) {
        dma_addr_t addr = pages->addresses[--pages->count];

        stq_be_p(list + i * sizeof(uint64_t), addr);
        spoilt += !is_stamped(cmd->fn, addr);
    }
    if (spoilt) {
        vcx_guest_error(cmd->fn, "%u of the firmware's pages were "
                        "overwritten or unmapped while it held them", spoilt);
    }
    IFC_SET(manage_pages_out, cmd->out, output_num_entries, count);
    return true;
}

bool vcx_cmd_manage_pages(VcxCommand *cmd)
{
    uint32_t count = IFC_GET(manage_pages_in, cmd->in, input_num_entries);

    if (!VCX_CHECK_FIELD(cmd, manage_pages_in, cmd->in, function_id, 0, 0)) {
        return false;
    }
    switch (cmd->op_mod) {
    case MLX5_MANAGE_PAGES_IN_OP_MOD_ALLOCATION_SUCCESS:
        return borrow(cmd, count);
    case MLX5_MANAGE_PAGES_IN_OP_MOD_HCA_RETURN_PAGES:
        return give_back(cmd, count);
    default:
        return vcx_check_range(cmd, "op_mod", cmd->op_mod,
                               MLX5_MANAGE_PAGES_IN_OP_MOD_ALLOCATION_FAIL,
                               MLX5_MANAGE_PAGES_IN_OP_MOD_HCA_RETURN_PAGES);
    }
}
