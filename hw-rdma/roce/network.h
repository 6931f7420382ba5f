/*
 * vcx: delivering packets from one QP to another, by loopback or wire
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_NETWORK_H
#define VCX_ROCE_NETWORK_H

#include "hw/rdma/roce/qp.h"

/* If the packet has to wait, schedules @work for later and returns false. */
bool vcx_roce_may_send(VcxQp *qp, const VcxPacket *packet, VcxWork *work);

/* Whether it leads to the same function. */
bool vcx_path_is_loopback(VcxRoce *roce, const VcxPath *path);

/* Returns the QP that @qp is connected to, if that is one of ours. */
VcxQp *vcx_roce_local_peer(VcxQp *qp);

/* Fills in the packet's source and service, and delivers or transmits it. */
void vcx_roce_send(VcxQp *qp, VcxPacket *packet);

/* delivery.c */

void vcx_delivery_init(VcxRoce *roce);

/* Takes a packet that has skipped its frame, which would have had @size. */
void vcx_deliver_locally(VcxRoce *roce, const VcxPacket *packet, size_t size);

#endif
