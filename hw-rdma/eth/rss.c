/*
 * vcx: storing and saving the objects for receive-side scaling (RSS)
 *
 * A transport interface receive object (TIR) names either one receive queue or
 * a receive queue table (RQT), which it indexes by a hash of the frame.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/eth/steering.h"

void vcx_rqt_set_up(VcxRqt *rqt, unsigned max_size)
{
    rqt->max_size = max_size;
    rqt->rqs = g_new0(uint32_t, max_size);
    rqt->obj.size += max_size * sizeof(*rqt->rqs);
}

static void rqt_finalize(VcxObject *obj)
{
    g_free(container_of(obj, VcxRqt, obj)->rqs);
}

static const VMStateDescription vmstate_rqt = {
    .name = "vcx/rqt",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT16(max_size, VcxRqt),
        VMSTATE_UINT16(size, VcxRqt),
        VMSTATE_END_OF_LIST()
    },
};

static void rqt_save(VcxObject *obj, VcxStream *s)
{
    VcxRqt *rqt = container_of(obj, VcxRqt, obj);

    for (unsigned i = 0; i < rqt->size; i++) {
        vcx_save_number(s, rqt->rqs[i]);
    }
}

/* The table does not hold its RQs, so they may be gone. */
static void rqt_load(VcxObject *obj, VcxStream *s)
{
    VcxRqt *rqt = container_of(obj, VcxRqt, obj);
    const VcxCapacity *capacity = &obj->fn->settings->profile->capacity;

    if (!vcx_require_range(s, "the room in an RQT", rqt->max_size, 1,
                           BIT(capacity->log_rqt_size)) ||
        !vcx_require_range(s, "the size of an RQT", rqt->size, 1,
                           rqt->max_size)) {
        return;
    }
    vcx_rqt_set_up(rqt, rqt->max_size);
    for (unsigned i = 0; i < rqt->size; i++) {
        rqt->rqs[i] = vcx_load_number(s, "the number of an RQ", 0,
                                      BIT(VCX_NUMBER_BITS) - 1);
    }
}

const VcxObjectClass vcx_rqt_class = {
    .kind = VCX_KIND_RQT,
    .size = sizeof(VcxRqt),
    .finalize = rqt_finalize,
    .vmsd = &vmstate_rqt,
    .save = rqt_save,
    .load = rqt_load,
};

static const VMStateDescription vmstate_tir = {
    .name = "vcx/tir",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, VcxTir),
        VMSTATE_END_OF_LIST()
    },
};

static void tir_load(VcxObject *obj, VcxStream *s)
{
    VcxTir *tir = container_of(obj, VcxTir, obj);
    const uint8_t *tirc = tir->context;
    unsigned type = IFC_GET(tirc, tirc, disp_type);

    vcx_require_range(s, "a TIR's type", type, 0, MLX5_TIRC_DISP_TYPE_INDIRECT);
    vcx_require_range(s, "a TIR's hash", IFC_GET(tirc, tirc, rx_hash_fn), 0,
                      MLX5_RX_HASH_FN_TOEPLITZ);
    if (IFC_GET(tirc, tirc, transport_domain)) {
        vcx_object_load_hold(obj, s, VCX_KIND_TRANSPORT_DOMAIN,
                             IFC_GET(tirc, tirc, transport_domain));
    }
    if (type == MLX5_TIRC_DISP_TYPE_INDIRECT) {
        tir->rqt = vcx_object_load_hold(obj, s, VCX_KIND_RQT,
                                        IFC_GET(tirc, tirc, indirect_table));
    }
}

const VcxObjectClass vcx_tir_class = {
    .kind = VCX_KIND_TIR,
    .size = sizeof(VcxTir),
    .vmsd = &vmstate_tir,
    .load = tir_load,
};
