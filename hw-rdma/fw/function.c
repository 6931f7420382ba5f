/*
 * vcx: firmware commands that start and stop the PCI function
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/trace.h"

/* The version of the command interface in which SRQs are RMPs. */
#define SUPPORTED_ISSI  1

void vcx_fw_init(VcxFirmware *fw, VcxFunction *fn)
{
    *fw = (VcxFirmware) {
        .fn = fn,
        .port = fn->vport->port,
        .vport = fn->vport,
        .roce = fn->roce,
        .is_permitted = !vcx_is_vf(fn),
        .next_boot = vcx_nv_defaults(fn->settings),
        .tallies = g_new0(VcxTally, vcx_opcode_count() + 1),
    };
    fn->fw = fw;
    vcx_fw_init_queue(fw);
    vcx_fw_choose_capacity(fw);
    vcx_fw_reset(fw);
}

void vcx_fw_destroy(VcxFirmware *fw)
{
    g_free(fw->tallies);
}

VcxFirmware *vcx_fw_of_card(VcxFirmware *fw)
{
    VcxPort *port = fw->port;

    port = port->is_second && port->sibling ? port->sibling : port;
    return port->adapter->functions[0]->fw;
}

/* A driver that is still there sees a fatal error, and tries to recover. */
static void take_away(VcxFirmware *vf)
{
    vf->is_permitted = false;
    if (vf->state != VCX_FUNCTION_DISABLED) {
        vcx_fw_halt(vf);
    }
}

static void tear_down_adapter(VcxFirmware *pf)
{
    VCX_FOREACH_FUNCTION(fn, pf->fn->adapter) {
        if (vcx_is_vf(fn)) {
            take_away(fn->fw);
        }
        vcx_vport_reset_policy(fn->vport);
    }
    vcx_port_reset(pf->port);
}

static void tear_down(VcxFirmware *fw)
{
    vcx_objects_clear(&fw->fn->objects);
    vcx_roce_reset(fw->roce);
    if (vcx_is_vf(fw->fn)) {
        vcx_switch_forget(&fw->port->sw, fw->vport);
    } else {
        tear_down_adapter(fw);
    }
    vcx_vport_reset(fw->vport);
    fw->pages.for_objects = 0;
}

static void disable(VcxFirmware *fw)
{
    const VcxProfile *profile = fw->fn->settings->profile;
    g_autofree char *description =
        g_strdup_printf("MT%u %s   Mellanox Technologies", vcx_is_vf(fw->fn) ?
                        profile->vf_device_id : profile->device_id,
                        profile->product);

    tear_down(fw);
    fw->state = VCX_FUNCTION_DISABLED;
    fw->pages.count = 0;
    fw->issi = 0;
    fw->log_max_qp = fw->capacity.log_qps;
    fw->roce->atomics_in_host_order = false;
    fw->roce->faults_by_memory = false;
    strpadcpy((char *)fw->node_description, VCX_NODE_DESC_SIZE, description,
              '\0');
}

void vcx_fw_reset(VcxFirmware *fw)
{
    trace_vcx_fw_reset();
    vcx_fw_cancel_calls(fw);
    disable(fw);
    assert(fw->fn->settings->vfs || !vcx_memory_used(fw->fn->adapter));
    fw->fn->pending_vectors = 0;
    fw->has_queue = false;
    fw->halted = false;
}

void vcx_fw_halt(VcxFirmware *fw)
{
    vcx_fw_reset(fw);
    fw->halted = true;
}

void vcx_fw_break(VcxFirmware *fw, const VcxFate *fate)
{
    if (fate->rule) {
        vcx_errors_add(fw->fn, fate->rule,
                       "the function had a fatal error");
        vcx_fw_halt(fw);
    }
}

bool vcx_fw_survives(VcxFirmware *fw, VcxOccasion doorbell)
{
    if (!fw->halted && fw->fn->adapter->faults.armed) {
        VcxFaultEvent event = {
            .target = VCX_FAULT_TARGET_FUNCTION,
            .occasion = doorbell,
        };
        VcxFate fate = vcx_fault_point(fw->fn, &event);

        vcx_fw_break(fw, &fate);
    }
    return !fw->halted;
}

bool vcx_cmd_nop(VcxCommand *cmd)
{
    return true;
}

/* Both commands have the ID at the same offset, and 0 is the sender. */
static VcxFirmware *firmware_of(VcxCommand *cmd)
{
    unsigned id = IFC_GET(enable_hca_in, cmd->in, function_id);
    VcxFunction *fn = id ? vcx_function_of(cmd, id) : cmd->fn;

    return fn ? fn->fw : NULL;
}

bool vcx_cmd_enable_hca(VcxCommand *cmd)
{
    VcxFirmware *fw = firmware_of(cmd);

    if (!fw) {
        return false;
    }
    if (fw != cmd->fw) {
        fw->is_permitted = true;
    } else if (fw->is_permitted) {
        fw->state = MAX(fw->state, VCX_FUNCTION_ENABLED);
    }
    return fw->is_permitted || vcx_refuse(cmd, VCX_STATUS_BAD_SYSTEM_STATE,
                                          "the PF has not enabled this VF");
}

bool vcx_cmd_disable_hca(VcxCommand *cmd)
{
    VcxFirmware *fw = firmware_of(cmd);

    if (fw) {
        (fw == cmd->fw ? disable : take_away)(fw);
    }
    return fw;
}

bool vcx_cmd_init_hca(VcxCommand *cmd)
{
    if (cmd->fw->state == VCX_FUNCTION_RUNNING) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_SYSTEM_STATE,
                          "the function is running already");
    }
    if (cmd->fw->pages.count < cmd->fn->settings->firmware_pages) {
        return vcx_refuse(cmd, VCX_STATUS_NO_RESOURCES,
                          "the firmware has %u of its %u pages",
                          cmd->fw->pages.count,
                          cmd->fn->settings->firmware_pages);
    }
    cmd->fw->state = VCX_FUNCTION_RUNNING;
    return true;
}

bool vcx_cmd_teardown_hca(VcxCommand *cmd)
{
    if (!VCX_CHECK_FIELD(cmd, teardown_hca_in, cmd->in, profile, 0,
                         MLX5_TEARDOWN_HCA_IN_PROFILE_GRACEFUL_CLOSE)) {
        return false;
    }
    tear_down(cmd->fw);
    cmd->fw->state = VCX_FUNCTION_ENABLED;
    return true;
}

bool vcx_cmd_query_issi(VcxCommand *cmd)
{
    IFC_SET(query_issi_out, cmd->out, current_issi, cmd->fw->issi);
    IFC_SET(query_issi_out, cmd->out, supported_issi_dw0, BIT(SUPPORTED_ISSI));
    return true;
}

bool vcx_cmd_set_issi(VcxCommand *cmd)
{
    if (!VCX_CHECK_FIELD(cmd, set_issi_in, cmd->in, current_issi,
                         SUPPORTED_ISSI, SUPPORTED_ISSI)) {
        return false;
    }
    cmd->fw->issi = SUPPORTED_ISSI;
    return true;
}

bool vcx_cmd_query_adapter(VcxCommand *cmd)
{
    uint8_t *block = IFC_ADDR(query_adapter_out, cmd->out,
                              query_adapter_struct);

    IFC_SET(query_adapter_param_block, block, ieee_vendor_id, VCX_VENDOR_OUI);
    IFC_SET(query_adapter_param_block, block, vsd_vendor_id, VCX_PCI_VENDOR_ID);
    memcpy(IFC_ADDR(query_adapter_param_block, block, vsd_contd_psid),
           VCX_BOARD_ID, sizeof(VCX_BOARD_ID));
    return true;
}

bool vcx_cmd_destroy(VcxCommand *cmd)
{
    VcxObject *obj = cmd->object;

    if (obj->users) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE_STATE,
                          "%s 0x%x is in use", vcx_kind_name(obj->class->kind),
                          obj->number);
    }
    vcx_object_remove(&cmd->fn->objects, obj);
    return true;
}
