/*
 * vcx: firmware commands for DEVX: user contexts, UMEMs and general objects
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/mem/umem.h"

static const VMStateDescription vmstate_user = {
    .name = "vcx/user",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(may_send_frames, VcxUser),
        VMSTATE_END_OF_LIST()
    },
};

const VcxObjectClass vcx_user_class = {
    .kind = VCX_KIND_USER,
    .size = sizeof(VcxUser),
    .vmsd = &vmstate_user,
};

bool vcx_cmd_create_user(VcxCommand *cmd)
{
    VcxUser *user = container_of(cmd->object, VcxUser, obj);
    uint32_t rights = IFC_GET(create_uctx_in, cmd->in, uctx.cap);

    user->may_send_frames = rights & MLX5_UCTX_CAP_RAW_TX;
    return vcx_check_feature(cmd, VCX_HAS(cmd->fn, DEVX), "DEVX") &&
           vcx_check_range(cmd, "cap", rights, 0, MLX5_UCTX_CAP_RAW_TX);
}

bool vcx_cmd_create_umem(VcxCommand *cmd)
{
    const uint8_t *in = IFC_ADDR(create_umem_in, cmd->in, umem);
    VcxUmem *umem = container_of(cmd->object, VcxUmem, obj);
    Error *err = NULL;

    if (!vcx_check_feature(cmd, VCX_HAS(cmd->fn, DEVX), "DEVX") ||
        !VCX_CHECK_FIELD(cmd, umem, in, ats, 0, VCX_HAS(cmd->fn, ATS)) ||
        !VCX_CHECK_FIELD(cmd, umem, in, num_of_mtt, 0, UINT32_MAX)) {
        return false;
    }
    umem->page_shift = VCX_PAGE_SHIFT + IFC_GET(umem, in, log_page_size);
    umem->offset = IFC_GET(umem, in, page_offset);
    umem->page_count = IFC_GET(umem, in, num_of_mtt);
    if (!vcx_umem_check_shape(umem, &err)) {
        return vcx_refuse_with(cmd, VCX_STATUS_BAD_PARAMETER, err);
    }
    return vcx_check_input(cmd, IFC_SIZE(create_umem_in) +
                                umem->page_count * IFC_SIZE(mtt)) &&
           (vcx_umem_fill(umem, IFC_ADDR(umem, in, mtt), &err) ||
            vcx_refuse_with(cmd, VCX_STATUS_NO_RESOURCES, err));
}

VcxKind vcx_general_kind(const VcxFunction *fn, unsigned type)
{
    return type == VCX_OBJECT_RESERVED_QPN && VCX_HAS(fn, RESERVED_QPNS) ?
           VCX_KIND_RESERVED_QPN :
           type == VCX_OBJECT_AH_MAPPING && VCX_HAS(fn, AH_MAPPING) ?
           VCX_KIND_AH_MAPPING : VCX_KIND__MAX;
}

/*
 * A mapping tells a card's congestion control which QP sends to an address.
 * Nothing congests here, so it has no effect.  The QP may be a remote one.
 */
bool vcx_cmd_create_general(VcxCommand *cmd)
{
    return VCX_CHECK_FIELD(cmd, general_in, cmd->in,
                           op_param.create.log_obj_range, 0, 0) &&
           (cmd->object->class->kind != VCX_KIND_AH_MAPPING ||
            (vcx_check_input(cmd, VCX_AH_MAPPING_IN_SIZE) &&
             vcx_check_range(cmd, "qpn", ifc_get(cmd->in, AH_MAPPING_IN_QPN), 0,
                             VCX_MASK_24)));
}
