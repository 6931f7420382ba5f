/*
 * vcx: firmware commands for memory keys
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/mem/umem.h"
#include "hw/rdma/roce/paging.h"

/* The syndrome reported from real cards that ran out of keys. */
#define SYNDROME_NO_KEYS 0x2aac7c

#define MAX_PSVS_AT_ONCE 4

/* The new key's table is counted already, and the key itself is not. */
static bool check_quotas(VcxCommand *cmd, const VcxMkey *mkey)
{
    const VcxFunction *fn = cmd->fn;
    uint64_t quota = fn->settings->quotas.translation_memory;
    uint64_t used = fn->translation_memory;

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

static bool set_up(VcxCommand *cmd, VcxMkey *mkey, const uint8_t *mkc)
{
    Error *err = NULL;

    if (!vcx_mkey_check_context(cmd->fn, mkc, &err)) {
        return vcx_refuse_with(cmd, VCX_STATUS_BAD_PARAMETER, err);
    }
    /* The kernel's keys do not hold their PD, because a UMR can change it. */
    if (!vcx_lookup(cmd, VCX_KIND_PD, IFC_GET(mkc, mkc, pd)) ||
        !vcx_claim(cmd, VCX_KIND_PD, IFC_GET(mkc, mkc, pd))) {
        return false;
    }
    vcx_mkey_set_up(mkey, mkc);
    return check_quotas(cmd, mkey);
}

/*
 * Gives @mkc the largest pages in which its addresses and the UMEM's bytes
 * from @offset on have the same places.  Returns how many it needs, or 0.
 */
static uint64_t fit_to_umem(VcxCommand *cmd, uint8_t *mkc, const VcxUmem *umem,
                            uint64_t offset)
{
    uint64_t start = IFC_GET(mkc, mkc, start_addr);
    uint64_t length = IFC_GET(mkc, mkc, len);
    bool is_written = IFC_GET(mkc, mkc, lw) || IFC_GET(mkc, mkc, rw) ||
                      IFC_GET(mkc, mkc, a);
    unsigned shift = MIN(ctz64(start ^ (umem->offset + offset)),
                         MIN(umem->page_shift,
                             vcx_mkey_max_page_shift(cmd->fn,
                                                     VCX_MKEY_MODE_MTT)));
    Error *err = NULL;
    uint64_t pages;

    if (!vcx_umem_check_range(umem, offset, length, is_written, &err)) {
        return vcx_refuse_with(cmd, VCX_STATUS_BAD_PARAMETER, err);
    }
    if (shift < VCX_PAGE_SHIFT) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER, "start_addr and the "
                          "UMEM's memory have different offsets in a page");
    }
    pages = DIV_ROUND_UP(extract64(start, 0, shift) + length, BIT_ULL(shift));
    IFC_SET(mkc, mkc, log_page_size, shift);
    IFC_SET(mkc, mkc, translations_octword_size, DIV_ROUND_UP(pages, 2));
    return VCX_CHECK_FIELD(cmd, mkc, mkc, length64, 0, 0) &&
           VCX_CHECK_FIELD(cmd, mkc, mkc, len, 1, UINT64_MAX) &&
           vcx_check_range(cmd, "the number of pages", pages, 1,
                           VCX_MAX_UMEM_PAGES) ? pages : 0;
}

static bool load_umem(VcxCommand *cmd, VcxMkey *mkey, const VcxUmem *umem,
                      uint64_t offset, uint64_t pages)
{
    size_t len = ROUND_UP(pages * sizeof(uint64_t), VCX_OCTOWORD);
    g_autofree uint64_t *list = g_malloc0(len);
    unsigned shift = mkey->terms.page_shift;
    unsigned rights = VCX_MTT_READ | (umem->is_writable ? VCX_MTT_WRITE : 0);
    Error *err = NULL;

    /* The first page may begin before the UMEM does, which wraps around. */
    offset -= extract64(mkey->terms.start, 0, shift);
    for (uint64_t i = 0; i < pages; i++) {
        list[i] = cpu_to_be64(vcx_umem_address(umem, offset + (i << shift)) |
                              rights);
    }
    return vcx_mkey_fill(mkey, 0, list, len, &err) ||
           vcx_refuse_with(cmd, VCX_STATUS_NO_RESOURCES, err);
}

static bool create_on_umem(VcxCommand *cmd, VcxMkey *mkey, const uint8_t *given)
{
    const VcxUmem *umem = vcx_acquire(cmd, VCX_KIND_UMEM,
                                      ifc_get(cmd->in, MKEY_IN_UMEM));
    uint64_t offset = ifc_get(cmd->in, MKEY_IN_UMEM_OFFSET);
    uint8_t mkc[IFC_SIZE(mkc)];
    uint64_t pages;

    memcpy(mkc, given, sizeof(mkc));
    pages = umem ? fit_to_umem(cmd, mkc, umem, offset) : 0;
    return pages && set_up(cmd, mkey, mkc) &&
           load_umem(cmd, mkey, umem, offset, pages);
}

bool vcx_cmd_create_mkey(VcxCommand *cmd)
{
    const uint8_t *mkc = IFC_ADDR(create_mkey_in, cmd->in,
                                  memory_key_mkey_entry);
    bool is_on_umem = IFC_GET(create_mkey_in, cmd->in, mkey_umem_valid);
    VcxMkey *mkey = container_of(cmd->object, VcxMkey, obj);
    VcxMkeyMode mode = vcx_mkc_mode(mkc);

    if (is_on_umem && mode == VCX_MKEY_MODE_MTT) {
        return create_on_umem(cmd, mkey, mkc);
    }
    /* An indirect key reaches only the keys of its own PD. */
    if ((is_on_umem || cmd->user) && !vcx_mode_is_indirect(mode)) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER, "a process's key must "
                          "be indirect, or an MTT key on a UMEM");
    }
    return set_up(cmd, mkey, mkc) && load_list(cmd, mkey);
}

bool vcx_cmd_query_mkey(VcxCommand *cmd)
{
    VcxMkey *mkey = container_of(cmd->object, VcxMkey, obj);
    size_t start = IFC_OFFSET(query_mkey_out, bsf0_klm0_pas_mtt0_1);

    memcpy(IFC_ADDR(query_mkey_out, cmd->out, memory_key_mkey_entry),
           mkey->context, sizeof(mkey->context));
    /* Bus addresses are no business of a process. */
    if (cmd->user && !vcx_mode_is_indirect(mkey->mode)) {
        return true;
    }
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
    IFC_SET(query_special_contexts_out, cmd->out, dump_fill_mkey,
            VCX_KEY_DUMP_FILL);
    return true;
}

static bool fill_psv(VcxCommand *cmd)
{
    VcxPsv *psv = container_of(cmd->object, VcxPsv, obj);

    psv->pd = IFC_GET(create_psv_in, cmd->in, pd);
    return vcx_lookup(cmd, VCX_KIND_PD, psv->pd) &&
           vcx_claim(cmd, VCX_KIND_PD, psv->pd);
}

bool vcx_cmd_create_psv(VcxCommand *cmd)
{
    static const IfcField numbers[MAX_PSVS_AT_ONCE] = {
        IFC_FIELD(create_psv_out, psv0_index),
        IFC_FIELD(create_psv_out, psv1_index),
        IFC_FIELD(create_psv_out, psv2_index),
        IFC_FIELD(create_psv_out, psv3_index),
    };
    unsigned count = IFC_GET(create_psv_in, cmd->in, num_psv);
    VcxObject *made[MAX_PSVS_AT_ONCE];

    if (!vcx_check_feature(cmd, VCX_HAS(cmd->fn, SIGNATURES),
                           "signature offload") ||
        !vcx_check_range(cmd, "num_psv", count, 1, MAX_PSVS_AT_ONCE)) {
        return false;
    }
    for (unsigned i = 0; i < count; i++) {
        if (!vcx_create(cmd, VCX_KIND_PSV, fill_psv)) {
            while (i--) {
                vcx_object_remove(&cmd->fn->objects, made[i]);
            }
            return false;
        }
        made[i] = cmd->object;
        ifc_set(cmd->out, numbers[i], made[i]->number);
    }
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
