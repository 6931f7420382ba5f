/*
 * A libqos driver for vcx: shared receive queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_SRQ_H
#define VCX_DRIVER_SRQ_H

#include "verbs.h"

#define LOG_SRQ_SIZE    7
#define SRQ_STRIDE      64

WorkQueue rmp_new(Adapter *a, unsigned page_shift, unsigned page_offset);
uint32_t alloc_xrcd(Adapter *a);
WorkQueue xrc_srq_new(Adapter *a, uint32_t xrcd, const Ring *cq);

/* Makes a WQE with one buffer, which WQE number @next is to follow. */
Wqe srq_wqe(unsigned next, uint32_t key, uint64_t addr, uint32_t len);
void srq_post(WorkQueue *srq, unsigned index, const Wqe *wqe);

#endif
