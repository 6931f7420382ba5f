/*
 * vcx: the registers of PCI BAR 0
 *
 * The BAR starts with the initialization segment, through which the driver
 * reaches the command queue.  Most other pages are user access regions (UARs),
 * which hold the doorbells.  memory-window.c has the last ones.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/pci/vcx.h"
#include "hw/rdma/trace.h"

#define WORD_SIZE 4

/* Linux's default.  It reads the command time-out only if this is set too. */
#define QUEUE_INIT_TIMEOUT_MS 2000

static uint32_t read_queue_low(VcxDevice *s)
{
    uint32_t value = s->fw.queue & R_VCX_CMDQ_LOW_PAGE_MASK;

    value = FIELD_DP32(value, VCX_CMDQ_LOW, LOG_SIZE, VCX_LOG_CMD_SLOTS);
    value = FIELD_DP32(value, VCX_CMDQ_LOW, LOG_STRIDE,
                       ctz32(sizeof(VcxCmdDescriptor)));
    return FIELD_DP32(value, VCX_CMDQ_LOW, INTERFACE,
                      s->fw.halted ? VCX_INTERFACE_DISABLED
                                   : VCX_INTERFACE_FULL);
}

/* Moves on every read, so that a paused VM does not look like a hang. */
static uint32_t read_health_counter(VcxDevice *s)
{
    /* The driver takes 0 and all ones for a dead device. */
    s->regs.health_count %= R_VCX_HEALTH_COUNTER_COUNT_MASK - 1;
    return ++s->regs.health_count;
}

static uint64_t read_real_time(VcxDevice *s)
{
    return VCX_HAS(&s->fn, REAL_TIME) ?
           vcx_real_time_stamp(&s->fn.adapter->real_time) : 0;
}

static uint32_t read_word(VcxDevice *s, hwaddr addr)
{
    const VcxVersion *fw = &s->fn.settings->profile->firmware;

    switch (addr) {
    case A_VCX_FW_REV:
        return FIELD_DP32(fw->major, VCX_FW_REV, MINOR, fw->minor);
    case A_VCX_CMDIF_REV:
        return FIELD_DP32(fw->subminor, VCX_CMDIF_REV, REV, VCX_CMDIF_REVISION);
    case A_VCX_CMDQ_HIGH:
        return s->regs.queue_high;
    case A_VCX_CMDQ_LOW:
        return read_queue_low(s);
    case A_VCX_INITIALIZING:
        return R_VCX_INITIALIZING_SW_RESET_MASK;
    case A_VCX_HEALTH_FW_VER:
        return vcx_version_word(fw);
    case A_VCX_CMD_TIMEOUT:
        return s->fn.settings->command_timeout_ms;
    case A_VCX_CMDQ_INIT_TIMEOUT:
        return s->fn.settings->command_timeout_ms ? QUEUE_INIT_TIMEOUT_MS : 0;
    case A_VCX_TIMER_HIGH:
        return vcx_ticks(s->fn.settings) >> 32;
    case A_VCX_TIMER_LOW:
        return vcx_ticks(s->fn.settings);
    case A_VCX_REAL_TIME_HIGH:
        return read_real_time(s) >> 32;
    case A_VCX_REAL_TIME_LOW:
        return read_real_time(s);
    case A_VCX_HEALTH_COUNTER:
        return read_health_counter(s);
    }
    if (addr >= VCX_INIT_SEGMENT_SIZE) {
        vcx_guest_error(&s->fn, "there is nothing to read at 0x%" HWADDR_PRIx,
                        addr);
    }
    return 0;
}

static uint64_t bar_read(void *opaque, hwaddr addr, unsigned size)
{
    hwaddr word = QEMU_ALIGN_DOWN(addr, WORD_SIZE);
    uint64_t value;

    if (!vcx_device_is_live(opaque)) {
        return 0;
    }
    value = (uint64_t)read_word(opaque, word) << 32;
    if (size > WORD_SIZE) {
        return value | read_word(opaque, word + WORD_SIZE);
    }
    return extract64(value, 64 - 8 * (addr - word + size), 8 * size);
}

static void write_queue_low(VcxDevice *s, uint32_t value)
{
    unsigned interface = FIELD_EX32(value, VCX_CMDQ_LOW, INTERFACE);

    switch (interface) {
    case VCX_INTERFACE_FULL:
        vcx_fw_set_queue(&s->fw, (uint64_t)s->regs.queue_high << 32 |
                                 (value & R_VCX_CMDQ_LOW_PAGE_MASK));
        break;
    case VCX_INTERFACE_DISABLED:
    case VCX_INTERFACE_SW_RESET:
        vcx_fw_halt(&s->fw);
        break;
    default:
        vcx_guest_error(&s->fn, "there is no interface state %u", interface);
        break;
    }
}

static bool write_init_segment(VcxDevice *s, hwaddr addr, uint32_t value)
{
    switch (addr) {
    case A_VCX_CMDQ_HIGH:
        s->regs.queue_high = value;
        return true;
    case A_VCX_CMDQ_LOW:
        write_queue_low(s, value);
        return true;
    case A_VCX_CMD_DOORBELL:
        vcx_fw_doorbell(&s->fw, value);
        return true;
    }
    return false;
}

/*
 * Only the UAR page that was written keeps processes from each other's queues.
 */
static void ring_send_queue(VcxDevice *s, uint32_t uar, uint32_t number)
{
    VcxQp *qp = vcx_find(&s->fn, VCX_KIND_QP, number);
    VcxEthSq *sq = qp ? NULL : vcx_find(&s->fn, VCX_KIND_SQ, number);

    if (qp && qp->has_sq && qp->sq.uar == uar && !qp->sq.ignores_record) {
        if (vcx_fw_survives(&s->fw, VCX_OCCASION_QP_DOORBELL)) {
            vcx_qp_doorbell(qp);
        }
    } else if (sq && sq->wq.uar == uar) {
        vcx_eth_sq_doorbell(sq);
    } else {
        vcx_guest_error(&s->fn, "doorbell: UAR 0x%x has no send queue 0x%x",
                        uar, number);
    }
}

/* The doorbell has the last WQE's counter and size, in place of a record. */
static void ring_without_record(VcxDevice *s, uint32_t uar, uint32_t first,
                                uint32_t second)
{
    uint32_t number = FIELD_EX32(second, VCX_QPN_SIZE, QPN);
    size_t size = FIELD_EX32(second, VCX_QPN_SIZE, OCTOWORDS) * VCX_OCTOWORD;
    VcxQp *qp = vcx_find(&s->fn, VCX_KIND_QP, number);

    if (!qp || !qp->has_sq || qp->sq.uar != uar || !qp->sq.ignores_record) {
        vcx_guest_error(&s->fn, "doorbell: UAR 0x%x has no QP 0x%x that does "
                        "without a doorbell record", uar, number);
    } else if (vcx_fw_survives(&s->fw, VCX_OCCASION_QP_DOORBELL)) {
        vcx_qp_doorbell_at(qp, FIELD_EX32(first, VCX_UAR_LAST_WQE, COUNTER) +
                               DIV_ROUND_UP(size, VCX_WQE_BLOCK));
    }
}

/*
 * With BlueFlame the driver writes a whole WQE here, word by word.  That
 * begins like a plain doorbell, so we take the WQE from memory.  From the copy
 * we use only the request for a completion, by which mlx5_core tests write
 * combining.
 */
static void write_send_register(VcxDevice *s, uint32_t uar, hwaddr offset,
                                uint32_t value)
{
    hwaddr within = offset % VCX_UAR_SEND_STRIDE;
    hwaddr start = uar * VCX_PAGE_SIZE + offset - within;

    if (within == offsetof(VcxControlSeg, qpn_size)) {
        s->regs.rung_at = start;
        s->regs.rung_queue = FIELD_EX32(value, VCX_QPN_SIZE, QPN);
        ring_send_queue(s, uar, s->regs.rung_queue);
    } else if (within + WORD_SIZE - 1 == offsetof(VcxControlSeg, flags) &&
               FIELD_EX32(value, VCX_CONTROL, SIGNALED) &&
               VCX_HAS(&s->fn, BLUEFLAME) && start == s->regs.rung_at) {
        VcxEthSq *sq = vcx_find(&s->fn, VCX_KIND_SQ, s->regs.rung_queue);

        if (sq && sq->wq.uar == uar) {
            vcx_eth_sq_signal_last(sq);
        }
    }
}

static bool write_uar(VcxDevice *s, uint32_t uar, hwaddr offset, uint32_t value)
{
    if (offset >= A_VCX_UAR_SEND) {
        write_send_register(s, uar, offset, value);
        return true;
    }

    switch (offset) {
    case A_VCX_UAR_CQ_ARM:
    case A_VCX_UAR_LAST_WQE:
        s->regs.first_words[uar] = value;
        return true;
    case A_VCX_UAR_LAST_WQE_QPN:
        ring_without_record(s, uar, s->regs.first_words[uar], value);
        return true;
    case A_VCX_UAR_CQ_NUMBER:
        vcx_cq_arm(&s->fn, uar, FIELD_EX32(value, VCX_UAR_CQ_NUMBER, CQN),
                   s->regs.first_words[uar]);
        return true;
    case A_VCX_UAR_EQ_ARM:
    case A_VCX_UAR_EQ_UPDATE:
        vcx_eq_doorbell(&s->fn, uar, value, offset == A_VCX_UAR_EQ_ARM);
        return true;
    }
    return false;
}

static bool write_word(VcxDevice *s, hwaddr addr, uint32_t value)
{
    if (addr < VCX_INIT_SEGMENT_SIZE) {
        return write_init_segment(s, addr, value);
    }
    /*
     * A driver keeps ringing doorbells until it notices that the function
     * died.
     */
    return s->fw.state != VCX_FUNCTION_RUNNING ||
           write_uar(s, addr / VCX_PAGE_SIZE, addr % VCX_PAGE_SIZE, value);
}

static void bar_write(void *opaque, hwaddr addr, uint64_t value, unsigned size)
{
    VcxDevice *s = opaque;
    VcxAdapter *adapter = s->fn.adapter;
    bool known = size >= WORD_SIZE;

    if (!vcx_device_is_live(s) || vcx_device_is_busy(s)) {
        return;
    }
    trace_vcx_bar_write(addr, value, size);
    vcx_enter(adapter);
    for (unsigned at = 0; known && at < size; at += WORD_SIZE) {
        known = write_word(s, addr + at, value >> 8 * (size - WORD_SIZE - at));
    }
    if (!known) {
        vcx_guest_error(&s->fn,
                        "no register accepts a write of %u bytes at 0x%"
                        HWADDR_PRIx, size, addr);
    }
    vcx_leave(adapter);
}

const MemoryRegionOps vcx_bar_ops = {
    .read = bar_read,
    .write = bar_write,
    .endianness = DEVICE_BIG_ENDIAN,
    .valid = { .min_access_size = 1, .max_access_size = 8 },
    .impl = { .min_access_size = 1, .max_access_size = 8 },
};
