/*
 * vcx: the firmware command queue
 *
 * The driver posts a descriptor in one of its slots.  Input and output that do
 * not fit the descriptor continue in chains of blocks called mailboxes.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/core/dma.h"
#include "hw/rdma/fw/call.h"

#define ALWAYS_KEPT_INPUT (16 * KiB)
#define EVENT_COMMAND MLX5_EVENT_TYPE_CODING_COMMAND_INTERFACE_COMPLETION


/*
 * Follows the chain that carries the bytes of a message after the inline
 * ones.  Copies them to @data, or lists the blocks in @blocks.
 */
static VcxDelivery walk_chain(VcxCall *call, dma_addr_t addr, size_t size,
                              uint8_t *data, GArray *blocks, Error **errp)
{
    VcxDelivery bad_pointer = data ? VCX_DELIVERY_BAD_IN_POINTER
                                   : VCX_DELIVERY_BAD_OUT_POINTER;
    size_t at = VCX_CMD_INLINE_SIZE;

    for (uint32_t number = 0; at < size; number++, at += VCX_MAILBOX_DATA) {
        VcxMailbox mailbox;

        if (!addr || !QEMU_IS_ALIGNED(addr, VCX_MAILBOX_ALIGN)) {
            error_setg(errp, "mailbox %u cannot be at 0x%" PRIx64, number,
                       addr);
            return bad_pointer;
        }
        if (!vcx_dma_read(call->fw->fn, addr, &mailbox, sizeof(mailbox),
                          errp)) {
            return bad_pointer;
        }
        if (be32_to_cpu(mailbox.block_number) != number) {
            error_setg(errp, "mailbox %u has the block number %u", number,
                       be32_to_cpu(mailbox.block_number));
            return VCX_DELIVERY_BAD_BLOCK_NUMBER;
        }
        if (mailbox.token != call->descriptor.token) {
            error_setg(errp, "mailbox %u has another command's token", number);
            return VCX_DELIVERY_BAD_TOKEN;
        }

        if (data) {
            memcpy(data + at, mailbox.data, MIN(size - at, VCX_MAILBOX_DATA));
        } else {
            g_array_append_val(blocks, addr);
        }
        addr = be64_to_cpu(mailbox.next);
    }
    return VCX_DELIVERY_OK;
}

/* Checks the output chain too, so that no command runs and goes unanswered. */
static VcxDelivery fetch(VcxCall *call, Error **errp)
{
    const VcxCmdDescriptor *descriptor = &call->descriptor;

    call->in_size = be32_to_cpu(descriptor->in_length);
    call->out_size = be32_to_cpu(descriptor->out_length);
    if (descriptor->type != VCX_CMD_TYPE_PCIE) {
        error_setg(errp, "the descriptor has type %u", descriptor->type);
        return VCX_DELIVERY_BAD_TYPE;
    }
    if (call->in_size < VCX_CMD_HEADER_SIZE ||
        call->in_size > VCX_MAX_COMMAND_INPUT) {
        error_setg(errp, "an input cannot have %zu bytes", call->in_size);
        return VCX_DELIVERY_BAD_IN_LENGTH;
    }
    if (call->out_size < VCX_CMD_HEADER_SIZE ||
        call->out_size > VCX_MAX_COMMAND_OUTPUT) {
        error_setg(errp, "an output cannot have %zu bytes", call->out_size);
        return VCX_DELIVERY_BAD_OUT_LENGTH;
    }

    call->in = g_malloc(MAX(call->in_size, VCX_CMD_INLINE_SIZE));
    memcpy(call->in, descriptor->in, VCX_CMD_INLINE_SIZE);
    return walk_chain(call, be64_to_cpu(descriptor->in_mailbox), call->in_size,
                      call->in, NULL, errp) ?:
           walk_chain(call, be64_to_cpu(descriptor->out_mailbox),
                      call->out_size, NULL, call->out_blocks, errp);
}

static VcxDelivery execute(VcxCall *call, Error **errp)
{
    g_autofree uint8_t *out = vcx_fw_execute(call->fw, call->in, call->in_size,
                                             call->out_size, &call->fate);

    memcpy(call->descriptor.out, out, MIN(call->out_size, VCX_CMD_INLINE_SIZE));
    if (call->fate.dropped) {
        return VCX_DELIVERY_OK;
    }
    for (size_t i = 0; i < call->out_blocks->len; i++) {
        size_t at = VCX_CMD_INLINE_SIZE + i * VCX_MAILBOX_DATA;

        if (!vcx_dma_write(call->fw->fn,
                           g_array_index(call->out_blocks, dma_addr_t, i),
                           out + at,
                           MIN(call->out_size - at, VCX_MAILBOX_DATA), errp)) {
            return VCX_DELIVERY_BAD_OUT_POINTER;
        }
    }
    return VCX_DELIVERY_OK;
}

static void complain(VcxCall *call, Error *err)
{
    vcx_guest_error(call->fw->fn, "command slot %u: %s", call->slot,
                    error_get_pretty(err));
    error_free(err);
}

static bool hand_back(VcxCall *call, VcxDelivery delivery)
{
    size_t start = offsetof(VcxCmdDescriptor, out);
    Error *err = NULL;

    call->descriptor.status_own = FIELD_DP8(0, VCX_CMD_STATUS_OWN, DELIVERY,
                                            delivery);
    if (!vcx_dma_publish(call->fw->fn, call->addr + start,
                         (uint8_t *)&call->descriptor + start,
                         sizeof(call->descriptor) - start, &err)) {
        complain(call, err);
        return false;
    }
    return true;
}

static void drop_memory(VcxCall *call)
{
    vcx_memory_give(call->fw->fn->adapter, call->memory);
    call->memory = 0;
}

static void call_free(VcxCall *call)
{
    drop_memory(call);
    call->fw->calls[call->slot] = NULL;
    timer_del(&call->timer);
    vcx_work_cancel(&call->work);
    g_array_unref(call->out_blocks);
    g_free(call->in);
    g_free(call);
}

void vcx_fw_cancel_calls(VcxFirmware *fw)
{
    fw->waiting_slots = 0;
    vcx_work_cancel(&fw->waiting_work);
    for (unsigned slot = 0; slot < VCX_CMD_SLOTS; slot++) {
        if (fw->calls[slot]) {
            call_free(fw->calls[slot]);
        }
    }
}

static void finish(VcxCall *call, VcxDelivery delivery, Error *err)
{
    if (delivery) {
        complain(call, err);
    }
    if (hand_back(call, delivery) && call->by_event) {
        vcx_event_post(call->fw->fn, (VcxEqe) {
            .type = EVENT_COMMAND,
            .command_slots = cpu_to_be32(BIT(call->slot)),
        });
    }
    call_free(call);
}

/* Linux can neither unload nor recover until it has its slots back. */
void vcx_fw_rules_removed(VcxFirmware *fw)
{
    for (unsigned slot = 0; slot < VCX_CMD_SLOTS; slot++) {
        VcxCall *call = fw->calls[slot];

        if (call && call->is_withheld &&
            !vcx_faults_find(&fw->fn->adapter->faults, call->fate.rule, NULL)) {
            vcx_schedule(&call->work);
        }
    }
}

static size_t index_of(const VcxCall *call)
{
    return vcx_opcode_index(IFC_GET(header_in, call->in, opcode));
}

static bool call_step(VcxWork *work)
{
    VcxCall *call = container_of(work, VcxCall, work);
    Error *err = NULL;
    VcxDelivery delivery;

    if (call->is_withheld) {
        finish(call, VCX_DELIVERY_OK, NULL);
        return false;
    }
    drop_memory(call);
    delivery = execute(call, &err);
    vcx_charge(call->fw->fn->adapter, VCX_COMMAND_COST);
    call->fw->tallies[index_of(call)].nanoseconds += vcx_now() - call->start;
    g_clear_pointer(&call->in, g_free);
    if (call->fate.dropped) {
        call->is_withheld = true;
        vcx_fw_rules_removed(call->fw);
    } else {
        finish(call, delivery, err);
    }
    return false;
}

static void delay_passed(void *opaque)
{
    VcxCall *call = opaque;

    vcx_schedule(&call->work);
}

VcxCall *vcx_call_new(VcxFirmware *fw, unsigned slot)
{
    VcxCall *call = g_new(VcxCall, 1);

    *call = (VcxCall) {
        .fw = fw,
        .slot = slot,
        .addr = fw->queue + slot * sizeof(VcxCmdDescriptor),
        .out_blocks = g_array_new(false, false, sizeof(dma_addr_t)),
        /*
         * The driver polls for the commands that create and destroy its
         * command EQ, and crashes on an event that it is not waiting for.
         */
        .by_event = vcx_event_is_wanted(fw->fn, EVENT_COMMAND),
        .start = vcx_now(),
    };
    vcx_work_init(&call->work, fw->fn->adapter, call_step);
    timer_init_ns(&call->timer, QEMU_CLOCK_VIRTUAL, delay_passed, call);
    fw->calls[slot] = call;
    return call;
}

bool vcx_call_may_wait(VcxCall *call)
{
    if (call->in_size <= ALWAYS_KEPT_INPUT) {
        return true;
    }
    if (vcx_memory_take(call->fw->fn->adapter, call->in_size, NULL)) {
        call->memory = call->in_size;
    }
    return call->memory;
}

static void serve_slot(VcxFirmware *fw, unsigned slot)
{
    VcxDelivery delivery;
    Error *err = NULL;
    VcxCall *call;
    int64_t delay;

    if (fw->calls[slot]) {
        vcx_guest_error(fw->fn, "command slot %u: it is still busy", slot);
        return;
    }
    call = vcx_call_new(fw, slot);
    if (vcx_dma_read(fw->fn, call->addr, &call->descriptor,
                     sizeof(call->descriptor), &err) &&
        !FIELD_EX8(call->descriptor.status_own, VCX_CMD_STATUS_OWN,
                   DEVICE_OWNS)) {
        error_setg(&err, "the descriptor was not handed to the device");
    }
    if (err) {
        complain(call, err);
        call_free(call);
        return;
    }

    delivery = fetch(call, &err);
    if (delivery) {
        finish(call, delivery, err);
        return;
    }
    call->fate = vcx_fw_fate(fw, call->in, call->in_size);
    delay = call->fate.delay + fw->fn->settings->command_costs[index_of(call)];
    if (delay && vcx_call_may_wait(call)) {
        timer_mod(&call->timer, vcx_now() + delay);
    } else {
        call_step(&call->work);
    }
}

static bool serve_next_slot(VcxWork *work)
{
    VcxFirmware *fw = container_of(work, VcxFirmware, waiting_work);
    uint32_t slots = fw->waiting_slots;

    if (slots) {
        fw->waiting_slots &= slots - 1;
        serve_slot(fw, ctz32(slots));
    }
    return fw->waiting_slots;
}

void vcx_fw_init_queue(VcxFirmware *fw)
{
    vcx_work_init(&fw->waiting_work, fw->fn->adapter, serve_next_slot);
}

void vcx_fw_doorbell(VcxFirmware *fw, uint32_t slots)
{
    if (!vcx_fw_survives(fw, VCX_OCCASION_COMMAND_DOORBELL)) {
        return;
    }
    if (!fw->has_queue) {
        vcx_guest_error(fw->fn, "doorbell: there is no command queue");
        return;
    }
    fw->waiting_slots |= slots;
    /* A lone command need not queue behind the traffic. */
    if (!vcx_slice_has_room(fw->fn->adapter) ||
        serve_next_slot(&fw->waiting_work)) {
        vcx_schedule(&fw->waiting_work);
    }
}

void vcx_fw_set_queue(VcxFirmware *fw, dma_addr_t queue)
{
    /* A crash kernel starts over without tearing anything down. */
    vcx_fw_reset(fw);
    fw->queue = queue;
    fw->has_queue = true;
}
