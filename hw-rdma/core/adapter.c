/*
 * vcx: the adapter, which has what all its PCI functions share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/rdma/core/adapter.h"

void vcx_adapter_init(VcxAdapter *adapter, DeviceState *dev,
                      const VcxSettings *settings)
{
    *adapter = (VcxAdapter) {
        .dev = dev,
        .settings = settings,
        .faults.node = settings->node,
    };
    vcx_scheduler_init(adapter);
}

void vcx_adapter_destroy(VcxAdapter *adapter)
{
    assert(QLIST_EMPTY(&adapter->functions));
    vcx_faults_clear(&adapter->faults);
    vcx_errors_clear(&adapter->errors);
    vcx_scheduler_destroy(adapter);
}

int64_t vcx_now(void)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

uint64_t vcx_ticks(const VcxAdapter *adapter)
{
    return muldiv64(vcx_now(), adapter->settings->profile->clock_khz, SCALE_MS);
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
