/*
 * vcx: the state of one firmware command, and helpers for its handler
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FW_COMMAND_H
#define VCX_FW_COMMAND_H

#include "hw/rdma/fw/firmware.h"

/*
 * The input is a private copy, at least as long as the opcode's layout.  The
 * output is zeroed, and also at least as long as its layout.
 */
typedef struct VcxCommand {
    VcxFirmware *fw;
    VcxFunction *fn;
    const uint8_t *in;
    size_t in_size;
    uint8_t *out;
    size_t out_size;
    uint16_t opcode;
    uint16_t op_mod;

    /* The object that the command creates or names, if any. */
    VcxObject *object;

    VcxStatus status;
    uint32_t syndrome;
    char *reason;
} VcxCommand;

/* Returns false, after vcx_refuse(), if the command fails. */
typedef bool VcxHandler(VcxCommand *cmd);

/* Asks the fault rules about a command that has just been handed over. */
VcxFate vcx_fw_fate(VcxFirmware *fw, const uint8_t *in, size_t in_size);

const VcxObjectClass *vcx_class_of(VcxKind kind);
void vcx_fw_save_objects(VcxFirmware *fw, VcxStream *s);
void vcx_fw_load_objects(VcxFirmware *fw, VcxStream *s);

void vcx_fw_init_queue(VcxFirmware *fw);
/* Forgets the commands that are in flight. */
void vcx_fw_cancel_calls(VcxFirmware *fw);

/* Carries out @in, or fails it, and returns at least @out_size bytes. */
uint8_t *vcx_fw_execute(VcxFirmware *fw, const uint8_t *in, size_t in_size,
                        size_t out_size, const VcxFate *fate);

/* These return false, for a handler to pass on.  The second frees @err. */
bool vcx_refuse(VcxCommand *cmd, VcxStatus status, const char *fmt, ...)
    G_GNUC_PRINTF(3, 4);
bool vcx_refuse_with(VcxCommand *cmd, VcxStatus status, Error *err);

/* Refuses a request that a card supports and this device does not. */
bool vcx_unimplemented(VcxCommand *cmd, VcxStatus status, const char *what,
                       unsigned value);

/* All of the following refuse the command when they fail. */
bool vcx_check_quota(VcxCommand *cmd, VcxKind kind, uint32_t quota,
                     VcxStatus status);
bool vcx_check_memory(VcxCommand *cmd, uint64_t bytes);
bool vcx_check_range(VcxCommand *cmd, const char *name, uint64_t value,
                     uint64_t min, uint64_t max);

#define VCX_CHECK_FIELD(cmd, layout, buf, field, min, max) \
    vcx_check_range(cmd, #field, IFC_GET(layout, buf, field), min, max)

/* Checks a mask that selects the fields to modify. */
bool vcx_check_mask(VcxCommand *cmd, uint64_t mask, uint64_t allowed);

/* The bit that stands for @field, where a layout spells a mask out. */
#define VCX_MASK_BIT(layout, field) \
    BIT_ULL(IFC_SIZE(layout) * 8 - 1 - IFC_BIT_OFFSET(layout, field))

void *vcx_lookup(VcxCommand *cmd, VcxKind kind, uint32_t number);

/* Looks an object up, and keeps it for as long as cmd->object lives. */
void *vcx_acquire(VcxCommand *cmd, VcxKind kind, uint32_t number);

/* Describes the addresses from @pas to the end of the input. */
VcxPageList vcx_page_list(VcxCommand *cmd, const uint8_t *pas,
                          unsigned log_page_size, unsigned page_offset);
bool vcx_make_ring(VcxCommand *cmd, VcxRing *ring, const VcxPageList *list,
                   unsigned log_size, unsigned log_stride);

/* Makes the ring of a "wq" layout, whose page list ends the input. */
bool vcx_make_wq_ring(VcxCommand *cmd, VcxRing *ring, const uint8_t *wq,
                      unsigned min_log_stride, unsigned max_log_stride);

/* function.c */
VcxHandler vcx_cmd_nop, vcx_cmd_enable_hca, vcx_cmd_disable_hca,
    vcx_cmd_init_hca, vcx_cmd_teardown_hca, vcx_cmd_query_issi,
    vcx_cmd_set_issi, vcx_cmd_query_adapter, vcx_cmd_destroy;

/* pages.c */
VcxHandler vcx_cmd_query_pages, vcx_cmd_manage_pages;

/* Asks for pages, or offers some back, if the objects now call for that. */
void vcx_fw_balance_pages(VcxFirmware *fw);

/* caps.c */
VcxHandler vcx_cmd_query_hca_cap, vcx_cmd_set_hca_cap;

/* Chooses the largest part of the profile's capacity that max-memory holds. */
void vcx_fw_choose_capacity(VcxFirmware *fw);
/* Makes room for that many objects, while there are none. */
void vcx_fw_apply_capacity(VcxFirmware *fw);

/* mkey.c */
VcxHandler vcx_cmd_create_mkey, vcx_cmd_query_mkey, vcx_cmd_query_special_keys,
    vcx_cmd_page_fault_resume;

/* events.c */
VcxHandler vcx_cmd_create_eq, vcx_cmd_query_eq, vcx_cmd_create_cq,
    vcx_cmd_query_cq, vcx_cmd_modify_cq;

/* qp.c */
VcxHandler vcx_cmd_create_qp, vcx_cmd_destroy_qp, vcx_cmd_query_qp,
    vcx_cmd_modify_qp, vcx_cmd_qp_to_error, vcx_cmd_qp_to_reset;

/* multicast.c */
VcxHandler vcx_cmd_attach_to_mcg, vcx_cmd_detach_from_mcg;

/* srq.c */
VcxHandler vcx_cmd_create_rmp, vcx_cmd_modify_rmp, vcx_cmd_query_rmp,
    vcx_cmd_create_xrc_srq, vcx_cmd_arm_xrc_srq, vcx_cmd_query_xrc_srq;

/* vport.c */
VcxHandler vcx_cmd_query_vport_state, vcx_cmd_query_nic_vport_context,
    vcx_cmd_modify_nic_vport_context, vcx_cmd_set_roce_address,
    vcx_cmd_query_roce_address, vcx_cmd_query_pkey,
    vcx_cmd_query_vport_counter, vcx_cmd_query_cong_statistics,
    vcx_cmd_query_q_counter;

/* registers.c */
VcxHandler vcx_cmd_access_reg;

/* ethernet.c */
VcxHandler vcx_cmd_create_tis, vcx_cmd_modify_tis, vcx_cmd_query_tis,
    vcx_cmd_create_sq, vcx_cmd_modify_sq, vcx_cmd_query_sq, vcx_cmd_create_rq,
    vcx_cmd_modify_rq, vcx_cmd_query_rq;

/* steering.c */
VcxHandler vcx_cmd_create_rqt, vcx_cmd_modify_rqt, vcx_cmd_create_tir,
    vcx_cmd_modify_tir, vcx_cmd_set_flow_table_root, vcx_cmd_create_flow_table,
    vcx_cmd_modify_flow_table, vcx_cmd_destroy_flow_table,
    vcx_cmd_create_flow_group, vcx_cmd_destroy_flow_group,
    vcx_cmd_set_flow_entry, vcx_cmd_delete_flow_entry;

#endif
