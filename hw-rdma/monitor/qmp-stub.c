/*
 * vcx: QMP commands for a QEMU that is built without the device
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/qapi-commands-rdma.h"

static void *unavailable(Error **errp)
{
    error_setg(errp, "this QEMU is built without the vcx adapter");
    return NULL;
}

VcxInfoList *qmp_query_vcx(Error **errp)
{
    return NULL;
}

VcxMkeyInfoList *qmp_query_vcx_mkeys(const char *id, Error **errp)
{
    return unavailable(errp);
}

VcxQpInfoList *qmp_query_vcx_qps(const char *id, Error **errp)
{
    return unavailable(errp);
}

VcxCqInfoList *qmp_query_vcx_cqs(const char *id, Error **errp)
{
    return unavailable(errp);
}

VcxEqInfoList *qmp_query_vcx_eqs(const char *id, Error **errp)
{
    return unavailable(errp);
}

VcxObjectCountList *qmp_query_vcx_objects(const char *id, Error **errp)
{
    return unavailable(errp);
}

VcxErrorInfoList *qmp_query_vcx_errors(const char *id, Error **errp)
{
    return unavailable(errp);
}

VcxDropInfoList *qmp_query_vcx_drops(const char *id, Error **errp)
{
    return unavailable(errp);
}

VcxHazardInfoList *qmp_query_vcx_hazards(const char *id, Error **errp)
{
    return unavailable(errp);
}

VcxPage *qmp_query_vcx_page(const char *id, VcxTopic topic, bool has_number,
                            uint32_t number, const char *conditions,
                            bool has_limit, uint32_t limit, bool has_start,
                            uint64_t start, bool has_end, uint64_t end,
                            bool has_vf, uint32_t vf, Error **errp)
{
    return unavailable(errp);
}

VcxCommandCountList *qmp_query_vcx_commands(const char *id, Error **errp)
{
    return unavailable(errp);
}

VcxFaultRule *qmp_vcx_fault_parse(const char *text, Error **errp)
{
    return unavailable(errp);
}

VcxFaultInfo *qmp_vcx_fault_add(const char *id, VcxFaultSpec *spec,
                                Error **errp)
{
    return unavailable(errp);
}

void qmp_vcx_fault_clear(const char *id, bool has_number, uint32_t number,
                         Error **errp)
{
    unavailable(errp);
}

void qmp_vcx_error_add(const char *id, const char *reason, Error **errp)
{
    unavailable(errp);
}

VcxFaultInfoList *qmp_query_vcx_faults(const char *id, Error **errp)
{
    return unavailable(errp);
}

VcxFaultRunList *qmp_query_vcx_fault_matches(const char *id, uint32_t number,
                                             Error **errp)
{
    return unavailable(errp);
}

VcxReloadResult *qmp_x_vcx_reload(const char *id, Error **errp)
{
    return unavailable(errp);
}
