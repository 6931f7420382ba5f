/* SPDX-License-Identifier: GPL-2.0 */
/* A PCI function that has nothing but its capabilities. */
#ifndef VCX_TESTS_FAKE_FUNCTION_H
#define VCX_TESTS_FAKE_FUNCTION_H

#include <kunit/test.h>
#include <linux/mlx5/driver.h>

#define VCX_SET_CAP(mdev, which, field, value) \
	MLX5_SET(cmd_hca_cap, (mdev)->caps.hca[MLX5_CAP_GENERAL]->which, field, value)

static inline void *vcx_zalloc(struct kunit *test, size_t size)
{
	void *memory = kunit_kzalloc(test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, memory);
	return memory;
}

static inline struct mlx5_core_dev *vcx_fake_function(struct kunit *test, u8 port_type)
{
	struct mlx5_core_dev *mdev = vcx_zalloc(test, sizeof(*mdev));

	mdev->caps.hca[MLX5_CAP_GENERAL] = vcx_zalloc(test, sizeof(struct mlx5_hca_cap));
	mdev->caps.hca[MLX5_CAP_ROCE] = vcx_zalloc(test, sizeof(struct mlx5_hca_cap));
	VCX_SET_CAP(mdev, cur, port_type, port_type);
	VCX_SET_CAP(mdev, cur, num_ports, 1);
	return mdev;
}

#endif
