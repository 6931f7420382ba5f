/*
 * vcx: congestion notification packets (CNPs)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_ROCE_CONGESTION_H
#define VCX_ROCE_CONGESTION_H

#include "hw/rdma/roce/packet.h"

#define VCX_NOTICES 64

/* The two roles in congestion control. */
typedef enum VcxCongestionRole {
    VCX_CONGESTION_REACTION = 1,
    VCX_CONGESTION_NOTIFICATION = 2,
} VcxCongestionRole;

/* The last CNP of a QP.  QPs whose numbers collide take turns. */
typedef struct VcxNotice {
    uint32_t qpn;
    int64_t time;
    bool is_unsent;
} VcxNotice;

typedef struct VcxCongestion {
    /* Parameters, in the layouts of the commands. */
    uint8_t reaction[IFC_SIZE(cong_control_r_roce_ecn_rp)];
    uint8_t notification[IFC_SIZE(cong_control_r_roce_ecn_np)];

    uint64_t sent;
    uint64_t ignored;
    VcxNotice notices[VCX_NOTICES];
    VcxWork work;
} VcxCongestion;

void vcx_congestion_reset(VcxRoce *roce);

/* Returns the PF's, whose parameters hold for all functions. */
VcxCongestion *vcx_congestion_settings(const VcxFunction *fn);

/* A marked packet has arrived for @qp, which may be NULL. */
void vcx_congestion_marked(VcxRoce *roce, VcxQp *qp, const VcxPacket *packet);
/* So has a CNP. */
void vcx_congestion_notified(VcxRoce *roce, VcxQp *qp);

void vcx_congestion_save(VcxCongestion *congestion, VcxStream *s);
void vcx_congestion_load(VcxCongestion *congestion, VcxStream *s);

#endif
