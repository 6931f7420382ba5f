/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The uverbs interface without the library, which would check things itself. */
#ifndef RAW_H
#define RAW_H

#include <rdma/ib_user_verbs.h>
#include <rdma/mlx5-abi.h>

#include "../rig.h"

typedef struct Uar {
    uint32_t handle, index;
    uint64_t offset;
} Uar;

/* Each request ends in a word that no driver knows yet. */
typedef struct CqRequest {
    struct ib_uverbs_create_cq core;
    struct mlx5_ib_create_cq driver;
    uint64_t unknown;
} CqRequest;

/* What the last command answered.  Most answers begin with a handle. */
extern uint32_t answer[128];

/* These return 0 or an error number. */
int raw_command(int fd, uint32_t opcode, const void *request, size_t size);
int raw_uar_alloc(struct ibv_context *owner, uint64_t type, Uar *uar);
int raw_uar_free(Uar uar);

Uar uar_new(struct ibv_context *owner);
/* A good request for a CQ of one page, whose record is on the next. */
CqRequest cq_request(Uar uar);

/* What counts against RLIMIT_MEMLOCK. */
long pinned_pages(void);

#endif
