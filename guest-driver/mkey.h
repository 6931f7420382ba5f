/* SPDX-License-Identifier: GPL-2.0 */
/* Creating and freeing memory keys (mkeys). */
#ifndef VCX_MKEY_H
#define VCX_MKEY_H

#include "mkey_cmd.h"

bool vcx_mkey_can_cache(struct vcx_dev *dev, u32 npages);
int vcx_mkey_map_umem(struct vcx_dev *dev, struct vcx_mkey *mkey,
		      const struct vcx_mapping *mapping, struct ib_umem *umem);
int vcx_mkey_take(struct vcx_dev *dev, struct vcx_mkey *mkey, u8 access_mode, u32 access,
		  u32 ndescs);
bool vcx_mkey_can_reprotect(struct vcx_dev *dev, const struct vcx_mkey *mkey, u32 access,
			    const struct ib_umem *umem);
bool vcx_mkey_can_remap(struct vcx_dev *dev, const struct vcx_mkey *mkey,
			const struct vcx_mapping *mapping, const struct ib_umem *umem);
int vcx_mkey_unmap(struct vcx_dev *dev, struct vcx_mkey *mkey);

/* The outcome of vcx_mkey_stop(). A key that is still live could not be stopped. */
enum vcx_mkey_fate {
	VCX_MKEY_LIVE,
	VCX_MKEY_DISABLED,
	VCX_MKEY_DESTROYED,
};

/* vcx_mkey_unmap() in two halves, the first of which stays out of memory reclaim. */
enum vcx_mkey_fate vcx_mkey_stop(struct vcx_dev *dev, const struct vcx_mkey *mkey);
void vcx_mkey_give_up(struct vcx_dev *dev, const struct vcx_mkey *mkey, enum vcx_mkey_fate fate);

#endif
