/*
 * vcx: the list of reasons for recent failures (query-vcx-errors)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_CORE_ERRORS_H
#define VCX_CORE_ERRORS_H

#include "qapi/qapi-types-rdma.h"
#include "hw/rdma/core/stream.h"
#include "hw/rdma/core/typedefs.h"

#define VCX_MAX_ERRORS 1024

typedef struct VcxErrors {
    GQueue recent;              /* of VcxErrorInfo, oldest first */
    uint64_t last_number;
} VcxErrors;

/* Keeps a reason.  @rule is the number of the rule that caused it, or 0. */
void vcx_errors_add(VcxFunction *fn, uint32_t rule, const char *fmt, ...)
    G_GNUC_PRINTF(3, 4);
void vcx_errors_clear(VcxErrors *errors);

/* Returns the oldest that is kept from @number on, or NULL. */
VcxErrorInfo *vcx_errors_find_next(VcxErrors *errors, uint64_t number);

void vcx_errors_save(VcxErrors *errors, VcxStream *s);
void vcx_errors_load(VcxErrors *errors, VcxStream *s);

#endif
