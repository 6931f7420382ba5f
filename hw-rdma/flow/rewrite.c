/*
 * vcx: rewriting the outer headers of a frame
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma/vcx-roce.h"
#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/flow/action.h"

/* Linux's header lacks it. */
#define MLX5_ACTION_IN_FIELD_OUT_IP_ECN 0x73

typedef enum Layer { MACS, TAG, TYPE, IP4, IP6, TCP, UDP, METADATA } Layer;

/* Some bits of a big-endian number of @size bytes. */
typedef struct Field {
    uint16_t id;
    Layer layer;
    uint8_t offset;
    uint8_t size;
    uint8_t shift;
    uint8_t width;
} Field;

#define BITS(name, layer, offset, size, shift, width) \
    { MLX5_ACTION_IN_FIELD_OUT_##name, layer, offset, size, shift, width }
#define BYTES(name, layer, offset, size) \
    BITS(name, layer, offset, size, 0, (size) * BITS_PER_BYTE)
#define MEMBER(name, layer, type, member)                               \
    { MLX5_ACTION_IN_FIELD_OUT_##name, layer, offsetof(type, member),   \
      sizeof_field(type, member), 0,                                    \
      sizeof_field(type, member) * BITS_PER_BYTE }
#define IP6_WORD(name, member, word) \
    BYTES(name, IP6, offsetof(struct ip6_header, member) + 4 * (word), 4)

/* A field that both versions of IP have has a row for each. */
static const Field fields[] = {
    BYTES(DMAC_47_16, MACS, 0, 4),
    BYTES(DMAC_15_0, MACS, 4, 2),
    BYTES(SMAC_47_16, MACS, ETH_ALEN, 4),
    BYTES(SMAC_15_0, MACS, ETH_ALEN + 4, 2),
    BITS(FIRST_VID, TAG, 0, 2, 0, 12),
    BYTES(ETHERTYPE, TYPE, 0, 2),
    BITS(IP_DSCP, IP4, offsetof(struct ip_header, ip_tos), 1, 2, 6),
    BITS(IP_ECN, IP4, offsetof(struct ip_header, ip_tos), 1, 0, 2),
    MEMBER(IP_TTL, IP4, struct ip_header, ip_ttl),
    MEMBER(SIPV4, IP4, struct ip_header, ip_src),
    MEMBER(DIPV4, IP4, struct ip_header, ip_dst),
    BITS(IP_DSCP, IP6, 0, 4, 22, 6),
    BITS(IP_ECN, IP6, 0, 4, 20, 2),
    MEMBER(IPV6_HOPLIMIT, IP6, struct ip6_hdrctl, ip6_un1_hlim),
    IP6_WORD(SIPV6_127_96, ip6_src, 0),
    IP6_WORD(SIPV6_95_64, ip6_src, 1),
    IP6_WORD(SIPV6_63_32, ip6_src, 2),
    IP6_WORD(SIPV6_31_0, ip6_src, 3),
    IP6_WORD(DIPV6_127_96, ip6_dst, 0),
    IP6_WORD(DIPV6_95_64, ip6_dst, 1),
    IP6_WORD(DIPV6_63_32, ip6_dst, 2),
    IP6_WORD(DIPV6_31_0, ip6_dst, 3),
    MEMBER(TCP_SPORT, TCP, tcp_header, th_sport),
    MEMBER(TCP_DPORT, TCP, tcp_header, th_dport),
    MEMBER(TCP_SEQ_NUM, TCP, tcp_header, th_seq),
    MEMBER(TCP_ACK_NUM, TCP, tcp_header, th_ack),
    BITS(TCP_FLAGS, TCP, offsetof(tcp_header, th_offset_flags), 2, 0, 9),
    MEMBER(UDP_SPORT, UDP, udp_header, uh_sport),
    MEMBER(UDP_DPORT, UDP, udp_header, uh_dport),
    { MLX5_ACTION_IN_FIELD_METADATA_REG_C_0, METADATA, 0, 4, 0, 32 },
};

/* Returns -1 if the frame has no such header. */
static ssize_t start_of(Layer layer, const VcxHeaders *headers)
{
    switch (layer) {
    case MACS:
    case METADATA:
        return 0;
    case TAG:
        return headers->l3_start > ETH_HLEN ? ETH_HLEN : -1;
    case TYPE:
        return MAX(headers->l3_start, ETH_HLEN) - sizeof(headers->ethertype);
    case IP4:
    case IP6:
        return headers->ip_version == (layer == IP4 ? IP_HEADER_VERSION_4
                                                    : IP_HEADER_VERSION_6) ?
               headers->l3_start : -1;
    default:
        return headers->l4 == (layer == TCP ? ETH_L4_HDR_PROTO_TCP
                                            : ETH_L4_HDR_PROTO_UDP) ?
               headers->l4_start : -1;
    }
}

/* With @headers, finds only a field that the frame has. */
static const Field *find_field(unsigned id, const VcxHeaders *headers)
{
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        if (fields[i].id == id &&
            (!headers || start_of(fields[i].layer, headers) >= 0)) {
            return &fields[i];
        }
    }
    return NULL;
}

/* Some bits of a field. */
typedef struct Slice {
    unsigned field;
    unsigned offset;
    unsigned length;
} Slice;

typedef struct Step {
    unsigned type;
    Slice from;
    Slice to;
    uint32_t data;
} Step;

/* A set has its target where a copy has its source. */
static Step decode(const uint8_t *in)
{
    Step step = {
        .type = IFC_GET(set_action_in, in, action_type),
        .from = {
            IFC_GET(set_action_in, in, field),
            IFC_GET(set_action_in, in, offset),
            IFC_GET(set_action_in, in, length) ?: 32,
        },
        .data = IFC_GET(set_action_in, in, data),
    };
    const Field *field = find_field(step.from.field, NULL);

    if (step.type == MLX5_ACTION_TYPE_ADD && field) {
        step.from = (Slice) { field->id, 0, field->width };
    }
    step.to = step.from;
    if (step.type == MLX5_ACTION_TYPE_COPY) {
        step.to.field = IFC_GET(copy_action_in, in, dst_field);
        step.to.offset = IFC_GET(copy_action_in, in, dst_offset);
    }
    return step;
}

static bool check_slice(Slice slice, Error **errp)
{
    const Field *field = find_field(slice.field, NULL);

    if (!field) {
        error_setg(errp, "field 0x%x cannot be rewritten", slice.field);
    } else if (slice.offset + slice.length > field->width) {
        error_setg(errp, "field 0x%x has only %u bits", slice.field,
                   field->width);
    } else {
        return true;
    }
    return false;
}

bool vcx_rewrite_check(const VcxRewrite *rewrite, Error **errp)
{
    if (rewrite->count > VCX_MAX_REWRITE_STEPS) {
        error_setg(errp, "it has more than %d steps", VCX_MAX_REWRITE_STEPS);
        return false;
    }
    for (unsigned i = 0; i < rewrite->count; i++) {
        Step step = decode(rewrite->steps + i * VCX_REWRITE_STEP_SIZE);

        if (step.type < MLX5_ACTION_TYPE_SET ||
            step.type > MLX5_ACTION_TYPE_COPY) {
            error_setg(errp, "step %u neither sets, adds nor copies", i);
            return false;
        }
        if (!check_slice(step.from, errp) || !check_slice(step.to, errp)) {
            return false;
        }
    }
    return true;
}

static size_t offset_in(const VcxFlowFrame *frame, const Field *field)
{
    return start_of(field->layer, &frame->headers) + field->offset;
}

static uint32_t read_field(const VcxFlowFrame *frame, const Field *field)
{
    return field->layer == METADATA ? frame->source.metadata :
           ldn_be_p(frame->bytes + offset_in(frame, field), field->size);
}

static void write_field(VcxFlowFrame *frame, const Field *field, uint32_t value)
{
    if (field->layer == METADATA) {
        frame->source.metadata = value;
    } else {
        stn_be_p(vcx_flow_frame_edit(frame) + offset_in(frame, field),
                 field->size, value);
    }
}

/* A step for a header that the frame lacks does nothing. */
static void take_step(const Step *step, VcxFlowFrame *frame)
{
    const Field *from = find_field(step->from.field, &frame->headers);
    const Field *to = find_field(step->to.field, &frame->headers);
    uint32_t value;

    if (!from || !to) {
        return;
    }
    value = extract32(read_field(frame, from), from->shift + step->from.offset,
                      step->from.length);
    if (step->type != MLX5_ACTION_TYPE_COPY) {
        value = step->data + (step->type == MLX5_ACTION_TYPE_ADD ? value : 0);
    }
    write_field(frame, to,
                deposit32(read_field(frame, to), to->shift + step->to.offset,
                          step->to.length, value));
}

/* A checksum that was wrong, or absent as UDP allows, stays so. */
void vcx_rewrite_apply(const VcxRewrite *rewrite, VcxFlowFrame *frame)
{
    bool is_untouched = true;
    uint8_t good = 0;

    for (unsigned i = 0; i < rewrite->count; i++) {
        Step step = decode(rewrite->steps + i * VCX_REWRITE_STEP_SIZE);

        if (is_untouched &&
            step.to.field != MLX5_ACTION_IN_FIELD_METADATA_REG_C_0) {
            is_untouched = false;
            good = vcx_frame_verify_checksums(frame->bytes, &frame->headers);
        }
        take_step(&step, frame);
    }
    if (good) {
        vcx_frame_set_checksums(vcx_flow_frame_edit(frame), &frame->headers,
                                good);
    }
    vcx_flow_frame_parse(frame);
}

void vcx_rewrite_mark_congested(VcxFlowFrame *frame)
{
    const Slice ecn = { MLX5_ACTION_IN_FIELD_OUT_IP_ECN, 0, 2 };

    take_step(&(Step) {
        MLX5_ACTION_TYPE_SET, ecn, ecn, ROCE_ECN_CONGESTED
    }, frame);
    vcx_frame_set_checksums(vcx_flow_frame_edit(frame), &frame->headers,
                            VCX_CHECKSUM_IP);
    vcx_flow_frame_parse(frame);
}

static const VMStateDescription vmstate_rewrite = {
    .name = "vcx/rewrite",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(count, VcxRewrite),
        VMSTATE_BUFFER(steps, VcxRewrite),
        VMSTATE_END_OF_LIST()
    },
};

static void rewrite_load(VcxObject *obj, VcxStream *s)
{
    vcx_rewrite_check(container_of(obj, VcxRewrite, obj), vcx_load_errp(s));
}

const VcxObjectClass vcx_rewrite_class = {
    .kind = VCX_KIND_REWRITE,
    .size = sizeof(VcxRewrite),
    .vmsd = &vmstate_rewrite,
    .load = rewrite_load,
};
