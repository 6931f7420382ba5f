/* SPDX-License-Identifier: GPL-2.0 */
/* Creating and freeing memory keys (mkeys). */
#ifndef VCX_MKEY_H
#define VCX_MKEY_H

#include "mkc.h"

struct ib_umem;
struct vcx_dev;

int vcx_mkeys_init(struct vcx_dev *dev);
void vcx_mkeys_cleanup(struct vcx_dev *dev);
int vcx_mkeys_start_umr(struct vcx_dev *dev);
void vcx_mkeys_stop_umr(struct vcx_dev *dev);

int vcx_mkey_create_for_owner(struct vcx_dev *dev, struct vcx_mkey *mkey, u32 pdn,
			      bool peer_may_invalidate);
int vcx_mkey_map_dma(struct vcx_dev *dev, struct vcx_mkey *mkey, u32 pdn, u32 access);
int vcx_mkey_map_nothing(struct vcx_dev *dev, struct vcx_mkey *mkey, u32 pdn, u32 access);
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
