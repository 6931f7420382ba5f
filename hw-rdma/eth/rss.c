/*
 * vcx: receive-side scaling (RSS), which chooses a receive queue
 *
 * A transport interface receive object (TIR) names either one receive queue or
 * a receive queue table (RQT), which it indexes by a hash of the frame.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/checksum.h"
#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/eth/rss.h"

#define PORT_SIZE sizeof(uint16_t)

/* Appends those of a source and destination that @selected has bits for. */
static size_t append_pair(uint8_t *input, const uint8_t *pair, size_t size,
                          unsigned selected, bool symmetric)
{
    bool swap = symmetric && selected == (BIT(0) | BIT(1)) &&
                memcmp(pair, pair + size, size) > 0;
    size_t len = 0;

    for (int i = 0; i < 2; i++) {
        if (selected & BIT(i)) {
            memcpy(input + len, pair + (i ^ swap) * size, size);
            len += size;
        }
    }
    return len;
}

static uint32_t hash_bytes(VcxTir *tir, uint8_t *input, size_t len)
{
    net_toeplitz_key key;
    uint32_t hash = 0;

    if (IFC_GET(tirc, tir->context, rx_hash_fn) == MLX5_RX_HASH_FN_TOEPLITZ) {
        net_toeplitz_key_init(&key, IFC_ADDR(tirc, tir->context,
                                             rx_hash_toeplitz_key));
        net_toeplitz_add(&hash, input, len, &key);
        return hash;
    }
    for (size_t i = 0; i < len; i++) {
        hash ^= input[i];
    }
    return revbit8(hash);
}

static void hash_frame(VcxTir *tir, const uint8_t *frame,
                       const VcxHeaders *headers, VcxVerdict *verdict)
{
    uint8_t input[2 * (sizeof(struct in6_address) + PORT_SIZE)];
    bool symmetric = IFC_GET(tirc, tir->context, rx_hash_symmetric);
    uint32_t fields = IFC_GET(tirc, tir->context,
                              rx_hash_field_selector_outer.selected_fields);
    unsigned addresses = extract32(
        fields, MLX5_RX_HASH_FIELD_SELECT_SELECTED_FIELDS_SRC_IP, 2);
    unsigned ports = extract32(
        fields, MLX5_RX_HASH_FIELD_SELECT_SELECTED_FIELDS_L4_SPORT, 2);
    size_t len = 0;

    if (addresses && headers->ip_version) {
        len += append_pair(input, frame + headers->addresses,
                           headers->address_size, addresses, symmetric);
        verdict->hash_type = FIELD_DP8(0, VCX_CQE_RSS, IP,
            headers->ip_version == IP_HEADER_VERSION_4 ? VCX_CQE_RSS_IPV4
                                                       : VCX_CQE_RSS_IPV6);
    }
    if (ports && vcx_frame_has_ports(headers)) {
        len += append_pair(input + len, frame + headers->l4_start, PORT_SIZE,
                           ports, symmetric);
        verdict->hash_type = FIELD_DP8(verdict->hash_type, VCX_CQE_RSS, L4,
            headers->l4 == ETH_L4_HDR_PROTO_TCP ? VCX_CQE_L4_TCP
                                                : VCX_CQE_L4_UDP);
    }
    verdict->hash = hash_bytes(tir, input, len);
}

VcxVerdict vcx_tir_choose(VcxTir *tir, const uint8_t *frame,
                          const VcxHeaders *headers)
{
    VcxVerdict verdict = { .rq = IFC_GET(tirc, tir->context, inline_rqn) };

    if (IFC_GET(tirc, tir->context, rx_hash_fn) != MLX5_RX_HASH_FN_NONE) {
        hash_frame(tir, frame, headers, &verdict);
    }
    if (tir->rqt) {
        verdict.rq = tir->rqt->rqs[verdict.hash % tir->rqt->size];
    }
    return verdict;
}

void vcx_rqt_set_up(VcxRqt *rqt, unsigned max_size)
{
    rqt->max_size = max_size;
    rqt->rqs = g_new0(uint32_t, max_size);
    rqt->obj.size += max_size * sizeof(*rqt->rqs);
}

static void rqt_finalize(VcxObject *obj)
{
    g_free(container_of(obj, VcxRqt, obj)->rqs);
}

static const VMStateDescription vmstate_rqt = {
    .name = "vcx/rqt",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT16(max_size, VcxRqt),
        VMSTATE_UINT16(size, VcxRqt),
        VMSTATE_END_OF_LIST()
    },
};

static void rqt_save(VcxObject *obj, VcxStream *s)
{
    VcxRqt *rqt = container_of(obj, VcxRqt, obj);

    for (unsigned i = 0; i < rqt->size; i++) {
        vcx_save_number(s, rqt->rqs[i]);
    }
}

/* The table does not hold its RQs, so they may be gone. */
static void rqt_load(VcxObject *obj, VcxStream *s)
{
    VcxRqt *rqt = container_of(obj, VcxRqt, obj);
    const VcxCapacity *capacity = &obj->fn->settings->profile->capacity;

    if (!vcx_require_range(s, "the room in an RQT", rqt->max_size, 1,
                           BIT(capacity->log_rqt_size)) ||
        !vcx_require_range(s, "the size of an RQT", rqt->size, 1,
                           rqt->max_size)) {
        return;
    }
    vcx_rqt_set_up(rqt, rqt->max_size);
    for (unsigned i = 0; i < rqt->size; i++) {
        rqt->rqs[i] = vcx_load_number(s, "the number of an RQ", 0,
                                      BIT(VCX_NUMBER_BITS) - 1);
    }
}

const VcxObjectClass vcx_rqt_class = {
    .kind = VCX_KIND_RQT,
    .size = sizeof(VcxRqt),
    .finalize = rqt_finalize,
    .vmsd = &vmstate_rqt,
    .save = rqt_save,
    .load = rqt_load,
};

static const VMStateDescription vmstate_tir = {
    .name = "vcx/tir",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, VcxTir),
        VMSTATE_END_OF_LIST()
    },
};

static void tir_load(VcxObject *obj, VcxStream *s)
{
    VcxTir *tir = container_of(obj, VcxTir, obj);
    const uint8_t *tirc = tir->context;
    unsigned type = IFC_GET(tirc, tirc, disp_type);

    vcx_require_range(s, "a TIR's type", type, 0, MLX5_TIRC_DISP_TYPE_INDIRECT);
    vcx_require_range(s, "a TIR's hash", IFC_GET(tirc, tirc, rx_hash_fn), 0,
                      MLX5_RX_HASH_FN_TOEPLITZ);
    if (IFC_GET(tirc, tirc, transport_domain)) {
        vcx_object_load_hold(obj, s, VCX_KIND_TRANSPORT_DOMAIN,
                             IFC_GET(tirc, tirc, transport_domain));
    }
    if (type == MLX5_TIRC_DISP_TYPE_INDIRECT) {
        tir->rqt = vcx_object_load_hold(obj, s, VCX_KIND_RQT,
                                        IFC_GET(tirc, tirc, indirect_table));
    }
}

const VcxObjectClass vcx_tir_class = {
    .kind = VCX_KIND_TIR,
    .size = sizeof(VcxTir),
    .vmsd = &vmstate_tir,
    .load = tir_load,
};
