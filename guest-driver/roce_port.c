// SPDX-License-Identifier: GPL-2.0
/* An Ethernet port: its link state, which follows the netdev, and its GIDs (addresses). */
#define dev_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/if_vlan.h>
#include <linux/mlx5/vport.h>
#include <linux/netdevice.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>

#include "event.h"
#include "lag.h"
#include "roce_port.h"
#include "vcx_dev.h"

/* Address vectors name a GID in eight bits. */
#define VCX_MAX_GIDS	256
#define VCX_ROCE_PKEYS	1

/* The core fills the table with both address families, so both must work. */
u32 vcx_roce_protocols(struct mlx5_core_dev *mdev)
{
	const u8 families = MLX5_ROCE_L3_TYPE_IPV4_CAP | MLX5_ROCE_L3_TYPE_IPV6_CAP;
	u8 versions = MLX5_CAP_ROCE(mdev, roce_version);
	u32 protocols = 0;

	if ((MLX5_CAP_ROCE(mdev, l3_type) & families) != families)
		return 0;
	if (versions & MLX5_ROCE_VERSION_1_CAP)
		protocols |= RDMA_CORE_PORT_IBA_ROCE;
	if (versions & MLX5_ROCE_VERSION_2_CAP)
		protocols |= RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	return protocols;
}

int vcx_roce_identify(struct vcx_dev *dev)
{
	u64 node_guid;
	int err;

	err = vcx_query_node_guid(dev->mdev, &node_guid) ?:
	      mlx5_query_nic_vport_system_image_guid(dev->mdev, &dev->sys_image_guid);
	if (err)
		return err;

	dev->ibdev.node_guid = cpu_to_be64(node_guid);
	strscpy(dev->ibdev.node_desc, KBUILD_MODNAME, sizeof(dev->ibdev.node_desc));
	dev->pkey_table_len = VCX_ROCE_PKEYS;
	return 0;
}

static int vcx_gid_table_len(struct mlx5_core_dev *mdev)
{
	return min_t(int, MLX5_CAP_ROCE(mdev, roce_address_table_size), VCX_MAX_GIDS);
}

static bool vcx_link_is_up(const struct net_device *netdev)
{
	return netif_running(netdev) && netif_carrier_ok(netdev);
}

static struct net_device *vcx_get_link(struct vcx_dev *dev)
{
	struct net_device *netdev = ib_device_get_netdev(&dev->ibdev, VCX_PORT);
	struct net_device *link;

	rcu_read_lock();
	link = vcx_lag_link(dev, netdev);
	dev_hold(link);
	rcu_read_unlock();
	dev_put(netdev);
	return link;
}

/* The port's other attributes hold even if the card does not answer. */
static u16 vcx_qkey_violations(struct mlx5_core_dev *mdev)
{
	u16 count;

	if (!MLX5_CAP_GEN(mdev, qkv) || mlx5_query_nic_vport_qkey_viol_cntr(mdev, &count))
		return 0;
	return count;
}

/* Asking ethtool takes the RTNL lock, so do it only once after each change of the link. */
static void vcx_query_speed(struct vcx_dev *dev, struct ib_port_attr *attr)
{
	guard(mutex)(&dev->speed_lock);

	if (xchg(&dev->speed_is_stale, false) &&
	    ib_get_eth_speed(&dev->ibdev, VCX_PORT, &dev->speed, &dev->width)) {
		dev->speed = IB_SPEED_SDR;
		dev->width = IB_WIDTH_1X;
	}
	attr->active_speed = dev->speed;
	attr->active_width = dev->width;
}

static int vcx_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct mlx5_core_dev *mdev = to_vcx_dev(ibdev)->mdev;
	struct net_device *netdev;

	attr->port_cap_flags = IB_PORT_CM_SUP;
	attr->ip_gids = true;
	attr->gid_tbl_len = vcx_gid_table_len(mdev);
	attr->pkey_tbl_len = VCX_ROCE_PKEYS;
	attr->max_msg_sz = 1U << MLX5_CAP_GEN(mdev, log_max_msg);
	attr->qkey_viol_cntr = vcx_qkey_violations(mdev);
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = IB_MTU_256;
	attr->state = IB_PORT_DOWN;
	attr->phys_state = IB_PORT_PHYS_STATE_DISABLED;
	attr->active_speed = IB_SPEED_SDR;
	attr->active_width = IB_WIDTH_1X;

	netdev = vcx_get_link(to_vcx_dev(ibdev));
	if (!netdev)
		return 0;

	attr->active_mtu = iboe_get_mtu(READ_ONCE(netdev->mtu)) ?: IB_MTU_256;
	if (vcx_link_is_up(netdev)) {
		attr->state = IB_PORT_ACTIVE;
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	}
	dev_put(netdev);

	/* A link that is down has no speed, and some kernels warn each time they find that. */
	if (attr->state == IB_PORT_ACTIVE)
		vcx_query_speed(to_vcx_dev(ibdev), attr);
	return 0;
}

static int vcx_get_port_immutable(struct ib_device *ibdev, u32 port,
				  struct ib_port_immutable *immutable)
{
	struct mlx5_core_dev *mdev = to_vcx_dev(ibdev)->mdev;

	immutable->core_cap_flags = vcx_roce_protocols(mdev);
	immutable->gid_tbl_len = vcx_gid_table_len(mdev);
	immutable->pkey_tbl_len = VCX_ROCE_PKEYS;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer vcx_get_link_layer(struct ib_device *ibdev, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

static int vcx_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	if (index >= VCX_ROCE_PKEYS)
		return vcx_refuse(ibdev, -EINVAL, "RoCE has no P_Key at index %u", index);

	*pkey = IB_DEFAULT_PKEY_FULL;
	return 0;
}

static u8 vcx_roce_version(const struct ib_gid_attr *attr)
{
	return attr->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP ? MLX5_ROCE_VERSION_2 :
							      MLX5_ROCE_VERSION_1;
}

/* Version 1 has no IP header, and leaves the field zero. */
static u8 vcx_l3_type(const struct ib_gid_attr *attr, const union ib_gid *gid)
{
	if (attr->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP &&
	    !ipv6_addr_v4mapped((const struct in6_addr *)gid))
		return MLX5_ROCE_L3_TYPE_IPV6;
	return MLX5_ROCE_L3_TYPE_IPV4;
}

static int vcx_is_macsec(struct net_device *netdev, struct netdev_nested_priv *unused)
{
	return netif_is_macsec(netdev);
}

/* RoCE does not pass through the network stack, and so would leave unencrypted. */
static bool vcx_is_behind_macsec(const struct ib_gid_attr *attr)
{
	struct net_device *netdev;

	guard(rcu)();

	netdev = rcu_dereference(attr->ndev);
	return netdev && (vcx_is_macsec(netdev, NULL) ||
			  netdev_walk_all_lower_dev_rcu(netdev, vcx_is_macsec, NULL));
}

static int vcx_add_gid(const struct ib_gid_attr *attr, void **context)
{
	u8 mac[ETH_ALEN] __aligned(2);
	u16 vlan_id;
	int err;

	err = vcx_require_support(attr->device, !vcx_is_behind_macsec(attr),
				  "RoCE from %pI6c would bypass MACsec", &attr->gid) ?:
	      rdma_read_gid_l2_fields(attr, &vlan_id, mac);
	if (err)
		return err;

	return mlx5_core_roce_gid_set(to_vcx_dev(attr->device)->mdev, attr->index,
				      vcx_roce_version(attr), vcx_l3_type(attr, &attr->gid),
				      attr->gid.raw, mac, vlan_id < VLAN_N_VID, vlan_id, VCX_PORT);
}

static int vcx_del_gid(const struct ib_gid_attr *attr, void **context)
{
	return mlx5_core_roce_gid_set(to_vcx_dev(attr->device)->mdev, attr->index,
				      vcx_roce_version(attr), vcx_l3_type(attr, &zgid),
				      NULL, NULL, false, 0, VCX_PORT);
}

const struct ib_device_ops vcx_roce_ops = {
	.add_gid = vcx_add_gid,
	.del_gid = vcx_del_gid,
	.get_link_layer = vcx_get_link_layer,
	.get_port_immutable = vcx_get_port_immutable,
	.query_pkey = vcx_query_pkey,
	.query_port = vcx_query_port,
};

/* The Ethernet driver can come and go at any time; then @netdev is NULL. */
static void vcx_uplink_changed(struct vcx_uplink_watch *watch, struct net_device *netdev)
{
	struct vcx_dev *dev = container_of(watch, struct vcx_dev, uplink);

	rcu_read_lock();
	netdev = vcx_lag_active_port(dev, netdev);
	dev_hold(netdev);
	rcu_read_unlock();

	if (ib_device_set_netdev(&dev->ibdev, netdev, VCX_PORT))
		dev_warn(dev->mdev->device, "cannot follow the netdev\n");
	dev_put(netdev);
	WRITE_ONCE(dev->speed_is_stale, true);

	/* We would not recognise this netdev's later events, so report the link down now. */
	if (!netdev && xchg(&dev->port_active, false))
		vcx_dispatch_event(dev, IB_EVENT_PORT_ERR);
}

int vcx_roce_init(struct vcx_dev *dev)
{
	int err;

	err = mlx5_nic_vport_enable_roce(dev->mdev);
	if (err)
		return err;

	/* mlx5_core leaves it off, and mlx5_ib has it on whenever two processes might talk. */
	err = mlx5_nic_vport_update_local_lb(dev->mdev, true);
	if (err)
		goto err_roce;

	mutex_init(&dev->speed_lock);
	dev->speed_is_stale = true;
	dev->uplink.mdev = dev->mdev;
	dev->uplink.changed = vcx_uplink_changed;
	err = vcx_uplink_watch_start(&dev->uplink);
	if (!err)
		return 0;

	mlx5_nic_vport_update_local_lb(dev->mdev, false);
err_roce:
	mlx5_nic_vport_disable_roce(dev->mdev);
	return err;
}

/* The core lets go of the netdev when the device is unregistered or freed. */
void vcx_roce_cleanup(struct vcx_dev *dev)
{
	vcx_uplink_watch_stop(&dev->uplink);
	mlx5_nic_vport_update_local_lb(dev->mdev, false);
	mlx5_nic_vport_disable_roce(dev->mdev);
}

static int vcx_netdev_event(struct notifier_block *nb, unsigned long event, void *info)
{
	struct vcx_dev *dev = container_of(nb, struct vcx_dev, netdev_nb);
	struct net_device *netdev;

	if (event == NETDEV_BONDING_FAILOVER && dev->lag.ports) {
		netdev = ib_device_get_netdev(&dev->ibdev, VCX_PORT);
		vcx_uplink_changed(&dev->uplink, netdev);
		dev_put(netdev);
	}

	if (event != NETDEV_UP && event != NETDEV_DOWN && event != NETDEV_CHANGE)
		return NOTIFY_DONE;

	netdev = vcx_get_link(dev);
	if (netdev == netdev_notifier_info_to_dev(info)) {
		int active = vcx_link_is_up(netdev);

		WRITE_ONCE(dev->speed_is_stale, true);
		if (xchg(&dev->port_active, active) != active)
			vcx_dispatch_event(dev, active ? IB_EVENT_PORT_ACTIVE :
							 IB_EVENT_PORT_ERR);
	}
	dev_put(netdev);
	return NOTIFY_DONE;
}

/* Registration replays the link's state, so no change since the probe is lost. */
int vcx_link_watch_init(struct vcx_dev *dev)
{
	dev->netdev_nb.notifier_call = vcx_netdev_event;
	/* After a failover, the core renews the GIDs of whichever netdev we have then. */
	dev->netdev_nb.priority = 1;
	return register_netdevice_notifier(&dev->netdev_nb);
}

void vcx_link_watch_cleanup(struct vcx_dev *dev)
{
	unregister_netdevice_notifier(&dev->netdev_nb);
}
