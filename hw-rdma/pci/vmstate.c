/*
 * vcx: saving the whole adapter, for snapshots and migration
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "io/channel-buffer.h"
#include "migration/qemu-file.h"
#include "qapi/error.h"
#include "hw/pci/msix.h"
#include "hw/rdma/vcx-compat.h"
#include "hw/rdma/pci/envelope.h"
#include "hw/rdma/rules/rule.h"

/* Frames, rules and the checker's copies have limits of their own. */
#define BEYOND_MAX_MEMORY (2 * GiB)

static const VMStateDescription vmstate_registers = {
    .name = "vcx/registers",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(queue_high, VcxRegisters),
        VMSTATE_UINT32(health_count, VcxRegisters),
        VMSTATE_UINT64(rung_at, VcxRegisters),
        VMSTATE_UINT32(rung_queue, VcxRegisters),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_function = {
    .name = "vcx/function",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(pending_vectors, VcxFunction),
        VMSTATE_END_OF_LIST()
    },
};

static void save_registers(const VcxRegisters *regs, VcxStream *s)
{
    unsigned count = VCX_BAR_PAGES;

    while (count && !regs->first_words[count - 1]) {
        count--;
    }
    vcx_save_fields(s, &vmstate_registers, regs);
    vcx_save_number(s, count);
    for (unsigned uar = 0; uar < count; uar++) {
        vcx_save_number(s, regs->first_words[uar]);
    }
}

static void load_registers(VcxRegisters *regs, VcxStream *s)
{
    unsigned count;

    vcx_load_fields(s, &vmstate_registers, regs);
    count = vcx_load_number(s, "the number of UARs", 0, VCX_BAR_PAGES);
    for (unsigned uar = 0; uar < count; uar++) {
        regs->first_words[uar] = vcx_load_number(s, "a word", 0, UINT32_MAX);
    }
}

static void save_function(VcxDevice *d, VcxStream *s)
{
    save_registers(&d->regs, s);
    vcx_save_fields(s, &vmstate_function, &d->fn);
    vcx_fw_save(&d->fw, s);
    vcx_vport_save(&d->vport, s);
    vcx_roce_save(&d->roce, s);
}

static void load_function(VcxDevice *d, VcxStream *s)
{
    load_registers(&d->regs, s);
    vcx_load_fields(s, &vmstate_function, &d->fn);
    vcx_fw_load(&d->fw, s);
    vcx_vport_load(&d->vport, s);
    vcx_roce_load(&d->roce, &d->fw.capacity, s);
}

static void save_vfs(VcxState *vcx, VcxStream *s)
{
    vcx_save_number(s, vcx->settings.vfs);
    for (unsigned i = 0; i < vcx->settings.vfs; i++) {
        vcx_drops_save(&vcx->vfs[i]->fn, s);
        save_function(vcx->vfs[i], s);
    }
}

static void load_vfs(VcxState *vcx, VcxStream *s)
{
    unsigned count = s->version < 3 ? 0 :
                     vcx_load_number(s, "the number of VFs", 0, VCX_MAX_VFS);

    vcx_require(s, count == vcx->settings.vfs, "it was saved with vfs='%u', "
                "and this adapter has '%u'", count, vcx->settings.vfs);
    for (unsigned i = 0; i < count && vcx_load_ok(s); i++) {
        vcx_drops_load(&vcx->vfs[i]->fn, s);
        load_function(vcx->vfs[i], s);
    }
}

static void save_adapter(VcxState *vcx, VcxStream *s)
{
    VcxAdapter *adapter = &vcx->adapter;

    vcx_save_bytes(s, &vcx->conf.macaddr, ETH_ALEN);
    vcx_scheduler_save(&adapter->scheduler, s);
    vcx_faults_save(&adapter->faults, s);
    vcx_errors_save(&adapter->errors, s);
    vcx_drops_save(&vcx->pf.fn, s);
    vcx_port_save(&vcx->port, s);
    save_function(&vcx->pf, s);
    save_vfs(vcx, s);
    vcx_sriov_save(vcx, s);
    vcx_save_fields(s, &vmstate_vcx_gateway, &vcx->gateway);

    vcx_save_number(s, vcx->check);
    if (vcx->check) {
        vcx_checker_save(&vcx->checker, s);
    }
    if (VCX_HAS(adapter, REAL_TIME)) {
        vcx_real_time_save(&adapter->real_time, s);
    }
}

static void load_parts(VcxState *vcx, VcxStream *s)
{
    VcxAdapter *adapter = &vcx->adapter;

    vcx_scheduler_load(&adapter->scheduler, s);
    vcx_faults_load(&adapter->faults, s);
    vcx_errors_load(&adapter->errors, s);
    vcx_drops_load(&vcx->pf.fn, s);
    vcx_port_load(&vcx->port, s);
    load_function(&vcx->pf, s);
    load_vfs(vcx, s);
    vcx_sriov_load(vcx, s);
    if (s->version >= 3) {
        vcx_load_fields(s, &vmstate_vcx_gateway, &vcx->gateway);
    }

    vcx_load_number(s, "the property 'check'", vcx->check, vcx->check);
    if (vcx->check) {
        vcx_checker_load(&vcx->checker, s);
    }
    if (VCX_HAS(adapter, REAL_TIME)) {
        vcx_real_time_load(&adapter->real_time, s);
    }
}

/* Guest memory is the loaded one by now, so the old state must not write. */
static void start_afresh(VcxState *vcx)
{
    if (vcx->check) {
        vcx_checker_discard_stages(&vcx->checker);
    }
    vcx_ib_abandon(&vcx->port);
    vcx_stop_engines(vcx);
    vcx_start_engines(vcx);
}

static void load_adapter(VcxState *vcx, VcxStream *s)
{
    MACAddr mac;

    if (!vcx_load_mac(vcx, &mac, s)) {
        return;
    }
    vcx_link_change_mac(&vcx->port.link, &mac);
    start_afresh(vcx);
    load_parts(vcx, s);
    if (vcx_envelope_is_empty(s)) {
        vcx->is_loading = true;
        vcx_scheduler_resume(&vcx->adapter.scheduler, s);
    } else {
        /* If the guest is resumed anyway, it sees a fatal device error. */
        start_afresh(vcx);
        VCX_FOREACH_FUNCTION(fn, &vcx->adapter) {
            vcx_fw_halt(fn->fw);
        }
    }
}

static int put_adapter(QEMUFile *f, void *opaque, size_t size,
                       const VMStateField *field, JSONWriter *vmdesc)
{
    return vcx_envelope_put(f, opaque, save_adapter);
}

static int get_adapter(QEMUFile *f, void *opaque, size_t size,
                       const VMStateField *field)
{
    VcxState *vcx = opaque;
    uint64_t memory = MIN(vcx->settings.quotas.memory, INT64_MAX);

    return vcx_envelope_get(f, vcx, load_adapter, memory + BEYOND_MAX_MEMORY);
}

static const VMStateInfo vmstate_info_adapter = {
    .name = "vcx adapter",
    .get = get_adapter,
    .put = put_adapter,
};

static int end_loading(void *opaque, int version)
{
    VCX(opaque)->is_loading = false;
    return 0;
}

const VMStateDescription vmstate_vcx = {
    .name = TYPE_VCX,
    .version_id = 1,
    .minimum_version_id = 1,
    .post_load = end_loading,
    .fields = (const VMStateField[]) {
        VCX_VMSTATE_ENVELOPE("adapter", vmstate_info_adapter),
        VMSTATE_PCI_DEVICE(pf.parent_obj, VcxState),
        VMSTATE_MSIX(pf.parent_obj, VcxState),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription *const[]) {
        &vmstate_vcx_vfs, NULL
    },
};

bool vcx_reload(VcxState *s, Error **errp)
{
    g_autoptr(QIOChannelBuffer) buffer = vcx_state_buffer_new(s);
    QEMUFile *out = qemu_file_new_output(QIO_CHANNEL(buffer));
    QEMUFile *in = qemu_file_new_input(QIO_CHANNEL(buffer));
    bool is_loaded;

    vcx_vmstate_save(out, &vmstate_vcx, s);
    /* Loading looks one byte ahead. */
    qemu_put_byte(out, 0);
    qemu_fflush(out);
    buffer->offset = 0;
    is_loaded = vcx_vmstate_load(in, &vmstate_vcx, s);
    qemu_fclose(in);
    qemu_fclose(out);
    if (!is_loaded) {
        error_setg(errp,
                   "the adapter cannot load the state that it has just saved");
    }
    return is_loaded;
}
