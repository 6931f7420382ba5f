/*
 * vcx: how an InfiniBand port addresses packets, and which ones it takes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_INFINIBAND_H
#define VCX_ROCE_INFINIBAND_H

#include "hw/rdma/roce/qp.h"

static inline IbPort *vcx_ib_port(const VcxRoce *roce)
{
    return &roce->port->ib.port;
}

/* Clears what only RoCE has.  Without a GRH, the GIDs count as zero. */
void vcx_ib_set_path(VcxPath *path, uint16_t lid, uint8_t path_bits,
                     uint8_t level, bool has_grh);

/* Has @path of a DC target lead back to the sender of @packet. */
void vcx_ib_reverse_path(const VcxQp *qp, const VcxPacket *packet,
                         VcxPath *path);

/* The GID from which packets go along @path, or NULL if the port lacks it. */
const VcxGid *vcx_ib_source(const VcxRoce *roce, const VcxPath *path);

/* Fills in the P_Key and the source LID of a packet from @qp. */
void vcx_ib_stamp(const VcxQp *qp, VcxPacket *packet);

/* The same as vcx_packet_build() and vcx_packet_parse(). */
size_t vcx_ib_build(const VcxPacket *packet, uint8_t *frame);
VcxParseResult vcx_ib_parse(const uint8_t *frame, size_t len,
                            VcxArrival *arrival);

/* Whether the packet has the port's LID and GID, or those of some group. */
bool vcx_ib_is_for_port(VcxRoce *roce, const VcxPacket *packet);

/* Answers the packet and returns true if it asks for the port's counters. */
bool vcx_ib_intercept(VcxRoce *roce, const VcxPacket *packet);

/* The same as vcx_qp_is_addressed(). */
bool vcx_ib_is_addressed(const VcxQp *qp, const VcxPacket *packet,
                         Error **errp);

/* Whether LIDs and P_Keys let two RC QPs of the port talk to each other. */
bool vcx_ib_leads_to(const VcxQp *qp, const VcxQp *peer);

bool vcx_ib_check_pkey(const VcxQp *qp, const VcxPacket *packet, Error **errp);
void vcx_ib_count_bad_qkey(VcxRoce *roce);

#endif
