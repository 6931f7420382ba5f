/*
 * vcx: user-mode memory registration (UMR)
 *
 * A UMR is a work request that changes a memory key's context or table,
 * without a firmware command.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/core/dump.h"
#include "hw/rdma/mem/sgl.h"
#include "hw/rdma/mem/umr.h"
#include "hw/rdma/trace.h"

typedef struct QEMU_PACKED UmrWqe {
    VcxControlSeg control;
    VcxUmrSeg umr;
    uint8_t mkc[IFC_SIZE(mkc)];
    uint8_t list[];
} UmrWqe;

/* No mask bit exists for the access mode, the capacity, ATS or umr_en. */
static const struct {
    uint64_t bit;
    IfcField field;
} maskable[] = {
    { VCX_UMR_MASK_LENGTH, IFC_FIELD(mkc, len) },
    { VCX_UMR_MASK_LENGTH, IFC_FIELD(mkc, length64) },
    { VCX_UMR_MASK_PAGE_SIZE, { IFC_BIT_OFFSET(mkc, log_page_size) + 1, 5 } },
    { VCX_UMR_MASK_PAGE_SIZE_5, { IFC_BIT_OFFSET(mkc, log_page_size), 1 } },
    { VCX_UMR_MASK_START, IFC_FIELD(mkc, start_addr) },
    { VCX_UMR_MASK_PD, IFC_FIELD(mkc, pd) },
    { VCX_UMR_MASK_INVALIDATE, IFC_FIELD(mkc, en_rinval) },
    { VCX_UMR_MASK_MISMATCHES, IFC_FIELD(mkc, expected_sigerr_count) },
    { VCX_UMR_MASK_BSF, IFC_FIELD(mkc, bsf_en) },
    { VCX_UMR_MASK_KEY, IFC_FIELD(mkc, mkey_7_0) },
    { VCX_UMR_MASK_QPN, IFC_FIELD(mkc, qpn) },
    { VCX_UMR_MASK_LOCAL_READ, IFC_FIELD(mkc, lr) },
    { VCX_UMR_MASK_LOCAL_WRITE, IFC_FIELD(mkc, lw) },
    { VCX_UMR_MASK_REMOTE_READ, IFC_FIELD(mkc, rr) },
    { VCX_UMR_MASK_REMOTE_WRITE, IFC_FIELD(mkc, rw) },
    { VCX_UMR_MASK_ATOMIC, IFC_FIELD(mkc, a) },
    { VCX_UMR_MASK_SMALL_FENCE,
      IFC_FIELD(mkc, small_fence_on_rdma_read_response) },
    { VCX_UMR_MASK_RELAXED_WRITE, IFC_FIELD(mkc, relaxed_ordering_write) },
    { VCX_UMR_MASK_FREE, IFC_FIELD(mkc, free) },
    { VCX_UMR_MASK_RELAXED_READ, IFC_FIELD(mkc, relaxed_ordering_read) },
};

static uint64_t locked_bits(const VcxUmrIssuer *issuer)
{
    const VcxFunction *fn = issuer->fn;

    return (VCX_HAS(fn, UMR_ATOMIC) ? 0 : VCX_UMR_MASK_ATOMIC) |
           (VCX_HAS(fn, UMR_PAGE_SIZE) ? 0 : VCX_UMR_MASK_PAGE_SIZE) |
           (VCX_HAS(fn, UMR_PAGE_SIZE) && vcx_has_wide_pages(fn) ?
            0 : VCX_UMR_MASK_PAGE_SIZE_5) |
           (VCX_HAS(fn, UMR_RELAXED_READ) ? 0 : VCX_UMR_MASK_RELAXED_READ) |
           (VCX_HAS(fn, UMR_RELAXED_WRITE) ? 0 : VCX_UMR_MASK_RELAXED_WRITE) |
           (issuer->is_privileged ? 0 : VCX_UMR_MASK_PD);
}

static bool is_invalidation(const UmrWqe *wqe)
{
    return (be64_to_cpu(wqe->umr.mask) & VCX_UMR_MASK_FREE) &&
           IFC_GET(mkc, wqe->mkc, free);
}

static bool check_target(const VcxUmrIssuer *issuer, const VcxMkey *mkey,
                         const UmrWqe *wqe, Error **errp)
{
    bool is_named = be32_to_cpu(wqe->control.immediate) == vcx_mkey_value(mkey);
    uint8_t flags = wqe->umr.flags;
    const char *problem;

    if (!MKC_GET(mkey, umr_en)) {
        problem = "does not allow UMR";
    } else if (!issuer->is_privileged &&
               MKC_GET(mkey, pd) != issuer->domain.pd) {
        problem = "is in another PD";
    } else if (!vcx_mode_is_indirect(mkey->mode) &&
               !issuer->may_set_bus_addresses) {
        /* Otherwise a process could point its own key at any memory. */
        problem = "holds bus addresses, which only the kernel's QPs may set";
    } else if ((flags & VCX_UMR_MUST_BE_FREE) && !MKC_GET(mkey, free)) {
        problem = "is not free";
    } else if ((flags & (VCX_UMR_MUST_BE_LIVE | VCX_UMR_CHECK_QPN)) &&
               MKC_GET(mkey, free)) {
        problem = "is free";
    } else if ((flags & VCX_UMR_CHECK_QPN) &&
               MKC_GET(mkey, qpn) != VCX_ANY_QPN &&
               MKC_GET(mkey, qpn) != issuer->domain.qpn) {
        problem = "is bound to another QP";
    } else if (!issuer->is_privileged && is_invalidation(wqe) &&
               !MKC_GET(mkey, free) && !is_named) {
        problem = "has a different low byte from the key to invalidate";
    } else if (VCX_HAS(issuer->fn, UMR_KEY_CHECK) && !is_named &&
               !(be64_to_cpu(wqe->umr.mask) & VCX_UMR_MASK_KEY)) {
        problem = "has a different low byte from the UMR's key, and the UMR "
                  "does not set it";
    } else {
        return true;
    }
    error_setg(errp, "key 0x%x %s", vcx_mkey_value(mkey), problem);
    return false;
}

/* Applies the masked fields to @mkc, a copy of the key's context. */
static bool merge_context(const VcxUmrIssuer *issuer, const UmrWqe *wqe,
                          uint8_t *mkc, Error **errp)
{
    uint64_t mask = be64_to_cpu(wqe->umr.mask);
    uint64_t known = 0;
    uint64_t refused;

    for (size_t i = 0; i < ARRAY_SIZE(maskable); i++) {
        IfcField field = maskable[i].field;

        known |= maskable[i].bit;
        if (mask & maskable[i].bit) {
            ifc_set(mkc, field, ifc_get(wqe->mkc, field));
        }
    }
    refused = mask & (~known | locked_bits(issuer));
    if (refused) {
        error_setg(errp,
                   "bit %d of the mask selects a field that may not be "
                   "changed", ctz64(refused));
        return false;
    }
    return vcx_mkey_check_context(issuer->fn, mkc, errp);
}

static size_t list_size(const UmrWqe *wqe)
{
    return be16_to_cpu(wqe->umr.octowords) * VCX_OCTOWORD;
}

static VcxSyndrome fetch_list(const VcxUmrIssuer *issuer, const UmrWqe *wqe,
                              size_t size, uint8_t *list, size_t len,
                              Error **errp)
{
    VcxSegment segments[VCX_MAX_SEND_WQE / VCX_OCTOWORD] = {
        { .length = size - sizeof(*wqe), .data = wqe->list },
    };
    VcxSgl sgl = vcx_sgl_of(segments);
    VcxBuffer buffer = { &sgl, &issuer->domain, VCX_MKEY_ACCESS_LOCAL_READ };

    if (!(wqe->umr.flags & VCX_UMR_INLINE) &&
        !vcx_sgl_parse_gather(&sgl, segments, wqe->list, size - sizeof(*wqe),
                              errp)) {
        return VCX_SYNDROME_LOCAL_OPERATION;
    }
    if (sgl.length < len) {
        error_setg(errp, "the list has %" PRIu64 " of its %zu bytes",
                   sgl.length, len);
        return VCX_SYNDROME_LOCAL_LENGTH;
    }
    return vcx_buffer_read(issuer->fn, &buffer, 0, list, len, errp) ?
           VCX_SYNDROME_NONE : VCX_SYNDROME_LOCAL_PROTECTION;
}

static VcxSyndrome load_list(const VcxUmrIssuer *issuer, VcxMkey *mkey,
                             const UmrWqe *wqe, size_t size, Error **errp)
{
    size_t len = list_size(wqe);
    g_autofree uint8_t *list = g_malloc(len);
    uint64_t offset = 0;
    VcxSyndrome syndrome;

    if (wqe->umr.flags & VCX_UMR_OFFSET) {
        offset = deposit64(be16_to_cpu(wqe->umr.offset), 16, 32,
                           be32_to_cpu(wqe->umr.offset_high));
    }
    if (offset > UINT16_MAX && !VCX_HAS(issuer->fn, UMR_EXTENDED_OFFSET)) {
        error_setg(errp, "the offset has more than 16 bits");
        return VCX_SYNDROME_BIND;
    }
    vcx_charge(issuer->fn->adapter, len);
    syndrome = fetch_list(issuer, wqe, size, list, len, errp);
    if (!syndrome && trace_event_get_state_backends(TRACE_VCX_DUMP_UMR_LIST)) {
        g_autofree char *text = vcx_dump(list, len);

        trace_vcx_dump_umr_list(len, text);
    }
    if (!syndrome &&
        !vcx_mkey_fill(mkey, offset * VCX_OCTOWORD, list, len, errp)) {
        return VCX_SYNDROME_BIND;
    }
    return syndrome;
}

static bool has_bsf(const UmrWqe *wqe)
{
    return !(wqe->umr.flags & VCX_UMR_OFFSET) && wqe->umr.bsf_octowords;
}

static const VcxBsf *bsf_of(const UmrWqe *wqe)
{
    return (const VcxBsf *)(wqe->list + list_size(wqe));
}

static bool decode_bsf(const VcxMkey *mkey, const UmrWqe *wqe, size_t size,
                       VcxBlockFormat *format, Error **errp)
{
    if (!mkey->signature) {
        error_setg(errp, "key 0x%x was created without room for a signature",
                   vcx_mkey_value(mkey));
        return false;
    }
    if (!(wqe->umr.flags & VCX_UMR_INLINE) ||
        be16_to_cpu(wqe->umr.bsf_octowords) * VCX_OCTOWORD != sizeof(VcxBsf) ||
        sizeof(*wqe) + list_size(wqe) + sizeof(VcxBsf) > size) {
        error_setg(errp, "the signature must be %zu inline bytes after the "
                   "list", sizeof(VcxBsf));
        return false;
    }
    return vcx_bsf_decode(bsf_of(wqe), format, errp);
}

uint32_t vcx_umr_key(VcxUmr umr)
{
    return be32_to_cpu(((const VcxControlSeg *)umr.wqe)->immediate);
}

VcxSyndrome vcx_umr_execute(const VcxUmrIssuer *issuer, VcxUmr umr,
                            Error **errp)
{
    const UmrWqe *wqe = (const UmrWqe *)umr.wqe;
    uint32_t key = vcx_umr_key(umr);
    uint8_t mkc[IFC_SIZE(mkc)];
    VcxBlockFormat format;
    VcxMkey *mkey;

    if (trace_event_get_state_backends(TRACE_VCX_DUMP_UMR)) {
        g_autofree char *text = vcx_dump(wqe, umr.size);

        trace_vcx_dump_umr(issuer->domain.qpn, text);
    }
    if (umr.size < sizeof(*wqe)) {
        error_setg(errp, "the WQE is too short");
        return VCX_SYNDROME_LOCAL_OPERATION;
    }

    /* The low byte may be the old one or the new, so the index decides. */
    mkey = vcx_find(issuer->fn, VCX_KIND_MKEY, FIELD_EX32(key, VCX_KEY, INDEX));
    if (!mkey) {
        error_setg(errp, "key 0x%x does not exist", key);
        return VCX_SYNDROME_BIND;
    }
    memcpy(mkc, mkey->context, sizeof(mkc));
    if (!check_target(issuer, mkey, wqe, errp) ||
        !merge_context(issuer, wqe, mkc, errp) ||
        (has_bsf(wqe) && !decode_bsf(mkey, wqe, umr.size, &format, errp))) {
        return VCX_SYNDROME_BIND;
    }
    if (wqe->umr.octowords) {
        VcxSyndrome syndrome = load_list(issuer, mkey, wqe, umr.size, errp);

        if (syndrome) {
            return syndrome;
        }
    }
    if (has_bsf(wqe)) {
        mkey->signature->bsf = *bsf_of(wqe);
        mkey->signature->format = format;
    }
    vcx_mkey_set_context(mkey, mkc, issuer->domain.qpn);
    return VCX_SYNDROME_NONE;
}

bool vcx_umr_may_revoke(VcxUmr umr)
{
    const UmrWqe *wqe = (const UmrWqe *)umr.wqe;

    return umr.size < sizeof(*wqe) ||
           !(wqe->umr.flags & VCX_UMR_MUST_BE_FREE);
}

bool vcx_umr_opens_to_peers(VcxUmr umr)
{
    const UmrWqe *wqe = (const UmrWqe *)umr.wqe;

    return umr.size >= sizeof(*wqe) &&
           (be64_to_cpu(wqe->umr.mask) & VCX_UMR_MASK_FREE) &&
           !IFC_GET(mkc, wqe->mkc, free) &&
           (IFC_GET(mkc, wqe->mkc, rr) || IFC_GET(mkc, wqe->mkc, rw) ||
            IFC_GET(mkc, wqe->mkc, a));
}
