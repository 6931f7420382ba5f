// SPDX-License-Identifier: GPL-2.0
/* What ibstat and ibv_devinfo read about the card, in mlx5_ib's formats. */
#include <linux/pci.h>

#include "verbs.h"

static struct mlx5_core_dev *vcx_card_of(struct device *device)
{
	return rdma_device_to_drv_device(device, struct vcx_dev, ibdev)->mdev;
}

static ssize_t board_id_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%.*s\n", MLX5_BOARD_ID_LEN, vcx_card_of(device)->board_id);
}
static DEVICE_ATTR_RO(board_id);

static ssize_t hca_type_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "MT%u\n", vcx_card_of(device)->pdev->device);
}
static DEVICE_ATTR_RO(hca_type);

static ssize_t hw_rev_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%x\n", vcx_card_of(device)->pdev->revision);
}
static DEVICE_ATTR_RO(hw_rev);

static struct attribute *vcx_attributes[] = {
	&dev_attr_board_id.attr,
	&dev_attr_hca_type.attr,
	&dev_attr_hw_rev.attr,
	NULL
};

const struct attribute_group vcx_attribute_group = { .attrs = vcx_attributes };
