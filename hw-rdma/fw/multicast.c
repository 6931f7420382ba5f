/*
 * vcx: firmware commands for multicast groups
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/roce/multicast.h"

static const uint8_t *gid_of(VcxCommand *cmd)
{
    return IFC_ADDR(attach_to_mcg_in, cmd->in, multicast_gid);
}

bool vcx_cmd_attach_to_mcg(VcxCommand *cmd)
{
    VcxQp *qp = container_of(cmd->object, VcxQp, obj);

    if (!qp->transport->joins_groups ||
        !vcx_gid_is_multicast(gid_of(cmd))) {
        return vcx_refuse(cmd, VCX_STATUS_BAD_PARAMETER,
                          "the command needs a UD QP and a multicast GID");
    }
    return vcx_multicast_join(qp, gid_of(cmd), &cmd->fw->capacity) ||
           vcx_refuse(cmd, VCX_STATUS_LIMIT_EXCEEDED,
                      "there are too many groups or members, or the "
                      "device's memory is used up");
}

bool vcx_cmd_detach_from_mcg(VcxCommand *cmd)
{
    VcxQp *qp = container_of(cmd->object, VcxQp, obj);

    return vcx_multicast_leave(qp, gid_of(cmd)) ||
           vcx_refuse(cmd, VCX_STATUS_BAD_RESOURCE,
                      "QP 0x%x is not in the group", qp->obj.number);
}
