/*
 * vcx: flow tables and receive-side scaling (RSS)
 *
 * Together they choose the receive queue for an Ethernet frame.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/checksum.h"
#include "hw/rdma/vcx-wqe.h"
#include "hw/rdma/eth/steering.h"

#define MATCH_SET(key, field, value) \
    IFC_SET(fte_match_set_lyr_2_4, key, field, value)
#define MATCH_ADDR(key, field) IFC_ADDR(fte_match_set_lyr_2_4, key, field)

#define PORT_SIZE sizeof(uint16_t)

typedef struct Search {
    uint8_t key[VCX_MATCH_SIZE];
    size_t frame_len;
    const VcxFlowEntry *found;
} Search;

static void build_ip_key(uint8_t *key, const uint8_t *frame,
                         const VcxHeaders *headers)
{
    const uint8_t *source = frame + headers->addresses;
    const uint8_t *l4 = frame + headers->l4_start;
    size_t size = headers->address_size;
    /* An IPv4 address takes the end of the room for an IPv6 one. */
    size_t skip = sizeof(struct in6_address) - size;

    MATCH_SET(key, ip_version, headers->ip_version);
    MATCH_SET(key, ip_protocol, headers->ip_protocol);
    MATCH_SET(key, ip_dscp, headers->traffic_class >> 2);
    MATCH_SET(key, ip_ecn, headers->traffic_class);
    MATCH_SET(key, ttl_hoplimit, headers->hop_limit);
    MATCH_SET(key, frag, headers->fragment);
    memcpy(MATCH_ADDR(key, src_ipv4_src_ipv6) + skip, source, size);
    memcpy(MATCH_ADDR(key, dst_ipv4_dst_ipv6) + skip, source + size, size);

    if (headers->l4 == ETH_L4_HDR_PROTO_TCP) {
        memcpy(MATCH_ADDR(key, tcp_sport), l4, 2 * PORT_SIZE);
        MATCH_SET(key, tcp_flags,
                  lduw_be_p(l4 + offsetof(tcp_header, th_offset_flags)));
    } else if (headers->l4 == ETH_L4_HDR_PROTO_UDP) {
        memcpy(MATCH_ADDR(key, udp_sport), l4, 2 * PORT_SIZE);
    }
}

static void build_key(uint8_t *key, const uint8_t *frame,
                      const VcxHeaders *headers)
{
    memcpy(MATCH_ADDR(key, dmac_47_16), frame, ETH_ALEN);
    memcpy(MATCH_ADDR(key, smac_47_16), frame + ETH_ALEN, ETH_ALEN);
    MATCH_SET(key, ethertype, headers->ethertype);
    MATCH_SET(key, cvlan_tag, headers->outer_type == ETH_P_VLAN);
    MATCH_SET(key, svlan_tag, headers->outer_type == ETH_P_DVLAN);
    /* The priority, CFI and VLAN ID lie as they do in the tag. */
    stw_be_p(MATCH_ADDR(key, first_prio), headers->tci);
    if (headers->ip_version) {
        build_ip_key(key, frame, headers);
    }
}

static gboolean try_entry(gpointer index, gpointer value, gpointer opaque)
{
    const VcxFlowEntry *entry = value;
    Search *search = opaque;

    for (size_t i = 0; i < VCX_MATCH_SIZE; i++) {
        if ((search->key[i] ^ entry->value[i]) & entry->group->mask[i]) {
            return false;
        }
    }
    search->found = entry;
    return true;
}

static void count_match(VcxFunction *fn, const Search *search)
{
    VcxFlowCounter *counter = search->found && search->found->counter ?
        vcx_find(fn, VCX_KIND_FLOW_COUNTER, search->found->counter) : NULL;

    if (counter) {
        vcx_traffic_add(&counter->traffic, search->frame_len);
    }
}

static VcxTir *find_tir(VcxFunction *fn, uint32_t number, Search *search)
{
    for (int hops = 0; hops <= VCX_MAX_FLOW_LEVEL; hops++) {
        VcxFlowTable *table = vcx_find(fn, VCX_KIND_FLOW_TABLE, number);

        if (!table) {
            break;
        }
        search->found = NULL;
        vcx_charge(fn->adapter, g_tree_nnodes(table->entries) * VCX_MATCH_SIZE);
        g_tree_foreach(table->entries, try_entry, search);
        count_match(fn, search);
        if (search->found && search->found->tir) {
            return vcx_find(fn, VCX_KIND_TIR, search->found->tir);
        }
        number = search->found ? search->found->table : table->miss_table;
    }
    return NULL;
}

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

bool vcx_steer(VcxFunction *fn, uint32_t root, const uint8_t *frame, size_t len,
               const VcxHeaders *headers, VcxVerdict *verdict)
{
    Search search = { .frame_len = len };
    VcxTir *tir;

    build_key(search.key, frame, headers);
    tir = find_tir(fn, root, &search);
    if (!tir) {
        return false;
    }

    *verdict = (VcxVerdict) { .rq = IFC_GET(tirc, tir->context, inline_rqn) };
    if (IFC_GET(tirc, tir->context, rx_hash_fn) != MLX5_RX_HASH_FN_NONE) {
        hash_frame(tir, frame, headers, verdict);
    }
    if (tir->rqt) {
        verdict->rq = tir->rqt->rqs[verdict->hash % tir->rqt->size];
    }
    return true;
}
