/*
 * vcx: the list of hazards found, and descriptions of requests for it
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/qapi-events-rdma.h"
#include "qemu/log.h"
#include "hw/rdma/check/watch.h"

/* Returns NULL if this occurrence needs a new entry in the list. */
static VcxHazardInfo *find_element(const VcxHazards *hazards, VcxHazardId id,
                                   uint32_t vf, uint32_t qpn)
{
    unsigned qps = 0;

    for (unsigned i = 0; i < hazards->count; i++) {
        VcxHazardInfo *info = hazards->found[i];

        if (info->id == id && ((info->vf == vf && info->qp == qpn) ||
                               ++qps == VCX_MAX_QPS_PER_HAZARD)) {
            return info;
        }
    }
    return NULL;
}

static void announce(DeviceState *dev, VcxHazardInfo *info)
{
    qemu_log_mask(LOG_GUEST_ERROR, "vcx: hazard %s: %s\n",
                  VcxHazardId_str(info->id), info->explanation);
    qapi_event_send_vcx_hazard(dev->id ?: dev->canonical_path, info);
}

void vcx_hazard_report(VcxWatch *watch, VcxHazardId id, const char *fmt, ...)
{
    VcxHazards *hazards = &watch->checker->hazards;
    uint32_t qpn = watch->qp->obj.number;
    const VcxFunction *fn = watch->qp->obj.fn;
    VcxHazardInfo *info = find_element(hazards, id, fn->id - 1, qpn);
    g_autofree char *label = NULL;
    g_autofree char *text = NULL;
    va_list args;

    if (vcx_hazard_is_allowed(watch, id)) {
        return;
    }
    if (info) {
        info->count++;
        return;
    }

    va_start(args, fmt);
    text = g_strdup_vprintf(fmt, args);
    va_end(args);
    label = vcx_function_label(fn, "QP");
    info = g_new(VcxHazardInfo, 1);
    *info = (VcxHazardInfo) {
        .number = hazards->count + 1,
        .id = id,
        .has_vf = vcx_is_vf(fn),
        .vf = fn->id - 1,
        .qp = qpn,
        .count = 1,
        .time = vcx_now(),
        .explanation = g_strdup_printf("%s 0x%x: %s", label, qpn, text),
    };
    hazards->found[hazards->count++] = info;
    announce(watch->checker->adapter->dev, info);
}

void vcx_hazards_clear(VcxHazards *hazards)
{
    while (hazards->count) {
        qapi_free_VcxHazardInfo(hazards->found[--hazards->count]);
    }
}

static void describe_buffer(GString *text, const VcxSgl *sgl,
                            const char *preposition)
{
    const VcxSegment *first = sgl->segments;

    g_string_append_printf(text, "%" PRIu64 " bytes", sgl->length);
    if (sgl->count && !first->data) {
        g_string_append_printf(text, " %s 0x%" PRIx64 " with lkey 0x%x",
                               preposition, first->addr, first->key);
    }
    if (sgl->count > 1) {
        g_string_append_printf(text, ", the first of %u SGEs", sgl->count);
    }
}

static void describe_request(GString *text, const VcxRequest *request)
{
    const VcxPacket *message = &request->message;
    bool reads = vcx_request_reads(request);

    g_string_append_printf(text, "%s of ", vcx_request_name(request));
    if (request->opcode == VCX_WQE_UMR) {
        g_string_append_printf(text, "key 0x%x",
                               vcx_umr_key(vcx_request_umr(request)));
        return;
    }
    describe_buffer(text, &request->sgl, reads ? "into" : "from");
    if (!(message->traits & VCX_PKT_SEND)) {
        g_string_append_printf(text, ", %s 0x%" PRIx64 " with rkey 0x%x",
                               reads ? "from" : "to", message->address,
                               message->key);
    }
}

/* The program's wr_id stays in its library, so requests are counted. */
char *vcx_posting_describe(const VcxPosting *posting)
{
    GString *text = g_string_new(NULL);

    g_string_printf(text, "%s %" PRIu64 " (",
                    posting->request ? "request" : "receive", posting->ordinal);
    if (posting->request) {
        describe_request(text, posting->request);
    } else {
        describe_buffer(text, &posting->sgl, "at");
    }
    return g_string_free(g_string_append_c(text, ')'), false);
}

static const VMStateDescription vmstate_hazard = {
    .name = "vcx/hazard",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(qp, VcxHazardInfo),
        VMSTATE_UINT64(count, VcxHazardInfo),
        VMSTATE_INT64(time, VcxHazardInfo),
        VMSTATE_END_OF_LIST()
    },
};

void vcx_hazards_save(const VcxHazards *hazards, VcxStream *s)
{
    vcx_save_number(s, hazards->count);
    for (unsigned i = 0; i < hazards->count; i++) {
        const VcxHazardInfo *info = hazards->found[i];

        vcx_save_number(s, info->id);
        vcx_save_fields(s, &vmstate_hazard, info);
        vcx_save_text(s, info->explanation);
        vcx_save_vf(s, info->has_vf, info->vf);
    }
}

void vcx_hazards_load(VcxHazards *hazards, VcxStream *s)
{
    unsigned count = vcx_load_number(s, "the number of hazards", 0,
                                     ARRAY_SIZE(hazards->found));

    while (hazards->count < count && vcx_load_ok(s)) {
        VcxHazardInfo *info = g_new0(VcxHazardInfo, 1);

        info->number = hazards->count + 1;
        info->id = vcx_load_number(s, "a hazard's ID", 0,
                                   VCX_HAZARD_ID__MAX - 1);
        vcx_load_fields(s, &vmstate_hazard, info);
        info->explanation = vcx_load_text(s);
        info->has_vf = vcx_load_vf(s, &info->vf);
        vcx_require(s, info->explanation, "a hazard has no explanation");
        vcx_require(s, !find_element(hazards, info->id, info->vf, info->qp),
                    "a hazard is listed too often");
        hazards->found[hazards->count++] = info;
    }
}
