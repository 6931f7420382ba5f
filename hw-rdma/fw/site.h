/*
 * vcx: placing a queue's ring and doorbell record where a command says
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FW_SITE_H
#define VCX_FW_SITE_H

#include "hw/rdma/fw/command.h"

/*
 * A ring's place, as the command gives it: a list of pages or a UMEM.  The
 * kernel sets the UMEM bits in each command that a process has written.  Its
 * own commands for that process have the same uid, and lists.
 */
typedef struct VcxSite {
    /* The addresses from here to the end of the input. */
    const uint8_t *pas;
    unsigned log_page_size;
    unsigned page_offset;

    bool is_on_umem;
    uint32_t umem;
    uint64_t umem_offset;
    bool is_written;

    /* Bytes that come before the ring. */
    uint64_t skip;
} VcxSite;

/* All of these refuse the command when they fail.  cmd->object holds UMEMs. */
bool vcx_make_ring(VcxCommand *cmd, VcxRing *ring, const VcxSite *site,
                   unsigned log_size, unsigned log_stride);

/* If @is_on_umem, turns the offset *@record in @umem into a bus address. */
bool vcx_place_record(VcxCommand *cmd, dma_addr_t *record, bool is_on_umem,
                      uint32_t umem);

/* Does both for a "wq" layout, whose page list ends the input. */
bool vcx_make_wq(VcxCommand *cmd, VcxRing *ring, dma_addr_t *record,
                 const uint8_t *wq, unsigned min_log_stride,
                 unsigned max_log_stride);

/* For the answer to a query: a process is not told a bus address. */
#define VCX_HIDE_RECORD(cmd, layout, context) do {                      \
        if ((cmd)->user && !IFC_GET(layout, context, dbr_umem_valid)) { \
            IFC_SET(layout, context, dbr_addr, 0);                      \
        }                                                               \
    } while (0)

#endif
