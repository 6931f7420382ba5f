/* SPDX-License-Identifier: GPL-2.0 */
/* The queue through which the driver rewrites memory keys. */
#ifndef VCX_UMR_H
#define VCX_UMR_H

#include <linux/semaphore.h>

#include "hw_cq.h"
#include "hw_qp.h"
#include "mkey.h"

struct vcx_umr {
	struct vcx_hw_cq cq;
	struct vcx_hw_qp qp;
	/* Lets the card read translation lists. */
	struct vcx_mkey list_key;
	/* Keeps the requests within both rings. */
	struct semaphore slots;
	/* Serialises recovery. */
	struct mutex recovery_lock;
	/* Guards both rings and the fields below. */
	spinlock_t lock;
	/* The unfinished requests, oldest first. */
	struct list_head requests;
	/* When the card could start on the oldest request, in jiffies. */
	unsigned long oldest_since;
	/* The QP needs a restart; until then, requests only queue up. */
	bool halted;
};

int vcx_umr_init(struct vcx_dev *dev);
void vcx_umr_cleanup(struct vcx_dev *dev);
void vcx_umr_abort(struct vcx_dev *dev);

/* These sleep, for a bounded time. After a failure the key's state is unknown. */
int vcx_umr_enable(struct vcx_dev *dev, u32 mkey, const struct vcx_mapping *mapping,
		   struct ib_umem *umem);
int vcx_umr_reprotect(struct vcx_dev *dev, u32 mkey, u32 pdn, u32 access);
int vcx_umr_revoke(struct vcx_dev *dev, u32 mkey);

#endif
