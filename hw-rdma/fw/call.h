/*
 * vcx: a firmware command in flight, from its doorbell to its response
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FW_CALL_H
#define VCX_FW_CALL_H

#include "hw/rdma/fw/command.h"

#define VCX_MAILBOX_DATA sizeof_field(VcxMailbox, data)

/* A command as it was when the doorbell rang. */
struct VcxCall {
    VcxFirmware *fw;
    unsigned slot;
    dma_addr_t addr;
    VcxCmdDescriptor descriptor;
    uint8_t *in;
    size_t in_size;
    size_t out_size;
    size_t memory;              /* taken while it waits */
    GArray *out_blocks;
    bool by_event;
    int64_t start;

    VcxFate fate;
    /* It has finished, but a fault rule keeps its slot from the driver. */
    bool is_withheld;
    QEMUTimer timer;
    VcxWork work;
};

VcxCall *vcx_call_new(VcxFirmware *fw, unsigned slot);
/* Returns false if max-memory cannot hold its input, so it must run now. */
bool vcx_call_may_wait(VcxCall *call);

#endif
