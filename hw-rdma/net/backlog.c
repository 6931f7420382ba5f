/*
 * vcx: the frames that reach a port while the device is busy, or paused
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/net/backlog.h"
#include "hw/rdma/net/port.h"

static bool backlog_step(VcxWork *work)
{
    VcxBacklog *backlog = container_of(work, VcxBacklog, work);
    VcxPort *port = backlog->port;
    g_autoptr(GBytes) frame = g_queue_pop_head(&backlog->frames);

    if (frame) {
        size_t len = g_bytes_get_size(frame);

        backlog->bytes -= len + VCX_ALLOCATION_OVERHEAD;
        vcx_charge(port->adapter, VCX_LOOKUP_COST);
        vcx_switch_receive(&port->sw, g_bytes_get_data(frame, NULL), len);
    }
    return frame;
}

static bool keep(VcxBacklog *backlog, const uint8_t *frame, size_t len)
{
    if (backlog->bytes >= VCX_MAX_QUEUED_BYTES) {
        return false;
    }
    backlog->bytes += len + VCX_ALLOCATION_OVERHEAD;
    g_queue_push_tail(&backlog->frames, g_bytes_new(frame, len));
    return true;
}

void vcx_backlog_add(VcxBacklog *backlog, const uint8_t *frame, size_t len)
{
    if (keep(backlog, frame, len)) {
        vcx_schedule(&backlog->work);
    } else {
        vcx_port_drop(backlog->port, VCX_DIRECTION_RX,
                      VCX_DROP_CAUSE_QUEUE_FULL, len);
    }
}

/*
 * Never asks the link to wait: the guest posts buffers without any MMIO,
 * so there would be no moment at which to wake it.
 */
void vcx_backlog_pass(VcxBacklog *backlog, const uint8_t *frame, size_t len)
{
    VcxAdapter *adapter = backlog->port->adapter;

    /* A backend such as libslirp answers from within our own send. */
    if (adapter->scheduler.busy) {
        vcx_backlog_add(backlog, frame, len);
        return;
    }

    vcx_enter(adapter);
    while (vcx_slice_has_room(adapter) && backlog_step(&backlog->work)) {
        /* Its share of the scheduler alone may not keep up with the wire. */
    }
    if (vcx_slice_has_room(adapter)) {
        vcx_switch_receive(&backlog->port->sw, frame, len);
    } else {
        vcx_backlog_add(backlog, frame, len);
    }
    vcx_leave_lazily(adapter);
}

void vcx_backlog_init(VcxBacklog *backlog, VcxPort *port)
{
    *backlog = (VcxBacklog) { .port = port };
    vcx_work_init(&backlog->work, port->adapter, backlog_step);
}

void vcx_backlog_reset(VcxBacklog *backlog)
{
    VcxFunction *pf = backlog->port->adapter->functions[0];

    vcx_work_cancel(&backlog->work);
    while (!g_queue_is_empty(&backlog->frames)) {
        g_bytes_unref(g_queue_pop_head(&backlog->frames));
        vcx_drop(pf, VCX_DIRECTION_RX, VCX_DROP_CAUSE_RESET);
    }
    backlog->bytes = 0;
}

void vcx_backlog_save(VcxBacklog *backlog, VcxStream *s)
{
    vcx_work_save(&backlog->work, s);
    vcx_save_number(s, backlog->frames.length);
    for (GList *each = backlog->frames.head; each; each = each->next) {
        vcx_frame_save(g_bytes_get_data(each->data, NULL),
                       g_bytes_get_size(each->data), s);
    }
}

void vcx_backlog_load(VcxBacklog *backlog, VcxStream *s)
{
    QEMU_UNINITIALIZED uint8_t bytes[VCX_MAX_PORT_MTU];
    uint32_t count;

    vcx_work_load(&backlog->work, s);
    count = vcx_load_number(s, "the length of the backlog", 0, UINT32_MAX);
    while (count-- && vcx_load_ok(s)) {
        size_t len = vcx_frame_load(bytes, s);

        if (vcx_load_ok(s)) {
            vcx_require(s, keep(backlog, bytes, len),
                        "the port's backlog is too long");
        }
    }
}
