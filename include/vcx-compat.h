/*
 * vcx: wrappers for the differences between QEMU 10.0 and 11.1
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_VCX_COMPAT_H
#define HW_RDMA_VCX_COMPAT_H

#include "migration/vmstate.h"

#if QEMU_VERSION_MAJOR >= 11
#include "hw/core/qdev-properties.h"
#include "hw/core/registerfields.h"
#include "qapi/error.h"
#include "system/memory_cached.h"
typedef const void VcxClassData;
#define vcx_vmstate_save(f, vmsd, opaque) \
    vmstate_save_vmsd(f, vmsd, opaque, NULL, &error_abort)
#define vcx_vmstate_load(f, vmsd, opaque) \
    vmstate_load_vmsd(f, vmsd, opaque, (vmsd)->version_id, NULL)
#else
#include "hw/qdev-properties.h"
#include "hw/registerfields.h"
typedef void VcxClassData;
#define vcx_vmstate_save(f, vmsd, opaque) \
    vmstate_save_state(f, vmsd, opaque, NULL)
#define vcx_vmstate_load(f, vmsd, opaque) \
    (vmstate_load_state(f, vmsd, opaque, (vmsd)->version_id) == 0)
#endif

#endif
