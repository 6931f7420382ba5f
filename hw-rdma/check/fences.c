/*
 * vcx: the hazards unfenced-read and unfenced-umr
 *
 * A request has one of these if it depends on an earlier READ or change to a
 * key, and has no fence that makes it wait for that.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/check/watch.h"
#include "hw/rdma/roce/network.h"

/* A new request is compared with this many earlier ones of each kind. */
#define LOOK_BACK 256

static bool find_on_bus(VcxQp *qp, VcxMkeyAccess right, uint32_t key,
                        uint64_t addr, dma_addr_t *bus_addr)
{
    VcxCursor cursor;
    bool found = vcx_cursor_open(&cursor, qp->obj.fn, &qp->domain, right, key,
                                 addr, 1, NULL);

    found = found && cursor.space == VCX_SPACE_BUS;
    *bus_addr = found ? vcx_cursor_bus_address(&cursor) : 0;
    return found;
}

/* Equal addresses under two keys need not be the same memory. */
static bool segments_meet(VcxQp *qp, const VcxSegment *source,
                          const VcxSegment *target, uint64_t *addr)
{
    dma_addr_t read, written;

    *addr = MAX(source->addr, target->addr);
    if (source->data || source->key == VCX_KEY_DUMP_FILL ||
        *addr - source->addr >= source->length ||
        *addr - target->addr >= target->length) {
        return false;
    }
    return source->key == target->key ||
           (find_on_bus(qp, VCX_MKEY_ACCESS_LOCAL_READ, source->key, *addr,
                        &read) &&
            find_on_bus(qp, VCX_MKEY_ACCESS_LOCAL_WRITE, target->key, *addr,
                        &written) && read == written);
}

static bool lists_meet(VcxQp *qp, const VcxSgl *source, const VcxSgl *target,
                       uint64_t *addr)
{
    vcx_charge(qp->obj.fn->adapter,
               source->count * target->count * VCX_OCTOWORD);
    for (unsigned i = 0; i < source->count; i++) {
        for (unsigned j = 0; j < target->count; j++) {
            if (segments_meet(qp, &source->segments[i], &target->segments[j],
                              addr)) {
                return true;
            }
        }
    }
    return false;
}

static void report_read(VcxWatch *watch, const VcxPosting *posting,
                        const VcxPosting *read, uint64_t addr)
{
    g_autofree char *later = vcx_posting_describe(posting);
    g_autofree char *earlier = vcx_posting_describe(read);

    vcx_hazard_report(watch, VCX_HAZARD_ID_UNFENCED_READ, "%s reads 0x%" PRIx64
                      ", which %s has yet to write; give it IBV_SEND_FENCE, or "
                      "wait for that completion first", later, addr, earlier);
}

static bool depends_on_read(VcxWatch *watch, const VcxPosting *posting)
{
    const VcxPosting *read;
    unsigned seen = 0;
    uint64_t addr;

    QTAILQ_FOREACH_REVERSE(read, &watch->reads, kind_link) {
        if (seen++ == LOOK_BACK || !vcx_checker_has_time(watch->checker)) {
            return true;
        }
        if (lists_meet(watch->qp, &posting->sgl, &read->sgl, &addr)) {
            if (read->ordinal >= watch->read_fence) {
                report_read(watch, posting, read, addr);
            }
            return true;
        }
    }
    return false;
}

static bool uses_key(VcxQp *qp, const VcxRequest *request, uint32_t key)
{
    const VcxProfile *profile = qp->obj.fn->settings->profile;
    unsigned traits = request->message.traits;

    if (request->opcode == VCX_WQE_UMR) {
        /* Some cards keep UMRs in order by themselves, and say so. */
        return profile->umr_fence != MLX5_CAP_UMR_FENCE_NONE &&
               vcx_key_index(vcx_umr_key(vcx_request_umr(request))) ==
                   vcx_key_index(key);
    }
    return vcx_sgl_names(&request->sgl, key) ||
           (traits && !(traits & VCX_PKT_SEND) &&
            vcx_key_index(request->message.key) == vcx_key_index(key) &&
            request->message.path &&
            vcx_path_is_loopback(qp->roce, request->message.path));
}

static void report_umr(VcxWatch *watch, const VcxPosting *posting,
                       const VcxPosting *umr, const char *use)
{
    g_autofree char *later = vcx_posting_describe(posting);
    g_autofree char *earlier = vcx_posting_describe(umr);

    vcx_hazard_report(watch, VCX_HAZARD_ID_UNFENCED_UMR, "%s %s the key that "
                      "%s has yet to change; the WQE after a bind, "
                      "registration or invalidation needs at least the small "
                      "fence", later, use, earlier);
}

static bool depends_on_umr(VcxWatch *watch, const VcxPosting *posting)
{
    const VcxRequest *request = posting->request;
    bool has_data = request->message.traits & (VCX_PKT_SEND | VCX_PKT_WRITE);
    const VcxPosting *umr;
    unsigned seen = 0;

    QTAILQ_FOREACH_REVERSE(umr, &watch->umrs, kind_link) {
        bool is_fenced = umr->ordinal < watch->umr_fence;

        vcx_charge(watch->qp->obj.fn->adapter,
                   (1 + posting->sgl.count) * VCX_OCTOWORD);
        if (seen++ == LOOK_BACK) {
            return true;
        }
        if (uses_key(watch->qp, request,
                     vcx_umr_key(vcx_request_umr(umr->request)))) {
            if (!is_fenced) {
                report_umr(watch, posting, umr, "uses");
            }
            return true;
        }
        if (!is_fenced && has_data &&
            vcx_umr_opens_to_peers(vcx_request_umr(umr->request))) {
            report_umr(watch, posting, umr, "may tell the peer of");
            return true;
        }
    }
    return false;
}

static VcxPostings *list_for(VcxWatch *watch, const VcxRequest *request)
{
    return vcx_request_reads(request) ? &watch->reads :
           request->opcode == VCX_WQE_UMR ? &watch->umrs : NULL;
}

bool vcx_fences_remember(VcxWatch *watch, VcxPosting *posting)
{
    VcxPostings *list = list_for(watch, posting->request);

    if (list) {
        QTAILQ_INSERT_TAIL(list, posting, kind_link);
    }
    return list;
}

bool vcx_fences_check(VcxWatch *watch, VcxPosting *posting)
{
    const VcxRequest *request = posting->request;
    bool depends;

    if (vcx_request_fence(request)) {
        watch->umr_fence = posting->ordinal;
    }
    if (vcx_request_fence(request) >= VCX_FENCE_READS) {
        watch->read_fence = posting->ordinal;
    }
    depends = depends_on_umr(watch, posting);
    if (!vcx_fences_remember(watch, posting)) {
        depends |= depends_on_read(watch, posting);
    }
    return depends;
}

void vcx_fences_forget(VcxWatch *watch, VcxPosting *posting)
{
    if (QTAILQ_IN_USE(posting, kind_link)) {
        QTAILQ_REMOVE(list_for(watch, posting->request), posting, kind_link);
    }
}
