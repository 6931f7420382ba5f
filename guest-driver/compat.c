// SPDX-License-Identifier: GPL-2.0
/* Wrappers for kernel differences that need more than a renamed function. */
#include <linux/netdevice.h>
#include <linux/slab.h>

#include "compat.h"

#define VCX_SHRINKER_NAME "vcx-mkeys:%s"

#ifdef HAVE_SHRINKER_ALLOC

/* Returns a registered shrinker, or NULL. */
struct shrinker *vcx_shrinker_create(vcx_shrink_fn *count, vcx_shrink_fn *scan, void *data,
				     const char *name)
{
	struct shrinker *shrinker = shrinker_alloc(0, VCX_SHRINKER_NAME, name);

	if (!shrinker)
		return NULL;

	shrinker->count_objects = count;
	shrinker->scan_objects = scan;
	shrinker->private_data = data;
	shrinker_register(shrinker);
	return shrinker;
}

void *vcx_shrinker_data(struct shrinker *shrinker)
{
	return shrinker->private_data;
}

void vcx_shrinker_destroy(struct shrinker *shrinker)
{
	shrinker_free(shrinker);
}

#else /* The caller provides the memory. */

struct vcx_shrinker {
	struct shrinker shrinker;
	void *data;
};

#define to_vcx_shrinker(p) container_of(p, struct vcx_shrinker, shrinker)

struct shrinker *vcx_shrinker_create(vcx_shrink_fn *count, vcx_shrink_fn *scan, void *data,
				     const char *name)
{
	struct vcx_shrinker *own = kzalloc(sizeof(*own), GFP_KERNEL);

	if (!own)
		return NULL;

	own->shrinker.count_objects = count;
	own->shrinker.scan_objects = scan;
	own->shrinker.seeks = DEFAULT_SEEKS;
	own->data = data;
	if (register_shrinker(&own->shrinker, VCX_SHRINKER_NAME, name)) {
		kfree(own);
		return NULL;
	}
	return &own->shrinker;
}

void *vcx_shrinker_data(struct shrinker *shrinker)
{
	return to_vcx_shrinker(shrinker)->data;
}

void vcx_shrinker_destroy(struct shrinker *shrinker)
{
	unregister_shrinker(shrinker);
	kfree(to_vcx_shrinker(shrinker));
}

#endif

#ifndef HAVE_IB_DEVICE_GET_NETDEV
/* Returns what ib_device_set_netdev() was given, with a reference, unless that is going away. */
struct net_device *vcx_device_get_netdev(struct ib_device *ibdev, u32 port)
{
	struct ib_port_data *data = &ibdev->port_data[port];
	struct net_device *netdev;

	guard(spinlock_irqsave)(&data->netdev_lock);

	netdev = rcu_dereference_protected(data->netdev, lockdep_is_held(&data->netdev_lock));
	if (!netdev || netdev->reg_state != NETREG_REGISTERED)
		return NULL;

	dev_hold(netdev);
	return netdev;
}
#endif

#ifdef HAVE_UPLINK_NETDEV_EVENT

static int vcx_uplink_event(struct notifier_block *nb, unsigned long event, void *netdev)
{
	struct vcx_uplink_watch *watch = container_of(nb, struct vcx_uplink_watch, nb);

	if (event != MLX5_DRIVER_EVENT_UPLINK_NETDEV)
		return NOTIFY_DONE;

	watch->changed(watch, netdev);
	return NOTIFY_OK;
}

int vcx_uplink_watch_start(struct vcx_uplink_watch *watch)
{
	watch->nb.notifier_call = vcx_uplink_event;
	mlx5_blocking_notifier_register(watch->mdev, &watch->nb);
	mlx5_core_uplink_netdev_event_replay(watch->mdev);
	return 0;
}

void vcx_uplink_watch_stop(struct vcx_uplink_watch *watch)
{
	mlx5_blocking_notifier_unregister(watch->mdev, &watch->nb);
}

#else /* mlx5_core does not say, but the netdev is the function's child. */

static int vcx_uplink_event(struct notifier_block *nb, unsigned long event, void *info)
{
	struct vcx_uplink_watch *watch = container_of(nb, struct vcx_uplink_watch, nb);
	struct net_device *netdev = netdev_notifier_info_to_dev(info);

	if (netdev->dev.parent != watch->mdev->device)
		return NOTIFY_DONE;

	/*
	 * A move to another namespace and the end of the watch look like going
	 * away, and going away is announced again until all references are gone.
	 */
	if (event == NETDEV_REGISTER)
		watch->changed(watch, netdev);
	else if (event == NETDEV_UNREGISTER && netdev->reg_state == NETREG_UNREGISTERING)
		watch->changed(watch, NULL);
	return NOTIFY_DONE;
}

int vcx_uplink_watch_start(struct vcx_uplink_watch *watch)
{
	watch->nb.notifier_call = vcx_uplink_event;
	return register_netdevice_notifier(&watch->nb);
}

void vcx_uplink_watch_stop(struct vcx_uplink_watch *watch)
{
	unregister_netdevice_notifier(&watch->nb);
}

#endif
