/*
 * vcx: what the QMP commands share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef VCX_MONITOR_MONITOR_H
#define VCX_MONITOR_MONITOR_H

#include "hw/rdma/pci/vcx.h"

/* qmp.c */
VcxState *vcx_find_adapter(const char *id, Error **errp);
VcxFunctionInfo *vcx_function_describe(VcxFunction *fn);
VcxFaultInfo *vcx_fault_describe(const VcxFault *fault);

/* filter.c */
/*
 * Reads conditions such as "pd=3,state=error" about rows whose members are
 * those in @members, a list with spaces between its names.
 */
GPtrArray *vcx_filter_parse(const char *text, const char *members,
                            Error **errp);
bool vcx_filter_passes(const GPtrArray *filter, QObject *row);

#endif
