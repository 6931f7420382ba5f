/* SPDX-License-Identifier: GPL-2.0 */
/* Choosing which PCI functions the driver binds, and keeping them after a reset. */
#ifndef VCX_BINDING_H
#define VCX_BINDING_H

#include "mkey_cache.h"

struct auxiliary_driver;
struct device;
struct mlx5_core_dev;

/* params.c */
extern enum vcx_cache_mode vcx_cache_mode;
bool vcx_is_wanted(struct mlx5_core_dev *mdev);

/* reclaim.c */
int vcx_claimant_register(struct auxiliary_driver *driver);
void vcx_claimant_unregister(struct auxiliary_driver *driver);

/* support.c */
const char *vcx_why_unsupported(struct mlx5_core_dev *mdev);
bool vcx_declines(struct device *dev, struct mlx5_core_dev *mdev);
#if IS_ENABLED(CONFIG_KUNIT)
bool vcx_is_in_eswitch_lag(struct mlx5_core_dev *mdev);
#endif

#endif
