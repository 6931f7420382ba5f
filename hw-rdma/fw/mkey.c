/*
 * vcx: firmware commands for memory keys
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/roce/paging.h"

/* Syndromes reported from real cards that ran out of keys. */
#define SYNDROME_NO_KEYS 0x2aac7c

/* The new key's table is counted already, and the key itself is not. */
static bool check_quotas(VcxCommand *cmd, const VcxMkey *mkey)
{
    const VcxFunction *fn = cmd->fn;
    uint64_t quota = fn->settings->quotas.translation_memory;
    uint64_t used = fn->adapter->translation_memory;

    if (!vcx_check_quota(cmd, VCX_KIND_MKEY, fn->settings->quotas.mkeys,
                         VCX_STATUS_NO_RESOURCES)) {
        cmd->syndrome = SYNDROME_NO_KEYS;
        return false;
    }
    return used <= quota ||
           vcx_refuse(cmd, VCX_STATUS_NO_RESOURCES, "the table needs %" PRIu64
                      " bytes of translation memory, and %" PRIu64 " of %"
                      PRIu64 " are left", mkey->table.size,
                      quota + mkey->table.size - used, quota);
}

static bool load_list(VcxCommand *cmd, VcxMkey *mkey)
{
    size_t len = IFC_GET(create_mkey_in, cmd->in,
                         translations_octword_actual_size) * VCX_OCTOWORD;
    g_autofree uint8_t *list = NULL;
    Error *err = NULL;

    if (len > mkey->table.size) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                          "the list is longer than the key's capacity");
    }
    if (len > cmd->in_size - IFC_SIZE(create_mkey_in)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_INPUT_LENGTH,
                          "the list is longer than the input");
    }

    list = g_memdup2(IFC_ADDR(create_mkey_in, cmd->in, klm_pas_mtt), len);
    if (mkey->mode == VCX_MKEY_MODE_MTT &&
        !IFC_GET(create_mkey_in, cmd->in, pg_access)) {
        for (size_t at = 0; at < len; at += sizeof(uint64_t)) {
            stq_be_p(list + at,
                     ldq_be_p(list + at) | VCX_MTT_READ | VCX_MTT_WRITE);
        }
    }
    return vcx_mkey_fill(mkey, 0, list, len, &err) ||
           vcx_refuse_with(cmd, VCX_STATUS_NO_RESOURCES, err);
}

bool vcx_cmd_create_mkey(VcxCommand *cmd)
{
    const uint8_t *mkc = IFC_ADDR(create_mkey_in, cmd->in,
                                  memory_key_mkey_entry);
    VcxMkey *mkey = container_of(cmd->object, VcxMkey, obj);
    Error *err = NULL;

    if (!vcx_mkey_check_context(cmd->fn, mkc, &err)) {
        return vcx_refuse_with(cmd, VCX_STATUS_BAD_PARAMETER, err);
    }
    /* The PD is not held, because a UMR can change it. */
    if (!vcx_lookup(cmd, VCX_KIND_PD, IFC_GET(mkc, mkc, pd))) {
        return false;
    }
    vcx_mkey_set_up(mkey, mkc);
    return check_quotas(cmd, mkey) && load_list(cmd, mkey);
}

bool vcx_cmd_query_mkey(VcxCommand *cmd)
{
    VcxMkey *mkey = container_of(cmd->object, VcxMkey, obj);
    size_t start = IFC_OFFSET(query_mkey_out, bsf0_klm0_pas_mtt0_1);

    memcpy(IFC_ADDR(query_mkey_out, cmd->out, memory_key_mkey_entry),
           mkey->context, sizeof(mkey->context));
    for (size_t at = start; at + VCX_OCTOWORD <= cmd->out_size;
         at += VCX_OCTOWORD) {
        memcpy(cmd->out + at, vcx_table_entry(&mkey->table, at - start),
               VCX_OCTOWORD);
    }
    return true;
}

bool vcx_cmd_query_special_keys(VcxCommand *cmd)
{
    IFC_SET(query_special_contexts_out, cmd->out, null_mkey, VCX_KEY_NULL);
    return true;
}

bool vcx_cmd_page_fault_resume(VcxCommand *cmd)
{
    const uint8_t *info = IFC_ADDR(page_fault_resume_in, cmd->in,
                                   page_fault_info);

    if (!cmd->fw->roce->faults_by_memory) {
        vcx_paging_resume(cmd->fn,
                          IFC_GET(trans_page_fault_info, info, fault_token),
                          IFC_GET(trans_page_fault_info, info, error));
        return true;
    }
    if (!VCX_CHECK_FIELD(cmd, mem_page_fault_info, info, fault_token_47_32,
                         VCX_MEMORY_TOKEN_HIGH, VCX_MEMORY_TOKEN_HIGH)) {
        return false;
    }
    vcx_paging_resume(cmd->fn,
                      IFC_GET(mem_page_fault_info, info, fault_token_31_0),
                      IFC_GET(mem_page_fault_info, info, error));
    return true;
}
