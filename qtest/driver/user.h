/*
 * A libqos driver for vcx: a process that uses DEVX
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_DRIVER_USER_H
#define VCX_DRIVER_USER_H

#include "verbs.h"

typedef struct User {
    uint16_t uid;
    uint32_t pd;
    uint32_t uar;
} User;

/* Has the kernel make a user context with these MLX5_UCTX_CAP_* rights. */
User user_new(Adapter *a, uint32_t rights);
/* Sends commands in the name of @user.  Returns who has sent them so far. */
User become(Adapter *a, User user);

uint32_t umem_new(const Pages *pages, bool is_writable);

/* These start a command that puts an object on the beginning of a UMEM. */
uint8_t *begin_umem_key(const Region *region, uint32_t umem, unsigned rights);
void begin_umem_cq(const Ring *eq, uint32_t umem, unsigned log_size);
void begin_umem_qp(const Ring *cq, uint32_t umem, unsigned log_size);

/* Starts a command for a general object. */
void begin_general(Adapter *a, uint16_t opcode, uint16_t type, uint32_t number);

#endif
