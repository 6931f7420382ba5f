/* SPDX-License-Identifier: GPL-2.0 */
/* Placeholders: a QP's context names two CQs, an XRC domain and an SRQ, even if unused. */
#ifndef VCX_PLACEHOLDER_H
#define VCX_PLACEHOLDER_H

#include "hw_cq.h"
#include "hw_srq.h"

/**
 * struct vcx_placeholders - objects that are only ever named
 * @xrcdn: for QPs. It has no SRQ, so a peer can reach nothing through it
 * @srq: for QPs with a receive ring of their own, or none
 * @cq: for XRC QPs and @xrc_srq
 * @xrc_srq: for XRC QPs, in another domain than theirs
 */
struct vcx_placeholders {
	u32 xrcdn;
	struct vcx_hw_srq srq;
	struct vcx_hw_cq cq;
	struct vcx_hw_srq xrc_srq;
};

int vcx_placeholders_init(struct vcx_dev *dev);
void vcx_placeholders_cleanup(struct vcx_dev *dev);

#endif
