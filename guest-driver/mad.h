/* SPDX-License-Identifier: GPL-2.0 */
/* Management datagrams (MADs) that the port answers itself. */
#ifndef VCX_MAD_H
#define VCX_MAD_H

#include <rdma/ib_mad.h>

struct vcx_dev;

/* Who answers a MAD. */
enum vcx_responder {
	/* Whichever agent has registered with the core, such as a subnet manager. */
	VCX_BY_CONSUMER,
	VCX_BY_FIRMWARE,
	VCX_BY_DRIVER,
	VCX_BY_NOBODY,
	/* Nobody does either, and a local sender gets an error. */
	VCX_BY_FAILURE,
};

int vcx_smp_get(struct vcx_dev *dev, __be16 attribute, u32 modifier, void *data);
void vcx_set_mad_ops(struct vcx_dev *dev);
#if IS_ENABLED(CONFIG_KUNIT)
enum vcx_responder vcx_choose_responder(struct vcx_dev *dev, const struct ib_mad_hdr *header,
					const struct ib_wc *wc);
#endif

#endif
