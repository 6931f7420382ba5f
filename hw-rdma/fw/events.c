/*
 * vcx: firmware commands for event and completion queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/site.h"

#define LOG_ENTRY_SIZE 6

/* The third size is 128 bytes too, with padding that we need not write. */
#define CQE_SIZE_128_PADDED 2

enum {
    MODIFY_CQ_PERIOD = 1 << 0,
    MODIFY_CQ_COUNT = 1 << 1,
    MODIFY_CQ_OVERRUN = 1 << 2,
    MODIFY_CQ_PERIOD_MODE = 1 << 4,
};

bool vcx_cmd_create_eq(VcxCommand *cmd)
{
    const uint8_t *eqc = IFC_ADDR(create_eq_in, cmd->in, eq_context_entry);
    VcxSite site = {
        .pas = IFC_ADDR(create_eq_in, cmd->in, pas),
        .log_page_size = IFC_GET(eqc, eqc, log_page_size),
        .page_offset = IFC_GET(eqc, eqc, page_offset),
    };
    VcxEq *eq = container_of(cmd->object, VcxEq, obj);

    vcx_eq_subscribe(eq, IFC_GET(create_eq_in, cmd->in, event_bitmask[0]));
    eq->uar = IFC_GET(eqc, eqc, uar_page);
    eq->vector = IFC_GET(eqc, eqc, intr);
    eq->ignore_overrun = IFC_GET(eqc, eqc, oi);
    return VCX_CHECK_FIELD(cmd, eqc, eqc, intr, 0, VCX_VECTORS - 1) &&
           VCX_CHECK_FIELD(cmd, eqc, eqc, log_eq_size, 0,
                           VCX_LOG_MAX_EQ_SIZE) &&
           vcx_lookup(cmd, VCX_KIND_UAR, eq->uar) &&
           vcx_make_ring(cmd, &eq->ring, &site, IFC_GET(eqc, eqc, log_eq_size),
                         LOG_ENTRY_SIZE);
}

bool vcx_cmd_query_eq(VcxCommand *cmd)
{
    VcxEq *eq = container_of(cmd->object, VcxEq, obj);
    uint8_t *eqc = IFC_ADDR(query_eq_out, cmd->out, eq_context_entry);

    IFC_SET(eqc, eqc, status, eq->state == VCX_RING_STATE_OK ?
            MLX5_EQC_STATUS_OK : MLX5_EQC_STATUS_EQ_WRITE_FAILURE);
    IFC_SET(eqc, eqc, st, eq->armed ? MLX5_EQC_ST_ARMED : MLX5_EQC_ST_FIRED);
    IFC_SET(eqc, eqc, oi, eq->ignore_overrun);
    IFC_SET(eqc, eqc, log_eq_size, eq->ring.log_size);
    IFC_SET(eqc, eqc, log_page_size, eq->ring.page_shift - VCX_PAGE_SHIFT);
    IFC_SET(eqc, eqc, uar_page, eq->uar);
    IFC_SET(eqc, eqc, intr, eq->vector);
    IFC_SET(eqc, eqc, consumer_counter, eq->consumer);
    IFC_SET(eqc, eqc, producer_counter, eq->producer);
    IFC_SET(query_eq_out, cmd->out, event_bitmask, eq->events);
    return true;
}

/* MODIFY_CQ has these fields where CREATE_CQ has them. */
static VcxSite cq_site(VcxCommand *cmd)
{
    const uint8_t *cqc = IFC_ADDR(create_cq_in, cmd->in, cq_context);
    bool is_on_umem = IFC_GET(create_cq_in, cmd->in, cq_umem_valid);

    return (VcxSite) {
        .pas = IFC_ADDR(create_cq_in, cmd->in, pas),
        .log_page_size = IFC_GET(cqc, cqc, log_page_size),
        .page_offset = IFC_GET(cqc, cqc, page_offset),
        .is_on_umem = is_on_umem,
        .umem = is_on_umem ? ifc_get(cmd->in, CQ_IN_UMEM) : 0,
        .umem_offset = ifc_get(cmd->in, CQ_IN_UMEM_OFFSET),
        .is_written = true,
    };
}

static bool make_cq_ring(VcxCommand *cmd, VcxRing *ring, const uint8_t *cqc,
                         const VcxSite *site)
{
    bool wide = IFC_GET(cqc, cqc, cqe_sz) != MLX5_CQC_CQE_SZ_64_BYTES;

    return VCX_CHECK_FIELD(cmd, cqc, cqc, cqe_sz, 0, CQE_SIZE_128_PADDED) &&
           VCX_CHECK_FIELD(cmd, cqc, cqc, log_cq_size, 0,
                           VCX_LOG_MAX_CQ_SIZE) &&
           vcx_make_ring(cmd, ring, site, IFC_GET(cqc, cqc, log_cq_size),
                         LOG_ENTRY_SIZE + wide);
}

/* cqe_comp_en allows compression, and does not demand it. */
bool vcx_cmd_create_cq(VcxCommand *cmd)
{
    const uint8_t *cqc = IFC_ADDR(create_cq_in, cmd->in, cq_context);
    VcxCq *cq = container_of(cmd->object, VcxCq, obj);
    VcxSite site = cq_site(cmd);

    memcpy(cq->context, cqc, sizeof(cq->context));
    cq->ring_umem = site.umem;
    cq->record = IFC_GET(cqc, cqc, dbr_addr);
    cq->uar = IFC_GET(cqc, cqc, uar_page);
    cq->ignore_overrun = IFC_GET(cqc, cqc, oi);
    cq->eq = vcx_acquire(cmd, VCX_KIND_EQ,
                         IFC_GET(cqc, cqc, c_eqn_or_apu_element));
    return cq->eq &&
           vcx_check_quota(cmd, VCX_KIND_CQ, cmd->fn->settings->quotas.cqs,
                           VCX_STATUS_LIMIT_EXCEEDED) &&
           VCX_CHECK_FIELD(cmd, cqc, cqc, cc, 0, 0) &&
           VCX_CHECK_FIELD(cmd, cqc, cqc, cqe_compression_layout, 0, 0) &&
           VCX_CHECK_FIELD(cmd, cqc, cqc, cq_period_mode, 0, 0) &&
           vcx_lookup(cmd, VCX_KIND_UAR, cq->uar) &&
           vcx_place_record(cmd, &cq->record, IFC_GET(cqc, cqc, dbr_umem_valid),
                            ifc_get(cqc, CQC_RECORD_UMEM)) &&
           make_cq_ring(cmd, &cq->ring, cqc, &site);
}

bool vcx_cmd_query_cq(VcxCommand *cmd)
{
    VcxCq *cq = container_of(cmd->object, VcxCq, obj);
    uint8_t *cqc = IFC_ADDR(query_cq_out, cmd->out, cq_context);

    memcpy(cqc, cq->context, sizeof(cq->context));
    VCX_HIDE_RECORD(cmd, cqc, cqc);
    IFC_SET(cqc, cqc, status, cq->status);
    IFC_SET(cqc, cqc, st, cq->arm_state);
    IFC_SET(cqc, cqc, oi, cq->ignore_overrun);
    IFC_SET(cqc, cqc, consumer_counter, cq->consumer);
    IFC_SET(cqc, cqc, producer_counter, cq->producer);
    return true;
}

static bool resize_cq(VcxCommand *cmd, VcxCq *cq, const uint8_t *from)
{
    VcxSite site = cq_site(cmd);
    Error *err = NULL;
    VcxRing ring;

    if (!make_cq_ring(cmd, &ring, from, &site)) {
        return false;
    }
    if (!vcx_cq_resize(cq, &ring, &err)) {
        vcx_ring_destroy(&ring);
        vcx_object_release(&cq->obj, VCX_KIND_UMEM, site.umem);
        return vcx_refuse_with(cmd, VCX_STATUS_BAD_CQ_SIZE, err);
    }
    vcx_object_release(&cq->obj, VCX_KIND_UMEM, cq->ring_umem);
    cq->ring_umem = site.umem;
    IFC_COPY(cqc, cq->context, from, log_cq_size);
    IFC_COPY(cqc, cq->context, from, cqe_sz);
    IFC_COPY(cqc, cq->context, from, log_page_size);
    IFC_COPY(cqc, cq->context, from, page_offset);
    return true;
}

bool vcx_cmd_modify_cq(VcxCommand *cmd)
{
    VcxCq *cq = container_of(cmd->object, VcxCq, obj);
    const uint8_t *from = IFC_ADDR(modify_cq_in, cmd->in, cq_context);
    uint32_t fields = IFC_GET(modify_cq_in, cmd->in,
                              modify_field_select_resize_field_select);

    if (cmd->op_mod == MLX5_MODIFY_CQ_IN_OP_MOD_RESIZE_CQ) {
        return resize_cq(cmd, cq, from);
    }
    if (!vcx_check_range(cmd, "op_mod", cmd->op_mod, 0, 0) ||
        !vcx_check_mask(cmd, fields, MODIFY_CQ_PERIOD | MODIFY_CQ_COUNT |
                        MODIFY_CQ_OVERRUN | MODIFY_CQ_PERIOD_MODE) ||
        !VCX_CHECK_FIELD(cmd, cqc, from, cq_period_mode, 0, 0)) {
        return false;
    }
    if (fields & MODIFY_CQ_PERIOD) {
        IFC_COPY(cqc, cq->context, from, cq_period);
    }
    if (fields & MODIFY_CQ_COUNT) {
        IFC_COPY(cqc, cq->context, from, cq_max_count);
    }
    if (fields & MODIFY_CQ_OVERRUN) {
        cq->ignore_overrun = IFC_GET(cqc, from, oi);
    }
    return true;
}
