/*
 * vcx: a function's capacity: how many objects of each kind it offers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/eth/rss.h"
#include "hw/rdma/fw/command.h"
#include "hw/rdma/roce/multicast.h"

/* What the shortest lists of pages or queues add to an object. */
#define SHORT_LISTS             128

/* Returns the log of how many things of @size fit, within these bounds. */
static unsigned log_affordable(const VcxFunction *fn, size_t size,
                               unsigned least, unsigned most)
{
    uint64_t count = fn->settings->quotas.memory /
                     (size + VCX_ALLOCATION_OVERHEAD);

    while (most > least && BIT(most) + VCX_SPARE_NUMBERS > count) {
        most--;
    }
    return most;
}

/* Makes room for that many objects, while there are none. */
static void apply(VcxFirmware *fw)
{
    const VcxCapacity *own = &fw->capacity;
    VcxObjects *objects = &fw->fn->objects;

    assert(own->log_qps <= VCX_LOG_MAX_CARD_QP);

    vcx_objects_set_limit(objects, VCX_KIND_PD, own->log_pds);
    vcx_objects_set_limit(objects, VCX_KIND_MKEY, own->log_mkeys);
    vcx_objects_set_limit(objects, VCX_KIND_CQ, own->log_cqs);
    vcx_objects_set_limit(objects, VCX_KIND_QP, own->log_qps);
    vcx_objects_set_limit(objects, VCX_KIND_RMP, own->log_srqs);
    vcx_objects_set_limit(objects, VCX_KIND_RQT, own->log_rqts);
}

/* No card has less than the default profile, however small the memory. */
void vcx_fw_choose_capacity(VcxFirmware *fw)
{
    const VcxCapacity *least = &vcx_profile_find(NULL, NULL)->capacity;
    VcxCapacity *own = &fw->capacity;

#define FIT(field, size) \
    (own->field = log_affordable(fw->fn, size, least->field, own->field))

    *own = fw->fn->settings->profile->capacity;
    FIT(log_pds, sizeof(VcxObject));
    FIT(log_mkeys, sizeof(VcxMkey) + SHORT_LISTS);
    FIT(log_cqs, sizeof(VcxCq) + SHORT_LISTS);
    FIT(log_qps, sizeof(VcxQp) + VCX_MAX_REQUEST_MEMORY + SHORT_LISTS);
    FIT(log_srqs, sizeof(VcxSrq) + SHORT_LISTS);
    FIT(log_rqts, sizeof(VcxRqt) + SHORT_LISTS);
    FIT(log_groups, VCX_GROUP_MEMORY + VCX_MEMBER_MEMORY);
#undef FIT
    apply(fw);
}

static const VMStateDescription vmstate_capacity = {
    .name = "vcx/capacity",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(log_pds, VcxCapacity),
        VMSTATE_UINT8(log_mkeys, VcxCapacity),
        VMSTATE_UINT8(log_cqs, VcxCapacity),
        VMSTATE_UINT8(log_qps, VcxCapacity),
        VMSTATE_UINT8(log_srqs, VcxCapacity),
        VMSTATE_UINT8(log_rqts, VcxCapacity),
        VMSTATE_UINT8(log_rqt_size, VcxCapacity),
        VMSTATE_UINT8(log_groups, VcxCapacity),
        VMSTATE_UINT16(group_members, VcxCapacity),
        VMSTATE_UINT16(gids, VcxCapacity),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_fw_save_capacity(VcxFirmware *fw, VcxStream *s)
{
    vcx_save_fields(s, &vmstate_capacity, &fw->capacity);
}

/* Keep the capacity that the driver was told, even if this release differs. */
void vcx_fw_load_capacity(VcxFirmware *fw, VcxStream *s)
{
    const VcxCapacity *most = &fw->fn->settings->profile->capacity;
    VcxCapacity own = { };

    vcx_load_fields(s, &vmstate_capacity, &own);
#define FITS(field) (own.field && own.field <= most->field)
    if (vcx_require(s, FITS(log_pds) && FITS(log_mkeys) && FITS(log_cqs) &&
                    FITS(log_qps) && FITS(log_srqs) && FITS(log_rqts) &&
                    FITS(log_rqt_size) && FITS(log_groups) &&
                    FITS(group_members) && FITS(gids),
                    "its capacity is not that of its profile")) {
        fw->capacity = own;
        apply(fw);
    }
#undef FITS
}
