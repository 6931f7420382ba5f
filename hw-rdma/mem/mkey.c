/*
 * vcx: memory keys (mkeys), the objects behind lkeys and rkeys
 *
 * A key has a context (mkc), which holds its range, rights and protection
 * domain, and a table, which translates its addresses.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/host-utils.h"
#include "hw/rdma/vcx-regs.h"
#include "hw/rdma/core/budget.h"
#include "hw/rdma/mem/device-memory.h"
#include "hw/rdma/mem/mkey.h"

/* Lists are padded to this many octowords, even beyond the capacity. */
#define LIST_ALIGN 4

QEMU_BUILD_BUG_ON((int)VCX_MKEY_MODE_PA != MLX5_MKC_ACCESS_MODE_PA ||
                  (int)VCX_MKEY_MODE_MTT != MLX5_MKC_ACCESS_MODE_MTT ||
                  (int)VCX_MKEY_MODE_KLM != MLX5_MKC_ACCESS_MODE_KLMS ||
                  (int)VCX_MKEY_MODE_KSM != MLX5_MKC_ACCESS_MODE_KSM);

VcxMkeyMode vcx_mkc_mode(const uint8_t *mkc)
{
    unsigned mode = IFC_GET(mkc, mkc, access_mode_4_2) << 2 |
                    IFC_GET(mkc, mkc, access_mode_1_0);

    return mode <= MLX5_MKC_ACCESS_MODE_KSM ? mode :
           mode == MLX5_MKC_ACCESS_MODE_MEMIC ? VCX_MKEY_MODE_DEVICE_MEMORY :
           VCX_MKEY_MODE__MAX;
}

static bool has_table(VcxMkeyMode mode)
{
    return mode == VCX_MKEY_MODE_MTT || vcx_mode_is_indirect(mode);
}

static bool has_pages(VcxMkeyMode mode)
{
    return mode == VCX_MKEY_MODE_MTT || mode == VCX_MKEY_MODE_KSM;
}

static bool check_signature(VcxFunction *fn, const uint8_t *mkc, Error **errp)
{
    uint64_t room = IFC_GET(mkc, mkc, bsf_octword_size) * VCX_OCTOWORD;

    if (!IFC_GET(mkc, mkc, bsf_en)) {
        return true;
    }
    if (!VCX_HAS(fn, SIGNATURES)) {
        error_setg(errp, "the adapter has no signature offload");
    } else if (room != sizeof(VcxBsf)) {
        error_setg(errp, "a signature needs room of %zu bytes, and the key has "
                   "%" PRIu64, sizeof(VcxBsf), room);
    } else if (!vcx_mode_is_indirect(vcx_mkc_mode(mkc)) ||
               IFC_GET(mkc, mkc, length64)) {
        error_setg(errp, "a signature key must be indirect, and have a length");
    } else {
        return true;
    }
    return false;
}

static bool lies_in_device_memory(VcxFunction *fn, const uint8_t *mkc)
{
    return !IFC_GET(mkc, mkc, length64) &&
           vcx_is_device_memory(fn, IFC_GET(mkc, mkc, start_addr) -
                                    VCX_DEVICE_MEMORY_START,
                                IFC_GET(mkc, mkc, len));
}

static bool check_fixed_fields(VcxFunction *fn, const uint8_t *mkc,
                               Error **errp)
{
    VcxMkeyMode mode = vcx_mkc_mode(mkc);
    uint64_t capacity = IFC_GET(mkc, mkc, translations_octword_size);
    uint64_t limit = BIT_ULL(mode == VCX_MKEY_MODE_KLM ?
                             VCX_LOG_MAX_KLM_LIST :
                             VCX_LOG_MAX_TABLE_OCTOWORDS);

    if (mode == VCX_MKEY_MODE__MAX) {
        error_setg(errp, "the access mode is none of PA, MTT, KLM, KSM and "
                   "device memory");
    } else if (mode == VCX_MKEY_MODE_DEVICE_MEMORY &&
               !lies_in_device_memory(fn, mkc)) {
        error_setg(errp, "the range is not in the device memory");
    } else if (IFC_GET(mkc, mkc, ma_translation_mode) > VCX_HAS(fn, ATS)) {
        error_setg(errp, "the translation mode is not supported");
    } else if (has_table(mode) && capacity > limit) {
        error_setg(errp, "%" PRIu64 " octowords of translations exceed the "
                   "limit of %" PRIu64, capacity, limit);
    } else {
        return true;
    }
    return false;
}

unsigned vcx_mkey_max_page_shift(const VcxFunction *fn, VcxMkeyMode mode)
{
    unsigned shift = fn->settings->max_page_shift;

    return mode == VCX_MKEY_MODE_MTT ? shift : MAX(shift, VCX_MAX_PAGE_SHIFT);
}

bool vcx_mkey_check_context(VcxFunction *fn, const uint8_t *mkc, Error **errp)
{
    VcxMkeyMode mode = vcx_mkc_mode(mkc);
    unsigned max_shift = vcx_mkey_max_page_shift(fn, mode);
    unsigned page_shift = IFC_GET(mkc, mkc, log_page_size);
    uint64_t start = IFC_GET(mkc, mkc, start_addr);
    uint64_t length = IFC_GET(mkc, mkc, len);

    if (!check_fixed_fields(fn, mkc, errp) || !check_signature(fn, mkc, errp)) {
        return false;
    }

    /* The rest means nothing until the key is enabled. */
    if (IFC_GET(mkc, mkc, free)) {
        return true;
    }
    if (has_pages(mode) &&
        (page_shift < VCX_PAGE_SHIFT || page_shift > max_shift)) {
        error_setg(errp, "log_page_size %u is outside %d..%u", page_shift,
                   VCX_PAGE_SHIFT, max_shift);
        return false;
    }
    if (!IFC_GET(mkc, mkc, length64) && length && start + length - 1 < start) {
        error_setg(errp, "the range wraps around the address space");
        return false;
    }
    return true;
}

static void mkey_finalize(VcxObject *obj)
{
    VcxMkey *mkey = container_of(obj, VcxMkey, obj);

    /* A key whose creation failed has no number, and never had users. */
    if (obj->number) {
        VCX_OBSERVE(mkey->obj.fn, key_changing, mkey, NULL, 0);
    }
    mkey->obj.fn->translation_memory -= mkey->table.size;
    vcx_table_destroy(mkey->obj.fn, &mkey->table);
    vcx_memory_give(mkey->obj.fn->adapter, mkey->piece_memory);
    g_clear_pointer(&mkey->piece_ends, g_array_unref);
    g_free(mkey->signature);
}

static uint8_t decode_rights(const uint8_t *mkc)
{
    return IFC_GET(mkc, mkc, lr) << VCX_MKEY_ACCESS_LOCAL_READ |
           IFC_GET(mkc, mkc, lw) << VCX_MKEY_ACCESS_LOCAL_WRITE |
           IFC_GET(mkc, mkc, rr) << VCX_MKEY_ACCESS_REMOTE_READ |
           IFC_GET(mkc, mkc, rw) << VCX_MKEY_ACCESS_REMOTE_WRITE |
           IFC_GET(mkc, mkc, a) << VCX_MKEY_ACCESS_ATOMIC;
}

/* Work requests count bytes of the wire, and the context those of memory. */
static void decode_blocks(VcxMkey *mkey)
{
    const VcxBlockFormat *format = &mkey->signature->format;
    uint64_t data = vcx_domain_data(&format->memory, mkey->terms.length);

    if (format->wire.guard || format->memory.guard) {
        mkey->terms.space = VCX_SPACE_BLOCKS;
        mkey->terms.length = MAX(vcx_domain_position(&format->wire, data),
                                 data);
    }
}

static void store_context(VcxMkey *mkey, const uint8_t *mkc)
{
    memcpy(mkey->context, mkc, sizeof(mkey->context));
    mkey->terms = (VcxMkeyTerms) {
        .start = MKC_GET(mkey, start_addr),
        .length = MKC_GET(mkey, len),
        .pd = MKC_GET(mkey, pd),
        .qpn = MKC_GET(mkey, qpn),
        .low_byte = MKC_GET(mkey, mkey_7_0),
        .rights = decode_rights(mkey->context),
        .page_shift = MKC_GET(mkey, log_page_size),
        .is_free = MKC_GET(mkey, free),
        .is_boundless = MKC_GET(mkey, length64),
        .relaxed_write = MKC_GET(mkey, relaxed_ordering_write),
    };
    if (mkey->mode == VCX_MKEY_MODE_DEVICE_MEMORY) {
        /* start_addr says where the memory is, and its addresses start at 0. */
        mkey->terms.space = VCX_SPACE_DEVICE_MEMORY;
        mkey->terms.start = 0;
    } else if (MKC_GET(mkey, bsf_en)) {
        decode_blocks(mkey);
    }
}

void vcx_mkey_set_up(VcxMkey *mkey, const uint8_t *mkc)
{
    mkey->mode = vcx_mkc_mode(mkc);
    if (IFC_GET(mkc, mkc, bsf_octword_size) * VCX_OCTOWORD == sizeof(VcxBsf) &&
        VCX_HAS(mkey->obj.fn, SIGNATURES)) {
        mkey->signature = g_new0(VcxSignature, 1);
        mkey->obj.size += sizeof(VcxSignature) + VCX_ALLOCATION_OVERHEAD;
    }
    store_context(mkey, mkc);
    if (has_table(mkey->mode)) {
        mkey->table.size = VCX_OCTOWORD *
            ROUND_UP(MKC_GET(mkey, translations_octword_size), LIST_ALIGN);
    }
    if (mkey->mode == VCX_MKEY_MODE_KSM) {
        stl_be_p(mkey->table.blank + offsetof(VcxKlm, key), VCX_KEY_NULL);
    }
    mkey->obj.fn->translation_memory += mkey->table.size;
}

void vcx_mkey_set_context(VcxMkey *mkey, const uint8_t *mkc, uint32_t qpn)
{
    VCX_OBSERVE(mkey->obj.fn, key_changing, mkey, mkc, qpn);
    store_context(mkey, mkc);
}

/* Clears the fields that mean nothing, so that null entries look blank. */
static void normalize_ksm(VcxKlm *entries, size_t count)
{
    for (VcxKlm *entry = entries; entry < entries + count; entry++) {
        entry->byte_count = 0;
        if (be32_to_cpu(entry->key) == VCX_KEY_NULL) {
            entry->address = 0;
        }
    }
}

/* Returns what piece_ends takes once the table is written up to @end. */
static uint64_t piece_memory_for(const VcxMkey *mkey, uint64_t end)
{
    uint64_t extent = MIN(ROUND_UP(end, VCX_TABLE_CHUNK), mkey->table.size);

    /* A GArray grows to a power of two. */
    return pow2ceil(extent / sizeof(VcxKlm) * sizeof(uint64_t));
}

static bool take_piece_memory(VcxMkey *mkey, uint64_t needed, Error **errp)
{
    if (needed > mkey->piece_memory) {
        if (!vcx_memory_take(mkey->obj.fn->adapter, needed - mkey->piece_memory,
                             errp)) {
            return false;
        }
        mkey->piece_memory = needed;
    }
    return true;
}

bool vcx_mkey_fill(VcxMkey *mkey, uint64_t offset, void *entries, size_t len,
                   Error **errp)
{
    if (mkey->mode == VCX_MKEY_MODE_KLM && len &&
        !take_piece_memory(mkey, piece_memory_for(mkey, offset + len), errp)) {
        return false;
    }
    if (mkey->mode == VCX_MKEY_MODE_KSM) {
        normalize_ksm(entries, len / sizeof(VcxKlm));
    }
    g_clear_pointer(&mkey->piece_ends, g_array_unref);
    return vcx_table_write(mkey->obj.fn, &mkey->table, offset, entries, len,
                           errp);
}

/* Returns the key that the first entry of an indirect key leads to. */
static const VcxMkey *first_child(const VcxMkey *mkey)
{
    const VcxKlm *entry = mkey->mode == VCX_MKEY_MODE_MTT ? NULL :
                          vcx_mkey_is_interleaved(mkey) ?
                          vcx_table_entry(&mkey->table, sizeof(VcxKlm)) :
                          vcx_table_first(&mkey->table);

    if (!entry) {
        return NULL;
    }
    return vcx_find(mkey->obj.fn, VCX_KIND_MKEY,
                    FIELD_EX32(be32_to_cpu(entry->key), VCX_KEY, INDEX));
}

/* Counts the tables down to the data, and measures the last one. */
static void describe_levels(const VcxMkey *mkey, VcxMkeyInfo *info)
{
    while (mkey && has_table(mkey->mode) &&
           info->pbl_hop_num <= VCX_MAX_INDIRECTION) {
        uint64_t bytes = MKC_GET(mkey, translations_octword_size) *
                         VCX_OCTOWORD;

        info->pbl_hop_num++;
        info->ba_pg_shift = ctz64(pow2ceil(bytes));
        info->buf_pg_shift = has_pages(mkey->mode) ?
                             MKC_GET(mkey, log_page_size) : 0;
        mkey = first_child(mkey);
    }
}

static void *mkey_describe(const VcxObject *obj)
{
    const VcxMkey *mkey = container_of(obj, VcxMkey, obj);
    VcxMkeyInfo *info = g_new(VcxMkeyInfo, 1);
    VcxMkeyAccessList **tail = &info->access;

    *info = (VcxMkeyInfo) {
        .key = vcx_mkey_value(mkey),
        .free = MKC_GET(mkey, free),
        .umr = MKC_GET(mkey, umr_en),
        .mode = mkey->mode,
        .pd = MKC_GET(mkey, pd),
        .relaxed_read = MKC_GET(mkey, relaxed_ordering_read),
        .relaxed_write = MKC_GET(mkey, relaxed_ordering_write),
        .ats = MKC_GET(mkey, ma_translation_mode),
        .start = MKC_GET(mkey, start_addr),
        .has_length = !MKC_GET(mkey, length64),
        .length = MKC_GET(mkey, len),
        .memory = vcx_table_memory(&mkey->table),
        .interleaved = vcx_mkey_is_interleaved(mkey),
        .has_user = vcx_uid_is_user(obj->uid),
        .user = obj->uid,
    };
    if (mkey->terms.space == VCX_SPACE_BLOCKS) {
        info->signature = vcx_format_describe(&mkey->signature->format);
    }
    if (has_table(mkey->mode)) {
        info->capacity = MKC_GET(mkey, translations_octword_size) *
                         (mkey->mode == VCX_MKEY_MODE_MTT ? 2 : 1);
    }
    for (VcxMkeyAccess right = 0; right < VCX_MKEY_ACCESS__MAX; right++) {
        if (vcx_mkey_grants(mkey, right)) {
            QAPI_LIST_APPEND(tail, right);
        }
    }
    describe_levels(mkey, info);
    return info;
}

static const VMStateDescription vmstate_mkey = {
    .name = "vcx/mkey",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, VcxMkey),
        VMSTATE_END_OF_LIST()
    },
};

/* The layout comes from the kernel, but saved states have this much. */
QEMU_BUILD_BUG_ON(sizeof_field(VcxMkey, context) != 64);

static void mkey_save(VcxObject *obj, VcxStream *s)
{
    const VcxMkey *mkey = container_of(obj, VcxMkey, obj);

    vcx_table_save(&mkey->table, s);
    vcx_save_number(s, mkey->piece_memory);
    if (mkey->signature) {
        vcx_signature_save(mkey->signature, s);
    }
}

/* Blank and failed writes reserve memory too, so the table gives a minimum. */
static void load_piece_memory(VcxMkey *mkey, VcxStream *s)
{
    uint64_t extent = vcx_table_extent(&mkey->table);
    uint32_t least = 0, most = 0, bytes;

    if (mkey->mode == VCX_MKEY_MODE_KLM) {
        least = extent ? piece_memory_for(mkey, extent) : 0;
        most = piece_memory_for(mkey, mkey->table.size);
    }
    bytes = vcx_load_number(s, "the memory for a key's pieces", least, most);
    if (vcx_load_ok(s)) {
        take_piece_memory(mkey, bytes, vcx_load_errp(s));
    }
}

/* Its PD need not exist, since the kernel's keys do not hold it. */
static void mkey_load(VcxObject *obj, VcxStream *s)
{
    VcxMkey *mkey = container_of(obj, VcxMkey, obj);
    VcxFunction *fn = obj->fn;
    uint8_t mkc[IFC_SIZE(mkc)];

    memcpy(mkc, mkey->context, sizeof(mkc));
    if (!vcx_load_ok(s) || !vcx_mkey_check_context(fn, mkc, vcx_load_errp(s))) {
        return;
    }
    vcx_mkey_set_up(mkey, mkc);
    if (vcx_require(s, fn->translation_memory <=
                       fn->settings->quotas.translation_memory,
                    "the keys' tables exceed max-translation-memory") &&
        vcx_table_load(fn, &mkey->table, s)) {
        load_piece_memory(mkey, s);
    }
    if (mkey->signature && s->version >= 2) {
        vcx_signature_load(mkey->signature, s);
        if (vcx_load_ok(s)) {
            store_context(mkey, mkc);
        }
    }
}

const VcxObjectClass vcx_mkey_class = {
    .kind = VCX_KIND_MKEY,
    .size = sizeof(VcxMkey),
    .finalize = mkey_finalize,
    .describe = mkey_describe,
    .vmsd = &vmstate_mkey,
    .save = mkey_save,
    .load = mkey_load,
};
