/*
 * vcx: the list of object classes, in the order of saving
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/eth/rss.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/mem/device-memory.h"
#include "hw/rdma/mem/umem.h"
#include "hw/rdma/roce/qp.h"

/* Such an object is nothing but its number. */
#define BARE(name) \
    (&(const VcxObjectClass) { VCX_KIND_##name, sizeof(VcxObject) })

/* An object holds only kinds that come before its own. */
static const VcxObjectClass *const classes[VCX_KIND__MAX] = {
    &vcx_user_class,
    &vcx_umem_class,
    BARE(PD),
    BARE(UAR),
    BARE(TRANSPORT_DOMAIN),
    BARE(XRCD),
    BARE(RESERVED_QPN),
    BARE(AH_MAPPING),
    &vcx_allocation_class,
    &vcx_psv_class,
    &vcx_rate_class,
    &vcx_counter_set_class,
    &vcx_mkey_class,
    &vcx_eq_class,
    &vcx_cq_class,
    &vcx_rmp_class,
    &vcx_xrc_srq_class,
    &vcx_qp_class,
    &vcx_tis_class,
    &vcx_eth_sq_class,
    &vcx_eth_rq_class,
    &vcx_rqt_class,
    &vcx_tir_class,
    &vcx_flow_counter_class,
    &vcx_rewrite_class,
    &vcx_reformat_class,
    &vcx_flow_table_class,
};

const VcxObjectClass *vcx_class_of(VcxKind kind)
{
    for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
        if (classes[i]->kind == kind) {
            return classes[i];
        }
    }
    g_assert_not_reached();
}

void vcx_fw_save_objects(VcxFirmware *fw, VcxStream *s)
{
    vcx_save_number(s, ARRAY_SIZE(classes));
    for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
        vcx_save_number(s, classes[i]->kind);
        vcx_objects_save(fw->fn, classes[i]->kind, s);
    }
}

void vcx_fw_load_objects(VcxFirmware *fw, VcxStream *s)
{
    unsigned left = vcx_load_number(s, "the number of kinds", 0, VCX_KIND__MAX);

    while (left--) {
        VcxKind kind = vcx_load_number(s, "a kind of object", 0,
                                       VCX_KIND__MAX - 1);

        vcx_objects_load(fw->fn, vcx_class_of(kind), s);
    }
}
