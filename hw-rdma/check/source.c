/*
 * vcx: the hazard source-changed: a send buffer was modified too early
 *
 * The data is checksummed at the doorbell, and compared whenever it is read
 * for a packet, not at completion.  So a report means that the bytes sent
 * differ from the bytes posted.  A program that reuses its buffer once the
 * peer has confirmed the data gets no report.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/check/watch.h"
#include "hw/rdma/ib/icrc.h"

/* For data that could not be read, as when its page is yet to be fetched. */
#define UNKNOWN_SUM 0

#define PACKETS_PER_STEP 16

static uint32_t sum_of(const void *data, size_t len)
{
    return vcx_crc32(data, len) ?: !UNKNOWN_SUM;
}

static bool is_all_inline(const VcxSgl *sgl)
{
    for (unsigned i = 0; i < sgl->count; i++) {
        if (!sgl->segments[i].data) {
            return false;
        }
    }
    return true;
}

void vcx_source_watch(VcxWatch *watch, VcxPosting *posting)
{
    if ((posting->request->message.traits & (VCX_PKT_SEND | VCX_PKT_WRITE)) &&
        !is_all_inline(&posting->sgl) &&
        !vcx_hazard_is_allowed(watch, VCX_HAZARD_ID_SOURCE_CHANGED)) {
        posting->sum_count = vcx_qp_packets(watch->qp, posting->sgl.length);
        posting->sums = g_new(uint32_t, posting->sum_count);
        posting->memory += posting->sum_count * sizeof(*posting->sums);
    }
}

static uint32_t sum_packet(VcxQp *qp, const VcxSgl *sgl, uint64_t index)
{
    /* Signatures are checked when the engine reads the data, not now. */
    VcxDomain onlooker = { qp->domain.pd, qp->domain.qpn };
    VcxBuffer buffer = { sgl, &onlooker, VCX_MKEY_ACCESS_LOCAL_READ };
    uint64_t offset = index * qp->mtu;
    size_t len = MIN(sgl->length - offset, qp->mtu);
    QEMU_UNINITIALIZED uint8_t bounce[ROCE_MAX_PAYLOAD];
    uint32_t sum = UNKNOWN_SUM;
    VcxView view;

    if (vcx_buffer_view(qp->obj.fn, &buffer, offset, len, bounce, &view,
                        NULL)) {
        sum = sum_of(view.data, len);
        vcx_view_release(&view);
    }
    return sum;
}

void vcx_source_sum(VcxWatch *watch, VcxPosting *posting)
{
    uint64_t end = MIN(posting->summed + PACKETS_PER_STEP, posting->sum_count);

    do {
        posting->sums[posting->summed] = sum_packet(watch->qp, &posting->sgl,
                                                    posting->summed);
    } while (++posting->summed < end && vcx_checker_has_time(watch->checker));
}

static uint64_t address_at(const VcxSgl *sgl, uint64_t offset)
{
    const VcxSegment *segment = sgl->segments;

    while (offset >= segment->length) {
        offset -= segment->length;
        segment++;
    }
    return segment->addr + offset;
}

void vcx_source_compare(VcxWatch *watch, VcxPosting *posting, uint64_t index,
                        const VcxPacket *packet)
{
    uint64_t offset = index * watch->qp->mtu;
    g_autofree char *request = NULL;

    if (!posting->sums || index >= posting->summed ||
        posting->sums[index] == UNKNOWN_SUM ||
        posting->sums[index] == sum_of(packet->payload, packet->length)) {
        return;
    }
    request = vcx_posting_describe(posting);
    vcx_hazard_report(watch, VCX_HAZARD_ID_SOURCE_CHANGED, "the buffer of %s "
                      "was changed after it was posted, first within the %u "
                      "bytes at 0x%" PRIx64 "; leave a buffer alone until its "
                      "request has completed, or send it inline", request,
                      packet->length, address_at(&posting->sgl, offset));
    /* It counts once for each request. */
    g_clear_pointer(&posting->sums, g_free);
}
