/*
 * vcx: firmware commands for receive-side scaling (RSS)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/eth/rss.h"
#include "hw/rdma/fw/command.h"

static bool load_rqt(VcxCommand *cmd, VcxRqt *rqt, const uint8_t *rqtc)
{
    const uint8_t *list = rqtc + IFC_SIZE(rqtc);
    unsigned size = IFC_GET(rqtc, rqtc, rqt_actual_size);
    g_autofree uint32_t *rqs = g_new(uint32_t, rqt->max_size);

    if (!vcx_check_range(cmd, "rqt_actual_size", size, 1, rqt->max_size)) {
        return false;
    }
    if (size * IFC_SIZE(rq_num) > cmd->in + cmd->in_size - list) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_INPUT_LENGTH,
                          "the list is longer than the input");
    }
    for (unsigned i = 0; i < size; i++) {
        rqs[i] = IFC_GET(rq_num, list + i * IFC_SIZE(rq_num), rq_num);
        if (!vcx_lookup(cmd, VCX_KIND_RQ, rqs[i])) {
            return false;
        }
    }
    memcpy(rqt->rqs, rqs, size * sizeof(*rqs));
    rqt->size = size;
    return true;
}

bool vcx_cmd_create_rqt(VcxCommand *cmd)
{
    const uint8_t *rqtc = IFC_ADDR(create_rqt_in, cmd->in, rqt_context);
    unsigned max_size = IFC_GET(rqtc, rqtc, rqt_max_size);
    VcxRqt *rqt = container_of(cmd->object, VcxRqt, obj);

    if (!vcx_check_range(cmd, "rqt_max_size", max_size, 1,
                         BIT(cmd->fw->capacity.log_rqt_size))) {
        return false;
    }
    vcx_rqt_set_up(rqt, max_size);
    return load_rqt(cmd, rqt, rqtc);
}

bool vcx_cmd_modify_rqt(VcxCommand *cmd)
{
    uint64_t mask = IFC_GET(modify_rqt_in, cmd->in, bitmask);

    if (!vcx_check_mask(cmd, mask, VCX_MASK_BIT(rqt_bitmask, rqn_list))) {
        return false;
    }
    return !mask || load_rqt(cmd, container_of(cmd->object, VcxRqt, obj),
                             IFC_ADDR(modify_rqt_in, cmd->in, ctx));
}

static bool check_tir(VcxCommand *cmd, const uint8_t *tirc)
{
    return VCX_CHECK_FIELD(cmd, tirc, tirc, packet_merge_mask, 0, 0) &&
           VCX_CHECK_FIELD(cmd, tirc, tirc, rx_hash_fn, 0,
                           MLX5_RX_HASH_FN_TOEPLITZ);
}

bool vcx_cmd_create_tir(VcxCommand *cmd)
{
    const uint8_t *tirc = IFC_ADDR(create_tir_in, cmd->in, ctx);
    VcxTir *tir = container_of(cmd->object, VcxTir, obj);
    /* DEVX programs leave it out. */
    uint32_t domain = IFC_GET(tirc, tirc, transport_domain);

    memcpy(tir->context, tirc, sizeof(tir->context));
    if (!check_tir(cmd, tirc) ||
        !VCX_CHECK_FIELD(cmd, tirc, tirc, disp_type, 0,
                         MLX5_TIRC_DISP_TYPE_INDIRECT) ||
        (domain && !vcx_acquire(cmd, VCX_KIND_TRANSPORT_DOMAIN, domain))) {
        return false;
    }
    if (IFC_GET(tirc, tirc, disp_type) == MLX5_TIRC_DISP_TYPE_DIRECT) {
        return vcx_lookup(cmd, VCX_KIND_RQ, IFC_GET(tirc, tirc, inline_rqn));
    }
    tir->rqt = vcx_acquire(cmd, VCX_KIND_RQT,
                           IFC_GET(tirc, tirc, indirect_table));
    return tir->rqt;
}

bool vcx_cmd_modify_tir(VcxCommand *cmd)
{
    VcxTir *tir = container_of(cmd->object, VcxTir, obj);
    const uint8_t *tirc = IFC_ADDR(modify_tir_in, cmd->in, ctx);

    /* The mask may select packet merging, but check_tir() needs it off. */
    if (!vcx_check_mask(cmd, IFC_GET(modify_tir_in, cmd->in, bitmask),
                        VCX_MASK_BIT(modify_tir_bitmask, self_lb_en) |
                        VCX_MASK_BIT(modify_tir_bitmask, hash) |
                        VCX_MASK_BIT(modify_tir_bitmask, packet_merge)) ||
        !check_tir(cmd, tirc)) {
        return false;
    }
    if (IFC_GET(modify_tir_in, cmd->in, bitmask.self_lb_en)) {
        IFC_COPY(tirc, tir->context, tirc, self_lb_block);
    }
    if (IFC_GET(modify_tir_in, cmd->in, bitmask.hash)) {
        IFC_COPY(tirc, tir->context, tirc, rx_hash_fn);
        IFC_COPY(tirc, tir->context, tirc, rx_hash_symmetric);
        IFC_COPY(tirc, tir->context, tirc, rx_hash_field_selector_outer);
        memcpy(IFC_ADDR(tirc, tir->context, rx_hash_toeplitz_key),
               IFC_ADDR(tirc, tirc, rx_hash_toeplitz_key),
               IFC_FIELD_SIZE(tirc, rx_hash_toeplitz_key));
    }
    return true;
}
