/*
 * vcx: the adapter: the state that all its PCI functions share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/vcx-ifc.h"
#include "hw/rdma/core/adapter.h"

void vcx_adapter_init(VcxAdapter *adapter, DeviceState *dev,
                      const VcxSettings *settings)
{
    *adapter = (VcxAdapter) {
        .dev = dev,
        .settings = settings,
        .faults = { .node = settings->node, .vfs = settings->vfs },
    };
    vcx_scheduler_init(adapter);
}

void vcx_adapter_destroy(VcxAdapter *adapter)
{
    assert(!adapter->function_count);
    vcx_faults_clear(&adapter->faults);
    vcx_errors_clear(&adapter->errors);
    vcx_scheduler_destroy(adapter);
}

uint64_t vcx_timestamp(const VcxAdapter *adapter, unsigned format)
{
    /* Where there are two clocks, the default is the real time. */
    return VCX_HAS(adapter, REAL_TIME) &&
           format != MLX5_TIMESTAMP_FORMAT_FREE_RUNNING ?
           vcx_real_time_stamp(&adapter->real_time) :
           vcx_ticks(adapter->settings);
}

const VMStateDescription vmstate_vcx_tally = {
    .name = "vcx/tally",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(count, VcxTally),
        VMSTATE_UINT64(failed, VcxTally),
        VMSTATE_UINT64(nanoseconds, VcxTally),
        VMSTATE_END_OF_LIST()
    },
};
