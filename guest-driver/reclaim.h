/* SPDX-License-Identifier: GPL-2.0 */
/* Registration of a driver that keeps its functions through their resets. */
#ifndef VCX_RECLAIM_H
#define VCX_RECLAIM_H

#include <linux/types.h>

struct auxiliary_driver;
struct mlx5_core_dev;

int vcx_claimant_register(struct auxiliary_driver *driver,
			  bool (*wants)(struct mlx5_core_dev *mdev));
void vcx_claimant_unregister(struct auxiliary_driver *driver);

#endif
