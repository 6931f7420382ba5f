/* SPDX-License-Identifier: GPL-2.0 */
/* The firmware commands that create and destroy memory keys. */
#ifndef VCX_MKEY_CMD_H
#define VCX_MKEY_CMD_H

#include "mkc.h"

struct ib_umem;
struct vcx_dev;

extern const struct vcx_mkey_cache_ops vcx_cache_ops;

int vcx_mkey_create_for_owner(struct vcx_dev *dev, struct vcx_mkey *mkey, u32 pdn,
			      bool peer_may_invalidate);
int vcx_mkey_map_dma(struct vcx_dev *dev, struct vcx_mkey *mkey, u32 pdn, u32 access);
int vcx_mkey_map_nothing(struct vcx_dev *dev, struct vcx_mkey *mkey, u32 pdn, u32 access);
int vcx_mkey_map_by_command(struct vcx_dev *dev, struct vcx_mkey *mkey,
			    const struct vcx_mapping *mapping, struct ib_umem *umem);
int vcx_mkey_destroy(struct vcx_dev *dev, u32 key);

#endif
