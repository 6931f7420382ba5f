/*
 * vcx: a command between its doorbell and its answer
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
    /* It is done with, and a rule keeps its slot from being handed back. */
    bool is_withheld;
    QEMUTimer timer;
    VcxWork work;
};

VcxCall *vcx_call_new(VcxFirmware *fw, unsigned slot);
/* A long input that we cannot afford to keep is to be dealt with at once. */
bool vcx_call_may_wait(VcxCall *call);

#endif
