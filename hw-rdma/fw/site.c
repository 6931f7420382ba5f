/*
 * vcx: placing a queue's ring and doorbell record where a command says
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/fw/site.h"
#include "hw/rdma/mem/umem.h"

/* A queue starts this fraction of a page, times page_offset, into it. */
#define LOG_PAGE_QUANTA 6

static bool list_from_input(VcxCommand *cmd, const VcxSite *site,
                            unsigned log_bytes, VcxPageList *list)
{
    unsigned page_shift = VCX_PAGE_SHIFT + site->log_page_size;
    uint64_t needed;

    *list = (VcxPageList) {
        .addresses = site->pas,
        .count = (cmd->in + cmd->in_size - site->pas) / sizeof(uint64_t),
        .page_shift = page_shift,
        .offset = site->skip + ((uint64_t)site->page_offset <<
                                (page_shift - LOG_PAGE_QUANTA)),
    };
    needed = vcx_pages_needed(list, log_bytes);
    return needed <= list->count ||
           vcx_refuse(cmd, VCX_STATUS_BAD_INPUT_LENGTH, "the queue needs %"
                      PRIu64 " pages but has %zu", needed, list->count);
}

static VcxUmem *check_umem(VcxCommand *cmd, uint32_t number, uint64_t start,
                           uint64_t len, unsigned alignment, bool is_written)
{
    VcxUmem *umem = vcx_lookup(cmd, VCX_KIND_UMEM, number);
    Error *err = NULL;

    if (!umem) {
        return NULL;
    }
    if (!vcx_umem_check_range(umem, start, len, is_written, &err)) {
        vcx_refuse_with(cmd, VCX_STATUS_BAD_PARAMETER, err);
        return NULL;
    }
    if (!QEMU_IS_ALIGNED(umem->offset + start, alignment)) {
        vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER, "offset %" PRIu64 " of UMEM "
                   "0x%x is not at an address that is a multiple of %u", start,
                   number, alignment);
        return NULL;
    }
    return umem;
}

static bool make_ring(VcxCommand *cmd, VcxRing *ring, const VcxPageList *list,
                      unsigned log_size, unsigned log_stride)
{
    Error *err = NULL;

    return vcx_ring_init(cmd->fn, ring, list, log_size, log_stride, &err) ||
           vcx_refuse_with(cmd, VCX_STATUS_NO_RESOURCES, err);
}

static bool make_umem_ring(VcxCommand *cmd, VcxRing *ring, const VcxSite *site,
                           unsigned log_size, unsigned log_stride)
{
    VcxUmem *umem = check_umem(cmd, site->umem, site->umem_offset,
                               site->skip + BIT_ULL(log_size + log_stride),
                               VCX_WQE_BLOCK, site->is_written);

    if (!umem) {
        return false;
    }
    vcx_object_hold(cmd->object, &umem->obj);
    return make_ring(cmd, ring, &(VcxPageList) {
        .addresses = umem->entries,
        .count = umem->page_count,
        .page_shift = umem->page_shift,
        .offset = umem->offset + site->umem_offset + site->skip,
    }, log_size, log_stride);
}

bool vcx_make_ring(VcxCommand *cmd, VcxRing *ring, const VcxSite *site,
                   unsigned log_size, unsigned log_stride)
{
    VcxPageList list;

    if (site->is_on_umem) {
        return make_umem_ring(cmd, ring, site, log_size, log_stride);
    }
    return list_from_input(cmd, site, log_size + log_stride, &list) &&
           make_ring(cmd, ring, &list, log_size, log_stride);
}

bool vcx_place_record(VcxCommand *cmd, dma_addr_t *record, bool is_on_umem,
                      uint32_t number)
{
    VcxUmem *umem;

    if (!is_on_umem) {
        return true;
    }
    umem = check_umem(cmd, number, *record, sizeof(VcxDoorbellRecord),
                      sizeof(VcxDoorbellRecord), false);
    if (umem) {
        vcx_object_hold(cmd->object, &umem->obj);
        *record = vcx_umem_address(umem, *record);
    }
    return umem;
}

bool vcx_make_wq(VcxCommand *cmd, VcxRing *ring, dma_addr_t *record,
                 const uint8_t *wq, unsigned min_log_stride,
                 unsigned max_log_stride)
{
    VcxSite site = {
        .pas = IFC_ADDR(wq, wq, pas),
        .log_page_size = IFC_GET(wq, wq, log_wq_pg_sz),
        .page_offset = IFC_GET(wq, wq, page_offset),
        .is_on_umem = IFC_GET(wq, wq, wq_umem_valid),
        .umem = IFC_GET(wq, wq, wq_umem_id),
        .umem_offset = IFC_GET(wq, wq, wq_umem_offset),
    };

    *record = IFC_GET(wq, wq, dbr_addr);
    return VCX_CHECK_FIELD(cmd, wq, wq, log_wq_sz, 0, VCX_LOG_MAX_WQ_SIZE) &&
           VCX_CHECK_FIELD(cmd, wq, wq, log_wq_stride, min_log_stride,
                           max_log_stride) &&
           vcx_place_record(cmd, record, IFC_GET(wq, wq, dbr_umem_valid),
                            IFC_GET(wq, wq, dbr_umem_id)) &&
           vcx_make_ring(cmd, ring, &site, IFC_GET(wq, wq, log_wq_sz),
                         IFC_GET(wq, wq, log_wq_stride));
}
