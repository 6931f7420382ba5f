// SPDX-License-Identifier: GPL-2.0
/* Extended reliable connection (XRC) domains, which limit the SRQs that a peer may name. */
#include "verbs.h"

int vcx_alloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	struct vcx_dev *dev = to_vcx_dev(ibxrcd->device);

	return vcx_require_support(&dev->ibdev, vcx_has_xrc(dev), "the card has no XRC") ?:
	       vcx_hw_xrcd_alloc(dev, &to_vcx_xrcd(ibxrcd)->xrcdn);
}

/* It holds no memory, so if the card refuses, only its number leaks. */
int vcx_dealloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	vcx_hw_xrcd_free(to_vcx_dev(ibxrcd->device), to_vcx_xrcd(ibxrcd)->xrcdn);
	return 0;
}
