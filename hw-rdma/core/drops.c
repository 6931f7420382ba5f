/*
 * vcx: counters of dropped frames, by cause
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/core/function.h"
#include "hw/rdma/trace.h"

static const struct {
    const char *reason;
    /* The emulation hit one of its limits, so list the drop as an error too. */
    bool is_overload;
} causes[VCX_DROP_CAUSE__MAX] = {
    [VCX_DROP_CAUSE_FAULT_RULE] = { "a fault rule dropped the frame" },
    [VCX_DROP_CAUSE_LINK_DOWN] = { "the link was down" },
    [VCX_DROP_CAUSE_BAD_LENGTH] = {
        "the frame was longer than the port's MTU, or had no whole header"
    },
    [VCX_DROP_CAUSE_NO_NETDEV] = { "the adapter has no netdev" },
    [VCX_DROP_CAUSE_NETDEV_STALLED] = {
        "the netdev had taken no frame for seconds; is the peer paused?", true
    },
    [VCX_DROP_CAUSE_NETDEV_DISCARDED] = {
        "the netdev failed, or QEMU emptied its queue on pausing the VM or "
        "taking the link down"
    },
    [VCX_DROP_CAUSE_QUEUE_FULL] = {
        "the port's queue of frames was full", true
    },
    [VCX_DROP_CAUSE_DELAY_FULL] = {
        "fault rules already held back as many frames as they can", true
    },
    [VCX_DROP_CAUSE_RESET] = { "the adapter was reset while the frame waited" },
    [VCX_DROP_CAUSE_NO_SOURCE] = {
        "RoCE was off, or the QP's GID was gone or of the wrong IP version"
    },
    [VCX_DROP_CAUSE_MALFORMED] = {
        "the RoCE packet was malformed, or its ICRC was wrong"
    },
    [VCX_DROP_CAUSE_OTHER_ADDRESS] = {
        "the RoCE packet was for an address or group that is not the port's"
    },
    [VCX_DROP_CAUSE_NO_QP] = {
        "the QP did not exist, was not ready, or expected another peer, "
        "service, P_Key or Q_Key"
    },
    [VCX_DROP_CAUSE_OUT_OF_SEQUENCE] = {
        "an earlier packet of the QP was lost or refused"
    },
    [VCX_DROP_CAUSE_DUPLICATE] = {
        "the packet was a duplicate, or the QP no longer waited for it"
    },
    [VCX_DROP_CAUSE_NOT_READY] = {
        "no receive was posted, or a page had to be fetched first"
    },
    [VCX_DROP_CAUSE_REFUSED] = {
        "an unreliable QP refused the packet; the list of errors says why"
    },
    [VCX_DROP_CAUSE_NO_QUEUE] = {
        "the flow tables did not steer the Ethernet frame to a ready queue"
    },
    [VCX_DROP_CAUSE_SHORT_BUFFER] = {
        "the Ethernet frame was longer than its receive buffer"
    },
    [VCX_DROP_CAUSE_FLOW_RULE] = {
        "an entry of a transmit, RDMA or e-switch flow table dropped the frame"
    },
    [VCX_DROP_CAUSE_BAD_REFORMAT] = {
        "a flow entry could not edit the frame: its action was gone, the frame "
        "had no such tunnel, or it would have been too long"
    },
    [VCX_DROP_CAUSE_STEERING_LIMIT] = {
        "the flow tables made too much work of one request", true
    },
    [VCX_DROP_CAUSE_ACL] = {
        "the VF's access control list forbade the frame; see vlan and "
        "spoofchk in 'ip link'"
    },
    [VCX_DROP_CAUSE_NO_VPORT] = {
        "the e-switch knew no function that wants the frame"
    },
    [VCX_DROP_CAUSE_NOT_ACTIVE] = {
        "the InfiniBand port was not active; is a subnet manager running?"
    },
    [VCX_DROP_CAUSE_NO_ROUTE] = {
        "the InfiniBand switch knew no active port for the packet's LID"
    },
};

void vcx_drop(VcxFunction *fn, VcxDirection direction, VcxDropCause cause)
{
    VcxDropCount *drops = &fn->drops[cause][direction];

    trace_vcx_packet_drop(causes[cause].reason);
    drops->count++;
    drops->time = vcx_now();
    if (causes[cause].is_overload) {
        vcx_errors_add(fn, 0, "a %s frame was dropped: %s",
                       direction == VCX_DIRECTION_TX ? "sent" : "received",
                       causes[cause].reason);
    }
}

VcxDropInfo *vcx_drop_describe(VcxFunction *const *functions, unsigned count,
                               VcxDirection direction, VcxDropCause cause)
{
    VcxDropInfo info = { .direction = direction, .cause = cause };

    for (unsigned i = 0; i < count; i++) {
        info.count += functions[i]->drops[cause][direction].count;
        info.time = MAX(info.time, functions[i]->drops[cause][direction].time);
    }
    if (!info.count) {
        return NULL;
    }
    info.reason = g_strdup(causes[cause].reason);
    return g_memdup2(&info, sizeof(info));
}

static const VMStateDescription vmstate_drops = {
    .name = "vcx/drops",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(count, VcxDropCount),
        VMSTATE_INT64(time, VcxDropCount),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_drops_save(VcxFunction *fn, VcxStream *s)
{
    vcx_save_number(s, VCX_DROP_CAUSE__MAX);
    for (VcxDropCause cause = 0; cause < VCX_DROP_CAUSE__MAX; cause++) {
        for (VcxDirection way = 0; way < VCX_DIRECTION__MAX; way++) {
            vcx_save_fields(s, &vmstate_drops, &fn->drops[cause][way]);
        }
    }
}

void vcx_drops_load(VcxFunction *fn, VcxStream *s)
{
    unsigned count = vcx_load_number(s, "the number of causes for drops", 0,
                                     VCX_DROP_CAUSE__MAX);

    for (VcxDropCause cause = 0; cause < count; cause++) {
        for (VcxDirection way = 0; way < VCX_DIRECTION__MAX; way++) {
            vcx_load_fields(s, &vmstate_drops, &fn->drops[cause][way]);
        }
    }
}
