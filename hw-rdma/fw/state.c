/*
 * vcx: saving the firmware's state and its commands in flight
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/call.h"

static const VMStateDescription vmstate_firmware = {
    .name = "vcx/firmware",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(queue, VcxFirmware),
        VMSTATE_BOOL(has_queue, VcxFirmware),
        VMSTATE_UINT32(waiting_slots, VcxFirmware),
        VMSTATE_BOOL(halted, VcxFirmware),
        VMSTATE_UINT32(state, VcxFirmware),
        VMSTATE_UINT32(pages.for_objects, VcxFirmware),
        VMSTATE_UINT16(issi, VcxFirmware),
        VMSTATE_UINT8(log_max_qp, VcxFirmware),
        VMSTATE_BUFFER(node_description, VcxFirmware),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_management = {
    .name = "vcx/management",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(is_permitted, VcxFirmware),
        VMSTATE_BOOL(next_boot.has_sriov, VcxFirmware),
        VMSTATE_UINT16(next_boot.vfs, VcxFirmware),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_call = {
    .name = "vcx/call",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(addr, VcxCall),
        VMSTATE_BUFFER_UNSAFE(descriptor, VcxCall, 0, sizeof(VcxCmdDescriptor)),
        VMSTATE_BOOL(by_event, VcxCall),
        VMSTATE_INT64(start, VcxCall),
        VMSTATE_STRUCT(fate, VcxCall, 0, vmstate_vcx_fate, VcxFate),
        VMSTATE_BOOL(is_withheld, VcxCall),
        VMSTATE_TIMER(timer, VcxCall),
        VMSTATE_END_OF_LIST()
    },
};

/* By opcode, since the table's order may change.  Unknown ones come last. */
static void save_tallies(VcxFirmware *fw, VcxStream *s)
{
    for (size_t i = 0; i < vcx_opcode_count(); i++) {
        if (fw->tallies[i].count) {
            vcx_save_number(s, vcx_opcode_at(i));
            vcx_save_fields(s, &vmstate_vcx_tally, &fw->tallies[i]);
        }
    }
    vcx_save_number(s, 0);
    vcx_save_fields(s, &vmstate_vcx_tally, &fw->tallies[vcx_opcode_count()]);
}

static void load_tallies(VcxFirmware *fw, VcxStream *s)
{
    uint16_t opcode;

    do {
        opcode = vcx_load_number(s, "an opcode", 0, UINT16_MAX);
        vcx_load_fields(s, &vmstate_vcx_tally,
                        &fw->tallies[vcx_opcode_index(opcode)]);
    } while (opcode);
}

static void save_call(VcxCall *call, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_call, call);
    vcx_work_save(&call->work, s);
    if (!call->is_withheld) {
        vcx_save_bytes(s, call->in, call->in_size);
        vcx_save_u64s(s, &g_array_index(call->out_blocks, dma_addr_t, 0),
                      call->out_blocks->len);
    }
}

static void load_messages(VcxCall *call, VcxStream *s)
{
    size_t chained;

    call->in_size = be32_to_cpu(call->descriptor.in_length);
    call->out_size = be32_to_cpu(call->descriptor.out_length);
    if (!vcx_require_range(s, "the size of a command", call->in_size,
                           VCX_CMD_HEADER_SIZE, VCX_MAX_COMMAND_INPUT) ||
        !vcx_require_range(s, "the size of an answer", call->out_size,
                           VCX_CMD_HEADER_SIZE, VCX_MAX_COMMAND_OUTPUT) ||
        !vcx_require(s, vcx_call_may_wait(call),
                     "the device's memory has no room for a command")) {
        return;
    }
    call->in = g_malloc0(MAX(call->in_size, VCX_CMD_INLINE_SIZE));
    memcpy(call->in, call->descriptor.in, VCX_CMD_INLINE_SIZE);
    vcx_load_bytes(s, call->in, call->in_size);

    chained = call->out_size - MIN(call->out_size, VCX_CMD_INLINE_SIZE);
    g_array_set_size(call->out_blocks, DIV_ROUND_UP(chained, VCX_MAILBOX_DATA));
    vcx_load_u64s(s, &g_array_index(call->out_blocks, dma_addr_t, 0),
                  call->out_blocks->len);
}

static void load_call(VcxCall *call, VcxStream *s)
{
    vcx_load_fields(s, &vmstate_call, call);
    vcx_work_load(&call->work, s);
    if (!call->is_withheld) {
        load_messages(call, s);
    }
}

void vcx_fw_save(VcxFirmware *fw, VcxStream *s)
{
    vcx_fw_save_capacity(fw, s);
    vcx_save_fields(s, &vmstate_firmware, fw);
    vcx_save_fields(s, &vmstate_management, fw);
    vcx_save_number(s, fw->pages.count);
    vcx_save_u64s(s, fw->pages.addresses, fw->pages.count);
    save_tallies(fw, s);
    vcx_work_save(&fw->waiting_work, s);
    for (unsigned slot = 0; slot < VCX_CMD_SLOTS; slot++) {
        vcx_save_number(s, fw->calls[slot] != NULL);
        if (fw->calls[slot]) {
            save_call(fw->calls[slot], s);
        }
    }
    vcx_fw_save_objects(fw, s);
}

static void check_quota(VcxFirmware *fw, VcxKind kind, uint32_t quota,
                        VcxStream *s)
{
    vcx_require(s, fw->fn->objects.count[kind] <= quota,
                "it has more objects of the kind %s than the %u allowed",
                vcx_kind_name(kind), quota);
}

void vcx_fw_load(VcxFirmware *fw, VcxStream *s)
{
    const VcxQuotas *quotas = &fw->fn->settings->quotas;

    vcx_fw_load_capacity(fw, s);
    vcx_load_fields(s, &vmstate_firmware, fw);
    if (s->version >= 3) {
        vcx_load_fields(s, &vmstate_management, fw);
    }
    vcx_require(s, fw->is_permitted || vcx_is_vf(fw->fn), "the PF is disabled");
    vcx_require_range(s, "the function's state", fw->state, 0,
                      fw->is_permitted ? VCX_FUNCTION_RUNNING
                                       : VCX_FUNCTION_DISABLED);
    vcx_require_range(s, "log_max_qp", fw->log_max_qp, 0, fw->capacity.log_qps);
    vcx_require_range(s, "the number of pages for objects",
                      fw->pages.for_objects, 0, VCX_MAX_HOST_PAGES);
    fw->pages.count = vcx_load_number(s, "the number of the firmware's pages",
                                      0, VCX_MAX_HOST_PAGES);
    vcx_load_u64s(s, fw->pages.addresses, fw->pages.count);
    load_tallies(fw, s);
    vcx_work_load(&fw->waiting_work, s);
    for (unsigned slot = 0; slot < VCX_CMD_SLOTS; slot++) {
        if (vcx_load_flag(s)) {
            load_call(vcx_call_new(fw, slot), s);
        }
    }

    vcx_fw_load_objects(fw, s);
    check_quota(fw, VCX_KIND_MKEY, quotas->mkeys, s);
    check_quota(fw, VCX_KIND_CQ, quotas->cqs, s);
    check_quota(fw, VCX_KIND_QP, quotas->qps, s);
}
