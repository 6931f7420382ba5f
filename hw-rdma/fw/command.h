/*
 * vcx: the state of one firmware command, and helpers for its handler
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FW_COMMAND_H
#define VCX_FW_COMMAND_H

#include "hw/rdma/vcx-devx.h"
#include "hw/rdma/fw/firmware.h"

/* A process that has the device open.  Its number is the uid of a command. */
typedef struct VcxUser {
    VcxObject obj;
    bool may_send_frames;
} VcxUser;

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
    uint16_t uid;
    /* NULL if the command is the kernel's. */
    VcxUser *user;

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
bool vcx_check_input(VcxCommand *cmd, size_t size);
/* @what ends the sentence "the adapter has no". */
bool vcx_check_feature(VcxCommand *cmd, bool is_present, const char *what);
bool vcx_check_quota(VcxCommand *cmd, VcxKind kind, uint32_t quota,
                     VcxStatus status);
bool vcx_check_range(VcxCommand *cmd, const char *name, uint64_t value,
                     uint64_t min, uint64_t max);

/* Checks that the kernel sent the command, and to a PF. */
bool vcx_check_manager(VcxCommand *cmd);

/* Finds a function by its ID, which only the manager may do. */
VcxFunction *vcx_function_of(VcxCommand *cmd, unsigned id);
/* Finds the vport that the input names.  Vport 0 is always the sender's own. */
VcxVport *vcx_vport_of(VcxCommand *cmd);
/* The same, for a command by which the PF sets up a VF. */
VcxVport *vcx_vf_vport_of(VcxCommand *cmd);

#define VCX_CHECK_FIELD(cmd, layout, buf, field, min, max) \
    vcx_check_range(cmd, #field, IFC_GET(layout, buf, field), min, max)

/* Checks a mask that selects the fields to modify. */
bool vcx_check_mask(VcxCommand *cmd, uint64_t mask, uint64_t allowed);

/* The bit that stands for @field, where a layout spells a mask out. */
#define VCX_MASK_BIT(layout, field) \
    BIT_ULL(IFC_SIZE(layout) * 8 - 1 - IFC_BIT_OFFSET(layout, field))

static inline bool vcx_may_change(uint16_t uid, const VcxObject *obj)
{
    return !vcx_uid_is_user(uid) || obj->uid == uid;
}

/*
 * The kernel finds any object, and a user context only its own and the shared
 * ones.  The second is for an object to be changed, which must be its own.
 */
void *vcx_lookup(VcxCommand *cmd, VcxKind kind, uint32_t number);
void *vcx_lookup_own(VcxCommand *cmd, VcxKind kind, uint32_t number);

/* Looks an object up, and keeps it for as long as cmd->object lives. */
void *vcx_acquire(VcxCommand *cmd, VcxKind kind, uint32_t number);

/*
 * For an object that cmd->object keeps only the number of.  If a process could
 * free its PD and keep using the number, that would come to name another's.
 * So this acquires the object for a user context, and trusts the kernel.
 */
bool vcx_claim(VcxCommand *cmd, VcxKind kind, uint32_t number);

/* The same without a hold, for a number where 0 means none. */
bool vcx_check_optional(VcxCommand *cmd, VcxKind kind, uint32_t number);

/* Has @fill complete a new cmd->object, and adds that if it succeeds. */
bool vcx_create(VcxCommand *cmd, VcxKind kind, VcxHandler *fill);

/* user.c */
extern const VcxObjectClass vcx_user_class;
VcxHandler vcx_cmd_create_user, vcx_cmd_create_umem, vcx_cmd_create_general;

/* Returns VCX_KIND__MAX if the adapter has no such general objects. */
VcxKind vcx_general_kind(const VcxFunction *fn, unsigned type);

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

/* capacity.c */
/* Chooses the largest part of the profile's capacity that max-memory holds. */
void vcx_fw_choose_capacity(VcxFirmware *fw);
void vcx_fw_save_capacity(VcxFirmware *fw, VcxStream *s);
void vcx_fw_load_capacity(VcxFirmware *fw, VcxStream *s);

/* extension-caps.c; each fills in its part of one page */
void vcx_fill_extensions(uint8_t *page, const VcxFunction *fn);
void vcx_fill_device_memory(uint8_t *page, const VcxFunction *fn);
void vcx_fill_qos(uint8_t *page, const VcxFunction *fn);

/* steering-caps.c; likewise */
void vcx_fill_switching(uint8_t *page, const VcxFunction *fn);
void vcx_fill_flow_tables(uint8_t *page, const VcxFunction *fn);
void vcx_fill_eswitch_tables(uint8_t *page);
void vcx_fill_eswitch(uint8_t *page);

/* mkey.c */
VcxHandler vcx_cmd_create_mkey, vcx_cmd_query_mkey, vcx_cmd_query_special_keys,
    vcx_cmd_page_fault_resume, vcx_cmd_create_psv;

/* device-memory.c */
VcxHandler vcx_cmd_alloc_memic, vcx_cmd_modify_memic, vcx_cmd_dealloc_memic;

/* events.c */
VcxHandler vcx_cmd_create_eq, vcx_cmd_query_eq, vcx_cmd_create_cq,
    vcx_cmd_query_cq, vcx_cmd_modify_cq;

/* qp.c */
VcxHandler vcx_cmd_create_qp, vcx_cmd_destroy_qp, vcx_cmd_query_qp,
    vcx_cmd_qp_to_error, vcx_cmd_qp_to_reset;

/* Checks the quota, and acquires the QP's PD and its CQ and SRQ to receive. */
bool vcx_equip_qp(VcxCommand *cmd, VcxQp *qp);

/* transition.c */
VcxHandler vcx_cmd_modify_qp;

/* Checks what the context @qpc must have for @qp to enter @state. */
bool vcx_check_qp_context(VcxCommand *cmd, VcxQp *qp, const uint8_t *qpc,
                          uint8_t state);

/* dct.c */
VcxHandler vcx_cmd_create_dct, vcx_cmd_query_dct, vcx_cmd_drain_dct,
    vcx_cmd_destroy_dct;

/* A DCT is a QP to the engine, but each has commands of its own. */
bool vcx_check_dct_or_qp(VcxCommand *cmd);

/* multicast.c */
VcxHandler vcx_cmd_attach_to_mcg, vcx_cmd_detach_from_mcg;

/* srq.c */
VcxHandler vcx_cmd_create_rmp, vcx_cmd_modify_rmp, vcx_cmd_query_rmp,
    vcx_cmd_create_xrc_srq, vcx_cmd_arm_xrc_srq, vcx_cmd_query_xrc_srq;

/* vport.c */
VcxHandler vcx_cmd_query_vport_state, vcx_cmd_query_nic_vport_context,
    vcx_cmd_modify_nic_vport_context, vcx_cmd_query_vport_counter,
    vcx_cmd_query_q_counter;

/* Whether the command may clear the counters of the vport, if it @clears. */
bool vcx_check_clear(VcxCommand *cmd, bool clears);

/* The GUID of the whole card. */
uint64_t vcx_card_guid(VcxFirmware *fw);

/* gid.c */
VcxHandler vcx_cmd_set_roce_address, vcx_cmd_query_roce_address,
    vcx_cmd_query_pkey;

/* infiniband.c */
VcxHandler vcx_cmd_mad_ifc, vcx_cmd_query_hca_vport_context,
    vcx_cmd_modify_hca_vport_context, vcx_cmd_query_hca_vport_gid;

/* registers.c */
VcxHandler vcx_cmd_access_reg;

/* ethernet.c */
VcxHandler vcx_cmd_create_tis, vcx_cmd_modify_tis, vcx_cmd_query_tis,
    vcx_cmd_create_sq, vcx_cmd_modify_sq, vcx_cmd_query_sq, vcx_cmd_create_rq,
    vcx_cmd_modify_rq, vcx_cmd_query_rq, vcx_cmd_set_rate;

/* rss.c */
VcxHandler vcx_cmd_create_rqt, vcx_cmd_modify_rqt, vcx_cmd_create_tir,
    vcx_cmd_modify_tir;

/* flow-table.c */
VcxHandler vcx_cmd_set_flow_table_root, vcx_cmd_create_flow_table,
    vcx_cmd_modify_flow_table, vcx_cmd_destroy_flow_table,
    vcx_cmd_create_flow_group, vcx_cmd_destroy_flow_group;

/* Checks that frames may go on from @table to the table @number. */
bool vcx_check_next_table(VcxCommand *cmd, const VcxFlowTable *table,
                          uint32_t number);
/* Finds a group of the table that the command names. */
VcxFlowGroup *vcx_lookup_group(VcxCommand *cmd, uint32_t id);

/* flow-entry.c */
VcxHandler vcx_cmd_set_flow_entry, vcx_cmd_delete_flow_entry,
    vcx_cmd_alloc_rewrite, vcx_cmd_alloc_reformat, vcx_cmd_alloc_flow_counter,
    vcx_cmd_query_flow_counter;

/* eswitch.c */
VcxHandler vcx_cmd_modify_vport_state, vcx_cmd_modify_esw_vport_context,
    vcx_cmd_query_esw_vport_context, vcx_cmd_query_esw_functions;

/* lag.c */
VcxHandler vcx_cmd_create_lag, vcx_cmd_modify_lag, vcx_cmd_query_lag,
    vcx_cmd_destroy_lag, vcx_cmd_bond_vport, vcx_cmd_part_vport;

/* congestion.c */
VcxHandler vcx_cmd_query_cong_statistics, vcx_cmd_query_cong_params,
    vcx_cmd_modify_cong_params;

#endif
