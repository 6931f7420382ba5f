// SPDX-License-Identifier: GPL-2.0
/*
 * Rebinds a chosen function to this driver after devlink reload or health recovery.
 *
 * Both make a new auxiliary device, which goes to the driver that was
 * registered first, usually mlx5_ib. The bus has no way to override that, so
 * the device is taken back as soon as mlx5_core has finished. The same goes for
 * the devices that mlx5_core makes when a bond is dissolved.
 */
#include <linux/auxiliary_bus.h>
#include <linux/delay.h>
#include <linux/mlx5/driver.h>
#include <linux/slab.h>
#include <linux/workqueue.h>
#include <net/devlink.h>

#include "binding.h"

#define VCX_RDMA_DEVICE_PREFIX MLX5_ADEV_NAME ".rdma."
/* How long to wait for a probe to end. The device may also have been removed again. */
#define VCX_CLAIM_PATIENCE	(120 * HZ)
#define VCX_CLAIM_PAUSE_MS	100

/*
 * Holds a reference to the PCI function, not to its auxiliary device: releasing that
 * late would make mlx5_core forget the auxiliary device that replaced it.
 */
struct vcx_claim {
	struct work_struct work;
	struct device *function;
};

static struct auxiliary_driver *vcx_claimant;
static struct workqueue_struct *vcx_claims;
static bool vcx_is_leaving;

static void vcx_take_back(struct device *dev, struct mlx5_core_dev *mdev)
{
	const struct device_driver *holder = READ_ONCE(dev->driver);

	/* With no holder, our probe has had its turn already. */
	if (!holder || holder == &vcx_claimant->driver)
		return;
	if (vcx_declines(dev, mdev))
		return;

	device_release_driver(dev);
	if (!device_driver_attach(&vcx_claimant->driver, dev))
		return;

	if (device_attach(dev) > 0)
		dev_warn(dev, "returned after a reset to the first driver that takes it\n");
	else
		dev_err(dev, "left without a driver after a reset\n");
}

/* Returns false if the function has no RDMA device yet. */
static bool vcx_reclaim_function(struct mlx5_core_dev *mdev)
{
	struct devlink *devlink = priv_to_devlink(mdev);
	char name[AUXILIARY_NAME_SIZE];
	struct device *dev;

	snprintf(name, sizeof(name), VCX_RDMA_DEVICE_PREFIX "%d", mdev->priv.adev_idx);

	/* Waits for the reload or recovery to end, and keeps the next one out. */
	devl_lock(devlink);
	dev = device_find_child_by_name(mdev->device, name);
	if (dev && vcx_is_wanted(mdev))
		vcx_take_back(dev, mdev);
	put_device(dev);
	devl_unlock(devlink);
	return dev;
}

static bool vcx_try_reclaim(struct device *function)
{
	bool is_done = true;

	/* While this is held, mlx5_core can neither come nor go. */
	device_lock(function);
	if (function->driver && !strcmp(function->driver->name, MLX5_ADEV_NAME))
		is_done = vcx_reclaim_function(dev_get_drvdata(function));
	device_unlock(function);
	return is_done;
}

/* A bond's work holds neither lock, and a device is listed only after its first probe. */
static void vcx_reclaim(struct work_struct *work)
{
	struct vcx_claim *claim = container_of(work, struct vcx_claim, work);
	unsigned long deadline = jiffies + VCX_CLAIM_PATIENCE;
	struct device *function = claim->function;

	while (!vcx_try_reclaim(function) && time_before(jiffies, deadline) &&
	       !READ_ONCE(vcx_is_leaving))
		msleep(VCX_CLAIM_PAUSE_MS);

	put_device(function);
	kfree(claim);
}

static int vcx_bus_event(struct notifier_block *block, unsigned long event, void *data)
{
	struct device *dev = data;
	struct vcx_claim *claim;

	if (event != BUS_NOTIFY_ADD_DEVICE ||
	    !str_has_prefix(dev_name(dev), VCX_RDMA_DEVICE_PREFIX) ||
	    !vcx_is_wanted(container_of(dev, struct mlx5_adev, adev.dev)->mdev))
		return NOTIFY_DONE;

	/* A notifier cannot report a failure. */
	claim = kmalloc(sizeof(*claim), GFP_KERNEL | __GFP_NOFAIL);
	claim->function = get_device(dev->parent);
	INIT_WORK(&claim->work, vcx_reclaim);
	queue_work(vcx_claims, &claim->work);
	return NOTIFY_OK;
}

static struct notifier_block vcx_bus_notifier = {
	.notifier_call = vcx_bus_event,
};

/* Registers @driver, and keeps for it the functions for which it is wanted. */
int vcx_claimant_register(struct auxiliary_driver *driver)
{
	int err;

	vcx_claimant = driver;
	vcx_claims = alloc_workqueue("vcx_reclaim", WQ_UNBOUND, 0);
	if (!vcx_claims)
		return -ENOMEM;

	err = auxiliary_driver_register(driver);
	if (err)
		goto destroy_queue;

	err = bus_register_notifier(driver->driver.bus, &vcx_bus_notifier);
	if (err)
		goto unregister_driver;
	return 0;

unregister_driver:
	auxiliary_driver_unregister(driver);
destroy_queue:
	destroy_workqueue(vcx_claims);
	return err;
}

void vcx_claimant_unregister(struct auxiliary_driver *driver)
{
	bus_unregister_notifier(driver->driver.bus, &vcx_bus_notifier);
	WRITE_ONCE(vcx_is_leaving, true);
	destroy_workqueue(vcx_claims);
	auxiliary_driver_unregister(driver);
}
