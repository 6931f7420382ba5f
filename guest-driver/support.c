// SPDX-License-Identifier: GPL-2.0
/* Checks whether the driver can serve a PCI function, and logs why not. */
#include <kunit/visibility.h>
#include <linux/mlx5/driver.h>

#include "binding.h"
#include "compat.h"
#include "roce_port.h"
#include "vcx_dev.h"

/* This state is private to mlx5_core, so a test has to stub this function. */
VISIBLE_IF_KUNIT bool vcx_is_in_eswitch_lag(struct mlx5_core_dev *mdev)
{
	KUNIT_STATIC_STUB_REDIRECT(vcx_is_in_eswitch_lag, mdev);
	return mlx5_lag_is_active(mdev) && !mlx5_lag_is_roce(mdev);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_is_in_eswitch_lag);

static const char *vcx_why_no_roce(struct mlx5_core_dev *mdev)
{
	if (MLX5_CAP_GEN(mdev, port_type) != MLX5_CAP_PORT_TYPE_ETH)
		return "the port is neither Ethernet nor InfiniBand";
	if (!MLX5_CAP_GEN(mdev, roce) || !mlx5_get_roce_state(mdev))
		return "RoCE is off; see devlink's enable_roce";
	if (!vcx_roce_protocols(mdev))
		return "the card lacks RoCE over both IPv4 and IPv6";
	if (vcx_is_in_eswitch_lag(mdev))
		return "the port is part of a LAG of e-switches";
	return NULL;
}

/*
 * Returns NULL if it can. One look is enough: mlx5_core makes a new auxiliary
 * device when RoCE is switched, and when it bonds the RoCE of two ports.
 */
const char *vcx_why_unsupported(struct mlx5_core_dev *mdev)
{
	if (MLX5_CAP_GEN(mdev, num_ports) != 1 || mlx5_core_mp_enabled(mdev))
		return "the function is part of a multiport device";
	return vcx_is_infiniband(mdev) ? NULL : vcx_why_no_roce(mdev);
}
EXPORT_SYMBOL_IF_KUNIT(vcx_why_unsupported);

/* Logs the reason, in the name of the function's auxiliary device @dev. */
bool vcx_declines(struct device *dev, struct mlx5_core_dev *mdev)
{
	const char *reason = vcx_why_unsupported(mdev);

	if (reason)
		pr_warn(KBUILD_MODNAME ": %s: not binding: %s\n", dev_name(dev), reason);
	return reason;
}
