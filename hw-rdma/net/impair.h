/*
 * vcx: packet fault rules: dropping, delaying and damaging frames
 *
 * Each direction has its own VcxImpairment.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_NET_IMPAIR_H
#define VCX_NET_IMPAIR_H

#include "qemu/timer.h"
#include "hw/rdma/net/frame.h"

typedef struct VcxImpairment VcxImpairment;
typedef void VcxFrameSink(VcxImpairment *impairment, const VcxFrame *frame);

struct VcxImpairment {
    VcxPort *port;
    VcxDirection direction;
    VcxFrameSink *sink;

    /* Frames that are late, in the order in which they are due. */
    GSequence *held;
    size_t held_bytes;
    uint64_t serial;
    QEMUTimer timer;
    VcxWork work;
};

void vcx_impairment_init(VcxImpairment *impairment, VcxPort *port,
                         VcxDirection direction, VcxFrameSink *sink);
void vcx_impairment_reset(VcxImpairment *impairment);
void vcx_impairment_forget(VcxImpairment *impairment, const VcxVport *vport);
void vcx_impairment_destroy(VcxImpairment *impairment);

/*
 * If too many frames are delayed and a rule could delay one of QP @qpn of
 * @fn, schedules @work for when there is room and returns false.
 */
bool vcx_impairment_admits(VcxImpairment *impairment, VcxFunction *fn,
                           uint32_t qpn, VcxWork *work);

/* Hands a frame of our QP @qpn to the sink, unless a rule says otherwise. */
void vcx_impairment_pass(VcxImpairment *impairment, const VcxFrame *frame,
                         uint32_t qpn);

void vcx_impairment_save(VcxImpairment *impairment, VcxStream *s);
void vcx_impairment_load(VcxImpairment *impairment, VcxStream *s);

#endif
