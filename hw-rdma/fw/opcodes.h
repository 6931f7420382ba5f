/*
 * vcx: the table of firmware commands
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_FW_OPCODES_H
#define VCX_FW_OPCODES_H

#include "hw/rdma/fw/command.h"

/* Who may send a command.  Each may also send those that follow. */
typedef enum VcxSender {
    /* The kernel, to a PF. */
    VCX_SENDER_MANAGER,
    VCX_SENDER_KERNEL,
    /* A user context that the kernel allows to send raw frames. */
    VCX_SENDER_RAW,
    VCX_SENDER_USER,
} VcxSender;

typedef enum VcxRole {
    VCX_ROLE_NONE,
    /* The handler fills cmd->object in, and it is numbered if that succeeds. */
    VCX_ROLE_CREATES,
    /* The input names an object, which the handler finds in cmd->object. */
    VCX_ROLE_USES,
    /* The same, and the object is gone if the handler succeeds. */
    VCX_ROLE_DESTROYS,
} VcxRole;

/* The input of a command for general objects says which kind it means. */
#define VCX_KIND_BY_TYPE VCX_KIND__MAX

typedef struct VcxOpcode {
    uint16_t value;
    const char *name;
    VcxHandler *handler;
    size_t in_size;
    size_t out_size;
    VcxSender sender;
    VcxFunctionState needs;
    VcxRole role;
    VcxKind kind;
    IfcField number;
} VcxOpcode;

/* Returns NULL for an unknown opcode. */
const VcxOpcode *vcx_opcode_find(uint16_t opcode);

#endif
