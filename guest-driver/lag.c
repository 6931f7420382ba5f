// SPDX-License-Identifier: GPL-2.0
/*
 * Serving a RoCE LAG, in which the first function of a card has all its ports.
 * mlx5_core follows the bond, and moves the traffic of a dead link itself.
 */
#include <linux/netdevice.h>
#include <net/bonding.h>

#include "compat.h"
#include "lag.h"
#include "vcx_dev.h"

int vcx_lag_init(struct vcx_dev *dev)
{
	int err;

	if (!mlx5_lag_is_roce(dev->mdev))
		return 0;

	err = mlx5_cmd_create_vport_lag(dev->mdev);
	if (err)
		return err;

	/* It hands all that is not RoCE back to the netdev of the port at which it came. */
	dev->lag.demux = vcx_lag_demux_create(dev->mdev);
	if (IS_ERR(dev->lag.demux)) {
		mlx5_cmd_destroy_vport_lag(dev->mdev);
		return PTR_ERR(dev->lag.demux);
	}
	dev->lag.ports = mlx5_lag_get_num_ports(dev->mdev);
	return 0;
}

void vcx_lag_cleanup(struct vcx_dev *dev)
{
	if (!dev->lag.ports)
		return;

	vcx_lag_demux_destroy(dev->mdev, dev->lag.demux);
	mlx5_cmd_destroy_vport_lag(dev->mdev);
}

/* Returns the port, from 1, that a new QP should prefer, or 0 to leave that to the card. */
u8 vcx_lag_next_affinity(struct vcx_dev *dev)
{
	if (!dev->lag.ports || mlx5_lag_mode_is_hash(dev->mdev))
		return 0;
	return (unsigned int)atomic_inc_return(&dev->lag.last_affinity) % dev->lag.ports + 1;
}

/* Under RCU, returns the bond in a LAG. It has the link state and the MTU that count. */
struct net_device *vcx_lag_link(struct vcx_dev *dev, struct net_device *netdev)
{
	if (!dev->lag.ports || !netdev)
		return netdev;
	return netdev_master_upper_dev_get_rcu(netdev) ?: netdev;
}

/* The core gives a bond's GIDs only to its active port, if it has one. Call this under RCU. */
struct net_device *vcx_lag_active_port(struct vcx_dev *dev, struct net_device *netdev)
{
	struct net_device *link = vcx_lag_link(dev, netdev);

	if (link == netdev || !netif_is_bond_master(link))
		return netdev;
	return bond_option_active_slave_get_rcu(netdev_priv(link)) ?: netdev;
}
