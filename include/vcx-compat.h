/*
 * vcx: what differs between the versions of QEMU, 10.0 and 11.1
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_VCX_COMPAT_H
#define HW_RDMA_VCX_COMPAT_H

#if QEMU_VERSION_MAJOR >= 11
#include "hw/core/qdev-properties.h"
#include "hw/core/registerfields.h"
typedef const void VcxClassData;
#else
#include "hw/qdev-properties.h"
#include "hw/registerfields.h"
typedef void VcxClassData;
#endif

#endif
