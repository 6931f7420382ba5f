/*
 * A libqos driver for vcx: a connection on an adapter with check=on
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_CHECKED_H
#define VCX_DRIVER_CHECKED_H

#include "qemu/timer.h"
#include "loop.h"

/* The bounds of the checker's waits. */
#define SHORTEST_WAIT_NS    (100 * SCALE_US)
#define LONG_WAIT_NS        (25 * SCALE_MS)
#define LONGEST_WAIT_NS     (50 * SCALE_MS)

#define CHECKED_SIZE        (5 * QP_MTU)
#define CHECKED_PEER_QPN    0x777

/* In a WQE's control segment. */
enum { NO_FENCE, SMALL_FENCE, READ_FENCE };

typedef Loop Checked;

void checked_set_up(Checked *c, Adapter *a, QpOptions options);

/* Makes new QPs and regions. */
void checked_renew(Checked *c, QpOptions options);

/* Lets as much time pass as a request and its answer can be kept waiting. */
void settle(Checked *c);

/* Settles, and takes that many successful completions of the near QP. */
void expect_sent(Checked *c, unsigned count);

/* A WRITE or READ of all of @local, to or from the start of @remote. */
Wqe rdma_wqe(uint8_t opcode, const Region *local, const Region *remote);
Wqe fenced(Wqe wqe, unsigned fence);

/* Has the near QP write all of the local region to the remote one. */
void post_write(Checked *c);

/* A UMR that frees @key, or makes it valid with @rights. */
Wqe umr_switching(uint32_t key, bool free, unsigned rights);

uint8_t region_byte(const Region *region, size_t at);
void flip_byte(const Region *region, size_t at);
void destroy_key(Adapter *a, uint32_t key);
void qp_to_error(Qp *qp);

#endif
