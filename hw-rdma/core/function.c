/*
 * vcx: a PCI function, which owns the objects that its driver creates
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/log.h"
#include "hw/pci/msix.h"
#include "system/runstate.h"
#include "hw/rdma/core/function.h"

QEMU_BUILD_BUG_ON(VCX_VECTORS > sizeof_field(VcxFunction, pending_vectors) * 8);

void vcx_function_init(VcxFunction *fn, VcxAdapter *adapter, PCIDevice *pci)
{
    *fn = (VcxFunction) {
        .id = adapter->function_count,
        .adapter = adapter,
        .settings = adapter->settings,
        .pci = pci,
    };
    vcx_ram_init(&fn->ram, pci_get_address_space(pci));
    vcx_objects_init(&fn->objects);
    adapter->functions[adapter->function_count++] = fn;
}

void vcx_function_destroy(VcxFunction *fn)
{
    fn->pending_vectors = 0;
    vcx_objects_destroy(&fn->objects);
    vcx_ram_destroy(&fn->ram);
    assert(fn->adapter->function_count == fn->id + 1);
    fn->adapter->function_count--;
    fn->adapter = NULL;
}

char *vcx_function_label(const VcxFunction *fn, const char *text)
{
    return vcx_is_vf(fn) ? g_strdup_printf("VF %u: %s", fn->id - 1, text)
                         : g_strdup(text);
}

void vcx_raise_interrupt(VcxFunction *fn, unsigned vector)
{
    assert(fn->adapter->scheduler.busy && vector < VCX_VECTORS);
    fn->pending_vectors |= BIT_ULL(vector);
}

void vcx_send_interrupts(VcxFunction *fn)
{
    /* While it is paused, the machine may be half saved or half loaded. */
    while (fn->pending_vectors && runstate_is_running()) {
        unsigned vector = ctz64(fn->pending_vectors);

        fn->pending_vectors &= ~BIT_ULL(vector);
        if (msix_enabled(fn->pci)) {
            msix_notify(fn->pci, vector);
        }
    }
}

void vcx_guest_error(VcxFunction *fn, const char *fmt, ...)
{
    g_autofree char *text = NULL;
    g_autofree char *line = NULL;
    va_list args;

    va_start(args, fmt);
    text = g_strdup_vprintf(fmt, args);
    va_end(args);
    vcx_errors_add(fn, 0, "%s", text);
    line = vcx_function_label(fn, text);
    qemu_log_mask(LOG_GUEST_ERROR, "vcx: %s\n", line);
}
