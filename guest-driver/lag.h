/* SPDX-License-Identifier: GPL-2.0 */
/* Serving a RoCE LAG, in which the first function of a card has all its ports. */
#ifndef VCX_LAG_H
#define VCX_LAG_H

#include <linux/types.h>

struct net_device;
struct vcx_dev;

int vcx_lag_init(struct vcx_dev *dev);
void vcx_lag_cleanup(struct vcx_dev *dev);

u8 vcx_lag_next_affinity(struct vcx_dev *dev);
struct net_device *vcx_lag_link(struct vcx_dev *dev, struct net_device *netdev);
struct net_device *vcx_lag_active_port(struct vcx_dev *dev, struct net_device *netdev);

#endif
