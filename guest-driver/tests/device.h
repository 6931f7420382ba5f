/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the first RDMA device for a test module. It must not be removed meanwhile. */
#ifndef VCX_TESTS_DEVICE_H
#define VCX_TESTS_DEVICE_H

#include <kunit/test.h>
#include <rdma/ib_verbs.h>

#define VCX_PORT 1

static struct ib_device *vcx_device;

static int vcx_add_device(struct ib_device *device)
{
	return cmpxchg(&vcx_device, NULL, device) ? -EOPNOTSUPP : 0;
}

static struct ib_client vcx_client = {
	.name = KBUILD_MODNAME,
	.add = vcx_add_device,
};

static void vcx_release_device(struct kunit_suite *suite)
{
	ib_unregister_client(&vcx_client);
}

static int vcx_find_device(struct kunit_suite *suite)
{
	int err;

	vcx_device = NULL;
	err = ib_register_client(&vcx_client);
	if (err || vcx_device)
		return err;

	vcx_release_device(suite);
	return -ENODEV;
}

#endif
